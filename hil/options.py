"""The options, once: each is a keyword in Python, a flag of the commands and, if the rig's, of pytest.

pytest loads this in every project and `hil --help` reads it, so it imports nothing slow.
"""

import functools
from collections.abc import Callable, Iterable, Mapping, Sequence
from pathlib import Path
from typing import Annotated, Any, NamedTuple, TypedDict

from hil.errors import InputError

File = str | Path
REPEATED = list[str]


class Flag(NamedTuple):
    """How an option is typed on a command line."""

    metavar: str | None
    help: str
    kind: Any = str
    parse: Callable[[Any], Any] = lambda typed: typed
    name: str = ""  # where that is not the keyword's

    def spelled(self, keyword: str) -> str:
        return self.name or keyword.replace("_", "-")


def _assignments(flag: str, example: str, texts: Iterable[str]) -> Iterable[tuple[str, str]]:
    for text in texts:
        key, equals, value = map(str.strip, text.partition("="))
        if not (key and equals):
            raise InputError(f"--{flag} {text}: write it as KEY=VALUE, such as {example}.")
        yield key, value


def changes_of(texts: Iterable[str], flag: str = "set", example: str = "speed_kph=120") -> dict[str, Any]:
    from hil.settings import value_of

    return {key: value_of(value) for key, value in _assignments(flag, example, texts)}


def _bus_options(texts: Iterable[str]) -> dict[str, Any]:
    from can.util import cast_from_string

    pairs = _assignments("bus-option", "data_bitrate=2000000", texts)
    return {key: cast_from_string(value) for key, value in pairs}


def _budget(text: str) -> Any:
    return changes_of(text.split(","), "timing-budget", "missed_percent=1") if "=" in text else text


def _once_each(flag: str, example: str, texts: Iterable[str]) -> dict[str, str]:
    given: dict[str, str] = {}
    for key, value in _assignments(flag, example, texts):
        if key in given:
            raise InputError(f"--{flag} {key}={value}: give each key once, such as {example}.")
        given[key] = value
    return given


class LayoutOptions(TypedDict, total=False):
    dbc: Annotated[
        File | None, Flag("FILE", "The DBC, ARXML, KCD or SYM. Default: the map's, or the bench's own.", Path)
    ]
    map: Annotated[
        File | None, Flag("FILE", "The signal map, which ties the bench's quantities to the DBC.", Path)
    ]
    checksum: Annotated[Any, Flag("FILE", "A Python file that computes the map's custom checksums.", Path)]


class BusOptions(TypedDict, total=False):
    interface: Annotated[
        str | None,
        Flag(
            "NAME",
            "A python-can interface: socketcan, slcan, ..., or map for the map's own. Default: virtual.",
        ),
    ]
    channel: Annotated[str | int | None, Flag("NAME", "Its channel: can0, /dev/ttyACM0, PCAN_USBBUS1, ...")]
    bitrate: Annotated[int | None, Flag("N", "Bit rate of the bus, in bit/s.", int)]
    bus_options: Annotated[
        Mapping[str, Any] | None,
        Flag(
            "KEY=VALUE",
            "A further python-can option, such as data_bitrate=2000000.",
            REPEATED,
            _bus_options,
            "bus-option",
        ),
    ]
    buses: Annotated[
        Mapping[str, str | Mapping[str, Any]] | None,
        Flag(
            "NAME=ADAPTER",
            "Repeatable, for a map with several buses: private=socketcan:can1,bitrate=500000.",
            REPEATED,
            functools.partial(_once_each, "bus", "private=socketcan:can1"),
            "bus",
        ),
    ]


class WiringOptions(BusOptions, LayoutOptions):
    pass


class EcuOptions(LayoutOptions, total=False):
    controller: Annotated[
        Any,
        Flag(
            "NAME|FILE",
            "reference, classic, none, external, or your file. Default: reference, or external on hardware.",
        ),
    ]


class RigOptions(BusOptions, EcuOptions, total=False):
    a2l: Annotated[
        File | None, Flag("FILE", "The ECU's A2L file, to calibrate and measure it over XCP.", Path)
    ]
    clock: Annotated[
        str,
        Flag(
            "realtime|lockstep",
            "Wall clock, or simulated and repeatable. Default: realtime for `hil run` and on hardware.",
        ),
    ]
    slowdown: Annotated[float | None, Flag("FACTOR", "Slows the clock: at 10, a tick takes 10 ms.", float)]
    ready_timeout: Annotated[
        float | None, Flag("SECONDS", "How long an ECU may take to start. Default: 5.", float)
    ]
    timing_budget: Annotated[
        str | Mapping[str, float] | None,
        Flag("NAME|LIMITS", "default, strict, or limits: missed_percent=1,longest_miss_run=5.", str, _budget),
    ]


class ScenarioOptions(TypedDict, total=False):
    vehicle: Annotated[File | None, Flag("NAME|FILE", "A preset or a vehicle file.")]
    tire: Annotated[File | None, Flag("NAME|FILE", "default, a .tir file or a .toml file.")]
    parameters: Annotated[
        File | Mapping[str, float] | None,
        Flag("FILE", "The controller's parameters, as `hil tune` writes them.", Path),
    ]
    set: Annotated[
        Mapping[str, Any] | None,
        Flag(
            "KEY=VALUE", "Repeatable: speed_kph=120, road=snow, vehicle.mass_kg=1800.", REPEATED, changes_of
        ),
    ]
    seed: Annotated[int | None, Flag("N", "Seeds sensor noise and bias, and random draws. Default: 0.", int)]
    out: Annotated[File | None, Flag("DIR", "A new folder for the results. Default: one under runs/.", Path)]


class RecordedOptions(ScenarioOptions, RigOptions, total=False):
    duration: Annotated[float | None, Flag("SECONDS", "The maximum duration of a run.", float)]
    log: Annotated[bool, Flag(None, "Keep only the summary.", bool, lambda no_log: not no_log, "no-log")]


class RunOptions(RecordedOptions, total=False):
    inputs: Annotated[File | None, Flag("FILE", "A bus log, or the driver's inputs, for replay.", Path)]
    live: Annotated[
        bool | Callable[[str], object],
        Flag(None, "Serve a page that shows the run, and lets you drive by hand.", bool),
    ]
    faults: Sequence[Any]


class BatchOptions(ScenarioOptions, EcuOptions, total=False):
    grid: Annotated[
        Mapping[str, Any] | None,
        Flag(
            "KEY=VALUES",
            "Repeatable, with the keys of --set: road=dry,wet,snow or speed_kph=LOW:HIGH:COUNT.",
            REPEATED,
            functools.partial(_once_each, "grid", "road=dry,wet"),
        ),
    ]
    random: Annotated[
        Mapping[str, Any] | None,
        Flag(
            "KEY=SPREAD",
            "Repeatable: speed_kph=40:120 (uniform), road.peak_mu=0.8+-0.05 (normal) or road=dry,wet.",
            REPEATED,
            functools.partial(_once_each, "random", "road=dry,wet"),
        ),
    ]
    samples: Annotated[
        int | None,
        Flag("N", "Runs at each grid point. Default: 1, or 1000 in a sweep with --random.", int),
    ]
    metric: Annotated[
        str | None, Flag("NAME", "The metric to rank or tune by. Default: the first one listed.")
    ]
    jobs: Annotated[int, Flag("N", "Processes, in lockstep. Default: one for each core.", int)]
    scheduler: Annotated[str | None, Flag("ADDRESS", "Run on this Dask scheduler, such as tcp://HOST:8786.")]


class SweepOptions(BatchOptions, RigOptions):
    pass


def flags_of(table: type) -> dict[str, Flag]:
    hints = table.__annotations__.items()
    return {keyword: hint.__metadata__[0] for keyword, hint in hints if hasattr(hint, "__metadata__")}


def parsed(flags: Mapping[str, Flag], typed: Mapping[str, Any]) -> dict[str, Any]:
    """The keywords for the flags that were typed."""
    return {key: flag.parse(typed[key]) for key, flag in flags.items() if typed[key] is not None}


def part(table: type, options: Mapping[str, Any]) -> dict[str, Any]:
    return {keyword: value for keyword, value in options.items() if keyword in table.__annotations__}


def check_keywords(table: type, options: Mapping[str, Any]) -> None:
    """Python does not hold `**options` to their table."""
    from hil.settings import suggest

    for keyword in options.keys() - table.__annotations__.keys():
        raise InputError(f"{keyword}: there is no such option. {suggest(keyword, table.__annotations__)}")
