"""How a run ended and what happened on the way, apart from its criteria."""

import math
from collections import Counter

import numpy as np

from hil.bus.layout import Layout
from hil.bus.port import port_report
from hil.ecu.node import Node, failure
from hil.loop import tick
from hil.loop.tick import Bench
from hil.quantities import CHANNELS, COMMANDS, TICK_S, Commands
from hil.results.record import Record
from hil.results.summary import Event
from hil.results.timing import PACED_CHANNELS
from hil.scenarios.scenario import Scenario
from hil.scenarios.verdict import judged_channels

MAX_TIMEOUT_EVENTS = 100
WALL_CLOCK_CHANNELS = {*PACED_CHANNELS, "missed_deadline", "latency_ms"}


def invalidities(bench: Bench, node: Node, layout: Layout, scenario: Scenario, is_paced: bool) -> list[str]:
    """Why the run proves nothing, whatever its criteria say."""
    causes = [layout.checksum_failure] if layout.checksum_failure else []
    if bench.status == tick.CONTROLLER_FAILED:
        causes.append(failure(node))
    elif bench.status == tick.TOO_SLOW:
        causes.append(f"The car did not reach its entry speed of {scenario.speed_kph:g} km/h.")
    elif silence := _silence(bench, layout):
        causes.append(silence)
    elif bench.status == tick.OUT_OF_TIME and _is_cut_short(scenario):
        causes.append(f"The manoeuvre was cut short at {scenario.duration_s:g} s. Give a longer --duration.")
    elif bench.status != tick.RUNNING:
        missed = (
            fault
            for fault, injector in zip(scenario.faults, bench.faults, strict=False)
            if math.isinf(injector.started_s)
        )
        causes += [f"The fault {fault.kind} on {fault.target} never started." for fault in missed]
    return causes + _unseen(bench, layout, scenario, is_paced)


def _is_cut_short(scenario: Scenario) -> bool:
    is_judged = bool(scenario.criteria or scenario.expectations)
    return is_judged and (scenario.duration_s or math.inf) < (scenario.least_duration_s or 0)


def _unseen(bench: Bench, layout: Layout, scenario: Scenario, is_paced: bool) -> list[str]:
    """A criterion on something that is never observed can neither pass nor fail."""
    causes = []
    for quantity in (CHANNELS[name] for name in judged_channels(scenario)):
        if quantity.channel in WALL_CLOCK_CHANNELS and not is_paced:
            causes.append(f"The scenario judges {quantity.channel}, which lockstep does not measure.")
        elif quantity.group is not Commands:
            continue
        elif quantity not in layout.received:
            causes.append(f"The scenario judges {quantity.name}, which the signal map does not receive.")
        elif len(bench.watchdog.watched) and bench.watchdog.stamps[quantity.index] < 0:
            causes.append(f"The scenario judges {quantity.name}, of which the ECU never sent a valid value.")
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
        problem = f"The ECU sent no valid {name} for {bench.signals.health.command_age_ms / 1000:.2g} s."
    else:
        return None
    seen = ", ".join(
        f"{kind.replace('_', ' ')}: {count}"
        for kind, count in bus_counters(bench, layout).items()
        if count and not kind.startswith("frames_") and "timeout" not in kind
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
