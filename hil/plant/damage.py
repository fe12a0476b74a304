"""What faults have done to the brakes."""

from hil.jit import Lanes, Struct, kernel, splat


class Damage(Struct):
    # Each is 1 on a sound brake.
    inlet_works: Lanes  # 0: stuck closed, so pressure cannot rise
    outlet_works: Lanes  # 0: stuck closed, so pressure falls only with the pedal
    line_holds: Lanes  # 0: the circuit is lost
    pad_friction: Lanes

    is_any: bool  # the rest count only then
    inlet_closes: Lanes  # 0: stuck open
    outlet_closes: Lanes
    pump_works: Lanes
    leak_bar_per_s: Lanes  # at 100 bar; 0 on a sound brake


@kernel
def repair(damage: Damage) -> None:
    damage.inlet_works = damage.outlet_works = damage.line_holds = damage.pad_friction = splat(1.0)
    damage.inlet_closes = damage.outlet_closes = damage.pump_works = splat(1.0)
    damage.leak_bar_per_s, damage.is_any = splat(0.0), False
