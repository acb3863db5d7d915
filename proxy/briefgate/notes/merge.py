"""Three-way merge of a notes file, which has no conflicts.

Section by section, a line stays unless a side removed it, and what both sides added is kept. If
both reworded one of a person's lines, both wordings stay. Of our own fields, one value stays.
"""

from collections import Counter
from difflib import SequenceMatcher
from typing import TypeVar

from briefgate.notes.document import Document, Line, Role, Section, field_name
from briefgate.notes.layout import progress
from briefgate.notes.note import Kind

T = TypeVar("T")


def merge(base: bytes | None, ours: bytes | None, theirs: bytes | None) -> bytes | None:
    """None is a file that does not exist. Raises ValueError if a version is not text."""
    if ours in (base, theirs):
        return theirs
    if theirs in (base, None) or ours is None:
        return theirs if ours is None else ours
    old, own, other = (Document.parse(data or b"") for data in (base, ours, theirs))
    sides = list(map(_by_title, (old, own, other)))
    raws = []
    for key in dict.fromkeys(_union(list(sides[1]), list(sides[2]))):
        versions = [side.get(key, []) for side in sides]
        section = Section(key[0], _merge_lines(*versions))
        if any(line.text.strip() for line in section.lines) and not _headings(section.lines):
            # One side removed the section, and the other added to it.
            section.lines[:0] = _headings(versions[1] + versions[2])[:1]
        _tidy(section)
        raws += [line.raw for line in section.lines]
    merged = Document.parse(own.spelling.join(raws))
    for section in merged.sections:
        merged.mark_if_empty(section)
    return bytes(merged)


def _by_title(document: Document) -> dict[tuple[str, int], list[Line]]:
    """Blank lines go with the heading below them, as whoever added that section typed them."""
    seen: Counter[str] = Counter()
    sections = {}
    above: list[Line] = []
    for section in document.sections:
        lines = list(section.lines)
        while above and not above[-1].text.strip():
            lines.insert(0, above.pop())
        seen[section.title] += 1
        above = sections[section.title, seen[section.title]] = lines
    return sections


def _headings(lines: list[Line]) -> list[Line]:
    return [line for line in lines if line.role is Role.HEADING]


def _merge_lines(base: list[Line], ours: list[Line], theirs: list[Line]) -> list[Line]:
    (kept, added), (also_kept, also_added) = _changes(base, ours), _changes(base, theirs)
    merged: list[Line] = []
    for at in range(len(base) + 1):
        own, other = added.get(at, []), also_added.get(at, [])
        lines = {line.text: line for line in other + own}
        merged += map(lines.__getitem__, _union(_texts(own), _texts(other)))
        if at in kept and at in also_kept:
            merged.append(kept[at])
    return merged


def _changes(base: list[Line], side: list[Line]) -> tuple[dict[int, Line], dict[int, list[Line]]]:
    """By position in `base`: the lines that `side` kept, and those it put in front."""
    kept: dict[int, Line] = {}
    added = {}
    matcher = SequenceMatcher(None, _texts(base), _texts(side), autojunk=False)
    for change, start, end, first, last in matcher.get_opcodes():
        if change == "equal":
            kept.update(zip(range(start, end), side[first:last], strict=True))
        else:
            added[end] = side[first:last]
    return kept, added


def _union(ours: list[T], theirs: list[T]) -> list[T]:
    union = []
    matcher = SequenceMatcher(None, ours, theirs, autojunk=False)
    for change, start, end, first, last in matcher.get_opcodes():
        union += ours[start:end] + ([] if change == "equal" else theirs[first:last])
    return union


def _texts(lines: list[Line]) -> list[str]:
    return [line.text for line in lines]


def _tidy(section: Section) -> None:
    """Keep one heading, one of each dated note, and the furthest value of each field."""
    best: dict[object, Line] = {}
    for line in section.lines:
        if (key := _single(line)) and (key not in best or _rank(line) > _rank(best[key])):
            best[key] = line
    listed = section.kind is Kind.BLOCKER and any(line.note for line in section.lines)
    lines = []
    for line in section.lines:
        if key := _single(line):
            lines += [best.pop(key)] if key in best else []
        elif not (listed and line.role is Role.EMPTY):
            lines.append(line)
    section.lines = lines


def _single(line: Line) -> object:
    """A key that lines share if only one of them may stay; None for a person's line."""
    if line.note:
        return line.note.identity if line.note.time else None
    if line.role is Role.FIELD:
        return line.role, field_name(line)
    return line.role if line.role in (Role.HEADING, Role.DIGEST) else None


def _rank(line: Line) -> tuple[int, str]:
    if line.role is Role.FIELD and field_name(line) in ("", "Status"):
        return progress(line.text.split()[-1]), ""
    if line.role is Role.FIELD:
        return len(line.text), line.text
    return 0, line.text if line.role is Role.DIGEST else ""
