"""The samples of each quantity in a logger's file, with their times, their sign and the bench's unit."""

import contextlib
import math
from collections.abc import Iterable, Iterator, Mapping, Sequence
from pathlib import Path

import numpy as np

from hil.errors import InputError, located
from hil.scenarios.drive_logs.columns import (
    TREAD,
    chosen,
    named,
    remedy,
    repeated_clocks,
    scale_of,
    told_apart,
    unit_of,
    which_of,
)
from hil.scenarios.drive_logs.file import DriveFile, LoggedSignal, Samples
from hil.scenarios.drive_logs.samples import LEAST_LOGGED_ROWS, differ, in_order, seconds, varies
from hil.scenarios.drive_logs.signs import (
    TWO_SIDED,
    codes_at,
    sign_beside,
    sign_values,
    stays_below_a_turn,
    unwrapped,
    with_sign,
)
from hil.scenarios.drive_quantities import INPUTS, NONE, OUTPUTS, QUANTITIES, TIME, ColumnChoice
from hil.tables.table import Column, normalised

_FEW_LEVELS = 10


class QuantityReader:
    def __init__(self, path: Path, file: DriveFile, choices: Mapping[str, ColumnChoice]):
        self.path, self.file, self.signals, self.choices = path, file, file.signals, choices
        self.used: dict[str, LoggedSignal] = {}
        self.explained: list[LoggedSignal] = []  # not used for a quantity, but no spare column either
        self.treads: set[str] = set()  # the wheel speeds that are in m/s
        self.notes: list[str] = []
        self.clocks = {} if file.has_times else self._clocks()
        for key in (*INPUTS, *OUTPUTS):
            with contextlib.suppress(InputError):  # it is met again when that quantity is read
                file.expect(self._chosen(key, self.signals))

    def choice(self, key: str) -> ColumnChoice:
        return self.choices.get(key, ColumnChoice())

    def unused(self) -> list[LoggedSignal]:
        taken = {*self.used.values(), *self.explained}
        return [signal for signal in self.signals if signal not in taken]

    def is_profile(self, key: str) -> bool:
        """Whether its column has the bench's own name, so that it may be computed and not measured."""
        return normalised(self.used[key].label) in (key, QUANTITIES[key].channel)

    def samples(self, key: str, signals: Sequence[LoggedSignal]) -> Samples | None:
        with located(self.path):
            if not (twins := self._chosen(key, signals)):
                return None
            self.used[key] = signal = self._among_twins(key, twins)
        return self._converted(key, signal)

    def as_quantity(
        self, key: str, signals: Iterable[LoggedSignal]
    ) -> Iterator[tuple[LoggedSignal, Samples]]:
        """Those that can be read as that, in its unit."""
        for signal in signals:
            with contextlib.suppress(InputError):
                if scale := scale_of(key, self.choice(key).unit or unit_of(key, signal)):
                    samples = self._timed(signal)
                    yield signal, samples._replace(values=samples.values / scale[1])

    def _among_twins(self, key: str, twins: Sequence[LoggedSignal]) -> LoggedSignal:
        """Sensors that agree are as good as each other. One that never changes does not count."""
        if not twins[1:] or key == "speed":  # all speeds are compared later
            return twins[0]
        read = dict(self.as_quantity(key, twins))
        live = [signal for signal, samples in read.items() if varies(samples.values)] or [*read] or twins
        self.explained += twins
        labels = dict(zip(twins, told_apart(twins), strict=True))
        if any(differ(read[live[0]], read[other], QUANTITIES[key].unit) for other in live[1:]):
            raise InputError(f"its columns disagree. {which_of(key, [labels[each] for each in live])}")
        self.notes += [f"{labels[each]} is left out: it is dead." for each in read if each not in live]
        return live[0]

    def _converted(self, key: str, signal: LoggedSignal) -> Samples:
        choice = self.choice(key)
        with located(self.path):
            unit = choice.unit or unit_of(key, signal) or "s" * (key == TIME)
            if not (scale := scale_of(key, unit)):
                problem = f"is in {unit}, which is not a unit of {key}" if unit else "has no unit"
                raise InputError(f"{signal.label} {problem}. {remedy(key, signal.label)}")
        samples = _filled(signal.read()) if key == TIME else self._signed(key, self._timed(signal))
        if key == "steering_wheel":
            samples = self._unwrapped(key, samples, turn=math.degrees(math.tau) * scale[1])
        if scale[0] == TREAD != QUANTITIES[key].unit:
            self.treads.add(key)
        return samples._replace(values=(samples.values * choice.gain + choice.offset) / scale[1])

    def _signed(self, key: str, samples: Samples) -> Samples:
        choice, signal = self.choice(key), self.used[key]
        may_be_magnitude = key in TWO_SIDED and np.nanmin(samples.values) >= 0 < np.nanmax(samples.values)
        if choice.sign.lower() == NONE or not (choice.sign or choice.sign_values or may_be_magnitude):
            return samples
        with located(self.path):
            if choice.sign:
                sign: LoggedSignal | None = named(f"{key}.sign", choice.sign, self.signals)[0]
            elif not (sign := sign_beside(key, signal, self.signals)) and choice.sign_values:
                raise InputError(f"columns.{key}.sign_values needs a column. Give columns.{key}.sign.")
        if not sign:
            return samples
        self.explained.append(sign)
        codes = self._timed(sign)
        with located(self.path):
            plus, minus = choice.sign_values or sign_values(key, sign, codes, bool(choice.sign))
        self.notes.append(f"{signal.label} is negative where {sign.label} is {minus:g}.")
        assert samples.time_s is not None
        at_samples = codes_at(samples.time_s, codes, choice.hold or None, self.file.has_times)
        values = with_sign(samples, at_samples, plus, minus)
        if lacking := np.count_nonzero(np.isnan(values) & ~np.isnan(samples.values)):
            self.notes.append(f"{sign.label} gives no sign for {lacking:,} values, which are left out.")
        return _filled(samples._replace(values=values))

    def _unwrapped(self, key: str, samples: Samples, turn: float) -> Samples:
        """A profile may well step by most of a turn."""
        is_settled = self.is_profile(key) or "offset" in self.choice(key).model_fields_set
        if not is_settled and stays_below_a_turn(samples.values, turn):
            raise InputError(
                f"{self.path}: {self.used[key].label} stays between 270° and 360°. Give "
                f"columns.{key}.offset={-turn:g} if that is a turn to the right, and else an offset of 0."
            )
        is_plain = len(samples.values) < LEAST_LOGGED_ROWS or len(np.unique(samples.values)) < _FEW_LEVELS
        if (self.is_profile(key) and is_plain) or (values := unwrapped(samples, turn)) is None:
            return samples
        self.notes.append(f"{self.used[key].label} starts again after one turn, so 350° is read as -10°.")
        return samples._replace(values=values)

    def _clocks(self) -> dict[int, Column]:
        """By their place in the table. Some loggers put a column of time before each signal."""
        twins = [] if self.choice(TIME).name else repeated_clocks(self.signals)
        clocks = {}
        for signals in [[twin] for twin in twins] or [self.signals]:
            if samples := self.samples(TIME, signals):
                signal = self.used[TIME]
                unit = self.choice(TIME).unit or unit_of(TIME, signal)
                if twins:  # a slower signal has fewer rows
                    last = np.flatnonzero(~np.isnan(samples.values))[-1]
                    samples = samples._replace(values=samples.values[: last + 1])
                clocks[self.signals.index(signal)], notes = seconds(samples, unit, remedy(TIME, signal.label))
                self.notes += [f"{signal.label} {note}" for note in notes]
        self.explained += twins
        if not (clocks or self.file.rate_hz):
            raise InputError(f"{self.path}: it needs the column time_s, or another time. {remedy(TIME)}")
        if not clocks:
            self.notes.append(f"It has no time, so its sample rate of {self.file.rate_hz:g} Hz is used.")
        return clocks

    def _timed(self, signal: LoggedSignal) -> Samples:
        samples = _filled(signal.read())
        if self.clocks:
            own = self.signals.index(signal)
            time_s = self.clocks[max((n for n in self.clocks if n < own), default=min(self.clocks))]
            return samples._replace(values=samples.values[: len(time_s)], time_s=time_s)
        if self.file.rate_hz:
            return samples._replace(time_s=np.arange(len(samples.values)) / self.file.rate_hz)
        in_order(samples)
        return samples

    def _chosen(self, key: str, signals: Sequence[LoggedSignal]) -> list[LoggedSignal]:
        choice = self.choice(key)
        if choice.name.lower() == NONE:
            return []
        taken = {choice.name for choice in self.choices.values()}  # a named column is nothing else
        found = chosen(key, choice, [s for s in signals if choice.name or s.label not in taken])
        if not found and key in self.choices:
            raise InputError(f"no column has a usual name for {key}. {remedy(key)}")
        return found


def _filled(samples: Samples) -> Samples:
    if np.count_nonzero(~(gaps := np.isnan(samples.values))) < min(len(gaps), 2):
        raise InputError(f"{samples.where(int(gaps.argmax()))}: no value. Fill it in or drop the column.")
    return samples
