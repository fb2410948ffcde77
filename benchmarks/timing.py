"""The clock, the Markdown tables and the ratios that the benchmarks share."""

import math
import statistics
import time
from collections.abc import Callable, Iterable

import numpy as np


def timed_once(function, *arguments, **options):
    began = time.perf_counter()
    return function(*arguments, **options), time.perf_counter() - began


def timed(call: Callable[[], object], at_least: float = 1):
    """The result of a call and its median seconds. A short call is repeated."""
    seconds = []
    while sum(seconds) < at_least and len(seconds) < 100:
        result, elapsed = timed_once(call)
        seconds.append(elapsed)
    return result, statistics.median(seconds)


def shown(cell) -> str:
    if not isinstance(cell, float):
        return str(cell)
    if not math.isfinite(cell):
        return "unfinished" if cell == math.inf else ""
    return f"{cell:,.0f}" if cell >= 100 else f"{cell:.3g}"


def row(*cells) -> None:
    print("| " + " | ".join(map(shown, cells)) + " |", flush=True)


def header(*titles: str) -> None:
    print()
    row(*titles)
    row(*["---"] * len(titles))


def ratio(pairs: Iterable[tuple[float, float]], limit: float) -> str:
    """The geometric mean of their seconds over ours, with infinity for a run that hit the limit.

    Such a run counts as the limit, which makes the mean a bound. A pair of them tells nothing.
    """
    pairs = [pair for pair in pairs if np.isfinite(pair).any() and not np.isnan(pair).any()]
    if not pairs:
        return ""
    mean = statistics.geometric_mean(min(a, limit) / min(b, limit) for a, b in pairs)
    cut = tuple(np.isinf(pairs).any(axis=0).tolist())
    mark = {(False, False): "", (True, False): "> ", (False, True): "< ", (True, True): "≈ "}[cut]
    return mark + shown(float(f"{mean:.2g}"))


def summarise(title: str, pairs: Iterable[tuple[float, float]], limit: float) -> None:
    """Say how their seconds compare with ours, over every pair."""
    pairs = [pair for pair in pairs if not np.isnan(pair).any()]
    both = [pair for pair in pairs if np.isfinite(pair).all()]
    either = [pair for pair in pairs if np.isfinite(pair).any()]
    if not either:
        return
    theirs, ours = np.isfinite(pairs).sum(axis=0)
    least = min(either, key=lambda pair: min(pair[0], limit) / min(pair[1], limit))
    print(
        f"- {title}: of {len(pairs)} cases combopt finishes {ours} and the peer {theirs}. The "
        f"ratio's geometric mean is {ratio(either, limit)} over the {len(either)} that either "
        f"finishes, and {ratio(both, limit) or 'unknown'} over the {len(both)} that both do. "
        f"The least is {ratio([least], limit)}."
    )
