import pytest

import combopt


@pytest.mark.parametrize("method", ["local_search", "annealing", "genetic"])
def test_methods_reach_the_best_model_of_salaries(shared, method):
    table = shared / "data" / "regression" / "baseball.dat"
    for seed in range(1, 5):
        best = combopt.select(table, "log(salary) ~ .", criterion="aic", method=method, rng=seed)
        assert best.score == pytest.approx(539.417, abs=5e-4)
        assert not best.proven
