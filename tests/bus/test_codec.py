import math
import random

import cantools
import pytest
from bus_ends import Sent, ends, layout_of, message

from hil.bus.frame import BITRATE_SWITCH, EXTENDED, FD
from hil.bus.message import INVALID_VALUE
from hil.errors import InputError

QUANTITIES = [f"wheel_pressure_{wheel}" for wheel in ("fl", "fr", "rl", "rr")]


def random_message(rng):
    """Up to four signals of either byte order that do not overlap."""
    length, taken, signals, floats = rng.choice([1, 2, 3, 5, 8, 8, 8, 12, 24, 64]), set(), [], ""
    for _ in range(40):
        is_float, big_endian = rng.random() < 0.15, rng.random() < 0.5
        width = rng.choice([32, 64]) if is_float else rng.choice([rng.randint(1, 16), rng.randint(1, 53)])
        first = rng.randrange(length) * 8 + (0 if width == 64 else rng.randrange(8))
        bits = [bit ^ 7 if big_endian else bit for bit in range(first, first + width)]
        if len(signals) < 4 and first + width <= 8 * length and not taken & set(bits):
            taken |= set(bits)
            scale, offset = rng.choice([1, 2, 3, 0.1, 0.015625, -0.0014, 0.3]), rng.choice([0, -40, 2.86])
            name = f"S{len(signals)}"
            floats += f"SIG_VALTYPE_ 256 {name} : {width // 32};\n" * is_float
            form = f"{bits[0]}|{width}@{int(not big_endian)}{rng.choice('+-')}"
            signals.append(f'{name} : {form} ({scale},{offset}) [0|0] "bar"')
    return message("M", 256, length, *signals) + floats


@pytest.mark.parametrize("seed", range(4))
def test_agrees_with_cantools_bit_for_bit_on_random_layouts(tmp_path, seed):
    rng = random.Random(seed)
    for _ in range(40):
        dbc = random_message(rng)
        oracle = cantools.database.load_string(f'VERSION ""\n{dbc}', "dbc").messages[0]
        links = dict(zip(QUANTITIES, oracle.signals, strict=False))
        if not links:
            continue
        lines = "".join(
            f'{quantity} = {{ signal = "M.{signal.name}", range = {[signal.offset] * 2} }}\n'
            for quantity, signal in links.items()
        )
        bench, ecu = ends(layout_of(tmp_path, dbc, f"[send]\n{lines}[messages.M]\nperiod_ms = 1"))
        for _ in range(30):
            values = {}
            for quantity, signal in links.items():
                span = 2 ** min(signal.length, 48)
                raw = (
                    rng.randrange(span - 1)
                    - span // 2 * signal.is_signed
                    + rng.choice([0, 0.5, rng.random()])
                )
                values[quantity] = float(raw * signal.scale + signal.offset)
            (frame,) = bench.send(**values)
            assert frame.data == oracle.encode({links[q].name: value for q, value in values.items()}), dbc
            ecu.receive(frame)
            assert {signal.name: ecu[q] for q, signal in links.items()} == oracle.decode(frame.data), dbc
        assert not bench.report()["saturations"]


def one_signal(folder, form, *, quantity="master_pressure", link="", length=2, extra=""):
    table = "receive" if quantity.startswith("brake_pressure") else "send"
    dbc = message("M", 256, length, f"S : {form}") + extra
    return ends(layout_of(folder, dbc, f'[{table}]\n{quantity} = {{ signal = "M.S"{link} }}'))


@pytest.mark.parametrize(
    ("form", "value", "payload", "saturations"),
    [
        ("0|16@1+ (0.1,0)", 0.3, "0300", 0),
        ("0|16@1- (0.001,0)", 40, "ff7f", 1),
        ("0|16@1- (0.001,0)", -math.inf, "0080", 1),
        ("0|16@1+ (0.1,0)", -1, "0000", 1),
        ("0|16@1+ (0.1,0)", 1e300, "ffff", 1),
        ("7|12@0+ (-0.0014,2.86)", -0.5, "9600", 0),
        ("7|12@0+ (-0.0014,2.86)", 3.0, "0000", 1),
        ("0|16@1+ (1,0)", 0.5, "0000", 0),
        ("0|16@1+ (1,0)", 1.5, "0200", 0),
        ("0|16@1+ (1,0)", 2.5, "0200", 0),
    ],
)
def test_rounds_to_even_and_saturates(tmp_path, form, value, payload, saturations):
    bench, _ = one_signal(tmp_path, f'{form} [0|0] "bar"')
    assert bench.payload(master_pressure=value).hex() == payload
    assert bench.report()["saturations"] == ({"M.S": 1} if saturations else {})


def test_a_float_saturates_short_of_infinity(tmp_path):
    bench, ecu = one_signal(tmp_path, '0|32@1- (1,0) [0|0] "bar"', length=4, extra="SIG_VALTYPE_ 256 S : 1;")
    assert bench.payload(master_pressure=1e300).hex() == "ffff7f7f"
    ecu.receive(Sent(256, bench.payload(master_pressure=math.nan)))
    assert ecu.stamp("master_pressure") == -math.inf


def test_a_value_never_goes_as_a_fault_code_and_nan_always_does(tmp_path):
    table = 'VAL_ 256 S 65535 "Fault" 65534 "NoDataExists" 100 "Init" 0 "No pressure";'
    bench, _ = one_signal(tmp_path, '0|16@1+ (1,0) [0|0] "bar"', extra=table)
    sent = [int.from_bytes(bench.payload(master_pressure=v), "little") for v in (1e9, 100, 0, math.nan)]
    assert sent == [65533, 101, 0, 65535]


def test_no_command_is_withheld_where_it_would_read_as_full_pressure(tmp_path):
    _, ecu = one_signal(tmp_path, '0|16@1+ (0.01,0) [0|250] "bar"', quantity="brake_pressure_fl")
    assert ecu.send(0, brake_pressure_fl=math.nan) == []
    assert ecu.payload(brake_pressure_fl=0.01) == b"\x01\x00"


def test_an_injected_invalid_value_without_a_fault_code_is_the_largest(tmp_path):
    bench, _ = one_signal(tmp_path, '0|16@1- (1,0) [0|0] "deg/s"', quantity="yaw_rate")
    bench.fault("yaw_rate", INVALID_VALUE)
    assert bench.payload(yaw_rate=0).hex() == "ff7f"


@pytest.mark.parametrize(
    ("form", "link", "table", "code"),
    [
        ("1+ (0.01,0) [0|0]", "", 'VAL_ 256 S 65535 "fault" 1000 "No fault";', "ffff"),
        ("1+ (0.01,0) [0|250]", "", 'VAL_ 256 S 65535 "kein Wunsch";', "ffff"),
        ("1- (0.01,0) [0|0]", "", 'VAL_ 256 S 32768 "SNA";', "0080"),
        ("1- (0.01,0) [0|0]", "", 'VAL_ 256 S 65535 "invalid";', "ffff"),
        ("1+ (0.01,0) [0|0]", ", fault_codes = [0xFFFE]", "", "feff"),
    ],
)
def test_a_fault_code_is_not_applied(tmp_path, form, link, table, code):
    bench, _ = one_signal(
        tmp_path, f'0|16@{form} "bar"', quantity="brake_pressure_fl", link=link, extra=table
    )
    bench.receive(Sent(256, bytes.fromhex("e803")), Sent(256, bytes.fromhex(code)))
    assert bench["brake_pressure_fl"] == 10
    assert bench.report()["fault_codes"] == {"M.S": 1}


def test_a_lamp_may_be_called_fault(tmp_path):
    dbc = message("M", 256, 1, 'S : 0|2@1+ (1,0) [0|0] "SED"') + 'VAL_ 256 S 1 "Fault" 3 "Invalid";'
    bench, _ = ends(layout_of(tmp_path, dbc, '[receive]\nwarning_lamp = "M.S"'))
    bench.receive(Sent(256, b"\x01"), Sent(256, b"\x03"))
    assert bench["warning_lamp"] == 1


def test_a_short_frame_is_counted_and_a_long_one_accepted(tmp_path):
    bench, _ = one_signal(tmp_path, '0|16@1+ (1,0) [0|0] "bar"', quantity="brake_pressure_fl")
    bench.receive(Sent(256, b"\x07\x00\xff"), Sent(256, b"\x01"))
    assert bench["brake_pressure_fl"] == 7
    assert bench.report()["messages"]["M"] == {"frames": 2, "short": 1}


def test_standard_and_extended_ids_do_not_clash(tmp_path):
    dbc = message("A", 256, 1, 'S : 0|8@1+ (1,0) [0|0] "bar"')
    dbc += message("B", 2147483904, 1, 'S : 0|8@1+ (2,0) [0|0] "bar"')
    bench, ecu = ends(
        layout_of(tmp_path, dbc, '[receive]\nbrake_pressure_fl = "A.S"\nbrake_pressure_fr = "B.S"')
    )
    frames = [Sent(256, b"\x05"), Sent(256, b"\x05", EXTENDED)]
    bench.receive(*frames)
    assert (bench["brake_pressure_fl"], bench["brake_pressure_fr"]) == (5, 10)
    assert ecu.send(brake_pressure_fl=5, brake_pressure_fr=10) == frames


def test_a_long_message_is_can_fd(tmp_path):
    bench, _ = one_signal(tmp_path, '0|16@1+ (1,0) [0|0] "bar"', length=24)
    assert bench.send()[0].flags == FD | BITRATE_SWITCH
    with pytest.raises(InputError, match="no CAN frame has 9 bytes"):
        one_signal(tmp_path, '0|16@1+ (1,0) [0|0] "bar"', length=9)


def test_gain_and_offset_apply_in_the_signals_unit(tmp_path):
    link = ", gain = -2, offset = 5"
    bench, ecu = one_signal(tmp_path, '0|16@1- (1,0) [0|0] "deg/s"', quantity="yaw_rate", link=link)
    data = bench.payload(yaw_rate=math.radians(10))
    ecu.receive(Sent(256, data))
    assert int.from_bytes(data, "little", signed=True) == -15
    assert ecu["yaw_rate"] == pytest.approx(math.radians(10))


def test_a_reversing_wheel_goes_as_a_magnitude_or_with_its_direction(tmp_path):
    dbc = message("M", 256, 3, 'S : 0|16@1+ (1,0) [0|0] "km/h"', 'Dir : 16|2@1+ (1,0) [0|0] ""')
    bench, _ = ends(layout_of(tmp_path, dbc, '[send]\nwheel_speed_fl = "M.S"', radius_m=0.5))
    assert bench.payload(wheel_speed_fl=-10) == bytes([18, 0, 0])
    link = '[send]\nwheel_speed_fl = { signal = "M.S", sign = "Dir", sign_values = [1, 2] }'
    bench, ecu = ends(layout_of(tmp_path, dbc, link, radius_m=0.25))
    for speed, payload in ((10, [9, 0, 1]), (-10, [9, 0, 2])):
        assert bench.payload(wheel_speed_fl=speed) == bytes(payload)
        ecu.receive(Sent(256, bytes(payload)))
        assert ecu["wheel_speed_fl"] == pytest.approx(speed)


def test_wheel_pulses_roll_over_below_the_fault_code(tmp_path):
    table = 'VAL_ 256 S 255 "Fault";'
    bench, _ = one_signal(tmp_path, '0|8@1+ (1,0) [0|0] ""', quantity="wheel_pulses_fl", extra=table)
    assert [bench.payload(wheel_pulses_fl=n)[0] for n in (254, 255, 256, 25503)] == [254, 0, 1, 3]
    assert not bench.report()["saturations"]


PAGES = message(
    "M",
    256,
    3,
    'Page M : 0|8@1+ (1,0) [0|0] ""',
    'Left m0 : 8|8@1+ (1,0) [0|0] "bar"',
    'Right m1 : 8|8@1+ (1,0) [0|0] "bar"',
    'Other m3 : 8|8@1+ (1,0) [0|0] "bar"',
    'Always : 16|8@1+ (1,0) [0|0] "bar"',
)
ON_PAGES = (
    '[receive]\nbrake_pressure_fl = "M.Left"\nbrake_pressure_fr = "M.Right"\nbrake_pressure_rl = "M.Always"'
)


def test_mapped_pages_go_out_in_turn(tmp_path):
    _, ecu = ends(layout_of(tmp_path, PAGES, ON_PAGES))
    payloads = [ecu.payload(brake_pressure_fl=1, brake_pressure_fr=2, brake_pressure_rl=3) for _ in range(3)]
    assert [payload.hex() for payload in payloads] == ["000103", "010203", "000103"]


def test_an_unknown_page_is_ignored_and_counted(tmp_path):
    bench, _ = ends(layout_of(tmp_path, PAGES, ON_PAGES))
    bench.receive(*(Sent(256, bytes.fromhex(data)) for data in ("000501", "010602", "030703", "020804")))
    assert [bench[f"brake_pressure_{wheel}"] for wheel in ("fl", "fr", "rl")] == [5, 6, 3]
    assert bench.report()["messages"]["M"] == {"frames": 4, "unknown_page": 1}


def test_nested_multiplexers(tmp_path):
    dbc = message(
        "M",
        256,
        2,
        'Outer M : 0|4@1+ (1,0) [0|0] ""',
        'Inner m2M : 4|4@1+ (1,0) [0|0] ""',
        'A m5 : 8|8@1+ (1,0) [0|0] "bar"',
        'B m6 : 8|8@1+ (1,0) [0|0] "bar"',
    )
    dbc += "SG_MUL_VAL_ 256 Inner Outer 2-2;\nSG_MUL_VAL_ 256 A Inner 5-5;\nSG_MUL_VAL_ 256 B Inner 6-7;\n"
    bench, ecu = ends(layout_of(tmp_path, dbc, '[send]\nmaster_pressure = "M.B"'))
    assert bench.payload(master_pressure=9).hex() == "6209"
    ecu.receive(Sent(256, b"\x72\x04"), Sent(256, b"\x52\x05"))
    assert ecu["master_pressure"] == 4
