"""What a page is told about a run before it starts, and after it has ended."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

from hil.bus.layout import Layout
from hil.bus.message import COUNTS
from hil.quantities import SENSORS, each_wheel
from hil.recording.folder import REPORT
from hil.recording.summary import Summary
from hil.reports import charts, formatting
from hil.reports.page import COLOURS, INK
from hil.scenarios.action_file import HAND_INPUTS, ControlPanel
from hil.scenarios.actions import roads_of
from hil.scenarios.scenario import Scenario
from hil.system import command_line

_INJECTED = {
    "drop": "dropping",
    "delay_ticks": "delay",
    "wrong_checksum": "wrong checksum",
    "freeze_counter": "frozen counter",
    "distorted": "spoilt signal",
}
MESSAGE_FIELDS = ("frames", *COUNTS, *_INJECTED)
MAX_MESSAGES = MAX_SIGNALS = 256  # in their tables
FURTHER_CHARTS = 6

# The least range of the axis, so that noise does not fill a quiet chart; the channels; and their references.
_CHARTS: dict[str, tuple[tuple[float, float], list[str] | dict[str, str], dict[str, str]]] = {
    "speeds": (
        (0, 20),
        each_wheel("wheel_speed_{}_radps"),
        {"vx_mps": "True", "command_speed_estimate_mps": "ECU"},
    ),
    "slip": ((-20, 5), each_wheel("slip_{}"), {}),
    "pressures": ((0, 40), each_wheel("brake_pressure_{}_bar"), {"master_pressure_bar": "Master"}),
    "yaw": ((-10, 10), {"sensor_yaw_rate_radps": "Sensor"}, {"yaw_rate_radps": "True"}),
    "jitter": (
        (0, 100),
        {"send_late_us": "Send late", "wake_late_us": "Wake late", "compute_us": "Compute"},
        {},
    ),
}
_PEAKS = (*charts.LATENESS_CHART.channels, "latency_ms", *charts.FLAGS)
_MOTION = ("time_s", "x_m", "y_m", "heading_rad", "speed_mps", "steering_wheel_rad", "torque_request_nm")


def describe(
    scenario: Scenario, layout: Layout, controls: ControlPanel, summary: Summary, recorded: Sequence[str]
) -> dict[str, Any]:
    figures = {name: _figure(*chart, summary, recorded) for name, chart in _CHARTS.items()}
    for number, chart in enumerate(charts.further_charts(summary)[:FURTHER_CHARTS]):
        captions = {name: formatting.caption(name) for name in chart.channels[: len(COLOURS)]}
        units = dict.fromkeys(formatting.shown_in(name, summary)[0] for name in captions)
        least_top = 1 if any(summary.channel_table[name].steps for name in captions) else 0.001
        figures[f"further-{number}"] = _figure((0, least_top), captions, {}, summary, recorded) | {
            "title": chart.title,
            "unit": ", ".join(filter(None, units)),
            "ticks": charts.value_ticks([summary.channel_table[name] for name in captions]),
        }
    drawn = [trace["channel"] for figure in figures.values() for trace in figure["traces"]]
    roads, rig = roads_of(scenario), summary.config["rig"]
    return {
        "title": scenario.title or scenario.name,
        "subtitle": f"{scenario.name} · controller {rig['controller']} · seed {scenario.seed}",
        "lead_in": "Driving off" if scenario.drive_off else "Waiting for the ECU",
        "manual": scenario.manual,
        "drivable": not scenario.hand_inputs,
        "channels": [name for name in dict.fromkeys([*_MOTION, *drawn, *_PEAKS]) if name in recorded],
        "peaks": _PEAKS,
        "charts": figures,
        "lamps": {name: caption for name, caption in charts.FLAGS.items() if name in recorded},
        "controls": controls,
        "units": {name: each.unit for table in (SENSORS, layout.channels) for name, each in table.items()},
        "signals": [
            {"name": each.name, "unit": each.unit, "value_names": list(each.value_names.items())}
            for each in summary.channels[:MAX_SIGNALS]
        ],
        "vehicle": summary.config["vehicle"],
        "speed_kph": scenario.speed_kph,
        "road": next(name for name, road in roads.items() if road == scenario.road),
        "roads": {name: road.peak_mu for name, road in roads.items()},
        "patches": [
            patch.model_dump() | {"name": next((name for name in roads if roads[name] == patch.road), None)}
            for patch in scenario.patches
        ],
        "cones": summary.cones,
        "troubles": COUNTS,
        "injected": list(_INJECTED.values()),
        "messages": [
            {"name": message.name, "inbound": message.direction == "receive", "period_ms": message.period_ms}
            for message in (layout.messages[index] for index in messages_shown(layout))
        ],
    }


def messages_shown(layout: Layout) -> list[int]:
    """The ECU's come first, and the rest-bus last."""
    messages = layout.messages
    order = sorted(
        range(len(messages)), key=lambda n: (messages[n].direction != "receive", not messages[n].bindings)
    )
    return order[:MAX_MESSAGES]


def _figure(
    least_range: tuple[float, float],
    channels: list[str] | dict[str, str],
    references: dict[str, str],
    summary: Summary,
    recorded: Sequence[str],
) -> dict[str, Any]:
    captions = (
        channels if isinstance(channels, dict) else {name: formatting.caption(name)[-2:] for name in channels}
    )
    lines = [{"color": colour} for colour in COLOURS[: len(captions)]]
    lines += [{"color": INK}, {"color": "#6b7280", "dash": "dot"}]
    traces = [
        {"channel": name, "name": caption, "line": line, "factor": formatting.shown_in(name, summary)[1]}
        for (name, caption), line in zip((captions | references).items(), lines, strict=False)
        if name in recorded
    ]
    return {"least_range": least_range, "traces": traces}


def conclusion(summary: Summary, folder: Path) -> dict[str, Any]:
    """It holds the report, because the server will be gone by the time that the user asks for it."""
    report = folder / REPORT
    headline, is_driven = formatting.headline(summary, 4), (folder / HAND_INPUTS).is_file()
    named = [f"--{option}={value}" for option, value in summary.config["rig"]["named"].items()]
    shown = {
        "verdict": summary.verdict,
        "reasons": formatting.grounds(summary),
        "figures": [
            [formatting.caption(name), formatting.amount(name, value, summary.channels)]
            for name, value in headline.items()
        ],
        "folder": str(folder),
        "repeat": command_line(["hil", "run", str(folder), "--live", *named]) if is_driven else None,
    }
    has_report = report.is_file() and not summary.runs  # an overview's links would lead nowhere
    return {"result": shown, "report": report.read_text(encoding="utf-8") if has_report else None}
