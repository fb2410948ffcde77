"""Choosing the most significant model whose every coefficient is significant."""

from dataclasses import dataclass

from combopt.runtime.checks import number, whole

_TESTS = {
    "f": "F",
    "likelihood_ratio": "likelihood_ratio",
    "lr": "likelihood_ratio",
    "wald": "wald",
}


@dataclass(frozen=True, kw_only=True)
class Significance:
    """Score a model by log10 p + weak_penalty * (weak coefficients) + size_penalty * (too large).

    Args:
        test: The test against the intercept alone that gives p: "F", "likelihood_ratio" or "wald".
            By default F for the gaussian family, and otherwise the likelihood ratio.
        threshold: A coefficient is weak if its |z| is at most this. The intercept never is.
        weak_penalty: The cost of each weak coefficient. The default rules them out.
        size_penalty: The cost of having more than `max_terms` terms. The default rules that out.
        max_terms: The most terms that a model can have without that cost.
    """

    test: str | None = None
    threshold: float = 1.96
    weak_penalty: float = 1e6
    size_penalty: float = 1e6
    max_terms: int | None = None

    def __post_init__(self) -> None:
        if self.test is not None:
            spelling = str(self.test).lower().replace(" ", "_").replace("-", "_")
            if spelling not in _TESTS:
                raise ValueError(
                    f"test must be 'F', 'likelihood_ratio' or 'wald', not {self.test!r}"
                )
            object.__setattr__(self, "test", _TESTS[spelling])
        for name in ("threshold", "weak_penalty", "size_penalty"):
            object.__setattr__(self, name, number(name, getattr(self, name), 0, 1e12))
        if self.max_terms is not None:
            whole("max_terms", self.max_terms, least=0)
