"""What the words of a column's name say, in the vocabulary that drafts of signal maps use."""

import re

from hil.bus.drafting.vocabulary import (
    CLUES,
    NEUTRAL,
    NO_SENSOR,
    OF_MESSAGES,
    REQUEST,
    SPEED,
    WHEEL,
    Clues,
    Words,
    has,
    is_one_of,
    words_of,
)
from hil.scenarios.drive_quantities import SPEEDS, TIME

_INSTRUMENTS = "gps|gnss|nav|navigation|ins|vbox|obd"  # no ECU reads them, but they measure this car
_SPEED_CLUES = Clues(
    (SPEED,), f"{WHEEL}|{_INSTRUMENTS}|x|y|ground|over|gr?nd|brakes?|brk|ecu|ecm|pcm|cluster|kombi|dash|log"
)
# Here "control" is part of the name of an ECU that has sensors, and no command.
_ECU = re.compile(r"(control|ctrl|ctl) (unit|module)|(stability|airbag|restraints?) (control|ctrl|ctl)")


def split_label(label: str) -> tuple[str, str]:
    """The bus and the message that a decoder puts in front, and the signal's own name."""
    *owners, name = re.split(r"(?<=\w)(?:\.|::)(?=[A-Za-z])", re.sub(r" dup \d+$", "", label))
    return ".".join(owners), name


def label_words(label: str) -> tuple[Words, Words]:
    message, name = split_label(label)
    return tuple(_ECU.sub("", " ".join(words_of(message))).split()), words_of(name)


def clues_of(key: str) -> Clues:
    return _SPEED_CLUES if key in (*SPEEDS, "vy") else CLUES.get(key, Clues(()))


def unknown_words(key: str, words: Words) -> list[str]:
    clues = clues_of(key)
    known = "|".join([*clues.needed, clues.allowed, NEUTRAL, OF_MESSAGES])
    return [word for word in words if not is_one_of(word, known)]


def is_foreign(key: str, words: Words) -> bool:
    """Whether they point to a command, or to something other than this car. A torque is a command."""
    fitting = REQUEST if "torque" in key else _INSTRUMENTS
    others = tuple(word for word in words if not is_one_of(word, fitting))
    is_cruise_control = words[:1] == ("acc",) and key not in ("ax", "ay")
    return is_cruise_control or has(others, f"{NO_SENSOR}|{clues_of(key).misleading}")


def has_foreign_message(key: str, label: str) -> bool:
    """A bare `Speed` is the speed of whatever its message is about, so each word of that must be known."""
    message, name = label_words(label)
    is_bare = clues_of(key) is _SPEED_CLUES and not has(name, f"veh|vehicle|car|vcar|ground|{_INSTRUMENTS}")
    return key != TIME and (is_foreign(key, message) or (is_bare and bool(unknown_words(key, message))))


def names_the_cars_axis(label: str) -> bool:
    """X and Y may be those of a map, except in the bench's own names."""
    return label in ("vx_mps", "vy_mps") or has(words_of(label), "long|longitudinal|lat|lateral|body")
