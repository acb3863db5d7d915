"""Promotion: a person makes a note part of a brief, and so turns a report into an instruction."""

import os
import posixpath
import secrets
from pathlib import Path
from typing import NamedTuple

from briefgate.core.errors import Forbidden, InvalidInput, Unavailable
from briefgate.core.text import decode, decode_with_doubt
from briefgate.notes.disk import write_new
from briefgate.notes.lines import readable, split
from briefgate.notes.note import words

BRIEF = "_CONTEXT.md"

_UNREADABLE = f"{BRIEF} is in an unknown encoding, or in several. Save it as UTF-8 first."


class Promoted(NamedTuple):
    path: str
    """The brief, relative to the root."""
    hides: str
    """If the brief is new: the one further up that was the nearest until now."""


def add_to_brief(root: Path, folder: str, text: str) -> Promoted:
    """Append `text` as a list item, leaving every other byte. Doing so again changes nothing."""
    name = posixpath.normpath(posixpath.join(folder.replace("\\", "/"), BRIEF))
    root = root.resolve()
    brief = Path(os.path.realpath(root / name.replace("\0", "")))
    if not brief.is_relative_to(root) or ".git" in brief.relative_to(root).as_posix().lower().split(
        "/"
    ):
        raise Forbidden(f"{name} leads outside the project's files, so it was not written.")
    try:
        if not brief.parent.is_dir():
            raise InvalidInput(f"The project has no folder {folder!r}. Choose one with --folder.")
        if brief.is_file():
            _append(brief, brief.read_bytes(), text)
            return Promoted(name, "")
        _append(brief, b"", text)
    except OSError as error:
        raise Unavailable(f"{name} cannot be written: {error.strerror}.") from None
    above = (parent / BRIEF for parent in Path(name).parent.parents)
    return Promoted(name, next((p.as_posix() for p in above if (root / p).is_file()), ""))


def _append(brief: Path, data: bytes, text: str) -> None:
    try:
        spelling, lines = split(data)
        before = decode_with_doubt(data)
    except ValueError as error:
        raise InvalidInput(
            f"{BRIEF} is not text in one encoding ({error}). Save it as UTF-8."
        ) from None
    if before.is_garbled:
        raise InvalidInput(_UNREADABLE)
    if any(words(readable(line)) == words(text) for line in lines):
        return
    if lines and (last := readable(lines[-1])).strip() and not last.startswith("- "):
        lines.append(spelling.newline)
    lines.append(f"- {text}{spelling.newline}")
    content = spelling.join(lines)
    # The note is deleted next, so the brief must be seen to carry it.
    if not _reads_as(content, before.text, text):
        raise InvalidInput(_UNREADABLE)
    staged = brief.with_name(f".{BRIEF}.{secrets.token_hex(4)}")
    write_new(staged, content, like=brief).replace(brief)


def _reads_as(content: bytes, start: str, added: str) -> bool:
    try:
        text = decode(content)
    except ValueError:
        return False
    return text.startswith(start) and added in text
