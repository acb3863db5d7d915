"""Whether a note holds for one reader: by the code in their tree, and by its newest copy."""

import re
import time
from collections import defaultdict
from collections.abc import Collection, Hashable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cache, cached_property
from typing import NamedTuple

from briefgate.core.lru import LRU
from briefgate.core.values import DEFAULT
from briefgate.features.notes.committed import CommittedNotes, committed_notes
from briefgate.features.notes.files import PERSONAL, SHARED
from briefgate.features.notes.format.manifest import Manifest
from briefgate.features.notes.format.note import FACTS, Note, NoteKind, now
from briefgate.features.notes.format.text import identifiers
from briefgate.features.notes.index import NoteIndex, NoteState, StoredNote
from briefgate.workspace.projects import Workspace
from briefgate.workspace.projects.history import GitHistory, history_of
from briefgate.workspace.projects.tree import parent

_WORD_BYTE = re.compile(rb"\w")
_UNPUSHED_MINUTES = 14 * 24 * 60
_MOST_IDENTIFIERS = 6
# Looking for moved files may take this share of the time, and a move shows within the limit.
_SURVEY_SHARE, _SURVEY_LIMIT = 1 / 100, 5.0
_BLOCKER_DAYS = 14
_NO_MANIFEST = Manifest("")


class Standing(NamedTuple):
    files: tuple[str, ...] = ()
    """These are the note's files, as they are named today."""
    stale: str = ""
    only_on: str = ""
    """The note stays on this unmerged branch, which is not the reader's."""
    gone: tuple[str, ...] = ()
    """These of its files are gone, while others remain."""


class Survey(NamedTuple):
    """What has become of all the paths and components that one notebook names."""

    former_names: Mapping[str, Sequence[str]]
    unplaced: frozenset[str]
    """These components stand for no file that the tree has or had."""


_SURVEYS: LRU[object, tuple[float, Survey]] = LRU(256)


class Codebase:
    """The reader's tree and its history. It caches what it reads, so it serves one request."""

    def __init__(self, workspace: Workspace) -> None:
        self.tree, self.frame, self.branch = workspace.tree, workspace.frame, workspace.branch
        self._project = workspace.project
        # Many notes ask about the same few files.
        self.kind, self.read = cache(self.tree.kind), cache(self.tree.read_optional)

    @cached_property
    def history(self) -> GitHistory | None:
        return history_of(self._project, self.tree)

    @cached_property
    def committed(self) -> CommittedNotes:
        return committed_notes(self.tree, self._project.settings.notes.folder)

    def has(self, path: str) -> bool:
        """What lies in an ignored folder cannot be seen, so it is taken to be there."""
        tree = self.tree
        return self.kind(path) is not None or tree.is_ignored(tree.nearest_folder(path))

    def held_by(self, path: str, words: Collection[str]) -> list[str]:
        data = (words and self.read(path)) or b""
        return [word for word in words if _holds(data, word.encode())]

    def survey(self, index: NoteIndex, manifest: Manifest, paths: Collection[str]) -> Survey:
        """Return a survey that is recent enough to find the notes about `paths`."""
        if not (index.paths or index.bare_components):
            return Survey({}, frozenset())
        history, named = self.history, index.bare_components
        tip, committed = "", index.paths  # Without git, no move can be followed.
        if history and self.tree.is_frozen:
            committed = frozenset()  # A command would list the whole commit for one question.
        elif history:
            tip, committed = history.tip, history.repository.paths(history.tip)
            # Only a move that is not committed yet makes it worth looking at the disk.
            if history.is_checkout and any(x not in committed and self.has(x) for x in paths):
                tip, committed = "", frozenset()
        key = (self.tree, tip, index.paths, named, manifest)
        known = _SURVEYS.get(key)
        if known and (tip or time.monotonic() < known[0]):
            return known[1]
        started = time.thread_time()
        survey = self._survey(index.paths - committed, named, manifest)
        pause = min((time.thread_time() - started) / _SURVEY_SHARE, _SURVEY_LIMIT)
        return _SURVEYS.put(key, (time.monotonic() + pause, survey))[1]

    def standing(self, note: Note, manifest: Manifest) -> Standing:
        recorded = note.files or ()
        if note.files is None and note.component:
            recorded = (manifest.path_of(note.component),)
        if not recorded:
            return Standing()
        fates = [self._fate(path, note) for path in recorded]
        files = tuple(dict.fromkeys(filter(None, fates)))
        is_unlisted = note.files is None and not manifest.get(note.component)
        if is_unlisted and files and not self.has(files[0]):
            return Standing()  # The component is in the model's own words, and is no path.
        if self._stays_on_branch(note, recorded):
            return Standing(files or recorded, only_on=note.branch)
        if not files:
            return Standing(recorded, stale=_are_gone(recorded))
        gone = self._gone_identifiers(note, recorded, files)
        if gone:
            return Standing(files, stale=f"{_are_gone(gone)} from {', '.join(files)}")
        deleted = (path for path, fate in zip(recorded, fates, strict=True) if not fate)
        return Standing(files, gone=tuple(deleted))

    def _survey(self, files: frozenset[str], named: frozenset[str], manifest: Manifest) -> Survey:
        components = {name for name in named if not manifest.get(name)}
        by_folder: dict[str, list[str]] = defaultdict(list)
        for path in files | components:
            by_folder[parent(path)].append(path)
        former: dict[str, list[str]] = defaultdict(list)
        unplaced = set()
        for folder, paths in by_folder.items():
            present = self.tree.children(folder)
            for path in paths:
                if path.rpartition("/")[2] in present or self.has(path):
                    continue
                fate = self.history.fate(path) if self.history else None
                if fate:
                    former[fate].append(path)
                elif fate is None and path in components and not self.tree.named(path):
                    unplaced.add(path)
        return Survey(dict(former), frozenset(unplaced))

    def _fate(self, path: str, note: Note) -> str:
        """Return today's name for one of a note's files, or "" if it is gone."""
        if self.has(path):
            return path
        fate = self.history.fate(path) if self.history else None
        if fate is not None:  # Git knows its new name, or that it was deleted.
            return fate
        if note.time and note.files and path not in note.missing and self._saw_this(note):
            return ""
        return path

    def _saw_this(self, note: Note) -> bool:
        """Say whether the note was written against this very tree."""
        return not self.history or (note.branch in ("", self.branch) and bool(note.commit))

    def _gone_identifiers(
        self, note: Note, recorded: tuple[str, ...], files: tuple[str, ...]
    ) -> list[str]:
        """Return the identifiers that the note named, if every one is gone from its files."""
        named = note.names or identifiers(note.text)[:_MOST_IDENTIFIERS]
        if not named:
            return []
        for path in files:
            # A folder, or a file that is not pushed, may hold anything.
            if self.kind(path) != "file" or self.held_by(path, named):
                return []
        if note.names and self._saw_this(note):
            return list(named)
        if not self.history:
            return []
        # What was not there when the note was written counts only if it came later, and went.
        since = "" if note.names else note.commit
        paths = tuple(dict.fromkeys(recorded + files))
        return [word for word in named if self.history.once_had(word, paths, added_since=since)]

    def _stays_on_branch(self, note: Note, paths: tuple[str, ...]) -> bool:
        history = self.history
        if not history or note.branch in ("", self.branch, history.default_branch):
            return False
        if history.has_unmerged(note.branch, paths):
            return True
        if not note.uncommitted or history.changed_since(note.commit, paths):
            return False
        tip = history.repository.tip(note.branch)
        if tip:
            return tip.startswith(note.commit)
        # A mirror cannot tell a branch that is not pushed yet from one that is deleted.
        if history.is_checkout or note.branch in history.repository.branches_seen:
            return False
        return note.time > now(_UNPUSHED_MINUTES)


def _holds(data: bytes, word: bytes) -> bool:
    at = data.find(word)
    while at >= 0:
        edges = data[max(at - 1, 0) : at] + data[at + len(word) : at + len(word) + 1]
        if not _WORD_BYTE.search(edges):
            return True
        at = data.find(word, at + 1)
    return False


def _are_gone(names: Sequence[str]) -> str:
    return f"{', '.join(names)} {'is' if len(names) == 1 else 'are'} gone"


@dataclass(frozen=True, eq=False)
class Book:
    """The notes of a workflow, of one person, or of the shared folder, as they are now."""

    workflow: str
    index: NoteIndex
    manifest: Manifest = _NO_MANIFEST

    @property
    def is_personal(self) -> bool:
        return self.workflow.startswith(PERSONAL)

    @property
    def is_workflow(self) -> bool:
        return not self.is_personal and self.workflow != SHARED

    @property
    def is_one_task(self) -> bool:
        return self.is_workflow and self.workflow != DEFAULT

    def standing(self, note: Note, code: Codebase | None) -> Standing:
        standing = Standing(note.files or ())
        if code:
            standing = code.standing(note, self.manifest)
        # A named workflow is one task, whose blockers wait for it however long it takes.
        expires = note.kind is NoteKind.BLOCKER and not self.is_one_task
        last_said = max(note.changed_at, note.repeated)
        if expires and note.time and last_said < now(_BLOCKER_DAYS * 24 * 60):
            return standing._replace(stale=f"nobody has repeated it for {_BLOCKER_DAYS} days")
        return standing


class Copy(NamedTuple):
    stored: StoredNote
    book: Book


class Shelf:
    def __init__(self, own: Book, others: Sequence[Book], code: Codebase | None) -> None:
        """`others` are the project's other workflows, and the reader's personal notes."""
        self.own, self.code = own, code
        self.books = [own, *others]
        if code:
            self.books.append(Book(SHARED, code.committed.index))

    def version(self) -> Hashable:
        """While this is the same, so is the `newest` copy of each note."""
        history = self.code and self.code.history
        return *(book.index.serial for book in self.books), history and history.tip

    def open_to(self, *, across: bool) -> list[Book]:
        """Personal and committed notes belong to no workflow, so a reader always has them."""
        return [book for book in self.books if across or book is self.own or not book.is_workflow]

    def copies(self, note_id: str) -> list[Copy]:
        """Of another workflow, only the knowledge counts."""
        found = []
        for book in self.books:
            stored = book.index.notes.get(note_id)
            if stored and (book is self.own or book.is_personal or stored.note.kind in FACTS):
                found.append(Copy(stored, book))
        return found

    def newest(self, note_id: str) -> Copy | None:
        """Find the copy that changed last. If none did, the committed file is the note's home."""
        copies = self.copies(note_id)
        if not copies:
            return None
        stored, book = copies[0]
        if len(copies) > 1:
            stored, book = max(copies, key=lambda x: (x.stored.recency, x.book.workflow == SHARED))
        if self.code and book.is_workflow and stored.in_force and stored.note.kind in FACTS:
            ended = self.code.committed.ending(stored.note, self.code.history)
            if ended:
                stored = replace(stored, note=ended, state=NoteState.ARCHIVED)
        if book.is_personal and all(copy.book.is_personal for copy in copies):
            stored = replace(stored, note=replace(stored.note, personal=True))
        return Copy(stored, book)

    def notes(self, *, across: bool = False) -> list[Copy]:
        ids = dict.fromkeys(x for book in self.open_to(across=across) for x in book.index.notes)
        return list(filter(None, map(self.newest, ids)))

    def committed_files(self, note_id: str) -> list[str]:
        shared = [copy for copy in self.copies(note_id) if copy.book.workflow == SHARED]
        return [path for copy in shared for path in copy.stored.places if f"/{SHARED}/" in path]
