"""Mojzeš's Tables 4 to 6: choosing linear, Poisson and logistic models."""

import math

import numpy as np
import pandas as pd
from markup import number, table, verdict

import combopt
from combopt import RMFIF, LocalSearch, Significance


def table_4(data):
    yield "### Table 4: derived terms under five criteria"
    yield """**Stand-in** for the fractography data: 97 prostate patients, with the powers,
        logarithms and products of 8 predictors, by a search without a proof. Adjusted R²
        stands in for WIC, which the slides do not define. Published sizes
        are for their own data."""
    frame = pd.read_csv(data / "regression" / "prostate.csv").drop(columns="train")
    criteria = {
        "Likelihood ratio (R² test)": (Significance(test="likelihood_ratio", max_terms=30), 27),
        "Wald test": (Significance(test="wald", max_terms=30), 15),
        "Adjusted R² (WIC)": ("adjr2", 88),
        "AIC": ("aic", 82),
        "BIC": ("bic", 20),
    }
    options = {"expand": ["sqrt", "square", "inverse", "log", "products"], "max_terms": 30}
    options |= {"method": "search", "rng": 0}
    rows = []
    for name, (criterion, published) in criteria.items():
        best = combopt.select(frame, "lpsa", criterion=criterion, **options)
        fit = np.corrcoef(best.predict(frame), frame["lpsa"])[0, 1]
        products = sum("*" in term for term in best.terms)
        rows.append(
            [name, number(best.score, 2), f"{fit:.4f}", len(best.terms), products, published]
        )
    yield table(
        ["Criterion", "Score", "R", "Terms, of at most 30", "Of products", "Published size"], rows
    )


def table_5(data):
    yield "### Table 5: heuristics on a Poisson model"
    frame = pd.read_csv(data / "glm" / "nmes1988.csv").head(200)
    frame = frame.drop(columns=["nvisits", "ovisits", "novisits", "emergency"])
    options = {"family": "poisson", "link": "identity", "criterion": "significance"}
    best = combopt.select(frame, "visits", method="exact", **options)
    problem = combopt.problems.Submodel(frame, "visits", target=best.score + 1e-6, **options)
    yield f"""**Stand-in:** visits to a doctor by the first 200 people of the NMES 1988 survey, with
        14 terms, the identity link and the significance criterion. The proven best model scores
        {number(best.score, 4)} with {len(best.terms)} terms. The random methods make 100 runs of
        1,000 evaluations. On the slides' data the first three rows miss the optimum, in 28, 17 and
        29 evaluations; RS finds it in 33% of runs and RMFIF in 98%."""
    rows = []
    for name, method in {"Bottom-up": "forward", "Top-down": "backward"}.items():
        found = combopt.select(frame, "visits", method=method, **options)
        solved = 100 * (found.score <= problem.target)
        rows.append(
            [name, number(found.score, 4), len(found.terms), found.evaluations, 0, solved, "–"]
        )
    descent = LocalSearch(strategy="steepest", starts=1)
    found = combopt.minimize(problem, method=descent, x0=[0] * 14, rng=0)
    figures = len(problem.terms(found.x)), found.evaluations, 0, 100 * found.reached_target, "–"
    rows.append(["Steepest descent", number(found.value, 4), *figures])
    methods = {"Random search": "random_search", "RMFIF": RMFIF()}
    for name, runs in combopt.compare(problem, methods, max_evals=1000, rng=0).items():
        model = [number(best.score, 4), len(best.terms)] if len(runs.successes) else ["–", "–"]
        figures = runs.mean_success(), runs.std_success(), 100 * runs.reliability, runs.feoktistov()
        rows.append([name, *model, *figures])
    yield table(["", "Best score", "Terms", "Evaluations", "s.d.", "% solved", "Feoktistov"], rows)


def table_6(data):
    yield "### Table 6: a logistic model"
    published = {
        "Constant": (-14.448, 5.247, 0.0059),
        "Education": (0.397, 0.202, 0.0493),
        "CVLT-9 errors": (5.821, 2.022, 0.0040),
        "PST D time": (0.452, 0.155, 0.0035),
    }
    yield """The clinical data are not public. The published p-values can be checked, up to
        rounding, as two-sided normal tails of each coefficient over its standard error:"""
    rows = []
    for name, (estimate, error, printed) in published.items():
        ours = math.erfc(abs(estimate / error) / math.sqrt(2))
        rows.append([name, f"{printed:.4f}", f"{ours:.4f}", verdict(abs(ours - printed) < 2e-4)])
    yield table(["Term", "Published", "Ours", ""], rows)

    frame = pd.read_csv(data / "glm" / "wdbc.csv").groupby("y").head(25)
    method = RMFIF(population=100, rank_temperature=1)
    best = combopt.select(
        frame, "y", criterion="significance", method=method, max_evals=20_000, rng=0
    )
    yield f"""**Stand-in** of the same shape: 25 malignant and 25 benign tumours of the Wisconsin
        data, 30 predictors, and the slides' RMFIF for 20,000 evaluations. The model's log₁₀ p is
        {number(best.score, 2)}."""
    rows = [
        [
            name,
            number(value, 4),
            number(best.standard_errors[name], 4),
            f"{best.p_values[name]:.4f}",
        ]
        for name, value in best.coefficients.items()
    ]
    yield table(["Term", "Coefficient", "Standard error", "p"], rows)


def parts(data):
    return [*table_4(data), *table_5(data), *table_6(data)]
