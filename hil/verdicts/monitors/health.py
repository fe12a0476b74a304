"""The monitors of the ECU itself: its lamp, and whether it is alive."""

from collections.abc import Iterator

from hil.jit import Struct, kernel
from hil.quantities import TICK_S
from hil.recording.summary import Finding
from hil.sim.watchdog import DEAD_TICKS
from hil.verdicts.monitors import checks
from hil.verdicts.monitors.evidence import PLACES, SAMPLE_S, Ledger, weigh
from hil.verdicts.monitors.excuses import AFTERMATH_S, FIRST_WORD_S, LAMP_BIT, LAMP_TEST_S, RESTART_S, Excuses
from hil.verdicts.monitors.sample import Sample

FIRST_START_S = DEAD_TICKS * TICK_S


class History(Struct):
    """Since the ignition came on."""

    heard: int  # commands, as bits of `stale_commands`
    awaited_s: float  # for how long the brake commands have been missing, with only a start to explain it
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
    is_awaited = stale & excuses.brake_bits & ~(expected | excuses.may_be_silent) != 0
    history.awaited_s = history.awaited_s + SAMPLE_S * (excuses.since_off_s > 0.0) if is_awaited else 0.0
    _watch_lamp(ledger, history, excuses)


def watch_end(ledger: Ledger, history: History) -> Iterator[Finding]:
    """An ECU has time to start, but a run that ends within that time does not show that it starts."""
    if history.awaited_s > ledger.evidence[checks.SILENT_BRAKES * PLACES].patience_s:
        yield Finding(
            name=checks.ALIVE,
            text="No valid brake command has come back by the end of the run",
            start_s=round(max(ledger.time_s - history.awaited_s, 0.0), 3),
            end_s=round(ledger.time_s, 3),
            channels=["command_age_ms", "ignition_off"],
        )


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
