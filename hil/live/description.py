"""What a page is told about a run before it starts."""

import math
from collections.abc import Sequence
from typing import Any, NamedTuple

from hil.bus.bus_settings import RigBuses
from hil.bus.layout import Layout
from hil.bus.message import COUNTS
from hil.ecu.loading import EXTERNAL
from hil.live.feed import FeedFault
from hil.quantities import SENSORS, WHEELS, each_wheel
from hil.recording.summary import Summary
from hil.reports import charts, formatting
from hil.reports.page import COLOURS, INK
from hil.scenarios.action_file import ControlPanel
from hil.scenarios.actions import roads_of
from hil.scenarios.build import Setup
from hil.scenarios.fault_spans import span_of
from hil.sim.actions import FIRST_FAULT
from hil.sim.faults import FRAME
from hil.sim.watchdog import READY_TICKS
from hil.verdicts.wording import listed

_INJECTED = {
    "drop": "dropping",
    "delay_ticks": "delay",
    "wrong_checksum": "wrong checksum",
    "freeze_counter": "frozen counter",
    "distorted": "corrupted signal",
}
MESSAGE_FIELDS = ("frames", *COUNTS, *_INJECTED)
MAX_MESSAGES = MAX_SIGNALS = 256  # in their tables
FURTHER_CHARTS = 6


class _Chart(NamedTuple):
    title: str
    unit: str
    least_range: tuple[float, float]  # so that noise does not fill a quiet chart
    captions: dict[str, str]  # by channel
    references: dict[str, str] = {}  # noqa: RUF012


def _wheels(pattern: str) -> dict[str, str]:
    return dict(zip(each_wheel(pattern), map(str.upper, WHEELS), strict=True))


_CHARTS = {
    "speeds": _Chart(
        "Wheel speeds",
        "km/h",
        (0, 20),
        _wheels("sensor_wheel_speed_{}_radps"),
        {"vx_mps": "Car", "command_speed_estimate_mps": "ECU"},
    ),
    "slip": _Chart("Wheel slip", "%", (-20, 5), _wheels("slip_{}")),
    "pressures": _Chart(
        "Brake pressures", "bar", (0, 40), _wheels("brake_pressure_{}_bar"), {"master_pressure_bar": "Master"}
    ),
    "yaw": _Chart("Yaw rate", "°/s", (-10, 10), {"sensor_yaw_rate_radps": "Yaw rate"}),
    "jitter": _Chart(
        "Jitter",
        "µs",
        (0, 100),
        {"send_late_us": "Send late", "wake_late_us": "Wake late", "compute_us": "Compute"},
    ),
}
_PEAKS = (*charts.LATENESS_CHART.channels, "latency_ms", *charts.FLAGS)
_MOTION = ("time_s", "x_m", "y_m", "heading_rad", "speed_mps", "steering_wheel_rad", "torque_request_nm")


def describe(
    setup: Setup, controls: ControlPanel, summary: Summary, recorded: Sequence[str]
) -> dict[str, Any]:
    scenario, layout = setup.scenario, setup.layout
    figures = {name: _figure(chart, summary, recorded, with_truth=True) for name, chart in _CHARTS.items()}
    for number, chart in enumerate(charts.further_charts(summary)[:FURTHER_CHARTS]):
        captions = {name: formatting.caption(name) for name in chart.channels[: len(COLOURS)]}
        units = dict.fromkeys(formatting.shown_in(name, summary)[0] for name in captions)
        least_top = 1 if any(summary.channel_table[name].steps for name in captions) else 0.001
        further = _Chart(chart.title, ", ".join(filter(None, units)), (0, least_top), captions)
        figures[f"further-{number}"] = _figure(further, summary, recorded, with_truth=False) | {
            "ticks": charts.value_ticks([summary.channel_table[name] for name in captions])
        }
    drawn = [trace["channel"] for figure in figures.values() for trace in figure["traces"]]
    roads, rig = roads_of(scenario), summary.config["rig"]
    return {
        "title": scenario.title or scenario.name,
        "subtitle": f"{scenario.name} · controller {rig['controller']} · seed {scenario.seed}",
        "awaited": _awaited(setup, rig),
        "lead_in": "Driving off" if scenario.drive_off else "Starting",
        "manual": scenario.manual,
        "drivable": not scenario.hand_inputs,
        "channels": [name for name in dict.fromkeys([*_MOTION, *drawn, *_PEAKS]) if name in recorded],
        "peaks": _PEAKS,
        "charts": figures,
        "lamps": {name: caption for name, caption in charts.FLAGS.items() if name in recorded},
        "controls": controls,
        "faults": [fault.model_dump(include={"kind", "target", "amount"}) for fault in scenario.faults],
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


def _awaited(setup: Setup, rig: dict[str, Any]) -> dict[str, Any] | None:
    """What the run needs from the ECU before it starts, if anything."""
    sim, layout = setup.sim, setup.layout
    if not (sim.awaits_ecu or (setup.controller == EXTERNAL and layout.received and not sim.starts_off)):
        return None
    buses = RigBuses(**{key: rig[key] for key in RigBuses.model_fields})
    adapters = [
        "a private virtual bus" if bus.is_private else f"the bus {bus.interface} {bus.channel}"
        for bus in buses.for_each(layout.bus_names, layout.rates).values()
    ]
    by_adapter: dict[str, list[str]] = {}
    for message in layout.messages[layout.from_ecu]:
        if message.bindings:
            by_adapter.setdefault(adapters[message.bus], []).append(message.name)
    what = ", and ".join(f"{listed(names)} on {adapter}" for adapter, names in by_adapter.items())
    return {
        "what": what + ". The ECU must also set ecu_ready" * sim.watchdog.reads_ready,
        "ready_ticks": READY_TICKS,
        "timeout_s": rig["ready_timeout_s"],
        "slowdown": rig["slowdown"],
    }


def faults_of(setup: Setup, controls: ControlPanel) -> list[FeedFault]:
    """One for each of the simulation's. A fault of a sensor itself shows in its reading."""
    names: list[tuple[str, str]] = [(fault.kind, fault.target) for fault in setup.scenario.faults]
    names += [control.name.partition(" on ")[::2] for control in controls[FIRST_FAULT:]]
    sensors, faults = {sensor.channel for sensor in SENSORS.values()}, []
    for (kind, target), injector in zip(names, setup.sim.faults, strict=False):
        withheld: set[str] = set()
        if (injector.effect >= FRAME or injector.on_the_wire) and kind != "delayed":
            span = span_of(setup, kind, target, None, injector, 0, math.inf)
            withheld = sensors.intersection(span.channels).difference(span.spared)
        faults.append(FeedFault(injector.for_s, sorted(withheld)))
    return faults


def messages_shown(layout: Layout) -> list[int]:
    """The ECU's come first, and the rest-bus last."""
    messages = layout.messages
    order = sorted(
        range(len(messages)), key=lambda n: (messages[n].direction != "receive", not messages[n].bindings)
    )
    return order[:MAX_MESSAGES]


def _figure(chart: _Chart, summary: Summary, recorded: Sequence[str], with_truth: bool) -> dict[str, Any]:
    """`with_truth`, a sensor's line gets a dotted one of its colour, for the true value."""
    styles = [{"color": colour} for colour in COLOURS[: len(chart.captions)]]
    styles += [{"color": INK}, {"color": "#6b7280", "dash": "dash"}]
    lines = list(zip((chart.captions | chart.references).items(), styles, strict=False))
    truths = [
        ((name.removeprefix("sensor_"), f"{caption}, true"), style | {"dash": "dot"})
        for (name, caption), style in lines
        if with_truth and name.startswith("sensor_")
    ]
    traces = [
        {"channel": name, "name": caption, "line": style, "factor": formatting.shown_in(name, summary)[1]}
        for (name, caption), style in [*lines, *truths]
        if name in recorded
    ]
    return {"title": chart.title, "unit": chart.unit, "least_range": chart.least_range, "traces": traces}
