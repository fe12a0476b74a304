import numpy as np
import pytest
from pytest import approx

from hil.errors import InputError
from hil.plant.vehicle import Vehicle
from hil.plant.vehicle_file import NAMES, changed_vehicle, vehicle_data
from hil.settings import validate


@pytest.fixture
def read(tmp_path):
    def read(text):
        (tmp_path / "car.toml").write_text(text)
        return vehicle_data(tmp_path / "car.toml")

    return read


def test_data_sheet_values_become_the_plants(read):
    data = read(
        'mass_kg = 1400\nwheelbase_m = 2.5\nweight_share_front = 0.6\ntire_size = "205/55 R16 91V"\n'
        "width_m = 1.8\nheight_m = 1.5\ndrag_coefficient = 0.25"
    )
    car = Vehicle(**data.vehicle)
    assert (car.cg_to_front_m, car.cg_to_rear_m) == approx((1.0, 1.5))
    assert 2 * np.pi * car.wheel_radius_m == approx(1.928, rel=0.003)  # this size's rolling circumference
    assert (car.cg_height_m, car.drag_area_m2) == approx((0.57, 0.25 * 0.84 * 1.8 * 1.5))
    assert car.yaw_inertia_kgm2 == approx(1400 * 1.0 * 1.5, rel=0.1)
    assert "yaw_inertia_kgm2" in data.estimated
    assert "width_m" not in data.estimated


@pytest.mark.parametrize("size", ["205/55R16", "p205/55 zr 16", " 205 / 55 R16C 98/96T", "205/55-16"])
def test_a_tire_size_is_read_as_it_is_typed(read, size):
    assert read(f'tire_size = "{size}"').vehicle["wheel_radius_m"] == approx(0.3065, abs=1e-4)


def test_the_estimates_for_the_default_cars_mass_are_the_default_car(read):
    assert Vehicle(**read("mass_kg = 1500").vehicle) == Vehicle()


def test_a_file_changes_only_what_it_names_in_its_preset(read):
    van, changed = vehicle_data("van"), read('preset = "Van"\nmass_kg = 2300')
    assert changed.vehicle == van.vehicle | {"mass_kg": 2300}
    assert changed.tires == van.tires
    assert [path.name for path in changed.files] == ["van.toml", "car.toml"]


def test_a_payload_adds_to_the_axles_as_it_is_shared(read):
    laden = read('preset = "default"\npayload_kg = 500\npayload_share_front = 0.1\npayload_height_m = 0.95')
    car = Vehicle(**laden.vehicle)
    assert car.mass_kg * car.weight_share_front == approx(1500 * 1.5 / 2.7 + 50)
    assert (car.mass_kg, car.wheelbase_m, car.cg_height_m) == approx((2000, 2.7, 0.65))
    shift_m = car.cg_to_front_m - 1.2
    about_new_centre = 2500 + 1500 * shift_m**2 + 500 * ((0.9 * 2.7 - car.cg_to_front_m) ** 2 + 1.35**2 / 12)
    assert car.yaw_inertia_kgm2 == approx(about_new_centre)


def test_tires_are_named_from_the_files_folder_or_held_in_it(read, tmp_path):
    tires = read('tire = "tires/summer.tir"\ntire_rear = { a3 = 70000 }').tires
    assert tires == {"tire_front": str(tmp_path / "tires/summer.tir"), "tire_rear": {"a3": 70000}}


@pytest.mark.parametrize("name", NAMES)
def test_a_mass_can_be_set_on_any_preset(name):
    assert Vehicle(**vehicle_data(name).vehicle | {"mass_kg": 1800}).mass_kg == 1800


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("mass_kg = 1.5", "mass_kg = 1.5: not plausible. If that is in tonnes, write 1500"),
        ("wheelbase_m = 2700", "wheelbase_m = 2700: not plausible. If that is in mm, write 2.7"),
        ("cg_height_m = 55", "cg_height_m = 55: not plausible. .* in cm, write 0.55"),
        ("weight_share_front = 58", "in percent, write 0.58"),
        ("brake_delay_s = 10", "in ms, write 0.01"),
        ("max_power_kw = 110000", "in W, write 110"),
        ("payload_kg = 1.2", "in tonnes, write 1200"),
        ("mass_kg = -1500", "mass_kg = -1500: it must be greater"),
        ("mass_kg = nan", "mass_kg = nan"),
        ("mass_kg = true", "mass_kg = True"),
        ("wheelbase = 2.7", "unknown key wheelbase. Did you mean wheelbase_m?"),
        ('preset = "sedan"', "no such preset"),
        ('tire_size = "16 inch"', 'tire_size = .16 inch.: write it as on the sidewall, such as "205/55 R16"'),
        ("yaw_inertia_kgm2 = 250", "yaw_inertia_kgm2 = 250 does not fit mass_kg = 1500"),
        ("wheel_inertia_kgm2 = 50", "inertia of one wheel"),
        ("mass_kg = 20000\nwheel_inertia_kgm2 = 0.1", "wheel_inertia_kgm2 = 0.1 does not fit"),
        ("cg_to_front_m = 2.7\ncg_to_rear_m = 0.2", "put 7% of the weight on the front"),
        ("cg_height_m = 1.9", "not of the roof"),
        ("wheelbase_m = 2.7\ncg_to_front_m = 1", "not a mix"),
        ("drag_coefficient = 0.3", "needs height_m"),
        ("", "describes no car"),
    ],
)
def test_a_bad_file_is_refused_by_name(read, text, message):
    with pytest.raises(InputError, match=f"car.toml: .*{message}"):
        read(text)


def test_a_changed_value_is_refused_like_one_in_a_file():
    with pytest.raises(InputError, match=r"track_front_m = 1550: .* mm, write 1\.55"):
        validate(Vehicle, {"track_front_m": 1550}, "--set")


def test_an_unknown_name_gets_the_nearest_preset():
    with pytest.raises(InputError, match="Did you mean van-laden"):
        vehicle_data("van_laden")


def test_changes_take_the_keys_of_a_data_sheet():
    van, load = (
        vehicle_data("van").vehicle,
        {"payload_kg": 1000, "payload_share_front": 0.15, "payload_height_m": 0.95},
    )
    assert changed_vehicle(van, load, "--set") == vehicle_data("van-laden").vehicle
    longer = Vehicle(**changed_vehicle(van, {"wheelbase_m": 3.7, "mass_kg": 2200}, "--set"))
    assert (longer.wheelbase_m, longer.weight_share_front, longer.mass_kg) == approx((3.7, 0.59, 2200))
    with pytest.raises(InputError, match="Use --vehicle or --tire"):
        changed_vehicle(van, {"tire": "default"}, "--set")
