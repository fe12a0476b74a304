import numpy as np
import pytest
from closed_loop import simulate

import hil

FRICTIONLESS = {"vehicle.drag_area_m2": 0, "vehicle.rolling_resistance": 0}


def replay(tmp_path, text, **changes):
    (tmp_path / "inputs.csv").write_text(text, encoding="utf-8")
    return simulate("replay", {"inputs": tmp_path / "inputs.csv", **FRICTIONLESS, **changes}).record


def test_brake_torques_slow_the_car_and_its_wheels_as_newton_says(tmp_path):
    header = "time_s,brake_torque_fl_nm,brake_torque_fr_nm,brake_torque_rl_nm,brake_torque_rr_nm"
    record = replay(tmp_path, f"{header}\n0,400,400,200,200\n2,400,400,200,200\n")
    assert record["time_s"][[0, -1]].tolist() == [0, 2]
    assert record["ax_mps2"][-1] == pytest.approx(-1200 / 0.31 / (1500 + 4 * 1.2 / 0.31**2), rel=0.002)


@pytest.mark.parametrize(
    "text",
    [
        "time_s,steering_wheel_deg\n0,0\n0.5,4.5\n4,4.5\n",
        "\ufeffRun 7\n\nTime_S;Steering_Wheel_Deg\n0;0\n0,5;4,5\n\n4;4,5\n",
        "time_s,yaw_rate_radps,steering_wheel_deg,note\n0,0,0,go\n0.5,0,4.5,\n4,0.03,4.5,end\n",
        "Time [s]\tSteering wheel [deg]\n0\t0\n0.5\t4.5\n4\t4.5\n",
    ],
)
def test_steering_is_interpolated_and_gives_the_linear_yaw_gain(tmp_path, text):
    record = replay(tmp_path, text, speed_kph=80)
    assert np.degrees(record["steering_wheel_rad"][250]) == pytest.approx(2.25)
    assert record["yaw_rate_radps"][-1] == pytest.approx(6.934 * np.radians(4.5) / 16, rel=0.01)


def test_a_replay_is_open_loop(tmp_path):
    assert replay(tmp_path, "time_s,master_pressure_bar\n0,160\n1,160\n")["slip_fl"][-1] == pytest.approx(-1)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("time_s,steering_deg\n0,1\n", "Did you mean steering_wheel_deg"),
        ("time_s,drive_torque_nm,Brake\n0,1,1\n", "Brake: not the name of an input"),
        ("time_s,master_pressure_bar\n0,1\n2,1\n1,1\n", "line 4.*backwards"),
        ("time_s,master_pressure_bar\n0,1\n1,nan\n", "line 3"),
        ("time_s,master_pressure_bar\n0,1\n1,16000000\n", "line 3.*from 0 to 250"),
        ("time_s,steering_wheel_deg\ns,rad\n0,1\n1,1\n", "rad"),
        ("time_s,master_pressure_bar\n0,-30\n1,0\n", "line 2.*from 0 to 250"),
        ("time_s,master_presure_bar,drive_torque_nm\n0,1,1\n", "Did you mean master_pressure_bar"),
        ("time_s,brake_torque_fl_nm,brake_torqe_fr_nm\n0,1,1\n", "Did you mean brake_torque_fr_nm"),
        ("time_s,master_pressure_bar,Throttle [%]\n0,1,1\n", "Throttle.*columns.drive_torque=none"),
        ("time_s,Brake Pressure\n0,1\n1,1\n", "Brake Pressure has no unit"),
        ("time_s,Brake Pressure [V]\n0,1\n1,1\n", "is in V"),
        ("time_s,SWA [deg],Steering Wheel Angle [deg]\n0,1,1\n", "could be SWA or Steering Wheel Angle"),
        ("time_s,SWA [deg],SWA [deg]\n0,1,1\n", "could be SWA#1 or SWA#2"),
        ("time_s,master_pressure_bar,Speed\n0,1,80\n1,1,80\n", "Speed has no unit"),
        ("Time,master_pressure_bar\n0,1\n10,1\n20,1\n", "in s, ms or days"),
        ("Time,master_pressure_bar\n46082.45832,1\n46082.45833,1\n", "in s, ms or days"),
        ("time_s,Oil [bar]\n0,1\n1,1\n", "none of time_s, Oil"),
        ("master_pressure_bar,drive_torque_nm\n0,1\n", "needs the column time_s"),
    ],
)
def test_a_bad_file_is_refused_at_its_line(tmp_path, text, message):
    with pytest.raises(hil.InputError, match=f"inputs.csv.*{message}"):
        replay(tmp_path, text)
