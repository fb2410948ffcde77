import itertools
import math
import pickle
from collections import Counter

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from searching import SPACES, follows, visited

from combopt import (
    Bits,
    Choices,
    Genetic,
    Integers,
    LocalSearch,
    Partitions,
    Permutations,
    Reals,
    Subsets,
    minimize,
)
from combopt.compiled import kernel
from combopt.compiled.random import new_stream
from combopt.engine.spaces import space as operations
from combopt.engine.spaces.box import CLIP, MIRROR, WRAP, displaced


def flat(x):
    return 0.0


def relabelled(labels):
    order = list(dict.fromkeys(labels))
    return tuple(order.index(label) for label in labels)


def partitions(n, groups=None):
    every = {relabelled(labels) for labels in itertools.product(range(n), repeat=n)}
    return sorted(labels for labels in every if groups in (None, max(labels) + 1))


LISTED = {
    Bits(4): list(itertools.product((0, 1), repeat=4)),
    Integers([-1, 5, 0], [1, 5, 3]): list(itertools.product((-1, 0, 1), [5], range(4))),
    Choices([3, 1, 4]): list(itertools.product(range(3), [0], range(4))),
    Subsets(6, 3): list(itertools.combinations(range(6), 3)),
    Subsets(33, 2): list(itertools.combinations(range(33), 2)),
    Subsets(260, 1): [(item,) for item in range(260)],
    Permutations(4): list(itertools.permutations(range(4))),
    Partitions(5): partitions(5),
    Partitions(6, 3): partitions(6, 3),
    Partitions(6, 5): partitions(6, 5),
}


@pytest.mark.parametrize("space", LISTED, ids=repr)
def test_enumeration_and_size_agree_with_itertools(space):
    assert visited(space, flat, method="exhaustive") == LISTED[space]
    assert space.size == len(LISTED[space])
    assert space.has_at_most(space.size)
    assert not space.has_at_most(space.size - 1)


@pytest.mark.parametrize("space", LISTED, ids=repr)
def test_sampling_is_uniform(space):
    counts = Counter(visited(space, flat, method="random_search", max_evals=40_000))
    assert sorted(counts) == LISTED[space]
    assert follows(counts.values(), [1] * len(counts))


def test_reals_are_sampled_uniformly_and_sparse_bits_sparsely():
    points = np.array(visited(Reals(-1, [3, -1]), flat, method="random_search"))
    assert follows(np.histogram(points[:, 0], 20, (-1, 3))[0], [1] * 20)
    assert (points[:, 1] == -1).all()
    bits = np.array(visited(Bits(130, density=0.1), flat, method="random_search", max_evals=999))
    assert follows(np.bincount(bits.ravel()), [9, 1])


def test_sizes_of_large_partitions():
    assert [Partitions(n).size for n in (1, 2, 5, 6, 10)] == [1, 2, 52, 203, 115975]
    assert Partitions(20).size == 51_724_158_235_372
    assert Partitions(80, 2).size == 2**79 - 1
    assert Partitions(80, 79).size == math.comb(80, 2)
    assert sum(Partitions(80, groups).size for groups in range(1, 81)) == Partitions(80).size


def one_change(space, x):
    """The neighbours of `x`, from their definitions."""
    x, found = list(x), set()
    for i, j in itertools.product(range(len(x)), range(-1, 261)):
        if isinstance(space, Permutations) and 0 <= j < len(x):
            swapped, moved = x.copy(), x.copy()
            swapped[i], swapped[j] = x[j], x[i]
            moved.insert(j, moved.pop(i))
            turned = x[:i] + x[i : j + 1][::-1] + x[j + 1 :] if i < j else x
            kinds = {"swap": swapped, "insert": moved, "reverse": turned}
            found |= {tuple(kinds[kind]) for kind in space.moves}
        elif not isinstance(space, Integers) or abs(j - x[i]) == 1:
            changed = [*x[:i], j, *x[i + 1 :]]
            form = {Subsets: sorted, Partitions: relabelled}.get(type(space), list)
            found.add(tuple(form(changed)))
    return found & set(LISTED.get(space) or itertools.permutations(x)) - {tuple(x)}


def neighbourhood(space, x, radius):
    method = LocalSearch(starts=1, radius=radius)
    return visited(space, flat, method=method, x0=x)[1:]


@pytest.mark.parametrize(
    "space",
    [*LISTED, *(Permutations(5, moves=kind) for kind in ("reverse", "insert", "swap"))],
    ids=repr,
)
def test_a_scan_covers_the_neighbourhood_once(space):
    for x in (LISTED.get(space) or [(3, 0, 4, 1, 2)])[::3]:
        scanned = neighbourhood(space, x, 1)
        assert set(scanned) == one_change(space, x)
        if not isinstance(space, Partitions):  # either of two lone items can join the other
            assert len(scanned) == len(set(scanned))


@pytest.mark.parametrize("space", [Bits(4), Choices([3, 1, 4]), Subsets(6, 3)], ids=repr)
def test_a_wider_scan_covers_what_two_changes_reach(space):
    for x in LISTED[space][::3]:
        near = one_change(space, x)
        within_two = near.union(*(one_change(space, y) for y in near)) - {x}
        assert sorted(neighbourhood(space, x, 2)) == sorted(within_two)


@pytest.mark.parametrize("space", LISTED, ids=repr)
def test_compound_moves_stay_in_the_space(space):
    assert set(neighbourhood(space, LISTED[space][-2], 3)) <= set(LISTED[space])


def children(space, one, other, crossover=None):
    """What crossover alone makes of two parents, or of one of them with itself."""
    method = Genetic(
        population=2,
        selection="rank",
        crossover=crossover,
        crossover_rate=1,
        gene_mutation_rate=0,
        offspring=2000,
        generations=1,
    )
    return visited(space, flat, method=method, x0=[one, other])[2:]


@kernel
def wander(space, stream, x, change, scratch, steps):
    """Take random steps, and now and then use the space's scratch arrays for something else."""
    operations.survey(space, x)
    for at in range(steps):
        operations.random_change(space, stream, x, change)
        if at % 7 == 3:
            operations.sample(space, stream, scratch)
        operations.step(space, x, change)


@pytest.mark.parametrize("groups", [None, 3])
def test_steps_keep_a_partitions_survey_true(groups):
    space, x = Partitions(6, groups).compiled(), np.arange(6) % 3
    for steps in range(1, 40):
        wander(space, new_stream(steps), x, np.zeros(2, np.int64), x.copy(), steps)
        sizes = np.bincount(x, minlength=groups or 6)
        targets = {*np.flatnonzero(sizes), *np.flatnonzero(sizes == 0)[:1]}
        assert space.sizes.tolist() == sizes.tolist()
        assert set(space.targets[: space.surveyed["targets"]]) == targets
        assert groups is None or sizes.min() > 0


def test_crossovers_of_vectors():
    def made(crossover):
        return set(children(Integers(0, [2] * 4), [0] * 4, [2] * 4, crossover)) - {
            (0,) * 4,
            (2,) * 4,
        }

    assert made("one_point") == {(a,) * n + (2 - a,) * (4 - n) for a in (0, 2) for n in (1, 2, 3)}
    assert made("blocks") == {(0, 0, 2, 2), (2, 2, 0, 0)}
    assert len(made("uniform")) == 2**4 - 2
    assert len(made("blend")) == 3**4 - 2


@pytest.mark.parametrize("crossover", ["uniform", "one_point"])
def test_twins_are_complementary(crossover):
    made = np.array(children(Bits(70), [0] * 70, [1] * 70, crossover))
    assert all(len(set(total)) == 1 for total in made[::2] + made[1::2])


def test_order_crossover_keeps_a_segment_and_the_other_order():
    def crossed(a, b, i, j):
        rest = [item for item in b[j + 1 :] + b[: j + 1] if item not in a[i : j + 1]]
        tail = len(a) - 1 - j
        return (*rest[tail:], *a[i : j + 1], *rest[:tail])

    one, other = (0, 1, 2, 3, 4, 5), (3, 5, 1, 0, 4, 2)
    cuts = list(itertools.combinations_with_replacement(range(6), 2))
    expected = {crossed(a, b, *cut) for a, b in [(one, other), (other, one)] for cut in cuts}
    assert set(children(Permutations(6), one, other)) == expected
    for crossover in ("one_point", "uniform"):
        made = set(children(Permutations(6), one, other, crossover))
        assert len(made) > 2
        assert made <= set(itertools.permutations(range(6)))


def test_subset_crossover_keeps_what_is_shared():
    made = set(children(Subsets(9, 4), (0, 2, 3, 8), (1, 2, 5, 8)))
    assert made == {tuple(sorted((2, 8, *two))) for two in itertools.combinations((0, 1, 3, 5), 2)}


@pytest.mark.parametrize("groups", [None, 3])
def test_partition_crossover_ignores_labels_and_keeps_shared_groups(groups):
    space, one = Partitions(7, groups), (0, 0, 1, 1, 2, 2, 2)
    assert set(children(space, one, (5, 5, 0, 0, 1, 1, 1))) == {one}
    made = set(children(space, one, (0, 0, 1, 2, 1, 2, 1)))
    assert len(made) > 2
    assert all(child[:2] == (0, 0) and 0 not in child[2:] for child in made)


@kernel
def step_from(space, x, step, correction):
    return displaced(space, x, 0, step, correction)


@given(
    st.integers(-(2**62), 2**62),
    st.integers(0, 12) | st.integers(0, 2**50),
    st.floats(0, 1),
    st.integers(-40, 40).map(float) | st.floats(-1e300, 1e300),
)
def test_corrections_equal_exact_arithmetic(low, width, where, step):
    x = low + int(where * width)
    z = x + int(math.copysign(math.floor(abs(step) + 0.5), step))
    folded = (z - low) % (2 * width) if width else 0
    expected = {
        CLIP: min(max(z, low), low + width),
        MIRROR: low + min(folded, 2 * width - folded),
        WRAP: low + (z - low) % (width + 1),
    }
    space = Integers(low, low + width).compiled()
    assert {kind: step_from(space, np.array([x]), step, kind) for kind in expected} == expected


def test_corrections_of_reals():
    space, x = Reals(1, 3).compiled(), np.array([2.5])
    assert [step_from(space, x, 1.25, kind) for kind in (MIRROR, WRAP, CLIP)] == [2.25, 1.75, 3]
    assert all(1 <= step_from(space, x, -math.inf, kind) <= 3 for kind in (MIRROR, WRAP, CLIP))


@pytest.mark.parametrize("space", [Bits(9), Integers(-1, [4] * 5), Permutations(6), Subsets(8, 2)])
def test_stratified_starts_use_every_value_equally(space):
    method = LocalSearch(starts=12, sampling="stratified", max_steps=0)
    points = np.array(visited(space, flat, method=method))
    for column in [points.ravel()] if isinstance(space, Subsets) else points.T:
        assert len(set(Counter(column).values())) == 1
    assert len(points) == 12


@pytest.mark.parametrize("space", SPACES.values(), ids=SPACES)
def test_spaces_are_values(space):
    assert pickle.loads(pickle.dumps(space)) == space == eval(repr(space))
    assert hash(space) == hash(eval(repr(space)))
    with pytest.raises(AttributeError):
        setattr(space, next(iter(space.__dataclass_fields__)), 1)


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda: Bits(0), "n must be at least 1"),
        (lambda: Bits(2.5), "n must be a whole number"),
        (lambda: Bits(10**12), "n must be at most"),
        (lambda: Integers([0, 5], [1, 4]), "entry 1 has 5 > 4"),
        (lambda: Integers([0, 0], [1, 1, 1]), "low has 2 entries and high has 3"),
        (lambda: Integers(0, 1.5), "high must hold whole numbers"),
        (lambda: Integers(0, 2**63), "high must lie strictly between"),
        (lambda: Integers(0, 2**70), "high must hold numbers that fit"),
        (lambda: Integers([], []), "low must be a flat list"),
        (lambda: Choices([2, 0]), "counts must be from 1"),
        (lambda: Subsets(3, 4), "k must be at most 3"),
        (lambda: Permutations(4, moves="flip"), "moves must be one of"),
        (lambda: Partitions(3, groups=4), "groups must be at most 3"),
        (lambda: Reals(0, math.inf), "high must be finite"),
        (lambda: minimize(flat, Bits(3), x0=[0, 1]), "x0 must be 3 numbers"),
        (lambda: minimize(flat, Bits(2), x0=[0, 0.5]), "x0 must be a point"),
        (lambda: minimize(flat, Permutations(2), x0=[1, 1]), "x0 must be a point"),
        (lambda: minimize(flat, Subsets(4, 2), x0=[1, 4]), "x0 must be a point"),
        (lambda: minimize(flat, Partitions(3, 2), x0=[1, 1, 1]), "x0 must be a point"),
    ],
)
def test_bad_input_is_named(make, message):
    with pytest.raises((ValueError, TypeError), match=message):
        make()
