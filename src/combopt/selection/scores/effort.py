"""The account of the work done on a search tree, which can also estimate the work left.

Work is counted in rough nanoseconds, from the sizes of the nodes and not from a clock, so that a
given allowance always ends at the same node. If each child is followed only with some
probability, and its work weighted to match, `projected` estimates the whole tree without bias.
"""

from combopt.array_types import Floats
from combopt.compiled import inline
from combopt.compiled.random import scramble
from combopt.compiled.records import Record, layout

EFFORT = layout(integers="models depth draws", floats="spent allowed projected survival")
Effort = Record


@inline
def spend(effort: Effort, work: float, weight: float) -> None:
    effort.spent += work
    effort.projected += work * weight


@inline
def sampled_out(effort: Effort, survival: float) -> bool:
    """Whether to pass over the next child.

    The draws must be independent: with evenly spread ones, a low draw that let a node survive
    would be followed by a high one for its child, and deep paths would be missed.
    """
    if survival >= 1.0:
        return False
    effort.draws += 1
    return bool(scramble(effort.draws) / 2.0**64 + 0.5 >= survival)


@inline
def stratified_survival(effort: Effort, strata: Floats, stratum: int, weight: float) -> float:
    """In a sample, the chance of following a child, given the weight that has reached its kind.

    A rare kind is always followed, and a common one seldom. A single chance for all would hardly
    ever get to the deep levels, where most of a large tree lies.
    """
    strata[stratum % len(strata)] += weight
    quota = effort.survival / (1.0 - effort.survival)
    return float(min(quota * weight / strata[stratum % len(strata)], 1.0))
