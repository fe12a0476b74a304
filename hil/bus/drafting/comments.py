"""What a database's comments say against a signal whose name fits."""

import re
from collections.abc import Iterator

from cantools.database import can

from hil.bus.drafting.vocabulary import corners, could_be

_NO_SENSOR = re.compile(
    r"\b(?:request|command|target|desired|demand|set.?point|soll|anforder|vorgabe|consign|richiest"
    r"|trailer|anh(?:ä|ae)nger|remorque|unused|not used|obsolete|deprecated)|请求|目标|要求|目標|指令",
    re.IGNORECASE,
)
_PLACES = {
    "front": r"\b(?:front|vorne?|vorder\w+|avant|anteriore|delanter[ao])\b|前",
    "rear": r"\b(?:rear|hinten|hinter\w+|arri[eè]re|posteriore|traser[ao])\b|[后後]",
    "left": r"\b(?:left|link[se]\w?|gauche|sinistr[ao]|izquierd[ao])\b|左",
    "right": r"\b(?:right|recht[se]\w?|droite?|destr[ao]|derech[ao])\b|右",
}
_TWO_CAPITALS = re.compile(r"\b[A-Z]{2}\b")


def quoted(comment: str) -> str:
    return f'"{comment:.200}"'


def sensor_doubts(message: can.Message, signal: can.Signal) -> Iterator[str]:
    if comment := next(filter(_NO_SENSOR.search, (signal.comment or "", message.comment or "")), None):
        yield f"it may be a command, or something other than this car's sensor: {quoted(comment)}"


def names_another_wheel(comment: str, wheel: str) -> bool:
    places = tuple(place for place, words in _PLACES.items() if re.search(words, comment, re.IGNORECASE))
    short = corners(tuple(map(str.lower, _TWO_CAPITALS.findall(comment))))
    return not could_be(places, wheel) or (bool(short) and wheel not in short)
