"""The ways in which every command can give its result."""

import json as json_module
from pathlib import Path
from typing import Annotated, Any

from cyclopts import Parameter


def _check_report(_: Any, path: Path | None) -> None:
    """Before the work, so that none is wasted."""
    if path is not None:
        from combopt.report.document import report_path

        report_path(path)


Flag = Annotated[bool, Parameter(negative=())]
Report = Annotated[
    Path | None,
    Parameter(validator=_check_report, help="Also write a web page with tables and pictures."),
]


def check_outputs(source: Path, *paths: Path | None) -> None:
    """Refuse, before the work, to write over the input or one output over another."""
    from combopt.formats.output import writable_path

    files = [writable_path(path, source=source) for path in paths if path is not None]
    if len(set(files)) < len(files):
        raise ValueError(f"{files[0].name} is named for two outputs; give each its own file")


def show(result: Any, json: bool, report: Path | None, **extras: Any) -> None:
    """`extras` go to the result's `to_dict`, `summary` and `report` alike."""
    print(
        json_module.dumps(result.to_dict(**extras), indent=2) if json else result.summary(**extras)
    )
    if report is not None:
        result.report(report, **extras)
