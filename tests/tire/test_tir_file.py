import random
import re

import numpy as np
import pytest
from tire_samples import CAN_BRAKE, LATERAL_ONLY, exactly

from hil import InputError, load_tire
from hil.tire.checks import assumptions_on_a_car
from hil.tire.grid import grid_of
from hil.tire.tir_file import tir_text
from hil.tire.tire import build_tires

FUZZ_ROUNDS = 100
SMALL = """[UNITS]
LENGTH = 'meter'
FORCE = 'newton'
ANGLE = 'radians'
[MODEL]
FITTYP = 61 $ version
LONGVL = 20
TYRESIDE = 'RIGHT'
[DIMENSION]
UNLOADED_RADIUS = 0.3
[OPERATING_CONDITIONS]
NOMPRES = 250000
[VERTICAL]
FNOMIN = 4500
[STRUCTURAL]
LATERAL_STIFFNESS = 125000
[SLIP_ANGLE_RANGE]
ALPMAX = 0.5
[LONGITUDINAL_COEFFICIENTS]
PCX1 = 1.6
PDX1 = 1.1
PKX1 = 22
[LATERAL_COEFFICIENTS]
PCY1 = 1.3
PDY1 = 0.95
PKY1 = -18
PKY2 = 1.8
"""


@pytest.fixture
def read(tmp_path):
    def from_text(text, encoding="utf-8"):
        (tmp_path / "mine.tir").write_bytes(text.encode(encoding))
        return load_tire(tmp_path / "mine.tir")

    return from_text


def edited(**values):
    text = SMALL
    for key, value in values.items():
        text = re.sub(f"(?m)^{key} = .*", f"{key} = {value}", text)
    return text


@pytest.mark.parametrize(
    "text",
    [
        SMALL.lower(),
        "\ufeff" + SMALL.replace("\n", "\r\n"),
        SMALL.replace("\n", "\r"),
        SMALL.replace("\n", " ! note\n\n\t ").replace(" = ", "\t="),
        SMALL.replace("'", '"'),
        SMALL.replace("[VERTICAL]", "[HOME_MADE]"),
        SMALL
        + "PDY2 =\n[SHAPE]\n{radial width}\n1.0 0.0\n[VENDOR]\nFNOMIN = 1\nLENGTH = 3.5\nNOTE = 'a = b'",
        SMALL + "PKY2 = 1.80\n[INERTIA]\nMASS = 9",
        edited(TYRESIDE="'LEFT'\nUSE_MODE = -14"),
        SMALL.replace("NOMPRES", "IP_NOM"),
        edited(PCX1="1,6", PKX1="2.2D+001", PKY1="−18."),
        *(edited(FITTYP=spelling) for spelling in ("'61'", "6.1", "61.0", "0061", "6.1000e+001", "'MF61'")),
        edited(LENGTH="'mm'", UNLOADED_RADIUS=300, LONGVL=20_000, LATERAL_STIFFNESS=125),
        edited(LENGTH="'mm'", UNLOADED_RADIUS=300, LONGVL=20_000, LATERAL_STIFFNESS=125, NOMPRES=0.25),
        edited(FORCE="'kNewton'", FNOMIN=4.5, LATERAL_STIFFNESS=125),
        edited(ANGLE="'degrees'\nPRESSURE = 'bar'", ALPMAX=np.degrees(0.5), NOMPRES=2.5),
    ],
)
def test_a_file_as_tools_export_it_is_the_same_tire(read, text):
    assert dict(read(text)) == pytest.approx(dict(read(SMALL)))


def test_comments_in_another_encoding_do_no_harm(read):
    assert read(SMALL + "$ 5° camber", "cp1252") == read(SMALL)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (edited(PCX1="1.6x"), "line 20: PCX1 = 1.6x is not a number"),
        (edited(FNOMIN="4,500"), "FNOMIN = 4,500 is not a number"),
        (edited(PCX1="1e999"), "PCX1 = inf"),
        (edited(LENGTH="'furlong'"), "line 2: LENGTH = furlong is not a known unit"),
        (edited(UNLOADED_RADIUS=300), "UNLOADED_RADIUS is 300 .* Check the units"),
        (edited(FITTYP=70), "names no version"),
        (edited(FITTYP=""), "no FITTYP"),
        (edited(FNOMIN=""), "FNOMIN is missing"),
        (edited(PKY2=""), "PKY2 is missing"),
        (SMALL + "PKY2 = 2.5", "line 28: PKY2 was already given as 1.8"),
        (SMALL + "PDY2 -0.1", "PDY2 has no ="),
        (SMALL + "$" * 2_000_000, "larger than the limit"),
    ],
    ids=lambda value: value[-30:],
)
def test_a_bad_file_is_refused_with_the_cause(read, text, message):
    with pytest.raises(InputError, match=f"mine.tir.*{message}"):
        read(text)


def test_what_a_file_leaves_out_is_named(read):
    told = " ".join(assumptions_on_a_car(read(SMALL)))
    assert all(part in told for part in ("PDX2 = 0", "PKY4 = 2", "general rule", "relaxation_x_m is 0.2"))
    assert "relaxation_y_m" not in told


@pytest.mark.parametrize("name", [*CAN_BRAKE, LATERAL_ONLY])
def test_a_written_file_reads_back_the_same(corpus_tire, read, name):
    tire = corpus_tire(name)
    again = read(tir_text(tire, ["A comment\nPCX1 = 9 °"]), "ascii")
    assert again.side == tire.side
    assert tire.coefficients.items() <= again.coefficients.items()
    assert np.array_equal(exactly(again, 5000, -0.1, 0.1, 0.05), exactly(tire, 5000, -0.1, 0.1, 0.05))


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("name", ["mfeval_mf61", "chrono_185_80R14_pac2002"])
def test_a_mutated_file_is_refused_or_gives_finite_forces(corpus, read, name):
    whole = (corpus / "tires" / f"{name}.tir").read_text(errors="replace").splitlines()
    junk = [
        "0",
        "-1",
        "1e11",
        "-1e11",
        "1e-300",
        "nan",
        "",
        "'",
        "1 2",
        "=",
        "\0",
        "[",
        "9" * 400,
        "0.5",
        "3",
    ]
    chance, accepted = random.Random(1), 0
    for _ in range(FUZZ_ROUNDS):
        lines = list(whole)
        for place in chance.sample(range(len(lines)), chance.choice([1, 3, 6])):
            key = lines[place].partition("=")[0]
            changes = [f"{key}= {chance.choice(junk)}"] * 5 + [
                "",
                key,
                chance.choice(lines),
                lines[place][1:],
            ]
            lines[place] = chance.choice(changes)
        try:
            tire = read("\n".join(lines))
            forces = exactly(tire, [0, 3000, 9000], -0.1, 0.1, 0.02)
            build_tires(tire, tire, 0.012)
        except InputError:
            continue
        accepted += 1
        assert np.isfinite(forces[:2]).all()
        assert np.abs(grid_of(tire, tire).values).max() < 1e60
    assert 0 < accepted < FUZZ_ROUNDS
