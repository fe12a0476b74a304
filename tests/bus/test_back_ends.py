"""One contract for python-can's real back ends, each over a simulated library and wire, in simulated time."""

import contextlib
import functools
import gc
import itertools
import math
import threading
import time
from types import SimpleNamespace

import can
import pytest
from bus_nodes import DBC, PATIENT, commands
from can_wire import BUS_OFF, PASSIVE, CanWire
from stalls import stall
from vendor_libraries import LIBRARIES, frame_of

import hil
from hil.bus.adapters.adapter import Adapter
from hil.bus.bus_settings import BusSettings
from hil.bus.frame import Frame
from hil.bus.loading import BENCH_DBC
from hil.bus.messages import packed
from hil.errors import InputError
from hil.jit import Table
from hil.realtime.host import Grants
from hil.realtime.pacer import Pacer
from hil.recording.recording import Recording

HAVE_FD = [name for name in LIBRARIES if name != "gs_usb"]
CLASSIC = [
    frame_of(0x100, False, b"\1\2"),
    frame_of(0x100, True, b""),
    frame_of(0x1ABCDEF0, True, b"\xff" * 8),
]
FD = [frame_of(0x123, False, range(64), True, True), frame_of(0x123, True, range(4), True, False), *CLASSIC]
MOTION = DBC.get_message_by_name("Motion").frame_id
each_back_end = pytest.mark.parametrize("bench", LIBRARIES, indirect=True)
# Error frames change what the bench does only where it can flush, or where the back end raises for them.
with_and_without_error_frames = pytest.mark.parametrize(
    ("bench", "reports_errors"),
    [*((name, True) for name in LIBRARIES), ("pcan", False), ("vector", False), ("kvaser", False)],
    indirect=["bench"],
)


def only(*names):
    return pytest.mark.parametrize("bench", names, indirect=True)


@functools.cache
def command_frames(step):
    return commands(step)


class Bench:
    def __init__(self, interface, patch, stack, out):
        self.wire, self.patch, self.stack, self.out = CanWire(), patch, stack, out
        self.interface, self.library = interface, LIBRARIES[interface](self.wire, patch)
        self.place = {"interface": interface, "channel": self.library.channel}
        self.started_s = math.inf

    def pass_time(self, duration_s):
        self.library.settle()
        self.wire.advance(duration_s)
        self.library.settle()

    def open(self, bitrate=None, fd=False, **options):
        settings = BusSettings(**self.place, bitrate=bitrate, options=options)
        self.adapter = self.stack.enter_context(Adapter(settings, fd=fd))
        self.library.settle()
        return self.adapter

    def tick(self, frames=(), ticks=1):
        """Sends the frames in the first tick, and returns what was received."""
        table, heard = Table(Frame, max(len(frames), 1)), []
        data = b"".join(map(packed, frames))
        table.array.view("u1")[: len(data)] = list(data)
        for tick in range(ticks):
            self.adapter.load(table, 0 if tick else len(frames))
            self.adapter.send()
            self.pass_time(0.001)
            heard += self.adapter.receive()
        return heard

    def run(self, stalls=(), late_s=0, duration=0.1, scenario="cruise", **options):
        """With an ECU that answers each Motion frame."""
        steps, wire = itertools.count(), self.wire
        answer = self.answer = lambda frame: (
            command_frames(next(steps) % 15) * (frame.arbitration_id == MOTION)
        )
        wire.respond = options.pop("respond", answer)
        host, wait = stall(self.patch, stalls), Pacer.wait

        def wait_on_the_wire(pacer, early_ns=0):
            now_ns = wait(pacer) + late_s * 10**9 * (wire.now_s > 0.2)
            self.pass_time((now_ns - pacer.deadline_ns + pacer.period_ns) / 1e9)
            self.started_s = min(self.started_s, wire.now_s if host["sim"].started else math.inf)
            return now_ns

        self.patch.setattr(Pacer, "wait", wait_on_the_wire)
        self.patch.setattr(
            "hil.realtime.wall_clock.RealTime.recording", Recording
        )  # holds 1 s, with no process
        self.patch.setattr("hil.realtime.live_bus.realtime_thread", lambda: contextlib.nullcontext(Grants()))
        return hil.run(
            scenario, duration=duration, log=False, out=self.out, **self.place, **PATIENT, **options
        )

    def oldest_s(self, since_s):
        return max(each.arrived_s - each.queued_s for each in self.wire.delivered if each.arrived_s > since_s)


@pytest.fixture
def bench(request, monkeypatch, tmp_path):
    monkeypatch.setattr("hil.bus.adapters.driver.THREAD_STOP_S", 0.06)
    with contextlib.ExitStack() as stack:
        yield Bench(request.param, monkeypatch, stack, tmp_path / "run")


def contents(frames):
    return [(f.arbitration_id, f.is_extended_id, f.is_fd, f.bitrate_switch, bytes(f.data)) for f in frames]


def assert_crosses_both_ways(bench, frames):
    bench.wire.ecu_sends(*frames)
    assert contents(bench.tick(frames, ticks=40)) == contents(frames)
    assert contents(each.frame for each in bench.wire.delivered) == contents(frames)
    assert bench.adapter.rates.bitrate == pytest.approx(bench.wire.bitrate, abs=1)


@each_back_end
def test_without_a_rate_the_wire_is_at_the_default(bench):
    bench.open()
    assert_crosses_both_ways(bench, CLASSIC)


@each_back_end
@pytest.mark.parametrize("bitrate", [33_333, 83_000, 200_000, 250_000, 499_000, 666_666, 750_000, 800_000])
def test_a_rate_is_set_exactly_or_refused(bench, bitrate):
    refused = {
        "socketcan": [],
        "gs_usb": [33_333, 83_000, 499_000],
        "ixxat": [33_333, 83_000, 200_000, 499_000, 750_000],
        "slcan": [33_333, 83_000, 200_000, 499_000, 666_666, 750_000, 800_000],
    }.get(bench.interface, [83_000, 499_000, 750_000])
    bench.wire.ecu_bitrate = bitrate
    if bitrate in refused:
        with pytest.raises(InputError, match=f"interface {bench.interface}"):
            bench.open(bitrate)
        assert not bench.wire.is_open
        if bench.interface == "gs_usb":
            gc.collect()  # later, the half-opened bus would look for a real device to stop
    else:
        bench.open(bitrate)
        assert_crosses_both_ways(bench, CLASSIC)


@only(*HAVE_FD)
@pytest.mark.parametrize("rates", [(None, None), (1_000_000, 5_000_000), (250_000, 2_000_000)])
def test_can_fd_runs_at_both_of_its_rates(bench, rates):
    bitrate, data_bitrate = rates
    bench.wire.ecu_bitrate, bench.wire.ecu_data_bitrate = bitrate or 500_000, data_bitrate or 2_000_000
    adapter = bench.open(bitrate, fd=True, **{"data_bitrate": data_bitrate} if data_bitrate else {})
    assert_crosses_both_ways(bench, FD)
    assert adapter.rates.data_bitrate == bench.wire.data_bitrate


@only(*HAVE_FD)
def test_a_data_rate_that_cannot_be_set_is_refused(bench):
    with pytest.raises(InputError, match="3000000"):
        bench.open(fd=True, data_bitrate=3_000_000)


@only("gs_usb", "socketcan")
def test_can_fd_is_refused_where_there_is_none(bench):
    bench.wire.ecu_data_bitrate = None
    with pytest.raises(InputError, match="no CAN FD"):
        bench.open(fd=True)
    assert not bench.wire.is_open


@each_back_end
def test_a_scripts_fd_frame_never_goes_as_a_classic_one(bench):
    adapter = bench.open()
    bench.tick(FD, ticks=3)
    assert contents(each.frame for each in bench.wire.delivered) == contents(CLASSIC)
    assert (adapter.trouble.lost_frames, "CAN FD" in adapter.trouble.send_error) == (2, True)


@only("pcan", "vector", "kvaser", "ixxat")
def test_a_users_own_bit_timing_is_used_if_it_gives_the_stated_rates(bench):
    timing = dict(can.BitTimingFd(80_000_000, 2, 29, 10, 10, 2, 6, 3, 3))
    with pytest.raises(InputError, match="gives a bitrate of 1000000, not 500000"):
        bench.open(fd=True, **timing)
    bench.wire.ecu_bitrate, bench.wire.ecu_data_bitrate = 1_000_000, 4_000_000
    bench.open(1_000_000, fd=True, data_bitrate=4_000_000, **timing)
    assert_crosses_both_ways(bench, FD)


@only("socketcan")
def test_socketcans_rates_are_the_links(bench):
    bench.wire.ecu_bitrate = 1_000_000
    with pytest.raises(InputError, match="has set a bitrate of 1000000, not 500000"):
        bench.open(500_000)
    bus = bench.run().summary.bus
    assert (bus.bitrates, bus.load_percent) == ({"main": 1_000_000}, pytest.approx(44.9 / 2, abs=0.1))
    bench.patch.setattr("hil.bus.adapters.link.ip_link", lambda _: {})
    with pytest.raises(InputError, match="State it with --bitrate"):
        bench.open()


@each_back_end
def test_a_burst_leaves_whole_in_order_and_at_the_wires_pace(bench):
    adapter, burst = bench.open(), [frame_of(0x300 + number, False, bytes(8)) for number in range(60)]
    bench.tick(burst, ticks=20)
    assert contents(each.frame for each in bench.wire.delivered) == contents(burst)
    assert (adapter.trouble.lost_frames, bench.wire.refusals) == (0, 0)


@only("socketcan")
def test_a_burst_behind_frames_of_higher_priority_is_offered_again(bench):
    adapter, burst = bench.open(), [frame_of(0x300 + number, False, bytes(8)) for number in range(30)]
    bench.wire.ecu_sends(*[frame_of(1, False, bytes(8))] * 20)
    bench.tick(burst, ticks=20)
    assert contents(each.frame for each in bench.wire.delivered) == contents(burst)
    assert (adapter.trouble.lost_frames, bench.wire.refusals > 0) == (0, True)


@only("socketcan", "ixxat")
def test_a_stall_with_a_rest_bus_loses_no_frame(bench, tmp_path):
    names = [f"Rest{number}" for number in range(16)]
    signal = ' SG_ Value : 0|8@1+ (1,0) [0|0] "" Vector__XXX'
    rest = "".join(f"\nBO_ {0x400 + n} {name}: 8 Vector__XXX\n{signal}\n" for n, name in enumerate(names))
    (tmp_path / "bench.dbc").write_text(
        BENCH_DBC.read_text("utf-8").replace("\nBO_ ", f"{rest}\nBO_ ", 1), "utf-8"
    )
    periods = "".join(f"\n[messages.{name}]\nperiod_ms = 20" for name in names)
    (tmp_path / "map.toml").write_text(
        f"rest_bus = {names}\n{BENCH_DBC.with_name('pressure.toml').read_text('utf-8')}{periods}", "utf-8"
    )
    result = bench.run({30: 20}, map=tmp_path / "map.toml")
    assert (result.verdict, result.summary.bus.counters["lost_frames"]) == ("pass", 0)
    assert result.summary.timing.longest_miss_run >= 19


@with_and_without_error_frames
def test_a_run_never_starts_on_stale_frames(bench, reports_errors):
    bench.wire.ecu_on_s, bench.wire.reports_errors = 0.3, reports_errors
    result = bench.run()
    assert result.verdict == "pass", result.summary.reasons
    assert bench.oldest_s(bench.started_s - 0.05) < 0.003
    assert bench.started_s < 0.3 + 0.4
    assert result.summary.bus.bitrates == {"main": 500_000}
    assert [result.summary.bus.counters[name] for name in ("lost_frames", "error_frames")] == [0, 0]


@pytest.mark.parametrize(("bench", "room"), [("pcan", 32_768), ("slcan", 1200)], indirect=["bench"])
def test_a_deep_queue_that_cannot_be_flushed_is_waited_for(bench, room):
    bench.wire.room, bench.wire.ecu_on_s, bench.library.Reset = room, 1.0, lambda _: 1
    assert bench.run().verdict == "pass"
    assert bench.oldest_s(0) > 0.9 and bench.oldest_s(bench.started_s - 0.05) < 0.003


@only("pcan", "vector", "kvaser")
def test_a_deep_queue_is_flushed_only_while_nobody_acknowledges(bench):
    adapter = bench.open()
    for _ in range(200):  # an ECU that only listens
        bench.tick(CLASSIC)
    assert (len(bench.wire.delivered), adapter.trouble.lost_frames) == (600, 0)
    bench.wire.ecu_on_s = math.inf
    for _ in range(400):
        bench.tick(CLASSIC)
    assert len(bench.wire.queue) < 200 and adapter.trouble.lost_frames > 1000


@with_and_without_error_frames
def test_an_ecu_may_sleep_while_the_ignition_is_off(bench, reports_errors, tmp_path):
    def sleep_for_a_while(frame):
        if frame.arbitration_id == powertrain.frame_id and not bench.wire.ecu_on_s:
            bench.wire.ecu_on_s = (
                0 if powertrain.decode(frame.data, False)["Ignition"] else bench.wire.now_s + 0.35
            )
        return bench.answer(frame)

    powertrain = DBC.get_message_by_name("Powertrain")
    (scenario := tmp_path / "cycle.toml").write_text(
        'base = "cruise"\nspeed_kph = 0\n[stimuli]\nignition = [[0, 1], [0.05, 0], [0.35, 1]]'
    )
    bench.wire.reports_errors = reports_errors
    result = bench.run(duration=0.55, scenario=scenario, respond=sleep_for_a_while)
    assert bench.wire.ecu_on_s and result.summary.conduct.incidents == []
    assert bench.oldest_s(bench.wire.ecu_on_s + 0.06) < 0.003


@each_back_end
def test_without_an_ecu_the_run_ends_in_time_and_says_so(bench):
    bench.wire.ecu_on_s = math.inf
    summary = bench.run(ready_timeout=0.3).summary
    assert summary.verdict == "invalid" and "Nothing was heard" in (reasons := " ".join(summary.reasons))
    assert "stopped working" not in reasons and "foreign" not in reasons
    assert (bench.wire.state, bench.wire.is_open) == (PASSIVE, False)
    assert bench.wire.now_s < 0.3 + 0.15


@only("pcan", "socketcan")
def test_a_late_ecu_that_is_never_ready_is_not_blamed_on_the_wiring(bench):
    def not_ready(frame):
        return commands(next(steps), ready=0) if frame.arbitration_id == MOTION else ()

    steps, bench.wire.ecu_on_s = itertools.count(), 0.2
    bench.wire.reports_errors = False
    assert "ecu_ready stays 0" in bench.run(ready_timeout=0.4, respond=not_ready).summary.reasons[0]


@only("pcan", "ixxat", "gs_usb", "socketcan")
def test_bus_off_is_a_failure(bench):
    adapter = bench.open()
    bench.wire.ecu_bitrate = 250_000
    bench.tick(CLASSIC, ticks=40)
    assert bench.wire.state == BUS_OFF and "stopped working" in adapter.trouble.failure


@each_back_end
def test_an_unplugged_adapter_is_noticed(bench):
    adapter = bench.open()
    bench.wire.is_plugged_in = False
    for _ in range(15):
        bench.tick(CLASSIC)
    assert adapter.trouble.lost_frames if bench.interface == "gs_usb" else adapter.trouble.failure


@only("kvaser")
def test_a_driver_that_takes_a_second_a_tick_ends_the_run_and_the_parking(bench):
    summary = bench.run(late_s=1).summary
    assert "stalled the bench" in summary.reasons[0] and bench.wire.now_s < 5


@only("kvaser")
@pytest.mark.parametrize("function", ["submit", "next_event"])
@pytest.mark.parametrize("closing_frees_it", [True, False])
def test_a_call_that_never_returns_does_not_hang_the_bench(bench, function, closing_frees_it, capfd):
    def stuck(*arguments, call=getattr(bench.wire, function)):  # noqa: B008
        while bench.wire.now_s > 0.15 and not exits and (bench.wire.is_open or not closing_frees_it):
            time.sleep(0.005)
        return call(*arguments)

    exits = []
    bench.patch.setattr("hil.bus.adapters.threads.LOOK_S", 0.1 if closing_frees_it else 0.03)
    bench.patch.setattr("hil.bus.adapters.threads.os", SimpleNamespace(_exit=exits.append))
    setattr(bench.wire, function, stuck)
    summary = bench.run().summary
    assert summary.verdict == "invalid" and "its driver did not answer" in summary.reasons[0]
    assert exits == ([] if closing_frees_it else [3])
    assert closing_frees_it or "the ECU is not parked" in capfd.readouterr().err


@only("pcan")
def test_a_driver_that_hangs_as_it_opens_or_closes_is_left_behind(bench):
    freed = threading.Event()
    bench.stack.callback(freed.set)
    bench.patch.setattr("hil.bus.adapters.driver.CLOSE_S", 0.01)
    bench.library.Uninitialize = lambda *_: freed.wait()
    bench.open().close()
    bench.patch.setattr("hil.bus.adapters.driver.OPEN_S", 0.01)
    bench.library.Initialize = lambda *_: freed.wait()
    with pytest.raises(InputError, match="did not answer"):
        bench.open()
