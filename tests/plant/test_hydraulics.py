"""The detailed hydraulics, cold fluid and damage, against closed forms and the laws that fluid obeys."""

import math
import random

import numpy as np
import pytest
from open_loop import FRICTIONLESS, Car
from pytest import approx

from hil.errors import InputError
from hil.plant.brake_parameters import BrakeParameters
from hil.plant.vehicle import Vehicle
from hil.plant.vehicle_file import NAMES, vehicle_data
from hil.settings import validate

DETAILED = {"hydraulics": "detailed"}
IDEAL = DETAILED | {
    **dict.fromkeys(["caliper_soft_ratio", "rear_inlet_flow_ratio", "rear_outlet_flow_ratio"], 1),
    **dict.fromkeys(["pad_hysteresis_ratio", "valve_shortest_pulse_s"], 0),
    **dict.fromkeys(["pump_pulsation_ratio", "pedal_damping_s"], 0),
}
INSTANT = {"valve_delay_s": 0, "valve_lag_s": 0}
ESC_BUILD = {"pump": 1, "cut_valve_1": 1, "suction_valve_1": 1}
EITHER_MODEL = pytest.mark.parametrize("model", ["simple", "detailed"])


def pressures(car, duration_s, foot_bar=0):
    return car.drive(duration_s, master_pressure_bar=foot_bar).brake_pressure_bar


def block(foot_bar=0, has_valves=True, **vehicle):
    car = Car(vehicle=vehicle, has_valves=has_valves)
    pressures(car, 2, foot_bar)
    return car


def watch(car, steps, foot_bar):
    """Step by step: the calipers' pressures, and the hydraulics' own channels."""
    rows = [(pressures(car, 0.001, foot_bar)[0], car.signals.hydraulics.words.copy()) for _ in range(steps)]
    wheel_bar, words = map(np.array, zip(*rows, strict=True))
    return wheel_bar, dict(zip(type(car.signals.hydraulics).__annotations__, words.T, strict=True))


def damaged(car, **damage):
    for name, value in (damage | {"is_any": True}).items():
        setattr(car.plant.brakes.damage, name, value)
    return car


def orifice_s(from_bar, to_bar, flow):
    """The time in which the drop across an orifice falls, with a stiff caliper behind it."""
    return 2 * (math.sqrt(from_bar) - math.sqrt(to_bar)) / flow


@pytest.mark.parametrize(("degc", "slowing"), [(20, 1), (90, 1), (-40, 3)])
def test_fill_and_dump_times_of_a_soft_caliper_behind_each_orifice(degc, slowing):
    keys = DETAILED | INSTANT | {"pedal_damping_s": 0, "valve_shortest_pulse_s": 0, "accumulator_cm3": 100}
    car = block(fluid_temperature_degc=degc, **keys)
    filled_ms = (pressures(car, 2, 160) < 100).sum(axis=0)
    dumped_ms = (pressures(car.command(inlet_valve=1, outlet_valve=1), 2, 160) > 6).sum(axis=0)
    for wheel, inlet, outlet in [(0, 100, 120), (2, 80, 144)]:
        fill_s = 3 * orifice_s(160, 150, inlet) + orifice_s(150, 60, inlet)
        dump_s = orifice_s(158, 8, outlet) + 3 * orifice_s(8, 4, outlet)
        assert filled_ms[wheel] == approx(1000 * slowing * fill_s, abs=1.5)
        assert dumped_ms[wheel] == approx(1000 * slowing * dump_s, rel=0.025)


def test_by_wire_the_rate_limit_is_a_flow_into_the_soft_caliper():
    rise_bar = np.diff(pressures(block(has_valves=False, **DETAILED), 0.15, 160)[:, 0])
    assert rise_bar[10:45] == approx(0.8 / 3)
    assert rise_bar[50:] == approx(0.8)


@EITHER_MODEL
def test_very_cold_fluid_leaves_a_third_of_the_pump_and_of_the_by_wire_rate(model):
    cold = {"hydraulics": model, "fluid_temperature_degc": -40}
    assert np.diff(pressures(block(has_valves=False, **cold), 0.3, 160)[200:, 0]) == approx(0.8 / 3)
    bar = pressures(block(**cold).command(inlet_valve=(0, 0, 0, 1), **ESC_BUILD), 2)[:, 0]
    assert bar[1999] - bar[999] == approx(4 / 3 / 0.02)


@pytest.mark.parametrize("has_valves", [False, True])
def test_the_pads_let_go_late_and_then_wholly(has_valves):
    vehicle = FRICTIONLESS | DETAILED | {"wheel_inertia_kgm2": 0.05}
    car = Car(60, vehicle=vehicle, has_valves=has_valves)
    torques_nm = [-car.drive(1, master_pressure_bar=bar).fx_n[-1, 0] * 0.31 for bar in (40, 39, 30, 31, 0)]
    assert torques_nm == approx([24 * 39, 24 * 39, 24 * 30.5, 24 * 30.5, 0], rel=0.003, abs=0.01)


def open_shares(duty, period_ms, shortest_s):
    """Of an outlet in each of 100 steps, from the fluid that it lets out."""
    keys = IDEAL | INSTANT | {"valve_shortest_pulse_s": shortest_s, "outlet_flow_sqrt_bar_per_s": 5}
    car = block(200, accumulator_cm3=100, **keys).command(inlet_valve=1)
    pressures(car, 0.1, 200)
    car.command(outlet_valve=duty).plant.timed.periods_ms.outlet_valve = period_ms
    bar = pressures(car, 0.1, 200)[:, 0]
    return -np.diff(bar, prepend=200) / (0.005 * np.sqrt(bar - 2))


def test_a_duty_is_an_on_time_in_the_period_of_its_command():
    assert open_shares(0.5, 5, 0) == approx([1, 1, 0.5, 0, 0] * 20, abs=0.001)
    assert open_shares(0.32, 10, 0.0015) == approx([0, 0.5, 1, 1, 0.7, 0, 0, 0, 0, 0] * 10, abs=0.001)


@pytest.mark.parametrize(("duty", "mean"), [(0.18, 0), (0.2, 0.2), (0.78, 0.78), (0.82, 1), (1, 1)])
def test_a_pulse_or_a_gap_below_the_shortest_moves_nothing(duty, mean):
    assert open_shares(duty, 5, 0.001)[50:].mean() == approx(mean, abs=0.001)


def test_a_new_command_begins_a_period():
    car = block(100, **IDEAL, **INSTANT).command(inlet_valve=1, outlet_valve=0.2)
    pressures(car, 0.002, 100)
    car.plant.timed.stamps.outlet_valve = 2
    assert list(np.diff(pressures(car, 0.007, 100)[:, 0]) < 0) == [0, 0, 0, 0, 1, 0]


@pytest.mark.parametrize(("hz", "duty"), [(50, 1), (80, 0.5), (150, 1)])
def test_the_pump_pulsates_at_its_speed_and_keeps_its_mean_flow(hz, duty):
    car = block(pump_speed_hz=hz, pump_cm3_per_s=1, **DETAILED)
    bar = pressures(car.command(inlet_valve=(0, 0, 0, 1), **ESC_BUILD | {"pump": duty}), 2.5)[1500:, 0]
    assert np.abs(np.fft.rfft(np.diff(bar), 1000))[10:].argmax() + 10 == hz * duty
    assert bar[900] - bar[0] == approx(0.9 * duty / 0.02)


def test_the_pump_kicks_the_pedal_back_twice_in_a_turn():
    car = block(100, **DETAILED).command(inlet_valve=1, outlet_valve=1)
    at_100bar_m = car.signals.hydraulics.pedal_travel_m
    pressures(car, 1, 100)
    _, own = watch(car.command(outlet_valve=0, pump=1), 550, 100)
    kick_bar, travel_m = own["cylinder_pressure_bar"][350:] - 100, own["pedal_travel_m"][350:]
    assert at_100bar_m == approx(0.06)
    assert kick_bar.mean() == approx(0.015 * 8 / 0.06, rel=0.01)  # damping × flow ÷ the calipers' compliance
    assert np.abs(np.fft.rfft(kick_bar, 200))[1:].argmax() + 1 == 100 * 0.2
    assert travel_m[0] - travel_m[100] == approx(0.8 * 0.06 / 7.2, rel=0.01)


@pytest.mark.parametrize("has_valves", [False, True])
def test_with_ideal_settings_it_is_the_simple_model(has_valves):
    dice, cars = random.Random(1), [block(has_valves=has_valves, **keys) for keys in ({}, IDEAL)]
    for _ in range(40):
        commands, foot_bar = random_commands(dice, [0, 1]), dice.uniform(0, 200)
        simple, ideal = (pressures(car.command(**commands), 0.05, foot_bar) for car in cars)
        assert ideal == approx(simple, abs=1e-9)


def test_faster_switching_converges_on_the_mean_flow():
    def dump(period_ms, **keys):
        car = Car(vehicle=keys, has_valves=True, step_s=1e-4)
        pressures(car, 1, 100)
        car.plant.timed.periods_ms.outlet_valve = period_ms
        return pressures(car.command(inlet_valve=1, outlet_valve=0.4), 0.2, 100)

    errors_bar = [np.abs(dump(period_ms, **IDEAL) - dump(1)).max() for period_ms in (20, 5, 1)]
    assert errors_bar[0] > 4 * errors_bar[1] > 16 * errors_bar[2]


def random_commands(dice, duties):
    commands = {name: dice.choices(duties, k=4) for name in ("inlet_valve", "outlet_valve")}
    commands |= {name: dice.choice(duties) for name in (*ESC_BUILD, "cut_valve_2", "suction_valve_2")}
    return commands | {"brake_pressure_limit_bar": [dice.uniform(0, 200) for _ in range(4)]}


def random_brakes(dice):
    """Any that are accepted, mostly at the ends of their ranges."""
    while True:
        keys = {"hydraulics": dice.choice(["simple", "detailed", "detailed"])}
        for key, field in BrakeParameters.model_fields.items():
            if field.annotation is float:
                low, high = field.metadata[0].ge, field.metadata[1].le
                keys[key] = dice.choice([low, high, field.default, dice.uniform(low, high)])
        try:
            return validate(Vehicle, keys, "car").model_dump(exclude_unset=True)
        except InputError:
            continue


@pytest.mark.parametrize("seed", range(40))
def test_nothing_passive_raises_a_pressure_and_any_brakes_settle(seed):
    dice = random.Random(seed)
    car, most_bar = Car(vehicle=random_brakes(dice), has_valves=seed % 4 > 0), 0
    damaged(car, leak_bar_per_s=dice.choices([0, 2000], k=4), outlet_closes=dice.choices([0, 1], k=4))
    for _ in range(30):
        foot_bar = dice.choice([0, 0.3, dice.uniform(0, 250)])
        most_bar = max(most_bar, foot_bar)
        car.command(**random_commands(dice, [0, 0.3, 0.7, 1]) | {"pump": 0})
        bar = pressures(car, dice.choice([0.002, 0.03, 0.5]), foot_bar)
        assert 0 <= bar.min() <= bar.max() <= most_bar + 1e-9
    damaged(car, leak_bar_per_s=0, outlet_closes=1).plant.timed.fresh_from = 1
    gap_bar = np.abs(pressures(car, 8, 5)[2000:] - 5).max(axis=1)
    assert np.diff(gap_bar).max() < 1e-9 and gap_bar[-1] < 0.99 * gap_bar[0] + 1e-6


@pytest.mark.parametrize("seed", range(20))
def test_the_fluid_that_the_pedal_has_pushed_is_in_the_calipers_and_accumulators(seed):
    dice = random.Random(seed)
    car = Car(
        vehicle=random_brakes(dice) | DETAILED | {"rear_inlet_flow_ratio": 1, "rear_outlet_flow_ratio": 1},
        has_valves=True,
    )
    sizes, own = car.vehicle, car.signals.hydraulics

    def calipers_cm3(bar):
        stiff_bar = bar + (sizes.caliper_soft_ratio - 1) * np.minimum(bar, sizes.caliper_soft_below_bar)
        return (
            stiff_bar
            @ np.repeat([sizes.caliper_front_cm3_per_100bar, sizes.caliper_rear_cm3_per_100bar], 2)
            / 100
        )

    m_per_cm3 = sizes.pedal_travel_at_100bar_m / calipers_cm3(np.full(4, 100))
    for _ in range(40):
        bar = pressures(car.command(**random_commands(dice, [0, 0.3, 0.7, 1])), 0.1, dice.uniform(0.1, 250))[
            -1
        ]
        stored_cm3 = own.accumulator_1_cm3, own.accumulator_2_cm3
        assert 0 <= min(stored_cm3) <= max(stored_cm3) <= sizes.accumulator_cm3 + 1e-9
        assert own.pedal_travel_m / m_per_cm3 == approx(calipers_cm3(bar) + sum(stored_cm3), abs=1e-6)


@EITHER_MODEL
def test_a_dead_pump_leaves_what_was_dumped_in_its_accumulator(model):
    car = damaged(block(60, hydraulics=model), pump_works=(0, 1, 1, 0))
    bar = pressures(car.command(inlet_valve=1, outlet_valve=(1, 1, 0, 0), pump=1), 2, 60)[-1, 0]
    softness = 2 * (10 - bar) * (model == "detailed")
    own = car.signals.hydraulics
    assert (own.accumulator_1_cm3, own.accumulator_2_cm3) == approx(
        (0.02 * (60 - bar + softness), 0), abs=0.02
    )


@EITHER_MODEL
def test_a_leak_drains_a_closed_caliper_and_lowers_an_open_one(model):
    car = block(100, hydraulics=model, pedal_damping_s=0).command(inlet_valve=(1, 0, 0, 0))
    pressures(car, 0.1, 100)
    bar = pressures(damaged(car, leak_bar_per_s=(200, 500, 0, 0)), 0.5, 100)
    assert bar[-1] == approx(((10 - 20 * 0.5 / 2) ** 2, 100 / (1 + (50 / 100) ** 2), 100, 100), rel=0.003)


@EITHER_MODEL
@pytest.mark.parametrize("has_valves", [False, True])
def test_a_valve_that_is_stuck_open_defeats_the_command_to_hold(model, has_valves):
    car = block(40, has_valves, hydraulics=model).command(inlet_valve=1, pump=1, brake_pressure_bar=40)
    pressures(car, 0.1, 40)
    damaged(car, inlet_closes=(0, 1, 1, 1), outlet_closes=(1, 0, 1, 1))
    assert pressures(car, 2, 80)[-1] == approx((80, 2 * has_valves, 40, 40), abs=0.1)


def test_by_wire_a_dead_pump_passes_the_pedal_through():
    car = damaged(Car().command(brake_pressure_bar=(10, 10, 90, 90)), pump_works=(0, 1, 1, 0))
    assert pressures(car, 1, 50)[-1] == approx((50, 10, 90, 50))


@pytest.mark.parametrize("name", NAMES)
def test_every_preset_fills_its_detailed_brakes_within_half_a_second(name):
    car = Car(vehicle=vehicle_data(name).vehicle | DETAILED, has_valves=True)
    assert pressures(car, 0.5, 160)[-1] == approx(160, abs=1)


@pytest.mark.parametrize(
    ("keys", "named"),
    [
        ({"hydraulics": "real"}, "hydraulics"),
        ({"valve_shortest_pulse_s": 2}, "valve_shortest_pulse_s.*in ms"),
        ({"fluid_temperature_degc": 253}, "fluid_temperature_degc"),
        ({"pump_speed_hz": 3000}, "pump_speed_hz"),
        ({"pad_hysteresis_ratio": 5}, "pad_hysteresis_ratio"),
        (DETAILED | {"outlet_flow_sqrt_bar_per_s": 450}, "rear_outlet_flow_ratio"),
    ],
)
def test_an_implausible_value_is_refused_by_name(keys, named):
    with pytest.raises(InputError, match=named):
        validate(Vehicle, keys, "car")
