"""The parameters of a car's brakes."""

from typing import Annotated, Literal, Self

from pydantic import Field, model_validator

from hil.settings import AnyCase, Settings

MOST_FLOW_SQRT_BAR_PER_S = 500  # beyond it, an inlet and an outlet together overshoot within a step
WARM_DEGC, VERY_COLD_DEGC, VERY_COLD_SLOWING = 20, -40, 3


class BrakeParameters(Settings):
    """Those of the detailed model are ratios or times where they can be, so that they fit any size of car."""

    brake_gain_front_nm_per_bar: float = Field(24, ge=0.5, le=5000)
    brake_gain_rear_nm_per_bar: float = Field(10, ge=0, le=5000)
    pad_contact_bar: float = Field(1, ge=0, le=10)
    brake_delay_s: float = Field(0.010, ge=0, le=0.1)
    brake_bandwidth_hz: float = Field(15, ge=0.5, le=1000)
    brake_rise_bar_per_s: float = Field(800, ge=10, le=1e6)
    brake_fall_bar_per_s: float = Field(800, ge=10, le=1e6)
    fluid_temperature_degc: float = Field(WARM_DEGC, ge=-50, le=200)

    valve_delay_s: float = Field(0.003, ge=0, le=0.1)
    valve_lag_s: float = Field(0.003, ge=0, le=0.1)
    inlet_flow_sqrt_bar_per_s: float = Field(100, ge=5, le=MOST_FLOW_SQRT_BAR_PER_S)
    outlet_flow_sqrt_bar_per_s: float = Field(120, ge=5, le=MOST_FLOW_SQRT_BAR_PER_S)
    caliper_front_cm3_per_100bar: float = Field(2, ge=0.2, le=50)
    caliper_rear_cm3_per_100bar: float = Field(1, ge=0.2, le=50)
    accumulator_cm3: float = Field(3, ge=0.2, le=100)
    pump_cm3_per_s: float = Field(4, ge=0, le=200)

    hydraulics: Annotated[Literal["simple", "detailed"], AnyCase] = "simple"
    caliper_soft_below_bar: float = Field(10, ge=0, le=50)
    caliper_soft_ratio: float = Field(3, ge=1, le=10)  # of the fluid that a bar takes there, to that above
    pad_hysteresis_ratio: float = Field(0.05, ge=0, le=0.3)
    valve_shortest_pulse_s: float = Field(0.001, ge=0, le=0.02)
    rear_inlet_flow_ratio: float = Field(0.8, ge=0.2, le=3)  # to the front's
    rear_outlet_flow_ratio: float = Field(1.2, ge=0.2, le=3)
    pump_speed_hz: float = Field(50, ge=10, le=150)
    pump_pulsation_ratio: float = Field(1, ge=0, le=1)  # 0 is an even flow, 1 a bare piston's
    pedal_damping_s: float = Field(0.015, ge=0, le=0.1)
    pedal_travel_at_100bar_m: float = Field(0.06, ge=0.005, le=0.25)

    @property
    def has_detailed_hydraulics(self) -> bool:
        return self.hydraulics == "detailed"

    @property
    def fluidity(self) -> float:
        """The share of each flow that is left in the cold. Viscosity rises ever faster as it gets colder."""
        coldness = max(WARM_DEGC - self.fluid_temperature_degc, 0) / (WARM_DEGC - VERY_COLD_DEGC)
        return 1 / (1 + (VERY_COLD_SLOWING - 1) * coldness**3)

    @property
    def soft_bar(self) -> float:
        """The further fluid that a soft caliper takes, as the pressure that it would give in a stiff one."""
        return (self.caliper_soft_ratio - 1) * self.caliper_soft_below_bar * self.has_detailed_hydraulics

    def flows_sqrt_bar_per_s(self, valve: Literal["inlet", "outlet"]) -> tuple[float, float]:
        """Of that valve at the front and at the rear, at the fluid's temperature."""
        front = getattr(self, f"{valve}_flow_sqrt_bar_per_s") * self.fluidity
        ratio = getattr(self, f"rear_{valve}_flow_ratio") if self.has_detailed_hydraulics else 1
        return front, front * ratio

    @model_validator(mode="after")
    def _rear_flows_are_plausible(self) -> Self:
        for valve in ("inlet", "outlet"):
            if (rear := self.flows_sqrt_bar_per_s(valve)[1]) > MOST_FLOW_SQRT_BAR_PER_S:
                raise ValueError(
                    f"{valve}_flow_sqrt_bar_per_s times rear_{valve}_flow_ratio is {rear:g}, and no valve "
                    f"passes more than {MOST_FLOW_SQRT_BAR_PER_S}. Lower one of the two"
                )
        return self
