import can
import pytest
from bus_ends import message
from typer.testing import CliRunner

from hil.bus.loading import BENCH_DBC
from hil.cli import app
from hil.errors import InputError

WHEELS = ("FrontLeft", "FrontRight", "RearLeft", "RearRight")
DBC = message(
    "Wheels", 1, 8, *(f'Speed{w} : {16 * i}|16@1+ (0.01,0) [0|0] "km/h"' for i, w in enumerate(WHEELS))
)
DBC += message("BRAKE_CMD", 2, 2, 'P_FL : 0|16@1+ (0.01,0) [0|0] "bar"')


def check(*arguments):
    return CliRunner().invoke(app, ["check", *map(str, arguments)], catch_exceptions=False)


def test_the_benchs_own_files_fit():
    result = check()
    assert result.exit_code == 0
    assert "44.9% at 500000 bit/s" in result.stdout


def test_a_draft_is_valid_and_overwrites_nothing(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "car.dbc").write_text(DBC)
    check("--dbc", "car.dbc", "--out", "map.toml")
    assert check("--dbc", "car.dbc").stdout == (tmp_path / "map.toml").read_text()
    rows = [line.split()[:2] for line in check("--map", "map.toml").stdout.splitlines()]
    assert ["wheel_speed_rl", "Wheels.SpeedRearLeft"] in rows
    assert ["brake_pressure_fl", "BRAKE_CMD.P_FL"] in rows
    with pytest.raises(InputError, match="Choose another name"):
        check("--dbc", "car.dbc", "--out", "map.toml")


def test_a_fault_in_an_edited_copy_is_named(tmp_path):
    copy = tmp_path / "copy.dbc"
    copy.write_text(BENCH_DBC.read_text().replace("WheelSpeedFR : 16|", "WheelSpeedFR : 12|"))
    with pytest.raises(InputError, match="WheelSpeedFR and WheelSpeedFL are overlapping"):
        check("--dbc", copy)


def test_a_load_that_cannot_fit_is_refused():
    with pytest.raises(InputError, match="180% of a bus"):
        check("--bitrate", 125_000)


def test_a_silent_bus_is_not_ready_and_nothing_is_sent():
    with can.Bus("silent", "virtual") as observer:
        result = check("--interface", "virtual", "--channel", "silent", "--duration", 0.05)
        assert observer.recv(0) is None
    assert result.exit_code == 3
    assert "BrakePressure: missing" in result.stdout


def test_bus_options_reach_the_load_and_the_listener(tmp_path):
    (tmp_path / "car.dbc").write_text(message("Long", 1, 64, 'S : 0|8@1+ (1,0) [0|0] ""'))
    (tmp_path / "map.toml").write_text('dbc = "car.dbc"\nrest_bus = "Long"')
    options = ["--map", tmp_path / "map.toml", "--bus-option", "data_bitrate=1000000"]
    assert "7.5% at" in check(*options).stdout  # 34 slow bits and 678 fast ones, every 10 ms
    live = ["--interface", "virtual", "--channel", "a", "--duration", 0.01, "--bus-option", "rx_queue_size=5"]
    assert check(*options, *live).exit_code == 0
