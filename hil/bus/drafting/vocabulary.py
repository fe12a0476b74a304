"""The words that makers build the names of signals from."""

import functools
import itertools
import re
from collections.abc import Iterator
from typing import NamedTuple

Words = tuple[str, ...]


class Clues(NamedTuple):
    """Each pattern stands for one word."""

    needed: tuple[str, ...]  # in the name of the signal or of its message; the last, in the signal's
    allowed: str = ""  # further words that leave no doubt
    confirming: str = ""  # without one of these, the signal is only a candidate
    unconfirmed: str = ""  # what its name then fails to say
    misleading: str = ""  # in a name or a comment, these point to another quantity


WHEEL = "wheels?|whls?|wh|wl|rad|raeder|ws|wss|roue"
SPEED = r"speeds?|spd|sp|vx?|vel|velocity|vlcty|w|omega|rpm|geschw\w*|drehzahl|vitesse|vit"
REQUEST = "cmd|commands?|req|request|requested|rq|target|tgt|demand|dmd|desired|setpoint|soll|anforderung|anf"
_ACCELERATION = r"acc|accel|acceleration|accelerations|accelerometer|accl|ac|beschl\w*|a|g"
_PRESSURE = r"p|pres+|pressure|prs|druck"
_BRAKE = "brakes?|braking|brk|brems|bremse"
_STEERING = "steer|steering|ste|str|strg|st|stw|sas|swa|lenk|lenkrad|lw|lwi|lrw|volant"
_MASTER = "master|mstr|mast|cyl|cylinder|mc|tmc|driver"
CLUES = {
    "wheel_speed": Clues(
        (f"{WHEEL}|{SPEED}",), "axle|ground|gr?nd|angular|rotational|rot|linear", WHEEL, "a wheel's"
    ),
    "yaw_rate": Clues(("yaw|gier|yr|lacet",), f"rate|rt|rte|z|ang|angular|{SPEED}"),
    "ax": Clues((f"{_ACCELERATION}|ax", "ax|x|lon|longi?|lgt|longitudinal|laengs")),
    "ay": Clues((f"{_ACCELERATION}|ay", "ay|y|lat|lateral|quer")),
    "steering_wheel": Clues(
        (_STEERING, r"angle|angl|ang|agl|an|ag|position|pos|winkel|swa|lrw"),
        f"{WHEEL}|w|hand|column",
        misleading=r"front|rear|road|tires?|tyres?|rack|axle|hinter\w*|vorder\w*|radlenk\w*|rws|ars|afs",
    ),
    "master_pressure": Clues(
        (f"{_MASTER}|{_BRAKE}", _PRESSURE),
        confirming=f"{_MASTER}|brems",
        unconfirmed="the master cylinder's",
        misleading=r"clutch|kupplung\w*|vacuum",
    ),
    "brake_pressure": Clues(
        (f"{REQUEST}|{_BRAKE}", f"{REQUEST}|{_PRESSURE}", f"{_BRAKE}|{_PRESSURE}"),
        f"{WHEEL}|axle|caliper",
        REQUEST,
        "a command",
    ),
    "brake_pressure_limit": Clues((f"{_BRAKE}|{_PRESSURE}", "limit|lim"), f"{WHEEL}|{REQUEST}"),
    "brake_torque": Clues((REQUEST, _BRAKE, f"{_BRAKE}|torque|trq|tq|moment"), f"{WHEEL}|axle"),
    "inlet_valve": Clues(("inlet",), f"{WHEEL}|{REQUEST}|valve|duty"),
    "outlet_valve": Clues(("outlet",), f"{WHEEL}|{REQUEST}|valve|duty"),
}
# Words that change nothing about what a signal holds, and the units that measure it.
NEUTRAL = (
    r"\d+|veh|vehicle|car|chassis|body|act|actl|actual|ist|meas|measured|val|value|sensor|snsr|sens|sig|signal"
    "|data|can|phys|abs|esp|esc|dsc|vsc|vdc|vsa|ebs|ebcm|imu|inertial|yrs|eps|mdps|sccm|bremse"
    "|kph|kmh|mph|mps|deg|degs|dps|bar|kpa"
)
OF_MESSAGES = "sensors|status|stat|info|msg|message|frame|ms|front|rear|motion|dynamics?"
# A signal with one of these in its name is not the amount itself.
NO_AMOUNT = (
    "cnt|count|counter|ctr|pul|pulses?|impulse|ticks?|dir|direction|qf|quality|valid|stat|sta|status|cs|crc"
    "|checksum|offset|bias|temp|temperature|gradient|index"
)
# A message with one of these in its name is about something other than what this car's sensors read.
NO_SENSOR = (
    f"{REQUEST}|control|ctrl|ctl|lkas?|lfa|lta|adas|das|ipas|park|parking|assist|aid|trailer|trlr|radar|lead"
    "|obj|object|track|path|cam|camera|nav|navigation|gps|rough|related|debug|sim|model"
    r"|des|trg|trgt|soll\w*|vorgabe\w*|consigne|anhaenger|seat|cab|(?:request|target|demand|setpoint|cmd)s"
    # bounds and settings
    r"|lim|lims|lmt|limit\w*|thresh\w*|thres|thd|m(?:in|ax)(?:s|im\w+)?|peaks?|bounds?|envelope|allowed"
    r"|tol|tolerances?|grenz\w*|schwell\w*|set|settings?|cal|calib\w*|cfg|config\w*|param\w*|offsets?|bias"
    # what is computed or stored
    r"|ref|references?|est|estim\w*|nom|nominal|pred|predict\w*|expected|observer|modell?(?:s|ed)?|virtual"
    r"|calc|calculated|computed|deviations?|delta|errors?|avg|average|mean|history|stored|snapshot|freeze"
)
SIGN = "sign|sgn|vz|vorz|vorzeichen|neg|negative"
SIGN_OR_DIRECTION = f"{SIGN}|dir|direction|richtung|polarity"

_FRONT, _REAR = "front|frnt|frt|fnt|fr|f|vorne?", "rear|rr|re|r|back|bck|hinten"
_LEFT, _RIGHT = "left|lft|lt|le|lh|l|links|li", "right|rght|rgt|rt|ri|rh|r|rechts|re"
_AXLES, _SIDES = {"f": _FRONT, "r": _REAR}, {"l": _LEFT, "r": _RIGHT}
_IN_ONE_WORD = {"vl": "fl", "vr": "fr", "hl": "rl", "hr": "rr"}
_WORD = re.compile(r"[A-Z]+(?![a-z])|[A-Z]?[a-z]+|\d+")
# These are found inside a longer word too, as in WHEELSPEEDFL.
_PARTS = re.compile(
    r"(wheels?(?!p)|whls?(?!p)|speeds?|spd|yaw|rate$|steering|steer|angle|front|rear|left|right|brakes?|pressure"
    r"|accelerometer|accelerations?|accel|^rad(?=geschw|dreh)|^gier|^lenkrad|^lenk|^quer|^laengs|^brems(?=druck)"
    r"|^(?:vx?|wss?)(?=(?:fl|fr|rl|rr|lf|rf|lr)$))"
)


@functools.lru_cache(maxsize=4096)
def words_of(name: str) -> Words:
    return tuple(part for word in _WORD.findall(name) for part in _PARTS.split(word.lower()) if part)


@functools.lru_cache(maxsize=100_000)
def is_one_of(word: str, pattern: str) -> bool:
    return bool(re.fullmatch(pattern, word))


def has(words: Words, pattern: str) -> bool:
    return any(is_one_of(word, pattern) for word in words)


def corners(words: Words) -> dict[str, Words]:
    """Each wheel that the words can mean, with the words that say so. `FrL` is not `FR` with a spare L."""
    readings = list(_readings(words[:40]))
    most = max((len(used) for _, used in readings), default=0)
    return {corner: used for corner, used in readings if len(used) == most}


def _readings(words: Words) -> Iterator[tuple[str, Words]]:
    for word in set(words).intersection(_IN_ONE_WORD):
        yield _IN_ONE_WORD[word], (word,)
    for (axle, on_axle), (side, on_side) in itertools.product(_AXLES.items(), _SIDES.items()):
        joined = f"({on_axle})({on_side})|({on_side})({on_axle})"
        yield from ((axle + side, (word,)) for word in words if is_one_of(word, joined))
        for first, second in itertools.permutations(words, 2):
            if is_one_of(first, on_axle) and is_one_of(second, on_side):
                yield axle + side, (first, second)


def could_be(words: Words, corner: str) -> bool:
    """Whether a name that gives at most a side or an axle leaves that wheel open."""
    parts = ((_AXLES, corner[0]), (_SIDES, corner[1]))
    return all(has(words, kinds[own]) or not has(words, "|".join(kinds.values())) for kinds, own in parts)
