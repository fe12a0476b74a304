"""The signal map: which signal of a DBC carries which quantity, and how each message is sent."""

import functools
from pathlib import Path
from typing import Annotated, Any, Literal, Self

from pydantic import BeforeValidator, Field, field_validator, model_validator

from hil.quantities import COMMANDS, GROUND_TRUTH, SENSORS, WHEELS
from hil.settings import MAX_TOML_BYTES, AnyCase, Settings, Value, read_bytes, read_toml, suggest, validate

MAX_PERIOD_MS = 100_000
SENDABLE = SENSORS | GROUND_TRUTH
_BRAKE_MODES = [
    ("brake_pressure",),
    ("brake_pressure_limit",),
    ("brake_torque",),
    ("inlet_valve", "outlet_valve"),
]
_CHECKSUM_KEYS = {
    "e2e1": {"data_id", "data_id_mode"},
    "e2e2": {"data_id"},
    "e2e5": {"data_id"},
    "e2e11": {"data_id", "data_id_mode"},
    "crc": {"polynomial", "initial", "final_xor", "reflected", "prefix", "suffix"},
    "sum": {"initial", "final_xor"},
    "xor": {"initial"},
    "custom": set(),
}

OneOrMore = BeforeValidator(lambda given: given if isinstance(given, list | tuple) else [given])
Names = Annotated[tuple[str, ...], OneOrMore]
Byte = Annotated[int, Field(ge=0, le=0xFF)]
Word = Annotated[int, Field(ge=0, lt=2**32)]


class Link(Settings):
    """signal = gain × quantity + offset, both in `unit`"""

    signal: str
    unit: str | None = None
    gain: float = 1.0
    offset: float = 0.0
    sign: str | None = None
    sign_values: tuple[Byte, Byte] = (0, 1)
    fault_codes: tuple[int, ...] | None = None
    modulus: int | None = Field(default=None, ge=2)  # of a pulse counter
    quality: str | None = None  # a signal that says whether the sensor is sound
    quality_values: tuple[Value, Value] | None = None  # what it says: if so, and if not

    @model_validator(mode="before")
    @classmethod
    def _from_name(cls, given: Any) -> Any:
        return {"signal": given} if isinstance(given, str) else given

    @field_validator("signal")
    @classmethod
    def _has_message(cls, signal: str) -> str:
        if signal.count(".") != 1:
            raise ValueError("write it as MESSAGE.SIGNAL")
        return signal

    @model_validator(mode="after")
    def _has_quality_values(self) -> Self:
        if (self.quality is None) != (self.quality_values is None):
            raise ValueError(
                'give quality with quality_values = [SOUND, FAULTY], such as ["OK", "Error"] or [1, 0]'
            )
        return self

    @field_validator("gain")
    @classmethod
    def _is_invertible(cls, gain: float) -> float:
        if abs(gain) < 1e-12:
            raise ValueError("it must not be 0; give a constant in the message's values instead")
        return gain


class ChecksumSettings(Settings):
    signal: Names = Field(min_length=1)
    kind: Annotated[Literal["e2e1", "e2e2", "e2e5", "e2e11", "crc", "sum", "xor", "custom"], AnyCase]
    data_id: Annotated[tuple[Annotated[int, Field(ge=0, le=0xFFFF)], ...], OneOrMore] = ()
    data_id_mode: Annotated[Literal["both", "alternating", "low", "nibble"], AnyCase] = "both"
    polynomial: Word = 0
    initial: Word = 0
    final_xor: Word = 0
    reflected: bool = False
    prefix: tuple[Byte, ...] = Field(default=(), max_length=16)
    suffix: tuple[Byte, ...] = Field(default=(), max_length=16)

    @model_validator(mode="after")
    def _suits_its_kind(self) -> Self:
        keys = _CHECKSUM_KEYS[self.kind]
        if unused := self.model_fields_set - keys - {"signal", "kind"}:
            raise ValueError(f"{min(unused)} has no meaning for kind {self.kind}. Remove it")
        if missing := keys & {"data_id", "polynomial"} - self.model_fields_set:
            raise ValueError(f"kind {self.kind} needs {min(missing)}. Add it")
        if self.kind == "e2e2":
            if len(self.data_id) not in (1, 16) or max(self.data_id) > 0xFF:
                raise ValueError("data_id must be a list of 16 bytes, or one byte that stands for all")
        elif len(self.data_id) != ("data_id" in keys):
            raise ValueError("data_id must be one number")
        return self


class MessageSettings(Settings):
    period_ms: int | None = Field(default=None, ge=1, le=MAX_PERIOD_MS)
    phase_ms: int | None = Field(default=None, ge=0, le=MAX_PERIOD_MS)
    fd: bool | None = None
    bitrate_switch: bool | None = None
    values: dict[str, Any] = Field(default_factory=dict)
    counter: Names = ()
    counter_max: int | None = Field(default=None, ge=1)
    checksum: ChecksumSettings | None = None


class SignalMap(Settings):
    version: Literal[1] = 1
    dbc: str | None = None
    rest_bus: Names = ()
    from_ecu: Names = ()  # its further messages
    send: dict[str, Annotated[tuple[Link, ...], OneOrMore]] = Field(default_factory=dict)
    receive: dict[str, Link] = Field(default_factory=dict)
    messages: dict[str, MessageSettings] = Field(default_factory=dict)

    __hash__ = object.__hash__  # one object for each content of a file

    @model_validator(mode="after")
    def _names_quantities(self) -> Self:
        for table, given, known, other in (
            ("send", self.send, SENDABLE, COMMANDS),
            ("receive", self.receive, COMMANDS, SENSORS),
        ):
            for name in given:
                if name not in known:
                    remedy = "It travels the other way: move it." if name in other else suggest(name, known)
                    raise ValueError(f"{table}.{name} is nothing that the bench can {table}. {remedy}")
        if not (any(self.send.values()) or self.receive or self.rest_bus):
            raise ValueError("it maps nothing. Add a [send] table; `hil check --dbc FILE` drafts one")
        return self

    @model_validator(mode="after")
    def _has_one_mode_for_each_wheel(self) -> Self:
        for wheel in WHEELS:
            modes = [
                [f"{stem}_{wheel}" for stem in mode if f"{stem}_{wheel}" in self.receive]
                for mode in _BRAKE_MODES
            ]
            if len(used := [names[0] for names in modes if names]) > 1:
                raise ValueError(f"receive.{used[0]} and receive.{used[1]} command the same brake. Keep one")
        return self


def read_map(path: Path) -> SignalMap:
    return _validated(path, read_bytes(path, MAX_TOML_BYTES))


@functools.lru_cache(maxsize=16)
def _validated(path: Path, _content: bytes) -> SignalMap:
    return validate(SignalMap, read_toml(path), path)
