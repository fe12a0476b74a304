"""Criteria on metrics, and what every kind of criterion is judged with."""

import dataclasses
from collections.abc import Mapping, Sequence
from typing import Annotated, NamedTuple, Self

import numpy as np
from numpy.typing import NDArray
from pydantic import AfterValidator, field_validator, model_validator

from hil.channels import Channel, ChannelTable
from hil.errors import InputError, located
from hil.recording.record import CHUNK_ROWS, Record
from hil.recording.summary import Conduct, Criterion, Finding, Verdict
from hil.settings import Settings, Value
from hil.sim.conditions import FALSE, Evaluator, Find
from hil.sim.formula import parse
from hil.verdicts.findings import findings_at, told
from hil.verdicts.metrics.registry import ERRORS, Manoeuvre, channels_for, known_metric, reduced_channel
from hil.verdicts.places import Miss, places, shown_by
from hil.verdicts.sight import first_gap_s, fresh_chunks, has_values, hidden_by, is_the_ecus, spoiling
from hil.verdicts.wording import amount, caption

MetricName = Annotated[str, AfterValidator(known_metric)]
LEAST_COMPARED = 0.9  # of a run, for an error against a logged drive to pass


class Limit(Settings):
    """A criterion on a metric."""

    metric: MetricName
    min: Value | None = None
    max: Value | None = None
    name: str = ""
    trouble: str = ""  # what a failure means
    only_if: str | None = None  # a condition on a metric
    validity: bool = False  # outside the limits, the run proves nothing

    @field_validator("only_if")
    @classmethod
    def _is_on_a_metric(cls, text: str | None) -> str | None:
        for name in parse(text).names if text is not None else ():
            known_metric(name)
        return text

    @model_validator(mode="after")
    def _can_be_met(self) -> Self:
        if self.min is None and self.max is None:
            raise ValueError("give min, max or both")
        if isinstance(self.min, float) and isinstance(self.max, float) and self.min > self.max:
            raise ValueError("min is above max. Swap them")
        if str in (type(self.min), type(self.max)) and "." not in reduced_channel(self.metric):
            raise ValueError(f"{self.metric} has no value names. Give min and max as numbers")
        return self

    @property
    def metrics(self) -> list[str]:
        return [self.metric, *map(known_metric, parse(self.only_if).names if self.only_if else ())]


class RecordCondition(Evaluator):
    def __init__(self, text: str, find: Find) -> None:
        super().__init__(text, find, CHUNK_ROWS)

    def over(self, record: Record) -> NDArray[np.int8]:
        names = [channel.name for channel in self.channels]
        pieces = (self(chunk, len(chunk[names[0]])) for chunk in fresh_chunks(record, names))
        return np.concatenate([np.zeros(0, np.int8), *pieces])


class Judged(NamedTuple):
    criterion: Criterion
    failure: Verdict  # what it means if the criterion is not met
    reason: str
    findings: Sequence[Finding] = ()


class Bound:
    """A limit, with its names looked up in a run's channels."""

    def __init__(self, limit: Limit, channels: ChannelTable) -> None:
        def find(typed: str) -> Channel:
            metric = known_metric(typed)
            of = channels.find(name) if (name := reduced_channel(metric)) else Channel(metric, 0)
            return dataclasses.replace(of, name=metric, column=limit.metrics.index(metric))

        with located(limit.metric):
            low, high = (
                None if end is None else find(limit.metric).number(end) for end in (limit.min, limit.max)
            )
            if low is not None and high is not None and low > high:
                raise InputError("min is above max. Swap them.")
        self.limit = limit.model_copy(update={"min": low, "max": high})
        self._only_if = Evaluator(limit.only_if, find, rows=1) if limit.only_if else None
        reduction, _, name = limit.metric.partition(".")
        channel = channels.find(name) if name else None
        self._heard = channel if channel and is_the_ecus(channel) else None
        self._is_final = reduction == "final"
        self._is_error = reduction in ERRORS
        self._further = [channel] if channel else []
        self.channels = [channels.find(name) for name in channels_for([limit.metric])]

    def applies(self, metrics: Mapping[str, float | None]) -> bool:
        """It applies unless its condition is known to be false."""
        return not self._only_if or self._only_if(metrics, 1)[0] != FALSE

    def judge(
        self, record: Record, manoeuvre: Manoeuvre, metrics: Mapping[str, float | None], conduct: Conduct
    ) -> Judged:
        judged = within(self.limit, metrics, self._further)
        if conduct.faults and (faults := spoiling(conduct, self.channels)):
            return self._unproven(judged, hidden_by(faults[0]))
        if not judged.criterion.passed and judged.criterion.value is not None:
            return self._located(judged, Miss(record, manoeuvre, metrics, judged.criterion))
        if judged.criterion.passed and self._is_error:
            return self._if_compared(judged, record)
        if not (judged.criterion.passed and (heard := self._heard)):
            return judged
        is_known = has_values(record, [heard])
        if self._is_final:
            return judged if is_known[-1] else self._unproven(judged, f"{heard.name} had no value at the end")
        gap_s = first_gap_s(record, is_known, [heard])
        return (
            judged if gap_s is None else self._unproven(judged, f"{heard.name} had no value at {gap_s:.3f} s")
        )

    def _if_compared(self, judged: Judged, record: Record) -> Judged:
        if (share := np.mean(~np.isnan(record[self.channels[-1].name]))) >= LEAST_COMPARED:
            return judged
        return self._unproven(
            judged,
            f"the log has values for only {int(100 * share)}% of the run, and a pass needs "
            f"{LEAST_COMPARED:.0%}. Replay a part that has them, with inputs_from_s and duration_s",
        )

    def _located(self, judged: Judged, miss: Miss) -> Judged:
        criterion = judged.criterion
        trouble = _heading(self.limit) or f"{caption(criterion.metric)} missed its limit"
        shown = [channel.name for channel in self.channels] if self._further else shown_by(criterion.metric)
        if not (findings := findings_at(miss.record, places(miss), criterion.name, trouble, shown)):
            return judged
        return judged._replace(
            reason=f"{told(findings)}. {_beyond(criterion, self._further)}.", findings=findings
        )

    def _unproven(self, judged: Judged, cause: str) -> Judged:
        criterion = judged.criterion.model_copy(update={"passed": False, "value": None})
        return Judged(criterion, "invalid", f"{self.limit.metric}: {cause}.")


def within(limit: Limit, metrics: Mapping[str, float | None], channels: Sequence[Channel] = ()) -> Judged:
    """Its ends must be numbers. `channels` give the unit and the value names of a signal."""
    value, name = metrics[limit.metric], limit.name or limit.metric
    low, high = (None if end is None else float(end) for end in (limit.min, limit.max))
    passed = value is not None and (low is None or value >= low) and (high is None or value <= high)
    criterion = Criterion(
        name=name,
        metric=limit.metric,
        value=value,
        min=low,
        max=high,
        passed=passed,
        description=limit.trouble,
    )
    if value is None:
        reason = f"{limit.name}: " * bool(limit.name) + f"{limit.metric} could not be measured in this run."
        return Judged(criterion, "invalid", reason)
    reason = "" if passed else ": ".join(filter(None, [_heading(limit), f"{_beyond(criterion, channels)}."]))
    return Judged(criterion, "invalid" if limit.validity else "fail", reason)


def _heading(limit: Limit) -> str:
    return limit.trouble.rstrip(".") or (limit.name and f'"{limit.name}" is not met')


def _beyond(criterion: Criterion, channels: Sequence[Channel]) -> str:
    metric, value, low = criterion.metric, criterion.value or 0, criterion.min
    side, limit = ("below", low) if low is not None and value < low else ("above", criterion.max)
    is_, wanted = amount(metric, value, channels), amount(metric, limit, channels)
    named = f" (metric {metric})" * (caption(metric) != metric)
    return f"{caption(metric)} is {is_}, {'just ' * (is_ == wanted)}{side} the limit of {wanted}{named}"
