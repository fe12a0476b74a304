"""The map that `hil check` drafts for DBC files in several house styles, and the frames that it gives."""

import math
import tomllib

import pytest
from bus_ends import ends, layout_of, message

from hil.bus.dbc import Dbc
from hil.bus.drafting.draft import draft_map

CORNERS = ("fl", "fr", "rl", "rr")


def drafted(tmp_path, dbc):
    return draft_map(Dbc(tmp_path, dbc), "car.dbc")


@pytest.mark.parametrize(
    ("name", "signal", "corners"),
    [
        ("Chassis", "WheelSpeed{}", "FrontLeft FrontRight RearLeft RearRight"),
        ("Chassis", "{}_wheel_v", "left_front right_front left_rear right_rear"),
        ("WHL_DATA", "V_{}", "FL FR RL RR"),
        ("Chassis", "WSS_{}", "LF RF LR RR"),
        ("Bremse", "Radgeschw_{}", "VL VR HL HR"),
    ],
)
def test_each_wheel_is_found_among_signals_of_like_names(tmp_path, name, signal, corners):
    speeds = [signal.format(corner) for corner in corners.split()]
    decoys = [f'{speeds[0]}_Raw : 0|16@1+ (1,0) [0|0] "km/h"', f'{speeds[1]}_Temp : 16|16@1+ (1,0) [0|0] "K"']
    decoys += [f'{speeds[2]} : 32|4@1+ (1,0) [0|0] "km/h"', f'{speeds[3]}_Slow : 40|16@1+ (1,0) [0|0] "km/h"']
    wheels = [f'{speed} : {16 * n}|16@1+ (0.01,0) [0|0] "km/h"' for n, speed in enumerate(speeds[::-1])]
    dbc = (
        message(f"{name}_1", 1, 8, *decoys)
        + message(name, 2, 8, *wheels)
        + message(f"{name}_3", 3, 8, *wheels)
    )
    assert tomllib.loads(drafted(tmp_path, dbc))["send"] == {
        f"wheel_speed_{corner}": f"{name}.{speed}" for corner, speed in zip(CORNERS, speeds, strict=True)
    }


@pytest.mark.parametrize(
    ("quantity", "value", "signals", "payload"),
    [
        # −12 °/s is 4096 + 600 = 0x1258 steps, from the top of byte 0 in 13 bits
        ("yaw_rate", math.radians(-12), ['YawRate : 7|13@0+ (-0.02,81.92) [0|8191] "deg/s"'], "92C0"),
        # 300 = 0x12C steps, and the sign in bit 15
        (
            "yaw_rate",
            math.radians(-12),
            ['Gierrate : 0|12@1+ (0.04,0) [0|0] "°/s"', 'Gierrate_VZ : 15|1@1+ (1,0) [0|1] ""'],
            "2C81",
        ),
        ("ax", -4.905, ['LongAccel : 0|16@1- (0.001,0) [0|1] "g"'], "0CFE"),  # −500, whatever the range
        ("ay", 3, ['Querbeschl : 4|12@1+ (0.02,-20) [0|0] "m/s2"'], "E047"),  # 1150 = 0x47E
        ("steering_wheel", math.radians(-90), ['SteerAngle : 7|16@0- (0.25,0) [0|0] "deg"'], "FE98"),  # −360
        ("master_pressure", 42, ['MasterCylPressure : 0|16@1+ (5,0) [0|0] "kPa"'], "4803"),  # 840 = 0x348
    ],
)
def test_a_drafted_link_gives_the_frame_worked_from_the_dbc(tmp_path, quantity, value, signals, payload):
    dbc = message("Motion", 7, 2, *signals)
    bench, ecu = ends(layout_of(tmp_path, dbc, drafted(tmp_path, dbc).replace('dbc = "car.dbc"', "")))
    (frame,) = bench.send(**{quantity: value})
    assert frame.data.hex().upper() == payload
    ecu.receive(frame)
    assert ecu[quantity] == pytest.approx(value)


def test_what_is_doubtful_is_a_comment(tmp_path):
    dbc = message(
        "Motion",
        7,
        8,
        'YawRate : 0|16@1- (1,0) [0|0] ""',
        'LatAccel : 16|16@1- (0.01,0) [0|0] "m/s^2"',
        'Health : 32|2@1+ (1,0) [0|3] ""',
        'AliveCtr : 48|4@1+ (1,0) [0|15] ""',
        'Crc : 56|8@1+ (1,0) [0|255] ""',
    )
    dbc += message("Broken", 8, 1, "Wide : what") + 'VAL_ 7 Health 0 "Bad" 2 "Valid";\n'
    text = drafted(tmp_path, dbc)
    assert tomllib.loads(text)["send"] == {"ay": "Motion.LatAccel"}
    assert set(text.splitlines()) >= {
        '# yaw_rate = { signal = "Motion.YawRate", unit = "?" }  # it has no unit; '
        "the file does not say which way is positive",
        '# values.Health = "Valid"',
        '# counter = "AliveCtr"',
        '# checksum = { signal = "Crc", kind = "?" }',
        "# Not searched, because they have errors (map one to see them): Broken",
    }


def test_a_counter_and_a_checksum_may_each_be_split_over_signals(tmp_path):
    parts = {"CountLow": "10|1", "CountHigh": "21|3", "SumLow": "16|3", "SumHigh": "12|2"}
    signals = [f'{name} : {bits}@1+ (1,0) [0|0] ""' for name, bits in parts.items()]
    dbc = message("Wheel", 7, 3, 'Speed : 0|8@1+ (1,0) [0|0] "rad/s"', *signals)
    signal_map = """send.wheel_speed_fl = "Wheel.Speed"
    [messages.Wheel]
    counter = ["CountLow", "CountHigh"]
    checksum = { signal = ["SumLow", "SumHigh"], kind = "custom" }"""
    bench, ecu = ends(layout_of(tmp_path, dbc, signal_map, checksum=lambda _, data: 31 - data[0]))
    for index in range(20):
        while not (frames := bench.send(wheel_speed_fl=index)):
            pass
        raw = bench.layout.messages[0].source.decode(frames[0].data)
        assert raw["CountLow"] + 2 * raw["CountHigh"] == index % 16
        assert raw["SumLow"] + 8 * raw["SumHigh"] == 31 - index
        ecu.receive(*frames)
    assert ecu.report()["messages"]["Wheel"] == {"frames": 20}


def sent(tmp_path, dbc):
    return tomllib.loads(drafted(tmp_path, dbc))["send"]


def offered(tmp_path, dbc, quantity):
    """The candidates that are left for the user, each of which is TOML once its # is gone."""
    assert quantity not in sent(tmp_path, dbc)
    lines = [line[2:] for line in drafted(tmp_path, dbc).splitlines() if line.startswith(f"# {quantity} =")]
    return [tomllib.loads(line)[quantity] for line in lines if "MESSAGE.SIGNAL" not in line]


def speeds(names, name="Chassis"):
    return message(name, 1, 8, *(f'{s} : {16 * n}|16@1+ (0.01,0) [0|0] "km/h"' for n, s in enumerate(names)))


@pytest.mark.parametrize(
    ("pattern", "corners"),
    [
        ("Whl{}Spd", "FrL FrR RrL RrR"),
        ("ABS_wheelSpeed{}", "FrL FrR ReL ReR"),
        ("WhlSpd{}", "FrntLe FrntRi ReLe ReRi"),
        ("WHEELSPEED{}", "FL FR RL RR"),
        ("wheel_speed_{}", "fr_lh fr_rh rr_lh rr_rh"),
        ("WSS_{}", "L_F R_F L_R R_R"),
        ("WheelSpeed{}", "Axle1Left Axle1Right Axle2Left Axle2Right"),
        ("{}WheelSpeed", "FrontAxleLeft FrontAxleRight RearAxle1Left RearAxle1Right"),
    ],
)
def test_no_wheel_is_taken_for_another(tmp_path, pattern, corners):
    names = [pattern.format(corner) for corner in corners.split()]
    assert sent(tmp_path, speeds(names[::-1])) == {
        f"wheel_speed_{corner}": f"Chassis.{name}" for corner, name in zip(CORNERS, names, strict=True)
    }


@pytest.mark.parametrize(
    ("names", "for_front_right"),
    [
        ("WhlSpdFr WhlSpdRr", "WhlSpdFr"),
        ("WheelSpeed1 WheelSpeed2", "WheelSpeed1 WheelSpeed2"),
        ("WheelSpeedLeftDriven WheelSpeedRightDriven", "WheelSpeedRightDriven"),
        (
            "WheelSpeedAxle1Right WheelSpeedAxle2Right WheelSpeedAxle3Right",
            "WheelSpeedAxle1Right WheelSpeedAxle3Right",
        ),
        ("VXFL VXFR", "VXFR"),
        ("WheelSpeedLimitFL WheelSpeedLimitFR", "WheelSpeedLimitFR"),
        ("WheelSpeedAvg", "WheelSpeedAvg"),
    ],
)
def test_an_unclear_wheel_is_left_with_its_candidates(tmp_path, names, for_front_right):
    dbc = speeds(names.split())
    assert sent(tmp_path, dbc) == {}
    assert offered(tmp_path, dbc, "wheel_speed_fr") == [f"Chassis.{name}" for name in for_front_right.split()]


def test_a_message_names_the_axle_only_in_a_whole_word(tmp_path):
    names = ["WheelSpeedLeft", "WheelSpeedRight"]
    assert list(sent(tmp_path, speeds(names, "RearAxle"))) == ["wheel_speed_rl", "wheel_speed_rr"]
    for wheel in ("fl", "rl"):
        assert offered(tmp_path, speeds(names, "ESP_Fr01"), f"wheel_speed_{wheel}") == [
            "ESP_Fr01.WheelSpeedLeft"
        ]


@pytest.mark.parametrize(
    "comment",
    [
        "The rear left wheel",
        "On the right",
        "Radgeschwindigkeit HL",
        "Roue arrière",
        "右前轮速",
        "Of the trailer",
    ],
)
def test_a_comment_that_names_another_wheel(tmp_path, comment):
    dbc = speeds(["WheelSpeedFL"]) + f'CM_ SG_ 1 WheelSpeedFL "{comment}";'
    assert offered(tmp_path, dbc, "wheel_speed_fl") == ["Chassis.WheelSpeedFL"]


@pytest.mark.parametrize("comment", ["Rad VL, vorne links", "当前左前轮速", "Höger framhjul"])
def test_any_other_comment_is_quoted(tmp_path, comment):
    text = drafted(tmp_path, speeds(["WheelSpeedFL"]) + f'CM_ SG_ 1 WheelSpeedFL "{comment}";')
    assert f'wheel_speed_fl = "Chassis.WheelSpeedFL"  # its comment is "{comment}"' in text.splitlines()


def test_a_brake_pressure_that_may_be_a_reading_is_offered(tmp_path):
    dbc = message("Hydraulics", 1, 1, 'BrakePressureFL : 0|8@1+ (1,0) [0|0] "bar"')
    assert tomllib.loads(drafted(tmp_path, dbc))["receive"] == {}
    assert offered(tmp_path, dbc, "brake_pressure_fl") == ["Hydraulics.BrakePressureFL"]


def angle(name="Column", signal="SteerAngle", can_id=1):
    return message(name, can_id, 2, f'{signal} : 0|16@1- (0.1,0) [0|0] "deg"')


@pytest.mark.parametrize(
    "other",
    [
        angle("SteeringRequest", "Angle"),
        angle("STEER_XYZ", "ANGLE"),
        angle("LKAS", "SteerAngle"),
        angle("Eps", "SteerAngleGoal"),
        angle("Eps", "RearSteerAngle"),
        angle("Eps") + 'CM_ SG_ 1 SteerAngle "Desired angle";\n',
        angle() + 'CM_ SG_ 1 SteerAngle "Consigne";\n',
        angle() + 'CM_ SG_ 1 SteerAngle "Angle of the road wheels";\n',
        angle("RearAxle"),
        angle("Sollwerte"),
        message(
            "Eps", 1, 3, 'Rear_SteerAngle : 0|16@1- (0.1,0) [0|0] "deg"', 'Rear_On : 16|1@1+ (1,0) [0|0] ""'
        ),
    ],
)
def test_a_command_is_not_taken_for_the_sensor(tmp_path, other):
    assert len(offered(tmp_path, other, "steering_wheel")) == 1
    dbc = other + angle("Sensor", "SteeringWheelAngle", 2)
    assert sent(tmp_path, dbc) == {"steering_wheel": "Sensor.SteeringWheelAngle"}


@pytest.mark.parametrize(
    ("comment", "gain"),
    [
        ("Positive when turning clockwise", -1),
        ("right: positive,\nleft: negative", -1),
        ("Negative to the left", -1),
        ("(+) right, (-) left", -1),
        ("Rechts positiv", -1),
        ("Counter-clockwise is positive", 1),
        ("> 0: left (CCW). < 0: right (CW)", 1),
        ("Range +/- 780, from the column", 1),
        ("Not positive to the left", None),
        ("Left is positive, right is positive", None),
        ("Clockwise", None),
        ("Axes as in SAE J670", None),
        ("右转为正", None),
        ("右が正".encode("shift-jis").decode("cp1252", "replace"), None),
        ("Sens horaire", None),
        ("Größe in °", 1),
    ],
)
def test_a_comment_on_the_sign_is_followed_or_quoted(tmp_path, comment, gain):
    dbc = angle() + f'CM_ SG_ 1 SteerAngle "{comment}";'
    links = {1: "Column.SteerAngle", -1: {"signal": "Column.SteerAngle", "gain": -1}, None: None}
    assert sent(tmp_path, dbc).get("steering_wheel") == links[gain]
    assert gain == 1 or comment.replace("\n", " ") in drafted(tmp_path, dbc)


def test_other_words_on_the_sign(tmp_path):
    assert sent(tmp_path, angle() + 'VAL_ 1 SteerAngle 5000 "Full right";')["steering_wheel"]["gain"] == -1
    dbc = message("Imu", 1, 2, 'LongAccel : 0|16@1- (0.01,0) [0|0] "m/s2"')
    assert sent(tmp_path, dbc + 'CM_ SG_ 1 LongAccel "Deceleration is positive";')["ax"]["gain"] == -1


COLUMN = 'BO_ 1 Column: 2 SAS\n SG_ SteerAngle : 0|16@1- (0.1,0) [0|0] "deg" GW,ESC\n'


@pytest.mark.parametrize("holder", ["", "BU_ SAS", "BU_ ESC"])
@pytest.mark.parametrize(
    ("comment", "gain"),
    [
        ("Version 3. Throughout, a right turn is positive.", -1),
        ("All angles and rates are positive to the left", 1),
        ("All rights reserved. Behind the left seat, to SAE J1939.", 1),
        ("Yaw rate is positive to the right", None),
        ("Motor torque is positive clockwise", None),
        ("SAE axes", None),
        ("Values increase when turning right", None),
        ("Mounted rotated by 180 degrees", None),
        ("Front right module", 1),
        ("x forward, y right, z down", None),
    ],
)
def test_a_comment_on_a_node_or_the_file_covers_the_sign(tmp_path, holder, comment, gain):
    dbc = COLUMN + f'CM_ {holder} "{comment}";'
    links = {1: "Column.SteerAngle", -1: {"signal": "Column.SteerAngle", "gain": -1}, None: None}
    assert sent(tmp_path, dbc).get("steering_wheel") == links[gain]
    assert gain or comment in drafted(tmp_path, dbc)


@pytest.mark.parametrize(
    "comments",
    [
        'CM_ BU_ EPS "Right is positive";',
        'CM_ "Right is positive";\nCM_ BU_ SAS "Left is positive";',
        'CM_ BU_ SAS "Angle sensor, which takes calibration requests";',
        'CM_ BU_ ESC "Trailer stability control";',
        'CM_ SG_ 1 SteerAngle "Max. 780 deg, scale estimated, from model year 2020";',
    ],
)
def test_a_comment_about_something_else_changes_nothing(tmp_path, comments):
    assert sent(tmp_path, COLUMN + comments)["steering_wheel"] == "Column.SteerAngle"


@pytest.mark.parametrize(
    "dbc",
    [
        *(COLUMN.replace("Column", name) for name in ("EPS_Thresholds", "Maxima", "Grenzwerte", "Estimates")),
        COLUMN + 'CM_ SG_ 1 SteerAngle "Derived from the wheel speeds";',
        COLUMN + 'CM_ SG_ 1 SteerAngle "Aus dem Einspurmodell";',
        COLUMN + 'CM_ BO_ 1 "Upper limits for the assistant";',
        COLUMN + 'CM_ BO_ 1 "Yaw rate is positive to the right";',
        COLUMN + 'CM_ BU_ SAS "Trailer module";',
        COLUMN + 'CM_ BU_ ESC "Left is positive";\nCM_ "Right is positive";',
        COLUMN + 'CM_ SG_ 1 SteerAngle "Bicycle model output";',
        COLUMN.replace("Column", "ESP_Limits"),
        COLUMN + 'CM_ "Version 2. All values are estimates.";',
    ],
)
def test_what_may_not_be_the_measurement_is_only_offered(tmp_path, dbc):
    assert len(offered(tmp_path, dbc, "steering_wheel")) == 1


def test_a_wheel_speed_is_always_computed(tmp_path):
    dbc = speeds(["WheelSpeedFL"]) + 'CM_ SG_ 1 WheelSpeedFL "Calculated from the pulses";'
    assert "wheel_speed_fl" in sent(tmp_path, dbc)


def magnitude(*others):
    flags = (f'{name} : {16 + n}|1@1+ (1,0) [0|1] ""' for n, name in enumerate(others))
    return message("Imu", 1, 3, 'YawRate : 0|16@1+ (0.01,0) [0|0] "deg/s"', *flags)


@pytest.mark.parametrize(
    ("dbc", "right_turn"),
    [
        (magnitude("YawAccelSign", "YawRateSign"), "e80302"),
        (magnitude("YawDir") + 'VAL_ 1 YawDir 0 "Left" 1 "Right";', "e80301"),
        (magnitude("YawDir") + 'VAL_ 1 YawDir 0 "Clockwise" 1 "Anticlockwise";', "e80300"),
        (magnitude("YawDir") + 'CM_ SG_ 1 YawDir "1 = left turn, 0 = right turn. Left or right.";', "e80300"),
        (magnitude("YawSign") + 'VAL_ 1 YawSign 1 "positive" 0 "negative";', "e80300"),
        (magnitude("YawSign") + 'CM_ SG_ 1 YawRate "Positive to the right";', "e80300"),
    ],
)
def test_a_magnitude_goes_with_its_sign(tmp_path, dbc, right_turn):
    bench, _ = ends(layout_of(tmp_path, dbc, drafted(tmp_path, dbc).replace('dbc = "car.dbc"', "")))
    assert bench.payload(yaw_rate=math.radians(-10)).hex() == right_turn


@pytest.mark.parametrize(
    "dbc",
    [
        magnitude(),
        magnitude("YawDirection"),
        magnitude("Sign"),
        magnitude("YawSign") + 'CM_ SG_ 1 YawSign "左转时置位";',
    ],
)
def test_a_magnitude_without_a_clear_sign_is_left_open(tmp_path, dbc):
    assert len(offered(tmp_path, dbc, "yaw_rate")) == 1


def test_a_signal_in_a_faulty_message_is_still_offered(tmp_path):
    dbc = angle(can_id=0x12345678)
    assert offered(tmp_path, dbc, "steering_wheel") == ["Column.SteerAngle"]
    assert "more than 11 bits" in drafted(tmp_path, dbc)
