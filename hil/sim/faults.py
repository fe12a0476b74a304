"""Faults of sensors, frames and brakes, switched on by time or by a condition."""

import math
from typing import Literal, Self

from pydantic import Field, field_validator, model_validator

from hil.bus import message as frames
from hil.bus.layout import Layout
from hil.bus.message import MAX_DELAY_TICKS, Distortion
from hil.bus.port import Port, distort, mend, set_message_fault
from hil.bus.signal_map import SENDABLE
from hil.channels import is_signal
from hil.errors import InputError
from hil.jit import Lanes, Struct, Table, kernel, maximum, splat
from hil.plant.brakes import Brakes
from hil.plant.damage import Damage, repair
from hil.plant.sensors import Sensing, noise
from hil.quantities import CHANNELS, SENSORS, TICK_S, WHEELS, Kind, Signals
from hil.settings import Settings, Value, suggest
from hil.sim.conditions import Condition, ConditionText, Find, build_condition, holds

STUCK, OFFSET, NOISY, REVERSED, ZERO, FRAME, INVALID = range(7)
MISSING_TOOTH, STUCK_INLET, STUCK_OUTLET, LOST_CIRCUIT, FADE = range(7, 12)
OPEN_INLET, OPEN_OUTLET, LEAK, DEAD_PUMP = range(12, 16)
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
    "open_inlet": OPEN_INLET,
    "open_outlet": OPEN_OUTLET,
    "leak": LEAK,
    "dead_pump": DEAD_PUMP,
}
WHEEL_SETS = {
    **{wheel: (wheel,) for wheel in WHEELS},
    "front": ("fl", "fr"),
    "rear": ("rl", "rr"),
    "circuit_1": ("fl", "rr"),
    "circuit_2": ("fr", "rl"),
    "all": WHEELS,
}
PUMPS = ("circuit_1", "circuit_2", "all")
MOST_LEAK_BAR_PER_S = 2000
_GAINS = {"stuck": 0, "offset": 1, "noisy": 1, "reversed": -1, "silent": 0}  # on the wire
_AMOUNTS = {
    "offset": (-math.inf, math.inf, "the offset, in the quantity's unit"),
    "noisy": (0, math.inf, "the RMS noise, in the quantity's unit"),
    "delayed": (1, MAX_DELAY_TICKS, f"the delay, from 1 to {MAX_DELAY_TICKS} ms"),
    "fade": (0, 1, "the share of pad friction that is lost, from 0 to 1"),
    "leak": (
        0,
        MOST_LEAK_BAR_PER_S,
        f"how fast a closed caliper loses pressure at 100 bar, up to {MOST_LEAK_BAR_PER_S} bar/s",
    ),
}


class Fault(Settings):
    """It starts at `at_s` or, with `when`, the first time from then on that the condition holds."""

    kind: Literal[
        "stuck", "offset", "noisy", "reversed", "silent", "missing_tooth",
        "dropped", "delayed", "wrong_checksum", "frozen_counter", "invalid_value",
        "stuck_inlet", "stuck_outlet", "lost_circuit", "fade",
        "open_inlet", "open_outlet", "leak", "dead_pump",
    ]  # fmt: skip
    target: str
    amount: Value | None = None
    at_s: float = Field(0, ge=0)
    when: ConditionText | None = None
    for_s: float | None = Field(None, gt=0)

    @field_validator("kind", mode="before")
    @classmethod
    def _however_spelt(cls, kind: object) -> object:
        return kind.lower().replace("-", "_").replace(" ", "_") if isinstance(kind, str) else kind

    @model_validator(mode="after")
    def _fits_its_kind(self) -> Self:
        targets = SENSORS if self.kind in SENSOR_KINDS else PUMPS if self.kind == "dead_pump" else WHEEL_SETS
        is_on_the_bus = self.kind in FRAME_KINDS or (self.kind in SENSOR_KINDS and is_signal(self.target))
        if not is_on_the_bus and self.target.lower() not in targets:
            raise ValueError(
                f"{self.target} is not a target for {self.kind}. {suggest(self.target, targets)}"
            )
        if self.kind in _AMOUNTS:
            low, high, meaning = _AMOUNTS[self.kind]
            if not isinstance(self.amount, float) or not low <= self.amount <= high:
                raise ValueError(f"{self.kind} needs an amount: {meaning}")
        elif self.amount is not None and self.kind != "stuck":
            raise ValueError(f"{self.kind} takes no amount. Leave it out")
        elif isinstance(self.amount, str) and not is_signal(self.target):
            raise ValueError(f"{self.target} has no value names. Give amount as a number")
        return self


class Injector(Struct):
    effect: int
    index: int  # a column of `Signals.values`
    frame_fault: int
    messages: Table[int]  # that have it
    distortions: Table[Distortion]
    on_the_wire: bool  # the first of them does the misreading
    wheels: Lanes  # 1 for each wheel that it strikes
    amount: float  # NaN for a sensor that sticks where it is
    at_s: float
    when: Condition
    for_s: float

    started_s: float  # infinite until then
    active: bool


def build_injector(fault: Fault, layout: Layout, find: Find) -> Injector:
    injector = Injector(
        amount=fault.amount if isinstance(fault.amount, float) else math.nan,
        at_s=fault.at_s,
        when=build_condition(fault.when, find, otherwise=True),
        for_s=fault.for_s or math.inf,
        started_s=math.inf,
    )
    signal = layout.channels.find(fault.target) if is_signal(fault.target) else None
    target = signal.name if signal else fault.target if fault.kind in FRAME_KINDS else fault.target.lower()
    quantity = CHANNELS.get(signal.carries) if signal else SENSORS.get(target)
    unsound, distortions = [quantity] if quantity else [], []
    # A wheel sensor without pulses reads zero. Any other is a node on the bus, which falls silent.
    falls_silent = fault.kind == "silent" and not (quantity and quantity.wheel)
    if fault.kind == "invalid_value":
        if signal and signal.steps and not layout.named[target].fault_values and not signal.carries:
            raise InputError(f"the DBC names no value of {target} as invalid. Use stuck, with an amount.")
        injector.effect = INVALID
        for message, numbers in layout.fault_targets(target, frames.INVALID_VALUE).items():
            distortions += [Distortion(message=message, number=n, invalid=True, gain=1) for n in numbers]
            unsound += [layout.bindings[n].quantity for n in numbers if not signal]
    elif fault.kind in FRAME_KINDS or falls_silent:
        injector.effect, injector.frame_fault = FRAME, FRAME_KINDS.get(fault.kind, frames.DROPPED)
        injector.messages = Table.of(int, list(layout.fault_targets(target, injector.frame_fault)))
        injector.amount = 1 if fault.amount is None else round(injector.amount)
        unsound = unsound if falls_silent else []
    elif fault.kind in SENSOR_KINDS:
        layout.check_shows(target, fault.kind == "reversed")
        injector.effect, injector.on_the_wire = SENSOR_KINDS[fault.kind], bool(signal)
        injector.index = (signal or SENSORS[target]).column
        if signal:
            distortions = [_distortion(layout, target, gain=_GAINS[fault.kind])]
        if signal and fault.kind == "stuck" and fault.amount is not None:
            injector.amount = signal.number(fault.amount)
            layout.named[target].check_fits(injector.amount, exactly=signal.steps)
    else:
        injector.effect = WHEEL_KINDS[fault.kind]
        injector.wheels = [wheel in WHEEL_SETS[target] for wheel in WHEELS]  # type: ignore[assignment]
        if injector.effect == MISSING_TOOTH:
            unsound = [q for q in layout.sent if q.wheel in WHEEL_SETS[target] and q.kind != Kind.AMOUNT]
            for sensor in unsound:
                layout.check_shows(sensor.name)
    distortions += [
        _distortion(layout, quality.signal.name, gain=0, bias=quality.if_faulty)
        for quality in layout.qualities
        if SENDABLE[quality.sensor] in unsound
    ]
    injector.distortions = Table.of(Distortion, distortions)
    return injector


def _distortion(layout: Layout, signal: str, gain: float, bias: float = 0) -> Distortion:
    return Distortion(
        message=layout.message_index(signal), number=layout.number(signal), gain=gain, bias=bias
    )


@kernel
def lift(injectors: Table[Injector], port: Port) -> None:
    """Takes the faults off the wire. `inject` puts back those that last."""
    for fault in injectors:
        if fault.active:
            for distortion in fault.distortions:
                mend(port, distortion)


@kernel
def inject(
    injectors: Table[Injector], signals: Signals, sensing: Sensing, brakes: Brakes, port: Port
) -> None:
    """Call it once the sensors have been read. Hardware faults then act from the next step."""
    time_s, values = signals.truth.time_s, signals.values
    signals.health.faults_active = 0.0
    sensing.tooth_missing = splat(0.0)
    repair(brakes.damage)
    has_ended = False
    for fault in injectors:
        if fault.started_s > time_s >= fault.at_s and holds(fault.when, values):
            fault.started_s = time_s
        active = fault.started_s <= time_s < fault.started_s + fault.for_s - TICK_S / 2
        if fault.effect == FRAME and (active or fault.active):
            _set_frame_fault(port, fault, active)
            has_ended |= not active
        fault.active = active
        if active:
            signals.health.faults_active += 1.0
            if fault.effect < FRAME:
                is_read = fault.effect == STUCK or not fault.on_the_wire
                misread = _misread(fault, values[fault.index] if is_read else 0.0, sensing)
                if fault.on_the_wire:
                    fault.distortions[0].bias = misread
                else:
                    values[fault.index] = misread
            elif fault.effect > INVALID:
                _damage(fault, sensing, brakes.damage)
            for distortion in fault.distortions:
                if not math.isnan(distortion.bias):  # a signal sticks only once it has come
                    distort(port, distortion)
    if has_ended:  # another may last on the same message, as one on its whole bus does
        for fault in injectors:
            if fault.effect == FRAME and fault.active:
                _set_frame_fault(port, fault, True)


@kernel
def _set_frame_fault(port: Port, fault: Injector, active: bool) -> None:
    for message in fault.messages:
        set_message_fault(port, message, fault.frame_fault, int(fault.amount) if active else 0)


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
        return reading + fault.amount * (even[0] + even[1] + even[2])  # the sum of three has unit variance
    return -reading if fault.effect == REVERSED else 0.0


@kernel
def _damage(fault: Injector, sensing: Sensing, damage: Damage) -> None:
    spared, damage.is_any = 1.0 - fault.wheels, True
    if fault.effect == MISSING_TOOTH:
        sensing.tooth_missing = maximum(sensing.tooth_missing, fault.wheels)
    elif fault.effect == STUCK_INLET:
        damage.inlet_works = damage.inlet_works * spared
    elif fault.effect == STUCK_OUTLET:
        damage.outlet_works = damage.outlet_works * spared
    elif fault.effect == LOST_CIRCUIT:
        damage.line_holds = damage.line_holds * spared
    elif fault.effect == FADE:
        damage.pad_friction = damage.pad_friction * (1.0 - fault.amount * fault.wheels)
    elif fault.effect == OPEN_INLET:
        damage.inlet_closes = damage.inlet_closes * spared
    elif fault.effect == OPEN_OUTLET:
        damage.outlet_closes = damage.outlet_closes * spared
    elif fault.effect == LEAK:
        damage.leak_bar_per_s = damage.leak_bar_per_s + fault.amount * fault.wheels
    else:
        damage.pump_works = damage.pump_works * spared
