"""Turning kept terms, hierarchy and rules into the groups that a search decides on."""

import itertools
from collections import defaultdict
from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass, field

import numpy as np

from combopt.array_types import Indices
from combopt.report.wording import listed
from combopt.selection.design.terms import Block, Term
from combopt.selection.formula.powers import lower_powers
from combopt.selection.formula.syntax import Call, Expression
from combopt.selection.rules import AtMostOne, Rule, Together
from combopt.selection.scores.constraints import END, Constraints, Model

INTERCEPT = -1
"""Stands among the terms' positions for the intercept."""

_Links = dict[int, set[int]]


@dataclass
class Relations:
    """How terms, known by their positions, depend on each other."""

    terms: Sequence[Term]
    needs: _Links = field(default_factory=lambda: defaultdict(set))
    """All that each term needs, directly or through others."""
    alternatives: _Links = field(default_factory=dict)
    """Under weak heredity, the terms of which each needs at least one."""
    clashes: _Links = field(default_factory=lambda: defaultdict(set))
    kept: set[int] = field(default_factory=set)
    barred: set[int] = field(default_factory=set)
    """Terms that no admissible model can hold."""
    optional_intercept: bool = False
    has_rules: bool = False
    """Only rules can make terms need each other, or bar them."""
    absorbed: int | None = None
    """A kept factor that gets no columns."""

    def needed(self) -> set[int]:
        """The terms whose presence matters to any other."""
        return set().union(*self.needs.values(), *self.alternatives.values())

    def block(self, position: int) -> Block:
        """The narrowest coding that is right in every model that holds the term."""
        term = self.terms[position]
        if position == self.absorbed:
            return Block(term, is_absorbed=True)
        if term.is_plain or not (term.factors or term.line):
            return Block(term)
        end = position if term.line else len(self.terms)  # a model is coded in order
        present = {at for at in (*self.kept, *self.needs.get(position, ())) if at < end}
        keys = {frozenset() if at == INTERCEPT else self.terms[at].key for at in present}
        if term.line:
            return Block(term, term.key if {term.line, frozenset()} <= keys else frozenset())
        return Block(term, frozenset(one for one in term.factors if term.key - {one} in keys))


def relate(
    terms: Sequence[Term],
    kept: Iterable[int],
    rules: Iterable[tuple[Rule, list[int]]],
    hierarchy: bool | str,
    intercept: bool | str,
    derived: Collection[Expression],
) -> Relations:
    """Positions past the end of `terms` stand for excluded terms.

    `derived` terms need no others, except that a spline needs its straight line.
    """
    relations = Relations(terms, optional_intercept=intercept == "optional")
    needs, clashes = relations.needs, relations.clashes
    if hierarchy and terms and len(terms[-1].variables) > 1:
        _add_hierarchy(terms, needs)
    if hierarchy and isinstance(terms, list):  # the columns of a plain array have no powers
        for position, lower in lower_powers([term.key for term in terms], derived):
            needs[position].add(lower)
    if hierarchy == "weak":
        relations.alternatives = _weaken(needs)
    if any(isinstance(one, Call) and one.function == "ns" for one in derived):
        places = {term.key: at for at, term in enumerate(terms)}
        for position, curve in enumerate(terms):
            if (line := curve.line) and line in places and not curve.key.isdisjoint(derived):
                needs[position].add(places[line])
    if relations.optional_intercept:  # a factor spans the intercept, with or without it
        for position, candidate in enumerate(terms):
            if candidate.key == candidate.factors:
                needs[position].add(INTERCEPT)
    relations.has_rules = bool(rules := list(rules))
    for rule, members in rules:
        if isinstance(rule, AtMostOne):
            for one, other in itertools.permutations(set(members), 2):
                clashes[one].add(other)
        else:
            needs[members[0]].update(members[1:])
            for member in members[1:] if isinstance(rule, Together) else []:
                needs[member].add(members[0])
    if rules or relations.optional_intercept or hierarchy == "weak" or derived:
        _close(needs)  # which hierarchy alone leaves nothing to do

    relations.kept = {at for term in kept for at in (term, *needs.get(term, ()))}
    if max(relations.kept, default=-1) >= len(terms):
        raise ValueError("a kept term needs one that is excluded; drop the rule or the exclusion")
    for term in relations.kept:
        if (parents := relations.alternatives.get(term)) and parents.isdisjoint(relations.kept):
            raise ValueError(
                f"under weak heredity the kept term {terms[term].name} needs one of "
                f"{listed(terms[at].name for at in sorted(parents))}; keep one of those too"
            )
        if rivals := clashes.get(term, set()) & relations.kept:
            names = f"{terms[term].name} and {terms[min(rivals)].name}"
            raise ValueError(f"every model must hold {names}, which AtMostOne forbids")
    for term in needs.keys() | clashes.keys() if rules else ():
        present = {term} | needs.get(term, set()) | relations.kept
        clashing = any(not present.isdisjoint(clashes.get(other, ())) for other in present)
        if clashing or max(present) >= len(terms):
            relations.barred.add(term)
    _bar_unsupported(relations)
    if intercept is True:
        relations.kept.add(INTERCEPT)
    return relations


def _add_hierarchy(terms: Sequence[Term], needs: _Links) -> None:
    positions: dict[frozenset[Expression], int] = {term.key: at for at, term in enumerate(terms)}
    for key, position in positions.items():
        if 2 ** len(key) > len(positions):
            needs[position].update(at for other, at in positions.items() if other < key)
            continue
        for order in range(1, len(key)):
            parts = map(frozenset, itertools.combinations(key, order))
            needs[position].update([at for at in map(positions.get, parts) if at is not None])


def _weaken(needs: _Links) -> _Links:
    """Leave each term needing only one of the largest that it contains. Returns the choices."""
    _close(needs)
    parents = {
        term: contained.difference(*(needs.get(part, ()) for part in contained))
        for term, contained in needs.items()
    }
    needs.clear()
    needs.update((term, one) for term, one in parents.items() if len(one) == 1)
    return {term: several for term, several in parents.items() if len(several) > 1}


def _bar_unsupported(relations: Relations) -> None:
    barred = relations.barred
    while lost := {t for t, some in relations.alternatives.items() if some <= barred} - barred:
        barred |= lost | {term for term, needed in relations.needs.items() if needed & lost}


def _close(needs: _Links) -> None:
    for needed in needs.values():
        pending = list(needed)
        while pending:
            further = needs.get(pending.pop(), set()) - needed
            needed |= further
            pending += further


@dataclass(frozen=True)
class Groups:
    members: list[tuple[int, ...]]
    """Each group's terms. An optional intercept is the first group."""
    kept: tuple[int, ...]
    constraints: Constraints

    @property
    def n_kept(self) -> int:
        return len(self.kept) - (INTERCEPT in self.kept)

    def model_of(self, terms: Collection[int]) -> Model:
        return np.array([any(term in terms for term in group) for group in self.members], np.uint8)

    def terms_of(self, model: Model) -> list[int]:
        """A model's terms in order, with the kept ones and the intercept."""
        chosen = (term for group in np.flatnonzero(model) for term in self.members[group])
        return sorted([*self.kept, *chosen])


def form_groups(relations: Relations, useless: Collection[int]) -> Groups:
    """Terms that need each other become one group. `useless` terms become none."""
    needs, kept = relations.needs, relations.kept
    decided = kept | relations.barred | set(useless)
    first = -relations.optional_intercept
    free = [term for term in range(first, len(relations.terms)) if term not in decided]
    members: list[tuple[int, ...]] = list(zip(free))
    group_of: dict[int, int] = {}
    if relations.has_rules:
        mutual = (
            {other for other in needs.get(term, ()) if term in needs.get(other, ())} | {term}
            for term in free
        )
        members = list(dict.fromkeys(tuple(sorted(terms)) for terms in mutual))
    if needs or relations.clashes or relations.alternatives:
        group_of = {term: group for group, terms in enumerate(members) for term in terms}

    needed, choices = _pairs(needs, group_of), _choices(relations, group_of)
    listed_choices = [(group, other) for group, others in choices for other in (*others, END)]
    alternatives = np.array(listed_choices, np.int64).reshape(-1, 2).T
    ordered = [
        _sorted(needed),
        _sorted(needed[::-1]),
        _sorted(_pairs(relations.clashes, group_of)),
        alternatives,
        _sorted(alternatives[::-1, alternatives[1] != END]),
    ]
    firsts = np.cumsum([0, *(related.shape[1] for related in ordered[:-1])])
    places = [np.searchsorted(related[0], np.arange(len(members) + 1)) for related in ordered]
    starts, links = np.array(places) + firsts[:, None], np.hstack([one[1] for one in ordered])
    sizes = np.fromiter(map(len, members), np.int64)
    if INTERCEPT in free[:1]:
        sizes[0] = 0
    constraints = Constraints(sizes, int(sizes.sum()), starts, links)
    return Groups(members, tuple(sorted(kept)), constraints)


def _pairs(links: _Links, group_of: dict[int, int]) -> Indices:
    """Two rows: groups, and the other groups that they are linked to."""
    owners = np.repeat(
        [group_of.get(term, -1) for term in links], np.fromiter(map(len, links.values()), int)
    )
    others = [group_of.get(term, -1) for terms in links.values() for term in terms]
    pairs = np.array([owners, others], np.int64)
    return pairs[:, (pairs >= 0).all(axis=0) & (pairs[0] != pairs[1])]


def _sorted(pairs: Indices) -> Indices:
    """Also without repeats."""
    keys = np.sort((pairs[0] << 32) + pairs[1])
    return np.array(np.divmod(keys[np.diff(keys, prepend=-1) > 0], 1 << 32))


def _choices(relations: Relations, group_of: dict[int, int]) -> list[tuple[int, list[int]]]:
    """Groups in order, each with a list of which it needs one."""
    choices = []
    for term, parents in relations.alternatives.items():
        others = {group_of[parent] for parent in parents if parent in group_of}
        if term in group_of and parents.isdisjoint(relations.kept) and group_of[term] not in others:
            choices.append((group_of[term], sorted(others)))
    return sorted(choices)
