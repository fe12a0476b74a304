"""Whole firmware as a library: its power, its memory, its frames and its failures."""

import re
import shutil
import subprocess
import sys
import time
from pathlib import Path

import can
import numpy as np
import pytest
from c_ecu import library, needs_cc, program, running
from closed_loop import simulate
from hil.controllers.c_ecu import build_ecu
from stalls import answer_in_the_next_tick, stall

import hil
from hil.bus.loading import BENCH_DBC, BUILT_IN_MAPS
from hil.ecu.node import failure
from hil.errors import InputError
from hil.scenarios.source import load_source
from hil.sim.lockstep import NO_ROWS, run_ticks

pytestmark = needs_cc
HEADERS = Path(hil.__file__).with_name("ecu")
SENDS_ONLY = re.sub(
    r"(?m)^\[(receive|messages.BrakePressure|messages.EcuStatus)\][^[]*",
    "",
    BUILT_IN_MAPS["pressure"].read_text(),
)
CYCLE = {"ignition": [[0, 1], [0.2, 0], [0.4, 1]]}

# In each step it sends Probe: its steps, a static that starts at 7, and its kept count of power-ons.
PROBE = """
#include <stdlib.h>
#include "hil_firmware.h"
static int steps, seven = 7, waiting, heard;
static uint8_t *starts;
hil_frame last;
static int32_t power_on(void *kept) { starts = kept; ++*starts; seven++; ON_POWER; return 0; }
static int32_t receive(const hil_frame *frame) { heard += frame != NULL; ON_RECEIVE; return 0; }
static int32_t step(void) { steps++; waiting = 1; ON_STEP; return 0; }
static int32_t send(hil_frame *frame) {
    if (!waiting) return 0;
    waiting--;
    *frame = (hil_frame){.id = 0x300, .length = 4, .data = {steps & 255, steps >> 8, seven, *starts}};
    ON_SEND;
    return 1;
}
HIL_FIRMWARE(power_on, receive, step, send, 1);
"""
PROBE_MESSAGE = """BO_ 768 Probe: 4 ECU
 SG_ Steps : 0|16@1+ (1,0) [0|0] "" Bench
 SG_ Seven : 16|8@1+ (1,0) [0|0] "" Bench
 SG_ Starts : 24|8@1+ (1,0) [0|0] "" Bench

"""


def source(**hooks):
    names = ("power", "receive", "step", "send")
    return "".join(f"#define ON_{name.upper()} {hooks.get(name, '')}\n" for name in names) + PROBE


def compiled(folder, text, *options):
    command = ["cc", "-shared", "-fPIC", f"-I{HEADERS}", *options, "-xc", "-", "-o", folder / "probe.so"]
    subprocess.run(command, input=text, text=True, check=True)
    return folder / "probe.so"


@pytest.fixture
def probed(tmp_path):
    """Runs a probe, on a map that receives no commands."""
    (tmp_path / "bench.dbc").write_text(
        BENCH_DBC.read_text().replace("BO_ 160", PROBE_MESSAGE + "BO_ 160", 1)
    )
    (tmp_path / "map.toml").write_text(SENDS_ONLY)

    def run(controller, clock="lockstep", **changes):
        changes = {"record": ["Probe.*"], "duration_s": 0.6, **changes}
        options = {"map": tmp_path / "map.toml", "clock": clock, "set": changes}
        return hil.run("cruise", controller=controller, out=tmp_path / f"run-{next(numbers)}", **options)

    numbers = iter(range(10))
    return run


def logged(result, can_id):
    return [frame for frame in can.BLFReader(result.folder / "can.blf") if frame.arbitration_id == can_id]


def lives(frames):
    """For each power-on: the count of them, the static, and the first and last step that was seen."""
    rows = np.array([[frame.data[3], frame.data[2], frame.data[0] + 256 * frame.data[1]] for frame in frames])
    return [
        (*life[0].tolist(), life[-1, 2]) for life in np.split(rows, np.flatnonzero(np.diff(rows[:, 0])) + 1)
    ]


@pytest.mark.parametrize("clock", ["lockstep", pytest.param("realtime", marks=pytest.mark.realtime)])
def test_only_the_kept_memory_survives_an_ignition_cycle_and_not_a_run(probed, tmp_path, clock):
    probe = compiled(tmp_path, source())
    for _ in range(2):
        result = probed(probe, clock, stimuli=CYCLE)
        (*first, _, first_steps), second = lives(logged(result, 0x300))
        assert (first, second[:3]) == ([1, 8], (2, 8, 1))
        assert (first_steps, second[3]) == pytest.approx((200, 200), abs=11)  # Powertrain comes every 10 ms
        assert result.record["Probe.Starts"][-1] == 2
        assert "Probe.Starts" not in result.summary.conduct.unobserved


def test_a_reset_sends_what_is_waiting_and_starts_afresh(probed, tmp_path):
    result = probed(compiled(tmp_path, source(step="if (steps == 250) return HIL_RESET")))
    assert [life[:3] for life in lives(logged(result, 0x300))[1:]] == [(2, 8, 1), (3, 8, 1)]
    assert lives(logged(result, 0x300))[1][3] == 250


@pytest.mark.realtime
def test_the_process_has_the_same_lives(probed, tmp_path_factory, tmp_path):
    """It gets the frames of the library's run, with a pause that must not count as time."""
    text = source(step="if (*starts == 1 && !heard) steps = waiting = 0; if (steps == 150) return HIL_RESET")
    folder = tmp_path / "ecu"
    shutil.copytree(program(tmp_path_factory).parent.parent / "pc", folder / "pc")
    for name in ("bench.dbc", "e2e.c", "e2e.h"):
        shutil.copy(program(tmp_path_factory).parent.parent / name, folder)
    (folder / "firmware.c").write_text(text)
    result = probed(build_ecu(folder).with_suffix(".so"), stimuli=CYCLE)
    simulated, answers = logged(result, 0x300), []
    with (
        running(folder / "build/ecu") as (_, channel),
        can.Bus(channel, "slcan", sleep_after_open=0, ignore_config=True) as bus,
    ):
        time.sleep(0.05)  # in its first 10 ms, the first slow frame would move its clock on
        for number, frame in enumerate(f for f in can.BLFReader(result.folder / "can.blf") if not f.is_rx):
            bus.send(frame)
            answers += iter(lambda: bus.recv(0), None)
            time.sleep(0.2 * (number == 220))
        while len(answers) < len(simulated) - 2:
            answers.append(bus.recv(10))
    assert len(lives(simulated)) == 4
    np.testing.assert_array_equal(np.array(lives(answers))[:, :2], np.array(lives(simulated))[:, :2])
    np.testing.assert_allclose(lives(answers), lives(simulated), atol=3)


def test_it_hears_every_frame_whole(probed, tmp_path):
    echo = source(
        receive="if (frame->id == 0xC0) last = *frame",
        send="last.id = 0x1ABCDE; last.flags = HIL_EXTENDED | HIL_FD | HIL_BITRATE_SWITCH; "
        "last.length = 64; last.data[63] = heard; *frame = last",
    )
    result = probed(compiled(tmp_path, echo))
    last, motion = logged(result, 0x1ABCDE)[-1], logged(result, 0xC0)[-1]
    assert (last.is_extended_id, last.is_fd, last.bitrate_switch, len(last.data)) == (True, True, True, 64)
    assert last.data[:63] == motion.data + bytes(55)
    assert (last.data[63] - logged(result, 0x1ABCDE)[-101].data[63]) % 256 == 100 + 20 + 10 + 10


@pytest.mark.parametrize(
    ("hook", "code", "cause"),
    [
        ("receive", "*(volatile int *)0 = 1", "crashed with SIGSEGV"),
        ("step", "abort()", "crashed with SIGABRT"),
        ("send", "*(volatile int *)0 = 1", "crashed with SIGSEGV"),
        ("step", "return 5", "returned status 5"),
        ("step", "waiting = 65", "more than the limit of 64 frames in one step"),
        ("send", "waiting = 1", "more than the limit of 64 frames in one step"),
        ("send", "frame->id = 0x800", "id 0x800, flags 0x0, bus 0, length 4. An id has 11 bits"),
        ("send", "frame->length = 12", "up to 8 bytes"),
        ("send", "(frame->flags = HIL_FD, frame->length = 40)", "up to 8 bytes"),
        ("send", "frame->flags = HIL_BITRATE_SWITCH", "those flags"),
        ("send", "frame->flags = HIL_FD | HIL_REMOTE", "those flags"),
        ("send", "frame->bus = 1", "no such bus"),
        ("send", "frame->id = 0xA0", "The bench sends that id"),
    ],
)
def test_a_failure_ends_the_run_with_its_cause(probed, tmp_path, hook, code, cause):
    result = probed(compiled(tmp_path, source(**{hook: f"if (steps >= 300) {code}"})))
    assert (result.verdict, result.record.rows) == ("invalid", pytest.approx(300, abs=2))
    assert cause in result.summary.reasons[0]


def test_a_crash_at_a_later_power_on_and_a_full_step(probed, tmp_path):
    result = probed(
        compiled(tmp_path, source(power="if (*starts == 2) abort()", step="waiting = 64")), stimuli=CYCLE
    )
    assert "crashed with SIGABRT" in result.summary.reasons[0]
    assert len(logged(result, 0x300)) == pytest.approx(64 * 200, rel=0.06)


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux has -z nodelete")
def test_firmware_that_cannot_be_unloaded_proves_nothing(probed, tmp_path):
    result = probed(compiled(tmp_path, source(), "-Wl,-z,nodelete"), stimuli=CYCLE)
    assert (result.verdict, "static variables carry over" in result.summary.reasons[0]) == ("invalid", True)


def test_the_time_of_a_failure_is_that_of_the_record(probed, tmp_path):
    probe = compiled(tmp_path, source(step="if (steps == 2000) abort()"))
    result = probed(probe, drive_off=True, speed_kph=5, duration_s=5)
    assert 0 < result.record.rows < 1900
    assert float(result.summary.reasons[0].split()[1]) == pytest.approx(
        result.record["time_s"][-1], abs=0.002
    )


def test_firmware_that_never_commands_is_invalid(tmp_path):
    result = hil.run(controller=compiled(tmp_path, source()), clock="lockstep", out=tmp_path / "run")
    assert (result.verdict, "The ECU never sent" in result.summary.reasons[0]) == ("invalid", True)


def test_a_second_run_at_once_stops_the_first(tmp_path_factory):
    rigs = [hil.Rig(clock="lockstep", controller=library(tmp_path_factory)) for _ in range(2)]
    first, second = (rig.builder().build(load_source("cruise").scenario) for rig in rigs)
    for setup in (first, second, first, second):
        run_ticks(setup.sim, setup.node, NO_ROWS, 50, NO_ROWS)
    assert (second.sim.tick, "taken over by another run" in failure(first.node)) == (100, True)


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        (
            "HIL_FIRMWARE(",
            "#undef HIL_FIRMWARE_VERSION\n#define HIL_FIRMWARE_VERSION 9\nHIL_FIRMWARE(",
            "version 9",
        ),
        ("step, send, 1", "NULL, send, 1", "step function is NULL"),
        ("send, 1)", "send, -1)", "limit of 100 MB"),
        ("HIL_FIRMWARE(", "HIL_EXPORT int hil_controller;\nHIL_FIRMWARE(", "exports both"),
    ],
)
def test_a_wrong_description_is_refused(tmp_path, old, new, message):
    with pytest.raises(InputError, match=message):
        hil.Rig(clock="lockstep", controller=compiled(tmp_path, source().replace(old, new)))


def test_it_takes_no_parameters(tmp_path_factory):
    with pytest.raises(InputError, match=r"controller\.gain: whole firmware"):
        simulate(changes={"controller": {"gain": 1}}, controller=library(tmp_path_factory))


def test_each_run_of_a_sweep_starts_blank(tmp_path_factory, tmp_path):
    """Its builder uses the last run's memory again."""
    builder = hil.Rig(clock="lockstep", controller=library(tmp_path_factory)).builder()
    broken = {"duration_s": 1, "faults": [{"kind": "silent", "target": "wheel_speed_fl", "at_s": 0.1}]}
    for changes, lamp, kept in ((broken, 1, 0x2F), ({"duration_s": 1}, 0, 0)):
        setup = builder.build(load_source("cruise").changed(changes).scenario)
        record = builder.run_in_memory(setup, ["command_warning_lamp"])
        assert (record["command_warning_lamp"].max(), setup.node.board.kept[0]) == (lamp, kept)


def test_the_example_goes_on_without_motion_frames(tmp_path_factory):
    faults = [{"kind": "dropped", "target": "Motion", "at_s": 1}]
    changes = {"duration_s": 2, "faults": faults}
    record = simulate("cruise", changes, controller=library(tmp_path_factory)).record
    assert record["time_s"][record["command_warning_lamp"].argmax()] == pytest.approx(1.06, abs=0.015)
    assert record["command_age_ms"].max() < 8


@pytest.mark.realtime
@pytest.mark.parametrize("road", ["dry", "wet"])
def test_the_library_agrees_with_the_process(tmp_path_factory, tmp_path, monkeypatch, road):
    options = {"set": {"speed_kph": 70, "road": road}, "log": False}
    simulated = hil.run(controller=library(tmp_path_factory), clock="lockstep", out=tmp_path / "a", **options)
    answer_in_the_next_tick(monkeypatch, stall(monkeypatch, {}))
    with running(program(tmp_path_factory)) as (_, channel):
        paced = hil.run(interface="slcan", channel=channel, out=tmp_path / "b", **options)
    for metric in ("stopping_distance_m", "stopping_time_s"):
        assert paced.metrics[metric] == pytest.approx(simulated.metrics[metric], rel=0.02)


@pytest.mark.skipif(sys.platform == "win32", reason="Windows has no pty for the C example's process")
def test_sources_with_their_own_main_loop_get_only_a_process(tmp_path, caplog):
    (tmp_path / "bench.dbc").write_text(BENCH_DBC.read_text())
    (tmp_path / "main.c").write_text('#include "bench.h"\nint main(void) { return BENCH_MOTION_FRAME_ID; }')
    assert subprocess.run([build_ecu(tmp_path)]).returncode == 0xC0
    assert "gets no ecu.so" in caplog.text
    assert not (tmp_path / "build/ecu.so").exists()


@needs_cc
def test_a_car_above_its_top_speed_waits_for_the_ecu(tmp_path_factory, tmp_path):
    options = {"clock": "lockstep", "controller": library(tmp_path_factory), "log": False}
    result = hil.run("abs-stop", set={"speed_kph": 270}, out=tmp_path / "run", **options)
    assert result.verdict == "pass", result.summary.reasons
