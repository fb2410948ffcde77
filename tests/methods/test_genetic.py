import math
from collections import Counter

import numpy as np
import pytest
from searching import Recorder, follows, rugged, visited

import combopt
from combopt import Bits, Genetic, Integers, minimize
from combopt.methods.parents import SELECTIONS

VALUES = np.array([-7.0, 3.0, -2.0, 0.0, 11.0, -4.0])
RANKS = VALUES.argsort().argsort()  # 0 is the best


def parents(values=VALUES, draws=30_000, **settings):
    """Without crossover or mutation, each child of the first generation names a parent."""
    size = len(values)
    method = Genetic(
        population=size,
        crossover_rate=0,
        gene_mutation_rate=0,
        offspring=draws,
        generations=1,
        **settings,
    )
    starts = np.arange(size)[:, None]
    points = visited(Integers(0, size - 1), lambda x: values[x[0]], method=method, x0=starts)
    return np.ravel(points[size:])


PROPORTIONAL = (11 - VALUES) / 18 + 1 / 6


@pytest.mark.parametrize(
    ("settings", "weights"),
    [
        ({"selection": "rank"}, 6 - RANKS),
        ({"selection": "proportional"}, PROPORTIONAL),
        (
            {"selection": "geometric", "selection_temperature": 2},
            np.exp(-RANKS / 2) - (RANKS < 5) * np.exp(-(RANKS + 1) / 2),
        ),
        ({"selection": "scaled"}, 11 - VALUES),
        ({"tournament_size": 2}, 5 - RANKS),
        ({"tournament_size": 3}, [math.comb(5 - rank, 2) for rank in RANKS]),
    ],
    ids=str,
)
def test_parents_are_chosen_with_the_stated_probabilities(settings, weights):
    counts, weights = np.bincount(parents(**settings), minlength=6), np.array(weights)
    assert not counts[weights == 0].any()
    assert follows(counts[weights > 0], weights[weights > 0])


def test_one_parent_can_be_chosen_at_random():
    chosen = parents(selection="proportional_random")
    assert follows(np.bincount(chosen[::2]), PROPORTIONAL)
    assert follows(np.bincount(chosen[1::2]), [1] * 6)


def test_tournaments_are_disjoint():
    for winners in parents(tournament_size=2, draws=300).reshape(-1, 3):
        assert len(set(winners)) == 3
        assert VALUES.argmin() in winners


@pytest.mark.parametrize("selection", SELECTIONS)
def test_equal_members_have_equal_chances_and_failed_ones_no_more(selection):
    assert follows(np.bincount(parents(np.full(6, -5.0), selection=selection)), [1] * 6)
    assert follows(np.bincount(parents(np.full(6, np.nan), selection=selection)), [1] * 6)
    chosen = parents([1, np.nan, 1, np.inf, 1, 1], selection=selection, selection_temperature=2)
    counts = np.bincount(chosen, minlength=6)
    assert follows(counts[[0, 2, 4, 5]], [1] * 4)
    assert counts[[1, 3]].max() < counts[0]


def mutants(space, start, **settings):
    method = Genetic(population=2, offspring=20_000, generations=1, **settings)
    return np.array(visited(space, lambda x: 0, method=method, x0=[start, start])[2:])


def test_mutation_per_gene_is_binomial():
    flips = mutants(Bits(5), [0] * 5, gene_mutation_rate=0.3)
    law = [math.comb(5, k) * 0.3**k * 0.7 ** (5 - k) for k in range(6)]
    assert follows(np.bincount(flips.sum(axis=1)), law)
    assert follows(flips.sum(axis=0), [1] * 5)
    assert mutants(Bits(5), [0] * 5, gene_mutation_rate=1).all()


def test_mutation_per_individual_changes_one_gene():
    flips = mutants(Bits(5), [0] * 5, individual_mutation_rate=0.1)
    assert follows(np.bincount(flips.sum(axis=1)), [9, 1])


def test_by_default_no_child_is_a_clone():
    assert mutants(Bits(5), [0] * 5).any(axis=1).all()


def test_redrawing_a_gene_is_uniform():
    options = {"mutation": "redraw", "individual_mutation_rate": 1}
    assert follows(np.bincount(mutants(Integers(0, 4), [1], **options).ravel()), [1] * 5)
    reals = mutants(combopt.Reals(0, 4), [1], **options)
    assert follows(np.histogram(reals, 8, (0, 4))[0], [1] * 8)


@pytest.mark.parametrize(
    ("settings", "children"),
    [
        ({}, 19),
        ({"elitism": 0}, 20),
        ({"elitism": 5}, 15),
        ({"generation_gap": 0.5}, 10),
        ({"generation_gap": 0}, 1),
        ({"offspring": 33}, 33),
    ],
    ids=str,
)
def test_the_size_of_a_generation(settings, children):
    method = Genetic(population=20, generations=3, **settings)
    stages = minimize(rugged, Bits(12), method=method, rng=0).history.trace["stage"]
    assert Counter(stages.tolist()) == {0: 20, 1: children, 2: children, 3: children}


@pytest.mark.parametrize(("elitism", "kept"), [(0, False), (1, True)])
def test_only_elitism_keeps_a_best_member_whose_children_are_worse(elitism, kept):
    method = Genetic(
        population=4,
        tournament_size=4,
        elitism=elitism,
        mutation=lambda x, rng: x + 1,
        generations=5,
    )
    points = visited(Integers(0, 99), np.sum, method=method, x0=[[0]] * 4)
    assert points[-1] == ((1,) if kept else (5,))


def test_survivors_are_drawn_by_rank():
    # One place and three children, 1, 2 and 3; the next generation shows which one got it.
    survivors = []
    for seed in range(600):
        seen = []

        def mutation(x, rng, seen=seen):
            seen.append(x[0])
            return [len(seen)]

        method = Genetic(
            population=2,
            tournament_size=2,
            mutation=mutation,
            crossover_rate=0,
            offspring=3,
            survivor_temperature=1,
            generations=2,
        )
        minimize(np.sum, Integers(0, 9), method=method, x0=[[9], [9]], rng=seed)
        survivors.append(seen[-1])
    assert follows(np.bincount(survivors)[1:], -np.diff([1, math.exp(-1), math.exp(-2), 0]))


def test_idle_generations_end_the_run():
    result = minimize(rugged, Bits(12), method=Genetic(population=10, idle_generations=4), rng=0)
    stages = result.history.trace["stage"]
    assert stages[-1] == stages[result.history[-1][0] - 1] + 4
    assert result.stop_reason == "finished"


def test_operators_of_the_user_get_copies_and_a_seeded_generator():
    def crossover(a, b, rng):
        child = np.where(rng.random(len(a)) < 0.5, a, b)
        a[:], b[:] = 9, 9
        return child

    def mutation(x, rng):
        x[rng.integers(len(x))] ^= 1
        return x

    method = Genetic(population=10, crossover=crossover, mutation=mutation)
    first, second = (visited(Bits(20), np.sum, method=method, max_evals=900) for _ in range(2))
    assert first == second
    assert (0,) * 20 in first


def test_an_operator_that_leaves_the_space_is_named():
    with pytest.raises(ValueError, match="what mutation returns must be a point of Bits"):
        minimize(rugged, Bits(4), method=Genetic(mutation=lambda x, rng: x + 2))


def test_the_reference_algorithm_breeds_a_surplus_and_solves_the_air_ship():
    recorder, method = Recorder(combopt.problems.AirShip()), Genetic.reference(width=10)
    result = minimize(recorder, Integers(0, 799), method=method, max_evals=4000, rng=0)
    assert np.bincount(result.history.trace["stage"])[:3].tolist() == [10, 30, 30]
    assert result.value == -100


@pytest.mark.parametrize(
    ("space", "crossover"),
    [
        (combopt.Reals(0, [1] * 8), "blend"),
        (combopt.Integers(0, [99] * 8), "blend"),
        (combopt.Subsets(40, 8), None),
    ],
)
def test_twins_hold_between_them_what_their_parents_did(space, crossover):
    method = combopt.Genetic(
        population=10, elitism=0, crossover=crossover, crossover_rate=1, gene_mutation_rate=0
    )
    search = combopt.Search(space, method=method, rng=0)
    parents = search.ask_batch()
    for x in parents:
        search.tell(x, 0)
    children = search.ask_batch()
    joined = np.add if crossover else lambda one, other: np.sort(np.append(one, other))
    couples = [joined(one, other) for one in parents for other in parents]
    for twins in zip(children[::2], children[1::2], strict=True):
        assert any(np.allclose(joined(*twins), couple) for couple in couples)
