"""A first signal map for a DBC, from the names of its signals. What is doubtful is written as a comment."""

import re
from collections.abc import Iterator

import tomli_w
from cantools.database import can

from hil.bus.binding import bind
from hil.bus.dbc import Dbc
from hil.bus.plan import DEFAULT_PERIOD_MS
from hil.bus.signal_map import Link
from hil.errors import InputError
from hil.quantities import COMMANDS, SENSORS, Quantity

# Each clue must be a word in the name of the signal or of its message; the last, in the signal's.
_WHEEL = "wheels?|whl|whlspeed|radgeschw|ws|wss"
_ACCELERATION = r"acc\w*|\w*beschl\w*|a|a[xy]"
_PRESSURE = r"p|pres+|pressure|\w*druck"
_REQUEST = "cmd|commands?|req|request|rq|target|demand|soll"
_CLUES = {
    "wheel_speed": [_WHEEL],
    "yaw_rate": ["yaw|yawrate|gierrate"],
    "ax": [_ACCELERATION, r"ax|x|long|longitudinal|laengs\w*"],
    "ay": [_ACCELERATION, r"ay|y|lat|lateral|quer\w*"],
    "steering_wheel": [r"steer\w*|ste|sas|lenkrad\w*", r"angle|an|position|\w*winkel"],
    "master_pressure": ["master|cyl|mc|bremsdruck", _PRESSURE],
    "brake_pressure": [_REQUEST, f"brake|brk|{_PRESSURE}"],
    "brake_torque": [_REQUEST, "brake|brk"],
    "inlet_valve": ["inlet"],
    "outlet_valve": ["outlet"],
}
_CORNERS = {
    "fl": "fl|lf|vl|front left|left front",
    "fr": "fr|rf|vr|front right|right front",
    "rl": "rl|lr|hl|rear left|left rear",
    "rr": "rr|hr|rear right|right rear",
}
_NO_MEASUREMENT = f"{_REQUEST}|cnt|counter|pul|dir|qf|stat|sta|cs|crc|checksum|offset|raw|quality|impulse"
_WORD = re.compile(r"[A-Z]+(?![a-z])|[A-Z]?[a-z]+")


def draft_map(dbc: Dbc, dbc_reference: str) -> str:
    """`dbc_reference` is the path of the DBC as the map should give it."""
    messages, unreadable = [], []
    for name in dbc.names:
        try:
            messages.append(dbc.message(name))
        except InputError:
            unreadable.append(name)
    lines = [
        "# Drafted from the names of signals. Check every line, and each sign: a left turn is positive.",
        "version = 1",
        tomli_w.dumps({"dbc": dbc_reference}).strip(),
        '# rest_bus = ["MESSAGE"]  # further messages that the ECU needs',
    ]
    if unreadable:
        lines.append(f"# Not searched, for faults that show if you map them: {', '.join(unreadable)}")
    used: dict[str, can.Message] = {}
    taken: set[str] = set()
    for table, quantities in (("send", SENSORS), ("receive", COMMANDS)):
        lines += ["", f"[{table}]"]
        free = [
            (m, s, _words(m.name), _words(s.name)) for m in messages if m.name not in used for s in m.signals
        ]
        for quantity in quantities.values():
            found = [
                c for c in sorted(_candidates(quantity, free), key=lambda c: c[0]) if c[2].signal not in taken
            ]
            if found:
                (doubtful, *_), message, link = found[0]
                others = ", ".join(other.signal for _, _, other in found[1:3])
                lines.append(_line(quantity, link, doubtful) + (f"  # or {others}" if others else ""))
                if not doubtful:
                    used[message.name] = message
                    taken.add(link.signal)
            elif (
                quantity.name.startswith(("wheel_speed", "yaw_rate", "brake_pressure"))
                and "limit" not in quantity.name
            ):
                lines.append(f'# {quantity.name} = "MESSAGE.SIGNAL"')
    for message in used.values():
        lines += ["", f"[messages.{message.name}]", *_message_lines(message)]
    return "\n".join(lines) + "\n"


def _words(name: str) -> str:
    return " ".join(_WORD.findall(name)).lower()


def _has(words: str, pattern: str) -> bool:
    return bool(re.search(rf"\b(?:{pattern})\b", words))


def _candidates(
    quantity: Quantity, signals: list[tuple[can.Message, can.Signal, str, str]]
) -> Iterator[tuple[tuple[bool, int, int], can.Message, Link]]:
    """Each with its rank: a known unit first, then the plainest name, then the most urgent message."""
    stem, _, corner = quantity.name.rpartition("_")
    clues = [*_CLUES[stem], _CORNERS[corner]] if stem in _CLUES else _CLUES.get(quantity.name)
    if not clues:
        return
    sent, own_clue = quantity.name in SENSORS, re.compile(rf"\b(?:{clues[-1]})\b")
    for message, signal, message_words, words in signals:
        if not (own_clue.search(words) and all(_has(f"{message_words} {words}", clue) for clue in clues)):
            continue
        if signal.is_multiplexer or (sent and (signal.length < 8 or _has(words, _NO_MEASUREMENT))):
            continue
        link = Link(signal=f"{message.name}.{signal.name}", sign=_sign_of(signal, message))
        try:
            bind(quantity, link, message)
        except InputError:
            if signal.unit or quantity.name.startswith("brake_torque"):
                continue
            yield (True, len(words.split()), message.frame_id), message, link
        else:
            yield (False, len(words.split()), message.frame_id), message, link


def _sign_of(signal: can.Signal, message: can.Message) -> str | None:
    words = set(_words(signal.name).split())
    for other in message.signals:
        if other.length == 1 and set(_words(other.name).split()) ^ words in ({"vz"}, {"sign"}):
            return other.name
    return None


def _line(quantity: Quantity, link: Link, unit_is_unknown: bool) -> str:
    extras = (f', sign = "{link.sign}"' if link.sign else "") + (', unit = "?"' if unit_is_unknown else "")
    value = f'{{ signal = "{link.signal}"{extras} }}' if extras else f'"{link.signal}"'
    return f"{'# ' if unit_is_unknown else ''}{quantity.name} = {value}"


def _message_lines(message: can.Message) -> Iterator[str]:
    if not message.cycle_time:
        yield f"period_ms = {DEFAULT_PERIOD_MS}  # a guess: the DBC gives none"
    for signal in message.signals:
        words = _words(signal.name)
        good = [str(name) for name in (signal.choices or {}).values() if str(name).lower() in ("ok", "valid")]
        if _has(words, "counter|cnt|alive|bz|ctr"):
            yield f'# counter = "{signal.name}"'
        elif _has(words, "checksum|chksum|crc|cs|chk"):
            yield f'# checksum = {{ signal = "{signal.name}", kind = "?" }}'
        elif good:
            yield f'# values.{signal.name} = "{good[0]}"'
