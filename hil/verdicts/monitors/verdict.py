"""What the monitors' findings mean for a run's verdict."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

from hil.jit.reuse import PartCache
from hil.quantities import TICK_S
from hil.recording.record import Record
from hil.recording.summary import Conduct, Criterion, Finding
from hil.verdicts.criteria import Judged
from hil.verdicts.findings import Place, findings_at, told
from hil.verdicts.metrics.registry import Manoeuvre
from hil.verdicts.monitors.checks import ALIVE, MONITORS
from hil.verdicts.monitors.scan import findings_in


class Monitored(NamedTuple):
    findings: list[Finding]
    waived: list[str]
    unjudged_s: float  # for which a fault, a spin or the waivers kept the car's motion from being judged


class Monitors:
    def __init__(self, waive: Sequence[str]) -> None:
        self._waived, self._reuse = list(dict.fromkeys(waive)), PartCache()

    def judge(self, record: Record, manoeuvre: Manoeuvre, conduct: Conduct) -> Monitored:
        if not (conduct.on_bus and record.rows):
            return Monitored([], [], 0.0)
        if len(self._waived) == len(MONITORS):
            return Monitored([], self._waived, record.rows * TICK_S)
        found, unjudged_s = findings_in(record, manoeuvre, conduct, self._reuse)
        return Monitored([each for each in found if each.name not in self._waived], self._waived, unjudged_s)


def missed(record: Record, findings: Sequence[Finding]) -> Iterator[Judged]:
    """One for each monitor that has findings. Silence may be the wiring's fault, so it blames nobody."""
    for name in dict.fromkeys(finding.name for finding in findings):
        own = [finding for finding in findings if finding.name == name]
        criterion = Criterion(
            name=f"Monitor {name}",
            metric="longest_finding_s",
            value=max(finding.end_s - finding.start_s for finding in own),
            max=0,
            passed=False,
            description=own[0].text,
        )
        located = sorted(_located(record, own), key=lambda finding: finding.start_s)
        yield Judged(
            criterion, "invalid" if name == ALIVE else "fail", f"{told(located)} (monitor {name}).", located
        )


def _located(record: Record, findings: Sequence[Finding]) -> Iterator[Finding]:
    """What several wheels did together is told once."""
    for trouble in dict.fromkeys(finding.text for finding in findings):
        alike = [finding for finding in findings if finding.text == trouble]
        places = [Place(each.start_s, each.end_s, tuple(each.wheel.split())) for each in alike]
        channels = [name for each in alike for name in each.channels]
        yield from findings_at(record, places, alike[0].name, trouble, channels)
