"""The two ends of a bus, driven from Python, and a way to write small DBC files and maps."""

from typing import NamedTuple

import numpy as np

from hil.bus.frame import Frame
from hil.bus.layout import load_layout
from hil.bus.port import bench_port, ecu_port, pack, port_report, schedule, set_message_fault, unpack
from hil.jit import entry
from hil.quantities import COMMANDS, SENSORS, Commands, Sensors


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
        sensors, commands = Sensors(), Commands()
        self._source, self._target = (sensors, commands) if is_bench else (commands, sensors)
        self._sent, self._received = (SENSORS, COMMANDS) if is_bench else (COMMANDS, SENSORS)
        self._stamps = type(self._target)()
        self._stamps.words[:] = -np.inf
        self.port = (bench_port if is_bench else ecu_port)(layout, sensors, commands, self._stamps)

    def send(self, tick=None, **values):
        """The frames of that tick, or of the next."""
        for name, value in values.items():
            self._source.words[self._sent[name].index] = value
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
        return self._target.words[self._received[name].index]

    def stamp(self, name):
        return self._stamps.words[self._received[name].index]

    def fault(self, name, kind, amount=None):
        index, on = self.layout.fault_target(name, kind)
        set_message_fault(self.port, index, kind, on if amount is None else amount)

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
