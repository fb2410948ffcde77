"""Numbers of a result as text and as JSON."""

import math
from collections.abc import Iterable
from typing import Any, ClassVar

import numpy as np

from combopt.formats.output import PathName
from combopt.report.document import Picture, write_report
from combopt.report.page import Part, as_html, as_text, figure


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def span(interval: tuple[float, float]) -> str:
    low, high = interval
    return f"{figure(low)} to {figure(high)}" if low < math.inf and high > 0 else ""


def jsonable(value: Any) -> Any:
    """Return `value` as JSON can hold it, with `None` for a number that is not finite."""
    if isinstance(value, np.ndarray | np.generic):
        value = value.tolist()
    if isinstance(value, dict):
        return {str(key): jsonable(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [jsonable(item) for item in value]
    if isinstance(value, float):
        return value if math.isfinite(value) else None
    return value if value is None or isinstance(value, int | str) else repr(value)


class Printed:
    """A result that shows its `_parts` as text, as tables in a notebook, and as a web page."""

    _title: ClassVar[str] = "Result"

    def _parts(self) -> Iterable[Part]:
        raise NotImplementedError

    def _pictures(self) -> Iterable[Picture]:
        return ()

    def report(self, path: PathName) -> None:
        """Write the summary and pictures as one self-contained web page."""
        write_report(path, self._title, self._parts(), self._pictures())

    def summary(self) -> str:
        return as_text(self._parts())

    def __repr__(self) -> str:
        return self.summary()

    def _repr_html_(self) -> str:
        return as_html(self._parts())
