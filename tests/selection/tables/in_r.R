# Writes made_up.csv, and in_r.json with R's figures for it. Run it in this folder.
library(survival)
library(sandwich)

set.seed(15)
n <- 120
d <- data.frame(
  x = round(rnorm(n), 2), z = round(runif(n, 1, 5), 2), g = sample(c("a", "b", "c"), n, TRUE),
  site = sample(20, n, TRUE), w = round(runif(n, 0.5, 2), 2), k = sample(3, n, TRUE)
)
eta <- 0.6 * d$x - 0.2 * d$z + 0.5 * (d$g == "b") + rnorm(20, sd = 0.3)[d$site]
d$y <- round(eta + rnorm(n) * d$z / 3, 2)
d$yes <- rbinom(n, 1, plogis(eta))
d$hits <- rbinom(n, 8, plogis(eta))
d$count <- rnbinom(n, 3, mu = d$z * exp(eta + 1))
d$amount <- round(rgamma(n, 4) / (3 - eta / 2) + 0.01, 2)
d$time <- ceiling(10 * rexp(n, exp(eta)))
d$died <- rbinom(n, 1, 0.7)
write.csv(d, "made_up.csv", row.names = FALSE, quote = FALSE)

new <- d[1:3, ]
tight <- glm.control(1e-15, 200)
# A second fit from the first one's answer, so that the working weights are those of the optimum.
settled <- function(f, family) {
  first <- glm(f, family, d, control = tight)
  glm(f, family, d, control = tight, start = coef(first))
}
fits <- list(
  linear = lm(y ~ x + z + g, d),
  weighted = lm(y ~ x + z + g + x:g + offset(k), d, weights = w),
  no_intercept = lm(y ~ 0 + x, d),
  polynomial = lm(y ~ scale(x) + poly(z, 2), d),
  logit = settled(yes ~ x + z + g, binomial()),
  probit = settled(yes ~ x + z + g, binomial("probit")),
  cloglog = settled(yes ~ x + z + g, binomial("cloglog")),
  grouped = settled(cbind(hits, 8 - hits) ~ x + z + g, binomial()),
  poisson = settled(count ~ x + g + offset(log(z)), poisson()),
  quasi = settled(count ~ x + z + g, quasipoisson()),
  gamma = settled(amount ~ x + z + g, Gamma()),
  gamma_log = settled(amount ~ x + z + g, Gamma("log")),
  negative_binomial = MASS::glm.nb(count ~ x + z + g, d, control = glm.control(1e-12, 200)),
  cox = coxph(Surv(time, died) ~ x + z + g, d, eps = 1e-11),
  cox_counts = coxph(Surv(time, died) ~ x + z + g, d, weights = k, eps = 1e-11),
  cox_sampled = coxph(Surv(time, died) ~ x + z + g, d, weights = w, eps = 1e-11)
)

of_cox <- function(fit) {
  out <- list(
    interval = confint.default(fit, level = 0.9),
    robust = sqrt(diag(vcov(update(fit, robust = TRUE)))),
    clustered = sqrt(diag(vcov(update(fit, cluster = site)))),
    survival = t(summary(survfit(fit, new), times = c(0, 1, 7.5, 20, 500), extend = TRUE)$surv)
  )
  if (is.null(fit$naive.var)) out$drop1 <- as.matrix(drop1(fit, test = "Chisq")[-1, c(1, 3, 4)])
  out
}

of_regression <- function(fit) {
  is_linear <- !inherits(fit, "glm")
  has_scale <- is_linear || family(fit)$family %in% c("Gamma", "quasipoisson")
  errors <- sqrt(diag(vcov(fit)))
  critical <- if (has_scale) qt(0.95, fit$df.residual) else qnorm(0.95)
  at <- predict(fit, new, se.fit = TRUE)
  tests <- if (inherits(fit, "negbin")) {
    MASS::dropterm(fit, test = "Chisq")[-1, ]
  } else {
    drop1(fit, test = if (has_scale) "F" else "Chisq")[-1, ]
  }
  ends <- family(fit)$linkinv(at$fit + outer(at$se.fit, c(-critical, critical)))
  list(
    interval = if (is_linear) {
      confint(fit, level = 0.9)
    } else if (has_scale) {
      coef(fit) + outer(errors, c(-critical, critical))
    } else {
      confint.default(fit, level = 0.9)
    },
    robust = sqrt(diag(if (is_linear) vcovHC(fit, "HC1") else sandwich(fit))),
    clustered = sqrt(diag(vcovCL(fit, d$site))),
    drop1 = as.matrix(tests[c(1, ncol(tests) - 1:0)]),
    mean = cbind(family(fit)$linkinv(at$fit), t(apply(ends, 1, sort)))
  )
}

figures <- lapply(fits, function(fit) {
  c(
    list(p_value = with(summary(fit), coefficients[, ncol(coefficients)])),
    if (inherits(fit, "coxph")) of_cox(fit) else of_regression(fit)
  )
})
lines <- sapply(figures, jsonlite::toJSON, digits = I(10))
writeLines(c("{", paste0('"', names(lines), '": ', lines, collapse = ",\n"), "}"), "in_r.json")
