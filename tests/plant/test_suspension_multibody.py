"""The same car as a general multibody system, derived by Kane's method with no small angles.

It is pushed by the plant's own tire forces in the road's plane, and finds its wheel loads by itself.
"""

import functools

import numpy as np
import pytest
from open_loop import FRICTIONLESS, Car
from scipy.integrate import solve_ivp

sympy = pytest.importorskip("sympy")
mechanics = pytest.importorskip("sympy.physics.mechanics")

G, MASS_KG, YAW_KGM2, ROLL_KGM2, PITCH_KGM2, RADIUS_M = 9.81, 1500, 2500, 480, 1900, 0.31
X_M, Y_M = np.array([1.2, 1.2, -1.5, -1.5]), np.array([0.775, -0.775, 0.775, -0.775])
UNSPRUNG_KG, SPRING, DAMPER = (np.repeat(pair, 2) for pair in ((45, 38), (30e3, 27e3), (2200, 1900)))
BAR_NM_PER_RAD, CENTRE_M, LEAD_DEG = (np.repeat(pair, 2) for pair in ((25e3, 9e3), (0.06, 0.12), (4, -10)))
TIRE, TIRE_DAMPER, STOP, BUMP_M, REBOUND_M = 220e3, 200, 150e3, 0.06, 0.08
CAR = FRICTIONLESS | {
    "suspension": True,
    "roll_inertia_kgm2": ROLL_KGM2,
    "pitch_inertia_kgm2": PITCH_KGM2,
    **{"tire_spring_n_per_m": TIRE, "tire_damper_ns_per_m": TIRE_DAMPER, "bump_stop_n_per_m": STOP},
    **{"bump_travel_m": BUMP_M, "rebound_travel_m": REBOUND_M, "anti_dive_deg": 4, "anti_lift_deg": 10},
    **{"roll_steer_front": 0, "roll_steer_rear": 0, "steering_ratio": 1},
    **{
        key.format(axle): float(values[wheel])
        for axle, wheel in (("front", 0), ("rear", 2))
        for key, values in {
            "unsprung_{}_kg": UNSPRUNG_KG,
            "spring_{}_n_per_m": SPRING,
            "damper_{}_ns_per_m": DAMPER,
            "anti_roll_bar_{}_nm_per_rad": BAR_NM_PER_RAD,
            "roll_centre_{}_m": CENTRE_M,
        }.items()
    },
}
SPRUNG_KG = MASS_KG - UNSPRUNG_KG.sum()
SPRUNG_X_M = -(UNSPRUNG_KG @ X_M) / SPRUNG_KG
RESTING_N = MASS_KG * G / 2 * np.abs(X_M[::-1]) / 2.7


@functools.cache
def derived():
    """Coordinates: the sprung mass's height, pitch, roll and four travels. Speeds are in the body's axes."""
    q, u = mechanics.dynamicsymbols("q:7"), mechanics.dynamicsymbols("u:10")
    (height, pitch, roll, *travels), sprung_height = q, sympy.Symbol("h")
    fx, fy, fz, struts = (sympy.symbols(f"{name}:4") for name in ("fx", "fy", "fz", "strut"))
    world = mechanics.ReferenceFrame("N")
    level = world.orientnew("L", "Axis", (sympy.Symbol("heading"), world.z))
    frame = level.orientnew("P", "Axis", (pitch, level.y))
    frame = frame.orientnew("B", "Axis", (roll, frame.x))
    velocity, spin = (sum(a * b for a, b in zip(part, frame, strict=True)) for part in (u[:3], u[3:6]))
    frame.set_ang_vel(world, spin)
    centre = mechanics.Point("G")
    centre.set_vel(world, velocity)
    yaw_rate = (u[4] * sympy.sin(roll) + u[5] * sympy.cos(roll)) / sympy.cos(pitch)
    pitch_rate, roll_rate = (
        u[4] * sympy.cos(roll) - u[5] * sympy.sin(roll),
        u[3] + yaw_rate * sympy.sin(pitch),
    )
    rates = [velocity.dot(level.z), pitch_rate, roll_rate, *u[6:]]

    def point(offset, sliding):
        found = centre.locatenew("p", offset)
        found.set_vel(world, velocity + spin.cross(offset) + sliding)
        return found

    yaw_kgm2 = YAW_KGM2 - UNSPRUNG_KG @ (X_M**2 + Y_M**2) - SPRUNG_KG * SPRUNG_X_M**2
    inertia = mechanics.inertia(frame, ROLL_KGM2, PITCH_KGM2, yaw_kgm2)
    bodies = [mechanics.RigidBody("body", centre, frame, SPRUNG_KG, (inertia, centre))]
    loads, gaps, gap_rates = [(centre, -SPRUNG_KG * G * level.z)], [], []
    down = frame.y.cross(frame.y.cross(level.z)) / sympy.sqrt(1 - frame.y.dot(level.z) ** 2)
    for i, travel in enumerate(travels):
        mount = (X_M[i] - SPRUNG_X_M) * frame.x + Y_M[i] * frame.y + (RADIUS_M - sprung_height) * frame.z
        hub = point(mount + travel * frame.z, u[6 + i] * frame.z)
        # Travel moves the lowest point of the disc sideways. It also turns the carrier about the axle.
        path = CENTRE_M[i] / Y_M[i] * frame.y + frame.z
        turning = np.tan(np.radians(LEAD_DEG[i])) * frame.y.cross(-down)
        bottom = point(mount + travel * path + RADIUS_M * down, u[6 + i] * (path + turning))
        gaps.append(height + bottom.pos_from(centre).dot(level.z))
        gap_rates.append(bottom.vel(world).dot(level.z))
        force = fx[i] * level.x + fy[i] * level.y + fz[i] * level.z
        bodies.append(mechanics.Particle("wheel", hub, UNSPRUNG_KG[i]))
        loads += [
            (bottom, force),
            (frame, (-gaps[i] * level.z).cross(force)),
        ]  # it acts on the road's surface
        loads += [(hub, -struts[i] * frame.z - UNSPRUNG_KG[i] * G * level.z)]
        loads += [(point(mount, 0 * frame.z), struts[i] * frame.z)]
    kane = mechanics.KanesMethod(world, q, u, [a.diff() - b for a, b in zip(q, rates, strict=True)])
    kane.kanes_equations(bodies, loads)

    plain = dict(zip([*q, *u], state := sympy.symbols("y:17"), strict=True))

    def compiled(arguments, *results):
        return sympy.lambdify(arguments, [sympy.Matrix(each).xreplace(plain) for each in results], cse=True)

    return (
        compiled([state, sprung_height], gaps, gap_rates, [yaw_rate]),
        compiled([state, sprung_height, fx, fy, fz, struts], rates, kane.mass_matrix, kane.forcing),
    )


def multibody(cg_height_m, speed_mps, time_s, x_n, y_n):
    geometry, equations = derived()
    sprung_height_m = (MASS_KG * cg_height_m - UNSPRUNG_KG.sum() * RADIUS_M) / SPRUNG_KG

    def loads_n(state):
        gaps_m, rates_mps, _ = geometry(state, sprung_height_m)
        spring_n = RESTING_N - TIRE * gaps_m[:, 0]
        return np.maximum(spring_n - TIRE_DAMPER * rates_mps[:, 0], 0) * (spring_n > 0)

    def slope(now_s, state):
        travel_m, row = state[3:7], min(int(now_s * 1000), len(x_n) - 1)
        struts_n = RESTING_N - UNSPRUNG_KG * G + SPRING * travel_m + DAMPER * state[13:]
        struts_n += BAR_NM_PER_RAD * (travel_m - travel_m[[1, 0, 3, 2]]) / (2 * Y_M) ** 2
        struts_n += STOP * (travel_m - np.clip(travel_m, -REBOUND_M, BUMP_M))
        rates, mass, forcing = equations(state, sprung_height_m, x_n[row], y_n[row], loads_n(state), struts_n)
        return np.vstack([rates, np.linalg.solve(mass, forcing)])[:, 0]

    start = np.zeros(17)
    start[[0, 7]] = sprung_height_m, speed_mps
    states = solve_ivp(slope, (0, time_s[-1]), start, "RK23", time_s, max_step=0.004, rtol=1, atol=1).y.T
    return {
        "pitch_rad": states[:, 1],
        "roll_rad": states[:, 2],
        "travel_m": states[:, 3:7],
        "load_n": np.array([loads_n(state) for state in states]),
        "yaw_rate_radps": np.array([geometry(state, sprung_height_m)[2].item() for state in states]),
    }


@pytest.mark.parametrize(
    ("cg_height_m", "steer_rad", "brakes_nm", "duration_s", "least_roll_deg", "channels"),
    [
        (0.55, 0, (1400, 1400, 450, 450), 1.2, 0, "pitch_rad travel_m load_n"),
        (0.55, 0.05, (700, 700, 200, 200), 1.2, 2, "pitch_rad roll_rad travel_m load_n yaw_rate_radps"),
        (1.0, 0.15, (0, 0, 10, 10), 0.6, 15, "roll_rad travel_m load_n yaw_rate_radps"),
    ],
    ids=["braking", "braking in a turn", "tipping up"],
)
def test_the_body_moves_as_a_multibody_system_does(
    cg_height_m, steer_rad, brakes_nm, duration_s, least_roll_deg, channels
):
    run = Car(25, vehicle=CAR | {"cg_height_m": cg_height_m}).drive(
        duration_s, steering_wheel_rad=steer_rad, brake_torque_nm=brakes_nm
    )
    forces_n = (run.fx_n + 1j * run.fy_n) * np.exp(1j * steer_rad * np.array([1, 1, 0, 0]))
    theirs = multibody(cg_height_m, 25, run.time_s[9::10], forces_n.real, forces_n.imag)
    assert least_roll_deg <= np.degrees(run.roll_rad.max()) < 30
    for name in channels.split():
        errors = getattr(run, name)[9::10] - theirs[name]
        assert np.abs(errors).max() < 0.02 * np.abs(theirs[name]).max(), name
