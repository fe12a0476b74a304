from pathlib import Path

import pytest
from closed_loop import simulate
from tire_samples import CAN_BRAKE

from hil import InputError, Tire, load_tire
from hil.plant.tire_choice import check_tires
from hil.plant.vehicle import Vehicle
from hil.plant.vehicle_file import vehicle_data

MINE = Path(__file__).parent / "files" / "mf61.tir"
CURVES = {"form": "constants", "angle_unit": "rad", "slip_unit": "ratio"}
CURVES |= {
    f"{force}_{key}": value
    for force in ("fx", "fy")
    for key, value in zip(("b", "c", "mu", "e"), (18, 1.3, 1.1, 0), strict=True)
}


@pytest.mark.parametrize(
    ("tire", "message"),
    [
        (
            load_tire(MINE, FNOMIN=30_000, LFZO=1, UNLOADED_RADIUS=0.5),
            r"mf61.tir.*30,000 N \(FNOMIN\).*0.5 m.*is 0.31",
        ),
        (load_tire(MINE, FNOMIN=700, LFZO=1), "made for a load of 700 N"),
        (load_tire(MINE, UNLOADED_RADIUS=0.63), "its radius is 0.63 m"),
        (load_tire(MINE, QSY1=0.1), "rolling resistance.*QSY"),
        (load_tire(MINE, QSY1=-0.3), "rolling resistance at 100 km/h is -0"),
        (load_tire(MINE, QSY4=0.1, LONGVL=10), r"at 100 km/h is [67][.\d]* times the load"),
        (Tire(**CURVES | {"form": "table", "load_n": [25_000, 40_000]}), r"25,000 N \(load_n\)"),
        (Tire(a3=9000, a4=700), "judging by a4"),
    ],
)
def test_a_tire_that_cannot_be_right_for_the_car_is_refused(tire, message):
    for tires in ((tire, Tire()), (Tire(), tire)):
        with pytest.raises(InputError, match=message):
            check_tires(Vehicle(), *tires, 100)


@pytest.mark.parametrize("name", [name for name in CAN_BRAKE if "truck" not in name])
@pytest.mark.parametrize("car", ["default", "saloon", "van", "ev"])
def test_real_tires_of_cars_suit_cars(corpus_tire, name, car):
    check_tires(Vehicle(**vehicle_data(car).vehicle), corpus_tire(name), corpus_tire(name), 250)


def test_efficiency_is_not_judged_on_a_tire_without_a_peak():
    run = simulate("abs-stop", {"tire": CURVES | {"fx_c": 1.0, "fx_e": 1, "fx_mu": 1.6}})
    assert (run.verdict, run.metrics["tire_locked_ratio"]) == ("pass", pytest.approx(1))
    assert "braking_efficiency" not in [criterion.metric for criterion in run.criteria]
    assert "braking_efficiency" in [criterion.metric for criterion in simulate("abs-stop").criteria]
