"""Linear selection beside R's lmSubsets and leaps, which have one thread.

    python benchmarks/linear_proof.py [ranking] [sizes] [--only NAME...] [--limit SECONDS] [--top N]

Both sides are timed warm, from a frame in memory to the result, and get the same time limit. Apart
from that limit and the criterion, our call has its defaults. The output is Markdown.
"""

import math

import numpy as np
from selection_common import latent, proof_parser, public, simulated, timed_in_r, timed_proof
from timing import header, ratio, row, summarise

import combopt

DATA = {
    "baseball": lambda: public("baseball", "salary").assign(y=lambda d: np.log(d["y"])),
    "ozone35": lambda: public("ozone35"),
    "ozone44": lambda: public("ozone44", "upo3"),
    "diabetes64": lambda: public("diabetes64"),
    **{f"simulate{p}": lambda p=p: simulated(500, p) for p in (40, 50, 60, 70, 80)},
    "latent55": lambda: latent(300, 55, seed=1),
    "latent65": lambda: latent(2000, 65, seed=2),
    "sonar45": lambda: (
        public("sonar").iloc[:, :46].set_axis([*map("v{}".format, range(45)), "y"], axis=1)
    ),
}
BY_SIZE = ["baseball", "ozone35", "ozone44", "simulate40", "simulate50"]
CASES = [(name, criterion) for name in DATA for criterion in ("aic", "bic")]
THREADS = {2: "Two threads", 1: "One thread"}
OUR_COLUMNS = [title for name in THREADS.values() for title in (f"{name} (s)", "Ratio")]


class Race:
    """Our times on each number of threads, beside the peer's."""

    def __init__(self, function, limit):
        self.function, self.limit = function, limit
        self.pairs = {threads: [] for threads in THREADS}

    def run(self, frame, theirs, rss, rss_of, **options):
        """Our cells of a row. Where both sides finish, they must agree on an RSS."""
        for threads, pairs in self.pairs.items():
            result, seconds = timed_proof(self.function, frame, self.limit, threads, **options)
            if math.isfinite(seconds + rss):
                assert math.isclose(rss_of(result.models), rss, rel_tol=1e-7), "the sides differ"
            pairs.append((theirs, seconds))
            yield from (seconds, ratio(pairs[-1:], self.limit))

    def summarise(self):
        print(f"\nEach side had {self.limit:g} s.\n")
        for threads, pairs in self.pairs.items():
            summarise(THREADS[threads], pairs, self.limit)


def total_rss(models):
    return sum(model.statistics["rss"] for model in models)


def ranking(names, limit, top):
    header("Data", "Criterion", f"lmSelect, `nbest={top}` (s)", *OUR_COLUMNS)
    race = Race(combopt.select, limit)
    for name, criterion in CASES:
        if name in names:
            frame = DATA[name]()
            call = f'lmSelect(y ~ ., data = d, penalty = "{criterion.upper()}", nbest = {top})'
            answer = f"sum(deviance(fit, best = 1:{top}))"
            rss, theirs = timed_in_r("lmSubsets", call, answer, frame, limit)
            cells = race.run(frame, theirs, rss, total_rss, criterion=criterion, top=top)
            row(name, criterion.upper(), theirs, *cells)
    race.summarise()


def sizes(names, limit):
    """Ratios are to the faster peer."""
    header("Data", "lmSubsets (s)", "leaps (s)", *OUR_COLUMNS)
    race = Race(combopt.select_by_size, limit)
    for name in BY_SIZE:
        if name in names:
            frame = DATA[name]()
            call, answer = "lmSubsets(y ~ ., data = d)", "sum(deviance(fit, size = 2:ncol(d)))"
            rss, first = timed_in_r("lmSubsets", call, answer, frame, limit)
            call = "regsubsets(y ~ ., data = d, nvmax = ncol(d), really.big = TRUE)"
            _, second = timed_in_r("leaps", call, "0", frame, limit)
            theirs = float(np.fmin(first, second))
            row(name, first, second, *race.run(frame, theirs, rss, lambda m: total_rss(m[1:])))
    race.summarise()


if __name__ == "__main__":
    parser = proof_parser(__doc__, DATA, limit=8)
    parser.add_argument("parts", nargs="*", default=["ranking", "sizes"])
    arguments = parser.parse_args()
    for function in (combopt.select, combopt.select_by_size):
        function(DATA["ozone35"](), "y")  # compile or load the kernels
    if "ranking" in arguments.parts:
        ranking(arguments.only, arguments.limit, arguments.top)
    if "sizes" in arguments.parts:
        sizes(arguments.only, arguments.limit)
