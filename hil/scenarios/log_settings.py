"""A scenario's `[log]` table: which part of a bus log is played."""

from collections.abc import Mapping
from typing import Annotated, Any

from pydantic import BeforeValidator, Field, StrictInt, StrictStr, field_serializer, field_validator

from hil.settings import Settings

Ids = Annotated[
    tuple[Annotated[StrictInt, Field(ge=0, lt=2**29)] | StrictStr, ...],
    BeforeValidator(lambda given: given if isinstance(given, list | tuple) else [given]),
    Field(max_length=2000),
]


class LogSettings(Settings):
    from_s: float = Field(0, ge=0)  # after the log's first frame
    channels: tuple[tuple[str, str], ...] = ()  # a bus of the map, and its channel in the log
    leave_out: Ids = ()  # ids, and names of messages
    play: Ids = ()  # though they would be left out

    @field_validator("channels", mode="before")
    @classmethod
    def _as_pairs(cls, given: Any) -> Any:
        if not isinstance(given, Mapping):
            raise ValueError('give each bus its channel, such as { main = "can0" }')
        return [(bus, str(channel)) for bus, channel in given.items()]

    @field_serializer("channels")
    def _as_table(self, pairs: tuple[tuple[str, str], ...]) -> dict[str, str]:
        return dict(pairs)
