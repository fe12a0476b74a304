"""`hil score`: a stored run, judged again without being run again."""

import shutil
from collections.abc import Mapping
from pathlib import Path
from typing import Any, NamedTuple

from hil.api.result import Result
from hil.errors import InputError, located
from hil.quantities import COMMANDS
from hil.recording.folder import (
    FRAMES,
    SIGNALS,
    SPOOL,
    as_input_error,
    claim_folder,
    folder_name,
    open_record,
    read_summary,
    write_summary,
)
from hil.recording.record import Record
from hil.recording.summary import ChildRun, Conduct, Summary, worst
from hil.reports.overview import finish_runs
from hil.reports.report import write_report
from hil.scenarios.action_file import HAND_INPUTS
from hil.scenarios.scenario import Scenario
from hil.scenarios.series import variants
from hil.scenarios.source import ScenarioSource, load_source, stored_source
from hil.settings import dotted, nearest, spelt_as, suggest
from hil.verdicts.judge import Judge, Judging


class _Scored(NamedTuple):
    stored: Path
    summary: Summary
    record: Record | None = None  # of a single run
    below: tuple["_Scored", ...] = ()


def score(
    folder: str | Path,
    criteria: str | Path | Mapping[str, Any] | None = None,
    *,
    set: Mapping[str, Any] | None = None,
    out: str | Path | None = None,
) -> Result:
    """Judges a stored run, or each run of a series or suite, into a new folder.

    `criteria` is a scenario, or a table with its keys. Its criteria and expectations replace the run's own.
    """
    for key in dotted(set or {}):
        if (root := key.strip().lower().partition(".")[0]) not in Judging._fields:
            raise InputError(f"--set {key}: only a new run can change that. {suggest(root, Judging._fields)}")
    source = None
    if criteria is not None:
        is_table = isinstance(criteria, Mapping)
        source = ScenarioSource("criteria", {"name": "", **criteria}) if is_table else load_source(criteria)  # type: ignore[arg-type,dict-item]
    scored = _scored(Path(folder), source, set or {})
    place = claim_folder(Path(out) if out else None, f"score-{scored.summary.scenario}")
    with as_input_error(place):
        _write(scored, place, place if scored.below else None)
    return Result(scored.summary, place)


def _scored(folder: Path, criteria: ScenarioSource | None, changes: Mapping[str, Any]) -> _Scored:
    summary = read_summary(folder)
    if not summary.runs:
        return _scored_run(folder, summary, criteria, changes)
    if summary.config.get("procedure") and (criteria or changes):
        raise InputError(
            f"{folder}: its procedure gives each run criteria of its own. "
            f"Name one run, such as {folder / summary.runs[0].folder}."
        )
    by_folder = {folder_name(name): run for name, run in variants(criteria).items()} if criteria else {}
    for run in summary.runs:
        if Path(run.folder).name != run.folder or run.folder == "..":
            raise InputError(f"{folder}: {run.folder!r} is not a folder within it. Restore its summary.")
    below = [
        _scored(folder / run.folder, by_folder.get(run.folder, criteria), changes) for run in summary.runs
    ]
    own = "pass" if not summary.reasons else "fail" if summary.verdict == "fail" else "invalid"
    judged = summary.replace(
        verdict=worst([own, *(each.summary.verdict for each in below)]),  # type: ignore[list-item]
        reasons=summary.reasons,
        runs=[ChildRun(folder=each.stored.name, summary=each.summary) for each in below],
    )
    return _Scored(folder, judged, below=tuple(below))


def _scored_run(
    folder: Path, summary: Summary, criteria: ScenarioSource | None, changes: Mapping[str, Any]
) -> _Scored:
    source, record = stored_source(folder), open_record(folder)
    conduct = summary.conduct or _presumed_conduct(summary, source.scenario, record)
    if criteria:
        new = criteria.scenario.model_dump(include={*Judging._fields})
        if not (new["criteria"] or new["expectations"]):
            raise InputError(f"{criteria.label}: it has no criteria and no expectations. Add some.")
        # Whether the run was driven as it should be does not depend on what is asked of it.
        validity = [limit.model_dump() for limit in source.scenario.criteria if limit.validity]
        kept = [limit for limit in validity if limit not in new["criteria"]]
        waive = [*source.scenario.waive, *new["waive"]]
        source = source.changed(new | {"criteria": [*new["criteria"], *kept], "waive": waive})
    scenario, channels = source.changed(changes).scenario, summary.channel_table
    with located(folder):
        for name in scenario.judging.channel_names:
            if not spelt_as(name, record):
                raise InputError(
                    f"{name} was not recorded. {nearest(name, record)} "
                    "To record it, run again with it in the scenario's `record`."
                )
        judge = Judge(scenario.judging, channels)
    judged = summary.replace(
        **judge.score(record, scenario, conduct)._asdict(),
        conduct=conduct,
        config=summary.config | scenario.model_dump(mode="json", include={*Judging._fields}),
        plots=[[channels.find(name).name for name in plot] for plot in scenario.plots],
    )
    return _Scored(folder, judged, record)


def _presumed_conduct(summary: Summary, scenario: Scenario, record: Record) -> Conduct:
    """Of a run that stored none. It recorded a command that its map lacked only if the scenario named it."""
    always = [limit for limit in scenario.criteria if not limit.only_if]
    proven = Judging((), always, scenario.expectations).channel_names  # or it would be invalid
    doubtful = {name.lower() for name in scenario.judging.channel_names} - {name.lower() for name in proven}
    return Conduct(
        incidents=summary.reasons if summary.verdict == "invalid" else [],
        unobserved={
            q.channel: f"{q.name}, which this run may not have received"
            for q in COMMANDS.values()
            if q.channel in doubtful and not record[q.channel].any()
        },
    )


def _write(scored: _Scored, place: Path, suite: Path | None) -> None:
    place.mkdir(exist_ok=True)
    if scored.record is None:
        for each in scored.below:
            _write(each, place / each.stored.name, suite)
        finish_runs(place, scored.summary, suite=suite)
        return
    for name in (SIGNALS, FRAMES, HAND_INPUTS):
        if (scored.stored / name).is_file():
            shutil.copyfile(scored.stored / name, place / name)
    if (scored.stored / SPOOL).is_dir():  # all that a killed run left
        shutil.copytree(scored.stored / SPOOL, place / SPOOL)
    write_summary(place, scored.summary)
    write_report(place, scored.summary, scored.record, suite)
