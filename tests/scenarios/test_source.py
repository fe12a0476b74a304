import contextlib
import random
import re

import pytest

import hil
from hil.channels import ChannelTable
from hil.scenarios.source import load_source, prepare
from hil.scenarios.suites import CATALOGUE
from hil.settings import validate, value_of
from hil.sim.conditions import build_condition


def written(folder, text, name="mine.toml"):
    (folder / name).write_text(text, encoding="utf-8")
    return folder / name


def test_a_file_builds_on_a_base_and_finds_its_car_beside_itself(tmp_path):
    written(tmp_path, 'preset = "van"\nsteering_ratio = 21', "car.toml")
    text = 'Base = "abs-stop"\nVEHICLE = "car.toml"\nroad = {peak_mu = 0.5}\n'
    text += '[[criteria]]\nmetric = "max.x_m"\nmax = 9'
    source = load_source(written(tmp_path, text)).changed({"vehicle.mass_kg": 2500})
    scenario, base = source.scenario, load_source("abs-stop").scenario
    assert (scenario.name, scenario.vehicle.steering_ratio, scenario.vehicle.mass_kg) == ("mine", 21, 2500)
    assert (scenario.road.peak_mu, scenario.road.peak_slip) == (0.5, base.road.peak_slip)
    assert scenario.criteria[:-1] == base.criteria
    assert tmp_path / "car.toml" in source.files


def test_changes_reach_into_names_lists_and_both_axles():
    changes = {
        "patches.0.road": "ice",
        "road.peak_mu": 0.6,
        "sensors": "ideal",
        "tire.b2": 0.9,
        "rear_tire.a2": 0.8,
    }
    scenario = load_source("split-friction").changed(changes).scenario
    assert (scenario.patches[0].road.peak_mu, scenario.road.peak_mu, scenario.road.peak_slip) == (
        0.1,
        0.6,
        0.09,
    )
    assert scenario.sensors.ideal
    assert [(tire.b2, tire.a2) for tire in (scenario.tire, scenario.rear_tire)] == [(0.9, 0.95), (0.9, 0.8)]


def test_another_car_keeps_what_the_scenario_changes_in_it():
    car = prepare("spare-wheel", {"vehicle": "van"}).scenario.vehicle
    assert car.wheel_radius_ratios[0] == 0.92
    assert car.mass_kg > 1800


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("sped_kph = 80", "unknown key sped_kph. Did you mean speed_kph?"),
        ("[vehicle]\nmass_kg = -1500", "vehicle.mass_kg = -1500"),
        ("[vehicle]\nmas_kg = 1500", "Did you mean mass_kg?"),
        ("speed_kph = nan", "speed_kph = nan"),
        ("speed_kph = true", "speed_kph = True"),
        ('road = "snw"', "Did you mean snow?"),
        ("speed_kph = 1,5\n", "line 1"),
        ("vehicle = 3", "vehicle must be a name"),
        ('controller = "evil.py"', "--controller"),
        ('base = "mine.toml"', "circle"),
        ('end_when = "speed < 1"', "Did you mean speed_mps?"),
        ("[driver]\nmaster_pressure_bar = [[1, 0], [0, 5]]", "times go backwards"),
        ("[driver]\nmaster_pressure_bar = 1e7", "from 0 to 250"),
        ('criteria = [{metric = "stoping_distance_m", max = 1}]', "Did you mean stopping_distance_m?"),
        ('criteria = [{metric = "mfdd_mps2"}]', "give min, max or both"),
        ('faults = [{kind = "offset", target = "yaw_rate"}]', "needs an amount"),
        ('faults = [{kind = "stuck", target = "yawrate"}]', "Did you mean yaw_rate?"),
        ('runs = [{name = "a b"}, {name = "A-b"}]', "share a folder"),
        ("driver = 3", "driver = 3: it must be a table"),
        ('[patches]\nroad = "ice"', "patches: it must be a list"),
        ("# saved too early", "it is empty"),
        ('procedure = "fmvss126"', "needs its steering robot"),
        ("x = " + "[" * 5000, "nested too deeply"),
        ("#" * 1_000_001, "larger than the limit"),
    ],
    ids=lambda text: text[:30],
)
def test_a_mistake_is_named_with_its_file(tmp_path, text, message):
    with pytest.raises(hil.InputError, match=f"mine.toml.*{re.escape(message)}"):
        _ = load_source(written(tmp_path, text)).scenario


def test_mangled_scenarios_run_or_are_refused_but_never_crash(tmp_path):
    draw = random.Random(4)
    values = [
        "0",
        "-1",
        "1e300",
        '""',
        '"ice"',
        "[]",
        "[[]]",
        "{}",
        "{ a = 1 }",
        "true",
        "[1]",
        "1979-05-27",
        "0.001",
    ]
    rig, outcomes = hil.Rig(clock="lockstep"), set()
    for number in range(400):
        text = draw.choice(list(CATALOGUE.values())).read_text(encoding="utf-8")
        value = draw.choice(
            list(re.finditer(r'(?<= = )("[^"]*"|[\d.]+|\[.*\]$|\{.*\}$)', text, re.MULTILINE))
        )
        path = written(
            tmp_path, text[: value.start()] + draw.choice(values) + text[value.end() :], f"{number}.toml"
        )
        try:
            rig.check(load_source(path))
            outcomes.add("accepted")
        except hil.InputError:
            outcomes.add("refused")
    assert outcomes == {"accepted", "refused"}


def test_any_key_and_typed_value_give_a_scenario_or_a_message():
    draw, accepted = random.Random(5), 0
    keys = [
        "driver",
        "faults",
        "0",
        "9",
        "",
        "road",
        "tire",
        "vehicle",
        "when",
        "end_when",
        "duration_s",
        "robot",
    ]
    keys += ["tire_size", "amplitude_deg", "sensors", "controller", "runs", "set", "criteria", "only_if"]
    words = [*'11-.<([]{}" ', "[]", "{}", "speed_mps < 1", "ice", "205/55 R16", "nan"]
    base, rig = load_source("sensor-faults"), hil.Rig(clock="lockstep")
    for _ in range(1500):
        key = ".".join(draw.choices(keys, k=draw.randint(1, 3)))
        value = value_of("".join(draw.choices(words, k=draw.randint(1, 2))))
        with contextlib.suppress(hil.InputError):
            rig.check(base.changed({key: value}))
            accepted += 1
    assert 0 < accepted < 1500


def test_any_condition_is_read_or_refused():
    draw, accepted = random.Random(6), 0
    for _ in range(2000):
        text = list("abs(ay_mps2) >= -1.5e2")
        for _ in range(draw.randint(1, 3)):
            text[draw.randrange(len(text))] = draw.choice([*"1-.e<>=() ²٣", ""])
        with contextlib.suppress(hil.InputError):
            fault = validate(hil.Fault, {"kind": "silent", "target": "ay", "when": "".join(text)}, "fault")
            assert len(build_condition(fault.when, ChannelTable().find).operations)
            accepted += 1
    assert 0 < accepted < 2000
