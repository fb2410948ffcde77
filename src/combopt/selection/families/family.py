"""What a family is. Its class describes a kind of model, and an instance holds one response."""

from abc import ABC, abstractmethod
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, fields, replace
from typing import TYPE_CHECKING, Any, ClassVar, Self

import numpy as np
from numpy.typing import NDArray

from combopt.array_types import Floats
from combopt.formats import Labels
from combopt.report.wording import listed
from combopt.runtime.checks import one_of
from combopt.selection.design.columns import Columns
from combopt.selection.design.design import Design, finite_numbers
from combopt.selection.design.groups import INTERCEPT, Groups, Relations
from combopt.selection.design.terms import as_r_needs
from combopt.selection.formula.syntax import Expression, label, written
from combopt.selection.formula.values import Evaluator
from combopt.selection.models.estimates import Estimates
from combopt.selection.models.space import Regression

if TYPE_CHECKING:
    import pandas as pd

Roles = dict[str, Expression]
Mask = NDArray[np.bool_]


@dataclass(frozen=True)
class Family(ABC):
    link: str
    y: Floats
    positive: str | None = None
    """The level that counts as a success or an event, in a family that has one."""

    name: ClassVar[str]
    links: ClassVar[tuple[str, ...]]
    """The usual one first."""
    roles: ClassVar[tuple[str, ...]] = ()
    """The further parts of the response that it understands, such as "event"."""
    has_constant: ClassVar[bool] = True
    """False if the likelihood is blind to a constant, so that models have no intercept."""
    extra_parameters: ClassVar[int] = 0
    """How many it estimates beyond the coefficients."""
    has_fixed_dispersion: ClassVar[bool] = False
    """Whether the mean sets the variance, so that real data can be overdispersed."""
    is_least_squares: ClassVar[bool] = False
    usual_test: ClassVar[str] = "likelihood_ratio"

    @classmethod
    def resolve_link(cls, link: str | None) -> str:
        return one_of(f"for the {cls.name} family, link", link or cls.links[0], cls.links)

    @classmethod
    def uninformative_rows(
        cls, rows: Evaluator, roles: Roles, offsets: Sequence[Expression]
    ) -> Iterable[tuple[str, Mask]]:
        """Rows to drop before the response is read, each kind with the words that describe it."""
        return ()

    @classmethod
    def read(cls, rows: Evaluator, roles: Roles, link: str, positive: Any) -> Self:
        """Read and check the response. By default it is numbers, which `check` may restrict."""
        name, values = label(roles["response"]), rows.values(roles["response"])
        if positive is not None:
            raise ValueError(f"positive applies to binomial and cox models, not {cls.name} ones")
        if isinstance(values, Labels) and not set(values.levels) <= {"False", "True"}:
            raise ValueError(
                f"the response {name} is a factor with the levels {listed(values.levels)}; the "
                f"{cls.name} family needs numbers. To model one level against the rest, add "
                f"positive={values.levels[-1]!r}"
            )
        y = finite_numbers(rows, roles["response"])
        for wanted, holds in cls.requirements(y):
            require(rows, holds, f"the {cls.name} family needs {wanted}, but {name} is not one")
        return cls(link, y)

    @classmethod
    def requirements(cls, y: Floats) -> Iterable[tuple[str, Mask]]:
        """What each value of the response must be, in words and as a test."""
        return ()

    def advice(self, name: str) -> list[str]:
        """Notes for a user who left the family to its default. Raises if that cannot be right."""
        return []

    def take(self, rows: NDArray[np.intp]) -> Self:
        """The same response on some of the rows."""
        parts: dict[str, Any] = {field.name: getattr(self, field.name) for field in fields(self)}
        parts |= {name: part[rows] for name, part in parts.items() if isinstance(part, np.ndarray)}
        return replace(self, **parts)

    def data(self) -> tuple[Floats | None, ...]:
        """The vectors by which a checkpoint knows the response. Stored ones list three."""
        return self.y, None, None

    def leaves_nothing_to_explain(self, columns: Columns) -> bool:
        is_constant = columns.compressed.lengths[-1] == 0
        return bool(is_constant and (columns.design.offset is None or not self.y.any()))

    @property
    def needs_residual_freedom(self) -> bool:
        """Whether a model with as many coefficients as rows has no finite maximum."""
        return not self.has_fixed_dispersion

    @property
    def strata(self) -> Floats:
        """A value for each row, which the folds of a cross-validation should share evenly."""
        return np.zeros(len(self.y))

    def columns(self, design: Design, relations: Relations) -> Columns:
        return Columns(design, relations, self.y, weighted=False)

    @abstractmethod
    def regression(self, columns: Columns, groups: Groups) -> Regression:
        """The space of this family's models."""

    def newton_regression(self, columns: Columns, groups: Groups) -> Any:
        """The same as a `GlmSpace`, whose fits have z-scores."""
        raise ValueError(f"the {self.name} family has no z-scores to select by")

    @abstractmethod
    def estimate(self, regression: Any, terms: list[int], *, quasi: bool) -> Estimates:
        """Fit one model of `regression`. With `quasi`, errors allow for overdispersion."""

    @abstractmethod
    def mean(self, predictor: Floats) -> Floats:
        """What `predict` gives for a linear predictor."""

    @abstractmethod
    def deviances(self, design: Design, predictors: Floats, nuisances: Floats) -> Floats:
        """For each row of `predictors`, twice the loss over all the design's rows."""

    def to_statsmodels(self, x: "pd.DataFrame", design: Design, estimates: Estimates) -> Any:
        raise ValueError(f"the {self.name} family has no counterpart in statsmodels")

    def assumptions(self) -> list[str]:
        """What a proof takes on trust about this family."""
        return []

    def observed(self, roles: Roles) -> dict[str, Any]:
        """The response's named columns, for a user's own fit."""
        return {label(roles["response"]): self.y}

    def formula(self, design: Design, terms: Sequence[int]) -> str:
        """A model as R reads it. Weights are not part of a formula."""
        chosen = [design.terms[term] for term in terms if term != INTERCEPT]
        parts = [term.in_r for term in as_r_needs(chosen)]
        parts += design.parts_in_r
        if INTERCEPT not in terms or not chosen:
            parts.insert(0, str(int(INTERCEPT in terms)))
        return f"{self.left_side(design.roles)} ~ {' + '.join(parts)}"

    def left_side(self, roles: Roles) -> str:
        """The response as an R formula needs it."""
        return written(roles["response"], for_r=True)

    def title(self, roles: Roles) -> str:
        return f"{self.name.replace('_', ' ').capitalize()} model ({self.link} link)"


def is_count(values: Floats) -> Mask:
    return (values >= 0) & (np.abs(values - np.rint(values)) <= 1e-7 * np.maximum(values, 1))


def require(rows: Evaluator, holds: Mask, complaint: str) -> None:
    if not holds.all():
        raise ValueError(f"{complaint} on {rows.locate(holds.argmin())}")
