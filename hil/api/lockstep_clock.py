"""Simulated time, as fast as it can go. A rig drives it as it drives `RealTime`."""

import itertools

from hil.bus.layout import Layout
from hil.ecu.node import Node
from hil.realtime.host import stop_requests
from hil.realtime.wall_clock import INTERRUPTED, Driven
from hil.recording.recording import FLUSH_TICKS, Recording
from hil.sim.lockstep import run_ticks
from hil.sim.tick import RUNNING, Simulation


class Lockstep:
    recording = Recording

    def prepare(self, node: Node, layout: Layout, last: bool) -> None:
        pass

    def drive(self, sim: Simulation, node: Node, layout: Layout, recording: Recording) -> Driven:
        rounds = itertools.count(1)
        with stop_requests() as stops:  # a KeyboardInterrupt would land inside a Python controller
            while (
                run_ticks(sim, node, recording.buffer, FLUSH_TICKS, recording.thinned) == RUNNING
                and not recording.failure
            ):
                if next(rounds) % recording.rounds_per_flush == 0:
                    recording.flush()
                if stops:
                    break
        if stops:
            return Driven([f"{INTERRUPTED}."], interrupted=True)
        return Driven()

    def close(self) -> None:
        pass
