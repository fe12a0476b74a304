"""The C example ECU as a process, for tests."""

import contextlib
import shutil
import subprocess
import sys

import pytest
from hil.controllers.c_ecu import build_ecu

needs_cc = pytest.mark.skipif(
    sys.platform == "win32" or not shutil.which("cc"), reason="needs a C compiler and a pty"
)


def program(tmp_path_factory):
    """Built once for all tests."""
    folder = tmp_path_factory.getbasetemp() / "c-ecu"
    return folder / "build/ecu" if (folder / "build/ecu").exists() else build_ecu(folder)


@contextlib.contextmanager
def running(*command):
    """Yields the process and the channel that it is on."""
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as process:
        try:
            yield process, process.stdout.readline().strip()
        finally:
            process.kill()
