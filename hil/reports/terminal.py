"""The short summary that a run, a series or a suite prints."""

import sys
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from rich.console import Console, RenderableType
from rich.table import Table
from rich.text import Text

from hil.recording.folder import REPORT, SUMMARY
from hil.recording.summary import Summary, Verdict
from hil.reports import formatting

if TYPE_CHECKING:
    from hil.reports.baseline import BaselineCheck
    from hil.reports.compare import Comparison

STYLES = {"pass": "bold green", "fail": "bold red", "invalid": "bold yellow"}
_METRICS_SHOWN = 4
_EVENTS_SHOWN = 3
_PIPE_WIDTH = 160
_PLAIN = str.maketrans({"≤": "<=", "≥": ">=", "–": "-", "µ": "u", "²": "^2", "°": "deg", "±": "+-"})

Cell = str | tuple[str, str]  # text, or text and its style


def text(cell: Cell) -> Text:
    """Never read as markup, and within what the output's encoding can hold."""
    content, style = (cell, "") if isinstance(cell, str) else cell
    if not (sys.stdout.encoding or "utf").lower().startswith("utf"):
        content = content.translate(_PLAIN).encode("ascii", "replace").decode()
    return Text(formatting.printable(content), style)


def table(rows: Iterable[Sequence[Cell]], header: Sequence[str] = ()) -> Table:
    grid = Table(box=None, show_header=bool(header), pad_edge=False)
    rows = list(rows)
    for title in header or [""] * max(map(len, rows), default=0):
        grid.add_column(text(title), overflow="fold")
    for row in rows:
        grid.add_row(*map(text, row))
    return grid


def show(*parts: RenderableType) -> None:
    console = Console(width=None if sys.stdout.isatty() else _PIPE_WIDTH)
    for part in parts:
        console.print(_unpadded(part, console) if isinstance(part, Table) else part, soft_wrap=True)


def _unpadded(grid: Table, console: Console) -> Text:
    """Spaces at the end of a line would wrap in a narrower log."""
    lines = [
        Text.assemble(*((piece.text, piece.style or "") for piece in line))
        for line in console.render_lines(grid, pad=False)
    ]
    for line in lines:
        line.rstrip()
    return Text("\n").join(lines)


def print_summary(summary: Summary, folder: Path) -> None:
    if summary.runs:
        show(table(_run_row(run.folder, run.summary) for run in summary.runs), "")
    about = formatting.tally(summary) if summary.runs else summary.title
    show(text(_verdict(summary.verdict)) + text(f"  {summary.scenario}{about and ': '}{about}"))
    show(
        *(
            text(f"  {reason}")
            for reason in filter(None, [*summary.reasons, formatting.ground_truth(summary)])
        )
    )
    for rows in (_figure_rows(summary), _loop_rows(summary)):
        if indented := [("", *row) for row in rows]:
            show(table(indented))
    show(
        text(f"Report: {folder / REPORT}" if (folder / REPORT).is_file() else f"Summary: {folder / SUMMARY}")
    )


def print_comparison(comparison: "Comparison", page: Path) -> None:
    rows: list[Sequence[Cell]] = []
    for match in comparison.differing:
        rows += [("" if i else match.name, name, *values) for i, (name, values) in enumerate(match.results)]
    rows += [("" if i else "settings", name, *values) for i, (name, values) in enumerate(comparison.settings)]
    show(table(rows, ["", "", *comparison.labels]) if rows else "No differences.", text(f"Report: {page}"))


def print_regressions(outcome: "BaselineCheck") -> None:
    show(*(text(f"{regression.run}: {regression.what}") for regression in outcome.regressions))
    count = f"  {len(outcome.regressions)} of {outcome.watched} verdicts and metrics regressed"
    show(text(_verdict(outcome.verdict)) + text(count))


def _verdict(verdict: Verdict) -> Cell:
    return verdict.upper(), STYLES[verdict]


def _run_row(name: str, summary: Summary) -> Sequence[Cell]:
    figures = [
        f"{formatting.caption(k)} {formatting.amount(k, v, summary.channels)}"
        for k, v in formatting.headline(summary, 2).items()
    ]
    return (
        _verdict(summary.verdict),
        name,
        "\n".join(formatting.grounds(summary)) or ", ".join(figures) or formatting.tally(summary),
    )


def _figure_rows(summary: Summary) -> Iterable[Sequence[Cell]]:
    judged = {criterion.metric for criterion in summary.criteria}
    for name, value in formatting.headline(summary, _METRICS_SHOWN).items():
        if name not in judged:
            yield formatting.caption(name), formatting.amount(name, value, summary.channels)
    for caption, rms, peak in formatting.errors(summary):
        yield f"{caption}, against the log", f"RMS error {rms}, peak {peak}"
    for criterion in summary.criteria:
        word, tone, measured = formatting.outcome(criterion, summary)
        figure = f"{measured}  ({formatting.limit(criterion, summary.channels)})"
        word, style = (
            ("ok", "green") if criterion.passed else (word.replace("fail", "failed"), STYLES.get(tone, ""))
        )
        word += "" if criterion.name == criterion.metric else f": {criterion.name}"
        yield formatting.caption(criterion.metric), figure, (word, style)


def _loop_rows(summary: Summary) -> Iterable[Sequence[Cell]]:
    timing = summary.timing
    if summary.waived:
        yield "Waived monitors", ", ".join(summary.waived)
    if late := timing.send_late_us or timing.wake_late_us:
        figures = (f"{key.replace('_', '.')} {formatting.number(value)}" for key, value in late)
        yield "Jitter", f"{', '.join(figures)} µs"
        in_a_row = f", at most {timing.longest_miss_run} in a row" if timing.missed_deadlines else ""
        yield "Missed deadlines", f"{timing.missed_deadlines} of {timing.ticks}{in_a_row}"
    if timing.host:
        yield "Host", formatting.granted(timing.host)
    for event in summary.events[:_EVENTS_SHOWN]:
        yield f"At {event.time_s:.3f} s", event.text
    if more := summary.events[_EVENTS_SHOWN:]:
        yield "", f"and {len(more)} more events"
