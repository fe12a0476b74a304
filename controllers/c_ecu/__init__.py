"""A small ABS ECU in C, which is also a template for a user's firmware."""

import hashlib
import logging
import shutil
import subprocess
import sys
from pathlib import Path

import cantools
from cantools.database.can import c_source

import hil
from hil.bus.database_files import SUFFIXES, read_database
from hil.bus.loading import BENCH_DBC
from hil.ecu.c_compiler import LIBRARY_OPTIONS, PROGRAM_OPTIONS, c_compiler
from hil.errors import InputError

_TEMPLATE = Path(__file__).parent
_HEADERS = Path(hil.__file__).with_name("ecu")


def build_ecu(folder: Path) -> Path:
    """Compiles the C files in `folder`, with frame code generated from its bench.dbc. Returns the program.

    A bench.arxml, bench.kcd or bench.sym may take the DBC's place.
    The library, ecu.so, and the A2L file of both, ecu.a2l, are beside it.
    The program needs a pty or SocketCAN, so on Windows the library takes its place.
    A new or empty folder gets the template first. After that, only its `build` folder is written.
    """
    folder = folder.absolute()
    build = folder / "build"
    try:
        folder.mkdir(parents=True, exist_ok=True)
        if not any(folder.iterdir()):
            _copy_template(folder)
        _generate(_database(folder), build)
        (build / "epk.h").write_text(f'#define EPK "{_epk(folder)}"\n', "utf-8")
    except OSError as error:
        raise InputError(f"{error.filename}: {error.strerror}. Name a new or empty folder.") from error
    firmware = [*sorted(folder.glob("*.c")), build / "bench.c"]
    program = library = build / "ecu.so"
    if sys.platform != "win32":
        program = _compile([*firmware, *sorted(folder.glob("pc/*.c"))], build / "ecu", *PROGRAM_OPTIONS)
    if any(b"HIL_FIRMWARE" in source.read_bytes() for source in firmware):
        _compile(firmware, library, *LIBRARY_OPTIONS, "-fvisibility=hidden")
    else:
        logging.getLogger("hil").warning(
            f"{folder} gets no ecu.so: its sources have their own main loop, and no HIL_FIRMWARE. "
            "For lockstep, run `hil build-ecu` on a new folder and move your changes there."
        )
    if describers := sorted(folder.glob("a2l/*.c")):
        describer = _compile(describers, build / "describe.exe", *PROGRAM_OPTIONS)  # any system runs it
        (build / "ecu.a2l").write_bytes(subprocess.check_output([describer]))
    return program


def _database(folder: Path) -> Path:
    found = [path for suffix in SUFFIXES if (path := folder / f"bench{suffix}").exists()]
    if len(found) > 1:
        raise InputError(f"{folder} has both {found[0].name} and {found[1].name}. Keep one.")
    if not found:
        raise InputError(f"{folder} has other files, but no {BENCH_DBC.name}. Name a new or empty folder.")
    return found[0]


def _epk(folder: Path) -> str:
    """It changes with the sources, so that an A2L file fits only the firmware that was built with it."""
    sources = sorted(
        path for files in ("*.[ch]", _database(folder).name, "a2l/*.c") for path in folder.glob(files)
    )
    return "abs-" + hashlib.sha256(b"".join(map(Path.read_bytes, sources))).hexdigest()[:16]


def _copy_template(folder: Path) -> None:
    for part in ("pc", "a2l"):
        (folder / part).mkdir()
    shutil.copyfile(BENCH_DBC, folder / BENCH_DBC.name)
    for source in _TEMPLATE.rglob("*.[ch]"):
        shutil.copyfile(source, folder / source.relative_to(_TEMPLATE))


def _generate(path: Path, build: Path) -> None:
    source = read_database(path)
    database = cantools.database.Database([source.message(name) for name in source.names])
    header, code, *_ = c_source.generate(
        database, "bench", "bench.h", "bench.c", "fuzzer.c", use_float=True, use_round=True
    )
    build.mkdir(exist_ok=True)
    (build / "bench.h").write_text(header, "utf-8")
    (build / "bench.c").write_text(code, "utf-8")


def _compile(sources: list[Path], target: Path, *options: str) -> Path:
    build = target.parent
    flags = ["-std=c11", "-O2", "-Wall", "-Wextra", f"-I{build}", f"-I{_HEADERS}"]
    if subprocess.run([*c_compiler(), *flags, *map(str, sources), "-o", str(target), *options]).returncode:
        raise InputError(f"{build.parent}: the ECU does not compile. Correct the errors above.")
    return target
