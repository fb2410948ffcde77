import numpy as np
import pytest
from scipy import stats
from searching import follows

from combopt.compiled import kernel
from combopt.compiled.random import below, chi_squared, new_stream, normal


@kernel
def fill(stream, degrees, bound, reals, integers):
    for i in range(len(reals)):
        reals[i] = chi_squared(stream, degrees) if degrees else normal(stream)
        integers[i] = below(stream, bound)


def draws(count, degrees=0, bound=1):
    reals, integers = np.empty(count), np.empty(count, np.int64)
    fill(new_stream(0), degrees, bound, reals, integers)
    return reals, integers


def test_normal_numbers_are_right_from_the_centre_to_the_tails():
    edges = np.r_[-np.inf, np.linspace(-4.4, 4.4, 89), np.inf]
    assert follows(np.histogram(draws(5_000_000)[0], edges)[0], np.diff(stats.norm.cdf(edges)))


@pytest.mark.parametrize("degrees", [1, 2, 3, 500])
def test_chi_squared_numbers(degrees):
    assert stats.kstest(draws(50_000, degrees)[0], stats.chi2(degrees).cdf).pvalue > 1e-3


@pytest.mark.parametrize("bound", [3, 3 * 2**61])
def test_integers_are_uniform_in_their_first_and_last_digits(bound):
    integers = draws(50_000, bound=bound)[1]
    assert follows(np.bincount(integers % 3), [1] * 3)
    assert follows(np.bincount(integers // (bound // 3)), [1] * 3)
