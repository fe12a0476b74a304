"""The `bench` fixture. The same test runs in lockstep, or on hardware when options name a bus."""

import contextlib
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Any

import pytest

from hil.errors import HilError
from hil.options import REPEATED, RigOptions, flags_of, parsed

if TYPE_CHECKING:
    from hil.api.result import Result
    from hil.api.rig import Rig
    from hil.api.running import RunningScenario

_FLAGS = flags_of(RigOptions)


def pytest_addoption(parser: pytest.Parser) -> None:
    group = parser.getgroup("hil", "the hil test bench")
    for key, flag in _FLAGS.items():
        kind = {"action": "append"} if flag.kind == REPEATED else {"type": flag.kind}
        group.addoption(
            f"--hil-{flag.spelled(key)}", dest=f"hil_{key}", metavar=flag.metavar, help=flag.help, **kind
        )
    group.addoption("--hil-out", default="runs", help="where run folders go; default: runs")


class Bench:
    """Runs scenarios on the session's rig, each into a folder named after the test."""

    def __init__(self, rig: "Rig", folder: Path, node: pytest.Item) -> None:
        self.rig, self._folder, self._node = rig, folder, node

    def run(self, scenario: str | Path = "abs-stop", *, expect: str = "pass", **options: Any) -> "Result":
        """Takes the options of `Rig.run`, and fails the test unless the verdict is the expected one."""
        __tracebackhide__ = True
        with _failing_on_error():
            result = self.rig.run(scenario, **{"out": self._new_folder(), **options})
        if self.rig.interrupted:
            raise KeyboardInterrupt
        self._link(result).assert_verdict(expect)
        return result

    @contextlib.contextmanager
    def start(
        self, scenario: str | Path = "abs-stop", *, expect: str = "pass", **options: Any
    ) -> Iterator["RunningScenario"]:
        """The same for `Rig.start`. The verdict is checked at the end of the `with` block."""
        __tracebackhide__ = True
        with contextlib.ExitStack() as last, contextlib.ExitStack() as running:
            with _failing_on_error():
                run = running.enter_context(
                    self.rig.start(scenario, **{"out": self._new_folder(), **options})
                )
            last.callback(lambda: run.has_result and self._link(run.result))
            yield run
        run.result.assert_verdict(expect)

    def _new_folder(self) -> Path:
        from hil.recording.folder import default_paths

        return next(path for path in default_paths(self._node.name, parent=self._folder) if not path.exists())

    def _link(self, result: "Result") -> "Result":
        self._node.add_report_section("call", "hil", f"{result.verdict}: {result.report.absolute()}")
        return result


@contextlib.contextmanager
def _failing_on_error() -> Iterator[None]:
    try:
        yield
    except HilError as error:
        raise pytest.fail.Exception(str(error), pytrace=False) from None


@pytest.fixture
def hil_options() -> dict[str, Any]:
    """Override this fixture to give `hil.Rig` its options. Those on the command line win."""
    return {}


@pytest.fixture(scope="session")
def _hil_rig_for() -> Iterator[Callable[[dict[str, Any]], "Rig"]]:
    """Keeps one rig open while tests ask for the same, so that a real ECU's bus stays alive between them."""
    from hil.api.rig import SESSION_ATTEMPTS, Rig

    current: list[Any] = [None, None]
    with contextlib.ExitStack() as stack:

        def rig_for(options: dict[str, Any]) -> Rig:
            if current[0] != options:
                stack.close()
                current[:] = options, stack.enter_context(Rig(**options))
                current[1].attempts = SESSION_ATTEMPTS
            return current[1]

        yield rig_for


@pytest.fixture
def bench(request: pytest.FixtureRequest, hil_options: dict[str, Any], _hil_rig_for: Any) -> Bench:
    """The test bench: `bench.run("abs-stop", set={"road": "snow"})`."""
    from hil.api.bus import bus_settings
    from hil.api.rig import fastest_clock

    with _failing_on_error():
        given = parsed(_FLAGS, {key: request.config.getoption(f"hil_{key}") for key in _FLAGS})
        names_hardware = (
            given.keys() & {"interface", "buses"} and bus_settings(hil_options | given).is_physical
        )
        on_hardware = {"controller": "external"} if names_hardware else {}
        options = {**hil_options, **on_hardware, **given}
        if "clock" not in options or on_hardware or given.get("controller", "").lower() == "external":
            options["clock"] = given.get("clock", fastest_clock(options))
        rig = _hil_rig_for(options)
    folder = request.config.invocation_params.dir / request.config.getoption("hil_out")
    return Bench(rig, folder, request.node)
