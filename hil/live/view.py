"""The run's side of the live view: it starts the server, and ties each run to the shared memory."""

import contextlib
import json
import math
import mmap
import os
import secrets
import sys
import tempfile
import threading
import time
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any, BinaryIO, Self, TypeVar

import numpy as np
from numpy.typing import NDArray

from hil import reports
from hil.bus.message import Message
from hil.channels import MAX_FURTHER_CHANNELS
from hil.errors import HilError
from hil.jit import Struct, Table
from hil.live.description import MESSAGE_FIELDS, describe, faults_of, messages_shown
from hil.live.feed import FeedJob, Fields
from hil.live.outcome import conclusion, outcome
from hil.live.shared_memory import TAIL_BYTES, SharedMemory
from hil.realtime.wall_clock import INTERRUPTED, Driven
from hil.recording.recording import RING_FRAMES, RING_ROWS, RealTimeRecording, Recording
from hil.recording.sidecar import nameless_file, start_sidecar
from hil.recording.summary import Summary
from hil.reports.page import script_path
from hil.scenarios.action_file import HAND_INPUTS
from hil.scenarios.actions import controls_of, fit_inbox
from hil.scenarios.build import Setup
from hil.scenarios.scenario import Scenario
from hil.sim.actions import END
from hil.sim.faults import Injector
from hil.sim.inbox import LiveLink
from hil.sim.ring_buffer import BufferShape, Overrun
from hil.sim.watchdog import Watchdog

Item = TypeVar("Item", bound=Struct)
PATIENCE_S = 30  # with the server, which is the last to get a CPU on a busy host
# Memory is taken only where a run's buffer lies.
_LARGEST_BUFFER = BufferShape(range(2 * MAX_FURTHER_CHANNELS), RING_ROWS, RING_FRAMES)


def _print_address(address: str) -> None:
    print(f"Live view: {address}\nOpen it in a browser, and press Start.", file=sys.stderr, flush=True)


class LiveView:
    """Serves from its first run on. `announce` is given the page's address.

    Once the server has the verdict it outlives the `with` block, so that nothing here waits for a browser.
    """

    def __init__(self, announce: Callable[[str], object] | None) -> None:
        self._announce, self._token = announce or _print_address, secrets.token_urlsafe(16)
        self._told, self._has_concluded = 0, False

    def __enter__(self) -> Self:
        self._file = nameless_file(_LARGEST_BUFFER.size_bytes + TAIL_BYTES)
        self.shared = SharedMemory(mmap.mmap(self._file.fileno(), 0))
        folders = {"plotly": script_path().parent, "style": Path(reports.__file__).with_name("templates")}
        greeting = {"token": self._token} | {name: str(folder) for name, folder in folders.items()}
        self._errors = tempfile.TemporaryFile()  # whoever reads our own stderr would wait for its end
        self._server = start_sidecar("hil.live.server", greeting, self._file, self._errors)
        return self

    def __exit__(self, *_: object) -> None:
        assert self._server.stdin
        self._file.close()
        self._server.stdin.close()
        if self._has_concluded:
            threading.Thread(target=self._server.wait, daemon=True).start()
        else:
            self._wait(lambda: False, PATIENCE_S)
        with self._errors as errors:
            errors.seek(0)
            sys.stderr.write(errors.read().decode(errors="replace"))

    def memory(self) -> BinaryIO:
        """For the ring buffer of the next run."""
        self.shared.clear()
        return os.fdopen(os.dup(self._file.fileno()), "r+b")

    def show(self, setup: Setup, summary: Summary, recording: Recording) -> None:
        """The first run waits here until the user presses Start, and leaves no folder if they never do."""
        assert isinstance(recording, RealTimeRecording)
        sim, scenario, layout = setup.sim, setup.scenario, setup.layout
        if not sim.has_inbox:
            fit_inbox(sim, scenario, layout)
        inbox, shown, shared = sim.inbox, messages_shown(layout), self.shared
        controls = controls_of(scenario, layout)
        self._actions = recording.folder / HAND_INPUTS, controls
        inbox.wanted = Table(float, shared.wanted[: len(controls)])
        inbox.link, inbox.is_live = _link(shared, shown), True
        # The tick keeps these up to date anyway, so showing them costs it nothing.
        (sim.watchdog,) = _moved(Watchdog, [sim.watchdog], shared.watchdog)
        sim.faults = _moved(Injector, list(sim.faults), shared.faults)
        inbox.switches = Table(Injector, sim.faults.array[len(scenario.faults) :])
        job = FeedJob(
            channels=recording.channels,
            shape=recording.shape,
            actions_path=str(self._actions[0].absolute()),
            counts=_fields(Message, MESSAGE_FIELDS),
            readiness=_fields(Watchdog, ["ready_ticks"]),
            fault_starts=_fields(Injector, ["started_s"]),
            faults=faults_of(setup, controls),
            page=describe(setup, controls, summary, recording.channels),
        )
        try:
            self._wait(lambda: shared.server.port, PATIENCE_S)
            self._hand_over({"run": job})
            if not shared.server.started and self._server.poll() is None:
                self._announce(f"http://127.0.0.1:{shared.server.port}/{self._token}/")
                self._wait(lambda: shared.server.started, math.inf)
            if not shared.server.started:
                raise HilError("The live view's server ended before the run began. Run it again.")
        except BaseException:
            recording.discard()
            raise

    def end_run(self, driven: Driven, scenario: Scenario) -> None:
        """Takes the file of actions back from the server, and notes how the user ended the run."""
        self._hand_over({"ended": True})
        try:
            self.shared.save_actions(*self._actions)
        except (OSError, Overrun):
            driven.invalidities.append("The hand inputs could not all be saved. Check the disk.")
        if scenario.manual and not scenario.hand_inputs:  # Ctrl-C is one of its two ends
            driven.invalidities = [
                cause for cause in driven.invalidities if not cause.startswith(INTERRUPTED)
            ]
        elif not scenario.hand_inputs and self.shared.wanted[END] > 0:
            driven.interrupted = True  # so that a series ends too

    def add_to_series(self, summary: Summary, folder: Path, series: Path) -> None:
        self._tell({"outcome": outcome(summary, folder, series), "root": str(series.absolute())})

    def conclude(self, summary: Summary, folder: Path, rig_flags: Sequence[str] | None) -> None:
        self._tell({"result": conclusion(summary, folder, rig_flags), "root": str(folder.absolute())})
        self._has_concluded = True

    def _hand_over(self, news: dict[str, Any]) -> None:
        self._tell(news)
        self._wait(lambda: self.shared.server.handled == self._told, PATIENCE_S)

    def _tell(self, news: dict[str, Any]) -> None:
        assert self._server.stdin
        self._told += 1
        with contextlib.suppress(OSError):  # a run outlives its viewer
            unsent = memoryview(json.dumps(news).encode() + b"\n")
            while unsent:
                unsent = unsent[self._server.stdin.write(unsent) :]

    def _wait(self, has_happened: Callable[[], object], timeout_s: float) -> None:
        deadline_s = time.monotonic() + timeout_s
        while not has_happened() and self._server.poll() is None:
            if time.monotonic() > deadline_s:
                self._server.kill()
            time.sleep(0.01)


def _table(kind: type[Item], length: int, memory: NDArray[np.uint8]) -> Table[Item]:
    return Table(kind, memory[: length * kind.dtype.itemsize].view(kind.dtype))


def _moved(kind: type[Item], structs: Sequence[Item], memory: NDArray[np.uint8]) -> Table[Item]:
    table = _table(kind, len(structs), memory)
    for index, struct in enumerate(structs):
        table[index] = struct
    return table


def _fields(kind: type[Struct], names: Sequence[str]) -> Fields:
    return Fields(kind.dtype.itemsize // 8, [kind.dtype.fields[name][1] // 8 for name in names])  # type: ignore[index]


def _link(shared: SharedMemory, messages: Sequence[int]) -> LiveLink:
    return LiveLink(
        pulse=shared.pulse,
        shown=Table.of(int, messages),
        messages=_table(Message, len(messages), shared.messages),
        log=shared.log,
        row=Table(float, len(shared.log.columns)),
    )
