"""The text of a condition, parsed into a list of operations. Nothing that a user types is ever executed."""

import ast
import functools
import itertools
import re
from typing import NamedTuple

from hil.quantities import CHANNELS

LESS, AT_MOST, EQUAL, AND, OR, ADD, SUBTRACT, MULTIPLY, DIVIDE, REMAINDER, ABS, UNLESS = range(12)
MAX_CHARACTERS = 1000

_ARITHMETIC = {ast.Add: ADD, ast.Sub: SUBTRACT, ast.Mult: MULTIPLY, ast.Div: DIVIDE, ast.Mod: REMAINDER}
_RELATIONS = {ast.Lt: LESS, ast.Gt: LESS, ast.LtE: AT_MOST, ast.GtE: AT_MOST, ast.Eq: EQUAL, ast.NotEq: EQUAL}
_WORD = re.compile(
    r"""(?P<label>"[^"]*"|'[^']*')|(?P<number>(?:\d+\.?\d*|\.\d+)(?:e[-+]?\d+)?(?![\w.:]))"""
    r"|(?P<hex>0x[\da-f]{1,13}(?![\w.:]))|(?P<keyword>(?:and|or|not|abs)(?![\w.:]))|[\w.:]+",
    re.IGNORECASE,
)
_FORM = (
    'write it as a comparison, such as "speed_mps < 10", with < <= > >= == != and or not + - * / % and '
    "abs(). Use straight quotes, and a point in decimals"
)


class ValueName(NamedTuple):
    text: str
    channel: str = ""  # whose value table has it


Term = float | str | ValueName | None  # a number, a channel's name, a value's name, or an operation's result


class Formula(NamedTuple):
    terms: list[Term]
    operations: list[tuple[int, int, int, int]]  # a code, then the terms that are left, right and result
    flags: list[int]  # the terms that are channels and stand alone as true or false

    @property
    def names(self) -> list[str]:
        return list(dict.fromkeys(term for term in self.terms if isinstance(term, str)))


@functools.lru_cache(1024)
def parse(text: str) -> Formula:
    """Raises `ValueError`."""
    if len(text) > MAX_CHARACTERS:
        raise ValueError(f"write it as at most {MAX_CHARACTERS} characters")
    parser = _Parser()
    try:
        # A DBC's names need not be Python's, as in Gear.in or 4WD.Mode, so Python sees only their numbers.
        plain = " ".join(_WORD.sub(parser.stand_in, text).split())
        if "#" in plain:
            raise SyntaxError
        parser.truth(ast.parse(plain, mode="eval").body)
    except (SyntaxError, RecursionError, MemoryError) as error:
        raise ValueError(_FORM) from error
    if not parser.formula.names:
        raise ValueError(f"it names no channel, so {_FORM}")
    return parser.formula


class _Parser:
    """Each method adds to the formula, and returns the number of the term that holds its result."""

    def __init__(self) -> None:
        self.formula = Formula([], [], [])

    def stand_in(self, word: re.Match[str]) -> str:
        if word["keyword"]:
            return f" {word[0].lower()} "
        if word["label"]:
            return f" _{self._term(ValueName(word[0][1:-1]))} "
        if word["number"] or word["hex"]:
            return f" _{self._term(float(word['number'] or int(word['hex'], 16)))} "
        return f" _{self._term({'true': 1.0, 'false': 0.0}.get(word[0].lower(), word[0]))} "

    def truth(self, node: ast.expr) -> int:
        match node:
            case ast.BoolOp(op, parts):
                return self._joined(AND if isinstance(op, ast.And) else OR, list(map(self.truth, parts)))
            case ast.UnaryOp(ast.Not(), operand):
                return self._not(self.truth(operand))
            case ast.Compare(left, relations, others):
                sides = itertools.pairwise([self._side(side) for side in (left, *others)])
                return self._joined(AND, list(map(self._compared, relations, sides)))
        term = self._number(node)
        if not isinstance(self.formula.terms[term], str):
            raise SyntaxError
        self.formula.flags.append(term)
        return self._apply(EQUAL, term, self._term(1.0))

    def _compared(self, relation: ast.cmpop, sides: tuple[int, int]) -> int:
        if type(relation) not in _RELATIONS:
            raise SyntaxError
        code, terms = _RELATIONS[type(relation)], self.formula.terms
        for one, other in (sides, sides[::-1]):
            word, channel = terms[one], terms[other]
            is_bare = isinstance(word, str) and "." not in word and word.lower() not in CHANNELS
            if is_bare and code == EQUAL and isinstance(channel, str) and "." in channel:
                word = ValueName(str(word))
            if isinstance(word, ValueName):
                if not isinstance(channel, str):
                    raise ValueError(f"compare the value name {word.text!r} with a signal, and nothing else")
                terms[one] = word._replace(channel=channel)
        result = self._apply(code, *(sides[::-1] if isinstance(relation, ast.Gt | ast.GtE) else sides))
        return self._not(result) if isinstance(relation, ast.NotEq) else result

    def _side(self, node: ast.expr) -> int:
        return int(node.id[1:]) if isinstance(node, ast.Name) and node.id != "abs" else self._number(node)

    def _number(self, node: ast.expr) -> int:
        match node:
            case ast.Name(name) if name != "abs" and not isinstance(
                self.formula.terms[int(name[1:])], ValueName
            ):
                return int(name[1:])
            case ast.UnaryOp(ast.UAdd(), operand):
                return self._number(operand)
            case ast.UnaryOp(ast.USub(), operand):
                if isinstance(number := self.formula.terms[term := self._number(operand)], float):
                    return self._term(-number)
                return self._apply(SUBTRACT, self._term(0.0), term)
            case ast.BinOp(left, op, right) if type(op) in _ARITHMETIC:
                return self._apply(_ARITHMETIC[type(op)], self._number(left), self._number(right))
            case ast.Call(ast.Name("abs"), [argument], []):
                return self._apply(ABS, term := self._number(argument), term)
        raise SyntaxError

    def _joined(self, code: int, terms: list[int]) -> int:
        return functools.reduce(functools.partial(self._apply, code), terms)

    def _not(self, term: int) -> int:
        return self._apply(SUBTRACT, self._term(1.0), term)

    def _apply(self, code: int, left: int, right: int) -> int:
        self.formula.operations.append((code, left, right, result := self._term(None)))
        return result

    def _term(self, term: Term) -> int:
        self.formula.terms.append(term)
        return len(self.formula.terms) - 1
