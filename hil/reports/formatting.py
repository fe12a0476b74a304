"""How figures, limits and names read, in the terminal, on a page and in JUnit XML alike."""

import re
from collections.abc import Iterator, Mapping
from typing import Any

from hil import units
from hil.recording.summary import Criterion, Spread, Summary, Timing

_SPELLINGS = {
    word.lower(): word for word in ["ABS", "TCS", "ESC", "ECU", "MFDD", "FL", "FR", "RL", "RR", "Hz"]
} | {
    "ax": "longitudinal acceleration",
    "ay": "lateral acceleration",
}
_SPREADS = {
    "wake_late_us": "Wake-up lateness",
    "send_late_us": "Send lateness",
    "compute_us": "Compute time",
    "command_age_ms": "Command age",
    "latency_ms": "Sensor-to-command latency",
}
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


def unit(name: str) -> str:
    return _stem_and_unit(name)[1]


def caption(name: str) -> str:
    """yaw_gain_0_2hz_per_s reads "Yaw gain 0.2 Hz"."""
    stem = re.sub(r"(?<=\d)_(?=\d)", ".", _stem_and_unit(name)[0].replace(".", "_"))
    words = re.sub(r"(?<=\d)(?=[a-z])", "_", stem).split("_")
    text = " ".join(_SPELLINGS.get(word, word) for word in words)
    return _SPREADS.get(name) or text[:1].upper() + text[1:]


def amount(name: str, value: float | None) -> str:
    return number(value) if value is None else f"{number(value)} {unit(name)}".replace(" °", "°").rstrip()


def limit(criterion: Criterion) -> str:
    metric, low, high = criterion.metric, criterion.min, criterion.max
    if low is None:
        return "" if high is None else f"≤ {amount(metric, high)}"
    return f"≥ {amount(metric, low)}" if high is None else f"{number(low)} to {amount(metric, high)}"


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


def dotted(settings: Mapping[str, Any], prefix: str = "") -> Iterator[tuple[str, Any]]:
    """Nested settings under the keys that --set takes."""
    for key, value in settings.items():
        if isinstance(value, Mapping):
            yield from dotted(value, f"{prefix}{key}.")
        else:
            yield f"{prefix}{key}", value


def printable(text: str) -> str:
    """Control characters would steer a terminal, and XML cannot hold them."""
    return re.sub(r"[\x00-\x08\x0b-\x1f\x7f-\x9f\ud800-\udfff\ufffe\uffff]", "\ufffd", text)
