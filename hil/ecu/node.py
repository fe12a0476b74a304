"""A controller behind its own port, so that it sees and says only what the frames carry."""

import functools
import math
from collections.abc import Mapping

import numpy as np

from hil.bus.layout import Layout
from hil.bus.port import Port, ecu_port, pack, schedule
from hil.ecu.controller import Controller, Memory
from hil.ecu.interface import GEOMETRY, INPUTS, NO_COMMAND, OUTPUTS
from hil.errors import InputError
from hil.jit import Lanes, Struct, Table, call_c, kernel, lanes, maximum, splat
from hil.plant.vehicle import Vehicle
from hil.quantities import COMMANDS, TICK_S, Commands, Sensors

NO_PRESSURE_LIMIT_BAR = 250.0
NO_TORQUE_LIMIT_NM = 30_000.0
_SENSOR_WORDS = Sensors.dtype.itemsize // 8


class Node(Struct):
    port: Port
    function: int
    context: int
    period_ticks: int
    stepped_tick: int
    due_tick: int
    status: int

    sensors: Sensors  # the start of `inputs`
    commands: Commands  # the same memory as `outputs`
    inputs: Table[float]
    outputs: Table[float]
    parameters: Table[float]
    state: Table[np.uint8]

    # What the pedals ask of each wheel, for the outputs that are in N·m.
    brake_nm_per_bar: Lanes
    pad_contact_bar: float
    drive_shares: Lanes


def start_node(node: Node, vehicle: Vehicle, parameters: Mapping[str, float]) -> Node:
    """Codes a new node for that car, and powers it on."""
    controller, layout, memory = node._references["parts"]
    controller.check(parameters)
    front_share = vehicle.torque_share_front
    geometry = {name: getattr(vehicle, name) for name in GEOMETRY} | {"drive_share_front": front_share}
    values = {**_defaults(controller, layout), **parameters}
    values.update((name, geometry[name]) for name in GEOMETRY if name in values)
    node.parameters.array[: len(values)] = list(values.values())
    started = controller.start(memory)
    node.function, node.context = started.address, started.context
    front, rear = vehicle.brake_gain_front_nm_per_bar, vehicle.brake_gain_rear_nm_per_bar
    node.brake_nm_per_bar, node.pad_contact_bar = lanes(front, front, rear, rear), vehicle.pad_contact_bar
    node.drive_shares = lanes(front_share, front_share, 1 - front_share, 1 - front_share) / 2
    node._references.update(started=started)
    return node


def new_node(controller: Controller, layout: Layout) -> Node:
    memory = Memory(
        *(np.zeros(1, kind) for kind in (INPUTS, OUTPUTS, controller.parameters_dtype, controller.state))
    )
    inputs = memory.inputs.view(float)
    sensors, commands = Sensors(inputs[:_SENSOR_WORDS]), Commands(memory.outputs)
    node = Node(
        port=ecu_port(layout, sensors, commands, Sensors(np.full(_SENSOR_WORDS, -math.inf))),
        period_ticks=controller.period_ticks,
        stepped_tick=2**62,
        due_tick=-(2**62),
        sensors=sensors,
        commands=commands,
        inputs=Table(float, inputs),
        outputs=Table(float, commands.words),
        parameters=Table(float, memory.parameters.view(float)),
        state=Table(np.uint8, memory.state.view(np.uint8)),
    )
    node._references.update(parts=(controller, layout, memory))
    return node


@functools.lru_cache(maxsize=16)
def _defaults(controller: Controller, layout: Layout) -> dict[str, float]:
    """The controller's parameters, coded for the signals that this layout carries."""
    coding: dict[str, float] = {}
    for verb, group, carried in (("reads", Sensors, layout.sent), ("sends", Commands, layout.received)):
        marks = group()
        marks.words[[quantity.index for quantity in carried]] = 1
        coding |= {f"{verb}_{name}": float(np.all(getattr(marks, name))) for name in group.__annotations__}
    if controller.needs and (missing := controller.needs(coding)):
        raise InputError(f"{layout.files[1]}: controller {controller.name} {missing}")
    return {name: coding.get(name, parameter.default) for name, parameter in controller.declared.items()}


@kernel
def step_node(node: Node, tick: int) -> bool:
    """Steps the controller if it is due, and fills the port's outbox. False once it has failed."""
    if tick >= node.due_tick and not _step_controller(node, tick):
        node.port.outgoing = 0
        return False
    schedule(node.port, tick)
    pack(node.port, tick)
    return True


@kernel
def _step_controller(node: Node, tick: int) -> bool:
    inputs, outputs, stamps = node.inputs, node.outputs, node.port.stamps
    for index in range(_SENSOR_WORDS):
        inputs[_SENSOR_WORDS + index] = (tick - stamps[index]) * TICK_S
    inputs[2 * _SENSOR_WORDS] = tick * TICK_S
    elapsed_ticks = tick - node.stepped_tick if tick > node.stepped_tick else node.period_ticks
    inputs[2 * _SENSOR_WORDS + 1] = elapsed_ticks * TICK_S
    node.stepped_tick = tick
    _follow_driver(node)

    node.status = call_c(node.function, (inputs, outputs, node.parameters, node.state, node.context))
    finite = True
    for index in range(len(outputs)):
        finite &= abs(outputs[index]) < math.inf
    if node.status != 0 or not finite:
        return False
    for index in range(len(outputs)):
        if outputs[index] == NO_COMMAND:
            outputs[index] = math.nan  # packed as a fault code
    node.due_tick = tick + node.period_ticks - tick % node.period_ticks
    return True


@kernel
def _follow_driver(node: Node) -> None:
    sensors, commands = node.sensors, node.commands
    for index in range(len(node.outputs)):
        node.outputs[index] = 0.0
    master_bar = splat(sensors.master_pressure_bar)
    commands.brake_pressure_bar = master_bar
    commands.brake_pressure_limit_bar = splat(NO_PRESSURE_LIMIT_BAR)
    commands.brake_torque_nm = node.brake_nm_per_bar * maximum(master_bar - node.pad_contact_bar, 0.0)
    commands.wheel_torque_nm = node.drive_shares * sensors.torque_request_nm
    commands.drive_torque_nm = sensors.torque_request_nm
    commands.drive_torque_limit_nm = NO_TORQUE_LIMIT_NM
    commands.ecu_ready = 1.0


def failure(node: Node) -> str:
    """Why `step_node` returned False. A KeyboardInterrupt inside a Python controller is raised from here."""
    if node.status:
        cause = node._references["started"].explain(node.status)
    else:
        outputs = {name: node.outputs[quantity.index] for name, quantity in COMMANDS.items()}
        name = next(name for name, value in outputs.items() if not math.isfinite(value))
        cause = f"set {name} to {'NaN' if math.isnan(outputs[name]) else 'infinity'}"
    return f"at {node.stepped_tick * TICK_S:.3f} s, controller {node._references['parts'][0].name} {cause}"
