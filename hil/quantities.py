"""The one table of quantities. It yields struct fields, array indices, log channels and map names.

A field's name ends in its unit. A `Lanes` field stands for four quantities, one for each wheel.
Axes are those of ISO 8855: x forward, y left, and a left turn is positive.
"""

import enum
import typing
from dataclasses import dataclass
from typing import Annotated

import numpy as np

from hil.jit import Lanes, Struct, Table
from hil.units import split_unit

TICK_S = 0.001
WHEELS = ("fl", "fr", "rl", "rr")


class Kind(enum.StrEnum):
    """What sort of number a channel holds."""

    AMOUNT = enum.auto()
    WHEEL_SPEED = enum.auto()  # it may travel as the speed of the tread, and without its sign
    PULSES = enum.auto()  # it rolls over
    DUTY = enum.auto()
    FLAG = enum.auto()
    CHOICE = enum.auto()  # one of a value table


class Role(enum.StrEnum):
    """Where a channel comes from, or what it acts on."""

    TRUTH = enum.auto()
    DRIVER = enum.auto()
    SENSOR = enum.auto()
    BRAKE = enum.auto()  # of one wheel
    VALVE = enum.auto()  # of a circuit
    PUMP = enum.auto()
    DRIVE = enum.auto()
    STATUS = enum.auto()
    LAMP = enum.auto()
    LOOP = enum.auto()
    WALL_CLOCK = enum.auto()
    SENT = enum.auto()  # a signal of the DBC
    RECEIVED = enum.auto()
    LOGGED = enum.auto()  # an answer as a bus log has it
    MEASUREMENT = enum.auto()  # of a controller's own state


class Truth(Struct):
    """What the car really does. An ECU is given it only where a map says so."""

    time_s: Annotated[float, "Time since the start of the run"]
    x_m: Annotated[float, "Position of the centre of gravity along the road"]
    y_m: Annotated[float, "Position of the centre of gravity, to the left"]
    heading_rad: Annotated[float, "Yaw angle, not wrapped"]
    distance_m: Annotated[float, "Length of the path so far"]
    speed_mps: Annotated[float, "Speed over the ground"]
    vx_mps: Annotated[float, "Forward velocity"]
    vy_mps: Annotated[float, "Velocity to the car's left"]
    yaw_rate_radps: Annotated[float, "Yaw rate"]
    ax_mps2: Annotated[float, "Forward specific force, as an ideal accelerometer reads it"]
    ay_mps2: Annotated[float, "Lateral specific force"]
    peak_braking_mps2: Annotated[
        float, "Deceleration if every tire were at its peak, drag and slope included"
    ]
    roll_rad: Annotated[float, "Body roll, positive in a left turn; 0 unless roll is modelled"]
    roll_rate_radps: Annotated[float, "Roll rate"]
    drive_torque_nm: Annotated[float, "Drive torque at the wheels, all together"]
    wheel_speed_radps: Annotated[Lanes, "Wheel speed", Kind.WHEEL_SPEED]
    slip: Annotated[Lanes, "Longitudinal slip: -1 is locked, positive is driving"]
    slip_angle_rad: Annotated[Lanes, "Slip angle, positive where the side force is to the left"]
    load_n: Annotated[Lanes, "Vertical load"]
    fx_n: Annotated[Lanes, "Tire force along the wheel"]
    fy_n: Annotated[Lanes, "Tire force across the wheel"]
    mx_nm: Annotated[Lanes, "Overturning moment of a tire that has one; 0 unless tire.moments is on"]
    mz_nm: Annotated[Lanes, "Aligning moment of a tire that has one; 0 unless tire.moments is on"]
    peak_fx_n: Annotated[Lanes, "The most that the tire could give along the wheel, at this load and place"]
    brake_pressure_bar: Annotated[Lanes, "Caliper pressure"]
    tire_temperature_degc: Annotated[Lanes, "Tread temperature"]
    tire_wear: Annotated[Lanes, "Tread wear, from 0 to 1"]


class Controls(Struct):
    """What the driver does."""

    steering_wheel_rad: Annotated[float, "Steering-wheel angle"]
    master_pressure_bar: Annotated[float, "Master-cylinder pressure that the driver's foot asks for"]
    torque_request_nm: Annotated[float, "Drive torque that the driver asks for, at the wheels"]
    path_error_m: Annotated[float, "Distance to the left of the path that the driver follows"]
    brake_torque_nm: Annotated[Lanes, "Brake torque applied directly by a scenario or a replay"]


class Sensors(Struct):
    """What a signal map can send to the ECU. Built C libraries rely on its layout and that of `Commands`."""

    wheel_speed_radps: Annotated[
        Lanes, "Wheel speed from the tooth edges, negative in reverse", Kind.WHEEL_SPEED
    ]
    wheel_pulses: Annotated[Lanes, "Teeth passed so far; it rolls over at the top of its signal", Kind.PULSES]
    wheel_pressure_bar: Annotated[Lanes, "Caliper pressure, for an ECU that has such sensors"]
    yaw_rate_radps: Annotated[float, "Yaw rate"]
    ax_mps2: Annotated[float, "Forward acceleration"]
    ay_mps2: Annotated[float, "Lateral acceleration"]
    steering_wheel_rad: Annotated[float, "Steering-wheel angle"]
    master_pressure_bar: Annotated[float, "Master-cylinder pressure"]
    brake_switch: Annotated[float, "1 while the brake pedal is pressed", Kind.FLAG]
    torque_request_nm: Annotated[float, "Drive torque that the driver asks for, at the wheels"]
    drive_torque_nm: Annotated[float, "Drive torque that the driveline delivers, at the wheels"]
    ignition: Annotated[float, "1 while the ignition is on", Kind.FLAG]


class Commands(Struct):
    """What a signal map can receive from the ECU. Whatever is not commanded follows the driver."""

    brake_pressure_bar: Annotated[Lanes, "Wheel pressure, whatever the driver does", Role.BRAKE]
    brake_pressure_limit_bar: Annotated[Lanes, "Upper limit on the driver's pressure", Role.BRAKE]
    brake_torque_nm: Annotated[Lanes, "Brake torque", Role.BRAKE]
    inlet_valve: Annotated[Lanes, "Duty of the inlet valve: 0 is open, 1 is closed", Kind.DUTY, Role.BRAKE]
    outlet_valve: Annotated[Lanes, "Duty of the outlet valve: 0 is closed, 1 is open", Kind.DUTY, Role.BRAKE]
    wheel_torque_nm: Annotated[Lanes, "Signed motor torque at one wheel", Role.DRIVE]
    cut_valve_1: Annotated[
        float, "Duty of the cut valve of FL and RR: 0 is open, 1 is closed", Kind.DUTY, Role.VALVE
    ]
    cut_valve_2: Annotated[float, "Duty of the cut valve of FR and RL", Kind.DUTY, Role.VALVE]
    suction_valve_1: Annotated[
        float, "Duty of the suction valve of FL and RR: 0 is closed, 1 is open", Kind.DUTY, Role.VALVE
    ]
    suction_valve_2: Annotated[float, "Duty of the suction valve of FR and RL", Kind.DUTY, Role.VALVE]
    pump: Annotated[float, "Duty of the return pump", Kind.DUTY, Role.PUMP]
    drive_torque_nm: Annotated[float, "Drive torque at the wheels, whatever the driver does", Role.DRIVE]
    drive_torque_limit_nm: Annotated[float, "Upper limit on the driver's drive torque", Role.DRIVE]
    abs_active: Annotated[float, "1 while ABS acts", Kind.FLAG]
    tcs_active: Annotated[float, "1 while traction control acts", Kind.FLAG]
    esc_active: Annotated[float, "1 while stability control acts", Kind.FLAG]
    warning_lamp: Annotated[float, "1 while the ECU reports a fault", Kind.FLAG, Role.LAMP]
    ecu_ready: Annotated[float, "1 once the ECU has started", Kind.FLAG]
    speed_estimate_mps: Annotated[float, "The ECU's estimate of vehicle speed"]
    drag_control_active: Annotated[
        float, "1 while the ECU raises the drive torque: drive_torque_limit is then a lower limit", Kind.FLAG
    ]


class Health(Struct):
    """How the loop itself fares. Lateness is measured from the tick's deadline, in real time only."""

    command_age_ms: Annotated[float, "Age of the oldest command in use"]
    command_timeout: Annotated[
        float, "1 while a command is overdue and the driver's input passes through", Kind.FLAG
    ]
    stale_commands: Annotated[
        float, "A bit for each command, in their order: set if it has not come or has timed out"
    ]
    latency_ms: Annotated[
        float, "From the last wheel-speed frame before a command to its application", Role.WALL_CLOCK
    ]
    faults_active: Annotated[float, "Number of injected faults in force"]
    ignition_off: Annotated[float, "1 while the ECU is told that the ignition is off, or to reset", Kind.FLAG]
    wake_late_us: Annotated[float, "Lateness of the wake-up", Role.WALL_CLOCK]
    send_late_us: Annotated[
        float, "Lateness when the send of the tick's first frame returned", Role.WALL_CLOCK
    ]
    compute_us: Annotated[float, "Time from the wake-up to the end of the tick", Role.WALL_CLOCK]
    missed_deadline: Annotated[
        float, "1 if the tick ended after the next one was due", Kind.FLAG, Role.WALL_CLOCK
    ]


class Derived(Struct):
    """Ground truth that costs time, so only a run that names it has it."""

    sideslip_rad: Annotated[
        float, "Angle from the car's axis to its velocity; recorded only where it is named"
    ]


class SuspensionTruth(Struct):
    pitch_rad: Annotated[float, "Body pitch, positive with the nose down"]
    pitch_rate_radps: Annotated[float, "Pitch rate"]
    heave_m: Annotated[float, "Rise of the centre of gravity from where it rests on a level road"]
    heave_rate_mps: Annotated[float, "Upward velocity of the centre of gravity"]
    travel_m: Annotated[Lanes, "Suspension travel from rest, positive in bump"]
    travel_rate_mps: Annotated[Lanes, "Rate of suspension travel"]
    lift_m: Annotated[Lanes, "Gap between the tire and the road"]


class DrivelineTruth(Struct):
    engine_speed_radps: Annotated[float, "Speed of the engine or motor"]
    shaft_torque_nm: Annotated[float, "Torque in the half-shafts, all together"]
    driver_torque_nm: Annotated[
        float, "Torque at the wheels that the pedal asks for in this gear, with drag or regeneration"
    ]


class HydraulicsTruth(Struct):
    accumulator_1_cm3: Annotated[float, "Fluid in the accumulator of FL and RR"]
    accumulator_2_cm3: Annotated[float, "Fluid in the accumulator of FR and RL"]
    cylinder_pressure_bar: Annotated[
        float, "Master-cylinder pressure with the kickback, as its sensor reads it"
    ]
    pedal_travel_m: Annotated[float, "Travel of the brake pedal; 0 unless the hydraulics are detailed"]


# The ground truth of the parts that a car may have switched on. A run records that of its own parts.
PARTS: dict[str, type[Struct]] = {
    "suspension": SuspensionTruth,
    "driveline": DrivelineTruth,
    "hydraulics": HydraulicsTruth,
}


@dataclass(frozen=True)
class Quantity:
    group: type[Struct]
    name: str  # in a signal map: wheel_speed_fl
    channel: str  # in the record: sensor_wheel_speed_fl_radps
    field: str  # of the group's struct: wheel_speed_radps
    wheel: str  # or empty
    unit: str
    meaning: str
    kind: Kind
    role: Role
    index: int  # in the `words` of its group's struct
    column: int  # in `Signals.values`


# Each group's field in `Signals`, the prefix of its channels, and their role unless the field states another.
_GROUPS: dict[type[Struct], tuple[str, str, Role]] = {
    Truth: ("truth", "", Role.TRUTH),
    Controls: ("controls", "", Role.DRIVER),
    Sensors: ("sensors", "sensor_", Role.SENSOR),
    Commands: ("commands", "command_", Role.STATUS),
    Health: ("health", "", Role.LOOP),
    Derived: ("derived", "", Role.TRUTH),
    **{group: (part, "", Role.TRUTH) for part, group in PARTS.items()},
}


def _quantities() -> list[Quantity]:
    found: list[Quantity] = []
    for group, (_, prefix, usual_role) in _GROUPS.items():
        first = len(found)
        for field, hint in group.__annotations__.items():
            shape, meaning, *notes = typing.get_args(hint)
            stated, (stem, unit) = {type(note): note for note in notes}, split_unit(field)
            about = unit, meaning, stated.get(Kind, Kind.AMOUNT), stated.get(Role, usual_role)
            for wheel in [""] if shape is float else WHEELS:
                name, column = f"{stem}_{wheel}" if wheel else stem, len(found)
                channel = prefix + name + field.removeprefix(stem)
                name = name if prefix else channel
                found.append(Quantity(group, name, channel, field, wheel, *about, column - first, column))
    return found


def each_wheel(pattern: str) -> list[str]:
    return [pattern.format(wheel) for wheel in WHEELS]


CHANNELS = {quantity.channel: quantity for quantity in _quantities()}
SENSORS = {quantity.name: quantity for quantity in CHANNELS.values() if quantity.group is Sensors}
COMMANDS = {quantity.name: quantity for quantity in CHANNELS.values() if quantity.group is Commands}
GROUND_TRUTH = {name: each for name, each in CHANNELS.items() if each.role in (Role.TRUTH, Role.DRIVER)}


class Signals(Struct):
    """Every quantity of one tick, by name and, in the same memory, by column."""

    truth: Truth
    controls: Controls
    sensors: Sensors
    commands: Commands
    health: Health
    derived: Derived
    suspension: SuspensionTruth
    driveline: DrivelineTruth
    hydraulics: HydraulicsTruth
    values: Table[float]  # these, then the run's further channels


def new_signals(columns: int = len(CHANNELS), value: float = 0.0) -> Signals:
    values = np.full(columns, value)
    signals, start = Signals(values=Table(float, values)), 0
    for group, (field, *_) in _GROUPS.items():
        end = start + group.dtype.itemsize // values.itemsize
        setattr(signals, field, group(values[start:end]))
        start = end
    return signals
