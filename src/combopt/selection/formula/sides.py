"""The two sides of a formula, and the roles that its left side gives to columns."""

from combopt.selection.formula.arguments import bound
from combopt.selection.formula.syntax import Call, Chain, Expression, Literal, label, parse


def sides(formula: str) -> tuple[Expression, Expression]:
    if formula.lstrip().startswith("~"):
        raise ValueError("the formula needs a response on the left of ~")
    match parse(formula):
        case Chain(left, (("~", right),)):
            return left, right
    raise ValueError("a formula has one ~, between the response and the terms")


def roles_of_left_side(left: Expression) -> dict[str, Expression]:
    match left:
        case Call("cbind", (successes, failures), ()):
            return {"response": successes, "failures": failures}
        case Call("cbind"):
            raise ValueError(f"{label(left)} is not supported; write cbind(successes, failures)")
        case Call("Surv"):
            return _survival(left)
    return {"response": left}


def _survival(call: Call) -> dict[str, Expression]:
    given = bound(call, ("time", "time2", "event", "type"))
    kind = given.pop("type", None)
    parts = [given[name] for name in ("time", "time2", "event") if name in given]
    expected = "counting" if len(parts) == 3 else "right"
    if kind is not None and not (isinstance(kind, Literal) and kind.value == expected):
        raise ValueError(
            f"type = {label(kind)} is not supported in {label(call)}; "
            "write Surv(time, event) or Surv(start, stop, event)"
        )
    if len(parts) == 1:  # nothing is censored
        parts.append(Chain(parts[0], (("==", parts[0]),)))
    return dict(zip(("start", "response", "event")[-len(parts) :], parts, strict=True))
