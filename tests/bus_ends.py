"""The two ends of a bus, driven from Python, and a way to write small DBC files and maps."""

from typing import NamedTuple

import numpy as np

from hil.bus.frame import Frame
from hil.bus.loading import load_layout
from hil.bus.message import INVALID_VALUE, Distortion
from hil.bus.port import (
    bench_port,
    distort,
    ecu_port,
    mend,
    pack,
    port_report,
    schedule,
    set_message_fault,
    unpack,
)
from hil.jit import entry
from hil.quantities import COMMANDS, SENSORS, new_signals


class Sent(NamedTuple):
    can_id: int
    data: bytes
    flags: int = 0


@entry
def _send(port, tick):
    schedule(port, tick)
    pack(port, tick)


@entry
def _receive(port, frame, tick):
    unpack(port, frame, tick)


class End:
    def __init__(self, layout, is_bench):
        self.layout, self.tick = layout, -1
        self._sent, self._received = (SENSORS, COMMANDS) if is_bench else (COMMANDS, SENSORS)
        signals, stamps = new_signals(layout.columns), new_signals(layout.columns, -np.inf)
        self.port = (bench_port if is_bench else ecu_port)(layout, signals, stamps)

    def send(self, tick=None, **values):
        """The frames of that tick, or of the next."""
        for name, value in values.items():
            self.port.values[self._sent[name].column] = value
        self.tick = self.tick + 1 if tick is None else tick
        _send(self.port, self.tick)
        rows = self.port.outbox.array[: self.port.outgoing]
        return [Sent(int(r["can_id"]), r["data"][: r["length"]].tobytes(), int(r["flags"])) for r in rows]

    def payload(self, **values):
        """Of the next frame."""
        while not (frames := self.send(**values)):
            pass
        return frames[0].data

    def receive(self, *frames):
        for sent in frames:
            frame = Frame(can_id=sent.can_id, flags=sent.flags, length=len(sent.data))
            frame.data.array[: len(sent.data)] = list(sent.data)
            _receive(self.port, frame, self.tick)

    def __getitem__(self, name):
        return self.port.values[self._received[name].column]

    def stamp(self, name):
        return self.port.stamps[self._received[name].column]

    def fault(self, name, kind, amount=1):
        ((index, numbers),) = self.layout.fault_targets(name, kind).items()
        if kind != INVALID_VALUE:
            set_message_fault(self.port, index, kind, amount)
        for number in numbers if kind == INVALID_VALUE else ():
            (distort if amount else mend)(
                self.port, Distortion(message=index, number=number, invalid=True, gain=1)
            )

    def report(self):
        return port_report(self.port, self.layout)


def ends(layout):
    return End(layout, is_bench=True), End(layout, is_bench=False)


def message(name, can_id, length, *signals):
    """Each signal as in: 'Speed : 0|16@1+ (0.1,0) [0|0] "rad/s"'."""
    return f"BO_ {can_id} {name}: {length} A\n" + "".join(f" SG_ {signal} B\n" for signal in signals) + "\n"


def layout_of(folder, dbc, signal_map, *, encoding="utf-8", radius_m=0.3, checksum=None):
    (folder / "car.dbc").write_text(f'VERSION ""\n\nBU_: A B\n\n{dbc}', encoding=encoding)
    (folder / "map.toml").write_text(f'dbc = "car.dbc"\n{signal_map}', encoding="utf-8")
    return load_layout(None, folder / "map.toml", radius_m, checksum)
