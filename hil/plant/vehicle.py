"""A car as its data sheet describes it. The bounds refuse a value in the wrong unit."""

from typing import Annotated, Literal

from pydantic import Field

from hil.settings import Settings

Ratio = Annotated[float, Field(ge=0.5, le=1.5)]


class Vehicle(Settings):
    mass_kg: float = Field(1500, ge=100, le=40_000)
    yaw_inertia_kgm2: float = Field(2500, ge=20, le=500_000)
    cg_to_front_m: float = Field(1.2, ge=0.2, le=6)
    cg_to_rear_m: float = Field(1.5, ge=0.2, le=6)
    cg_height_m: float = Field(0.55, ge=0, le=2.5)
    track_front_m: float = Field(1.55, ge=0.6, le=3)
    track_rear_m: float = Field(1.55, ge=0.6, le=3)
    width_m: float = Field(1.8, ge=0.6, le=3)
    length_m: float = Field(4.4, ge=1, le=15)
    steering_ratio: float = Field(16, ge=1, le=40)
    drag_area_m2: float = Field(0.65, ge=0, le=15)

    wheel_radius_m: float = Field(0.31, ge=0.1, le=1)
    wheel_radius_ratios: tuple[Ratio, Ratio, Ratio, Ratio] = (1, 1, 1, 1)  # a worn tire, a small spare
    wheel_inertia_kgm2: float = Field(1.2, ge=0.05, le=100)
    rolling_resistance: float = Field(0.012, ge=0, le=0.3)

    roll_stiffness_share_front: float | None = Field(None, ge=0, le=1)  # default: the front's share of weight
    roll: bool = False
    roll_gradient_deg_per_g: float = Field(5, ge=0.2, le=20)
    roll_frequency_hz: float = Field(1.6, ge=0.3, le=10)
    roll_damping_ratio: float = Field(0.35, ge=0.05, le=2)

    drive: Literal["front", "rear", "all"] = "front"
    drive_share_front: float = Field(0.5, ge=0, le=1)  # with all-wheel drive
    max_drive_torque_nm: float = Field(2500, ge=0, le=200_000)
    max_power_kw: float = Field(110, ge=1, le=2000)
    torque_rise_s: float = Field(0.15, ge=0, le=2)
    torque_fall_s: float = Field(0.03, ge=0, le=2)

    brake_gain_front_nm_per_bar: float = Field(24, ge=0.5, le=1000)
    brake_gain_rear_nm_per_bar: float = Field(10, ge=0, le=1000)
    pad_contact_bar: float = Field(1, ge=0, le=10)
    brake_delay_s: float = Field(0.010, ge=0, le=0.1)
    brake_bandwidth_hz: float = Field(15, ge=0.5, le=1000)
    brake_rise_bar_per_s: float = Field(800, ge=10, le=1e6)
    brake_fall_bar_per_s: float = Field(800, ge=10, le=1e6)

    valve_delay_s: float = Field(0.003, ge=0, le=0.1)
    valve_lag_s: float = Field(0.003, ge=0, le=0.1)
    inlet_flow_sqrt_bar_per_s: float = Field(100, ge=5, le=500)
    outlet_flow_sqrt_bar_per_s: float = Field(120, ge=5, le=500)
    caliper_front_cm3_per_100bar: float = Field(2, ge=0.2, le=50)
    caliper_rear_cm3_per_100bar: float = Field(1, ge=0.2, le=50)
    accumulator_cm3: float = Field(3, ge=0.2, le=100)
    pump_cm3_per_s: float = Field(4, ge=0, le=200)

    @property
    def wheelbase_m(self) -> float:
        return self.cg_to_front_m + self.cg_to_rear_m
