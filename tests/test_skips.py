"""Under .ci/run, a test may skip only for what a bare machine cannot install."""

import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

MODULES = {
    "test_allowed.py": """
def test_corpus(corpus): ...
@pytest.mark.skipif(True, reason="needs a vcan0 interface")
def test_vcan(): ...
def test_arm(): pytest.skip("PythonFMU's wrapper is not built for aarch64-linux")
def test_priority(): pytest.skip("needs real-time priority")
@pytest.mark.xfail
def test_known_fault(): assert False
""",
    "test_each.py": """
@pytest.mark.skipif(True, reason="needs a C compiler")
def test_mark(): ...
@pytest.fixture
def browser(): pytest.skip("needs Chromium")
def test_fixture(browser): ...
def test_body(): pytest.skip("PythonFMU's wrapper is not built for x86_64-linux")
""",
    "test_whole.py": 'pytest.importorskip("a_missing_package")',
}


@pytest.fixture
def run_pytest(tmp_path):
    folder = tmp_path / "clone" / "tests"
    folder.mkdir(parents=True)
    shutil.copy(Path(__file__).with_name("conftest.py"), folder)
    for name, text in MODULES.items():
        (folder / name).write_text(f"import pytest\n{text}")

    def run(*words, strict):
        env = os.environ | {"HIL_TEST_STRICT_SKIPS": "1" * strict, "PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1"}
        command = [sys.executable, "-m", "pytest", "-q", "--continue-on-collection-errors", *words]
        return subprocess.run(command, cwd=folder, env=env, capture_output=True, text=True)

    return run


@pytest.mark.parametrize("words", [[], ["-p", "xdist", "--numprocesses", "1"]], ids=["alone", "xdist"])
def test_an_unexpected_skip_fails_with_its_reason(run_pytest, words):
    done = run_pytest(*words, strict=True)
    assert done.returncode == 1
    assert "1 failed, 4 skipped, 1 xfailed, 3 errors" in done.stdout
    for reason in ("C compiler", "Chromium", "x86_64", "a_missing_package"):
        assert re.search(f"Unexpected skip at .*{reason}", done.stdout)


def test_expected_skips_pass(run_pytest):
    assert run_pytest("test_allowed.py", strict=True).returncode == 0


def test_outside_ci_any_skip_passes(run_pytest):
    done = run_pytest(strict=False)
    assert done.returncode == 0
    assert "8 skipped, 1 xfailed" in done.stdout
