"""One compiled pass over a record, chunk by chunk, that yields the monitors' findings."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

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
from hil.verdicts.monitors.health import History, watch_end, watch_health
from hil.verdicts.monitors.motion import watch_motion
from hil.verdicts.monitors.sample import SAMPLED, Sample, monitored_channels
from hil.verdicts.monitors.situation import Situation, assess, brake_lag_s, build_situation

CHUNK_ROWS = 1600 * THINNED_ROWS
FULL_PEDAL_BAR = 160.0


class _Lags(NamedTuple):
    """Slow brakes and a slow bus are not the ECU's doing, so they add to the patience."""

    brake_s: float
    release_s: float  # of a full pedal's pressure
    bus_s: float
    timeout_s: float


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
    car, delay_s = manoeuvre.geared_vehicle, manoeuvre.bus_delay_ms / 1000
    lags = reuse(_lags, car, delay_s, manoeuvre.command_timeout_ms / 1000)
    scan = reuse(_new_scan, lags, conduct.faults, conduct.stimulated, conduct.on_bus)
    scan.situation = reuse(build_situation, car, delay_s)  # a sweep of cars keeps all the rest
    for rows in (
        record.thinned() if record.thinned else _thinned(record, monitored_channels(conduct.on_bus, car))
    ):
        scan.samples = Table(Sample, rows.view(Sample.dtype))
        _watch(scan)
    found = [*_findings(scan.ledger), *watch_end(scan.ledger, scan.history)]
    return sorted(found, key=lambda finding: finding.start_s), scan.excuses.unjudged_s


def _lags(car: Vehicle, delay_s: float, timeout_s: float) -> _Lags:
    release_s = FULL_PEDAL_BAR / (car.brake_fall_bar_per_s * car.fluidity)
    return _Lags(brake_lag_s(car, delay_s), release_s, delay_s, timeout_s)


def _thinned(record: Record, channels: list[str]) -> Iterator[NDArray[np.float64]]:
    for chunk in record.chunks(channels, CHUNK_ROWS):
        columns = np.array([column[::THINNED_ROWS] for column in chunk.values()])
        rows = np.zeros((columns.shape[1], len(SAMPLED)))
        rows[:, : len(columns)] = columns.T
        yield rows


def _new_scan(lags: _Lags, faults: list[FaultSpan], stimulated: list[str], on_bus: list[str]) -> Scan:
    return Scan(
        excuses=build_excuses(faults, stimulated, on_bus), history=History(), ledger=_new_ledger(lags)
    )


def _new_ledger(lags: _Lags) -> Ledger:
    patience_s = np.array([check.patience_s for check in CHECKS])
    patience_s[: checks.FALSE_LAMP] += lags.brake_s
    patience_s[checks.LOCKED] += lags.release_s
    patience_s[checks.FALSE_LAMP :] += 2 * lags.bus_s
    patience_s[checks.SILENT_BRAKES :] = patience_s[checks.SILENT_BRAKES :].clip(min=lags.timeout_s)
    evidence = Table(Evidence, len(CHECKS) * PLACES)
    evidence.array["patience_s"] = patience_s.repeat(PLACES)
    evidence.array["fading"] = np.repeat([check.fading for check in CHECKS], PLACES)
    return Ledger(evidence=evidence, spans=Table(Span, len(evidence) * SPANS_KEPT))


def _findings(ledger: Ledger) -> Iterator[Finding]:
    counts, spans = ledger.evidence.array["findings"], ledger.spans.array.reshape(-1, SPANS_KEPT)
    for place in counts.nonzero()[0]:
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
