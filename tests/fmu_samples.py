"""Real FMUs of a small ABS, built from ecu/abs_fmu.c, with any choice of ports."""

import functools
import re
import subprocess
import zipfile
from pathlib import Path

import fmpy

from hil.ecu.c_library import HEADER
from hil.ecu.interface import INPUTS, OUTPUTS

IN = {name: INPUTS.fields[name][1] // 8 for name in INPUTS.names}
OUT = {name: 100 + OUTPUTS.fields[name][1] // 8 for name in OUTPUTS.names}
KPA, RPM, G, KPH, MM = 1000, 2000, 3000, 4000, 5000
FAILURE, INSISTS_ON_STEP, ECHO, CLOCK = 300, 301, 302, 303
WHEELS = ("FL", "FR", "RL", "RR")


def var(causality, name, reference, kind="Real", size=None, **attributes):
    return causality, name, reference, kind, size, attributes


read, write, parameter = (functools.partial(var, causality) for causality in ("input", "output", "parameter"))
REST = [
    write("AbsActive", OUT["abs_active"], "Boolean"),
    write("speed_estimate", OUT["speed_estimate_mps"], unit="m/s"),
    parameter("abs.slip", 200, start=0.1, min=0.03, max=0.3),
    parameter("build_bar_per_s", 202, "Integer", start=150, min=20, max=1000),
    parameter("unbounded", 201, start=10),
    parameter("WheelRadius", MM + 203, start=0, unit="mm"),
    parameter("failure", FAILURE, "Integer", start=0, min=0, max=5),
    parameter("step", INSISTS_ON_STEP, start=0, min=0, max=1),
]
PEDAL = [read("master_pressure", IN["master_pressure_bar"]), read("ax_mps2", IN["ax_mps2"])]
SPEEDS = [read(f"wheel_speed_{wheel.lower()}", n) for n, wheel in enumerate(WHEELS)]
BRAKES = [write(f"brake_pressure_{wheel.lower()}_bar", 100 + n) for n, wheel in enumerate(WHEELS)]
PLAIN = [*PEDAL, *SPEEDS, *BRAKES]
ARRAYS = [*PEDAL, read("wheel_speed_radps", 0, size=4), write("brake_pressure", 100, size=4, unit="bar")]


def description(version, variables, step_s, interface):
    lines = []
    for causality, name, reference, kind, size, attributes in variables:
        head = f'name="{name}" valueReference="{reference}" causality="{causality}" '
        head += f'variability="{"tunable" if causality == "parameter" else "discrete"}"'
        rest = " ".join(f'{key}="{value}"' for key, value in attributes.items())
        if version == 2:
            lines.append(f"<ScalarVariable {head}><{kind} {rest}/></ScalarVariable>")
        else:
            kind = {"Real": "Float64", "Integer": "Int32"}.get(kind, kind)
            dimension = f'<Dimension start="{size}"/>' if size else ""
            lines.append(f"<{kind} {head} {rest}>{dimension}</{kind}>")
    experiment = f'<DefaultExperiment stepSize="{step_s}"/>' if step_s else ""
    return (
        f'<fmiModelDescription fmiVersion="{version}.0" modelName="abs" guid="g" instantiationToken="g">'
        f'<{interface} modelIdentifier="abs"/>{experiment}<ModelVariables>{"".join(lines)}</ModelVariables>'
        "<ModelStructure/></fmiModelDescription>"
    )


def compile_library(folder, version):
    """FMPy wants every function of the standard, so those that the source lacks do nothing."""
    slave = {2: fmpy.fmi2.FMU2Slave, 3: fmpy.fmi3.FMU3Slave}[version]
    names = [name for name in dir(slave) if name.startswith(f"fmi{version}")]
    sources, library = [Path(__file__).parent / "ecu/abs_fmu.c", folder / "rest.c"], folder / f"{version}.so"
    command = ["cc", f"-DFMI={version}", f"-I{HEADER.parent}", f"-I{Path(fmpy.__file__).with_name('c-code')}"]
    defined = re.findall(
        r"(fmi\w+)\([^;{]*\{", subprocess.check_output([*command, "-E", sources[0]], text=True)
    )
    stubs = (f"HIL_EXPORT int {name}() {{ return 0; }}" for name in names if name not in defined)
    sources[1].write_text("\n".join(['#include "hil_controller.h"', *stubs]))
    subprocess.run([*command, "-shared", "-fPIC", *sources, "-o", library, "-lm"], check=True)
    return library


def write_fmu(path, binary, ports=PLAIN, version=2, step_s=None, interface="CoSimulation", platform=None):
    platform = platform or (fmpy.platform if version == 2 else fmpy.platform_tuple)
    names = {port[1] for port in ports}
    variables = [*ports, *(each for each in REST if each[1] not in names)]
    with zipfile.ZipFile(path, "w") as archive:
        archive.writestr("modelDescription.xml", description(version, variables, step_s, interface))
        archive.writestr(f"binaries/{platform}/abs{fmpy.sharedLibraryExtension}", binary)
    return path
