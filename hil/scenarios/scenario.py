"""A scenario: the car, the road, what the driver does, what goes wrong, and what counts as a pass."""

import itertools
from collections.abc import Mapping
from pathlib import Path
from typing import Annotated, Any, Literal, Self

from pydantic import AfterValidator, BeforeValidator, Field, StrictBool, field_validator, model_validator

from hil.bus.signal_map import Names
from hil.channels import MAX_FURTHER_CHANNELS, is_signal, known_channel
from hil.plant.road import HEIGHT_KEYS, RoadSettings
from hil.plant.sensors import SensorSettings
from hil.plant.vehicle import Vehicle
from hil.recording.folder import folder_name
from hil.scenarios.drive_quantities import ColumnChoice, by_quantity
from hil.scenarios.log_settings import LogSettings
from hil.scenarios.robot import Robot
from hil.settings import Settings, Value, dotted
from hil.sim.conditions import MAX_DURATION_S, ConditionText, Time
from hil.sim.course import Course
from hil.sim.faults import Fault
from hil.tire.tire import Tire
from hil.units import KPH
from hil.verdicts.criteria import Limit, MetricName
from hil.verdicts.expectations import Expectation
from hil.verdicts.judge import Judging
from hil.verdicts.log_comparison import ComparisonSettings
from hil.verdicts.monitors.checks import MonitorName

IGNITION = "ignition"
MAX_ITEMS = 256  # faults, criteria, runs

# The inputs that a scenario or a replay file can script: the channel, and the range of the value.
SCRIPTED = {
    "steering_wheel_deg": ("steering_wheel_rad", -1080, 1080),
    "master_pressure_bar": ("master_pressure_bar", 0, 250),
    "drive_torque_nm": ("torque_request_nm", -200_000, 200_000),
    **{f"brake_torque_{w}_nm": (f"brake_torque_{w}_nm", 0, 1_000_000) for w in ("fl", "fr", "rl", "rr")},
}


def _in_time_order(points: tuple[tuple[float, Any], ...]) -> tuple[tuple[float, Any], ...]:
    if any(later[0] < earlier[0] for earlier, later in itertools.pairwise(points)):
        raise ValueError("its times go backwards. Write it as [[time_s, value], ...] in order of time")
    return points


Profile = Annotated[
    tuple[tuple[float, float], ...],
    BeforeValidator(lambda given: [(0, given)] if isinstance(given, int | float) else given),
    AfterValidator(_in_time_order),
]
Stimulus = Annotated[
    tuple[tuple[float, Value], ...],
    BeforeValidator(lambda given: given if isinstance(given, list | tuple) else [(0, given)]),
    Field(min_length=1),
    AfterValidator(_in_time_order),
]


class DriverSettings(Settings):
    steering_wheel_deg: Profile = ()
    master_pressure_bar: Profile = ()
    drive_torque_nm: Profile = ()
    brake_torque_fl_nm: Profile = ()
    brake_torque_fr_nm: Profile = ()
    brake_torque_rl_nm: Profile = ()
    brake_torque_rr_nm: Profile = ()

    hold_speed_until_s: Time = 0
    speed_kph: Profile = ()  # the speed to hold, if not the scenario's
    robot: Robot | None = None
    course: Course | None = None
    follow_until_s: Time = MAX_DURATION_S
    reaction_s: float = Field(0.25, ge=0, le=2)

    @field_validator(*SCRIPTED)
    @classmethod
    def _is_in_range(cls, points: Profile, info: Any) -> Profile:
        _, low, high = SCRIPTED[info.field_name]
        if not all(low <= value <= high for _, value in points):
            raise ValueError(f"its values must be from {low} to {high}")
        return points

    @model_validator(mode="after")
    def _has_one_pair_of_hands(self) -> Self:
        if sum(map(bool, (self.steering_wheel_deg, self.robot, self.course))) > 1:
            raise ValueError("give only one of steering_wheel_deg, robot and course")
        return self


class Variant(Settings):
    name: str
    set: dict[str, Any] = Field(default_factory=dict)


class Scenario(RoadSettings):
    format_version: Literal[1] = 1
    name: str
    title: str = ""
    seed: int = Field(0, ge=0, lt=2**63)

    speed_kph: float = Field(100, ge=-100, le=360)
    drive_off: bool = False  # reach speed_kph from rest first
    duration_s: float | None = Field(None, gt=0, le=MAX_DURATION_S)  # default: as long as the inputs, or 10 s
    least_duration_s: Time | None = None  # for a run to count. Default: duration_s, before any change to it
    end_when: ConditionText | None = None
    end_after_s: Time = 0.2
    driver: DriverSettings = Field(default_factory=DriverSettings)
    inputs: Path | None = None
    inputs_from_s: Time = 0  # after the start of a logged drive
    follow_log_speed: bool | None = None  # by default, if the run takes its speed from the log
    columns: Annotated[dict[str, ColumnChoice], BeforeValidator(by_quantity)] = Field(default_factory=dict)
    log: LogSettings | None = None  # if the inputs are a bus log
    manual: bool = False  # the user drives it from the live view, so doing that overrides nothing
    hand_inputs: Path | None = None  # what the user did there, to repeat
    scripted: bool = False  # those are a test script's actions, which override nothing
    open_loop: bool = False  # no controller, unless the user names one
    faults: tuple[Fault, ...] = Field((), max_length=MAX_ITEMS)
    stimuli: dict[str, Stimulus] = Field(default_factory=dict, max_length=MAX_FURTHER_CHANNELS)
    record: Names = Field((), max_length=MAX_FURTHER_CHANNELS)  # names and patterns

    vehicle: Vehicle = Field(default_factory=Vehicle)
    laden: StrictBool = False  # the vehicle has been loaded to its gross mass
    tire: Tire
    rear_tire: Tire
    sensors: SensorSettings = Field(default_factory=SensorSettings)
    brake_mode: Literal["pressure", "valve", "torque"] = "pressure"  # picks the bench's own map
    bus_delay_ms: int = Field(0, ge=0, le=500)
    command_timeout_ms: int = Field(50, ge=1, le=900)
    controller: dict[str, float] = Field(default_factory=dict)  # its parameters

    metrics: tuple[MetricName, ...] = Field((), max_length=MAX_ITEMS)
    criteria: tuple[Limit, ...] = Field((), max_length=MAX_ITEMS)
    expectations: tuple[Expectation, ...] = Field((), max_length=MAX_ITEMS)
    waive: tuple[MonitorName, ...] = Field((), max_length=MAX_ITEMS)  # monitors that do not apply
    comparison: ComparisonSettings = Field(default_factory=ComparisonSettings)  # with that log
    plots: tuple[tuple[Annotated[str, AfterValidator(known_channel)], ...], ...] = Field((), max_length=20)

    runs: tuple[Variant, ...] = Field((), max_length=MAX_ITEMS)  # makes it a series
    procedure: Literal["fmvss126", "adhesion"] | None = None  # a series whose runs depend on earlier ones

    @field_validator("controller", mode="before")
    @classmethod
    def _names_no_code(cls, given: Any) -> Any:
        if isinstance(given, str):
            raise ValueError(
                "this key holds the controller's parameters. Name the controller with --controller"
            )
        return given

    @field_validator("stimuli", mode="before")
    @classmethod
    def _by_signal(cls, given: Any) -> Any:
        """Without quotes, TOML makes a table of each message."""
        if not isinstance(given, Mapping):
            return given
        stimuli = dotted(given)
        for name in stimuli:
            if name.lower() != IGNITION and not (is_signal(name) and name.count(".") == 1):
                raise ValueError(f"{name} is neither {IGNITION} nor a signal. Write it as MESSAGE.SIGNAL")
        return {name if is_signal(name) else IGNITION: points for name, points in stimuli.items()}

    @field_validator("rear_tire")
    @classmethod
    def _is_shared_if_equal(cls, rear: Tire, info: Any) -> Tire:
        """Caches then know it at a glance."""
        return front if (front := info.data.get("tire")) == rear else rear

    @field_validator("runs")
    @classmethod
    def _have_names_of_their_own(cls, runs: tuple[Variant, ...]) -> tuple[Variant, ...]:
        if len({folder_name(run.name).lower() for run in runs}) < len(runs):
            raise ValueError("two of them would share a folder. Give each a name of its own")
        return runs

    @model_validator(mode="after")
    def _fits_its_procedure(self) -> Self:
        if self.procedure and self.runs:
            raise ValueError("a procedure makes its own runs. Give either procedure or runs")
        if self.procedure == "fmvss126" and getattr(self.driver.robot, "shape", None) != "sine-with-dwell":
            raise ValueError('the procedure fmvss126 needs its steering robot. Give base = "fmvss126"')
        return self

    @model_validator(mode="after")
    def _can_feel_its_road(self) -> Self:
        if (
            key := next((key for key in HEIGHT_KEYS if getattr(self, key)), None)
        ) and not self.vehicle.suspension:
            raise ValueError(f"a car without suspension cannot feel {key}. Set vehicle.suspension = true")
        return self

    @model_validator(mode="after")
    def _has_a_gear_for_its_speed(self) -> Self:
        if self.vehicle.gear == "auto" and self.too_fast:
            raise ValueError(self.too_fast)
        return self

    @property
    def judging(self) -> Judging:
        return Judging(
            self.metrics, self.criteria, self.expectations, self.plots, self.waive, self.comparison
        )

    @property
    def geared_vehicle(self) -> Vehicle:
        if self.vehicle.gear != "auto":
            return self.vehicle
        return self.vehicle.geared_for(self.speed_kph * KPH, self._fastest[1] * KPH)

    @property
    def too_fast(self) -> str:
        """Why the car's gear cannot give a speed that the driver aims for, if it cannot."""
        return self.vehicle.too_fast(*self._fastest) if self.vehicle.gear else ""

    @property
    def _fastest(self) -> tuple[str, float]:
        profile = self.driver.speed_kph if self.driver.hold_speed_until_s else ()
        speeds = [("speed_kph", self.speed_kph), *(("driver.speed_kph", kph) for _, kph in profile)]
        return max(speeds, key=lambda speed: abs(speed[1]))

    @property
    def course(self) -> Course | None:
        return self.driver.course

    @property
    def is_series(self) -> bool:
        return bool(self.runs or self.procedure)
