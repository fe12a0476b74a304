"""One millisecond of the bench. It knows no clock, bus or file.

A run has a lead-in, which is not recorded: the car is kept at the origin, as on a treadmill, until the
ECU is ready and the driver has reached the entry speed.
"""

import math

from hil.bus.codec import Bytes, Signal, tapped
from hil.bus.frame import RECEIVED, Frame
from hil.bus.port import Port, refresh_taps, schedule
from hil.jit import Lanes, Struct, Table, kernel, total, unlikely
from hil.plant.plant import Plant, step_plant
from hil.plant.sensors import Sensing, sense
from hil.quantities import TICK_S, Signals
from hil.sim.actions import END
from hil.sim.conditions import Condition, holds
from hil.sim.driver import Driver, Track, drive_by_script, value_at
from hil.sim.faults import Injector, inject, lift
from hil.sim.inbox import (
    REPORT_TICKS,
    Inbox,
    keep_in_touch,
    send_frame,
    set_ignition,
    set_signals,
    take_actions,
    was_just_reset,
)
from hil.sim.playback import Playback, explains_silence, lead_in, play, watch_sender
from hil.sim.ring_buffer import RingBuffer
from hil.sim.ring_writer import write_frame, write_row
from hil.sim.script_link import ScriptLink, show_row
from hil.sim.watchdog import Watchdog, has_fallen_silent, is_ready, watch, watch_ignition

RUNNING, ENDED, OUT_OF_TIME, SILENT_ECU, CONTROLLER_FAILED, TOO_SLOW, NEVER_READY, PAUSED = range(8)
ENTRY_TOLERANCE_MPS = 0.05
SIDESLIP_FROM_MPS = 0.5  # a car that is nearly at rest has no direction of travel
AIRBORNE_SHARE = 0.02  # of the weight: a real car, which rolls, has lifted by then
LONGEST_DRIVE_OFF_TICKS = 180_000


class Simulation(Struct):
    signals: Signals
    plant: Plant
    sensing: Sensing
    driver: Driver
    faults: Table[Injector]
    port: Port
    watchdog: Watchdog
    has_ecu: bool
    has_further: bool  # whether any of the next four applies
    stimuli: Table[Track]
    probes: Table[Signal]  # a controller's measurements
    probed: Bytes  # the memory that they are in
    derives: bool
    starts_off: bool  # the ignition does, so no ECU is waited for
    entry_mps: float
    end_when: Condition
    end_after_ticks: int
    last_step: int
    has_inbox: bool
    inbox: Inbox  # only if has_inbox
    has_script: bool
    script: ScriptLink  # only if has_script
    has_playback: bool
    playback: Playback  # only if has_playback, and then it replaces the car

    tick: int  # on the bus, so it counts the lead-in too
    waiting: bool  # set by a clock while a built-in controller is not ready
    awaits_ecu: bool  # until it answers steadily and says that it is ready, for at most `start_ticks`
    lead_in_ticks: int
    started: bool  # from then on each tick is a row of the record
    step: int  # that row's number
    tipped_ticks: int  # with a whole side or axle in the air
    ending: bool
    status: int


@kernel
def advance(sim: Simulation) -> None:
    """Takes the commands that have been unpacked, and leaves the messages that are due for `pack`."""
    signals, plant = sim.signals, sim.plant
    alive = watch(sim.watchdog, plant.timed, signals.health, sim.tick)
    waiting = unlikely(not sim.started) and _is_waiting(sim)
    if unlikely(sim.has_playback):
        _play_log(sim, waiting)
    else:
        _drive_car(sim, waiting)

    if sim.started and not sim.ending and holds(sim.end_when, signals.values):
        sim.ending = True
        sim.last_step = sim.step + sim.end_after_ticks
    if unlikely(plant.suspension.is_overturned):
        sim.status = ENDED
    elif not alive and not (sim.waiting or sim.awaits_ecu):
        sim.status = SILENT_ECU
    elif sim.started and sim.step >= sim.last_step:
        sim.status = ENDED if sim.ending else OUT_OF_TIME
        if has_fallen_silent(sim.watchdog, sim.tick - 1):
            sim.status = SILENT_ECU


@kernel
def _drive_car(sim: Simulation, waiting: bool) -> None:
    signals, plant = sim.signals, sim.plant
    drive_by_script(sim.driver, signals, plant.chassis, sim.started, waiting)
    if unlikely(sim.has_inbox):
        _open_inbox(sim)
    step_plant(plant)
    if sim.started:
        sim.step += 1
        sim.tipped_ticks += _is_tipped(signals.truth.load_n)
    else:
        _lead_in(sim, waiting)
    signals.truth.time_s = sim.step / round(1 / TICK_S)
    sense(sim.sensing, signals)
    signals.sensors.ignition = 1.0
    if unlikely(sim.has_further):
        _further_channels(sim)
    if unlikely(len(sim.faults) > 0 or sim.has_inbox) and sim.started:
        lift(sim.faults, sim.port)
        if sim.has_inbox:
            set_signals(sim.inbox, sim.port)
        inject(sim.faults, signals, sim.sensing, plant.brakes, sim.port)
    sim.tick += 1
    schedule(sim.port, sim.tick)


@kernel
def _play_log(sim: Simulation, waiting: bool) -> None:
    signals, port, playback = sim.signals, sim.port, sim.playback
    if sim.has_inbox:
        _open_inbox(sim)
    sim.tick += 1
    schedule(port, sim.tick)
    port.due_tick = sim.tick + 1  # so the bench's own messages wait for the end of the log
    if sim.started:
        sim.step += 1
    else:
        sim.started = lead_in(playback, port, waiting)
    if sim.started:
        play(playback, port, signals, sim.step)
    signals.truth.time_s = sim.step / round(1 / TICK_S)
    is_excused = sim.started and explains_silence(playback, sim.plant.timed, sim.tick)
    signals.health.ignition_off = 1.0 if is_excused else 0.0  # for the watchdog alone
    _further_channels(sim)
    signals.health.ignition_off = 1.0 if playback.is_off else 0.0
    if playback.has_run_dry or playback.clash:
        sim.status = ENDED


@kernel
def keep_row(sim: Simulation, buffer: RingBuffer) -> None:
    if sim.started:
        write_row(buffer, sim.signals.values)
        if unlikely(sim.has_script) and show_row(sim.script, sim.signals) and sim.status == RUNNING:
            sim.status = PAUSED


@kernel
def keep_frame(sim: Simulation, buffer: RingBuffer, frame: Frame) -> None:
    if sim.started:
        write_frame(buffer, frame)
    if sim.has_script:
        write_frame(sim.script.heard, frame)
    if sim.has_playback and frame.flags & RECEIVED:
        watch_sender(sim.playback, frame)


@kernel
def _is_waiting(sim: Simulation) -> bool:
    dog = sim.watchdog
    if sim.awaits_ecu:
        if is_ready(dog, sim.plant.timed):
            sim.awaits_ecu, dog.timeouts = False, 0
        elif sim.tick >= dog.start_ticks and not dog.ready_ticks:
            sim.status = NEVER_READY
    return sim.waiting or sim.awaits_ecu or (sim.has_script and sim.script.holds_start)


@kernel
def _is_tipped(load_n: Lanes) -> bool:
    """Two wheels that are not on a diagonal carry almost nothing."""
    return min(load_n[0], load_n[3]) + min(load_n[1], load_n[2]) < AIRBORNE_SHARE * total(load_n)


@kernel
def _further_channels(sim: Simulation) -> None:
    truth, values = sim.signals.truth, sim.signals.values
    for track in sim.stimuli:
        values[track.column] = value_at(track, truth.time_s)
    if sim.has_inbox:
        set_ignition(sim.inbox, values, sim.watchdog.ignition_column, sim.watchdog.ignition_on)
    is_reset = sim.has_inbox and was_just_reset(sim.inbox, truth.time_s)
    watch_ignition(sim.watchdog, values, sim.signals.health, sim.tick, is_reset)
    for probe in sim.probes:
        values[probe.slot] = tapped(probe, sim.probed)
    if sim.derives:
        is_moving = truth.speed_mps > SIDESLIP_FROM_MPS
        sim.signals.derived.sideslip_rad = math.atan(truth.vy_mps / truth.vx_mps) if is_moving else 0.0
    refresh_taps(sim.port, sim.tick)
    if sim.watchdog.restart_tick == sim.tick:
        for timeout in sim.port.timeouts:
            values[timeout.slot] = math.nan


@kernel
def _open_inbox(sim: Simulation) -> None:
    inbox = sim.inbox
    if inbox.is_live and sim.tick % REPORT_TICKS == 0:
        keep_in_touch(inbox, sim.port, sim.tick)
    if sim.started:
        take_actions(inbox, sim.signals, sim.driver, sim.plant.road, sim.step)
        if inbox.applied[END] > 0.0:
            sim.ending, sim.last_step = True, sim.step + 1
    elif inbox.wanted[END] > 0.0:
        sim.status = ENDED
    send_frame(inbox, sim.port)


@kernel
def _lead_in(sim: Simulation, waiting: bool) -> None:
    truth, body = sim.signals.truth, sim.plant.chassis
    truth.x_m = truth.y_m = truth.heading_rad = truth.distance_m = sim.plant.road.travel_m = 0.0
    body.cos_heading, body.sin_heading = 1.0, 0.0
    if waiting:  # its engine or its tires may not hold that speed for long
        truth.vx_mps = sim.driver.cruise.waiting_mps
    else:
        sim.lead_in_ticks += 1
        sim.started = abs(truth.vx_mps - sim.entry_mps) < ENTRY_TOLERANCE_MPS
        if sim.lead_in_ticks > LONGEST_DRIVE_OFF_TICKS:
            sim.status = TOO_SLOW
