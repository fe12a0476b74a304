"""Simulated time: the bench and a controller take turns, through the same frames as on a wire."""

from hil.bus.frame import RECEIVED
from hil.bus.port import pack, unpack
from hil.ecu.node import Node, step_node
from hil.jit import entry
from hil.loop.tick import CONTROLLER_FAILED, RUNNING, Bench, advance
from hil.results.tape import Tape, write_frame, write_row

NOBODY = Node()  # stands in where there is no controller


@entry
def run_ticks(bench: Bench, node: Node, tape: Tape, ticks: int) -> int:
    """Runs that many ticks, or fewer if the run ends, and returns the bench's status."""
    port, truth = bench.port, bench.signals.truth
    logs_frames = len(tape.frames) > 0
    for _ in range(ticks):
        for index in range(port.outgoing):
            frame = port.outbox[index]
            if logs_frames and bench.started:
                frame.time_s = truth.time_s
                write_frame(tape, frame)
            if node.function:
                unpack(node.port, frame, bench.tick)

        if node.function:
            if not step_node(node, bench.tick):
                bench.status = CONTROLLER_FAILED
                break
            for index in range(node.port.outgoing):
                frame = node.port.outbox[index]
                unpack(port, frame, bench.tick)
                if logs_frames and bench.started:
                    frame.time_s, frame.flags = truth.time_s, frame.flags | RECEIVED
                    write_frame(tape, frame)

        advance(bench)
        pack(port, bench.tick)
        if bench.started:
            write_row(tape, bench.signals.values)
        if bench.status != RUNNING:
            break
    return bench.status
