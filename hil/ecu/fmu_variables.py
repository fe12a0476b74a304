"""Finds what an FMU's variables stand for: the bench's quantities, calibration values and variant coding."""

import itertools
import logging
import math
import re
from collections.abc import Iterator, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from hil import units
from hil.ecu.controller import MAX_MEASUREMENTS, FurtherSignals, Measurement
from hil.ecu.interface import CODING, FIRST_READ, FIRST_WRITE, INPUTS, OUTPUTS, Parameter
from hil.errors import InputError
from hil.quantities import WHEELS
from hil.settings import suggest

UNBOUNDED = 1e30  # tools write a type's largest value for "no bound"
_NOT_NUMBERS = ("String", "Binary", "Clock")
_SUBSCRIPT = re.compile(r"\[(?:1, ?)?(\d{1,9})(?:, ?1)?\]$")  # Simulink also writes [1,3] and [3,1]


class Slot(NamedTuple):
    """What a name means: a place among the controller's inputs or outputs."""

    field: str  # of that record; an age is age_s.<field>
    name: str  # as in a signal map
    first: int
    size: int
    per_wheel: bool
    unit: str
    unit_in_name: bool


class FmuPort(NamedTuple):
    variable: Any
    slot: Slot
    factor: float  # how many of the variable's unit make one of the bench's
    through_radius: bool  # a wheel speed as the speed of the tread


class Setting(NamedTuple):
    """A parameter of the FMU, with an entry for each of its elements."""

    variable: Any
    entries: dict[str, Parameter]
    factor: float = 1.0


def _plain(name: str) -> str:
    return re.sub(r"[^a-z0-9]", "", name.lower())


def _slots(record: np.dtype[Any], prefix: str, age: str = "", start: int = 0) -> Iterator[tuple[str, Slot]]:
    for field, (kind, offset, *_) in (record.fields or {}).items():
        first = start + offset // 8
        if kind.names:
            yield from _slots(kind, "", f"{field}.", first)
            continue
        stem, unit = units.split_unit(field)
        unit, suffix = "s" if age else unit, field.removeprefix(stem)
        places = {"": (first, kind.itemsize // 8)}
        places |= {f"_{wheel}": (first + n, 1) for n, wheel in enumerate(WHEELS) if kind.shape}
        for wheel, place in places.items():
            bare = Slot(
                age + field, age + stem + wheel, *place, bool(kind.shape), unit, unit_in_name=bool(age)
            )
            full = bare._replace(unit_in_name=bool(unit))
            spellings = {stem + wheel: bare, field + wheel: full, stem + wheel + suffix: full}
            for (spelling, slot), before in itertools.product(spellings.items(), ("", prefix)):
                yield _plain(age + before + spelling), slot


_NAMES = {"input": dict(_slots(INPUTS, "sensor")), "output": dict(_slots(OUTPUTS, "command"))}
_CODING = {_plain(spelling): name for name in CODING for spelling in (name, units.split_unit(name)[0])}


def ports_of(variables: Sequence[Any], causality: str) -> tuple[list[FmuPort], list[Any]]:
    """The ports for quantities, and the variables that are left: further signals, and outputs of its own."""
    names, ports, unknown = _NAMES[causality], [], []
    variables = [variable for variable in variables if variable.causality == causality]
    from_zero = {variable.name[:-3] for variable in variables if variable.name.endswith("[0]")}
    taken: dict[int, str] = {}
    for variable in variables:
        if not (slot := _look_up(_SUBSCRIPT.sub("", variable.name), names)):
            unknown.append(variable)
            continue
        slot = _element(variable, slot, from_zero)
        for index in range(slot.first, slot.first + slot.size):
            if (other := taken.setdefault(index, variable.name)) != variable.name:
                raise InputError(f"{other} and {variable.name} both stand for {slot.name}. Rename one.")
        ports.append(_port(variable, slot))

    further = [each for each in unknown if not each.shape and each.type not in _NOT_NUMBERS]
    further = (
        [each for each in further if _signal(each)] if causality == "input" else further[:MAX_MEASUREMENTS]
    )
    left = [each.name for each in unknown if each not in further or not _signal(each)]
    listed = ", ".join(left[:10]) + (", ..." if left[10:] else "")
    known = [slot.name for slot in names.values() if "." not in slot.name]
    remedy = suggest(left[0] if left else "", known)
    if causality == "input" and left:
        raise InputError(f"the bench has no signal for input {listed}. Rename or remove it. {remedy}")
    if causality == "output" and not (ports or any(map(_signal, further))):
        raise InputError(f"none of its outputs ({listed}) is a command. Rename them. {remedy}")
    if left:
        logging.getLogger("hil").warning(
            "These outputs of the FMU are not commands, so they can only be recorded: %s.", listed
        )
    return ports, further


def _signal(variable: Any) -> str:
    """MESSAGE.SIGNAL, if its name ends in that form."""
    return found[0] if (found := re.search(r"(\w+:)?\w+\.\w+$", variable.name.removeprefix("age_s."))) else ""


def further_ports(
    inputs: Sequence[Any], outputs: Sequence[Any]
) -> tuple[list[FmuPort], list[FmuPort], FurtherSignals]:
    """Each output is a measurement, and a signal too if the DBC has it."""
    reads = list(dict.fromkeys(map(_signal, inputs)))
    timed = [each.name.startswith("age_s.") for each in inputs]
    read_words = [
        FIRST_READ + 2 * reads.index(_signal(each)) + is_age
        for each, is_age in zip(inputs, timed, strict=True)
    ]
    written_words = range(FIRST_WRITE, FIRST_WRITE + len(outputs))
    measurements = {
        re.sub(r"\W+|^(?=\d)", "_", each.name).rstrip("_"): Measurement(
            8 * word, np.dtype(float), _unit(each)
        )
        for each, word in zip(outputs, written_words, strict=True)
    }
    valued = (each for each in (*inputs, *outputs) if _unit(each) and not each.name.startswith("age_s."))
    further = FurtherSignals(
        tuple(reads),
        tuple(map(_signal, outputs)),
        measurements,
        True,
        {_signal(each): _unit(each) for each in valued},
    )
    return list(map(_as_it_is, inputs, read_words)), list(map(_as_it_is, outputs, written_words)), further


def _as_it_is(variable: Any, word: int) -> FmuPort:
    return FmuPort(variable, Slot("", variable.name, word, 1, False, "", False), 1.0, through_radius=False)


def _unit(variable: Any) -> str:
    return (_attribute(variable, "unit") or "").strip()


def _look_up(name: str, names: Mapping[str, Any]) -> Any:
    """The members of a Simulink bus have the bus's name in front."""
    parts = name.split(".")[-3:]
    tails = (_plain("".join(parts[start:])) for start in range(len(parts)))
    return next((names[tail] for tail in tails if tail in names), None)


def _element(variable: Any, slot: Slot, from_zero: set[str]) -> Slot:
    """FMI 2 has no arrays, so tools write one variable for each element."""
    fits = True
    if subscript := _SUBSCRIPT.search(variable.name):
        index = int(subscript[1]) - (variable.name[: subscript.start()] not in from_zero)
        fits = 0 <= index < slot.size
    if not fits or math.prod(variable.shape) != (1 if subscript else slot.size):
        size = "four numbers: FL, FR, RL, RR" if slot.size > 1 else "one number"
        raise InputError(f"{variable.name} has the wrong size. {slot.name} is {size}.")
    if variable.type in _NOT_NUMBERS:
        raise InputError(f"{variable.name} is a {variable.type}. Make it a number.")
    return slot._replace(first=slot.first + index, size=1) if subscript else slot


def _port(variable: Any, slot: Slot) -> FmuPort:
    unit = _unit(variable)
    tread = units.factor("m/s", unit) if slot.field == "wheel_speed_radps" else None
    factor = tread or _factor(variable, slot.unit)
    if slot.unit_in_name and (tread or factor != 1):
        raise InputError(
            f'{variable.name} is named for {slot.unit} but its unit is "{unit}". Correct one of the two.'
        )
    return FmuPort(variable, slot, factor, through_radius=bool(tread))


def _factor(variable: Any, bench_unit: str) -> float:
    unit = _unit(variable)
    if unit in ("", "-") or (unit == "1" and not bench_unit):
        return 1.0
    if factor := units.factor(bench_unit, unit):
        return factor
    known = ", ".join(units.units_like(bench_unit))
    raise InputError(f'{variable.name} is in "{unit}", which does not fit it. Use one of {known}.')


def _attribute(variable: Any, name: str) -> Any:
    return getattr(variable, name) or getattr(variable.declaredType, name, None)


def settings_of(variables: Sequence[Any]) -> list[Setting]:
    """The parameters that have both bounds, and those that are named as variant coding."""
    settings, owners = [], dict[str, str]()
    for variable in variables:
        if variable.causality != "parameter" or variable.type in _NOT_NUMBERS:
            continue
        if not variable.shape and (name := _look_up(variable.name, _CODING)):
            factor = _factor(variable, units.split_unit(name)[1])
            settings.append(Setting(variable, {name: Parameter(0, 0, 0)}, factor))
        elif entries := _calibration(variable):
            for name in entries:
                if (other := owners.setdefault(name, variable.name)) != variable.name:
                    raise InputError(f"{other} and {variable.name} would both be {name}. Rename one.")
            settings.append(Setting(variable, entries))
    return settings


def _calibration(variable: Any) -> dict[str, Parameter]:
    bounds = [_attribute(variable, bound) or math.inf for bound in ("min", "max")]
    try:
        low, high = (0.0, 1.0) if variable.type == "Boolean" else map(float, bounds)
        starts = [float({"true": 1, "false": 0}.get(word, word)) for word in (variable.start or "").split()]
    except ValueError as error:
        raise InputError(f"{variable.name}: {error}. Correct its start, min and max.") from error
    if max(abs(low), abs(high)) >= UNBOUNDED or len(starts) != math.prod(variable.shape):
        return {}
    stem = re.sub(r"\W+", "_", variable.name).strip("_")  # a dot would be a level in --set
    names = [f"{stem}_{n + 1}" for n in range(len(starts))] if variable.shape else [stem]
    meaning = variable.description or ""
    return {name: Parameter(start, low, high, meaning) for name, start in zip(names, starts, strict=True)}
