"""The cost n* of a search that is restarted until it succeeds, from counts of observed runs.

Equation numbers are those of Mojzeš, *Integer Heuristic Optimization* (2017). Every formula takes
one sample or a stack of resamples, and gives its value at one cut-off or at all of them.
"""

import math
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Self, cast

import numpy as np
from numpy.typing import NDArray

from combopt.array_types import Floats

Counts = NDArray[np.int64]

# A level that sits on a jump of the distribution must not be rounded over it.
_SLACK = 1e-9
# The trapezoid rule in ln s has a relative error of about exp(−π²/step).
_STEP, _NEGLIGIBLE = 0.35, 1e-13


def wilson(successes: Any, runs: int, z: float) -> Any:
    """Wilson's bound on a chance of success: the upper one for positive `z`, else the lower."""
    spread = z * np.sqrt(successes * (1 - successes / runs) + z * z / 4)
    return np.clip((successes + z * z / 2 + spread) / (runs + z * z), 0, 1)


@dataclass(frozen=True, eq=False)
class Tally:
    """How many runs ended at each of `times`, which rise. Every run ends by the last of them.

    Attributes:
        wins, losses: The runs that ended then with and without success, along the last axis.
        every_cutoff: Whether to take each of `times` as the cut-off, or only the last.
        caution: Lower each chance of success by this many standard errors.
    """

    times: Floats
    wins: Counts
    losses: Counts
    runs: int
    every_cutoff: bool = False
    caution: float = 0.0

    @classmethod
    def of(cls, times: NDArray[Any], wins: NDArray[Any], losses: NDArray[Any]) -> Self:
        """Sort `times`, and merge those that are equal."""
        distinct, places = np.unique(times, return_inverse=True)
        wins, losses = (np.bincount(places, counts).astype(np.int64) for counts in (wins, losses))
        return cls(distinct.astype(float), wins, losses, int(wins.sum() + losses.sum()))

    def sweep(self, caution: float = 0.0) -> Self:
        return replace(self, every_cutoff=True, caution=caution)

    @property
    def cutoffs(self) -> Floats:
        return self.times if self.every_cutoff else self.times[-1:]

    def _total(self, counts: NDArray[Any], values: Floats | None = None) -> Any:
        """Add up `values` over the runs in `counts` that ended by each cut-off."""
        if self.every_cutoff:
            return np.cumsum(counts if values is None else counts * values, axis=-1)
        return (counts.sum(axis=-1) if values is None else counts @ values)[..., None]

    @cached_property
    def successes(self) -> Any:
        return self._total(self.wins)

    @cached_property
    def _trusted(self) -> Any:
        """The number of successes that caution leaves."""
        if not self.caution:
            return self.successes
        return self.runs * wilson(self.successes, self.runs, -self.caution) * (self.successes > 0)

    @cached_property
    def reliability(self) -> Any:
        return self._trusted / self.runs

    @cached_property
    def _early_losses(self) -> Any:
        return self._total(self.losses) if self.losses[..., :-1].any() else None

    def _failure_total(self, values: Floats) -> Any:
        """Add up `values` at the ends of the failed runs, of which the cut-off ends the most."""
        at_cutoff = values[-len(self.cutoffs) :]
        total = (self.runs - self._trusted) * at_cutoff
        if self._early_losses is not None:
            total = total + self._total(self.losses, values) - self._early_losses * at_cutoff
        return total

    def mean_success(self) -> Any:
        return self._total(self.wins, self.times) / self.successes

    def std_success(self) -> Any:
        offsets = self.times - self.times[np.atleast_2d(self.wins).any(axis=0).argmax()]
        squares = self._total(self.wins, offsets**2)
        squares = squares - self._total(self.wins, offsets) ** 2 / self.successes
        return np.sqrt(np.maximum(squares, 0) / (self.successes - 1))

    def feoktistov(self) -> Any:
        return self._or_never(self.mean_success() / self.reliability)

    def mean(self) -> Any:
        """Eq. (10), with each failure charged what it took."""
        failures = self._failure_total(self.times) / self._trusted
        return self._or_never(failures + self.mean_success())

    def quantile(self, level: Any) -> Any:
        """Eqs. (5) to (7), which charge each failure the whole cut-off."""
        p, log_miss = self.reliability, np.log1p(-np.asarray(level))
        log_failure = np.log1p(-p)
        full_runs = np.where(p > 0, np.maximum(np.ceil(log_miss / log_failure - _SLACK) - 1, 0), 0)
        share = -np.expm1(log_miss - np.where(full_runs > 0, full_runs * log_failure, 0))
        needed = np.ceil(np.nan_to_num((share / p - _SLACK) * self.successes, posinf=0))
        needed = np.minimum(np.maximum(needed, 1), self.successes).astype(np.int64)
        # Resamples are laid end to end, so that one search serves them all.
        running = np.cumsum(self.wins).reshape(self.wins.shape)
        before = running[..., :1] - self.wins[..., :1]
        places = np.searchsorted(running.ravel(), before + needed) % len(self.times)
        return self._or_never(self.cutoffs * full_runs + self.times[places])

    def _laplace(self) -> Iterator[tuple[float, Any]]:
        """Yield s and E exp(−s·n*) at nodes evenly spaced in ln s.

        Summing over the number of failures makes the transform S/(1 − F), where S and F are those
        of one run's success and failure. It needs only running sums, however many restarts there
        are, which is what makes a mean at every cut-off affordable.
        """
        kept = self._trusted / np.maximum(self.successes, 1)
        longest_mean = 10 * self.times[-1] * self.runs
        wins, losses = (cast(Any, 1.0 * counts) for counts in (self.wins, self.losses))
        as_floats = replace(self, wins=wins, losses=losses)  # or each product would convert them
        last = math.log(-math.log(_NEGLIGIBLE))
        for s in np.exp(np.arange(last, math.log(_NEGLIGIBLE / longest_mean), -_STEP)):
            fall = -np.expm1(-s * self.times)
            success = kept * self._total(as_floats.wins, 1 - fall)
            yield s, success / (self._trusted + as_floats._failure_total(fall))

    def mean_rate(self) -> Any:
        """E 1/n*, from 1/n = ∫ exp(−sn) ds."""
        return _STEP * sum(s * transform for s, transform in self._laplace())

    def mean_log(self) -> Any:
        """E ln n*, from ln n = ∫ (exp(−s) − exp(−sn))/s ds."""
        total = sum(math.exp(-s) - transform for s, transform in self._laplace())
        return self._or_never(np.where(_STEP * total > 1e-12, _STEP * total, 0))

    def _or_never(self, costs: Any) -> Any:
        return np.where(self.successes > 0, costs, np.inf)
