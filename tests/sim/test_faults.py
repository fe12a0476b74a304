import numpy as np
import pytest
from bus_ends import layout_of, message
from closed_loop import simulate

import hil
from hil.ecu import NO_COMMAND
from hil.sim.faults import REVERSED, Fault, build_injector

WINDOW = slice(1000, 1500)


def faulty(scenario="step-steer", controller="none", changes=None, **fault):
    changes = {
        "sensors": "ideal",
        "duration_s": 2,
        "faults": [{"at_s": 1, "for_s": 0.5, **fault}],
        **(changes or {}),
    }
    return simulate(scenario, changes, controller=controller)


@pytest.mark.parametrize(
    ("fault", "reading"),
    [
        ({"kind": "offset", "amount": 0.2}, lambda true: true + 0.2),
        ({"kind": "reversed"}, lambda true: -true),
        ({"kind": "stuck"}, lambda true: np.full_like(true, true[0])),
        ({"kind": "stuck", "amount": 3}, lambda true: np.full_like(true, 3)),
        ({"kind": "silent"}, np.zeros_like),
    ],
)
def test_a_sensor_misreads_for_exactly_as_long_as_asked(fault, reading):
    record = faulty(target="wheel_speed_fr", **fault).record
    expected = record["wheel_speed_fr_radps"].copy()
    expected[WINDOW] = reading(expected[WINDOW])
    assert record["sensor_wheel_speed_fr_radps"].tolist() == expected.tolist()


def test_noise_has_the_rms_that_is_asked_for():
    record = faulty(kind="noisy", target="yaw_rate", amount=0.1).record
    assert np.std((record["sensor_yaw_rate_radps"] - record["yaw_rate_radps"])[WINDOW]) == pytest.approx(
        0.1, rel=0.1
    )


def test_a_fault_starts_when_its_condition_first_holds():
    record = faulty("abs-stop", kind="fade", target="all", amount=0.5, at_s=0, when="speed_mps < 25").record
    assert record["faults_active"].argmax() == (record["speed_mps"] < 25).argmax() > 0


def test_fade_a_lost_circuit_and_stuck_valves():
    def braked(**fault):
        return faulty("gentle-braking", changes={"duration_s": 3}, at_s=0, for_s=9, **fault).record

    def pressures(record):
        return [record[f"brake_pressure_{wheel}_bar"][-1] for wheel in ("fl", "fr", "rl", "rr")]

    sound, faded = (braked(kind="fade", target="all", amount=amount) for amount in (0, 0.5))
    assert faded["fx_fl_n"][-1] / sound["fx_fl_n"][-1] == pytest.approx(0.5, abs=0.03)
    assert pressures(braked(kind="lost_circuit", target="circuit_2")) == pytest.approx([20, 0, 0, 20])
    assert pressures(braked(kind="stuck_inlet", target="rl")) == pytest.approx([20, 20, 0, 20])
    locked = faulty("abs-stop", "reference", kind="stuck_outlet", target="fl", at_s=0, for_s=9).record
    assert (np.diff(locked["brake_pressure_fl_bar"]) >= 0).all()


class Witness:
    seen = None

    def step(self, inputs, outputs, parameters):
        self.seen.append((inputs.time_s, inputs.age_s.yaw_rate_radps, inputs.yaw_rate_radps))


def witnessed(**fault):
    Witness.seen = []
    record = faulty(controller=Witness, target="yaw_rate", **fault).record
    return record, *np.array(Witness.seen)[2:].T


@pytest.mark.parametrize("kind", ["silent", "dropped", "wrong_checksum", "frozen_counter", "invalid_value"])
def test_the_ecu_gets_no_valid_value_during_a_frame_fault(kind):
    _, _, age_s, _ = witnessed(kind=kind)
    assert age_s.max() == pytest.approx(0.5, abs=0.011)
    assert age_s[-1] < 0.005


def test_a_delayed_frame_carries_an_old_value():
    record, time_s, _, yaw_radps = witnessed(kind="delayed", amount=100)
    seen = np.interp(1.3, time_s, yaw_radps)
    assert seen == pytest.approx(np.interp(1.2, record["time_s"], record["yaw_rate_radps"]), abs=0.004)
    assert abs(seen - record["yaw_rate_radps"][1300]) > 0.02


def test_lost_commands_pass_the_pedal_through_and_never_count_as_a_dead_ecu(tmp_path):
    fault = hil.Fault(kind="dropped", target="BrakePressure", at_s=1)
    result = hil.run(clock="lockstep", faults=[fault], out=tmp_path)
    record = result.record
    assert (result.verdict, result.summary.bus.counters["command_timeouts"]) == ("fail", 1)
    assert record["time_s"][record["command_timeout"].argmax()] == pytest.approx(1.05, abs=0.006)
    assert record["brake_pressure_fl_bar"][2500] == pytest.approx(160)
    assert [event.text.split()[0] for event in result.summary.events] == ["Fault", "Command"]


@pytest.mark.parametrize(
    ("changes", "verdict", "reason"),
    [
        ({"expectations.0.within_s": 0.001}, "fail", "after the trigger"),
        ({"faults.0.at_s": 500}, "invalid", "never started"),
        ({"faults.0.kind": "offset", "faults.0.amount": 1e-6}, "fail", "never became true"),
    ],
)
def test_a_timed_expectation_can_fail_and_needs_its_fault(tmp_path, changes, verdict, reason):
    result = hil.run("sensor-faults", clock="lockstep", set={"runs": [], **changes}, log=False, out=tmp_path)
    assert result.verdict == verdict
    assert reason in " ".join(result.summary.reasons)


@pytest.mark.parametrize(("silent_s", "verdict"), [(0.08, "pass"), (0.5, "invalid")])
def test_an_ecu_that_dies_in_the_last_second_does_not_pass(tmp_path, silent_s, verdict):
    def step(inputs, outputs):
        if inputs.time_s > 2 - silent_s:
            outputs.brake_pressure_bar[:] = NO_COMMAND

    result = hil.run("cruise", duration=2, clock="lockstep", controller=step, out=tmp_path, log=False)
    assert result.verdict == verdict


def test_a_reversal_that_the_frame_cannot_carry_is_refused(tmp_path):
    dbc = message("M", 1, 3, 'S : 0|16@1+ (0.01,0) [0|0] "km/h"', 'Back : 16|1@1+ (1,0) [0|0] ""')
    fault = Fault(kind="reversed", target="wheel_speed_fl")
    signed = layout_of(tmp_path, dbc, '[send]\nwheel_speed_fl = { signal = "M.S", sign = "Back" }')
    assert build_injector(fault, signed, signed.channels.find).effect == REVERSED
    with pytest.raises(hil.InputError, match="without its sign"):
        build_injector(
            fault, layout_of(tmp_path, dbc, '[send]\nwheel_speed_fl = "M.S"'), signed.channels.find
        )
