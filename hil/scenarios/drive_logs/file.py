"""The signals in a logger's file: the columns of a table, or the channels of an MDF file."""

import contextlib
import functools
import re
from collections.abc import Callable, Iterable, Iterator, Mapping
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from hil.bus.binding import names_a_fault
from hil.errors import InputError, quiet_half_read_mdf
from hil.tables import read_table
from hil.tables.table import Column

_MDF_STARTS = (b"MDF     ", b"UnFinMF ")
_MDF_TIME = 1  # the kind of a master channel
_MDF_BUS = 2  # the kind of a source
_SAMPLE_RATE = re.compile(r'^"?sample rate"?[,;\t]"?([1-9]\d{0,4}(?:[.,]\d+)?)"?(?=[,;\t]|$)', re.I | re.M)


class Samples(NamedTuple):
    values: Column  # NaN where a row has none
    time_s: Column | None  # a table has it in a column
    where: Callable[[int], str]  # the start of a message about one of them
    texts: Mapping[float, str] | None = None  # the values that have a name


class LoggedSignal(NamedTuple):
    label: str
    unit: str
    read: Callable[[], Samples]

    def __str__(self) -> str:
        return f"{self.label} [{self.unit}]" if self.unit else self.label


class DriveFile(NamedTuple):
    signals: list[LoggedSignal]
    has_times: bool = False  # each signal has its own
    rate_hz: float | None = None  # of a table's rows, if its title says so
    expect: Callable[[Iterable[LoggedSignal]], None] = lambda _: None  # call it first, with most to be read


@contextlib.contextmanager
def open_drive(path: Path) -> Iterator[DriveFile]:
    with contextlib.ExitStack() as stack:
        try:
            file = stack.enter_context(path.open("rb"))
        except (OSError, ValueError) as error:
            raise InputError(f"{path}: {getattr(error, 'strerror', error)}. Check the path.") from error
        if not file.peek().startswith(_MDF_STARTS):
            yield _of_table(path)
            return
        from asammdf import MDF

        with _as_damage(path):
            drive = _of_mdf(path, stack.enter_context(MDF(file)))
        yield drive


def _of_table(path: Path) -> DriveFile:
    table = read_table(path)

    def read(place: int) -> Samples:
        return Samples(table.at(place), None, functools.partial(table.where, name=table.headings[place].name))

    signals = [
        LoggedSignal(*heading, functools.partial(read, place))
        for place, heading in enumerate(table.headings)
        if heading.name
    ]
    rate = _SAMPLE_RATE.search(table.preamble)
    return DriveFile(signals, rate_hz=float(rate[1].replace(",", ".")) if rate else None)


def _of_mdf(path: Path, mdf: Any) -> DriveFile:
    places, expected = dict[LoggedSignal, tuple[int, int]](), set[LoggedSignal]()

    @functools.cache
    def unpacked(group: int) -> dict[int, Any]:
        """To select one signal unpacks its whole group, so the expected ones are selected together."""
        indices = sorted(index for number, index in map(places.__getitem__, expected) if number == group)
        raws = mdf.select([(None, group, index) for index in indices], raw=True)
        return dict(zip(indices, raws, strict=True))

    def read(name: str, group: int, index: int) -> Samples:
        with _as_damage(path):
            if (raw := unpacked(group).get(index)) is None:
                (raw,) = mdf.select([(None, group, index)], raw=True)
            signal = raw.physical(ignore_value2text_conversions=True)
        if signal.samples.dtype.kind not in "fiub" or signal.samples.ndim > 1:
            raise InputError(f"{path}, {name}: it holds no plain numbers. Choose another signal.")
        values, time_s = signal.samples.astype(float), signal.timestamps.astype(float)
        texts = _texts(raw)
        faults = [code for code, text in texts.items() if names_a_fault(text)]
        values[np.isinf(values) | np.isin(raw.samples, faults)] = np.nan
        if signal.invalidation_bits is not None:
            values[np.asarray(signal.invalidation_bits, bool)] = np.nan
        return Samples(values, time_s, lambda row: f"{path}, {name} at {time_s[row]:g} s", texts)

    for number, group in enumerate(mdf.groups):
        master = mdf.masters_db.get(number)
        if master is None or getattr(group.channels[master], "sync_type", _MDF_TIME) != _MDF_TIME:
            continue
        for index, channel in enumerate(group.channels):
            if index != master and group.channel_group.cycles_nr:
                label = _label(channel, group.channel_group)
                unit = mdf.get_channel_unit(group=number, index=index)
                signal = LoggedSignal(label, unit.strip(), functools.partial(read, label, number, index))
                places[signal] = number, index
    return DriveFile(list(places), has_times=True, expect=expected.update)


def _label(channel: Any, group: Any) -> str:
    """With its message's name, which a decoder keeps in a display name or as the name of the group."""
    name: str = channel.name.partition("\\")[0]  # what follows is the device
    full = [shown for shown in channel.display_names if shown.endswith(f".{name}")]
    source = getattr(group, "acq_source", None)
    if source and source.source_type == _MDF_BUS and group.acq_name.isidentifier() and "." not in name:
        full.append(f"{group.acq_name}.{name}")
    return min(full, key=len, default=name)


def _texts(raw: Any) -> dict[float, str]:
    """What the signal's table of values calls the raw values that occur, such as SNA."""
    codes = np.unique(raw.samples)
    texts = raw.conversion.convert(codes, as_object=True) if raw.conversion else ()
    pairs = zip(codes.tolist(), texts, strict=False)
    return {code: text.decode(errors="ignore") for code, text in pairs if isinstance(text, bytes) and text}


@contextlib.contextmanager
def _as_damage(path: Path) -> Iterator[None]:
    try:
        with quiet_half_read_mdf():
            yield
    except Exception as error:  # asammdf raises many kinds
        raise InputError(f"{path}: not a readable MDF file ({error!s:.100}). Check the file.") from error
