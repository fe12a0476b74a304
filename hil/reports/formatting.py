"""How figures, limits and names read, in the terminal, on a page and in JUnit XML alike."""

import re
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

from hil import units
from hil.channels import OF_THE_LOG, Channel, compared_with_log
from hil.quantities import CHANNELS, Kind, each_wheel
from hil.recording.summary import Criterion, Spread, Summary, Timing
from hil.settings import dotted
from hil.verdicts.wording import SPREADS, amount, caption, number, unit

__all__ = ["amount", "caption", "number", "unit"]

_DRAWN_IN = {"m/s": units.UNITS["km/h"], "rad": units.UNITS["deg"], "rad/s": units.UNITS["deg/s"]}
_GROUNDS_SHOWN = 3
_TABLES_UNFOLDED = 50  # a longer list stays one setting, so that a page stays small


def shown_in(name: str, summary: Summary) -> tuple[str, float]:
    """The unit in which a channel is drawn, and the factor that leads there. A further one keeps its own."""
    channel = summary.channel_table[name]
    if name in each_wheel("slip_{}"):
        return "%", 100
    if name == "engine_speed_radps":
        return "rpm", units.UNITS["rpm"].per_base
    if channel.kind == Kind.WHEEL_SPEED:
        radius_m = summary.config.get("vehicle", {}).get("wheel_radius_m")
        return ("km/h", radius_m / units.KPH) if radius_m else ("rad/s", 1)
    other = _DRAWN_IN.get(channel.unit) if name.removeprefix(OF_THE_LOG) in CHANNELS else None
    return (units.shown(other.symbol), other.per_base) if other else (units.shown(channel.unit), 1)


def as_drawn(metric: str, value: float | None, summary: Summary) -> str:
    """A metric of one channel, such as peak.speed_mps, in the unit of that channel's chart."""
    channel = metric.partition(".")[2]
    if value is None or channel not in CHANNELS:
        return amount(metric, value, summary.channels)
    symbol, factor = shown_in(channel, summary)
    return f"{number(value * factor)} {symbol}".replace(" °", "°").rstrip()


def errors(summary: Summary) -> list[tuple[str, str, str]]:
    """For each output that a logged drive has measured: its caption, and the plant's RMS and peak error."""

    def shown(metric: str) -> str:
        return as_drawn(metric, summary.metrics.get(metric), summary)

    names = compared_with_log(summary.channels) if summary.metrics else []
    return [(caption(name), shown(f"rms_error.{name}"), shown(f"peak_error.{name}")) for name in names]


def limit(criterion: Criterion, channels: Sequence[Channel] = ()) -> str:
    metric, low, high = criterion.metric, criterion.min, criterion.max
    if low is None:
        return "" if high is None else f"≤ {amount(metric, high, channels)}"
    if high is None:
        return f"≥ {amount(metric, low, channels)}"
    return f"{number(low)} to " * (low != high) + amount(metric, high, channels)


class Standing(NamedTuple):
    word: str
    tone: str  # a verdict, or "unmeasured"
    value: str


def outcome(criterion: Criterion, summary: Summary) -> Standing:
    """Without a value, only an expectation can fail: its answer never came."""
    value = amount(criterion.metric, criterion.value, summary.channels)
    if criterion.passed:
        return Standing("pass", "pass", value)
    if criterion.value is None:
        # A run from before there were findings has no conduct either.
        is_old = not summary.conduct and summary.verdict == "fail" and criterion.metric not in summary.metrics
        if not (is_old or any(finding.name == criterion.name for finding in summary.findings)):
            return Standing(value, "unmeasured", value)
        value = "never"
    return (
        Standing("not met", "invalid", value)
        if summary.verdict == "invalid"
        else Standing("fail", "fail", value)
    )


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
    return {name: spread for name in SPREADS if (spread := getattr(timing, name))}


def granted(host: Mapping[str, Any]) -> str:
    cpu = host.get("pinned_cpu")
    priority = "real-time priority" if host.get("realtime_priority") else "ordinary priority"
    memory = "memory locked" if host.get("memory_locked") else "memory not locked"
    return f"{priority}, {'not pinned' if cpu is None else f'pinned to CPU {cpu}'}, {memory}"


def by_key(settings: Mapping[str, Any]) -> dict[str, Any]:
    """Each setting that has a value, under its key in `--set`, such as criteria.0.max."""
    found: dict[str, Any] = {}
    for key, value in dotted(settings).items():
        if isinstance(value, list) and 0 < len(value) <= _TABLES_UNFOLDED and isinstance(value[0], Mapping):
            found |= by_key({f"{key}.{index}": table for index, table in enumerate(value)})
        elif value not in (None, "", []):
            found[key] = value
    return found


def pairs(settings: Mapping[str, Any]) -> str:
    return "\n".join(f"{key} = {value!s:.2000}" for key, value in by_key(settings).items())


def printable(text: str) -> str:
    """Control characters would steer a terminal, and XML cannot hold them."""
    return re.sub(r"[\x00-\x08\x0b-\x1f\x7f-\x9f\ud800-\udfff\ufffe\uffff]", "\ufffd", text)
