"""What a fit's quadratic approximation says about dropping some of its columns."""

from combopt.compiled import inline, routine
from combopt.compiled.vector import add_scaled, padded, set_scaled
from combopt.selection.models.glm.workspace import Newton
from combopt.selection.scores.watchdog import report_work


@inline
def places_of(newton: Newton, group: int) -> tuple[int, int]:
    """The range of the chosen columns that belongs to a group."""
    starts, first, end = newton.regressors.starts, 0, 0
    for place in range(newton.state.count):
        first += newton.chosen[place] < starts[group]
        end += newton.chosen[place] < starts[group + 1]
    return first, end


@routine
def wald(newton: Newton, first: int, end: int) -> float:
    """Wald's statistic for the coefficients first..end, at a dispersion of one.

    It is the squared distance, in the Hessian's metric, to the nearest point at which they are
    zero. That point is left in `newton.moved`.
    """
    width, statistic = padded(newton.state.count), 0.0
    block, moved = newton.block, newton.moved
    set_scaled(moved, 1.0, newton.beta)
    for row in range(end - first):
        set_scaled(block[row, :width], 1.0, newton.inverse[first + row])
    for row in range(end - first):
        source, variance = block[row, :width], max(block[row, first + row], 1e-300)
        statistic += moved[first + row] ** 2 / variance
        add_scaled(moved[:width], -moved[first + row] / variance, source)
        for later in range(row + 1, end - first):
            add_scaled(block[later, :width], -block[later, first + row] / variance, source)
        report_work(newton.watchdog, (end - first - row) * width / 4)
    return statistic
