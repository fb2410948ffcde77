"""Tables from spreadsheets."""

from dataclasses import replace
from pathlib import Path
from typing import Any

from python_calamine import CalamineError, CalamineWorkbook

from combopt.formats.arrays import spell
from combopt.formats.layout import find_layout, grid_table
from combopt.formats.spelling import comma_lead
from combopt.formats.table import Table, spell_number

_Row = tuple[int, list[Any]]


def read_workbook(path: Path) -> Table:
    """The first sheet that holds a table, as opposed to nothing or a few lines of text."""
    sheets: dict[str, list[_Row]] = {}
    try:
        with path.open("rb") as file, CalamineWorkbook.from_filelike(file) as book:
            names = book.sheet_names
            for name in names:
                if rows := _rows(book, name):
                    sheets[name] = rows
                if sum(len(values) - values.count("") > 1 for _, values in rows) > 1:
                    sheets = {name: rows}
                    break
    except CalamineError as error:
        raise ValueError(f"it is not a readable workbook ({error})") from None
    name, rows = next(iter(sheets.items()), ("", []))
    # Numbers typed as text may have decimal commas; true numbers are then spelt to match.
    typed = (value for _, values in rows[:200] for value in values if isinstance(value, str))
    mark = "," if comma_lead(typed) > 2 else "."
    records = [(number, [_cell(value, mark) for value in values]) for number, values in rows]
    layout = find_layout(records[:200])
    if len(names) > 1:
        note = f"read the sheet {name!r}, one of {len(names)} in the workbook"
        layout = replace(layout, notes=(note, *layout.notes))
    return grid_table(records, layout, mark, "row")


def _rows(book: CalamineWorkbook, name: str) -> list[_Row]:
    sheet = book.get_sheet_by_name(name, load_merged_cells=False)
    numbered = enumerate(sheet.to_python(), sheet.start[0] + 1 if sheet.start else 1)
    return [(number, row) for number, row in numbered if any(str(value).strip() for value in row)]


def _cell(value: object, mark: str) -> str:
    return spell_number(value).replace(".", mark) if isinstance(value, float) else spell(value)
