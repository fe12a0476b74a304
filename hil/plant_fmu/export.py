"""Builds the car of a scenario, and packs it as an FMI 2.0 co-simulation FMU."""

import importlib.util
import subprocess
import sys
import tempfile
import uuid
import zipfile
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import jinja2
import numba

from hil.ecu.c_compiler import LIBRARY_OPTIONS, c_compiler
from hil.errors import InputError, located
from hil.plant.road import RoadSettings
from hil.plant_fmu.image import Image
from hil.plant_fmu.machine_code import Car, object_code
from hil.plant_fmu.variables import SWITCHED_ON, UNITS, variables_of
from hil.quantities import TICK_S
from hil.recording.folder import new_file
from hil.recording.provenance import versions
from hil.scenarios.build import Builder
from hil.scenarios.scenario import Scenario
from hil.scenarios.source import prepare
from hil.settings import suggest
from hil.sim.lockstep import NO_ROWS, NOBODY, run_ticks

IDENTIFIER = "hil_plant"
PLANT_KEYS = (
    *("vehicle", "tire", "rear_tire", "sensors", "seed", "speed_kph", "brake_mode"),
    *RoadSettings.model_fields,
)
_BINARIES = {"linux": "linux64/{}.so", "darwin": "darwin64/{}.dylib", "win32": "win64/{}.dll"}
_HERE = Path(__file__).parent
_TEMPLATES = jinja2.Environment(
    loader=jinja2.FileSystemLoader(_HERE),
    autoescape=jinja2.select_autoescape(["xml.jinja"]),
    trim_blocks=True,
    lstrip_blocks=True,
)


def export_fmu(
    out: str | Path,
    scenario: str | Path = "abs-stop",
    *,
    vehicle: str | Path | None = None,
    tire: str | Path | None = None,
    set: Mapping[str, Any] | None = None,
    seed: int | None = None,
) -> Path:
    """Writes the car, road, sensors and entry speed of a scenario. The options are those of `hil run`."""
    out = Path(out)
    if out.suffix.lower() != ".fmu":
        raise InputError(f"{out}: an FMU's name ends in .fmu. Choose one such as plant.fmu.")
    if numba.config.BOUNDSCHECK:
        raise InputError("An FMU cannot hold bounds checks. Unset NUMBA_BOUNDSCHECK.")
    for key in set or ():
        if (root := key.partition(".")[0].strip().lower()) not in PLANT_KEYS:
            raise InputError(f"--set {key}: {root} is not part of the plant. {suggest(root, PLANT_KEYS)}")
    whole = prepare(scenario, {"vehicle": vehicle, "tire": tire, "seed": seed}, changes=set).scenario
    plant = Scenario(name="plant", **{key: getattr(whole, key) for key in PLANT_KEYS})
    settings = plant.model_dump_json(include={*PLANT_KEYS}, indent=2)

    with new_file(out) as partial, tempfile.TemporaryDirectory(prefix="hil-fmu-") as name:
        folder, headers, car = Path(name), _fmi_headers(), _rolling_car(plant)
        context = {
            "identifier": IDENTIFIER,
            "guid": uuid.uuid5(uuid.NAMESPACE_OID, f"{versions()}{settings}"),
            "version": versions()["hil"],
            "step_s": TICK_S,
            "units": UNITS.values(),
            "variables": variables_of(car, plant.vehicle.parts),
            "image": Image(car),
            "root": car.address,
        }
        for file in ("image.h", "description.xml"):
            _TEMPLATES.get_template(f"{file}.jinja").stream(context).dump(str(folder / file))
        (folder / "settings.json").write_text(settings, encoding="utf-8")
        (folder / "step.o").write_bytes(object_code())
        with zipfile.ZipFile(partial, "w", zipfile.ZIP_DEFLATED) as archive:
            archive.write(folder / "description.xml", "modelDescription.xml")
            archive.write(_link(folder, headers), f"binaries/{_BINARIES[sys.platform].format(IDENTIFIER)}")
            archive.write(folder / "settings.json", "documentation/settings.json")
    return out


def _rolling_car(scenario: Scenario) -> Car:
    """As it stands in the first row of a run, where loads and sensors have their values."""
    sim = Builder().build(scenario).sim
    run_ticks(sim, NOBODY, NO_ROWS, 1, NO_ROWS)
    timed = sim.plant.timed
    timed.fresh_from, timed.stamps.words[:] = SWITCHED_ON, 1
    return Car(plant=sim.plant, sensing=sim.sensing, signals=sim.signals)


def _fmi_headers() -> Path:
    if not (fmpy := importlib.util.find_spec("fmpy")):
        raise InputError("Exporting an FMU needs FMPy. Install hil with its extra: hil[fmi].")
    return Path(str(fmpy.origin)).with_name("c-code")


def _link(folder: Path, headers: Path) -> Path:
    with located("Exporting an FMU needs a C compiler"):
        compiler, library = c_compiler(), folder / "plant.library"
    options = ["-O1", f"-I{headers}", f"-I{folder}", "-o", str(library)]
    sources = [str(_HERE / "wrapper.c"), str(folder / "step.o")]
    try:
        subprocess.run(
            [*compiler, *options, *sources, *LIBRARY_OPTIONS],
            check=True,
            capture_output=True,
            text=True,
            errors="replace",
        )
    except (OSError, subprocess.CalledProcessError) as error:
        raise InputError(
            f"Exporting an FMU needs a C compiler, and {compiler[0]} failed. "
            f"Install gcc or clang, or name one in CC.\n{getattr(error, 'stderr', None) or error}"
        ) from error
    return library
