"""Findings: where in a run a criterion, an expectation or a monitor was missed, and how that reads."""

from collections.abc import Iterable, Sequence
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
    """The first stretches in which the mask is true."""
    begins, ends = stretches(mask)
    is_long = (ends - begins) * TICK_S > longer_than_s
    begins, ends = begins[is_long], ends[is_long]
    is_apart = begins[1:] - ends[:-1] > rows(JOINED_WITHIN_S)
    begins, ends = np.append(begins[:1], begins[1:][is_apart]), np.append(ends[:-1][is_apart], ends[-1:])
    spans = zip(begins[:MOST_PLACES].tolist(), ends.tolist(), strict=False)
    return [Place(begin * TICK_S, end * TICK_S, (wheel,) if wheel else ()) for begin, end in spans]


def _joined(places: Iterable[Place]) -> list[Place]:
    joined: list[Place] = []
    for place in sorted(places):
        if joined and place.start_s <= joined[-1].end_s + JOINED_WITHIN_S:
            last = joined.pop()
            wheels = tuple(wheel for wheel in WHEELS if wheel in last.wheels + place.wheels)
            place = Place(last.start_s, max(last.end_s, place.end_s), wheels)
        joined.append(place)
    return joined[:MOST_PLACES]


def findings_at(
    record: Record, places: Iterable[Place], name: str, trouble: str, channels: Sequence[str]
) -> list[Finding]:
    """In `channels`, {} stands for each wheel of the place, or for all four if it has none."""
    return [
        Finding(
            name=name,
            text=trouble + _where(record, place),
            start_s=round(place.start_s, 3),
            end_s=round(place.end_s, 3),
            wheel=" ".join(place.wheels),
            channels=for_wheels(channels, place.wheels or WHEELS),
        )
        for place in _joined(places)
    ]


def for_wheels(channels: Iterable[str], wheels: Sequence[str] = WHEELS) -> list[str]:
    return list(dict.fromkeys(name.replace("{}", wheel) for name in channels for wheel in wheels))


def _where(record: Record, place: Place) -> str:
    """Such as " (FL and FR), from 0.712 s at 96 km/h until 4.090 s". A bus log has no speed."""
    wheels = f" ({listed([wheel.upper() for wheel in place.wheels])})" * bool(place.wheels)
    speed = ""
    if SPEED in record and record.rows:
        row = min(rows(place.start_s), record.rows - 1)
        speed = f"{record.window(row, row + 1, [SPEED])[SPEED][0] / KPH:.0f} km/h"
    if place.end_s > place.start_s:
        return f"{wheels}, from {place.start_s:.3f} s{speed and ' at '}{speed} until {place.end_s:.3f} s"
    return f"{wheels}, at {place.start_s:.3f} s{speed and ' and '}{speed}"


def told(findings: Sequence[Finding]) -> str:
    """The first in full, as a sentence without its full stop."""
    return findings[0].text + ", and again later" * (len(findings) > 1)
