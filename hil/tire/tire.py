"""From a tire's name or file to its settings, and from settings to the four tires of a car."""

import functools
import logging
from pathlib import Path
from typing import Any

from hil.errors import InputError
from hil.settings import read_toml, validate
from hil.tire.checks import assumptions_on_a_car, check_can_run
from hil.tire.forces import Tires
from hil.tire.grid import TABLES_KEPT, grid_of
from hil.tire.lookup import Grid, build_lookup
from hil.tire.names import NAMES
from hil.tire.settings import DEFAULT, Tire
from hil.tire.tir_file import read_tir

__all__ = ["Tire", "build_tires", "load_tire", "tabulate", "tire_data"]


def tire_data(name_or_path: str | Path) -> tuple[dict[str, Any], list[Path]]:
    """The keys of a `Tire` for "default", a .tir file or a .toml file, and the files that were read."""
    if str(name_or_path).lower() == "default":
        return dict(DEFAULT), []
    path = Path(name_or_path)
    files = [path]
    if path.suffix.lower() == ".tir":
        data = read_tir(path)
    elif path.suffix.lower() == ".toml":
        data = read_toml(path)
        if "tir" in data:  # a .tir file, and changes to it
            files.append(path.parent / str(data.pop("tir")))
            data = read_tir(files[-1]) | data
        elif "form" not in map(str.lower, data):
            raise InputError(f"{path}: form is missing. Give one of default, {', '.join(NAMES)}.")
    else:
        raise InputError(f"{path}: not a tire. Give default, a .tir file or a .toml file.")
    return validate(Tire, {"name": path.name} | data, path).model_dump(exclude_unset=True), files


def load_tire(name_or_path: str | Path = "default", /, **changes: Any) -> Tire:
    return validate(Tire, tire_data(name_or_path)[0] | changes, name_or_path)


def build_tires(front: Tire, rear: Tire, rolling_resistance: float) -> Tires:
    """Tires hold state, so each plant needs its own. Refuses a tire that cannot run."""
    mounted, grid = tabulate(front, rear, rolling_resistance)
    return Tires(**mounted, lookup=build_lookup(grid))


def tabulate(front: Tire, rear: Tire, rolling_resistance: float) -> tuple[dict[str, Any], Grid]:
    """The slow part of `build_tires`. It holds no state, so the latest results are kept."""
    return _mounted(front, rear, rolling_resistance), grid_of(front, rear)


@functools.lru_cache(maxsize=TABLES_KEPT)
def _mounted(front: Tire, rear: Tire, rolling_resistance: float) -> dict[str, Any]:
    axles = [_on_axle(front, rolling_resistance), _on_axle(rear, rolling_resistance)]
    for tire, source in [(front, "tire"), *[(rear, "rear_tire")] * (rear != front)]:
        check_can_run(tire, tire.name or source)
        for assumption in assumptions_on_a_car(tire):
            _tell_once(f"{tire.name or source}: {assumption}")
    return {
        "has_moments": front.moments or rear.moments,
        "ages": any(tire.thermal or tire.wear or tire.life_km for tire in (front, rear)),
        **{name: (*axles[0][name], *axles[1][name]) for name in axles[0]},
    }


def _on_axle(tire: Tire, rolling_resistance: float) -> dict[str, Any]:
    """For the left wheel and the right."""
    left = 1.0 if tire.side == "left" else -1.0
    mirrored = {"mirror": left, "camber_per_roll": left * tire.camber_per_roll}
    alike = {
        "camber_rad": tire.camber_rad,
        "rolling_resistance": 0.0 if tire.has_rolling_moment else rolling_resistance,
        "start_temperature_degc": tire.start_temperature_degc,
        "air_temperature_degc": tire.air_temperature_degc,
        "reference_temperature_degc": tire.reference_temperature_degc,
        "grip_loss_per_degc": tire.thermal * tire.grip_loss_per_degc,
        "degc_per_j": tire.thermal / tire.heat_capacity_j_per_degc,
        "cooling_w_per_degc": tire.cooling_w_per_degc,
        "start_wear": tire.wear,
        "wear_per_m": 0.001 / tire.life_km if tire.life_km else 0.0,
    }
    return {name: (x, -x) for name, x in mirrored.items()} | {name: (x, x) for name, x in alike.items()}


@functools.cache
def _tell_once(assumption: str) -> None:
    logging.getLogger("hil").warning(assumption)
