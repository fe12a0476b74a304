"""Makes a drive that fails as short and as plain as it can be while it still fails."""

import itertools
from collections.abc import Callable, Iterator, Mapping
from typing import Any

Drive = Mapping[str, Any]  # as for --set
_PROFILES = ("driver.master_pressure_bar", "driver.drive_torque_nm", "driver.steering_wheel_deg")
_KEPT = ("duration_s", "speed_kph")


def shrink(drive: Drive, still_fails: Callable[[Drive], bool]) -> Drive:
    """It goes on from the step that last helped, and ends after a round in which none did."""
    while True:
        before, place = drive, 0
        while simpler := next(itertools.islice(_simpler(drive), place, None), None):
            if still_fails(simpler):
                drive = simpler
            else:
                place += 1
        if drive is before:
            return drive


def _simpler(drive: Drive) -> Iterator[Drive]:
    """Each candidate removes something and adds nothing, so shrinking ends."""
    duration_s = drive["duration_s"]
    for cut_s in (4, 2, 1):
        if duration_s - cut_s >= 1:
            yield _between(drive, 0, duration_s - cut_s)
            yield _between(drive, cut_s, duration_s)
    for key in drive:
        if key not in _KEPT:
            yield {other: value for other, value in drive.items() if other != key}
    for key in _PROFILES:
        if len(points := drive.get(key, ())) > 1:
            yield from ({**drive, key: [[0, value]]} for value in sorted({value for _, value in points}))
    for key in ("faults", "patches", *_PROFILES):
        if len(items := drive.get(key, ())) > 1:
            yield from ({**drive, key: [*items[:n], *items[n + 1 :]]} for n in range(len(items)))
    if drive.get("speed_kph", 0) % 10:
        yield {**drive, "speed_kph": round(drive["speed_kph"], -1)}


def _between(drive: Drive, start_s: float, end_s: float) -> Drive:
    """That part of the drive, from the same speed and place."""

    def moved(time_s: float) -> float:
        return round(max(time_s - start_s, 0), 2)

    part = {**drive, "duration_s": end_s - start_s}
    for key in drive.keys() & _PROFILES:
        part[key] = [[moved(time_s), value] for time_s, value in drive[key]]
    if "faults" in drive:
        part["faults"] = [
            {**each, "at_s": moved(each["at_s"])} for each in drive["faults"] if each["at_s"] < end_s
        ]
    return part
