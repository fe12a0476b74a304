"""What the server lets in. One run waits for its start throughout."""

import contextlib
import http.client
import math
import mmap
from types import SimpleNamespace
from urllib.parse import urlsplit

import psutil
import pytest
from live_runs import LiveRun
from tornado.httpclient import HTTPClientError

from hil.live import server
from hil.live.feed import FeedJob
from hil.live.server import MAX_PAGES
from hil.live.shared_memory import TAIL_BYTES, SharedMemory
from hil.sim.actions import END


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    with LiveRun(tmp_path_factory.mktemp("live"), "manual") as run:
        yield run


def test_an_end_between_two_runs_of_a_series_ends_the_next_one(monkeypatch):
    monkeypatch.setattr(server, "Feed", lambda *_: SimpleNamespace(ended=False, read=lambda: None))
    session = server.Session(shared := SharedMemory(mmap.mmap(-1, TAIL_BYTES + 4096)))
    run = {"run": FeedJob._fields}
    for news in (run, {"ended": True}):
        session.hear(news)
    session.obey(None, "stop")
    for is_ended in (True, False):
        shared.clear()
        session.hear(run)
        assert (shared.wanted[END] > 0) == is_ended


def get(run, path, **headers):
    with contextlib.closing(http.client.HTTPConnection(urlsplit(run.address).netloc)) as connection:
        connection.request("GET", path, headers=headers)
        return connection.getresponse()


def test_it_listens_on_loopback_only(run):
    sockets = [s for child in psutil.Process(run.process.pid).children() for s in child.net_connections()]
    assert [s.laddr.ip for s in sockets if s.status == "LISTEN"] == ["127.0.0.1"]


def test_a_file_needs_the_token_and_this_hosts_own_name(run):
    _, _, path, *_ = urlsplit(run.address)
    port = urlsplit(run.address).port
    for name in ("", "live.js", "page.css", "plotly.min.js"):
        assert get(run, path + name).status == 200
    assert get(run, path, Host=f"localhost:{port}").status == 200
    assert "frame-ancestors 'none'" in get(run, path).headers["Content-Security-Policy"]
    for wrong in ("/", "/live.js", "/token/", path[:-2] + "/", path + "../server.py", path + "report.html"):
        assert get(run, wrong).status == 404
    for name in ("summary.json", "report.html", "live.js"):
        assert get(run, f"{path}results/{name}").status == 404
    assert get(run, path, Host=f"bench.example:{port}").status == 404


@pytest.mark.parametrize("origin", [None, "null", "http://bench.example", "http://127.0.0.1"])
def test_only_its_own_page_gets_a_socket(run, origin):
    with pytest.raises(HTTPClientError, match="403"), run.page({"Origin": origin} if origin else {}):
        pass


@pytest.mark.parametrize(
    "command",
    [
        "reboot",
        [],
        {"control": "pedal_bar"},
        {"control": "pedal_bar", "value": 251},
        {"control": "pedal_bar", "value": math.nan},
        {"control": "pedal_bar", "value": "10"},
        {"control": "pedal_bar", "value": 10, "and": 1},
        {"control": "road", "value": 99},
        {"control": "end", "value": 1},
        {"control": ["road"], "value": 1},
        {"control": "wrong_checksum on WheelSpeeds", "value": 1},
        {"control": "é" * 100, "value": 1},
        {"control": "pedal_bar", "value": 1, "padding": "x" * 2000},
    ],
    ids=lambda command: f"{command!a:.50}",
)
def test_a_bad_command_closes_its_socket_and_moves_nothing(run, command):
    with run.page() as page:
        page.send(command)
        assert page.read() is None
    with run.page() as page:
        assert (page.news["phase"], page.news["wanted"]) == ("ready", {})


def test_the_number_of_pages_is_bounded(run):
    with contextlib.ExitStack() as stack:
        pages = [stack.enter_context(run.page()) for _ in range(MAX_PAGES + 1)]
        assert [bool(page.news) for page in pages] == [True] * MAX_PAGES + [False]
