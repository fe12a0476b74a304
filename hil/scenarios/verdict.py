"""Judges a record against its scenario."""

from typing import NamedTuple

from hil.loop.condition import comparison
from hil.quantities import TICK_S
from hil.results.record import Record
from hil.results.summary import Criterion, Verdict
from hil.scenarios.metrics import channels_for, measure
from hil.scenarios.metrics.registry import NotMeasurable, first
from hil.scenarios.scenario import Expectation, Limit, Scenario

LAMP = "command_warning_lamp"


class Score(NamedTuple):
    verdict: Verdict
    reasons: list[str]
    criteria: list[Criterion]
    metrics: dict[str, float | None]


def metric_names(scenario: Scenario) -> list[str]:
    conditions = [comparison(limit.only_if).name for limit in scenario.criteria if limit.only_if]
    return [*scenario.metrics, *(limit.metric for limit in scenario.criteria), *conditions]


def channels_to_score(scenario: Scenario) -> list[str]:
    """The least that a record must hold."""
    return list(dict.fromkeys(["time_s", *channels_for(metric_names(scenario)), *_expected(scenario)]))


def judged_channels(scenario: Scenario) -> list[str]:
    """Those on which the verdict always rests."""
    always = (limit.metric for limit in scenario.criteria if not limit.only_if)
    return list(dict.fromkeys([*channels_for(always), *_expected(scenario)]))


def _expected(scenario: Scenario) -> list[str]:
    return [comparison(text).name for each in scenario.expectations for text in (each.when, each.then)]


def score(record: Record, scenario: Scenario) -> Score:
    metrics = measure(record, scenario, metric_names(scenario))
    judged = [within(limit, metrics) for limit in scenario.criteria if _applies(limit, metrics)]
    judged += [_in_time(expectation, record) for expectation in scenario.expectations]
    return conclude(judged, metrics)


class Judged(NamedTuple):
    criterion: Criterion
    failure: Verdict  # what it means if the criterion is not met
    reason: str


def conclude(judged: list[Judged], metrics: dict[str, float | None]) -> Score:
    """A controller that fails a criterion has failed, even if it kept another from being measured."""
    unmet = [each for each in judged if not each.criterion.passed]
    measured = [each for each in unmet if each.criterion.value is not None or each.failure == "fail"]
    failures = {each.failure for each in measured or unmet}
    verdict: Verdict = "invalid" if "invalid" in failures else "fail" if failures else "pass"
    reasons = [each.reason for each in sorted(unmet, key=lambda each: each.failure != verdict)]
    return Score(verdict, reasons, [each.criterion for each in judged], metrics)


def _applies(limit: Limit, metrics: dict[str, float | None]) -> bool:
    if not limit.only_if:
        return True
    condition = comparison(limit.only_if)
    return metrics[condition.name] is None or condition.holds(metrics[condition.name])


def within(limit: Limit, metrics: dict[str, float | None]) -> Judged:
    value, name = metrics[limit.metric], limit.name or limit.metric
    if value is None:
        problem = "could not be measured in this run"
    elif limit.min is not None and value < limit.min:
        problem = f"is {value:.4g}, below the limit of {limit.min:g}"
    elif limit.max is not None and value > limit.max:
        problem = f"is {value:.4g}, above the limit of {limit.max:g}"
    else:
        problem = ""
    criterion = Criterion(
        name=name,
        metric=limit.metric,
        value=value,
        min=limit.min,
        max=limit.max,
        passed=not problem,
        description=limit.trouble,
    )
    heading = limit.trouble if limit.trouble and value is not None else limit.name
    reason = f"{heading}: " * bool(heading) + f"{limit.metric} {problem}."
    return Judged(criterion, "invalid" if limit.validity or value is None else "fail", reason)


def _in_time(expectation: Expectation, record: Record) -> Judged:
    when, then = comparison(expectation.when), comparison(expectation.then)
    start = delay_s = None
    try:
        start = first(when.holds(record[when.name]))
        delay_s = (first(then.holds(record[then.name]), start) - start) * TICK_S
    except NotMeasurable:
        pass
    # A lamp that was lit already does not show that the ECU noticed anything.
    was_lit = delay_s == 0 and (when.name, then.name) == ("faults_active", LAMP) and then.holds(1)
    passed = delay_s is not None and delay_s <= expectation.within_s + TICK_S / 2 and not was_lit
    metric = f"seconds until {expectation.then}"
    criterion = Criterion(
        name=expectation.name, metric=metric, value=delay_s, max=expectation.within_s, passed=passed
    )
    if start is None:
        return Judged(criterion, "invalid", f"{expectation.name}: {expectation.when} never held.")
    if was_lit:
        return Judged(criterion, "invalid", f"{expectation.name}: the lamp was lit before the fault.")
    if delay_s is None and (record.rows - 1 - start) * TICK_S < expectation.within_s:
        return Judged(criterion, "invalid", f"{expectation.name}: the run ended before the time was up.")
    came = "never held" if delay_s is None else f"held after {delay_s:.3f} s"
    reason = f"{expectation.name}: {expectation.then} {came}; the limit is {expectation.within_s:g} s."
    return Judged(criterion, "fail", reason)
