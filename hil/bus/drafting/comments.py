"""What a database's comments say against a signal whose name fits."""

import re
from collections.abc import Iterator

from cantools.database import can

from hil.bus.database import WiderComments
from hil.bus.drafting.vocabulary import corners, could_be

_NO_SENSOR = re.compile(
    r"\b(?:request|command|target|desired|demand|set.?point|soll|anforder|vorgabe|consign|richiest"
    r"|trailer|anh(?:ä|ae)nger|remorque|unused|not used|obsolete|deprecated)|请求|目标|要求|目標|指令",
    re.IGNORECASE,
)
_NO_MEASUREMENT = re.compile(
    r"\b(?:model(?!\w* ?(?:year|jahr|\d))|\w+modell|estimat|predict|observer|virtual|synthe[st]i|expected"
    r"|gesch(?:ä|ae)tzt|sch(?:ä|ae)tz|grenzwert|schwell|reference (?:value|yaw|speed)"
    # With a number, such a word gives the sensor's range.
    r"|(?:thresholds?|limits?|m(?:ax|in)(?:im(?:um|a|al))?|peak|allowed|permi(?:tted|ssible))\b(?!.{0,25}\d))",
    re.IGNORECASE,
)
_COMPUTED = re.compile(
    r"\b(?:(?:comput|calculat|deriv|inferr)ed|berechnet|errechnet|abgeleitet)", re.IGNORECASE
)
_ON_SCALING = re.compile(r"(?:\w+ )?\b(?:scal(?:e|ing)|factor)\b(?: is)?(?: \w+)?", re.IGNORECASE)
_ABOUT_ALL = re.compile(r"\b(?:alle?|every\w*|throughout|only|nur)\b", re.IGNORECASE)
_END_OF_TITLE = re.compile(r"[,;:.\n]|\b(?:and|that|which|with|und|mit|receiv|empf)", re.IGNORECASE)
_PLACES = {
    "front": r"\b(?:front|vorne?|vorder\w+|avant|anteriore|delanter[ao])\b|前",
    "rear": r"\b(?:rear|hinten|hinter\w+|arri[eè]re|posteriore|traser[ao])\b|[后後]",
    "left": r"\b(?:left|link[se]\w?|gauche|sinistr[ao]|izquierd[ao])\b|左",
    "right": r"\b(?:right|recht[se]\w?|droite?|destr[ao]|derech[ao])\b|右",
}
_TWO_CAPITALS = re.compile(r"\b[A-Z]{2}\b")


def quoted(comment: str) -> str:
    return f'"{comment:.200}"'


def sentences(comment: str) -> list[str]:
    return re.split(r"(?<=\.)\s|\n", comment)


def sensor_doubts(
    message: can.Message, signal: can.Signal, wider: WiderComments, is_wheel: bool
) -> Iterator[str]:
    """Every wheel speed is computed, from pulses."""
    patterns = [_NO_MEASUREMENT] + [_COMPUTED] * (not is_wheel)
    comments = signal.comment or "", message.comment or "", *_general(wider.senders), *_general(wider.file)
    for comment in comments:
        rest = _ON_SCALING.sub("", comment)  # "scale estimated" is about the file, not the signal
        if _NO_SENSOR.search(comment) or any(each.search(rest) for each in patterns):
            yield f"it may be a command, or something other than this car's sensor: {quoted(comment)}"
            return


def _general(comment: str) -> list[str]:
    """What a node or a file is, and what it says of all its signals. The rest may be about other messages."""
    return [_END_OF_TITLE.split(comment)[0], *filter(_ABOUT_ALL.search, sentences(comment))]


def names_another_wheel(comment: str, wheel: str) -> bool:
    places = tuple(place for place, words in _PLACES.items() if re.search(words, comment, re.IGNORECASE))
    short = corners(tuple(map(str.lower, _TWO_CAPITALS.findall(comment))))
    return not could_be(places, wheel) or (bool(short) and wheel not in short)
