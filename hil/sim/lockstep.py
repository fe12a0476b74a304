"""Simulated time: the bench and a controller take turns, through the same frames as on a wire."""

from hil.bus.frame import RECEIVED
from hil.bus.port import pack, unpack
from hil.ecu.node import Node, hear, step_node
from hil.jit import entry, unlikely
from hil.sim.ring_buffer import THINNED_ROWS, BufferShape, RingBuffer, ring_buffer
from hil.sim.ring_writer import write_row
from hil.sim.tick import CONTROLLER_FAILED, RUNNING, Simulation, advance, keep_frame, keep_row

NOBODY = Node()  # stands in where there is no controller
NO_ROWS = ring_buffer(BufferShape([], 1))


@entry
def run_ticks(sim: Simulation, node: Node, buffer: RingBuffer, ticks: int, thinned: RingBuffer) -> int:
    """Runs that many ticks, or fewer if the run ends, and returns the simulation's status."""
    port, truth = sim.port, sim.signals.truth
    logs_frames = len(buffer.frames) > 0 or sim.has_script or sim.has_playback
    for _ in range(ticks):
        for index in range(port.outgoing):
            frame = port.outbox[index]
            if unlikely(logs_frames):
                frame.time_s = truth.time_s
                keep_frame(sim, buffer, frame)
            if node.function:
                hear(node, frame, sim.tick)

        if node.function:
            if not step_node(node, sim.tick):
                sim.status = CONTROLLER_FAILED
                break
            sim.waiting = node.wait_ticks > 0
            for index in range(node.port.outgoing):
                frame = node.port.outbox[index]
                unpack(port, frame, sim.tick)
                if unlikely(logs_frames):
                    frame.time_s, frame.flags = truth.time_s, frame.flags | RECEIVED
                    keep_frame(sim, buffer, frame)

        advance(sim)
        pack(port, sim.tick)
        keep_row(sim, buffer)
        if sim.started and sim.step % THINNED_ROWS == 0:
            write_row(thinned, sim.signals.values)
        if sim.status != RUNNING:
            break
    return sim.status
