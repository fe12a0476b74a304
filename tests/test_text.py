import pytest

from hil.errors import InputError
from hil.settings import read_toml
from hil.text import as_text

TEXTS = [
    "",
    "°",
    "µ = 1",
    "time,steer [°]\n0,10\n",
    "t;ax [m/s²];µ\n0;1;2\n",
    'CM_ "Größe – für „x“";\n',
    "0.001,2.5\n" * 50_000 + "# 20 °C\n",
    '<?xml version="1.0" encoding="ISO-8859-1"?><unit>°/s</unit>',
    '<?xml version="1.0" encoding="UTF-8"?><unit>°/s</unit>',
    "a+AGE-b ~{ab~}",
]


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "cp1252"])
@pytest.mark.parametrize("text", TEXTS, ids=range(len(TEXTS)))
def test_text_comes_back_as_it_was_saved(text, encoding):
    assert as_text(text.encode(encoding), "file") == text


@pytest.mark.parametrize("encoding", ["utf-16-le", "utf-16-be"])
def test_utf_16_needs_no_byte_order_mark(encoding):
    for text in ("time,steer [°]\n0,10\n", "\ntime,steer [°]\n0,10\n"):
        assert as_text(text.encode(encoding), "file") == text


@pytest.mark.parametrize("encoding", ["shift-jis", "gbk"])
def test_a_comment_in_another_code_page_leaves_the_other_lines_whole(encoding):
    assert as_text("# 車輪速度、右前\nspeed = 1\n".encode(encoding), "file").endswith("\nspeed = 1\n")


def test_all_line_ends_are_alike():
    assert as_text(b"a\r\nb\rc\n", "file") == "a\nb\nc\n"


def test_a_binary_file_is_refused_by_name():
    with pytest.raises(InputError, match=r"car\.xlsx: not a text file"):
        as_text(b"PK\3\4" + bytes(range(256)), "car.xlsx")


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16", "cp1252"])
def test_toml_is_read_as_windows_programs_save_it(tmp_path, encoding):
    (tmp_path / "map.toml").write_bytes('unit = "°/s"\r\n'.encode(encoding))
    assert read_toml(tmp_path / "map.toml") == {"unit": "°/s"}


def test_a_space_that_toml_refuses_and_nobody_sees_is_named(tmp_path):
    (tmp_path / "car.toml").write_text("mass_kg =\N{NO-BREAK SPACE}1200", "utf-8")
    with pytest.raises(InputError, match=r"line 1.*no-break spaces"):
        read_toml(tmp_path / "car.toml")
