"""What a scenario asks of a run, and whether one criterion is met."""

from typing import Annotated, NamedTuple, Self

from pydantic import AfterValidator, field_validator, model_validator

from hil.quantities import TICK_S
from hil.recording.record import Record
from hil.recording.summary import Criterion, Verdict
from hil.settings import Settings
from hil.sim.conditions import ConditionText, Time, comparison
from hil.verdicts.metrics.registry import NotMeasurable, first, known_metric

LAMP = "command_warning_lamp"
MetricName = Annotated[str, AfterValidator(known_metric)]


class Limit(Settings):
    """A criterion on a metric."""

    metric: MetricName
    min: float | None = None
    max: float | None = None
    name: str = ""
    trouble: str = ""  # what a failure means
    only_if: str | None = None  # a condition on a metric
    validity: bool = False  # outside the limits, the run proves nothing

    @field_validator("only_if")
    @classmethod
    def _is_on_a_metric(cls, text: str | None) -> str | None:
        if text is not None:
            known_metric(comparison(text).name)
        return text

    @model_validator(mode="after")
    def _can_be_met(self) -> Self:
        if self.min is None and self.max is None:
            raise ValueError("give min, max or both")
        if self.min is not None and self.max is not None and self.min > self.max:
            raise ValueError("min is above max. Swap them")
        return self


class Expectation(Settings):
    """`then` holds within `within_s` of the first moment that `when` does."""

    name: str
    when: ConditionText = "faults_active > 0"
    then: ConditionText
    within_s: Time


class Judged(NamedTuple):
    criterion: Criterion
    failure: Verdict  # what it means if the criterion is not met
    reason: str


def applies(limit: Limit, metrics: dict[str, float | None]) -> bool:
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


def in_time(expectation: Expectation, record: Record) -> Judged:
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
