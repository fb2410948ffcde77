"""Intervals, errors, tests and predictions agree with the figures that in_r.R stored."""

import json
from pathlib import Path

import numpy as np
import pytest

IN_R = json.loads(Path(__file__).with_name("in_r.json").read_text())


def assert_close(ours, theirs):
    np.testing.assert_allclose(np.asarray(ours, float), theirs, rtol=1e-6, atol=1e-7)


def test_intervals_and_p_values(fit, case):
    table = fit(case).table(0.9)
    assert_close(table[["low", "high"]], IN_R[case]["interval"])
    assert_close(np.log(table["p_value"]), np.log(IN_R[case]["p_value"]))


def test_sandwich(fit, case):
    best = fit(case)
    assert_close(best.table(errors="robust")["std_error"], IN_R[case]["robust"])
    assert_close(best.table(cluster="site")["std_error"], IN_R[case]["clustered"])


def test_drop1(fit, case):
    tests = fit(case).anova()
    if case == "cox_sampled":  # a weighted likelihood ratio has no χ² distribution
        assert set(tests["test"]) == {"wald"}
        assert_close(tests["p_value"][:2], IN_R[case]["p_value"][:2])
    else:
        assert_close(tests[["df", "statistic", "p_value"]], IN_R[case]["drop1"])


def test_predictions(fit, case, made_up):
    best, new = fit(case), made_up[:3]
    if best.family == "cox":
        with pytest.warns(UserWarning, match="follow-up ended"):
            assert_close(best.survival(new, [0, 1, 7.5, 20, 500]), IN_R[case]["survival"])
    else:
        assert_close(best.predict(new, interval=0.9), IN_R[case]["mean"])
        with pytest.raises(ValueError, match="only a Cox model"):
            best.survival(new, 1)
