"""A bus log in place of the car: its frames go out in their ticks, and its answers are decoded beside ours.

The lead-in repeats each message's first frame in laps that end where the log begins. Counters run through a
lap and on into the log's, so the ECU sees no jump.
"""

import math

from hil.bus.codec import checksum_of, read_parts, write_parts
from hil.bus.frame import RECEIVED, Frame
from hil.bus.message import Message, apply, key_of
from hil.bus.port import Port, Timeout, refresh_taps, send_raw, unpack
from hil.jit import Struct, Table, call_c, kernel
from hil.plant.timed_commands import TimedCommands
from hil.quantities import Signals
from hil.sim.ring_buffer import Ring

ANSWER_GAP_TICKS = 50  # after so long, the ECU in the log counts as silent
LAMP_GAP_TICKS = 1000


class Opening(Struct):
    """How a message of the map begins in the log."""

    message: Message
    frames: Table[Frame]  # one for each page
    first_tick: int


class Twin(Struct):
    """A signal's column, and the one for its value in the log."""

    column: int
    logged_column: int


class Playback(Struct):
    ring: Ring  # `saved` counts the frames that the tick has taken
    frames: Table[Frame]  # with their tick as their time. The ECU's own are marked RECEIVED.
    count: int  # in the whole log
    refill: int  # address of a function that fills the ring; 0 while another process does
    keys: Table[int]  # of the frames that go out, in rising order
    openings: Table[Opening]
    lap_ticks: int
    anchor: Message  # one of the ECU's, whose rhythm the log is brought in step with
    anchor_ticks: int  # its period, or 1 for no anchor
    anchor_tick: int  # at which the log first has it
    logged: Port  # receives the log's answers
    watched: Table[int]  # the columns of the commands that show the log's ECU to be alive
    twins: Table[Twin]
    sensed: Table[Timeout]  # the channels that played frames carry
    gap_ticks: int  # without a frame, after which the ECU may sleep
    hole_ticks: int  # after which the logger may have lost frames
    scratch: Frame

    clock: int  # the log's tick, which is below 0 in the lead-in
    anchors_heard: int
    frame_tick: int  # of the log's last frame
    played_tick: int  # of the last that the map sends
    is_off: bool  # the log has the ignition off, or a gap
    gap_tick: int  # at which the first gap with the ignition on began, plus 1
    has_run_dry: bool
    clash: int  # a key that the ECU has sent too, plus 1


@kernel
def lead_in(playback: Playback, port: Port, is_waiting: bool) -> bool:
    """Whether the log begins in this tick."""
    steps, period = 1, playback.anchor_ticks
    if playback.anchor.frames != playback.anchors_heard:  # a tick more or less, as any sender jitters
        playback.anchors_heard = playback.anchor.frames
        ahead = (playback.clock - playback.anchor_tick) % period
        steps = 1 if ahead == 0 or playback.clock >= -2 else 0 if 2 * ahead <= period else 2
    for _ in range(steps):
        playback.clock += 1
        if playback.clock == 0:
            if not is_waiting:
                return True
            playback.clock = -playback.lap_ticks
        for opening in playback.openings:
            turns, rest = divmod(playback.clock - opening.first_tick, opening.message.period_ticks)
            if rest == 0:
                _repeat(playback, port, opening, turns)
    return False


@kernel
def _repeat(playback: Playback, port: Port, opening: Opening, turns: int) -> None:
    message, frame, like = opening.message, playback.scratch, opening.frames[turns % len(opening.frames)]
    frame.can_id, frame.flags, frame.length = like.can_id, like.flags, like.length
    for byte in range(like.length):
        frame.data[byte] = like.data[byte]
    if message.protected:
        count = read_parts(message.counter, opening.frames[0].data) + turns
        write_parts(message.counter, frame.data, count % (message.counter_max + 1))
        write_parts(message.checksum.fields, frame.data, checksum_of(message.checksum, frame.data))
    _send(playback, port, frame)


@kernel
def play(playback: Playback, port: Port, signals: Signals, step: int) -> None:
    """One tick of the log. Frames for which a tick has no room go in the next."""
    ring, logged = playback.ring, playback.logged
    playback.clock = step
    refresh_taps(logged, port.tick)
    for twin in playback.twins:  # first, as an answer shows in the row after its own
        port.values[twin.logged_column] = logged.values[twin.column]
    while ring.saved < playback.count:
        if ring.saved == ring.written and not (playback.refill and call_c(playback.refill, (ring,))):
            playback.has_run_dry = True
            return
        frame = playback.frames[ring.saved % ring.capacity]
        if frame.time_s > step:
            break
        if frame.flags & RECEIVED:
            unpack(logged, frame, port.tick)
        elif not _send(playback, port, frame):
            break
        ring.saved, playback.frame_tick = ring.saved + 1, step
    for timeout in playback.sensed:
        if port.tick - port.stamps[timeout.slot] > timeout.ticks:
            port.values[timeout.slot] = math.nan
    is_gap = step - playback.frame_tick > playback.gap_ticks
    if step - playback.frame_tick > playback.hole_ticks and not playback.is_off and not playback.gap_tick:
        playback.gap_tick = playback.frame_tick + 1
    playback.is_off = is_gap or is_off(signals.sensors.ignition)


@kernel
def is_off(ignition: float) -> bool:
    """A log without the ignition has it on."""
    return abs(ignition - 1.0) > 0.25


@kernel
def _send(playback: Playback, port: Port, frame: Frame) -> bool:
    """Notes, too, what the ECU is told by it."""
    if not send_raw(port, frame):
        return False
    key = key_of(frame.can_id, frame.flags)
    for message in port.messages:
        if message.key == key:
            message.frames += 1
            apply(message, frame, port.values, port.stamps, port.misfits, port.tick)
            playback.played_tick = max(playback.clock, 0)
    return True


@kernel
def explains_silence(playback: Playback, timed: TimedCommands, tick: int) -> bool:
    """An ECU that lights its lamp may have found a fault in the log, and give no commands for that."""
    is_silent = playback.clock - playback.played_tick > playback.gap_ticks
    for column in playback.watched:
        is_silent |= tick - playback.logged.stamps[column] > ANSWER_GAP_TICKS
    warns = timed.commands.warning_lamp > 0.5 and tick - timed.stamps.warning_lamp < LAMP_GAP_TICKS
    return playback.is_off or is_silent or warns


@kernel
def watch_sender(playback: Playback, frame: Frame) -> None:
    """For each frame from the ECU."""
    key, low, high = key_of(frame.can_id, frame.flags), 0, len(playback.keys)
    while low < high:
        middle = (low + high) // 2
        if playback.keys[middle] == key:
            playback.clash = key + 1
        low, high = (middle + 1, high) if playback.keys[middle] < key else (low, middle)
