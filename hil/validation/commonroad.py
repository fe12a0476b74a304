"""The 29-state multi-body model of commonroad-vehicle-models (TU Munich, BSD-3), and its cars as ours."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
from scipy.integrate import odeint
from vehiclemodels.init_mb import init_mb
from vehiclemodels.vehicle_dynamics_mb import vehicle_dynamics_mb
from vehiclemodels.vehicle_parameters import setup_vehicle_parameters

from hil.plant.vehicle import Vehicle
from hil.tire.tire import Tire
from hil.units import GRAVITY_MPS2
from hil.validation.open_loop import Array, proportional_tire

# In its state. Its z points down, its y to the right, and its pitch is positive with the nose up.
_YAW_RATE, _ROLL, _PITCH, _SINK = 5, 6, 8, 11
_AXLE_ROLLS, _AXLE_SINKS = [13, 18], [16, 21]


class StepResponse(NamedTuple):
    yaw_rate_degps: Array
    roll_deg: Array
    pitch_deg: Array
    load_n: Array  # a column for each wheel


def multibody_car(number: int) -> Any:
    car = setup_vehicle_parameters(number)
    car.tire.p_vx1 = 0  # that model puts this shift inside the sine
    return car


def multibody_response(
    car: Any, speed_mps: float, inputs: Callable[[float], list[float]], time_s: Array
) -> StepResponse:
    """`inputs` gives the rate of steering and the acceleration. The result is mirrored into our axes."""
    start = np.array(init_mb([0, 0, 0, speed_mps, 0, 0, 0], car))
    front_m, rear_m = start[_AXLE_SINKS]  # its own start leaves the body above its place of rest
    start[_PITCH] = (rear_m - front_m) / (car.a + car.b)
    start[_SINK] = front_m + car.a * start[_PITCH]
    states = odeint(
        lambda state, now_s: vehicle_dynamics_mb(state.tolist(), inputs(now_s), car),
        start,
        time_s,
        rtol=1e-5,
        atol=1e-6,
        mxstep=5000,
    )
    rolls_rad, sinks_m = (states[:, np.repeat(columns, 2)] for columns in (_AXLE_ROLLS, _AXLE_SINKS))
    y_m = np.array([car.T_f, -car.T_f, car.T_r, -car.T_r]) / 2
    return StepResponse(
        np.degrees(states[:, _YAW_RATE]),
        np.degrees(-states[:, _ROLL]),
        np.degrees(start[_PITCH] - states[:, _PITCH]),
        car.K_zt * (sinks_m + car.R_w * (np.cos(rolls_rad) - 1) + y_m * np.sin(rolls_rad)),
    )


def _axles_kg(car: Any) -> Array:
    return car.m_s * np.array([car.b, car.a]) / (car.a + car.b) + [car.m_uf, car.m_ur]


def as_vehicle(car: Any, suspension: bool) -> Vehicle:
    """That model balances the side forces about the sprung mass's centre, so ours is put there."""
    sunk_m = car.m * GRAVITY_MPS2 / (4 * car.K_zt)  # its heights are for tires without load
    hub_m, unsprung_kg = car.R_w - sunk_m, np.array([car.m_uf, car.m_ur])
    # Its axles pass their own side force straight to the tires, as a roll centre at the hub does.
    centres_m = [car.h_raf, car.h_rar] + unsprung_kg / _axles_kg(car) * hub_m
    return Vehicle(
        mass_kg=car.m,
        yaw_inertia_kgm2=car.I_z,
        cg_to_front_m=car.a,
        cg_to_rear_m=car.b,
        cg_height_m=(car.m_s * (car.h_s - sunk_m) + unsprung_kg.sum() * hub_m) / car.m,
        track_front_m=car.T_f,
        track_rear_m=car.T_r,
        wheel_radius_m=car.R_w,
        wheel_inertia_kgm2=car.I_y_w,
        steering_ratio=1,
        drag_area_m2=0,
        rolling_resistance=0,
        suspension=suspension,
        unsprung_front_kg=car.m_uf / 2,
        unsprung_rear_kg=car.m_ur / 2,
        roll_inertia_kgm2=car.I_Phi_s,
        pitch_inertia_kgm2=car.I_y_s,
        spring_front_n_per_m=car.K_sf,
        spring_rear_n_per_m=car.K_sr,
        damper_front_ns_per_m=car.K_sdf,
        damper_rear_ns_per_m=car.K_sdr,
        anti_roll_bar_front_nm_per_rad=-car.K_tsf,
        anti_roll_bar_rear_nm_per_rad=-car.K_tsr,
        tire_spring_n_per_m=car.K_zt,
        tire_damper_ns_per_m=0,
        roll_centre_front_m=centres_m[0],
        roll_centre_rear_m=centres_m[1],
        # It has no stops, and none of these.
        bump_travel_m=0.5,
        rebound_travel_m=0.5,
        anti_dive_deg=0,
        anti_lift_deg=0,
        anti_squat_deg=0,
        roll_steer_front=0,
        roll_steer_rear=0,
    )


def as_tires(car: Any) -> tuple[Tire, Tire]:
    """Each axle has the stiffness that it has in that model, at the load that it carries there."""
    tire, tracks_m = car.tire, np.array([car.T_f, car.T_r])
    load_ratios = _axles_kg(car) / (car.m * np.array([car.b, car.a]) / (car.a + car.b))
    # Its camber follows the travel, which takes this share of the roll. The tires take the rest.
    springs = np.array([car.K_sf, car.K_sr]) * tracks_m**2 / 2 - [car.K_tsf, car.K_tsr]
    travel_shares = 1 / (1 + springs / (car.K_zt * tracks_m**2 / 2))
    cambers = 1 + np.array([car.D_f, car.D_r]) * tracks_m / 2 * travel_shares
    # Unlike a real tire, its tire pushes away from the side to which it leans. So do these.
    along = {"b0": tire.p_cx1, "b1": 0, "b2": tire.p_dx1, "b4": tire.p_kx1, "b8": tire.p_ex1}
    across = {"a0": tire.p_cy1, "a1": 0, "a5": 0, "a8": tire.p_ey1, "a13": -tire.p_hy3, "a15": tire.p_dy3}
    front, rear = (
        proportional_tire(
            -tire.p_ky1 * ratio,
            a2=tire.p_dy1 * ratio,
            a14=tire.p_vy3 * ratio,
            camber_per_roll=camber,
            relaxation_x_m=0.02,  # it has none, and this is our least
            relaxation_y_m=0.02,
            **along,
            **across,
        )
        for ratio, camber in zip(load_ratios, cambers, strict=True)
    )
    return front, rear
