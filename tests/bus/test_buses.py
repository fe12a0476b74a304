"""Two buses, with cantools and python-can on the far end. Ids and message names occur on both."""

import contextlib
import os
import select
import socket
import subprocess
import sys
import threading
import time
import uuid

import can
import cantools
import numpy as np
import pytest
from bus_nodes import PATIENT, commands, heard, join, thread_ecu
from typer.testing import CliRunner

import hil
from hil.api.bus import bus_settings
from hil.bus.adapters.buses import open_buses
from hil.bus.frame import BUS_SHIFT, REMOTE, SCRIPTED, Frame
from hil.bus.loading import BENCH_DBC, BUILT_IN_MAPS, load_layout
from hil.cli import app
from hil.errors import InputError
from hil.jit import Table

# Motion has the name and the id of a message on the main bus, and Lamp the id of its BrakePressure.
PRIVATE_DBC = """VERSION ""
BO_ 192 Motion: 12 Bench
 SG_ Counter : 0|8@1+ (1,0) [0|255] "" ECU
 SG_ YawRate : 8|16@1- (0.01,0) [0|0] "deg/s" ECU
 SG_ Wheel : 64|16@1+ (0.01,0) [0|0] "rad/s" ECU
 SG_ Heat : 80|8@1+ (1,0) [0|0] "degC" ECU
BO_ 176 Lamp: 8 ECU
 SG_ On : 0|1@1+ (1,0) [0|1] "" Bench
BO_ 300 Cabin: 1 Bench
 SG_ Gear : 0|8@1+ (1,0) [0|0] "" ECU
BO_ 208 Driver: 1 Bench
 SG_ BrakeSwitch : 0|8@1+ (1,0) [0|0] "" ECU
"""
PRIVATE = """
[buses.private]
dbc = "dbc/private.dbc"
rest_bus = ["Cabin"]
{keys}
send = {{ yaw_rate = "Motion.YawRate", wheel_speed_fl = "Motion.Wheel" }}
receive = {{ warning_lamp = "Lamp.On" }}
messages.Motion = {{ period_ms = 4, counter = "Counter" }}
"""
FAR = cantools.database.load_string(PRIVATE_DBC)
LAMP_ON = can.Message(arbitration_id=176, is_extended_id=False, data=FAR.encode_message("Lamp", {"On": 1}))


@pytest.fixture(autouse=True)
def in_a_folder_of_its_own(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr("hil.bus.adapters.adapter.LISTEN_S", 0.05)


@pytest.fixture
def write(tmp_path):
    def write(main="", private="", further=""):
        (tmp_path / "car/dbc").mkdir(parents=True, exist_ok=True)
        (tmp_path / "car/dbc/private.dbc").write_text(PRIVATE_DBC)
        (tmp_path / "car/bench.dbc").write_text(BENCH_DBC.read_text())
        own = BUILT_IN_MAPS["pressure"].read_text().replace("warning_lamp =", "# ")
        (path := tmp_path / "car/map.toml").write_text(
            f"{main}\n{own}{PRIVATE.format(keys=private)}{further}"
        )
        return path

    return write


@pytest.fixture
def wires(write):
    """Options for a rig, and for joining its main and its private bus."""
    main, private = ({"channel": uuid.uuid4().hex} for _ in range(2))
    buses = {"main": f"virtual:{main['channel']}", "private": {"interface": "virtual", **private}}
    return {"map": write(), "buses": buses}, main, private


def lockstep(signal_map, scenario="cruise", **options):
    with hil.Rig(clock="lockstep", map=signal_map) as rig:
        return rig.run(scenario, **{"duration": 0.5, **options})


def logged(result, channel, can_id=None):
    """The time and the frame."""
    start_s = round(result.summary.started.timestamp(), 3)
    with can.BLFReader(result.folder / "can.blf") as log:
        frames = [f for f in log if f.channel == channel and can_id in (None, f.arbitration_id)]
    return [(round(frame.timestamp - start_s, 3), frame) for frame in frames]


@contextlib.contextmanager
def repeating(options, message):
    with join(options) as bus:
        task = bus.send_periodic(message, 0.01)
        yield
        task.stop()
        task.thread.join()


@contextlib.contextmanager
def null_modem():
    """The names of two ptys. What is written to one can be read from the other."""
    (one, one_end), (other, other_end) = os.openpty(), os.openpty()
    stop = threading.Event()

    def relay():
        while not stop.is_set():
            for source in select.select([one, other], [], [], 0.05)[0]:
                with contextlib.suppress(BlockingIOError):
                    os.write(other if source == one else one, os.read(source, 4096))

    for near, far in ((one, one_end), (other, other_end)):
        pytest.importorskip("tty").setraw(far)
        os.set_blocking(near, False)
    (thread := threading.Thread(target=relay)).start()
    try:
        yield os.ttyname(one_end), os.ttyname(other_end)
    finally:
        stop.set()
        thread.join()
        for descriptor in (one, one_end, other, other_end):
            os.close(descriptor)


def test_the_log_has_each_bus_as_a_channel_and_a_quantity_on_both(write):
    result = lockstep(write(), set={"driver.steering_wheel_deg": [[0, 0], [0.3, 30]]}, duration=1)
    bench = cantools.database.load_file(BENCH_DBC)
    (_, classic), (_, fd) = (logged(result, channel, 192)[-1] for channel in (0, 1))
    assert (classic.is_fd, len(classic.data), fd.is_fd, len(fd.data)) == (False, 8, True, 12)
    yaw_degps = np.degrees(result.record["sensor_yaw_rate_radps"][-1])
    assert abs(yaw_degps) > 3
    assert FAR.decode_message(192, fd.data)["YawRate"] == pytest.approx(yaw_degps, abs=0.5)
    assert np.degrees(bench.decode_message(192, classic.data)["YawRate"]) == pytest.approx(yaw_degps, abs=0.5)
    assert {(f.arbitration_id, f.is_rx) for _, f in logged(result, 1)} == {(192, 0), (300, 0), (176, 1)}
    assert result.summary.bus.counters["foreign_frames"] == 0
    assert {path.rpartition("/")[2] for path in result.summary.files} >= {"bench.dbc", "private.dbc"}


def test_the_summary_and_the_report_have_the_load_of_each_bus(write):
    result = lockstep(write(private="bitrate = 250000\ndata_bitrate = 1000000"))
    private = 250 * (34 / 250e3 + 153 / 1e6) + 100 * (135 + 65) / 250e3
    assert result.summary.bus.loads_percent == pytest.approx(
        {"main": 44.9, "private": 100 * private}, abs=0.1
    )
    assert "Bus load of private, calculated" in result.report.read_text(encoding="utf-8")
    with pytest.raises(InputError, match=r"on bus private need up to \d+% of a bus at 20000"):
        lockstep(write(private="bitrate = 20000"))


def test_signals_are_named_with_their_bus_or_without_it_where_that_is_clear(write):
    settings = {
        "stimuli": {"private:Motion.Heat": [[0, 20], [0.2, 80]], "Cabin.Gear": [[0, 3]]},
        "record": ["Driver.*", "Motion.Counter*"],
        "expectations": [{"when": "private:Motion.Heat > 70", "then": "Cabin.Gear == 3", "within_s": 0.1}],
        "criteria": [
            {"metric": "max.Cabin.Gear", "min": 3},
            {"metric": "max.private:Motion.Heat", "min": 80},
        ],
    }
    result = lockstep(signal_map := write(), set=settings)
    assert result.verdict == "pass", result.summary.reasons
    assert FAR.decode_message(192, logged(result, 1, 192)[-1][1].data)["Heat"] == 80
    record = result.record
    assert record["Cabin.Gear"][-1] == record["private:Cabin.Gear"][-1] == 3
    assert (record["main:Motion.Counter"].max(), record["private:Motion.Counter"].max() > 100) == (14, True)
    assert "main:Driver.BrakeSwitch" in record and "private:Driver.BrakeSwitch" not in record
    with pytest.raises(KeyError, match=r"main:Motion\.Counter or private:Motion\.Counter"):
        record["Motion.Counter"]
    again = lockstep(signal_map, result.folder, duration=None)
    assert all(np.array_equal(record[name], again.record[name], equal_nan=True) for name in record)
    assert hil.score(result.folder).verdict == "pass"


@pytest.mark.parametrize(
    "settings",
    [
        {"stimuli": {"Motion.YawRate": [[0, 1]]}},
        {"end_when": "Motion.YawRate > 1"},
        {"record": ["Motion.YawRate"]},
        {"faults": [{"kind": "stuck", "target": "Motion.YawRate"}]},
        {"faults": [{"kind": "dropped", "target": "Motion"}]},
        {"record": ["Driver.BrakeSwitch", "private:Driver.BrakeSwitch"]},
    ],
)
def test_an_ambiguous_name_gets_the_choices(write, settings):
    with pytest.raises(InputError, match=r"Write main:[\w.]+ or private:[\w.]+\."):
        lockstep(write(), set=settings)


@pytest.mark.parametrize(
    ("kind", "target", "silent", "spoilt"),
    [
        ("dropped", "private:Motion", {(1, 192)}, {"sensor_yaw_rate_radps", "sensor_wheel_speed_fl_radps"}),
        ("dropped", "main:Motion", {(0, 192)}, {"sensor_yaw_rate_radps", "sensor_ax_mps2", "sensor_ay_mps2"}),
        ("dropped", "Cabin", {(1, 300)}, set()),
        ("silent", "yaw_rate", {(0, 192), (1, 192)}, None),
        ("dropped", "private", {(1, 192), (1, 300)}, None),
    ],
)
def test_a_fault_strikes_only_its_target(write, kind, target, silent, spoilt):
    result = lockstep(write(), faults=[{"kind": kind, "target": target, "at_s": 0.2, "for_s": 0.2}])
    frames = [(t, (f.channel, f.arbitration_id)) for channel in (0, 1) for t, f in logged(result, channel)]
    during, after = ({key for t, key in frames if start < t < start + 0.09} for start in (0.25, 0.41))
    assert after - during == silent
    (span,) = result.summary.conduct.faults
    assert spoilt is None or set(span.channels) == spoilt
    assert ("command_warning_lamp" in span.channels) == (target == "private")


def test_a_fault_on_a_bus_outlasts_one_on_its_message(write):
    faults = [
        {"kind": "delayed", "target": "private", "amount": 40},
        {"kind": "delayed", "target": "private:Motion", "amount": 40, "at_s": 0.1, "for_s": 0.1},
    ]
    times_s = [time_s for time_s, _ in logged(lockstep(write(), faults=faults), 1, 192)]
    assert set(np.diff([time_s for time_s in times_s if time_s > 0.05]).round(3)) == {0.004}


def test_a_fault_on_a_bus_takes_the_messages_that_can_have_it(write):
    result = lockstep(write(), faults=[{"kind": "frozen_counter", "target": "private", "at_s": 0.1}])
    assert len({frame.data[0] for time_s, frame in logged(result, 1, 192) if time_s > 0.11}) == 1
    with pytest.raises(InputError, match="private has no checksum"):
        lockstep(write(), faults=[{"kind": "wrong_checksum", "target": "private"}])


def test_a_map_may_consist_of_named_buses_that_share_a_dbc(tmp_path):
    (path := tmp_path / "map.toml").write_text(
        '[buses.a.send]\nyaw_rate = "Motion.YawRate"\n[buses.b.send]\nax = "Motion.AccelX"\n'
    )
    layout = load_layout(None, path, 0.3)
    assert (layout.bus_names, layout.bus_number("B"), layout.bus_number(None)) == (("a", "b"), 1, 0)
    assert [message.name for message in layout.messages] == ["a:Motion", "b:Motion"]
    with pytest.raises(InputError, match=r"has no bus c\. Choose from a, b"):
        layout.bus_number("c")


@pytest.mark.parametrize(
    ("further", "complaint"),
    [
        ('[buses.x.receive]\nwarning_lamp = "EcuStatus.WarningLamp"', "are the same command"),
        ('[buses.x.receive]\nbrake_torque_fl = "BrakeTorque.TorqueFL"', "command the same brake"),
        ('[buses.x.send]\nay = "Cabin.Gear"', r"buses\.x: send\.ay: .*bench\.dbc has no message Cabin"),
        ('[buses.x]\ninterface = "udp_multicast"', "bus x: .*whole local network"),
        ('[buses.x]\ninterface = "pcan"', "bus x: .*needs a channel"),
        ("[buses.x]\nbitrat = 1", "Did you mean bitrate"),
        ("[buses.MAIN]", "another bus or a quantity"),
        ("[buses.Driver]", "a message is called Driver too"),
        ('[buses."a:b"]', "letters, digits"),
    ],
)
def test_a_wrong_map_is_refused(write, further, complaint):
    with pytest.raises(InputError, match=complaint):
        hil.check(map=write(further=further))


@pytest.mark.parametrize(
    ("options", "complaint"),
    [
        ({"interface": "virtual", "channel": "a"}, "Bus private has no adapter, and bus main has one"),
        ({"buses": {"private": "virtual:a"}}, "Bus main has no adapter"),
        ({"buses": {"main": "virtual:a", "private": "virtual:a"}}, "main and private are both on virtual a"),
        ({"buses": {"privat": "virtual:a"}}, "Did you mean private"),
        ({"buses": {"private": "virtual:a,fast"}}, "write fast as KEY=VALUE"),
        ({"interface": "virtual", "buses": {"main": "virtual:a"}}, "both name an adapter"),
        ({"interface": "map"}, "names no adapter for bus main"),
        ({"buses": {"main": "virtual", "private": "slcan:absent"}}, "bus private: .*cannot be opened"),
    ],
)
def test_wrong_adapters_are_refused_before_a_run_has_a_folder(write, tmp_path, options, complaint):
    with pytest.raises(InputError, match=complaint), hil.Rig(map=write(), **options) as rig:
        rig.run("cruise", out="run")
    assert not (tmp_path / "run").exists()


def test_what_is_given_overrides_the_adapters_of_the_map(write):
    main = 'interface = "pcan"\nchannel = "A"\nbitrate = 1000000'
    private = 'interface = "vector"\nchannel = 1\ndata_bitrate = 4000000\noptions = { serial = 7 }'
    options = {"map": write(main, private), "interface": "map", "channel": "B"}
    buses = bus_settings(options).buses
    assert [bus.model_dump() for bus in buses.values()] == [
        {"interface": "pcan", "channel": "B", "bitrate": 1000000, "options": {}},
        {"interface": "vector", "channel": 1, "bitrate": None, "options": {"serial": 7, "data_bitrate": 4e6}},
    ]
    other = bus_settings(options | {"buses": {"private": "slcan:socket://127.0.0.1:9,bitrate=250000"}})
    assert other.buses["private"].model_dump() == {
        "interface": "slcan",
        "channel": "socket://127.0.0.1:9",
        "bitrate": 250000,
        "options": {"data_bitrate": 4000000},
    }
    with pytest.raises(InputError, match="lockstep opens no bus"):
        hil.Rig(clock="lockstep", controller="none", **options)


@pytest.mark.parametrize("clock", ["lockstep", pytest.param("realtime", marks=pytest.mark.realtime)])
def test_a_map_alone_opens_no_adapter_and_a_built_in_controller_uses_both_buses(write, clock):
    absent = 'interface = "slcan"\nchannel = "absent-{}"'.format
    with hil.Rig(clock=clock, map=write(absent(0), absent(1)), **PATIENT) as rig:
        result = rig.run("cruise", duration=0.5, faults=[{"kind": "dropped", "target": "WheelSpeeds"}])
    assert result.record["command_warning_lamp"][-1] == 1


def test_raw_frames_leave_on_their_own_bus_and_received_ones_get_its_number(wires):
    options, main, private = wires
    frames = [Frame(can_id=1, flags=SCRIPTED), Frame(can_id=2, flags=REMOTE | 1 << BUS_SHIFT, length=3)]
    wire = open_buses(bus_settings(options), load_layout(None, options["map"], 0.3))
    with wire, join(main) as first, join(private) as second:
        wire.load(Table.of(Frame, frames), 2)
        wire.send()
        got = [[(m.arbitration_id, m.is_remote_frame, m.dlc) for m in heard(bus)] for bus in (first, second)]
        assert got == [[(1, False, 0)], [(2, True, 3)]]
        second.send(LAMP_ON)
        first.send(LAMP_ON)
        assert [wire.inbox[index].flags >> BUS_SHIFT for index in range(wire.drain())] == [0, 1]


@pytest.mark.realtime
def test_an_ecu_on_two_buses_which_stay_alive_and_parked_between_runs(wires):
    options, main, private = wires
    with hil.Rig(controller="external", **options, **PATIENT) as rig, join(private) as far:
        with thread_ecu(main, lambda step: commands(step, bar=2)), repeating(private, LAMP_ON):
            record = rig.run("cruise", duration=0.3, log=True).record
            time.sleep(0.1)
            rig.run("cruise", duration=0.1)
        frames = [FAR.decode_message(192, f.data) for f in heard(far) if f.arbitration_id == 192 and f.is_fd]
    # Lamp has the id of BrakePressure, and neither is taken for the other.
    assert set(record["command_brake_pressure_fl_bar"]) == {2} and set(record["command_warning_lamp"]) == {1}
    assert set(np.diff([frame["Counter"] for frame in frames]) % 256) == {1}
    moving = np.array([frame["Wheel"] > 0 for frame in frames])
    assert (np.count_nonzero(np.diff(moving)), moving[-1]) == (3, False)


@pytest.mark.realtime
def test_commands_on_the_wrong_bus_are_not_applied(wires):
    options, _, private = wires
    with hil.Rig(controller="external", ready_timeout=0.3, **options) as rig, thread_ecu(private):
        summary = rig.run("cruise", duration=0.2).summary
    assert summary.verdict == "invalid" and "main:BrakePressure: 0 frames" in summary.reasons[0]
    assert summary.bus.counters["foreign_frames"] > 0


@pytest.mark.realtime
def test_a_clash_and_lost_frames_name_their_bus(wires):
    options, main, private = wires
    cabin = can.Message(arbitration_id=300, is_extended_id=False, data=[0])
    with hil.Rig(controller="none", **options, **PATIENT) as rig:
        with repeating(private, cabin), pytest.raises(InputError, match=r"\(bus private\) already sends"):
            rig.run("cruise", duration=0.2)
        with repeating(main, cabin), join(private, rx_queue_size=1):
            (reason,) = rig.run("cruise", duration=0.2).summary.reasons
    assert "frames could not be sent on bus private" in reason


@pytest.mark.realtime
def test_an_unplugged_adapter_is_named_and_the_other_bus_is_parked(wires):
    options, main, _ = wires
    with socket.create_server(("127.0.0.1", 0)) as server, join(main) as far:

        def unplug():
            with server.accept()[0] as line:
                while b"t12C" not in line.recv(4096):
                    pass

        (thread := threading.Thread(target=unplug, daemon=True)).start()
        options["buses"]["private"] = f"slcan:socket://127.0.0.1:{server.getsockname()[1]}"
        with hil.Rig(controller="none", **options, **PATIENT) as rig:
            reasons = rig.run("cruise", duration=20).summary.reasons
        thread.join()
        assert heard(far, "Powertrain")[-1]["Ignition"] in (0, "Off")
    assert "(bus private) stopped working" in reasons[0]


def test_check_gives_the_load_and_what_it_heard_on_each_bus(wires):
    options, main, private = wires
    flags = [
        f"--bus=main=virtual:{main['channel']}",
        f"--bus=private=virtual:{private['channel']},bitrate=250000",
    ]
    with repeating(private, commands(0)[1]):
        done = CliRunner().invoke(app, ["check", f"--map={options['map']}", "--duration=0.2", *flags])
    assert done.exit_code == 3
    assert "44.9% at 500000 bit/s on bus main, 13.3% at 250000 bit/s on bus private" in done.output
    on_main, on_private = done.output.partition("Bus main")[2].split("Bus private")
    assert "main:EcuStatus" in on_main and "private:Lamp" in on_private
    assert "main:EcuStatus has this id. Are the cables swapped?" in on_private


def test_a_controller_reads_on_one_bus_and_writes_on_the_other(write, tmp_path):
    (controller := tmp_path / "gateway.py").write_text(
        'READS = {"heat": "private:Motion.Heat"}\nWRITES = {"torque": "BrakeTorque.TorqueFL"}\n'
        "def step(inputs, outputs, parameters, state):\n    outputs.torque = 2 * inputs.heat\n"
    )
    with hil.Rig(clock="lockstep", map=write(), controller=controller) as rig:
        result = rig.run("cruise", duration=0.2, set={"stimuli": {"private:Motion.Heat": [[0, 40]]}})
    bench = cantools.database.load_file(BENCH_DBC)
    assert bench.decode_message(177, logged(result, 0, 177)[-1][1].data)["TorqueFL"] == 80


def test_a_script_reaches_the_signals_and_the_frames_of_each_bus(write):
    with hil.Rig(clock="lockstep", map=write()) as rig, rig.start("cruise", duration=0.5) as run:
        private = run.bus("private")
        run.set("private:Motion.Heat", 70)
        private.send(can.Message(arbitration_id=0xA0, is_extended_id=False, data=[7]))  # WheelSpeeds on main
        fault = run.inject(kind="dropped", target="main", at_s=0.1)
        run.wait(0.12)
        run.clear(fault)
        assert (run.get("private:Motion.Heat"), run.get("Driver.BrakeSwitch")) == (70, 0)
        assert {frame.arbitration_id for frame in heard(private)} == {176, 192, 300}
    assert [bytes(frame.data) for _, frame in logged(run.result, 1, 0xA0)] == [b"\x07"]


@pytest.mark.realtime
@pytest.mark.skipif(os.name != "posix", reason="needs ptys")
def test_hil_ecu_answers_the_bench_over_two_serial_lines(write):
    signal_map = write(private="messages.Lamp.period_ms = 5")
    with null_modem() as (main, its_main), null_modem() as (private, its_private):
        flags = [f"--map={signal_map}", f"--bus=main=slcan:{its_main}", f"--bus=private=slcan:{its_private}"]
        with subprocess.Popen([sys.executable, "-m", "hil", "ecu", *flags], stdout=subprocess.PIPE) as ecu:
            try:
                assert b"(bus private)" in ecu.stdout.readline()
                buses = {"main": f"slcan:{main}", "private": f"slcan:{private}"}
                with hil.Rig(map=signal_map, buses=buses, ready_timeout=30, **PATIENT) as rig:
                    fault = {"kind": "dropped", "target": "WheelSpeeds", "at_s": 0.1}
                    record = rig.run("cruise", duration=0.8, faults=[fault]).record
            finally:
                ecu.terminate()
    assert record["command_warning_lamp"][-1] == 1


def test_a_sweep_takes_every_dbc_along(write):
    result = hil.sweep("abs-stop", map=write(), grid={"road": ["dry"]}, jobs=1, out="sweep")
    assert result.verdict == "pass"
    assert "private.dbc" in "".join(path.read_text() for path in result.folder.glob("*.json"))
