"""With parts switched on, the monitors blame the ECU for its own doing alone."""

import numpy as np
import pytest
from closed_loop import simulate

import hil
from hil.bus.loading import BENCH_DBC
from hil.ecu import NO_COMMAND

PEDAL, THROTTLE = "driver.master_pressure_bar", "driver.drive_torque_nm"
GEAR, EV = {"vehicle.gear": "auto"}, {"vehicle": "ev", "vehicle.gear": 1}
ALL = GEAR | {"vehicle.hydraulics": "detailed", "road_class": "C", "grip_variation": 0.1}
ICE = {"road": "ice", "speed_kph": 70, "vehicle.gear": 2}


def press(bar):
    return {PEDAL: [[1, 0], [1.2, bar]]}


def ecu(step):
    return type("Ecu", (), {"step": lambda _, inputs, outputs: step(inputs, outputs)})


def passive(inputs, outputs):
    pass


def at_least(torque_nm):
    def step(inputs, outputs):
        if inputs.time_s > 1:
            outputs.drag_control_active, outputs.drive_torque_limit_nm = 1, torque_nm

    return step


def spins_up(inputs, outputs):
    """It waits for a deep skid, and then drives the front wheels up to the rear ones."""
    lag_radps = inputs.wheel_speed_radps[2:].mean() - inputs.wheel_speed_radps[:2].mean()
    if inputs.time_s > 4:
        outputs.drag_control_active, outputs.drive_torque_limit_nm = 1, min(40 * lag_radps, 300)


def brakes_in_place_of_regeneration(inputs, outputs):
    at_least(0)(inputs, outputs)
    if inputs.time_s > 1:
        outputs.brake_pressure_bar[:] = 1 - inputs.torque_request_nm / 102  # the four brakes' N·m a bar


def regenerates_in_place_of_brakes(inputs, outputs):
    taken_nm = min(102 * max(inputs.master_pressure_bar - 1, 0), -inputs.torque_request_nm)
    outputs.brake_pressure_bar[:] -= taken_nm / 102
    outputs.drive_torque_limit_nm = inputs.torque_request_nm - taken_nm


def eases_at_rest(inputs, outputs):
    outputs.brake_pressure_bar[:] *= 0.95


def limits(torque_nm):
    return lambda _, outputs: setattr(outputs, "drive_torque_limit_nm", torque_nm)


def no_brakes(inputs, outputs):
    outputs.brake_pressure_bar[:] = 0


def tripped(step, changes, **options):
    changes = {"speed_kph": 50, "duration_s": 6} | changes
    run = simulate("drive", changes, monitored=True, controller=ecu(step), **options)
    assert run.verdict != "invalid", run.reasons
    return {finding.name for finding in run.findings}


SOUND = {
    "engine drag on ice": (passive, ICE | {"vehicle.lift_off_mps2": 2}),
    "regeneration that all but locks the wheels": (passive, EV | {"road": "ice", "speed_kph": 120}),
    "regeneration in reverse": (passive, EV | {"speed_kph": -30}),
    "full throttle in top gear": (passive, {"vehicle.gear": 6, THROTTLE: 2500}),
    "the fuel cut": (passive, {"vehicle.gear": 1, THROTTLE: 1500}),
    "a drive-off": (passive, GEAR | {"speed_kph": 0, THROTTLE: 900}),
    "a heavy engine": (eases_at_rest, press(25) | {"vehicle.gear": 1, "vehicle.engine_inertia_kgm2": 0.6}),
    "the rock-back": (eases_at_rest, press(55) | {"vehicle.suspension": True}),
    "wind-up at a stop": (eases_at_rest, EV | press(45) | {"vehicle.suspension": True}),
    "a poor road": (eases_at_rest, ALL | press(20) | {"road_class": "D"}),
    "very cold fluid": (eases_at_rest, ALL | press(40) | {"vehicle.fluid_temperature_degc": -45}),
    "drag-torque control": (spins_up, ICE | {"vehicle.lift_off_mps2": 1}),
    "regeneration withdrawn": (at_least(0), EV),
    "brakes in place of regeneration": (brakes_in_place_of_regeneration, EV),
    "regeneration in place of brakes": (regenerates_in_place_of_brakes, EV | press(8) | {"duration_s": 9}),
    "a negative limit on an engine": (limits(-2000), GEAR),
}
DEFECTS = {
    "a runaway": ("unasked-drive", at_least(400), GEAR),
    "a runaway of the plain car": ("unasked-drive", at_least(400), {}),
    "a runaway from rest": ("unasked-drive", at_least(400), EV | {"speed_kph": 0}),
    "a runaway on ice": ("unasked-drive", at_least(300), ICE),
    "a runaway against the brakes": ("unasked-drive", at_least(600), GEAR | press(50)),
    "the flag with no limit": ("unasked-drive", at_least(30_000), EV | ALL),
    "full regeneration": ("unasked-braking", limits(-9000), EV),
    "a cut": ("torque-cut", limits(100), GEAR | {THROTTLE: 700}),
    "no brakes": ("deceleration", no_brakes, ALL | press(40)),
    "no brakes beside regeneration": ("deceleration", no_brakes, EV | press(40)),
    "no brakes on a hill": ("standstill", no_brakes, ALL | {PEDAL: 30, "speed_kph": 0, "slope_percent": 10}),
}


@pytest.mark.parametrize("name", SOUND)
def test_no_monitor_trips_on(name):
    assert tripped(*SOUND[name]) == set()


@pytest.mark.parametrize("name", DEFECTS)
def test_a_monitor_catches(name):
    monitor, step, changes = DEFECTS[name]
    assert monitor in tripped(step, changes)


def test_a_stored_run_in_gear_is_judged_as_one_in_memory(tmp_path):
    result = hil.run("drive", controller=ecu(passive), clock="lockstep", set=EV, out=tmp_path / "run")
    assert result.verdict == "pass"


def test_an_ecu_that_fills_the_spare_bits_or_has_an_older_dbc_is_judged_as_before(tmp_path):
    def fills(inputs, outputs):
        outputs.drag_control_active = NO_COMMAND

    lines = BENCH_DBC.read_text().splitlines(keepends=True)
    (older := tmp_path / "older.dbc").write_text("".join(line for line in lines if "DragControl" not in line))
    usual, filled, old = (
        simulate("drive", {THROTTLE: 500, "duration_s": 2}, monitored=True, controller=ecu(step), **options)
        for step, options in ((passive, {}), (fills, {}), (at_least(30_000), {"dbc": older}))
    )
    assert filled.sim.port.misfits.array.any()  # its bits came as 3
    for run in (filled, old):
        assert run.verdict == "pass"
        for channel in ("speed_mps", "command_ecu_ready"):
            assert np.array_equal(run.record[channel], usual.record[channel])
