import binascii
import functools
import operator
import random
import re
import zlib
from pathlib import Path

import e2e
import pytest
from bus_ends import Sent, ends, layout_of, message

from hil.errors import InputError

IDS = list(range(0x10, 0x20))


def protected(folder, protection, *, crc="0|8@1+", counter="8|4@1+", length=8, checksum=None):
    signals = f'Crc : {crc} (1,0) [0|0] ""', f'Count : {counter} (1,0) [0|0] ""'
    dbc = message("M", 256, length, *signals, 'S : 32|16@1+ (1,0) [0|0] "bar"')
    settings = f'period_ms = 1\ncounter = "Count"\nchecksum = {{ signal = "Crc", {protection} }}'
    signal_map = f'[receive]\nbrake_pressure_fl = "M.S"\n[messages.M]\n{settings}'
    return ends(layout_of(folder, dbc, signal_map, checksum=checksum))


def profile_1(mode):
    return lambda data, **more: e2e.p01.e2e_p01_protect(data, 0xA23, data_id_mode=mode, **more)


def profile_11(mode):
    return lambda data, **more: e2e.p11.e2e_p11_protect(data, 0xA23, data_id_mode=mode, **more)


PROFILES = {
    'kind = "e2e1", data_id = 0xA23': profile_1(e2e.p01.E2E_P01_DATAID_BOTH),
    'kind = "e2e1", data_id = 0xA23, data_id_mode = "alternating"': profile_1(e2e.p01.E2E_P01_DATAID_ALT),
    'kind = "e2e1", data_id = 0xA23, data_id_mode = "low"': profile_1(e2e.p01.E2E_P01_DATAID_LOW),
    'kind = "e2e1", data_id = 0xA23, data_id_mode = "nibble"': profile_1(e2e.p01.E2E_P01_DATAID_NIBBLE),
    'kind = "e2e11", data_id = 0xA23': profile_11(e2e.p11.E2E_P11_DATAID_BOTH),
    'kind = "e2e11", data_id = 0xA23, data_id_mode = "nibble"': profile_11(e2e.p11.E2E_P11_DATAID_NIBBLE),
    f'kind = "e2e2", data_id = {IDS}': lambda data, **more: e2e.p02.e2e_p02_protect(data, bytes(IDS), **more),
    'kind = "e2e5", data_id = 0x1234': lambda data, **more: e2e.p05.e2e_p05_protect(data, 0x1234, **more),
}


@pytest.mark.parametrize("length", [8, 20])
@pytest.mark.parametrize("protection", PROFILES)
def test_profiles_agree_with_autosar_e2e(tmp_path, protection, length):
    places = {"crc": "0|16@1+", "counter": "16|8@1+"} if "e2e5" in protection else {}
    bench, ecu = protected(tmp_path, protection, length=length, **places)
    protect, rng = PROFILES[protection], random.Random(1)
    expected, noisy = bytearray(length), bytearray(length)
    for index in range(260):
        value = rng.randrange(2**16)
        expected[4:6], noisy[4:] = value.to_bytes(2, "little"), rng.randbytes(length - 4)
        protect(expected, increment_counter=index > 0)
        protect(noisy, increment_counter=index > 0)
        assert ecu.payload(brake_pressure_fl=value) == expected
        bench.receive(Sent(256, bytes(noisy)))
    assert bench.report()["messages"]["M"] == {"frames": 260}


@pytest.mark.parametrize(
    ("protection", "place", "start", "plain"),
    [
        ('kind = "xor"', "56|8@1+", 7, lambda d: functools.reduce(operator.xor, d)),
        ('kind = "sum", initial = 9', "56|8@1+", 7, lambda d: (sum(d) + 9) % 256),
        ('kind = "sum", final_xor = 0xFF', "56|8@1+", 7, lambda d: 255 - sum(d) % 256),
        (
            'kind = "sum", initial = 15, final_xor = 15',
            "56|4@1+",
            7,
            lambda d: -sum(b % 16 + b // 16 for b in d) % 16,
        ),
        (
            'kind = "crc", polynomial = 0x1D, initial = 0xFF, final_xor = 0xFF',
            "56|8@1+",
            7,
            e2e.crc.calculate_crc8,
        ),
        (
            'kind = "crc", polynomial = 0x1021, initial = 0xFFFF, prefix = [1], suffix = [2, 3]',
            "55|16@0+",
            6,
            lambda d: binascii.crc_hqx(b"\1" + d + b"\2\3", 0xFFFF),
        ),
        (
            'kind = "crc", polynomial = 0x04C11DB7, initial = 0xFFFFFFFF, '
            "final_xor = 0xFFFFFFFF, reflected = true",
            "71|32@0+",
            8,
            zlib.crc32,
        ),
    ],
)
def test_general_checksums(tmp_path, protection, place, start, plain):
    bench, ecu = protected(tmp_path, protection, crc=place, length=12 if start == 8 else 8)
    for value in range(0, 2**16, 1777):
        data = ecu.payload(brake_pressure_fl=value)
        assert int.from_bytes(data[start:]) == plain(data[:start])
        bench.receive(Sent(256, data))
        assert bench["brake_pressure_fl"] == value


def test_the_counter_of_profile_1_skips_15(tmp_path):
    _, ecu = protected(tmp_path, 'kind = "e2e1", data_id = 0x123')
    payloads = [ecu.payload() for _ in range(17)]
    assert payloads[0].hex() == "cc00000000000000"
    assert [data[1] for data in payloads] == [*range(15), 0, 1]


def test_a_bad_checksum_or_a_stuck_counter_is_counted_and_not_applied(tmp_path):
    bench, ecu = protected(tmp_path, 'kind = "xor"')
    first, second, _lost, fourth = (ecu.payload(brake_pressure_fl=value) for value in (1, 2, 3, 4))
    stuck = bytes([9, 0, 0, 0, 9, 0, 0, 0])
    bench.receive(Sent(256, first), Sent(256, stuck), Sent(256, second[:7] + b"\1"))
    assert bench["brake_pressure_fl"] == 1
    bench.receive(Sent(256, fourth))
    assert bench["brake_pressure_fl"] == 4
    counts = {"frames": 4, "stuck_counter": 1, "bad_checksum": 1, "counter_jumps": 1}
    assert bench.report()["messages"]["M"] == counts


def test_the_users_function_runs_only_when_named(tmp_path):
    with pytest.raises(InputError, match="--checksum FILE"):
        protected(tmp_path, 'kind = "custom"')
    code = tmp_path / "own.py"
    code.write_text("def checksum(message, data):\n    return len(message) + 3 * sum(data)\n")
    bench, ecu = protected(tmp_path, 'kind = "custom"', checksum=code)
    payloads = [ecu.payload(brake_pressure_fl=5) for _ in range(2)]
    assert [data[0] for data in payloads] == [16, 19]
    bench.receive(Sent(256, payloads[0]), Sent(256, b"\0" + payloads[1][1:]))
    assert bench.report()["messages"]["M"] == {"frames": 2, "bad_checksum": 1}


def test_a_failing_function_is_reported(tmp_path):
    with pytest.raises(InputError, match="must return an int"):
        protected(tmp_path, 'kind = "custom"', checksum=lambda _name, _data: None)
    _, ecu = protected(tmp_path, 'kind = "custom"', checksum=lambda _name, data: 1 // (7 - data[4]))
    ecu.payload(brake_pressure_fl=1)
    assert ecu.layout.checksum_failure is None
    ecu.payload(brake_pressure_fl=7)
    assert "ZeroDivisionError" in ecu.layout.checksum_failure


@pytest.mark.parametrize(
    ("protection", "complaint"),
    [
        ('kind = "e2e1"', "needs data_id"),
        ('kind = "e2e2", data_id = [1, 2]', "16 bytes"),
        ('kind = "e2e5", data_id = 1', "counter that reaches 255"),
        ('kind = "sum", polynomial = 7', "polynomial has no meaning"),
        ('kind = "crc", polynomial = 0x1021', "must fit"),
        ('kind = "md5"', "checksum.kind"),
    ],
)
def test_unusable_settings_are_refused(tmp_path, protection, complaint):
    with pytest.raises(InputError, match=complaint):
        protected(tmp_path, protection)


# Each frame's checksum is what opendbc's function for that maker gives, at the id in the manual's example.
@pytest.mark.parametrize(
    ("maker", "crc", "counter", "payload"),
    [
        ("Volkswagen", "0|8", "8|4", "350500e5c5a42d1a"),
        ("Hyundai", "0|16", "16|8", "d90c05cb2cabc2d4" + "00" * 16),
        ("Toyota", "56|8", "48|4", "d5b339e029000034"),
        ("Subaru", "0|8", "8|4", "620000234b0c901d"),
        ("Honda", "56|4", "60|2", "dde8210a06000007"),
        ("Chrysler", "56|8", "52|4", "93d2f36b0d0000cd"),
    ],
)
def test_the_manuals_settings_for_each_maker(tmp_path, maker, crc, counter, payload):
    page = (Path(__file__).parents[2] / "docs" / "signal-maps.md").read_text(encoding="utf-8")
    (settings,) = re.findall(rf"^\| {maker}.*`(kind = .*)` \|$", page, re.MULTILINE)
    data = bytes.fromhex(payload)
    bench, _ = protected(tmp_path, settings, crc=f"{crc}@1+", counter=f"{counter}@1+", length=len(data))
    bench.receive(Sent(256, data), Sent(256, data[:4] + bytes([data[4] ^ 1]) + data[5:]))
    assert bench.report()["messages"]["M"] == {"frames": 2, "bad_checksum": 1}
    assert bench["brake_pressure_fl"] == int.from_bytes(data[4:6], "little")
