"""Validated, immutable settings, and the one place where TOML files are read."""

import difflib
import numbers
import re
import tomllib
import typing
from collections.abc import Collection, Iterable, Mapping
from pathlib import Path
from typing import Annotated, Any, TypeVar

import pydantic

from hil.errors import InputError
from hil.text import as_text

MAX_TOML_BYTES = 1_000_000
_BUS = re.compile(r"^\w+:(?=\w)")
# In TOML's words, where pydantic's would name Python types.
_SHAPES = {
    **dict.fromkeys(["model_type", "dict_type"], "it must be a table, such as { key = value }"),
    **dict.fromkeys(["tuple_type", "list_type"], "it must be a list, in square brackets"),
}


class Settings(pydantic.BaseModel):
    """Refuses unknown keys, NaN and infinity. Hashable, so that what is built from it can be cached."""

    model_config = pydantic.ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False, defer_build=True)

    @pydantic.model_validator(mode="before")
    @classmethod
    def _takes_no_truth_value_for_a_number(cls, given: Any) -> Any:
        for key, value in given.items() if isinstance(given, dict) else ():
            if (
                type(value) is bool
                and key in cls.__pydantic_fields__
                and cls.__pydantic_fields__[key].annotation not in (bool, bool | None)
            ):
                raise ValueError(f"{key} = {value}: it cannot be true or false")
        return given


AnyCase = pydantic.BeforeValidator(lambda word: word.lower() if isinstance(word, str) else word)


def _number_or_name(given: Any) -> float | str:
    if isinstance(given, str):
        return given
    if not (isinstance(given, numbers.Real) and -1e308 < typing.cast(float, given) < 1e308):
        raise ValueError("it must be a finite number, or a name from the signal's value table")
    return float(given)


Value = Annotated[float | str, pydantic.BeforeValidator(_number_or_name)]
Model = TypeVar("Model", bound=pydantic.BaseModel)
Setting = TypeVar("Setting", bound=Settings)


def read_bytes(path: Path, limit_bytes: int) -> bytes:
    try:
        with path.open("rb") as file:
            content = file.read(limit_bytes + 1)
    except OSError as error:
        raise InputError(f"{path}: {error.strerror}. Check the path.") from error
    except ValueError as error:
        raise InputError(f"{str(path)!r}: {error}. Check the path.") from error
    if len(content) > limit_bytes:
        raise InputError(f"{path}: larger than the limit of {limit_bytes / 1e6:g} MB for this kind of file.")
    return content


def read_toml(path: Path) -> dict[str, Any]:
    text = as_text(read_bytes(path, MAX_TOML_BYTES), path)
    try:
        return tomllib.loads(text)
    except ValueError as error:
        hint = " The file has no-break spaces: type them again." * ("\N{NO-BREAK SPACE}" in text)
        raise InputError(f"{path}: {error}. Correct the TOML there.{hint}") from error
    except RecursionError as error:
        raise InputError(f"{path}: nested too deeply. Flatten its tables and arrays.") from error


def value_of(text: str) -> Any:
    """What a user typed: TOML where it is that, and otherwise a word."""
    try:
        return tomllib.loads(f"value = {text}")["value"]
    except (ValueError, RecursionError):
        return text.strip()


def suggest(name: str, known: Iterable[str]) -> str:
    """The remedy for a name that is not among the known ones."""
    choices = {choice.lower(): choice for choice in known}
    if close := difflib.get_close_matches(name.lower(), choices, n=1):
        return f"Did you mean {choices[close[0]]}?"
    listed = list(choices.values())
    return f"Choose from {', '.join(listed[:40])}{', ...' if listed[40:] else ''}."


def nearest(name: str, known: Iterable[str]) -> str:
    """Like `suggest`, where the known names may be thousands."""
    known = list(known)
    if len(several := meant_by(name, known)) > 1:
        return f"It could mean several. Write {' or '.join(sorted(several))}."
    choices = {choice.lower(): choice for choice in known}
    found = [choices[each] for each in difflib.get_close_matches(name.lower()[:200], choices, n=3, cutoff=0)]
    if not found:
        return "It has none."
    return f"Did you mean {found[0]}?" + f" The next nearest: {', '.join(found[1:])}." * bool(found[1:])


def without_bus(name: str) -> str:
    """Where a map has several buses, a message's full name is BUS:MESSAGE."""
    return _BUS.sub("", name) if ":" in name else name


def meant_by(typed: str, known: Collection[str]) -> list[str]:
    """That name, or those that differ from it just by their bus or, failing that, in letter case too."""
    if typed in known:
        return [typed]
    lowered = typed.lower()
    alike = [name for name in dict.fromkeys(known) if lowered in (name.lower(), without_bus(name).lower())]
    return [name for name in alike if without_bus(name) == typed] or alike


def spelt_as(typed: str, known: Collection[str]) -> str | None:
    """The name that is meant, if there is only one."""
    meant = meant_by(typed, known)
    return meant[0] if len(meant) == 1 else None


def validate(model: type[Model], data: Mapping[str, Any], source: object) -> Model:
    """`data` as a `model`, or an error that names the source, the key and the remedy."""
    try:
        return model.model_validate(data)
    except pydantic.ValidationError as error:
        raise InputError(f"{source}: {_explain(model, error.errors()[0])}") from error


def revalidated(settings: Setting, changes: dict[str, Any]) -> Setting:
    """A copy in which only the changed fields are validated. Raises a plain ValueError."""
    settings._takes_no_truth_value_for_a_number(changes)  # type: ignore[operator]
    copy = settings.model_copy()
    for key, value in changes.items():
        settings.__pydantic_validator__.validate_assignment(copy, key, value)
    return copy


def _explain(model: type[pydantic.BaseModel], problem: Mapping[str, Any]) -> str:
    location = problem["loc"]
    key = ".".join(map(str, location))
    if problem["type"] == "extra_forbidden":
        return f"unknown key {key}. {suggest(str(location[-1]), _keys_at(model, location[:-1]))}"
    if problem["type"] == "missing":
        return f"{key} is missing. Add it."
    remedy = problem["msg"].removeprefix("Value error, ").replace("Input should", "it must").rstrip(".")
    remedy = _SHAPES.get(problem["type"], remedy)
    shown = "" if isinstance(problem["input"], dict | list) else f" = {problem['input']!r:.60}"
    remedy += "" if remedy.endswith("?") else "."
    return f"{key}{shown}: {remedy}" if key else remedy


def _keys_at(model: type[pydantic.BaseModel], location: Iterable[Any]) -> Iterable[str]:
    for part in location:
        if field := model.model_fields.get(part):
            model = next(_models_in(field.annotation), model)
    return [field.alias or name for name, field in model.model_fields.items()]


def _models_in(hint: Any) -> typing.Iterator[type[pydantic.BaseModel]]:
    if isinstance(hint, type) and issubclass(hint, pydantic.BaseModel):
        yield hint
    for argument in typing.get_args(hint):
        yield from _models_in(argument)


def merged(base: Mapping[str, Any], changes: Mapping[str, Any]) -> dict[str, Any]:
    """`base` with `changes` laid over it, table by table."""
    result = dict(base)
    for key, value in changes.items():
        both_tables = isinstance(value, Mapping) and isinstance(result.get(key), Mapping)
        result[key] = merged(result[key], value) if both_tables else value
    return result


def dotted(changes: Mapping[str, Any], prefix: str = "") -> dict[str, Any]:
    """TOML turns `patches.0.road = "ice"` into tables within tables."""
    flat: dict[str, Any] = {}
    for key, value in changes.items():
        flat |= dotted(value, f"{prefix}{key}.") if isinstance(value, Mapping) else {prefix + key: value}
    return flat
