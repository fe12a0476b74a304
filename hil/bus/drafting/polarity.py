"""Which way a signal is positive, as far as its database says, and which other signal holds its sign."""

import itertools
import re
from typing import Any

from cantools.database import can

from hil.bus.binding import as_raw
from hil.bus.database import WiderComments
from hil.bus.drafting.comments import quoted, sentences
from hil.bus.drafting.vocabulary import SIGN, SIGN_OR_DIRECTION, has, is_one_of, words_of

_TURNED = r"invert\w*|opposite|reversed|rotated|flipped|mirrored|upside|gedreht|gespiegelt|umgekehrt"
_SIGNS = (
    r"(?P<plus>\bpos\b|\bpositi[vf]|\bplus\b|>=? ?0(?![.\d])|\+(?! ?[/\d-]))"
    r"|(?P<minus>\bneg\b|\bnegati[vf]|\bminus\b|<=? ?0(?![.\d])|(?<=['(])-(?=[')])|(?<!\w)-(?= ?[=:]))"
    rf"|(?P<unclear>\b(?:not|nicht|below|underneath|down\w*|sae|j670|hand\w*|{_TURNED}|sign)\b)"
    r"|(?P<foreign>[^\W\x00-\x7fäöüßµμºδ²³]|\ufffd|\b(?:gauche|droite?|(?:anti)?h?ora(?:ire|rio)|sinistr|destr[ao]\b|izquierd|derech))"
)
# `along` is the way that the bench counts as positive.
_TURNING = re.compile(
    r"(?P<along>\b(?:counter|anti)[ -]?clock ?wise|\bccw\b|gegen (?:den )?uhrzeiger|\bleft|\blinks)"
    rf"|(?P<against>\bclock ?wise|\bcw\b|uhrzeiger|\bright|\brechts)|{_SIGNS}"
    r"|(?P<across>\bforward|\bto the front)"
)
_DRIVING = re.compile(
    r"(?P<along>\bforward|\baccelerating|\bspeeding up|\bvorw|\bvorn)"
    rf"|(?P<against>\bbackward|\brearward|\bdecel|\bbraking|\bslowing|\bverz[oö]|\bbremsen)|{_SIGNS}"
    r"|(?P<across>\bto the (?:left|right))"
)
# Also any direction that the bench counts as negative, unless it is a corner of the car.
_CONVENTION = re.compile(
    r"positi[vf]|negati[vf]|j ?670|clock ?wise|\bc?cw\b|uhrzeiger|vorzeichen|\bsigns\b|sign conv"
    rf"|polarit|{_TURNED}|[正负負]|положит|отрицат|left[ -](?:hand )?turn|(?:than|above|below) zero"
    r"|(?<!front.)(?<!rear.)\b(?:right(?:wards?)?\b(?!.front|.rear)|rechts)|\b(?:back|rear)wards?\b(?!.compat)"
    r"|\bsae\b(?![ _-]*j? ?\d)|\bned\b|\bax[ei]s\b|coordinate|koordinat|handed"
    r"|\bz\b.{0,16}\b(?:down|unten)"
    r"|(?:left|right|links|rechts).{0,12}(?:\+|\b(?:pos|neg|plus|minus)\b|[<>] ?0)"
    r"|(?:\+|\b(?:pos|neg|plus|minus)\b).{0,12}(?:left|right|links|rechts)",
    re.IGNORECASE,
)
# How a comment on several signals names each quantity.
_SUBJECTS = {
    "steering_wheel": r"steering(?: wheel)?(?: angles?)?|angles|lenk(?:rad)?winkel",
    "yaw_rate": r"yaw(?: ?rates?)?|(?:angular )?rates|gierrate",
    "ay": r"lateral accel\w*|accelerations|querbeschl\w*",
    "ax": r"longitudinal accel\w*|accelerations|l(?:ä|ae)ngsbeschl\w*",
}
_PLAIN_WORDS = (
    "all|every|throughout|signals?|values?|a|an|the|and|is|are|to|in|for|when|means?|turns?|turning|positive"
    "|negative|left|right|clockwise|counter|anti|counterclockwise|forwards?|backwards?"
    "|alle|signale|werte|und|ist|sind|nach|positiv|negativ|links|rechts"
)


def _terms(text: str, is_forward: bool) -> list[str | None]:
    found = (_DRIVING if is_forward else _TURNING).finditer(text.lower().replace("_", " "))
    return [term for term, _ in itertools.groupby(match.lastgroup for match in found)]


def _gain(terms: list[str | None]) -> int | None:
    """Only if signs and directions come in pairs, which all agree."""
    agree, oppose = [{"plus", "along"}, {"minus", "against"}], [{"plus", "against"}, {"minus", "along"}]
    pairs = [set(terms[start : start + 2]) for start in range(0, len(terms), 2)]
    return next((gain for gain, known in ((1, agree), (-1, oppose)) if all(p in known for p in pairs)), None)


def _is_about_others(comment: str, quantity: str) -> bool:
    named = [name for name, words in _SUBJECTS.items() if re.search(rf"\b(?:{words})\b", comment.lower())]
    return bool(named) and quantity not in named


def _is_plain(comment: str) -> bool:
    rest = re.sub(rf"\b(?:{'|'.join(_SUBJECTS.values())})\b", " ", comment.lower())
    return all(is_one_of(word, _PLAIN_WORDS) for word in re.findall(r"\w+", rest))


def _described(
    quantity: str, message: can.Message, signal: can.Signal, wider: WiderComments
) -> tuple[str, int | None]:
    """The nearest comment on the sign, and the gain if that comment is clear and surely about this signal."""
    is_forward = quantity == "ax"
    for text in (signal.comment, _value_table(signal, is_forward)):
        if text and (terms := _terms(text, is_forward)):
            return text, _gain(terms)
    if (text := message.comment) and (terms := _terms(text, is_forward)):
        return text, None if _is_about_others(text, quantity) else _gain(terms)
    for comment in (message.comment or "", wider.senders, f"{wider.receivers}\n{wider.file}"):
        if text := " ".join(filter(_CONVENTION.search, sentences(comment))):
            terms = _terms(text, is_forward)
            is_sure = terms and _is_plain(text) and not _is_about_others(text, quantity)
            return text, _gain(terms) if is_sure else None
    return "", None


def polarity(
    quantity: str, message: can.Message, signal: can.Signal, wider: WiderComments
) -> tuple[dict[str, Any], list[str], list[str]]:
    """Keys for the signal's link, what is doubtful about them, and what they rest on."""
    keys: dict[str, Any] = {}
    doubts, grounds = list[str](), list[str]()
    comment, gain = _described(quantity, message, signal, wider)
    if gain:
        grounds.append(f"the sign is described as {quoted(comment)}")
    elif comment:
        doubts.append(f"its sign may follow from {quoted(comment)}")
    if signs := _sign_signals(message, signal):
        sign = signs[0]
        keys["sign"] = sign.name
        values, by_direction = _sign_values(sign, is_forward=quantity == "ax")
        if len(signs) > 1 or not set(words_of(sign.name)) & set(words_of(signal.name)) - _prefix(message):
            doubts.append(f"its sign may be in {' or '.join(each.name for each in signs)}")
        if signal.is_signed or signal.offset:
            doubts.append(f"{sign.name} looks like its sign, but it is not a plain magnitude")
        if not values:
            doubts.append(f"the values of {sign.name} are not understood, so give sign_values")
        elif values != (0, 1):
            keys["sign_values"] = list(values)
        if by_direction:
            gain, grounds = 1, [f"the values of {sign.name} give the direction"]
    if gain == -1:
        keys["gain"] = -1
    return keys, doubts, grounds if gain or comment else ["the file does not say which way is positive"]


def _value_table(signal: can.Signal, is_forward: bool) -> str:
    """As a sentence, where it names a value by its direction."""
    values = (
        (as_raw(signal, raw) * signal.scale + signal.offset, str(name))
        for raw, name in (signal.choices or {}).items()
    )
    return ", ".join(
        f"{name} is {'positive' if value > 0 else 'negative'}"
        for value, name in values
        if {"along", "against"}.intersection(_terms(name, is_forward))
    )


def _prefix(message: can.Message) -> set[str]:
    """Words that most of the message's signals have, so that they tie no two of them together."""
    names = [set(words_of(signal.name)) for signal in message.signals]
    return {
        word for word in set().union(*names) if sum(word in name for name in names) > max(4, len(names) / 2)
    }


def _sign_signals(message: can.Message, signal: can.Signal) -> list[can.Signal]:
    """Those whose names say nothing but "sign" and words of that signal's name, and the most of those."""
    own, found = {*words_of(signal.name), *words_of(message.name)}, dict[int, list[can.Signal]]()
    for other in message.signals:
        words = words_of(other.name)
        rest = {word for word in words if not is_one_of(word, SIGN_OR_DIRECTION)}
        if other.length <= 2 and has(words, SIGN_OR_DIRECTION) and rest <= own:
            found.setdefault(len(rest), []).append(other)
    return found[max(found)] if found else []


def _sign_values(sign: can.Signal, is_forward: bool) -> tuple[tuple[int, int] | None, bool]:
    """Its raw values for positive and negative, and whether they are named by their direction."""
    names = {int(raw): str(name) for raw, name in (sign.choices or {}).items()}
    names = names or {
        int(raw): name for raw, name in re.findall(r"\b([0-3]) ?[=:]([^\d.]+)", sign.comment or "")
    }
    terms = {raw: set(_terms(name, is_forward)) for raw, name in names.items()}
    for raw, other in itertools.permutations(terms, 2):
        first, second = terms[raw], terms[other]
        if "along" in first - second and "against" not in first and second & {"against", "minus", "plus"}:
            return (raw, other), True
    plus, minus = ([raw for raw in terms if term in terms[raw]] for term in ("plus", "minus"))
    if (
        len(plus) == len(minus) == 1
        and plus != minus
        and not any("against" in each for each in terms.values())
    ):
        return (plus[0], minus[0]), False
    is_plain = sign.length == 1 and has(words_of(sign.name), SIGN)
    is_explained = names or set(_terms(sign.comment or "", is_forward)) - {"unclear"}
    return (0, 1) if is_plain and not is_explained else None, False
