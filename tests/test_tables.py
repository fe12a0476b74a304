import random

import numpy as np
import pytest

from hil import InputError, tables
from hil.tables import read_table


@pytest.fixture
def read(tmp_path):
    def from_text(text, encoding="utf-8"):
        (tmp_path / "data.csv").write_bytes(text.encode(encoding))
        return read_table(tmp_path / "data.csv")

    return from_text


@pytest.mark.parametrize(
    "text",
    [
        "time_s,fz\n0.5,4000\n1,-1234.5",
        "\ufeffTime_S, FZ\r\n 0.5, 4000\r\n1 ,-1.2345e3\r\n",
        "time s\tfz\r0.5\t4000\r1\t−1234.5\r",
        "time_s;fz\n0,5;4000\n1;-1234,5\n",
        "sep=;\ntime_s;fz\n0,5;4.000\n1;-1.234,5\n",
        "time_s;fz\n0,5;4 000\n1;-1\xa0234,5\n",
        'time_s,fz\n"0,5",4000\n1,"-1234,5"\n',
        '"time_s","fz"\n"0.5","4,000"\n"1","-1,234.5"\n',
        "time_s   fz\n 0.5  4000\n 1  -1234.5\n",
        "time_s fz\n0,5 4000\n1 -1234,5\n",
        "Rig 3, morning\nRun,12\n\ntime_s,fz\n\n0.5,4000\n,\n1,-1234.5\n\n",
        "Report,,\ntime_s,fz,\n0.5,4000,\n1,-1234.5,\n,,\n",
        "# logger 2\ntime_s,fz\ns,N\n0.5,4000\n# pause\n1,-1234.5\n",
        'time_s,note,fz\n0.5,"wet,\ncold",4000\n1,,-1234.5\n',
        "# time_s,fz\n0.5,4000\n1,-1234.5\n",
        ',note,time_s,fz\n0,"wet, cold",0.5,4000\n1,,1,-1234.5\n',
    ],
)
def test_a_table_as_users_save_it_gives_the_same_numbers(read, text):
    table = read(text)
    assert (table.rows, table["time_s"].tolist(), table["fz"].tolist()) == (2, [0.5, 1], [4000, -1234.5])


@pytest.mark.parametrize("header", ["Slip Angle [deg],Fz (kN),note", "slip-angle,FZ,note\n[deg],kN,"])
def test_units_come_from_the_header_or_a_row_of_their_own(read, header):
    assert read(f"{header}\n1,2,a\n").units == {"slip_angle": "deg", "fz": "kN"}


def test_gaps_are_refused_unless_they_are_asked_for(read):
    table = read("a,b\n1,\n\n2,5\n3,NaN\n")
    assert np.isnan(table.with_gaps("b")).tolist() == [True, False, True]
    with pytest.raises(InputError, match="line 2, column b: no value"):
        table["b"]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "no rows of numbers"),
        ("a,b\n", "no rows of numbers"),
        ("1,2\n3,4\n", "no header"),
        ("a,bb\n1,2\n", "no column b. Did you mean bb"),
        ("a,b,B\n1,2,3\n", "two columns are called b"),
        ("a,b\n1,2\n\n3,4x\n", "line 4, column b: '4x' is not a finite number"),
        ("a,b\n1,2\n3,inf\n", "line 3, column b"),
        ("a,b\n1,2\n3,1e999\n", "line 3, column b"),
        ("a;b\n1;4,000\n", "line 2, column b: '4,000' has an unclear decimal mark"),
        ("a;b\n1.5;2,5\n", "unclear decimal mark"),
        ("a,b\n" + "1," * 20_000, "over the limit"),
        ("b,a\n#DIV/0!,1\n2,3\n", "line 2, column b"),
        ("a,b\n1,5,2,5\n", "line 2: 4 cells under a header of 2"),
        ("a,b\n" + "1,2\n" * 900 + "1,2,5\n", "line 902: 3 cells"),
        ("a,b\n1,2\n" + "3,4\n" * 900 + "5\n", "line 903, column b: no value"),
    ],
    ids=lambda value: value[:20],
)
def test_a_bad_table_is_refused_with_the_place(read, text, message):
    with pytest.raises(InputError, match=f"data.csv.*{message}"):
        read(text)["b"]


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "cp1252"])
def test_any_usual_encoding_gives_the_same_unit(read, encoding):
    assert read("a [°];b\n1;2\n", encoding).units == {"a": "°"}


TITLE = '"Format","Export",,,"Book",""\n"Rate","10.0","Hz",,"End","1.0","s"\n"Marks","1","2","3","4","5"\n\n'


@pytest.mark.parametrize(
    "text",
    [
        TITLE + '"Time","Speed","Gear"\n"s","km/h",""\n\n\n"0.0","80","3"\n"0.5","70",""\n',
        TITLE + "Time,Speed,Gear\nTime,Speed,Gear\ns,km/h,#\n,1,2\n\n0.0,80,3\n0.5,70,3\n",
        "Time,Speed,Slip\ns,km/h,1\n0.0,80,0\n0.5,70,0\n",
        "Time,Speed [km/h]\n11:59:59.75 AM,80\n12:00:00.25 PM,70\n",
        "Time,Speed [km/h]\n1 Mar 2026 08:00:00,80\n1 Mar 2026 08:00:00.5,70\n",
        "Time;Speed [km/h]\n2026-03-01T08:00:00,0Z;80\n2026-03-01T08:00:00,5Z;70\n",
    ],
)
def test_a_loggers_title_and_clock_are_understood(read, text):
    table = read(text)
    assert (np.diff(table["time"]).tolist(), table["speed"].tolist()) == ([0.5], [80, 70])
    assert (table.units["time"], table.units["speed"]) == ("s", "km/h")


def test_a_file_in_sections_has_its_units_in_two_places(read):
    table = read(
        "File created on 02/03/2026 @ 10:00\n\n[header]\ntime\nvelocity kmh\nheading\nYaw\nGear\nBrake\n\n"
        "[channel units]\n°/s\n\nbar\n\n[comments]\nRate : 100\n\n"
        "[column names]\ntime velocity heading Yaw Gear Brake \n\n[data]\n100000.00 080.0 10 +1.0E+00 3 0 \n"
    )
    assert table.units == {"time": "hhmmss", "velocity": "kmh", "yaw": "°/s", "brake": "bar"}
    assert table["velocity"].tolist() == [80]


def test_large_files_are_refused(read, monkeypatch):
    monkeypatch.setattr(tables, "MAX_BYTES", 5)
    with pytest.raises(InputError, match="larger than the limit"):
        read("a,b\n1,2\n")


@pytest.mark.filterwarnings("error")
def test_any_text_gives_finite_numbers_or_a_message(read):
    chance, accepted = random.Random(0), 0
    for _ in range(500):
        text = list("a;b;c\ns;N;-\n1,5;2;3\n4;5,25;6\n7;8;9\n")
        for _ in range(chance.randint(1, 4)):
            text[chance.randrange(len(text))] = chance.choice([*',;.\t "\n#e-_[(x1\x0c', ""])
        try:
            table = read("".join(text))
            assert all(len(column) == table.rows and np.isfinite(column).all() for column in table.values())
            accepted += 1
        except InputError:
            pass
    assert 0 < accepted < 500
