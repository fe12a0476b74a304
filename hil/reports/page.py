"""Offline HTML pages with Plotly charts. A figure is plotly.js's own JSON: plotly.py is slow to import."""

import functools
import importlib.util
import os
import shutil
from collections.abc import Mapping, Sequence
from html import escape
from pathlib import Path
from typing import Any, NamedTuple

import jinja2

from hil.recording.folder import whole_or_not_at_all
from hil.recording.summary import Summary
from hil.reports import formatting

COLOURS = ("#2563eb", "#dc2626", "#059669", "#d97706", "#7c3aed", "#0891b2", "#db2777", "#65a30d")
INK = "#111827"
WORSE, BETTER = "worse", "better"
TONES = {
    "pass": "pass",
    "fail": "fail",
    "invalid": "invalid",
    WORSE: "fail",
    BETTER: "pass",
}  # of a listing's cells
_SCRIPT = "plotly.min.js"


class Figure(NamedTuple):
    title: str
    data: list[dict[str, Any]]
    layout: dict[str, Any]
    follows_time: bool = False  # it shares its zoom and its cursor with the others
    is_half: bool = False  # of the page's width
    instants: Sequence[tuple[float, str]] = ()  # named lines across it


class Listing(NamedTuple):
    title: str
    header: Sequence[str]
    rows: Sequence[Sequence[str]]


def label(text: str) -> str:
    """Plotly reads tags in its labels."""
    return escape(text, quote=False)


def axis(title: str, **options: Any) -> dict[str, Any]:
    return {"title": {"text": label("degrees" if title == "°" else title)}, **options}


def write_page(path: Path, template: str, *, suite: Path | None = None, **context: Any) -> None:
    """Fills a template. A page with charts holds plotly.js, or shares the copy in its `suite` folder."""

    def shared_script() -> str | None:
        if suite is None:
            return None
        if not (suite / _SCRIPT).exists():
            with whole_or_not_at_all(suite / _SCRIPT) as partial:
                shutil.copyfile(script_path(), partial)
        return Path(os.path.relpath(suite / _SCRIPT, path.parent)).as_posix()

    text = _templates().get_template(template).render(context, shared_script=shared_script)
    with whole_or_not_at_all(path) as partial:
        partial.write_text(text, encoding="utf-8", errors="replace")


def write_figures(
    path: Path,
    title: str,
    figures: Sequence[Figure],
    notes: Sequence[str] = (),
    listings: Sequence[Listing] = (),
    summary: Summary | None = None,
    conditions: Mapping[str, str] = {},
) -> None:
    """A page with a title, some sentences, tables and charts. A `summary` gives it a verdict."""
    shown: dict[str, Any] = {
        "figures": figures,
        "notes": notes,
        "listings": listings,
        "conditions": conditions,
    }
    write_page(path, "figures.html", title=title, summary=summary, tones=TONES, **shown)


def script_path() -> Path:
    spec = importlib.util.find_spec("plotly")
    assert spec and spec.origin
    return Path(spec.origin).parent / "package_data" / _SCRIPT


@functools.cache
def _templates() -> jinja2.Environment:
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader("hil.reports"),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        auto_reload=False,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.globals.update(
        formatting=formatting, plotly_js=lambda: script_path().read_text(encoding="utf-8")
    )
    environment.filters["number"] = formatting.number
    return environment
