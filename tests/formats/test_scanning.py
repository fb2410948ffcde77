"""The compiled scan of large files, against Python's own float and csv."""

import csv
import io

import numpy as np
from hypothesis import given, settings
from hypothesis import strategies as st

from combopt.formats.blocks import scan_columns
from combopt.formats.dialect import Dialect, split


def scan(text, width, numeric, separator=","):
    data, textual = text.encode(), [at for at in range(width) if at not in numeric]
    return scan_columns(data, range(len(data)), Dialect(separator), ".", width, numeric, textual)


def test_numbers_are_rounded_as_python_rounds_them():
    rng = np.random.default_rng(0)
    values = rng.normal(size=20_000) * 10.0 ** rng.integers(-200, 12, 20_000)
    for form in "{!r}", "{:.6f}", "{:.18e}", "{:+.25E}", '"{:.16g}"':
        cells = [form.format(value) for value in values.tolist()]
        found = scan("\n".join(cells), 1, [0]).numbers[0]
        assert found.tolist() == [float(cell.strip('"')) for cell in cells]


@settings(max_examples=400)
@given(
    st.text("0123456789.eE+- ", min_size=1, max_size=8)
    | st.floats().map(repr)
    | st.integers(2**53, 2**70).map(str)
)
def test_a_cell_is_read_rightly_or_left_in_doubt(cell):
    if numbers := scan(f"{cell},1\n", 2, [0]).numbers:
        np.testing.assert_equal(numbers[0][0], float(cell.strip() or "nan"))


@given(st.lists(st.tuples(*[st.text('aé1 ,"\n', max_size=5)] * 2), max_size=30))
def test_texts_round_trip(rows):
    file = io.StringIO()
    csv.writer(file, quoting=csv.QUOTE_ALL).writerows((*row, 1) for row in rows)
    texts = scan(file.getvalue(), 3, [2]).texts
    assert list(zip(texts[0].cells(), texts[1].cells(), strict=True)) == rows


@settings(max_examples=500)
@given(st.text('a1 ,,"\n\n', max_size=14), st.sampled_from(", "))
def test_any_text_is_split_as_small_files_are_or_refused(text, separator):
    if scanned := scan(text, 2, [], separator):
        found = zip(*(scanned.texts[at].cells() for at in (0, 1)), strict=True)
        rows = [cells for _, cells in split(io.StringIO(text), separator)]
        filled = [row for row in found if "".join(row).strip()]
        assert [["".join(cell.replace('"', "").split()) for cell in row] for row in filled] == [
            ["".join(cell.replace('"', "").split()) for cell in row] for row in rows
        ]
