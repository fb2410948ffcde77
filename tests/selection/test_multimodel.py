import itertools

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from combopt import AtMostOne, Requires, select, select_by_size
from combopt.selection.inference import weights


def correlated(seed, rows=80, terms=9):
    rng = np.random.default_rng(seed)
    x = rng.standard_normal((rows, terms)) + 0.7 * rng.standard_normal((rows, 1))
    table = pd.DataFrame(x).add_prefix("x").assign(g=rng.choice(list("pqr"), rows))
    return table.assign(y=x[:, :4] @ [2.0, -1.5, 0.4, 0.2] + rng.standard_normal(rows))


@settings(max_examples=12, deadline=None, derandomize=True)
@given(st.integers(0, 999), st.sampled_from([0, 2, 7.5]), st.sampled_from(["aicc", "bic"]))
def test_within_ranks_just_the_models_that_near(seed, within, criterion):
    table = correlated(seed)
    everything = select(table, "y", criterion=criterion, top=1024).models
    near = select(table, "y", criterion=criterion, within=within)
    assert [one.terms for one in near.models] == [
        one.terms for one in everything if one.delta <= within
    ]
    assert near.proven_places == len(near.models)


def test_within_refuses_what_it_cannot_mean(frame):
    for function, options, words in [
        (select, {"within": -1}, "at least 0"),
        (select, {"within": 2, "top": 5}, "only one"),
        (select, {"within": 2, "criterion": "cv"}, "each size"),
        (select_by_size, {"within": 2}, "each size"),
    ]:
        with pytest.raises(ValueError, match=words):
            function(frame, "y", **options)


def test_a_checkpoint_keeps_its_within(frame, tmp_path):
    options = {"checkpoint": tmp_path / "proof.ckpt", "criterion": "aic"}
    first = select(frame, "y", within=3, **options)
    assert select(frame, "y", within=3, **options).models == first.models
    with pytest.raises(ValueError, match="within"):
        select(frame, "y", within=9, **options)


def summed(result):
    shares = np.exp([-model.delta / 2 for model in result.models])
    holds = [[term in model.terms for model in result.models] for term in result.importance]
    return holds @ shares / shares.sum(), 1 / shares.sum()


@pytest.mark.parametrize(
    ("kind", "criterion"),
    list(itertools.product(["plain", "rules", "aliased", "binary"], ["aicc", "ebic"])),
)
def test_skipping_light_subtrees_changes_no_weight(kind, criterion, monkeypatch):
    monkeypatch.setattr(weights, "_QUICK_ENUMERATION", 0)
    table, options = correlated(3, 200), {}
    if kind == "rules":
        options["rules"] = [AtMostOne("x2", "x5"), Requires("x3", "x6")]
    elif kind == "aliased":
        table["sum"] = table["x0"] + table["x2"]
    elif kind == "binary":
        table["y"] = table["y"] > 0
    result = select(table, "y", criterion=criterion, top=2048, **options)
    shares, best = summed(result)
    assert result.importance.exact
    assert list(result.importance.values()) == pytest.approx(shares, abs=1e-6)
    assert result.best.weight == pytest.approx(best, abs=1e-6)


def test_a_sampled_tree_comes_close(monkeypatch):
    for name in ("_LONGEST_ENUMERATION", "_SAMPLED_TREE"):
        monkeypatch.setattr(weights, name, 0)
    result = select(correlated(1, terms=14), "y", criterion="aic", top=10_000, rng=0)
    shares, best = summed(result)
    assert not result.importance.exact
    assert list(result.importance.values()) == pytest.approx(shares, abs=0.01)
    assert result.best.weight == pytest.approx(best, rel=0.05)
