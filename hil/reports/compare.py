"""Lays runs or suites side by side: what differs, and their curves over one another."""

import functools
from collections.abc import Callable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

from hil.channels import Channel
from hil.errors import InputError
from hil.recording.folder import default_paths, has_signals, new_file, open_record, read_summary
from hil.recording.summary import Summary
from hil.reports import charts, formatting
from hil.reports.page import COLOURS, Figure, axis, write_page
from hil.reports.report import POINTS_PER_PAGE
from hil.reports.thinning import thin
from hil.settings import dotted

OVERLAID = {
    "speed_mps": "Speed",
    "ax_mps2": "Longitudinal acceleration",
    "yaw_rate_radps": "Yaw rate",
    "slip_fl": "Slip FL",
    "slip_rl": "Slip RL",
    "brake_pressure_fl_bar": "Brake pressure FL",
    "brake_pressure_rl_bar": "Brake pressure RL",
}
FURTHER_OVERLAID = 12  # signals and measurements
MAX_FOLDERS = len(COLOURS)
_FEWEST_POINTS = 100


class Run(NamedTuple):
    folder: Path
    summary: Summary


class Difference(NamedTuple):
    name: str
    values: list[str]  # one for each folder


class Match(NamedTuple):
    """The same scenario in each folder, or None where a folder lacks it."""

    name: str
    runs: list[Run | None]
    results: list[Difference]
    settings: list[Difference]


class Comparison(NamedTuple):
    folders: Sequence[Path]
    matches: list[Match]

    @property
    def differing(self) -> list[Match]:
        return [match for match in self.matches if match.results or match.settings]

    @property
    def labels(self) -> list[str]:
        names = [folder.name for folder in self.folders]
        return names if all(names) and len(set(names)) == len(names) else list(map(str, self.folders))


def _runs_by_name(folder: Path) -> dict[str, Run]:
    """A run under its scenario's name, then those of a series or suite under their folders' names."""
    summary = read_summary(folder)
    below = {run.folder: Run(folder / run.folder, run.summary) for run in summary.descendants()}
    return {summary.scenario: Run(folder, summary)} | below


def compare(*folders: str | Path, out: str | Path | None = None) -> Comparison:
    """Single runs are compared whatever their scenarios; the runs of suites are matched by name.

    With `out`, it also writes the page that overlays them.
    """
    if not 2 <= len(folders) <= MAX_FOLDERS:
        raise InputError(
            f"compare takes 2 to {MAX_FOLDERS} folders, or one with --baseline or --save-baseline."
        )
    contents = [_runs_by_name(Path(folder)) for folder in folders]
    if all(len(runs) == 1 for runs in contents):
        name = " and ".join(dict.fromkeys(name for runs in contents for name in runs))
        contents = [{name: run} for runs in contents for run in runs.values()]
    names = dict.fromkeys(name for runs in contents for name in runs)
    matches = [_match(name, [runs.get(name) for runs in contents]) for name in names]
    comparison = Comparison(list(map(Path, folders)), matches)
    if out:
        write_comparison(comparison, Path(out))
    return comparison


def _match(name: str, runs: list[Run | None]) -> Match:
    verdicts = [run.summary.verdict if run else "absent" for run in runs]
    results = [Difference("verdict", list(verdicts))] if len(set(verdicts)) > 1 else []
    show = functools.partial(_metric_change, channels=_further_channels(runs))
    results += _differences(runs, lambda summary: summary.metrics, show)
    return Match(name, runs, results, list(_differences(runs, _settings, lambda _, value, __: str(value))))


def _further_channels(runs: Sequence[Run | None]) -> list[Channel]:
    return list({channel.name: channel for run in runs if run for channel in run.summary.channels}.values())


def _differences(
    runs: list[Run | None], read: Callable[[Summary], Mapping[str, Any]], show: Callable[[str, Any, Any], str]
) -> Iterator[Difference]:
    tables = [read(run.summary) if run else None for run in runs]
    present = [table for table in tables if table is not None]
    for key in dict.fromkeys(key for table in present for key in table):
        first = present[0].get(key)
        if any(table.get(key) != first for table in present):
            yield Difference(key, [show(key, t[key], first) if t and key in t else "–" for t in tables])


def _metric_change(name: str, value: float | None, first: float | None, channels: Sequence[Channel]) -> str:
    amount = formatting.amount(name, value, channels)
    if value is None or first is None or value == first:
        return amount
    share = f", {100 * (value - first) / abs(first):+.3g}%" if abs(value - first) < 10 * abs(first) else ""
    return f"{amount} ({value - first:+.3g}{share})"


def _settings(summary: Summary) -> dict[str, Any]:
    hashes = {Path(path).name: digest[:12] for path, digest in summary.files.items()}
    return dict(dotted({**summary.config, "seed": summary.seed, "file": hashes, "version": summary.versions}))


def write_comparison(comparison: Comparison, out: Path | None = None) -> Path:
    """Of suites, only the runs whose results differ are overlaid."""
    shown = comparison.matches if len(comparison.matches) == 1 else comparison.differing
    overlaid = [match for match in shown if match.results or len(shown) == 1]
    further = max((len(_further_channels(match.runs)[:FURTHER_OVERLAID]) for match in overlaid), default=0)
    curves = max(len(overlaid), 1) * len(comparison.folders) * (len(OVERLAID) + 1 + further)
    points = max(POINTS_PER_PAGE // curves, _FEWEST_POINTS)
    figures = {match.name: _overlay(match, comparison.labels, points) for match in overlaid}
    out = out or next(path for path in default_paths("compare", ".html") if not path.exists())
    with new_file(out) as path:
        write_page(path, "compare.html", comparison=comparison, shown=shown, figures=figures, colours=COLOURS)
    return out


def _overlay(match: Match, labels: list[str], points: int) -> list[Figure]:
    further = {channel.name: channel for channel in _further_channels(match.runs)[:FURTHER_OVERLAID]}
    titles = OVERLAID | {name: name for name in further}
    logged = {
        index: (run.summary, thin(open_record(run.folder), titles, points))
        for index, run in enumerate(match.runs)
        if run and has_signals(run.folder)
    }
    figures = []
    for channel, title in titles.items():
        data, unit, moves = [], "", False
        for index, (summary, thinned) in logged.items():
            if curve := thinned.curves.get(channel):
                unit, factor = formatting.shown_in(channel, summary)
                data.append(charts.line(labels[index], curve.time_s, curve.values * factor, COLOURS[index]))
                moves |= charts.moves(curve.values * factor)
        if moves or (data and channel in further):
            ticks = charts.value_ticks([further[channel]] if channel in further else [])
            figures.append(Figure(title, data, {"yaxis": axis(unit, **ticks)}, follows_time=True))
    if logged:
        paths = [
            charts.Route(labels[index], *thinned.path, COLOURS[index])
            for index, (_, thinned) in logged.items()
        ]
        figures.append(charts.path_figure(paths, next(iter(logged.values()))[0].cones))
    return figures
