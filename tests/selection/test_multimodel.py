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


# MuMIn's dredge and model.avg, of the models within 4 of the best AICc: each one's df and
# log-likelihood; then for one term the estimate, error, interval and p-value, in the full average
# at 95% and in the conditional one at 90%.
MUMIN = [
    (
        "regression/prostate.csv",
        "lpsa ~ lcavol + lweight + age + lbph + svi",
        [5, -102.0483198874, 7, -99.7757220758, 6, -101.0242634893, 6, -101.3950904040],
        "age",
        [-0.00665936456448, 0.0103162182775, -0.0270096111516, 0.0136908820227, 0.521279859994],
        [-0.0145892751356, 0.0108379826944, -0.032590352191, 0.00341180191976, 0.183812389003],
    ),
    (
        "glm/saheart.csv",
        "chd ~ tobacco + ldl + famhist + obesity + sbp",
        [5, -251.083438228, 6, -250.772349165, 4, -253.621267266],
        "sbp",
        [0.01064840320675, 0.00646213623265, -0.00203725815087, 0.0233340645644, 0.099927976927],
        [0.0122190914516, 0.00535971037847, 0.00338530325792, 0.0210528796452, 0.022978844394],
    ),
    (
        "survival/gbsg.csv",
        "Surv(rfstime, status) ~ age + size + nodes + pgr + hormon",
        [4, -1741.90071268, 3, -1743.85960296, 5, -1741.89483565, 4, -1743.85824276],
        "size",
        [0.00568528968773, 0.004862294803805, -0.00384463300995, 0.0152152123854, 0.242298656449],
        [0.007926461795, 0.00389834778376, 0.00151425030377, 0.01433867328624, 0.04202348594],
    ),
]


@pytest.mark.parametrize(("file", "formula", "ranking", "term", "full", "conditional"), MUMIN)
def test_the_ranking_and_averages_are_mumins(
    shared, file, formula, ranking, term, full, conditional
):
    best = select(shared / "data" / file, formula, criterion="aicc", within=4)
    assert best.to_frame()[["df", "log_likelihood"]].to_numpy().ravel() == pytest.approx(ranking)
    assert best.averaged().loc[term].tolist() == pytest.approx(full, abs=1e-6)
    found = best.averaged(conditional=True, level=0.9)
    assert found.loc[term].tolist() == pytest.approx(conditional, abs=1e-6)


def test_averaged_coefficients_give_the_averaged_predictions(frame):
    best = select(frame, "y ~ a + b + c + d", criterion="aic", within=6)
    means = best.averaged()["estimate"]
    expected = frame.assign(Intercept=1)[means.index] @ means
    assert best.predict(frame, average=True) == pytest.approx(expected.to_numpy())
    assert "Averaged over 4 ranked models" in best.summary(averaged=True)
    assert best.to_dict(averaged=True)["averaged"]["c"]["estimate"] == means["c"]
    with pytest.raises(ValueError, match="no weights"):
        select(frame, "y", criterion="cp").averaged()
