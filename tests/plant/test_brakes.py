"""The by-wire unit, and the valve block against the orifice law and its fluid volumes."""

import math

import numpy as np
import pytest
from open_loop import FRICTIONLESS, Car
from pytest import approx

INSTANT_VALVES = {"valve_delay_s": 0, "valve_lag_s": 0}
ESC_BUILD = {"pump": 1, "cut_valve_1": 1, "suction_valve_1": 1}


def pressures(car, duration_s, master_bar=0):
    return car.drive(duration_s, master_pressure_bar=master_bar).brake_pressure_bar


def valve_block(master_bar=0, **vehicle):
    car = Car(vehicle=vehicle, has_valves=True)
    pressures(car, 1, master_bar)
    return car


def test_a_small_step_shows_the_delay_and_the_lag():
    since_delay_s = np.maximum(np.arange(1, 101) * 0.001 - 0.010, 0)
    assert pressures(Car(), 0.1, 5)[:, 0] == approx(5 * (1 - np.exp(-math.tau * 15 * since_delay_s)))


def test_a_large_step_shows_the_rate_limits():
    car = Car(vehicle={"brake_fall_bar_per_s": 400})
    assert np.diff(pressures(car, 1, 160)[20:150, 0]) == approx(0.8)
    assert np.diff(pressures(car, 1, 0)[20:300, 0]) == approx(-0.4)


@pytest.mark.parametrize("bar", [0.9, 30])
def test_torque_is_gain_times_pressure_above_pad_contact(bar):
    last = (
        Car(30, vehicle=FRICTIONLESS | {"wheel_inertia_kgm2": 0.05})
        .drive(1, master_pressure_bar=bar)
        .rows[-1]
    )
    assert -last["fx_n"] * 0.31 == approx(np.array([24, 24, 10, 10]) * max(bar - 1, 0), rel=0.003, abs=1e-6)


@pytest.mark.parametrize(
    ("commands", "expected_bar"),
    [
        ({"brake_pressure_bar": (0, 20, 80, 999)}, (0, 20, 80, 250)),
        ({"brake_pressure_limit_bar": (0, 20, 80, -5)}, (0, 20, 50, 0)),
        ({"brake_torque_nm": (0, 240, 240, -5)}, (0, 11, 25, 0)),
        ({"brake_pressure_bar": 90, "brake_pressure_limit_bar": (10, 20, 100, 100)}, (10, 20, 90, 90)),
    ],
)
def test_a_command_holds_until_it_is_stale_and_then_the_driver_passes_through(commands, expected_bar):
    car = Car().command(**commands)
    assert pressures(car, 1, 50)[-1] == approx(expected_bar)
    car.plant.timed.fresh_from = 1
    assert pressures(car, 1, 50)[-1] == approx(50)


def test_only_the_wheel_whose_command_is_stale_follows_the_driver():
    car = Car().command(brake_pressure_bar=10)
    car.plant.timed.stamps.brake_pressure_bar = (0, 0, -1, 0)
    assert pressures(car, 1, 50)[-1] == approx((10, 10, 50, 10))


@pytest.mark.parametrize("has_valves", [False, True])
def test_stuck_valves_and_a_lost_circuit(has_valves):
    car = Car(has_valves=has_valves)
    pressures(car, 1, 40)
    damage = car.plant.brakes.damage
    damage.inlet_works, damage.outlet_works, damage.line_holds = (0, 1, 1, 1), (1, 0, 1, 1), (1, 1, 0, 1)
    assert pressures(car, 1, 80)[-1] == approx((40, 80, 0, 80))
    car.command(brake_pressure_bar=0, inlet_valve=1, outlet_valve=1, pump=1)
    assert pressures(car, 2, 80)[-1] == approx((0, 80, 0, 0), abs=2.1)
    assert pressures(car, 1, 0)[-1] == approx(0, abs=1e-6)


def test_an_open_inlet_builds_by_the_square_root_law():
    time_s = np.arange(1, 151) * 0.001
    expected_bar = 160 - (math.sqrt(160) - 100 * time_s / 2) ** 2
    assert pressures(valve_block(), 0.15, 160)[:, 0] == approx(expected_bar, rel=0.005)


def test_an_open_outlet_dumps_by_the_square_root_law():
    car = valve_block(102, accumulator_cm3=100, **INSTANT_VALVES).command(inlet_valve=1, outlet_valve=1)
    expected_bar = 2 + (math.sqrt(100) - 120 * np.arange(1, 81) * 0.001 / 2) ** 2
    assert pressures(car, 0.08, 102)[:, 0] == approx(expected_bar, rel=0.01)


def test_a_valve_moves_after_its_delay_and_with_its_lag():
    car = valve_block(102).command(inlet_valve=1, outlet_valve=1)
    rate_bar = -np.diff(pressures(car, 0.007, 102)[:, 0], prepend=102)
    assert rate_bar[:3] == approx(0, abs=1e-9)
    assert rate_bar[3] == approx(1.2 * (1 - math.exp(-1 / 3)), rel=1e-3)


def test_a_closed_inlet_holds_but_its_check_valve_follows_a_released_pedal():
    car = valve_block(60).command(inlet_valve=1)
    pressures(car, 0.1, 60)
    assert pressures(car, 1, 150)[-1] == approx(60)
    assert pressures(car, 1, 20)[-1] == approx(20)


def test_a_full_accumulator_stops_the_dump_until_the_pump_empties_it():
    car = valve_block(160).command(inlet_valve=1, outlet_valve=(1, 0, 0, 0))
    full = valve_block(160, accumulator_cm3=1, **INSTANT_VALVES).command(
        inlet_valve=1, outlet_valve=(1, 1, 0, 1)
    )
    fl, fr, rl, rr = 160 - pressures(full, 1, 160)[-1]
    assert (fl * 0.02 + rr * 0.01, fr * 0.02, rl) == approx((1, 1, 0))  # each diagonal has its own
    assert pressures(full.command(pump=1), 3, 160)[-1] == approx((2, 2, 160, 2), abs=0.01)
    assert pressures(car, 1, 160)[-1, 0] == approx(160 - 3 / 0.02, abs=0.5)


def test_the_pump_builds_without_the_pedal_up_to_its_relief():
    bar = pressures(valve_block().command(inlet_valve=(0, 0, 0, 1), **ESC_BUILD), 2)
    assert bar[499] == approx(
        (4 * (0.5 - 0.05) / 0.02, 0, 0, 0), abs=0.3
    )  # flow after run-up over compliance
    assert bar[-1, 0] == approx(140)


@pytest.mark.parametrize("missing", ESC_BUILD)
def test_pressure_exceeds_the_pedal_only_with_pump_cut_valve_and_suction(missing):
    car = valve_block(20).command(**ESC_BUILD | {missing: 0})
    assert pressures(car, 1, 20).max() == approx(20)


def test_the_pedal_pushes_past_a_closed_cut_valve_which_then_traps_the_pressure():
    car = valve_block().command(cut_valve_2=1)
    assert pressures(car, 1, 70)[-1] == approx(70)
    assert pressures(car, 1, 0)[-1] == approx((0, 70, 70, 0), abs=1e-6)


def test_stale_valves_rest_and_pass_the_driver_through():
    car = valve_block().command(inlet_valve=(0, 1, 1, 1), outlet_valve=(0, 1, 1, 1), **ESC_BUILD)
    assert pressures(car, 1, 50)[-1] == approx((140, 0, 0, 0), abs=3)
    car.plant.timed.fresh_from = 1
    assert pressures(car, 2, 50)[-1] == approx(50)
