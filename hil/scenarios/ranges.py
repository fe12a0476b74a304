"""A run proves nothing once it has left the range of a sensor's signal, or of the model."""

import math
from collections.abc import Iterator

import numpy as np

from hil.plant.suspension import MAX_TILT_RAD
from hil.quantities import TICK_S, Role, each_wheel
from hil.scenarios.build import Setup
from hil.scenarios.scenario import Scenario
from hil.verdicts.metrics.handling import two_wheel_lift_m
from hil.verdicts.metrics.registry import channels_for

BRIEF_S = 0.05  # so short a time beyond a range changes no result
MOST_BANK_SHARE = 0.5  # of the grip
_TORQUES = ("torque_request_nm", "drive_torque_nm")  # a pedal ends at its stop, and that misleads nobody


def beyond_range(setup: Setup, faulty: set[str]) -> Iterator[str]:
    tipped_s = setup.sim.tipped_ticks * TICK_S
    if setup.sim.plant.suspension.is_overturned and not _fails_by_tip_up(setup):
        yield (
            f"The car tipped over by {math.degrees(MAX_TILT_RAD):.0f}°, where the model's range ends. "
            "Check cg_height_m, the tracks and the road's heights."
        )
    elif tipped_s > BRIEF_S and not setup.scenario.vehicle.suspension and not _judges_lift(setup.scenario):
        yield (
            f"One side or axle of the car was in the air for {tipped_s:.2g} s. The model cannot tip over, "
            "so that is beyond its range. Check cg_height_m and the tracks, or set vehicle.suspension = true."
        )
    if setup.sim.has_ecu:
        yield from _saturations(setup, faulty)


def too_banked(setup: Setup) -> str:
    """The limits of the criteria assume that the tires have most of their grip left for the manoeuvre."""
    scenario = setup.scenario
    if not (scenario.bank_percent or scenario.road_profile) or all(c.validity for c in scenario.criteria):
        return ""
    rises_m = [np.abs(hills.samples.array[1::2]).max() for hills in setup.sim.plant.road.hills]
    bank = abs(scenario.bank_percent) / 100 + sum(rises_m) / scenario.vehicle.track_front_m
    share = bank / min([scenario.road.peak_mu, *(patch.road.peak_mu for patch in scenario.patches)])
    return (
        f"The road's bank takes {share:.0%} of the grip, so the ECU may not be at fault. Use less bank."
        * bool(share > MOST_BANK_SHARE)
    )


def _fails_by_tip_up(setup: Setup) -> bool:
    """Then the run had its result before it left the range."""
    lift_m = two_wheel_lift_m(setup.sim.signals.suspension.lift_m)
    limits = (each for each in setup.scenario.criteria if each.metric == "two_wheel_lift_m")
    return any(isinstance(each.max, float) and lift_m > each.max and not each.only_if for each in limits)


def _judges_lift(scenario: Scenario) -> bool:
    """With a criterion on the four wheel loads alone, a lift is the test's result."""
    loads = set(each_wheel("load_{}_n"))
    return any(set(channels_for([limit.metric])) == loads for limit in scenario.criteria)


def _saturations(setup: Setup, faulty: set[str]) -> Iterator[str]:
    """A sensor with an injected fault may read anything."""
    layout, counts = setup.layout, setup.sim.port.misfits.array
    for number in counts[: len(layout.bindings)].nonzero()[0]:
        quantity, name = layout.bindings[number].quantity, layout.bindings[number].name
        message = layout.bindings[number].message.name
        is_faulty = faulty & {quantity.name, name.lower()}
        if quantity.role == Role.SENSOR and quantity.field not in _TORQUES and not is_faulty:
            saturated_s = counts[number] * layout.messages[layout.message_index(message)].period_ms / 1000
            if saturated_s > BRIEF_S:
                yield (
                    f"{name} was at the end of its range for {saturated_s:.2g} s, so the ECU did not see the "
                    f"true {quantity.name}. Check its unit and gain in the map, or keep to its range."
                )
