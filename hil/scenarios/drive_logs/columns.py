"""Which signal of a logger's file is which quantity, and in which unit."""

import difflib
import re
from collections.abc import Iterator, Sequence

from hil.bus.drafting.vocabulary import NO_AMOUNT, REQUEST, has, words_of
from hil.errors import InputError
from hil.scenarios.drive_logs.file import LoggedSignal
from hil.scenarios.drive_logs.names import (
    clues_of,
    has_foreign_message,
    is_foreign,
    label_words,
    split_label,
    unknown_words,
)
from hil.scenarios.drive_quantities import INPUTS, NONE, OUTPUTS, QUANTITIES, TIME, ColumnChoice
from hil.settings import nearest
from hil.tables import normalised
from hil.tables.header import CLOCK_DIGITS
from hil.units import column_unit, factor, named_unit, split_unit

TREAD = "m/s"  # a wheel speed may be in this, in place of rad/s

# Each pattern stands for one word.
_NO_INPUT = (
    rf"{NO_AMOUNT}|temp\w*|switch|sw|lights?|lamps?|bal|balance|state|wear|trigger|fluid|park\w*|error"
    r"|fault|rate|speed|vac\w*|offst"
)
_NO_SPEED = r"wind|air\w*|limit|target|set|vert\w*|climb|lat|lateral|err|error|accuracy|max|min|v?[yz]"
_ROAD_WHEEL = r"\b(steer ed|delta|road|t[iy]res?)\b"  # MoTeC's Steered Angle is one
_LIKELIEST = 4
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


def which_of(key: str, labels: Sequence[str]) -> str:
    """It favours none of them."""
    settings = " or ".join(f'--set "columns.{key}={label}"' for label in labels)
    return f"Name the right one: {settings}."


def chosen(key: str, choice: ColumnChoice, signals: Sequence[LoggedSignal]) -> list[LoggedSignal]:
    """Two outputs that fit equally well are two sensors. An input must be clear."""
    found = named(key, choice.name, signals) if choice.name else _by_usual_name(key, signals)
    if found[1:] and (choice.name or key not in OUTPUTS):
        labels = told_apart(found)
        raise InputError(f"{key} could be {' or '.join(labels[:8])}. {remedy(key, labels[0], found[0].unit)}")
    return found


def told_apart(signals: Sequence[LoggedSignal]) -> list[str]:
    """Their labels, as `named` takes them."""
    names = [normalised(signal.label) for signal in signals]
    return [
        signal.label + f"#{names[: place + 1].count(name)}" * (names.count(name) > 1)
        for place, (signal, name) in enumerate(zip(signals, names, strict=True))
    ]


def repeated_clocks(signals: Sequence[LoggedSignal]) -> list[LoggedSignal]:
    """The columns of time, if the table begins with one and has more of the same name and unit."""
    twins = [signal for signal in signals if signal[:2] == signals[0][:2]]
    return twins if twins[1:] and _by_usual_name(TIME, twins) else []


def resembling(key: str, signals: Sequence[LoggedSignal]) -> list[LoggedSignal]:
    """Those that may be meant as that input, the likeliest first."""
    pattern, needed = INPUTS[key].resembles, clues_of(key).needed

    def resembles(signal: LoggedSignal) -> bool:
        words, unit = label_words(signal.label)[1], signal.unit.lower().strip("-")
        stem = _squashed(split_unit(normalised(_own_name(signal.label)))[0])
        if close := difflib.get_close_matches(stem, map(_squashed, INPUTS), 1, 0.8):
            is_alike = close == [_squashed(key)]
        else:
            is_alike = bool(pattern and re.search(rf"\b({pattern})\b", " ".join(words)))
            is_alike |= bool(needed) and has(words, needed[-1]) and _has_clues(key, signal)
        could_be = unit in _PEDAL_UNITS or scale_of(key, unit) or not _is_known(unit)
        is_other = has(words, _NO_INPUT) or re.search("handbrake|steer.*torque", "".join(words))
        return bool(is_alike and could_be and not is_other)

    return _ranked(key, list(filter(resembles, signals)))


def resembling_speed(signals: Sequence[LoggedSignal]) -> list[LoggedSignal]:
    """Those that are some speed by their unit, and that may be the car's by their name."""
    speeds = [signal for signal in signals if scale_of("speed", signal.unit)]
    return _ranked("speed", [each for each in speeds if not has(words_of(each.label), _NO_SPEED)])


def offer(key: str, alike: Sequence[LoggedSignal]) -> str:
    """Why a missing quantity stops the run. The remedy has the likeliest column."""
    best, names, channel = alike[0], listed(alike, _LIKELIEST), QUANTITIES[key].channel
    if alike[_LIKELIEST:] and not _has_unit(key, best):
        return f"{len(alike)} columns have a name like {channel}, but none has such a unit. {remedy(key)}"
    how = if_own(key, best) if _is_doubted(key, best) else remedy(key, best.label, best.unit)
    if key not in INPUTS:
        return f"{names} may be the car's speed. {how}"
    if key == "steering_wheel" and re.search(_ROAD_WHEEL, " ".join(words_of(best.label))):
        how = remedy(key, best.label, best.unit)
        how += f" It looks like a road wheel's angle, so also give the steering ratio as columns.{key}.gain."
    return f"{names}: not the name of an input. Did you mean {channel}? {how}"


def if_own(key: str, signal: LoggedSignal) -> str:
    """For a signal that is not taken because of a word in its name."""
    return (
        f"By its name, {signal.label} may be a command, or belong to something else. "
        f"Check that it measures this car. {remedy(key, signal.label, signal.unit)}"
    )


def passed_over(key: str, signals: Sequence[LoggedSignal]) -> list[LoggedSignal]:
    """Those that would have a usual name, but for their message."""
    foreign = (signal for signal in signals if has_foreign_message(key, signal.label))
    return [each for each in foreign if usually_named(key, [each._replace(label=_own_name(each.label))])]


def listed(signals: Sequence[LoggedSignal], most: int = 12) -> str:
    more = len(signals) - most
    return ", ".join(signal.label for signal in signals[:most]) + f" and {more} more" * (more > 0)


def _ranked(key: str, signals: Sequence[LoggedSignal]) -> list[LoggedSignal]:
    """If some have a unit of the quantity, only those."""

    def rank(signal: LoggedSignal) -> tuple[int, ...]:
        message, words = label_words(signal.label)
        unknown = len(unknown_words(key, words)), len(unknown_words(key, message))
        is_wrong_kind = has(message + words, REQUEST) != ("torque" in key)
        return not _has_clues(key, signal), _is_doubted(key, signal), is_wrong_kind, *unknown

    return sorted([signal for signal in signals if _has_unit(key, signal)] or signals, key=rank)


def _has_clues(key: str, signal: LoggedSignal) -> bool:
    return all(has(words_of(signal.label), clue) for clue in clues_of(key).needed)


def _has_unit(key: str, signal: LoggedSignal) -> bool:
    return bool(scale_of(key, signal.unit) or list(_readings(key, signal.label))[1:])


def _is_doubted(key: str, signal: LoggedSignal) -> bool:
    words = label_words(signal.label)[1]
    return has_foreign_message(key, signal.label) or is_foreign(key, words) or has(words, "rel|relative")


def _is_known(unit: str) -> bool:
    return any(
        factor(symbol, unit) for symbol in ("s", "m", "m/s", "m/s^2", "rad", "rad/s", "N", "Nm", "bar")
    )


def named(key: str, name: str, signals: Sequence[LoggedSignal]) -> list[LoggedSignal]:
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


def usually_named(key: str, signals: Sequence[LoggedSignal]) -> dict[LoggedSignal, tuple[bool, int]]:
    """By rank: our own name first, unless it has a place, and an output with a unit before one without."""
    usual, ranked = QUANTITIES[key].usual_names.split(), {}
    patterns = usual if _squashed(key) in usual else [_squashed(key), *usual]
    for signal in signals:
        readings = list(_readings(key, signal.label))
        ranks = (
            n for n, each in enumerate(patterns) if any(re.fullmatch(each, stem) for stem, _ in readings)
        )
        if (rank := next(ranks, None)) is not None and not has_foreign_message(key, signal.label):
            ranked[signal] = key not in INPUTS and not _has_unit(key, signal), rank
    return dict(sorted(ranked.items(), key=lambda item: item[1]))


def _by_usual_name(key: str, signals: Sequence[LoggedSignal]) -> list[LoggedSignal]:
    if not (ranks := usually_named(key, signals)) and key == TIME:
        return [signal for signal in signals[:1] if scale_of(key, signal.unit)]
    return [signal for signal, rank in ranks.items() if rank == min(ranks.values())]


def _readings(key: str, label: str) -> Iterator[tuple[str, str]]:
    """The whole name, and then its stem if it ends in a unit of the quantity."""
    name = normalised(_own_name(label))
    yield name.replace("_", ""), ""
    for stem, unit in (named_unit(name, symbol) for symbol in _symbols(key)):
        if unit:
            yield stem.replace("_", ""), unit


def _own_name(label: str) -> str:
    return split_label(label)[1]


def _squashed(label: str) -> str:
    return normalised(_own_name(label)).replace("_", "")
