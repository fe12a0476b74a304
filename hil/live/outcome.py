"""What a page is told about a run, or a series, that has ended."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any
from urllib.parse import quote

from hil.recording.folder import REPORT
from hil.recording.summary import Summary
from hil.reports import formatting
from hil.scenarios.action_file import HAND_INPUTS
from hil.system import command_line


def outcome(summary: Summary, folder: Path, root: Path) -> dict[str, Any]:
    """The server offers the reports below `root`."""
    report = folder / REPORT
    return {
        "name": folder.name,
        "verdict": summary.verdict,
        "reasons": formatting.grounds(summary),
        "report": f"results/{quote(report.relative_to(root).as_posix())}" if report.is_file() else None,
    }


def conclusion(summary: Summary, folder: Path, flags: Sequence[str] | None) -> dict[str, Any]:
    """`flags` are those of the rig, or None if no command can make it."""
    can_replay = flags is not None and summary.timing.ticks and (folder / HAND_INPUTS).is_file()
    return outcome(summary, folder, folder) | {
        "title": summary.title or summary.scenario,
        "tally": formatting.tally(summary),
        "figures": [
            [formatting.caption(name), formatting.as_drawn(name, value, summary)]
            for name, value in formatting.headline(summary, 4).items()
        ],
        "folder": str(folder.absolute()),
        "repeat": command_line(["hil", "run", folder, "--live", *(flags or ())]) if can_replay else None,
    }
