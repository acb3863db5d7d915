"""Turn an update into notes: find their files, their component, and the notes that they name.

A note is named by its id, by its text, or by a part that fits only one.
"""

import re
from collections.abc import Collection, Sequence
from dataclasses import dataclass, field, replace
from functools import lru_cache

from briefgate.core.values import Actor
from briefgate.features.notes.anchors.attach import Attacher, choose_component
from briefgate.features.notes.anchors.codebase import Codebase, Shelf
from briefgate.features.notes.files import SHARED
from briefgate.features.notes.format.note import (
    CHANGES,
    FACTS,
    Note,
    NoteKind,
    says_nothing,
    wording_of,
)
from briefgate.features.notes.format.text import ID, terms
from briefgate.features.notes.index import By, StoredNote
from briefgate.governor.state import Work

# Shorter than this, part of a text is too little to tell which note is meant.
_MIN_PART = 8
_MIN_TELLING_WORD = 5
_MIN_PART_UNSPACED = 4
_ID = re.compile(rf"\W*(?:(?:note|id)\W+)?({ID})(?:\W*\Z|[\]:] )")


@dataclass(frozen=True)
class Writer:
    """Who reports, and what is known of its conversation."""

    actor: Actor
    work: Sequence[Work] = ()
    """The oldest work comes first."""
    code: Codebase | None = None
    briefs: str = ""
    """This is the text of the briefs that the writer was given, and might echo."""
    told: Collection[str] = ()
    across: bool = False
    """The writer is told other workflows' knowledge, and so may correct it."""
    reviewed: bool = False
    """The writer is a person who may accept notes."""


@dataclass
class Recorded:
    notes: list[Note] = field(default_factory=list)
    """These notes and changes took effect, or wait for review. Repeats do not count."""
    waiting: list[Note] = field(default_factory=list)
    component: str = ""
    ended: list[str] = field(default_factory=list)
    """These are the ids of the notes that the update replaced, retracted or resolved."""
    unmatched: list[str] = field(default_factory=list)
    """These texts in `resolved`, `retracted` and `replaces` named no single note."""
    refused: list[str] = field(default_factory=list)
    """These messages say why other parts had no effect."""

    @property
    def kept(self) -> int:
        return len(self.notes) - self.held

    @property
    def held(self) -> int:
        return len(self.waiting)

    @property
    def ids(self) -> tuple[str, ...]:
        return tuple(x.id for x in self.notes if x in self.waiting or x.kind not in CHANGES)


class Recording:
    """One update, prepared before the notebook is locked, since that reads the code."""

    def __init__(self, writer: Writer, component: str, shelf: Shelf) -> None:
        """`component` is the one that the writer named, if any."""
        self.writer, self.component, self.shelf = writer, component, shelf
        self.manifest, self.index = shelf.own.manifest, shelf.own.index
        self.others = shelf.open_to(across=writer.across)[1:]
        self.result = Recorded()
        self._attacher = Attacher(writer.code, writer.work)

    def prepare(self, note: Note) -> Note | None:
        """Return the note as it should be stored, or None if nothing is left of it."""
        if note.kind is NoteKind.RETRACTION:
            old = self._target(note.text, note)
            if not old:
                return None
            note = replace(note, personal=old.personal)
            return replace(note, text=old.text, replaces=old.id, files=old.files)
        if note.kind is NoteKind.RESOLVED:
            books = [book for book in self.others if book.is_personal]
            own = [x.note for book in books for x in book.index.find(By.KIND, NoteKind.BLOCKER)]
            if blockers_named(note, own):
                return replace(note, files=None, replaces="", personal=True)
        if note.kind in CHANGES:
            return replace(note, files=None, replaces="", component=self.component_for(None))
        old = None if says_nothing(note.replaces) else self._target(note.replaces, note)
        if not old and note.kind in FACTS and self._is_echo(note):
            return None
        note = self._attacher.attach(note, self._files_of(old))
        old = old or self._misplaced_twin(note)
        note = replace(note, replaces=old.id if old else "")
        if note.personal or (old and old.personal):
            return replace(note, personal=True, branch="")
        component = self.component_for(note.files)
        if old and note.files is None:
            component = component or old.component
        return replace(note, component=component)

    def component_for(self, files: Sequence[str] | None) -> str:
        if self.component:
            return self.component
        if files is None:
            files = self._attacher.worked_on
        work = [item for item in self.writer.work if item.path in files]
        return choose_component(work or [Work(path, "") for path in files], self.manifest)

    def _target(self, name: str, by: Note) -> Note | None:
        found = self._exactly(name) or self._partly(name, by)
        if not found:
            self.result.unmatched.append(name)
            return None
        if found.by_hand:
            why = f"{found.note.id} was written by hand, so it was left in force."
            self.result.refused.append(why)
            return None
        return found.note

    def _exactly(self, name: str) -> StoredNote | None:
        """Find a note by its id or its text, even one that was replaced meanwhile."""
        note_id, said = read_name(name)
        found = [x for x in self.index.pending.values() if x.note.wording == said]
        found += filter(None, [self.index.pending.get(note_id)])
        copies = filter(None, map(self.shelf.newest, [note_id, *self._worded(said)]))
        found += [copy.stored for copy in copies]

        def rank(stored: StoredNote) -> tuple[bool, ...]:
            note = stored.note
            is_mine = note.branch in ("", self.writer.actor.branch)
            return note.id == note_id, not note.ended, note.kind in FACTS, is_mine

        return max((x for x in found if x.note.kind not in CHANGES), key=rank, default=None)

    def _partly(self, name: str, by: Note) -> StoredNote | None:
        """A summary often repeats a fact's words, and is not what a writer would correct."""
        known = [each for each in self.index.notes.values() if each.in_force]
        known += [x for x in self.index.pending.values() if x.note.kind not in CHANGES]
        for book in self.others:
            known += [each for kind in FACTS for each in book.index.find(By.KIND, kind)]
        others = {x.note.id: x for x in known if x.note.wording != by.wording or not by.replaces}
        found = holding_part(name, [each.note for each in others.values()])
        found = [note for note in found if note.kind is not NoteKind.SUMMARY] or found
        if len({note.wording for note in found}) != 1:
            return None
        newest = self.shelf.newest(found[0].id)
        return newest.stored if newest and newest.stored.note.personal else others[found[0].id]

    def _files_of(self, old: Note | None) -> tuple[str, ...] | None:
        """Return the files that a correction of `old` is about, unless it says otherwise."""
        if old and old.is_for_everyone:
            return ()
        if not old or not old.files:
            return None
        if not self.writer.code:
            return old.files
        standing = self.writer.code.standing(old, self.manifest)
        return tuple(filter(self.writer.code.has, standing.files)) or None

    def _worded(self, said: str) -> list[str]:
        return [
            x for book in (self.shelf.own, *self.others) for x in book.index.ids(By.WORDING, said)
        ]

    def _is_echo(self, note: Note) -> bool:
        said = note.quoted or note.wording
        if self.writer.briefs and said in _lines_of(self.writer.briefs):
            return True
        ids = self._worded(said)
        for stored, book in filter(None, map(self.shelf.newest, ids)):
            if book.is_personal and not note.personal:
                continue  # A rule of one person's may become the team's.
            is_covered = set(note.files or ()) <= set(stored.note.files or ())
            if book.workflow == SHARED and stored.note.kind is note.kind and is_covered:
                return True
            if stored.note.ended and stored.note.kind is note.kind:
                self.result.refused.append(
                    f"{stored.note.id} says the same, and was {stored.note.ended}. "
                    f"`briefgate notes restore {stored.note.id}` brings it back."
                )
                return True
        return note.files is None and any(each in self.writer.told for each in ids)

    def _misplaced_twin(self, note: Note) -> Note | None:
        """Find the same fact where it is stale or kept to another branch, yet is true here."""
        code = self.writer.code
        if not code or not note.files:
            return None
        for stored in self.index.find(By.WORDING, note.wording):
            old = stored.note
            if old.kind is note.kind and old.kind in FACTS and not stored.by_hand:
                standing = code.standing(old, self.manifest)
                if standing.only_on or (standing.stale and standing.files != note.files):
                    return old
        return None


@lru_cache(maxsize=16)
def _lines_of(text: str) -> frozenset[str]:
    return frozenset(wording_of(line) for line in text.splitlines())


def read_name(name: str) -> tuple[str, str]:
    """Return the id that a name gives, if any, and its wording."""
    asked = Note(NoteKind.DISCOVERY, name)
    given = _ID.match(asked.words)
    return given[1] if given else "", asked.quoted or asked.wording


def holding_part(name: str, notes: Sequence[Note]) -> list[Note]:
    """List the notes whose text holds `name`, or is held in it."""
    asked = Note(NoteKind.DISCOVERY, name)
    said = asked.letters
    alike = (note for note in notes if said in note.letters or note.letters in said)
    return [note for note in alike if _overlap(note, asked)]


def blockers_named(request: Note, blockers: Sequence[Note]) -> list[Note]:
    """Several branches may have a blocker of the same words. Only an id reaches another's."""
    note_id, said = read_name(request.text)
    by_id = [blocker for blocker in blockers if blocker.id == note_id]
    if by_id:
        return by_id
    here = [each for each in blockers if not request.branch or each.branch in ("", request.branch)]
    same = [each for each in here if each.wording == said]
    own = [each for each in same if each.reaches(request.branch, frozenset([request.component]))]
    if own:
        return own
    alike = same or holding_part(request.text, here)
    return alike if len(alike) == 1 else []


def _overlap(candidate: Note, asked: Note) -> bool:
    part, whole = sorted((candidate, asked), key=lambda note: len(note.letters))
    if not part.letters.isascii():
        return len(part.letters) >= _MIN_PART_UNSPACED
    words = r"[\W_]*".join(re.findall(r"[^\W_]+", part.words))
    # A name may be one word of a note, such as "offset". A note of one word may be in any name.
    is_telling = part is asked and terms(part.words) and not says_nothing(part.words)
    if len(part.words) < (_MIN_TELLING_WORD if is_telling else _MIN_PART):
        return False
    return bool(re.search(rf"(?<!\w){words}(?!\w)", whole.words))
