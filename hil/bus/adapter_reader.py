"""Keeps a driver that waits in every empty read off the paced loop."""

import collections
import contextlib
import threading
import time

import can

SLOW_READ_S = 0.0004


def reads_block(bus: can.BusABC) -> bool:
    """Whether the driver waits in an empty read although it is told not to, as gs_usb does."""
    waits_s = []
    with contextlib.suppress(can.CanError, OSError, ValueError):  # the first drain meets and reports these
        for _ in range(20):
            start_s = time.perf_counter()
            if bus.recv(0) is None:
                waits_s.append(time.perf_counter() - start_s)
    return not waits_s or min(waits_s) > SLOW_READ_S


class Reader:
    """Does the waiting of such a driver in a thread."""

    def __init__(self, bus: can.BusABC) -> None:
        self._waiting: collections.deque[can.Message | Exception] = collections.deque(maxlen=100_000)
        self._stopped = threading.Event()
        self._thread = threading.Thread(target=self._fill, args=(bus,), name="hil reader", daemon=True)
        self._thread.start()

    def _fill(self, bus: can.BusABC) -> None:
        while not self._stopped.is_set():
            try:
                if message := bus.recv(0.05):
                    self._waiting.append(message)
            except (can.CanError, OSError, ValueError, IndexError) as error:
                self._waiting.append(error)
                self._stopped.wait(0.001)

    def read(self, _timeout_s: float) -> can.Message | None:
        item = self._waiting.popleft() if self._waiting else None
        if isinstance(item, Exception):
            raise item
        return item

    def stop(self) -> None:
        self._stopped.set()
        self._thread.join()
