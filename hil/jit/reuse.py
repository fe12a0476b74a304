"""Parts kept from one run for the next. Resetting a part's memory costs far less than building it."""

from collections.abc import Callable
from typing import Any, NamedTuple, ParamSpec, TypeVar

from hil.jit.structs import Struct, Table

Arguments = ParamSpec("Arguments")
Part = TypeVar("Part")


class _Kept(NamedTuple):
    arguments: Any
    part: Any
    images: list[tuple[memoryview, bytes]]


class PartCache:
    """Calls `build`, or hands out its last part again, as it was when new, while the arguments stay the same.

    So it serves one run at a time. All that `build` depends on must be in its arguments.
    """

    def __init__(self) -> None:
        self._kept: dict[Any, _Kept] = {}

    def __call__(
        self, build: Callable[Arguments, Part], /, *arguments: Arguments.args, **named: Arguments.kwargs
    ) -> Part:
        kept = self._kept.get(build)
        if kept is None or kept.arguments != (arguments, named):
            part = build(*arguments, **named)
            images = [(memory, bytes(memory)) for memory in _memories(part)]
            self._kept[build] = _Kept((arguments, named), part, images)
            return part
        for memory, image in kept.images:
            memory[:] = image
        return kept.part


def _memories(whole: Any) -> list[memoryview]:
    memories, pending = [], [whole]
    for part in pending:  # it grows on the way
        if isinstance(part, Struct):
            memories.append(part._floats.cast("B"))
            pending += part._references.values()
        elif isinstance(part, Table) and len(part) and part.holds_state:
            memories.append(part.array.view("B").data)
            pending += part._structs.values()
        elif isinstance(part, tuple):
            pending += part
    return memories
