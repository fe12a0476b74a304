"""One end of the bus. The bench's port and the ECU's are mirror images over the same layout.

In each tick, call `schedule` first, then `unpack` for each frame that has arrived, and `pack` last.
"""

import math
from typing import Any

import numpy as np

from hil.bus.frame import Frame
from hil.bus.layout import Layout
from hil.bus.message import (
    COUNTS,
    DELAYED,
    DROPPED,
    FROZEN_COUNTER,
    MAX_DELAY_TICKS,
    WRONG_CHECKSUM,
    Distortion,
    Message,
    apply,
    build,
    has_key,
    key_of,
    preview,
    tamper,
    tap,
)
from hil.jit import Struct, Table, kernel, unlikely
from hil.quantities import TICK_S, Commands, Role, Signals

RAW_FRAMES = 32  # the most in one tick
_NEVER = 2**62


class Timeout(Struct):
    slot: int
    ticks: int


class Port(Struct):
    outbox: Table[Frame]
    outgoing: int
    raw: Table[Frame]  # these go out once, after the messages that are due
    raw_count: int
    tick: int  # the last one scheduled
    due_tick: int  # of the earliest message
    messages: Table[Message]  # in the layout's order
    sending: Table[Message]
    receiving: Table[Message]
    values: Table[float]  # by the columns of the run's channels
    stamps: Table[float]  # the tick at which each last arrived
    timeouts: Table[Timeout]
    distortions: Table[Distortion]  # for each signal
    misfits: Table[int]  # for each signal: saturations if it is sent, fault codes if it is received
    foreign: int
    delay_ticks: int
    held: Table[Frame]
    held_inbound: int


def bench_port(layout: Layout, signals: Signals, stamps: Signals) -> Port:
    """Sends the map's [send] and the rest-bus, and receives the rest."""
    port = _port(layout, layout.from_bench, layout.from_ecu, signals, stamps)
    port.raw, port.outbox = (
        Table(Frame, count, holds_state=False) for count in (RAW_FRAMES, RAW_FRAMES + len(port.outbox))
    )
    signals.values.array[[channel.column for channel in layout.channels.further]] = math.nan
    timed = (c for c in layout.channels.further if c.role == Role.RECEIVED and c.timeout_s)
    port.timeouts = Table.of(
        Timeout, [Timeout(slot=c.column, ticks=round((c.timeout_s or 0) / TICK_S)) for c in timed]
    )
    return port


def ecu_port(layout: Layout, signals: Signals, stamps: Signals) -> Port:
    return _port(layout, layout.from_controller, layout.from_bench, signals, stamps)


def _port(layout: Layout, sent: slice, received: slice, signals: Signals, stamps: Signals) -> Port:
    distortions = Table(Distortion, len(layout.bindings) + len(layout.named))
    distortions.array["gain"] = 1.0
    messages = layout.table.array.view(np.int64).copy().view(Message.dtype)
    port = Port(
        outbox=Table(Frame, sent.stop - sent.start),
        tick=_NEVER,
        messages=Table(Message, messages),
        sending=Table(Message, messages[sent]),
        receiving=Table(Message, messages[received]),
        values=signals.values,
        stamps=stamps.values,
        distortions=distortions,
        misfits=Table(int, len(distortions)),
        held=Table(Frame, np.empty(layout.held_frames, Frame.dtype), holds_state=False),
    )
    port._references["layout"] = layout  # the messages point into its tables
    return port


@kernel
def schedule(port: Port, tick: int) -> None:
    """Makes due each message whose turn has come by `tick`, and applies delayed frames whose time has."""
    if tick < port.tick:
        port.due_tick = tick
        for message in port.sending:
            message.due_tick = tick + (message.phase_ticks - tick) % message.period_ticks
            if message.sent_at_once:
                message.due_tick = tick - message.period_ticks
    port.tick = tick
    if port.held_inbound:
        for message in port.receiving:
            while _is_ripe(port, message, tick):
                port.held_inbound -= 1
                apply(
                    message, port.held[_release(port, message)], port.values, port.stamps, port.misfits, tick
                )


@kernel
def pack(port: Port, tick: int) -> None:
    """Fills the outbox. A message that fell due several times since the last call goes out once."""
    outgoing, now = 0, port.tick
    if now >= port.due_tick:
        earliest = _NEVER
        for message in port.sending:
            due = now >= message.due_tick
            if due:
                message.due_tick += message.period_ticks
                if now >= message.due_tick:
                    message.due_tick = now + 1 + (message.phase_ticks - now - 1) % message.period_ticks
                due = build(message, port.outbox[outgoing], port.values, port.misfits)
            if unlikely(message.disturbed):
                due, earliest = _send_disturbed(port, message, due, outgoing, tick), now
            if due:
                if unlikely(message.has_taps):
                    tap(message, port.outbox[outgoing], port.values, port.stamps, tick)
                message.frames += 1
                outgoing += 1
            earliest = min(earliest, message.due_tick)
        port.due_tick = earliest
    for index in range(port.raw_count):
        port.outbox[outgoing + index] = port.raw[index]
    port.outgoing, port.raw_count = outgoing + port.raw_count, 0


@kernel
def send_raw(port: Port, frame: Frame) -> bool:
    """Adds it to the next `pack` of the bench's port, unless that is full."""
    if port.raw_count == len(port.raw):
        return False
    port.raw[port.raw_count] = frame
    port.raw_count += 1
    return True


@kernel
def unpack(port: Port, frame: Frame, tick: int) -> None:
    """Applies a received frame, and stamps each valid quantity in it with `tick`."""
    key = key_of(frame.can_id, frame.flags)
    for message in port.receiving:
        if has_key(message, key):
            message.frames += 1
            if unlikely(message.disturbed):
                if not _hold(port, message, frame, tick):
                    return
                if message.held - message.released > 1 or not _is_ripe(port, message, tick):
                    port.held_inbound += 1
                    return
                frame = port.held[_release(port, message)]
            apply(message, frame, port.values, port.stamps, port.misfits, tick)
            return
    port.foreign += 1


@kernel
def refresh_taps(port: Port, tick: int) -> None:
    """A sent signal has a value before its first frame. A received one has none once they stop."""
    if tick == 0:
        for message in port.sending:
            preview(message, port.outbox[0], port.values)
    for timeout in port.timeouts:
        if tick - port.stamps[timeout.slot] > timeout.ticks:
            port.values[timeout.slot] = math.nan


@kernel
def distort(port: Port, distortion: Distortion) -> None:
    """Adds it to those in force."""
    signal, message = port.distortions[distortion.number], port.messages[distortion.message]
    signal.invalid |= distortion.invalid
    signal.gain, signal.bias = distortion.gain * signal.gain, distortion.gain * signal.bias + distortion.bias
    message.distorted = message.disturbed = True


@kernel
def mend(port: Port, distortion: Distortion) -> None:
    """Ends it. Add the others of its message again afterwards."""
    signal, message = port.distortions[distortion.number], port.messages[distortion.message]
    signal.invalid, signal.gain, signal.bias, message.distorted = False, 1.0, 0.0, False
    _review(port, message)


@kernel
def set_message_fault(port: Port, message_index: int, kind: int, amount: int) -> None:
    """Switches a fault on, or off with an `amount` of 0. That of DELAYED is in ticks."""
    message = port.messages[message_index]
    if kind == DROPPED:
        message.drop = amount != 0
    elif kind == DELAYED:
        message.delay_ticks = amount
    elif kind == WRONG_CHECKSUM:
        message.wrong_checksum = amount != 0
    elif kind == FROZEN_COUNTER:
        if not message.freeze_counter:
            message.frozen_count = max(message.count, 0)
        message.freeze_counter = amount != 0
    _review(port, message)


@kernel
def set_bus_delay(port: Port, ticks: int) -> None:
    """Delays every message, each way, on top of any DELAYED fault."""
    port.delay_ticks = ticks
    for message in port.messages:
        _review(port, message)


@kernel
def _is_tampered(message: Message) -> bool:
    return message.wrong_checksum or message.freeze_counter or message.distorted


@kernel
def _review(port: Port, message: Message) -> None:
    delayed = port.delay_ticks + message.delay_ticks > 0 or message.held > message.released
    message.disturbed = delayed or message.drop or _is_tampered(message)


@kernel
def _hold(port: Port, message: Message, frame: Frame, tick: int) -> bool:
    """Puts a copy of the frame, with its faults, in the message's ring, unless it is dropped."""
    if message.drop or message.held - message.released == message.slots:
        message.dropped += 1
        return False
    slot = message.first_slot + message.held % message.slots
    message.held += 1
    port.held[slot] = frame
    port.held[slot].time_s = tick * TICK_S
    if _is_tampered(message):
        tamper(message, port.held[slot], port.distortions)
    return True


@kernel
def _oldest(message: Message) -> int:
    return message.first_slot + message.released % message.slots


@kernel
def _is_ripe(port: Port, message: Message, tick: int) -> bool:
    delay = min(port.delay_ticks + message.delay_ticks, MAX_DELAY_TICKS)
    return (
        message.held > message.released and port.held[_oldest(message)].time_s < (tick - delay + 0.5) * TICK_S
    )


@kernel
def _release(port: Port, message: Message) -> int:
    slot = _oldest(message)
    message.released += 1
    _review(port, message)
    return slot


@kernel
def _send_disturbed(port: Port, message: Message, built: bool, place: int, tick: int) -> bool:
    """Whether a frame is left at that place in the outbox: the newest whose delay is over."""
    if built:
        _hold(port, message, port.outbox[place], tick)
    sent = False
    while _is_ripe(port, message, tick):
        port.outbox[place] = port.held[_release(port, message)]
        sent = True
    return sent


def port_report(port: Port, layout: Layout) -> dict[str, Any]:
    """The bench's counts, for the summary of a run. A kind of trouble is listed only where it occurred."""
    counts = port.messages.array[["frames", *COUNTS]].tolist()
    misfits = list(zip(layout.bindings, port.misfits.array.tolist(), strict=False))
    return {
        "frames_sent": int(port.sending.array["frames"].sum()),
        "frames_received": int(port.receiving.array["frames"].sum()),
        "foreign_frames": port.foreign,
        "saturations": {b.name: count for b, count in misfits if count and b.quantity.group is not Commands},
        "fault_codes": {b.name: count for b, count in misfits if count and b.quantity.group is Commands},
        "messages": {
            message.name: {"frames": frames} | {name: n for name, n in zip(COUNTS, rest, strict=True) if n}
            for message, (frames, *rest) in zip(layout.messages, counts, strict=True)
        },
    }


def continue_counters(port: Port, previous: Port) -> None:
    """For an ECU that stays on between runs: sent counters go on, and received ones start afresh."""
    port.sending.array["count"] = previous.sending.array["count"]
    port.receiving.array["count"] = -1
