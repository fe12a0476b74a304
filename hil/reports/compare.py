"""Lays runs or suites side by side: what differs, and their curves over one another."""

import functools
import os
from collections.abc import Callable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple
from urllib.parse import quote

from hil.channels import Channel
from hil.errors import InputError
from hil.quantities import WHEELS
from hil.recording.folder import REPORT, default_paths, has_signals, new_file, open_record, read_summary
from hil.recording.summary import Summary
from hil.reports import charts, formatting
from hil.reports.conditions import conditions_of
from hil.reports.page import COLOURS, Figure, axis, write_page
from hil.reports.report import POINTS_PER_PAGE
from hil.reports.thinning import thin
from hil.system import command_line

OVERLAID = {
    "speed_mps": "Speed",
    "ax_mps2": "Longitudinal acceleration",
    "yaw_rate_radps": "Yaw rate",
    "heading_rad": "Heading",
    **{f"slip_{wheel}": f"Slip {wheel.upper()}" for wheel in WHEELS},
    **{f"brake_pressure_{wheel}_bar": f"Brake pressure {wheel.upper()}" for wheel in WHEELS},
}
FURTHER_OVERLAID = 12  # signals and measurements
MAX_FOLDERS = len(COLOURS)
_FEWEST_POINTS = 1000  # of a curve. Runs for which the page has no such room get no curves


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

    @property
    def has_new_verdict(self) -> bool:
        return any(name == "verdict" for name, _ in self.results)


class Overlay(NamedTuple):
    figures: list[Figure]
    ticks_per_point: int


class Comparison(NamedTuple):
    folders: Sequence[Path]
    matches: list[Match]

    @property
    def differing(self) -> list[Match]:
        """Those whose verdict has changed come first."""
        differing = (match for match in self.matches if match.results or match.settings)
        return sorted(differing, key=lambda match: not match.has_new_verdict)

    @property
    def changed(self) -> list[Match]:
        """A group's verdict only repeats those of its runs."""
        changed = (match for match in self.matches if match.has_new_verdict)
        return [match for match in changed if not all(run and run.summary.is_group for run in match.runs)]

    @property
    def settings(self) -> list[Difference]:
        """One that differs alike in many runs of a suite is listed once."""
        return list(
            {(each.name, *each.values): each for match in self.matches for each in match.settings}.values()
        )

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
    return f"{amount} ({'+' * (value > first)}{formatting.number(value - first)}{share})"


def _settings(summary: Summary) -> dict[str, Any]:
    hashes = {Path(path).name: digest[:12] for path, digest in summary.files.items()}
    return formatting.by_key(
        {**summary.config, "seed": summary.seed, "file": hashes, "version": summary.versions}
    )


def write_comparison(comparison: Comparison, out: Path | None = None) -> Path:
    """Of suites, only the runs whose results differ are overlaid, as far as the page has room."""
    matches = comparison.matches
    wanted = [m for m in comparison.differing if m.results] if matches[1:] else matches
    recorded = [match for match in wanted if any(run and has_signals(run.folder) for run in match.runs)]
    further = max((len(_further_channels(match.runs)[:FURTHER_OVERLAID]) for match in recorded), default=0)
    points = POINTS_PER_PAGE // (len(comparison.folders) * (len(OVERLAID) + 1 + further))
    overlaid = recorded[: max(points // _FEWEST_POINTS, 1)]
    out = out or next(path for path in default_paths("compare", ".html") if not path.exists())
    reports = (
        run.folder for match in wanted for run in match.runs if run and (run.folder / REPORT).is_file()
    )
    with new_file(out) as path:
        write_page(
            path,
            "compare.html",
            comparison=comparison,
            others=[match for match in wanted if match.results and not match.has_new_verdict],
            overlays={m.name: _overlay(m, comparison.labels, points // len(overlaid)) for m in overlaid},
            commands={
                match.name: command_line(["hil", "compare", *(run.folder for run in match.runs if run)])
                for match in recorded[len(overlaid) :]
                if all(match.runs)
            },
            conditions=[conditions_of(read_summary(folder)) for folder in comparison.folders],
            links={folder: _link(folder / REPORT, out) for folder in reports},
            colours=COLOURS,
        )
    return out


def _link(target: Path, page: Path) -> str:
    """Relative, so that the folders can move together. Windows has no such path to another drive."""
    target, page = target.resolve(), page.resolve()
    if target.drive != page.drive:
        return target.as_uri()
    return quote(Path(os.path.relpath(target, page.parent)).as_posix(), errors="replace")


def _overlay(match: Match, labels: list[str], points: int) -> Overlay:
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
                trace = charts.line(labels[index], curve.time_s, curve.values * factor, COLOURS[index])
                data.append(trace | charts.reading(summary.channel_table[channel], unit))
                moves |= charts.moves(curve.values * factor) or channel == "speed_mps"
        if moves or (data and channel in further):
            ticks = charts.value_ticks([further[channel]] if channel in further else [])
            figures.append(
                Figure(
                    title,
                    data,
                    {"yaxis": axis(unit, **ticks)},
                    follows_time=True,
                    is_half=channel in OVERLAID,
                )
            )
    if logged:
        paths = [
            charts.Route(labels[index], *thinned.path, COLOURS[index])
            for index, (_, thinned) in logged.items()
        ]
        figures.append(charts.path_figure(paths, next(iter(logged.values()))[0].cones))
    return Overlay(figures, max((thinned.ticks_per_point for _, thinned in logged.values()), default=1))
