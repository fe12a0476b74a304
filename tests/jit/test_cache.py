import os
import subprocess
import sys
from importlib.machinery import ModuleSpec

import pytest

from hil.jit import cache, entry

SCRIPT = """
from hil.jit import entry

VALUE = {}

@entry
def answer():
    return VALUE

print(answer())
"""


@pytest.fixture
def folder(tmp_path, monkeypatch):
    monkeypatch.setattr("numba.config.CACHE_DIR", str(tmp_path / "cache"))
    return tmp_path / "cache"


def double(x):
    return 2 * x


def compiles(x=3):
    """Whether a fresh start has to compile."""
    function = entry(double)
    assert function(x) == x + x
    return not function.stats.cache_hits


def test_the_next_process_uses_the_cache_until_the_file_of_the_function_is_edited(tmp_path):
    def run(value):
        (tmp_path / "script.py").write_text(SCRIPT.format(value))
        environment = {**os.environ, "NUMBA_CACHE_DIR": str(tmp_path / "cache")}
        command = [sys.executable, "script.py"]
        done = subprocess.run(command, cwd=tmp_path, env=environment, capture_output=True, text=True)
        return done.stdout.strip(), "Compiling" in done.stderr

    assert [run(1), run(1), run(2)] == [("1", True), ("1", False), ("2", True)]


@pytest.fixture
def checkout(tmp_path, monkeypatch):
    """Stands in for the package's source."""
    for package in ("hil", "hil.controllers"):
        root = tmp_path / package.removeprefix("hil.")
        module = type(sys)(package)
        module.__spec__ = ModuleSpec(package, None, origin=str(root / "__init__.py"))
        monkeypatch.setitem(sys.modules, package, module)
        (root / "deep").mkdir(parents=True)
    return tmp_path


@pytest.mark.parametrize("module", ["hil/deep/module.py", "controllers/module.py"])
def test_an_edit_anywhere_in_the_package_compiles_again(folder, checkout, monkeypatch, module):
    def start_with(source):
        (checkout / module).write_text(source)
        monkeypatch.setattr(cache, "_AS_IMPORTED", cache._package_digest())
        return compiles()

    assert [start_with(source) for source in ("a = 1", "a = 1", "a = 2", "a = 1")] == [
        True,
        False,
        True,
        False,
    ]


def test_nothing_is_kept_if_the_package_was_edited_since_the_start(folder, checkout, monkeypatch):
    monkeypatch.setattr(cache, "_AS_IMPORTED", cache._package_digest())
    (checkout / "hil" / "module.py").touch()
    assert [compiles(), compiles()] == [True, True]


def test_closures_of_one_function_are_cached_apart(folder):
    def constant(value):
        return entry(lambda: value)

    assert [constant(1)(), constant(2)()] == [1, 2]


@pytest.mark.parametrize(
    "damage",
    [
        lambda data: b"",
        lambda data: data[:-100],
        lambda data: b"garbage",
        lambda data: data[:999] + bytes([data[999] ^ 1]) + data[1000:],
    ],
    ids=["empty", "truncated", "garbage", "one bit"],
)
def test_a_damaged_file_is_built_again(folder, damage):
    compiles()
    (file,) = folder.iterdir()
    file.write_bytes(damage(file.read_bytes()))
    assert [compiles(), compiles()] == [True, False]


def test_a_full_cache_loses_what_was_used_longest_ago_and_nothing_foreign(folder, monkeypatch):
    compiles(1)
    compiles(1.0)
    ours = list(folder.iterdir())
    monkeypatch.setattr(cache, "MAX_BYTES", 1.3 * sum(file.stat().st_size for file in ours))
    foreign = folder / "other.py311.1.nbc"
    foreign.write_bytes(bytes(1_000_000))
    for file in (*ours, foreign):
        os.utime(file, (0, 0))

    assert [compiles(1), compiles(True)] == [False, True]
    assert [compiles(1), compiles(True), compiles(1.0)] == [False, False, True]
    assert foreign.exists()


def test_a_cache_that_cannot_be_written_is_named(folder, monkeypatch, caplog):
    folder.touch()
    monkeypatch.setattr(cache, "_say_once", cache._say_once.__wrapped__)
    assert compiles()
    assert "Set NUMBA_CACHE_DIR" in caplog.text
