import csv
import io
import math

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from combopt.formats import as_table

CLEAN = {"y": [1.5, -2.0, 1234.25], "x": [4.0, None, 6.0], "g": ["b", "None", "a"]}
SAVED = {
    "plain": "y,x,g\n1.5,4,b\n-2,,None\n1234.25,6,a\n",
    "windows": "\ufeffy,x,g\r\n1.5,4,b\r\n-2,NA,None\r\n1234.25,6,a",
    "old mac": "y,x,g\r1.5,4,b\r-2,NaN,None\r1234.25,6,a\r",
    "semicolons": "y;x;g\n1,5;4;b\n-2;;None\n1.234,25;6;a\n",
    "separator hint": "sep=;\ny;x;g\n1,5;4;b\n-2;;None\n1234,25;6;a\n",
    "tabs": "y\tx\tg\n1.5\t4\tb\n-2\t\tNone\n1234.25\t6\ta\n",
    "aligned": "      y  x  g\n    1.5  4  b\n     -2 NA\tNone \n1234.25  6  a\n",
    "aligned by tabs": "y\t\tx\tg\n1.5\t\t4\tb\n-2\t\tNA\tNone\n1234.25\t6\ta\n",
    "padded": ' y , x , g \n1.5 , 4, "b"\n-2, n/a , None \n1234.25, 6, a\n',
    "title": "Sales, 2020\n\ny,x,g\n1.5,4,b\n-2,#DIV/0!,None\n1234.25,6,a\n",
    "title of three words": "Sales by group\ny x g\n1.5 4 b\n-2 NA None\n1234.25 6 a\n",
    "remark as wide as the table": "Source: a, b, c\ny,x,g\n1.5,4,b\n-2,,None\n1234.25,6,a\n",
    "margins": ",Sales,,,\n,,,,\n,y,x,g,\n,1.5,4,b,\n,,,,\n,-2,,None,\n,1234.25,6,a,\n,,,,\n",
    "trailing commas": "y,x,g\n1.5,4,b,\n-2,,None,\n1234.25,6,a,\n",
    "empty lines": "\n\ny,x,g\n\n1.5,4,b\n  \n-2,,None\n1234.25,6,a\n\n",
    "money": 'y,x,g\n$1.50,400%,b\n($2.00),,None\n"$1,234.25",600%,a\n',
}


@pytest.mark.parametrize("style", SAVED)
def test_saved_files_equal_the_clean_one(read, contents, style):
    assert contents(read(SAVED[style])) == CLEAN


@settings(max_examples=250)
@given(
    seed=st.integers(0, 2**32),
    kinds=st.lists(st.sampled_from(["real", "whole", "word", "phrase"]), min_size=1, max_size=5),
    separator=st.sampled_from(",;\t| "),
    mark=st.sampled_from(".,"),
    name=st.sampled_from(["v{}", "débit {}", "a.{}", "mass, kg {}"]),
    title=st.sampled_from(["", "Survey\n", "My data\n\n", "# wave two of the survey\n"]),
    n_rows=st.integers(6, 30),
)
def test_any_dialect_round_trips(read, contents, seed, kinds, separator, mark, name, title, n_rows):
    rng = np.random.default_rng(seed)
    draw = {
        "real": lambda: rng.normal(0, 50, n_rows).round(2).tolist(),
        "whole": lambda: rng.integers(0, 99, n_rows).tolist(),
        "word": lambda: rng.choice(["a", "None", "é"], n_rows).tolist(),
        "phrase": lambda: rng.choice(["New York", "Paris, TX", 'a "b"'], n_rows).tolist(),
    }
    columns = {name.format(at): draw[kind]() for at, kind in enumerate(["real", *kinds])}
    file = io.StringIO()
    writer = csv.writer(file, delimiter=separator)
    writer.writerow(columns)
    for row in zip(*columns.values(), strict=True):
        writer.writerow([str(value).replace(".", mark) for value in row])
    assert contents(read(title + file.getvalue())) == columns


@pytest.mark.parametrize(
    "content",
    [
        '"","y","x"\n"1",5,7\n"2",3,8\n',
        ",y,x\n0,5,7\n1,3,8\n",
        '"y" "x"\n"Fiat 128" 5 7\n"Kia" 3 8\n',
    ],
)
def test_row_labels_as_r_and_pandas_write_them(read, contents, content):
    table = read(content)
    assert table.names == (*table.row_labels, "y", "x")
    assert contents(table)["x"] == [7, 8]


def test_file_without_header_keeps_its_first_row(read, contents):
    table = read("1.5,7,a\n2,3,b\n")
    assert contents(table) == {"x0": [1.5, 2], "x1": [7, 3], "x2": ["a", "b"]}
    assert "line 1" in table.notes[0]


@pytest.mark.parametrize("header", ["0,1,2,3,4", "400,402,404,406,408", "y,3,1,4,2"])
def test_numbers_as_names(read, header):
    assert read(f"{header}\n5,1,7,2,2\n9,3,3,1,0\n").names == tuple(header.split(","))


def test_phrases_that_line_up_are_not_split(read, contents):
    table = read("home address,floor area\n189 Main St,64\n97 High St,18\n")
    assert contents(table) == {
        "home address": ["189 Main St", "97 High St"],
        "floor area": [64, 18],
    }


def test_one_column(read, contents):
    assert contents(read("living area\n1.5\n2\n")) == {"living area": [1.5, 2]}
    assert contents(read("city\nNew York\nSan Jose\n", "a.csv")) == {
        "city": ["New York", "San Jose"]
    }


def test_a_row_of_missing_values_is_a_row(read, contents):
    assert contents(read("y,x\n1,2\nNA,NA\n,\n3,4\n"))["y"] == [1, None, 3]


def test_infinities_pass_through(read, contents):
    assert contents(read("y,x\nInf,1\n-inf,2\n"))["y"] == [math.inf, -math.inf]


def test_lines_count_titles_blanks_and_breaks_in_cells(read):
    table = read('Title\n\ny,g\n1,"a\nb"\n\n2,c\n')
    assert [table.locate(0), table.locate(1)] == ["line 4", "line 7"]
    assert table.notes[0].startswith("skipped line 1, above the header")


@pytest.mark.parametrize("stray", ["see note", '"12,5"', "1_0", "1.2.3", "0x1F"])
@pytest.mark.parametrize("row", [0, 7, 250])
def test_stray_cell_is_named_only_when_its_column_is_used(read, stray, row):
    cells = [str(value) for value in range(300)]
    cells[row] = stray
    table = read("y,x\n" + "".join(f"1,{cell}\n" for cell in cells))
    assert table.column("y").values.sum() == 300
    assert len(table.labels("x").levels) == 300
    with pytest.raises(ValueError, match=f"'x', line {row + 2}") as raised:
        table.column("x")
    assert stray.strip('"') in str(raised.value)


def test_few_numbers_and_a_word_are_a_factor(read):
    column = read("y,cylinders\n1,4\n2,6\n3,rotary\n4,8\n").column("cylinders")
    assert column.levels == ("4", "6", "8", "rotary")
    assert "rotary" in column.note


def test_ambiguous_mark_is_settled_by_other_columns_or_refused(read, contents):
    assert contents(read("y;x\n1.234;0,5\n2.500;1\n"))["y"] == [1234, 2500]
    assert contents(read("y;x\n1.234;0.5\n2.500;1\n"))["y"] == [1.234, 2.5]
    with pytest.raises(ValueError, match=r"line 2: '1\.234' could hold a decimal mark"):
        read("y;x\n1.234;5\n2.500;1\n").column("y")


@pytest.mark.parametrize(
    "date",
    ["2020-01-31", "31/01/2020", "1/31/20 3:05 PM", "31.01.2020", "31-Jan-20", "Jan 31 2020"],
)
def test_dates(read, date):
    column = read(f"y,when\n1,{date}\n2,\n").column("when")
    assert column.is_date
    assert column.codes.tolist() == [0, -1]


def test_truth_values_in_any_case(read, contents):
    table = read("y,b\n1,TRUE\n2,false\n3,NA\n4,True\n")
    assert contents(table)["b"] == ["True", "False", None, "True"]


def test_levels_differing_in_case_stay_apart_with_a_note(read):
    column = read("y,g\n1,aa\n2,Aa\n3,Na\n").column("g")
    assert column.levels == ("Aa", "Na", "aa")
    assert "letter case" in column.note


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ("", "empty"),
        ("\n,,\n", "empty"),
        ("y,x\n", "no rows"),
        ("y,x\n1,2\n3\n4,5\n", "line 3 has 1 cell"),
        ("y,x\n1,2\n3,4,5\n4,5\n", "line 3 has 3 cells"),
        ("y,x\n1,2,3,4\n5,6,7,9\n", "line 1 has 2 names"),
        ("y\n1,5\n2,5\n", "line 1 has 1 name"),
        ("y,g\n" + "1,a\n" * 300 + '2,"b\n3,c\n', "line 302 opens a quote"),
        (b"\x1f\x8b cut short", "cannot be unpacked"),
        (bytes(range(256)), "format is not known"),
        (b"PK\x03\x04 cut short", "not a readable workbook"),
    ],
    ids=lambda value: value if isinstance(value, str) and len(value) < 30 else "",
)
def test_faulty_files_name_the_cause(read, content, cause):
    with pytest.raises(ValueError, match=rf"table\.txt.*{cause}"):
        read(content)


def test_paths_are_single_local_files(tmp_path):
    (tmp_path / "a.csv").write_text("y,x\n1,2\n")
    with pytest.raises(FileNotFoundError) as raised:
        as_table(tmp_path / "*.csv")
    assert isinstance(raised.value, ValueError)
    with pytest.raises(ValueError, match="directory"):
        as_table(tmp_path)


@pytest.mark.parametrize("repeats", [1, 30_000])
def test_a_row_of_totals_is_skipped_but_a_firm_named_total_is_not(tmp_path, repeats):
    file, rows = tmp_path / "sales.csv", "2020,a,1.5\n2021,b,2.5\n" * repeats
    file.write_text(f"year,shop,sales\n{rows}Total,,{4 * repeats}\n")
    table = as_table(file)
    assert table.column("year").values.tolist() == [2020, 2021] * repeats
    assert table.column("shop").levels == ("a", "b")
    assert table.column("sales").values.sum() == 4 * repeats
    assert table.notes[0].startswith(f"skipped line {2 * repeats + 2}, which holds totals")
    file.write_text("firm,sales\nShell,3\nEni,2\nTotal,4\n")
    assert as_table(file).n_rows == 3


def test_names_of_groups_above_the_header_are_skipped(tmp_path):
    (tmp_path / "towns.csv").write_text("Details,Values,\ntown,x,y\na,1,2\nb,3,4\nc,5,7\n")
    assert as_table(tmp_path / "towns.csv").names == ("town", "x", "y")
