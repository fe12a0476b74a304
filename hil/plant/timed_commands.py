"""The ECU's commands, each of which holds only while it is fresh."""

from hil.jit import Struct
from hil.quantities import Commands

NEVER = -1e18


class TimedCommands(Struct):
    commands: Commands
    stamps: Commands  # the tick at which each command last arrived intact
    fresh_from: float  # the oldest stamp that is obeyed


def new_timed_commands(commands: Commands) -> TimedCommands:
    stamps = Commands()
    stamps.words[:] = NEVER
    return TimedCommands(commands=commands, stamps=stamps)
