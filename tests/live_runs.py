"""`hil run --live` in a process of its own, and a stand-in for its page."""

import asyncio
import contextlib
import json
import subprocess
import sys
import time

import psutil
from processes import STOPPABLE
from tornado.httpclient import HTTPRequest
from tornado.websocket import websocket_connect

from hil.recording.folder import read_summary

PATIENCE_S = 60


class LiveRun:
    """Its budget lets a noisy host stall for as long as the bench can bear."""

    def __init__(self, folder, *arguments):
        self.folder = folder
        options = ["--live", "--timing-budget=missed_percent=100,longest_miss_run=900", f"--out={folder}"]
        command = [sys.executable, "-m", "hil", "run", *map(str, arguments), *options]
        self.process = subprocess.Popen(
            command, stdout=subprocess.DEVNULL, stderr=subprocess.PIPE, text=True, **STOPPABLE
        )
        self.address = next(line for line in self.process.stderr if line.startswith("Live view:")).split()[-1]
        self.origin = self.address.rsplit("/", 2)[0]
        children = psutil.Process(self.process.pid).children(recursive=True)
        self.servers = [child for child in children if "hil.live.server" in child.cmdline()]

    def __enter__(self):
        return self

    def __exit__(self, *_):
        for process in (self.process, *self.servers):  # a server with a verdict would stay for a minute
            with contextlib.suppress(psutil.NoSuchProcess):
                process.kill()
        if not self.process.stderr.closed:
            self._wait_for_output()

    def _wait_for_output(self):
        """As a script or a CI job does: until nothing holds its stderr open any more."""
        assert "Traceback" not in self.process.communicate(timeout=PATIENCE_S)[1]

    def ended(self):
        """The exit status and the summary."""
        self._wait_for_output()
        return self.process.returncode, read_summary(self.folder)

    @contextlib.contextmanager
    def page(self, headers=None):
        with asyncio.Runner() as runner:
            page = Page(runner, self.address, {"Origin": self.origin} if headers is None else headers)
            try:
                yield page
            finally:
                page.close()


class Page:
    def __init__(self, runner, address, headers):
        self._runner, self.samples = runner, []
        request = HTTPRequest(address.replace("http", "ws", 1) + "socket", headers=headers)
        self.socket = self._wait(lambda: websocket_connect(request))
        self.read()

    def _wait(self, start):
        async def with_patience():
            return await asyncio.wait_for(start(), PATIENCE_S)

        return self._runner.run(with_patience())

    def send_text(self, text):
        self._wait(lambda: self.socket.write_message(text))

    def send(self, command):
        self.send_text(json.dumps(command))

    def move(self, control, value):
        self.send({"control": control, "value": value})

    def read(self):
        """The next news, or None once the server has closed the socket."""
        text = self._wait(self.socket.read_message)
        self.news = text and json.loads(text)
        if self.news:
            if "run" in self.news:
                self.run, self.samples = self.news["run"], []
            self.samples += [
                dict(zip(self.run["channels"], each, strict=True)) for each in self.news["samples"]
            ]
        return self.news

    def until(self, condition):
        deadline_s = time.monotonic() + PATIENCE_S
        while not condition():
            assert time.monotonic() < deadline_s
            self.send("next")
            assert self.read()

    def let_pass(self, seconds):
        """On the bench's clock."""
        wanted = len(self.samples) + seconds * 200
        self.until(lambda: len(self.samples) >= wanted)

    def result(self):
        while "result" not in self.news:
            assert self.read()
        result = self.news["result"]
        self.close()
        return result

    def close(self):
        async def close():
            self.socket.close()
            await asyncio.sleep(0.01)

        self._wait(close)
