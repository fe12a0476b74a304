import contextlib
import random
import struct
from pathlib import Path

import pytest
from typer.testing import CliRunner
from xcp_ecu import A2L

from hil import InputError
from hil.cli import app
from hil.diagnostics.a2l import A2l
from hil.diagnostics.daq import daq_plans


@pytest.mark.parametrize(
    ("name", "value", "content", "held"),
    [
        ("Abs_limit_0", 12.34, struct.pack(">H", 173), 12.3),
        ("Abs.limit[0]", 99.96, struct.pack(">H", 1049), 99.9),  # the nearest step is beyond the limit
        ("abs_limit_0", 0.04, struct.pack(">H", 51), 0.1),
        ("gain", -0.1, struct.pack(">d", -0.1), -0.1),
        ("share", 0.3, struct.pack("<f", 0.3), 0.3),
        ("rate", 40, struct.pack(">H", 25), 40),
    ],
)
def test_a_value_becomes_the_nearest_bytes_within_its_limits(a2l_with, name, value, content, held):
    parameter = a2l_with().parameter(name)
    assert parameter.encoded(value) == content
    assert parameter.decoded(content) == pytest.approx(held, rel=1e-12)


@pytest.mark.parametrize(
    ("name", "value", "cause"),
    [
        ("gain", 1.01, "allows -1 to 1, and not 1.01"),
        ("gain", float("nan"), "allows -1 to 1"),
        ("rate", 0.01, "does not fit its type .* uint16"),
        ("in_flash", 1, "segment code, which is FLASH"),
        ("nowhere", 1, "no MEMORY_SEGMENT .* 0x20ff"),
        ("fixed", 1, "READ_ONLY"),
        ("bits", 1, "does not support a BIT_MASK"),
        ("squared", 1, "does not support the conversion formula"),
        ("table", 1, "does not support a MAP"),
        ("gian", 1, "no such CHARACTERISTIC. Did you mean gain"),
    ],
)
def test_what_must_not_be_written_is_refused_by_name(a2l_with, name, value, cause):
    with pytest.raises(InputError, match=f"controller.{name}: .*{cause}"):
        a2l_with().check({name: value})


@pytest.mark.parametrize(
    ("old", "new", "cause"),
    [
        ('EPK "brake 1.2.3"', "", "no EPK"),
        ("ADDR_EPK", "ECU_CALIBRATION_OFFSET 0x10 ADDR_EPK", "ECU_CALIBRATION_OFFSET"),
        ("DATA FLASH", "DATA EEPROM", "which is EEPROM"),
        ("XCP_WRITE_ACCESS_DONT_CARE", "XCP_WRITE_ACCESS_NOT_ALLOWED", "no working page"),
        ("XCP_WRITE_ACCESS_NOT_ALLOWED", "XCP_WRITE_ACCESS_DONT_CARE", "no working page"),
    ],
)
def test_nothing_is_written_unless_the_file_shows_that_it_is_safe(a2l_with, old, new, cause):
    with pytest.raises(InputError, match=cause):
        a2l_with(old, new).check({"Abs_limit_0": 1})


@pytest.mark.parametrize(
    ("old", "new", "cause"),
    [
        ("/end MODULE\n/end PROJECT", "", "line 4: MODULE has no /end"),
        ("/end MOD_PAR", "/end MOD_COMMON", "line 7: MOD_PAR is closed by /end MOD_COMMON in line 16"),
        ("/end PROJECT", "/end PROJECT /end PROJECT", "has no /begin"),
        ("/end PROJECT", "/* /end PROJECT", "never closed"),
        ("missing.aml", "missing.a2l", "missing.a2l: No such file"),
        ("missing.aml", "ecu.a2l", "/include of ecu.a2l never ends"),
        ("0x2000 double", "0x2OOO double", "CHARACTERISTIC has 0x2OOO where a whole number"),
        ("0x2000 double", "0x2000 triple", "names the RECORD_LAYOUT triple"),
        ("-1 1 /end CHAR", "-1 /end CHAR", "CHARACTERISTIC ends too early"),
        ("CHARACTERISTIC rate", "CHARACTERISTIC gain", "has the name of another"),
        ("CAN_ID_SLAVE 0x98EF0002", "", "XCP_ON_CAN has no CAN_ID_SLAVE"),
        (A2L, "", "has 0 MODULE blocks"),
    ],
    ids=lambda text: text[:30],
)
def test_a_damaged_file_is_refused_with_its_cause(a2l_with, old, new, cause):
    with pytest.raises(InputError, match=cause):
        (a2l := a2l_with(old, new)).check({"gain": 0})
        _ = a2l.link


def test_no_damage_gives_a_traceback():
    words, chance, refused = A2L.split(" "), random.Random(0), 0
    for _ in range(400):
        damaged = list(words)
        damaged[chance.randrange(len(words))] = chance.choice(
            ["", "0", "-1", "1e999", "x", '"', "0x" + "F" * 40]
        )
        Path("ecu.a2l").write_text(" ".join(damaged), "utf-8")
        refused += 1
        with contextlib.suppress(InputError):
            a2l = A2l(Path("ecu.a2l"))
            a2l.check({"Abs_limit_0": 5, "gain": 0, "rate": 5})
            daq_plans(a2l, [], ["controller.*"])
            refused -= 1
    assert 100 < refused < 400


@pytest.mark.parametrize("encoding", ["utf-8-sig", "latin-1", "utf-16"])
def test_it_reads_the_usual_encodings_and_included_files(a2l_with, encoding):
    Path("more").mkdir()
    Path("more/one.a2l").write_text(
        '/begin MEASUREMENT one "" UBYTE quarters 0 0 0 1 ECU_ADDRESS 7 /end MEASUREMENT'
    )
    a2l = a2l_with('"missing.aml"', r'"more\one.a2l"', encoding)
    assert (a2l.measurement("one").address, a2l.measurement("one").conversion.unit) == (7, "°C")
    assert sorted(path.name for path in Path().rglob("*.*")) == ["ecu.a2l", "one.a2l"]


def test_hil_list_shows_what_can_be_used(a2l_with):
    a2l_with()
    parameters, channels = (
        CliRunner().invoke(app, ["list", what, "--a2l", "ecu.a2l"]).output
        for what in ("parameters", "channels")
    )
    assert " ".join(parameters.split()).startswith(
        "controller.Abs_limit_0 bar 0.04 to 99.96 The most pressure"
    )
    assert "table" not in parameters
    assert "controller.heat" in channels
    assert "wheels" not in channels
