"""Tables from spreadsheets."""

from dataclasses import replace
from pathlib import Path

from python_calamine import CalamineError, CalamineWorkbook

from combopt.formats.arrays import spell
from combopt.formats.layout import Record, find_layout, grid_table, is_blank
from combopt.formats.table import Table


def read_workbook(path: Path) -> Table:
    """The first sheet that holds a table, as opposed to nothing or a few lines of text."""
    sheets: dict[str, list[Record]] = {}
    try:
        with path.open("rb") as file, CalamineWorkbook.from_filelike(file) as book:
            names = book.sheet_names
            for name in names:
                if records := _records(book, name):
                    sheets[name] = records
                if sum(sum(map(bool, cells)) > 1 for _, cells in records) > 1:
                    sheets = {name: records}
                    break
    except CalamineError as error:
        raise ValueError(f"it is not a readable workbook ({error})") from None
    name, records = next(iter(sheets.items()), ("", []))
    layout = find_layout(records[:200])
    if len(names) > 1:
        note = f"read the sheet {name!r}, one of {len(names)} in the workbook"
        layout = replace(layout, notes=(note, *layout.notes))
    return grid_table(records, layout, ".", "row")


def _records(book: CalamineWorkbook, name: str) -> list[Record]:
    sheet = book.get_sheet_by_name(name)
    first_row = sheet.start[0] + 1 if sheet.start else 1
    rows = ([spell(value) for value in row] for row in sheet.to_python())
    return [(number, cells) for number, cells in enumerate(rows, first_row) if not is_blank(cells)]
