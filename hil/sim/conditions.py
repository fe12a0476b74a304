"""A comparison such as "speed_mps < 10" or "abs(ay_mps2) > 5", in a scenario file and in the tick."""

import functools
import math
import re
from typing import Annotated, Any, NamedTuple

from pydantic import AfterValidator, Field

from hil.jit import Struct, Table, kernel
from hil.quantities import CHANNELS
from hil.settings import suggest

MAX_DURATION_S = 86_400
_FORM = re.compile(
    r"\s*([\w.]+|abs\([\w.]+\))\s*([<>]=?)\s*([-+]?(?:\d++\.?\d*|\.\d+)(?:e[-+]?\d+)?)\s*", re.IGNORECASE
)


class Threshold(NamedTuple):
    """True strictly between `low` and `high`."""

    name: str
    low: float
    high: float
    absolute: bool

    def holds(self, values: Any) -> Any:
        values = abs(values) if self.absolute else values
        return (values > self.low) & (values < self.high)


@functools.lru_cache(256)
def comparison(text: str) -> Threshold:
    if not (match := _FORM.fullmatch(text)):
        raise ValueError('write it as a name, < or >, and a number, such as "speed_mps < 10"')
    name, relation, limit = match[1].lower(), match[2], float(match[3])
    if relation.endswith("="):
        limit = math.nextafter(limit, math.inf if relation == "<=" else -math.inf)
    low, high = (limit, math.inf) if ">" in relation else (-math.inf, limit)
    return Threshold(name.removeprefix("abs(").removesuffix(")"), low, high, absolute="(" in name)


def known_channel(name: str) -> str:
    if name not in CHANNELS:
        raise ValueError(f"there is no channel {name}. {suggest(name, CHANNELS)}")
    return name


def _on_a_channel(text: str) -> str:
    known_channel(comparison(text).name)
    return text


Time = Annotated[float, Field(ge=0, le=MAX_DURATION_S)]
ConditionText = Annotated[str, AfterValidator(_on_a_channel)]


class Condition(Struct):
    column: int
    low: float
    high: float
    absolute: bool


def build_condition(text: str | None, otherwise: bool) -> Condition:
    if text is None:
        return Condition(low=-math.inf, high=math.inf) if otherwise else Condition()
    name, low, high, absolute = comparison(text)
    return Condition(column=CHANNELS[name].column, low=low, high=high, absolute=absolute)


@kernel
def holds(condition: Condition, values: Table[float]) -> bool:
    value = values[condition.column]
    return condition.low < (abs(value) if condition.absolute else value) < condition.high
