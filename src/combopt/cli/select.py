"""combopt select"""

import contextlib
import dataclasses
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal

from cyclopts import Parameter

import combopt
from combopt.cli.calls import split_names
from combopt.cli.output import Flag, Report, check_outputs, show
from combopt.cli.reading import GUESSED, Reading
from combopt.cli.scheduler import client_of
from combopt.cli.table import USUAL, TableFlags
from combopt.runtime.checks import whole
from combopt.selection.options import Names, Options

# How an option is typed in a shell, where that differs from Python.
_SHELL_TYPES: dict[Any, Any] = {
    Any: str | None,
    Names: list[str] | None,
    "intercept": Literal["true", "false", "optional"],
    "hierarchy": bool,
    "checkpoint": Path | None,
}
_OWN = ("data", "response", "rules", "rng", "executor")  # the command spells these its own way

if TYPE_CHECKING:
    Shared = Any
else:
    Shared = dataclasses.make_dataclass(
        "Shared",
        [
            (name, _SHELL_TYPES.get(name) or _SHELL_TYPES.get(field.type, field.type), default)
            for field in dataclasses.fields(Options)
            if (name := field.name) not in _OWN
            for default in ["true" if name == "intercept" else field.default]
        ],
        namespace={"__doc__": Options.__doc__, "__module__": __name__},
        frozen=True,
    )
    Shared = Parameter(name="*")(Shared)
_DEFAULTS = Shared()


def select(
    file: Path,
    /,
    *,
    response: str | None = None,
    formula: str | None = None,
    options: Shared = _DEFAULTS,
    at_most_one: list[str] | None = None,
    together: list[str] | None = None,
    requires: list[str] | None = None,
    weak_hierarchy: Flag = False,
    by_size: Flag = False,
    importance: Flag = False,
    stability: int | None = None,
    validate: int | None = None,
    seed: int = 0,
    scheduler: str | None = None,
    json: Flag = False,
    report: Report = None,
    save: Path | None = None,
    table: TableFlags = USUAL,
    reading: Reading = GUESSED,
) -> str:
    """Find the best regression model among all subsets of terms, and prove it if feasible.

    An option that takes several terms may be repeated.

    Args:
        file: A table: delimited text, Parquet, a workbook, or a statistics package's file.
        response: The column to explain by all the others.
        formula: The response and the candidate terms as in R, such as "log(y) ~ . + a:b".
        at_most_one: Terms, separated by commas, of which no model holds two.
        together: Terms, separated by commas, that enter all together or not at all.
        requires: A term and, after commas, those that must be there with it.
        weak_hierarchy: An interaction needs only one of the terms of the next lower order.
        by_size: Give the best model of every size.
        importance: Also give each model's and each term's share of the weight of all models.
        stability: Also give how the terms and coefficients vary over this many resamples.
        validate: Also correct the measures of fit for optimism, by this many bootstrap samples.
        seed: The seed of the random numbers.
        scheduler: Share the work among the workers of the Dask scheduler at this address.
        json: Print the result as JSON.
        save: Also write the best model as a JSON file, for "combopt predict".
    """
    if (response is None) == (formula is None):
        raise ValueError('give either --response NAME or --formula "y ~ ."')
    check_outputs(file, options.checkpoint, report, save)
    counts = {"stability": stability, "validate": validate}
    counts = {name: whole(name, count) for name, count in counts.items() if count is not None}
    from combopt.compiled.notice import announcing_compilation
    from combopt.selection.results.model_file import model_path

    if save is not None:
        model_path(save)
    if table.table is not None and table.table in (save, options.checkpoint):
        raise ValueError(f"{table.table.name} is named for two outputs; give each its own file")
    table.check(data := reading.of(file))

    kinds = {combopt.AtMostOne: at_most_one, combopt.Together: together, combopt.Requires: requires}
    given: dict[str, Any] = vars(options) | {
        "rules": [kind(*split_names(text)) for kind in kinds for text in kinds[kind] or []],
        "expand": [kind for text in options.expand or [] for kind in split_names(text)],
        "intercept": {"true": True, "false": False}.get(options.intercept, "optional"),
        "hierarchy": "weak" if weak_hierarchy else options.hierarchy,
        "rng": seed,
    }
    with contextlib.suppress(ValueError):
        given["criterion"] = float(options.criterion or "")
    with client_of(scheduler, options.workers) as client, announcing_compilation():
        function = combopt.select_by_size if by_size else combopt.select
        result = function(data, response or formula, executor=client, **given)
        if save is not None:  # first, so that a closed pipe cannot lose it
            result.save(save)
        table.write(result)
        sharing = {"workers": options.workers, "executor": client, "progress": options.progress}
        resampled = {
            keyword: getattr(result, method)(counts[method], **sharing)
            for keyword, method in [("stability", "stability"), ("validation", "validate")]
            if method in counts and result.stop_reason != "interrupted"
        }
        show(result, json, report, importance=importance, **resampled, **table.shown)
    return result.stop_reason
