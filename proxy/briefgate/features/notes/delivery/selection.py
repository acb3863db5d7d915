"""What one turn is told: corrections first, then the candidates that hold, by rank, as they fit."""

from collections import Counter
from collections.abc import Hashable, Iterable, Iterator
from dataclasses import dataclass, field
from functools import cached_property, lru_cache

from briefgate.core.lru import LRU
from briefgate.core.redaction import Redactor
from briefgate.core.values import Entry
from briefgate.features.notes.anchors.codebase import Book, Copy, Shelf, Standing
from briefgate.features.notes.delivery.candidates import (
    Candidate,
    PromptWords,
    Reason,
    Recipient,
    Scope,
)
from briefgate.features.notes.delivery.wording import KEY, Wording, clipped, told_ids
from briefgate.features.notes.files import CONTEXT, DECISIONS, template
from briefgate.features.notes.format.document import NotesFile
from briefgate.features.notes.format.manifest import Manifest, component_file, progress
from briefgate.features.notes.format.note import FACTS, Note, NoteKind
from briefgate.features.notes.format.text import gist
from briefgate.features.notes.index import StoredNote

NO_ROOM = "there is no room for it in this turn (notes.budget_kb)"

_MOST_COMPONENTS = 8
_MOST_SUMMARIES = 2
_MOST_CHECKED = 300
_ROOM_TO_SAY_MORE = 160
_SHOWN_FIRST = {NoteKind.BLOCKER: 0, NoteKind.HANDOFF: 1, NoteKind.SUMMARY: 2}
# For each version of a shelf, the notes that need no second look, with their gists.
_STEADY: LRU[Hashable, dict[str, tuple[str, ...]]] = LRU(32)


@dataclass
class Delivery:
    entries: list[Entry] = field(default_factory=list)
    withdrawn: dict[str, str] = field(default_factory=dict)
    """This holds, by key, what is said of a note that was told and no longer holds."""
    chosen: list[Candidate] = field(default_factory=list)
    passed_over: list[tuple[Candidate, str]] = field(default_factory=list)
    left_out: int = 0
    """At most so many more would have been told, but for the budget."""
    lost_track: bool = False
    """A note that was told is in no file."""
    problems: list[str] = field(default_factory=list)
    has_manifest: bool = False


class Selection:
    def __init__(self, recipient: Recipient, shelf: Shelf, redactor: Redactor, budget: int) -> None:
        """`budget` is in bytes."""
        self._recipient, self._shelf, self._wording = recipient, shelf, Wording(redactor)
        books = shelf.open_to(across=recipient.across)
        self._longest = budget - 2 * _ROOM_TO_SAY_MORE  # An entry must fit with its heading.
        self._told = told_ids(recipient.told)
        self._own = Scope(recipient, shelf.own, self._told)
        others = [Scope(recipient, book, self._told) for book in books[1:] if book.index.notes]
        self._scopes = [self._own, *others]
        self._gists: set[tuple[str, ...]] = set()
        self._room = budget - _ROOM_TO_SAY_MORE
        self._groups: set[str] = set()
        self._delivery = Delivery(has_manifest=bool(shelf.own.manifest.components))
        self._delivery.problems = [why for book in books for why in book.index.problems.values()]

    def run(self) -> Delivery:
        delivery = self._delivery
        candidates = [*self._follow_up(), *self._of_task(), *self._facts()]
        # Room goes to the state first, then to the notes, and last to people's prose.
        state = self._fitting(self._state())
        notes = self._choose(self._ranked(candidates))
        folders = [component_file(x) for x in self._own.components if x not in self._own.declared]
        prose = self._fitting(self._prose([CONTEXT, DECISIONS, *folders[:_MOST_COMPONENTS]]))
        delivery.entries[:0] = [*state, *prose, *notes]
        if delivery.left_out:
            paths = [each.path for each, why in delivery.passed_over if why == NO_ROOM]
            delivery.entries.append(self._wording.left_out(delivery.left_out, paths))
        return delivery

    @cached_property
    def _words(self) -> PromptWords:
        recipient = self._recipient
        return PromptWords(recipient.prompt(), names_files=any(recipient.referred))

    def _follow_up(self) -> Iterator[Candidate]:
        """Say what became of the notes that were told, and bring what took their place."""
        delivery = self._delivery
        steady = _STEADY.setdefault(self._shelf.version(), dict) if self._told else {}
        self._gists.update(steady[each] for each in self._told if each in steady)
        for note_id in sorted(self._told.difference(steady)):
            key, found = KEY + note_id, self._shelf.newest(note_id)
            if found and self._holds(*found):
                stored = found.stored
                self._gists.add(gist(stored.note.text))
                if stored.details:  # A person may have edited these since.
                    entry = self._wording.note(stored, stored.note.files or ())
                    delivery.entries += self._fitting([clipped(entry, self._longest)])
                elif stored.in_force:
                    steady[note_id] = gist(stored.note.text)
            elif self._recipient.for_write:
                continue
            elif found:
                note = found.stored.note
                successor, how = self._successor(note), note.ended
                if successor:
                    how = f"replaced by [{successor.stored.note.id}]"
                    yield Candidate(*successor, Reason.CORRECTION)
                delivery.withdrawn[key] = f"No longer holds ({how}): {self._wording.label(note)}"
            elif not delivery.problems:
                delivery.lost_track = True
                # It may have been deleted for what it gave away, so its words are not repeated.
                # Or it was promoted into a brief, and is as true as ever.
                has_label = " " in self._recipient.told[key]
                line = f"No longer holds as a note: [{note_id}]"
                delivery.withdrawn[key] = line if has_label else ""

    def _of_task(self) -> Iterator[Candidate]:
        kinds = {NoteKind.BLOCKER: Reason.BLOCKER, NoteKind.HANDOFF: Reason.HANDOFF}
        if not self._recipient.for_write:
            kinds[NoteKind.SUMMARY] = Reason.SUMMARY
        for kind, reason in kinds.items():
            newer: list[Note] = []
            for stored in self._own.of_task(kind):
                note = stored.scoped
                paths = [self._own.places.get(each, "") for each in note.files or ()]
                candidate = Candidate(stored, self._own.book, reason, max(paths, default=""))
                why_not = self._own.why_not_its_task(note) or self._why_outdated(note, newer)
                if why_not:
                    self._delivery.passed_over.append((candidate, why_not))
                    continue
                if kind is not NoteKind.BLOCKER:
                    newer.append(note)
                yield candidate
        for scope in self._scopes:
            if scope.book.is_personal:
                for stored in scope.of_task(NoteKind.BLOCKER):
                    yield Candidate(stored, scope.book, Reason.BLOCKER)

    def _why_outdated(self, note: Note, newer: list[Note]) -> str:
        if note.kind is NoteKind.SUMMARY and len(newer) >= _MOST_SUMMARIES:
            return "there are newer summaries"
        # Nothing marks the older one if a merge or a restore brought the two together.
        if any(each.takes_over_from(note, one_task=self._own.book.is_one_task) for each in newer):
            return "there is a newer hand-off"
        return ""

    def _facts(self) -> Iterator[Candidate]:
        for scope in self._scopes:
            index = scope.book.index
            if not index.notes:
                continue
            yield from scope.facts(is_own=scope is self._own)
            for note_id in self._words.matches(index):
                stored = index.notes[note_id]
                is_here = stored.note.branch in ("", self._recipient.actor.branch)
                if stored.note.kind in FACTS:
                    yield Candidate(stored, scope.book, Reason.WORDS)
                elif scope is self._own and is_here:
                    yield Candidate(stored, scope.book, Reason.BLOCKER)

    def _ranked(self, candidates: list[Candidate]) -> list[Candidate]:
        best: dict[str, Candidate] = {}
        for each in sorted(candidates, key=lambda each: each.reason):
            if each.stored.note.id not in self._told:
                best.setdefault(each.stored.note.id, each)
        overlaps: Counter[str] = Counter()
        if len(best) > 1:
            for scope in self._scopes:
                overlaps |= self._words.overlaps(scope.book.index, set(best))

        def rank(candidate: Candidate) -> tuple[int, int, bool, bool]:
            note = candidate.stored.note
            return candidate.reason, -overlaps[note.id], bool(note.time), len(note.files or ()) > 3

        newest_first = sorted(best.values(), key=lambda each: each.stored.age, reverse=True)
        return sorted(newest_first, key=rank)

    def _choose(self, ranked: list[Candidate]) -> list[Entry]:
        """Take the notes that hold, while there is room. Return them in the order shown."""
        delivery = self._delivery
        chosen: list[tuple[StoredNote, Entry]] = []
        for number, candidate in enumerate(ranked):
            stored, is_cut = candidate.stored, candidate.reason > Reason.CORRECTION
            if is_cut and number > _MOST_CHECKED + len(chosen):
                break
            if gist(stored.note.text) in self._gists and stored.note.kind in FACTS:
                continue
            stored, book = self._shelf.newest(stored.note.id) or (stored, candidate.book)
            if not self._holds(stored, book):
                if candidate.stored.in_force:
                    delivery.passed_over.append((candidate, _ended_elsewhere(stored.note, book)))
                continue
            standing = book.standing(stored.scoped, self._recipient.code)
            why_not = _why_not(standing, candidate.path)
            if why_not:
                delivery.passed_over.append((candidate, why_not))
                continue
            files = [candidate.path] if candidate.path in standing.files else standing.files
            entry = self._wording.note(stored, files)
            if is_cut:
                entry = clipped(entry, self._longest)
            # Open blockers come on top of the budget, and a correction may overdraw it.
            if candidate.reason is not Reason.BLOCKER and not self._take_room(entry, not is_cut):
                rest = ranked[number:]
                delivery.passed_over += [(each, NO_ROOM) for each in rest]
                delivery.left_out = len(rest) + sum(scope.unranked for scope in self._scopes)
                break
            self._gists.add(gist(stored.note.text))
            delivery.chosen.append(candidate)
            chosen.append((stored, entry))
        groups = list(dict.fromkeys(entry.group for _, entry in chosen))
        chosen.sort(key=lambda pair: (groups.index(pair[1].group), pair[0].age))
        chosen.sort(key=lambda pair: _SHOWN_FIRST.get(pair[0].note.kind, 3))
        return [entry for _, entry in chosen]

    def _holds(self, stored: StoredNote, book: Book) -> bool:
        """A replacement that stays on its branch leaves the old note in force on the others."""
        if stored.in_force:
            return True
        successor = book.index.notes.get(stored.note.replaced_by)
        if not successor or stored.note.kind not in FACTS:
            return False
        return bool(book.standing(successor.note, self._recipient.code).only_on)

    def _successor(self, note: Note) -> Copy | None:
        seen = {note.id}
        while note.replaced_by not in seen:
            found = self._shelf.newest(note.replaced_by)
            if not found or self._holds(*found):
                return found
            note = found.stored.note
            seen.add(note.id)
        return None

    def _state(self) -> Iterator[Entry]:
        book, scope = self._own.book, self._own
        context = book.index.documents.get(CONTEXT)
        if context and book.manifest.components and context.field("Components"):
            yield self._wording.line("state", f"Components: {context.field('Components')}")
        own = scope.components if book.is_one_task else scope.declared
        for name in (own + scope.dependencies)[:_MOST_COMPONENTS]:
            document = book.index.documents.get(component_file(name))
            if document and document.field("") and progress(document.field("")):
                yield self._wording.status(name, document.field(""))
        yield from self._prose(map(component_file, scope.declared[:_MOST_COMPONENTS]))

    def _prose(self, names: Iterable[str]) -> Iterator[Entry]:
        """A component of the manifest has its purpose, even before it has a file."""
        book = self._own.book
        for name in names:
            document = book.index.documents.get(name) or _blank(name, book.manifest)
            for entry in self._wording.prose(name, document):
                yield clipped(entry, self._longest)

    def _fitting(self, entries: Iterable[Entry]) -> list[Entry]:
        """Keep the entries that are new or changed and have room. A held write is told none."""
        if self._recipient.for_write:
            return []
        fitting = []
        for entry in entries:
            if self._recipient.told.get(entry.key, "").partition(" ")[0] == entry.version:
                continue
            if self._take_room(entry):
                fitting.append(entry)
            else:
                self._delivery.left_out += 1
        return fitting

    def _take_room(self, entry: Entry, regardless: bool = False) -> bool:
        size = len(entry.text.encode()) + 1
        if entry.group not in self._groups:
            size += len(entry.group.encode()) + 1
        if size > self._room and not regardless:
            return False
        self._room -= size
        self._groups.add(entry.group)
        return True


@lru_cache(maxsize=256)
def _blank(name: str, manifest: Manifest) -> NotesFile:
    return NotesFile.parse(template(name, manifest))


def _ended_elsewhere(note: Note, book: Book) -> str:
    if note.ended_at:
        return f"it was {note.ended} in the workflow {book.workflow}"
    return f"it was {note.ended} by {note.ended_by}"


def _why_not(standing: Standing, path: str) -> str:
    if standing.stale:
        return f"it is stale: {standing.stale}"
    if path in standing.gone:
        return f"{path} is gone, so it is about its other files"
    if standing.only_on:
        return f"it stays on the branch {standing.only_on} until that is merged"
    return ""
