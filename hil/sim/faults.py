"""Faults of sensors, frames and brakes, switched on by time or by a condition."""

import math
from typing import Literal, Self

from pydantic import Field, field_validator, model_validator

from hil.bus import message as frames
from hil.bus.layout import Layout
from hil.bus.message import MAX_DELAY_TICKS
from hil.bus.port import Port, set_message_fault
from hil.errors import InputError
from hil.jit import Lanes, Struct, Table, kernel, maximum, minimum, splat
from hil.plant.brakes import Brakes
from hil.plant.sensors import Sensing, noise
from hil.quantities import SENSORS, TICK_S, WHEELS, Signals
from hil.settings import Settings, suggest
from hil.sim.conditions import Condition, ConditionText, build_condition, holds

STUCK, OFFSET, NOISY, REVERSED, ZERO, FRAME, MISSING_TOOTH, STUCK_INLET, STUCK_OUTLET, LOST_CIRCUIT, FADE = (
    range(11)
)
SENSOR_KINDS = {"stuck": STUCK, "offset": OFFSET, "noisy": NOISY, "reversed": REVERSED, "silent": ZERO}
FRAME_KINDS = {
    "dropped": frames.DROPPED,
    "delayed": frames.DELAYED,
    "wrong_checksum": frames.WRONG_CHECKSUM,
    "frozen_counter": frames.FROZEN_COUNTER,
    "invalid_value": frames.INVALID_VALUE,
}
WHEEL_KINDS = {
    "missing_tooth": MISSING_TOOTH,
    "stuck_inlet": STUCK_INLET,
    "stuck_outlet": STUCK_OUTLET,
    "lost_circuit": LOST_CIRCUIT,
    "fade": FADE,
}
WHEEL_SETS = {
    **{wheel: (wheel,) for wheel in WHEELS},
    "front": ("fl", "fr"),
    "rear": ("rl", "rr"),
    "circuit_1": ("fl", "rr"),
    "circuit_2": ("fr", "rl"),
    "all": WHEELS,
}
_AMOUNTS = {
    "offset": (-math.inf, math.inf, "the offset, in the quantity's unit"),
    "noisy": (0, math.inf, "the RMS noise, in the quantity's unit"),
    "delayed": (1, MAX_DELAY_TICKS, f"the delay, from 1 to {MAX_DELAY_TICKS} ms"),
    "fade": (0, 1, "the share of pad friction that is lost, from 0 to 1"),
}


class Fault(Settings):
    """It starts at `at_s` or, with `when`, the first time from then on that the condition holds."""

    kind: Literal[
        "stuck", "offset", "noisy", "reversed", "silent", "missing_tooth",
        "dropped", "delayed", "wrong_checksum", "frozen_counter", "invalid_value",
        "stuck_inlet", "stuck_outlet", "lost_circuit", "fade",
    ]  # fmt: skip
    target: str
    amount: float | None = None
    at_s: float = Field(0, ge=0)
    when: ConditionText | None = None
    for_s: float | None = Field(None, gt=0)

    @field_validator("kind", mode="before")
    @classmethod
    def _however_spelt(cls, kind: object) -> object:
        return kind.lower().replace("-", "_").replace(" ", "_") if isinstance(kind, str) else kind

    @model_validator(mode="after")
    def _fits_its_kind(self) -> Self:
        targets = SENSORS if self.kind in SENSOR_KINDS else WHEEL_SETS
        if self.kind not in FRAME_KINDS and self.target.lower() not in targets:
            raise ValueError(f"{self.target} is no target for {self.kind}. {suggest(self.target, targets)}")
        if self.kind in _AMOUNTS:
            low, high, meaning = _AMOUNTS[self.kind]
            if self.amount is None or not low <= self.amount <= high:
                raise ValueError(f"{self.kind} needs an amount: {meaning}")
        elif self.amount is not None and self.kind != "stuck":
            raise ValueError(f"{self.kind} takes no amount. Leave it out")
        return self


class Injector(Struct):
    effect: int
    index: int  # a column of `Signals.values`, or a message
    frame_fault: int
    wheels: Lanes  # 1 for each wheel that it strikes
    amount: float  # NaN for a sensor that sticks where it is
    at_s: float
    when: Condition
    for_s: float

    started_s: float  # infinite until then
    active: bool


def build_injector(fault: Fault, layout: Layout) -> Injector:
    injector = Injector(
        amount=math.nan if fault.amount is None else fault.amount,
        at_s=fault.at_s,
        when=build_condition(fault.when, otherwise=True),
        for_s=fault.for_s or math.inf,
        started_s=math.inf,
    )
    target = fault.target.lower()
    # A wheel sensor without pulses reads zero. Any other is a node on the bus, which falls silent.
    falls_silent = fault.kind == "silent" and not SENSORS[target].wheel
    if fault.kind in FRAME_KINDS or falls_silent:
        injector.effect, injector.frame_fault = FRAME, FRAME_KINDS.get(fault.kind, frames.DROPPED)
        injector.index, switch = layout.fault_target(
            target if falls_silent else fault.target, injector.frame_fault
        )
        injector.amount = round(fault.amount or switch)
    elif fault.kind in SENSOR_KINDS:
        layout.fault_target(target, frames.DROPPED)  # a sensor that the ECU never sees would prove nothing
        if fault.kind == "reversed" and layout.sends_only_magnitude(target):
            raise InputError(
                f"{layout.files[1]}: {target} goes without its sign, so no ECU could see it reversed. "
                "Map a sign for it, or leave that fault out."
            )
        injector.effect, injector.index = SENSOR_KINDS[fault.kind], SENSORS[target].column
    else:
        injector.effect = WHEEL_KINDS[fault.kind]
        injector.wheels = [wheel in WHEEL_SETS[target] for wheel in WHEELS]  # type: ignore[assignment]
    return injector


@kernel
def inject(
    injectors: Table[Injector], signals: Signals, sensing: Sensing, brakes: Brakes, port: Port
) -> None:
    """Call it once the sensors have been read. Hardware faults then act from the next step."""
    time_s, values = signals.truth.time_s, signals.values
    signals.health.faults_active = 0.0
    sensing.tooth_missing = splat(0.0)
    brakes.inlet_works = brakes.outlet_works = brakes.line_holds = brakes.pad_friction = splat(1.0)
    for fault in injectors:
        if fault.started_s > time_s >= fault.at_s and holds(fault.when, values):
            fault.started_s = time_s
        active = fault.started_s <= time_s < fault.started_s + fault.for_s - TICK_S / 2
        if fault.effect == FRAME and (active or fault.active):
            amount = int(fault.amount)
            if fault.frame_fault == frames.INVALID_VALUE:  # several may strike one message
                others = port.messages[fault.index].invalid_slots & ~amount
                amount = others | amount if active else others
            elif not active:
                amount = 0
            set_message_fault(port, fault.index, fault.frame_fault, amount)
        fault.active = active
        if active:
            signals.health.faults_active += 1.0
            if fault.effect < FRAME:
                values[fault.index] = _misread(fault, values[fault.index], sensing)
            elif fault.effect > FRAME:
                _damage(fault, sensing, brakes)


@kernel
def _misread(fault: Injector, reading: float, sensing: Sensing) -> float:
    if fault.effect == STUCK:
        if math.isnan(fault.amount):
            fault.amount = reading
        return fault.amount
    if fault.effect == OFFSET:
        return reading + fault.amount
    if fault.effect == NOISY:
        even = noise(sensing)
        return reading + fault.amount * (even[0] + even[1] + even[2])  # three of them have unit variance
    return -reading if fault.effect == REVERSED else 0.0


@kernel
def _damage(fault: Injector, sensing: Sensing, brakes: Brakes) -> None:
    spared = 1.0 - fault.wheels
    if fault.effect == MISSING_TOOTH:
        sensing.tooth_missing = maximum(sensing.tooth_missing, fault.wheels)
    elif fault.effect == STUCK_INLET:
        brakes.inlet_works = minimum(brakes.inlet_works, spared)
    elif fault.effect == STUCK_OUTLET:
        brakes.outlet_works = minimum(brakes.outlet_works, spared)
    elif fault.effect == LOST_CIRCUIT:
        brakes.line_holds = minimum(brakes.line_holds, spared)
    else:
        brakes.pad_friction = brakes.pad_friction * (1.0 - fault.amount * fault.wheels)
