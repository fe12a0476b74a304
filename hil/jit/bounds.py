"""The checks that NUMBA_BOUNDSCHECK=1 adds to compiled code. Without it they emit nothing."""

from typing import Any

import numba
from numba.core import cgutils
from numba.core.registry import cpu_target


def check_index(builder: Any, index: Any, length: Any, name: str) -> None:
    """A negative index is outside too: compiled code does not count from the end."""
    if numba.config.BOUNDSCHECK:
        outside = builder.icmp_unsigned(">=", index, length)
        _raise_if(builder, outside, IndexError, f"index out of range of {name}")


def check_reference(builder: Any, pointer: Any, name: str) -> None:
    if numba.config.BOUNDSCHECK:
        unset = cgutils.is_null(builder, pointer)
        _raise_if(builder, unset, ReferenceError, f"a reference to {name} is used but was never set")


def _raise_if(builder: Any, condition: Any, error: type[Exception], message: str) -> None:
    with cgutils.if_unlikely(builder, condition):
        cpu_target.target_context.call_conv.return_user_exc(builder, error, (message,))
