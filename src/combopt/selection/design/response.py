"""Reading the response as its family needs it."""

import json
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from combopt.array_types import Floats
from combopt.formats import Labels
from combopt.formats.table import spell_number
from combopt.report.wording import listed
from combopt.selection.design.design import Design, finite_numbers, without_empty_levels
from combopt.selection.families import resolve_link
from combopt.selection.formula.syntax import Chain, Expression, Prefix, label, written
from combopt.selection.formula.values import Evaluator

Roles = dict[str, Expression]


@dataclass(frozen=True)
class Response:
    family: str
    link: str
    y: Floats
    """For the binomial, the share of successes; for Cox, the time."""
    trials: Floats | None = None
    events: Floats | None = None
    positive: str | None = None
    """The level that counts as a success or an event."""
    test: str = ""
    """What turns the column into an indicator in R, such as ` == "yes"`."""
    is_share: bool = False
    """Whether grouped data came as proportions."""

    def row_weights(self, design: Design) -> Floats:
        """Each row's weight in the likelihood, which counts its trials."""
        weights = np.ones(len(self.y)) if design.weights is None else design.weights
        are_trials = self.trials is not None and design.roles.keys() & {"trials", "failures"}
        return weights * self.trials if are_trials else weights  # type: ignore[operator]

    def left_side(self, design: Design) -> str:
        """The response as an R formula needs it."""
        roles = {role: written(part, for_r=True) for role, part in design.roles.items()}
        name = roles["response"]
        if self.family == "cox":
            if "event" not in roles:
                return f"Surv({name})"
            event = _operand(design.roles["event"]) + self.test if self.test else roles["event"]
            return f"Surv({name}, {event})"
        if "failures" in roles:
            return f"cbind({name}, {roles['failures']})"
        if "trials" in roles:
            name, trials = _operand(design.roles["response"]), _operand(design.roles["trials"])
            name = f"{name} * {trials}" if self.is_share else name
            return f"cbind({name}, {trials} - {name})"
        return _operand(design.roles["response"]) + self.test if self.test else name

    def take(self, rows: NDArray[np.intp]) -> "Response":
        parts = {name: getattr(self, name) for name in ("y", "trials", "events")}
        return replace(
            self, **{name: part[rows] for name, part in parts.items() if part is not None}
        )


def _operand(expression: Expression) -> str:
    text = written(expression, for_r=True)
    return f"({text})" if isinstance(expression, Chain | Prefix) else text


def family_of_roles(roles: Roles, family: str | None) -> str | None:
    """The family that `trials` or `event` implies, which must not contradict the one asked for."""
    for role, implied in [("trials", "binomial"), ("failures", "binomial"), ("event", "cox")]:
        if role in roles:
            if family not in (None, implied):
                what = "cbind()" if role == "failures" else role
                raise ValueError(f"{what} belongs to the {implied} family, not the {family}")
            family = implied
    return family


def read_response(
    rows: Evaluator, roles: Roles, family: str | None, link: str | None, positive: Any
) -> Response:
    expression = roles["response"]
    name, values = label(expression), rows.values(expression)
    if family is None:
        family = "binomial" if positive is not None or _has_two_values(values) else "gaussian"
    link = resolve_link(family, link)
    if positive is not None and family not in ("binomial", "cox"):
        raise ValueError(f"positive applies to binomial and cox models, not {family} ones")
    if family == "binomial":
        return _binomial(rows, roles, link, positive)
    if isinstance(values, Labels) and not set(values.levels) <= {"False", "True"}:
        raise ValueError(
            f"the response {name} is a factor with the levels "
            f"{listed(values.levels)}; the {family} "
            "family needs numbers. To model one level against the rest, give it as positive"
        )
    y = finite_numbers(rows, expression)
    if family == "cox":
        if "event" not in roles:
            return Response(family, link, y, events=np.ones(len(y)))
        events, level, test = _indicator(rows, roles["event"], positive, may_be_all=True)
        return Response(family, link, y, events=events, positive=level, test=test)
    if family == "gamma":
        _require(rows, y > 0, f"the gamma family needs a positive response, but {name} is not")
    elif family != "gaussian":
        _require(rows, _is_count(y), f"the {family} family needs counts, but {name} is not one")
    return Response(family, link, y)


def looks_like_counts(y: Floats) -> bool:
    """Whole numbers that crowd against zero."""
    return bool(y.min() == 0 and _is_count(y).all() and y.mean() < 2 * y.std())


def _has_two_values(values: Floats | Labels) -> bool:
    if isinstance(values, Labels):
        return len(without_empty_levels(values).levels) == 2
    low, high = values.min(), values.max()
    return bool(low < high and ((values == low) | (values == high)).all())


def _is_count(values: Floats) -> NDArray[np.bool_]:
    return (values >= 0) & (np.abs(values - np.rint(values)) <= 1e-7 * np.maximum(values, 1))


def _require(rows: Evaluator, holds: NDArray[np.bool_], complaint: str) -> None:
    if not holds.all():
        raise ValueError(f"{complaint} on {rows.locate(holds.argmin())}")


def _indicator(
    rows: Evaluator, expression: Expression, positive: Any, *, may_be_all: bool = False
) -> tuple[Floats, str, str]:
    """Which rows have the positive level, its name, and the comparison that finds it in R."""
    factor, name = without_empty_levels(rows.labels(expression)), label(expression)
    levels = factor.levels
    if positive is not None:
        is_number = isinstance(positive, int | float | np.number) and not isinstance(positive, bool)
        wanted = spell_number(float(positive)) if is_number else str(positive)
        matches = [level for level in levels if level == wanted]
        matches = matches or [level for level in levels if level.casefold() == wanted.casefold()]
        if len(matches) != 1:
            raise ValueError(
                f"positive is {positive!r}, but {name} has the levels {listed(levels)}"
            )
    elif len(levels) > 2:
        raise ValueError(
            f"{name} has the values {listed(levels)}; say with positive which is the event"
        )
    else:
        # Of 1 and 2 the event is 2, as R's survival data have it.
        usual = ("2",) if set(levels) == {"1", "2"} else ("1", "true", "yes")
        matches = [level for level in levels if level.casefold() in usual] or [levels[-1]]
    is_never = positive is None and matches[0].casefold() in ("0", "false", "no")
    if len(levels) == 1 and (is_never or not may_be_all):
        raise ValueError(f"{name} is constant, always {levels[0]}, so there is nothing to explain")
    level, is_text = matches[0], isinstance(rows.values(expression), Labels)
    test = f" == {json.dumps(level, ensure_ascii=False) if is_text else level}"
    if set(levels) <= ({"False", "True"} if is_text else {"0", "1"}):
        test = "" if level in ("1", "True") else " == 0"
    return (factor.codes == levels.index(level)).astype(float), level, test


def _binomial(rows: Evaluator, roles: Roles, link: str, positive: Any) -> Response:
    expression, values = roles["response"], rows.values(roles["response"])
    is_share = not isinstance(values, Labels) and 0 <= values.min() <= values.max() <= 1
    is_share = is_share and not _is_count(rows.numbers(expression)).all()
    if not ("trials" in roles or "failures" in roles or (is_share and "weights" in roles)):
        y, level, test = _indicator(rows, expression, positive)
        return Response("binomial", link, y, positive=level, test=test)
    if positive is not None:
        raise ValueError("positive does not apply to grouped data, whose response counts successes")
    successes = finite_numbers(rows, expression)
    if "failures" in roles:
        trials = successes + finite_numbers(rows, roles["failures"])
    else:  # as in R, the weights of a proportion are its trials
        trials = finite_numbers(rows, roles.get("trials") or roles["weights"])
        successes = successes * trials if is_share else successes
    is_whole = _is_count(trials) & (is_share | _is_count(successes))
    _require(rows, is_whole, "successes and trials must be counts, but are not")
    _require(rows, successes <= trials, "there are more successes than trials")
    if successes.sum() in (0, trials.sum()):
        raise ValueError("every trial has the same outcome, so there is nothing to explain")
    return Response("binomial", link, successes / trials, trials=trials, is_share=is_share)
