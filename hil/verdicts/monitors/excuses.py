"""What faults, stimuli, the ignition and a spin explain, and so what is not held against the ECU."""

import math
from collections.abc import Iterable

from hil.jit import Lanes, Struct, Table, any_lane, kernel, maximum, minimum, splat
from hil.quantities import CHANNELS, TICK_S, WHEELS, Kind, Quantity, Role, Sensors
from hil.recording.summary import FaultSpan
from hil.sim.faults import WHEEL_SETS
from hil.sim.watchdog import START_TICKS
from hil.units import KPH
from hil.verdicts.monitors.evidence import SAMPLE_S
from hil.verdicts.monitors.sample import Sample
from hil.verdicts.monitors.situation import AT_REST_MPS
from hil.verdicts.sight import STALE_BITS

AFTERMATH_S = 1.0  # what an ECU may take to recover from a fault
RESTART_S = START_TICKS * TICK_S
WAKING_S = 0.5  # from an ECU's first commands until all of it works
LAMP_TEST_S = 3.0
FIRST_WORD_S = 0.2  # a lamp test starts at once
MISLED_TRUST = 1 / 3  # an ECU that has yet to notice a wrong reading gets three times the patience
MATTERS_ABOVE_MPS = 15 * KPH  # a lock, a spin, a wheel that reads zero
SIDEWAYS_RAD = 0.5
LAMP_BIT = STALE_BITS["command_warning_lamp"]
HARMLESS_DELAY_MS = 10
NOISE_PEAK = 3.0  # times its RMS
_PRESSURE, _SWITCH = "sensor_master_pressure_bar", "sensor_brake_switch"
_THROTTLE, _IGNITION = "sensor_torque_request_nm", "sensor_ignition"
_WRONG_VALUES = {"stuck", "offset", "noisy", "reversed"}
_LOSS_OF_FRAMES = {"dropped", "wrong_checksum", "frozen_counter", "invalid_value"}
_WEAKEN = {"lost_circuit", "stuck_inlet", "open_inlet", "open_outlet", "leak"}
_DEFEAT_RELEASE = {"stuck_outlet", "open_inlet", "dead_pump"}
_FILL_ACCUMULATOR = {"open_inlet", "open_outlet", "dead_pump"}
_GAINS = {"silent": 0.0, "reversed": -1.0}


class Impairment(Struct):
    """What a fault or the stimuli do to the ECU, while they last."""

    start_s: float
    end_s: float
    braking: Lanes  # the share of its force that each brake is sure to keep
    releases: Lanes  # 0 where the ECU cannot lower the pressure
    dumps: Lanes  # 0 where the accumulator may be full, even after the fault
    trust: float  # in what the ECU reads, until it lights the lamp
    pedal_error_bar: float
    cripples_abs: bool  # in a way that the ECU cannot tell
    spoils: int  # commands, as bits of `stale_commands`
    spoils_until_s: float
    hides_pedal: bool
    hides_torque: bool
    switches_off: bool
    is_plausible: bool  # the ECU may have no way to tell that it is there
    loses_frames: bool  # of a wheel's speed
    wheel_gain: Lanes  # on every copy of its speed
    holds_wheel: Lanes  # 1 where the reading is stuck, which may hide any gain


class Excuses(Struct):
    faults: Table[Impairment]
    brake_bits: int
    braking_bits: int  # all that can brake the car
    drive_bits: int
    has_lamp: bool

    since_off_s: float  # the ignition
    awake_s: float  # since the first commands after that
    is_starting: bool
    lit: bool  # a stale lamp is neither lit nor dark
    dark: bool
    has_failed: bool  # a fault has begun, or a spin has looked like one
    has_spun: bool  # and has not stopped since
    active: int  # faults that an ECU could go on seeing
    since_repair_s: float
    braking: Lanes
    releases: Lanes
    trust: float  # from 0 to 1: how far the ECU is responsible for the car's motion
    unjudged_s: float  # for how long that was 0, or the ignition off
    pedal_error_bar: float
    abs_may_fail: bool
    misreads_torque: bool
    judges_drive: bool
    spins: bool  # from this moment, and with no fault so far
    may_be_silent: int
    blind_to_pedal: bool
    blind_to_torque: bool
    must_warn: bool


def _bits(channels: Iterable[str], *roles: Role) -> int:
    commands = STALE_BITS.keys() & channels
    return sum(STALE_BITS[name] for name in commands if CHANNELS[name].role in roles or not roles)


def _readings(channels: Iterable[str]) -> list[Quantity]:
    return [q for name in channels if (q := CHANNELS.get(name)) and q.group is Sensors]


def build_excuses(faults: Iterable[FaultSpan], stimulated: list[str], on_bus: list[str]) -> Excuses:
    has_valves = any(CHANNELS[name].field == "outlet_valve" for name in on_bus)
    impairments = [_of_fault(fault, has_valves) for fault in faults]
    impairments += [_of_stimuli(stimulated)] if stimulated else []
    motors = (name for name in on_bus if CHANNELS[name].field in ("wheel_torque_nm", "drive_torque_nm"))
    return Excuses(
        faults=Table.of(Impairment, impairments),
        brake_bits=_bits(on_bus, Role.BRAKE),
        braking_bits=_bits(on_bus, Role.BRAKE, Role.VALVE, Role.PUMP) | _bits(motors),
        drive_bits=_bits(on_bus, Role.DRIVE),
        has_lamp=bool(_bits(on_bus, Role.LAMP)),
        since_off_s=math.inf,
        awake_s=math.inf,
    )


def _of_stimuli(channels: list[str]) -> Impairment:
    """They may tell of a fault, such as a low voltage. One that stands in for a sensor may say anything."""
    return Impairment(
        end_s=math.inf,
        braking=1.0,
        releases=1.0,
        dumps=1.0,
        trust=0.0 if _readings(channels) else 1.0,
        hides_pedal=not {_PRESSURE, _SWITCH}.isdisjoint(channels),
        hides_torque=_THROTTLE in channels,
        is_plausible=True,
        wheel_gain=1.0,
    )


def _of_fault(fault: FaultSpan, has_valves: bool) -> Impairment:
    kind = fault.kind
    struck = [wheel in WHEEL_SETS.get(fault.target.lower(), ()) for wheel in WHEELS]
    lost = (fault.amount or 0.0) if kind == "fade" else float(kind in _WEAKEN)
    in_circuit = [own or diagonal for own, diagonal in zip(struck, struck[::-1], strict=True)]
    readings = _readings(fault.channels)
    wheels = [reading.wheel for reading in readings if reading.kind == Kind.WHEEL_SPEED]
    whole = [r.wheel for r in readings if r.kind == Kind.WHEEL_SPEED and r.channel not in fault.spared]
    is_in_the_loop = bool(readings or _bits(fault.channels, Role.BRAKE, Role.VALVE, Role.PUMP, Role.DRIVE))
    misleads = bool(readings) or kind == "missing_tooth"
    is_wrong = kind in _WRONG_VALUES
    is_plausible = kind == "delayed" or (
        is_wrong and not {_PRESSURE, _SWITCH, _THROTTLE}.isdisjoint(fault.channels)
    )
    is_late, amount = kind == "delayed", abs(fault.amount or 0.0)
    is_of_the_pedal = fault.target.lower() == CHANNELS[_PRESSURE].name
    pedal_error_bar = {"offset": amount, "noisy": NOISE_PEAK * amount}.get(kind, 0.0) * is_of_the_pedal
    # A sound ECU may do anything if it is told a wrong pedal.
    is_unknown = is_wrong and _PRESSURE in fault.channels and not pedal_error_bar
    end_s = math.inf if fault.end_s is None else fault.end_s
    return Impairment(
        start_s=fault.start_s,
        end_s=end_s,
        braking=[1.0 - lost * each for each in struck],
        releases=[not (each and kind in _DEFEAT_RELEASE) for each in struck],
        dumps=[not (each and has_valves and kind in _FILL_ACCUMULATOR) for each in in_circuit],
        trust=1.0 if not misleads else 0.0 if is_unknown else MISLED_TRUST,
        pedal_error_bar=pedal_error_bar,
        cripples_abs=(is_late and is_in_the_loop and amount > HARMLESS_DELAY_MS)
        or (is_wrong and _SWITCH in fault.channels),
        spoils=_bits(fault.channels),
        spoils_until_s=fault.start_s + amount / 1000 if is_late else end_s,
        hides_pedal=not {_PRESSURE, _SWITCH}.isdisjoint(fault.channels),
        hides_torque=_THROTTLE in fault.channels,
        switches_off=is_wrong and _IGNITION in fault.channels,
        is_plausible=is_plausible,
        loses_frames=bool(whole) and kind in _LOSS_OF_FRAMES,
        wheel_gain=[_GAINS.get(kind, 1.0) if wheel in whole else 1.0 for wheel in WHEELS],
        holds_wheel=[wheel in wheels and kind == "stuck" for wheel in WHEELS],
    )


@kernel
def review(excuses: Excuses, now: Sample) -> None:
    stale, excuses.may_be_silent = int(now.stale_commands), _spoilt(excuses, now.time_s)
    excuses.since_off_s = 0.0 if now.ignition_off else excuses.since_off_s + SAMPLE_S
    is_fresh = excuses.has_lamp and not (stale | excuses.may_be_silent) & LAMP_BIT
    excuses.lit = is_fresh and now.command_warning_lamp > 0.5
    excuses.dark = is_fresh and not excuses.lit
    if excuses.dark:  # an ECU may distrust a signal for good, as long as it says so
        excuses.blind_to_pedal = excuses.blind_to_torque = False
    excuses.braking = excuses.releases = splat(1.0)
    excuses.trust, excuses.since_repair_s = 1.0, math.inf
    excuses.active = 0
    excuses.must_warn = _loses_a_wheel(excuses, now)
    excuses.abs_may_fail = excuses.misreads_torque = False
    excuses.pedal_error_bar = 0.0
    for fault in excuses.faults:
        if now.time_s >= fault.start_s:
            _allow_for(fault, excuses, now.time_s)
    _follow_start(excuses, now)
    # In a spin the wheels tell nothing about the car's speed, and no ECU can be sure to find it again.
    spins = (
        now.speed_mps > MATTERS_ABOVE_MPS
        and abs(now.slip_angle_rad[2] + now.slip_angle_rad[3]) / 2 > SIDEWAYS_RAD
    )
    excuses.spins = spins and not (excuses.has_spun or excuses.has_failed)
    excuses.has_spun = spins or (excuses.has_spun and now.speed_mps > AT_REST_MPS)
    excuses.has_failed |= spins
    if excuses.may_be_silent & excuses.braking_bits or excuses.has_spun:
        excuses.trust = 0.0
    excuses.unjudged_s += SAMPLE_S * (excuses.trust == 0.0 or now.ignition_off != 0.0)
    excuses.judges_drive = not (excuses.may_be_silent & excuses.drive_bits or excuses.misreads_torque)
    if excuses.blind_to_pedal:
        excuses.may_be_silent |= excuses.brake_bits


@kernel
def _follow_start(excuses: Excuses, now: Sample) -> None:
    is_silent = now.command_timeout != 0.0 or int(now.stale_commands) & excuses.brake_bits != 0
    # After a short cycle, the commands from before it are still fresh for a moment.
    has_yet_to_speak = is_silent and (excuses.awake_s == 0.0 or excuses.since_off_s < RESTART_S)
    excuses.awake_s = 0.0 if excuses.since_off_s == 0.0 or has_yet_to_speak else excuses.awake_s + SAMPLE_S
    excuses.is_starting = excuses.awake_s < (LAMP_TEST_S + FIRST_WORD_S if excuses.lit else WAKING_S)


@kernel
def _loses_a_wheel(excuses: Excuses, now: Sample) -> bool:
    """Whether a wheel that turns reads zero or backwards, under all the faults together."""
    gain, held = splat(1.0), splat(0.0)
    for fault in excuses.faults:
        if fault.start_s <= now.time_s < fault.end_s:
            gain, held = gain * fault.wheel_gain, maximum(held, fault.holds_wheel)
    tread_mps = minimum(abs(now.vx_mps + abs(now.vx_mps) * now.slip), splat(abs(now.vx_mps)))
    return any_lane((tread_mps > MATTERS_ABOVE_MPS) & (gain < 0.5) & (held < 0.5))


@kernel
def _spoilt(excuses: Excuses, time_s: float) -> int:
    commands = 0
    for fault in excuses.faults:
        if fault.start_s <= time_s < fault.spoils_until_s + AFTERMATH_S:
            commands |= fault.spoils
    return commands


@kernel
def _allow_for(fault: Impairment, excuses: Excuses, time_s: float) -> None:
    over_for_s, excuses.has_failed = time_s - fault.end_s, True
    excuses.releases = minimum(excuses.releases, fault.dumps)
    if over_for_s >= 0.0:
        excuses.since_repair_s = min(excuses.since_repair_s, over_for_s)
    elif fault.is_plausible:  # so the lamp may go out again
        excuses.since_repair_s = 0.0
    elif fault.switches_off:
        excuses.since_off_s = 0.0
    else:
        excuses.active += 1
        excuses.must_warn |= fault.loses_frames
    if over_for_s < AFTERMATH_S:
        excuses.braking = excuses.braking * fault.braking
        excuses.releases = minimum(excuses.releases, fault.releases)
        is_new = time_s - fault.start_s < AFTERMATH_S
        excuses.blind_to_pedal |= fault.hides_pedal and (is_new or not excuses.dark)
        excuses.pedal_error_bar += fault.pedal_error_bar
        excuses.misreads_torque |= fault.hides_torque and fault.is_plausible
        excuses.abs_may_fail |= fault.cripples_abs
        excuses.blind_to_torque |= fault.hides_torque
        if not excuses.lit:
            excuses.trust = min(excuses.trust, fault.trust)
