import os
from pathlib import Path

import pytest

from hil.ecu.c_compiler import c_compiler
from hil.errors import InputError


@pytest.fixture
def install(tmp_path, monkeypatch):
    monkeypatch.setenv("PATH", str(tmp_path))
    monkeypatch.delenv("CC", raising=False)

    def program(name):
        path = tmp_path / (name + ".exe" * (os.name == "nt"))
        path.parent.mkdir(parents=True, exist_ok=True)
        path.touch(0o755)
        return path

    return program


def found():
    program, *options = c_compiler()
    return Path(program), *options


@pytest.mark.parametrize("folder", ["mingw64", "Program Files (x86)", "O'Brien"])
def test_cc_may_be_a_path(install, monkeypatch, folder):
    compiler = install(f"{folder}/bin/gcc")
    monkeypatch.setenv("CC", str(compiler))
    assert found() == (compiler,)
    monkeypatch.setenv("CC", f'"{compiler}" -m64 "-DNAME=a b"')
    assert found() == (compiler, "-m64", "-DNAME=a b")


def test_the_backslashes_of_windows_stay_separators(install, monkeypatch):
    compiler = install("tools/bin/gcc")
    monkeypatch.setenv("CC", str(compiler).replace("/", "\\") + " -m64")
    with monkeypatch.context() as patch:
        patch.setattr(os, "sep", "\\")
        program, option = c_compiler()
    assert (Path(program), option) == (compiler, "-m64")


def test_without_cc_it_takes_the_first_usual_name(install):
    with pytest.raises(InputError, match="no C compiler called cc"):
        c_compiler()
    for name in ("clang", "gcc", "cc"):
        compiler = install(name)
        assert found() == (compiler,)


@pytest.mark.parametrize(("named", "message"), [('"gcc', "quotes"), ("missing -O2", "called missing")])
def test_a_bad_cc_is_named(install, monkeypatch, named, message):
    monkeypatch.setenv("CC", named)
    with pytest.raises(InputError, match=message):
        c_compiler()
