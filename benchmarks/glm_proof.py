"""Logistic and Poisson selection beside R's BranchGLM, on two threads each and on one each.

    python benchmarks/glm_proof.py [--only NAME...] [--limit SECONDS] [--top N]

Both sides are timed warm, from a frame in memory to the ranking, and get the same time limit. Apart
from that limit and the criterion, our call has its defaults. A side that does not finish on two
threads is not run on one, and counts as unfinished there too. The output is Markdown.
"""

import itertools
import math

from selection_common import proof_parser, public, simulated, timed_in_r, timed_proof
from timing import header, ratio, row, summarise

import combopt


def first_columns(name, response, count, step=1):
    frame = public(name, response)
    x = frame.drop(columns="y").iloc[:, ::step].iloc[:, :count]
    x = x.set_axis([f"x{column}" for column in range(count)], axis=1)
    return x.assign(y=(frame["y"] == frame["y"].max()) * 1)


DATA = {
    **{
        f"{family}{p}": (
            family,
            lambda family=family, p=p: simulated(1000, p, family=family, true=8),
        )
        for family in ("binomial", "poisson")
        for p in (30, 35, 40, 45)
    },
    "spambase25": ("binomial", lambda: first_columns("spambase", "spam", 25, step=2)),
    "spambase30": ("binomial", lambda: first_columns("spambase", "spam", 30)),
    "sonar25": ("binomial", lambda: first_columns("sonar", "Class", 25)),
    "sonar30": ("binomial", lambda: first_columns("sonar", "Class", 30, step=2)),
    "wdbc": ("binomial", lambda: first_columns("wdbc", "y", 30)),
}
THREADS = ("two threads", "one thread")

_CALL = """VariableSelection(y ~ ., data = d, family = "{family}", link = "{link}",
    metric = "{criterion}", type = "switch branch and bound", bestmodels = {top},
    parallel = {threads} > 1, nthreads = {threads}, showprogress = FALSE)"""


def race(name, criterion, limit, top):
    """Both sides' seconds on two threads and on one, and our best score less the peer's."""
    family, frame = DATA[name][0], DATA[name][1]()
    link = "logit" if family == "binomial" else "log"
    options = {"family": family, "link": link, "criterion": criterion, "top": top}
    pairs, theirs, ours, difference = [], 0.0, 0.0, math.nan
    for threads in (2, 1):
        if theirs != math.inf:
            call = _CALL.format(threads=threads, **options)
            score, theirs = timed_in_r("BranchGLM", call, "fit$bestmetrics[1]", frame, limit)
        if ours != math.inf:
            result, ours = timed_proof(combopt.select, frame, limit, threads, **options)
        if threads == 2:
            difference = round(result.score - score, 2) + 0.0
        pairs.append((theirs, ours))
    return pairs, difference


def main(names, limit, top):
    columns = [(f"BranchGLM, {threads} (s)", "combopt (s)", "Ratio") for threads in THREADS]
    header("Data", "Criterion", *itertools.chain(*columns))
    races, differences = [], {}
    for name, criterion in itertools.product(names, ("AIC", "BIC")):
        pairs, differences[f"{name} by {criterion}"] = race(name, criterion, limit, top)
        races.append(pairs)
        row(name, criterion, *(cell for pair in pairs for cell in (*pair, ratio([pair], limit))))
    print(f"\nEach side had {limit:g} s to rank the best {top}.\n")
    for threads, pairs in zip(THREADS, zip(*races, strict=True), strict=True):
        summarise(f"With {threads} each", pairs, limit)
    known = {case: gap for case, gap in differences.items() if not math.isnan(gap)}
    unequal = "".join(f" On {case} ours differs by {gap:+}." for case, gap in known.items() if gap)
    equal = sum(not gap for gap in known.values())
    print(f"- Best scores agree in {equal} of the {len(known)} that the peer finishes.{unequal}")


if __name__ == "__main__":
    arguments = proof_parser(__doc__, DATA, limit=5).parse_args()
    for name in ("binomial30", "poisson30"):  # compile or load the kernels
        combopt.select(DATA[name][1](), "y", family=DATA[name][0])
    main(arguments.only, arguments.limit, arguments.top)
