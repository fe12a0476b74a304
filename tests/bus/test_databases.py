"""Each format of database, the defaults of a DBC's attributes, and the range that a signal must hold."""

import math
import shutil
import subprocess
import sys
import tomllib

import pytest
from arxml_samples import arxml, frame, signal
from bus_ends import ends, layout_of, message
from hil.controllers.c_ecu import build_ecu

import hil
from hil.bus.database_files import read_database
from hil.bus.drafting.draft import draft_map
from hil.bus.frame import BITRATE_SWITCH, FD
from hil.bus.loading import load_layout
from hil.bus.message import INVALID_VALUE
from hil.errors import InputError

SYM = """FormatVersion=6.0 // Do not edit this line!

{SEND}

[Imu]
ID=120h
Len=3
CycleTime=20
Var=YawRate signed 0,16 /u:"°/s" /f:0.02 // Clockwise is positive"""
KCD_BUS = """<Bus name="{}"><Message id="{}" name="Imu" length="3" interval="20">
<Signal name="{}" offset="0" length="16"><Notes>Clockwise is positive</Notes>
<Value type="signed" slope="0.02" unit="°/s"/></Signal></Message></Bus>"""
KCD = '<NetworkDefinition xmlns="http://kayak.2codeornot2code.org/1.0">{}</NetworkDefinition>'
CHASSIS = KCD_BUS.format("Chassis", "0x120", "YawRate")
ARXML = arxml(frame("Imu", 0x120, 3, signal("YawRate", 0, "°/s", 0.02, comment="Clockwise is positive")))


def loaded(folder, name, text, signal_map=None, encoding="utf-8"):
    (folder / name).write_text(text, encoding)
    (folder / "map.toml").write_text(signal_map or draft_map(read_database(folder / name), name), "utf-8")
    return load_layout(None, folder / "map.toml", 0.3)


@pytest.mark.parametrize("encoding", ["utf-8", "utf-16", "cp1252"])
@pytest.mark.parametrize(
    ("name", "text", "unused"),
    [
        ("car.sym", SYM.replace(" ", "\xa0"), "00"),
        ("CAR.KCD", KCD.format(CHASSIS), "00"),
        ("car.arxml", ARXML, "55"),
    ],
    ids=["sym", "kcd", "arxml"],
)
def test_each_format_is_drafted_and_sent(tmp_path, name, text, unused, encoding):
    layout = loaded(tmp_path, name, text, encoding=encoding)
    (sent,) = ends(layout)[0].send(yaw_rate=math.radians(10))
    assert (sent.can_id, sent.data.hex(), layout.messages[0].period_ms) == (0x120, f"0cfe{unused}", 20)


def test_a_sym_says_which_messages_are_can_fd(tmp_path):
    fast = '\n\n["Fast"]\nID=121h // [ms]\nType=FDStandard\nBRS=True\nLen=2\n'
    fast += "Var=MasterPressure unsigned 0,16 /u:bar"
    messages = loaded(tmp_path, "car.sym", SYM + fast).messages
    assert {each.name: bool(each.flags & FD) for each in messages} == {"Imu": False, "Fast": True}


def test_an_arxmls_invalid_value_is_the_fault_code(tmp_path):
    bench, _ = ends(loaded(tmp_path, "car.arxml", ARXML))
    assert bench.payload(yaw_rate=-100).hex() == "fe7f55"
    bench.fault("yaw_rate", INVALID_VALUE)
    assert bench.payload().hex() == "ff7f55"


def test_a_file_with_several_networks(tmp_path):
    text = KCD.format(KCD_BUS.format("Body", "0x300", "Tilt") + CHASSIS)
    assert loaded(tmp_path, "car.kcd", text).messages[0].can_id == 0x120
    assert tomllib.loads((tmp_path / "map.toml").read_text("utf-8"))["network"] == "Chassis"
    signal_map = 'dbc = "car.kcd"\nsend.yaw_rate = "Imu.YawRate"\n'
    with pytest.raises(InputError, match='Add network = "Body" or network = "Chassis"'):
        loaded(tmp_path, "car.kcd", text, signal_map)
    with pytest.raises(InputError, match="Did you mean Chassis"):
        loaded(tmp_path, "car.kcd", text, signal_map + 'network = "Chasis"')


@pytest.mark.parametrize(
    ("name", "text", "complaint"),
    [
        ("car.sym", SYM.replace("6.0", "5.0"), "as SYM: Only SYM version 6.0"),
        ("car.sym", SYM.replace("120h", "00000000h-1FFFFFFFh"), "limit of 20,000 ids"),
        ("car.sym", SYM + "\nVar=Other unsigned 8,16", "cannot read Imu: .* overlapping"),
        ("car.kcd", KCD.format(CHASSIS)[:-9], "as KCD: .*line 3"),
        ("car.xml", KCD.format(CHASSIS), "no CAN messages.*suffix"),
    ],
    ids=range(5),
)
def test_a_file_that_cannot_be_used_is_refused(tmp_path, name, text, complaint):
    with pytest.raises(InputError, match=complaint):
        loaded(tmp_path, name, text, f'dbc = "{name}"\nrest_bus = "Imu"')


@pytest.mark.parametrize(("sender", "receivers"), [("A", ""), ("", ""), ("A", "B C"), ("A", "B,C;")])
def test_nodes_may_be_missing(tmp_path, sender, receivers):
    dbc = f'BO_ 5 M: 2 {sender}\n SG_ A : 0|8@1+ (1,0) [0|0] "" {receivers}\n'
    dbc += f' SG_ P : 8|8@1+ (1,0) [0|0] "bar" {receivers}\n'
    bench, _ = ends(layout_of(tmp_path, dbc, 'send.master_pressure = "M.P"'))
    assert bench.payload(master_pressure=7).hex() == "0007"


def test_an_attributes_default_holds_where_it_has_no_value(tmp_path):
    signals = [f'{name} : {8 * byte}|8@1+ (1,0) [0|0] ""' for byte, name in enumerate("AB")]
    dbc = message("Usual", 1, 12, *signals) + message("Own", 2, 12, *signals)
    for kind, name, form, default, own in (
        ("SG_", "GenSigStartValue", "INT 0 255", 9, "B 0"),
        ("BO_", "CANFD_BRS", 'ENUM "Off","On"', '"Off"', 1),
        ("BO_", "GenMsgStartDelayTime", "INT 0 99", 3, 0),
    ):
        dbc += f'BA_DEF_ {kind} "{name}" {form};\nBA_DEF_DEF_ "{name}" {default};\n'
        dbc += f'BA_ "{name}" {kind} 2 {own};\n'
    bench, _ = ends(layout_of(tmp_path, dbc, 'rest_bus = ["Usual", "Own"]'))
    frames = [(tick, f.can_id, f.data[:2].hex(), f.flags) for tick in range(10) for f in bench.send()]
    assert frames == [(0, 2, "0900", FD | BITRATE_SWITCH), (3, 1, "0909", FD)]


def mapped(folder, quantity, form, keys=""):
    dbc = message("M", 1, 3, f"S : {form}", 'Sign : 16|1@1+ (1,0) [0|0] ""')
    table = "receive" if quantity.startswith("brake") else "send"
    return layout_of(folder, dbc, f'{table}.{quantity} = {{ signal = "M.S"{keys} }}')


@pytest.mark.parametrize(
    ("quantity", "form", "keys", "complaint"),
    [
        (
            "steering_wheel",
            '0|15@1+ (0.1,0) [0|0] "deg"',
            "",
            "0 to 3276.7 deg, and steering_wheel needs -90 to 90",
        ),
        ("yaw_rate", '0|8@1+ (1,0) [0|0] "rad/s"', "", "0 to 255 rad/s"),
        ("ay", '0|10@1+ (0.02,-512) [-20|20] "m/s2"', "", "-512 to -491.54"),
        ("master_pressure", '0|8@1+ (1,0) [0|0] "bar"', ", gain = -1", "needs -80 to 0"),
        ("wheel_speed_fl", '0|8@1+ (1,30) [0|0] "km/h"', "", "needs 0 to 100"),
        ("brake_pressure_fl", '0|8@1+ (1,10) [0|0] "bar"', "", r"needs 0\."),
    ],
)
def test_a_signal_that_cannot_hold_the_values_around_rest_is_refused(
    tmp_path, quantity, form, keys, complaint
):
    with pytest.raises(InputError, match=rf"{quantity}: M\.S holds .*{complaint}"):
        mapped(tmp_path, quantity, form, keys)


@pytest.mark.parametrize("keys", [', sign = "Sign"', ", offset = 1000", ", range = [0, 500]"])
def test_each_way_to_use_a_signal_that_cannot_be_negative(tmp_path, keys):
    mapped(tmp_path, "steering_wheel", '0|15@1+ (0.1,0) [0|0] "deg"', keys)
    assert hil.check(map=tmp_path / "map.toml").faults == []


def test_a_narrow_signal_serves_a_slow_run_but_fails_the_check(tmp_path):
    form = '0|8@1+ (0.1,0) [0|0] "km/h"'
    assert ends(mapped(tmp_path, "wheel_speed_fl", form))[0].payload(wheel_speed_fl=10)[0] == 108
    with pytest.raises(InputError, match=r"holds 0 to 25\.5 km/h, and wheel_speed_fl needs 0 to 100"):
        hil.check(map=tmp_path / "map.toml")
    mapped(tmp_path, "wheel_speed_fl", form, ", range = [0, 25]")
    assert hil.check(map=tmp_path / "map.toml").faults == []


@pytest.mark.skipif(not shutil.which("cc"), reason="needs a C compiler")
def test_a_c_ecu_is_built_from_any_one_format(tmp_path):
    (tmp_path / "bench.sym").write_text(SYM, "utf-8")
    main = "int main(void) { return bench_imu_yaw_rate_encode(1) != 50 || BENCH_IMU_FRAME_ID != 0x120; }"
    (tmp_path / "main.c").write_text(f'#include "bench.h"\n{main}\n')
    program = build_ecu(tmp_path)
    assert sys.platform == "win32" or subprocess.run([program]).returncode == 0
    (tmp_path / "bench.kcd").write_text(KCD.format(CHASSIS), "utf-8")
    with pytest.raises(InputError, match=r"both bench\.kcd and bench\.sym"):
        build_ecu(tmp_path)
