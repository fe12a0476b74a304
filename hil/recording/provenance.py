"""What a summary needs so that its run can be repeated: file hashes and versions."""

import functools
import hashlib
import importlib.metadata
import platform
from collections.abc import Iterable
from pathlib import Path

_PACKAGES = ("hil", "numpy", "numba", "python-can", "cantools")


def hashes(files: Iterable[Path]) -> dict[str, str]:
    return {str(path): _sha256(path) for path in files}


def _sha256(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


@functools.cache
def versions() -> dict[str, str]:
    return {name: importlib.metadata.version(name) for name in _PACKAGES} | {
        "python": platform.python_version()
    }
