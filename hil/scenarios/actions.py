"""What can be worked by hand or by script in a scenario, and what doing so means for its verdict."""

import contextlib
import functools
import itertools
import math
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

import numpy as np

from hil.bus.frame import Frame
from hil.bus.layout import Layout
from hil.bus.message import MAX_DELAY_TICKS, Distortion
from hil.channels import Channel, is_signal
from hil.errors import InputError
from hil.jit import Table
from hil.plant.road import Area, Patch, build_area
from hil.quantities import TICK_S, Role
from hil.recording.summary import Event, Summary
from hil.scenarios.action_file import (
    HAND_INPUTS,
    MAX_TIME_S,
    Control,
    ControlPanel,
    Taken,
    append_actions,
    read_actions,
)
from hil.scenarios.scenario import IGNITION, SCRIPTED, Scenario
from hil.sim.actions import (
    ABANDONED,
    BY_USER,
    END,
    FIRST_FAULT,
    FRAME,
    RESET,
    ROAD,
    SCRIPT_RAISED,
    SCRIPT_TIMED_OUT,
    Action,
)
from hil.sim.faults import (
    FRAME_KINDS,
    MOST_LEAK_BAR_PER_S,
    PUMPS,
    SENSOR_KINDS,
    WHEEL_KINDS,
    WHEEL_SETS,
    Fault,
    Injector,
    build_injector,
)
from hil.sim.inbox import Inbox
from hil.sim.tick import Simulation
from hil.tire.surface import SURFACES, Surface

MAX_EVENTS = 1000
QUEUED_FRAMES = 1024
MAX_SWITCHED_SIGNALS = 64
SHORTEST_DRIVE_S = 0.5  # in less, an ECU has had no time to do anything wrong
SCRIPT_NAMES = {"pedal_bar": "master_pressure_bar", "steering_deg": "steering_wheel_deg"}  # as in a scenario
_AMOUNTS = {
    "offset": (-1e5, 1e5),
    "noisy": (0, 1e5),
    "delayed": (0, MAX_DELAY_TICKS),
    "leak": (0, MOST_LEAK_BAR_PER_S),
}


def roads_of(scenario: Scenario) -> dict[str, Surface]:
    return SURFACES if scenario.road in SURFACES.values() else {"scenario": scenario.road, **SURFACES}


def controls_of(scenario: Scenario, layout: Layout) -> ControlPanel:
    """A script has no switches, because its faults become the scenario's own."""
    signals = [Control(channel.name, *channel.fits or ()) for channel in _settable(scenario, layout)]
    return ControlPanel(
        [
            Control("end", BY_USER, SCRIPT_RAISED if scenario.scripted else ABANDONED),
            Control("pedal_bar", *SCRIPTED["master_pressure_bar"][1:]),
            Control("throttle_percent", 0, 100),
            Control("steering_deg", *SCRIPTED["steering_wheel_deg"][1:]),
            Control("road", choices=list(roads_of(scenario))),
            *(
                [Control(IGNITION), Control("reset_s", 0, MAX_TIME_S), *signals]
                if scenario.scripted
                else _switches(layout)
            ),
        ]
    )


def fit_inbox(sim: Simulation, scenario: Scenario, layout: Layout) -> None:
    """The inbox has a switch for every fault and the actions that the scenario repeats."""
    controls = controls_of(scenario, layout)
    actions = np.fromiter(
        read_actions(scenario.hand_inputs, controls) if scenario.hand_inputs else (), Action.dtype
    )
    if scenario.manual and scenario.hand_inputs:  # a run that was killed has no action that ends it
        sim.last_step = min(sim.last_step, actions["step"].max(initial=0) + 1)
    switches = () if scenario.scripted else _switches(layout).values()
    sim.faults = Table.of(Injector, [*sim.faults, *switches])
    names = [channel.name for channel in _settable(scenario, layout)]
    signals = [Distortion(message=layout.message_index(name), number=layout.number(name)) for name in names]
    sim.has_inbox = True
    sim.inbox = Inbox(
        wanted=Table(float, np.full(len(controls), math.nan)),
        applied=Table(float, np.full(len(controls), math.nan)),
        switches=Table(Injector, sim.faults.array[len(scenario.faults) :]),
        signals=Table.of(Distortion, signals),
        frames=Table(Frame, QUEUED_FRAMES),
        stored_frames=Table(Frame, np.frombuffer(controls.frames, Frame.dtype)),
        roads=Table.of(Area, [build_area(Patch(road=road)) for road in roads_of(scenario).values()]),
        nm_per_percent=scenario.vehicle.max_drive_torque_nm / 100,
        actions=Table(Action, actions),
        is_scripted=scenario.scripted,
        in_charge=scenario.manual and not scenario.hand_inputs,
    )


def _settable(scenario: Scenario, layout: Layout) -> list[Channel]:
    return [channel for channel in layout.channels.further if scenario.scripted and channel.role == Role.SENT]


@functools.lru_cache(4)
def _switches(layout: Layout) -> dict[Control, Injector]:
    sensors, messages = [q.name for q in layout.sent], [message.name for message in layout.messages]
    pairs: Iterable[tuple[Any, str]] = itertools.chain(
        itertools.product(SENSOR_KINDS, sensors),
        itertools.product(FRAME_KINDS, messages),
        itertools.product(["invalid_value"], sensors),
        ((kind, on) for kind in WHEEL_KINDS for on in (PUMPS if kind == "dead_pump" else WHEEL_SETS)),
        itertools.product([*SENSOR_KINDS, "invalid_value"], list(layout.named)[:MAX_SWITCHED_SIGNALS]),
        itertools.product(FRAME_KINDS, layout.bus_names if layout.bus_names[1:] else ()),
    )
    switches = {}
    for kind, target in pairs:
        with contextlib.suppress(InputError):  # such as a wrong checksum in a message that has none
            amount = 1 if kind in (*_AMOUNTS, "fade") else None
            injector = build_injector(
                Fault(kind=kind, target=target, amount=amount), layout, layout.channels.find
            )
            injector.at_s = math.inf
            switches[Control(f"{kind} on {target}", *_AMOUNTS.get(kind, (0, 1)))] = injector
    return switches


def taken_actions(sim: Simulation, scenario: Scenario, layout: Layout, folder: Path) -> Iterator[Taken]:
    """Those that may have switched a fault."""
    if scenario.scripted:
        return
    if sim.has_inbox and sim.inbox.is_live:
        with contextlib.suppress(InputError):  # there were none, or else `keep_actions` says what is wrong
            yield from read_actions(folder / HAND_INPUTS, controls_of(scenario, layout))
    elif sim.has_inbox:
        yield from sim.inbox.actions.array[: sim.inbox.next_action].tolist()


def signals_set(sim: Simulation, scenario: Scenario, layout: Layout) -> list[str]:
    settable = zip(_settable(scenario, layout), sim.inbox.signals if sim.has_inbox else (), strict=False)
    return [channel.name for channel, signal in settable if sim.started and not math.isnan(signal.bias)]


def ended_by_hand(sim: Simulation) -> bool:
    """Whether the user pressed End run, in this run or in the one that it replays."""
    return bool(sim.has_inbox) and BY_USER in (sim.inbox.wanted[END], sim.inbox.applied[END])


def keep_actions(
    summary: Summary, sim: Simulation, scenario: Scenario, layout: Layout, folder: Path
) -> Summary:
    """Completes the folder's file of actions, and returns the summary as they leave it."""
    inbox, controls, path = sim.inbox, controls_of(scenario, layout), folder / HAND_INPUTS
    is_touched = not np.isnan(inbox.applied.array).all()
    if not (is_touched or scenario.manual or scenario.hand_inputs or scenario.scripted):
        return summary
    actions = [] if inbox.is_live else inbox.actions.array[: inbox.next_action].tolist()
    controls.frames += inbox.stored_frames.array.tobytes()
    if (is_touched or scenario.manual) and math.isnan(inbox.applied[END]) and not scenario.scripted:
        actions.append((max(sim.step - 1, 0), END, BY_USER))
    try:
        append_actions(path, controls, actions)
        if scenario.scripted:
            taken = read_actions(path, controls) if inbox.is_live else actions
            events, causes = _of_a_script(taken, controls, summary, is_repeat=bool(scenario.hand_inputs))
        else:
            events, causes = _judged(read_actions(path, controls), controls, scenario)
    except (OSError, InputError) as error:
        return summary.invalidated(f"The hand inputs could not be saved: {error}")
    if scenario.manual and summary.verdict == "pass":
        causes = causes or _cut_short(sim)
    summary = summary.replace(
        config=summary.config | {"hand_inputs": HAND_INPUTS},
        events=sorted([*summary.events, *events], key=lambda event: event.time_s),
    )
    return functools.reduce(Summary.invalidated, causes, summary)


def _cut_short(sim: Simulation) -> list[str]:
    """A drive by hand has no criteria that would notice."""
    time_s, inbox = sim.step * TICK_S, sim.inbox
    if inbox.next_action < len(inbox.actions):
        whole_s = inbox.actions[len(inbox.actions) - 1].step * TICK_S
        return [f"The replay was cut short at {time_s:.2f} s. The drive lasts {whole_s:.2f} s."]
    is_brief = time_s < SHORTEST_DRIVE_S
    return [f"The drive ended after {time_s:.2f} s. It must last at least {SHORTEST_DRIVE_S} s."] * is_brief


def _of_a_script(
    actions: Iterable[Taken], controls: ControlPanel, summary: Summary, is_repeat: bool
) -> tuple[list[Event], list[str]]:
    """A script that did not come to its end is no pass, and nor is the repeat of its run."""
    events: list[Event] = []
    causes: list[str] = []
    for step, number, value in actions:
        if number == END:
            how = "timed out" if value == SCRIPT_TIMED_OUT else "ended early"
            if summary.verdict == "pass" or (is_repeat and value != SCRIPT_TIMED_OUT):
                causes.append(f"The script of this run {how}, at {(step + 1) * TICK_S:.3f} s.")
        elif number not in (FRAME, RESET) and len(events) < MAX_EVENTS:
            name, shown = controls.encode(number, value)
            shown = summary.channel_table[name].value_names.get(shown, shown) if is_signal(name) else shown
            text = f"The script set {SCRIPT_NAMES.get(name, name)} to {shown}".removesuffix(".0")
            events.append(Event(time_s=step * TICK_S, text=text))
    return events, causes


def _judged(
    actions: Iterable[Taken], controls: ControlPanel, scenario: Scenario
) -> tuple[list[Event], list[str]]:
    """The events among the actions, and why they make the run invalid, if they do."""
    events: list[Event] = []
    causes: list[str] = []
    for step, number, value in actions:
        time_s, (name, shown) = step * TICK_S, controls.encode(number, value)
        if number == END and value == ABANDONED:
            causes.append("The live view's server stopped answering, so the run was ended.")
        elif not (scenario.manual or causes):
            causes.append(
                f"The run was ended by hand at {time_s:.3f} s, before the scenario was complete."
                if number == END
                else f"The control {name} was changed by hand at {time_s:.3f} s, "
                "so the run did not follow the scenario."
            )
        if number >= ROAD and len(events) < MAX_EVENTS:
            state = "off" if not value else "on" if value == 1 else f"on, by {value:g}"
            text = f"Fault {name} switched {state}" if number >= FIRST_FAULT else f"Road changed to {shown}"
            events.append(Event(time_s=time_s, text=text))
    return events, causes
