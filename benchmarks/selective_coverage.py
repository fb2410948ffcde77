"""How often intervals after a selection cover their targets, beside the usual ones and splitting.

A coefficient's target is its value in the chosen model, fitted to the true means: for a Cox model,
to a sample fifty times as large. Null p-values are those of models that hold every real term.
"""

import argparse

import numpy as np
import pandas as pd
from scipy import stats
from scipy.special import expit

import combopt

# family, criterion, rows, numeric terms, factors
CASES = {
    "linear-aic": ("gaussian", "aic", 100, 15, 0),
    "linear-bic": ("gaussian", "bic", 100, 15, 0),
    "factors-aic": ("gaussian", "aic", 120, 8, 3),
    "factors-bic": ("gaussian", "bic", 120, 8, 3),
    "logistic": ("binomial", "aic", 400, 8, 0),
    "poisson": ("poisson", "aic", 200, 8, 0),
    "cox": ("cox", "aic", 240, 8, 0),
}
INTERCEPTS = {"gaussian": 1.0, "binomial": -0.45, "poisson": -0.3, "cox": 0.0}
Z_SCORES = np.array([4.0, -3.0, 2.0])  # roughly, of the three real numeric terms


class Simulation:
    """Fixed columns with correlations of 0.5, and fresh responses. There are 20 events a term."""

    def __init__(self, name, rng):
        self.family, self.criterion, rows, numbers, factors = CASES[name]
        self.rng = rng
        x = (rng.standard_normal((rows, numbers)) + rng.standard_normal((rows, 1))) / 2**0.5
        self.table = pd.DataFrame(x).add_prefix("x")
        self.columns = {"Intercept": np.ones(rows)} | dict(zip(self.table, x.T, strict=True))
        information = (
            rows * {"gaussian": 1, "binomial": 0.22, "poisson": 0.8, "cox": 0.67}[self.family]
        )
        self.eta = INTERCEPTS[self.family] + x[:, :3] @ Z_SCORES / (0.6 * information) ** 0.5
        self.real = {"x0", "x1", "x2"}
        for factor in range(factors):
            self.table[f"g{factor}"] = levels = rng.permutation(np.resize(list("abc"), rows))
            self.columns |= {f"g{factor}[T.{level}]": (levels == level) * 1.0 for level in "bc"}
        if factors:
            self.eta = self.eta + 0.5 * self.columns["g0[T.b]"]
            self.real.add("g0[T.b]")
        self.formula = "Surv(y, event) ~ ." if self.family == "cox" else "y ~ ."
        self._targets = {}
        if self.family == "cox":
            self._large = self.draw(np.tile(np.arange(rows), 50))

    def draw(self, rows=slice(None)):
        rng, eta, table = self.rng, self.eta[rows], self.table.iloc[rows]
        if self.family == "cox":
            times, ends = rng.exponential(np.exp(-eta)), rng.exponential(2.0, len(eta))
            return table.assign(y=np.minimum(times, ends), event=times < ends)
        if self.family == "binomial":
            return table.assign(y=rng.random(len(eta)) < expit(eta))
        if self.family == "poisson":
            return table.assign(y=rng.poisson(np.exp(eta)))
        return table.assign(y=rng.normal(eta))

    def targets(self, names):
        if tuple(names) not in self._targets:
            self._targets[tuple(names)] = self._fit_to_truth(names)
        return self._targets[tuple(names)]

    def _fit_to_truth(self, names):
        x = np.column_stack([self.columns[name] for name in names])
        if self.family == "gaussian" or self.real <= set(names):
            both = np.column_stack([x, np.ones(len(x))]) if self.family == "cox" else x
            return np.linalg.lstsq(both, self.eta)[0][: len(names)]
        if self.family == "cox":
            formula = f"Surv(y, event) ~ {' + '.join(names)}"
            return np.array(
                [*combopt.select(self._large, formula, keep=names).coefficients.values()]
            )
        mean, beta = expit if self.family == "binomial" else np.exp, np.zeros(len(names))
        for _ in range(12):
            fitted = mean(x @ beta)
            weights = fitted * (1 - fitted) if self.family == "binomial" else fitted
            beta += np.linalg.solve(x.T * weights @ x, x.T @ (mean(self.eta) - fitted))
        return beta


def simulate(name, selections, splits=0, seed=0):
    """Coverage and median length by kind of interval, and the null p-values, one a selection."""
    case = Simulation(name, np.random.default_rng(seed))
    covered, lengths, nulls = {}, {}, []
    for number in range(selections):
        options = {"family": case.family, "criterion": case.criterion, "top": 1, "workers": 1}
        best = combopt.select(case.draw(), case.formula, rng=number, **options)
        tables = {"usual": best.table(), "selective": best.selective(method="conditional")}
        if number < splits:
            tables["split"] = best.selective(method="split")
        for kind, table in tables.items():
            names, (_, _, low, high, p_values) = list(table.index), table.to_numpy().T
            of_terms = np.array([name != "Intercept" for name in names], bool)
            lengths.setdefault(kind, []).extend((high - low)[of_terms])
            if kind == "split" or not of_terms.any():
                continue
            targets = case.targets(names)
            covered.setdefault(kind, []).extend(((low <= targets) & (targets <= high))[of_terms])
            is_null = of_terms & (np.abs(targets) < 1e-9)
            if kind == "selective" and is_null.any():
                nulls.append(case.rng.choice(p_values[is_null]))
    coverage = {kind: np.mean(hits) for kind, hits in covered.items()}
    return coverage, {kind: np.median(one) for kind, one in lengths.items()}, np.array(nulls)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", nargs="+", choices=CASES, default=list(CASES))
    parser.add_argument("--selections", type=int, default=2000)
    options = parser.parse_args()
    print(
        "| Case | Covered | By the usual intervals | Median length | Usual | By splitting "
        "| Null p-values | Below 0.05 | Kolmogorov–Smirnov p |"
    )
    print("| --- " * 9 + "|")
    for name in options.only:
        coverage, lengths, nulls = simulate(name, options.selections, options.selections // 5)
        cells = [f"{coverage[kind]:.1%}" for kind in ("selective", "usual")]
        cells += [f"{lengths[kind]:.2f}" for kind in ("selective", "usual", "split")]
        cells += [f"{len(nulls):,}", f"{np.mean(nulls < 0.05):.1%}"]
        print(
            "|",
            " | ".join([name, *cells, f"{stats.kstest(nulls, 'uniform').pvalue:.2f}"]),
            "|",
            flush=True,
        )


if __name__ == "__main__":
    main()
