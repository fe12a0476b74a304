import numpy as np
import pytest
from closed_loop import simulate


@pytest.mark.parametrize(
    "changes", [{}, {"slope_percent": 8}, {"slope_percent": -8}, {"speed_kph": -20}, {"speed_kph": 0}]
)
def test_cruise_holds_its_speed(changes):
    assert simulate("cruise", changes).metrics["speed_error_kph"] < 0.1


@pytest.mark.parametrize("road", ["dry", "snow"])
def test_a_drive_off_from_rest_leads_to_the_same_stop(road):
    rolling, from_rest = (
        simulate(changes={"road": road, "speed_kph": 60, "drive_off": off}) for off in (False, True)
    )
    assert from_rest.sim.lead_in_ticks > 5000
    assert from_rest.record["x_m"][0] == 0
    assert from_rest.metrics["stopping_distance_m"] == pytest.approx(
        rolling.metrics["stopping_distance_m"], rel=0.02
    )


@pytest.mark.parametrize(("direction", "side"), [("left", 1), ("right", -1)])
def test_the_driver_holds_the_circle(direction, side):
    record = simulate("steady-circle", {"driver.course.direction": direction}).record
    radius_m = (record["speed_mps"] / record["yaw_rate_radps"])[15_000:35_000]
    assert np.abs(radius_m - side * 40).max() < 0.5


@pytest.mark.parametrize("reaction_s", [0.25, 0.5])
def test_the_hands_move_only_after_the_reaction_time(reaction_s):
    record = simulate("split-friction", {"driver.reaction_s": reaction_s, "sensors": "ideal"}).record
    upset, steered = (
        (np.abs(record[channel]) > 1e-9).argmax() for channel in ("yaw_rate_radps", "steering_wheel_rad")
    )
    assert (steered - upset) / 1000 == pytest.approx(reaction_s, abs=0.01)


def test_the_fishhook_reverses_when_the_roll_rate_has_fallen():
    record = simulate("fishhook").record
    reversal = (np.diff(record["steering_wheel_rad"]) < 0).argmax()
    before, then = np.degrees(record["roll_rate_radps"][[reversal - 2, reversal]])
    assert before > 1.5 > then
