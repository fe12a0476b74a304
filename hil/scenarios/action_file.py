"""The controls that a user works by hand or by script, and the file that keeps each action on them.

The page's commands and the file's lines have one form, and pass one check.
"""

import json
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import Any, NamedTuple

from hil.bus.frame import PACKED
from hil.errors import InputError
from hil.sim.actions import FRAME

HAND_INPUTS = "hand-inputs.jsonl"
STEPS_PER_S = 1000
MAX_TIME_S = 86_400
MAX_BYTES = 1_000_000_000  # a day of busy driving
_HEADER = '{"format_version": 1}\n'
_MAX_LINE = 1000

Taken = tuple[int, int, float]  # the step, the control's number and its value


class Control(NamedTuple):
    """A fault is named "KIND on TARGET". Its value is its amount, or 1 if it takes none, and 0 is off."""

    name: str
    low: float = 0
    high: float = 1
    choices: Sequence[str] = ()  # if its values have names


class ControlPanel(list[Control]):
    def __init__(self, controls: Iterable[Sequence[Any]]) -> None:
        super().__init__(Control(*control) for control in controls)
        self._numbers = {control.name: number for number, control in enumerate(self)}
        self.frames = bytearray()  # the raw frames of the actions; the value of such an action counts these

    def decode(self, name: object, value: object) -> tuple[int, float]:
        """The control's number and the value for the tick. Raises `ValueError`."""
        if not isinstance(name, str) or name not in self._numbers:
            raise ValueError(f"this run has no control {name!r:.80}")
        number = self._numbers[name]
        _, low, high, choices = self[number]
        if choices:
            if not isinstance(value, str) or value not in choices:
                raise ValueError(f"{name} must be one of {', '.join(choices)}")
            return number, float(choices.index(value))
        if not isinstance(value, int | float) or not low <= value <= high:
            raise ValueError(f"{name} must be from {low:g} to {high:g}")
        return number, float(value)

    def decode_frame(self, can_id: int, flags: int, length: int, data: str) -> tuple[int, float]:
        if not (0 <= can_id < 2**29 and 0 <= flags < 2**16 and 0 <= length <= 64):
            raise ValueError("that is no CAN frame")
        self.frames += PACKED.pack(0, can_id, flags, length, bytes.fromhex(data))
        return FRAME, len(self.frames) // PACKED.size - 1

    def encode(self, number: int, value: float) -> tuple[str, Any]:
        if number == FRAME:
            _, can_id, flags, length, data = PACKED.unpack_from(self.frames, int(value) * PACKED.size)
            return "frame", [can_id, flags, length, data[:length].hex()]
        control = self[number]
        return control.name, control.choices[int(value)] if control.choices else value


def append_actions(path: Path, controls: ControlPanel, actions: Iterable[Sequence[float]]) -> None:
    with path.open("a", encoding="utf-8") as file:
        file.write("" if file.tell() else _HEADER)
        for step, number, value in actions:
            name, shown = controls.encode(int(number), value)
            file.write(json.dumps({"time_s": step / STEPS_PER_S, "control": name, "value": shown}) + "\n")


def read_actions(path: Path, controls: ControlPanel) -> Iterator[Taken]:
    try:
        if path.stat().st_size > MAX_BYTES:
            raise InputError(f"{path}: larger than the limit of {MAX_BYTES / 1e6:g} MB for hand inputs.")
        with path.open(encoding="utf-8-sig", errors="replace") as file:
            lines = enumerate(iter(lambda: file.readline(_MAX_LINE), ""), 1)
            if next(lines, (1, ""))[1] != _HEADER:
                raise InputError(
                    f"{path}: its first line is not {_HEADER.strip()}. Name a run's {HAND_INPUTS}."
                )
            step = 0
            for number, line in lines:
                if line.strip():
                    yield (action := _parse(line, controls, step, f"{path}, line {number}"))
                    step = action[0]
    except OSError as error:
        raise InputError(f"{path}: {error.strerror}. The run cannot be repeated without it.") from error


def _parse(line: str, controls: ControlPanel, earliest_step: int, where: str) -> Taken:
    try:
        match json.loads(line):
            case {"time_s": int(time_s) | float(time_s), "control": name, "value": value}:
                if not earliest_step / STEPS_PER_S <= time_s <= MAX_TIME_S:
                    raise ValueError(f"time_s must be from {earliest_step / STEPS_PER_S:g} to {MAX_TIME_S}")
                match name, value:
                    case "frame", [int(can_id), int(flags), int(length), str(data)]:
                        return round(time_s * STEPS_PER_S), *controls.decode_frame(
                            can_id, flags, length, data
                        )
                return round(time_s * STEPS_PER_S), *controls.decode(name, value)
        raise ValueError("it needs time_s, control and value")
    except (ValueError, RecursionError) as error:
        raise InputError(f"{where}: {error}. Correct or remove that line.") from error
