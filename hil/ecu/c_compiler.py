"""The user's C compiler: gcc, clang, or another that takes their options."""

import os
import shlex
import shutil
import sys

from hil.errors import InputError

# After the sources. Clang for Windows refuses the two that nothing needs there.
PROGRAM_OPTIONS = () if sys.platform == "win32" else ("-lm",)
LIBRARY_OPTIONS = ("-shared",) if sys.platform == "win32" else ("-shared", "-fPIC", "-lm")
_USUAL = ("cc", "gcc", "clang")


def c_compiler() -> list[str]:
    """CC is a path, which may have spaces, or a command with options."""
    named = os.environ.get("CC", "").strip() or next(filter(shutil.which, _USUAL), _USUAL[0])
    try:  # shlex would take the backslashes of a Windows path for escapes
        name, *options = [named] if shutil.which(named) else shlex.split(named.replace(os.sep, "/"))
    except ValueError as error:
        raise InputError(f"CC = {named}: {error}. Correct its quotes.") from error
    if not (program := shutil.which(name)):
        raise InputError(f"there is no C compiler called {name}. Install gcc or clang, or name one in CC.")
    return [program, *options]
