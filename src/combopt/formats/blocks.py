"""Scanning delimited text in blocks, on all cores."""

import os
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from combopt.formats.cells import Texts
from combopt.formats.dialect import Dialect
from combopt.formats.scanning import FAILED, Found, Syntax, scan

BLOCK_BYTES = 1 << 20


class Scanned(NamedTuple):
    n_rows: int
    numbers: dict[int, NDArray[np.float64]]
    """By position, those of the numeric columns that hold nothing but plain numbers and gaps."""
    texts: dict[int, Texts]


def scan_columns(
    content: Any,
    span: range,
    dialect: Dialect,
    mark: str | None,
    width: int,
    numeric: Sequence[int],
    textual: Sequence[int],
) -> Scanned | None:
    """Read columns from the `span` of bytes or of a mapped file, unless its rows are irregular."""
    blocks = _blocks(content, span, dialect.quote)
    # With the mark in doubt, only whole numbers are plain.
    decimal_mark = ord(mark) if mark and mark != dialect.separator else -1
    syntax = Syntax(ord(dialect.separator), ord(dialect.quote), decimal_mark)
    is_numeric, places = np.zeros(width, bool), np.full(width, -1)
    is_numeric[list(numeric)] = True
    places[list(numeric)], places[list(textual)] = range(len(numeric)), range(len(textual))

    def read(index: int) -> tuple[int, list[tuple[int, bytes]]]:
        block, first, last = blocks[index], firsts[index], firsts[index + 1]
        # A blank line may add two empty texts to each column without filling a row.
        most = min((last - first + 2) * len(textual), len(block))
        spans, slots = np.empty((most, 3), np.int64), np.zeros(2 << most.bit_length(), np.int32)
        found = Found(values, codes, is_doubtful, spans, slots)
        end, n_texts = scan(block, syntax, is_numeric, places, first, last, found)
        view = block.data
        return end, [(at, bytes(view[start:stop])) for start, stop, at in spans[:n_texts].tolist()]

    with ThreadPoolExecutor(min(os.cpu_count() or 1, 16)) as pool:
        n_lines = pool.map(lambda block: np.count_nonzero(block == ord("\n")), blocks)
        firsts = np.cumsum([0, *n_lines]).tolist()
        values = np.empty((len(numeric), firsts[-1]))
        codes = np.empty((len(textual), firsts[-1]), np.int32)
        is_doubtful = np.zeros(len(numeric), bool)
        known: list[dict[bytes, int]] = [{} for _ in textual]
        n_rows = 0
        for first, (end, texts) in zip(firsts, pool.map(read, range(len(blocks))), strict=False):
            if end == FAILED:
                pool.shutdown(cancel_futures=True)
                return None
            # Each block numbers its texts afresh, and blank lines leave room between blocks.
            recode = np.array(
                [known[at].setdefault(text, len(known[at])) for at, text in texts], np.int32
            )
            rows = slice(n_rows, n_rows + end - first)
            codes[:, rows] = recode.take(codes[:, first:end])
            if n_rows < first:
                values[:, rows] = values[:, first:end]
            n_rows = rows.stop
    return Scanned(
        n_rows,
        {column: values[at, :n_rows] for at, column in enumerate(numeric) if not is_doubtful[at]},
        {
            column: Texts(
                codes[at, :n_rows], [_unquoted(text.decode(), dialect.quote) for text in known[at]]
            )
            for at, column in enumerate(textual)
        },
    )


def _blocks(content: Any, span: range, quote: str) -> list[NDArray[np.uint8]]:
    """Runs of whole rows, each ending in a line feed."""
    data, cuts = np.frombuffer(content, np.uint8), [span.start]
    size = min(BLOCK_BYTES, len(span) // 4 + 1)
    has_quotes = content.find(quote.encode(), span.start, span.stop) >= 0
    start, n_quotes = span.start, 0
    while start < span.stop:
        stop = content.find(b"\n", start + size, span.stop) + 1 or span.stop
        n_quotes += int(np.count_nonzero(data[start:stop] == ord(quote))) if has_quotes else 0
        if n_quotes % 2 == 0 or stop == span.stop:  # not within a cell
            cuts.append(stop)
        start = stop
    blocks = [data[start:stop] for start, stop in pairwise(cuts) if start < stop]
    if blocks and blocks[-1][-1] != ord("\n"):
        blocks[-1] = np.frombuffer(blocks[-1].tobytes() + b"\n", np.uint8)
    return blocks


def _unquoted(cell: str, quote: str) -> str:
    if not cell.startswith(quote):
        return cell
    inside, _, after = cell[1:].rpartition(quote)
    return inside.replace(2 * quote, quote).replace("\r\n", "\n") + after
