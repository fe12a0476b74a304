"""The monitors of what the ECU does to the car. They compare forces, so brakes and motors may blend."""

from hil.jit import Lanes, any_lane, kernel, maximum, minimum, splat, sqrt, total, where
from hil.verdicts.monitors import checks
from hil.verdicts.monitors.evidence import Ledger, convict, suspicion, weigh
from hil.verdicts.monitors.excuses import MATTERS_ABOVE_MPS, SIDEWAYS_RAD, Excuses
from hil.verdicts.monitors.sample import Sample
from hil.verdicts.monitors.situation import PRESSED_BAR, SLIPPING, Situation, lowest, other_side

LEAST_SHARE, MOST_SHARE = 0.75, 1.25  # of what a pedal asks for
GRIP_SHARE, GRIP_SHARE_AT_LIMIT = 0.7, 0.5
SHARE_LEFT_BY_YAW_CONTROL = 0.5
TOLERANCE_MPS2, TOLERANCE_BAR = 0.15, 4.0
LOCKED_SLIP, HOLDING = 0.9, 0.8  # and the share of the tire's force that the brake then takes
CAUSE_LASTS_S, CAUSE_OF_CUT_LASTS_S = 1.0, 2.0
OWN_DOING = 0.4  # of the patience: from then on a slide is the intervention's result, and not its cause
CRAWL_MPS = 0.5
RELEASED_BAR = 3.0  # an outlet valve leaves the accumulator's pressure


@kernel
def watch_motion(ledger: Ledger, car: Situation, excuses: Excuses, now: Sample) -> None:
    needs_abs = excuses.abs_may_fail and lowest(car.limit_s) < CAUSE_OF_CUT_LASTS_S
    shortfall = _underbraking(car, excuses, now) * (not needs_abs)
    weak = shortfall * excuses.trust
    weigh(ledger, checks.WEAK, weak * (not car.has_stood))
    drops_out = shortfall >= 1.0 and not car.has_stood and suspicion(ledger, checks.WEAK) < 1.0
    weigh(ledger, checks.DROPOUT, drops_out * excuses.trust)
    weigh(ledger, checks.ROLLS, weak * car.has_stood)
    _watch_overbraking(ledger, car, excuses, now)
    _watch_sides(ledger, car, excuses, now)
    _watch_locks(ledger, car, excuses, now)
    _watch_drive(ledger, car, excuses, now)


@kernel
def _force_n(car: Situation, pressure_bar: Lanes) -> Lanes:
    return car.n_per_bar * maximum(pressure_bar - car.contact_bar, 0.0)


@kernel
def _asked_drive_nm(car: Situation, direction: float) -> float:
    """The most that the driver asks for in that direction."""
    return max(car.torque_nm.low * direction, car.torque_nm.high * direction, 0.0)


@kernel
def _applied_n(car: Situation, excuses: Excuses, now: Sample) -> Lanes:
    """By the brakes, and by the motors beyond the driver's wish. A sound brake may make up for a weak one."""
    motor_nm = max(-car.direction * now.drive_torque_nm - _asked_drive_nm(car, -car.direction), 0.0)
    friction_n = _force_n(car, now.brake_pressure_bar) * excuses.braking
    return friction_n + car.drive_shares * (motor_nm / car.radius_m)


@kernel
def _underbraking(car: Situation, excuses: Excuses, now: Sample) -> float:
    """The severity: 1 where half of the braking that is due is missing."""
    if car.pedal_bar.low <= car.contact_bar or not car.direction:
        return 0.0
    asked_n = LEAST_SHARE * car.body_share * _force_n(car, splat(car.pedal_bar.low)) * excuses.braking
    beside_side_force = SLIPPING / sqrt(SLIPPING * SLIPPING + now.slip_angle_rad * now.slip_angle_rad)
    share = GRIP_SHARE if lowest(car.limit_s) > CAUSE_LASTS_S else GRIP_SHARE_AT_LIMIT
    allowed_n = share * beside_side_force * car.grip_n
    if car.slide_s < CAUSE_LASTS_S or any_lane(excuses.braking < other_side(excuses.braking)):
        asked_n = asked_n * SHARE_LEFT_BY_YAW_CONTROL
    drive_n = car.drive_shares * (_asked_drive_nm(car, car.direction) / car.radius_m)
    drive_n = minimum(drive_n, car.drive_shares * (abs(now.drive_torque_nm) / car.radius_m))
    due_n, braking_n = minimum(asked_n - drive_n, allowed_n), -car.direction * now.fx_n
    # The road gives no more, or the ECU has held nothing back.
    is_spent = (abs(now.slip) > SLIPPING) | (now.brake_pressure_bar >= car.pedal_bar.low)
    obeys = now.drive_torque_nm * car.direction <= _asked_drive_nm(car, car.direction)
    due_n = where(is_spent if obeys else abs(now.slip) > SLIPPING, minimum(due_n, braking_n), due_n)
    # A body that rocks on its springs after a stop moves, though the wheels are held.
    due_n = where(abs(now.wheel_speed_radps) > 0.0, due_n, minimum(due_n, braking_n))
    missing_n, whole_n = total(due_n - braking_n), total(minimum(asked_n, allowed_n))
    return 2.0 * missing_n / whole_n if missing_n > TOLERANCE_MPS2 * car.mass_kg and whole_n > 0.0 else 0.0


@kernel
def _is_called_for(ledger: Ledger, check: int, wheel: int, has_cause: bool, excuses: Excuses) -> bool:
    return has_cause and (suspicion(ledger, check, wheel) < OWN_DOING or excuses.trust < 1.0)


@kernel
def _watch_overbraking(ledger: Ledger, car: Situation, excuses: Excuses, now: Sample) -> None:
    applied_n = where(car.spin_s < CAUSE_LASTS_S, 0.0, _applied_n(car, excuses, now))  # traction control
    braking_n = minimum(applied_n, now.peak_fx_n)
    allowed_n = MOST_SHARE * total(_force_n(car, splat(car.pedal_bar.high))) + TOLERANCE_MPS2 * car.mass_kg
    # The brakes may stand in for drag or regeneration that is withdrawn.
    withdrawn_nm = _asked_drive_nm(car, -car.direction) - max(-car.direction * now.drive_torque_nm, 0.0)
    allowed_n += MOST_SHARE * max(withdrawn_nm, 0.0) * car.is_in_gear / car.radius_m
    if _is_called_for(ledger, checks.OVERBRAKED, 0, car.slide_s < CAUSE_LASTS_S, excuses):
        # Only the difference between the sides turns the car. Braking both sides needs a worse slide.
        braking_n = minimum(braking_n, other_side(braking_n)) * (1.0 * (car.skid_s >= CAUSE_LASTS_S))
    is_over = total(braking_n) > allowed_n
    weigh(ledger, checks.OVERBRAKED, is_over * excuses.trust)


@kernel
def _watch_sides(ledger: Ledger, car: Situation, excuses: Excuses, now: Sample) -> None:
    """One wheel may add little to the car's braking, and still pull it aside."""
    bar, other_bar = now.brake_pressure_bar, other_side(now.brake_pressure_bar)
    are_sound = lowest(excuses.braking * excuses.releases) == 1.0
    is_calm = min(lowest(car.limit_s), car.turn_s) > CAUSE_LASTS_S and are_sound and car.direction != 0.0
    makes_up = not are_sound and car.pedal_bar.high > PRESSED_BAR
    for wheel in range(4):
        is_weak = bar[wheel] < min(other_bar[wheel], car.pedal_bar.low) / 2 - TOLERANCE_BAR
        weigh(ledger, checks.WEAK_WHEEL, (is_calm and is_weak) * excuses.trust, wheel)

        has_cause = min(car.slide_s, car.spin_s[wheel]) < CAUSE_LASTS_S
        is_excused = makes_up or _is_called_for(ledger, checks.OVERBRAKED_WHEEL, wheel, has_cause, excuses)
        is_over = bar[wheel] > MOST_SHARE * max(other_bar[wheel], car.pedal_bar.high) + TOLERANCE_BAR
        is_excused |= (
            excuses.braking[wheel] + excuses.releases[wheel] == 0.0
        )  # it takes its circuit's pressure
        weigh(ledger, checks.OVERBRAKED_WHEEL, (is_over and not is_excused) * excuses.trust, wheel)


@kernel
def _watch_locks(ledger: Ledger, car: Situation, excuses: Excuses, now: Sample) -> None:
    is_in_charge = excuses.brake_bits != 0 and not int(now.stale_commands) & excuses.brake_bits
    may_be_off = (excuses.has_failed and not excuses.dark) or excuses.abs_may_fail
    may_be_off |= excuses.is_starting
    # No ECU can tell that a held car has begun to slide downhill.
    matters = abs(now.vx_mps) > MATTERS_ABOVE_MPS and not car.has_stood
    locked = (abs(1.0 + car.direction * now.slip) < 1.0 - LOCKED_SLIP) & (
        abs(now.slip_angle_rad) < SIDEWAYS_RAD
    )
    # A released wheel takes long to spin up on ice, which is not the ECU's fault.
    held = _applied_n(car, excuses, now) > maximum(HOLDING * abs(now.fx_n), RELEASED_BAR * car.n_per_bar)
    blame = excuses.trust * (is_in_charge and matters and not may_be_off)
    severity = where(locked & held, blame * excuses.releases, 0.0)
    rear_suspicion = min(suspicion(ledger, checks.LOCKED, 2), suspicion(ledger, checks.LOCKED, 3))
    for wheel in range(4):
        if excuses.spins and wheel >= 2 and rear_suspicion > OWN_DOING / 2:  # the lock has caused it
            convict(ledger, checks.LOCKED, wheel)
        weigh(ledger, checks.LOCKED, severity[wheel], wheel)


@kernel
def _is_drag(car: Situation, sense: float) -> bool:
    """It fades at rest, so it drives nothing. And the driver loses no drive where it is withdrawn."""
    return car.is_in_gear and sense * car.direction < 0.0


@kernel
def _watch_drive(ledger: Ledger, car: Situation, excuses: Excuses, now: Sample) -> None:
    torque_nm, tolerance_nm = now.drive_torque_nm, TOLERANCE_MPS2 * car.mass_kg * car.radius_m
    sense = 1.0 if torque_nm > 0.0 else -1.0
    drives = sense * now.vx_mps > -CRAWL_MPS and not _is_drag(car, sense)  # otherwise it brakes
    surplus_nm = abs(torque_nm) - MOST_SHARE * _asked_drive_nm(car, sense) - car.spin_up_nm.high
    weigh(
        ledger, checks.DRIVEN, (drives and surplus_nm > tolerance_nm and excuses.judges_drive) * excuses.trust
    )

    sense = 1.0 if car.torque_nm.low > 0.0 else -1.0
    asked_nm = max(car.torque_nm.low, -car.torque_nm.high, 0.0)
    asked_nm = min(asked_nm, car.max_power_w * car.radius_m / max(now.speed_mps, CRAWL_MPS))
    has_cause = min(car.slide_s, lowest(car.limit_s)) < CAUSE_OF_CUT_LASTS_S
    # The brake pedal may override the throttle.
    has_cause = has_cause or car.pressed_s < CAUSE_LASTS_S
    has_cause |= (
        _is_drag(car, sense) or excuses.is_starting or excuses.blind_to_torque or not excuses.judges_drive
    )
    is_cut = asked_nm > 0.0 and sense * torque_nm < LEAST_SHARE * asked_nm - tolerance_nm
    weigh(ledger, checks.CUT, (is_cut and not has_cause) * excuses.trust)
