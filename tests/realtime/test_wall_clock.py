import errno
import itertools
import os
import signal
import sys
import time

import can
import e2e
import numpy as np
import psutil
import pytest
from bus_nodes import PATIENT, commands, frame, heard, join, thread_ecu, virtual_bus
from can.interfaces.virtual import VirtualBus

import hil
from hil.bus.adapters.adapter import Adapter
from hil.errors import InputError
from hil.realtime.pacer import Pacer
from hil.system import STOP_SIGNALS

pytestmark = pytest.mark.realtime


@pytest.fixture
def cruise(tmp_path, monkeypatch):
    monkeypatch.setattr("hil.bus.adapters.adapter.LISTEN_S", 0.05)
    numbers = itertools.count()

    def run(duration=0.2, log=False, **options):
        return hil.run("cruise", duration=duration, log=log, out=tmp_path / str(next(numbers)), **options)

    return run


@pytest.fixture
def at_wait(monkeypatch):
    """Calls a function before the loop's nth wait."""

    def arrange(number, action):
        wait, calls = Pacer.wait, itertools.count()

        def waiting(pacer, early_ns=0):
            if next(calls) == number:
                action()
            return wait(pacer, early_ns)

        monkeypatch.setattr(Pacer, "wait", waiting)

    return arrange


def reason(result):
    assert result.verdict == "invalid"
    return result.summary.reasons[0]


def test_without_a_stall_it_gives_the_numbers_of_lockstep(tmp_path, monkeypatch):
    monkeypatch.setattr(Pacer, "wait", lambda pacer, _=0: pacer.deadline_ns)
    paced, simulated = (
        hil.run(clock=clock, set={"speed_kph": 60}, out=tmp_path / clock, **PATIENT)
        for clock in ("realtime", "lockstep")
    )
    assert paced.verdict == "pass"
    for channel in ("x_m", "slip_fl", "command_brake_pressure_rr_bar", "command_age_ms"):
        np.testing.assert_allclose(paced.record[channel], simulated.record[channel], rtol=1e-9, atol=1e-9)
    logs = [
        [(m.arbitration_id, m.data) for m in can.BLFReader(r.folder / "can.blf")] for r in (paced, simulated)
    ]
    assert logs[0] == logs[1]


def test_after_a_stall_no_step_is_skipped_and_no_burst_is_sent(cruise, at_wait):
    at_wait(100, lambda: time.sleep(0.035))
    with join(bus := virtual_bus()) as listener:
        result = cruise(0.3, log=True, controller="none", **bus)
        pedal = heard(listener, "Driver")
    timing, record = result.summary.timing, result.record
    np.testing.assert_allclose(record["time_s"], np.arange(301) / 1000)
    assert timing.longest_miss_run >= 33
    assert timing.send_late_us.max >= timing.wake_late_us.max > 33_000
    assert len(pedal) <= (300 + 120) // 10 - 1
    assert set(np.diff([signals["Counter"] for signals in pedal]) % 15) == {1}
    assert all(e2e.p01.e2e_p01_check(signals["data"], 0xD0) for signals in pedal)


def test_timing_outside_the_budget_is_invalid(cruise, at_wait):
    at_wait(20, lambda: time.sleep(0.003))
    assert "outside its budget" in reason(cruise(0.05, timing_budget="strict"))


def test_a_long_stall_is_not_blamed_on_the_ecu(cruise, at_wait):
    at_wait(20, lambda: time.sleep(1.05))
    assert "stalled the bench" in reason(cruise(5))


def test_slowed_clock(cruise):
    with join(bus := virtual_bus()) as listener:
        cruise(0.04, controller="none", slowdown=3, **bus)
        times_s = [signals["time_s"] for signals in heard(listener, "WheelSpeeds")]
    assert np.median(np.diff(times_s)) == pytest.approx(0.003, rel=0.2)


@pytest.mark.parametrize("offset_s", [7.0, time.time() + 3600])
def test_a_users_thread_is_the_ecu_whatever_its_adapters_clock(cruise, offset_s):
    def respond(step):
        replies = commands(step, bar=0.5, ready=step >= 30)
        for reply in replies:
            reply.timestamp = offset_s + step * 0.005
        return replies

    with thread_ecu(bus := virtual_bus(), respond, preserve_timestamps=True), join(bus) as listener:
        result = cruise(controller="external", **bus)
        frames = heard(listener, "Motion")
    assert result.verdict == "pass", result.summary.reasons
    assert 0 < result.summary.timing.command_age_ms.p50 < 20
    assert 0 < result.summary.timing.latency_ms.p50 < 20
    assert len(frames) > 30 + 20  # it waited until the ECU was ready, and had been for a while


def test_stale_commands_are_not_applied(cruise, monkeypatch):
    """They are queued after the bench has listened, and before its first tick."""
    discard = Adapter.discard_waiting

    def queue_then_discard(adapter):
        for step in range(100):
            for stale in commands(step, bar=100):
                ecu.send(stale)
        discard(adapter)

    monkeypatch.setattr(Adapter, "discard_waiting", queue_then_discard)
    with join(bus := virtual_bus()) as ecu:
        result = cruise(controller="external", ready_timeout=0.2, **bus)
    assert "Nothing was heard" in reason(result)
    assert result.summary.bus.counters["frames_received"] == 0


def corrupted(step):
    pressure, status = commands(step)
    pressure.data[0] ^= 1
    return pressure, status


@pytest.mark.parametrize(
    ("respond", "cause"),
    [
        (lambda step: commands(step, ready=0), "ecu_ready stays 0"),
        (corrupted, "bad checksum"),
        (lambda step: commands(0), "stuck counter"),
    ],
)
def test_an_ecu_that_is_never_ready_is_invalid_with_the_cause(cruise, respond, cause):
    with thread_ecu(bus := virtual_bus(), respond):
        assert cause in reason(cruise(controller="external", ready_timeout=0.3, **bus))


def test_an_ecu_that_dies_is_invalid(cruise):
    with thread_ecu(bus := virtual_bus(), lambda step: commands(step) if step < 80 else []):
        result = cruise(5, controller="external", **bus)
    assert "no valid brake_pressure" in reason(result)
    assert result.summary.bus.counters["command_timeouts"] >= 1


def test_full_transmit_queue_is_invalid_with_a_hint(cruise, monkeypatch):
    sent = itertools.count(1)

    def send(*_):
        if next(sent) > 10:
            raise can.CanOperationError("Failed to transmit: No buffer space available", errno.ENOBUFS)

    monkeypatch.setattr(VirtualBus, "send", send)
    result = cruise(0.03, controller="none")
    counters = result.summary.bus.counters
    assert "no node acknowledges" in reason(result)
    assert counters["lost_frames"] == next(sent) - 11 > 0


def test_a_flood_cannot_hold_the_tick_up(cruise, monkeypatch):
    foreign = can.Message(arbitration_id=0x7FF, is_extended_id=False, data=bytes(8))
    monkeypatch.setattr(VirtualBus, "recv", lambda *_: foreign)
    result = cruise(30)
    assert "flood" in reason(result)
    assert result.summary.bus.counters["foreign_frames"] <= 64 * result.summary.timing.ticks


def test_a_bus_where_our_ids_are_in_use_is_refused_before_anything_is_sent(cruise, tmp_path, monkeypatch):
    with join(bus := virtual_bus()) as car:
        monkeypatch.setattr("hil.bus.adapters.adapter.LISTEN_S", 0.25)
        car.send_periodic(frame("Motion", 0), 0.01)
        with pytest.raises(InputError, match="already sends Motion"):
            cruise(**bus)
        assert heard(car) == []
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize("message", ["Driver", "BrakePressure"])
def test_a_second_sender_that_comes_later_ends_the_run(cruise, message):
    with thread_ecu(bus := virtual_bus(), lambda step: [frame(message, step)]):
        assert f"already sends {message}" in reason(cruise(5, **bus))


@pytest.mark.parametrize("name", [number.name for number in STOP_SIGNALS])
def test_a_signal_leaves_the_car_parked_and_keeps_the_record(cruise, at_wait, name):
    handler = signal.getsignal(number := signal.Signals[name])
    if name == "SIGHUP" and handler == signal.SIG_IGN:
        pytest.skip("under nohup")
    at_wait(50, lambda: signal.raise_signal(number))
    with join(bus := virtual_bus()) as wheels, join(bus) as powertrain:
        result = cruise(30, **bus)
        speeds, ignition = heard(wheels, "WheelSpeeds"), heard(powertrain, "Powertrain")
    assert number.name in reason(result)
    assert result.summary.timing.ticks >= 50
    assert speeds[0]["WheelSpeedFL"] > 80 and speeds[-1]["WheelSpeedFL"] == 0
    assert (ignition[0]["Ignition"], ignition[-1]["Ignition"]) == (1, 0)
    assert signal.getsignal(number) == handler


def test_the_bus_stays_alive_between_runs_and_the_ignition_is_cycled(tmp_path):
    with thread_ecu(bus := virtual_bus()), join(bus) as listener:
        with hil.Rig(controller="external", **bus) as rig:
            first = rig.run("cruise", duration=0.1, out=tmp_path / "first")
            pause_s = time.time()
            time.sleep(0.3)
            second = rig.run("cruise", duration=0.1, out=tmp_path / "second", log=False)
        frames = heard(listener, "Powertrain")
    assert (first.verdict, second.verdict) == ("pass", "pass")
    assert [state for state, _ in itertools.groupby(each["Ignition"] for each in frames)] == [1, 0, 1, 0]
    assert set(np.diff([each["Counter"] for each in frames]) % 15) == {1}
    assert sum(pause_s < each["time_s"] < pause_s + 0.3 for each in frames) > 10


def test_a_second_run_on_a_private_bus_hears_nothing_of_the_first(tmp_path):
    speeds = []

    def listen(inputs, outputs):
        speeds.append(float(inputs.wheel_speed_radps[0]))

    with hil.Rig(controller=listen, **PATIENT) as rig:
        for speed_kph in (150, 20):
            speeds.clear()
            rig.run(
                "cruise", duration=0.1, set={"speed_kph": speed_kph}, out=tmp_path / str(speed_kph), log=False
            )
    assert 10 < max(speeds) < 30


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux has pinning")
def test_the_recorder_leaves_the_cpu_of_the_loop(cruise, at_wait):
    allowed, recorders = os.sched_getaffinity(0), []

    def look():
        children = psutil.Process().children()
        recorders.extend(each.cpu_affinity() for each in children if "recorder" in " ".join(each.cmdline()))

    at_wait(5, look)
    pinned = cruise(**PATIENT).summary.timing.host["pinned_cpu"]
    assert [set(cpus) for cpus in recorders] == [allowed - {pinned} or allowed]
