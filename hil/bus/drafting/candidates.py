"""The signals that could carry a quantity. One is free of doubt only if every word of its name is known."""

import re
from collections.abc import Iterator, Mapping
from typing import Any, NamedTuple

from cantools.database import can

from hil import units
from hil.bus.binding import bind
from hil.bus.database import Database, WiderComments
from hil.bus.drafting.comments import names_another_wheel, quoted, sensor_doubts
from hil.bus.drafting.polarity import polarity
from hil.bus.drafting.vocabulary import (
    CLUES,
    NEUTRAL,
    NO_AMOUNT,
    NO_SENSOR,
    OF_MESSAGES,
    REQUEST,
    SPEED,
    WHEEL,
    Clues,
    Words,
    corners,
    could_be,
    has,
    is_one_of,
    words_of,
)
from hil.bus.ordinary_range import shortfall
from hil.bus.signal_map import Link
from hil.errors import InputError
from hil.quantities import Quantity, Role

MIN_SENSOR_BITS = 8
_TWO_SIDED = ("yaw_rate", "ax", "ay", "steering_wheel")
# By itself, Fr can mean "front" and HR "high resolution". The same name for the left wheel settles it.
_TWINS: dict[Words, list[Words]] = {("fr",): [("fl",)], ("rr",): [("rl",), ("lr",)], ("hr",): [("hl",)]}
_AXLE_NUMBER = re.compile(r"(?:axle|achse)_?0?(\d)", re.IGNORECASE)


class Candidate(NamedTuple):
    message: can.Message
    signal: can.Signal
    keys: dict[str, Any]  # of its link
    doubts: list[str]
    grounds: list[str]  # what its sign rests on, and its comment

    @property
    def rank(self) -> tuple[int, ...]:
        """The fewest doubts, then the plainest name, the most bits, and the most urgent message."""
        words = len(words_of(self.signal.name))
        return len(self.doubts), words, -min(self.signal.length, 16), self.message.frame_id


class _Peers(NamedTuple):
    """What the names of all signals like a wheel's have in them."""

    corner_words: set[Words]
    axle_numbers: set[str]

    @classmethod
    def among(cls, named: list[tuple[can.Message, can.Signal]]) -> "_Peers":
        said = {words for pair in named for words in _corners(*pair).values()}
        return cls(said, {number for _, signal in named for number in _AXLE_NUMBER.findall(signal.name)})


def stem_of(quantity: Quantity) -> str:
    return quantity.name.removesuffix(f"_{quantity.wheel}")


def candidates(
    quantity: Quantity, messages: list[can.Message], faults: Mapping[str, str], database: Database
) -> list[Candidate]:
    """The best first. `faults` says, by message, what the database must have corrected."""
    if not (clues := CLUES.get(stem_of(quantity))):
        return []
    named = [(m, s) for m in messages for s in m.signals if _is_named_like(quantity, clues, m, s)]
    peers = _Peers.among(named) if quantity.wheel else _Peers(set(), set())
    found = [each for pair in named if (each := _weighed(quantity, clues, *pair, peers, database))]
    for each in found:
        each.doubts.extend(filter(None, [faults.get(each.message.name)]))
    return sorted(found, key=lambda candidate: candidate.rank)


def _is_named_like(quantity: Quantity, clues: Clues, message: can.Message, signal: can.Signal) -> bool:
    own = words_of(signal.name)
    both = words_of(message.name) + own
    if not all(has(both, clue) for clue in clues.needed):
        return False
    particular = tuple(word for word in own if word not in words_of(message.name))
    if signal.is_multiplexer or has(particular, NO_AMOUNT) or "." in message.name + signal.name:
        return False
    if quantity.role == Role.SENSOR and (signal.length < MIN_SENSOR_BITS or has(own, REQUEST)):
        return False
    if not quantity.wheel:
        return has(own, clues.needed[-1]) and not corners(own)
    if quantity.role != Role.SENSOR:
        return bool(_corners(message, signal))
    is_speed = has(both, SPEED) or any(units.factor(unit, signal.unit or "") for unit in ("m/s", "rad/s"))
    is_placed = _corners(message, signal) or (has(both, WHEEL) and has(own, rf"{WHEEL}|{SPEED}"))
    return bool(is_speed and is_placed) and not has(both, "steer|steering|str|stw|lenk|lenkrad")


def _placed_words(name: str) -> Words:
    """Axles are numbered from the front."""
    if has(words_of(name), "front|rear"):
        return words_of(name)
    return words_of(_AXLE_NUMBER.sub(lambda m: {"1": "_front_", "2": "_rear_"}.get(m[1], m[0]), name))


def _corners(message: can.Message, signal: can.Signal) -> dict[str, Words]:
    own, of_message = _placed_words(signal.name), _placed_words(message.name)
    if not (could_be(own, "fl") and could_be(own, "fr")):  # it has a side, and Fr may only mean "frame"
        of_message = tuple(word for word in of_message if len(word) > 2)
    return corners(own) or corners(of_message + own)


def _weighed(
    quantity: Quantity,
    clues: Clues,
    message: can.Message,
    signal: can.Signal,
    peers: _Peers,
    database: Database,
) -> Candidate | None:
    keys: dict[str, Any] = {"signal": f"{message.name}.{signal.name}"}
    doubts, grounds, said = list[str](), list[str](), Words()
    if quantity.wheel:
        wheels = _corners(message, signal)
        if quantity.wheel not in wheels and (wheels or not could_be(words_of(signal.name), quantity.wheel)):
            return None
        said = wheels.get(quantity.wheel, ())
        doubts += _wheel_doubts(quantity.wheel, message, signal, peers)
    wider = database.comments_around(message)
    doubts += _name_doubts(quantity, clues, message, signal, said, wider)
    if quantity.name in _TWO_SIDED:
        sign_keys, sign_doubts, grounds = polarity(quantity.name, message, signal, wider)
        keys, doubts = keys | sign_keys, doubts + sign_doubts
    try:
        binding = bind(quantity, Link(**keys), message)
    except InputError:
        if signal.unit and any(units.factor(unit, signal.unit) for unit in units.UNITS):
            return None  # it measures something else
        keys["unit"] = "?"
        doubts.append(f'its unit "{signal.unit:.40}" is unknown' if signal.unit else "it has no unit")
    else:
        doubts += [f"it {words}"] if (words := shortfall(binding)) else []
    if signal.comment and not any(quoted(signal.comment) in remark for remark in doubts + grounds):
        grounds.append(f"its comment is {quoted(signal.comment)}")  # it may say what no rule understands
    return Candidate(message, signal, keys, doubts, grounds)


def _name_doubts(
    quantity: Quantity,
    clues: Clues,
    message: can.Message,
    signal: can.Signal,
    said: Words,
    wider: WiderComments,
) -> Iterator[str]:
    own, of_message = list(_placed_words(signal.name)), words_of(message.name)
    for word in said:
        if word in own:
            own.remove(word)
    known = "|".join([*clues.needed, clues.allowed, NEUTRAL])
    unknown = [word for word in own if not is_one_of(word, known)]
    if unknown and _is_a_prefix(unknown[0], message, signal):
        del unknown[0]
    if not all(has(tuple(own), clue) for clue in clues.needed):  # so it depends on its message's name
        unknown += [w for w in of_message if not is_one_of(w, f"{known}|{OF_MESSAGES}") and w not in said]
    if unknown:
        yield f'"{" ".join(unknown)}" may change its meaning'
    if clues.confirming and not has((*of_message, *own), clues.confirming):
        yield f"its name does not say that it is {clues.unconfirmed}"
    around = (*of_message, *own, *words_of(signal.comment or ""))
    if misleading := [
        w for w in dict.fromkeys(around) if is_one_of(w, clues.misleading) and w not in unknown
    ]:
        yield f'"{" ".join(misleading)}" points to another quantity'
    if quantity.role == Role.SENSOR:
        if of_message[:1] == ("acc",) or has(of_message + words_of(signal.name), NO_SENSOR):
            yield "by its name it may be a command, or something other than this car's sensor"
        else:
            yield from sensor_doubts(message, signal, wider, is_wheel=bool(quantity.wheel))


def _is_a_prefix(word: str, message: can.Message, signal: can.Signal) -> bool:
    """Such as the short name of the sender, in front of most signals of the message."""
    starts = [re.split(r"[\d_]", each.name)[0].lower() for each in message.signals if "_" in each.name]
    is_first = re.split(r"[\d_]", signal.name)[0].lower() == word
    return is_first and len(word) <= 4 and starts.count(word) > max(1, len(message.signals) / 2)


def _wheel_doubts(wheel: str, message: can.Message, signal: can.Signal, peers: _Peers) -> Iterator[str]:
    wheels = _corners(message, signal)
    said = wheels.get(wheel, ())
    lacks_a_twin = said in _TWINS and peers.corner_words.isdisjoint(_TWINS[said])
    if len(wheels) != 1 or lacks_a_twin:
        yield "its name does not say which wheel"
    elif _AXLE_NUMBER.search(signal.name) and peers.axle_numbers - {"1", "2"}:
        yield "the axles are not just 1 and 2"
    if signal.comment and names_another_wheel(signal.comment, wheel):
        yield f"its comment names another wheel: {quoted(signal.comment)}"
