"""What all monitors share: evidence grows while a check is missed, and fades while it is met."""

from hil.jit import Struct, Table, kernel
from hil.quantities import TICK_S, WHEELS
from hil.sim.ring_buffer import THINNED_ROWS

SAMPLE_S = THINNED_ROWS * TICK_S
SPANS_KEPT = 3  # for each check and wheel
PLACES = len(WHEELS)  # for each check; one of the whole car uses the first


class Evidence(Struct):
    patience_s: float
    fading: float
    weight_s: float
    since_s: float
    is_found: bool
    findings: int


class Span(Struct):
    start_s: float
    end_s: float


class Ledger(Struct):
    evidence: Table[Evidence]
    spans: Table[Span]
    time_s: float


@kernel
def weigh(ledger: Ledger, check: int, severity: float, wheel: int = 0) -> None:
    """At a severity of 1, a check has a finding after `patience_s`. At 0 or less the check is met."""
    place = check * PLACES + wheel
    evidence = ledger.evidence[place]
    if severity > 0.0:
        if evidence.weight_s == 0.0:
            evidence.since_s, evidence.is_found = ledger.time_s, False
        evidence.weight_s = min(evidence.weight_s + SAMPLE_S * min(severity, 1.0), evidence.patience_s)
        if evidence.weight_s == evidence.patience_s and not evidence.is_found:
            evidence.is_found = True
            evidence.findings += 1
        if evidence.is_found and evidence.findings <= SPANS_KEPT:
            span = ledger.spans[place * SPANS_KEPT + evidence.findings - 1]
            span.start_s, span.end_s = evidence.since_s, ledger.time_s
    elif evidence.weight_s:
        evidence.weight_s = max(evidence.weight_s - SAMPLE_S * evidence.fading, 0.0)


@kernel
def convict(ledger: Ledger, check: int, wheel: int) -> None:
    """Ends its patience."""
    evidence = ledger.evidence[check * PLACES + wheel]
    evidence.weight_s = evidence.patience_s
    weigh(ledger, check, 1.0, wheel)


@kernel
def suspicion(ledger: Ledger, check: int, wheel: int = 0) -> float:
    """The share of its patience that a check has used up."""
    evidence = ledger.evidence[check * PLACES + wheel]
    return evidence.weight_s / evidence.patience_s
