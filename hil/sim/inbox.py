"""The tick's inbox of actions: from the live view's shared memory, from a test script, or again from a list.

Each control has one word, its wanted value. A word is written whole, so its writer needs no lock and can
never fill a queue. The tick notes the step at which it saw each change, and those notes repeat the run.
"""

import math

from hil.bus.frame import Frame
from hil.bus.message import DELAYED, Distortion, Message
from hil.bus.port import Port, distort, send_raw
from hil.jit import Struct, Table, kernel
from hil.plant.road import Area, Road
from hil.quantities import TICK_S, Signals
from hil.sim.actions import (
    ABANDONED,
    END,
    FIRST_FAULT,
    FIRST_SIGNAL,
    FRAME,
    IGNITION_KEY,
    PEDAL,
    RESET,
    ROAD,
    STEERING,
    THROTTLE,
    Action,
    Pulse,
)
from hil.sim.driver import HAND_RATE_RADPS, Driver
from hil.sim.faults import FADE, LEAK, NOISY, OFFSET, STUCK, Injector
from hil.sim.ring_buffer import RingBuffer
from hil.sim.ring_writer import write_row

PEDAL_RATE_BAR_PER_S = 1000.0
RESET_S = 0.02  # long enough for the monitors to see
REPORT_TICKS = 100
ABANDONED_TICKS = 3000


class LiveLink(Struct):
    """The tick's end of a live view."""

    pulse: Pulse
    shown: Table[int]  # which of the port's messages
    messages: Table[Message]  # copies of them, for their counts
    log: RingBuffer  # a row for each action
    row: Table[float]
    beats_seen: int
    silent_ticks: int


class Inbox(Struct):
    wanted: Table[float]  # for each control; NaN until it is touched
    applied: Table[float]
    switches: Table[Injector]  # one for each control from FIRST_FAULT on
    signals: Table[Distortion]  # one for each control from FIRST_SIGNAL on
    frames: Table[Frame]  # a ring of those that wait to be sent
    stored_frames: Table[Frame]  # those of the actions
    roads: Table[Area]
    nm_per_percent: float
    actions: Table[Action]  # to repeat
    is_scripted: bool
    is_live: bool
    link: LiveLink

    in_charge: bool  # the script does not end this run by itself, or has been overridden
    next_action: int
    frames_queued: int
    frames_sent: int
    pedal_bar: float
    steering_rad: float


@kernel
def take_actions(inbox: Inbox, signals: Signals, driver: Driver, road: Road, step: int) -> None:
    """Call it after the script, which it overrides. A control that has been touched never returns to it."""
    wanted, applied, controls = inbox.wanted, inbox.applied, signals.controls
    while inbox.next_action < len(inbox.actions) and inbox.actions[inbox.next_action].step <= step:
        action = inbox.actions[inbox.next_action]
        if action.control != FRAME:
            wanted[action.control] = action.value
        elif inbox.frames_queued - inbox.frames_sent < len(inbox.frames):
            inbox.frames[inbox.frames_queued % len(inbox.frames)] = inbox.stored_frames[int(action.value)]
            inbox.frames_queued += 1
        else:
            break
        inbox.next_action += 1
    if math.isnan(applied[PEDAL]):
        inbox.pedal_bar = controls.master_pressure_bar
    if math.isnan(applied[STEERING]):
        inbox.steering_rad = controls.steering_wheel_rad

    for control in range(len(wanted)):
        value = wanted[control]
        if value != applied[control] and not math.isnan(value):
            applied[control], inbox.in_charge = value, True
            if control >= FIRST_FAULT and not inbox.is_scripted:
                _switch(inbox.switches[control - FIRST_FAULT], value, signals.truth.time_s)
            elif control == ROAD:
                _resurface(road.base, inbox.roads[int(value)])
            elif control == PEDAL:
                driver.cruise.until_s = 0.0  # as the brake ends cruise control
            if inbox.is_live:
                row = inbox.link.row
                row[0], row[1], row[2] = float(step), float(control), value
                write_row(inbox.link.log, row)

    if not math.isnan(applied[PEDAL]):
        inbox.pedal_bar = _towards(inbox.pedal_bar, applied[PEDAL], PEDAL_RATE_BAR_PER_S)
        controls.master_pressure_bar = inbox.pedal_bar
    if not math.isnan(applied[STEERING]):
        inbox.steering_rad = _towards(
            inbox.steering_rad, applied[STEERING] * (math.pi / 180), HAND_RATE_RADPS
        )
        controls.steering_wheel_rad = inbox.steering_rad
    if not math.isnan(applied[THROTTLE]):
        controls.torque_request_nm = applied[THROTTLE] * inbox.nm_per_percent


@kernel
def set_ignition(inbox: Inbox, values: Table[float], column: int, on: float) -> None:
    if inbox.is_scripted and not math.isnan(inbox.applied[IGNITION_KEY]):
        values[column] = on if inbox.applied[IGNITION_KEY] else 0.0 if on else 1.0


@kernel
def was_just_reset(inbox: Inbox, time_s: float) -> bool:
    """The value of that control is the time at which the ECU agreed to a reset."""
    return inbox.is_scripted and time_s < inbox.applied[RESET] + RESET_S


@kernel
def set_signals(inbox: Inbox, port: Port) -> None:
    """Call it before the faults are injected, which then act on these values."""
    for index in range(len(inbox.signals)):
        signal = inbox.signals[index]
        signal.bias = inbox.applied[FIRST_SIGNAL + index]
        if not math.isnan(signal.bias):
            distort(port, signal)


@kernel
def send_frame(inbox: Inbox, port: Port) -> None:
    """One in each tick, for which a loaded bus still has room."""
    if inbox.frames_sent < inbox.frames_queued:
        inbox.frames_sent += send_raw(port, inbox.frames[inbox.frames_sent % len(inbox.frames)])


@kernel
def _towards(now: float, wanted: float, rate_per_s: float) -> float:
    return min(max(wanted, now - rate_per_s * TICK_S), now + rate_per_s * TICK_S)


@kernel
def _switch(fault: Injector, value: float, time_s: float) -> None:
    fault.started_s = time_s if value else math.inf
    if fault.effect == STUCK:
        fault.amount = math.nan
    elif (
        fault.effect == OFFSET
        or fault.effect == NOISY
        or fault.effect == FADE
        or fault.effect == LEAK
        or fault.frame_fault == DELAYED
    ):
        fault.amount = value


@kernel
def _resurface(area: Area, like: Area) -> None:
    area.height, area.slip_scale, area.tail, area.plough = (
        like.height,
        like.slip_scale,
        like.tail,
        like.plough,
    )


@kernel
def keep_in_touch(inbox: Inbox, port: Port, tick: int) -> None:
    """Reports the bus's counts, and ends the run if its live view or script has stopped answering."""
    link = inbox.link
    for index in range(len(link.messages)):
        link.messages[index] = port.messages[link.shown[index]]
    link.pulse.tick = tick
    beats = link.pulse.server_beats
    link.silent_ticks = link.silent_ticks + REPORT_TICKS if beats == link.beats_seen else 0
    link.beats_seen = beats
    if inbox.in_charge and link.silent_ticks >= ABANDONED_TICKS:
        inbox.wanted[END] = ABANDONED
