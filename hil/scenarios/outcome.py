"""How a run ended and what happened on the way, apart from its criteria."""

import math
from collections import Counter

import numpy as np

from hil.bus.layout import Layout
from hil.bus.port import port_report
from hil.ecu.node import Node, failure
from hil.loop import tick
from hil.loop.tick import Bench
from hil.quantities import COMMANDS, TICK_S
from hil.results.record import Record
from hil.results.summary import Event
from hil.scenarios.scenario import Scenario

MAX_TIMEOUT_EVENTS = 100


def invalidities(bench: Bench, node: Node, layout: Layout, scenario: Scenario) -> list[str]:
    """Why the run proves nothing, whatever its criteria say."""
    causes = [layout.checksum_failure] if layout.checksum_failure else []
    if bench.status == tick.CONTROLLER_FAILED:
        causes.append(failure(node))
    elif bench.status == tick.TOO_SLOW:
        causes.append(f"The car did not reach its entry speed of {scenario.speed_kph:g} km/h.")
    elif silence := _silence(bench, layout):
        causes.append(silence)
    elif bench.status != tick.RUNNING:
        missed = (
            fault
            for fault, injector in zip(scenario.faults, bench.faults, strict=False)
            if math.isinf(injector.started_s)
        )
        causes += [f"The fault {fault.kind} on {fault.target} never started." for fault in missed]
    return causes


def _silence(bench: Bench, layout: Layout) -> str | None:
    dog = bench.watchdog
    if not len(dog.watched):
        return None
    stamps = dog.stamps.array[dog.watched.array]
    name = list(COMMANDS)[dog.watched[int(stamps.argmin())]]
    if stamps.min() < 0 and not dog.excused_until:
        problem = f"The ECU never sent a valid {name}."
    elif bench.status == tick.SILENT_ECU:
        problem = f"The ECU sent no valid {name} for 1 s."
    else:
        return None
    refused = {
        kind: count for kind, count in bus_counters(bench, layout).items() if not kind.startswith("frames_")
    }
    seen = ", ".join(
        f"{kind.replace('_', ' ')}: {count}"
        for kind, count in refused.items()
        if count and "timeout" not in kind
    )
    return f"{problem} {f'Seen instead: {seen}.' if seen else '`hil check` shows what is on the bus.'}"


def bus_counters(bench: Bench, layout: Layout) -> dict[str, int]:
    report = port_report(bench.port, layout)
    counters = Counter({name: count for name, count in report.items() if isinstance(count, int)})
    for counts in report["messages"].values():
        counters.update({kind: count for kind, count in counts.items() if kind != "frames"})
    counters.update({kind: sum(report[kind].values()) for kind in ("saturations", "fault_codes")})
    return {**counters, "command_timeouts": bench.watchdog.timeouts}


def events(bench: Bench, layout: Layout, scenario: Scenario, record: Record) -> list[Event]:
    end_s = max(record.rows - 1, 0) * TICK_S
    found = []
    for fault, injector in zip(scenario.faults, bench.faults, strict=False):
        moments = {"starts": injector.started_s, "ends": injector.started_s + injector.for_s}
        what = f"Fault {fault.kind} on {fault.target}"
        found += [
            Event(time_s=time_s, text=f"{what} {verb}") for verb, time_s in moments.items() if time_s <= end_s
        ]
    if bench.watchdog.timeouts:
        rows = np.flatnonzero(np.diff(record["command_timeout"], prepend=0) > 0)[:MAX_TIMEOUT_EVENTS]
        found += [
            Event(time_s=row * TICK_S, text="Command timeout: the driver's input passes through")
            for row in rows
        ]
    for signal, count in port_report(bench.port, layout)["saturations"].items():
        found.append(Event(time_s=end_s, text=f"{signal} was at the end of its range in {count} frames"))
    return sorted(found, key=lambda event: event.time_s)
