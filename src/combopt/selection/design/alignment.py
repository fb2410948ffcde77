"""Refusing pandas objects whose indexes show that their rows do not match by position."""

from collections.abc import Mapping
from typing import Any

from combopt.formats.sources import is_instance


def check_alignment(data: Any, given: Mapping[str, Any]) -> None:
    """The same labels in another order could mean either match, so neither is assumed."""
    parts = (
        {f"the column {name!r}": part for name, part in data.items()} if type(data) is dict else {}
    )
    first = None
    for name, part in {"the table": data, **parts, **given}.items():
        if not hasattr(part, "iloc") or not is_instance(part, "pandas", "NDFrame"):
            continue
        if first is None:
            first = name, part.index
        elif not part.index.equals(first[1]) and _hold_the_same(part.index, first[1]):
            raise ValueError(
                f"{name} has the index of {first[0]} in another order; reorder it with "
                ".loc[table.index] to match rows by label, or pass .to_numpy() to match by position"
            )


def _hold_the_same(one: Any, other: Any) -> bool:
    return len(one) == len(other) and bool(one.isin(other).all() and other.isin(one).all())
