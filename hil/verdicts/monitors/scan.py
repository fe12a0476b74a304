"""One compiled pass over a record, chunk by chunk, that yields the monitors' findings."""

from collections.abc import Iterator

import numpy as np

from hil.jit import Struct, Table, entry
from hil.jit.reuse import PartCache
from hil.plant.vehicle import Vehicle
from hil.quantities import WHEELS
from hil.recording.record import Record
from hil.recording.summary import Conduct, FaultSpan, Finding
from hil.sim.ring_buffer import THINNED_ROWS
from hil.verdicts.metrics.registry import Manoeuvre
from hil.verdicts.monitors import checks
from hil.verdicts.monitors.checks import CHECKS
from hil.verdicts.monitors.evidence import PLACES, SPANS_KEPT, Evidence, Ledger, Span
from hil.verdicts.monitors.excuses import Excuses, build_excuses, review
from hil.verdicts.monitors.health import History, watch_health
from hil.verdicts.monitors.motion import watch_motion
from hil.verdicts.monitors.sample import Sample, monitored_channels
from hil.verdicts.monitors.situation import Situation, assess, brake_lag_s, build_situation

CHUNK_ROWS = 1600 * THINNED_ROWS
FULL_PEDAL_BAR = 160.0


class Scan(Struct):
    samples: Table[Sample]
    situation: Situation
    excuses: Excuses
    history: History
    ledger: Ledger


@entry
def _watch(scan: Scan) -> None:
    for now in scan.samples:
        scan.ledger.time_s = now.time_s
        review(scan.excuses, now)
        assess(scan.situation, now, scan.excuses.pedal_error_bar)
        watch_motion(scan.ledger, scan.situation, scan.excuses, now)
        watch_health(scan.ledger, scan.history, scan.excuses, now)


def findings_in(
    record: Record, manoeuvre: Manoeuvre, conduct: Conduct, reuse: PartCache
) -> tuple[list[Finding], float]:
    """In order of time. Also for how long the motion was not judged."""
    faults = conduct.faults
    if conduct.stimulated:  # they may tell the ECU of a fault, such as a low voltage
        faults = [*faults, FaultSpan(kind="stimulus", target="", start_s=0, channels=conduct.stimulated)]
    delay_s, timeout_s = manoeuvre.bus_delay_ms / 1000, manoeuvre.command_timeout_ms / 1000
    scan = reuse(_new_scan, manoeuvre.vehicle, delay_s, timeout_s, faults, conduct.on_bus)
    rows, stride = (record, THINNED_ROWS) if record.thinned is None else (record.thinned, 1)
    for chunk in rows.chunks(monitored_channels(conduct.on_bus), CHUNK_ROWS):
        columns = np.array([column[::stride] for column in chunk.values()])
        words = np.zeros((columns.shape[1], Sample.dtype.itemsize // columns.itemsize))
        words[:, : len(columns)] = columns.T
        scan.samples = Table(Sample, words.view(Sample.dtype))
        _watch(scan)
    return sorted(_findings(scan.ledger), key=lambda finding: finding.start_s), scan.excuses.unjudged_s


def _new_scan(
    car: Vehicle, bus_delay_s: float, timeout_s: float, faults: list[FaultSpan], on_bus: list[str]
) -> Scan:
    return Scan(
        situation=build_situation(car, bus_delay_s),
        excuses=build_excuses(faults, on_bus),
        history=History(),
        ledger=_new_ledger(car, bus_delay_s, timeout_s),
    )


def _new_ledger(car: Vehicle, bus_delay_s: float, timeout_s: float) -> Ledger:
    """Slow brakes and a slow bus are not the ECU's doing, so they add to the patience."""
    patience_s = np.array([check.patience_s for check in CHECKS])
    patience_s[: checks.FALSE_LAMP] += brake_lag_s(car, bus_delay_s)
    patience_s[checks.LOCKED] += FULL_PEDAL_BAR / car.brake_fall_bar_per_s
    patience_s[checks.FALSE_LAMP :] += 2 * bus_delay_s
    patience_s[checks.SILENT_BRAKES :] = patience_s[checks.SILENT_BRAKES :].clip(min=timeout_s)
    evidence = Table(Evidence, len(CHECKS) * PLACES)
    evidence.array["patience_s"] = patience_s.repeat(PLACES)
    return Ledger(evidence=evidence, spans=Table(Span, len(evidence) * SPANS_KEPT))


def _findings(ledger: Ledger) -> Iterator[Finding]:
    counts, spans = ledger.evidence.array["findings"], ledger.spans.array.reshape(-1, SPANS_KEPT)
    for place in np.flatnonzero(counts):
        check = CHECKS[place // PLACES]
        wheels = [WHEELS[place % PLACES]] if check.per_wheel else WHEELS
        for start_s, end_s in spans[place, : counts[place]].tolist():
            yield Finding(
                name=check.monitor,
                text=check.trouble,
                start_s=round(start_s, 3),
                end_s=round(end_s, 3),
                wheel=wheels[0] if check.per_wheel else "",
                channels=list(dict.fromkeys(name.format(w) for name in check.channels for w in wheels)),
            )
