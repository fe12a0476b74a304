"""Run folders made from formulas, for testing what reads and writes them without a plant."""

from functools import partial

import numpy as np

from hil.quantities import CHANNELS, WHEELS
from hil.recording.recording import FLUSH_TICKS, Recording
from hil.recording.summary import Bus, Criterion, Summary
from hil.recording.timing import timing_of
from hil.reports.report import write_report


def stop_rows(start, stop, deceleration_mps2=8.0):
    """Rows of a stop from 100 km/h with cycling slip and a noisy clock."""
    rng = np.random.default_rng(start)
    time_s = np.arange(start, stop) / 1000
    braking_s = np.minimum(time_s, 27.8 / deceleration_mps2)
    speed = 27.8 - deceleration_mps2 * braking_s
    columns = {"time_s": time_s, "vx_mps": speed, "speed_mps": speed, "x_m": (27.8 + speed) / 2 * braking_s}
    columns["command_abs_active"] = speed > 1
    columns["ax_mps2"] = -deceleration_mps2 * (speed > 0)
    for phase, wheel in enumerate(WHEELS):
        slip = columns[f"slip_{wheel}"] = -0.1 + 0.05 * np.sin(30 * time_s + phase)
        columns[f"wheel_speed_{wheel}_radps"] = speed * (1 + slip) / 0.3
        columns[f"brake_pressure_{wheel}_bar"] = 40 - 300 * slip
    for name, typical in {"wake_late_us": 2, "send_late_us": 15, "compute_us": 60, "latency_ms": 2}.items():
        columns[name] = rng.lognormal(np.log(typical), 0.3, len(time_s))
    rows = np.zeros((len(time_s), len(CHANNELS)))
    for name, values in columns.items():
        rows[:, CHANNELS[name].column] = values
    return rows


def put_rows(buffer, rows):
    """What `write_row` does, for many rows at once."""
    ring = buffer.row_ring
    slots = (ring.written + np.arange(len(rows))) % ring.capacity
    buffer.rows.array.reshape(ring.capacity, -1)[slots] = rows
    ring.written += len(rows)


def stop_summary(distance_m=48.3, **changes):
    passed = distance_m <= 55
    short = Criterion(
        name="Stops short", metric="stopping_distance_m", value=distance_m, max=55, passed=passed
    )
    return Summary(
        scenario="stop",
        title="A stop from 100 km/h",
        verdict="pass" if passed else "fail",
        criteria=[short],
        metrics={"stopping_distance_m": distance_m, "braking_efficiency": 46 / distance_m},
        config={"vehicle": {"wheel_radius_m": 0.3}},
        bus=Bus(counters={"frames_sent": 7}, load_percent=41.5),
    ).replace(**changes)


def write_run(folder, summary=None, rows=None, suite=None, **options):
    summary = summary or stop_summary()
    rows = stop_rows(0, 1500) if rows is None else rows
    with Recording(folder, list(CHANNELS), Summary(scenario=summary.scenario), **options) as recording:
        for start in range(0, len(rows), FLUSH_TICKS):
            put_rows(recording.buffer, rows[start : start + FLUSH_TICKS])
            recording.flush()
    return recording.finish(
        summary.replace(timing=timing_of(recording.record())), partial(write_report, suite=suite)
    )
