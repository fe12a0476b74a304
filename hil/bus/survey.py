"""What is heard on a live bus, set against what a layout expects."""

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any, Literal, cast

import can
import numpy as np

from hil.bus.frame import BUS_SHIFT, EXTENDED, Frame
from hil.bus.layout import Layout
from hil.bus.message import COUNTS, key_of
from hil.bus.plan import MessagePlan
from hil.bus.port import Port, bench_port, port_report, unpack
from hil.jit import entry
from hil.quantities import new_signals

PERIOD_TOLERANCE = 0.2
GAP_TOLERANCE_MS = 50  # above the stalls of an ordinary host, which would look the same

Status = Literal["ok", "unexpected", "early", "missing", "late", "clash", "rejected"]


@dataclass(frozen=True)
class Heard:
    name: str  # empty if the DBC does not know the id
    can_id: int
    extended: bool
    frames: int
    expected_period_ms: int | None
    period_ms: float | None
    longest_gap_ms: float | None
    status: Status
    detail: str = ""
    bus: str = ""

    @property
    def spoils_a_run(self) -> bool:
        return self.status not in ("ok", "unexpected", "early")


@entry
def _take(port: Port, frame: Frame) -> None:
    unpack(port, frame, 0)


def survey(layout: Layout, traffic: Iterable[tuple[float, can.Message]], duration_s: float) -> list[Heard]:
    """`traffic` has each frame with its time in seconds, heard while the bench sent nothing.

    A frame's `channel` is the number of its bus.
    """
    port = bench_port(layout, new_signals(layout.columns), new_signals(layout.columns))
    frame = Frame(can_id=-1)
    data = frame.data.array.data
    _take(port, frame)  # compiles before the listening starts
    times_s: dict[tuple[int, int, bool], list[float]] = defaultdict(list)
    lenient = [plan for plan in layout.messages[layout.from_ecu] if plan.free_bits]
    for time_s, message in traffic:
        if not (message.is_error_frame or message.is_remote_frame):
            bus, extended = cast(int, message.channel or 0), message.is_extended_id
            frame.can_id, frame.flags = message.arbitration_id, EXTENDED * extended | bus << BUS_SHIFT
            key = key_of(frame.can_id, frame.flags)
            meant = next((plan.identity for plan in lenient if plan.has_key(key)), None)
            times_s[meant or (bus, message.arbitration_id, extended)].append(time_s)
            frame.length = length = min(len(message.data), len(data))
            data[:length] = message.data[:length]
            _take(port, frame)

    report = port_report(port, layout)
    plans = {plan.identity: plan for plan in layout.messages}
    names = {(layout.dbc.bus_of(name), number): name for name, number in layout.dbc.names.items()}
    names |= {(plan.bus, can_id | extended << 31): plan.name for (_, can_id, extended), plan in plans.items()}
    expected = [identity for identity, plan in plans.items() if plan.direction == "receive"]
    heard = []
    for identity in sorted(expected + sorted(times_s.keys() - set(expected)), key=lambda each: each[0]):
        bus, can_id, extended = identity
        plan, times_ms = plans.get(identity), 1000 * np.array(times_s[identity])
        period_ms = float(np.diff(times_ms).mean()) if len(times_ms) > 1 else None
        gap_ms = float(np.diff(times_ms, append=1000 * duration_s).max()) if len(times_ms) else None
        status, detail = _judge(plan, report, period_ms, gap_ms)
        if not plan and (missing := [o for o in expected if o[1:] == identity[1:] and not times_s[o]]):
            detail = f"{plans[missing[0]].name} has this id. Are the cables swapped?"
        name, expected_ms = names.get((bus, can_id | extended << 31), ""), plan.period_ms if plan else None
        figures = len(times_ms), expected_ms, period_ms, gap_ms
        heard.append(Heard(name, can_id, extended, *figures, status, detail, layout.bus_names[bus]))
    return heard


def _judge(
    plan: MessagePlan | None, report: dict[str, Any], period_ms: float | None, gap_ms: float | None
) -> tuple[Status, str]:
    if not plan:
        return "unexpected", ""
    if plan.direction != "receive":
        return "clash", "another node sends this, and so would the bench"
    if gap_ms is None:
        return "missing", "check wiring, bit rate and id; some ECUs are silent until a run wakes them"
    counts = report["messages"][plan.name]
    troubles = [f"{counts[kind]} {kind.replace('_', ' ')}" for kind in COUNTS if kind in counts]
    codes = [
        f"{n} fault codes in {name}"
        for name, n in report["fault_codes"].items()
        if name.startswith(f"{plan.name}.")
    ]
    detail = ", ".join(troubles + codes)
    if counts.keys() & {"short", "bad_checksum", "stuck_counter"}:
        return "rejected", detail
    ratio = period_ms / plan.period_ms if period_ms and plan.period_is_stated else 1.0
    if ratio > 1 + PERIOD_TOLERANCE or gap_ms > plan.period_ms * (1 + PERIOD_TOLERANCE) + GAP_TOLERANCE_MS:
        return "late", detail
    return "early" if ratio < 1 - PERIOD_TOLERANCE else "ok", detail
