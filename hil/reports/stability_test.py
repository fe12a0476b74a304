"""The test report of the sine-with-dwell series: its tables, and its charts of all runs together."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from hil.quantities import TICK_S
from hil.recording.folder import has_signals, open_record
from hil.recording.record import Column, Record
from hil.recording.summary import ChildRun, Criterion, Summary
from hil.reports.charts import line
from hil.reports.page import COLOURS, INK, Figure, axis
from hil.scenarios.series import SIDES
from hil.verdicts.metrics.sine_with_dwell import instants_s

EVERY = 10  # ticks, in the overlaid curves
OVERLAY = "overlay.npy"  # those curves, in the folder of a run: 50 of these open much faster than 50 records
FIGURES = {  # the metric's title, and its unit
    "yaw_ratio_1s_percent": ("Yaw rate ratio after 1 s", "%"),
    "yaw_ratio_1_75s_percent": ("Yaw rate ratio after 1.75 s", "%"),
    "lateral_displacement_m": ("Lateral displacement", "m"),
}
INSTANTS = {
    "beginning_of_steer_s": "BOS",
    "lateral_displacement_m": "BOS + 1.07 s",
    "completion_of_steer_s": "COS",
    "yaw_ratio_1s_percent": "COS + 1 s",
    "yaw_ratio_1_75s_percent": "COS + 1.75 s",
}
_OVERLAID = {  # the channel's title, its unit, the factor to that, and what is read from it
    "steering_wheel_rad": (
        "Steering-wheel angle",
        "°",
        np.degrees(1),
        ["beginning_of_steer_s", "completion_of_steer_s"],
    ),
    "yaw_rate_radps": ("Yaw rate", "°/s", np.degrees(1), ["yaw_ratio_1s_percent", "yaw_ratio_1_75s_percent"]),
    "y_m": ("Lateral position", "m", 1, ["lateral_displacement_m"]),
}
_LIMIT_LINE = {"color": "#b91c1c", "dash": "dash", "width": 1.5}


class SineRun(NamedTuple):
    folder: str
    summary: Summary
    side: str
    amplitude_deg: float

    def criterion(self, metric: str) -> Criterion | None:
        return next((each for each in self.summary.criteria if each.metric == metric), None)


def stability_test(folder: Path, summary: Summary) -> dict[str, Any]:
    """What its page needs."""
    sines = [_sine_run(run) for run in summary.runs if run.folder.startswith("sine-") and run.summary.config]
    judged = {
        metric: next(filter(None, (run.criterion(metric) for run in sines)), None) for metric in FIGURES
    }
    return {
        "ramps": [run for run in summary.runs if not run.folder.startswith("sine-")],
        "sides": {side: runs for side in SIDES if (runs := [run for run in sines if run.side == side])},
        "columns": FIGURES,
        "limits": judged,
        "results": [_against_amplitude(metric, sines) for metric in FIGURES if sines],
        "curves": _overlays(folder, [run for run in sines if has_signals(folder / run.folder)]),
        "every": EVERY,
    }


def _sine_run(run: ChildRun) -> SineRun:
    robot = run.summary.config["driver"]["robot"]
    return SineRun(run.folder, run.summary, robot["direction"], robot["amplitude_deg"])


def _against_amplitude(metric: str, runs: Sequence[SineRun]) -> Figure:
    title, unit = FIGURES[metric]
    data: list[dict[str, Any]] = [
        {
            "name": f"{side.capitalize()} first",
            "x": [run.amplitude_deg for run in runs if run.side == side],
            "y": [run.summary.metrics.get(metric) for run in runs if run.side == side],
            "mode": "lines+markers",
            "marker": {"color": colour, "symbol": symbol, "size": 7},
            "line": {"width": 1},
        }
        for side, colour, symbol in zip(SIDES, COLOURS[::2], ("circle", "x-thin-open"), strict=False)
    ]
    limits = sorted(
        {
            (run.amplitude_deg, c.min if c.max is None else c.max)
            for run in runs
            if (c := run.criterion(metric))
        }
    )
    if limits:
        x, y = zip(*limits, strict=True)
        data.append({"name": "Limit", "x": x, "y": y, "mode": "lines", "line": _LIMIT_LINE})
    layout = {"xaxis": axis("Steering amplitude, °"), "yaxis": axis(unit, rangemode="tozero")}
    return Figure(f"{title}, by amplitude", data, layout, is_half=True)


def keep_overlay(folder: Path, record: Record) -> None:
    np.save(folder / OVERLAY, _overlay_of(record))


def _overlay_of(record: Record) -> Column:
    return np.array([record[channel][::EVERY] for channel in _OVERLAID], np.float32)


def _overlays(folder: Path, runs: Sequence[SineRun]) -> list[Figure]:
    """A run that was cut short, or stored by an earlier version, has only its record."""
    folders = (folder / run.folder for run in runs)
    kept = [np.load(f / OVERLAY) if (f / OVERLAY).is_file() else _overlay_of(open_record(f)) for f in folders]
    return [
        _overlay(channel, runs, columns) for channel, *columns in zip(_OVERLAID, *kept, strict=True) if runs
    ]


def _overlay(channel: str, runs: Sequence[SineRun], columns: Sequence[Column]) -> Figure:
    title, unit, factor, read = _OVERLAID[channel]
    largest = max(runs, key=lambda run: run.amplitude_deg)
    data, dots = [], []
    for run, column in zip(runs, columns, strict=True):
        time_s, values = np.arange(len(column), dtype=np.float64) * (EVERY * TICK_S), column * factor
        lightness = 80 - 50 * run.amplitude_deg / largest.amplitude_deg
        colour = f"hsl({220 if run.summary.verdict == 'pass' else 0},75%,{lightness:.0f}%)"
        data.append(line(f"{run.side} {run.amplitude_deg:g}°", time_s, values, colour, width=1))
        moments = (at_s for metric, at_s in instants_s(run.summary.metrics).items() if metric in read)
        dots += [(round(at_s, 3), round(float(np.interp(at_s, time_s, values)), 3)) for at_s in moments]
    x, y = np.reshape(dots, (-1, 2)).T.tolist()
    data.append({"name": "Measured", "x": x, "y": y, "mode": "markers", "marker": {"color": INK, "size": 4}})
    layout = {"xaxis": axis("Time, s"), "yaxis": axis(unit), "showlegend": False, "height": 300}
    return Figure(f"{title} in all runs", data, layout, instants=named_instants(largest.summary))


def named_instants(summary: Summary) -> list[tuple[float, str]]:
    return [
        (at_s, INSTANTS[metric]) for metric, at_s in instants_s(summary.metrics).items() if metric in INSTANTS
    ]
