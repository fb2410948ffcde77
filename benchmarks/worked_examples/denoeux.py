"""Denœux's counts, and his searches for a model of baseball salaries."""

import math

import numpy as np
import pandas as pd
from markup import number, panels, picture, table, verdict

import combopt

FORMULA = "log(salary) ~ ."
MINUTES_A_YEAR = 60 * 24 * 365.25
MODELS = {
    "Local search 2, 4": ([2, 3, 6, 8, 10, 13, 14, 15, 16, 24, 25, 26], -416.95),
    "S-Plus `step`": ([1, 3, 6, 8, 10, 13, 14, 15, 16, 24, 25, 26], -416.94),
    "Local search 1": ([3, 6, 8, 10, 12, 13, 14, 20, 21, 22], -414.60),
    "Local search 3": ([3, 6, 8, 10, 13, 14, 20, 21, 22, 24, 25], -414.16),
    "Local search 5": ([3, 8, 9, 10, 13, 14, 19, 20, 21, 22], -413.52),
    "Efroymson": ([3, 7, 8, 10, 13, 14, 18, 24, 26], -400.16),
}


def counts():
    def growth(p):
        return math.factorial(p) / math.factorial(20)

    figures = [
        *(
            (f"Minutes for p = {p} at order p²", printed, f"{p**2 / 400:.2f}")
            for p, printed in {21: "1.10", 25: "1.57", 30: "2.25", 50: "6.25"}.items()
        ),
        ("Minutes for p = 21 at order p!", "21", f"{growth(21):.0f}"),
        ("Years for p = 25", "12.1", f"{growth(25) / MINUTES_A_YEAR:.1f}"),
        ("Million years for p = 30", "207", f"{growth(30) / MINUTES_A_YEAR / 1e6:.0f}"),
        ("Years for p = 50", "2.4e+40", f"{growth(50) / MINUTES_A_YEAR:.1e}"),
        ("`Partitions(10).size`", "115975", str(combopt.Partitions(10).size)),
        ("`Partitions(20).size`", "5e+13", f"{combopt.Partitions(20).size:.0e}"),
    ]
    yield "### Sizes of search spaces"
    yield "Times are for a task that takes one minute at p = 20."
    rows = [[*row, verdict(row[1] == row[2])] for row in figures]
    yield table(["Quantity", "Published", "Ours", ""], rows)


class Baseball:
    def __init__(self, data):
        self.frame = pd.read_csv(data / "regression" / "baseball.dat", sep=" ")
        self.problem = combopt.problems.Submodel(self.frame, FORMULA, criterion="aic")
        self.offset = len(self.frame) * (1 + math.log(2 * math.pi))

    def aic(self, predictors):
        return self.problem(np.isin(np.arange(1, 28), predictors).astype(int)) - self.offset

    def search(self, method, **options):
        return combopt.minimize(self.problem, method=method, rng=0, **options)

    def draw(self, result, ax, title, **options):
        result.plot(ax, **options).set(title=title, ylabel="AIC", ylim=(535, 660))


def models(baseball):
    yield "### The baseball table"
    yield f"""The data are 337 salaries and 27 predictors. The slides' AIC is R's, and ours, less
        n(1 + ln 2π) = {baseball.offset:.2f}. The tables follow the slides; the pictures do not."""
    rows = []
    for name, (predictors, printed) in MODELS.items():
        ours = baseball.aic(predictors)
        figures = number(printed, 2), number(ours, 2), verdict(abs(ours - printed) < 0.006)
        rows.append([name, " ".join(map(str, predictors)), *figures])
    yield table(["Model", "Predictors", "Published AIC", "Refitted", ""], rows)

    rows = []
    for method, published in {
        "exact": "Local search 2, 4",
        "stepwise": "S-Plus `step`",
        "efroymson": "Efroymson",
    }.items():
        best = combopt.select(baseball.frame, FORMULA, criterion="aic", method=method, rng=0)
        chosen = [baseball.frame.columns.get_loc(term) for term in best.terms]
        score = number(best.score - baseball.offset, 2) + ", proven best" * best.proven
        same = verdict(chosen == MODELS[published][0])
        rows.append([f"`{method}`", " ".join(map(str, chosen)), score, published, same])
    yield """What `select` finds by itself. The slides do not give Efroymson's thresholds; ours
        are 4."""
    yield table(["Method", "Predictors", "AIC", "Published model", ""], rows)


def traces(baseball):
    def reached(result):
        return number(result.value - baseball.offset, 2)

    yield "### Local search"
    result = baseball.search(combopt.LocalSearch(strategy="steepest", starts=5))
    yield f"""Five steepest descents from random starts. The best ends at {reached(result)}; the
        slides' five, from other starts, end between −416.95 and −413.52."""
    figure, ax = panels(1)
    baseball.draw(result, ax, "Steepest descent", by="step")
    yield picture(figure, "descents", "AIC by step for five starts")

    yield "### Annealing"
    figure, axes = panels(2)
    lengths, found = np.repeat([60, 120, 220], 5), []
    for ax, first in zip(axes, (1, 10), strict=True):
        stages = [(first * 0.9**stage, length) for stage, length in enumerate(lengths)]
        result = baseball.search(combopt.Annealing(stages=stages))
        baseball.draw(result, ax, f"τ₀ = {first}")
        ax.set_ylim(535, 600)
        moves = np.diff(result.history.trace["current"])
        found.append(
            f"from τ₀ = {first} goes uphill {np.sum(moves > 0)} times and reaches {reached(result)}"
        )
    yield f"""The slides' schedule has 15 stages, each a tenth cooler than the last. They describe
        sticking from τ₀ = 1 and much mixing from τ₀ = 10. Our run {found[0]}; that {found[1]}."""
    yield picture(figure, "annealing", "AIC and temperature by evaluation")

    yield "### The genetic algorithm"
    method = combopt.Genetic(
        population=20,
        generations=100,
        selection="rank",
        crossover="one_point",
        crossover_rate=1,
        gene_mutation_rate=0.01,
        elitism=0,
    )
    result = baseball.search(method)
    generation = result.history.trace["stage"][result.history[-1][0] - 1]
    yield f"""100 generations of 20, with rank selection, one-point crossover and 1% mutation. The
        slides' run meets its best model in generation 87, and ours, {reached(result)}, in
        generation {generation}. The slides' other pictures are diagrams."""
    figure, ax = panels(1)
    baseball.draw(result, ax, "Genetic algorithm", by="generation")
    yield picture(figure, "generations", "AIC of each member by generation")


def parts(data):
    baseball = Baseball(data)
    return ["## Denœux", *counts(), *models(baseball), *traces(baseball)]
