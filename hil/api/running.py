"""What `rig.start` gives a test script."""

import contextlib
import math
import numbers
import threading
import traceback
from collections.abc import Callable, Iterator, Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Any

import can

from hil.api.result import Result
from hil.api.script_bus import ScriptBus
from hil.api.script_hosts import Beside, InLockstep
from hil.errors import HilError, InputError
from hil.quantities import TICK_S
from hil.realtime.host import stop_requests, terminations_interrupt
from hil.realtime.wall_clock import INTERRUPTED
from hil.scenarios.script import Progress
from hil.settings import validate
from hil.sim.actions import SCRIPT_RAISED, SCRIPT_TIMED_OUT
from hil.sim.conditions import MAX_DURATION_S
from hil.sim.faults import Fault
from hil.verdicts.expectations import Expectation

if TYPE_CHECKING:
    from udsoncan.client import Client

Around = Callable[["RunningScenario"], contextlib.AbstractContextManager[object]]
_FOR_EVER = 2**40
_PACKAGE = str(Path(__file__).parents[1])


class WaitTimeout(AssertionError):
    """What a script waited for did not come in time. The run fails, even if this is caught."""


class RunEnded(HilError):
    """The script waited for a run that was over."""


class RunningScenario:
    """Times are the bench's: in lockstep they pass only while the script waits."""

    def __init__(self, host: InLockstep | Beside) -> None:
        self._host, self._thread = host, threading.current_thread()
        self._buses: list[ScriptBus] = []
        self._result: Result | None = None
        self._is_closed = False

    @property
    def has_result(self) -> bool:
        return self._result is not None

    @property
    def result(self) -> Result:
        if not self._result:
            raise HilError("The run has no result until its `with` block has ended.")
        return self._result

    @property
    def is_in_lockstep(self) -> bool:
        return isinstance(self._host, InLockstep)

    def wait(self, seconds: float) -> None:
        __tracebackhide__ = True
        if not (isinstance(seconds, numbers.Real) and 0 <= seconds <= MAX_DURATION_S):
            raise InputError(f"wait({seconds!r}): give from 0 to {MAX_DURATION_S} seconds.")
        end = self.call("progress").step + math.ceil(seconds / TICK_S - 1e-6)
        self._wait(lambda now: end - now.step)

    def wait_until(self, condition: str, within_s: float = MAX_DURATION_S) -> float:
        """Returns the seconds that it took. It is judged and reported as an expectation of the scenario."""
        __tracebackhide__ = True
        wait = validate(Expectation, {"then": condition, "within_s": within_s}, "wait_until")
        first = self.call("expect", wait).step
        end = first + round(within_s / TICK_S)
        last = self._wait(lambda now: end - now.step if now.came_s is None else 0, is_watching=True)
        if last.came_s is None or round(last.came_s / TICK_S) > end:
            self.call("give_up")
            raise WaitTimeout(f"{condition} did not hold within {within_s:g} s of {first * TICK_S:.3f} s.")
        return round(last.came_s - first * TICK_S, 3)

    def get(self, channel: str) -> float:
        """NaN while it has no value, as for a command that has stopped coming."""
        return self.call("get", str(channel))

    def set(self, name: str, value: float | str) -> None:
        """A signal that the bench sends, the ignition, a pedal, the steering or the road."""
        if not isinstance(value, str | numbers.Real):
            raise InputError(f"set({name!r}, {value!r:.60}): give a number, or the name of a value.")
        self.call("set", str(name), value if isinstance(value, str) else float(value))

    def inject(self, fault: Fault | Mapping[str, Any] | None = None, **keys: Any) -> Fault:
        """With the keys of a scenario's fault. Returns it, for `clear`."""
        return self.call("inject", validate(Fault, {**dict(fault or {}), **keys}, "inject"))

    def clear(self, fault: Fault | None = None) -> None:
        """Ends that fault or, by default, all that are in force."""
        if not isinstance(fault, Fault | None):
            raise InputError(f"clear({fault!r:.60}): give what inject returned, or nothing for all faults.")
        self.call("clear", fault)

    def stop(self) -> None:
        """Ends the run now, as if that had been its duration."""
        self.call("stop")
        self._wait(lambda now: 0 if now.is_over else _FOR_EVER)

    def bus(self, name: str | None = None, can_filters: Any = None) -> ScriptBus:
        """It hears the bench and the ECU from now on. `name` is one of the map's buses."""
        self._buses.append(bus := ScriptBus(self, self.call("bus_number", name), can_filters))
        return bus

    def uds(
        self,
        tx: int = 0x7E0,
        rx: int = 0x7E8,
        *,
        bus: str | None = None,
        transport: Mapping[str, Any] | None = None,
        **config: Any,
    ) -> "Client":
        """`transport` holds can-isotp's parameters, and the other keywords are udsoncan's configuration."""
        from hil.diagnostics.uds import LAST_STANDARD_ID, uds_client

        if not (isinstance(tx, int) and isinstance(rx, int)):
            raise InputError(f"uds(tx={tx!r}, rx={rx!r}): give the ids as numbers, such as 0x7E0.")
        handle = self.bus(bus)
        client = uds_client(handle, tx, rx, transport or {}, config)
        is_extended = max(tx, rx) > LAST_STANDARD_ID
        for can_id in (tx, rx):
            handle.check_id(can.Message(arbitration_id=can_id, is_extended_id=is_extended))
        self.call("check_server")
        handle.set_filters([{"can_id": rx, "can_mask": 0x1FFFFFFF, "extended": is_extended}])
        return client

    def call(self, request: str, *arguments: Any) -> Any:
        """A method of the bench's `Script`."""
        __tracebackhide__ = True
        if self._is_closed:
            raise HilError("The run's `with` block has ended. Use its `result`.")
        return self._host.call(request, *arguments)

    def wait_for_bus(self, ticks_left: Callable[[Progress], int]) -> None:
        """Only the script's own thread moves simulated time."""
        if threading.current_thread() is self._thread:
            self._wait(ticks_left, is_watching=True, needs_record=False)
        else:
            while not self._is_closed and ticks_left(self.call("progress")) > 0:
                threading.Event().wait(TICK_S / 2)

    def _wait(
        self, ticks_left: Callable[[Progress], int], is_watching: bool = False, needs_record: bool = True
    ) -> Progress:
        __tracebackhide__ = True
        with stop_requests() as stops:  # a KeyboardInterrupt would land inside a Python controller
            while (left := ticks_left(now := self.call("progress"))) > 0 and not stops:
                if now.is_over if needs_record else not now.bus_runs:
                    raise RunEnded(f"The run ended at {now.step * TICK_S:.3f} s, while its script waited.")
                self._host.pass_time(left, is_watching)
        if stops:
            raise KeyboardInterrupt
        return now

    @contextlib.contextmanager
    def in_progress(self, around: Around | None) -> Iterator[None]:
        """From the first row to the last. `around` acts before and after those, on an ECU that is awake."""
        __tracebackhide__ = True
        try:
            with terminations_interrupt(), contextlib.ExitStack() as stack, self._ending_on_error():
                if around:
                    self._wait(lambda now: not now.is_ready)
                    stack.enter_context(around(self))
                    self.call("release")
                self._wait(lambda now: not now.started)
                yield
                self._wait(lambda now: 0 if now.is_over else _FOR_EVER)
        except RunEnded as error:
            reasons = [reason for reason in self._finish().summary.reasons if str(error) not in reason]
            raise RunEnded(" ".join([str(error), *(reasons[:1] or ["Give a longer duration."])])) from error
        except Exception as error:
            self._abort(error)  # unless that is done: it may come from `around`, after the run
            raise
        finally:
            self._finish()

    @contextlib.contextmanager
    def _ending_on_error(self) -> Iterator[None]:
        try:
            yield
        except BaseException as error:
            self._abort(error)
            raise

    def _abort(self, error: BaseException) -> None:
        if isinstance(error, KeyboardInterrupt):
            self.call("abort", SCRIPT_RAISED, f"{INTERRUPTED}.")
        elif isinstance(error, WaitTimeout):  # its expectation is the reason
            self.call("abort", SCRIPT_TIMED_OUT, "")
        elif not isinstance(error, RunEnded) or self.call("progress").step:
            self.call("abort", SCRIPT_RAISED, _described(error))
        self._host.end()

    def _finish(self) -> Result:
        if not self._is_closed:
            for bus in self._buses:
                bus.shutdown()
            self._is_closed = True
            self._result = self._host.finish()
        return self.result


def _described(error: BaseException) -> str:
    own = [
        frame
        for frame in traceback.extract_tb(error.__traceback__)
        if not (frame.filename.startswith(_PACKAGE) or frame.filename == contextlib.__file__)
    ]
    if isinstance(error, RunEnded) or (isinstance(error, HilError) and not own):
        return str(error)
    place = f" at {Path(own[0].filename).name}, line {own[0].lineno}" if own else ""
    text = str(error).partition("\n")[0][:500].rstrip(".")
    return f"The script raised {type(error).__name__}{place}{f': {text}' * bool(text)}."
