"""From names, files and overrides to one resolved scenario."""

import contextlib
import dataclasses
import functools
import logging
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any, Literal, Self, TypeVar

from hil.errors import InputError
from hil.plant.road import HEIGHT_KEYS
from hil.plant.vehicle_file import VehicleData, changed_vehicle, fully_laden, vehicle_data
from hil.recording.folder import SUMMARY, read_summary
from hil.scenarios.action_file import HAND_INPUTS
from hil.scenarios.drive_quantities import ColumnChoice
from hil.scenarios.idle_keys import idle_keys
from hil.scenarios.inputs import logged_settings
from hil.scenarios.log_scenario import with_log
from hil.scenarios.scenario import Scenario
from hil.scenarios.suites import CATALOGUE
from hil.settings import Settings, dotted, merged, read_toml, revalidated, spelt_as, suggest, validate
from hil.tire.surface import SURFACES
from hil.tire.tire import tire_data
from hil.verdicts.judge import Judging

FILE_KEYS = ("inputs", "hand_inputs", "road_profile")
MAX_DEPTH = 8  # of bases, and of tables within tables
PARTS = ("vehicle", "tire", "rear_tire")  # each is a name or file, with a table of changes on top
AXLES = {"tire": "tire_front", "rear_tire": "tire_rear"}
REPLACES = {"vehicle": (), "tire": ("tire", "rear_tire"), "rear_tire": ("rear_tire",)}
ADDED_TO_THE_BASE = (*Judging._fields, "record")
NAMED_BY_OTHERS = ("controller", "stimuli")  # their keys keep their letter case
AMPLITUDES = {"amplitude_deg": None, "amplitude_mps2": None}  # of the robot: giving one clears the other

Loaded = TypeVar("Loaded")


class ParameterFile(Settings):
    """A controller's calibration, as `hil tune` writes it."""

    format_version: Literal[1] = 1
    controller: dict[str, float]


@dataclasses.dataclass(frozen=True)
class ScenarioSource:
    """A scenario before validation, so that it can still be changed by key."""

    label: str  # for messages
    data: Mapping[str, Any]
    parts: Mapping[str, str] = dataclasses.field(default_factory=dict)
    scenario_files: tuple[Path, ...] = ()
    changes: tuple[str, ...] = ()
    given: tuple[str, ...] = ()  # the dotted keys that the user changed
    repeats: Mapping[str, str] = dataclasses.field(default_factory=dict)  # the rig options of a stored run
    # A sweep makes thousands of changed copies. They share the files read, and keep the settings validated.
    loaded: dict[tuple[str, str], Any] = dataclasses.field(default_factory=dict, compare=False, repr=False)
    origin: Scenario | None = dataclasses.field(default=None, compare=False, repr=False)
    stale: frozenset[str] = frozenset()  # the settings that have changed since `origin`

    def changed(self, changes: Mapping[str, Any]) -> Self:
        """Keys are dotted, as in `vehicle.mass_kg` or `faults.0.at_s`."""
        data, parts = dict(self.data), dict(self.parts)
        origin, stale = (self.scenario, set()) if "scenario" in vars(self) else (self.origin, {*self.stale})
        for key, value in changes.items():
            root, *rest = key.strip().replace('"', "").split(".")
            path = [root := root.lower(), *(rest if root in NAMED_BY_OTHERS else map(str.lower, rest))]
            if root == "stimuli":
                data["stimuli"], value = _by_message(data.get("stimuli", {})), _by_message(value)
            if len(path) > MAX_DEPTH:
                raise InputError(f"{key:.60}: no setting lies that deep. Check the key.")
            if root == "laden" and value is False and _is_stored_laden(data):
                raise InputError(
                    f"{self.label}: its car was stored with its load, which cannot be taken out again. "
                    "Run the scenario by its name or its file, with laden=false."
                )
            names_part = path[0] in PARTS and len(path) == 1 and isinstance(value, str | Path)
            stale.update(path[:1], PARTS if names_part or path[0] in ("laden", *HEIGHT_KEYS) else ())
            stale.update(AXLES if path[0] in AXLES else ())
            if path[0] == "duration_s" and data.get("least_duration_s") is None:
                data["least_duration_s"] = data.get("duration_s") or 0
                stale.add("least_duration_s")
            if names_part:
                for replaced in REPLACES[path[0]]:  # another tire's coefficients would not fit
                    data.pop(replaced, None)
                    parts.pop(replaced, None)
                parts[path[0]] = str(value)
            else:
                data = _assigned(data, path, value, key)
        return dataclasses.replace(
            self,
            data=data,
            parts=parts,
            changes=(*self.changes, *changes),
            origin=origin,
            stale=frozenset(stale),
        )

    @property
    def files(self) -> list[Path]:
        inputs = filter(None, [getattr(self.scenario, key) for key in FILE_KEYS])
        tires = [path for key in AXLES for path in self._tire(key)[1]]
        return list(dict.fromkeys([*self.scenario_files, *self._car.files, *tires, *inputs]))

    @functools.cached_property
    def scenario(self) -> Scenario:
        scenario = with_log(self._validated())
        if "speed_kph" in self.data or scenario.log or not (scenario.inputs and scenario.inputs.exists()):
            return scenario
        return self.changed(logged_settings(scenario))._validated()

    def _validated(self) -> Scenario:
        if self.origin:
            with contextlib.suppress(ValueError):  # validating the whole gives the better message
                return revalidated(
                    self.origin, {key: self._setting(key) for key in sorted(self.stale, reverse=True)}
                )
        changed = f" with {', '.join(dict.fromkeys(self.changes))} changed" if self.changes else ""
        return validate(
            Scenario, {key: self._setting(key) for key in (*self.data, *PARTS)}, self.label + changed
        )

    def _setting(self, key: str) -> Any:
        if key not in PARTS:
            return self.data[key]
        if not isinstance(self.data.get(key, {}), Mapping):
            raise InputError(f"{self.label}: {key} must be a name, a file or a table.")
        if key == "vehicle":
            changes = self.data.get(key, {})
            if any(str(self.data.get(height) or None).lower() != "none" for height in HEIGHT_KEYS):
                changes = {"suspension": True, **changes}
            if self.data.get("laden"):
                return fully_laden(self._car, changes, self.label)
            return changed_vehicle(self._car.vehicle, changes, self.label)
        return self._tire(key)[0]

    @property
    def _car(self) -> VehicleData:
        return self._load(vehicle_data, self.parts.get("vehicle", "default"))

    def _tire(self, key: str) -> tuple[dict[str, Any], list[Path]]:
        source = self.parts.get(key) or self.parts.get("tire") or self._car.tires.get(AXLES[key], "default")
        tire, files = (source, []) if isinstance(source, Mapping) else self._load(tire_data, source)
        tire = {name.lower(): value for name, value in tire.items()}
        for table in map(_lowered, (self.data.get("tire", {}), self.data.get(key, {}))):
            tire = table if "form" in table else tire | table
        return tire, files

    def _load(self, read: Callable[[Any], Loaded], source: str | Path) -> Loaded:
        if (key := (read.__name__, str(source))) not in self.loaded:
            self.loaded[key] = read(source)
        return self.loaded[key]


def prepare(
    scenario: str | Path,
    options: Mapping[str, Any],
    parameters: str | Path | Mapping[str, float] | None = None,
    faults: Sequence[Any] = (),
    changes: Mapping[str, Any] | None = None,
) -> ScenarioSource:
    """As `prepared_base`, for a scenario that is run as it is. It warns of changes that do nothing."""
    source = prepared_base(scenario, options, parameters, faults, changes)
    if changes:
        with contextlib.suppress(InputError):  # the run itself will say what is wrong
            runs = [source.changed(dotted(run.set)).scenario for run in source.scenario.runs]
            for note in idle_keys(source.given, runs or [source.scenario]):
                logging.getLogger("hil").warning(f"{source.label}: {note}")
    return source


def prepared_base(
    scenario: str | Path,
    options: Mapping[str, Any],
    parameters: str | Path | Mapping[str, float] | None = None,
    faults: Sequence[Any] = (),
    changes: Mapping[str, Any] | None = None,
) -> ScenarioSource:
    """A scenario with, in this order, the options that are not None, parameters, faults and changes."""
    source = load_source(scenario)
    options = {key: value for key, value in options.items() if value is not None}
    given = [key.strip().lower() for key in dotted({**options, **(changes or {})})]
    if "vehicle" in given and isinstance(car := source.data.get("vehicle"), Mapping) and "mass_kg" in car:
        raise InputError(
            f"{source.label}: it describes a car of its own, which would hide the one named. "
            "Change that car with --set vehicle.KEY=VALUE, or name a scenario without vehicle.mass_kg."
        )
    source = source.changed(options)
    if isinstance(parameters, str | Path):
        source = dataclasses.replace(source, scenario_files=(*source.scenario_files, Path(parameters)))
        parameters = validate(ParameterFile, read_toml(Path(parameters)), parameters).controller
    if parameters:
        source = source.changed({"controller": parameters})
        given += [f"controller.{name.lower()}" for name in parameters]
    if faults:
        given.append(f"faults.{len(source.data.get('faults', ()))}")
        source = source.changed({"faults": [*source.data.get("faults", ()), *faults]})
    whole_first = sorted(
        (changes or {}).items(), key=lambda change: change[0].count(".")
    )  # road, road.peak_mu
    return dataclasses.replace(source.changed(dict(whole_first)), given=tuple(given))


def load_source(scenario: str | Path, depth: int = 0) -> ScenarioSource:
    """A name from the catalogue, a TOML file, or the folder of a run to repeat."""
    name, path = str(scenario).lower(), Path(scenario)
    if name in CATALOGUE:
        return dataclasses.replace(_read(CATALOGUE[name], depth), label=name)
    if path.name == SUMMARY or (path / SUMMARY).is_file():
        return stored_source(path.parent if path.name == SUMMARY else path)
    if not path.suffix and not path.is_file():
        raise InputError(f"{scenario}: no such scenario or file. {suggest(name, CATALOGUE)}")
    return _read(path, depth)


def stored_source(folder: Path) -> ScenarioSource:
    """The scenario that a run was driven with."""
    if "rig" not in (config := dict(read_summary(folder).config)):
        raise InputError(f"{folder}: holds no scenario to repeat. Name one of the runs in it.")
    named = config.pop("rig").get("named", {})
    if config.get("hand_inputs") or (folder / HAND_INPUTS).is_file():
        config["hand_inputs"] = str(folder / HAND_INPUTS)
    return ScenarioSource(str(folder / SUMMARY), config, repeats=named)


def _read(path: Path, depth: int) -> ScenarioSource:
    """Files that it names are found from its own folder."""
    if depth > MAX_DEPTH:
        raise InputError(
            f"{path}: its bases go round in a circle, or more than {MAX_DEPTH} deep. Remove one."
        )
    if not (data := _lowered(read_toml(path))):
        raise InputError(f"{path}: it is empty. `hil list abs-stop` shows a scenario to start from.")

    def beside(name: Any) -> str:
        return str(path.parent / name) if isinstance(name, str) and Path(name).suffix else str(name)

    base = load_source(beside(data.pop("base")), depth + 1) if "base" in data else ScenarioSource("", {})
    parts = dict(base.parts)
    for part in PARTS:
        if isinstance(data.get(part), str):
            parts[part] = beside(data.pop(part))
        elif isinstance(data.get(part), dict) and "base" in data[part]:
            parts[part] = beside(data[part].pop("base"))
    for key in FILE_KEYS:
        if isinstance(data.get(key), str):
            data[key] = str(path.parent / data[key])
    for key in ADDED_TO_THE_BASE:
        if isinstance(data.get(key), list) and data[key]:
            data[key] = [*base.data.get(key, ()), *data[key]]
    inherited = {**base.data, "name": path.stem}
    for table in (inherited, data):
        table |= {"stimuli": _by_message(table["stimuli"])} if "stimuli" in table else {}
    if isinstance(data.get("road"), dict):
        inherited["road"] = _as_table(inherited.get("road", "dry"))
    return ScenarioSource(str(path), merged(inherited, data), parts, (*base.scenario_files, path))


def _is_stored_laden(data: Mapping[str, Any]) -> bool:
    car = data.get("vehicle")
    if not (data.get("laden") and isinstance(car, Mapping)):
        return False
    mass_kg, gross_kg = car.get("mass_kg"), car.get("gross_mass_kg")
    return isinstance(mass_kg, float) and isinstance(gross_kg, float) and mass_kg >= gross_kg - 1


def _lowered(data: Any, depth: int = 0) -> Any:
    """Keys in any letter case mean the same, except the names of a controller's parameters and of signals."""
    if depth > MAX_DEPTH:
        return data
    if isinstance(data, list):
        return [_lowered(item, depth + 1) for item in data]
    if not isinstance(data, Mapping):
        return data
    table = {
        key.lower(): item if key.lower() in NAMED_BY_OTHERS else _lowered(item, depth + 1)
        for key, item in data.items()
    }
    gives_amplitude = depth == 2 and AMPLITUDES.keys() & table.keys()  # in driver.robot
    return AMPLITUDES | table if gives_amplitude else table


def _by_message(stimuli: Any) -> Any:
    """`"Cabin.Gear"` becomes `Gear` within `Cabin`, so that dotted keys reach it as they reach all else."""
    if not isinstance(stimuli, Mapping):
        return stimuli
    nested: dict[str, Any] = {}
    for name, points in stimuli.items():
        message, dot, signal = name.partition(".")
        nested = merged(nested, {message: {signal: points} if dot else points})
    return nested


def _as_table(named: Any) -> Any:
    """`road.peak_mu` changes the road that is named, and `sensors.teeth` the sensors."""
    name = named.lower() if isinstance(named, str) else None
    if name in SURFACES:
        return SURFACES[name].model_dump()
    return {"ideal": name == "ideal"} if name in ("ideal", "real") else named


def _assigned(container: Any, path: list[str], value: Any, key: str) -> Any:
    """A copy of `container` with the value at that path."""
    if not path:
        both_tables = isinstance(value, Mapping) and isinstance(container, Mapping)
        return merged(container, value) if both_tables else value
    head, *rest = path
    if isinstance(container, list | tuple):
        if not head.isdecimal() or int(head) >= len(container):
            raise InputError(
                f"{key}: {head} is not a place in that list. Count from 0 to {len(container) - 1}."
            )
        return [
            _assigned(item, rest, value, key) if str(n) == head else item for n, item in enumerate(container)
        ]
    table = _as_table({} if container is None else container)
    if isinstance(table, str) and key.strip().lower().startswith("columns"):
        table = ColumnChoice.model_validate(table).model_dump()
    if not isinstance(table, Mapping):
        raise InputError(f"{key}: there is no {head} within {container!r}. Check the key.")
    head = spelt_as(head, table) or head if key.strip().lower().startswith("stimuli") else head
    table = {**table, **AMPLITUDES} if head in AMPLITUDES else table
    return {**table, head: _assigned(table.get(head, "dry" if head == "road" else None), rest, value, key)}
