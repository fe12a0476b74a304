"""The run folder: claiming one, and reading one back, whether or not its run finished."""

import contextlib
import itertools
import os
import re
import time
from collections.abc import Iterator
from pathlib import Path

import pydantic

from hil.errors import InputError
from hil.recording.record import Record
from hil.recording.spool import is_spool, read_spool
from hil.recording.summary import Summary
from hil.settings import read_bytes

SUMMARY, SIGNALS, FRAMES, REPORT, SPOOL = "summary.json", "signals.mf4", "can.blf", "report.html", "spool"
MAX_SUMMARY_BYTES = 100_000_000


def claim_folder(out: Path | None, scenario: str) -> Path:
    """A folder for this run alone: `out`, which must be new or empty, or by default one under runs/."""
    try:
        if out is None:
            return next(filter(_claim, default_paths(scenario)))
        if _claim(out):
            return out
    except OSError as error:
        raise InputError(f"{error.filename}: {error.strerror}. Choose another folder with --out.") from error
    raise InputError(f"{out}: already exists, and is never overwritten. Choose a new folder with --out.")


def default_paths(name: str, suffix: str = "", parent: Path = Path("runs")) -> Iterator[Path]:
    """runs/NAME-TIME, then the same with a number."""
    parent.mkdir(parents=True, exist_ok=True)
    stem = f"{folder_name(name)}-{time.strftime('%Y%m%d-%H%M%S')}"
    for number in itertools.count(1):
        yield Path(parent, f"{stem}-{number}{suffix}" if number > 1 else stem + suffix)


def folder_name(scenario: str) -> str:
    return re.sub(r"[^\w.-]+", "-", scenario).strip(".-")[:60] or "run"


def _claim(folder: Path) -> bool:
    try:
        folder.mkdir(parents=True, exist_ok=True)
        if any(folder.iterdir()):
            return False
        (folder / SUMMARY).touch(exist_ok=False)  # of two runs that race, one gets here first
    except FileExistsError:
        return False
    return True


@contextlib.contextmanager
def whole_or_not_at_all(path: Path) -> Iterator[Path]:
    """A path to write, which takes the place of `path` once it is complete."""
    partial = path.with_name(f".{path.stem}.{os.getpid()}.partial{path.suffix}")
    try:
        yield partial
        partial.replace(path)
    finally:
        partial.unlink(missing_ok=True)


@contextlib.contextmanager
def as_input_error(path: Path) -> Iterator[None]:
    """For writing where the user has pointed."""
    try:
        yield
    except OSError as error:
        raise InputError(f"{path}: {error.strerror}. Write to another place.") from error


@contextlib.contextmanager
def new_file(path: Path) -> Iterator[Path]:
    """Like `whole_or_not_at_all`, for a file that the user names."""
    with as_input_error(path):
        if path.exists():
            raise InputError(
                f"{path}: already exists, and is never overwritten. Remove it, or choose a new name."
            )
        path.parent.mkdir(parents=True, exist_ok=True)
        with whole_or_not_at_all(path) as partial:
            yield partial


def write_summary(folder: Path, summary: Summary) -> None:
    with whole_or_not_at_all(folder / SUMMARY) as path:
        path.write_text(summary.to_json() + "\n", encoding="utf-8")


def read_summary(folder: Path) -> Summary:
    path = folder / SUMMARY
    if not path.is_file():
        raise InputError(f"{folder}: not a run folder, as it has no {SUMMARY}. Name one that hil wrote.")
    try:
        return Summary.model_validate_json(read_bytes(path, MAX_SUMMARY_BYTES))
    except pydantic.ValidationError as error:
        problem = error.errors()[0]
        where = "".join(f"{part}: " for part in problem["loc"])
        raise InputError(f"{path}: {where}{problem['msg']}. Restore the file, or repeat the run.") from error


def has_signals(folder: Path) -> bool:
    return is_spool(folder / SPOOL) or (folder / SIGNALS).is_file()


def open_record(folder: Path) -> Record:
    """The signals of a finished run, or all that was saved of one that was cut short."""
    if is_spool(folder / SPOOL):
        try:
            return read_spool(folder / SPOOL)
        except (OSError, ValueError, KeyError, TypeError) as error:
            raise InputError(f"{folder / SPOOL}: damaged ({error}). Repeat the run.") from error
    if (folder / SIGNALS).is_file():
        from hil.recording.mdf import read_mdf

        return read_mdf(folder / SIGNALS)
    if runs := read_summary(folder).runs:
        raise InputError(f"{folder}: holds several runs. Name one, such as {folder / runs[0].folder}.")
    raise InputError(f"{folder}: has no {SIGNALS}. Repeat the run without --no-log.")
