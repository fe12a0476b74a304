"""Other people's DBC files, each through the map that `hil check` drafts for it."""

import math
import tomllib

import e2e
import pytest
import tomli_w
from bus_ends import Sent, ends

from hil.bus.database_files import read_database
from hil.bus.drafting.draft import draft_map
from hil.bus.loading import load_layout

RADIUS_M = 0.32
# Encoded by cantools: the front left wheel at 20 m/s, and a yaw rate of -10 deg/s. GM's are worked by hand.
PAYLOADS = {
    "abs": ("0005000000000000", "3078000000000000", None),
    "bmw_e9x_e8x": ("8004000000000000", "0000000000F60F00", "Speed.YawRate"),
    "fca_giorgio": ("24C0000000000000", "0000008780000000", None),
    "ford_lincoln_base_pt": ("186A000000000000", "00007B8B00000000", None),
    "gm_global_a_powertrain": ("090B000000", "0000000000000F60", None),
    "hyundai_2015_ccan": ("0009000000000000", "0000000000170C00", "ESP12.YAW_RATE"),
    "hyundai_canfd_assembled": ("00" * 9 + "09" + "00" * 14, "00" * 8 + "3078" + "00" * 22, None),
    "vw_mqb": ("0000000080250000", "0000000000E84300", None),
}


def load(folder, dbc, signal_map, checksum=None):
    (folder / "map.toml").write_text(tomli_w.dumps(signal_map))
    return load_layout(dbc, folder / "map.toml", RADIUS_M, checksum)


@pytest.mark.parametrize("name", PAYLOADS)
def test_wheel_speeds_and_yaw_rate(corpus, tmp_path, name):
    wheel_payload, yaw_payload, yaw_without_unit = PAYLOADS[name]
    dbc = corpus / "dbc" / f"{name}.dbc"
    draft = tomllib.loads(draft_map(read_database(dbc), str(dbc)))
    assert len([q for q in load(tmp_path, None, draft).sent if q.name.startswith("wheel_speed")]) == 4
    assert ("yaw_rate" in draft["send"]) != bool(yaw_without_unit)
    yaw = draft["send"].get("yaw_rate", {"signal": yaw_without_unit, "unit": "deg/s"})
    for quantity, link, value, payload in (
        ("wheel_speed_fl", draft["send"]["wheel_speed_fl"], 20 / RADIUS_M, wheel_payload),
        ("yaw_rate", yaw, math.radians(-10), yaw_payload),
    ):
        (plan,) = load(tmp_path, dbc, {"send": {quantity: link}}).messages
        zeros = {
            s.name: s.offset
            for s in plan.source.signals
            if s.raw_initial and s is not plan.bindings[0].signal
        }
        bench, ecu = ends(
            load(tmp_path, dbc, {"send": {quantity: link}, "messages": {plan.name: {"values": zeros}}})
        )
        (frame,) = bench.send(**{quantity: value})
        assert frame.data.hex().upper() == payload
        ecu.receive(frame)
        assert ecu[quantity] == pytest.approx(value, rel=0.005)


def test_a_runaway_wheel_is_not_sent_as_fords_fault_code(corpus, tmp_path):
    signal_map = {"send": {"wheel_speed_fl": "WheelSpeed.WhlFl_W_Meas"}}
    bench, _ = ends(load(tmp_path, corpus / "dbc" / "ford_lincoln_base_pt.dbc", signal_map))
    assert int.from_bytes(bench.payload(wheel_speed_fl=1000)[:2]) == 32765


def test_hyundais_fd_checksum_is_profile_5(corpus, tmp_path):
    guards = {"counter": "COUNTER", "checksum": {"signal": "CHECKSUM", "kind": "e2e5", "data_id": 0xF8A0}}
    signal_map = {
        "send": {"wheel_speed_fl": "WHEEL_SPEEDS.WHL_SpdFLVal"},
        "messages": {"WHEEL_SPEEDS": guards},
    }
    bench, _ = ends(load(tmp_path, corpus / "dbc" / "hyundai_canfd_assembled.dbc", signal_map))
    assert all(e2e.p05.e2e_p05_check(bench.payload(wheel_speed_fl=speed), 0xF8A0) for speed in range(20))


def test_hyundais_split_counter_and_checksum(corpus, tmp_path):
    def ones_in_the_speeds(_message, data):
        return (int.from_bytes(data, "little") & 0x3FFF_3FFF_3FFF_3FFF).bit_count() ^ 9

    counter, checksum = (
        [f"WHL_SPD_{part}_LSB", f"WHL_SPD_{part}_MSB"] for part in ("AliveCounter", "Checksum")
    )
    guards = {"counter": counter, "checksum": {"signal": checksum, "kind": "custom"}}
    signal_map = {"send": {"wheel_speed_fl": "WHL_SPD11.WHL_SPD_FL"}, "messages": {"WHL_SPD11": guards}}
    bench, ecu = ends(
        load(tmp_path, corpus / "dbc" / "hyundai_2015_ccan.dbc", signal_map, ones_in_the_speeds)
    )
    for index in range(20):
        data = bench.payload(wheel_speed_fl=index)
        signals = bench.layout.messages[0].source.decode(data, scaling=False)
        assert signals[counter[0]] + 4 * signals[counter[1]] == index % 16
        assert signals[checksum[0]] + 4 * signals[checksum[1]] == signals["WHL_SPD_FL"].bit_count() ^ 9
        ecu.receive(Sent(0x386, data))
    assert ecu.report()["messages"]["WHL_SPD11"] == {"frames": 20}
