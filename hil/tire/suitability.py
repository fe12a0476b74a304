"""Whether a tire can be right for a car."""

import functools

import numpy as np

from hil.errors import InputError
from hil.tire.model import rolling_of
from hil.tire.settings import Tire
from hil.tire.steady import rolling_nm
from hil.units import KPH, UNITS

LOAD_RATIOS = (1 / 5, 4)  # a wheel's static load over the tire's; beyond them the curves mean nothing
MOST_RADIUS_RATIO = 1.4
MOST_ROLLING_RESISTANCE, USUAL_KPH = 0.06, 100.0  # above that speed, the limit grows in proportion
_STIFFEST_PER_NOMINAL = 1.25  # a4, the load at which the cornering stiffness peaks, as on the default tire


def check_suits(tire: Tire, key: str, load_n: float, radius_m: float, speed_kph: float) -> None:
    """For a wheel with that static load and radius. `key` is the tire's in the scenario."""
    faults = [_load_fault(tire, load_n), _radius_fault(tire, radius_m)]
    if not any(faults) and tire.has_rolling_moment:
        faults = [_rolling_fault(tire, load_n, radius_m, max(abs(speed_kph), USUAL_KPH / 2))]
    if any(faults):
        raise InputError(
            f"{tire.name or key} does not suit this vehicle: {'; '.join(filter(None, faults))}. "
            "Correct that, or name a --vehicle and a --tire that fit."
        )


def _load_fault(tire: Tire, load_n: float) -> str:
    least_n, most_n, key = min(tire.loads_n), max(tire.loads_n), "load_n"
    if tire.form == "tir":
        least_n, most_n, key = tire.nominal_load_n, tire.nominal_load_n, "FNOMIN"
        key += " times LFZO" * (tire.coefficients.get("LFZO", 1) != 1)
    elif tire.load_n is None:  # then only a polynomial has a size, and only an upper one
        stiffest_n = abs(tire.coefficients.get("a4", np.inf)) / UNITS[tire.force_unit or "N"].per_base
        least_n, most_n, key = 0.0, stiffest_n / _STIFFEST_PER_NOMINAL, "judging by a4"
    if LOAD_RATIOS[0] * least_n < load_n < LOAD_RATIOS[1] * most_n:
        return ""
    made_for_n = least_n if load_n < least_n else most_n
    return f"it is made for a load of {made_for_n:,.0f} N ({key}), and a wheel carries {load_n:,.0f} N"


def _radius_fault(tire: Tire, radius_m: float) -> str:
    own_m = tire.coefficients.get("UNLOADED_RADIUS") or radius_m
    if 1 / MOST_RADIUS_RATIO < own_m / radius_m < MOST_RADIUS_RATIO:
        return ""
    return f"its radius is {own_m:.3g} m (UNLOADED_RADIUS), and wheel_radius_m is {radius_m:.3g}"


@functools.lru_cache(64)
def _rolling_fault(tire: Tire, load_n: float, radius_m: float, speed_kph: float) -> str:
    loads_n, fx_n = np.full(3, load_n), load_n * np.array([-0.5, 0, 0.5])
    with np.errstate(all="ignore"):
        terms = rolling_of(tire, loads_n, tire.camber_rad, np.asarray(tire.pressure_pa))
        shares = rolling_nm(terms, loads_n, fx_n, np.full(3, speed_kph * KPH)) / (load_n * radius_m)
    share = shares[np.abs(shares).argmax()]
    if abs(share) <= MOST_ROLLING_RESISTANCE * max(speed_kph / USUAL_KPH, 1):
        return ""
    return (
        f"its rolling resistance at {speed_kph:g} km/h is {share:.2g} times the load, where about 0.01 "
        "is usual (QSY1 to QSY8, LMY and LONGVL)"
    )
