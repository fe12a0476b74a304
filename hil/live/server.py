"""The live view's server: a process of its own, which neither the loop nor the recorder ever waits for.

Standard input brings the token, then a line for each turn of the run, and closes when the run's process ends.
Standard output is the file behind the shared memory. With a verdict to show, it stays while a page is open.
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
LINGER_S = 60  # after the verdict and the last page, for one that is opened again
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
        self.outcomes: list[dict[str, Any]] = []  # of the runs of a series
        self.result: dict[str, Any] | None = None
        self.root: str | None = None  # the folder of the reports
        self._on_throttle: Socket | None = None
        self._ends_next_run = False  # End run was pressed between two runs of a series

    def hear(self, news: dict[str, Any]) -> None:
        if "run" in news:
            self.feed = Feed(FeedJob(*news["run"]), self.shared)
            if self._ends_next_run:
                self.shared.wanted[END], self._ends_next_run = BY_USER, False
        elif "outcome" in news:
            self.outcomes.append(news["outcome"])
            self.root = news["root"]
        elif "result" in news:
            self.result, self.root = news["result"], news["root"]
            for page in list(self.pages):  # a hidden one does not ask
                page.update()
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
            case "stop" if feed:
                self.shared.wanted[END] = BY_USER
            case "stop":
                self._ends_next_run = True
            case {"control": name, "value": value, **more} if not more and name != "end":
                if feed and feed.page["drivable"]:
                    number, self.shared.wanted[number] = feed.controls.decode(name, value)
                    if number == THROTTLE:
                        self._on_throttle = page
            case _:
                raise ValueError("no such command")

    async def keep_up(self) -> None:
        while not self.result:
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

    async def linger(self) -> None:
        os.chdir(Path(sys.executable).anchor)  # Windows cannot delete a folder that a process is in
        unwatched_s = 0
        while unwatched_s < LINGER_S:
            await asyncio.sleep(1)
            unwatched_s = 0 if self.pages else unwatched_s + 1


class Socket(websocket.WebSocketHandler):
    """A page gets one update each time that it asks, so nothing piles up for a slow one."""

    def initialize(self, session: Session) -> None:
        self.session = session
        self.is_hungry, self.drew_s = True, time.monotonic()
        self.sending: asyncio.Future[None] = asyncio.Future()
        self.sending.set_result(None)
        self._feed: Feed | None = None
        self._sampled = self._outcomes_sent = 0

    def prepare(self) -> None:
        if self.request.headers.get("Origin") != f"http://{self.request.host}":  # even if there is none
            self.send_error(403)

    def open(self, *_: str, **__: str) -> None:
        if len(self.session.pages) >= MAX_PAGES:
            self.close(TRY_LATER, f"{MAX_PAGES} pages are open already. Close one, and reload this.")
        else:
            self.set_nodelay(True)
            self.session.pages.add(self)
            self.update()

    def on_close(self) -> None:
        self.session.pages.discard(self)

    def on_message(self, message: str | bytes) -> None:
        try:
            if self in self.session.pages:
                self.session.obey(self, json.loads(message))
        except (ValueError, RecursionError) as error:
            self.on_close()
            self.close(POLICY_VIOLATION, ascii(str(error))[1:-1][:120])

    def update(self) -> None:
        session, feed = self.session, self.session.feed
        if not feed:
            return
        news: dict[str, Any] = {"result": session.result} if session.result else {}
        news["outcomes"], self._outcomes_sent = session.outcomes[self._outcomes_sent :], len(session.outcomes)
        if feed is not self._feed:
            self._feed, self._sampled, news["run"] = feed, 0, feed.page
        phase = "ended" if feed.ended else "running" if session.shared.server.started else "ready"
        news |= {"phase": phase, "samples": feed.samples_since(self._sampled), **feed.status}
        self.is_hungry, self._sampled = False, feed.sampled
        try:
            self.sending = self.write_message(news)
            self.sending.add_done_callback(lambda sent: sent.cancelled() or sent.exception())
        except websocket.WebSocketClosedError:
            self.on_close()


class File(web.StaticFileHandler):
    def set_extra_headers(self, path: str) -> None:
        sources = "'self' 'unsafe-inline' data: blob:"  # a report holds its own code
        self.set_header("Content-Security-Policy", f"default-src {sources}; frame-ancestors 'none'")
        self.set_header("Referrer-Policy", "no-referrer")
        self.set_header("Cache-Control", "no-store")

    def get_content_type(self) -> str:
        """Not from the system's own table, which on Windows may call a script plain text."""
        kind = Path(str(self.absolute_path)).suffix[1:].replace("js", "javascript")
        return f"text/{kind}; charset=utf-8"


class Report(File):
    def initialize(self, session: Session) -> None:  # type: ignore[override]
        super().initialize(session.root or str(_PAGE))  # which has none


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
        (r"/[^/]+/results/((?:.+/)?(?:report\.html|plotly\.min\.js))", Report, {"session": session}),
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
    if session.result:
        await session.linger()


if __name__ == "__main__":
    greeting, memory = attach()
    if hasattr(os, "nice"):
        os.nice(5)  # the loop and the recorder come first
    asyncio.run(serve(SharedMemory(memory), **greeting))
