"""The one place where the bytes of a user's file become text."""

import io
import re

import chardet

from hil.errors import InputError

# Given every code page to choose from, a detector takes a lone degree sign for a letter of some other script.
_ENCODINGS = ("utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "cp1252")
# These say nothing about the encoding, and to name their language the detector would load its models.
_PLAIN_LINES = re.compile(rb"(?:[\t\r -~]*+(?:\n(?!\0)|\Z))*+")


def as_text(content: bytes, source: object) -> str:
    """Without a byte-order mark, and with every kind of line end as a line feed."""
    telling = _PLAIN_LINES.sub(b"", content, count=1)
    encoding = chardet.detect(telling, max_bytes=len(content) + 1, include_encodings=_ENCODINGS)["encoding"]
    if encoding is None:
        raise InputError(f"{source}: not a text file. Save it as text, in UTF-8.")
    return io.TextIOWrapper(io.BytesIO(content), encoding, errors="replace").read()
