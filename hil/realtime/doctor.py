"""Is this host fit for real time, and what would help."""

import contextlib
import sys
import time
from collections.abc import Iterator
from dataclasses import asdict
from pathlib import Path

import loky
import numpy as np

from hil.bus.adapters.adapter import Adapter
from hil.bus.bus_settings import BusSettings
from hil.bus.frame import Frame
from hil.jit import Table
from hil.quantities import TICK_S
from hil.realtime.host import Grants, realtime_thread
from hil.realtime.pacer import Pacer
from hil.recording.record import Record
from hil.recording.summary import Timing
from hil.recording.timing import most_missed, timing_of

WORK_NS = 100_000  # stands for the rest of a tick


def doctor(*, duration: float = 3.0) -> Timing:
    """Paces a frame on a private virtual bus, as a run would, for `duration` seconds."""
    ticks = max(round(duration / TICK_S), 1)
    wake_late_us, send_late_us = np.full((2, ticks), np.nan)
    missed, frames, tick = np.ones(ticks), Table(Frame, 1), 0
    with Adapter(BusSettings()) as adapter, realtime_thread() as grants:
        pacer = Pacer(TICK_S, privileged=grants.realtime_priority)
        while tick < ticks:
            adapter.load(frames, 1)
            deadline_ns, woke_ns = pacer.deadline_ns, pacer.wait()
            send_late_us[tick] = (adapter.send() - deadline_ns) / 1e3
            wake_late_us[tick] = (woke_ns - deadline_ns) / 1e3
            while (ended_ns := time.perf_counter_ns()) < woke_ns + WORK_NS:
                pass
            missed[tick] = ended_ns > deadline_ns + pacer.period_ns
            tick += pacer.steps_due(woke_ns)
    columns = {"wake_late_us": wake_late_us, "send_late_us": send_late_us, "missed_deadline": missed}
    timing = timing_of(Record.of(columns), host=asdict(grants))
    return timing.model_copy(
        update={"missed_while_acting": most_missed(missed)}
    )  # an ECU may act at any time


def advice(grants: Grants, root: Path = Path("/")) -> Iterator[str]:
    """What would steady this host, the most useful first."""
    if sys.platform != "linux":
        yield "Close other programs, use mains power and turn power saving off."
        yield "For a strict budget use Linux, where the bench can take real-time priority."
        return
    if not grants.realtime_priority:
        yield (
            "Allow real-time priority: add `USER - rtprio 40` to /etc/security/limits.conf and log in again. "
            "In Docker: --cap-add SYS_NICE."
        )
    if not grants.memory_locked:
        yield "Allow locked memory: add `USER - memlock unlimited` there. In Docker: --cap-add IPC_LOCK."
    cpus = loky.cpu_count()
    if cpus < 2:
        yield "Give the bench two CPUs: one for the loop and one for the recorder."
    if (load := float(_text(root / "proc/loadavg").partition(" ")[0] or 0)) > cpus - 0.5:
        yield f"Stop other work: the load is {load:g} on {cpus} CPUs."
    governor = _text(root / "sys/devices/system/cpu/cpu0/cpufreq/scaling_governor")
    if governor not in ("", "performance"):
        yield f"The CPU governor is {governor}. Run `cpupower frequency-set -g performance`."
    if "hypervisor" in _text(root / "proc/cpuinfo"):
        yield "This is a virtual machine, which its host can pause at any time. Use a physical one for a rig."
    if "PREEMPT_RT" not in _text(root / "proc/version"):
        yield "For a rig that must never miss a deadline, boot a PREEMPT_RT kernel."


def _text(path: Path) -> str:
    with contextlib.suppress(OSError):
        return path.read_text().strip()
    return ""
