"""The compiled part of a real-time tick: from draining the bus to loading the next frames."""

import math

from hil.bus.frame import Frame
from hil.bus.message import key_of
from hil.bus.port import Port, pack, schedule, unpack
from hil.ecu.node import Node, hear, step_node
from hil.jit import Struct, Table, entry, kernel
from hil.quantities import TICK_S
from hil.sim.inbox import send_frame
from hil.sim.ring_buffer import RingBuffer
from hil.sim.ring_writer import write_frame
from hil.sim.tick import RUNNING, Simulation, advance, keep_frame, keep_row


class Paced(Struct):
    """A bench on the wall clock. Times in ns are counted from the deadline of the tick in hand."""

    sim: Simulation
    buffer: RingBuffer
    inbox: Table[Frame]
    period_ns: int
    obeys: bool  # whether commands from the bus are applied
    answers_at_once: bool  # a built-in controller answers within the tick of the frames that it has read
    wheel_speed_key: int
    wheel_speed_s: float  # when that frame was last sent, on the bus's clock
    skipped_ns: int  # by how much a stall has moved the deadline


@entry
def catch_up(paced: Paced, received: int, steps: int, woke_ns: int, sent_ns: int, drained_ns: int) -> int:
    """Applies the frames received and takes the steps that are due. The last row is left to `end_tick`."""
    sim = paced.sim
    health = sim.signals.health
    health.latency_ms = _take_frames(paced, received, sent_ns, drained_ns)
    for step in range(steps):
        if step:
            health.compute_us, health.missed_deadline = math.nan, 1.0
            keep_row(sim, paced.buffer)
            health.latency_ms = math.nan
        paced.skipped_ns = step * paced.period_ns
        health.wake_late_us = (woke_ns - paced.skipped_ns) / 1e3
        health.send_late_us = (sent_ns - paced.skipped_ns) / 1e3 if sim.port.outgoing else math.nan
        advance(sim)
        if sim.status != RUNNING:
            break
    return sim.status


@kernel
def _take_frames(paced: Paced, received: int, sent_ns: int, drained_ns: int) -> float:
    """Logs what was sent and received. Returns the latency, in ms, of a command that has just arrived."""
    sim, port, dog = paced.sim, paced.sim.port, paced.sim.watchdog
    sent_s, drained_s = TICK_S * sent_ns / paced.period_ns, TICK_S * drained_ns / paced.period_ns
    earlier_s = paced.wheel_speed_s
    for index in range(port.outgoing):
        frame = port.outbox[index]
        if key_of(frame.can_id, frame.flags) == paced.wheel_speed_key:
            paced.wheel_speed_s = sim.tick * TICK_S + sent_s
        _log(paced, frame, sent_s)
    for index in range(received):
        frame = paced.inbox[index]
        if paced.obeys:
            unpack(port, frame, sim.tick)
        _log(paced, frame, drained_s)
    if len(dog.watched) == 0 or dog.stamps[dog.watched[0]] != sim.tick:
        return math.nan
    sensed_s = paced.wheel_speed_s if paced.answers_at_once else earlier_s
    return 1e3 * (sim.tick * TICK_S + drained_s - sensed_s)


@kernel
def _log(paced: Paced, frame: Frame, late_s: float) -> None:
    frame.time_s = paced.sim.signals.truth.time_s + late_s
    keep_frame(paced.sim, paced.buffer, frame)


@entry
def end_tick(paced: Paced, woke_ns: int, ended_ns: int) -> None:
    health = paced.sim.signals.health
    health.compute_us = (ended_ns - woke_ns) / 1e3
    health.missed_deadline = 1.0 if ended_ns - paced.skipped_ns > paced.period_ns else 0.0
    keep_row(paced.sim, paced.buffer)


@entry
def linger(paced: Paced, received: int, steps: int) -> None:
    """A tick after the end of a script's run. The car's last values go on, so the ECU stays awake."""
    sim = paced.sim
    for index in range(received):
        write_frame(sim.script.heard, paced.inbox[index])
    sim.tick += steps
    send_frame(sim.inbox, sim.port)


@entry
def pack_due(port: Port, tick: int) -> int:
    """Fills the port's outbox, and returns the number of frames in it."""
    schedule(port, tick)
    pack(port, tick)
    return port.outgoing


class Listening(Struct):
    node: Node
    inbox: Table[Frame]


@entry
def answer(ecu: Listening, received: int, tick: int, awake: bool) -> int:
    """Gives a node its frames and, if it is awake, its step. Returns the number to send, or -1: failed."""
    for index in range(received):
        hear(ecu.node, ecu.inbox[index], tick)
    if not awake:
        return 0
    return ecu.node.port.outgoing if step_node(ecu.node, tick) else -1
