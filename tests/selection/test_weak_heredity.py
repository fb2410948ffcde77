"""Under weak heredity, every method agrees with the enumeration of what it admits."""

import contextlib
import itertools

import numpy as np
import pandas as pd
import pytest
from enumeration import Case, columns_of

import combopt
from combopt import AtMostOne, Requires, Together, select
from combopt.cli import main


class WeakCase(Case):
    def models(self):
        free = Case(self.frame, self.terms, self.options | {"hierarchy": False})
        for model, intercept in free.models():
            if all(not (some := self.parents(term)) or some & set(model) for term in model):
                yield model, intercept

    def parents(self, term):
        def is_within(inner, outer):
            return set(inner.split(":")) < set(outer.split(":"))

        inner = [other for other in self.terms if is_within(other, term)]
        return {one for one in inner if not any(is_within(one, other) for other in inner)}


def weak_case(seed, factor=True):
    rng = np.random.default_rng(seed)
    frame = pd.DataFrame(rng.normal(size=(70, 4)) + rng.normal(size=(70, 1)), columns=list("abcd"))
    if factor and seed % 3 == 0:
        frame["d"] = rng.choice(list("pqr"), 70)
    higher = [":".join(parts) for size in (2, 3) for parts in itertools.combinations("abcd", size)]
    terms = [*"abcd", *(higher[at] for at in sorted(rng.choice(10, 5, replace=False)))]
    blocks = [columns_of(frame, term) for term in terms if rng.random() < 0.35]
    frame["y"] = sum((x @ rng.normal(0, 0.5, x.shape[1]) for x in blocks), rng.normal(size=70))
    kinds = [kind for kind in (AtMostOne, Requires, Together) if rng.random() < 0.3]
    options = {
        "hierarchy": "weak",
        "criterion": ["aic", "bic"][seed % 2],
        "rules": [kind(*map(str, rng.choice(terms, 2, replace=False))) for kind in kinds],
        "max_terms": int(rng.integers(3, 12)),
    }
    return WeakCase(frame, terms, options)


def run(case, function=select, **options):
    return function(case.frame, case.formula, rng=0, **case.options | options)


@pytest.mark.parametrize("seed", range(120))
def test_the_top_ten_are_enumerations(seed, request):
    case = weak_case(seed)
    expected = [score for score, _ in case.distinct_ranking()]
    assert run(case, method="search").score == pytest.approx(expected[0])
    request.getfixturevalue("without_search")
    result = run(case, method="exact")
    assert result.proven
    assert [model.score for model in result.models] == pytest.approx(expected[:10])
    best = {len(terms): score for score, (terms, _) in reversed(case.ranking())}
    by_size = run(case, combopt.select_by_size)
    assert {len(model.terms): model.score for model in by_size.models} == pytest.approx(best)


@pytest.mark.parametrize("seed", range(30))
def test_a_logistic_proof_ranks_the_admissible_among_all_models(seed, without_search):
    case = weak_case(seed, factor=False)
    case.frame["y"] = (case.frame["y"] + np.random.default_rng(0).logistic(size=70) * 3) > 0
    allowed = {frozenset(terms) for terms, _ in case.models()}
    free = run(case, hierarchy=False, top=512, method="exact").models
    expected = [model.score for model in free if frozenset(model.terms) in allowed]
    found = [model.score for model in run(case, method="exact").models]
    assert found == pytest.approx(expected[:10])


@pytest.mark.parametrize("method", ["forward", "backward", "stepwise", "annealing", "genetic"])
@pytest.mark.parametrize("seed", range(4))
def test_other_methods_rank_only_admissible_models(method, seed):
    case = weak_case(seed)
    allowed = {frozenset(terms) for terms, _ in case.models()}
    assert {frozenset(model.terms) for model in run(case, method=method).models} <= allowed


@pytest.mark.parametrize("seed", range(6))
def test_importance_sums_over_the_admissible_models(seed):
    case = weak_case(seed, factor=False)
    ranking = case.ranking()
    weights = np.exp([(ranking[0][0] - score) / 2 for score, _ in ranking])
    for term, share in run(case).importance.items():
        holds = [term in terms for _, (terms, _) in ranking]
        assert share == pytest.approx(weights @ holds / weights.sum(), abs=1e-5)


def test_a_kept_interaction_needs_a_kept_parent(frame):
    with pytest.raises(ValueError, match="needs one of c and d; keep one"):
        select(frame, "y ~ c * d", hierarchy="weak", keep="c:d")
    assert select(frame, "y ~ c * d", hierarchy="weak", keep=["c", "c:d"]).terms == ("c", "c:d")


def test_the_command_has_it(frame, tmp_path, capsys, monkeypatch):
    frame.assign(y=frame["y"] + 3 * frame["a"] * frame["c"]).to_csv(path := tmp_path / "t.csv")
    words = ["select", str(path), "--formula", "y ~ a * c + b + g", "--weak-hierarchy"]
    monkeypatch.setattr("sys.argv", ["combopt", *words])
    with contextlib.suppress(SystemExit):
        main()
    assert capsys.readouterr().out.startswith("y ~ a + b + g + a:c\n")
