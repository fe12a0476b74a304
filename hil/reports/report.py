"""report.html: of one run, or the overview of a series or suite."""

from pathlib import Path
from typing import Any

import numpy as np

from hil.quantities import TICK_S
from hil.recording.folder import REPORT, SUMMARY
from hil.recording.record import Record
from hil.recording.summary import Summary
from hil.reports import charts, formatting
from hil.reports.conditions import conditions_of
from hil.reports.log_charts import measured_charts, replay_charts
from hil.reports.page import INK, Figure, write_page
from hil.reports.run_charts import car_charts, with_missed_curves, with_sideslip
from hil.reports.stability_test import keep_overlay, named_instants, stability_test
from hil.reports.thinning import Series, thin

POINTS_PER_PAGE = 500_000  # at most 7 bytes each; with plotly.js that stays under 10 MB
EVENTS_SHOWN = 200
FINDINGS_SHOWN = 40
FURTHER_CHARTS = 16  # beyond the scenario's own


def write_report(folder: Path, summary: Summary, record: Record | None, suite: Path | None = None) -> None:
    """The pages of a `suite` share the chart library in that folder."""
    parent = folder.resolve().parent
    has_parent = suite not in (None, folder) or (parent / SUMMARY).is_file()
    is_stability_test = bool(summary.runs) and summary.config.get("procedure") == "fmvss126"
    if suite and record is not None and named_instants(summary):
        keep_overlay(folder, record)
    write_page(
        folder / REPORT,
        "report.html",
        suite=suite,
        summary=summary,
        conditions=conditions_of(summary),
        parent=parent.name if has_parent else None,
        plots=_plots(summary, record) if record is not None and record.rows else None,
        test=stability_test(folder, summary) if is_stability_test else None,
        linked={run.folder for run in summary.runs if (folder / run.folder / REPORT).is_file()},
        events=summary.events[:EVENTS_SHOWN],
        findings=summary.findings[:FINDINGS_SHOWN],
    )


def _plots(summary: Summary, record: Record) -> dict[str, Any]:
    has_car, record = "x_m" in record, with_sideslip(record, summary)
    record, summary = with_missed_curves(record, summary)
    missed = {name for finding in summary.findings for name in finding.channels}

    def first_if_missed(chart: charts.Chart) -> bool:
        return missed.isdisjoint(chart.channels)

    further = charts.further_charts(summary) if has_car else replay_charts(summary)
    further.sort(key=first_if_missed)
    most = len(summary.plots) + FURTHER_CHARTS * (1 if has_car else 2)
    usual = car_charts(summary, record) if has_car else [charts.FLAG_CHART]
    car = sorted([*usual, *further[:most]], key=first_if_missed)
    loop = [charts.LATENESS_CHART, charts.COMMAND_CHART]
    measured = measured_charts(summary)
    wanted = (name for chart in car + measured + loop for name in (*chart.channels, *chart.references))
    channels = [name for name in dict.fromkeys(wanted) if name in record]
    curves, path, ticks_per_point = thin(record, channels, POINTS_PER_PAGE // (len(channels) + 1))
    figures = [charts.time_figure(chart, curves, summary) for chart in car]
    route = charts.Route("Centre of gravity", *path, INK)
    if has_car:
        figures.insert(0 if summary.cones else len(figures), charts.path_figure([route], summary.cones))
    lateness, commands = (charts.time_figure(chart, curves, summary) for chart in loop)
    return {
        "car": list(filter(None, figures)),
        "measured": [charts.time_figure(chart, curves, summary) for chart in measured],
        "loop": list(filter(None, [lateness, lateness and charts.jitter_histogram(record), commands])),
        "worst_tick": lateness and _mark_worst_tick(lateness, curves),
        "ticks_per_point": ticks_per_point,
        "undrawn": sum(len(chart.channels) for chart in further[most:]),
        "marks": _marks(summary, record.rows * TICK_S),
    }


def _marks(summary: Summary, end_s: float) -> dict[str, Any]:
    """What charts.js draws on every chart against time."""
    faults = summary.conduct.faults[:EVENTS_SHOWN] if summary.conduct else []
    return {
        "end": end_s,
        "events": [event.time_s for event in summary.events[:EVENTS_SHOWN]],
        "instants": named_instants(summary),
        "findings": [(each.start_s, each.end_s, each.channels) for each in summary.findings[:FINDINGS_SHOWN]],
        "faults": [(each.start_s, min(each.end_s or end_s, end_s), each.channels) for each in faults],
    }


def _mark_worst_tick(figure: Figure, curves: dict[str, Series]) -> str:
    shown = [name for name in charts.LATENESS_CHART.channels if name in curves]
    values = {name: np.nan_to_num(curves[name].values) for name in shown}
    name = max(shown, key=lambda name: values[name].max())
    time_s, value_us = curves[name].time_s[values[name].argmax()], values[name].max()
    worst = f"{formatting.caption(name).lower()} {formatting.amount(name, value_us)}"
    text = f"Worst tick: {worst} at {time_s:.3f} s"
    marker = {"symbol": "circle-open", "size": 12, "color": INK}
    figure.data.append(
        {"name": "Worst tick", "x": [time_s], "y": [value_us], "mode": "markers", "marker": marker}
    )
    return text
