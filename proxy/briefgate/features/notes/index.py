"""Every note of one notebook, archive included, found by file, component, word or id.

What an index holds never changes. `updated` makes the next one from the files that did, so a
turn costs about the same with ten notes as with twenty thousand.
"""

import itertools
import threading
from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, replace
from enum import StrEnum, auto
from functools import cached_property

from briefgate.core.errors import Forbidden, Unavailable
from briefgate.features.notes.files import ARCHIVE, REVIEW, NotesReader
from briefgate.features.notes.format.document import NotesFile
from briefgate.features.notes.format.manifest import COMPONENTS, component_of
from briefgate.features.notes.format.note import CHANGES, FACTS, Note, NoteKind
from briefgate.features.notes.format.text import identifiers, terms


class By(StrEnum):
    """A key of the index is one of these, and a value."""

    FILE = auto()
    """This also finds replaced facts, which hold wherever their replacement has not been merged."""
    COMPONENT = auto()
    ONLY_COMPONENT = auto()
    """This finds the notes that have a component and no files."""
    EVERYONE = auto()
    KIND = auto()
    TERM = auto()
    WORDING = auto()
    """This also finds notes that are not in force."""


Key = tuple[str, str]
_serials = itertools.count()


class NoteState(StrEnum):
    CURRENT = "current"
    PENDING = "pending"
    ARCHIVED = "archived"


@dataclass(frozen=True, slots=True)
class StoredNote:
    note: Note
    state: NoteState = NoteState.CURRENT
    details: tuple[str, ...] = ()
    """A person put these indented lines below the note."""
    places: tuple[str, ...] = ()
    serial: int = 0
    """This number orders notes of the same second."""

    @property
    def scoped(self) -> Note:
        """What a person types into a component's file is about that component."""
        if self.note.time or self.note.component or not self.places:
            return self.note
        return replace(self.note, component=component_of(self.places[0]))

    @property
    def in_force(self) -> bool:
        """Moving to the archive for length does not make a note less true."""
        note = self.note
        return self.state is not NoteState.PENDING and not note.ended and note.kind not in CHANGES

    @property
    def by_hand(self) -> bool:
        """A person typed it into the file, or added to it there."""
        return not self.note.time or bool(self.details)

    @property
    def recency(self) -> tuple[str, bool]:
        """Of two copies of a note, the greater says whether it holds."""
        return self.note.changed_at, bool(self.note.ended)

    @property
    def age(self) -> tuple[str, int]:
        return self.note.time, self.serial


def state_of(name: str) -> NoteState:
    folder = name.partition("/")[0]
    return {ARCHIVE: NoteState.ARCHIVED, REVIEW: NoteState.PENDING}.get(folder, NoteState.CURRENT)


class NoteIndex:
    def __init__(self) -> None:
        self.serial = next(_serials)
        """Caches know it by this number, so that they do not keep it alive."""
        self.versions: Mapping[str, object] = {}
        self.notes: dict[str, StoredNote] = {}
        """Notes that wait for review are kept apart, since one may share an id with these."""
        self.pending: dict[str, StoredNote] = {}
        self.leftovers: dict[str, StoredNote] = {}
        """Each of these is one of a note's two lines, whose other was reworded or deleted."""
        self.documents: dict[str, NotesFile] = {}
        """These are the files that are neither archive nor review."""
        self.problems: dict[str, str] = {}
        """This says, by name, why a file could not be read."""
        self._copies: dict[str, list[StoredNote]] = {}
        self._held: dict[str, dict[tuple[Note, tuple[str, ...]], StoredNote]] = {}
        self._ids: dict[str, dict[str, frozenset[str]]] = defaultdict(dict)
        self._sorted: dict[Key, list[StoredNote]] = {}

    def ids(self, key: str, value: str = "") -> frozenset[str]:
        return self._ids[key].get(value, frozenset())

    def find(self, key: str, value: str = "") -> list[StoredNote]:
        """Return people's own entries first, then the newest first."""
        ids = self.ids(key, value)
        if not ids:
            return []
        if (key, value) not in self._sorted:
            notes = (self.notes[each] for each in ids)
            self._sorted[key, value] = sorted(notes, key=lambda x: (not x.note.time, x.age))
        return self._sorted[key, value][::-1]

    @cached_property
    def components(self) -> frozenset[str]:
        return frozenset(filter(None, map(component_of, self.documents)))

    @cached_property
    def paths(self) -> frozenset[str]:
        return frozenset(self._ids[By.FILE])

    @cached_property
    def bare_components(self) -> frozenset[str]:
        return frozenset(self._ids[By.ONLY_COMPONENT])

    def updated(
        self, read: Callable[[str], NotesFile], versions: Mapping[str, object]
    ) -> "NoteIndex":
        names = versions.keys() | self.versions.keys()
        changed = [name for name in names if versions.get(name) != self.versions.get(name)]
        if not changed:
            self.versions = versions
            return self
        new = NoteIndex()
        new.versions = versions
        for table in ("notes", "pending", "leftovers", "documents", "_copies", "_held", "_sorted"):
            setattr(new, table, getattr(self, table).copy())
        new.problems = {name: why for name, why in self.problems.items() if name not in changed}
        new._ids.update({key: values.copy() for key, values in self._ids.copy().items()})
        touched: set[str] = set()
        # The archive first, so that serial numbers follow age.
        for name in sorted(changed, key=lambda name: (state_of(name) != NoteState.ARCHIVED, name)):
            document = None
            try:
                if name in versions:
                    document = read(name)
            except (Forbidden, Unavailable) as error:
                new.problems[name] = str(error)
            touched |= new._read(name, document)
        new._list(touched, self)
        return new

    def _read(self, name: str, document: NotesFile | None) -> set[str]:
        """Take in a file's new content. Returns the ids of the notes that came or went."""
        state, before = state_of(name), self._held.pop(name, {})
        self.documents.pop(name, None)
        if document and state is NoteState.CURRENT:
            self.documents[name] = document
        held = self._held[name] = {}
        for note, details in document.entries() if document else ():
            held[note, details] = before.get((note, details)) or self._new(note, details, name)
        gone = [stored for entry, stored in before.items() if entry not in held]
        added = [stored for entry, stored in held.items() if entry not in before]
        if state is NoteState.PENDING:
            for stored in gone:
                self.pending.pop(stored.note.id, None)
            self.pending |= {stored.note.id: stored for stored in added}
            return set()
        for stored in gone:
            self._copies[stored.note.id] = [x for x in self._copies[stored.note.id] if x != stored]
        for stored in added:
            self._copies[stored.note.id] = [*self._copies.get(stored.note.id, ()), stored]
        return {stored.note.id for stored in gone + added}

    def _new(self, note: Note, details: tuple[str, ...], name: str) -> StoredNote:
        """A note that moves to the archive keeps its place among those of the same second."""
        same = [x.serial for x in self._copies.get(note.id, ()) if x.note.time == note.time]
        return StoredNote(note, state_of(name), details, (name,), min([next(_serials), *same]))

    def _list(self, touched: set[str], before: "NoteIndex") -> None:
        going: dict[Key, set[str]] = defaultdict(set)
        coming: dict[Key, set[str]] = defaultdict(set)
        for note_id in touched:
            for key in before._keys(note_id):
                going[key].add(note_id)
            copies = self._copies[note_id]
            self.notes.pop(note_id, None)
            self.leftovers.pop(note_id, None)
            if not copies:
                del self._copies[note_id]
            elif len(copies) == 1 and _is_half(copies[0]):
                self.leftovers[note_id] = copies[0]
            else:
                self.notes[note_id] = _as_one(copies)
            for key in self._keys(note_id):
                coming[key].add(note_id)
        for key in going.keys() | coming.keys():
            self._sorted.pop(key, None)
            if going[key] == coming[key]:
                continue
            ids = self.ids(*key).difference(going[key]).union(coming[key])
            self._ids[key[0]][key[1]] = ids
            if not ids:
                del self._ids[key[0]][key[1]]

    def _keys(self, note_id: str) -> Iterator[Key]:
        stored = self.notes.get(note_id)
        if stored is None:
            return
        note = stored.scoped
        yield By.WORDING, note.wording
        if stored.in_force or (note.replaced_by and note.kind in FACTS):
            for path in note.files or ():
                yield By.FILE, path
        if not stored.in_force:
            return
        yield By.KIND, note.kind
        if note.is_for_everyone:
            yield By.EVERYONE, "" if note.kind in FACTS else note.kind
        # A fact may have been found in several components.
        for component in {copy.scoped.component for copy in self._copies[note_id]} - {""}:
            yield By.COMPONENT, component
            if note.files is None:
                yield By.ONLY_COMPONENT, component
        if note.kind in (*FACTS, NoteKind.BLOCKER):
            for term in terms(note.text).union(identifiers(note.text)):
                yield By.TERM, term


def _is_half(stored: StoredNote) -> bool:
    """Say whether a line was written together with another, and is still as it was then."""
    note = stored.note
    if note.pair:
        return not note.is_edited
    # Earlier releases wrote no seal. The home of such a note is the workflow's own file.
    is_copy = stored.places[0].removeprefix(f"{ARCHIVE}/").startswith(f"{COMPONENTS}/")
    return is_copy and bool(note.time and note.component) and note.kind in FACTS


def _as_one(copies: list[StoredNote]) -> StoredNote:
    """A note stands in its component's file too, and a merge may leave one that has ended."""
    if len(copies) == 1:
        return copies[0]

    newest = max(copies, key=lambda x: (x.recency, x.note.is_edited, x.state is NoteState.CURRENT))
    details = tuple(dict.fromkeys(line for copy in copies for line in copy.details))
    places = tuple(dict.fromkeys(copy.places[0] for copy in copies))
    return replace(newest, details=details, places=places)


class IndexCache:
    def __init__(self) -> None:
        self._index, self._lock = NoteIndex(), threading.Lock()

    def get(self, reader: NotesReader) -> NoteIndex:
        versions, index = reader.files.versions, self._index
        if versions is not index.versions:
            with self._lock:
                index = self._index = self._index.updated(reader.document, versions)
        return index
