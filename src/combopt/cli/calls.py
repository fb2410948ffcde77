"""Reading lists of names, and calls such as `rmfif(population=5)`, without evaluating anything."""

import ast
import re
from typing import Any

_MOST_CHARACTERS = 10_000


def split_names(text: str) -> list[str]:
    """The terms in a list separated by commas, of which those in poly(x, 2) are none."""
    names = re.findall(r"(?:`[^`]*`|\((?:[^()]|\([^()]*\))*\)|[^,])+", text)
    return [name.strip() for name in names]


def columns_in(texts: list[str] | None) -> list[str] | None:
    """The columns of an option that may be repeated or hold commas."""
    return texts and [name.strip("`") for text in texts for name in split_names(text)]


def _value(node: ast.expr) -> Any:
    return node.id if isinstance(node, ast.Name) else ast.literal_eval(node)


def read_call(role: str, text: str) -> tuple[str, list[Any], dict[str, Any]]:
    """Return the name, arguments and keywords of `name`, `name(…)` or `name:…`."""
    fault = ValueError(
        f"cannot read the {role} {text[:200]!r}; write a name, with any settings as in "
        "zebra3:30 or rmfif:population=5,sigma=0.01"
    )
    match = re.fullmatch(r"([\w-]+)(?::(.*)|\((.*)\))?", text.strip())
    if match is None or len(text) > _MOST_CHARACTERS:
        raise fault
    try:
        call = ast.parse(f"f({match[2] or match[3] or ''})", mode="eval").body
        if not (isinstance(call, ast.Call) and isinstance(call.func, ast.Name)):
            raise fault
        keywords = {str(keyword.arg): _value(keyword.value) for keyword in call.keywords}
        return match[1].lower().replace("-", "_"), list(map(_value, call.args)), keywords
    except (SyntaxError, ValueError, RecursionError, MemoryError):
        raise fault from None
