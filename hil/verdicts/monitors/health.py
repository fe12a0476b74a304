"""The monitors of the ECU itself: its lamp, and whether it is alive."""

from hil.jit import Struct, kernel
from hil.verdicts.monitors import checks
from hil.verdicts.monitors.evidence import SAMPLE_S, Ledger, weigh
from hil.verdicts.monitors.excuses import AFTERMATH_S, LAMP_BIT, Excuses
from hil.verdicts.monitors.sample import Sample

START_UP_S, LAMP_TEST_S = 1.0, 3.0  # from ignition on
FIRST_WORD_S = 0.2  # a lamp test starts at once


class History(Struct):
    """Since the ignition came on."""

    heard: int  # commands, as bits of `stale_commands`
    dark_s: float
    was_lit: bool
    has_warned: bool  # of a fault that is still there


@kernel
def watch_health(ledger: Ledger, history: History, excuses: Excuses, now: Sample) -> None:
    stale = int(now.stale_commands)
    history.heard = history.heard | ~stale if excuses.on_s else 0
    # An ECU need not have a lamp. Once it has shown one, it must go on doing so.
    expected = history.heard | excuses.brake_bits if excuses.on_s > START_UP_S else history.heard
    missing = stale & expected & ~excuses.may_be_silent
    weigh(ledger, checks.SILENT_BRAKES, 1.0 * (missing & excuses.brake_bits != 0))
    weigh(ledger, checks.SILENT_LAMP, 1.0 * (excuses.has_lamp and missing & LAMP_BIT != 0))
    _watch_lamp(ledger, history, excuses)


@kernel
def _watch_lamp(ledger: Ledger, history: History, excuses: Excuses) -> None:
    is_on = excuses.on_s > 0.0
    history.dark_s = history.dark_s + SAMPLE_S * excuses.dark if is_on else 0.0
    is_test = excuses.on_s < LAMP_TEST_S + FIRST_WORD_S and history.dark_s < FIRST_WORD_S
    # With several faults, the lamp may have been lit for the one that has ended.
    if excuses.since_repair_s < AFTERMATH_S or not is_on:
        history.has_warned = False
    elif excuses.lit and not history.was_lit and not is_test:
        history.has_warned = excuses.active > 0
    history.was_lit = excuses.lit
    weigh(ledger, checks.FALSE_LAMP, 1.0 * (excuses.lit and not (excuses.has_failed or is_test)))
    weigh(ledger, checks.LAMP_OUT, 1.0 * (excuses.dark and history.has_warned))
    weigh(ledger, checks.NO_LAMP, 1.0 * (excuses.dark and excuses.must_warn and is_on))
