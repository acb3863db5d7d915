"""A text file as lines that are written back byte for byte, and where its Markdown is literal."""

import re
from collections.abc import Sequence
from dataclasses import dataclass

from briefgate.core.encoding import detect_encoding

_LINE = re.compile(r"[^\r\n]*(?:\r*\n|\r)|[^\r\n]+")
_OPENING = re.compile(r" {0,3}(?:(`{3,})[^`]*\Z|(~{3,})|<!--)")
_STRAY_BYTE = re.compile("[\udc80-\udcff]")


@dataclass(frozen=True, slots=True)
class Spelling:
    """How a file spells text. New lines in an 8-bit file are UTF-8, which can hold any note."""

    mark: bytes = b""
    codec: str = "utf-8"
    newline: str = "\n"

    @property
    def errors(self) -> str:
        return "surrogateescape" if self.codec == "utf-8" else "surrogatepass"

    def join(self, lines: Sequence[str]) -> bytes:
        ended = [line if line.endswith(("\n", "\r")) else line + self.newline for line in lines]
        return self.mark + "".join([*ended[:-1], *lines[-1:]]).encode(self.codec, self.errors)


def split(data: bytes) -> tuple[Spelling, list[str]]:
    """Each line keeps its own ending. Raises ValueError if `data` is not text."""
    mark, codec = detect_encoding(data)
    text = data[len(mark) :].decode(codec, Spelling(mark, codec).errors)
    if re.search("\0[^\0\r\n]", text):  # NULs that pad a line's end are an editor's doing
        raise ValueError("it holds binary data")
    ending = re.search(r"\r?\n", text) or re.search(r"\r", text)
    return Spelling(mark, codec, ending[0] if ending else "\n"), _LINE.findall(text)


def readable(line: str) -> str:
    """A line as people read it, without its ending."""
    line = _STRAY_BYTE.sub(lambda byte: _windows(ord(byte[0]) - 0xDC00), line)
    return line.lstrip("\ufeff").rstrip("\r\n\0\x1a")


def literal_lines(lines: Sequence[str]) -> set[int]:
    """The lines inside front matter, code fences and comments, where `#` and `-` mean nothing.

    A block that is never closed does not count, or it would swallow every note added after it.
    """
    literal: set[int] = set()
    unclosed: set[str] = set()
    for start, line in enumerate(lines):
        if start in literal:
            continue
        if start == 0 and line.rstrip() == "---":
            closing, first = r"\A(---|\.\.\.)\s*\Z", 1
        elif not (opening := _OPENING.match(line)):
            continue
        elif fence := opening[1] or opening[2]:
            closing, first = rf"\A {{0,3}}{fence}+\s*\Z", start + 1
        else:
            closing, first = "-->", start
        rest = range(0) if closing in unclosed else range(first, len(lines))
        end = next((at for at in rest if re.search(closing, lines[at])), None)
        if end is None:
            unclosed.add(closing)
        else:
            literal.update(range(start, end + 1))
    return literal


def _windows(byte: int) -> str:
    return bytes([byte]).decode("cp1252", "replace")
