"""The folder of several runs, a series or a suite: its summary, its overview and JUnit XML."""

from collections.abc import Sequence
from pathlib import Path
from xml.etree import ElementTree

from hil.recording.folder import REPORT, as_input_error, whole_or_not_at_all, write_summary
from hil.recording.summary import ChildRun, Summary, worst
from hil.reports import formatting
from hil.reports.conditions import conditions_of
from hil.reports.report import write_report

JUNIT = "junit.xml"
_TICKS_PER_S = 1000
_OUTCOME_TAGS = {"fail": "failure", "invalid": "error"}


def suite_summary(name: str, runs: Sequence[ChildRun]) -> Summary:
    """A suite is as good as its worst run."""
    summary = Summary(scenario=name, verdict=worst(run.summary.verdict for run in runs), runs=list(runs))
    if not runs:
        return summary.invalidated("No scenario was run.")
    return summary.replace(
        started=min(run.summary.started for run in runs), versions=runs[0].summary.versions
    )


def finish_runs(folder: Path, summary: Summary, *, log: bool = True, suite: Path | None = None) -> None:
    """Writes the files of a summary that has `runs`. Without `log` there is no overview."""
    with as_input_error(folder):
        write_summary(folder, summary)
        with whole_or_not_at_all(folder / JUNIT) as path:
            junit(folder, summary).write(path, encoding="utf-8", xml_declaration=True)
        if log:
            write_report(folder, summary, None, suite or folder)


def junit(folder: Path, summary: Summary) -> ElementTree.ElementTree:
    """One test case for each result: a failed criterion is a failure, and an invalid run an error."""
    cases = [(run.folder, folder / run.folder, run.summary) for run in summary.cases()]
    if not cases or summary.reasons or summary.verdict != worst(case.verdict for *_, case in cases):
        cases.append((summary.scenario, folder, summary))  # the whole has grounds of its own
    verdicts = [case.verdict for *_, case in cases]
    counts = {"tests": len(cases), "failures": verdicts.count("fail"), "errors": verdicts.count("invalid")}
    root = ElementTree.Element("testsuites")
    started = summary.started.isoformat(timespec="seconds")
    suite = _add(root, "testsuite", name=summary.scenario, timestamp=started, **counts)
    for name, place, case in cases:
        ticks = case.timing.ticks + sum(run.summary.timing.ticks for run in case.descendants())
        element = _add(
            suite, "testcase", classname=f"hil.{summary.scenario}", name=name, time=ticks / _TICKS_PER_S
        )
        if tag := _OUTCOME_TAGS.get(case.verdict):
            grounds = formatting.grounds(case)
            _add(element, tag, "\n".join(grounds), message=" ".join(grounds), type=case.verdict)
        lines = [
            f"{metric} = {formatting.number(None) if value is None else format(value, '.7g')}"
            for metric, value in case.metrics.items()
        ]
        lines += [f"{title}: {text}" for title, text in conditions_of(case).items()]
        lines += [f"Repeated because of timing in {attempt}" for attempt in case.earlier_attempts]
        lines += filter(None, [formatting.ground_truth(case)])
        lines += [f"Report: {place / REPORT}"] if (place / REPORT).is_file() else []
        _add(element, "system-out", "\n".join(lines))
    ElementTree.indent(root)
    return ElementTree.ElementTree(root)


def _add(
    parent: ElementTree.Element, tag: str, text: str = "", /, **attributes: object
) -> ElementTree.Element:
    texts = {key: formatting.printable(str(value)) for key, value in attributes.items()}
    element = ElementTree.SubElement(parent, tag, texts)
    element.text = formatting.printable(text)
    return element
