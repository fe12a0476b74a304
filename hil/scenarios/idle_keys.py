"""Keys that do nothing, because they belong to a part that is switched off."""

from collections.abc import Callable, Iterable, Sequence
from typing import NamedTuple

from hil.plant.brake_parameters import BrakeParameters
from hil.plant.driveline_parameters import DrivelineParameters
from hil.plant.suspension_parameters import SuspensionParameters
from hil.scenarios.scenario import Scenario


class Switch(NamedTuple):
    setting: str  # that turns it on
    is_on: Callable[[Scenario], object]
    keys: Sequence[str]


def _keys(fields: Iterable[str], first: str, last: str) -> list[str]:
    names = list(fields)
    return [f"vehicle.{name}" for name in names[names.index(first) : names.index(last) + 1]]


_DRIVELINE = DrivelineParameters.model_fields
SWITCHES = (
    Switch(
        "vehicle.suspension = true",
        lambda run: run.vehicle.suspension,
        _keys(SuspensionParameters.model_fields, "unsprung_front_kg", "laden_cg_rise_m"),
    ),
    Switch(
        'vehicle.gear = "auto"',
        lambda run: run.vehicle.gear,
        _keys(_DRIVELINE, "electric", "lift_off_regeneration_share"),
    ),
    Switch(
        "vehicle.electric = false",
        lambda run: not run.vehicle.electric,
        _keys(_DRIVELINE, "gear_ratios", "max_engine_speed_rpm"),
    ),
    Switch(
        "vehicle.electric = true",
        lambda run: run.vehicle.electric,
        _keys(_DRIVELINE, "motor_ratio", "lift_off_regeneration_share"),
    ),
    Switch(
        'vehicle.hydraulics = "detailed"',
        lambda run: run.vehicle.has_detailed_hydraulics,
        _keys(BrakeParameters.model_fields, "caliper_soft_below_bar", "pedal_travel_at_100bar_m"),
    ),
    Switch("grip_variation above 0", lambda run: run.grip_variation, ["grip_variation_length_m"]),
)


def idle_keys(keys: Iterable[str], runs: Sequence[Scenario]) -> list[str]:
    """A sentence for each key whose part is off in all these runs."""
    found = []
    for key in (".".join(key.strip().lower().split(".")[:2]) for key in keys):
        if off := [each.setting for each in SWITCHES if key in each.keys and not any(map(each.is_on, runs))]:
            found.append(f"{key} has no effect, because its part is off. Set {' and '.join(off)}.")
    return list(dict.fromkeys(found))
