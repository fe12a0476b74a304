"""The charts of a report, in the units that brake engineers read."""

import math
import re
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from hil.channels import OF_THE_LOG, Channel
from hil.quantities import CHANNELS, TICK_S, WHEELS, Kind, Role, each_wheel
from hil.recording.record import Column, Record
from hil.recording.summary import Summary
from hil.reports import formatting
from hil.reports.formatting import shown_in
from hil.reports.packing import packed
from hil.reports.page import COLOURS, INK, Figure, axis, label
from hil.reports.thinning import Series

_MOST_CURVES, _MOST_TICKS = 4, 16  # in a chart that nobody has asked for; on an axis
GREY = "#6b7280"
_POINTS_PER_PEAK = 20
_HISTOGRAM_EDGES_US = np.logspace(-1, 8, 181)
_HISTOGRAM_LABELS_US = [step * 10**power for power in range(-1, 8) for step in (1, 3)]


class Chart(NamedTuple):
    title: str
    channels: Sequence[str]
    references: Sequence[str] = ()  # drawn in black and grey, if they move
    always: bool = False  # otherwise a chart in which nothing moves is left out
    is_tracks: bool = False  # of values from 0 to 1, each on a track of its own


class Route(NamedTuple):
    name: str
    x_m: Column
    y_m: Column
    colour: str


GRIP_LIMIT = "peak_braking_mps2"  # drawn below zero, where the deceleration is
CAR_CHARTS = (
    Chart(
        "Wheel speeds and forward speed",
        each_wheel("wheel_speed_{}_radps"),
        ["vx_mps", "command_speed_estimate_mps"],
        always=True,
    ),
    Chart("Wheel slip", each_wheel("slip_{}"), always=True),
    Chart("Brake pressures", each_wheel("brake_pressure_{}_bar"), ["master_pressure_bar"], always=True),
    Chart("Acceleration", ["ax_mps2", "ay_mps2"], [GRIP_LIMIT]),
    Chart("Steering and yaw rate", ["steering_wheel_rad", "yaw_rate_radps"]),
    Chart("Drive torque", ["drive_torque_nm"], ["torque_request_nm"]),
)
LATENESS_CHART = Chart("Jitter over time", ["send_late_us", "wake_late_us", "compute_us"])
COMMAND_CHART = Chart("Peaks of latency and command age", ["latency_ms", "command_age_ms"])
FLAGS = {
    "command_abs_active": "ABS active",
    "command_tcs_active": "TCS active",
    "command_esc_active": "ESC active",
    "command_warning_lamp": "Warning lamp",
    "faults_active": "Fault injected",
    "command_timeout": "Command timeout",
}
FLAG_CHART = Chart("Flags", list(FLAGS), is_tracks=True)
_CAPTIONS = {
    "vx_mps": "Forward speed",
    "command_speed_estimate_mps": "ECU's estimate",
    GRIP_LIMIT: "Braking that the road allows",
}


def further_charts(summary: Summary) -> list[Chart]:
    """The scenario's own plots, then the signals and measurements that those leave out."""
    standard = [{*chart.channels, *chart.references} for chart in CAR_CHARTS] + [set(FLAGS)]
    groups = [names for names in summary.plots if not any(drawn.issuperset(names) for drawn in standard)]
    plotted, alike = {name for names in groups for name in names}, dict[object, list[str]]()
    for channel in summary.channels:
        if channel.name not in plotted and not channel.name.startswith(OF_THE_LOG):
            key = (
                channel.name
                if channel.steps or not channel.unit
                else (channel.name.partition(".")[0], channel.unit)
            )
            if len(alike.get(key, ())) % _MOST_CURVES == 0:
                alike[key] = []
                groups.append(alike[key])
            alike[key].append(channel.name)
    return [Chart(title_of(names), names, always=True) for names in groups]


def title_of(channels: Sequence[str]) -> str:
    """Four wheels of one quantity are named once."""
    captions = (formatting.caption(name).split() for name in channels)
    stems = (" ".join(word for word in words if word not in ("FL", "FR", "RL", "RR")) for words in captions)
    return ", ".join(dict.fromkeys(stems))


def value_ticks(channels: Sequence[Channel]) -> dict[str, Any]:
    """For an axis: the names in the value table that all those channels have."""
    names = channels[0].value_names if channels and channels[0].steps else {}
    if not 0 < len(names) <= _MOST_TICKS or any(channel.value_names != names for channel in channels):
        return {}
    ticks = {0.0: "0", 1.0: "1"} | names if channels[0].kind == Kind.FLAG else names
    return {"tickvals": list(ticks), "ticktext": list(map(label, ticks.values())), "automargin": True}


def line(name: str, x: Column, y: Column, colour: str, **style: Any) -> dict[str, Any]:
    style = {"color": colour, "width": 1.3, **style}
    is_even = len(x) > 2 and x[1] > x[0] and np.ptp(np.diff(x)) < 1e-6 * (x[1] - x[0])
    along = {"x0": float(x[0]), "dx": float(x[1] - x[0])} if is_even else {"x": packed(x, coarsest=TICK_S)}
    return {"name": label(name), **along, "y": packed(y), "mode": "lines", "line": style}


def reading(channel: Channel, unit: str) -> dict[str, Any]:
    """For a trace: how the cursor tells its values."""
    names = {f"{value:g}": name for value, name in channel.value_names.items()}
    return {"meta": {"channel": channel.name, "unit": unit, "names": names}}


def moves(values: Column, unit: str = "") -> bool:
    """In the unit shown, less than a tenth is only noise. In metres, a millimetre is."""
    spread = np.fmax.reduce(values, initial=-np.inf) - np.fmin.reduce(values, initial=np.inf)
    return bool(spread > (0.001 if unit == "m" else 0.1))


def _peaks(curve: Series) -> Series:
    starts = np.arange(0, len(curve.values), _POINTS_PER_PEAK)
    return Series(curve.time_s[starts], np.fmax.reduceat(curve.values, starts))


def _is_of_a_log(channel: Channel) -> bool:
    return channel.role == Role.LOGGED or channel.name.startswith(OF_THE_LOG)


def time_figure(chart: Chart, curves: Mapping[str, Series], summary: Summary) -> Figure | None:
    """A second unit gets an axis of its own, on the right."""
    table, channels = summary.channel_table, [name for name in chart.channels if name in curves]
    if chart.is_tracks:
        return _tracks_figure(chart, {name: curves[name] for name in channels}, summary)
    shown = {name: shown_in(name, summary) for name in (*channels, *chart.references) if name in curves}
    if not (
        channels
        and (chart.always or any(moves(curves[n].values * shown[n][1], shown[n][0]) for n in channels))
    ):
        return None
    styles: dict[str, dict[str, Any]] = {
        # The left wheels are drawn wider, or the right ones would hide them in a straight stop.
        name: {
            "colour": _colour(name, index, channels),
            "width": 2.6 if re.search("_[fr]l(_|$)", name) else 1.3,
        }
        for index, name in enumerate(channels)
    }
    for name, style in zip(
        chart.references, ({"colour": INK}, {"colour": GREY, "dash": "dot"}), strict=False
    ):
        if name in curves and (curves[name].values.any() or _is_of_a_log(table[name])):
            styles[name] = style
    units = list(dict.fromkeys(shown[name][0] for name in styles))
    data = []
    for name, style in styles.items():
        (unit, factor), caption = shown[name], _caption(name, chart)
        curve = _peaks(curves[name]) if chart is COMMAND_CHART else curves[name]  # age is a dense sawtooth
        if table[name].role in (Role.LOOP, Role.WALL_CLOCK):  # these have values only at times
            curve = Series(*(column[~np.isnan(curve.values)] for column in curve))
        style |= {"shape": "hv"} if table[name].steps else {}
        factor *= -1 if name == GRIP_LIMIT and name in chart.references else 1
        caption += " (right axis)" * (unit != units[0])
        trace = line(caption, curve.time_s, curve.values * factor, **style)
        data.append(trace | reading(table[name], unit) | {"yaxis": "y" if unit == units[0] else "y2"})
    on_the_left = [table[name] for name in styles if shown[name][0] == units[0]]
    layout = {"yaxis": axis(units[0], **value_ticks(on_the_left))}
    if units[1:]:
        layout["yaxis2"] = axis(
            ", ".join(units[1:]), overlaying="y", side="right", showgrid=False, tickmode="auto"
        )
    return Figure(chart.title, data, layout, follows_time=True)


def _wheel_alone(name: str, channels: Sequence[str]) -> str:
    """Its wheel, if the channels differ in nothing else."""
    quantities = [CHANNELS.get(each) for each in channels]
    is_one = len({quantity and (quantity.group, quantity.field) for quantity in quantities}) == 1
    return CHANNELS[name].wheel if is_one and name in channels and name in CHANNELS else ""


def _colour(name: str, index: int, channels: Sequence[str]) -> str:
    """A wheel has the same colour in every chart."""
    return COLOURS[WHEELS.index(wheel) if (wheel := _wheel_alone(name, channels)) else index % len(COLOURS)]


def _caption(name: str, chart: Chart) -> str:
    if any(each.startswith(OF_THE_LOG) for each in chart.references):
        return "Plant" if name in chart.channels else "Measured"
    wheel = _wheel_alone(name, chart.channels) if chart.channels[1:] else ""
    return wheel.upper() or _CAPTIONS.get(name) or formatting.caption(name)


def _tracks_figure(chart: Chart, curves: Mapping[str, Series], summary: Summary) -> Figure | None:
    """One track for each channel that was ever raised, or that a finding names."""
    named = {name for finding in summary.findings for name in finding.channels}
    raised = [name for name, curve in curves.items() if name in named or (curve.values > 0).any()]
    captions = [FLAGS.get(name) or formatting.caption(name.removeprefix("command_")) for name in raised]
    data = []
    for track, (name, caption) in enumerate(zip(raised, captions, strict=True)):
        wheel = CHANNELS[name].wheel
        colour = COLOURS[WHEELS.index(wheel) if wheel else (len(WHEELS) + track % len(WHEELS))]
        trace = line(caption, curves[name].time_s, curves[name].values.clip(0, 1), colour, shape="hv")
        data.append(trace | {"meta": {"channel": name, "unit": "", "track": track}})
    ticks = [caption.replace(" valve", "").replace(" active", "").split(" ", 2) for caption in captions]
    labels = {
        "tickvals": [-track for track in range(len(raised))],
        "ticktext": [(" " if len("".join(words)) < 9 else "<br>").join(words) for words in ticks],
        "tickfont": {"size": 10},
    }
    tracks = {"range": [0.5 - len(raised), 0.5], "showgrid": False, "zeroline": False}
    layout = {"yaxis": labels | tracks, "height": 34 + 28 * len(raised)}
    return Figure(chart.title, data, layout, follows_time=True) if raised else None


def path_figure(routes: Sequence[Route], cones: Sequence[tuple[float, float]]) -> Figure:
    """To scale, unless the path is so straight that its drift would not show."""
    data = [line(*route, width=2) for route in routes]
    points = np.hstack([*([r.x_m, r.y_m] for r in routes), np.reshape(cones, (-1, 2)).T, np.zeros((2, 1))])
    low, high = np.nanmin(points, axis=1), np.nanmax(points, axis=1)
    length_m, width_m = high - low
    across = {"scaleanchor": "x"} if width_m > length_m / 5 else {"range": [low[1] - 1, high[1] + 1]}
    if cones:
        x_m, y_m = zip(*cones, strict=True)
        marker = {"symbol": "triangle-up", "color": "#ea580c", "size": 9}
        data.append({"name": "Cones", "x": x_m, "y": y_m, "mode": "markers", "marker": marker})
    layout = {"xaxis": axis("x, m"), "yaxis": axis("y to the left, m", **across), "height": 320}
    return Figure("Path from above", data, layout)


def jitter_histogram(record: Record) -> Figure | None:
    """Both axes are logarithmic, so that a single late tick shows beside a million good ones."""
    edges = _HISTOGRAM_EDGES_US
    counts = {name: np.zeros(len(edges) - 1) for name in LATENESS_CHART.channels if name in record}
    for chunk in record.chunks(counts) if counts else ():
        for name, values in chunk.items():
            counts[name] += np.histogram(np.clip(values[~np.isnan(values)], edges[0], edges[-1]), edges)[0]
    used = np.flatnonzero(np.sum(list(counts.values()), axis=0))
    if not used.any():
        return None
    bins = np.arange(used[0], used[-1] + 1)
    steps_us = np.repeat(edges[used[0] : used[-1] + 2], 2)
    floor = 0.5  # stands for an empty bin
    data = [
        line(
            formatting.caption(name),
            steps_us,
            np.r_[floor, np.repeat(np.maximum(count[bins], floor), 2), floor],
            colour,
        )
        | {"fill": "tozeroy", "fillcolor": colour + "22"}
        for (name, count), colour in zip(counts.items(), COLOURS, strict=False)
    ]
    ticks = axis("Ticks", type="log", range=[-0.2, math.log10(record.rows) + 0.1], dtick=1)
    return Figure(
        "Jitter histogram",
        data,
        {"xaxis": axis("µs", type="log", tickvals=_HISTOGRAM_LABELS_US), "yaxis": ticks},
    )
