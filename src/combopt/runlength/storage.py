"""A study as a JSON file that names its format and version."""

import json
import os
from collections.abc import Callable
from pathlib import Path
from types import NoneType
from typing import Any, TypeVar

from combopt.formats.output import PathName, write_text
from combopt.report.wording import jsonable
from combopt.runlength.lengths import RunLengths

Made = TypeVar("Made")

_FORMAT, _VERSION = "combopt study", 1
_FIELDS: dict[str, tuple[type, ...]] = {
    "measure": (str, float),
    "target": (int, float, NoneType),
    "seed": (int, NoneType),
    "seconds": (int, float, NoneType),
    "stop_reason": (str,),
    "settings": (dict,),
    "paced": (list,),
    "notes": (list,),
}
_RUN_FIELDS = {"successes", "runs", "cutoff", "early_failures"}


def is_study(path: PathName) -> bool:
    """Whether the file begins like a study, sound or not."""
    file = Path(path).expanduser()
    if not file.is_file():
        return False
    with file.open("rb") as stream:
        start = stream.read(200)
    return start.lstrip(b"\xef\xbb\xbf \t\r\n").startswith(b"{") and _FORMAT.encode() in start


def check_destination(path: PathName) -> Path:
    """Return where a study would be written, if that can be done without losing anything."""
    file = Path(path).expanduser().resolve()
    if not file.parent.is_dir():
        raise ValueError(f"cannot save to {os.fspath(path)!r}: its folder does not exist")
    if file.exists() and not is_study(file) and (not file.is_file() or file.stat().st_size):
        raise ValueError(f"{os.fspath(path)!r} exists and is not a study; give another name")
    return file


def write_study(path: PathName, fields: dict[str, Any]) -> None:
    file = check_destination(path)
    content = {"format": _FORMAT, "version": _VERSION}
    content |= {name: jsonable(fields[name]) for name in _FIELDS}
    content["methods"] = {name: runs.arguments() for name, runs in fields["methods"].items()}
    lines = ",\n".join(f"  {json.dumps(key)}: {json.dumps(item)}" for key, item in content.items())
    write_text(file, f"{{\n{lines}\n}}\n")


def read_study(path: PathName, make: Callable[..., Made]) -> Made:
    """Call `make` with the file's fields."""
    name = os.fspath(path)
    try:
        content = json.loads(Path(path).expanduser().read_bytes())
    except (ValueError, RecursionError) as error:
        raise ValueError(f"{name!r} is damaged, or is not a saved study: {error}") from None
    if not isinstance(content, dict) or content.get("format") != _FORMAT:
        raise ValueError(f"{name!r} is not a saved study; read a table with combopt.read_runs")
    version = content.get("version")
    if type(version) is int and version > _VERSION:
        raise ValueError(
            f"{name!r} has format version {version}, and this combopt reads up to {_VERSION}; "
            "upgrade combopt"
        )
    try:
        return make(**_fields_of(content))
    except (ValueError, TypeError, OverflowError) as error:
        raise ValueError(f"{name!r} is damaged: {error}") from None


def _fields_of(content: dict[str, Any]) -> dict[str, Any]:
    if content.get("version") != _VERSION:
        raise ValueError("it has no valid version")
    for name, kinds in (_FIELDS | {"methods": (dict,)}).items():
        if name not in content or type(content[name]) not in kinds:
            raise ValueError(f"{name!r} is missing or of the wrong kind")
    texts = [*content["notes"], *content["paced"], *content["settings"].values()]
    if not all(isinstance(text, str) for text in texts):
        raise ValueError("'notes', 'paced' and 'settings' must hold text")
    methods = {}
    for name, arguments in content["methods"].items():
        if not isinstance(arguments, dict) or arguments.keys() != _RUN_FIELDS:
            raise ValueError(f"method {name!r} must have just {', '.join(sorted(_RUN_FIELDS))}")
        methods[name] = RunLengths(**arguments)
    return {name: content[name] for name in _FIELDS} | {"methods": methods}
