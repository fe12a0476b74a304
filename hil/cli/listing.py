"""`hil list`: the names that scenarios, options and maps can use."""

from collections.abc import Callable, Iterable
from pathlib import Path
from typing import Annotated, Any

import typer

from hil.errors import InputError

Rows = Iterable[tuple[str, ...]]


def _scenarios() -> Rows:
    from hil.scenarios.suites import CATALOGUE, SUITES
    from hil.settings import read_toml

    for name, path in CATALOGUE.items():
        yield name, path.parent.name if path.parent.name in SUITES else "", read_toml(path)["title"]


def _metrics() -> Rows:
    from hil.verdicts.metrics.registry import MEANINGS

    return MEANINGS.items()


def _channels() -> Rows:
    from hil.quantities import CHANNELS

    return ((name, quantity.unit, quantity.meaning) for name, quantity in CHANNELS.items())


def _settings() -> Rows:
    from hil.scenarios.source import load_source

    def flat(key: str, value: Any) -> Rows:
        if isinstance(value, dict) and value:
            return (row for name, item in value.items() for row in flat(f"{key}.{name}".lstrip("."), item))
        return [(key, "" if value is None else str(value))]

    unlisted = {"name", "title", "format_version", "criteria", "metrics"}
    return flat("", load_source("abs-stop").scenario.model_dump(mode="json", exclude=unlisted))


def _parameters() -> Rows:
    from hil.ecu.loading import REFERENCE, load_controller

    for name, p in load_controller(REFERENCE).parameters.items():
        yield f"controller.{name}", f"{p.default:g}", f"{p.low:g} to {p.high:g}", p.meaning


def _of_a2l(what: str, path: Path) -> Rows:
    from hil.diagnostics.a2l import A2l

    if what not in ("parameters", "channels"):
        raise InputError(f"--a2l {path}: an A2L file has parameters and channels. List one of the two.")
    a2l = A2l(path)
    for name, each in (a2l.parameters if what == "parameters" else a2l.measurements()).items():
        yield f"controller.{name}", each.conversion.unit, f"{each.low:g} to {each.high:g}", each.meaning


LISTS: dict[str, Callable[[], Rows]] = {
    "scenarios": _scenarios,
    "settings": _settings,
    "parameters": _parameters,
    "metrics": _metrics,
    "channels": _channels,
}


def list_names(
    what: Annotated[
        str, typer.Argument(metavar="WHAT", help=f"{', '.join(LISTS)}; or a scenario, for its file.")
    ] = "scenarios",
    a2l: Annotated[
        Path | None, typer.Option(metavar="FILE", help="List the parameters or channels of this A2L file.")
    ] = None,
) -> None:
    """List scenarios, settings, parameters, metrics or channels."""
    from hil.reports.terminal import show, table
    from hil.scenarios.suites import CATALOGUE
    from hil.settings import suggest

    if a2l:
        show(table(_of_a2l(what, a2l)))
    elif what in LISTS:
        show(table(LISTS[what]()))
    elif what in CATALOGUE:
        typer.echo(CATALOGUE[what].read_bytes(), nl=False)
    else:
        raise InputError(f"{what}: there is no such list or scenario. {suggest(what, [*LISTS, *CATALOGUE])}")
