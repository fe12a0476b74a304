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
        from hil.recording.folder import default_paths

        out = next(path for path in default_paths(self._node.name, parent=self._folder) if not path.exists())
        try:
            result = self.rig.run(scenario, **{"out": out, **options})
        except HilError as error:
            raise pytest.fail.Exception(str(error), pytrace=False) from None
        if self.rig.interrupted:
            raise KeyboardInterrupt
        self._node.add_report_section("call", "hil", f"{result.verdict}: {result.report.absolute()}")
        result.assert_verdict(expect)
        return result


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
    from hil.api.rig import fastest_clock

    try:
        given = parsed(_FLAGS, {key: request.config.getoption(f"hil_{key}") for key in _FLAGS})
        on_hardware = {"controller": "external"} if given.get("interface", "virtual") != "virtual" else {}
        options = {**hil_options, **on_hardware, **given}
        if "clock" not in options or on_hardware or given.get("controller", "").lower() == "external":
            options["clock"] = given.get("clock", fastest_clock(options))
        rig = _hil_rig_for(options)
    except HilError as error:
        raise pytest.fail.Exception(str(error), pytrace=False) from None
    folder = request.config.invocation_params.dir / request.config.getoption("hil_out")
    return Bench(rig, folder, request.node)
