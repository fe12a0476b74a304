"""Decides which commands are still obeyed, and when an ECU counts as dead."""

from hil.bus.layout import Layout
from hil.bus.port import Timeout
from hil.jit import Struct, Table, kernel
from hil.plant.timed_commands import TimedCommands
from hil.quantities import COMMANDS, TICK_S, Health, Role

READY_TICKS = 100  # for so long an ECU must answer before the run starts
DEAD_TICKS = 1000
START_TICKS = 5000  # the least that an ECU has to start in, once the ignition is on again
DEAD_AT_THE_END_TICKS = 100  # beyond the timeout: a run that is ending does not wait the full second
REVIEW_TICKS = 16  # a command turns stale only after 100 or more


class Watchdog(Struct):
    timeout_ticks: int
    stamps: Table[float]  # the words of `TimedCommands.stamps`
    watched: Table[int]  # which of them
    received: Table[Timeout]  # all of them, for `stale_commands`
    unanswered: float  # its bits in a run without an ECU
    heard_tick: float  # by which every watched command had come
    excused_until: int  # silence up to this tick is not held against the ECU
    ignition_column: int
    ignition_on: float
    off_tick: int  # the last at which the ignition was not on
    off_ticks: int  # for how many it was off, in the last silence
    restart_tick: int  # what the ECU said until then is from before an ignition cycle or a reset
    start_ticks: int
    reads_ready: bool  # whether the map receives ecu_ready
    ready_ticks: int  # for which the ECU has been ready
    timeouts: int


def build_watchdog(timed: TimedCommands, layout: Layout, has_ecu: bool, timeout_ticks: int) -> Watchdog:
    """Watches the brake commands or, in a map without any, whatever it does receive."""
    messages = layout.messages[layout.from_ecu] if has_ecu else ()
    received = layout.received if has_ecu else ()
    brakes = [quantity for quantity in received if quantity.role == Role.BRAKE]
    timeouts = [
        Timeout(slot=binding.quantity.index, ticks=round((message.timeout_s or 1e9) / TICK_S))
        for message in messages
        for binding in message.bindings
    ]
    return Watchdog(
        timeout_ticks=timeout_ticks,
        stamps=Table(float, timed.stamps.words),
        watched=Table.of(int, [quantity.index for quantity in brakes or received]),
        received=Table.of(Timeout, timeouts),
        unanswered=0 if has_ecu else 2 ** len(COMMANDS) - 1,
        off_tick=-(2**40),
        restart_tick=-1,
        start_ticks=START_TICKS,
        reads_ready=COMMANDS["ecu_ready"] in received,
    )


@kernel
def watch(dog: Watchdog, timed: TimedCommands, health: Health, tick: int) -> bool:
    """False once a command has been missing for a second and the scenario does not explain it."""
    timed.fresh_from = tick - dog.timeout_ticks
    oldest = float(tick)
    for index in dog.watched:
        oldest = min(oldest, dog.stamps[index])
    dog.heard_tick = max(oldest, 0.0)
    health.command_age_ms = tick - dog.heard_tick
    overdue = health.command_age_ms > dog.timeout_ticks
    if overdue and not health.command_timeout:
        dog.timeouts += 1
    health.command_timeout = 1.0 if overdue else 0.0
    if health.stale_commands or tick % REVIEW_TICKS == 0:
        _review(dog, health, tick)
    # The run goes on, and the monitor `alive` decides whether the fault explains the silence.
    if health.faults_active or (dog.excused_until and timed.commands.warning_lamp > 0.5):
        dog.excused_until = tick
    return _silent_ticks(dog, tick) < (dog.start_ticks if dog.off_tick >= dog.heard_tick else DEAD_TICKS)


@kernel
def _review(dog: Watchdog, health: Health, tick: int) -> None:
    stale = 0
    for timeout in dog.received:
        stamp = dog.stamps[timeout.slot]
        stale |= (stamp <= dog.restart_tick or tick - stamp > timeout.ticks) << timeout.slot
    health.stale_commands = stale + dog.unanswered


@kernel
def is_ready(dog: Watchdog, timed: TimedCommands) -> bool:
    """Call it in each tick while the bench waits for an ECU."""
    answers = timed.commands.ecu_ready > 0.5 or not dog.reads_ready
    for index in dog.watched:
        answers &= dog.stamps[index] >= timed.fresh_from
    dog.ready_ticks = dog.ready_ticks + 1 if answers else 0
    return dog.ready_ticks >= READY_TICKS


@kernel
def watch_ignition(dog: Watchdog, values: Table[float], health: Health, tick: int, is_reset: bool) -> None:
    """An ECU that was told to reset starts again, as after an ignition cycle."""
    is_off = values[dog.ignition_column] != dog.ignition_on
    if is_reset or (health.ignition_off and not is_off):
        dog.restart_tick = tick
        _review(dog, health, tick)
    health.ignition_off = 1.0 if is_reset or is_off else 0.0
    if health.ignition_off:
        dog.off_ticks = dog.off_ticks + 1 if dog.off_tick >= dog.heard_tick else 1
        dog.off_tick = tick


@kernel
def _silent_ticks(dog: Watchdog, tick: int) -> float:
    """With the ignition on, and no fault in force."""
    since = max(dog.heard_tick, dog.excused_until)
    return tick - since - (dog.off_ticks if dog.off_tick >= since else 0)


@kernel
def has_fallen_silent(dog: Watchdog, tick: int) -> bool:
    """Whether a run that ends after that tick would end without its ECU."""
    return _silent_ticks(dog, tick) > dog.timeout_ticks + DEAD_AT_THE_END_TICKS
