"""A small ABS ECU in C, which is also a template for a user's firmware."""

import os
import shlex
import shutil
import subprocess
from pathlib import Path
from typing import Any

import cantools
from cantools.database.can import c_source

from hil.bus.loading import BENCH_DBC
from hil.errors import InputError

TEMPLATE = [*sorted(Path(__file__).parent.glob("*.[ch]")), BENCH_DBC]


def build_ecu(folder: Path) -> Path:
    """Compiles the C files in `folder`, with frame code generated from its bench.dbc. Returns the program.

    A new or empty folder gets the template first. After that, only its `build` folder is written.
    """
    try:
        folder.mkdir(parents=True, exist_ok=True)
        if not any(folder.iterdir()):
            for source in TEMPLATE:
                shutil.copyfile(source, folder / source.name)
        _generate(folder / "bench.dbc", folder / "build")
    except OSError as error:
        raise InputError(f"{error.filename}: {error.strerror}. Name a new or empty folder.") from error
    return _compile(folder.absolute())


def _generate(dbc: Path, build: Path) -> None:
    try:
        database: Any = cantools.database.load_file(dbc)
    except cantools.Error as error:
        raise InputError(f"{dbc}: {error}. Correct the DBC.") from error
    header, code, *_ = c_source.generate(
        database, "bench", "bench.h", "bench.c", "fuzzer.c", use_float=True, use_round=True
    )
    build.mkdir(exist_ok=True)
    (build / "bench.h").write_text(header, "utf-8")
    (build / "bench.c").write_text(code, "utf-8")


def _compile(folder: Path) -> Path:
    compiler, build = shlex.split(os.environ.get("CC") or "cc"), folder / "build"
    if not shutil.which(compiler[0]):
        raise InputError(f"there is no C compiler called {compiler[0]}. Install one, or set CC to its name.")
    flags = ["-std=c11", "-O2", "-Wall", "-Wextra", f"-I{build}", "-o", str(build / "ecu")]
    sources = map(str, [*sorted(folder.glob("*.c")), build / "bench.c"])
    if subprocess.run([*compiler, *flags, *sources, "-lm"]).returncode:
        raise InputError(f"{folder}: the ECU does not compile. Correct what the compiler reports above.")
    return build / "ecu"
