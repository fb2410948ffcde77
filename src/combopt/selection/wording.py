"""Small helpers for the sentences in notes and errors."""

from collections.abc import Iterable


def listed(items: Iterable[str], most: int = 8) -> str:
    """ "a, b and c", or "a, b and 40 more"."""
    words = list(items)
    if len(words) > most:
        words = [*words[: most - 1], f"{len(words) - most + 1:,} more"]
    return " and ".join(filter(None, [", ".join(words[:-1]), *words[-1:]]))


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"
