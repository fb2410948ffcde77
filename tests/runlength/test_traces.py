import numpy as np
import pytest

from combopt import Bits, Genetic, LocalSearch, minimize


def test_each_descent_is_a_line_from_its_start():
    starts = [[1, 1, 1, 0, 0, 0], [1, 1, 1, 1, 1, 0], [0, 0, 0, 0, 0, 1]]
    method = LocalSearch(strategy="steepest", starts=3)
    ax = minimize(np.sum, Bits(6), method=method, x0=starts, rng=0).plot(by="step")
    lines = [line.get_ydata().tolist() for line in ax.lines]
    assert lines == [[3, 2, 1, 0], [5, 4, 3, 2, 1, 0], [1, 0]]


def test_each_generation_is_a_column_of_its_members():
    result = minimize(
        np.sum, Bits(20), method=Genetic(population=8, elitism=0), max_evals=40, rng=0
    )
    assert np.bincount(result.plot(by="generation").lines[0].get_xdata()).tolist() == [8] * 5
    with pytest.raises(ValueError, match="no current point"):
        result.plot(by="step")
