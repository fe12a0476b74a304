"""The conventions of J1939, in a DBC that declares them."""

import can
import pytest
from bus_ends import Sent, ends, layout_of, message

import hil
from hil.bus.frame import EXTENDED
from hil.bus.message import INVALID_VALUE
from hil.bus.survey import survey
from hil.errors import InputError

DECLARATIONS = [
    'BA_DEF_ "ProtocolType" STRING;\nBA_ "ProtocolType" "J1939";\n',
    'BA_DEF_ "ProtocolType" STRING;\nBA_DEF_DEF_ "ProtocolType" "J1939";\n',
    'BA_DEF_ BO_ "VFrameFormat" ENUM "StandardCAN","J1939PG";\nBA_DEF_DEF_ "VFrameFormat" "J1939PG";\n',
]
J1939 = DECLARATIONS[0]
SEND, RECEIVE = 'send.master_pressure = "M.P"\n', 'receive.brake_pressure_fl = "M.P"\n'


def dbc(*others, can_id=0x18FF2021, bits=16, length=8):
    pressure = f'P : 0|{bits}@1+ (1,0) [0|{2**bits - 1}] "bar"'
    return message("M", can_id | 1 << 31, length, pressure, *others)


@pytest.mark.parametrize(
    ("declaration", "payload"),
    [
        *((each, "0500ffffffffffff") for each in DECLARATIONS),
        ("", "0500000000000000"),
        (DECLARATIONS[1] + 'BA_ "ProtocolType" "CAN";\n', "0500000000000000"),
    ],
)
def test_unused_bytes_and_signals_are_not_available(tmp_path, declaration, payload):
    others = 'Load : 16|8@1+ (1,-125) [0|0] "%"', 'Switch : 24|2@1+ (1,0) [0|3] ""'
    bench, _ = ends(layout_of(tmp_path, dbc(*others) + declaration, SEND))
    assert bench.payload(master_pressure=5).hex() == payload


@pytest.mark.parametrize(("bits", "top"), [(8, 0xFA), (16, 0xFAFF), (32, 0xFAFFFFFF)])
def test_reserved_values_are_neither_sent_nor_applied(tmp_path, bits, top):
    size = bits // 8
    bench, _ = ends(layout_of(tmp_path, dbc(bits=bits) + J1939, SEND))
    for value in (top, top + 1, 2**bits - 1, 1e12):
        assert bench.payload(master_pressure=value)[:size] == top.to_bytes(size, "little")
    bench.fault("master_pressure", INVALID_VALUE)
    assert bench.payload()[:size] == b"\xff" * size

    bench, _ = ends(layout_of(tmp_path, dbc(bits=bits) + J1939, RECEIVE))
    for raw in (top, top + 1, 0xFE << bits - 8, 2**bits - 1):
        bench.receive(Sent(0x18FF2021, raw.to_bytes(8, "little"), EXTENDED))
        assert bench["brake_pressure_fl"] == top
    assert bench.report()["fault_codes"] == {"M.P": 3}


def test_a_controller_says_not_available_with_all_ones_and_otherwise_saturates(tmp_path):
    _, ecu = ends(layout_of(tmp_path, dbc(bits=8) + J1939, RECEIVE))
    asked = 252, 255, 300, float("nan")
    assert [ecu.payload(brake_pressure_fl=value)[0] for value in asked] == [250, 255, 250, 255]


def test_a_flags_error_and_not_available_are_not_on(tmp_path):
    text = dbc('Lamp : 16|2@1+ (1,0) [0|3] ""') + J1939
    bench, _ = ends(layout_of(tmp_path, text, 'receive.warning_lamp = "M.Lamp"'))
    for raw, lamp in ((0, 0), (2, 0), (3, 0), (1, 1)):
        bench.receive(Sent(0x18FF2021, bytes([0, 0, raw, 0, 0, 0, 0, 0]), EXTENDED))
        assert bench["warning_lamp"] == lamp


@pytest.mark.parametrize(
    ("form", "extra", "top"),
    [
        ("4@1+ (1,0) [0|7]", J1939, 7),
        ("4@1+ (1,0) [0|15]", J1939, 15),
        ("4@1+ (1,0) [0|0]", J1939, 14),
        ("8@1+ (1,0) [0|0]", J1939, 250),
        ("4@1+ (1,0) [0|7]", "", 15),
        ("4@1+ (1,0) [0|15]", f'VAL_ {0x98FF2021} N 15 "Not available";', 14),
    ],
)
def test_a_counter_ends_where_its_values_do(tmp_path, form, extra, top):
    signal_map = SEND + 'messages.M = { counter = "N", period_ms = 1 }'
    layout = layout_of(tmp_path, dbc(f'N : 16|{form} ""') + extra, signal_map)
    bench, _ = ends(layout)
    counts = [layout.messages[0].source.decode(bench.payload())["N"] for _ in range(top + 2)]
    assert counts == [*range(top + 1), 0]


@pytest.mark.parametrize("declaration", DECLARATIONS[1:])
@pytest.mark.parametrize(
    ("can_id", "extra", "keys", "sent"),
    [
        (0x18FF20FE, 'BA_ "NmStationAddress" BU_ A 11;', "", 0x18FF200B),
        (0x18FF2021, 'BA_ "NmStationAddress" BU_ A 11;', "", 0x18FF2021),
        (0x0C04FEFE, "", "source_address = 0x2A, destination_address = 0x0B", 0x0C040B2A),
    ],
)
def test_the_addresses_of_a_sent_message(tmp_path, declaration, can_id, extra, keys, sent):
    layout = layout_of(tmp_path, dbc(can_id=can_id) + declaration + extra, f"{SEND}messages.M = {{ {keys} }}")
    assert ends(layout)[0].send()[0].can_id == sent


@pytest.mark.parametrize(
    ("keys", "heard", "is_taken"),
    [
        ("", 0x18FF2033, True),
        ("", 0x18FF2133, False),
        ("source_address = 11", 0x0CFF200B, True),
        ("source_address = 11", 0x18FF2033, False),
    ],
)
def test_a_message_is_known_by_its_group_and_its_source(tmp_path, keys, heard, is_taken):
    layout = layout_of(tmp_path, dbc(can_id=0x18FF20FE) + J1939, f"{RECEIVE}messages.M = {{ {keys} }}")
    bench, _ = ends(layout)
    bench.receive(Sent(heard, bytes([9] + [0] * 7), EXTENDED))
    assert bench["brake_pressure_fl"] == 9 * is_taken
    traffic = [(n / 100, can.Message(arbitration_id=heard, data=bytes(8))) for n in range(10)]
    assert survey(layout, traffic, 0.1)[0].status == ("ok" if is_taken else "missing")


@pytest.mark.parametrize(
    ("text", "keys", "complaint"),
    [
        (dbc(), "source_address = 1", "does not declare it as J1939"),
        (dbc() + J1939, "destination_address = 1", "goes to all nodes"),
        (dbc(length=12) + J1939, "", "transport protocol"),
    ],
)
def test_refusals(tmp_path, text, keys, complaint):
    with pytest.raises(InputError, match=complaint):
        layout_of(tmp_path, text, f"{SEND}messages.M = {{ {keys} }}")


@pytest.mark.parametrize(("logged_bar", "verdict"), [(40, "pass"), (90, "fail")])
def test_a_logs_answers_are_found_by_their_parameter_group(tmp_path, logged_bar, verdict):
    """They have a priority and a source that the database does not give."""
    wheels = ("fl", "fr", "rl", "rr")
    pressures = (f'{wheel} : {8 * n}|8@1+ (1,0) [0|250] "bar"' for n, wheel in enumerate(wheels))
    (tmp_path / "truck.dbc").write_text(dbc() + message("Brakes", 0x98FF30FE, 8, *pressures) + J1939)
    received = "".join(f'receive.brake_pressure_{wheel} = "Brakes.{wheel}"\n' for wheel in wheels)
    (tmp_path / "map.toml").write_text(f'dbc = "truck.dbc"\n{SEND}{received}')
    (controller := tmp_path / "follows.py").write_text(
        "def step(inputs, outputs):\n    outputs.brake_pressure_bar[:] = inputs.master_pressure_bar\n"
    )
    with can.Logger(log := tmp_path / "drive.blf") as write:
        for step in range(50):
            write(can.Message(1 + step / 100, 0x18FF2021, data=[40, 0, *[255] * 6]))
            write(can.Message(1.002 + step / 100, 0x0CFF300B, data=[logged_bar] * 4 + [255] * 4))
    files = {"map": tmp_path / "map.toml", "controller": controller, "out": tmp_path / "run"}
    result = hil.run("replay", inputs=log, clock="lockstep", log=False, **files)
    assert (result.verdict, result.metrics["compared_signals"]) == (verdict, 4), result.summary.reasons
