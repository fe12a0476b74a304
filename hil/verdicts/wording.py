"""How numbers, units and names read, in a reason, in the terminal and on a page alike."""

import re
from collections.abc import Sequence

from hil import units
from hil.channels import Channel
from hil.quantities import CHANNELS
from hil.settings import spelt_as

NOT_MEASURED = "not measured"
_SPELLINGS = {
    word.lower(): word for word in ["ABS", "TCS", "ESC", "ECU", "MFDD", "FL", "FR", "RL", "RR", "Hz", "RMS"]
} | {
    "ax": "longitudinal acceleration",
    "ay": "lateral acceleration",
    "vx": "forward velocity",
    "vy": "lateral velocity",
}
SPREADS = {
    "wake_late_us": "Wake-up lateness",
    "send_late_us": "Send lateness",
    "compute_us": "Compute time",
    "command_age_ms": "Command age",
    "latency_ms": "Sensor-to-command latency",
}


def number(value: float | None) -> str:
    """Four digits, or two for a small number. Less than a millionth is rounding noise."""
    if value is None:
        return NOT_MEASURED
    if 1000 <= abs(value) < 1e12:
        return f"{value:,.0f}"
    if abs(value) < 0.01:
        return f"{float(f'{value:.2g}'):.6f}".rstrip("0").rstrip(".") if abs(value) >= 1e-6 else "0"
    return f"{value:.4g}"


def _stem_and_unit(name: str) -> tuple[str, str]:
    if name.endswith("_kg"):  # `units` lacks it, because in a file "kg" is a force
        return name.removesuffix("_kg"), "kg"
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
    if name.startswith("seconds "):  # of an expectation
        return "s"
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
    return SPREADS.get(name) or text[:1].upper() + text[1:]


def amount(name: str, value: float | None, channels: Sequence[Channel] = ()) -> str:
    if value is None:
        return number(value)
    if (channel := _further_channel(name, channels)) and value in channel.value_names:
        return f"{channel.value_names[value]} ({number(value)})"
    return f"{number(value)} {unit(name, channels)}".replace(" °", "°").rstrip()


def listed(words: Sequence[str]) -> str:
    return " and ".join(filter(None, [", ".join(words[:-1]), *words[-1:]]))
