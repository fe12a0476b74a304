"""What a page is told about a run, or a series, that has ended."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any
from urllib.parse import quote

from hil.bus.bus_settings import RigBuses
from hil.realtime.budget import Pace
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


def conclusion(summary: Summary, folder: Path, flags: Sequence[str]) -> dict[str, Any]:
    is_driven = summary.timing.ticks and (folder / HAND_INPUTS).is_file()
    return outcome(summary, folder, folder) | {
        "title": summary.title or summary.scenario,
        "tally": formatting.tally(summary),
        "figures": [
            [formatting.caption(name), formatting.amount(name, value, summary.channels)]
            for name, value in formatting.headline(summary, 4).items()
        ],
        "folder": str(folder.absolute()),
        "repeat": command_line(["hil", "run", folder, "--live", *flags]) if is_driven else None,
    }


def rig_flags(named: Mapping[str, str], checksum: object, bus: RigBuses, pace: Pace) -> list[str]:
    """The options of `hil run` that make the same rig. A stored run brings none of them along."""
    given = pace.model_dump(exclude_defaults=True, exclude={"timing_budget"})
    options = [
        *named.items(),
        ("checksum", checksum if isinstance(checksum, Path) else None),
        *bus.model_dump(exclude={"options", "buses"}).items(),
        *(("bus-option", f"{key}={value}") for key, value in bus.options.items()),
        *(
            ("bus", f"{name}={_assigned(each.model_dump(exclude={'options'}) | each.options)}")
            for name, each in bus.buses.items()
        ),
        *((key.removesuffix("_s").replace("_", "-"), value) for key, value in given.items()),
        ("timing-budget", _assigned(pace.timing_budget.model_dump(exclude_unset=True)) or None),
    ]
    return [f"--{option}={value}" for option, value in options if value is not None]


def _assigned(values: Mapping[str, Any]) -> str:
    return ",".join(f"{key}={value}" for key, value in values.items() if value is not None)
