"""A first signal map for a database. What is doubtful is a comment, with the candidates and the reasons."""

import contextlib
import re
from collections.abc import Iterator
from typing import Any

import tomli_w
from cantools.database import can

from hil.bus import j1939
from hil.bus.database import Database
from hil.bus.database_files import only_network
from hil.bus.drafting.candidates import Candidate, candidates, stem_of
from hil.bus.drafting.vocabulary import has, words_of
from hil.bus.plan import DEFAULT_PERIOD_MS
from hil.errors import InputError
from hil.quantities import COMMANDS, SENSORS, Quantity

MOST_CANDIDATES = 4
_ALWAYS_LISTED = (
    "wheel_speed",
    "yaw_rate",
    "ax",
    "ay",
    "steering_wheel",
    "master_pressure",
    "brake_pressure",
)
_VALVES = {"inlet_valve", "outlet_valve"}


def draft_map(database: Database, reference: str) -> str:
    """`reference` is the path of the database as the map should give it."""
    lines = [
        "# Drafted from the names of signals. Check every line, and each sign: a left turn is positive.",
        "# Where a quantity is commented out, choose one of its candidates and check the note beside it.",
        "version = 1",
        f"dbc = {_toml(reference)}",
    ]
    if len(database.networks) > 1:
        bodies = {network: _body(only_network(database, network)) for network in database.networks}
        best, *others = sorted(bodies, key=lambda network: _worth(bodies[network]), reverse=True)
        lines += [f"network = {_toml(best)}  # or {', '.join(others)}", *bodies[best]]
    else:
        lines += _body(database)
    # Text from the database must not end a comment.
    return "".join("".join(c if c.isprintable() else " " for c in line) + "\n" for line in lines)


def _worth(lines: list[str]) -> tuple[int, int]:
    return sum(line.partition(" ")[0] in SENSORS for line in lines), len(lines)


def _body(database: Database) -> list[str]:
    messages, faults = {}, {}
    for name in database.names:
        try:
            messages[name] = database.message(name)
        except InputError as error:
            faults[name] = str(error).removeprefix(str(database.path)).lstrip(": ").rstrip(".")
            with contextlib.suppress(InputError):
                messages[name] = database.message(name, strict=False)
    lines = ['# rest_bus = ["MESSAGE"]  # further messages that the ECU needs']
    if unreadable := [name for name in database.names if name not in messages]:
        lines.append(
            f"# Not searched, because they have errors (map one to see them): {', '.join(unreadable)}"
        )
    chosen: dict[Quantity, Candidate] = {}
    for table, quantities in (("send", SENSORS), ("receive", COMMANDS)):
        lines += ["", f"[{table}]"]
        sent = {each.message.name for each in chosen.values()}
        free = [message for name, message in messages.items() if name not in sent]
        for quantity in quantities.values():
            taken = [each.signal for each in chosen.values()]
            found = [
                each for each in candidates(quantity, free, faults, database) if each.signal not in taken
            ]
            if found and not found[0].doubts and not _has_its_brake(quantity, chosen):
                chosen[quantity] = found[0]
                lines.append(_chosen_line(quantity, found))
            elif found:
                lines += _open_lines(quantity, found)
            elif stem_of(quantity) in _ALWAYS_LISTED:
                lines.append(f'# {quantity.name} = "MESSAGE.SIGNAL"')
    for message in dict.fromkeys(each.message for each in chosen.values()):
        lines += ["", f"[messages.{_key(message.name)}]", *_message_lines(message)]
    return lines


def _has_its_brake(quantity: Quantity, chosen: dict[Quantity, Candidate]) -> bool:
    """A wheel takes one kind of brake command."""
    others = {stem_of(each) for each in chosen if each.name in COMMANDS and each.wheel == quantity.wheel}
    return quantity.name in COMMANDS and bool(others) and not {*others, stem_of(quantity)} <= _VALVES


def _chosen_line(quantity: Quantity, found: list[Candidate]) -> str:
    best, *others = found
    rivals = [other.keys["signal"] for other in others if not other.doubts][: MOST_CANDIDATES - 1]
    return _line(quantity, best, best.grounds + [f"or {', '.join(rivals)}"] * bool(rivals))


def _open_lines(quantity: Quantity, found: list[Candidate]) -> Iterator[str]:
    for each in found[:MOST_CANDIDATES]:
        yield f"# {_line(quantity, each, each.doubts + each.grounds)}"
    if rest := found[MOST_CANDIDATES:]:
        yield f"# or {', '.join(each.keys['signal'] for each in rest[:20])}{', ...' * bool(rest[20:])}"


def _line(quantity: Quantity, candidate: Candidate, remarks: list[str]) -> str:
    link = _toml(candidate.keys if len(candidate.keys) > 1 else candidate.keys["signal"])
    return f"{quantity.name} = {link}" + f"  # {'; '.join(remarks)}" * bool(remarks)


def _toml(value: Any) -> str:
    """On one line."""
    if isinstance(value, dict):
        return f"{{ {', '.join(f'{key} = {_toml(each)}' for key, each in value.items())} }}"
    if isinstance(value, list):
        return f"[{', '.join(map(_toml, value))}]"
    return tomli_w.dumps({"x": value}).removeprefix("x = ").strip()


def _key(name: str) -> str:
    return tomli_w.dumps({name: 0}).removesuffix(" = 0\n")


def _message_lines(message: can.Message) -> Iterator[str]:
    if not message.cycle_time:
        yield f"period_ms = {DEFAULT_PERIOD_MS}  # a guess: the database gives none"
    if j1939.applies(message) and j1939.has_no_source(message.frame_id):
        yield "# source_address = ?  # the database gives none"
    for signal in message.signals:
        words = words_of(signal.name)
        good = [str(name) for name in (signal.choices or {}).values() if str(name).lower() in ("ok", "valid")]
        if has(words, "counter|cnt|alive|bz|ctr") and not (signal.unit and signal.offset):
            yield f"# counter = {_toml(signal.name)}"
        elif has(words, "checksum|chksum|crc|cs|chk"):
            yield f"# checksum = {_toml({'signal': signal.name, **_protection(message)})}"
        elif good:
            yield f"# values.{_key(signal.name)} = {_toml(good[0])}"


def _protection(message: can.Message) -> dict[str, Any]:
    """An ARXML may name the profile and its data ids."""
    e2e = message.autosar and message.autosar.e2e
    profile = e2e and re.fullmatch(r"p(?:rofile)?_?0?(1|2|5|11)", e2e.category or "", re.IGNORECASE)
    if not (e2e and profile and e2e.data_ids):
        return {"kind": "?"}
    return {"kind": f"e2e{profile[1]}", "data_id": e2e.data_ids if e2e.data_ids[1:] else e2e.data_ids[0]}
