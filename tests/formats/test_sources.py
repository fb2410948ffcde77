import datetime
import subprocess
import sys

import numpy as np
import openpyxl
import pandas as pd
import polars as pl
import pytest

from combopt.formats import Numbers, as_column, as_table, number_labels

COLUMNS = {
    "real": [1.5, None, -3.0],
    "whole": [1, 2, None],
    "text": ["b", None, "None"],
    "truth": [True, False, None],
    "day": [datetime.date(2020, 1, 2), None, datetime.date(2020, 1, 1)],
}
EXPECTED = COLUMNS | {"truth": ["True", "False", None], "day": ["2020-01-02", None, "2020-01-01"]}


def saved(write, path):
    write(path)
    return path


SOURCES = {
    "dict": lambda _: COLUMNS,
    "pandas": lambda _: pd.DataFrame(COLUMNS),
    "pandas nullable": lambda _: pd.DataFrame(COLUMNS).convert_dtypes(),
    "pandas datetime": lambda _: pd.DataFrame(COLUMNS).astype({"day": "datetime64[ns]"}),
    "pandas arrow": lambda _: pl.DataFrame(COLUMNS).to_pandas(use_pyarrow_extension_array=True),
    "pandas series": lambda _: dict(pd.DataFrame(COLUMNS).items()),
    "polars": lambda _: pl.DataFrame(COLUMNS),
    "arrow slice": lambda _: pl.concat([pl.DataFrame(COLUMNS)] * 2, rechunk=True).to_arrow()[3:],
    "csv": lambda folder: saved(pl.DataFrame(COLUMNS).write_csv, folder / "a.csv"),
    "parquet": lambda folder: saved(pl.DataFrame(COLUMNS).write_parquet, folder / "a.parquet"),
    "xlsx": lambda folder: saved(
        lambda path: pd.DataFrame(COLUMNS).to_excel(path, index=False), folder / "a.xlsx"
    ),
}


@pytest.mark.parametrize("source", SOURCES)
def test_every_source_gives_the_same_table(source, tmp_path, contents):
    table = as_table(SOURCES[source](tmp_path))
    assert contents(table) == EXPECTED
    assert table.column("day").is_date
    assert table.column("truth").levels == ("False", "True")
    assert as_table(table) is table


def test_workbook_with_cover_sheet_title_and_typed_numbers(tmp_path, contents):
    book = openpyxl.Workbook()
    book.active["A1"] = "Read me"
    sheet = book.create_sheet("Data")
    rows = [["Sales"], [], ["y", "x"], ["1,5", "1.200"], [2.125, "#N/A"], ["3,5", 7], ["0,5", 8]]
    for row in [[], *rows]:
        sheet.append([None, *row])
    table = as_table(saved(book.save, tmp_path / "a.xlsx"))
    assert contents(table) == {"y": [1.5, 2.125, 3.5, 0.5], "x": [1200, None, 7, 8]}
    assert table.locate(0) == "row 5"
    assert "'Data'" in table.notes[0]


def test_categories_keep_their_order(tmp_path):
    levels = ["low", "NA", "high"]
    frame = pd.DataFrame({"g": pd.Categorical(["high", None, "low"], levels)})
    enum = pl.DataFrame({"g": pl.Series(["high", None, "low"], dtype=pl.Enum(levels))})
    for data in frame, enum, saved(frame.to_parquet, tmp_path / "a.parquet"):
        column = as_table(data).column("g")
        assert [level for level in column.levels if level != "NA"] == ["low", "high"]
        assert column.codes.tolist() == [len(column.levels) - 1, -1, 0]
    assert as_column(pl.Series(["b", "a"], dtype=pl.Categorical), "g").levels == ("a", "b")


def test_numbers_stored_as_text_or_categories_stay_factors():
    assert as_column(pd.Series(["2", "1", None]), "g").levels == ("1", "2")
    assert as_column(["2", "1", np.nan], "g").levels == ("1", "2")
    assert as_column(pd.Categorical([10.0, 2.5]), "g").levels == ("2.5", "10")


@pytest.mark.parametrize("kind", [list, np.array, pd.Series, pl.Series])
def test_stray_cell_in_text_values(kind):
    numbers = [str(value / 2) for value in range(30)]
    with pytest.raises(ValueError, match=r"'y', row 30: 'x'"):
        as_column(kind([*numbers, "x"]), "y")
    assert np.nansum(as_column(kind([*numbers, "NA"]), "y").values) == 217.5


def test_floats_are_not_copied():
    matrix = np.arange(12.0).reshape(4, 3)
    frame, polars = pd.DataFrame({"x1": matrix[:, 1]}), pl.DataFrame({"x1": matrix[:, 1]})
    for data, own in (matrix, matrix), (frame, frame["x1"]), (polars, polars["x1"]):
        assert np.shares_memory(as_table(data).column("x1").values, np.asarray(own))


def test_rows_and_special_arrays(contents):
    assert contents([[1, "a"], [2.5, "b"]]) == {"x0": [1, 2.5], "x1": ["a", "b"]}
    assert contents(np.ma.masked_equal([[1], [9]], 9)) == {"x0": [1, None]}
    assert contents(np.array([(1, "a")], dtype="i4,U1")) == {"f0": [1], "f1": ["a"]}
    assert as_column(np.ones((2, 1)), "y").values.tolist() == [1, 1]
    assert as_column(pd.DataFrame({"g": pd.Categorical([2, 1])}), "y").levels == ("1", "2")


def test_row_labels_of_frames(tmp_path):
    assert as_table(pd.DataFrame({"Unnamed: 0": [0], "y": [1]})).row_labels == ("Unnamed: 0",)
    filtered = pd.DataFrame({"y": [1, 2, 3]}, index=[5, 2, 9])
    table = as_table(saved(filtered.to_parquet, tmp_path / "a.parquet"))
    assert table.names == ("y", *table.row_labels)


@pytest.mark.parametrize(
    ("data", "error", "cause"),
    [
        (None, TypeError, "not NoneType"),
        (np.ones(3), ValueError, r"shape \(3,\)"),
        ([[1, 2], [3]], ValueError, "equal length"),
        ({"a": [1, 2], "b": [1]}, ValueError, "'b' has 1 value"),
        ({"a": 1}, TypeError, "'a' must be a list"),
        ({"a": np.ones((2, 2))}, ValueError, "one column"),
        ({"a": [1j]}, TypeError, "'a' holds values of type complex"),
        ({"a": np.array([1], "m8[s]")}, TypeError, "'a' holds values of type timedelta"),
        ({}, ValueError, "no columns"),
        (pd.DataFrame({"a": []}), ValueError, "no rows"),
        ({"a": [10**400]}, ValueError, "'a' holds a number beyond"),
    ],
)
def test_faulty_data_names_the_cause(contents, data, error, cause):
    with pytest.raises(error, match=cause):
        contents(data)


def test_names_are_found_loosely_only_if_unique():
    table = as_table({name: [1] for name in [" De\u0301bit ", "Ab", "aB", "salary"]})
    assert table.find("DÉBIT") == " De\u0301bit "
    assert (table.find("aB"), table.find("Ab "), table.find("ab")) == ("aB", "Ab", None)
    with pytest.raises(ValueError, match=r"response 'salry'.*did you mean 'salary'"):
        table.require("salry", "response")


def test_numbers_as_a_factor():
    labels = number_labels(np.array([10, 2.5, np.nan, -0.0, 4]))
    assert labels.levels == ("0", "2.5", "4", "10")
    assert labels.codes.tolist() == [3, 1, -1, 0, 2]
    table = as_table({"g": [2, 1, 3]})
    assert table.labels("g").levels == ("1", "2", "3")
    assert table.labels("g", like=["01", "2.0", "other"]).levels == ("01", "2.0", "3")
    assert isinstance(table.column("g"), Numbers)


def test_small_file_needs_no_heavy_import(tmp_path):
    (tmp_path / "a.csv").write_text("y;x\n1,5;a\n2,5;b\n")
    script = (
        "import sys; from combopt.formats import as_table; as_table(sys.argv[1]).column('y');"
        "print({'pandas', 'pyarrow', 'polars', 'clevercsv'} & set(sys.modules))"
    )
    printed = subprocess.check_output([sys.executable, "-c", script, tmp_path / "a.csv"], text=True)
    assert printed.strip() == "set()"


@pytest.mark.parametrize("folder", ["regression", "glm", "clustering"])
def test_public_data_sets_equal_pandas(shared, contents, folder):
    folder = shared / "data" / folder
    paths = [*folder.glob("*.csv"), *folder.glob("baseball.dat"), *folder.glob("wine.dat")]
    assert paths
    for path in paths:
        separator = "," if path.suffix == ".csv" else r"\s+"
        frame = pd.read_csv(path, sep=separator, keep_default_na=False, na_values=["", "NA"])
        table = as_table(path)
        assert table.names == tuple(frame)
        ours = contents(table)
        for name, values in frame.items():
            if values.dtype.kind in "fi":
                np.testing.assert_allclose(table.column(name).values, values, rtol=1e-11)
            else:
                assert ours[name] == [
                    None if pd.isna(cell) else str(cell).strip() for cell in values
                ]
