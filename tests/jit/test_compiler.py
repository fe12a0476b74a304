import os
import subprocess
import sys

from hil.jit.compiler import _say_once, entry

CALLER = """
from hil.jit import entry
from .callee import value

@entry
def answer():
    return value()
"""


def test_the_cache_is_used_until_a_callee_in_another_file_is_edited(tmp_path):
    package = tmp_path / "package"
    package.mkdir()
    (package / "caller.py").write_text(CALLER)

    def run(value):
        callee = f"from hil.jit import kernel\n@kernel\ndef value():\n    return {value}\n"
        (package / "callee.py").write_text(callee)
        command = [sys.executable, "-B", "-c", "from package.caller import answer; print(answer())"]
        environment = {**os.environ, "NUMBA_CACHE_DIR": str(tmp_path / "cache")}
        done = subprocess.run(command, cwd=tmp_path, env=environment, capture_output=True, text=True)
        return done.stdout.strip(), "Compiling" in done.stderr

    assert [run(1), run(1), run(2)] == [("1", True), ("1", False), ("2", True)]


def test_a_cache_that_cannot_be_written_is_named(tmp_path, monkeypatch, caplog):
    (tmp_path / "file").touch()
    monkeypatch.setattr("numba.config.CACHE_DIR", str(tmp_path / "file" / "cache"))
    monkeypatch.setattr("hil.jit.compiler._say_once", _say_once.__wrapped__)
    assert entry(lambda: 7)() == 7
    assert "Set NUMBA_CACHE_DIR" in caplog.text
