"""Makes a folder's report again, and recovers the files of a run that was cut short."""

from pathlib import Path

from hil.errors import InputError
from hil.recording.folder import (
    REPORT,
    SPOOL,
    SUMMARY,
    as_input_error,
    has_signals,
    open_record,
    read_summary,
)
from hil.recording.recording import write_logs
from hil.recording.spool import is_spool
from hil.recording.summary import ChildRun
from hil.recording.timing import timing_of
from hil.reports.report import write_report


def report(folder: str | Path) -> Path:
    """The spool and the summary stay as they are, because the run may still be going."""
    summary = read_summary(folder := Path(folder))
    if "identity" in summary.config:  # a sweep or a tuning, whose charts only the job itself can draw
        if not (folder / REPORT).is_file():
            raise InputError(
                f"{folder}: only `hil {summary.scenario}` writes this report. Repeat that command."
            )
        return folder / REPORT
    with as_input_error(folder):
        if is_spool(folder / SPOOL):
            record = open_record(folder)
            summary = summary.replace(timing=timing_of(record, summary.timing.host))
            write_logs(folder, summary, record)
        if has_signals(folder):
            write_report(folder, summary, open_record(folder))
        else:
            write_report(folder, summary.replace(runs=summary.runs or _runs_so_far(folder)), None)
    return folder / REPORT


def _runs_so_far(folder: Path) -> list[ChildRun]:
    """A suite that was killed has not listed its runs."""
    begun = sorted(path.parent for path in folder.glob(f"*/{SUMMARY}") if path.stat().st_size)
    return [ChildRun(folder=run.name, summary=read_summary(run)) for run in begun]
