"""The one place where the bytes of a user's file become text."""

import io

import chardet

from hil.errors import InputError

# Given every code page to choose from, a detector takes a lone degree sign for a letter of some other script.
_ENCODINGS = ("utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "cp1252")


def as_text(content: bytes, source: object) -> str:
    """Without a byte-order mark, and with every kind of line end as a line feed."""
    encoding = chardet.detect(content, max_bytes=len(content) + 1, include_encodings=_ENCODINGS)["encoding"]
    if encoding is None:
        raise InputError(f"{source}: not a text file. Save it as text, in UTF-8.")
    return io.TextIOWrapper(io.BytesIO(content), encoding, errors="replace").read()
