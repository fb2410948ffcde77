"""What every method promises, and how a run ends."""

import os
import signal
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from enumeration import is_admissible, random_case

from combopt import (
    AtMostOne,
    Efroymson,
    Requires,
    Together,
    minimize,
    problems,
    select,
    select_by_size,
)
from combopt.selection.inference import weights
from combopt.selection.models.linear.tree import LinearTree

METHODS = ["auto", "search", "forward", "backward", "stepwise", "efroymson", "tabu"]
METHODS += ["annealing", "genetic"]


def noise(rows, columns, seed=0):
    rng = np.random.default_rng(seed)
    x = rng.standard_normal((rows, columns)) + rng.standard_normal((rows, 1))
    return x, x[:, :5].sum(axis=1) / 5 + rng.standard_normal(rows)


@pytest.mark.parametrize("method", METHODS[1:])
def test_heuristics_report_true_scores_of_admissible_models(method):
    for seed in range(60):
        case = random_case(seed)
        ranking = case.ranking()
        if not ranking or (method, case.options["criterion"]) == ("efroymson", "press"):
            continue
        result = select(case.frame, case.formula, method=method, rng=0, **case.options)
        assert (result.proven, result.proven_places, result.bound) == (
            False,
            0,
            None,
        ) or not result.n_candidates
        for model in result.models:
            assert is_admissible(set(model.terms), case.terms, **case.options)
            assert model.score == pytest.approx(
                case.score(model.terms, model.intercept), 1e-6, 1e-6
            )
        if method == "search":
            assert result.score == pytest.approx(ranking[0][0], 1e-6, 1e-6), seed


@pytest.mark.parametrize("method", METHODS)
def test_the_full_and_the_empty_model_can_win(frame, method):
    assert select(frame, "y ~ a + b + g", method=method).terms == ("a", "b", "g")
    assert select(frame, "c ~ d + h", method=method).terms == ()
    assert select(frame, "y ~ a", method=method).terms == ("a",)
    nothing = select(frame, "y ~ 1", method=method)
    assert nothing.coefficients == {"Intercept": pytest.approx(frame["y"].mean())}


@pytest.mark.parametrize("method", METHODS)
def test_a_cap_is_hard_among_thousands_of_terms(method):
    result = select(*noise(60, 3000), method=method, criterion="aic", max_terms=10, time_limit=0.5)
    assert 0 < max(len(model.terms) for model in result.models) <= 10


@pytest.mark.parametrize("columns", [31, 32, 63, 64, 65, 200])
def test_the_last_of_many_terms_is_found(columns):
    x, y = noise(600, columns)
    result = select(
        x, y - x[:, :5].sum(axis=1) / 5 + x[:, -1], criterion=25, method="search", rng=0
    )
    assert result.terms == (f"x{columns - 1}",)
    assert len({model.terms for model in result.models}) == 10


def test_keeping_an_interaction_keeps_its_parts(frame):
    assert {"c", "h", "c:h"} <= set(select(frame, "y ~ a + c * h", keep="h:c").terms)
    assert select(frame, "y ~ c * h", keep="h:c", hierarchy=False).terms == ("c:h",)


def test_names_match_exactly():
    x, y = noise(100, 12)
    result = select(x, x[:, 1] + x[:, 10] + y / 10, exclude="x1", keep=["x7", "x8"])
    assert all({"x7", "x8", "x10"} <= set(model.terms) - {"x1"} for model in result.models)
    assert not any("x1" in model.terms for model in result.models)


def test_rules_may_name_excluded_terms(frame):
    assert select(frame, "y", exclude="c", rules=AtMostOne("a", "c")).terms == ("a", "b", "g")
    assert "a" not in select(frame, "y", exclude="c", rules=Requires("a", "c")).terms
    with pytest.raises(ValueError, match="needs one that is excluded"):
        select(frame, "y", exclude="c", keep="a", rules=Together("a", "c"))


def test_a_best_model_on_the_cap_says_so(frame):
    assert any("cap of 2" in note for note in select(frame, "y", max_terms=2).notes)
    assert not select(frame, "y", max_terms=4).notes


def test_forward_records_its_path(frame):
    result = select(frame, "y", method="forward")
    assert [(step.action, *step.terms) for step in result.path] == [
        ("start",),
        ("add", "a"),
        ("add", "b"),
        ("add", "g"),
    ]
    assert np.all(np.diff([step.score for step in result.path]) < 0)


@pytest.mark.parametrize("method", ["forward", "backward"])
def test_paths_by_size_run_to_their_end(frame, method):
    assert [len(model.terms) for model in select_by_size(frame, "y", method=method)] == list(
        range(7)
    )


def test_efroymson_cannot_be_made_to_cycle():
    with pytest.raises(ValueError, match="f_out must not exceed"):
        Efroymson(f_in=2, f_out=4)


def test_listing_every_subset_is_a_proof_or_is_refused(frame):
    listed = select(frame, "y ~ a + b + c * g", method="exhaustive")
    assert listed.proven
    assert listed.models == select(frame, "y ~ a + b + c * g").models
    with pytest.raises(ValueError, match=r"2\^76 subsets.*'exact'"):
        select(*noise(200, 76), method="exhaustive")


def test_a_selection_is_a_problem_for_minimize(frame):
    problem, expected = (
        problems.Submodel(frame, "y", criterion="aic"),
        select(frame, "y", criterion="aic"),
    )
    result = minimize(problem, method="tabu", max_evals=500, rng=0)
    assert (problem.terms(result.x), result.value) == (
        expected.terms,
        pytest.approx(expected.score),
    )
    assert problem(result.x) == pytest.approx(expected.score)


def test_workers_change_nothing():
    x, y = noise(200, 45)
    one, three = (select(x, y, criterion="aic", workers=count, rng=0) for count in (1, 3))
    assert one.proven_places == 10
    assert one.models == three.models


def test_calls_from_several_threads_are_independent():
    problems = [noise(100, 25, seed) for seed in range(8)]
    with ThreadPoolExecutor(4) as pool:
        together = list(pool.map(lambda problem: select(*problem).models, problems))
    assert together == [select(*problem).models for problem in problems]


def test_the_recorded_seed_repeats_a_run():
    x, y = noise(100, 60)
    first = select(x, y, method="tabu", max_evals=3000, criterion="aic")
    again = select(x, y, method="tabu", max_evals=3000, criterion="aic", rng=first.seed)
    assert (first.models, first.evaluations, first.stop_reason) == (again.models, 3000, "max_evals")


@pytest.mark.parametrize(
    ("options", "reason"),
    [({"method": "exact", "time_limit": 0.5}, "time_limit"), ({}, "too_large")],
)
def test_an_unfinished_proof_gives_a_bound_and_claims_nothing(options, reason):
    result = select(*noise(400, 180), criterion="aic", rng=0, **options)
    assert (result.proven, result.proven_places, result.stop_reason) == (False, 0, reason)
    assert result.bound < result.score
    assert "Not proven" in result.summary()


@pytest.mark.parametrize("seconds", [0, 0.002, 0.02])
def test_a_bound_never_passes_the_optimum(seconds):
    x, y = noise(200, 55)
    optimum = select(x, y, criterion="aic", method="exact", top=1).score
    hurried = select(x, y, criterion="aic", time_limit=seconds)
    assert hurried.bound <= optimum + 1e-6 <= hurried.score + 2e-6


def test_ctrl_c_keeps_the_best_so_far(monkeypatch):
    advance, calls = LinearTree.advance, iter(range(10**9))

    def advance_until_interrupted(tree, work):
        if next(calls) == 20:
            os.kill(os.getpid(), signal.SIGINT)
        return advance(tree, work)

    monkeypatch.setattr(LinearTree, "advance", advance_until_interrupted)
    result = select(*noise(400, 180), criterion="aic", method="exact")
    assert (result.stop_reason, result.proven) == ("interrupted", False)
    assert result.terms
    assert signal.getsignal(signal.SIGINT) is signal.default_int_handler


def test_a_long_proof_shows_the_time_left(capsys):
    select(*noise(400, 120), criterion="aic", method="exact", top=1, time_limit=2, progress=True)
    output = capsys.readouterr()
    assert "left" in output.err
    assert not output.out


@pytest.mark.parametrize("options", [{}, {"max_terms": 3}, {"rules": [Together("x0", "x9")]}])
def test_sampled_importance_is_labelled_and_close(monkeypatch, options):
    x, y = noise(80, 12)
    x[:, 1] = x[:, 0] + 0.1 * x[:, 1]
    exact = select(x, y, criterion="aic", **options).importance
    monkeypatch.setattr(weights, "MOST_ENUMERATED", 0)
    monkeypatch.setattr(weights, "_MOST_IN_TREE", 0)
    sampled = select(x, y, criterion="aic", rng=0, **options).importance
    assert (exact.exact, sampled.exact) == (True, False)
    assert "sampling" in repr(sampled)
    assert sampled == pytest.approx(exact, abs=0.03)


def test_a_second_process_compiles_nothing(frame):
    script = """
import sys, combopt
from combopt.compiled.notice import announcing_compilation
with announcing_compilation():
    combopt.select(combopt.example_homes(), "price").summary()
assert not {"pandas", "matplotlib"} & set(sys.modules)
"""
    runs = [subprocess.run([sys.executable, "-c", script], capture_output=True) for _ in range(2)]
    assert (runs[1].returncode, runs[1].stderr) == (0, b"")
