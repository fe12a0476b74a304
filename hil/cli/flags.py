"""Gives a command its flags from `hil.options`, and keeps standard output for --json."""

import contextlib
import functools
import inspect
import os
import re
import sys
from collections.abc import Callable, Iterator
from json import dumps
from typing import Annotated, Any

import typer

from hil.imports import import_can_quickly
from hil.options import BatchOptions, RunOptions, flags_of, parsed
from hil.system import C_LIBRARY

Json = Annotated[bool, typer.Option("--json", help="Print the summary as JSON, and nothing else.")]

_FLAGS = flags_of(RunOptions) | flags_of(BatchOptions)


def takes(*names: str | type) -> Callable[[Callable[..., None]], Callable[..., None]]:
    """The command's `**options` are those that were typed, of these keywords and tables."""
    flags = {
        key: _FLAGS[key] for name in names for key in ([name] if isinstance(name, str) else flags_of(name))
    }

    def decorate(command: Callable[..., None]) -> Callable[..., None]:
        @functools.wraps(command)
        def with_options(**typed: Any) -> None:
            if "dbc" in flags:
                import_can_quickly()
            command(**{key: typed[key] for key in typed.keys() - flags.keys()}, **parsed(flags, typed))

        *own, rest = inspect.signature(command).parameters.values()
        for key, flag in flags.items():
            option = typer.Option(f"--{flag.spelled(key)}", metavar=flag.metavar, help=flag.help)
            own.append(
                rest.replace(
                    name=key,
                    kind=rest.KEYWORD_ONLY,
                    default=None,
                    annotation=Annotated[flag.kind | None, option],
                )
            )
        with_options.__signature__ = inspect.Signature(own)  # type: ignore[attr-defined]
        return with_options

    return decorate


@contextlib.contextmanager
def stdout_kept_for(json: bool) -> Iterator[None]:
    """With --json, whatever a controller prints, from Python, C or another process, goes to stderr."""
    with contextlib.ExitStack() as undo:
        if json:
            undo.callback(os.close, kept := os.dup(1))
            undo.callback(os.dup2, kept, 1)
            undo.callback(C_LIBRARY.fflush, None)
            undo.enter_context(contextlib.redirect_stdout(sys.stderr))
            os.dup2(2, 1)
        yield


def print_json(text: str) -> None:
    """In ASCII, which reads the same in every encoding that a pipe may have."""
    print(re.sub(r"[^\0-\x7f]+", lambda found: dumps(found[0])[1:-1], text))
