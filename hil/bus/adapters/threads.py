"""Threads that do a driver's waiting, so that the bench never does."""

import collections
import concurrent.futures
import os
import queue
import sys
import threading
from collections.abc import Callable
from typing import Any, Generic, TypeVar

import can

from hil.errors import INVALID_STATUS

Item = TypeVar("Item")
WRITER_ITEMS = 24  # more than a tick sends, and too few to go stale
READ_WAIT_S = 0.05
LOOK_S, STUCK_LOOKS = 1.0, 3  # counted, so that a host that was suspended does not look like a stuck call


def within(limit_s: float, call: Callable[[], Item]) -> Item:
    """Raises TimeoutError if the call takes longer. It is then left behind, and cannot delay the exit."""
    future: concurrent.futures.Future[Item] = concurrent.futures.Future()

    def run() -> None:
        try:
            future.set_result(call())
        except BaseException as error:
            future.set_exception(error)

    (thread := threading.Thread(target=run, name="hil driver", daemon=True)).start()
    thread.join(limit_s)
    if not future.done():
        raise TimeoutError(f"its driver did not answer within {limit_s:g} s")
    return future.result()


class CallGuard:
    """For a driver that the loop calls directly, as a thread between them would add jitter.

    A call that is stuck cannot be left, not even by Ctrl-C. Closing the driver may free it. If that does
    not, only the end of the process does.
    """

    def __init__(self, name: str, close: Callable[[], object]) -> None:
        self._name, self._close = name, close
        self._calls, self._is_in_call = 0, False
        self._verdict = ""
        self._stopped = threading.Event()
        threading.Thread(target=self._watch, name="hil guard", daemon=True).start()

    def guarded(self, call: Callable[..., Item]) -> Callable[..., Item]:
        """From a stuck call on, each raises TimeoutError."""

        def make_call(*arguments: Any) -> Item:
            if not self._verdict:
                self._calls, self._is_in_call = self._calls + 1, True
                try:
                    result = call(*arguments)
                finally:
                    self._is_in_call = False
                if not self._verdict:
                    return result
            raise TimeoutError(self._verdict)

        return make_call

    def stop(self) -> None:
        self._stopped.set()

    def _watch(self) -> None:
        looks, calls = 0, 0
        while not self._stopped.wait(LOOK_S):
            looks, calls = (looks + 1 if self._is_in_call and calls == self._calls else 0), self._calls
            if looks == STUCK_LOOKS:
                self._verdict = f"its driver did not answer within {STUCK_LOOKS * LOOK_S:g} s"
                self._close()
            elif looks == 2 * STUCK_LOOKS:
                advice = "The run is invalid, and the ECU is not parked. Unplug the adapter and try again."
                print(f"hil: {self._name}: {self._verdict}. {advice}", file=sys.__stderr__, flush=True)
                os._exit(INVALID_STATUS)


class Reader:
    def __init__(self, recv: Callable[[float], can.Message | None]) -> None:
        self._waiting: collections.deque[can.Message | Exception] = collections.deque(maxlen=100_000)
        self._stopped = threading.Event()
        self._thread = threading.Thread(target=self._fill, args=(recv,), name="hil reader", daemon=True)
        self._thread.start()

    def _fill(self, recv: Callable[[float], can.Message | None]) -> None:
        while not self._stopped.is_set():
            try:
                if message := recv(READ_WAIT_S):
                    self._waiting.append(message)
            except Exception as error:
                self._waiting.append(error)
                self._stopped.wait(0.001)

    def read(self, _timeout_s: float) -> can.Message | None:
        item = self._waiting.popleft() if self._waiting else None
        if isinstance(item, Exception):
            raise item
        return item

    def stop(self, limit_s: float) -> None:
        self._stopped.set()
        self._thread.join(limit_s)


class Writer(Generic[Item]):
    def __init__(self, write: Callable[[Item], object]) -> None:
        self.errors: collections.deque[Exception] = collections.deque()  # one for each item that was lost
        self._waiting: queue.SimpleQueue[Item | None] = queue.SimpleQueue()
        self._abandoned = False
        self._thread = threading.Thread(target=self._empty, args=(write,), name="hil writer", daemon=True)
        self._thread.start()

    def _empty(self, write: Callable[[Item], object]) -> None:
        while (item := self._waiting.get()) is not None and not self._abandoned:
            try:
                write(item)
            except Exception as error:
                self.errors.append(error)

    def put(self, item: Item) -> None:
        if self._waiting.qsize() >= WRITER_ITEMS:
            raise BlockingIOError("the adapter takes no more")
        self._waiting.put(item)

    def stop(self, limit_s: float) -> None:
        """Anything that is not written by then is dropped."""
        self._waiting.put(None)
        self._thread.join(limit_s)
        self._abandoned = True
