"""A rig's options as the words of a command line, for the commands that hil prints."""

from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

from hil.bus.bus_settings import RigBuses
from hil.ecu.loading import BUILT_IN, EXTERNAL, NONE
from hil.options import File
from hil.realtime.budget import Pace


def named_options(options: Mapping[str, Any], controller_name: str | None) -> dict[str, str]:
    """The controller and the files, by option. Paths are absolute: another folder may have the same names."""
    files = {option: options.get(option) for option in ("controller", "dbc", "map", "a2l")}
    if not isinstance(code := files["controller"], File) or str(code).lower() in (*BUILT_IN, NONE, EXTERNAL):
        del files["controller"]
    paths = {option: str(Path(file).expanduser().absolute()) for option, file in files.items() if file}
    return ({"controller": controller_name} if controller_name else {}) | paths


def named_flags(named: Mapping[str, str]) -> list[str]:
    """A path below the working folder is given from there."""
    return _flags(
        (option, Path(value).relative_to(Path.cwd()) if Path(value).is_relative_to(Path.cwd()) else value)
        for option, value in named.items()
    )


def rig_flags(named: Mapping[str, str], bus: RigBuses, pace: Pace) -> list[str]:
    given = pace.model_dump(exclude_defaults=True, exclude={"timing_budget"})
    return named_flags(named) + _flags(
        [
            *bus.model_dump(exclude={"options", "buses"}).items(),
            *(("bus-option", f"{key}={value}") for key, value in bus.options.items()),
            *(
                ("bus", f"{name}={_assigned(each.model_dump(exclude={'options'}) | each.options)}")
                for name, each in bus.buses.items()
            ),
            *((key.removesuffix("_s").replace("_", "-"), value) for key, value in given.items()),
            ("timing-budget", _assigned(pace.timing_budget.model_dump(exclude_unset=True)) or None),
        ]
    )


def _flags(options: Iterable[tuple[str, object]]) -> list[str]:
    return [word for option, value in options if value is not None for word in (f"--{option}", str(value))]


def _assigned(values: Mapping[str, Any]) -> str:
    return ",".join(f"{key}={value}" for key, value in values.items() if value is not None)
