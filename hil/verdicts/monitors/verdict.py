"""What the monitors' findings mean for a run's verdict."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

from hil.jit.reuse import PartCache
from hil.quantities import TICK_S
from hil.recording.record import Record
from hil.recording.summary import Conduct, Criterion, Finding
from hil.verdicts.criteria import Judged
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


def missed(findings: Sequence[Finding]) -> Iterator[Judged]:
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
        yield Judged(criterion, "invalid" if name == ALIVE else "fail", str(own[0]))
