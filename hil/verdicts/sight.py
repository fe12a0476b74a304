"""What a run showed of the ECU. It is neither blamed nor credited for what the bench made of its signals."""

from collections.abc import Iterable, Iterator, Sequence

import numpy as np
from numpy.typing import NDArray

from hil.channels import Channel
from hil.quantities import COMMANDS, TICK_S, Role
from hil.recording.record import Column, Record
from hil.recording.summary import Conduct, FaultSpan
from hil.sim.watchdog import START_TICKS
from hil.verdicts.metrics.registry import stretches

FIRST_VALUE_S = 1.0  # for so long at the start of a run, a signal may have no value yet
LAST_VALUE_ROWS = 200  # a signal is lost so soon after the ignition went off, or before it does
STALE, IGNITION_OFF = "stale_commands", "ignition_off"
STALE_BITS = {quantity.channel: 1 << quantity.index for quantity in COMMANDS.values()}

Mask = NDArray[np.bool_]


def is_the_ecus(channel: Channel) -> bool:
    return channel.role == Role.RECEIVED or channel.name in STALE_BITS


def fresh_chunks(record: Record, names: Sequence[str]) -> Iterator[dict[str, Column]]:
    """A command keeps its last value in the record. Here it has none while it is stale, like any signal."""
    commands = [name for name in names if name in STALE_BITS and STALE in record]
    for chunk in record.chunks(dict.fromkeys([*names, *[STALE] * bool(commands)])):
        stale = chunk[STALE].astype(np.int64) if commands else 0
        yield chunk | {name: np.where(stale & STALE_BITS[name], np.nan, chunk[name]) for name in commands}


def has_values(record: Record, channels: Sequence[Channel]) -> Mask:
    """The rows in which each has a value that is no fault code."""
    pieces = (
        np.all([~np.isnan(chunk[c.name]) & ~np.isin(chunk[c.name], c.fault_values) for c in channels], axis=0)
        for chunk in fresh_chunks(record, [channel.name for channel in channels])
    )
    return np.concatenate([np.zeros(0, bool), *pieces])


def first_gap_s(record: Record, is_known: Mask, channels: Sequence[Channel]) -> float | None:
    """When something that rests on those channels first lacked a value that it should have had."""
    if not is_known.any():
        return 0.0
    if is_known.all() or any(c.role == Role.WALL_CLOCK for c in channels):  # these have values only at times
        return None
    waits_s = [np.inf if c.timeout_s is None else max(c.timeout_s, FIRST_VALUE_S) for c in channels]
    off_rows = np.cumsum(np.append(0, record[IGNITION_OFF] if IGNITION_OFF in record else 0 * is_known))
    for begin, end in zip(*stretches(~is_known), strict=True):
        rows_off = off_rows[end] - off_rows[max(begin - LAST_VALUE_ROWS, 0)]
        allowed = rows_off + (START_TICKS if end < record.rows else LAST_VALUE_ROWS) if rows_off else 0
        if end - begin > max(allowed, 0 if begin else max(waits_s) / TICK_S):
            return begin * TICK_S
    return None


def spoiling(conduct: Conduct, channels: Iterable[Channel], or_delaying: bool = False) -> list[FaultSpan]:
    """The faults that changed or withheld what the ECU said in those channels."""
    heard = {channel.name for channel in channels if is_the_ecus(channel)}
    return [
        fault
        for fault in conduct.faults
        if not heard.isdisjoint(fault.channels) and (or_delaying or fault.kind != "delayed")
    ]


def rows_under(faults: Iterable[FaultSpan], rows: int) -> Mask:
    under = np.zeros(rows, bool)
    for fault in faults:
        last = None if fault.end_s is None else round((fault.end_s + fault.lingers_s) / TICK_S) + 1
        under[round(fault.start_s / TICK_S) : last] = True
    return under


def hidden_by(fault: FaultSpan) -> str:
    return f"the fault {fault.kind} on {fault.target} hid what the ECU sent"
