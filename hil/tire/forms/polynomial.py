"""Polynomials in load: hil's own numbering, and that of the published Pacejka '89 and '94 sets."""

from typing import Any

from hil.jit import Lanes, exp, kernel, maximum
from hil.tire.factors import Factors, of_curves
from hil.tire.formula import TINY, with_slope
from hil.tire.names import NAMES, struct_of
from hil.tire.settings import Tire
from hil.units import UNITS

_TERMS = [*NAMES["polynomial"], "c21", "per_n", "per_slip", "per_rad"]
Polynomials = struct_of("Polynomials", __name__, dict.fromkeys(_TERMS, float))


def _renumbered(pairs: str) -> dict[str, str]:
    return dict(pair.split(">") for pair in pairs.split())


# Published name > hil's name. c21 is the factor 1 − c·|γ| on Mz's E, by which '94 divides.
_OWN_NAMES = {
    "polynomial": {},
    "pacejka94": _renumbered("a6>a7 a7>a8 a8>a9 a9>a10 a10>a13 a13>a18 c10>c21"),
    "pacejka89": _renumbered(
        "a6>a7 a7>a8 a8>a13 a11>a14 a12>a11 a13>a12 c11>c13 c12>c11 c13>c12 c14>c16 c15>c17 c16>c14 c17>c15"
    ),
}


def polynomials(tire: Tire) -> Any:
    names = _OWN_NAMES[tire.form]
    terms = {names.get(name, name): value for name, value in tire.coefficients.items()}
    per_n = UNITS[tire.force_unit or "N"].per_base
    return Polynomials(per_n=per_n, per_slip=tire.per_slip, per_rad=tire.per_rad, **terms)


@kernel
def polynomial_factors(p: Any, load_n: Lanes, camber_rad: Lanes, _pressure_pa: Lanes) -> Factors:
    """Each D and B·C·D has a factor Fz, which is divided out."""
    z, per_load, zero = load_n * p.per_n, 1.0 / maximum(load_n, TINY), 0.0 * load_n
    g = -camber_rad * p.per_rad  # like the slip angle, positive where it adds to Fy

    e = (p.b6 * z + p.b7) * z + p.b8
    x = with_slope(
        (p.b3 * z + p.b4) * exp(-p.b5 * z) * (p.per_n * p.per_slip),
        p.b0,
        (p.b1 * z + p.b2) * p.per_n,
        e,
        -e * p.b13,
        (p.b9 * z + p.b10) / p.per_slip,
        (p.b11 * z + p.b12) * per_load,
    )
    e = (p.a6 * z + p.a7) * z + p.a8
    y = with_slope(
        # sin(2·atan(z / a4)) = 2·z·a4 / (a4² + z²)
        2.0 * p.a3 * p.a4 / (p.a4 * p.a4 + z * z + TINY) * (1.0 - p.a5 * abs(g)) * (p.per_n * p.per_rad),
        p.a0,
        (p.a1 * z + p.a2) * (1.0 - p.a15 * g * g) * p.per_n,
        e,
        -e * (p.a16 * g + p.a17),
        (p.a9 * z + p.a10 + p.a13 * g) / p.per_rad,
        (p.a11 * z + p.a12 + (p.a18 * z + p.a14) * z * g) * per_load,
    )
    e = ((p.c7 * z + p.c8) * z + p.c9) * (1.0 - p.c10 * abs(g)) / (1.0 - p.c21 * abs(g))
    mz = with_slope(
        (p.c3 * z + p.c4) * (1.0 - p.c6 * abs(g)) * exp(-p.c5 * z) * (p.per_n * p.per_rad),
        p.c0,
        (p.c1 * z + p.c2) * (1.0 - p.c18 * g * g) * p.per_n,
        e,
        -e * (p.c19 * g + p.c20),
        (p.c11 * z + p.c12 + p.c13 * g) / p.per_rad,
        (p.c14 * z + p.c15 + (p.c16 * z + p.c17) * z * g) * per_load,
    )
    return of_curves(x, y, mz, zero)
