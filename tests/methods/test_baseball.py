import pytest

import combopt


@pytest.mark.parametrize(
    ("method", "least"), [("local_search", 20), ("annealing", 20), ("genetic", 15)]
)
def test_methods_reach_the_best_model_of_salaries(shared, method, least):
    table, options = shared / "data" / "regression" / "baseball.dat", {"criterion": "aic"}
    runs = [
        combopt.select(table, "log(salary) ~ .", method=method, rng=s, **options) for s in range(20)
    ]
    assert sum(run.score == pytest.approx(539.417, abs=5e-4) for run in runs) >= least
    assert not any(run.proven for run in runs)
