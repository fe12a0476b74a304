"""What a test script sees of the tick: the newest values, every frame, and when its condition came true."""

import math

from hil.jit import Struct, Table, entry, kernel
from hil.quantities import COMMANDS, Signals
from hil.sim.conditions import Condition, holds
from hil.sim.ring_buffer import RingBuffer

_FIRST_COMMAND, _COMMAND_COUNT = next(iter(COMMANDS.values())).column, len(COMMANDS)


class ScriptLink(Struct):
    seen: Table[float]  # the newest row, in which a stale command has no value
    heard: RingBuffer
    awaited: Condition
    is_waiting: bool  # for that
    came_s: float
    pauses: bool  # the tick once it has come true
    holds_start: bool  # the lead-in goes on, though the ECU is ready


@kernel
def show_row(link: ScriptLink, signals: Signals) -> bool:
    """Whether the tick is to pause."""
    seen, stale = link.seen, int(signals.health.stale_commands)
    for column in range(len(seen)):
        seen[column] = signals.values[column]
    for index in range(_COMMAND_COUNT):
        if stale >> index & 1:
            seen[_FIRST_COMMAND + index] = math.nan
    if link.is_waiting and holds(link.awaited, seen):
        link.is_waiting, link.came_s = False, signals.truth.time_s
        return link.pauses
    return False


@entry
def holds_now(link: ScriptLink) -> bool:
    return holds(link.awaited, link.seen)
