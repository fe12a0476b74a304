"""Findings: where in a run a criterion, an expectation or a monitor was missed, and how that reads."""

import math
import re
from collections.abc import Iterable, Mapping, Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from hil.quantities import TICK_S, WHEELS
from hil.recording.record import Record
from hil.recording.summary import Finding
from hil.units import KPH
from hil.verdicts.metrics.registry import rows, stretches
from hil.verdicts.wording import listed

SPEED = "speed_mps"
MOST_PLACES = 10  # of one criterion
JOINED_WITHIN_S = 0.2  # misses that follow each other so closely are one


class Place(NamedTuple):
    """A stretch of a run. One that ends as it starts is an instant."""

    start_s: float
    end_s: float
    wheels: tuple[str, ...] = ()


def places_of(mask: NDArray[np.bool_], wheel: str = "", longer_than_s: float = 0) -> list[Place]:
    """The stretches in which the mask is true."""
    begins, ends = stretches(mask)
    is_long = (ends - begins) * TICK_S > longer_than_s
    begins, ends = begins[is_long], ends[is_long]
    is_apart = begins[1:] - ends[:-1] > rows(JOINED_WITHIN_S)
    begins, ends = np.append(begins[:1], begins[1:][is_apart]), np.append(ends[:-1][is_apart], ends[-1:])
    spans = zip(begins.tolist(), ends.tolist(), strict=True)
    return [Place(begin * TICK_S, end * TICK_S, (wheel,) if wheel else ()) for begin, end in spans]


def _groups(places: Iterable[Place]) -> list[list[Place]]:
    """Those that overlap or follow closely, in order of time."""
    groups: list[list[Place]] = []
    end_s = -math.inf
    for place in sorted(places):
        if place.start_s > end_s + JOINED_WITHIN_S:
            groups.append([])
        groups[-1].append(place)
        end_s = max(end_s, place.end_s)
    return groups[:MOST_PLACES]


def findings_at(
    record: Record, places: Iterable[Place], name: str, trouble: str, channels: Sequence[str]
) -> list[Finding]:
    """In `channels`, {} stands for each wheel of the place, or for all four if it has none."""

    def finding(group: Sequence[Place]) -> Finding:
        start_s, end_s = group[0].start_s, max(place.end_s for place in group)
        since_s = {wheel: place.start_s for place in reversed(group) for wheel in place.wheels}
        wheels, speed_kph = [wheel for wheel in WHEELS if wheel in since_s], _speed_kph(record, start_s)
        is_named = len(wheels) == 1 and re.search(rf"\b{wheels[0].upper()}\b", trouble)
        return Finding(
            name=name,
            text=trouble + ("" if is_named else _which(since_s, start_s)) + _when(start_s, end_s, speed_kph),
            start_s=round(start_s, 3),
            end_s=round(end_s, 3),
            speed_kph=speed_kph,
            wheel=" ".join(wheels),
            channels=for_wheels(channels, wheels or WHEELS),
        )

    return list(map(finding, _groups(places)))


def for_wheels(channels: Iterable[str], wheels: Sequence[str] = WHEELS) -> list[str]:
    return list(dict.fromkeys(name.replace("{}", wheel) for name in channels for wheel in wheels))


def _speed_kph(record: Record, time_s: float) -> float | None:
    if SPEED not in record or not record.rows:
        return None
    row = min(rows(time_s), record.rows - 1)
    return float(record.window(row, row + 1, [SPEED])[SPEED][0] / KPH)


def _which(since_s: Mapping[str, float], start_s: float) -> str:
    """Such as " (FL and FR, then RL at 2.013 s)": a wheel that joins late did not miss from the start."""
    waves: dict[float, list[str]] = {start_s: []}
    for wheel in sorted(since_s, key=since_s.__getitem__):
        at_s = max(waves) if since_s[wheel] <= max(waves) + JOINED_WITHIN_S else since_s[wheel]
        waves.setdefault(at_s, []).append(wheel)
    words = [
        listed([wheel.upper() for wheel in WHEELS if wheel in wave]) + f" at {at_s:.3f} s" * (at_s > start_s)
        for at_s, wave in waves.items()
        if wave
    ]
    return f" ({', then '.join(words)})" * bool(words)


def _when(start_s: float, end_s: float, speed_kph: float | None) -> str:
    """Such as ", from 0.712 s at 96 km/h until 4.090 s"."""
    speed = "" if speed_kph is None else f"{speed_kph:.0f} km/h"
    if end_s > start_s:
        return f", from {start_s:.3f} s{speed and ' at '}{speed} until {end_s:.3f} s"
    return f", at {start_s:.3f} s{speed and ' and '}{speed}"


def told(findings: Sequence[Finding]) -> str:
    """The first in full, as a sentence without its full stop."""
    first, *later = findings
    return f"{first.text}. The next finding starts at {later[0].start_s:.3f} s" if later else first.text
