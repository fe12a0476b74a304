"""A scenario's stimuli: the ignition, and any signal that the bench sends, as tracks in time."""

import itertools
from collections.abc import Mapping
from typing import NamedTuple

import numpy as np

from hil.bus.layout import Layout
from hil.errors import InputError, located
from hil.jit import Table
from hil.quantities import SENSORS
from hil.scenarios.driving import build_track
from hil.scenarios.scenario import IGNITION, Stimulus
from hil.sim.driver import Track

_EARLY_S = 1e-9  # so that rounding cannot put a step into the next tick


class Stimuli(NamedTuple):
    tracks: Table[Track]
    ignition_column: int = SENSORS[IGNITION].column  # what the ECU is told of the ignition
    ignition_on: float = 1.0
    starts_off: bool = False
    first_changes_s: Mapping[str, float] = {}  # of those that change


def build_stimuli(stimuli: Mapping[str, Stimulus], layout: Layout) -> Stimuli:
    """Of two spellings of one name, the later counts."""
    ignition, built = SENSORS[IGNITION], Stimuli(Table(Track, 0))
    lines: dict[int, list[tuple[float, float]]] = {}
    first_changes_s: dict[str, float] = {}
    for name, points in stimuli.items():
        with located(f"stimuli.{name}"):
            if name == IGNITION:
                lines[ignition.column] = _ignition(points, layout)
                first_changes_s |= _first_change(name, lines[ignition.column], layout)
                continue
            channel, source = layout.channels.find(name), layout.source_column(name)
            numbers = [(time_s, channel.number(value)) for time_s, value in points]
            for _, number in numbers:
                layout.named[channel.name].check_fits(number, exactly=channel.steps)
            jumps = [channel.steps or isinstance(value, str) for _, value in points]
            lines[source] = _with_steps(numbers, jumps)
            first_changes_s |= _first_change(name, lines[source], layout)
        if channel.carries == ignition.channel:
            link = next(binding.link for binding in layout.bindings if binding.name == channel.name)
            built = built._replace(ignition_column=source, ignition_on=link.gain + link.offset)
    tracks = Table.of(Track, [build_track(np.array(line), column) for column, line in lines.items()])
    switched = lines.get(built.ignition_column, [(0, built.ignition_on)])
    at_start = [switched[0][1], *(value for time_s, value in switched if time_s <= 0)][-1]
    return built._replace(
        tracks=tracks, starts_off=at_start != built.ignition_on, first_changes_s=first_changes_s
    )


def _first_change(name: str, line: list[tuple[float, float]], layout: Layout) -> dict[str, float]:
    """Refuses a step that is over before a frame can carry it."""
    message = layout.messages[layout.message_index(name)]
    changes = [(begin[0], end[0]) for begin, end in itertools.pairwise(line) if begin[1] != end[1]]
    turn_s = message.sent_turn_ms / 1000
    for (before_s, start_s), (end_s, after_s) in itertools.pairwise(changes):
        if before_s == start_s and end_s == after_s and end_s - start_s < turn_s - 2 * _EARLY_S:
            raise InputError(
                f"its value at {start_s:.3f} s lasts {end_s - start_s:.3f} s, and {message.name} "
                f"carries it only every {turn_s:g} s. Hold it longer, or shorten the message's period_ms."
            )
    return {name: changes[0][0]} if changes else {}


def _ignition(points: Stimulus, layout: Layout) -> list[tuple[float, float]]:
    if SENSORS[IGNITION] not in layout.sent:
        raise InputError(f"{layout.files[1]} does not send ignition. Add it to [send].")
    if any(value not in (0, 1) for _, value in points):
        raise InputError("it must be 0 or 1. For other states, drive its signal as MESSAGE.SIGNAL.")
    return _with_steps([(time_s, float(value)) for time_s, value in points], [True] * len(points))


def _with_steps(points: list[tuple[float, float]], jumps: list[bool]) -> list[tuple[float, float]]:
    """A value holds until the next, where either of them jumps."""
    line = points[:1]
    for ((_, before), (time_s, value)), pair in zip(
        itertools.pairwise(points), itertools.pairwise(jumps), strict=True
    ):
        early_s = max(time_s - _EARLY_S, line[-1][0])
        line += [(early_s, before), (early_s, value)] if any(pair) else [(time_s, value)]
    return line
