"""A pandas frame whose names and cells stay text in every format that it is exported to."""

import re
from collections.abc import Callable
from typing import Any

import pandas as pd

from combopt.formats.output import inert
from combopt.report.page import printable

_LATEX = {char: "\\" + char for char in "&%$#_{}"} | {char: f"{{{char}}}" for char in "[]*"}
_LATEX |= {
    char: f"\\text{name}{{}}"
    for char, name in zip(
        "\\~^<>|`",
        ["backslash", "asciitilde", "asciicircum", "less", "greater", "bar", "asciigrave"],
        strict=True,
    )
}
# An underscore within a word is plain, and so are brackets that no address follows.
_MARKUP = re.compile(r"[\\`*<&|~$^]|(?<![^\W_])_|_(?![^\W_])|(?<=\])[(\[]")


class TextFrame(pd.DataFrame):
    """As `pandas.DataFrame`, except that no text becomes a formula or markup on export."""

    @property
    def _constructor(self) -> type["TextFrame"]:
        return TextFrame

    def _respelt(self, spell: Callable[[str], str]) -> pd.DataFrame:
        def text(cell: Any) -> Any:
            return spell(printable(str(cell))) if isinstance(cell, str | tuple) else cell

        frame = pd.DataFrame(self).rename(index=text, columns=text)
        frame = frame.rename_axis(index=text, columns=text)
        for place, kind in enumerate(frame.dtypes):
            if kind.kind == "O":
                frame.isetitem(place, frame.iloc[:, place].map(text))  # type: ignore[arg-type]
        return frame

    def to_csv(self, *given: Any, **options: Any) -> Any:
        return self._respelt(inert).to_csv(*given, **options)

    def to_markdown(self, *given: Any, **options: Any) -> Any:
        if options.get("index", True) and len(self):  # or a name such as 1e5 is read as a number
            options.setdefault("disable_numparse", [0])
        frame = self._respelt(lambda text: _MARKUP.sub(r"\\\g<0>", text))
        return frame.to_markdown(*given, **options)

    def to_latex(self, *given: Any, **options: Any) -> Any:
        frame = self._respelt(lambda text: text.translate(str.maketrans(_LATEX)))
        frame = pd.DataFrame(self) if options.get("escape") is False else frame
        options["escape"] = False
        return frame.to_latex(*given, **options)

    def to_excel(self, excel_writer: Any, **options: Any) -> None:  # type: ignore[misc]
        if not isinstance(excel_writer, pd.ExcelWriter):
            opening = ("engine", "storage_options", "engine_kwargs")
            settings = {name: options.pop(name) for name in opening if name in options}
            if not str(excel_writer).endswith(".ods"):
                settings.setdefault("engine", "openpyxl")
            with pd.ExcelWriter(excel_writer, **settings) as writer:
                self.to_excel(writer, **options)
        elif excel_writer.engine != "openpyxl":
            self._respelt(inert).to_excel(excel_writer, **options)
        else:  # its cells can be marked as text, which leaves their spelling alone
            frame = self._respelt(str)
            frame.to_excel(excel_writer, **options)
            texts = {*frame.index.names, *frame.columns.names, *frame.to_numpy().ravel()}
            for axis in frame.axes:
                texts.update(axis.to_frame().to_numpy().ravel())
            for row in excel_writer.sheets[options.get("sheet_name", "Sheet1")].iter_rows():
                for cell in row:
                    if cell.data_type in ("f", "e") and cell.value in texts:
                        cell.data_type = "s"

    def _repr_html_(self) -> str | None:
        with pd.option_context("display.html.use_mathjax", False):
            return pd.DataFrame(self)._repr_html_()  # type: ignore[operator, no-any-return]
