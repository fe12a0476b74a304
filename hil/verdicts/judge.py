"""The verdict on a run, from its record and its conduct."""

from collections.abc import Sequence
from typing import NamedTuple

from hil.recording.record import Record
from hil.recording.summary import Conduct, Criterion, Verdict
from hil.sim.conditions import comparison
from hil.verdicts.criteria import Expectation, Judged, Limit, applies, in_time, within
from hil.verdicts.metrics.registry import Manoeuvre, channels_for, measure


class Score(NamedTuple):
    verdict: Verdict
    reasons: list[str]
    criteria: list[Criterion]
    metrics: dict[str, float | None]


class Judge:
    def __init__(
        self, metrics: Sequence[str], criteria: Sequence[Limit], expectations: Sequence[Expectation]
    ) -> None:
        self._criteria, self._expectations = criteria, expectations
        conditions = [comparison(limit.only_if).name for limit in criteria if limit.only_if]
        self.metrics = [*metrics, *(limit.metric for limit in criteria), *conditions]
        expected = [comparison(text).name for each in expectations for text in (each.when, each.then)]
        self.channels = list(dict.fromkeys(["time_s", *channels_for(self.metrics), *expected]))  # to record
        always = (limit.metric for limit in criteria if not limit.only_if)
        self._grounds = list(dict.fromkeys([*channels_for(always), *expected]))

    def score(self, record: Record, manoeuvre: Manoeuvre, conduct: Conduct) -> Score:
        metrics = measure(record, manoeuvre, self.metrics)
        judged = [within(limit, metrics) for limit in self._criteria if applies(limit, metrics)]
        judged += [in_time(expectation, record) for expectation in self._expectations]
        score = conclude(judged, metrics)
        causes = [
            *conduct.incidents,
            score.verdict == "fail" and conduct.doubt,
            (self._criteria or self._expectations) and conduct.cut_short,
            *(
                f"The scenario judges {why}."
                for name in self._grounds
                if (why := conduct.unobserved.get(name))
            ),
        ]
        if not (reasons := [cause for cause in causes if isinstance(cause, str) and cause]):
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
