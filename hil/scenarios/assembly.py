"""Turns a scenario into the arrays that the tick works on, and runs them in memory."""

import math
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from hil.bus.layout import BUILT_IN_MAPS, Layout, load_layout
from hil.bus.port import Port, bench_port, set_bus_delay
from hil.ecu.node import Node
from hil.errors import InputError
from hil.jit import Table
from hil.jit.spares import Supply, anew
from hil.loop.condition import Condition, build_condition
from hil.loop.driver import Driver, Foot, Hands, Point, Track, Waypoint
from hil.loop.faults import Fault, Injector, build_injector
from hil.loop.lockstep import NOBODY, run_ticks
from hil.loop.tick import RUNNING, Bench
from hil.loop.watchdog import DEAD_TICKS, Watchdog, build_watchdog
from hil.plant.lag import new_delay
from hil.plant.orders import Orders, new_orders
from hil.plant.plant import Plant, build_plant
from hil.plant.road import build_road
from hil.plant.sensors import build_sensing
from hil.quantities import CHANNELS, KPH, TICK_S, Signals, new_signals
from hil.results.record import Record
from hil.results.tape import new_tape, record_of
from hil.scenarios.by_hand import fit_hand
from hil.scenarios.inputs import Points, last_step, scripted_points
from hil.scenarios.practice import Skill, practise
from hil.scenarios.scenario import SCRIPTED, Profile, Scenario
from hil.tire.tire import build_tires

TICKS_PER_CALL = 100_000  # Ctrl-C is noticed only between calls
FISHHOOK_TRIGGER_RADPS = math.radians(1.5)
_COMMAND_OF_MODE = {"valve": ("inlet_", "outlet_"), "torque": ("brake_torque",)}  # pressure is the default
_NO_HANDS = Hands(path=Table(Waypoint, 0))


def layout_for(
    scenario: Scenario,
    dbc: Path | None = None,
    signal_map: Path | None = None,
    checksum: Any = None,
    supply: Supply = anew,
) -> Layout:
    signal_map = signal_map or BUILT_IN_MAPS[scenario.brake_mode]
    layout = supply(load_layout, dbc, signal_map, scenario.vehicle.wheel_radius_m, checksum)
    command = _COMMAND_OF_MODE.get(scenario.brake_mode)
    if command and not any(quantity.name.startswith(command) for quantity in layout.received):
        raise InputError(
            f"{layout.files[1]}: it receives no commands for brake_mode = {scenario.brake_mode}. "
            "A map decides the mode, so leave out one of the two."
        )
    for message in layout.messages[layout.from_ecu]:
        if message.period_ms >= scenario.command_timeout_ms and any(
            binding.quantity.unit in ("bar", "Nm") or "valve" in binding.quantity.name
            for binding in message.bindings
        ):
            raise InputError(
                f"{layout.files[1]}: {message.name} comes every {message.period_ms} ms, so its commands "
                "would time out. Shorten its period, or raise command_timeout_ms."
            )
    return layout


def assemble(
    scenario: Scenario, layout: Layout, has_ecu: bool, skill: Skill | None = None, supply: Supply = anew
) -> Bench:
    car = scenario.vehicle
    signals, orders, port, watchdog, has_valves = supply(
        _harness, layout, has_ecu, scenario.command_timeout_ms
    )
    if scenario.bus_delay_ms:
        set_bus_delay(port, scenario.bus_delay_ms)
    plant = build_plant(
        car,
        supply(build_tires, scenario.tire, scenario.rear_tire, car.rolling_resistance),
        build_road(scenario),
        signals,
        speed_mps=0.0 if scenario.drive_off else scenario.speed_kph * KPH,
        has_valves=has_valves,
        orders=orders,
    )
    bench = Bench(
        signals=signals,
        plant=plant,
        sensing=build_sensing(scenario.sensors, signals.truth, scenario.seed),
        driver=_driver(scenario, plant, skill or practise(scenario, without_controller), supply),
        faults=supply(_injectors, scenario.faults, layout),
        port=port,
        watchdog=watchdog,
        entry_mps=scenario.speed_kph * KPH,
        end_when=supply(build_condition, scenario.end_when, otherwise=False),
        end_after_ticks=round(scenario.end_after_s / TICK_S),
        last_step=last_step(scenario),
    )
    if scenario.hand_inputs:
        fit_hand(bench, scenario, layout)
    return bench


def run_in_memory(bench: Bench, node: Node, channels: Sequence[str], supply: Supply = anew) -> Record:
    tape = supply(new_tape, channels, bench.last_step + bench.end_after_ticks + 1)
    while run_ticks(bench, node, tape, TICKS_PER_CALL) == RUNNING:
        pass
    return record_of(tape)


def _harness(layout: Layout, has_ecu: bool, timeout_ms: int) -> tuple[Signals, Orders, Port, Watchdog, bool]:
    """What joins a car to the bus, and whether its brakes have valves."""
    signals = new_signals()
    signals.sensors.ignition = 1.0
    orders = new_orders(signals.commands)
    return (
        signals,
        orders,
        bench_port(layout, signals.sensors, signals.commands, orders.stamps),
        build_watchdog(orders, layout.received if has_ecu else (), timeout_ms),
        any(quantity.name.startswith(("inlet_", "outlet_")) for quantity in layout.received),
    )


def _injectors(faults: Sequence[Fault], layout: Layout) -> Table[Injector]:
    return Table.of(Injector, [build_injector(fault, layout) for fault in faults])


def without_controller(scenario: Scenario, channels: Sequence[str], skill: Skill | None = None) -> Record:
    """A measurement of the car itself, which needs no ECU and so no wall clock."""
    scenario = scenario.model_copy(update={"hand_inputs": None, "command_timeout_ms": DEAD_TICKS})
    return run_in_memory(assemble(scenario, layout_for(scenario), False, skill), NOBODY, channels)


def _driver(scenario: Scenario, plant: Plant, skill: Skill, supply: Supply) -> Driver:
    settings, points = scenario.driver, scripted_points(scenario)
    wait_at_s, wait_for = math.inf, None
    if robot := settings.robot:
        if robot.shape == "fishhook" and scenario.vehicle.roll:  # it turns back when the roll has peaked
            robot = robot.model_copy(update={"dwell_s": 0})
            wait_at_s, relation = robot.first_peak_s(skill.amplitude_deg), "<" if robot.sign > 0 else ">"
            wait_for = f"roll_rate_radps {relation} {robot.sign * FISHHOOK_TRIGGER_RADPS}"
        points["steering_wheel_deg"] = robot.program(skill.amplitude_deg)
    if "steering_wheel_deg" in points:
        points["steering_wheel_deg"] = points["steering_wheel_deg"] * (1, math.radians(1))
    return Driver(
        tracks=supply(_tracks, {name: line.tobytes() for name, line in points.items()}),
        foot=_foot(scenario, plant, supply),
        hands=_hands(scenario, skill) if settings.course else _NO_HANDS,
        wait_at_s=wait_at_s,
        wait_for=supply(_waiting, wait_for),
    )


def _tracks(lines: Mapping[str, bytes]) -> Table[Track]:
    """The points come as bytes, which compare as a whole."""
    columns = (CHANNELS[SCRIPTED[name][0]].column for name in lines)
    return Table.of(Track, list(map(_track, map(np.frombuffer, lines.values()), columns)))


def _track(points: Points, column: int = 0) -> Track:
    return Track(column=column, points=Table(Point, points.view(Point.dtype), holds_state=False))


def _speed_track(points_kph: Profile) -> Track:
    return _track(np.array(points_kph, float) * (1, KPH))


def _waiting(condition: str | None) -> Condition:
    return build_condition(condition, otherwise=True)


def _foot(scenario: Scenario, plant: Plant, supply: Supply) -> Foot:
    """A driver who holds the speed has already found the torque for it."""
    car, settings, speed_mps = scenario.vehicle, scenario.driver, plant.truth.vx_mps
    direction = (speed_mps > 0) - (speed_mps < 0)
    rolling_mps2 = car.rolling_resistance * plant.road.gravity_normal_mps2 * direction
    drag_n = plant.chassis.drag_kg_per_m * speed_mps * abs(speed_mps)
    resistance_nm = car.wheel_radius_m * (drag_n + car.mass_kg * (rolling_mps2 - plant.road.gravity_x_mps2))
    if settings.hold_speed_until_s:
        plant.driveline.torque_nm = plant.driveline.shares * min(resistance_nm, car.max_drive_torque_nm)
    return Foot(
        target_mps=supply(_speed_track, settings.speed_kph or ((0, scenario.speed_kph),)),
        waiting_mps=speed_mps,
        until_s=min(settings.hold_speed_until_s, _release_s(scenario)),
        nm_per_mps2=car.mass_kg * car.wheel_radius_m,
        resistance_nm=resistance_nm,
    )


def _release_s(scenario: Scenario) -> float:
    """ISO 3888-2 lifts the throttle once the nose is 2 m into the first lane."""
    course = scenario.driver.course
    if not (course and course.kind == "iso3888-2" and scenario.speed_kph > 0):
        return math.inf
    return (course.start_m + 2 - scenario.vehicle.length_m / 2) / (scenario.speed_kph * KPH)


def _hands(scenario: Scenario, skill: Skill) -> Hands:
    return Hands(
        path=skill.path,
        until_s=scenario.driver.follow_until_s,
        rad_per_curvature=scenario.vehicle.steering_ratio * scenario.vehicle.wheelbase_m,
        understeer_rad_per_mps2=skill.understeer_rad_per_mps2,
        reaction=new_delay(scenario.driver.reaction_s, TICK_S),
    )
