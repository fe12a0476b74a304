"""The signal map: which signal of a DBC carries which quantity, and how each message is sent."""

import functools
import re
from pathlib import Path
from typing import Annotated, Any, Literal, Self

from pydantic import BeforeValidator, Field, PositiveInt, field_validator, model_validator

from hil.bus.bus_settings import BusSettings
from hil.quantities import COMMANDS, GROUND_TRUTH, SENSORS, WHEELS
from hil.settings import MAX_TOML_BYTES, AnyCase, Settings, Value, read_bytes, read_toml, suggest, validate

MAX_PERIOD_MS = 100_000
MAX_BUSES = 16
MAIN_BUS = "main"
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
    range: tuple[float, float] | None = None  # what the signal must hold, if not the ordinary range
    modulus: int | None = Field(default=None, ge=2)  # of a pulse counter
    quality: str | None = None  # a signal that says whether the sensor is sound
    quality_values: tuple[Value, Value] | None = None  # what it says: if so, and if not
    optional: bool = False  # left out where its message lacks the signal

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
    source_address: Byte | None = None  # of J1939
    destination_address: Byte | None = None
    values: dict[str, Any] = Field(default_factory=dict)
    counter: Names = ()
    counter_max: int | None = Field(default=None, ge=1)
    checksum: ChecksumSettings | None = None


class BusMap(Settings):
    """One bus: its database, its adapter, and what travels on it."""

    dbc: str | None = None
    network: str | None = None  # one of the buses that an ARXML or a KCD describes
    interface: str | None = None
    channel: str | int | None = None
    bitrate: PositiveInt | None = None
    data_bitrate: PositiveInt | None = None
    options: dict[str, bool | int | float | str] = Field(default_factory=dict)  # of python-can
    rest_bus: Names = ()
    from_ecu: Names = ()  # its further messages
    send: dict[str, Annotated[tuple[Link, ...], OneOrMore]] = Field(default_factory=dict)
    receive: dict[str, Link] = Field(default_factory=dict)
    messages: dict[str, MessageSettings] = Field(default_factory=dict)

    __hash__ = object.__hash__  # one object for each content of a file

    @property
    def adapter(self) -> dict[str, Any]:
        """The fields of its `BusSettings`."""
        rate = {"data_bitrate": self.data_bitrate} if self.data_bitrate else {}
        return self.model_dump(include={"interface", "channel", "bitrate"}) | {"options": self.options | rate}

    @property
    def sends_or_receives(self) -> bool:
        return bool(any(self.send.values()) or self.receive or self.rest_bus)

    @model_validator(mode="after")
    def _names_quantities(self) -> Self:
        for table, given, known, other in (
            ("send", self.send, SENDABLE, COMMANDS),
            ("receive", self.receive, COMMANDS, SENSORS),
        ):
            for name in given:
                if name not in known:
                    remedy = (
                        "It is sent in the other direction: move it."
                        if name in other
                        else suggest(name, known)
                    )
                    raise ValueError(f"{table}.{name} is not a quantity that the bench can {table}. {remedy}")
        return self


class SignalMap(BusMap):
    """Its own keys are those of the bus `main`."""

    version: Literal[1] = 1
    buses: dict[str, BusMap] = Field(default_factory=dict)

    __hash__ = object.__hash__

    @property
    def by_bus(self) -> dict[str, BusMap]:
        """In the order of their numbers."""
        return {MAIN_BUS: self, **self.buses} if self._has_main_bus else self.buses

    @property
    def _has_main_bus(self) -> bool:
        return not self.buses or bool(self.model_fields_set - {"version", "dbc", "buses"})

    def place_of(self, bus: str) -> str:
        """What stands in front of that bus's keys."""
        return f"buses.{bus}." if bus in self.buses else ""

    @model_validator(mode="after")
    def _names_its_buses(self) -> Self:
        if len(self.by_bus) > MAX_BUSES:
            raise ValueError(f"it has more than the limit of {MAX_BUSES} buses")
        if self._has_main_bus and self.buses and not (self.sends_or_receives or self.from_ecu):
            key = min(self.model_fields_set - {"version", "dbc", "buses"})
            raise ValueError(f"{key} stands outside every bus. Move it into a [buses.NAME] table")
        taken = {*SENDABLE, *COMMANDS, *([MAIN_BUS] if self._has_main_bus else [])}
        for name in self.buses:
            if not re.fullmatch(r"[A-Za-z]\w{0,39}", name, re.ASCII):
                raise ValueError(
                    f"buses.{name:.40}: name it with up to 40 letters, digits and _, a letter first"
                )
            if name.lower() in taken:
                raise ValueError(f"buses.{name}: another bus or a quantity has that name. Rename it")
            taken.add(name.lower())
        return self

    @model_validator(mode="after")
    def _has_one_command_for_each_thing(self) -> Self:
        if not any(bus.sends_or_receives for bus in self.by_bus.values()):
            raise ValueError("it maps nothing. Add a [send] table; `hil check --dbc FILE` drafts one")
        keys: dict[str, str] = {}
        for bus, own in self.by_bus.items():
            for name in own.receive:
                if keys.setdefault(name, key := f"{self.place_of(bus)}receive.{name}") != key:
                    raise ValueError(f"{keys[name]} and {key} are the same command. Keep one")
        for wheel in WHEELS:
            modes = [
                [keys[name] for stem in mode if (name := f"{stem}_{wheel}") in keys] for mode in _BRAKE_MODES
            ]
            if len(used := [names[0] for names in modes if names]) > 1:
                raise ValueError(f"{used[0]} and {used[1]} command the same brake. Keep one")
        return self


def read_map(path: Path) -> SignalMap:
    return _validated(path, read_bytes(path, MAX_TOML_BYTES))


@functools.lru_cache(maxsize=16)
def _validated(path: Path, _content: bytes) -> SignalMap:
    settings = validate(SignalMap, read_toml(path), path)
    for name, bus in settings.by_bus.items():
        validate(BusSettings, bus.adapter, f"{path}: bus {name}")
    return settings
