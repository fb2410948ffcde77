"""No false proof on awkward problems, judged by independent fits of every model.

`COMBOPT_ORACLE=5000` sets the number of problems, and `COMBOPT_ORACLE=5000@200` the first seed too.
`awkward_problem(seed)` rebuilds a problem that fails.
"""

import math
import os

import pytest
from awkward import KINDS, awkward_problem, kind_of
from oracle import Oracle

import combopt

COUNT, _, FIRST = os.environ.get("COMBOPT_ORACLE", "1100").partition("@")
SEEDS = range(int(FIRST or 0), int(FIRST or 0) + int(COUNT))
UNSETTLED_SHARE = 0.03  # of each kind's problems may end unproven or refused, and one more


def faults_of(result, oracle):
    scores = oracle.scores(result.criterion)
    chosen, tolerance = frozenset(result.terms), 0.005 + 1e-9 * abs(result.score)
    if not scores[chosen] <= result.score + tolerance:
        yield f"{sorted(chosen)} is given {result.score:.4f} but reaches {scores[chosen]:.4f}"
    if oracle.is_barred(chosen):
        yield f"{sorted(chosen)} separates with too few rows to compete"
    claim = "proof" if result.proven else "bound"
    floor = -math.inf if result.bound is None else result.bound
    floor = max(floor, result.score) if result.proven else floor
    cap = len(oracle.terms) if result.max_terms is None else result.max_terms
    for model in sorted(scores, key=scores.get):
        if scores[model] < floor - tolerance and len(model) <= cap:
            if oracle.may_be_barred(model):
                continue
            yield f"false {claim} of {floor:.4f}: {sorted(model)} reaches {scores[model]:.4f}"
            return


@pytest.mark.parametrize("kind", KINDS, ids=lambda kind: kind.__name__)
def test_no_false_proof(kind):
    seeds, faults, unsettled = [seed for seed in SEEDS if kind_of(seed) is kind], [], []
    for seed in seeds:
        problem = awkward_problem(seed)
        label = f"seed {seed}, {problem.family}, {problem.link}"
        try:
            result = combopt.select(
                problem.columns, problem.formula, rng=seed, workers=1, **problem.options
            )
        except ValueError as error:
            unsettled.append(f"{label}: refused: {error}")
            continue
        if not result.proven:
            unsettled.append(f"{label}: unproven: {result.stop_reason}")
        faults += [f"{label}: {fault}" for fault in faults_of(result, Oracle(problem))]
    counts = f"{len(seeds)} problems, {len(faults)} faults, {len(unsettled)} unproven or refused"
    report = "\n".join([counts, *faults, *unsettled])
    print(report)
    if faults or len(unsettled) > 1 + UNSETTLED_SHARE * len(seeds):
        pytest.fail(report, pytrace=False)
