"""Mixed models beside MuMIn's dredge, lme4, glmmTMB and statsmodels, on one thread each.

    python benchmarks/mixed.py {dredge,reach,fits,insteval} [--only NAME...] [--limit SECONDS]

Both sides are timed warm, from a frame in memory to the answer. Apart from the criterion, AICc as
in dredge, our call has its defaults, and so proves the best ten. The output is Markdown.
"""

import argparse
import io
import math
import resource
import subprocess
import warnings

import numpy as np
import pandas as pd
from selection_common import AT_LEAST, has_r_package, public, simulated, timed_in_r
from threadpoolctl import threadpool_limits
from timing import header, row, shown, timed, timed_once

import combopt

INTERCEPT, CROSSED = "(1 | g)", "(1 | g) + (1 | h)"
RACES = {
    "intercept11": ("gaussian", 11, INTERCEPT),
    "intercept13": ("gaussian", 13, INTERCEPT),
    "crossed12": ("gaussian", 12, CROSSED),
    "independent12": ("gaussian", 12, "(1 + t || g)"),
    "correlated12": ("gaussian", 12, "(1 + t | g)"),
    "binomial11": ("binomial", 11, INTERCEPT),
    "poisson12": ("poisson", 12, INTERCEPT),
    "negative_binomial11": ("negative_binomial", 11, INTERCEPT),
}
REACH = {
    "intercept50": ("gaussian", 50, INTERCEPT),
    "crossed35": ("gaussian", 35, CROSSED),
    "correlated35": ("gaussian", 35, "(1 + t | g)"),
    "binomial22": ("binomial", 22, INTERCEPT),
    "poisson22": ("poisson", 22, INTERCEPT),
}
FITS = {
    "sleepstudy": ("gaussian", "Reaction", "Days + (1 + Days | Subject)"),
    "bdf": ("gaussian", "langPOST", "sex + aritPRET + langPRET + ses + (1 | schoolNR)"),
    "exam": ("gaussian", "normexam", "standLRT + sex + schgend + (1 + standLRT | school)"),
    "scotssec": ("gaussian", "attain", "verbal + sex + social + (1 | primary) + (1 | second)"),
    "contraception": ("binomial", "use", "age + urban + livch + (1 | district)"),
    "grouseticks": ("poisson", "TICKS", "factor(YEAR) + cHEIGHT + (1 | BROOD) + (1 | INDEX)"),
}
INSTEVAL = "service + studage + lectage + dept + (1 | s) + (1 | d)"

# dredge is stopped at the limit, and then reports minus the number of models that it has scored.
_DREDGE = """local({{
    suppressMessages(library(MuMIn)); options(na.action = "na.fail", warn = -1)
    scored <- 0
    rank <- function(model) {{
        if (!scored) began <<- Sys.time()  # which spares it the first fit
        scored <<- scored + 1
        if (as.numeric(Sys.time() - began, units = "secs") > {limit}) {{
            cat("\\n", {limit}, -scored); quit()
        }}
        AICc(model)
    }}
    min(suppressMessages(dredge({fit}, rank = rank{fixed}))$rank)
}})"""


def grouped(family, n, terms, random, seed=0):
    """Correlated columns, of which six matter and a fifth vary only between the 40 groups."""
    rng = np.random.default_rng(seed)
    x = simulated(n, terms).drop(columns="y")
    g, h, t = rng.integers(40, size=n), rng.integers(15, size=n), rng.normal(size=n)
    x.iloc[:, ::5] = x.iloc[g, ::5].to_numpy()
    eta = x.iloc[:, rng.choice(terms, 6, replace=False)] @ [0.5, -0.4, 0.3, -0.2, 0.15, 0.1]
    eta += rng.normal(0, 0.7, 40)[g] + ("h" in random) * rng.normal(0, 0.5, 15)[h]
    eta += ("t" in random) * rng.normal(0.3, 0.4, 40)[g] * t
    draws = {
        "gaussian": lambda: rng.normal(eta),
        "binomial": lambda: rng.binomial(1, 1 / (1 + np.exp(-eta))),
        "poisson": lambda: rng.poisson(np.exp(eta)),
        "negative_binomial": lambda: rng.poisson(np.exp(eta) * rng.gamma(2, 0.5, n)),
    }
    right = " + ".join([*x.columns, *["t"] * ("t" in random), random])
    return x.assign(y=draws[family](), g=g, h=h, t=t), f"y ~ {right}"


def fitters_in_r(family, formula):
    """By package, the call that fits one model by maximum likelihood."""
    if family == "gaussian":
        return {"lme4": f"lmer({formula}, d, REML = FALSE)"}
    if family == "negative_binomial":  # glmer.nb repeats glmer for each theta that it tries
        return {"glmmTMB": f"glmmTMB({formula}, d, family = nbinom2)"}
    functions = {"lme4": "glmer", "glmmTMB": "glmmTMB"}
    return {name: f"{call}({formula}, d, family = {family})" for name, call in functions.items()}


def prove(frame, formula, family, **options):
    options = {"family": family, "criterion": "aicc", **options}
    result, seconds = timed(lambda: combopt.select(frame, formula, **options), 2 * AT_LEAST)
    return result, seconds if result.proven_places == len(result.models) else math.inf


def race_dredge(names, limit):
    header("Case", "Peer", "dredge (s)", "Models fitted", "combopt (s)", "Ratio", "At its pace")
    for name in names or RACES:
        family, terms, random = RACES[name]
        frame, formula = grouped(family, 600, terms, random)
        prove(frame, formula, family)
        result, ours = prove(frame, formula, family)
        for package, fit in fitters_in_r(family, formula).items():
            kept = ', fixed = "t"' * ("t" in random)
            call = _DREDGE.format(fit=fit, limit=limit, fixed=kept)
            score, theirs = timed_in_r(package, call, "fit", frame, limit + 10)
            if score < 0:
                fitted, pace = f"{-score:,.0f} of {2**terms:,}", theirs * 2**terms / -score / ours
                row(name, package, "unfinished", fitted, ours, f"> {shown(theirs / ours)}", pace)
            else:
                assert not abs(score - result.score) > 0.1, "the best scores differ"
                row(name, package, theirs, "all", ours, theirs / ours, theirs / ours)


def reach(names, limit):
    header("Case", "AICc (s)", "BIC (s)")
    for name in names or REACH:
        family, terms, random = REACH[name]
        frame, formula = grouped(family, 2000, terms, random)
        prove(*grouped(family, 600, 11, random), family)
        row(name, *(prove(frame, formula, family, criterion=one)[1] for one in ("aicc", "bic")))


def by_statsmodels(frame, right):
    """Its seconds, for a linear model with one grouping."""
    import statsmodels.formula.api as smf

    fixed, *random = right.split(" + (")
    if random[1:]:
        return math.nan
    slopes, group = random[0].rstrip(")").split(" | ")
    with warnings.catch_warnings(action="ignore"):
        return timed(
            lambda: smf.mixedlm(f"y ~ {fixed}", frame, groups=group, re_formula=slopes).fit(
                reml=False
            ),
            AT_LEAST,
        )[1]


def one_fit(frame, formula, family):
    result = combopt.select(frame, formula, family=family, keep=".")
    return -2 * result.statistics["log_likelihood"], result.standard_errors


def fits(names, limit):
    header(
        "Data",
        "combopt (s)",
        "lme4 (s)",
        "Ratio",
        "statsmodels (s)",
        "Ratio",
        "Deviance less lme4's",
    )
    for name in names or FITS:
        family, response, right = FITS[name]
        frame, formula = public(name, response), f"y ~ {right}"
        if family == "binomial":
            frame["y"] = (frame["y"] == "Y") * 1
        one_fit(frame, formula, family)
        (deviance, _), ours = timed(lambda: one_fit(frame, formula, family), AT_LEAST)  # noqa: B023
        call = fitters_in_r(family, formula)["lme4"]
        call = f"{{ if (!length(seconds)) {call}; began <- Sys.time(); {call} }}"  # warm it first
        least, theirs = timed_in_r("lme4", call, "-2 * logLik(fit)[1]", frame, limit)
        python = by_statsmodels(frame, right) if family == "gaussian" else math.nan
        row(name, ours, theirs, theirs / ours, python, python / ours, f"{deviance - least:.1e}")


def insteval(names, limit):
    if not has_r_package("lme4"):
        return
    script = "write.csv(lme4::InstEval, stdout(), row.names = FALSE)"
    text = subprocess.run(["Rscript", "-e", script], capture_output=True, check=True).stdout
    frame = pd.read_csv(io.BytesIO(text), dtype={"studage": str, "lectage": str, "dept": str})
    prove(*grouped("gaussian", 600, 11, CROSSED), "gaussian")
    result, seconds = timed_once(combopt.select, frame, f"y ~ {INSTEVAL}")
    header("Best model", "BIC", "Places proven", "Seconds", "Peak memory (MB)")
    memory = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024
    row(" + ".join(result.terms), f"{result.score:.3f}", result.proven_places, seconds, memory)


if __name__ == "__main__":
    parts = {"dredge": race_dredge, "reach": reach, "fits": fits, "insteval": insteval}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("part", choices=parts)
    parser.add_argument("--only", nargs="+")
    parser.add_argument("--limit", type=float, default=10, help="seconds, for the peer")
    arguments = parser.parse_args()
    with threadpool_limits(1):
        parts[arguments.part](arguments.only, arguments.limit)
