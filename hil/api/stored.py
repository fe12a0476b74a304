"""`hil export`, `hil report` and `hil compare`: what is done with the folder of a run."""

from collections.abc import Sequence
from pathlib import Path

from hil.api.result import Result
from hil.recording.export import export_csv
from hil.recording.folder import read_summary
from hil.reports import baseline as baselines
from hil.reports import compare as comparisons
from hil.reports.rebuild import rebuild_report


def open_run(folder: str | Path) -> Result:
    """A stored run or suite, as `hil.run` or `hil.suite` returned it."""
    return Result(read_summary(Path(folder)), Path(folder))


def export(folder: str | Path, out: str | Path, *, channels: Sequence[str] = ()) -> int:
    """Writes the `channels` (names or patterns; by default all) as CSV. Returns the number of rows."""
    return export_csv(Path(folder), Path(out), [channels] if isinstance(channels, str) else channels)


def report(folder: str | Path) -> Path:
    """Writes a folder's report again, or recovers the files of a run that was cut short."""
    return rebuild_report(Path(folder))


def compare(*folders: str | Path, out: str | Path | None = None) -> comparisons.Comparison:
    """What differs between runs or suites. With `out`, it also writes the page that overlays them."""
    comparison = comparisons.compare([Path(folder) for folder in folders])
    if out:
        comparisons.write_comparison(comparison, Path(out))
    return comparison


def save_baseline(
    folder: str | Path, baseline: str | Path, *, tolerance: float = baselines.TOLERANCE_PERCENT
) -> None:
    """Stores a folder's results in a new file. `tolerance` is in percent."""
    baselines.save_baseline(Path(folder), Path(baseline), tolerance)


def check_baseline(folder: str | Path, baseline: str | Path) -> baselines.BaselineCheck:
    """The `verdict` and the `regressions` of a folder against a stored baseline."""
    return baselines.check_baseline(Path(folder), Path(baseline))
