"""Whether a tire can run on a car, and what the bench has to assume about it."""

from collections.abc import Iterator

import numpy as np

from hil.errors import InputError
from hil.tire.forms.tir import has_weights
from hil.tire.formula import Curve, pure
from hil.tire.model import USUAL_RELAXATION_M, factors_of, model_of, nominal_factors, own_relaxation_m
from hil.tire.names import TIR_DEFAULTS, TIR_SECTIONS
from hil.tire.settings import Tire

MU_RANGE = (0.03, 5.0)
BC_RANGE = (1.0, 500.0)  # the slope at the origin over the peak
_KEYS = {
    "tir": ("PCX1, PDX1 and PKX1", "PCY1, PDY1 and PKY1"),
    "constants": ("fx_b, fx_c and fx_d or fx_mu", "fy_b, fy_c and fy_d or fy_mu"),
    "polynomial": ("b0, b2 and b4", "a0, a2 and a3"),
}
_KEYS["table"] = _KEYS["constants"]
_ONLY_IN_MF6 = ("PP", "PKY4", "PKY5", "PKY6", "PKY7", "PEY5")


def check_can_run(tire: Tire, source: object) -> None:
    with np.errstate(all="ignore"):
        factors = nominal_factors(tire, 0.0)
        faults = _fault(factors.x, "Fx", "brake"), _fault(factors.y, "Fy", "corner")
    for fault, keys in zip(faults, _KEYS.get(tire.form, _KEYS["polynomial"]), strict=True):
        if fault:
            raise InputError(
                f"{source}: {fault} at {tire.nominal_load_n:.0f} N. Check {keys}, and the units."
            )


def _fault(curve: Curve, force: str, job: str) -> str | None:
    mu, bc = curve.mu, curve.b * curve.c
    if mu * bc == 0:
        return f"the tire cannot {job}, as it has no {force}"
    if bc < 0:
        return f"{force} has the wrong sign, and would add to the sliding"
    if not MU_RANGE[0] <= mu <= MU_RANGE[1]:
        return f"the peak of {force} is an implausible {mu:.3g} times the load"
    if not BC_RANGE[0] <= bc <= BC_RANGE[1]:
        return f"the slope of {force} is an implausible {bc:.3g} times its peak"
    backwards, rolling, forwards = pure(curve, np.array([-1.0, 0.0, 1.0]))
    if not abs(rolling) < mu / 2:
        return f"the shifts give over half the peak of {force} without any slip"
    if not (-backwards > mu / 20 and forwards > mu / 20):
        return f"a sliding tire keeps under 5% of the peak of {force}"
    return None


def assumptions(tire: Tire) -> Iterator[str]:
    """What a .tir file leaves open for its steady forces."""
    if tire.form != "tir":
        return
    given, is_mf6 = tire.coefficients, tire.coefficients["FITTYP"] > 60
    names = TIR_SECTIONS["LONGITUDINAL_COEFFICIENTS"] + TIR_SECTIONS["LATERAL_COEFFICIENTS"]
    unused = ("R", "PT", *(("PHY3",) if is_mf6 else _ONLY_IN_MF6))
    if absent := [name for name in names if name not in given and not name.startswith(unused)]:
        values = ", ".join(f"{name} = {TIR_DEFAULTS.get(name, 0):g}" for name in absent)
        yield f"Absent coefficients take the standard's values: {values}."
    if not has_weights(model_of(tire).coefficients):
        yield "The tire has no complete combined-slip terms, so the general rule combines its slips."
    if given.get("LMUV"):
        yield "LMUV is not applied: friction does not depend on speed here."


def assumptions_on_a_car(tire: Tire) -> Iterator[str]:
    yield from assumptions(tire)
    if tire.form != "tir":
        return
    load_n, camber_rad = np.array([tire.nominal_load_n]), np.array([tire.camber_rad])
    lengths = own_relaxation_m(tire, factors_of(tire, load_n, camber_rad), load_n, camber_rad)
    for axis, length, usual in zip("xy", lengths, USUAL_RELAXATION_M, strict=True):
        if length is None:
            yield f"The tire gives no relaxation length in {axis}, so relaxation_{axis}_m is {usual}."
