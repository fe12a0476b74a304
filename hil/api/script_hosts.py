"""Where the bench runs while a script does: in the script's own calls, or beside it on the wall clock."""

import contextlib
import logging
import multiprocessing
import os
import threading
import time
from collections.abc import Callable
from multiprocessing.connection import Connection
from pathlib import Path
from typing import Any

from hil.api.result import Result
from hil.api.rig_core import Attempt, Order, RigCore
from hil.api.workers import FRESH_PROCESS
from hil.ecu.exit_guard import exit_is_invalid
from hil.errors import HilError
from hil.quantities import TICK_S
from hil.realtime.wall_clock import INTERRUPTED, Driven
from hil.recording.recording import FLUSH_TICKS
from hil.scenarios.script import Script
from hil.sim.actions import SCRIPT_RAISED
from hil.sim.lockstep import NO_ROWS, run_ticks
from hil.sim.tick import PAUSED, RUNNING
from hil.system import leave_the_terminal

LONGEST_SLEEP_TICKS = 50
_FINISH, _CHECK, _BEGIN = "finish", "check", "begin"


class InLockstep:
    """Time moves only in `pass_time`."""

    def __init__(self, attempt: Attempt) -> None:
        assert attempt.script
        self._attempt, self._script, self._lock = attempt, attempt.script, threading.RLock()
        self._unflushed_ticks = 0
        self._end: tuple[int, bool, int] | None = None
        self._recording = contextlib.ExitStack()
        self._recording.enter_context(attempt.recording)

    def call(self, request: str, *arguments: Any) -> Any:
        with self._lock:
            return getattr(self._script, request)(*arguments)

    def pass_time(self, ticks: int, is_watching: bool = False) -> None:
        """At most so many ticks. It stops by itself where a condition comes true."""
        (setup, recording, *_), ticks = self._attempt, min(ticks, FLUSH_TICKS - self._unflushed_ticks)
        with self._lock, exit_is_invalid():
            if self._script.is_over:
                return self._linger()
            if run_ticks(setup.sim, setup.node, recording.buffer, ticks, NO_ROWS) == PAUSED:
                setup.sim.status = RUNNING
            self._unflushed_ticks = (self._unflushed_ticks + ticks) % FLUSH_TICKS
            if not self._unflushed_ticks:
                recording.flush()
            self._script.is_over = setup.sim.status != RUNNING or bool(recording.failure)
        return None

    def _linger(self) -> None:
        """A tick beyond the end, as one of the lead-in, so that it is not recorded."""
        sim, node = self._attempt.setup.sim, self._attempt.setup.node
        self._end = self._end or (sim.status, sim.started, sim.tick)
        sim.status, sim.started, sim.script.holds_start = RUNNING, False, True
        self._script.lingers = run_ticks(sim, node, NO_ROWS, 1, NO_ROWS) == RUNNING

    def end(self) -> None:
        self._script.is_over = True

    def finish(self) -> Result:
        if self._end:
            sim = self._attempt.setup.sim
            sim.status, sim.started, sim.tick = self._end
        self._recording.close()
        return self._attempt.finish(Driven())


class Beside:
    """A thread, or a process that the script's own work cannot hold up. Each request takes up to a tick."""

    def __init__(self, pipe: Connection, runner: Any) -> None:
        self._pipe, self._runner, self._lock = pipe, runner, threading.Lock()
        self._replies_owed = 0  # Ctrl-C may come between a request and its reply

    @classmethod
    def thread(cls, begin: Callable[[Order], Attempt]) -> "Beside":
        pipe, its_end = multiprocessing.Pipe()
        runner = threading.Thread(target=_serve, args=(its_end, begin, None), name="hil bench", daemon=True)
        runner.start()
        return cls(pipe, runner)

    @classmethod
    def process(cls, new_rig: Callable[[], RigCore]) -> "Beside":
        pipe, its_end = multiprocessing.Pipe()
        with its_end:
            (runner := FRESH_PROCESS(target=_main, args=(its_end, new_rig), daemon=True)).start()
        return cls(pipe, runner)

    @property
    def is_alive(self) -> bool:
        return self._runner.is_alive()

    def warm_up(self, order: Order) -> None:
        self.call(_CHECK, order, Path.cwd())

    def begin(self, order: Order) -> "Beside":
        try:
            self.call(_BEGIN, order, Path.cwd())
        except KeyboardInterrupt:  # the run may have begun, and has no script now
            self.close()
            raise
        return self

    def call(self, request: str, *arguments: Any) -> Any:
        with self._lock:
            try:
                self._pipe.send((request, arguments))
                self._replies_owed += 1
                while self._replies_owed:
                    reply = self._pipe.recv()
                    self._replies_owed -= 1
            except (OSError, EOFError):
                raise HilError("The bench's process has ended. `hil report` recovers its record.") from None
        if isinstance(reply, Exception):
            raise reply
        return reply

    def pass_time(self, ticks: int, is_watching: bool = False) -> None:
        """Never more than so many. Other threads get their turn at the pipe meanwhile."""
        time.sleep(TICK_S * (0.2 if is_watching else min(max(0.2, ticks - 2), LONGEST_SLEEP_TICKS)))

    def end(self) -> None:
        while not self.call("progress").is_over:
            self.pass_time(1)

    def finish(self) -> Result:
        self.call("leave")
        try:
            return self.call(_FINISH)
        finally:
            if isinstance(self._runner, threading.Thread):
                self.close()

    def close(self) -> None:
        self._pipe.close()
        self._runner.join()


def _main(pipe: Connection, new_rig: Callable[[], RigCore]) -> None:
    leave_the_terminal()  # Ctrl-C is for the script
    logging.getLogger("hil").setLevel(logging.ERROR)  # the script's process has already warned
    with new_rig() as rig:
        _serve(pipe, rig.begin, rig.check)


def _serve(pipe: Connection, begin: Callable[[Order], Attempt], check: Callable[..., object] | None) -> None:
    with pipe, contextlib.suppress(EOFError, OSError):  # the script's end is closed
        reply: object = None
        while True:
            request, arguments = pipe.recv()
            if request in (_CHECK, _BEGIN):  # any other is for a run that failed, and gets its error again
                try:
                    order, folder = arguments
                    if check:
                        os.chdir(folder)
                    if check and request == _CHECK:
                        check(order.source)
                    reply = _run(begin(order), pipe) if request == _BEGIN else None
                except Exception as error:
                    reply = error
            pipe.send(reply)


def _run(attempt: Attempt, pipe: Connection) -> Result:
    """However the script's process ends, the ECU is parked and the record is kept."""
    assert attempt.script
    caller = _Caller(attempt.script, pipe)
    with attempt.recording, exit_is_invalid():
        caller.reply(None)
        driven = attempt.drive(caller)
    attempt.script.is_over, attempt.script.lingers = True, False
    while not caller.has_finished:
        caller.take_request()
    return attempt.finish(driven)


class _Caller:
    def __init__(self, script: Script, pipe: Connection) -> None:
        self._script, self._pipe = script, pipe
        self.has_finished = False

    def answer(self, is_over: bool) -> bool:
        script = self._script
        script.is_over = is_over
        if (script.lingers or not is_over) and not self.has_finished and self._pipe.poll():
            self.take_request()
        return script.lingers if is_over else script.cause is None

    def take_request(self) -> None:
        try:
            request, arguments = self._pipe.recv()
        except (EOFError, OSError):
            self._script.abort(SCRIPT_RAISED, f"{INTERRUPTED}: the script's process has ended.")
            self._script.leave()
            request = _FINISH
        if request == _FINISH:
            self.has_finished = True
            return
        try:
            self.reply(getattr(self._script, request)(*arguments))
        except Exception as error:
            self.reply(error)

    def reply(self, answer: object) -> None:
        with contextlib.suppress(OSError):  # the next read notices that the script has gone
            self._pipe.send(answer)
