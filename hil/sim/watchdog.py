"""Decides which commands are still obeyed, and when an ECU counts as dead."""

from hil.bus.layout import Layout
from hil.jit import Struct, Table, kernel
from hil.plant.timed_commands import TimedCommands
from hil.quantities import Health, Role

DEAD_TICKS = 1000
START_TICKS = 5000  # the least that an ECU has to start in, once the ignition is on again
DEAD_AT_THE_END_TICKS = 100  # beyond the timeout: a run does not wait to see the second out


class Heeded(Struct):
    index: int  # in `TimedCommands.stamps`
    timeout_ticks: int


class Watchdog(Struct):
    timeout_ticks: int
    stamps: Table[float]  # the words of `TimedCommands.stamps`
    watched: Table[int]  # which of them
    heeded: Table[Heeded]  # for `stale_commands`
    excused_until: int  # silence up to this tick is not held against the ECU
    ignition_column: int
    ignition_on: float
    off_tick: int  # the last at which the ignition was not on
    start_ticks: int
    timeouts: int


def build_watchdog(timed: TimedCommands, layout: Layout, has_ecu: bool, timeout_ticks: int) -> Watchdog:
    """Watches the brake commands or, in a map without any, whatever it does receive."""
    received = layout.received if has_ecu else ()
    brakes = [quantity for quantity in received if quantity.role == Role.BRAKE]
    watched = Table.of(int, [quantity.index for quantity in brakes or received])
    heeded = [  # a lamp may come in a slow message
        Heeded(index=q.index, timeout_ticks=max(timeout_ticks, 3 * message.period_ms * (q.role == Role.LAMP)))
        for message in layout.messages[layout.from_ecu]
        for q in (binding.quantity for binding in message.bindings)
        if q.role in (Role.BRAKE, Role.LAMP) and has_ecu
    ]
    return Watchdog(
        timeout_ticks=timeout_ticks,
        stamps=Table(float, timed.stamps.words),
        watched=watched,
        heeded=Table.of(Heeded, heeded),
        off_tick=-(2**40),
        start_ticks=START_TICKS,
    )


@kernel
def watch(dog: Watchdog, timed: TimedCommands, health: Health, tick: int) -> bool:
    """False once a command has been missing for a second through nothing that the scenario did."""
    timed.fresh_from = tick - dog.timeout_ticks
    oldest = float(tick)
    for index in dog.watched:
        oldest = min(oldest, dog.stamps[index])
    health.command_age_ms = tick - max(oldest, 0.0)
    overdue = health.command_age_ms > dog.timeout_ticks
    if overdue and not health.command_timeout:
        dog.timeouts += 1
    health.command_timeout = 1.0 if overdue else 0.0
    stale = 0
    for each in dog.heeded:
        stale |= (tick - dog.stamps[each.index] > each.timeout_ticks) << each.index
    health.stale_commands = float(stale)
    # The run goes on, and the monitor `alive` decides whether the fault explains the silence.
    if health.faults_active or (dog.excused_until and timed.commands.warning_lamp > 0.5):
        dog.excused_until = tick
    return tick - max(oldest, dog.excused_until) < DEAD_TICKS or tick - dog.off_tick < dog.start_ticks


@kernel
def watch_ignition(dog: Watchdog, values: Table[float], health: Health, tick: int) -> None:
    health.ignition_off = 1.0 if values[dog.ignition_column] != dog.ignition_on else 0.0
    if health.ignition_off:
        dog.off_tick = tick


@kernel
def has_fallen_silent(dog: Watchdog, health: Health, tick: int) -> bool:
    """Whether a run that ends now would end without its ECU."""
    excused_until = max(dog.excused_until, dog.off_tick)
    return min(health.command_age_ms, tick - excused_until) > dog.timeout_ticks + DEAD_AT_THE_END_TICKS
