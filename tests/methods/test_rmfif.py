import math

import numpy as np
import pytest
from scipy import linalg, stats
from searching import follows, visited

from combopt import RMFIF, Bits, Integers, Reals, minimize, problems
from combopt.compiled import kernel
from combopt.methods.rmfif import Contest, reward


def test_zebra_is_solved_as_often_and_as_quickly_as_published():
    method = RMFIF(population=15, rank_temperature=10)
    runs = [
        minimize(problems.Zebra3(15), method=method, max_evals=10_000, rng=s) for s in range(200)
    ]
    lengths = [run.evaluations for run in runs if run.reached_target]
    assert len(lengths) >= 180
    assert 650 <= np.mean(lengths) <= 900


def frozen_flights(space, members, **settings):
    """Return the steps from a population that never changes, since every flight's end is worse."""
    ranks = {tuple(member): rank for rank, member in enumerate(members)}
    calls = iter(range(10**6))
    method = RMFIF(population=len(members), **settings)

    def objective(x):
        return ranks[tuple(x)] if next(calls) < len(members) else math.inf

    points = visited(space, objective, method=method, x0=members, max_evals=3000 * len(members))
    return (np.reshape(points, (3000, *members.shape))[1:] - members).reshape(-1, members.shape[1])


@pytest.mark.parametrize(("size", "d"), [(3, 6), (6, 2), (4, 1)])
def test_flights_have_the_law_of_the_factorised_formula(size, d):
    rng = np.random.default_rng(0)
    members, sigma = rng.normal(size=(size, d)), 0.3
    space = Reals(-1e9, [1e9] * d)
    steps = frozen_flights(
        space, members, rank_temperature=2, sigma=sigma, mutation_temperatures=[0.5]
    )

    weights = np.exp(-np.arange(size) / 2)
    covariance = np.atleast_2d(np.cov(members.T, aweights=weights, bias=True))
    whitened = steps @ linalg.inv(linalg.sqrtm(covariance + sigma**2 * np.eye(d))) / 0.5
    lengths = np.linalg.norm(whitened, axis=1)
    assert stats.kstest(lengths, stats.halfcauchy.cdf).pvalue > 1e-3
    for column in (whitened / lengths[:, None]).T:
        assert follows(np.bincount(column > 0), [1, 1])
        if d > 1:
            assert stats.kstest(column**2, stats.beta(0.5, (d - 1) / 2).cdf).pvalue > 1e-3


def test_a_flight_that_goes_nowhere_gives_way_to_a_neighbour():
    members = np.array([[3, 4], [5, 1]])
    steps = frozen_flights(Integers(0, [9, 9]), members, mutation_temperatures=[0])
    kinds, counts = np.unique(steps, axis=0, return_counts=True)
    assert kinds.tolist() == [[-1, 0], [0, -1], [0, 1], [1, 0]]
    assert follows(counts, [1] * 4)


@kernel
def win(contest, winner):
    reward(contest, winner)


def test_scores_rise_and_are_reset_when_one_falls_behind():
    contest = Contest(np.zeros(2), np.array([2.0, 4.0]), np.zeros(1, int), 2.0, 0.6)
    scores = []
    for _ in range(3):
        win(contest, 1)
        scores.append(np.diff(contest.cumulative, prepend=0).tolist())
    assert scores == [[2, 3], [2, 4], [2, 2]]  # 2/7 is below 0.6/2


def test_a_tiny_rank_temperature_and_a_lone_member_work():
    for method in RMFIF(rank_temperature=1e-9), RMFIF(population=1):
        assert minimize(np.sum, Bits(10), method=method, rng=0).value == 0
