"""One message at one end of the bus: its frame is built, checked and tampered with here."""

import math

from hil.bus.codec import (
    Bytes,
    Checksum,
    Field,
    Page,
    Signal,
    checksum_of,
    decode,
    encode,
    read_parts,
    shows,
    tapped,
    write,
    write_parts,
)
from hil.bus.frame import BUS_BITS, ERROR, EXTENDED, REMOTE, Frame
from hil.jit import Struct, Table, kernel, unlikely
from hil.jit.words import load_word, store_word

DROPPED, DELAYED, WRONG_CHECKSUM, FROZEN_COUNTER, INVALID_VALUE = range(5)
MAX_DELAY_TICKS = 1000
COUNTS = ("short", "bad_checksum", "stuck_counter", "counter_jumps", "unknown_page", "dropped")


class Distortion(Struct):
    """What a fault does to one signal on the wire: it is marked invalid, or becomes gain × value + bias."""

    message: int  # among the layout's messages
    number: int  # among its signals
    invalid: bool
    gain: float
    bias: float


class Message(Struct):
    key: int
    free_bits: int  # of the key: a received frame may differ in them
    due_tick: int
    disturbed: bool  # a fault or a delay is in force, or frames are still held back
    can_id: int
    flags: int
    length: int
    period_ticks: int
    phase_ticks: int
    pages: Table[Page]
    pages_sent: int  # the first so many go out in turn
    next_page: int
    has_taps: bool
    sent_at_once: bool  # in a run's first tick too, so that the ECU starts with its stimuli
    protected: bool  # by a counter or a checksum
    counter: Table[Field]
    counter_max: int
    count: int  # in the last frame; -1 before the first
    checksum: Checksum

    frames: int
    short: int
    bad_checksum: int
    stuck_counter: int
    counter_jumps: int
    unknown_page: int
    dropped: int

    drop: bool
    delay_ticks: int
    wrong_checksum: bool
    freeze_counter: bool
    frozen_count: int
    distorted: bool

    first_slot: int  # of its ring in the port's `held` frames
    slots: int
    held: int
    released: int


@kernel
def key_of(can_id: int, flags: int) -> int:
    """Tells an extended id from the same standard one, error and remote frames from both, and the buses."""
    return can_id | (flags & (EXTENDED | ERROR | REMOTE | BUS_BITS)) << 32


@kernel
def has_key(message: Message, key: int) -> bool:
    return (message.key ^ key) & ~message.free_bits == 0


@kernel
def _next_count(message: Message) -> int:
    return message.count + 1 if message.count < message.counter_max else 0


@kernel
def build(message: Message, frame: Frame, values: Table[float], misfits: Table[int]) -> bool:
    """False if a value is missing and its signal cannot say so. Such a frame must not be sent."""
    page, data = message.pages[message.next_page], frame.data
    if message.pages_sent > 1:
        message.next_page = (message.next_page + 1) % message.pages_sent
    frame.can_id, frame.flags, frame.length = message.can_id, message.flags, message.length
    _blank(message, page, data)
    for signal in page.signals:
        if not encode(signal, values[signal.slot], data):
            misfits[signal.number] += 1
            if math.isnan(values[signal.slot]) and not signal.has_fault_code:
                return False
    if message.protected:
        message.count = _next_count(message)
        write_parts(message.counter, data, message.count)
        write_parts(message.checksum.fields, data, checksum_of(message.checksum, data))
    return True


@kernel
def _blank(message: Message, page: Page, data: Bytes) -> None:
    store_word(data, 0, load_word(page.template, 0))
    if message.length > 8:
        for byte in range(8, 64, 8):
            store_word(data, byte, load_word(page.template, byte))


@kernel
def tap(message: Message, frame: Frame, values: Table[float], stamps: Table[float], tick: int) -> None:
    """Reads the signals that the run names."""
    for page in message.pages:
        if shows(page, frame.data):
            for signal in page.taps:
                values[signal.slot], stamps[signal.slot] = tapped(signal, frame.data), tick
            return


@kernel
def preview(message: Message, scratch: Frame, values: Table[float]) -> None:
    """Gives the named signals the values that they would be sent with now."""
    for number in range(message.pages_sent):
        page = message.pages[number]
        _blank(message, page, scratch.data)
        for signal in page.signals:
            encode(signal, values[signal.slot], scratch.data)
        for signal in page.taps:
            values[signal.slot] = tapped(signal, scratch.data)


@kernel
def _is_intact(message: Message, frame: Frame) -> bool:
    if read_parts(message.checksum.fields, frame.data) != checksum_of(message.checksum, frame.data):
        message.bad_checksum += 1
        return False
    if len(message.counter):
        count = read_parts(message.counter, frame.data)
        if count == message.count or count > message.counter_max:
            message.stuck_counter += 1
            return False
        if count != _next_count(message) and message.count >= 0:
            message.counter_jumps += 1
        message.count = count
    return True


@kernel
def apply(
    message: Message, frame: Frame, values: Table[float], stamps: Table[float], misfits: Table[int], tick: int
) -> None:
    if frame.length < message.length:
        message.short += 1
        return
    if message.protected and not _is_intact(message, frame):
        return
    if unlikely(message.has_taps):
        tap(message, frame, values, stamps, tick)
    for page in message.pages:
        if shows(page, frame.data):
            for signal in page.signals:
                if decode(signal, frame.data, values):
                    stamps[signal.slot] = tick
                else:
                    misfits[signal.number] += 1
            return
    message.unknown_page += 1


@kernel
def _distort(signal: Signal, distortion: Distortion, data: Bytes) -> None:
    """A value saturates short of the fault codes, but it may stick at one."""
    value = distortion.gain * tapped(signal, data) + distortion.bias
    if not encode(signal, value, data) and distortion.gain == 0.0 and not signal.is_float:
        raw = round((value * signal.gain - signal.offset) / signal.scale)
        if 0 <= raw + signal.top_bit <= signal.mask:
            write(signal, data, raw)


@kernel
def tamper(message: Message, frame: Frame, distortions: Table[Distortion]) -> None:
    """Injects the faults in force and no others: a right checksum stays right, and a wrong one wrong."""
    data, checksum = frame.data, message.checksum
    error = read_parts(checksum.fields, data) ^ checksum_of(checksum, data)
    for page in message.pages:
        if shows(page, data):
            for signal in page.signals:
                if distortions[signal.number].invalid:
                    write(signal, data, signal.fault_code)
            for signal in page.taps:
                distortion = distortions[signal.number]
                if distortion.invalid:
                    write(signal, data, signal.fault_code)
                elif distortion.gain != 1.0 or distortion.bias != 0.0:
                    _distort(signal, distortion, data)
    if message.freeze_counter:
        write_parts(message.counter, data, message.frozen_count)
    write_parts(checksum.fields, data, checksum_of(checksum, data) ^ (1 if message.wrong_checksum else error))
