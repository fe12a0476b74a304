"""One millisecond of the bench. It knows no clock, bus or file.

A run has a lead-in, which is not recorded: the car is kept at the origin, as on a treadmill, until the
clock says that the ECU is ready and the driver has reached the entry speed.
"""

from hil.bus.port import Port, schedule
from hil.jit import Struct, Table, kernel
from hil.loop.condition import Condition, holds
from hil.loop.driver import Driver, drive_by_script
from hil.loop.faults import Injector, inject
from hil.loop.hand import REPORT_TICKS, Hand, drive_by_hand, keep_in_touch
from hil.loop.watchdog import Watchdog, has_fallen_silent, watch
from hil.plant.plant import Plant, step_plant
from hil.plant.sensors import Sensing, sense
from hil.quantities import TICK_S, Signals
from hil.results.moves import END

RUNNING, ENDED, OUT_OF_TIME, SILENT_ECU, CONTROLLER_FAILED, TOO_SLOW = range(6)
ENTRY_TOLERANCE_MPS = 0.05
LONGEST_DRIVE_OFF_TICKS = 180_000


class Bench(Struct):
    signals: Signals
    plant: Plant
    sensing: Sensing
    driver: Driver
    faults: Table[Injector]
    port: Port
    watchdog: Watchdog
    entry_mps: float
    end_when: Condition
    end_after_ticks: int
    last_step: int
    by_hand: bool
    hand: Hand  # only if by_hand

    tick: int  # on the bus, so it counts the lead-in too
    waiting: bool  # set by a clock while the ECU is not ready
    lead_in_ticks: int
    started: bool  # from then on each tick is a row of the record
    step: int  # that row's number
    ending: bool
    status: int


@kernel
def advance(bench: Bench) -> None:
    """Takes the commands that have been unpacked, and leaves the messages that are due for `pack`."""
    signals, plant = bench.signals, bench.plant
    alive = watch(bench.watchdog, plant.orders, signals.health, bench.tick)
    drive_by_script(bench.driver, signals, plant.chassis, bench.started, bench.waiting)
    if bench.by_hand:
        _obey_hand(bench)
    step_plant(plant)
    if bench.started:
        bench.step += 1
    else:
        _lead_in(bench)
    signals.truth.time_s = bench.step / round(1 / TICK_S)
    sense(bench.sensing, signals.truth, signals.controls, signals.sensors)
    if len(bench.faults) and bench.started:
        inject(bench.faults, signals, bench.sensing, plant.brakes, bench.port)
    bench.tick += 1
    schedule(bench.port, bench.tick)

    if bench.started and not bench.ending and holds(bench.end_when, signals.values):
        bench.ending = True
        bench.last_step = bench.step + bench.end_after_ticks
    if not alive and not bench.waiting:
        bench.status = SILENT_ECU
    elif bench.started and bench.step >= bench.last_step:
        bench.status = ENDED if bench.ending else OUT_OF_TIME
        if has_fallen_silent(bench.watchdog, signals.health, bench.tick):
            bench.status = SILENT_ECU


@kernel
def _obey_hand(bench: Bench) -> None:
    hand = bench.hand
    if hand.is_live and bench.tick % REPORT_TICKS == 0:
        keep_in_touch(hand, bench.port, bench.tick)
    if bench.started:
        drive_by_hand(hand, bench.signals, bench.driver, bench.plant.road, bench.step)
        if hand.applied[END] > 0.0:
            bench.ending, bench.last_step = True, bench.step + 1
    elif hand.wanted[END] > 0.0:
        bench.status = ENDED


@kernel
def _lead_in(bench: Bench) -> None:
    truth, body = bench.signals.truth, bench.plant.chassis
    truth.x_m = truth.y_m = truth.heading_rad = truth.distance_m = 0.0
    body.cos_heading, body.sin_heading = 1.0, 0.0
    if not bench.waiting:
        bench.lead_in_ticks += 1
        bench.started = abs(truth.vx_mps - bench.entry_mps) < ENTRY_TOLERANCE_MPS
        if bench.lead_in_ticks > LONGEST_DRIVE_OFF_TICKS:
            bench.status = TOO_SLOW
