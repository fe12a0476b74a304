"""The syntax of an A2L file (ASAM MCD-2 MC): nested blocks of words, which are split only when read."""

import functools
import math
import re
from collections.abc import Iterator
from pathlib import Path

from hil.errors import InputError
from hil.settings import read_bytes
from hil.text import as_text

MAX_A2L_BYTES = 200_000_000
MAX_INCLUDES = 1000

_STRING, _COMMENT = r'"(?:[^"\\]++|\\.|"")*+"', r"//[^\n]*+|/\*.*?\*/"
_MARK = re.compile(
    rf'{_STRING}|{_COMMENT}|/(begin|end|include)\s++(\w++(?!\S)|"[^"\n]*+"|[^\s/]++(?:/[^\s/*]++)*+)|("|/\*)',
    re.DOTALL,
)
_WORD = re.compile(rf'{_COMMENT}|({_STRING}|[^\s"/]++)', re.DOTALL)


class Block:
    """From `/begin KIND` to `/end KIND`. A string keeps its quotes, so it is never taken for a keyword."""

    def __init__(self, kind: str, path: Path, text: str, start: int) -> None:
        self.kind = kind
        self.blocks: list[Block] = []
        self.pieces: list[str] = []  # its own text, between those blocks
        self._path, self._text, self._start = path, text, start

    @functools.cached_property
    def words(self) -> list[str]:
        return [word for piece in self.pieces for word in _WORD.findall(piece) if word]

    @property
    def name(self) -> str:
        words = (match[1] for piece in self.pieces for match in _WORD.finditer(piece) if match[1])
        return next(words, "")

    def all(self, kind: str) -> list["Block"]:
        return [block for block in self.blocks if block.kind == kind]

    def first(self, kind: str) -> "Block":
        """An empty block if there is none."""
        return next(iter(self.all(kind)), None) or Block(kind, self._path, self._text, self._start)

    def has(self, keyword: str) -> bool:
        return keyword in self.words or bool(self.all(keyword))

    def word(self, place: int | str, further: int = 0) -> str:
        """At that position, or after that keyword."""
        if isinstance(place, str) and place not in self.words:
            raise self.damaged(f"has no {place}")
        index = further + (self.words.index(place) + 1 if isinstance(place, str) else place)
        if index >= len(self.words):
            raise self.damaged("ends too early")
        return self.words[index]

    def text(self, place: int | str) -> str:
        return re.sub(r'\\(["\\\'])|"(")', r"\1\2", self.word(place).removeprefix('"').removesuffix('"'))

    def number(self, place: int | str, further: int = 0) -> float:
        word = self.word(place, further)
        try:
            number = float(int(word, 16) if "x" in word.lower() else word)
        except (ValueError, OverflowError):
            number = math.nan
        if math.isnan(number):
            raise self.damaged(f"has {word:.40} where a number belongs")
        return number

    def whole(self, place: int | str, default: int | None = None, bits: int = 32) -> int:
        """`default` stands for a keyword that is absent."""
        if default is not None and place not in self.words:
            return default
        word = self.word(place)
        if re.fullmatch(r"0[xX][\da-fA-F]{1,20}|\d{1,20}", word, re.ASCII):
            number = int(word, 16 if "x" in word.lower() else 10)
            if not number >> bits:
                return number
        raise self.damaged(f"has {word:.40} where a whole number of {bits} bits belongs")

    def damaged(self, problem: str) -> InputError:
        return _damaged(self._path, self._text, self._start, f"{self.kind} {problem}")


def read_blocks(path: Path) -> tuple[Block, list[Path]]:
    """A block that holds the whole file, and the files that it consists of."""
    files: list[Path] = []
    nest = [Block("The file", path, "", 0)]
    for file, text, mark in _marks(path, files, nest):
        if mark[1] == "begin":
            nest[-1].blocks.append(block := Block(mark[2], file, text, mark.start()))
            nest.append(block)
        elif len(nest) == 1:
            raise _damaged(file, text, mark.start(), f"/end {mark[2]:.40} has no /begin")
        elif (block := nest.pop()).kind != mark[2]:
            raise block.damaged(f"is closed by /end {mark[2]:.40} in line {_line(text, mark.start())}")
    if nest[1:]:
        raise nest[-1].damaged("has no /end, so the file may be cut short")
    return nest[0], files


def _marks(
    path: Path, files: list[Path], nest: list[Block], above: tuple[Path, ...] = ()
) -> Iterator[tuple[Path, str, re.Match[str]]]:
    """Each /begin and /end. The text between them goes to the innermost block of `nest`."""
    files.append(path)
    text, done = as_text(read_bytes(path, MAX_A2L_BYTES), path), 0
    for mark in _MARK.finditer(text):
        if mark[3]:
            raise _damaged(path, text, mark.start(), f"the {mark[3]} is never closed")
        if mark[1]:
            nest[-1].pieces.append(text[done : mark.start()])
            done = mark.end()
            if mark[1] != "include":
                yield path, text, mark
                continue
            included = path.parent / mark[2].strip('"').replace("\\", "/")
            if included.resolve() in above or len(files) > MAX_INCLUDES:
                raise _damaged(path, text, mark.start(), f"the /include of {included.name} never ends")
            if (
                included.suffix.lower() != ".aml"
            ):  # a grammar file, which is often not shipped with the A2L file
                yield from _marks(included, files, nest, (*above, path.resolve()))
    nest[-1].pieces.append(text[done:])


def _line(text: str, start: int) -> int:
    return text.count("\n", 0, start) + 1


def _damaged(path: Path, text: str, start: int, problem: str) -> InputError:
    return InputError(f"{path}, line {_line(text, start)}: {problem}. Correct or export the A2L file again.")
