"""A controller behind its own port, so that it sees and says only what the frames carry."""

import functools
import math
from collections.abc import Mapping

import numpy as np

from hil.bus.codec import Bytes, Signal
from hil.bus.frame import Frame
from hil.bus.layout import Layout
from hil.bus.port import Port, ecu_port, pack, schedule, unpack
from hil.channels import MEASURED, Channel
from hil.ecu.board import Board, deliver, step_board
from hil.ecu.controller import Controller, FurtherSignals, Memory
from hil.ecu.firmware import Firmware
from hil.ecu.interface import FIRST_READ, FIRST_WRITE, GEOMETRY, NO_COMMAND
from hil.errors import InputError
from hil.jit import Lanes, Struct, Table, call_c, kernel, lanes, maximum, splat
from hil.plant.driveline_gear import drag_of
from hil.plant.vehicle import Vehicle
from hil.quantities import COMMANDS, SENSORS, TICK_S, Commands, Kind, Role, Sensors, new_signals
from hil.settings import spelt_as

NO_PRESSURE_LIMIT_BAR = 250.0
NO_TORQUE_LIMIT_NM = 30_000.0
FIRST_READS_TICKS = 500
_SENSOR_WORDS, _COMMAND_WORDS = Sensors.dtype.itemsize // 8, Commands.dtype.itemsize // 8
_FIRST_SENSOR = next(iter(SENSORS.values())).column


class Pin(Struct):
    """Joins a word of the controller's inputs or outputs to a column of its port."""

    word: int
    column: int


class Node(Struct):
    port: Port
    function: int
    context: int
    period_ticks: int
    stepped_tick: int
    due_tick: int
    status: int
    wait_ticks: int  # for which its first step may still wait for the further signals
    is_firmware: bool
    board: Board  # only if is_firmware, and then it replaces all below

    heard: Sensors  # in the port's values
    reads: Table[Pin]  # the further signals
    writes: Table[Pin]  # those, and the commands that the map carries
    sensors: Sensors  # the start of `inputs`
    commands: Commands  # the start of `outputs`
    start_values: Table[float]  # of the outputs after those
    measured: Bytes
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
    controller, layout, memory = (node._references[name] for name in ("controller", "layout", "memory"))
    controller.check(parameters)
    front_share = vehicle.torque_share_front
    values = {**_defaults(controller, layout), **parameters}
    values.update((name, value) for name, value in _car_coding(vehicle).items() if name in values)
    node.parameters.array[: len(values)] = list(values.values())
    started = controller.start(memory)
    node.function, node.context = started.address, started.context
    if node.is_firmware:
        node.board.load = started.address
    front, rear = vehicle.brake_gain_front_nm_per_bar, vehicle.brake_gain_rear_nm_per_bar
    node.brake_nm_per_bar, node.pad_contact_bar = lanes(front, front, rear, rear), vehicle.pad_contact_bar
    node.drive_shares = lanes(front_share, front_share, 1 - front_share, 1 - front_share) / 2
    node._references.update(started=started)
    return node


def _car_coding(vehicle: Vehicle) -> dict[str, float]:
    return {name: getattr(vehicle, name) for name in GEOMETRY} | {
        "drive_share_front": vehicle.torque_share_front,
        "max_regeneration_nm": drag_of(vehicle).most_nm if vehicle.electric and vehicle.gear else 0.0,
    }


def new_node(controller: Controller, layout: Layout) -> Node:
    further = controller.further
    heard, stamps = new_signals(layout.columns), new_signals(layout.columns, -math.inf)
    inputs = np.zeros(FIRST_READ + 2 * len(further.reads))
    outputs = np.zeros(FIRST_WRITE + len(further.writes))
    for words, first in ((inputs, FIRST_READ), (outputs, FIRST_WRITE)):
        words.view(np.int64)[first - 1] = words.ctypes.data + 8 * first
    parameters = np.zeros(controller.parameters_dtype.itemsize // 8)
    state = np.zeros(controller.state.itemsize + 8, np.uint8)  # a measurement is read as a whole word
    memory = Memory(*(array.view(np.uint8) for array in (inputs, outputs, parameters, state)))
    reads = [
        Pin(word=FIRST_READ + 2 * n, column=layout.channels.find(name).column)
        for n, name in enumerate(further.reads)
    ]
    writes = [Pin(word=quantity.index, column=quantity.column) for quantity in layout.received]
    start_values = np.zeros(len(further.writes))
    for number, typed in enumerate(further.writes):
        if name := spelt_as(typed, layout.named):
            writes.append(Pin(word=FIRST_WRITE + number, column=layout.source_column(name)))
            start_values[number] = layout.start_value(name)
    _check_units(controller, layout)
    node = Node(
        port=ecu_port(layout, heard, stamps),
        period_ticks=controller.period_ticks,
        stepped_tick=2**62,
        due_tick=-(2**62),
        wait_ticks=FIRST_READS_TICKS if reads else 0,
        heard=heard.sensors,
        reads=Table.of(Pin, reads),
        writes=Table.of(Pin, writes),
        sensors=Sensors(inputs[:_SENSOR_WORDS]),
        commands=Commands(outputs[:_COMMAND_WORDS]),
        start_values=Table(float, start_values),
        measured=Table(np.uint8, memory.outputs if further.are_ports else state, holds_state=False),
        inputs=Table(float, inputs),
        outputs=Table(float, outputs),
        parameters=Table(float, parameters),
        state=Table(np.uint8, state),
    )
    if isinstance(controller, Firmware):
        node.is_firmware = True
        node.board = controller.new_board(node.port, len(layout.bus_names), node.state)
    node._references.update(controller=controller, layout=layout, memory=memory)
    return node


def _check_units(controller: Controller, layout: Layout) -> None:
    for typed, unit in controller.further.units.items():
        if (name := spelt_as(typed, layout.named)) and (stated := layout.channels[name].unit) not in (
            "",
            unit,
        ):
            raise InputError(
                f'{controller.name}: {typed} is in "{unit}", and the DBC has it in "{stated}". '
                "Give it the DBC's unit, or none."
            )


def measurements(further: FurtherSignals, first_column: int) -> tuple[list[Channel], Table[Signal]]:
    """Their channels, and how the tick reads them from `Node.measured`."""
    channels, probes = [], []
    for column, (name, (offset, dtype, unit)) in enumerate(further.measurements.items(), first_column):
        kind, bits = Kind.FLAG if dtype.kind == "b" else Kind.AMOUNT, 8 * dtype.itemsize
        channels.append(
            Channel(MEASURED + name, column, unit, "Inside the controller", kind, Role.MEASUREMENT)
        )
        mask, top_bit = ((1 << bits) - 1, (dtype.kind == "i") << bits - 1) if bits < 64 else (-1, 0)
        place = {"byte": offset, "width": bits, "mask": mask, "top_bit": top_bit}
        probes.append(Signal(**place, is_float=dtype.kind == "f", slot=column, gain=1, scale=1))
    return channels, Table.of(Signal, probes)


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
def hear(node: Node, frame: Frame, tick: int) -> None:
    unpack(node.port, frame, tick)
    if node.is_firmware:
        deliver(node.board, frame)


@kernel
def step_node(node: Node, tick: int) -> bool:
    """Steps the controller if it is due, and fills the port's outbox. False once it has failed."""
    if node.is_firmware:
        node.stepped_tick = tick
        return step_board(node.board)
    if node.wait_ticks and _is_waiting(node):
        return True
    if tick >= node.due_tick and not _step_controller(node, tick):
        node.port.outgoing = 0
        return False
    schedule(node.port, tick)
    pack(node.port, tick)
    return True


@kernel
def _is_waiting(node: Node) -> bool:
    missing = 0
    for pin in node.reads:
        missing += node.port.stamps[pin.column] < 0
    node.wait_ticks = node.wait_ticks - 1 if missing else 0
    return node.wait_ticks > 0


@kernel
def _step_controller(node: Node, tick: int) -> bool:
    inputs, outputs, values, stamps = node.inputs, node.outputs, node.port.values, node.port.stamps
    for index in range(_SENSOR_WORDS):
        inputs[index] = values[_FIRST_SENSOR + index]
        inputs[_SENSOR_WORDS + index] = (tick - stamps[_FIRST_SENSOR + index]) * TICK_S
    for pin in node.reads:
        inputs[pin.word], inputs[pin.word + 1] = values[pin.column], (tick - stamps[pin.column]) * TICK_S
    inputs[2 * _SENSOR_WORDS] = tick * TICK_S
    elapsed_ticks = tick - node.stepped_tick if tick > node.stepped_tick else node.period_ticks
    inputs[2 * _SENSOR_WORDS + 1] = elapsed_ticks * TICK_S
    node.stepped_tick = tick
    _follow_driver(node)

    node.status = call_c(node.function, (inputs, outputs, node.parameters, node.state, node.context))
    finite = True
    for index in range(_COMMAND_WORDS):
        finite &= abs(outputs[index]) < math.inf
    for pin in node.writes:
        value = outputs[pin.word]
        finite &= abs(value) < math.inf
        values[pin.column] = math.nan if value == NO_COMMAND else value  # NaN is packed as a fault code
    if node.status != 0 or not finite:
        return False
    node.due_tick = tick + node.period_ticks - tick % node.period_ticks
    return True


@kernel
def _follow_driver(node: Node) -> None:
    sensors, commands = node.sensors, node.commands
    outputs = node.outputs
    for index in range(_COMMAND_WORDS):
        outputs[index] = 0.0
    for index in range(len(node.start_values)):
        outputs[FIRST_WRITE + index] = node.start_values[index]
    master_bar = splat(sensors.master_pressure_bar)
    commands.brake_pressure_bar = master_bar
    commands.brake_pressure_limit_bar = splat(NO_PRESSURE_LIMIT_BAR)
    commands.brake_torque_nm = node.brake_nm_per_bar * maximum(master_bar - node.pad_contact_bar, 0.0)
    commands.wheel_torque_nm = node.drive_shares * sensors.torque_request_nm
    commands.drive_torque_nm = sensors.torque_request_nm
    commands.drive_torque_limit_nm = NO_TORQUE_LIMIT_NM
    commands.ecu_ready = 1.0


def failure(node: Node, unrecorded_ticks: int = 0) -> str:
    """Why `step_node` returned False. A KeyboardInterrupt inside a Python controller is raised from here."""
    controller = node._references["controller"]
    if node.is_firmware:
        cause = controller.cause(node.board)
    elif node.status:
        cause = node._references["started"].explain(node.status)
    else:
        outputs = {name: node.outputs[quantity.index] for name, quantity in COMMANDS.items()}
        written = (pin.word for pin in node.writes if pin.word >= FIRST_WRITE)
        outputs |= {controller.further.writes[word - FIRST_WRITE]: node.outputs[word] for word in written}
        name = next(name for name, value in outputs.items() if not math.isfinite(value))
        cause = f"set {name} to {'NaN' if math.isnan(outputs[name]) else 'infinity'}"
    return f"at {(node.stepped_tick - unrecorded_ticks) * TICK_S:.3f} s, controller {controller.name} {cause}"
