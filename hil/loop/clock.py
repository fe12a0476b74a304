"""What drives the tick: the interface of a clock, and the one that runs as fast as it can."""

from dataclasses import dataclass, field
from typing import Any, Protocol

from hil.bus.layout import Layout
from hil.ecu.node import Node
from hil.loop.host import stop_requests
from hil.loop.lockstep import run_ticks
from hil.loop.tick import RUNNING, Bench
from hil.results.recording import FLUSH_TICKS, Recording

INTERRUPTED = "The run was interrupted"


@dataclass
class Driven:
    """What a clock has to say about a run."""

    invalidities: list[str] = field(default_factory=list)
    host: dict[str, Any] = field(default_factory=dict)
    counters: dict[str, int] = field(default_factory=dict)
    interrupted: bool = False


class Clock(Protocol):
    @property
    def recording(self) -> type[Recording]: ...

    def prepare(self, node: Node, layout: Layout, last: bool) -> None:
        """Refuses a run, if it must, before that has a folder. After the `last`, the bus is closed."""

    def drive(self, bench: Bench, node: Node, layout: Layout, recording: Recording) -> Driven: ...

    def close(self) -> None: ...


class Lockstep:
    recording = Recording

    def prepare(self, node: Node, layout: Layout, last: bool) -> None:
        pass

    def drive(self, bench: Bench, node: Node, layout: Layout, recording: Recording) -> Driven:
        with stop_requests() as stops:  # a KeyboardInterrupt would land inside a Python controller
            while run_ticks(bench, node, recording.tape, FLUSH_TICKS) == RUNNING and not recording.failure:
                recording.flush()
                if stops:
                    break
        if stops:
            return Driven([f"{INTERRUPTED}."], interrupted=True)
        return Driven()

    def close(self) -> None:
        pass
