"""The exported car's inputs and outputs. They have the names of the record's channels."""

import math
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from hil.ecu.node import NO_PRESSURE_LIMIT_BAR, NO_TORQUE_LIMIT_NM
from hil.jit.pointers import WORD
from hil.plant_fmu.machine_code import Car
from hil.quantities import CHANNELS, COMMANDS, WHEELS, Kind, Quantity
from hil.scenarios.scenario import SCRIPTED

SWITCHED_ON = 0.5
# For each unit: its name in FMI, and its definition.
UNITS = {
    "m": ("m", {"m": 1}),
    "cm^3": ("cm3", {"m": 3, "factor": 1e-6}),
    "m/s": ("m/s", {"m": 1, "s": -1}),
    "m/s^2": ("m/s2", {"m": 1, "s": -2}),
    "rad": ("rad", {"rad": 1}),
    "rad/s": ("rad/s", {"rad": 1, "s": -1}),
    "N": ("N", {"kg": 1, "m": 1, "s": -2}),
    "Nm": ("N.m", {"kg": 1, "m": 2, "s": -2}),
    "bar": ("bar", {"kg": 1, "m": -1, "s": -2, "factor": 1e5}),
    "degC": ("degC", {"K": 1, "offset": 273.15}),
}
_BY_WIRE = ("brake_pressure", "brake_pressure_limit", "brake_torque")
_DRIVE = ("wheel_torque", "drive_torque", "drive_torque_limit")
_LIMITS = {"brake_pressure_limit": NO_PRESSURE_LIMIT_BAR, "drive_torque_limit": NO_TORQUE_LIMIT_NM}
_MOST_COMMANDED = 1e6  # beyond any actuator


class Variable(NamedTuple):
    name: str
    meaning: str
    unit: str
    address: int
    is_input: bool = False
    start: float = 0
    low: float = -_MOST_COMMANDED
    high: float = _MOST_COMMANDED
    copies: int = 1  # an input that stands for all four wheels fills four words


def variables_of(car: Car, parts: Sequence[str]) -> list[Variable]:
    signals = car.signals
    outputs = [signals.truth, *(getattr(signals, part) for part in parts), signals.sensors]
    return [
        *_controls(car),
        *_commands(car),
        *(
            _variable(quantity, group.address)
            for group in outputs
            for quantity in CHANNELS.values()
            if isinstance(group, quantity.group) and quantity.channel != "time_s"
        ),
    ]


def _variable(quantity: Quantity, group_address: int) -> Variable:
    unit = UNITS[quantity.unit][0] if quantity.unit else ""
    return Variable(quantity.channel, quantity.meaning, unit, group_address + WORD * quantity.index)


def _controls(car: Car) -> Iterator[Variable]:
    for key, (channel, low, high) in SCRIPTED.items():
        scale = math.radians(1) if key.endswith("_deg") else 1
        variable = _variable(CHANNELS[channel], car.plant.controls.address)
        yield variable._replace(is_input=True, low=low * scale, high=high * scale)


def _commands(car: Car) -> Iterator[Variable]:
    """A host writes 0 to an unconnected input, so a command that overrides the driver has a switch.

    The switch is the command's stamp: the plant obeys a command whose stamp is at least `SWITCHED_ON`.
    """
    timed, has_valves = car.plant.timed, car.plant.brakes.has_valves
    for stem in _DRIVE if has_valves else (*_BY_WIRE, *_DRIVE):
        quantities = [COMMANDS[stem]] if stem in COMMANDS else [COMMANDS[f"{stem}_{w}"] for w in WHEELS]
        stamp = timed.stamps.address + WORD * quantities[0].index
        meaning = f"1 to obey command_{stem}, 0 to follow the driver"
        yield Variable(f"use_{stem}", meaning, "", stamp, True, low=0, high=1, copies=len(quantities))
        for quantity in quantities:
            variable = _variable(quantity, timed.commands.address)
            yield variable._replace(is_input=True, start=_LIMITS.get(stem, 0))
    for quantity in COMMANDS.values():  # at 0 these rest, so they need no switch
        if (has_valves and quantity.kind == Kind.DUTY) or quantity.name == "drag_control_active":
            yield _variable(quantity, timed.commands.address)._replace(is_input=True, low=0, high=1)
