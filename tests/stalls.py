"""A host whose only stalls are the ones that a test asks for, however busy the real one is."""

import re
import select

from hil.bus.adapters.adapter import Adapter
from hil.realtime import wall_clock
from hil.realtime.pacer import Pacer

PRESSURES, MOTION, DRIVER, POWERTRAIN = 0xB0, 0xC0, 0xD0, 0xE0


def stall(monkeypatch, *runs):
    """Each of `runs` holds the stalls of one run, as {row of the record: ms}. Later runs have none."""
    coming, to_its_end, send = iter(runs), wall_clock._Run.to_its_end, Adapter.send
    host = {"now_ns": 0}

    def begin(run):
        host.update(sim=run.sim, stalls=dict(next(coming, {})))
        return to_its_end(run)

    def wait(pacer, early_ns=0):
        due = [row for row in host["stalls"] if row <= host["sim"].step]
        host["now_ns"] = pacer.deadline_ns + sum(map(host["stalls"].pop, due)) * 1_000_000
        return host["now_ns"]

    monkeypatch.setattr(wall_clock._Run, "to_its_end", begin)
    monkeypatch.setattr(Pacer, "wait", wait)
    monkeypatch.setattr(Adapter, "send", lambda adapter, at_ns=0: send(adapter))
    monkeypatch.setattr(wall_clock, "perf_counter_ns", lambda: host["now_ns"])
    monkeypatch.setattr("hil.bus.adapters.adapter.LISTEN_S", 0.001)
    return host


def answer_in_the_next_tick(monkeypatch, host):
    """The C example on slcan, as on a quiet host: the bench waits for what is owed to it before it sends."""
    send, drain, receive = Adapter.send, Adapter.drain, Adapter.receive
    sent, owed = set(), []

    def await_replies(adapter):
        messages = receive(adapter)
        while sum(message.arbitration_id == PRESSURES for message in messages) < len(owed):
            assert select.select([adapter.bus.serialPortOrig], [], [], 10)[0], "the ECU does not answer"
            messages += receive(adapter)
        owed.clear()
        return messages

    def exchange(adapter):
        received = drain(adapter)
        for can_id in re.findall(rb"t(...)", adapter.bus._unsent):
            if int(can_id, 16) == MOTION and sent >= {DRIVER, POWERTRAIN}:
                owed.append(can_id)
            sent.add(int(can_id, 16))
        send(adapter)
        return received

    monkeypatch.setattr(Adapter, "send", lambda *_: host["now_ns"])
    monkeypatch.setattr(Adapter, "receive", await_replies)
    monkeypatch.setattr(Adapter, "drain", exchange)
