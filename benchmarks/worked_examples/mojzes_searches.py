"""Mojzeš's Tables 1 to 3 and Figures 1 to 4: measuring, restarting and tuning searches."""

import math

from markup import number, panels, picture, table, verdict

import combopt
from combopt import RMFIF, FastAnnealing, Genetic, LocalSearch, problems

LEVELS = [0.25, 0.5, 0.75, 0.9, 0.95, 0.99]
MEASURES = [*LEVELS, "mean", "mean_log", "mean_rate", "feoktistov"]
TITLES = [*(f"{level:.0%}" for level in LEVELS), "Mean", "Mean log", "Rate × 10⁶", "Feoktistov"]

# Of each method: its settings, and the published mean, deviation, percent solved and criterion.
TABLE_3 = {
    "Zebra-3": {
        "FSA": (FastAnnealing(width=0.1), 4240, 2981, 64, 6624),
        "GA": (Genetic.reference(population=5, width=5), 4262, 2732, 71, 6003),
        "ILS": (LocalSearch(), 5257, 2512, 29, 18128),
        "RMFIF": (RMFIF(rank_temperature=10, population=15), 728, 230, 96, 758),
    },
    "Coloring": {
        "FSA": (FastAnnealing(width=0.25), 3245, 2584, 100, 3245),
        "GA": (Genetic.reference(population=3, width=3), 12166, 13277, 100, 12166),
        "ILS": (LocalSearch(), 2532, 1868, 100, 2532),
        "RMFIF": (RMFIF(rank_temperature=0.1, population=6), 1933, 881, 93, 2079),
    },
    "Hilbert": {
        "FSA": (FastAnnealing(width=1), 4540, 2892, 39, 11641),
        "GA": (Genetic.reference(population=10, width=10), 4099, 2760, 32, 12810),
        "ILS": (LocalSearch(), 5247, 3297, 5, 104944),
        "RMFIF": (RMFIF(rank_temperature=1, population=15), 3791, 2833, 85, 4460),
    },
}
COLORING = problems.Coloring.kings(7, 6)


def shown(runs, measure):
    value = runs.measure(measure) * (1e6 if measure == "mean_rate" else 1)
    return number(value, 2 * (measure == "mean_log"))


def tables_1_and_2():
    yield "### Tables 1 and 2: the best cut-off under each measure"
    yield """Their problem is not public, but the row for T₀ = 100 follows from one success in 100
        runs, after 134 evaluations. Two of its other cells use other cut-offs, and the slides do
        not define the third."""
    lucky = combopt.RunLengths([134], 100, 134)
    published = [*map(number, (3886, 9246, 18492, 30820, 40066, 61506, 13400)), "8.95"]
    ours = [shown(lucky, measure) for measure in MEASURES[:8]]
    rows = [["Published", *published, ""], ["Ours", *ours, verdict(ours == published)]]
    yield table(["", *TITLES[:8], ""], rows)

    methods = {
        str(heat): FastAnnealing(temperature=heat, timescale=100, width=0.1)
        for heat in (0.001, 0.01, 0.1, 1, 10, 100, 1000)
    }
    options = {"problem": problems.Zebra3(15), "methods": methods, "max_evals": 50_000}
    study = combopt.compare(**options, runs=100, rng=0)
    fresh = combopt.compare(**options, runs=2000, rng=1)
    plain = {t: [runs.best_cutoff(m, plain=True) for m in MEASURES] for t, runs in study.items()}
    yield """**Stand-in:** 100 runs of fast annealing on Zebra-3 with 15 bits, for up to 50,000
        evaluations. Each measure at its plain best cut-off, as in Table 1:"""
    rows = [
        [t, *map(shown, map(study[t].restarted_at, cutoffs), MEASURES)]
        for t, cutoffs in plain.items()
    ]
    yield table(["T₀", *TITLES], rows)
    yield "Those cut-offs, as in Table 2:"
    yield table(["T₀", *TITLES], [[t, *cutoffs] for t, cutoffs in plain.items()])
    yield """A plain optimum flatters itself. Here are the mean costs that it and the recommended
        cut-off promise, and what 2,000 fresh runs then give:"""
    rows = []
    for t, runs in study.items():
        advice = runs.recommend()
        first, second = (
            fresh[t].restarted_at(n).mean() for n in (advice.plain_cutoff, advice.cutoff)
        )
        promise = " to ".join(map(number, advice.interval))
        rows.append(
            [t, advice.plain_cutoff, advice.plain_value, first, advice.cutoff, promise, second]
        )
    yield table(["T₀", "Plain", "Promised", "Fresh", "Recommended", "Promised", "Fresh"], rows)


def figure_1():
    yield "### Figure 1: reliability with and without restarts"
    yield """The slides run fast annealing on Zebra-3 with d = 30 and give only its temperature. We
        hold that fixed, take the width 0.1 from Table 3, and make 2,000 runs. The 15-bit rows and
        the picture are a **stand-in**."""
    published = {0.283: (6091, 16, 4039), 0.4: (3259, 9625, 3130)}
    methods = {str(t): FastAnnealing(temperature=t, timescale=1e12, width=0.1) for t in published}
    rows = [["Published", str(t), "", *figures, ""] for t, figures in published.items()]
    for d in 30, 15:
        study = combopt.compare(problems.Zebra3(d), methods, runs=2000, max_evals=10_000, rng=0)
        for t, (cost, *_) in published.items():
            runs, best = study[str(t)], ["–", "–"]
            if len(runs.successes):
                cut = runs.restarted_at(runs.best_cutoff(plain=True))
                best = [cut.cutoff, cut.mean()]
            low, high = runs.interval()
            same = verdict(low <= cost <= high) if d == 30 else ""
            rows.append(
                [f"Ours, {d} bits", str(t), f"{runs.reliability:.1%}", runs.mean(), *best, same]
            )
    yield table(["", "T", "Solved", "Mean cost at 10,000", "Plain cut-off", "Cost there", ""], rows)
    yield """A mean cost of 4,039 at a cut-off of 16 needs one run in about 250 to find one point of
        2³⁰ within 16 evaluations, so the slides' problem or target must be easier than ours.

        Fast annealing at a fixed temperature soon forgets its past, so restarts do little for it.
        They do much for RMFIF with a small population, which often gets stuck for good."""
    figure, (*axes, last) = panels(3)
    small = RMFIF(population=6)
    runs = combopt.compare(problems.Zebra3(15), small, runs=2000, rng=0)[str(small)]
    runs.plot(ax=last).set_title(str(small))
    for ax, (t, runs) in zip(axes, study.items(), strict=True):
        runs.plot(ax=ax).set_title(f"T = {t}")
    yield picture(figure, "reliability", "Reliability against evaluations")


def figures_2_to_4():
    yield "### Figures 2 to 4: tuning RMFIF"
    grid = {"rank_temperature": [0.01, 0.1, 1, 10, 100], "population": [2, 3, 6, 10, 20, 50]}
    tuned = combopt.tune(COLORING, RMFIF, grid, cutoff=10_000, runs=100, race=False, rng=0)
    yield f"""**Stand-in:** six colours for the graph of a king's moves on a 7 by 7 board, with 100
        runs of 10,000 evaluations in each cell. The winner is `{tuned.method}`, with a mean cost of
        {number(tuned.value)} on fresh runs. On their graph the slides chose 0.1 and 6."""
    figure, axes = panels(3)
    for ax, measure in zip(axes, ("reliability", "mean_success", "feoktistov"), strict=True):
        tuned.plot(measure=measure, ax=ax)
    yield picture(figure, "tuning", "Three measures over two settings of RMFIF")


def agrees(runs, mean, deviation, percent, _):
    p = runs.reliability
    same_mean = abs(runs.mean_success() - mean) < 3 * deviation / math.sqrt(percent)
    return same_mean and abs(100 * p - percent) < 3 * math.sqrt(100 * p * (1 - p))


def table_3():
    yield "### Table 3: four heuristics"
    yield """Each cell has the published figure, then ours from 2,000 runs. The slides' settings
        are
        used as far as they go: FSA is `FastAnnealing`, GA `Genetic.reference` and ILS
        `LocalSearch`,
        with our defaults for the rest. A row agrees if the published mean and share solved are
        within three standard errors of ours, taking them to come from 100 runs."""
    tasks = {
        "Zebra-3": ("Zebra-3 with 15 bits, for 10,000 evaluations.", problems.Zebra3(15), 0),
        "Coloring": (
            "**Stand-in** for Coloring: the graph above, for 10,000 evaluations.",
            COLORING,
            0,
        ),
        "Hilbert": (
            "**Stand-in** for Hilbert: `Hilbert(16)` down to 2,000, for 10,000 evaluations.",
            problems.Hilbert(16),
            2000,
        ),
    }
    for task, (caption, problem, target) in tasks.items():
        methods = {name: row[0] for name, row in TABLE_3[task].items()}
        study = combopt.compare(problem, methods, runs=2000, max_evals=10_000, target=target, rng=0)
        rows = []
        for name, (_, *published) in TABLE_3[task].items():
            runs = study[name]
            ours = (
                runs.mean_success(),
                runs.std_success(),
                100 * runs.reliability,
                runs.feoktistov(),
            )
            cells = [f"{number(a)} / {number(b)}" for a, b in zip(published, ours, strict=True)]
            rows.append(
                [
                    name,
                    *cells,
                    runs.mean(),
                    verdict(agrees(runs, *published)) if task == "Zebra-3" else "",
                ]
            )
        yield f"{caption} {study.leader} leads{', clearly' * study.clear_leader}."
        header = ["", "Mean of successes", "Their s.d.", "% solved", "Feoktistov", "Mean cost", ""]
        yield table(header, rows)


def parts():
    return ["## Mojzeš", *tables_1_and_2(), *figure_1(), *figures_2_to_4(), *table_3()]
