"""Which signal of a logger's file is which quantity, and in which unit."""

import difflib
import re
from collections.abc import Iterator, Sequence

from hil.errors import InputError
from hil.scenarios.drive_logs.file import LoggedSignal
from hil.scenarios.drive_quantities import INPUTS, NONE, OUTPUTS, QUANTITIES, TIME, ColumnChoice
from hil.settings import nearest
from hil.tables import normalised
from hil.tables.header import CLOCK_DIGITS
from hil.units import column_unit, factor, named_unit, split_unit

TREAD = "m/s"  # a wheel speed may be in this, in place of rad/s

_NO_INPUT = re.compile(
    "temp|switch|sw$|light|lamp|bias|balance|stat(e|us)|wear|trigger|fluid|park|handbrake|error|fault"
    "|rate|speed|steer[a-z]*torque"
)
_NO_SPEED = re.compile("wind|air|limit|target|set|vert|climb|lat|err|accuracy|max|min|^vy|^vz|y$|z$")
_PEDAL_UNITS = {"", "%", "mm", "v", "volts"}


def scale_of(key: str, unit: str) -> tuple[str, float] | None:
    """The unit that the quantity is then in, and how many of `unit` make one of that."""
    if key == TIME and unit.lower().startswith(CLOCK_DIGITS):
        return "s", 1.0
    return next(((each, size) for each in _symbols(key) if unit and (size := factor(each, unit))), None)


def _symbols(key: str) -> list[str]:
    return [QUANTITIES[key].unit, *[TREAD] * key.startswith("wheel_speed")]


def unit_of(key: str, signal: LoggedSignal) -> str:
    try:
        return column_unit(normalised(_own_name(signal.label)), signal.unit, *_symbols(key))
    except ValueError as error:
        raise InputError(f"{signal} has two units. {remedy(key, signal.label)}") from error


def remedy(key: str, label: str = "NAME", unit: str = "") -> str:
    """`unit` is the column's own, which the user need not repeat."""
    example = f'--set "columns.{key}={label}'
    example += '"' if scale_of(key, unit) else f' [UNIT]", with a unit such as {QUANTITIES[key].unit}'
    return f"Give {example}{'' if key == TIME else f', or columns.{key}={NONE}'}."


def chosen(key: str, choice: ColumnChoice, signals: Sequence[LoggedSignal]) -> LoggedSignal | None:
    """Two outputs that fit equally well are two sensors, so the first will do. An input must be clear."""
    found = _named(key, choice.name, signals) if choice.name else _by_usual_name(key, signals)
    if found[1:] and (choice.name or key not in OUTPUTS):
        labels = [signal.label for signal in found]
        if len(set(map(normalised, labels))) == 1:
            labels = [f"{label}#{number}" for number, label in enumerate(labels, 1)]
        raise InputError(f"{key} could be {' or '.join(labels[:8])}. {remedy(key, labels[0], found[0].unit)}")
    return next(iter(found), None)


def repeated_clocks(signals: Sequence[LoggedSignal]) -> list[LoggedSignal]:
    """The columns of time, if the table begins with one and has more of the same name and unit."""
    twins = [signal for signal in signals if signal[:2] == signals[0][:2]]
    return twins if twins[1:] and _by_usual_name(TIME, twins) else []


def resembling(key: str, signals: Sequence[LoggedSignal]) -> list[LoggedSignal]:
    """Those that may be meant as that input."""
    quantity = INPUTS[key]

    def resembles(signal: LoggedSignal) -> bool:
        name, unit = _squashed(signal.label), signal.unit.lower().strip("-")
        stem = _squashed(split_unit(normalised(signal.label))[0])
        close = difflib.get_close_matches(stem, map(_squashed, INPUTS), 1, 0.8)
        is_alike = (
            close == [_squashed(key)] if close else quantity.resembles and re.search(quantity.resembles, name)
        )
        could_be = unit in _PEDAL_UNITS or scale_of(key, unit) or not _is_known(unit)
        return bool(is_alike and could_be and not _NO_INPUT.search(name))

    return list(filter(resembles, signals))


def resembling_speed(signals: Sequence[LoggedSignal]) -> list[LoggedSignal]:
    """Those that are some speed by their unit, and that may be the car's by their name."""
    return [
        signal
        for signal in signals
        if scale_of("speed", signal.unit) and not _NO_SPEED.search(_squashed(signal.label).replace("ity", ""))
    ]


def _is_known(unit: str) -> bool:
    return any(
        factor(symbol, unit) for symbol in ("s", "m", "m/s", "m/s^2", "rad", "rad/s", "N", "Nm", "bar")
    )


def _named(key: str, name: str, signals: Sequence[LoggedSignal]) -> list[LoggedSignal]:
    """`NAME#2` is the second of that name."""
    label, number = re.findall(r"^(.*?)(?:#([1-9]\d?))?$", name, re.S)[0]
    found = (
        [signal for signal in signals if signal.label == name]
        or [signal for signal in signals if normalised(signal.label) == normalised(label)]
        or [signal for signal in signals if normalised(_own_name(signal.label)) == normalised(label)]
    )
    if number and found[1:]:
        found = found[int(number) - 1 : int(number)]
    if not found:
        labels = (signal.label for signal in signals)
        raise InputError(f"columns.{key}: there is no column {name}. {nearest(name, labels)}")
    return found


def _by_usual_name(key: str, signals: Sequence[LoggedSignal]) -> list[LoggedSignal]:
    """Our own name is first, unless it has a place. An output with a unit comes before one without."""
    usual, ranked = QUANTITIES[key].usual_names.split(), []
    patterns = usual if _squashed(key) in usual else [_squashed(key), *usual]
    for signal in signals:
        readings = list(_readings(key, signal.label))
        ranks = (
            n for n, each in enumerate(patterns) if any(re.fullmatch(each, stem) for stem, _ in readings)
        )
        if (rank := next(ranks, None)) is not None:
            has_unit = bool(scale_of(key, signal.unit) or readings[1:])
            ranked.append(((key not in INPUTS and not has_unit, rank), signal))
    if not ranked and key == TIME:
        return [signal for signal in signals[:1] if scale_of(key, signal.unit)]
    best = min((rank for rank, _ in ranked), default=None)
    return [signal for rank, signal in ranked if rank == best]


def _readings(key: str, label: str) -> Iterator[tuple[str, str]]:
    """The whole name, and then its stem if it ends in a unit of the quantity."""
    name = normalised(_own_name(label))
    yield name.replace("_", ""), ""
    for stem, unit in (named_unit(name, symbol) for symbol in _symbols(key)):
        if unit:
            yield stem.replace("_", ""), unit


def _own_name(label: str) -> str:
    """Without the bus and the message that a decoder puts in front, or a logger's mark on a duplicate."""
    return re.split(r"(?<=\w)(?:\.|::)(?=[A-Za-z])", re.sub(r" dup \d+$", "", label))[-1]


def _squashed(label: str) -> str:
    return normalised(_own_name(label)).replace("_", "")
