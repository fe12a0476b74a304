"""Expectations: what must follow each time that something happens, and what must always hold."""

from typing import NamedTuple, Self

import numpy as np
from numpy.typing import NDArray
from pydantic import model_validator

from hil.channels import ChannelTable
from hil.quantities import TICK_S, Role
from hil.recording.record import Record
from hil.recording.summary import Conduct, Criterion
from hil.settings import Settings
from hil.sim.conditions import FALSE, TRUE, UNKNOWN, ConditionText, Time
from hil.sim.formula import parse
from hil.verdicts.criteria import Judged, RecordCondition
from hil.verdicts.findings import MOST_PLACES, Place, findings_at, places_of, told
from hil.verdicts.metrics.registry import stretches
from hil.verdicts.sight import (
    first_gap_s,
    has_values,
    hidden_by,
    is_the_ecus,
    rows_under,
    spoiling,
)

FAULTS = "faults_active"
_NEVER = 2**60
_MOST_MISSES = 1000  # that are looked at for findings

Rows = NDArray[np.intp]


class Expectation(Settings):
    """Each time that `when` becomes true, `then` holds within `within_s`, and from then on for `for_s`."""

    name: str = ""
    when: ConditionText | None = None  # default: the start of a fault
    then: ConditionText | None = None
    within_s: Time | None = None
    for_s: Time | None = None
    must_change: bool | None = None  # `then` proves nothing if it holds already. Default: for a fault's lamp
    always: ConditionText | None = None

    @model_validator(mode="after")
    def _has_one_form(self) -> Self:
        timed = [
            key
            for key in ("when", "then", "within_s", "for_s", "must_change")
            if getattr(self, key) is not None
        ]
        if self.always and timed:
            raise ValueError(f"always takes no {timed[0]}. Leave one out")
        if not self.always and (missing := [key for key in ("then", "within_s") if key not in timed]):
            raise ValueError(f"{missing[0]} is missing. Give then and within_s, or always")
        return self

    @property
    def trigger(self) -> str:
        return self.when or f"{FAULTS} > 0"

    @property
    def names(self) -> list[str]:
        texts = [self.always] if self.always else [self.trigger, str(self.then)]
        return [name for text in texts for name in parse(text).names]


class Invariant:
    def __init__(self, expectation: Expectation, channels: ChannelTable) -> None:
        self._name = expectation.name
        self._condition = RecordCondition(str(expectation.always), channels.find)

    def judge(self, record: Record, conduct: Conduct) -> Judged:
        text, truths, channels = self._condition.text, self._condition.over(record), self._condition.channels
        faults = spoiling(conduct, channels, or_delaying=True)
        is_doubtful = rows_under(faults, record.rows) & (truths == FALSE)
        is_hidden = is_doubtful | rows_under(spoiling(conduct, channels), record.rows)
        truths[is_hidden] = UNKNOWN
        broken_s, heading = np.count_nonzero(truths == FALSE) * TICK_S, f"{self._name}: " * bool(self._name)
        gap_s = (
            is_hidden.argmax() * TICK_S
            if is_hidden.any()
            else first_gap_s(record, truths != UNKNOWN, channels)
        )
        criterion = Criterion(
            name=self._name or f"Always {text}",
            metric=f"seconds in which {text} was false",
            value=broken_s if broken_s or gap_s is None else None,
            max=0,
            passed=not broken_s and gap_s is None,
        )
        if not broken_s:
            cause = f": {hidden_by(faults[0])}" if is_hidden.any() else ""
            return Judged(criterion, "invalid", f"{heading}{text} had no value at {gap_s or 0:.3f} s{cause}.")
        trouble, shown = f"{heading}{text} did not hold", [channel.name for channel in channels]
        findings = findings_at(record, places_of(truths == FALSE), criterion.name, trouble, shown)
        return Judged(
            criterion, "fail", f"{told(findings)}. In total, it was false for {broken_s:.3f} s.", findings
        )


class _Miss(NamedTuple):
    """A trigger whose response came too late, or did not last."""

    trouble: str
    place: Place
    observed: str  # what the condition did
    rule: str  # what it had to do


class Response:
    def __init__(self, expectation: Expectation, channels: ChannelTable) -> None:
        self._when = RecordCondition(expectation.trigger, channels.find)
        self._then = RecordCondition(str(expectation.then), channels.find)
        self._name = expectation.name or f"When {expectation.trigger}"
        self._is_for_each_fault = not expectation.when
        self._within_s, self._for_s = expectation.within_s or 0, expectation.for_s or 0
        self._too_early = (
            f"{expectation.then} held already at the first trigger" if expectation.must_change else ""
        )
        if expectation.must_change is None and self._awaits_a_lamp(channels):
            self._too_early = "the lamp was lit before the fault"

    def _awaits_a_lamp(self, channels: ChannelTable) -> bool:
        """A lamp that was lit already does not show that the ECU noticed a fault."""
        lamps = [c.name for c in self._then.channels if channels[c.carries or c.name].role == Role.LAMP]
        dark = dict.fromkeys(channel.name for channel in self._then.channels) | dict.fromkeys(lamps, 0)
        is_a_fault = [channel.name for channel in self._when.channels] == [FAULTS]
        return is_a_fault and self._then(dark, 1)[0] == FALSE

    def _triggers(self, record: Record, conduct: Conduct) -> tuple[Rows, str]:
        """Their rows, and why some may be missing."""
        truths, faults = self._when.over(record), spoiling(conduct, self._when.channels)
        is_hidden = rows_under(faults, record.rows)
        starts = stretches((truths == TRUE) | is_hidden)[0]
        starts = starts[~is_hidden[starts]]
        if self._is_for_each_fault:
            starts = np.union1d(
                starts, np.array([round(f.start_s / TICK_S) for f in conduct.faults], np.intp)
            )
            starts = starts[starts < record.rows]
        if faults or not (heard := list(filter(is_the_ecus, self._when.channels))):
            return starts, hidden_by(faults[0]) if faults else ""
        gap_s = first_gap_s(record, (truths != UNKNOWN) | has_values(record, heard), heard)
        return starts, "" if gap_s is None else f"{self._when.text} had no value at {gap_s:.3f} s"

    def judge(self, record: Record, conduct: Conduct) -> Judged:
        limit_rows, for_rows = round(self._within_s / TICK_S), round(self._for_s / TICK_S)
        (starts, blindness), truths = self._triggers(record, conduct), self._then.over(record)
        truths[rows_under(spoiling(conduct, self._then.channels), record.rows)] = UNKNOWN
        delays = _delays(starts, *stretches(truths == TRUE), for_rows)
        # The benefit of the doubt: as if it held under a fault, and for ever once the run is over.
        hiding = spoiling(conduct, self._then.channels, or_delaying=True)
        begins, ends = stretches(np.append((truths == TRUE) | rows_under(hiding, record.rows), True))
        ends[-1] = _NEVER
        late = _delays(starts, begins, ends, for_rows) > limit_rows
        ahead = truths[starts[0] :] if self._too_early and len(starts) else truths[:0]
        was_held = TRUE in ahead[ahead != UNKNOWN][:1]
        lasting = f" for {self._for_s:g} s" * bool(self._for_s)
        criterion = Criterion(
            name=self._name,
            metric=f"seconds until {self._then.text}{lasting}",
            value=delays.max() * TICK_S if len(starts) and delays.max() < _NEVER else None,
            max=self._within_s,
            passed=len(starts) > 0 and delays.max() <= limit_rows and not (was_held or blindness),
        )
        if (blindness or (hiding and len(starts))) and not (late.any() or was_held):
            return Judged(criterion, "invalid", f"{self._name}: {blindness or hidden_by(hiding[0])}.")
        if not len(starts):
            return Judged(criterion, "invalid", f"{self._name}: {self._when.text} never held.")
        if was_held:
            return Judged(criterion, "invalid", f"{self._name}: {self._too_early}.")
        first = int(np.argmax(late if late.any() else delays > limit_rows))
        count = f" (trigger {first + 1} of {len(starts)})" * (len(starts) > 1)
        if not late.any():
            moment = f"It was triggered at {starts[first] * TICK_S:.3f} s{count}."
            return Judged(
                criterion, "invalid", f"{self._name}: the run ended before the time was up. {moment}"
            )
        misses = [self._miss(start, truths, begins, ends) for start in starts[late][:_MOST_MISSES].tolist()]
        shown = [channel.name for channel in (*self._then.channels, *self._when.channels)]
        findings = []
        for trouble in dict.fromkeys(miss.trouble for miss in misses):
            places = [miss.place for miss in misses if miss.trouble == trouble]
            findings += findings_at(record, places, self._name, f"{self._name}: {trouble}", shown)
        findings = sorted(findings, key=lambda finding: finding.start_s)[:MOST_PLACES]
        others = f" It failed at {late.sum()} triggers." * bool(late.sum() > 1)
        reason = f"{self._name}: {self._then.text} {misses[0].observed}{count}. {misses[0].rule}{others}"
        return Judged(criterion, "fail", reason, findings)

    def _miss(self, start: int, truths: NDArray[np.int8], begins: Rows, ends: Rows) -> _Miss:
        """Why the trigger in that row failed. `then` may have been true from each of `begins` to its end."""
        limit_rows, for_rows = round(self._within_s / TICK_S), round(self._for_s / TICK_S)

        def place(begin: int, end: int) -> Place:
            return Place(begin * TICK_S, min(end, len(truths)) * TICK_S)

        in_time = (ends > start) & (begins <= start + limit_rows)
        spans = zip(np.maximum(begins[in_time], start).tolist(), ends[in_time].tolist(), strict=True)
        if responses := [(begin, end) for begin, end in spans if TRUE in truths[begin:end]]:
            begin, end = max(responses, key=lambda rows: rows[1] - rows[0])
            change = "became false" if truths[end] == FALSE else "lost its value"
            back = int(begins[np.searchsorted(begins, end)])
            return _Miss(
                "the response did not last",
                place(end, min(back, begin + for_rows)),
                f"{change} at {end * TICK_S:.3f} s, after {(end - begin) * TICK_S:.3f} s",
                f"It must stay true for {self._for_s:g} s.",
            )
        delay = int(np.argmax(truths[start:] == TRUE))
        came = f"became true {delay * TICK_S:.3f} s" if delay else "never became true"
        return _Miss(
            "the response came too late" if delay else "there was no response",
            place(start, start + (delay or limit_rows + for_rows)),
            f"{came} after the trigger at {start * TICK_S:.3f} s",
            f"The limit is {self._within_s:g} s.",
        )


def _delays(starts: Rows, begins: Rows, ends: Rows, for_rows: int) -> Rows:
    """From each start to the first row that has `for_rows` more of its stretch ahead."""
    is_long = ends - begins > for_rows
    index = np.searchsorted(ends[is_long] - for_rows, starts, side="right")
    return np.maximum(np.append(begins[is_long], 2 * _NEVER)[index] - starts, 0)
