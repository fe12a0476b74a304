"""How a run ended and what happened on the way, apart from its criteria."""

import math
from collections import Counter
from collections.abc import Iterable, Sequence

from hil.channels import Channel, unlogged_name
from hil.ecu.controller import Controller
from hil.ecu.loading import EXTERNAL, NONE
from hil.ecu.node import failure
from hil.quantities import CHANNELS, COMMANDS, TICK_S, Commands, Role
from hil.realtime.budget import NEAR_MISS, doubt, is_near_miss
from hil.recording.record import Record
from hil.recording.summary import Conduct, Event, Timing
from hil.scenarios.action_file import Taken
from hil.scenarios.build import Setup
from hil.scenarios.fault_spans import fault_spans, scripted_spans, stimulated, struck_messages
from hil.scenarios.inputs import first_changes_s
from hil.scenarios.ranges import beyond_range, too_banked
from hil.sim import tick
from hil.sim.course import lanes_of
from hil.sim.faults import Fault, Injector
from hil.verdicts.metrics.registry import stretches

MAX_TIMEOUT_EVENTS = 100
ANSWER_S = 0.5  # for an input of the driver to show an effect
SETTLE_S = 1.5  # after the steering robot's program


def conduct_of(
    setup: Setup,
    record: Record,
    timing: Timing | None = None,
    incidents: Sequence[str] = (),
    actions: Iterable[Taken] = (),
) -> Conduct:
    """A run on the wall clock brings its `timing`. A clock may have `incidents` of its own."""
    faults = fault_spans(setup, actions)
    replay, stalled = setup.replay, doubt(timing) if timing and setup.controller == EXTERNAL else ""
    conduct = Conduct(
        incidents=[
            *incidents,
            *filter(None, [setup.layout.checksum_failure, *_incidents(setup)]),
            *(replay.incidents() if replay else beyond_range(setup, {f.target.lower() for f in faults})),
        ],
        doubt=(replay and replay.doubt) or stalled or too_banked(setup),
        cut_short=_cut_short(setup) or _too_late(setup),
        unfinished=_unfinished(setup),
        unobserved={name: why for name in record if (why := _unobserved(setup, name, bool(timing)))},
        on_bus=setup.on_bus,
        stimulated=stimulated(setup),
        faults=faults,
        uncompared=_uncompared(setup),
    )
    was_disturbed = timing and timing.missed_while_acting and not conduct.doubt
    if was_disturbed and is_near_miss(setup.judge.score(record, setup.scenario, conduct).criteria):
        return conduct.model_copy(update={"doubt": NEAR_MISS})
    return conduct


def _uncompared(setup: Setup) -> list[str]:
    """The answers that a bus log lacks, or that a built-in controller has no output for."""
    if not (replay := setup.replay):
        return []
    names = (unlogged_name(each.name) for each in setup.channels.further if each.role == Role.LOGGED)
    return [name for name in names if replay.lacks(name) or _is_unwritten(setup, name)]


def _is_unwritten(setup: Setup, name: str) -> bool:
    message = setup.layout.messages[setup.layout.message_index(name)]
    is_written = setup.node.is_firmware or message.fills(name.partition(".")[2])
    return isinstance(setup.controller, Controller) and not is_written


def _cut_short(setup: Setup) -> str:
    duration_s, least_s = setup.scenario.duration_s or math.inf, setup.scenario.least_duration_s or 0
    if setup.sim.status != tick.OUT_OF_TIME or duration_s >= least_s:
        return ""
    return f"The manoeuvre was cut short at {duration_s:g} s. Give a longer --duration or duration_s."


def _follows_its_plan(setup: Setup) -> bool:
    """A script and a user at the wheel stop when they like, and a bus log has no driver."""
    return not (setup.scenario.scripted or setup.scenario.manual or setup.replay)


def _too_late(setup: Setup) -> str:
    """What the driver was still to do when the time ran out."""
    sim, scenario = setup.sim, setup.scenario
    if sim.status != tick.OUT_OF_TIME or not _follows_its_plan(setup):
        return ""
    answer_s = min(ANSWER_S, sim.step * TICK_S / 10)  # a very short run looks for a quick answer
    due_s = {f"driver.{name}": time_s + answer_s for name, time_s in first_changes_s(scenario).items()}
    if robot := scenario.driver.robot:
        column = CHANNELS["steering_wheel_rad"].column
        program = next(track.points for track in sim.driver.tracks if track.column == column)
        settle_s = 0 if robot.shape == "fishhook" else SETTLE_S  # its slow return is that time
        due_s["driver.robot"] = program.array["time_s"][-1] + settle_s
    for name, time_s in due_s.items():
        if (lacking_s := time_s - sim.driver.script_ticks * TICK_S) > TICK_S:
            return (
                f"The run ended {lacking_s:.3g} s too soon to show the effect of {name}. "
                "Start that earlier, or give a longer --duration or duration_s."
            )
    return ""


def _unfinished(setup: Setup) -> str:
    sim, scenario = setup.sim, setup.scenario
    is_over = sim.status in (tick.ENDED, tick.OUT_OF_TIME) and _follows_its_plan(setup)
    lanes = lanes_of(scenario.course, scenario.vehicle.width_m) if scenario.course and is_over else []
    if not lanes or sim.signals.truth.x_m >= lanes[-1].to_x_m:
        return ""
    return f"The run ended before the last cone, at x_m = {lanes[-1].to_x_m:g}. Let it run further."


def _incidents(setup: Setup) -> list[str]:
    sim, scenario = setup.sim, setup.scenario
    if sim.status == tick.CONTROLLER_FAILED:
        return [failure(setup.node, max(sim.tick - sim.step - 1, 0))]
    if sim.status == tick.TOO_SLOW:
        return [f"The car did not reach its entry speed of {scenario.speed_kph:g} km/h."]
    if silence := _silence(setup):
        return [silence]
    if sim.status == tick.NEVER_READY:
        return ["The ECU never sent steady commands with ecu_ready set, so the run did not start."]
    if sim.status == tick.RUNNING:
        return []
    faults = [
        f"The fault {fault.kind} on {fault.target} {problem}."
        for fault, injector in zip(scenario.faults, sim.faults, strict=False)
        if (problem := _without_effect(setup, fault, injector))
    ]
    return faults + [
        f"The run ended before the stimulus {name} first changed, at {time_s:.3f} s."
        for name, time_s in setup.stimuli.first_changes_s.items()
        if time_s > sim.step * TICK_S
    ]


def _without_effect(setup: Setup, fault: Fault, injector: Injector) -> str:
    if math.isinf(injector.started_s):
        return "never started"
    messages, sim = struck_messages(setup.layout, fault.kind, fault.target, injector), setup.sim
    if not messages or any(message.direction == "receive" for message in messages):
        return ""
    first = round(injector.started_s / TICK_S)
    wait = min(((m.phase_ms or 0) - (sim.tick - sim.step + first)) % m.period_ms for m in messages)
    is_sent, message = wait < injector.for_s / TICK_S - 0.5 and first + wait <= sim.step, messages[0]
    return "" if is_sent else f"was in no frame: {message.name} goes out only every {message.period_ms} ms"


def _unobserved(setup: Setup, channel: str, is_paced: bool) -> str | None:
    """A criterion on something that is never observed can neither pass nor fail."""
    if not (quantity := CHANNELS.get(channel)):
        return _unheard(setup, setup.channels[channel])
    if quantity.role == Role.WALL_CLOCK and not is_paced:
        return f"{channel}, which lockstep does not measure"
    if quantity.group is not Commands:
        return None
    if quantity not in setup.layout.received:
        return f"{quantity.name}, which the signal map does not receive"
    if setup.controller != NONE and setup.sim.watchdog.stamps[quantity.index] < 0:
        return f"{quantity.name}, of which the ECU never sent a valid value"
    return None


def _unheard(setup: Setup, channel: Channel) -> str | None:
    if channel.role != Role.RECEIVED:
        return None
    message = setup.layout.messages[setup.layout.message_index(channel.name)]
    if isinstance(setup.controller, Controller) and _is_unwritten(setup, channel.name):
        remedy = f". If the bench is to send it, add {message.name} to rest_bus" * message.is_only_heard
        return f"{channel.name}, which controller {setup.controller.name} does not write{remedy}"
    if setup.sim.port.stamps[channel.column] < 0:
        return f"{channel.name}, which never came in a valid frame"
    return None


def _silence(setup: Setup) -> str | None:
    sim, dog = setup.sim, setup.sim.watchdog
    if not len(dog.watched):
        return None
    oldest = min(dog.watched.array.tolist(), key=dog.stamps.array.item)
    name = list(COMMANDS)[oldest]
    if dog.stamps[oldest] < 0 and not dog.excused_until:
        problem = f"The ECU never sent a valid {name}."
    elif sim.status == tick.SILENT_ECU:
        problem = f"The ECU sent no valid {name} for {sim.signals.health.command_age_ms / 1000:.2g} s."
    else:
        return None
    seen = ", ".join(
        f"{kind.replace('_', ' ')}: {count}"
        for kind, count in bus_counters(setup).items()
        if count and not kind.startswith("frames_") and "timeout" not in kind
    )
    return f"{problem} {f'Seen instead: {seen}.' if seen else '`hil check` shows what is on the bus.'}"


def bus_counters(setup: Setup) -> dict[str, int]:
    report = setup.bus_report
    counters = Counter({name: count for name, count in report.items() if isinstance(count, int)})
    for counts in report["messages"].values():
        counters.update({kind: count for kind, count in counts.items() if kind != "frames"})
    counters.update({kind: sum(report[kind].values()) for kind in ("saturations", "fault_codes")})
    return {**counters, "command_timeouts": setup.sim.watchdog.timeouts}


def events(setup: Setup, record: Record) -> list[Event]:
    end_s = max(record.rows - 1, 0) * TICK_S
    found = [
        Event(time_s=time_s, text=f"Fault {fault.kind} on {fault.target} {verb}")
        for fault in scripted_spans(setup)
        for verb, time_s in (("starts", fault.start_s), ("ends", fault.end_s))
        if time_s is not None and time_s <= end_s
    ]
    if setup.sim.watchdog.timeouts:
        rows = stretches(record["command_timeout"] > 0)[0][:MAX_TIMEOUT_EVENTS]
        found += [
            Event(time_s=row * TICK_S, text="Command timeout: the driver's input passes through")
            for row in rows
        ]
    if setup.replay:
        names = ", ".join(_uncompared(setup))
        return setup.replay.events() + [Event(time_s=0, text=f"Not compared: {names}")] * bool(names) + found
    for signal, count in setup.bus_report["saturations"].items():
        found.append(Event(time_s=end_s, text=f"{signal} was at the end of its range in {count} frames"))
    return sorted(found, key=lambda event: event.time_s)
