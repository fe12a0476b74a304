import os
import re
import signal
from pathlib import Path

import pytest

# What a bare machine cannot install, by the reason that a test gives for skipping
EXPECTED_SKIPS = re.compile(
    "the corpus of third-party files is not at"
    "|needs a vcan0 interface"
    "|PythonFMU's wrapper is not built for (aarch|arm)"
    "|needs real-time priority"
    "|(Windows|macOS) has no|only (Linux|Windows) has"
)

# A shell's background job ignores Ctrl-C and hands that down, but tests send it to the processes they start.
signal.signal(signal.SIGINT, signal.default_int_handler)
# Under nohup the test of a hang-up would skip. This ignores it too, but lets a run take it over.
if os.name == "posix" and signal.getsignal(signal.SIGHUP) == signal.SIG_IGN:
    signal.signal(signal.SIGHUP, lambda *_: None)


@pytest.hookimpl(wrapper=True, tryfirst=True)
def pytest_runtest_makereport():
    """With HIL_TEST_STRICT_SKIPS, an unexpected skip fails."""
    report = yield
    if os.environ.get("HIL_TEST_STRICT_SKIPS") and report.skipped and not hasattr(report, "wasxfail"):
        path, line, reason = report.longrepr
        if not EXPECTED_SKIPS.search(reason):
            report.outcome, report.longrepr = "failed", f"Unexpected skip at {path}:{line}. {reason}"
    return report


pytest_make_collect_report = pytest_runtest_makereport  # a whole module skips while it is collected


@pytest.fixture(scope="session")
def corpus():
    """Other people's DBC files, tire files and logs, which are kept outside the project."""
    folder = Path(__file__).parents[2] / "shared" / "corpus"
    if not folder.is_dir():
        pytest.skip(f"the corpus of third-party files is not at {folder}")
    return folder
