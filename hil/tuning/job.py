"""Everything that a worker needs, on this machine or another."""

import dataclasses
import hashlib
import importlib.resources
import os
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from hil.api.rig import Rig
from hil.ecu.controller import Controller
from hil.ecu.loading import EXTERNAL
from hil.errors import InputError
from hil.options import EcuOptions, part
from hil.recording.provenance import hashes, versions
from hil.scenarios.source import ScenarioSource
from hil.tuning.case import Case
from hil.tuning.plan import Plan


@dataclasses.dataclass(frozen=True)
class Job:
    sources: Mapping[str, ScenarioSource]  # they carry the vehicles and tires that they have loaded
    rig_options: Mapping[str, Any]
    files: Mapping[Path, tuple[Path, bytes]]  # as named: the absolute path, and the content
    version: str
    first: Case

    def placed_files(self, spare_folder: Path) -> dict[Path, Path]:
        """Where each file is on this machine: in its own place or, failing that, copied into that folder."""
        if all(path.is_file() and path.read_bytes() == content for path, content in self.files.values()):
            return {name: path for name, (path, _) in self.files.items()}
        places = {}
        for name, (path, content) in self.files.items():
            places[name] = spare_folder.joinpath(*path.parts[1:])
            places[name].parent.mkdir(parents=True, exist_ok=True)
            places[name].write_bytes(content)
        return places


def lockstep_rig(options: Mapping[str, Any]) -> Rig:
    if str(options.get("controller")).lower() == EXTERNAL:
        raise InputError("An exploration runs only in lockstep. Name the ECU's code with --controller.")
    return Rig(clock="lockstep", **part(EcuOptions, options))


def job_of(plan: Plan, rig: Rig, options: Mapping[str, Any]) -> Job:
    options = {
        key: Path(value) if key != "controller" and isinstance(value, str | os.PathLike) else value
        for key, value in part(EcuOptions, options).items()
    }
    files = [source.scenario.inputs for source in plan.checked if source.scenario.inputs]
    if isinstance(rig.controller, Controller) and rig.controller.files:
        options["controller"] = rig.controller.files[0]
        files += rig.controller.files
    elif not isinstance(options.get("controller"), str | None):
        options["controller"] = rig.controller
    if options.get("map"):
        options["dbc"] = plan.layout.files[0]  # the map may name it
        files += plan.layout.files[2:]  # those of its further buses
    files += rig.a2l.files if rig.a2l else []
    files += [value for value in options.values() if isinstance(value, Path)]
    contents = {path: (path.resolve(), path.read_bytes()) for path in files}
    return Job(plan.sources, options, contents, versions()["hil"], plan.row(1))


def input_hashes(plan: Plan, job: Job) -> dict[str, str]:
    return hashes(dict.fromkeys([*(path for source in plan.checked for path in source.files), *job.files]))


def code_digest(job: Job) -> str:
    """Of the code that is no input file, so that a job never resumes across an edit."""
    digest = hashlib.sha256(repr(versions()).encode())
    for package in ("hil", "hil.controllers", "hil.dbc"):
        for path in sorted(Path(str(importlib.resources.files(package))).rglob("*.*")):
            if path.suffix in (".py", ".toml", ".dbc"):
                digest.update(path.read_bytes())
    for option in job.rig_options.values():
        is_name = isinstance(option, str | Path | None)
        digest.update(str(option).encode() if is_name else os.urandom(8))  # an object may have changed unseen
    return digest.hexdigest()
