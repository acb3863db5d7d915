"""Find the notes that concern one conversation: by its files, components, words and branch."""

from collections import Counter
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from enum import IntEnum
from functools import cached_property, lru_cache
from itertools import islice
from posixpath import basename

from briefgate.core.values import Actor
from briefgate.features.notes.anchors.attach import components_of
from briefgate.features.notes.anchors.codebase import Book, Codebase, Survey
from briefgate.features.notes.files import CONTEXT
from briefgate.features.notes.format.note import FACTS, Note, NoteKind
from briefgate.features.notes.format.text import identifiers, terms
from briefgate.features.notes.index import By, NoteIndex, StoredNote
from briefgate.governor.state import Work
from briefgate.workspace.projects.tree import lineage

# Of one file's notes, so many are ranked when it is referred to. Later turns look at the newest
# few only, so that a file with a thousand notes does not fill every turn.
_MOST_RANKED, _MOST_FOLLOWING = 80, 20
_MOST_TASK_NOTES = 100
_MOST_TERMS = 40
_MOST_MATCHES = 5
# A word that more notes hold than this, and than one in twenty, says nothing about any of them.
_FEW_NOTES = 25
# To keep a turn cheap, notes are found by their rarer words only.
_MOST_COUNTED = 150
_MOST_PATHS = 60


@dataclass(frozen=True)
class Recipient:
    actor: Actor
    work: Sequence[Work] = ()
    """This is all that the conversation has dealt with, oldest first."""
    referred: Sequence[str] = ()
    prompt: Callable[[], str] = lambda: ""
    """This returns the person's newest words, if the turn has any."""
    told: Mapping[str, str] = field(default_factory=dict)
    """This maps each key that the conversation was given to its version and label."""
    code: Codebase | None = None
    across: bool = False
    """The conversation is told the knowledge of the project's other workflows too."""
    for_write: bool = False
    """Only the notes on `referred` are wanted."""
    login: str = ""
    """The user's earlier notes may bear this name."""


class Reason(IntEnum):
    """Why a note could be told. A lower value ranks higher."""

    BLOCKER = 0
    CORRECTION = 1
    HANDOFF = 2
    FILE = 3
    WORDS = 4
    AROUND = 5
    EVERYONE = 6
    SUMMARY = 7
    WORKFLOW = 8


@dataclass(frozen=True, slots=True)
class Candidate:
    stored: StoredNote
    book: Book
    reason: Reason
    path: str = ""
    """The note was found by this path of the conversation."""


class Scope:
    """Where one conversation works, in the terms of one book, and the notes found there."""

    def __init__(self, recipient: Recipient, book: Book, told: Collection[str] = ()) -> None:
        self._recipient, self.book, self._told = recipient, book, told
        self.unranked = 0
        """This counts the notes that were found but not looked at."""
        self._named = recipient.actor.component
        paths = list(recipient.referred)
        if not recipient.for_write:
            paths += [item.path for item in reversed(recipient.work[-_MOST_PATHS:])]
        self.paths = [path for path in dict.fromkeys(paths) if path]
        """This turn's paths come first, and then the latest."""

    @cached_property
    def survey(self) -> Survey:
        if not self._recipient.code:
            return Survey({}, frozenset())
        return self._recipient.code.survey(self.book.index, self.book.manifest, self.paths)

    @cached_property
    def places(self) -> dict[str, str]:
        """Map each name under which a note may know one of the paths to that path."""
        places: dict[str, str] = {}
        former = self.survey.former_names
        for path in self.paths:
            for place in _places(path):
                places.setdefault(place, path)
                for old in former.get(place, ()):
                    places.setdefault(old, path)
                    places.setdefault(old + path[len(place) :], path)
        return places

    @cached_property
    def short_names(self) -> dict[str, str]:
        """A model that names a component often calls src/auth just `auth`."""
        wanted, manifest = self.book.index.bare_components, self.book.manifest
        if not wanted:
            return {}
        names = {basename(place): path for place, path in self.places.items()} | self.places
        return {name: names[name] for name in wanted.intersection(names) if not manifest.get(name)}

    @cached_property
    def components(self) -> list[str]:
        """The latest comes first."""
        work = [item for item in self._recipient.work if item.path in self.places]
        found = components_of(work, self.book.manifest, self.book.index.components)
        if self._named and not self._recipient.for_write:
            found.insert(0, self._named)
        return list(dict.fromkeys(found))

    @cached_property
    def declared(self) -> list[str]:
        """These of its components are pieces of work, and not just folders."""
        manifest = self.book.manifest
        if not (self._named or manifest.components):
            return []
        return [name for name in self.components if name == self._named or manifest.get(name)]

    @cached_property
    def dependencies(self) -> list[str]:
        listed = filter(None, map(self.book.manifest.get, self.declared))
        return list(dict.fromkeys(name for each in listed for name in each.depends_on))

    @property
    def unplaced(self) -> frozenset[str]:
        """These components are in a model's own words. Their notes go to all who name no other."""
        if self._named or self._recipient.for_write:
            return frozenset()
        return self.survey.unplaced

    def why_not_its_task(self, note: Note) -> str:
        """Say why a blocker, hand-off or summary is not for this conversation, or return ""."""
        if note.branch not in ("", self._recipient.actor.branch) and not self.book.is_personal:
            return f"it belongs to work on the branch {note.branch}"
        if note.component in self.declared:
            return ""
        if note.component in self.dependencies and note.kind is not NoteKind.SUMMARY:
            return ""
        if note.files:
            is_shared = self.book.is_one_task and note.component in ("", *self.components)
            is_here = any(path in self.places for path in note.files)
            return "" if is_here or is_shared else "it is about other files"
        if note.is_for_everyone or note.component in self.unplaced:
            is_shared = self.book.is_one_task or note.kind is NoteKind.BLOCKER or note.files == ()
            is_mine = note.author in ("", self._recipient.actor.user, self._recipient.login)
            return "" if is_shared or is_mine else f"it belongs to {note.author}'s work"
        return "" if note.component in self.short_names else "it is about another component"

    def facts(self, *, is_own: bool) -> Iterator[Candidate]:
        """`is_own` is false for another workflow, whose components mean nothing here."""
        recipient, index = self._recipient, self.book.index
        referred, is_start = set(recipient.referred), not recipient.told
        for place, path in self.places.items():
            if place in index.paths:
                is_exact = place == path or place in self.survey.former_names.get(path, ())
                reason = Reason.FILE if is_exact and path in referred else Reason.AROUND
                yield from self._untold(index.find(By.FILE, place), path in referred, reason, path)
        for name in sorted(self.short_names):
            path, found = self.short_names[name], index.find(By.ONLY_COMPONENT, name)
            yield from self._untold(found, path in referred, Reason.AROUND, path)
        for name in self.declared:
            found = index.find(By.COMPONENT if is_own else By.ONLY_COMPONENT, name)
            yield from self._untold(found, is_start or bool(referred), Reason.AROUND)
        if is_own:
            for name in self.dependencies:
                found = [
                    x for x in index.find(By.COMPONENT, name) if x.note.kind is NoteKind.DECISION
                ]
                yield from self._untold(found, is_start, Reason.AROUND)
        if recipient.for_write:
            return
        yield from self._untold(index.find(By.EVERYONE), is_start, Reason.EVERYONE)
        for name in sorted(self.unplaced):
            yield from self._untold(index.find(By.ONLY_COMPONENT, name), is_start, Reason.EVERYONE)
        # The components of a manifest all read the workflow's recent discoveries.
        if is_own and self.book.manifest.components and CONTEXT in index.documents:
            recent = index.documents[CONTEXT].notes(NoteKind.DISCOVERY)[::-1]
            yield from self._untold([index.notes[x.id] for x in recent], is_start, Reason.WORKFLOW)

    def of_task(self, kind: NoteKind) -> list[StoredNote]:
        """List the blockers, hand-offs or summaries that may apply, the newest first."""
        index = self.book.index
        of_kind = index.ids(By.KIND, kind)
        if not of_kind:
            return []
        most = len(of_kind) if kind is NoteKind.BLOCKER else _MOST_TASK_NOTES
        ids: set[str] = set()
        for place in index.paths.intersection(self.places):
            ids |= of_kind & index.ids(By.FILE, place)
        for name in self.unplaced.union(self.short_names):
            ids |= of_kind & index.ids(By.ONLY_COMPONENT, name)
        for name in self.declared + self.dependencies:
            ids |= of_kind & index.ids(By.COMPONENT, name)
        if not self._recipient.for_write:
            general = index.find(By.KIND if self.book.is_one_task else By.EVERYONE, kind)
            ids.update(stored.note.id for stored in general[:most])
        found = sorted((index.notes[each] for each in ids), key=lambda x: x.age, reverse=True)
        typed_by_hand = [each for each in found[most:] if not each.note.time]
        return found[:most] + typed_by_hand

    def _untold(
        self, found: list[StoredNote], is_new: bool, reason: Reason, path: str = ""
    ) -> list[Candidate]:
        facts: Iterable[StoredNote] = (each for each in found if each.note.kind in FACTS)
        if not is_new or self._recipient.for_write:
            facts = islice(facts, _MOST_FOLLOWING)
        taken = list(islice((x for x in facts if x.note.id not in self._told), _MOST_RANKED))
        if len(taken) == _MOST_RANKED:
            self.unranked += len(found) - _MOST_RANKED
        return [Candidate(stored, self.book, reason, path) for stored in taken]


@lru_cache(maxsize=4096)
def _places(path: str) -> tuple[str, ...]:
    return tuple(filter(None, lineage(path)))


class PromptWords:
    def __init__(self, text: str, *, names_files: bool) -> None:
        """A prompt that `names_files` has said what it is about, so its words count for less."""
        self._terms, self._identifiers = terms(text), identifiers(text)[:_MOST_TERMS]
        self._names_files = names_files

    def overlaps(self, index: NoteIndex, ids: set[str]) -> Counter[str]:
        """Count how many of the prompt's words each of these notes holds."""
        shared: Counter[str] = Counter()
        for term in self._terms:
            shared.update(ids & index.ids(By.TERM, term))
        return shared

    def matches(self, index: NoteIndex) -> list[str]:
        """Return the ids of the notes that clearly match, the best first. In doubt, none does."""
        common = max(len(index.notes) // 20, _FEW_NOTES)
        holders = sorted(filter(None, (index.ids(By.TERM, term) for term in self._terms)), key=len)
        holders = [ids for ids in holders[:_MOST_TERMS] if len(ids) <= common]
        shared: Counter[str] = Counter()
        for ids in holders:
            if len(ids) <= _MOST_COUNTED:
                shared.update(ids)
        found = []
        for name in self._identifiers:
            ids = index.ids(By.TERM, name)
            if len(ids) <= _MOST_MATCHES:
                found += sorted(ids, key=lambda x: (-shared[x], x))
        for note_id, rare in shared.most_common(4 * _MOST_MATCHES):
            count = sum(note_id in ids for ids in holders)
            if rare > 1 and self._is_clear(count, index.notes[note_id].note.text):
                found.append(note_id)
        return list(dict.fromkeys(found))[:_MOST_MATCHES]

    def _is_clear(self, shared: int, text: str) -> bool:
        if self._names_files and shared < 3:
            return False
        of_prompt, of_note = shared / len(self._terms), shared / len(terms(text))
        if self._names_files:
            return of_prompt >= 0.6 or of_note >= 0.5
        if shared == 2:
            return of_prompt >= 0.5 or (of_prompt >= 0.3 and of_note >= 0.4)
        return of_prompt >= 0.3 or of_note >= 0.5
