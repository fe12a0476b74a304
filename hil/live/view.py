"""The run's side of the live view: it starts the server, and ties each run to the shared memory."""

import contextlib
import json
import math
import mmap
import os
import secrets
import subprocess
import sys
import time
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any, BinaryIO, Self

import numpy as np

from hil import results
from hil.bus.layout import Layout
from hil.bus.message import Message
from hil.errors import HilError
from hil.jit import Table
from hil.live.description import MESSAGE_FIELDS, conclusion, describe, messages_shown
from hil.live.desk import DESK_BYTES, HANDLED, PORT, STARTED, Desk
from hil.live.feed import Job
from hil.loop.clock import INTERRUPTED, Driven
from hil.loop.hand import Link, Pulse
from hil.loop.tick import Bench
from hil.quantities import CHANNELS
from hil.results.moves import END, HAND_INPUTS
from hil.results.page import script_path
from hil.results.recording import RING_FRAMES, RING_ROWS, RealTimeRecording, Recording
from hil.results.rings import Overrun
from hil.results.sidecar import nameless_file, start_sidecar
from hil.results.summary import Summary
from hil.results.tape import Ring, Tape, tape_layout
from hil.scenarios.by_hand import controls_of, fit_hand
from hil.scenarios.result import Result
from hil.scenarios.scenario import Scenario

START_TIMEOUT_S = 20
ANSWER_TIMEOUT_S = 5


def _print_address(address: str) -> None:
    print(f"Live view: {address}\nOpen it in a browser, and press Start.", file=sys.stderr, flush=True)


class LiveView:
    """Serves from its first run to the end of its `with` block. `announce` is given the page's address."""

    def __init__(self, announce: Callable[[str], object] | None) -> None:
        self._announce, self._token = announce or _print_address, secrets.token_urlsafe(16)
        self._told = 0

    def __enter__(self) -> Self:
        self._file = nameless_file(
            tape_layout(list(CHANNELS), RING_ROWS, RING_FRAMES).size_bytes + DESK_BYTES
        )
        self.desk = Desk(mmap.mmap(self._file.fileno(), 0))
        folders = {"plotly": script_path().parent, "style": Path(results.__file__).with_name("templates")}
        greeting = {"token": self._token} | {name: str(folder) for name, folder in folders.items()}
        self._server = start_sidecar("hil.live.server", greeting, self._file)
        return self

    def __exit__(self, *_: object) -> None:
        assert self._server.stdin
        self._file.close()
        self._server.stdin.close()
        try:
            self._server.wait(ANSWER_TIMEOUT_S)
        except subprocess.TimeoutExpired:
            self._end_server()

    def memory(self) -> BinaryIO:
        """For the tape of the next run."""
        self.desk.clear()
        return os.fdopen(os.dup(self._file.fileno()), "r+b")

    def show(
        self, bench: Bench, scenario: Scenario, layout: Layout, summary: Summary, recording: Recording
    ) -> None:
        """The first run waits here until the user presses Start, and leaves no folder if they never do."""
        assert isinstance(recording, RealTimeRecording)
        if not bench.by_hand:
            fit_hand(bench, scenario, layout)
        hand, shown, desk = bench.hand, messages_shown(layout), self.desk
        controls = controls_of(scenario, layout)
        self._moves = recording.folder / HAND_INPUTS, controls
        hand.wanted = Table(float, desk.wanted[: len(controls)])
        hand.link, hand.is_live = _link(desk, shown), True
        job = Job(
            layout=recording.layout,
            moves_path=str(self._moves[0].absolute()),
            message_bytes=Message.dtype.itemsize,
            count_words=[Message.dtype.fields[name][1] // 8 for name in MESSAGE_FIELDS],  # type: ignore[index]
            page=describe(scenario, layout, controls, summary, recording.layout.channels),
        )
        try:
            self._wait(lambda: desk.server[PORT], START_TIMEOUT_S)
            self._tell({"run": job})
            if not desk.server[STARTED] and self._server.poll() is None:
                self._announce(f"http://127.0.0.1:{desk.server[PORT]}/{self._token}/")
                self._wait(lambda: desk.server[STARTED], math.inf)
            if not desk.server[STARTED]:
                raise HilError("The live view's server ended before the run began. Run it again.")
        except BaseException:
            recording.discard()
            raise

    def end_run(self, driven: Driven, scenario: Scenario) -> None:
        """Takes the file of moves back from the server, and notes how the user ended the run."""
        self._tell({"ended": True})
        try:
            self.desk.save_moves(*self._moves)
        except (OSError, Overrun):
            driven.invalidities.append("The hand inputs could not all be saved. Check the disk.")
        if scenario.manual and not scenario.hand_inputs:  # Ctrl-C is one of its two ends
            driven.invalidities = [
                cause for cause in driven.invalidities if not cause.startswith(INTERRUPTED)
            ]
        elif not scenario.hand_inputs and self.desk.wanted[END] > 0:
            driven.interrupted = True  # so that a series ends too

    def conclude(self, result: Result) -> None:
        self._tell(conclusion(result))

    def _tell(self, news: dict[str, Any]) -> None:
        assert self._server.stdin
        self._told += 1
        with contextlib.suppress(OSError):  # a run outlives its viewer
            unsent = memoryview(json.dumps(news).encode() + b"\n")
            while unsent:
                unsent = unsent[self._server.stdin.write(unsent) :]
        self._wait(lambda: self.desk.server[HANDLED] == self._told, ANSWER_TIMEOUT_S)

    def _wait(self, has_happened: Callable[[], object], timeout_s: float) -> None:
        deadline_s = time.monotonic() + timeout_s
        while not has_happened() and self._server.poll() is None:
            if time.monotonic() > deadline_s:
                self._end_server()
            time.sleep(0.01)

    def _end_server(self) -> None:
        self._server.kill()
        self._server.wait()


def _link(desk: Desk, messages: Sequence[int]) -> Link:
    width = desk.log.items.shape[1]
    return Link(
        pulse=Pulse(desk.pulse),
        shown=Table.of(int, messages),
        messages=Table(Message, desk.messages[: len(messages) * Message.dtype.itemsize].view(Message.dtype)),
        log=Tape(
            row_ring=Ring(desk.log.state),
            columns=Table(np.int64, np.arange(width, dtype=np.int64)),
            rows=Table(float, desk.log.items),
            shared=True,
        ),
        row=Table(float, width),
    )
