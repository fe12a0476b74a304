"""The ECU's commands, each of which holds only while it is fresh."""

from hil.jit import Struct
from hil.quantities import Commands

NEVER = -1e18
USUAL_PERIOD_MS = 5


class TimedCommands(Struct):
    commands: Commands
    stamps: Commands  # the tick at which each command last arrived intact
    periods_ms: Commands  # at which each is due
    fresh_from: float  # the oldest stamp that is obeyed


def new_timed_commands(commands: Commands, stamps: Commands | None = None) -> TimedCommands:
    stamps, periods_ms = stamps or Commands(), Commands()
    stamps.words[:], periods_ms.words[:] = NEVER, USUAL_PERIOD_MS
    return TimedCommands(commands=commands, stamps=stamps, periods_ms=periods_ms)
