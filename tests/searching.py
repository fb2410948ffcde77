"""The spaces, methods and objectives that the tests of the optimiser share."""

from concurrent.futures import Executor, Future

import numpy as np
from scipy import stats

import combopt
from combopt.methods.names import METHOD_NAMES

SPACES = {
    "bits": combopt.Bits(12),
    "integers": combopt.Integers([-3, 0, 2, 2, -9, 0], [4, 1, 2, 9, -1, 30]),
    "choices": combopt.Choices([3, 1, 5, 2, 4, 6, 3, 4]),
    "subsets": combopt.Subsets(16, 5),
    "permutations": combopt.Permutations(7),
    "partitions": combopt.Partitions(8),
    "groups": combopt.Partitions(9, groups=3),
    "reals": combopt.Reals([-1, 0, 2, -4], [1, 5, 2, 4]),
}
BOXES = ("bits", "integers", "choices", "reals")


def is_refused(method, space):
    if method in ("fast_annealing", "rmfif", "optimal_mixing"):
        return space not in BOXES
    return method in ("exhaustive", "tabu") and space == "reals"


PAIRINGS = [(method, space) for space in SPACES for method in METHOD_NAMES]
ALLOWED = [pairing for pairing in PAIRINGS if not is_refused(*pairing)]


def rugged(x):
    """A function of any point, with many local minima and few ties."""
    total = 0.0
    for i, entry in enumerate(x):
        total += np.sin(1.7 * (i + 1) * (entry + 0.3) + 0.9 * x[i - 1])
    return total


class Recorder:
    """An objective that notes each call."""

    def __init__(self, function=rugged):
        self.function, self.points, self.values = function, [], []

    def __call__(self, x):
        self.points.append(tuple(x.tolist()))
        self.values.append(self.function(x))
        return self.values[-1]


def visited(space, function=rugged, **options):
    """Run a search, and return the points that it evaluates."""
    recorder = Recorder(function)
    combopt.minimize(recorder, space, **{"rng": 0} | options)
    return recorder.points


def outcome(result):
    """What must not differ between two runs that are the same."""
    return {name: value for name, value in result.to_dict().items() if name != "seconds"}


def follows(counts, weights):
    """Whether counts of independent draws are in proportion to `weights`, by a χ² test."""
    counts, weights = np.array(list(counts), float), np.array(list(weights), float)
    return stats.chisquare(counts, weights / weights.sum() * counts.sum()).pvalue > 1e-4


class Inline(Executor):
    """An executor of no known kind, which makes each call as it is submitted."""

    calls = 0

    def submit(self, function, *arguments):
        future, self.calls = Future(), self.calls + 1
        future.set_result(function(*arguments))
        return future
