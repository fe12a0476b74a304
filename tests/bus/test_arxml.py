"""AUTOSAR system descriptions, from the draft to a run."""

import math
import tomllib

import pytest
from arxml_samples import arxml, frame, nested, signal
from bus_ends import ends, message

import hil
from hil.bus.database_files import read_database
from hil.bus.drafting.draft import draft_map
from hil.bus.loading import load_layout
from hil.errors import InputError

YAW_MAP = 'dbc = "car.arxml"\nsend.yaw_rate = "Imu.YawRate"'


def imu(**keys):
    return frame("Imu", 0x120, 3, signal("YawRate", 0, "deg/s", 0.02, **keys))


def drafted(path, text):
    path.write_text(text, "utf-8")
    return draft_map(read_database(path), path.name)


def yaw_payload(folder, text):
    """At 10 deg/s."""
    (folder / "car.arxml").write_text(text, "utf-8")
    (folder / "map.toml").write_text(YAW_MAP)
    bench, _ = ends(load_layout(None, folder / "map.toml", 0.3))
    return bench.payload(yaw_rate=math.radians(10)).hex()


@pytest.mark.parametrize("on_the_bus", [False, True])
def test_the_scaling_may_be_on_either_kind_of_signal(tmp_path, on_the_bus):
    assert yaw_payload(tmp_path, arxml(imu(on_the_bus=on_the_bus))) == "f40155"


def test_an_update_bit_is_sent_as_1(tmp_path):
    assert yaw_payload(tmp_path, arxml(imu(update_bit=17))) == "f40157"


@pytest.mark.parametrize(("old", "new"), [("<V>0.02</V>", "<V>0.02</V><V>1</V>"), (">2C<", ">SM<")])
def test_a_coding_that_is_not_linear_is_refused(tmp_path, old, new):
    with pytest.raises(InputError, match="not linear"):
        yaw_payload(tmp_path, arxml(imu()).replace(old, new))


def test_a_frame_that_cannot_be_read_is_refused_only_if_it_is_used(tmp_path):
    assert yaw_payload(tmp_path, arxml(imu(), frame("Body", 0x300, 8, pdu_start=16))) == "f40155"
    with pytest.raises(InputError, match="cannot read Imu: its frame must hold one PDU"):
        yaw_payload(tmp_path, arxml(frame("Imu", 0x120, 8, pdu_start=16)))


@pytest.mark.parametrize(
    "text",
    [
        arxml(imu(), comment="Nach rechts ist positiv"),
        arxml(imu(comment=f"{nested('E', 'Clockwise')} is positive")),
    ],
    ids=["network", "emphasis"],
)
def test_a_description_gives_the_sign(tmp_path, text):
    assert tomllib.loads(drafted(tmp_path / "car.arxml", text))["send"]["yaw_rate"]["gain"] == -1


def test_a_drafted_map_is_checked_and_runs_as_its_dbc_does(tmp_path):
    corners = ("FL", "FR", "RL", "RR")
    messages = {
        "Wheels": ([f"WheelSpeed{corner}" for corner in corners], "km/h", 0.01),
        "Imu": (["LongAccel", "LatAccel"], "m/s2", 0.001),
        "Pedal": (["MasterPressure"], "bar", 0.01),
        "Brakes": ([f"BrakePressureRequest{corner}" for corner in corners], "bar", 0.01),
    }
    frames, dbc = [], ""
    for can_id, (name, (names, unit, factor)) in enumerate(messages.items(), 0x100):
        signals = (signal(each, 16 * n, unit, factor, on_the_bus=n % 2) for n, each in enumerate(names))
        frames.append(frame(name, can_id, 8, *signals, period_s=0.01))
        lines = (f'{each} : {16 * n}|16@1- ({factor},0) [0|0] "{unit}"' for n, each in enumerate(names))
        dbc += message(name, can_id, 8, *lines)
    (controller := tmp_path / "limits.py").write_text(
        "def step(inputs, outputs):\n"
        "    bar = min(inputs.master_pressure_bar, 10 + inputs.wheel_speed_radps.min() / 4)\n"
        "    outputs.brake_pressure_bar[:] = bar\n"
    )
    metrics = []
    for name, text in (("car.arxml", arxml(*frames)), ("car.dbc", dbc)):
        (signal_map := tmp_path / f"{name}.toml").write_text(drafted(tmp_path / name, text), "utf-8")
        assert hil.check(map=signal_map).faults == []
        files = {"map": signal_map, "controller": controller, "out": tmp_path / f"{name}-run"}
        result = hil.run("abs-stop", clock="lockstep", log=False, **files)
        assert result.verdict != "invalid", result.summary.reasons
        metrics.append(result.metrics)
    assert metrics[0] == metrics[1]
