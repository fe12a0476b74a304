"""The map that `hil check` drafts for DBC files in several house styles, and the frames that it gives."""

import math
import tomllib

import pytest
from bus_ends import ends, layout_of, message

from hil.bus.dbc import Dbc
from hil.bus.draft import draft_map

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
    dbc += message("Broken", 8, 1, 'Wide : 0|16@1+ (1,0) [0|0] ""') + 'VAL_ 7 Health 0 "Bad" 2 "Valid";\n'
    text = drafted(tmp_path, dbc)
    assert tomllib.loads(text)["send"] == {"ay": "Motion.LatAccel"}
    assert set(text.splitlines()) >= {
        '# yaw_rate = { signal = "Motion.YawRate", unit = "?" }',
        '# values.Health = "Valid"',
        '# counter = "AliveCtr"',
        '# checksum = { signal = "Crc", kind = "?" }',
        "# Not searched, for faults that show if you map them: Broken",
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
