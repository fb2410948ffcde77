"""Rules that users set on which terms a model may combine."""

from dataclasses import dataclass


@dataclass(frozen=True, init=False, repr=False)
class Rule:
    terms: tuple[str, ...]

    def __init__(self, *terms: str) -> None:
        if not all(isinstance(term, str) for term in terms):
            raise TypeError(f"{type(self).__name__} takes terms' names, each as its own argument")
        if len(set(terms)) < 2:
            raise ValueError(f"{type(self).__name__} needs at least two different terms")
        object.__setattr__(self, "terms", terms)

    def __repr__(self) -> str:
        return f"{type(self).__name__}({', '.join(map(repr, self.terms))})"


class AtMostOne(Rule):
    """No model holds two of these terms."""


class Together(Rule):
    """A model holds all of these terms or none."""


class Requires(Rule):
    """A model that holds the first term holds all the others too."""
