"""The hydraulics as an ECU and the monitors meet them."""

import json

import numpy as np
import pytest
from closed_loop import simulate
from pytest import approx

import hil
from hil.bus.loading import BENCH_DBC, BUILT_IN_MAPS

DETAILED = {"vehicle.hydraulics": "detailed", "brake_mode": "valve"}
PANIC = {
    "speed_kph": 90,
    "duration_s": 3,
    "road": "wet",
    "driver.master_pressure_bar": [[0.5, 0], [0.7, 160]],
}
NEW_FAULTS = [
    ("open_inlet", "fl", None),
    ("open_outlet", "fl", None),
    ("leak", "fl", 1500),
    ("dead_pump", "all", None),
]


def pulsing(inputs, outputs):
    outputs.inlet_valve[:] = inputs.time_s > 1
    outputs.outlet_valve[:] = 0.4 * (inputs.time_s > 1.1)


def without_abs(inputs, outputs):
    outputs.inlet_valve[:] = outputs.outlet_valve[:] = 0


@pytest.mark.parametrize("period_ms", [5, 20])
def test_the_valves_switch_in_the_period_of_their_message(tmp_path, period_ms):
    (dbc := tmp_path / "bus.dbc").write_text(
        BENCH_DBC.read_text().replace("BO_ 178 5;", f"BO_ 178 {period_ms};")
    )
    changes = DETAILED | PANIC | {"vehicle.valve_lag_s": 0, "vehicle.outlet_flow_sqrt_bar_per_s": 20}
    record = simulate("drive", changes, controller=pulsing, dbc=dbc, map=BUILT_IN_MAPS["valve"]).record
    is_open = np.diff(record["brake_pressure_fl_bar"][1200:1401]) < -0.01
    assert is_open.mean() == 0.4
    assert (is_open > np.roll(is_open, 1)).sum() == 200 / period_ms


def test_the_sensor_feels_the_kickback_and_the_brake_switch_does_not():
    record = simulate("abs-stop", DETAILED, controller="reference").record
    kick_bar = (record["sensor_master_pressure_bar"] - record["master_pressure_bar"])[1000:2500]
    assert record["sensor_master_pressure_bar"].tolist() == record["cylinder_pressure_bar"].tolist()
    assert kick_bar.min() < -0.1 and kick_bar.max() > 0.1
    assert (record["sensor_brake_switch"] == (record["master_pressure_bar"] > 0.5)).all()


def test_the_simple_valve_block_records_an_accumulator_only_where_it_is_named(tmp_path):
    changes = PANIC | {"brake_mode": "valve", "record": ["accumulator_1_cm3"], "duration_s": 1.2}
    record = hil.run("drive", controller=pulsing, clock="lockstep", set=changes, out=tmp_path / "run").record
    lost_bar = [np.ptp(record[f"brake_pressure_{wheel}_bar"][1090:]) for wheel in ("fl", "rr")]
    assert record["accumulator_1_cm3"][-1] == approx(np.dot(lost_bar, [0.02, 0.01])) != 0
    assert "accumulator_2_cm3" not in record


@pytest.mark.parametrize(("kind", "target", "amount"), NEW_FAULTS)
def test_a_fault_acts_alike_from_a_scenario_and_from_a_switch(tmp_path, kind, target, amount):
    moves = [
        {"time_s": t, "control": f"{kind} on {target}", "value": v} for t, v in [(0.6, amount or 1), (1.6, 0)]
    ]
    (file := tmp_path / "moves.jsonl").write_text(
        "".join(json.dumps(line) + "\n" for line in [{"format_version": 1}, *moves])
    )
    fault = {"kind": kind, "target": target, "amount": amount, "at_s": 0.6005, "for_s": 1}
    sound, scripted, switched = (
        simulate("drive", DETAILED | PANIC | changes, controller="reference")
        .record["accumulator_1_cm3"]
        .copy()
        for changes in ({}, {"faults": [fault]}, {"hand_inputs": file})
    )
    assert scripted.tolist() == switched.tolist() != sound.tolist()


@pytest.mark.parametrize("model", ["simple", "detailed"])
@pytest.mark.parametrize("mode", ["pressure", "valve"])
@pytest.mark.parametrize(("kind", "target", "amount"), NEW_FAULTS)
def test_the_ecu_is_not_blamed_for_a_fault_of_the_hydraulics(model, mode, kind, target, amount):
    faults = [{"kind": kind, "target": target, "amount": amount}]
    changes = PANIC | {"vehicle.hydraulics": model, "brake_mode": mode, "faults": faults}
    run = simulate("drive", changes, monitored=True, controller="reference")
    assert (run.verdict, run.reasons) == ("pass", [])


@pytest.mark.parametrize(
    ("kind", "target", "blamed"),
    [("open_inlet", "fl", "fr rl"), ("open_outlet", "rl", "fl rr"), ("dead_pump", "circuit_2", "fl rr")],
)
def test_it_is_still_blamed_for_a_lock_in_the_other_circuit(kind, target, blamed):
    changes = PANIC | {"brake_mode": "valve", "faults": [{"kind": kind, "target": target}]}

    def dark(inputs, outputs):
        without_abs(inputs, outputs)
        outputs.warning_lamp = 0

    findings = simulate("drive", changes, monitored=True, controller=dark).findings
    locked = " ".join(finding.wheel for finding in findings if finding.name == "lock")
    assert set(locked.split()) == set(blamed.split())


@pytest.mark.parametrize(
    ("fault", "cause"),
    [
        ({"kind": "dead_pump", "target": "fl"}, "fl is not a target for dead_pump"),
        ({"kind": "leak", "target": "fl"}, "leak needs an amount"),
        ({"kind": "leak", "target": "fl", "amount": 1e4}, "up to 2000 bar/s"),
        ({"kind": "open_inlet", "target": "fl", "amount": 1}, "open_inlet takes no amount"),
    ],
)
def test_a_fault_that_makes_no_sense_is_refused(fault, cause):
    with pytest.raises(hil.InputError, match=cause):
        simulate("drive", {"faults": [fault]})
