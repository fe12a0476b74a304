"""ECUs in other processes, over real transports."""

import os
import sys
import threading
from pathlib import Path

import pytest
from bus_nodes import PATIENT
from c_ecu import cable, library, needs_cc, program, running
from hil.controllers.c_ecu import build_ecu
from processes import terminate

import hil
from hil.errors import InputError

pytestmark = needs_cc
has_vcan = pytest.mark.skipif(not Path("/sys/class/net/vcan0").exists(), reason="needs a vcan0 interface")


def stops_well(out, **options):
    """A stall of the host can lock a wheel, so a stop that had one is tried again."""
    for attempt in range(3):
        result = hil.run(set={"speed_kph": 70}, out=out / str(attempt), log=False, **PATIENT, **options)
        if result.verdict == "pass" or not result.summary.timing.missed_deadlines:
            break
    result.assert_verdict("pass")
    locked = hil.run(set={"speed_kph": 70}, clock="lockstep", controller="none", out=out / "none", log=False)
    assert result.metrics["stopping_distance_m"] < 0.9 * locked.metrics["stopping_distance_m"]
    counters = result.summary.bus.counters
    assert not any(counters.get(kind) for kind in ("bad_checksum", "stuck_counter", "garbled_frames"))


@pytest.mark.realtime
def test_c_ecu_closes_the_loop_over_slcan(tmp_path_factory, tmp_path):
    with running(program(tmp_path_factory)) as (_, channel):
        stops_well(tmp_path, interface="slcan", channel=channel, bitrate=500_000)


@pytest.mark.realtime
@pytest.mark.socketcan
@has_vcan
def test_c_ecu_closes_the_loop_over_socketcan(tmp_path_factory, tmp_path):
    """HIL_TEST_SLOWDOWN slows the clock for an emulated machine."""
    slowdown = float(os.environ.get("HIL_TEST_SLOWDOWN", 1))
    with running(program(tmp_path_factory), "vcan0"):
        stops_well(tmp_path, interface="socketcan", channel="vcan0", slowdown=slowdown)


@pytest.mark.realtime
def test_an_adapter_that_is_unplugged_ends_the_run(tmp_path_factory, tmp_path):
    with (
        running(program(tmp_path_factory)) as (ecu, channel),
        hil.Rig(interface="slcan", channel=channel, **PATIENT) as rig,
    ):
        rig.run("cruise", duration=0.05, out=tmp_path / "before", log=False).assert_verdict("pass")
        threading.Timer(0.5, ecu.kill).start()
        result = rig.run("cruise", duration=30, out=tmp_path / "during", log=False)
    assert result.verdict == "invalid"
    assert "plugged in" in result.summary.reasons[0]


@pytest.mark.realtime
@pytest.mark.parametrize("is_firmware", [False, True], ids=["reference", "firmware"])
def test_hil_ecu_closes_the_loop_over_a_cable(tmp_path_factory, tmp_path, is_firmware):
    controller = ["--controller", library(tmp_path_factory)] if is_firmware else []
    with cable() as channel:
        command = [sys.executable, "-m", "hil", "ecu", "--interface", "slcan", "--channel", channel]
        with (
            running(*command, *controller) as (ecu, greeting),
            hil.Rig(interface="slcan", channel=channel, **PATIENT) as rig,
        ):
            assert "Waiting for the bench" in greeting
            result = rig.run(set={"speed_kph": 70}, out=tmp_path, log=False)
            terminate(ecu)
            said = ecu.communicate(timeout=20)[0]
    assert (said.split(), ecu.returncode) == (["Running.", "Asleep."], 0)
    assert result.metrics["braking_efficiency"] > 0.75


def test_template_is_copied_once_and_compiles_without_warnings(tmp_path, capfd):
    build_ecu(tmp_path)
    assert capfd.readouterr().err == ""
    (tmp_path / "abs.c").write_text("a user's mistake")
    with pytest.raises(InputError, match="does not compile"):
        build_ecu(tmp_path)
    assert (tmp_path / "abs.c").read_text() == "a user's mistake"


def test_a_folder_with_other_files_is_left_alone(tmp_path):
    (tmp_path / "main.c").write_text("mine")
    with pytest.raises(InputError, match="new or empty folder"):
        build_ecu(tmp_path)
    assert [path.name for path in tmp_path.iterdir()] == ["main.c"]
