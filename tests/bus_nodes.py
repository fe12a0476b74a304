"""Other nodes on a virtual bus, written with cantools and autosar-e2e alone, as a user might."""

import contextlib
import itertools
import threading
import uuid

import can
import cantools
import e2e

from hil.bus.loading import BENCH_DBC

DBC = cantools.database.load_file(BENCH_DBC)
WHEELS = ("FL", "FR", "RL", "RR")
# No test depends on how quiet its host is.
PATIENT = {"timing_budget": {"missed_percent": 100, "longest_miss_run": 900, "missed_while_acting": 500}}


def virtual_bus():
    """Options for a rig, on a bus that tests can join."""
    return {"interface": "virtual", "channel": uuid.uuid4().hex, **PATIENT}


def join(options, **further):
    return can.Bus(options["channel"], "virtual", ignore_config=True, **further)


def heard(bus, name=None):
    """All that has arrived, or the signals and time of each frame of one message."""
    frames = list(iter(lambda: bus.recv(0), None))
    if name is None:
        return frames
    message = DBC.get_message_by_name(name)
    return [
        message.decode(frame.data) | {"time_s": frame.timestamp, "data": frame.data}
        for frame in frames
        if frame.arbitration_id == message.frame_id
    ]


def frame(name, count, **values):
    message = DBC.get_message_by_name(name)
    signals = dict.fromkeys((signal.name for signal in message.signals), 0) | {"Counter": count % 15}
    data = bytearray(message.encode(signals | values))
    e2e.p01.e2e_p01_protect(data, message.frame_id, increment_counter=False)
    return can.Message(arbitration_id=message.frame_id, is_extended_id=False, data=data)


def commands(step, bar=0, ready=1):
    pressures = {f"Pressure{wheel}": bar for wheel in WHEELS}
    return [
        frame("BrakePressure", step, **pressures),
        frame("EcuStatus", step, TorqueLimit=30000, Ready=ready),
    ]


@contextlib.contextmanager
def thread_ecu(options, respond=commands, **further):
    """Answers each Motion frame, which comes every 5 ms, with `respond(step)`."""
    stop, steps = threading.Event(), itertools.count()

    def serve():
        while not stop.is_set():
            received = bus.recv(0.02)
            if received and received.arbitration_id == DBC.get_message_by_name("Motion").frame_id:
                for reply in respond(next(steps)):
                    bus.send(reply)

    with join(options, **further) as bus:
        thread = threading.Thread(target=serve)
        thread.start()
        try:
            yield bus
        finally:
            stop.set()
            thread.join()
