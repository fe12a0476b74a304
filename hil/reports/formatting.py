"""How figures, limits and names read, in the terminal, on a page and in JUnit XML alike."""

import re
from collections.abc import Mapping, Sequence
from typing import Any

from hil import units
from hil.channels import OF_THE_LOG, Channel, compared_with_log
from hil.quantities import CHANNELS, Kind, each_wheel
from hil.recording.summary import Criterion, Spread, Summary, Timing
from hil.settings import spelt_as

_SPELLINGS = {
    word.lower(): word for word in ["ABS", "TCS", "ESC", "ECU", "MFDD", "FL", "FR", "RL", "RR", "Hz", "RMS"]
} | {
    "ax": "longitudinal acceleration",
    "ay": "lateral acceleration",
    "vx": "forward velocity",
    "vy": "lateral velocity",
}
_SPREADS = {
    "wake_late_us": "Wake-up lateness",
    "send_late_us": "Send lateness",
    "compute_us": "Compute time",
    "command_age_ms": "Command age",
    "latency_ms": "Sensor-to-command latency",
}
_DRAWN_IN = {"m/s": units.UNITS["km/h"], "rad": units.UNITS["deg"], "rad/s": units.UNITS["deg/s"]}
_GROUNDS_SHOWN = 3


def number(value: float | None) -> str:
    if value is None:
        return "–"
    if 1000 <= abs(value) < 1e12:
        return f"{value:,.0f}"
    return f"{value + 0:.{2 if abs(value) < 0.01 else 4}g}"


def _stem_and_unit(name: str) -> tuple[str, str]:
    stem, symbol = units.split_unit(name)
    if symbol and stem.endswith("_per"):
        stem, above = _stem_and_unit(stem.removesuffix("_per"))
        return stem, f"{above or 1}/{units.shown(symbol)}"
    return stem, units.shown(symbol)


def _further_channel(name: str, channels: Sequence[Channel]) -> Channel | None:
    """The signal or measurement in a metric such as max.Cabin.Voltage."""
    by_name = {channel.name: channel for channel in channels} if name.count(".") == 2 else {}
    return by_name.get(spelt_as(name.partition(".")[2], by_name) or "")


def unit(name: str, channels: Sequence[Channel] = ()) -> str:
    """`channels` are the further ones of the run that has this metric."""
    if channel := _further_channel(name, channels):
        return units.shown(channel.unit)
    return "" if _is_verbatim(name) else _stem_and_unit(name)[1]


def _is_verbatim(name: str) -> bool:
    """A name from a DBC or a controller, or an expectation's words, which follow no rule of ours."""
    return " " in name or ("." in name and name.partition(".")[2] not in CHANNELS)


def caption(name: str) -> str:
    """yaw_gain_0_2hz_per_s reads "Yaw gain 0.2 Hz"."""
    if _is_verbatim(name):
        return name[:1].upper() + name[1:] if " " in name else name
    stem = re.sub(r"(?<=\d)_(?=\d)", ".", _stem_and_unit(name)[0].replace(".", "_"))
    words = re.sub(r"(?<=\d)(?=[a-z])", "_", stem).split("_")
    text = " ".join(_SPELLINGS.get(word, word) for word in words)
    return _SPREADS.get(name) or text[:1].upper() + text[1:]


def amount(name: str, value: float | None, channels: Sequence[Channel] = ()) -> str:
    if value is None:
        return number(value)
    if (channel := _further_channel(name, channels)) and value in channel.value_names:
        return f"{channel.value_names[value]} ({number(value)})"
    return f"{number(value)} {unit(name, channels)}".replace(" °", "°").rstrip()


def shown_in(name: str, summary: Summary) -> tuple[str, float]:
    """The unit in which a channel is drawn, and the factor that leads there. A further one keeps its own."""
    channel = summary.channel_table[name]
    if name in each_wheel("slip_{}"):
        return "%", 100
    if channel.kind == Kind.WHEEL_SPEED:
        radius_m = summary.config.get("vehicle", {}).get("wheel_radius_m")
        return ("km/h", radius_m / units.KPH) if radius_m else ("rad/s", 1)
    other = _DRAWN_IN.get(channel.unit) if name.removeprefix(OF_THE_LOG) in CHANNELS else None
    return (units.shown(other.symbol), other.per_base) if other else (units.shown(channel.unit), 1)


def errors(summary: Summary) -> list[tuple[str, str, str]]:
    """For each output that a logged drive has measured: its caption, and the plant's RMS and peak error."""

    def shown(kind: str, name: str) -> str:
        (unit, factor), value = shown_in(name, summary), summary.metrics.get(f"{kind}.{name}")
        return number(None) if value is None else f"{number(value * factor)} {unit}".replace(" °", "°")

    names = compared_with_log(summary.channels) if summary.metrics else []
    return [(caption(name), shown("rms_error", name), shown("peak_error", name)) for name in names]


def limit(criterion: Criterion, channels: Sequence[Channel] = ()) -> str:
    metric, low, high = criterion.metric, criterion.min, criterion.max
    if low is None:
        return "" if high is None else f"≤ {amount(metric, high, channels)}"
    if high is None:
        return f"≥ {amount(metric, low, channels)}"
    return f"{number(low)} to " * (low != high) + amount(metric, high, channels)


def ground_truth(summary: Summary) -> str:
    """A pass means less if the ECU was told what a real one must estimate."""
    given = dict.fromkeys(
        name
        for each in (summary, *(run.summary for run in summary.descendants()))
        for name in each.ground_truth
    )
    return f"The ECU was given ground truth: {', '.join(given)}." * bool(given)


def grounds(summary: Summary) -> list[str]:
    """Why a run did not pass."""
    failed = (criterion for criterion in summary.criteria if not criterion.passed)
    own = summary.reasons or [f"{c.name}: {amount(c.metric, c.value)}, limit {limit(c)}" for c in failed]
    below = [f"{run.folder}: {ground}" for run in summary.runs for ground in grounds(run.summary)]
    more = [f"And {len(below) - _GROUNDS_SHOWN} more."] if below[_GROUNDS_SHOWN:] else []
    return own or below[:_GROUNDS_SHOWN] + more


def headline(summary: Summary, count: int) -> dict[str, float | None]:
    """A scenario lists its main metrics first."""
    return dict([item for item in summary.metrics.items() if item[1] is not None][:count])


def tally(summary: Summary) -> str:
    verdicts = [run.summary.verdict for run in summary.runs]
    words = {"pass": "passed", "fail": "failed", "invalid": "invalid"}
    return ", ".join(f"{verdicts.count(verdict)} {words[verdict]}" for verdict in sorted(set(verdicts))[::-1])


def spreads(timing: Timing) -> dict[str, Spread]:
    return {name: spread for name in _SPREADS if (spread := getattr(timing, name))}


def granted(host: Mapping[str, Any]) -> str:
    cpu = host.get("pinned_cpu")
    priority = "real-time priority" if host.get("realtime_priority") else "ordinary priority"
    memory = "memory locked" if host.get("memory_locked") else "memory not locked"
    return f"{priority}, {'not pinned' if cpu is None else f'pinned to CPU {cpu}'}, {memory}"


def printable(text: str) -> str:
    """Control characters would steer a terminal, and XML cannot hold them."""
    return re.sub(r"[\x00-\x08\x0b-\x1f\x7f-\x9f\ud800-\udfff\ufffe\uffff]", "\ufffd", text)
