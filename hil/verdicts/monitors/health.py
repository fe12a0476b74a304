"""The monitors of the ECU itself: its lamp, and whether it is alive."""

from hil.jit import Struct, kernel
from hil.quantities import TICK_S
from hil.sim.watchdog import DEAD_TICKS, START_TICKS
from hil.verdicts.monitors import checks
from hil.verdicts.monitors.evidence import SAMPLE_S, Ledger, weigh
from hil.verdicts.monitors.excuses import AFTERMATH_S, LAMP_BIT, Excuses
from hil.verdicts.monitors.sample import Sample

FIRST_START_S, RESTART_S = DEAD_TICKS * TICK_S, START_TICKS * TICK_S
LAMP_TEST_S = 3.0
FIRST_WORD_S = 0.2  # a lamp test starts at once


class History(Struct):
    """Since the ignition came on."""

    heard: int  # commands, as bits of `stale_commands`
    lit_s: float
    dark_s: float
    was_lit: bool
    has_warned: bool  # of a fault that is still there


@kernel
def watch_health(ledger: Ledger, history: History, excuses: Excuses, now: Sample) -> None:
    stale, has_started = int(now.stale_commands), excuses.since_off_s > RESTART_S
    history.heard = history.heard | ~stale if has_started else 0
    expected = history.heard  # an ECU need not have a lamp, but once it has shown one it must go on
    if (
        excuses.has_failed and has_started and now.time_s > FIRST_START_S
    ):  # without a fault, the run has ended
        expected |= excuses.brake_bits
    missing = stale & expected & ~excuses.may_be_silent
    weigh(ledger, checks.SILENT_BRAKES, 1.0 * (missing & excuses.brake_bits != 0))
    weigh(ledger, checks.SILENT_LAMP, 1.0 * (missing & LAMP_BIT != 0))
    _watch_lamp(ledger, history, excuses)


@kernel
def _watch_lamp(ledger: Ledger, history: History, excuses: Excuses) -> None:
    is_on = excuses.since_off_s > 0.0
    history.lit_s = history.lit_s + SAMPLE_S * excuses.lit if is_on else 0.0
    history.dark_s = history.dark_s + SAMPLE_S * excuses.dark if is_on else 0.0
    is_test = history.lit_s < LAMP_TEST_S + FIRST_WORD_S and history.dark_s < FIRST_WORD_S
    # With several faults, the lamp may have been lit for the one that has ended.
    if excuses.since_repair_s < AFTERMATH_S or not is_on:
        history.has_warned = False
    elif excuses.lit and not history.was_lit and not is_test:
        history.has_warned = excuses.active > 0
    history.was_lit = excuses.lit
    weigh(ledger, checks.FALSE_LAMP, 1.0 * (excuses.lit and not (excuses.has_failed or is_test)))
    weigh(ledger, checks.LAMP_OUT, 1.0 * (excuses.dark and history.has_warned))
    weigh(ledger, checks.NO_LAMP, 1.0 * (excuses.dark and excuses.must_warn and is_on))
