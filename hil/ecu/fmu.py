"""Controllers that are co-simulation FMUs, for FMI 2 and 3."""

import collections
import contextlib
import ctypes
import math
import weakref
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np

from hil.ecu import crash_guard, fmu_step
from hil.ecu.controller import MAX_PERIOD_MS, Controller, Memory, Started, parameters_dtype
from hil.ecu.fmu_archive import Archive
from hil.ecu.fmu_step import Exchange, Transfer
from hil.ecu.fmu_variables import FmuPort, further_ports, ports_of, settings_of
from hil.ecu.interface import DEFAULT_PERIOD_MS, coded
from hil.errors import InputError, located
from hil.jit import Table
from hil.quantities import COMMANDS, WHEELS, Role

MAX_STEPS_PER_MS = 1000
_BRAKES = {quantity.field for quantity in COMMANDS.values() if quantity.role == Role.BRAKE}
_FMI2_TYPES = {"Real": "float64", "Integer": "int32", "Boolean": "int32"}
_STATUSES = {
    fmu_step.DISCARD: "Discard",
    fmu_step.ERROR: "Error",
    fmu_step.FATAL: "Fatal",
    fmu_step.PENDING: "Pending",
}
_CALLS = {
    fmu_step.SETTING: "setting an input",
    fmu_step.STEPPING: "doStep",
    fmu_step.GETTING: "getting an output",
}


def load_fmu(path: Path) -> Controller:
    with located(path):
        model = _Model(path)
    state = np.dtype((float, Exchange.dtype.itemsize // 8))
    return Controller(
        path.name, (path,), model.declared, state, model.period_ms, model.start, model.needs, model.further
    )


class _Model:
    def __init__(self, path: Path) -> None:
        self.path, self.archive = path, Archive(path)
        description = self.archive.description
        variables = [variable for variable in description.modelVariables if variable.alias is None]
        (inputs, reads), (outputs, writes) = ports_of(variables, "input"), ports_of(variables, "output")
        further_inputs, further_outputs, self.further = further_ports(reads, writes)
        self.inputs, self.outputs = inputs + further_inputs, outputs + further_outputs
        self.settings = settings_of(variables)
        self.declared = coded("wheel_radius_m")
        for setting in self.settings:
            self.declared |= setting.entries
        self.period_ms, self.steps_per_period = _timing(description)

    def needs(self, coding: Mapping[str, float]) -> str | None:
        """A signal that is not on the bus would read as 0, and a command would vanish."""
        fields = collections.Counter[str]()
        for port in self.inputs:
            fields[port.slot.field] += port.slot.size
        for port in self.inputs:
            field = port.slot.field
            can_tell = f"reads_{field}" in self.declared or f"age_s.{field}" in fields
            some_wheels = port.slot.per_wheel and fields[field] < len(WHEELS)  # the coding is for all four
            if not (coding.get(f"reads_{field}", 1) or can_tell or some_wheels):
                return f"reads {port.variable.name}, which this map does not send. Add it to [send]."
        brakes = [port for port in self.outputs if port.slot.field in _BRAKES]
        if brakes and not any(coding[f"sends_{port.slot.field}"] for port in brakes):
            return (
                f"commands {brakes[0].variable.name}, which this map does not receive. "
                "Choose another brake_mode (pressure, valve or torque), or add it to [receive]."
            )
        return None

    def start(self, memory: Memory) -> Started:
        """A new instance, which is freed with the node that holds the result."""
        messages = collections.deque[str](maxlen=3)

        def log(status: int, text: bytes) -> None:
            if status >= fmu_step.WARNING:
                messages.append(text.decode(errors="replace").strip())

        parameters = memory.parameters.view(parameters_dtype(self.declared))[0]
        with located(self.path):
            fmu = self.archive.load()
            try:
                self.archive.instantiate(fmu, log)
                self._initialise(fmu, parameters)
            except Exception as error:  # FMPy raises no narrower one
                self.archive.unload(fmu)
                cause = " ".join([f"{str(error).rstrip('.')}.", *messages])
                raise InputError(f"it does not start. Check its parameters and resources. {cause}") from error
        messages.clear()

        values, radius_m = np.zeros(len(WHEELS)), parameters["wheel_radius_m"]
        exchange = Exchange(
            memory.state[: Exchange.dtype.itemsize],
            instance=fmu.component,
            do_step=self._address(fmu, "DoStep"),
            step_s=self.period_ms / 1000 / self.steps_per_period,
            steps_per_period=self.steps_per_period,
            inputs=Table.of(Transfer, [self._link(fmu, "Set", port, radius_m) for port in self.inputs]),
            outputs=Table.of(Transfer, [self._link(fmu, "Get", port, radius_m) for port in self.outputs]),
            doubles=Table(float, values),
            singles=Table(np.float32, values.view(np.float32)),
            raw=Table(np.uint8, values.view(np.uint8)),
        )

        def explain(status: int) -> str:
            if status == fmu_step.ASKED_TO_END:
                cause = "asked to end the simulation"
            else:
                cause = (
                    f"returned {_STATUSES[status]}" if status in _STATUSES else crash_guard.explain(status)
                )
            said = f": {' '.join(messages).rstrip('.')}" if messages else ""
            return f"{cause} in {_CALLS[exchange.doing]}{said}"

        weakref.finalize(explain, self._release, fmu, exchange)
        step = fmu_step.compiled_step()
        return Started(step, crash_guard.guard_address(), explain, context=step.address)

    def _initialise(self, fmu: Any, parameters: Any) -> None:
        for variable, entries, factor in self.settings:
            values = [float(parameters[name]) * factor for name in entries]
            kind = self._kind(variable)
            if not kind.startswith(("Real", "Float")):
                values = [round(value) for value in values]
            getattr(fmu, f"set{kind}")([variable.valueReference], values)
        if self.archive.version == 2:
            fmu.setupExperiment()
        fmu.enterInitializationMode()
        fmu.exitInitializationMode()

    def _release(self, fmu: Any, exchange: Exchange) -> None:
        if exchange.status == fmu_step.FATAL:
            return  # after a crash or a fatal error, no call is safe
        if not exchange.doing:
            with contextlib.suppress(Exception):  # the run is over, whatever it says
                fmu.terminate()
        self.archive.unload(fmu)

    def _kind(self, variable: Any) -> str:
        """The type in the names of its getter and setter."""
        enumeration = "Integer" if self.archive.version == 2 else "Int64"
        return enumeration if variable.type == "Enumeration" else variable.type

    def _address(self, fmu: Any, function: str) -> int:
        return ctypes.cast(fmu.dll[f"fmi{self.archive.version}{function}"], ctypes.c_void_p).value or 0

    def _link(self, fmu: Any, verb: str, port: FmuPort, radius_m: float) -> Transfer:
        kind = self._kind(port.variable)
        dtype = np.dtype(_FMI2_TYPES[kind] if self.archive.version == 2 else kind.lower().removesuffix("ean"))
        link = Transfer(
            function=self._address(fmu, verb + kind),
            first=port.slot.first,
            count=port.slot.size,
            factor=port.factor * (radius_m if port.through_radius else 1),
            is_float=dtype.kind == "f",
            size=dtype.itemsize,
            high=1,
        )
        if kind != "Boolean" and not link.is_float:
            link.low, link.high = np.iinfo(dtype).min, min(np.iinfo(dtype).max, 2**53)
        link.reference[0] = port.variable.valueReference % 2**32
        return link


def _timing(description: Any) -> tuple[int, int]:
    """The period in ms, and how many of the FMU's own steps fill it."""
    given = description.coSimulation.fixedInternalStepSize or getattr(
        description.defaultExperiment, "stepSize", None
    )
    with contextlib.suppress(ValueError):
        step_ms = 1000 * float(given or 0) or DEFAULT_PERIOD_MS
        if 0.999 / MAX_STEPS_PER_MS < step_ms <= MAX_PERIOD_MS:
            period_ms, steps = max(round(step_ms), 1), max(round(1 / step_ms), 1)
            if math.isclose(steps * step_ms, period_ms, rel_tol=1e-6):
                return period_ms, steps
    raise InputError(
        f"its step size, {given} s, does not fit the bench's tick. Export it with a whole number of "
        f"milliseconds up to {MAX_PERIOD_MS}, or with a step that divides 1 ms."
    )
