"""Which charts a run with a car gets: the usual ones, and those that show what was judged."""

from collections.abc import Iterable, Sequence
from types import SimpleNamespace
from typing import cast

import numpy as np

from hil.channels import Channel
from hil.plant.vehicle import Vehicle
from hil.quantities import CHANNELS, COMMANDS, SENSORS, Kind, Role, each_wheel
from hil.recording.record import Column, Record
from hil.recording.summary import Summary
from hil.reports.charts import CAR_CHARTS, FLAG_CHART, FLAGS, Chart, title_of
from hil.settings import spelt_as
from hil.sim.formula import parse
from hil.verdicts.metrics.handling import SIDESLIP_MATTERS_MPS
from hil.verdicts.metrics.registry import Manoeuvre, channels_for
from hil.verdicts.places import CURVES, channels_showing
from hil.verdicts.wording import unit

SIDESLIP = "sideslip_rad"
_VELOCITY = ["vx_mps", "vy_mps", "speed_mps"]
_ACTING = [q for q in COMMANDS.values() if q.role in (Role.BRAKE, Role.VALVE, Role.PUMP, Role.DRIVE)]
# A run has the first channel of each only if that part of the car is on.
_OF_PARTS = (
    Chart("Pitch and roll", ["pitch_rad", "roll_rad"], always=True),
    Chart("Suspension travel and heave", each_wheel("travel_{}_m"), ["heave_m"], always=True),
    Chart("Gap under the tires", each_wheel("lift_{}_m")),
    Chart("Engine speed", ["engine_speed_radps"], always=True),
    Chart("Half-shaft torque", ["shaft_torque_nm"], ["driver_torque_nm"], always=True),
    Chart("Accumulators", ["accumulator_1_cm3", "accumulator_2_cm3"], always=True),
    Chart("Master cylinder and pedal", ["cylinder_pressure_bar", "pedal_travel_m"]),
)


def with_sideslip(record: Record, summary: Summary) -> Record:
    """Few runs record it, but it follows from the velocity."""
    if SIDESLIP in record or not all(name in record for name in _VELOCITY):
        return record
    direction = -1 if summary.config.get("speed_kph", 0) < 0 else 1

    def read(names: Sequence[str], start: int, stop: int) -> list[Column]:
        part = record.window(start, stop, {*names, *_VELOCITY} - {SIDESLIP})
        angle_rad = np.arctan2(part["vy_mps"], direction * part["vx_mps"])
        part[SIDESLIP] = np.where(part["speed_mps"] > SIDESLIP_MATTERS_MPS, angle_rad, np.nan)
        return [part[name] for name in names]

    return Record([*record, SIDESLIP], record.rows, read)


def with_missed_curves(record: Record, summary: Summary) -> tuple[Record, Summary]:
    """Adds the curves of missed criteria that no channel holds, such as the boundary margin."""
    missed = {
        each.name: each.metric for each in summary.criteria if not each.passed and each.value is not None
    }
    if not (metrics := [metric for metric in CURVES if metric in missed.values()]):
        return record, summary
    car, inputs = Vehicle.model_validate(summary.config["vehicle"]), channels_for(metrics)
    manoeuvre = cast(Manoeuvre, SimpleNamespace(vehicle=car, speed_kph=summary.config["speed_kph"]))

    def read(names: Sequence[str], start: int, stop: int) -> list[Column]:
        part = Record.of(record.window(start, stop, {*names, *inputs}.difference(metrics)))
        return [CURVES[name](part, manoeuvre) if name in metrics else part[name] for name in names]

    findings = [
        each.model_copy(update={"channels": [missed[each.name]]})
        if missed.get(each.name) in metrics
        else each
        for each in summary.findings
    ]
    return Record([*record, *metrics], record.rows, read), summary.replace(
        channels=[*summary.channels, *(Channel(metric, -1, unit(metric)) for metric in metrics)],
        findings=findings,
    )


def car_charts(summary: Summary, record: Record) -> list[Chart]:
    judged = [name for name in dict.fromkeys(_judged_channels(summary)) if name in record]
    charts = [*CAR_CHARTS, *(chart for chart in _OF_PARTS if chart.channels[0] in record)]
    charts.append(
        Chart("Valve and pump commands", [q.channel for q in _ACTING if q.kind == Kind.DUTY], is_tracks=True)
    )
    charts += _by_quantity(
        (q.channel for q in _ACTING if q.kind != Kind.DUTY and q.channel in record), always=False
    )
    charts = [
        chart._replace(always=chart.always or not set(judged).isdisjoint(chart.channels)) for chart in charts
    ]
    drawn = {name for chart in charts for name in (*chart.channels, *chart.references)} | FLAGS.keys()
    drawn |= {"time_s", *(name for plot in summary.plots for name in plot)}
    others = _by_quantity((name for name in judged if name in CHANNELS and name not in drawn), always=True)
    return [*charts[:3], FLAG_CHART, *others, *charts[3:]]


def _judged_channels(summary: Summary) -> Iterable[str]:
    """Those of findings, faults, criteria and expectations."""
    table = summary.channel_table
    yield from (name for finding in summary.findings for name in finding.channels)
    faults = summary.conduct.faults if summary.conduct else []
    yield from (name for fault in faults for name in fault.channels)
    targets = [fault.target for fault in faults] or [
        f.get("target") for f in summary.config.get("faults", ())
    ]
    yield from (SENSORS[target].channel for target in targets if target in SENSORS)
    validity = {limit["metric"] for limit in summary.config.get("criteria", ()) if limit.get("validity")}
    yield from channels_showing(
        [each.metric for each in summary.criteria if each.metric in summary.metrics.keys() - validity]
    )
    for expectation in summary.config.get("expectations", ()):
        for text in filter(None, map(expectation.get, ("when", "then", "always"))):
            yield from (spelt_as(name, table) or name for name in parse(text).names)


def _by_quantity(names: Iterable[str], always: bool) -> list[Chart]:
    """The wheels of a quantity share a chart. A sensor is drawn over the truth that it should show."""
    groups: dict[object, list[str]] = {}
    for name in names:
        groups.setdefault((CHANNELS[name].group, CHANNELS[name].field), []).append(name)
    charts = []
    for first, *others in groups.values():
        truth = (
            "vx_mps" if others and CHANNELS[first].kind == Kind.WHEEL_SPEED else first.removeprefix("sensor_")
        )
        references = (
            [truth] if CHANNELS[first].role == Role.SENSOR and (truth == "vx_mps" or not others) else []
        )
        charts.append(Chart(title_of([first, *others]), [first, *others], references, always))
    return charts
