import collections
import math
import random
import re
import shutil
import subprocess
import tomllib
from pathlib import Path

import cantools
import pytest
from bus_ends import ends, layout_of, message
from cantools.database.can.c_source import generate

from hil import units
from hil.bus.adapters.link import Rates
from hil.bus.bus_settings import RigBuses
from hil.bus.dbc import Dbc
from hil.bus.drafting.draft import draft_map
from hil.bus.frame import BITRATE_SWITCH, EXTENDED, FD
from hil.bus.load import bus_loads, check_load
from hil.bus.loading import BENCH_DBC, BUILT_IN_MAPS, load_layout
from hil.errors import InputError

YAW = message("M", 256, 2, 'S : 0|16@1- (1,0) [0|0] "°/s"')
SEND_YAW = '[send]\nyaw_rate = "M.S"\n'
PRESSURES = message("P", 257, 2, 'A : 0|8@1+ (1,0) [0|0] "bar"', 'B : 8|8@1+ (1,0) [0|0] ""')


def sends_yaw(layout):
    return ends(layout)[0].payload(yaw_rate=math.radians(10)) == b"\x0a\x00"


@pytest.mark.parametrize("encoding", ["cp1252", "utf-8", "utf-8-sig"])
def test_a_degree_sign_in_any_encoding(tmp_path, encoding):
    assert sends_yaw(layout_of(tmp_path, YAW, SEND_YAW, encoding=encoding))


@pytest.mark.parametrize(
    "other",
    [
        message("Unflagged", 305419896, 8, 'S : 0|8@1+ (1,0) [0|0] ""'),
        message("Overlap", 300, 8, 'A : 0|8@1+ (1,0) [0|0] ""', 'B : 4|8@1+ (1,0) [0|0] ""'),
        message("Garbled", 300, 8, "A : what"),
        'VAL_ 256 Absent 1 "one";\nBA_ "Undefined" BO_ 256 3;\n',
        'CM_ BO_ 256 "A \\"quoted\\" comment\nBO_ 256 M: 8 A\n SG_ S : 0|1@1+ // of several lines";\n',
        '// a remark with a stray " in it\nVAL_ 256 S\n  -32768 "Fault"\n  32767 "Fault";\n',
    ],
)
def test_faults_elsewhere_in_the_dbc_do_no_harm(tmp_path, other):
    assert sends_yaw(layout_of(tmp_path, other + YAW + other.replace("BO_ 30", "BO_ 31"), SEND_YAW))


@pytest.mark.parametrize(
    "other",
    [
        'CM_ BO_ 256 "For 17" wheels";\n',
        'CM_ BO_ 256 "See C:\\specs\\";\r\n\r\n',
        message("Rim", 300, 1, 'Size : 0|8@1+ (1,0) [0|0] """'),
    ],
)
def test_a_stray_quote_does_not_hide_the_rest_of_the_file(tmp_path, other):
    dbc = YAW.replace('"°/s"', '"°/s" A // a remark with a " in it') + other + 'VAL_ 256 S 32767 "Fault";'
    assert layout_of(tmp_path, dbc, SEND_YAW).bindings[0].fault_codes == (32767,)


def test_names_longer_than_the_format_allows(tmp_path):
    attributes = (
        'BA_DEF_ BO_ "SystemMessageLongSymbol" STRING;\nBA_DEF_ SG_ "SystemSignalLongSymbol" STRING;\n'
        'BA_ "SystemMessageLongSymbol" BO_ 256 "Long";\nBA_ "SystemSignalLongSymbol" SG_ 256 S "Longer";\n'
    )
    assert sends_yaw(layout_of(tmp_path, YAW + attributes, '[send]\nyaw_rate = "Long.Longer"'))


@pytest.mark.parametrize(
    ("dbc", "signal_map", "complaint"),
    [
        (
            message("M", 256, 2, 'S : 0|8@1+ (1,0) [0|0] "deg/s"', 'Other : 4|8@1+ (1,0) [0|0] ""'),
            SEND_YAW,
            "Other and S are overlapping",
        ),
        (YAW.replace("°/s", ""), SEND_YAW, r"send\.yaw_rate: S has no unit"),
        (YAW.replace("°/s", "km/h"), SEND_YAW, '"km/h", which is not a known unit for yaw_rate'),
        (YAW.replace("(1,0)", "(0,0)"), SEND_YAW, "scale 0"),
        (YAW.replace("0|16", "999999999|16"), SEND_YAW, "outside any CAN frame"),
        (YAW + "SG_MUL_VAL_ 256 S S 0-999999999;", SEND_YAW, "limit of 10000 multiplexer values"),
        (YAW, SEND_YAW.replace("M.S", "m.S"), "Did you mean M"),
        (YAW, SEND_YAW.replace("M.S", "M.s"), "Did you mean S"),
        (YAW, SEND_YAW.replace("M.S", "S"), r"MESSAGE\.SIGNAL"),
        (YAW, SEND_YAW.replace("yaw_rate", "yawrate"), "Did you mean yaw_rate"),
        (YAW, SEND_YAW.replace("yaw_rate", "vx"), "not a quantity that the bench can send"),
        (YAW, SEND_YAW.replace("send", "receive"), "sent in the other direction"),
        (YAW, '[send]\nyaw_rate = { signal = "M.S", gian = 2 }', "Did you mean gain"),
        (YAW, '[send]\nyaw_rate = { signal = "M.S", gain = nan }', "gain"),
        (YAW, "", "maps nothing"),
        (YAW, SEND_YAW + 'wheel_speed_fl = "M.S"', "S is used twice"),
        (YAW, SEND_YAW + "[messages.M]\nperiod_ms = 0", r"messages\.M\.period_ms"),
        (YAW + PRESSURES, SEND_YAW + "[messages.P]\nperiod_ms = 5", "add it to rest_bus"),
        (YAW + PRESSURES.replace("257", "256"), 'rest_bus = ["P"]\n' + SEND_YAW, "same id as M"),
        (YAW + YAW.replace("256", "257"), SEND_YAW, "several messages called M"),
        (PRESSURES, '[send]\nmaster_pressure = "P.A"\n[receive]\nabs_active = "P.B"', "one sender"),
        (PRESSURES, '[receive]\nbrake_pressure_fl = "P.A"\ninlet_valve_fl = "P.B"', "the same brake"),
        (PRESSURES, '[receive]\npump = "P.B"', "B has no unit"),
        (PRESSURES, 'rest_bus = "P"\n[messages.P.values]\nB = 256', "from 0 to 255"),
    ],
)
def test_refusals_name_the_map_and_the_cause(tmp_path, dbc, signal_map, complaint):
    with pytest.raises(InputError, match=rf"map\.toml: .*{complaint}"):
        layout_of(tmp_path, dbc, signal_map)


def test_damaged_files_load_or_are_refused(tmp_path):
    rng, outcomes = random.Random(2), collections.Counter()
    originals = [path.read_text() for path in (BENCH_DBC, BUILT_IN_MAPS["pressure"])]
    for _ in range(120):
        texts = [re.split(r"(\W)", text) for text in originals]
        words = rng.choice([texts[0], *texts])
        for _ in range(2):
            words[rng.randrange(len(words))] = rng.choice(
                ["", "0", "-1", "64", "9" * 30, "1e999", '"', "m1", "M"]
            )
        (tmp_path / "bench.dbc").write_text("".join(texts[0]))
        (tmp_path / "map.toml").write_text("".join(texts[1]))
        try:
            outcomes[bool(load_layout(None, tmp_path / "map.toml", 0.3).messages)] += 1
        except InputError:
            outcomes[False] += 1
    assert min(outcomes[True], outcomes[False]) > 10


@pytest.mark.parametrize(
    ("bench_unit", "spellings", "expected"),
    [
        ("m/s", ["km/h", "kph", "KPH", "km^h", "kmh", "km/hr", "Unit_KiloMeterPerHour"], 3.6),
        ("m/s", ["m/s", "meters/sec", "mps", "[m/s]"], 1),
        ("m/s", ["mph", "miles per hour"], 2.236936),
        ("rad/s", ["°/s", "º/s", "Deg/s", "degrees/second", "grad/s", "Unit_DegreOfArcPerSecon"], 57.29578),
        ("rad/s", ["rpm", "1/min", "rev/min", "Unit_MinutInver"], 9.549297),
        ("m/s^2", ["m/s2", "m/s²", "m/sec^2", "m/s/s", "m/s**2", "Unit_MeterPerSeconSquar"], 1),
        ("m/s^2", ["g", "Unit_ForceOfGravi"], 1 / 9.81),
        ("bar", ["kPa", "kilopascal"], 100),
        ("m/s^2", ["Unit_MeterPerSquareSecond"], 1),
        ("rad/s", ["deg/sek", "Degré/s", "Grad/Sekunde"], 57.29578),
        ("m/s", ["mph", "mi/h", "miles per hour"], 2.236936),
        ("Nm", ["lb-ft", "ft·lbf", "lbs ft", "foot-pounds", "lbf ft"], 0.7375621),
        ("Nm", ["Nm", "N·m", "N.m", "Unit_NewtoMeter"], 1),
        ("", ["%", "percent", "Unit_PerCent"], 100),
        ("m/s", ["", "km/h or mph", "ms", "m/s^2", "counts"], None),
    ],
)
def test_unit_spellings(bench_unit, spellings, expected):
    assert [units.factor(bench_unit, spelling) for spelling in spellings] == [pytest.approx(expected)] * len(
        spellings
    )


def test_the_rest_bus_sends_constants_and_start_values(tmp_path):
    signals = [f'{name} : {8 * byte}|8@1- (0.5,0) [0|0] ""' for byte, name in enumerate("ABCDE")]
    dbc = message("R", 5, 5, *signals) + 'BA_DEF_ SG_ "GenSigStartValue" INT 0 255;\n'
    dbc += 'BA_ "GenSigStartValue" SG_ 5 A 254;\nVAL_ 5 C 3 "Run";\n'
    signal_map = 'rest_bus = ["R"]\n[messages.R]\ncounter = "E"\nvalues = { B = 4.5, C = "Run" }'
    bench, _ = ends(layout_of(tmp_path, dbc, signal_map))
    assert [bench.payload().hex() for _ in range(2)] == ["fe09030000", "fe09030001"]


def test_fifty_messages_are_spread_over_the_ticks(tmp_path):
    names = [f"R{index}" for index in range(50)]
    dbc = "".join(message(name, index + 1, 8) for index, name in enumerate(names))
    periods = "".join(
        f"{name}.period_ms = {(20, 50, 100, 1000)[index % 4]}\n" for index, name in enumerate(names)
    )
    bench, _ = ends(layout_of(tmp_path, dbc, f"rest_bus = {names}\n[messages]\n{periods}"))
    frames_in_tick = [len(bench.send()) for _ in range(1000)]
    assert sum(frames_in_tick) == 13 * 50 + 13 * 20 + 12 * 10 + 12
    assert max(frames_in_tick) == 2


def test_one_quantity_can_go_to_several_signals(tmp_path):
    bench, _ = ends(
        layout_of(tmp_path, YAW + YAW.replace("256 M", "9 N"), '[send]\nyaw_rate = ["M.S", "N.S"]')
    )
    frames = [frame for _ in range(10) for frame in bench.send(yaw_rate=math.radians(3))]
    assert [(frame.can_id, frame.data[0]) for frame in frames] == [(9, 3), (256, 3)]


def test_an_edited_copy_of_the_benchs_dbc_changes_the_frames(tmp_path):
    copy = tmp_path / "copy.dbc"
    for scale, payload in (("0.01", "6400"), ("0.02", "3200")):
        copy.write_text(BENCH_DBC.read_text().replace(" 160 ", " 161 ").replace("(0.01,0)", f"({scale},0)"))
        (frame,) = ends(load_layout(copy, None, 0.3))[0].send(wheel_speed_fl=1)
        assert (frame.can_id, frame.data[:2].hex()) == (161, payload)
    copy.write_text(YAW)
    with pytest.raises(InputError, match="hil check --dbc"):
        load_layout(copy, None, 0.3)


def test_a_sweep_over_the_radius_shares_one_layout():
    assert load_layout(None, None, 0.3) is load_layout(None, None, 0.4)


@pytest.mark.parametrize("mode", BUILT_IN_MAPS)
def test_the_built_in_maps_take_at_most_half_the_bus(mode):
    layout = load_layout(None, BUILT_IN_MAPS[mode], 0.3)
    assert 0.4 < bus_loads(layout, RigBuses())["main"].whole <= 0.5
    assert not any(quantity.name.startswith("wheel_pressure") for quantity in layout.sent)
    with pytest.raises(InputError, match=r"messages\.WheelSpeeds takes 108%"):
        check_load(layout, RigBuses(bitrate=125_000))


def test_worst_case_frame_times():
    assert Rates(500_000).frame_time_s(8, 0) == pytest.approx(270e-6)
    assert Rates(1_000_000).frame_time_s(8, EXTENDED) == pytest.approx(160e-6)
    assert Rates(500_000, 2_000_000).frame_time_s(64, FD | BITRATE_SWITCH) == pytest.approx(407e-6)


@pytest.mark.skipif(not shutil.which("cc"), reason="needs a C compiler")
def test_the_benchs_dbc_suits_cantools_c_generator(tmp_path):
    header, source, *_ = generate(
        cantools.database.load_file(BENCH_DBC), "bench", "bench.h", "bench.c", "fuzz.c"
    )
    (tmp_path / "bench.h").write_text(header)
    (tmp_path / "bench.c").write_text(source)
    assert (
        subprocess.run(["cc", "-Wall", "-Werror", "-fsyntax-only", "bench.c"], cwd=tmp_path).returncode == 0
    )


def test_the_map_in_the_manual_loads(tmp_path):
    page = (Path(__file__).parents[2] / "docs" / "signal-maps.md").read_text(encoding="utf-8")
    signal_map = re.findall(r"```toml\n(.*?)```", page, re.DOTALL)[0].replace('dbc = "car.dbc"', "")
    places = {"CRC": "0|8", "ALIVE": "8|4", "YAW_SIGN": "12|1", "YAW_QUALITY": "13|2", "YAW": "16|8"}
    dbc = message("IMU", 1, 3, *(f'{name} : {place}@1+ (1,0) [0|0] ""' for name, place in places.items()))
    dbc += message("WHEELS", 2, 1, 'SPEED_FL : 0|8@1+ (1,0) [0|0] "m/s"') + message("GATEWAY", 3, 8)
    dbc += message("BRAKE_CMD", 4, 1, 'P_FL : 0|8@1+ (1,0) [0|0] "bar"') + 'VAL_ 1 YAW_QUALITY 3 "OK";'
    bench, _ = ends(layout_of(tmp_path, dbc, signal_map))
    assert bench.payload(yaw_rate=math.radians(5))[1:].hex() == "7005"


@pytest.mark.parametrize(
    ("keys", "flags"), [("fd = true", FD | BITRATE_SWITCH), ("fd = true\nbitrate_switch = false", FD)]
)
def test_the_map_can_make_a_short_message_can_fd(tmp_path, keys, flags):
    assert ends(layout_of(tmp_path, YAW, f"{SEND_YAW}[messages.M]\n{keys}"))[0].send()[0].flags == flags


def test_a_checksum_may_be_named_in_capitals(tmp_path):
    signal_map = 'rest_bus = "P"\n[messages.P]\nvalues.A = 5\nchecksum = { signal = "B", kind = "XOR" }'
    assert ends(layout_of(tmp_path, PRESSURES, signal_map))[0].payload() == b"\5\5"


def test_any_text_is_a_known_unit_or_none():
    rng = random.Random(0)
    pieces = ["k", "m", "/", "s", "h", "per", "°", "^2", " ", "(", "\\", "rad", "1", "\0", "İ", "\n"]
    found = {units.factor("m/s", "".join(rng.choices(pieces, k=rng.randrange(5)))) for _ in range(20_000)}
    assert {None, 1} <= found <= {None, 1, 3.6, 1000}


def test_the_draft_of_a_damaged_dbc_is_toml(tmp_path):
    rng, original = random.Random(3), re.split(r"(\W)", BENCH_DBC.read_text())
    for _ in range(10):
        words = original.copy()
        for _ in range(30):
            words[rng.randrange(len(words))] = rng.choice(["", "0", '"', "\\", "é", "\n", ";", "m1", "M"])
        assert "send" in tomllib.loads(draft_map(Dbc(tmp_path, "".join(words)), 'a"\\.dbc'))
