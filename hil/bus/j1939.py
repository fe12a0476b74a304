"""The conventions of SAE J1939, for the messages that a database declares to follow them."""

from cantools.database import can

PROTOCOL = "j1939"
NULL_ADDRESS = 0xFE  # in a database, it stands for any node
_PRIORITY, _DESTINATION, _SOURCE = 0x1C000000, 0xFF00, 0xFF
_FIRST_BROADCAST_FORMAT = 0xF0


def applies(message: can.Message) -> bool:
    return message.protocol == PROTOCOL


def reserved(message: can.Message, signal: can.Signal, is_measured: bool) -> range:
    """The raw values that are no reading. The last means "not available"."""
    count = 1 << signal.length
    if not applies(message) or signal.is_signed or signal.is_float or signal.length < 2:
        return range(count, count)
    uses_all = signal.length > 3 and signal.maximum == (count - 1) * signal.scale + signal.offset
    if uses_all and not (is_measured or signal.unit):  # such as a counter or a checksum
        return range(count, count)
    if signal.length >= 8:
        return range(0xFB << signal.length - 8, count)
    return range(count - 2, count)


def fault_codes(message: can.Message, signal: can.Signal, is_measured: bool) -> set[int]:
    """Where the reserved values are too many to list, just "error" and "not available"."""
    values = reserved(message, signal, is_measured)
    return {0xFE << signal.length - 8, values[-1]} if values and signal.length > 16 else set(values)


def largest_count(message: can.Message, counter: can.Signal) -> int:
    """J1939 gives each counter its own range. Without one, it stops short of "not available"."""
    top = (1 << counter.length) - 1
    if not applies(message):
        return top
    if counter.maximum and (counter.scale, counter.offset) == (1, 0) and counter.maximum >= 1:
        return min(int(counter.maximum), top)
    return reserved(message, counter, False).start - 1 if counter.length >= 8 else max(top - 1, 1)


def has_destination(can_id: int) -> bool:
    return can_id >> 16 & 0xFF < _FIRST_BROADCAST_FORMAT


def addressed(can_id: int, source: int | None, destination: int | None = None) -> int:
    if source is not None:
        can_id = can_id & ~_SOURCE | source
    return can_id if destination is None else can_id & ~_DESTINATION | destination << 8


def has_no_source(can_id: int) -> bool:
    return can_id & _SOURCE == NULL_ADDRESS


def free_bits(can_id: int) -> int:
    """The bits of an id that a receiver ignores: the priority, and each address that is left open."""
    no_destination = has_destination(can_id) and can_id >> 8 & 0xFF == NULL_ADDRESS
    return _PRIORITY | _SOURCE * has_no_source(can_id) | _DESTINATION * no_destination
