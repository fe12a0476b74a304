"""The live view's server: a process of its own, which neither the loop nor the recorder ever waits for.

Standard input brings the token, then a line for each turn of the run, and closes when the run's process ends.
Standard output is the file behind the shared memory.
"""

import asyncio
import json
import os
import secrets
import sys
import time
from pathlib import Path
from typing import Any

from tornado import httpserver, httputil, netutil, routing, web, websocket

from hil.live.feed import Feed, FeedJob
from hil.live.shared_memory import SharedMemory
from hil.recording.sidecar import attach
from hil.sim.actions import BY_USER, END, THROTTLE

PERIOD_S = 1 / 30
THROTTLE_HELD_S = 2.0  # by a page that has stopped drawing
FAREWELL_S = 2.0
MAX_PAGES = 8
MAX_MESSAGE_BYTES = 1024
POLICY_VIOLATION, TRY_LATER = 1008, 1013  # WebSocket close codes
_PAGE = Path(__file__).with_name("page")


class Session:
    """What all the pages share."""

    def __init__(self, shared: SharedMemory) -> None:
        self.shared = shared
        self.pages: set[Socket] = set()
        self.feed: Feed | None = None
        self.result: dict[str, Any] | None = None
        self.report: str | None = None
        self._on_throttle: Socket | None = None

    def hear(self, news: dict[str, Any]) -> None:
        if "run" in news:
            self.feed = Feed(FeedJob(*news["run"]), self.shared)
        elif "result" in news:
            self.result, self.report = news["result"], news["report"]
        elif self.feed:
            self.feed.read()
            self.feed.ended = True
        self.shared.server.handled += 1

    def obey(self, page: "Socket", command: object) -> None:
        """Raises `ValueError` for anything that the page would not send."""
        feed = self.feed if self.feed and not self.feed.ended else None
        match command:
            case "next":
                page.is_hungry, page.drew_s = True, time.monotonic()
            case "start":
                self.shared.server.started = True
            case "stop":
                if feed:
                    self.shared.wanted[END] = BY_USER
            case {"control": name, "value": value, **more} if not more and name != "end":
                if feed and feed.page["drivable"]:
                    number, self.shared.wanted[number] = feed.controls.decode(name, value)
                    if number == THROTTLE:
                        self._on_throttle = page
            case _:
                raise ValueError("no such command")

    async def keep_up(self) -> None:
        while True:
            self.shared.pulse.server_beats += 1
            if self.feed and not self.feed.ended:
                self._release_abandoned_throttle()
                self.feed.read()
            for page in list(self.pages):
                if page.is_hungry and page.sending.done():
                    page.update()
            await asyncio.sleep(PERIOD_S)

    def _release_abandoned_throttle(self) -> None:
        page = self._on_throttle
        if page and (page not in self.pages or time.monotonic() - page.drew_s > THROTTLE_HELD_S):
            self._on_throttle = None
            if self.shared.wanted[THROTTLE] > 0:
                self.shared.wanted[THROTTLE] = 0.0

    async def say_farewell(self) -> None:
        """The report goes last, since a slow link may not get it across. Then each page closes its socket."""
        for page in list(self.pages):
            page.update(self.result)
            if self.result:
                page.post({"report": self.report})
        deadline_s = time.monotonic() + FAREWELL_S
        while self.result and self.pages and time.monotonic() < deadline_s:
            await asyncio.sleep(0.01)


class Socket(websocket.WebSocketHandler):
    """A page gets one update each time that it asks, so nothing piles up for a slow one."""

    def initialize(self, session: Session) -> None:
        self.session = session
        self.is_hungry, self.drew_s = True, time.monotonic()
        self.sending: asyncio.Future[None] = asyncio.Future()
        self.sending.set_result(None)
        self._feed: Feed | None = None
        self._sampled = 0

    def prepare(self) -> None:
        if self.request.headers.get("Origin") != f"http://{self.request.host}":  # even if there is none
            self.send_error(403)

    def open(self, *_: str, **__: str) -> None:
        if len(self.session.pages) >= MAX_PAGES:
            self.close(TRY_LATER, f"{MAX_PAGES} pages are open already. Close one, and reload this.")
        else:
            self.set_nodelay(True)
            self.session.pages.add(self)

    def on_close(self) -> None:
        self.session.pages.discard(self)

    def on_message(self, message: str | bytes) -> None:
        try:
            if self in self.session.pages:
                self.session.obey(self, json.loads(message))
        except (ValueError, RecursionError) as error:
            self.on_close()
            self.close(POLICY_VIOLATION, ascii(str(error))[1:-1][:120])

    def update(self, result: dict[str, Any] | None = None) -> None:
        session, feed = self.session, self.session.feed
        if not feed:
            return
        news: dict[str, Any] = {"result": result} if result else {}
        if feed is not self._feed:
            self._feed, self._sampled, news["run"] = feed, 0, feed.page
        phase = "ended" if feed.ended else "running" if session.shared.server.started else "ready"
        news |= {"phase": phase, "samples": feed.samples_since(self._sampled), **feed.status}
        self.is_hungry, self._sampled = False, feed.sampled
        self.post(news)

    def post(self, news: dict[str, Any]) -> None:
        try:
            self.sending = self.write_message(news)
            self.sending.add_done_callback(lambda sent: sent.cancelled() or sent.exception())
        except websocket.WebSocketClosedError:
            self.on_close()


class File(web.StaticFileHandler):
    def set_extra_headers(self, path: str) -> None:
        # Inline code is for the report, which opens from memory and so inherits this policy.
        sources = "'self' 'unsafe-inline' data: blob:"
        self.set_header("Content-Security-Policy", f"default-src {sources}; frame-ancestors 'none'")
        self.set_header("Referrer-Policy", "no-referrer")
        self.set_header("Cache-Control", "no-store")

    def get_content_type(self) -> str:
        """Not from the system's own table, which on Windows may call a script plain text."""
        kind = Path(str(self.absolute_path)).suffix[1:].replace("js", "javascript")
        return f"text/{kind}; charset=utf-8"


class OwnPage(routing.Matcher):
    """A request with the token, to this host by its own name: another name may be a web site's, rebound."""

    def __init__(self, token: str, port: int) -> None:
        self._prefix, self._hosts = f"/{token}/".encode(), (f"127.0.0.1:{port}", f"localhost:{port}")

    def match(self, request: httputil.HTTPServerRequest) -> dict[str, Any] | None:
        has_token = secrets.compare_digest(request.path.encode()[: len(self._prefix)], self._prefix)
        return {} if has_token and request.headers.get("Host") in self._hosts else None


async def serve(shared: SharedMemory, token: str, plotly: str, style: str) -> None:
    session, (listener,) = Session(shared), netutil.bind_sockets(0, "127.0.0.1")
    port = listener.getsockname()[1]
    routes: list[Any] = [
        (r"/[^/]+/socket", Socket, {"session": session}),
        (r"/[^/]+/(plotly\.min\.js)", File, {"path": plotly}),
        (r"/[^/]+/(page\.css)", File, {"path": style}),
        (r"/[^/]+/(\w+\.\w+|)", File, {"path": str(_PAGE), "default_filename": "live.html"}),
    ]
    application = web.Application(
        [(OwnPage(token, port), routes)],
        websocket_max_message_size=MAX_MESSAGE_BYTES,
        log_function=lambda _: None,
    )
    httpserver.HTTPServer(application, max_body_size=MAX_MESSAGE_BYTES).add_socket(listener)
    shared.server.port = port
    keeping_up = asyncio.create_task(session.keep_up())
    while line := await asyncio.to_thread(sys.stdin.readline):
        session.hear(json.loads(line))
    keeping_up.cancel()
    if session.feed and not session.feed.ended:  # the run was killed, and its last actions are still there
        session.feed.read()
    await session.say_farewell()


if __name__ == "__main__":
    greeting, memory = attach()
    if hasattr(os, "nice"):
        os.nice(5)  # the loop and the recorder come first
    asyncio.run(serve(SharedMemory(memory), **greeting))
