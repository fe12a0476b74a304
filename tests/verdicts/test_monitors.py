"""Each monitor catches its kind of defect, and leaves sound designs alone."""

import tracemalloc

import numpy as np
import pytest
from hil.controllers import reference

import hil
from hil.bus.loading import BENCH_DBC, BUILT_IN_MAPS
from hil.ecu import NO_COMMAND
from hil.jit.reuse import PartCache
from hil.recording.record import Record
from hil.recording.summary import Conduct
from hil.scenarios.conduct import conduct_of
from hil.scenarios.source import load_source
from hil.verdicts.monitors.checks import MONITORS
from hil.verdicts.monitors.sample import monitored_channels
from hil.verdicts.monitors.scan import findings_in

PEDAL, THROTTLE, STEERING = (
    f"driver.{key}" for key in ("master_pressure_bar", "drive_torque_nm", "steering_wheel_deg")
)
LOST_WHEEL = {"kind": "silent", "target": "wheel_speed_rr", "at_s": 0.5}
CYCLE = {"stimuli.ignition": [[0, 1], [0.2, 0], [0.3, 1]]}


def press(bar, at_s=1.0):
    return {PEDAL: [[at_s, 0], [at_s + 0.2, bar]]}


def changed(change):
    """The reference controller, with something done to its outputs."""

    class Controller:
        PARAMETERS, STATE = reference.PARAMETERS, reference.STATE

        def step(self, inputs, outputs, parameters, state):
            reference.step(inputs, outputs, parameters, state)
            change(inputs, outputs)

    return Controller


def setting(field, value, when=lambda inputs, outputs: True, wheels=slice(None)):
    def change(inputs, outputs):
        if when(inputs, outputs):
            now = value(inputs, outputs) if callable(value) else value
            if np.ndim(getattr(outputs, field)):
                getattr(outputs, field)[wheels] = now
            else:
                setattr(outputs, field, now)

    return changed(change)


def brakes(*arguments, **named):
    return setting("brake_pressure_bar", *arguments, **named)


def lamp(*arguments):
    return setting("warning_lamp", *arguments)


def pedal(inputs, _):
    return inputs.master_pressure_bar


def is_lit(_, outputs):
    return outputs.warning_lamp


def after(time_s):
    return lambda inputs, _: inputs.time_s > time_s


def drive(controller, changes, **options):
    scenario = load_source("drive").changed({"speed_kph": 90, "duration_s": 4} | changes).scenario
    builder = hil.Rig(clock="lockstep", controller=controller, **options).builder()
    setup = builder.build(scenario)
    record = builder.run_in_memory(setup, setup.judge.channels)
    return setup.judge.score(record, scenario, conduct_of(setup, record))


def tripped(score):
    return {finding.name for finding in score.findings}


@pytest.fixture
def motor(tmp_path):
    """The options of a rig whose ECU commands the drive torque."""
    (tmp_path / "map.toml").write_text(
        BUILT_IN_MAPS["pressure"].read_text().replace("drive_torque_limit", "drive_torque")
    )
    return {"map": tmp_path / "map.toml", "dbc": BENCH_DBC}


def no_abs_and_no_lamp(inputs, outputs):
    outputs.brake_pressure_bar[:], outputs.warning_lamp = inputs.master_pressure_bar, 0


DEFECTS = {
    "no brakes at speed": ("deceleration", brakes(0), press(30) | {"speed_kph": 220}),
    "half the brakes": ("deceleration", brakes(lambda i, o: pedal(i, o) / 2), press(25)),
    "no brakes in reverse": ("deceleration", brakes(0), press(15) | {"speed_kph": -20}),
    "no brakes on ice": ("deceleration", brakes(0), press(100) | {"road": "ice"}),
    "no brakes in a turn": ("deceleration", brakes(0), press(25) | {STEERING: [[0, 0], [0.5, 30]]}),
    "no brakes beside the throttle": ("deceleration", brakes(0), press(30) | {THROTTLE: 800}),
    "no brakes with the lamp on": ("deceleration", brakes(0, is_lit), press(30) | {"faults": [LOST_WHEEL]}),
    "no brakes with one circuit": (
        "deceleration",
        brakes(0),
        press(40) | {"faults": [{"kind": "lost_circuit", "target": "circuit_2"}]},
    ),
    "brakes that come and go": ("deceleration", brakes(0, lambda i, _: i.time_s % 0.4 < 0.25), press(30)),
    **{
        f"brakes that drop out now and then at {bar} bar on {road}": (
            "deceleration",
            brakes(0, lambda i, _: i.time_s % 1.5 > 1.15),
            press(bar, 0.2) | {"road": road, "speed_kph": 130, "duration_s": 5},
        )
        for bar, road in [(15, "dry"), (50, "dry"), (160, "dry"), (160, "snow")]
    },
    "brakes by itself now and then": ("unasked-braking", brakes(20, lambda i, _: i.time_s % 1.2 < 0.22), {}),
    "one rear brake": ("deceleration", brakes(0, wheels=2), press(20)),
    "lets go on a hill": (
        "standstill",
        brakes(0, after(2)),
        {PEDAL: 30, "speed_kph": 0, "slope_percent": 10},
    ),
    "brakes by itself": ("unasked-braking", brakes(8, after(1)), {}),
    "brakes for a fault": ("unasked-braking", brakes(15, is_lit), {"faults": [LOST_WHEEL]}),
    "pulls the car into a slide": ("unasked-braking", brakes(60, after(1), wheels=0), {"speed_kph": 200}),
    "doubles the pedal": ("unasked-braking", brakes(lambda i, o: 2 * pedal(i, o)), press(15)),
    "cuts the torque": ("torque-cut", setting("drive_torque_limit_nm", 200), {THROTTLE: 700}),
    **{
        f"{defect} under {kind} on {target}": (name, controller, changes | {"faults": [fault]})
        for kind, target, amount in [
            ("delayed", "Powertrain", 20),
            ("delayed", "WheelSpeeds", 1),
            ("delayed", "BrakePressure", 5),
            ("offset", "master_pressure", 0.5),
            ("stuck", "torque_request", None),
            ("stuck", "brake_switch", None),
            ("dropped", "EcuStatus", None),
        ]
        for fault in [{"kind": kind, "target": target, "amount": amount, "at_s": 0.2}]
        for defect, name, controller, changes in [
            ("no brakes", "deceleration", brakes(0), press(40)),
            ("own braking", "unasked-braking", brakes(20, after(1)), {}),
        ]
    },
    "brakes with the ignition off": (
        "unasked-braking",
        brakes(20, after(1)),
        {"stimuli.ignition": [[0, 1], [0.8, 0]]},
    ),
    "spins the car": (
        "lock",
        brakes(200, after(1.5), wheels=slice(2, 4)),
        {STEERING: [[0, 0], [0.5, 30]], "waive": ["unasked-braking"]},
    ),
    "no ABS": ("lock", brakes(pedal), press(150)),
    "no ABS after an ignition cycle": ("lock", brakes(pedal), press(150, 1.3) | CYCLE),
    "cuts the torque after an ignition cycle": (
        "torque-cut",
        setting("drive_torque_limit_nm", 200),
        {THROTTLE: 700} | CYCLE,
    ),
    "no ABS in reverse": ("lock", brakes(pedal), press(150) | {"speed_kph": -40, "road": "snow"}),
    "no ABS after a fault, unannounced": (
        "lock",
        changed(no_abs_and_no_lamp),
        press(150) | {"faults": [{"kind": "fade", "target": "rear", "amount": 0.1}]},
    ),
    "lamp in a stop": ("lamp", lamp(lambda i, o: pedal(i, o) > 20), press(30)),
    "lamp always on": ("lamp", lamp(1), {}),
    "lamp goes out": ("lamp", lamp(0, after(3.5)), {"faults": [LOST_WHEEL]}),
    "lamp never lights": ("lamp", lamp(0), {"faults": [LOST_WHEEL]}),
    "lamp never lights, with another wheel stuck": (
        "lamp",
        lamp(0),
        {"faults": [LOST_WHEEL, {"kind": "stuck", "target": "wheel_speed_fl"}]},
    ),
}


@pytest.mark.parametrize("name", DEFECTS)
def test_a_defect_trips_its_monitor_where_the_reference_passes(name):
    monitor, controller, changes = DEFECTS[name]
    score = drive(controller, changes)
    assert score.verdict == "fail"
    assert score.findings[0].name == monitor
    assert drive("reference", changes).verdict == "pass"


def test_a_finding_names_its_time_its_wheel_and_its_channels():
    (finding,) = drive(brakes(0, lambda i, _: 2 < i.time_s < 3, wheels=3), press(20)).findings
    assert (finding.start_s, finding.end_s) == pytest.approx((2, 3), abs=0.06)
    assert (finding.wheel, finding.channels) == ("rr", ["master_pressure_bar", "brake_pressure_rr_bar"])


@pytest.mark.parametrize(
    ("torque_nm", "speed_kph", "monitor"),
    [(400, 50, "unasked-drive"), (-400, 0, "unasked-drive"), (-600, 90, "unasked-braking")],
)
def test_motor_torque_that_nobody_asked_for(torque_nm, speed_kph, monitor, motor):
    controller = setting("drive_torque_nm", torque_nm, after(1))
    assert tripped(drive(controller, {"speed_kph": speed_kph}, **motor)) == {monitor}


def test_regenerative_blending_is_sound(motor):
    def blend(inputs, outputs):
        if inputs.wheel_speed_radps[3] > 5:  # the motor takes over the front brakes' 48 N·m a bar
            taken_bar = min(max(inputs.master_pressure_bar - 1, 0), 25)
            outputs.brake_pressure_bar[:2] -= taken_bar
            outputs.drive_torque_nm = -48 * taken_bar

    score = drive(changed(blend), press(22) | {"speed_kph": 40, "duration_s": 6}, **motor)
    assert score.verdict == "pass"
    assert score.metrics["final.speed_mps"] < 0.01


def select_low(_, outputs):
    bar = outputs.brake_pressure_bar
    bar[:2], bar[2:] = bar[:2].min(), bar[2:].min()


def proportioning_valve(inputs, outputs):
    outputs.brake_pressure_bar[2:] = np.minimum(
        outputs.brake_pressure_bar[2:], 15 + 0.2 * inputs.master_pressure_bar
    )


def starts_with_a_lamp_test(inputs, outputs):
    if 0.3 < inputs.time_s < 3.2:
        outputs.brake_pressure_bar[:], outputs.warning_lamp = inputs.master_pressure_bar, 1


SPLIT = {"patches": [{"road": "ice", "to_y_m": 0}], "driver.course.kind": "straight"}
SOUND = {
    "select-low on both axles": (changed(select_low), press(120) | SPLIT),
    "select-low in a turn": (changed(select_low), press(120) | {STEERING: [[0, 0], [0.5, 40]]}),
    "yaw-moment limiting": ("reference", press(160) | SPLIT),
    "brake distribution": (changed(proportioning_valve), {PEDAL: [[0, 0], [3, 120]]}),
    "brake override": (setting("drive_torque_limit_nm", 0, pedal), press(10) | {THROTTLE: 900}),
    "traction control": ("reference", SPLIT | {"speed_kph": 0, THROTTLE: 2000}),
    "lamp test at ignition on": (lamp(lambda i, _: i.time_s < 2.5), {}),
    "ABS off with the lamp on": (brakes(pedal, is_lit), press(150) | {"faults": [LOST_WHEEL]}),
    "ABS off in the lamp test after a cycle": (changed(starts_with_a_lamp_test), press(150) | CYCLE),
    **{
        f"a dark lamp where {second} hides {first}": (
            lamp(0),
            {"faults": [LOST_WHEEL | {"kind": first}, LOST_WHEEL | {"kind": second, "at_s": 0.2}]},
        )
        for first, second in [("silent", "stuck"), ("reversed", "stuck"), ("reversed", "reversed")]
    },
    "an ECU without a lamp": (lamp(NO_COMMAND), press(30)),
    "slow brakes": ("reference", press(60) | {"vehicle.brake_rise_bar_per_s": 20}),
    "a slow engine": ("reference", {THROTTLE: 1000, "vehicle.torque_rise_s": 2}),
    "a weak engine": ("reference", {THROTTLE: 2500, "vehicle.max_power_kw": 20}),
    "a hill too steep for ice": (
        "reference",
        {PEDAL: 60, "speed_kph": 0, "slope_percent": 20, "road": "ice"},
    ),
    "a pedal too light for the hill": ("reference", {PEDAL: 5, "speed_kph": 0, "slope_percent": 25}),
    "faded pads": ("reference", press(30) | {"faults": [{"kind": "fade", "target": "all", "amount": 0.8}]}),
    "a stuck outlet": ("reference", press(160) | {"faults": [{"kind": "stuck_outlet", "target": "front"}]}),
    "a pedal sensor that reads high": (
        changed(no_abs_and_no_lamp),
        {"faults": [{"kind": "offset", "target": "master_pressure", "amount": 15}]},
    ),
}


@pytest.mark.parametrize("name", SOUND)
def test_neither_a_sound_design_nor_the_car_is_blamed(name):
    score = drive(*SOUND[name])
    assert (score.verdict, score.reasons) == ("pass", [])


def distrusts_the_pedal(inputs, outputs):
    if inputs.time_s > 1.1:
        outputs.brake_pressure_bar[:], outputs.warning_lamp = NO_COMMAND, 1


def dies_in_the_dark(inputs, outputs):
    distrusts_the_pedal(inputs, outputs)
    outputs.warning_lamp = 0


def fault(kind, target, **more):
    return {"faults": [{"kind": kind, "target": target, "at_s": 1, **more}]}


@pytest.mark.parametrize(
    ("controller", "changes", "is_excused"),
    [
        ("reference", fault("dropped", "BrakePressure"), True),
        ("reference", fault("wrong_checksum", "EcuStatus"), True),
        ("reference", fault("invalid_value", "brake_pressure_fl"), True),
        ("reference", fault("dropped", "master_pressure"), True),  # it hands the brakes back
        (changed(distrusts_the_pedal), fault("dropped", "master_pressure", for_s=0.3), True),
        (changed(dies_in_the_dark), fault("dropped", "master_pressure", for_s=0.3), False),
        (changed(distrusts_the_pedal), fault("dropped", "yaw_rate", for_s=0.3), False),
        (brakes(NO_COMMAND, after(1)), fault("stuck_inlet", "rl"), False),
        (brakes(NO_COMMAND, after(1)), fault("silent", "wheel_speed_fr"), False),
        (brakes(NO_COMMAND, after(1)), fault("dropped", "EcuStatus"), False),
        (brakes(NO_COMMAND, after(1)), fault("invalid_value", "brake_pressure_fl"), False),
        (lamp(NO_COMMAND, after(1)), fault("dropped", "BrakePressure"), False),
        (lamp(NO_COMMAND, after(2)), fault("silent", "wheel_speed_fr"), False),  # lit, but stale
        (brakes(NO_COMMAND, lambda i, _: i.time_s % 0.5 > 0.1), {}, False),
    ],
)
def test_silence_is_excused_only_for_the_commands_that_a_fault_touches(controller, changes, is_excused):
    score = drive(controller, changes)
    assert score.verdict == ("pass" if is_excused else "invalid")
    assert is_excused or "o valid" in score.reasons[0]


def test_a_scenario_waives_a_monitor_by_name_and_the_report_says_so(tmp_path):
    hill_hold = brakes(30, lambda i, _: i.time_s < 2.5)
    changes = {"speed_kph": 0, "slope_percent": 10, "duration_s": 3, PEDAL: [[0.5, 30], [0.6, 0]]}
    assert tripped(drive(hill_hold, changes)) == {"unasked-braking"}
    waived = changes | {"waive": ["Unasked_Braking"]}
    result = hil.run("drive", controller=hill_hold, clock="lockstep", set=waived, out=tmp_path)
    assert (result.verdict, result.summary.waived) == ("pass", ["unasked-braking"])
    assert "Waived monitors: unasked-braking" in result.report.read_text(encoding="utf-8")
    with pytest.raises(hil.InputError, match="Did you mean lock"):
        drive("reference", {"waive": ["locks"]})


def test_a_run_with_every_monitor_waived_needs_criteria():
    waived = press(30) | {"waive": MONITORS}
    assert drive(brakes(0), waived).verdict == "invalid"
    criteria = [{"metric": "final.speed_mps", "max": 20}]
    assert drive("reference", waived | {"criteria": criteria}).verdict == "pass"


def test_no_monitor_applies_without_a_controller():
    assert drive("none", press(150)).verdict == "pass"


def test_a_short_delay_explains_no_lasting_silence():
    fault = {"kind": "delayed", "target": "BrakePressure", "amount": 2}
    assert tripped(drive(brakes(NO_COMMAND, after(2)), {"faults": [fault]})) == {"alive"}


def test_a_run_whose_motion_was_never_judged_proves_nothing():
    score = drive(brakes(0), press(40) | {"stimuli.Motion.YawRate": 0})
    assert score.verdict == "invalid" and score.metrics["unjudged_s"] == pytest.approx(4, abs=0.02)


def test_memory_does_not_grow_with_the_length_of_a_run():
    scenario, conduct = load_source("drive").scenario, Conduct(on_bus=["command_warning_lamp"])

    def read(names, start, stop):
        time_s = np.arange(start, stop) / 1000
        columns = {"time_s": time_s, "command_warning_lamp": 1.0 * (time_s % 2 > 1)}
        return [columns.get(name, 0 * time_s) for name in names]

    def peak_bytes(rows):
        tracemalloc.start()
        found, _ = findings_in(
            Record(monitored_channels(conduct.on_bus, scenario.vehicle), rows, read),
            scenario,
            conduct,
            PartCache(),
        )
        peak = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        assert [finding.start_s for finding in found] == pytest.approx([1, 3, 5], abs=0.02)
        return peak

    peak_bytes(10_000)  # it may compile
    assert peak_bytes(1_000_000) < 1.2 * peak_bytes(50_000)


@pytest.mark.parametrize("name", ["ignition", "Powertrain.Ignition"])
def test_an_ecu_may_sleep_while_the_ignition_is_off_and_test_its_lamp_as_it_wakes(name):
    def sleep(inputs, outputs):
        outputs.warning_lamp = 2.5 < inputs.time_s < 4.5
        if 1 < inputs.time_s < 2.5:
            outputs.brake_pressure_bar[:] = outputs.warning_lamp = NO_COMMAND

    changes = {"duration_s": 6, "stimuli": {name: [[0, 1], [1, 0], [2, 1]]}}
    assert drive(changed(sleep), changes).verdict == "pass"
    assert drive(changed(sleep), {"duration_s": 6}).verdict == "invalid"


def test_a_run_with_the_ignition_off_throughout_proves_nothing():
    score = drive("reference", {"stimuli.ignition": 0})
    assert score.verdict == "invalid" and score.metrics["unjudged_s"] == pytest.approx(4, abs=0.02)


@pytest.mark.parametrize(("back_s", "verdict"), [(1.5, "pass"), (9, "invalid")])
def test_the_record_shows_an_ecu_that_is_not_back_when_a_script_ends_the_run(tmp_path, back_s, verdict):
    controller = brakes(NO_COMMAND, lambda i, _: 0.5 < i.time_s < back_s)
    with (
        hil.Rig(clock="lockstep", controller=controller) as rig,
        pytest.raises(hil.WaitTimeout),
        rig.start("drive", out=tmp_path / "run") as run,
    ):
        for ignition in (0, 1):
            run.wait(0.5)
            run.set("ignition", ignition)
        run.wait_until("speed_mps < 1", within_s=1)
    again = hil.score(tmp_path / "run", "drive", out=tmp_path / "again")
    assert (again.verdict, tripped(again.summary)) == (verdict, {"alive"} if verdict == "invalid" else set())


@pytest.fixture
def spare_bus(tmp_path):
    """The options of a rig that sends a wheel's speed twice, and a message that is no sensor's."""
    (tmp_path / "spare.dbc").write_text(
        'VERSION ""\n'
        'BO_ 1 Copy: 2 Bench\n SG_ Wheel : 0|16@1+ (0.01,0) [0|0] "rad/s" ECU\n'
        'BO_ 2 Cabin: 1 Bench\n SG_ Gear : 0|8@1+ (1,0) [0|0] "" ECU\n'
    )
    (tmp_path / "map.toml").write_text(
        BUILT_IN_MAPS["pressure"].read_text()
        + '[buses.spare]\ndbc = "spare.dbc"\nrest_bus = ["Cabin"]\nsend.wheel_speed_fl = "Copy.Wheel"\n'
    )
    (tmp_path / BENCH_DBC.name).write_text(BENCH_DBC.read_text())
    return {"map": tmp_path / "map.toml"}


@pytest.mark.parametrize(
    ("target", "found"), [("Cabin", {"lock"}), ("WheelSpeeds", set()), ("BrakePressure", set())]
)
def test_only_a_delay_of_sensors_or_commands_excuses_a_lock(spare_bus, target, found):
    changes = press(150) | fault("delayed", target, amount=50)
    assert tripped(drive(brakes(pedal), changes, **spare_bus)) == found


@pytest.mark.parametrize(
    ("kind", "target", "is_lost"),
    [
        ("dropped", "spare", False),
        ("dropped", "Copy", False),
        ("silent", "Copy.Wheel", False),
        ("dropped", "wheel_speed_fl", True),
        ("silent", "wheel_speed_fl", True),
        ("dropped", "WheelSpeeds", True),  # the other wheels have no copy
    ],
)
def test_a_wheel_speed_is_lost_only_with_all_its_copies(spare_bus, kind, target, is_lost):
    assert tripped(drive(lamp(0), fault(kind, target), **spare_bus)) == ({"lamp"} if is_lost else set())


def test_a_stimulus_may_be_what_lights_the_lamp():
    controller = lamp(lambda i, _: i.time_s > 1)
    assert drive(controller, {"stimuli": {"Powertrain.DriveTorque": [[0, 0], [1, 9000]]}}).verdict == "pass"
    assert drive(controller, {"stimuli": {"ignition": 1}}).verdict == "fail"


def test_a_fault_that_was_switched_by_hand_counts_from_its_time(tmp_path):
    switch = '{{"time_s": {}, "control": "dropped on WheelSpeeds", "value": {}}}\n'.format
    end = '{"time_s": 3, "control": "pedal_bar", "value": 0}\n'
    (file := tmp_path / "hand.jsonl").write_text(
        '{"format_version": 1}\n' + switch(1, 1) + switch(2, 0) + end
    )
    result = hil.run(
        "manual", clock="lockstep", set={"hand_inputs": str(file)}, log=False, out=tmp_path / "run"
    )
    (span,) = result.summary.conduct.faults
    assert (result.verdict, span.kind, span.start_s, span.end_s) == ("pass", "dropped", 1, 2)
    assert "sensor_wheel_speed_rr_radps" in span.channels


def test_a_stored_run_is_scored_again_with_its_faults_and_with_other_waivers(tmp_path):
    options = {"controller": brakes(15, is_lit), "faults": [LOST_WHEEL], "duration": 2}
    run = hil.run("drive", clock="lockstep", out=tmp_path / "run", **options)
    again = hil.score(run.folder, out=tmp_path / "again")
    assert (again.verdict, again.summary.findings) == ("fail", run.summary.findings)
    assert (
        hil.score(run.folder, set={"waive": ["unasked-braking"]}, out=tmp_path / "waived").verdict == "pass"
    )


def test_an_ordinary_bend_is_no_cause_to_brake_all_wheels(tmp_path):
    def step(inputs, outputs):
        outputs.brake_pressure_bar[:] = 20 * (inputs.time_s > 3)

    bend = {"driver.course": {"kind": "circle", "radius_m": 160}, "driver.hold_speed_until_s": 3}
    result = hil.run(
        "drive", clock="lockstep", controller=step, set=bend, duration=5, out=tmp_path, log=False
    )
    assert {finding.name for finding in result.summary.findings} == {"unasked-braking"}
