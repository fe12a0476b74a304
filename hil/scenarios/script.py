"""The bench's end of a test script. Its requests are taken between two ticks.

What a script does becomes a scenario: its faults and waits join the scenario's faults and expectations,
and the rest are actions in the inbox. So the run is judged and repeated like any other.
"""

import dataclasses
import math
from collections.abc import Set
from typing import Any, NamedTuple

import numpy as np

from hil.bus.frame import PACKED, SCRIPTED, Frame
from hil.bus.message import key_of
from hil.channels import Channel, ChannelTable, is_signal
from hil.ecu.controller import Controller
from hil.errors import InputError
from hil.jit import Table
from hil.quantities import SENSORS, TICK_S, Role
from hil.recording.summary import Event
from hil.scenarios.action_file import STEPS_PER_S, Taken
from hil.scenarios.actions import MAX_EVENTS, SCRIPT_NAMES, controls_of, fit_inbox
from hil.scenarios.build import Setup
from hil.scenarios.scenario import IGNITION, MAX_ITEMS
from hil.scenarios.script_channels import find_channel, signal_control
from hil.scenarios.source import ScenarioSource
from hil.settings import suggest
from hil.sim.actions import END, FRAME, IGNITION_KEY, RESET, SCRIPT_TIMED_OUT, Action
from hil.sim.conditions import build_condition
from hil.sim.faults import Fault, Injector, build_injector
from hil.sim.formula import parse
from hil.sim.ring_buffer import BufferShape, ring_buffer
from hil.sim.script_link import ScriptLink, holds_now
from hil.verdicts.expectations import Expectation
from hil.verdicts.judge import Judge

HEARD_FRAMES = 131_072
FRAMES_PER_REPLY = 256
_DRIVER = {name: control for control, name in SCRIPT_NAMES.items()}
_SETTABLE = [*_DRIVER, "throttle_percent", "road", IGNITION]


class Progress(NamedTuple):
    tick: int
    step: int
    is_ready: bool  # the ECU
    started: bool
    is_over: bool
    bus_runs: bool
    came_s: float | None  # when the awaited condition held
    heard: int  # frames so far


class Script:
    """With `holds`, the record starts only once it is released, and the bus outlasts it."""

    def __init__(self, setup: Setup, holds: bool, pauses: bool) -> None:
        self._setup, self._sim = setup, setup.sim
        sim, scenario = setup.sim, setup.scenario.model_copy(update={"scripted": True})
        self._had_inbox = sim.has_inbox
        if not sim.has_inbox:
            fit_inbox(sim, scenario, setup.layout)
        self._controls = controls_of(scenario, setup.layout)
        sim.has_script = True
        sim.script = self._link = ScriptLink(
            seen=Table(float, len(sim.signals.values)),
            heard=ring_buffer(BufferShape((), 1, HEARD_FRAMES)),
            awaited=build_condition("time_s < 0", setup.channels.find),
            pauses=pauses,
            holds_start=holds,
        )
        self._link.heard.frames.array.view("B").fill(0)  # maps every page now rather than during a tick
        holds_now(self._link)  # loads its machine code
        channels = setup.channels
        self._lamps = [c.column for c in channels.values() if channels[c.carries or c.name].role == Role.LAMP]
        self._faults = list(scenario.faults)
        if not self._had_inbox:
            self._injectors = Table.of(Injector, [*sim.faults, *[Injector()] * MAX_ITEMS])
            sim.faults = Table(Injector, self._injectors.array[: len(self._faults)])
        self._was_lit = False  # the lamp, before the first fault
        self._changed: dict[int, tuple[int, float]] = {}  # each control's last step and value
        self._waits: list[Expectation] = []
        self._actions: list[Taken] = []
        self._frames = bytearray()
        self._named: dict[str, None] = {}
        self._changes: dict[str, Any] = {}
        self.notes: list[Event] = []
        self.lingers = holds
        self.is_over = False
        self.cause: str | None = None  # why the script has ended the run

    def progress(self) -> Progress:
        sim, link = self._sim, self._link
        came_s = None if link.is_waiting else link.came_s
        is_ready, bus_runs = (
            sim.tick > 0 and not (sim.waiting or sim.awaits_ecu),
            self.lingers or not self.is_over,
        )
        heard = link.heard.frame_ring.written
        return Progress(sim.tick, sim.step, is_ready, sim.started, self.is_over, bus_runs, came_s, heard)

    def release(self) -> None:
        self._link.holds_start = False

    def get(self, name: str) -> float:
        return self._link.seen[self._find(name).column]

    def set(self, name: str, value: float | str) -> None:
        self._check_changeable()
        if is_signal(name):
            name, value = signal_control(self._setup.layout, self._find(name), value)
        elif name.lower() not in _SETTABLE:
            raise InputError(f"{name} cannot be set. A signal is MESSAGE.SIGNAL. {suggest(name, _SETTABLE)}")
        elif (name := name.lower()) == IGNITION:
            if SENSORS[IGNITION] not in self._setup.layout.sent:
                raise InputError(f"{self._setup.layout.files[1]} does not send ignition. Add it to [send].")
            if value not in (0, 1):
                raise InputError("ignition must be 0 or 1.")
        elif isinstance(value, str):
            value = value.lower()
        try:
            control, number = self._controls.decode(_DRIVER.get(name, name), value)
        except ValueError as error:
            raise InputError(f"{str(error).replace(_DRIVER.get(name, name), name)}.") from error
        if name == IGNITION or (is_signal(name) and self._setup.channels[name].steps):
            self._check_was_sent(name, control, number)
        self._act(control, number)

    def expect_reset(self) -> None:
        self._act(RESET, self._sim.step / STEPS_PER_S)

    def inject(self, fault: Fault) -> Fault:
        """Returns it with its time."""
        self._check_changeable()
        _check_room(len(self._faults), "faults")
        for name in (
            *[fault.target] * is_signal(fault.target),
            *(parse(fault.when).names if fault.when else ()),
        ):
            self._find(name)
        fault = fault.model_copy(update={"at_s": max(fault.at_s, (self._sim.step + 1) / STEPS_PER_S)})
        self._injectors[len(self._faults)] = build_injector(
            fault, self._setup.layout, self._setup.channels.find
        )
        if not any(math.isfinite(each.started_s) for each in self._sim.faults):
            self._was_lit = bool((self._link.seen.array[self._lamps] == 1).any())
        self._faults.append(fault)
        self._sim.faults = Table(Injector, self._injectors.array[: len(self._faults)])
        return fault

    def clear(self, fault: Fault | None) -> None:
        """That fault, or else all that are in force."""
        self._check_running()
        next_s, found = (self._sim.step + 1) / STEPS_PER_S, False
        for index, each in enumerate(self._faults):
            is_due = each.at_s <= next_s and not each.when
            injector, is_meant = self._sim.faults[index], fault and _is_same(fault, each)
            found |= bool(is_meant)
            if (is_meant or not fault) and injector.started_s < next_s < injector.started_s + injector.for_s:
                injector.for_s = round(next_s - injector.started_s, 3)
                self._faults[index] = each.model_copy(update={"for_s": injector.for_s})
            elif (is_meant or (is_due and not fault)) and math.isinf(injector.started_s):
                raise InputError(
                    f"the fault {each.kind} on {each.target} has not begun, so it has tested nothing. "
                    "Wait before you clear it."
                )
        if fault and not found:
            raise InputError(
                f"this run has no such fault {fault.kind} on {fault.target}. Give what inject returned."
            )

    def expect(self, wait: Expectation) -> Progress:
        """Watches for its `then` from the newest row on, or from the next if that restarts the ECU."""
        _check_room(len(self._setup.scenario.expectations) + len(self._waits), "waits and expectations")
        link, step = self._link, self._sim.step
        restarts = any(self._changed.get(control, (-1,))[0] == step for control in (IGNITION_KEY, RESET))
        now_s = (step + restarts) / STEPS_PER_S
        link.awaited = build_condition(wait.then, self._find)
        link.is_waiting, link.came_s = restarts or not holds_now(link), now_s
        timed: dict[str, Any] = {
            "name": f"The script's wait at {now_s:.3f} s",
            "when": f"time_s >= {now_s!r}",
        }
        if self._was_lit and not link.is_waiting and not self._holds_if_dark():
            timed["must_change"] = True  # such a lamp does not show that the ECU noticed the fault
        self._waits.append(wait.model_copy(update=timed))
        return self.progress()._replace(step=step + restarts)

    def give_up(self) -> None:
        self._link.is_waiting = False

    def bus_number(self, name: str | None) -> int:
        return self._setup.layout.bus_number(name)

    def check_server(self) -> None:
        setup = self._setup
        if isinstance(setup.controller, Controller) and not setup.node.is_firmware:
            raise InputError(
                f"controller {setup.controller.name} is a control law, which has no UDS server. "
                "Name whole firmware, as `hil build-ecu` makes it, or an ECU on a bus."
            )

    def check_frame(self, packed: bytes) -> None:
        _, can_id, flags, *_ = PACKED.unpack(packed)
        for message in self._setup.layout.mapped.messages:
            if message.key == key_of(can_id, flags):
                raise InputError(
                    f"id {can_id:#x} is that of {message.name} in {self._setup.layout.files[1]}. "
                    "Choose another id. To change that message, set a signal or inject a fault."
                )

    def send(self, packed: bytes, note: str) -> bool:
        """False if the queue is full."""
        if not self.lingers:
            self._check_running()
        inbox, frame = self._sim.inbox, Frame(np.frombuffer(bytearray(packed), np.uint8))
        self.check_frame(packed)
        if inbox.frames_queued - inbox.frames_sent == len(inbox.frames):
            return False
        frame.flags |= SCRIPTED
        inbox.frames.array[inbox.frames_queued % len(inbox.frames)] = frame.words.view(Frame.dtype)[0]
        inbox.frames_queued += 1
        if self._sim.started and not self.is_over:
            self._actions.append((self._sim.step, FRAME, len(self._frames) // len(packed)))
            self._frames += frame.words.tobytes()
        self.note(note)
        return True

    def frames_since(self, start: int) -> tuple[bytes, int, bool]:
        """The next few, the first one's number (beyond `start` if some are lost), and whether more wait."""
        written = self._link.heard.frame_ring.written
        first = max(start, written - HEARD_FRAMES)
        frames = self._link.heard.frames.array[first % HEARD_FRAMES :][
            : min(written - first, FRAMES_PER_REPLY)
        ]
        return frames.tobytes(), first, first + len(frames) < written

    def note(self, text: str) -> None:
        if text and len(self.notes) < MAX_EVENTS:
            self.notes.append(Event(time_s=self._sim.step * TICK_S, text=text))

    def stop(self) -> None:
        """As if the scenario's duration had been so short."""
        sim = self._sim
        if not (self.is_over or sim.ending) and sim.step + 1 < sim.last_step:
            sim.last_step = sim.step + 1
            self._changes["duration_s"] = sim.last_step / STEPS_PER_S

    def abort(self, how: float, cause: str) -> None:
        if self.cause is None:
            self.cause = cause
            if how == SCRIPT_TIMED_OUT and not self.is_over:  # they are meant for the whole manoeuvre
                self._changes["criteria"] = []
            self._actions.append((max(self._sim.step - 1, 0), END, how))

    def leave(self) -> None:
        self.lingers = False

    def as_scenario(self, source: ScenarioSource, channels: Set[str] | None) -> tuple[ScenarioSource, Setup]:
        """`source` and its `channels`, with all that the script has done."""
        setup, sim = self._setup, self._sim
        if channels is None:  # it only stood by
            sim.has_inbox = self._had_inbox
            return source, setup
        actions = np.array(
            [action for action in self._actions if action[0] < sim.step or action[1] == END], Action.dtype
        )
        sim.inbox.actions, sim.inbox.next_action = Table(Action, actions), len(actions)
        sim.inbox.stored_frames = Table(Frame, np.frombuffer(self._frames, Frame.dtype))
        source = source.changed(
            {
                **self._changes,
                "scripted": True,
                "faults": self._faults,
                "expectations": [*source.scenario.expectations, *self._waits],
                "record": list(dict.fromkeys([*source.scenario.record, *self._named])),
            }
        )
        named = {*channels, *self._named}
        table = ChannelTable(channel for channel in setup.channels.further if channel.name in named)
        judge = Judge(source.scenario.judging, table)
        return source, dataclasses.replace(
            setup, scenario=source.scenario, channels=table, named=named, judge=judge
        )

    def _act(self, control: int, value: float) -> None:
        self._sim.inbox.wanted[control] = value
        self._actions.append((self._sim.step, control, value))
        if self._changed.get(control, (0, math.nan))[1] != value:
            self._changed[control] = self._sim.step, value

    def _check_was_sent(self, name: str, control: int, value: float) -> None:
        """Refuses to end a step before a frame has carried it."""
        layout, (since, last) = self._setup.layout, self._changed.get(control, (0, value))
        message = layout.messages[layout.message_index(name)]
        if last != value and self._sim.step - since < message.sent_turn_ms:
            raise InputError(
                f"{name} has had its value for {self._sim.step - since} ms, and {message.name} carries it "
                f"only every {message.sent_turn_ms} ms. Wait before you change it again."
            )

    def _holds_if_dark(self) -> bool:
        seen = self._link.seen.array
        lamps, seen[self._lamps] = seen[self._lamps], 0
        holds: bool = holds_now(self._link)
        seen[self._lamps] = lamps
        return holds

    def _find(self, name: str) -> Channel:
        channel = find_channel(self._setup, name)
        self._named[channel.name] = None
        return channel

    def _check_changeable(self) -> None:
        self._check_running()
        if self._setup.replay:
            raise InputError("A bus log is played as it is, so nothing can be set or injected.")

    def _check_running(self) -> None:
        if self.is_over:
            raise InputError(
                f"The run has ended, at {self._sim.step * TICK_S:.3f} s. Give a longer duration."
            )


def _is_same(one: Fault, other: Fault) -> bool:
    return one.model_copy(update={"for_s": other.for_s}) == other


def _check_room(count: int, what: str) -> None:
    if count >= MAX_ITEMS:
        raise InputError(f"a run can have {MAX_ITEMS} {what}. Split the script into several runs.")
