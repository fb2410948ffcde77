"""TSPLIB files: instances of the symmetric and asymmetric problems, and tours."""

import re
from collections.abc import Iterable
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from combopt.array_types import Floats
from combopt.formats.files import read_with
from combopt.formats.output import PathName
from combopt.formats.source import Source

COORDINATES = {
    **dict.fromkeys(["EUC_2D", "CEIL_2D", "MAN_2D", "MAX_2D", "ATT", "GEO"], 2),
    **dict.fromkeys(["EUC_3D", "MAN_3D", "MAX_3D"], 3),
}
# A triangle by columns holds the same numbers as its mirror image by rows.
_TRIANGLES = {
    f"{side}{diagonal}_{by}": (upper == (by == "ROW"), bool(diagonal))
    for side, upper in (("UPPER", True), ("LOWER", False))
    for diagonal in ("", "_DIAG")
    for by in ("ROW", "COL")
}
_FIELDS = (
    "NAME|TYPE|COMMENT|DIMENSION|CAPACITY|EDGE_WEIGHT_TYPE|EDGE_WEIGHT_FORMAT|EDGE_DATA_FORMAT|"
    "NODE_COORD_TYPE|DISPLAY_DATA_TYPE"
)
_KEYWORD = re.compile(
    rf"\n[ \t]*(?=[a-z])(?:(?P<field>{_FIELDS})\b[ \t]*:?(?P<value>.*)"
    r"|(?P<section>[a-z_]{1,40}_SECTION|EOF)\b[ \t]*:?)",
    re.IGNORECASE | re.ASCII,
)
_SIGNATURE = re.compile(
    rb"^\W{0,20}(DIMENSION[ \t]*:[ \t]*\S+\s*$|(NODE_COORD|EDGE_WEIGHT|TOUR)_SECTION\b)",
    re.I | re.M,
)
_SUFFIXES = (".tsp", ".atsp", ".tour")
_KNOWN_SECTIONS = ("NODE_COORD", "EDGE_WEIGHT", "DISPLAY_DATA", "TOUR")


@dataclass(frozen=True)
class Instance:
    name: str
    weight_type: str
    table: Floats
    """The matrix if `weight_type` is "EXPLICIT", else the coordinates, with degrees for "GEO"."""
    display: Floats | None = None


class _Entry(NamedTuple):
    """A field's value or a section's body, and the line on which it begins."""

    text: str
    line: int

    def fault(self, cause: str) -> ValueError:
        return ValueError(f"line {self.line}: {cause}")

    def rows(self) -> Iterable[tuple[int, list[str]]]:
        lines = enumerate(self.text.split("\n"), self.line)
        return ((number, words) for number, line in lines if (words := line.split()))

    def at_word(self, index: int) -> "_Entry":
        """The word with this index, or the last if there are too few."""
        found = self
        for number, words in self.rows():
            found = _Entry(words[min(index, len(words) - 1)][:40], number)
            if (index := index - len(words)) < 0:
                break
        return found

    def numbers(self) -> Floats:
        parts, first = [np.zeros(0)], 0
        for block in _blocks(self.text):
            words = block.split()
            try:
                parts.append(np.array(words, float))
            except ValueError:
                word = self.at_word(
                    first + next(i for i, w in enumerate(words) if not _is_number(w))
                )
                raise word.fault(f"{word.text!r} is not a number") from None
            first += len(words)
        return np.concatenate(parts)

    def check_finite(self, is_finite: NDArray[np.bool_]) -> None:
        if not is_finite.all():
            word = self.at_word(int(is_finite.argmin()))
            raise word.fault(f"{word.text!r} is not a finite number")


def _blocks(text: str) -> Iterable[str]:
    """Whole lines, about a megabyte at a time: a list of all the words would be far larger."""
    start = 0
    while start < len(text):
        end = text.find("\n", start + 2**20) + 1 or len(text)
        yield text[start:end]
        start = end


def _is_number(word: str) -> bool:
    try:
        float(word)
    except ValueError:
        return False
    return True


def is_tsplib(source: Source) -> bool:
    return source.suffix in _SUFFIXES or bool(_SIGNATURE.search(source.read(8192)))


def _entries(source: Source) -> dict[str, _Entry]:
    with source.open_text() as file:
        text = "\n" + file.read()
    entries: dict[str, _Entry] = {}
    line, counted_to = 0, 0
    matches = list(_KEYWORD.finditer(text))
    for match, end in zip(matches, [*(m.start() for m in matches[1:]), len(text)], strict=False):
        line, counted_to = line + text.count("\n", counted_to, match.end()), match.end()
        key = (match["field"] or match["section"]).upper()
        if key == "EOF":
            break
        entry = _Entry(match["value"].strip() if match["field"] else text[match.end() : end], line)
        if key in entries and key != "COMMENT":
            raise entry.fault(f"{key} was already given on line {entries[key].line}")
        if match["section"] and key.removesuffix("_SECTION") not in _KNOWN_SECTIONS:
            raise entry.fault(f"a {key} is not supported")
        entries[key] = entry
    return entries


def _required(entries: dict[str, _Entry], key: str) -> _Entry:
    if not entries:
        raise ValueError("it has no TSPLIB keywords, or is not UTF-8 text")
    if key not in entries:
        last = max(entry.line + entry.text.rstrip().count("\n") for entry in entries.values())
        raise ValueError(f"it ends on line {last} without giving {key}")
    return entries[key]


def _one_of(entries: dict[str, _Entry], key: str, options: Iterable[str]) -> str:
    entry = _required(entries, key)
    word = "".join(entry.text.upper().split()[:1])
    if word not in options:
        raise entry.fault(f"{key} must be one of {', '.join(options)}, not {entry.text[:40]!r}")
    return word


def _dimension(entries: dict[str, _Entry]) -> int:
    entry = _required(entries, "DIMENSION")
    if not re.fullmatch(r"0*[1-9][0-9]{0,17}", entry.text):
        raise entry.fault(f"DIMENSION must be a number of cities, not {entry.text[:40]!r}")
    return int(entry.text)


def _check_count(entries: dict[str, _Entry], key: str, found: int, wanted: int, unit: str) -> None:
    if found != wanted:
        dimension, last = entries["DIMENSION"], entries[key].at_word(2**62)
        raise last.fault(
            f"{key} ends after {found:,} {unit}, but DIMENSION {dimension.text} on line "
            f"{dimension.line} calls for {wanted:,}"
        )


def _city_indices(section: _Entry, numbers: Floats, stride: int) -> NDArray[np.int64]:
    """The cities from 0, if each occurs once. Some programs write them so already."""
    first = int(numbers.min() != 0 or numbers.max() == len(numbers))
    is_first_time = np.zeros(len(numbers), bool)
    is_first_time[np.unique(numbers, return_index=True)[1]] = True
    is_city = np.isin(numbers, np.arange(len(numbers)) + first)
    if not (is_city & is_first_time).all():
        row = int((is_city & is_first_time).argmin())
        word = section.at_word(row * stride)
        cause = "is listed twice" if is_city[row] else f"is not from 1 to {len(numbers)}"
        raise word.fault(f"city {word.text} {cause}")
    return numbers.astype(np.int64) - first


def _coordinates(entries: dict[str, _Entry], key: str, axes: int) -> Floats:
    section, n = _required(entries, key), _dimension(entries)
    numbers = section.numbers()
    for line, words in section.rows():
        if len(words) != 1 + axes:
            raise ValueError(
                f"line {line}: expected a city's number and {axes} coordinates, "
                f"but found {len(words)} numbers"
            )
    section.check_finite(np.isfinite(numbers))
    rows = numbers.reshape(-1, 1 + axes)
    _check_count(entries, key, len(rows), n, "cities")
    return rows[np.argsort(_city_indices(section, rows[:, 0], 1 + axes)), 1:]


def _matrix(entries: dict[str, _Entry]) -> Floats:
    n, layout = (
        _dimension(entries),
        _one_of(entries, "EDGE_WEIGHT_FORMAT", ["FULL_MATRIX", *_TRIANGLES]),
    )
    section = _required(entries, "EDGE_WEIGHT_SECTION")
    numbers = section.numbers()
    upper, diagonal = _TRIANGLES.get(layout, (False, True))
    wanted = n * n if layout == "FULL_MATRIX" else n * (n - 1) // 2 + n * diagonal
    _check_count(entries, "EDGE_WEIGHT_SECTION", len(numbers), wanted, "numbers")
    given = np.tri(n, k=n if layout == "FULL_MATRIX" else diagonal - 1, dtype=bool)
    given = given.T if upper else given
    section.check_finite(np.isfinite(numbers) | np.eye(n, dtype=bool)[given])
    matrix = np.zeros((n, n))
    matrix.T[given] = numbers
    matrix[given] = numbers
    np.fill_diagonal(matrix, 0)
    return matrix


def read_instance(path: PathName) -> Instance:
    return read_with(lambda source, _: instance_in(source), path)


def instance_in(source: Source) -> Instance:
    entries = _entries(source)
    if "TYPE" in entries:
        _one_of(entries, "TYPE", ["TSP", "ATSP"])
    name = entries["NAME"].text if "NAME" in entries else ""
    weight_type = _one_of(entries, "EDGE_WEIGHT_TYPE", [*COORDINATES, "EXPLICIT"])
    if weight_type == "EXPLICIT":
        matrix, key = _matrix(entries), "DISPLAY_DATA_SECTION"
        return Instance(
            name, weight_type, matrix, _coordinates(entries, key, 2) if key in entries else None
        )
    points = _coordinates(entries, "NODE_COORD_SECTION", COORDINATES[weight_type])
    if weight_type == "GEO":  # 12.30 is 12 degrees and 30 minutes
        points = np.trunc(points) + 5 * (points - np.trunc(points)) / 3
    return Instance(name, weight_type, points)


def tour_text(tour: NDArray[np.int64], name: str, comment: str) -> str:
    header = {"NAME": name, "COMMENT": comment, "TYPE": "TOUR", "DIMENSION": str(len(tour))}
    fields = [f"{key} : {' '.join(value.split())}" for key, value in header.items()]
    return "\n".join([*fields, "TOUR_SECTION", *map(str, (tour + 1).tolist()), "-1", "EOF", ""])
