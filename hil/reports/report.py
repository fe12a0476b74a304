"""report.html: of one run, or the overview of a series or suite."""

from pathlib import Path
from typing import Any

import numpy as np

from hil.recording.folder import REPORT
from hil.recording.record import Record
from hil.recording.summary import Summary
from hil.reports import charts, formatting
from hil.reports.log_charts import measured_charts, replay_charts
from hil.reports.page import INK, Figure, write_page
from hil.reports.thinning import Series, thin

POINTS_PER_PAGE = 360_000  # 11 bytes each; with plotly.js that stays under 10 MB
EVENTS_SHOWN = 200
FURTHER_CHARTS = 16  # beyond the scenario's own


def write_report(folder: Path, summary: Summary, record: Record | None, suite: Path | None = None) -> None:
    linked = {run.folder for run in summary.descendants() if (folder / run.folder / REPORT).is_file()}
    plots = _plots(summary, record) if record is not None and record.rows else None
    events = summary.events[:EVENTS_SHOWN]
    write_page(
        folder / REPORT,
        "report.html",
        suite=suite,
        summary=summary,
        plots=plots,
        linked=linked,
        events=events,
    )


def _plots(summary: Summary, record: Record) -> dict[str, Any]:
    has_car = "x_m" in record
    further = charts.further_charts(summary) if has_car else replay_charts(summary)
    most = len(summary.plots) + FURTHER_CHARTS * (1 if has_car else 2)
    car = [*charts.CAR_CHARTS * has_car, *further[:most]]
    loop = [charts.LATENESS_CHART, charts.COMMAND_CHART]
    measured = measured_charts(summary)
    channels = [name for chart in car + measured + loop for name in (*chart.channels, *chart.references)]
    channels += charts.FLAGS
    curves, path, ticks_per_point = thin(record, channels, POINTS_PER_PAGE // (len(channels) + 1))
    figures = [charts.time_figure(chart, curves, summary) for chart in car]
    figures.insert(3, charts.flags_figure(curves))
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
