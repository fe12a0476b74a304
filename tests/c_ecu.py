"""An ECU as a process, such as the C example, and a cable to it."""

import contextlib
import select
import shutil
import socket
import subprocess
import sys
import threading

import pytest
from hil.controllers.c_ecu import build_ecu
from processes import STOPPABLE

needs_cc = pytest.mark.skipif(not shutil.which("cc"), reason="needs a C compiler")


def library(tmp_path_factory):
    """Built once for all tests."""
    built = tmp_path_factory.getbasetemp() / "c-ecu/build/ecu.so"
    return built if built.exists() else build_ecu(built.parents[1]).with_suffix(".so")


def program(tmp_path_factory):
    if sys.platform == "win32":
        pytest.skip("Windows has no pty for the C example's process")
    return library(tmp_path_factory).with_suffix("")


@contextlib.contextmanager
def running(*command):
    """Yields the process and the channel that it is on."""
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True, **STOPPABLE) as process:
        try:
            yield process, process.stdout.readline().strip()
        finally:
            process.kill()


@contextlib.contextmanager
def cable():
    """The channel of two slcan adapters on loopback that are wired together."""

    def carry():
        with server.accept()[0] as one, server.accept()[0] as other, contextlib.suppress(OSError):
            for end in (one, other):
                end.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            while data := (end := select.select([one, other], [], [])[0][0]).recv(4096):
                (other if end is one else one).sendall(data)

    with socket.create_server(("127.0.0.1", 0)) as server:
        threading.Thread(target=carry, daemon=True).start()
        yield f"socket://127.0.0.1:{server.getsockname()[1]}"
