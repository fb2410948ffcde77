"""Depth-first branch and bound from a full-rank model downwards: the fast part of a proof.

A node branches on its costliest group. The child that drops it goes on the stack, and the node
itself carries on as the branch that keeps it. Every model is thus the all-in model of one node.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from combopt.array_types import Floats, Indices
from combopt.compiled import inline, routine
from combopt.compiled.vector import add_scaled, aligned_zeros, dot, padded, set_scaled
from combopt.selection.models.linear.basis import Basis
from combopt.selection.models.linear.bounds import costs_rule_out, headroom, sum_rules_out
from combopt.selection.models.linear.node import (
    COEFFICIENTS,
    COSTS,
    DIAGONAL,
    MATRIX,
    NODE,
    Node,
    arena_size,
    cost_whole_groups,
    costliest,
    drop_from_matrix,
    drop_from_vectors,
    place_child,
    row_at,
    take_out,
)
from combopt.selection.scores.constraints import (
    FREE,
    IN,
    OUT,
    Constraints,
    Model,
    may_enter,
    may_leave,
)
from combopt.selection.scores.effort import Effort, sampled_out, spend, stratified_survival

MAX_COLUMNS = 400
"""Nodes with more free columns are not formed: a chain of them takes 8 c^3 / 3 bytes."""
MAX_INFLATION = 1e8
"""The largest V_jj that leaves the updates accurate enough for the bounds' margin."""


class DroppingTree(NamedTuple):
    arena: Floats
    nodes: NDArray[np.void]
    owners: Indices
    """For each node, the group of each free column; then those of the columns it has forced."""
    widths: Indices
    """The rank that each free group adds."""
    has_factors: bool
    vectors: Floats
    inverse: Floats
    block: Floats
    members: Indices
    payoffs: Floats
    """How well the additive bound has lately paid, by number of free columns."""
    strata: Floats
    """In a sampled tree, the weight that has reached each number of free columns and headroom."""


def new_dropping_tree(widths: Indices, max_rank: int) -> DroppingTree:
    columns, widest = min(max_rank, MAX_COLUMNS), int(widths.max(initial=0))
    widest = min(widest, columns)
    return DroppingTree(
        aligned_zeros(arena_size(columns)),
        np.zeros(columns + 2, NODE),
        np.zeros((columns + 2, columns + 1), np.int64),
        widths.copy(),
        widest > 1,
        aligned_zeros(3, columns + 1),
        aligned_zeros(columns + 1, columns + 1),
        np.zeros((widest + 1, widest + 1)),
        np.zeros(widest + 1, np.int64),
        np.zeros(columns + 1),
        np.zeros(128 * (columns + 1)),
    )


@routine
def set_root(tree: DroppingTree, basis: Basis, forced: int, rank: int) -> int:
    """Form the root from the axes `forced` to `rank`, whose groups are in owners[0].

    Returns the group that makes V too ill-conditioned to use, or -1.
    """
    arena, root, inverse, free = tree.arena, tree.nodes[0], tree.inverse, rank - forced
    root.start, root.stride, root.forced = 0, padded(free), forced
    root.free = root.born_free = free
    for at in range(row_at(root, MATRIX + free)):
        arena[at] = 0.0
    # Row a of `inverse` is column a of inverse(R). V and b are sums over these rows.
    coefficients = arena[: root.stride]
    for axis in range(free):
        row, coordinates = inverse[axis, : root.stride], basis.triangle[forced + axis, forced:]
        set_scaled(row, 0.0, coefficients)
        for earlier in range(axis):
            add_scaled(row[: earlier + 1], -coordinates[earlier], inverse[earlier])
        row[axis] = 1.0
        set_scaled(row, 1.0 / coordinates[axis], row)
        along = dot(basis.axes[forced + axis], basis.residuals[forced + axis])
        add_scaled(coefficients, along, row)
        for column in range(axis + 1):
            start = row_at(root, MATRIX + column)
            add_scaled(arena[start : start + axis + 1], row[column], row)
    culprit, worst = -1, MAX_INFLATION
    for column in range(root.stride):
        variance = arena[row_at(root, MATRIX + column) + column] if column < free else 1.0
        arena[row_at(root, DIAGONAL) + column] = variance
        arena[row_at(root, COSTS) + column] = (
            arena[row_at(root, COEFFICIENTS) + column] ** 2 / variance
        )
        if variance > worst:
            culprit, worst = tree.owners[0, column], variance
    if tree.has_factors:
        cost_whole_groups(arena, root, tree.owners[0], tree.block, tree.members)
    return culprit


@inline
def _column_of(owners: Indices, group: int) -> int:
    column = 0
    while owners[column] != group:
        column += 1
    return column


@inline
def is_uneven(tree: DroppingTree, rules: Constraints, group: int) -> bool:
    return bool(tree.widths[group] != rules.sizes[group])


@inline
def _row_of_limits(node: Node, rows: int) -> int:
    """With no uneven group free, all the node's models have the same surplus of rank over size."""
    surplus: int = node.forced - node.size
    return 1 + surplus if node.uneven == 0 and 0 <= surplus < rows - 1 else 0


@routine
def _choose(
    tree: DroppingTree, depth: int, rules: Constraints, status: Model, uneven_first: bool
) -> tuple[int, bool, bool]:
    """A column to branch on, and whether the rules let its group be dropped and be kept."""
    node, owners, chosen = tree.nodes[depth], tree.owners[depth], -1
    costs = tree.arena[row_at(node, COSTS) :]
    for column in range(node.free):
        droppable = may_leave(rules, owners[column], status)
        keepable = may_enter(rules, owners[column], status)
        if not (droppable and keepable):
            return column, droppable, keepable
        if uneven_first and is_uneven(tree, rules, owners[column]):
            chosen = column if chosen < 0 or costs[column] > costs[chosen] else chosen
    return costliest(tree.arena, node) if chosen < 0 else chosen, True, True


@routine
def _drop_rest_of_group(tree: DroppingTree, depth: int, group: int) -> None:
    """Finish a child that has so far lost only one column of `group`."""
    arena, pivot_row = tree.arena, tree.vectors[0]
    child, owners = tree.nodes[depth], tree.owners[depth]
    for _ in range(tree.widths[group] - 1):
        b, variance = take_out(arena, child, owners, _column_of(owners, group), pivot_row)
        drop_from_vectors(arena, child, child, pivot_row, b, variance)
        drop_from_matrix(arena, child, child, pivot_row, variance)
    cost_whole_groups(arena, child, owners, tree.block, tree.members)


@routine
def _keep_rest_of_group(tree: DroppingTree, depth: int, group: int) -> None:
    node, owners = tree.nodes[depth], tree.owners[depth]
    for _ in range(tree.widths[group] - 1):
        take_out(tree.arena, node, owners, _column_of(owners, group), tree.vectors[0])


@inline
def _sum_rules_out_if_paying(tree: DroppingTree, node: Node, limits: Floats) -> bool:
    """Try the additive bound where it has been succeeding, and now and then elsewhere."""
    payoffs, free = tree.payoffs, node.free
    if payoffs[free] < 0.0:
        payoffs[free] += 0.05
        return False
    ruled_out = sum_rules_out(tree.arena, node, limits, tree.vectors[1], tree.vectors[2])
    payoffs[free] = min(payoffs[free] + (4.0 if ruled_out else -1.0), 100.0)
    return ruled_out


@routine
def search_dropping_tree(
    tree: DroppingTree, rules: Constraints, status: Model, table: Floats, effort: Effort
) -> bool:
    """Search on from `effort.depth` until the tree or the effort is spent, or a model looks good.

    In that last case return True; the model is every group whose status is not OUT.
    `table` has a row of limits for each row of `split_by_surplus`.
    """
    arena, pivot_row, depth = tree.arena, tree.vectors[0], effort.depth
    promising = False
    while depth >= 0 and effort.spent < effort.allowed and not promising:
        node, child, owners = tree.nodes[depth], tree.nodes[depth + 1], tree.owners[depth]
        limit = table[_row_of_limits(node, len(table)), node.forced]
        if node.free == 0 or node.rss >= limit:
            for column in range(node.born_free):
                status[owners[column]] = FREE
            if depth:
                status[node.dropped] = IN
            depth -= 1
            continue

        uneven_first = len(table) > 1 and node.uneven > 0
        if len(rules.links) or uneven_first:
            column, droppable, keepable = _choose(tree, depth, rules, status, uneven_first)
        else:
            column, droppable, keepable = costliest(arena, node), True, True
        group, free = owners[column], node.free
        alive = droppable and node.rss + arena[row_at(node, COSTS) + column] < limit
        b, variance = take_out(arena, node, owners, column, pivot_row)
        work = 25.0 + free
        node.uneven -= uneven_first and is_uneven(tree, rules, group)
        limits = table[_row_of_limits(node, len(table))]

        if alive:
            place_child(node, child)
            child.forced, child.size, child.dropped = node.forced, node.size, group
            child.uneven = node.uneven
            drop_from_vectors(arena, node, child, pivot_row, b, variance)
            alive = not costs_rule_out(arena, child, limits)
            effort.models += 1
        if alive:
            drop_from_matrix(arena, node, child, pivot_row, variance)
            for other in range(free - 1):
                tree.owners[depth + 1, other] = owners[other]
            if tree.has_factors:
                _drop_rest_of_group(tree, depth + 1, group)
                alive = not costs_rule_out(arena, child, limits)
                work += free * free * 0.5
            alive = alive and not _sum_rules_out_if_paying(tree, child, limits)
            work += 40.0 + free * free * 0.15

        if tree.widths[group] > 1:
            _keep_rest_of_group(tree, depth, group)
        node.forced += tree.widths[group]
        node.size += rules.sizes[group]
        if not keepable or node.size > rules.max_size:
            node.rss = np.inf
        spend(effort, work, node.weight)

        status[group] = IN
        if not alive:
            continue
        survival = 1.0
        if effort.survival < 1.0:
            stratum = 128 * child.free + int(2 * min(headroom(arena, child, limits), 30.0) + 64)
            survival = stratified_survival(effort, tree.strata, stratum, node.weight)
        if not sampled_out(effort, survival):
            status[group] = OUT
            child.born_free, child.weight = child.free, node.weight / survival
            promising = child.rss < limits[child.forced + child.free]
            depth += 1
    effort.depth = depth
    return promising
