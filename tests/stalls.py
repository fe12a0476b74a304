"""A host whose only stalls are the ones that a test asks for, however busy the real one is."""

from hil.realtime import wall_clock
from hil.realtime.pacer import Pacer


def stall(monkeypatch, *runs):
    """Each of `runs` holds the stalls of one run, as {row of the record: ms}. Later runs have none."""
    coming, to_its_end = iter(runs), wall_clock._Run.to_its_end
    host = {"now_ns": 0}

    def begin(run):
        host.update(sim=run.sim, stalls=dict(next(coming, {})))
        return to_its_end(run)

    def wait(pacer):
        due = [row for row in host["stalls"] if row <= host["sim"].step]
        host["now_ns"] = pacer.deadline_ns + sum(map(host["stalls"].pop, due)) * 1_000_000
        return host["now_ns"]

    monkeypatch.setattr(wall_clock._Run, "to_its_end", begin)
    monkeypatch.setattr(Pacer, "wait", wait)
    monkeypatch.setattr(wall_clock, "perf_counter_ns", lambda: host["now_ns"])
    monkeypatch.setattr("hil.bus.adapter.LISTEN_S", 0.001)
    return host
