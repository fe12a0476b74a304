"""Moves by hand against the same things done by a script, in lockstep."""

import collections
import json
import random
import re
from pathlib import Path

import numpy as np
import pytest
from closed_loop import simulate

import hil
from hil.scenarios.action_file import HAND_INPUTS, ControlPanel, read_actions

BRAKING = {"driver.hold_speed_until_s": 0, "driver.master_pressure_bar": 150, "duration_s": 1.5}


def write_moves(folder, *moves):
    lines = [
        {"format_version": 1},
        *(dict(zip(("time_s", "control", "value"), m, strict=True)) for m in moves),
    ]
    (folder / HAND_INPUTS).write_text("".join(json.dumps(line) + "\n" for line in lines))
    return str(folder / HAND_INPUTS)


def assert_same(one, other):
    for name in one.record:
        np.testing.assert_allclose(one.record[name], other.record[name], 1e-7, 1e-7, err_msg=name)


def test_an_untouched_hand_changes_nothing(tmp_path):
    assert_same(
        simulate("split-friction", {"hand_inputs": write_moves(tmp_path)}), simulate("split-friction")
    )


def test_the_pedal_and_the_wheel_move_at_a_human_rate(tmp_path):
    moves = write_moves(tmp_path, (0.5, "pedal_bar", 30), (0.5, "steering_deg", -40), (0.8, "end", 1))
    script = {"master_pressure_bar": [[0.5, 0], [0.53, 30]], "steering_wheel_deg": [[0.5, 0], [0.55, -40]]}
    scripted = {"driver": script | {"hold_speed_until_s": 0.5015}, "speed_kph": 80, "duration_s": 0.801}
    ideal = {"sensors": "ideal"}
    assert_same(simulate("manual", {"hand_inputs": moves} | ideal), simulate("cruise", scripted | ideal))


def test_a_road_chosen_by_hand_is_that_road(tmp_path):
    changed = simulate("cruise", BRAKING | {"hand_inputs": write_moves(tmp_path, (0, "road", "gravel"))})
    laid = simulate("cruise", BRAKING | {"road": "gravel"})
    assert changed.record["x_m"][-1] == pytest.approx(laid.record["x_m"][-1], rel=1e-3)
    assert changed.record["x_m"][-1] > 1.05 * simulate("cruise", BRAKING).record["x_m"][-1]


@pytest.mark.parametrize(
    ("kind", "target", "amount"),
    [
        ("stuck", "wheel_speed_fl", None),
        ("offset", "yaw_rate", -0.2),
        ("noisy", "ay", 2),
        ("silent", "yaw_rate", None),
        ("delayed", "WheelSpeeds", 30),
        ("invalid_value", "wheel_speed_rr", None),
        ("frozen_counter", "BrakePressure", None),
        ("lost_circuit", "circuit_2", None),
        ("fade", "front", 0.5),
    ],
)
def test_a_switch_is_the_scenarios_fault(tmp_path, kind, target, amount):
    name = f"{kind} on {target}"
    moves = write_moves(tmp_path, (0.5, name, amount or 1), (0.9, name, 0))
    fault = {"kind": kind, "target": target, "amount": amount, "at_s": 0.5005, "for_s": 0.4}
    assert_same(
        simulate("cruise", BRAKING | {"hand_inputs": moves}),
        simulate("cruise", BRAKING | {"faults": [fault]}),
    )


def test_two_signals_of_one_frame_are_spoilt_and_mended_apart(tmp_path):
    left, right = (f"invalid_value on wheel_speed_{wheel}" for wheel in ("fl", "fr"))
    spoilt = []
    for moves in ([(0, left, 1), (0, right, 1)], [(0, left, 1), (0, right, 1), (0.1, right, 0)]):
        run = simulate("cruise", {"duration_s": 0.2, "hand_inputs": write_moves(tmp_path, *moves)})
        spoilt.append([signal.invalid for signal in run.sim.port.distortions][:2])
    assert spoilt == [[True, True], [True, False]]


@pytest.mark.parametrize(
    ("move", "message"),
    [
        ((0.1, "pedal_bar", 1), "line 3: time_s must be from 0.2"),
        ((1e400, "pedal_bar", 1), "line 3: time_s must be"),
        (("soon", "pedal_bar", 1), "line 3: it needs time_s"),
        ((1, "pedal", 1), "line 3: this run has no control 'pedal'"),
        ((1, "road", 7), "line 3: road must be one of dry"),
        ((1, "delayed on Motion", 5000), "line 3: delayed on Motion must be from 0 to 1000"),
    ],
)
def test_a_bad_line_is_named(tmp_path, move, message):
    with pytest.raises(hil.InputError, match=message):
        simulate("manual", {"hand_inputs": write_moves(tmp_path, (0.2, "pedal_bar", 1), move)})


@pytest.mark.parametrize(
    ("end_s", "duration_s", "reason"),
    [
        (1, None, ""),
        (1, 0.8, "The replay was cut short at 0.80 s"),
        (0, None, "The drive ended after 0.00 s"),
    ],
)
def test_a_drive_that_is_cut_short_is_no_pass(tmp_path, end_s, duration_s, reason):
    moves = {"hand_inputs": write_moves(tmp_path, (end_s, "end", 1))}
    run = hil.run("manual", clock="lockstep", set=moves, duration=duration_s, out=tmp_path / "a", log=False)
    assert run.verdict == ("invalid" if reason else "pass")
    assert "".join(run.summary.reasons).startswith(reason)


def test_a_run_is_not_repeated_without_its_moves(tmp_path):
    moves = write_moves(tmp_path, (0.2, "road", "wet"))
    first = hil.run("abs-stop", clock="lockstep", set={"hand_inputs": moves}, out=tmp_path / "a", log=False)
    assert first.summary.reasons == [
        "The control road was changed by hand at 0.200 s, so the run did not follow the scenario."
    ]
    (first.folder / HAND_INPUTS).unlink()
    with pytest.raises(hil.InputError, match="cannot be repeated without it"):
        hil.run(first.folder, clock="lockstep", out=tmp_path / "b")


@pytest.mark.parametrize(
    ("options", "message"), [({}, "Give --live"), ({"live": True, "clock": "lockstep"}, "Leave one out")]
)
def test_what_cannot_be_driven_is_refused(tmp_path, options, message):
    with pytest.raises(hil.InputError, match=message):
        hil.run("manual", out=tmp_path / "run", **options)
    assert not (tmp_path / "run").exists()


def test_damaged_lines_give_moves_in_range_or_are_refused(tmp_path):
    rng, outcomes = random.Random(0), collections.Counter()
    controls = ControlPanel([("pedal_bar", 0, 250), ("road", 0, 1, ["dry", "wet"])])
    path = Path(write_moves(tmp_path, (0.2, "pedal_bar", 10), (0.3, "road", "wet")))
    original = re.split(r'("\w+"|[\d.]+|\W)', path.read_text())
    for _ in range(1000):
        words = original.copy()
        words[rng.randrange(len(words))] = rng.choice(
            ["", " ", "-1", "1e999", "NaN", "null", "[]", "9" * 400, "[" * 999]
        )
        path.write_text("".join(words))
        try:
            moves = list(read_actions(path, controls))
        except hil.InputError:
            moves = []
        assert all(0 <= step <= 400 and 0 <= value <= 250 for step, _, value in moves)
        outcomes[bool(moves)] += 1
    assert min(outcomes[True], outcomes[False]) > 50
