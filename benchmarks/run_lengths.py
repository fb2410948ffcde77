"""The speed of run-length analysis and of `compare`, and what a recommended restart gains."""

import statistics
import time

import numpy as np

import combopt


def seconds(call):
    began = time.perf_counter()
    call()
    return time.perf_counter() - began


def analysis():
    lengths = np.ceil(np.random.default_rng(0).lognormal(16, 2, 100_000))
    runs = combopt.RunLengths(lengths[lengths <= 10**9], len(lengths), 10**9)
    taken = seconds(runs.to_frame)
    rows, columns = runs.to_frame().shape
    print(f"{columns} measures at {rows:,} cut-offs of {runs.runs:,} runs: {taken:.2f} s")
    print(f"their summary, with intervals and advice: {seconds(runs.summary):.2f} s")


def scaling():
    problem, method = combopt.problems.Zebra3(15), combopt.RMFIF()
    options = {"max_evals": 10_000, "progress": False}

    def study(workers):
        return combopt.compare(problem, method, runs=1000, rng=0, workers=workers, **options)

    print(f"first study: {seconds(lambda: study(1)):.2f} s; same on two: {study(1) == study(2)}")
    pairs = [(seconds(lambda: study(1)), seconds(lambda: study(2))) for _ in range(9)]
    one, two = map(statistics.median, zip(*pairs, strict=True))
    loop = seconds(
        lambda: [combopt.minimize(problem, method=method, rng=s, **options) for s in range(1000)]
    )
    print(
        f"1,000 runs of RMFIF: {one:.3f} s on one worker, {two:.3f} s on two "
        f"({one / two:.2f} times faster), {loop:.3f} s in a loop over minimize"
    )


def payoff():
    problem, method = combopt.problems.Zebra3(15), combopt.RMFIF(population=6)

    def measured(method, runs, max_evals, seed):
        return combopt.compare(problem, {"m": method}, runs=runs, max_evals=max_evals, rng=seed)[
            "m"
        ]

    unrestarted, gains, covered = measured(method, 2000, 10_000, 1000).mean(), [], 0
    for seed in range(40):
        advice = measured(method, 200, 10_000, seed).recommend()
        fresh = measured(combopt.Restarts(method, cutoff=advice.cutoff), 1000, 10**6, 100 + seed)
        gains.append(unrestarted / fresh.mean())
        covered += advice.interval[0] <= fresh.mean() <= advice.interval[1]
    print(
        f"restarts cut a mean cost of {unrestarted:,.0f} by {min(gains):.1f} to {max(gains):.1f} "
        f"times; the predicted interval covered the fresh figure in {covered} of 40 studies"
    )


def holding_up():
    """The true mean cost at the chosen cut-off over that at the ideal one, on 100 runs of a law."""
    rng = np.random.default_rng(1)
    laws = {
        "log-normal": lambda n: rng.lognormal(7, 1.8, n),
        "memoryless": lambda n: 30 + rng.exponential(30_000, n),
        "mostly stuck": lambda n: np.where(rng.random(n) < 0.1, rng.gamma(4, 80, n), 1e9),
        "seldom stuck": lambda n: np.where(rng.random(n) < 0.97, rng.gamma(10, 75, n), 1e9),
    }
    for name, law in laws.items():

        def sample(runs, law=law):
            lengths = np.ceil(law(runs))
            return combopt.RunLengths(lengths[lengths <= 10_000], runs, 10_000)

        cutoffs, costs = sample(10**6).curve()
        advice = [sample(100).recommend() for _ in range(200)]
        true, plain = np.interp([(a.cutoff, a.plain_cutoff) for a in advice], cutoffs, costs).T
        low, high = np.transpose([a.interval for a in advice])
        ideal = costs[20:].min()
        print(
            f"{name}: recommended {true.mean() / ideal:.2f}, plain {plain.mean() / ideal:.2f}; "
            f"interval covers {np.mean((low <= true) & (true <= high)):.0%}"
        )


analysis()
scaling()
payoff()
holding_up()
