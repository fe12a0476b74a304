"""The reference controller beyond the catalogue: its targets, estimates, other maps and worse faults."""

import random
import re

import numpy as np
import pytest
from closed_loop import simulate

from hil.bus.loading import BENCH_DBC, BUILT_IN_MAPS
from hil.errors import InputError
from hil.plant.vehicle_file import NAMES
from hil.scenarios.build import Builder
from hil.scenarios.source import load_source
from hil.tire.surface import SURFACES

ROADS = {"dry": 0.95, "wet": 0.95, "snow": 0.90, "ice": 0.90}
ALL_ON = {"road_class": "B", "grip_variation": 0.1, "vehicle.gear": "auto", "vehicle.hydraulics": "detailed"}


def efficiency(changes, **rig_options):
    run = simulate(changes=changes, **rig_options)
    assert run.metrics["longest_lock_s"] == 0
    assert not run.record["command_warning_lamp"].any()
    return run.metrics["braking_efficiency"]


@pytest.mark.parametrize(("road", "target"), ROADS.items())
def test_one_calibration_meets_the_efficiency_targets(road, target):
    by_wire, valves, torque = (
        efficiency({"road": road, "brake_mode": mode, "seed": 500})
        for mode in ("pressure", "valve", "torque")
    )
    assert min(by_wire, torque) >= target
    assert valves >= by_wire - 0.05


@pytest.mark.parametrize("road", ROADS)
def test_it_stays_efficient_on_cars_that_it_was_not_tuned_on(road):
    for seed in range(600, 606):
        draw = random.Random(seed).uniform
        car = {
            "mass_kg": draw(1100, 2100),
            "wheel_inertia_kgm2": draw(0.8, 2),
            "brake_gain_front_nm_per_bar": draw(19, 31),
            "brake_gain_rear_nm_per_bar": draw(8, 13),
        }
        assert efficiency({"road": road, "seed": seed, "speed_kph": draw(40, 160), "vehicle": car}) > 0.88


@pytest.mark.parametrize("mode", ["pressure", "valve"])
@pytest.mark.parametrize(("road", "target"), [("dry", 0.9), ("wet", 0.9), ("snow", 0.85), ("ice", 0.85)])
def test_the_same_calibration_meets_the_targets_with_every_part_on(road, target, mode):
    changes = {**ALL_ON, "road": road, "brake_mode": mode, "speed_kph": 100 if target > 0.85 else 60}
    assert np.mean([efficiency({**changes, "seed": seed}) for seed in range(500, 504)]) >= target


@pytest.mark.parametrize("mode", ["pressure", "valve"])
@pytest.mark.parametrize("road", ["snow", "ice"])
def test_the_inertia_of_first_gear_locks_no_wheel(road, mode):
    assert efficiency({"road": road, "brake_mode": mode, "vehicle.gear": 1, "speed_kph": 50}) > 0.85


@pytest.mark.parametrize("car", ["saloon", "ev", "van-laden"])
@pytest.mark.parametrize(("road", "speed_kph"), [("snow", 60), ("ice", 40)])
def test_its_valves_control_the_wheels_with_cold_fluid(road, speed_kph, car):
    changes = {"vehicle": car, "vehicle.hydraulics": "detailed", "vehicle.fluid_temperature_degc": -35}
    changes |= {"road": road, "speed_kph": speed_kph, "brake_mode": "valve", "seed": 500}
    assert efficiency(changes) > 0.83


def test_a_skid_opens_the_outlet_where_no_accelerometer_shows_the_cold(tmp_path):
    changes = {"vehicle": "ev", "road": "ice", "speed_kph": 40, "seed": 500}
    run = simulate("cold-fluid", changes, map=slow_map(tmp_path, "valve", ["Motion"]))
    assert run.metrics["longest_lock_s"] < 0.3


def test_it_does_not_take_a_heavy_car_with_weak_brakes_for_cold_fluid():
    car = {"mass_kg": 2100, "brake_gain_front_nm_per_bar": 19, "brake_gain_rear_nm_per_bar": 8}
    assert efficiency({"vehicle": car, "road": "wet", "brake_mode": "valve", "seed": 500}) > 0.95


@pytest.mark.parametrize(("car", "speed_kph"), [("compact", 45), ("saloon", 45), ("ev", 80), ("ev", -25)])
def test_it_withdraws_only_the_drag_that_ice_cannot_take(car, speed_kph):
    changes = {"vehicle": car, "vehicle.gear": 1, "speed_kph": speed_kph, "road": "ice", "duration_s": 4}
    held, loose = (simulate("drive", changes, controller=name).record for name in ("reference", "none"))
    held_slip, loose_slip = (
        np.abs([run["slip_fl"], run["slip_rl"]])[:, 1500:].max() for run in (held, loose)
    )
    assert held_slip < 0.1 < 0.3 < loose_slip
    assert np.abs(held["ax_mps2"][1500:].mean()) > 0.3  # one axle can give about 0.5
    on_dry = simulate("drive", {**changes, "road": "dry"}).record
    assert on_dry["drive_torque_nm"][1500:] == pytest.approx(on_dry["driver_torque_nm"][1500:], rel=0.1)


@pytest.mark.parametrize("mode", ["pressure", "torque"])
def test_regeneration_takes_a_share_of_a_gentle_stop_until_a_wheel_slips(mode):
    changes = {"vehicle": "ev", "vehicle.gear": 1, "speed_kph": 60, "brake_mode": mode}
    changes |= {"pedal": [[0.5, 0], [0.8, 12]], "patches": [{"road": "ice", "from_x_m": 33}], "duration_s": 4}
    blended, plain = (drive(**changes, **{"controller.regeneration_share": share}) for share in (0.6, 0))
    assert blended.verdict == "pass", blended.reasons
    dry, icy = slice(1200, 2000), slice(3000, None)

    def change(channel):
        return blended.record[channel][dry].mean() / plain.record[channel][dry].mean() - 1

    assert change("drive_torque_nm") > 0.3
    assert change("brake_pressure_fl_bar") < -0.4
    assert abs(change("ax_mps2")) < 0.02
    assert blended.record["drive_torque_nm"][icy].min() > -100
    assert blended.record["slip_rl"][icy].min() > -0.3


@pytest.mark.parametrize("changes", [{}, {"road": "ice"}, {"road": "snow", "slope_percent": -10}])
def test_its_speed_estimate_holds_while_all_four_wheels_slip(changes):
    record = simulate(changes=changes).record
    acting = record["command_abs_active"] > 0
    assert acting.mean() > 0.7
    assert np.abs(record["command_speed_estimate_mps"] - record["vx_mps"])[acting].max() < 0.6


@pytest.mark.parametrize("mode", ["pressure", "valve"])
@pytest.mark.parametrize(
    "roads", [("dry", "snow"), ("snow", "dry"), ("dry", "wet"), ("ice", "wet"), ("wet", "ice")]
)
def test_its_friction_estimate_is_right_half_a_second_after_a_step(roads, mode):
    patches = [{"road": roads[1], "from_x_m": 40}]
    run = simulate(changes={"road": roads[0], "patches": patches, "brake_mode": mode, "duration_s": 3})
    edge = np.argmax(run.record["x_m"] + run.scenario.vehicle.cg_to_front_m > 40)
    truth = [SURFACES[road].peak_mu for road in roads]
    assert run.record["controller.mu"][[edge, edge + 500]] == pytest.approx(truth, rel=0.15)


def test_a_run_in_memory_takes_the_measurement_only_if_it_is_named():
    builder, stop = Builder(controller=None), load_source("abs-stop")

    def run(channel, **changes):
        setup = builder.build(stop.changed(changes).scenario)
        return builder.run_in_memory(setup, [channel])[channel].max(), setup.sim.has_further

    assert run("time_s") == (pytest.approx(3.4, abs=0.3), False)
    assert run("controller.mu") == (pytest.approx(1.05, abs=0.15), True)
    assert run("time_s", end_when="controller.mu > 0.5")[0] < 1.5


def test_it_finds_a_peak_at_twice_the_calibrated_slip():
    assert efficiency({"road": {"peak_mu": 0.8, "peak_slip": 0.2, "locked_ratio": 0.7}}) > 0.92


def test_before_abs_is_needed_it_keeps_the_rear_from_slipping_first():
    changes = {"vehicle.brake_gain_rear_nm_per_bar": 20, "driver.master_pressure_bar": [[0.5, 0], [1.5, 45]]}
    shared, fixed = (simulate(changes=changes, controller=name) for name in ("reference", "none"))
    assert fixed.metrics["longest_lock_s"] > 0.5
    fast = shared.record["speed_mps"] > 5
    assert (shared.record["slip_fl"] - shared.record["slip_rl"])[fast].max() < 0.05
    assert not shared.record["command_abs_active"][fast].any()


@pytest.mark.parametrize("mode", ["pressure", "valve"])
@pytest.mark.parametrize("road", ["wet", "snow"])
def test_esc_holds_the_car_on_slippery_roads_too(road, mode):
    changes = {"road": road, "brake_mode": mode, "metrics": ["max_sideslip_deg"]}
    held, loose = (simulate("sine-with-dwell", changes, controller=name) for name in ("reference", "none"))
    assert held.metrics["max_sideslip_deg"] < 10 < loose.metrics["max_sideslip_deg"]


@pytest.mark.parametrize("changes", [{"bank_percent": 10}, {"slope_percent": 15}, {"speed_kph": -20}])
def test_banks_slopes_and_reversing_draw_no_intervention(changes):
    run = simulate("cruise", {"speed_kph": 50, "duration_s": 5, **changes})
    assert run.metrics["intervention_s"] == 0
    assert not run.record["command_warning_lamp"].any()


def test_wild_driving_lights_no_lamp():
    for seed in range(30):
        dice = random.Random(seed)
        times_s = np.cumsum([dice.uniform(0.6, 1.5) for _ in range(8)]).tolist()
        pedals = [dice.uniform(-1, 1) for _ in times_s]
        driver = {
            "hold_speed_until_s": 0,
            "steering_wheel_deg": [[0, 0], *([time_s, dice.uniform(-150, 150)] for time_s in times_s)],
            "master_pressure_bar": [
                [0, 0],
                *([t, max(100 * p, 0)] for t, p in zip(times_s, pedals, strict=True)),
            ],
            "drive_torque_nm": [
                [0, 0],
                *([t, max(-2500 * p, 0)] for t, p in zip(times_s, pedals, strict=True)),
            ],
        }
        changes = {
            "vehicle": dice.choice(NAMES),
            "road": dice.choice(["dry", "wet", "snow"]),
            "brake_mode": dice.choice(["pressure", "valve"]),
            "speed_kph": dice.uniform(30, 130),
            "seed": seed,
        }
        record = simulate("cruise", {**changes, "driver": driver, "duration_s": 8}).record
        assert not record["command_warning_lamp"].any(), changes


@pytest.mark.parametrize(
    ("kind", "target", "amount", "within_s"),
    [
        ("silent", "wheel_speed_fl", None, 0.05),
        ("reversed", "wheel_speed_rl", None, 0.05),
        ("offset", "wheel_speed_fr", 12, 0.05),
        ("noisy", "wheel_speed_rr", 4, 0.2),
        ("missing_tooth", "fr", None, 0.5),
        ("reversed", "ax", None, 0.1),
        ("offset", "ax", -4, 0.1),
        ("stuck", "wheel_speed_rr", None, 0.2),
        ("offset", "yaw_rate", 0.2, 0.2),
        ("offset", "ay", 4, 1),
        ("stuck", "ax", 0, 1),
        ("dropped", "master_pressure", None, 0.2),
        ("stuck", "master_pressure", 0, 0.2),
    ],
)
def test_a_fault_in_mid_stop_lights_the_lamp_and_leaves_the_brakes(kind, target, amount, within_s):
    run = simulate(changes={"faults": [{"kind": kind, "target": target, "amount": amount, "at_s": 1}]})
    lit_s = run.record["time_s"][run.record["command_warning_lamp"] > 0]
    assert 1 < lit_s[0] <= 1 + within_s
    assert run.metrics["mfdd_mps2"] > 5.15  # UN R13-H, for a failed ABS
    assert run.metrics["max_heading_deg"] < 15


def test_with_locked_wheels_and_no_accelerometer_the_speed_estimate_stops_at_zero():
    faults = [{"kind": "silent", "target": "wheel_speed_fl"}, {"kind": "wrong_checksum", "target": "Motion"}]
    record = simulate(changes={"road": "snow", "faults": [{**each, "at_s": 1} for each in faults]}).record
    assert record["command_speed_estimate_mps"].min() > -0.5


def slow_map(folder, mode, without, limit=False):
    """The bench's own map with wheel speeds every 10 ms, and without some of its messages."""
    text = BUILT_IN_MAPS[mode].read_text(encoding="utf-8").replace("bench.dbc", BENCH_DBC.as_posix())
    for message in without:
        text = re.sub(rf'^\w+ = "{message}\..*\n|\[messages.{message}\]\n.*\n.*\n', "", text, flags=re.M)
    text = text.replace("brake_pressure_", "brake_pressure_limit_") if limit else text
    (folder / "map.toml").write_text(f"{text}\n[messages.WheelSpeeds]\nperiod_ms = 10\n", encoding="utf-8")
    return folder / "map.toml"


@pytest.mark.parametrize("road", ["dry", "wet", "snow"])
@pytest.mark.parametrize(
    ("mode", "without", "limit"),
    [
        ("pressure", [], True),
        ("pressure", ["Motion", "Powertrain"], False),
        ("pressure", ["Motion", "Powertrain", "Driver"], True),
        ("valve", ["Motion", "Powertrain", "Driver"], False),
    ],
)
def test_it_works_with_whatever_a_map_carries(road, mode, without, limit, tmp_path):
    run = simulate(changes={"road": road}, map=slow_map(tmp_path, mode, without, limit))
    assert run.verdict == "pass", run.reasons
    assert not run.record["command_warning_lamp"].any()


def test_it_refuses_to_set_pressures_without_seeing_the_pedal(tmp_path):
    with pytest.raises(InputError, match=r"map\.toml.*Add master_pressure to \[send\]"):
        simulate(map=slow_map(tmp_path, "pressure", ["Driver"]))


def test_traction_control_that_takes_over_straight_from_abs_gives_the_torque_back():
    assert simulate("launch-split", {"speed_kph": 12, "slope_percent": 10}).metrics["final_speed_kph"] > 12


@pytest.mark.parametrize("mode", ["pressure", "valve"])
@pytest.mark.parametrize("road", ["wet", "ice"])
def test_it_brakes_as_well_in_reverse(road, mode):
    assert efficiency({"road": road, "brake_mode": mode, "speed_kph": -45}) > 0.9


@pytest.mark.parametrize("mode", ["pressure", "valve"])
def test_it_holds_its_heading_on_a_banked_icy_road(mode):
    run = simulate(changes={"road": "ice", "bank_percent": -3, "speed_kph": 90, "brake_mode": mode})
    assert run.metrics["max_heading_deg"] < 10
    assert run.metrics["braking_efficiency"] > 0.8


@pytest.mark.parametrize("slope_percent", [-25, 0, 25])
def test_the_brakes_do_not_fade_at_the_end_of_a_long_stop(slope_percent):
    changes = {"speed_kph": 220, "slope_percent": slope_percent, "driver.hold_speed_until_s": 0}
    assert simulate(changes=changes).metrics["longest_underbraking_s"] == 0


def test_circling_on_a_hill_draws_no_intervention():
    driver = {"steering_wheel_deg": [[1, 0], [2, 90]]}
    run = simulate("cruise", {"speed_kph": 30, "slope_percent": 20, "driver": driver})
    assert np.abs(run.record["heading_rad"]).max() > 2
    assert run.metrics["intervention_s"] == 0


@pytest.mark.parametrize(
    "sensors", [{"acceleration_noise_mps2": 0.5}, {"teeth": 30}, {"pitch_error_percent": 1}, "ideal"]
)
@pytest.mark.parametrize("road", ["dry", "snow"])
def test_other_sound_sensors_light_no_lamp(road, sensors):
    assert efficiency({"road": road, "sensors": sensors}) > 0.85


@pytest.mark.parametrize(
    "car",
    [
        "mass_kg = 6000\nwheelbase_m = 3.8\nwheel_radius_m = 0.38\ntrack_front_m = 1.8\ntrack_rear_m = 1.8",
        "mass_kg = 330\nwheelbase_m = 1.6\nwheel_radius_m = 0.24\ncg_height_m = 0.3",
    ],
    ids=["lorry", "racer"],
)
def test_traction_control_suits_vehicles_far_from_a_cars_size(car, tmp_path):
    (tmp_path / "car.toml").write_text(f'{car}\ndrive = "rear"\n', encoding="utf-8")
    for scenario in ("launch-snow", "launch-split"):
        run = simulate(scenario, {"vehicle": str(tmp_path / "car.toml")})
        assert run.verdict == "pass", run.reasons


def drive(faults=(), pedal=(), torque=(), steering=(), **changes):
    driver = {"master_pressure_bar": pedal, "drive_torque_nm": torque, "steering_wheel_deg": steering}
    faults = [dict(zip(("kind", "target", "at_s", "amount", "for_s"), each, strict=False)) for each in faults]
    changes |= {f"driver.{key}": list(points) for key, points in driver.items()}
    return simulate("drive", {"faults": faults, **changes}, monitored=True)


HARD_DRIVES = {
    "wheelspin that looks like a small tire": {
        "road": "gravel",
        "patches": [{"road": "ice", "from_x_m": 2, "to_x_m": 6}],
        "slope_percent": -4,
        "speed_kph": 0,
        "torque": [[0.3, 0], [0.8, 1740], [3.2, 1740], [4.7, 0]],
        "pedal": [[3.2, 0], [4.7, 160]],
        "seed": 404700623667,
    },
    "a reversed yaw rate under ABS": {
        "speed_kph": 47,
        "road": "deep_snow",
        "slope_percent": 12,
        "roughness": 0.04,
        "pedal": [[1, 0], [1.2, 70]],
        "faults": [("reversed", "yaw_rate", 0.5)],
        "seed": 404700628206,
    },
    "a second press while wheels that the driver locked spin up": {
        "speed_kph": 150,
        "road": "ice",
        "pedal": [[0.5, 0], [0.7, 160], [4, 160], [4.1, 0], [4.3, 0], [5.3, 160]],
        "faults": [("invalid_value", "master_pressure", 0.6, None, 0.9)],
    },
    "a steering offset in a fast bend": {
        "speed_kph": 224,
        "torque": [[0.5, 0], [0.7, 2400]],
        "steering": [[0.3, 0], [1.3, -5]],
        "faults": [("offset", "steering_wheel", 2, 1.14)],
        "seed": 404700622276,
    },
    "inner wheels that only seem to slip": {
        "speed_kph": -44,
        "steering": [[0.9, 0], [1.9, 193], [3, 193], [4, 14]],
        "pedal": [[1, 0], [1.8, 194], [1.9, 0], [2.7, 0], [3.2, 117]],
        "faults": [("reversed", "yaw_rate", 0.8)],
    },
    "a lost speed estimate that is found without ax": {
        "speed_kph": 160,
        "road": "wet",
        "pedal": [[0, 74]],
        "faults": [("offset", "ax", 2.8, -4.35, 0.3)],
        "seed": 4711,
    },
    "a failed wheel whose last reading stays high": {
        "speed_kph": 137,
        "road": "snow",
        "torque": [[0.7, 0], [1.2, 1870], [3.4, 1870], [3.6, 0]],
        "pedal": [[3.4, 0], [3.6, 32], [5.6, 32], [5.8, 127]],
        "faults": [("invalid_value", "wheel_speed_fl", 1)],
    },
    "a reversed ax at a crawl": {
        "speed_kph": 11,
        "road": "snow",
        "pedal": [[0.4, 0], [0.5, 4], [1.1, 4], [1.6, 70]],
        "faults": [("reversed", "ax", 0.5)],
    },
    "a stuck ax while rolling back": {
        "speed_kph": 0,
        "slope_percent": 30,
        "pedal": [[0.8, 0], [1, 130]],
        "faults": [("stuck", "ax", 0.7, None, 0.5)],
    },
    "a reversed wheel that the drive might have spun": {
        "speed_kph": 0,
        "slope_percent": 25,
        "torque": [[0.5, 0], [0.7, 530]],
        "faults": [("reversed", "wheel_speed_fr", 1.5)],
    },
    "a dead axle when driving off": {
        "speed_kph": 0,
        "torque": [[1, 0], [1.2, 950]],
        "faults": [("silent", "wheel_speed_rl", 0.5), ("silent", "wheel_speed_rr", 0.5)],
    },
    "an ay offset at walking pace": {
        "speed_kph": 5,
        "torque": [[1.5, 0], [1.7, 1200]],
        "faults": [("offset", "ay", 0.5, -5.6)],
    },
}


@pytest.mark.parametrize("name", HARD_DRIVES)
def test_a_misleading_drive_trips_no_monitor(name):
    run = drive(**HARD_DRIVES[name])
    assert run.verdict == "pass", run.reasons


@pytest.mark.parametrize(
    ("speed_kph", "torque_nm", "faults"), [(-10, -700, []), (30, 2000, [("silent", "wheel_speed_rl", 0.5)])]
)
def test_no_wheel_runs_away_in_reverse_or_with_a_sensor_gone(speed_kph, torque_nm, faults):
    run = drive(faults, torque=[[1, 0], [1.2, torque_nm]], speed_kph=speed_kph, road="ice")
    assert not run.findings
    assert np.abs(run.record["wheel_speed_fl_radps"]).max() < 150


def test_a_lorrys_wheel_that_dives_on_snow_is_no_sensor_fault(tmp_path):
    lorry = "mass_kg = 7500\nwheelbase_m = 3.9\nweight_share_front = 0.4\ncg_height_m = 1.1\ndrive = 'rear'\n"
    lorry += "track_front_m = 1.9\ntrack_rear_m = 1.75\nwidth_m = 2.3\ntire_size = '215/75 R17.5'\n"
    (tmp_path / "lorry.toml").write_text(lorry, encoding="utf-8")
    changes = {"vehicle": str(tmp_path / "lorry.toml"), "speed_kph": 65, "patches.0.from_x_m": 22.5}
    assert not simulate("high-to-low-laden", changes).record["command_warning_lamp"].any()


def test_a_wheel_that_a_motor_spins_up_from_rest_is_no_sensor_fault():
    run = simulate("launch-split", {"runs": [], "vehicle": "ev", "vehicle.gear": "auto"})
    assert run.verdict == "pass", run.reasons
