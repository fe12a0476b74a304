"""The verdict on a run, from its record and its conduct."""

from collections.abc import Sequence
from typing import NamedTuple

from hil.channels import ChannelTable, compared_with_log
from hil.quantities import TICK_S
from hil.recording.record import Record
from hil.recording.summary import Conduct, Criterion, Finding, Verdict
from hil.verdicts.criteria import Bound, Judged, Limit
from hil.verdicts.expectations import Expectation, Invariant, Response
from hil.verdicts.findings import SPEED
from hil.verdicts.log_comparison import ComparisonSettings, comparison_of
from hil.verdicts.metrics.registry import ERRORS, Manoeuvre, channels_for, measure
from hil.verdicts.monitors.verdict import Monitors, missed
from hil.verdicts.sight import IGNITION_OFF, STALE, is_the_ecus

MOST_UNJUDGED = 0.9  # of a run that only the monitors judge


class Score(NamedTuple):
    verdict: Verdict
    reasons: list[str]
    criteria: list[Criterion]
    metrics: dict[str, float | None]
    findings: Sequence[Finding] = ()
    waived: Sequence[str] = ()


class Judging(NamedTuple):
    """The keys of a scenario that do not change its run."""

    metrics: Sequence[str] = ()
    criteria: Sequence[Limit] = ()
    expectations: Sequence[Expectation] = ()
    plots: Sequence[Sequence[str]] = ()
    waive: Sequence[str] = ()
    comparison: ComparisonSettings | None = None

    @property
    def metric_names(self) -> list[str]:
        conditions = (name for limit in self.criteria for name in limit.metrics[1:])
        return [*self.metrics, *(limit.metric for limit in self.criteria), *conditions]

    @property
    def channel_names(self) -> list[str]:
        """As they were typed."""
        expected = (name for each in self.expectations for name in each.names)
        return [*expected, *channels_for(self.metric_names), *(name for plot in self.plots for name in plot)]


class Judge:
    """Refuses any name that the run's channels lack."""

    def __init__(self, judging: Judging, channels: ChannelTable) -> None:
        def found(*names: str) -> list[str]:
            return list(dict.fromkeys(channels.find(name).name for name in names))

        criteria, expectations = judging.criteria, judging.expectations
        self._has_criteria = bool(expectations) or any(not limit.validity for limit in criteria)
        errors = [f"{kind}.{name}" for name in compared_with_log(channels.further) for kind in ERRORS]
        self._metrics, self._monitors = [*judging.metric_names, *errors], Monitors(judging.waive)
        self._bounds = [Bound(limit, channels) for limit in criteria]
        self._expectations = [
            (Invariant if each.always else Response)(each, channels) for each in expectations
        ]
        expected = [name for each in expectations for name in each.names]
        self.channels = found("time_s", SPEED, *channels_for(self._metrics), *expected)  # the least to record
        if any(is_the_ecus(channels[name]) for name in self.channels):
            self.channels += [name for name in (STALE, IGNITION_OFF) if name not in self.channels]
        self._expected = found(*expected)
        self._comparison = comparison_of(judging.comparison, channels)
        self.channels = (
            found(*self.channels, *self._comparison.channels) if self._comparison else self.channels
        )

    def score(self, record: Record, manoeuvre: Manoeuvre, conduct: Conduct) -> Score:
        compared = self._comparison and self._comparison.compare(record, conduct)
        metrics = measure(record, manoeuvre, self._metrics) | (compared.metrics if compared else {})
        bounds = [bound for bound in self._bounds if bound.applies(metrics)]
        judged = [bound.judge(record, manoeuvre, metrics, conduct) for bound in bounds]
        judged += [expectation.judge(record, conduct) for expectation in self._expectations]
        if self._comparison and compared:
            judged += self._comparison.judge(compared, [b.limit for b in bounds], bool(self._expectations))
        findings, waived, unjudged_s = self._monitors.judge(record, manoeuvre, conduct)
        metrics |= {"unjudged_s": round(unjudged_s, 2)} if unjudged_s else {}
        is_blind = unjudged_s > MOST_UNJUDGED * record.rows * TICK_S and not (self._has_criteria or findings)
        monitored = list(missed(record, findings))
        located = [finding for each in (*monitored, *judged) for finding in each.findings]
        score = conclude([*judged, *monitored], metrics)
        score = score._replace(findings=[*(compared.findings if compared else ()), *located], waived=waived)
        grounds = [*(channel.name for bound in bounds for channel in bound.channels), *self._expected]
        unobserved = dict.fromkeys(conduct.unobserved[name] for name in grounds if name in conduct.unobserved)
        reasons = [
            *conduct.incidents,
            conduct.doubt if score.verdict == "fail" else "",
            conduct.unfinished if score.verdict == "pass" and judged else "",
            conduct.cut_short if self._bounds or self._expectations else "",
            f"The monitors could not judge the car's motion for {unjudged_s:.2f} s. Add criteria." * is_blind,
            *(f"The scenario judges {what}." for what in unobserved),
        ]
        if not (reasons := list(filter(None, reasons))):
            return score
        if not record.rows:  # it never started, so its criteria have nothing to add
            return Score("invalid", reasons, [], metrics)
        return score._replace(verdict="invalid", reasons=[*reasons, *score.reasons])


def conclude(judged: list[Judged], metrics: dict[str, float | None]) -> Score:
    """A controller that fails a criterion has failed, even if it kept another from being measured."""
    unmet = [each for each in judged if not each.criterion.passed]
    measured = [each for each in unmet if each.criterion.value is not None or each.failure == "fail"]
    failures = {each.failure for each in measured or unmet}
    verdict: Verdict = "invalid" if "invalid" in failures else "fail" if failures else "pass"
    reasons = [each.reason for each in sorted(unmet, key=lambda each: each.failure != verdict)]
    return Score(verdict, reasons, [each.criterion for each in judged], metrics)
