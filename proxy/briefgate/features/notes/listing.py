"""List and search a notebook: all of its notes, or those that a path is told, and why."""

from collections.abc import Sequence
from posixpath import dirname
from typing import Annotated, Any

from msgspec import Meta, Struct

from briefgate.core.values import Actor, Entry
from briefgate.features.notes.anchors.codebase import Book, Codebase, Shelf, Standing
from briefgate.features.notes.delivery.candidates import Candidate, Reason, Recipient, Scope
from briefgate.features.notes.delivery.wording import Wording, clipped
from briefgate.features.notes.editing.recording import blockers_named
from briefgate.features.notes.files import ADDED, ARCHIVE, CONTEXT, DECISIONS, NotesReader
from briefgate.features.notes.format.manifest import component_file
from briefgate.features.notes.format.note import CHANGES, FACTS, NoteKind
from briefgate.features.notes.format.text import terms
from briefgate.features.notes.index import By, NoteState, StoredNote
from briefgate.features.notes.notebook import Notebook
from briefgate.governor.entries import assemble
from briefgate.governor.state import Work

_FIELDS = (
    *("id", "kind", "text", "time", "author", "agent", "branch", "component"),
    *("replaces", "ended", "ended_by", "ended_at", "replaced_by"),
)
_MOST_LISTED = 30
_REASONS = {
    Reason.BLOCKER: "an open blocker that applies",
    Reason.HANDOFF: "the hand-off of this task",
    Reason.FILE: "about this path",
    Reason.AROUND: "about its folder or component",
    Reason.EVERYONE: "for everyone",
    Reason.SUMMARY: "recent work on this task",
    Reason.WORKFLOW: "a recent discovery of this workflow",
}
_MOST_FOR_MODEL, _LONGEST_FOR_MODEL = 20, 2000

Words = Annotated[str, Meta(description="Words to search for.", max_length=500)]
_Count = Annotated[int, Meta(description="A number of notes.", ge=0, lt=10**9)]


class NoteFilter(Struct, frozen=True, rename={"ids": "id", "words": "q"}):
    """This is also the API's query."""

    archived: Annotated[bool, Meta(description="true includes the archive.")] = False
    """Notes that still hold are always searched, and checked for staleness, in the archive too."""
    ids: frozenset[str] = frozenset()
    kind: Annotated[str, Meta(extra_json_schema={"enum": [*map(str, NoteKind)]})] = ""
    component: str = ""
    state: Annotated[str, Meta(extra_json_schema={"enum": [*map(str, NoteState)]})] = ""
    words: Words = ""
    stale: bool = False
    holds: Annotated[bool, Meta(description="true gives the notes in force, archived too.")] = False
    limit: _Count | None = None
    offset: _Count = 0
    """Pages begin with the newest notes, or with the best matches."""


def overview(
    notebook: Notebook, wanted: NoteFilter | None = None, code: Codebase | None = None
) -> dict[str, Any]:
    """Return the state and the notes as JSON values: oldest first, or best match first."""
    wanted, reader = wanted or NoteFilter(), notebook.read()
    shelf = notebook.shelf(code, fresh=True)
    known = [*(copy.stored for copy in shelf.notes()), *shelf.own.index.pending.values()]
    notes = [stored for stored in known if _is_wanted(stored, wanted)]
    notes.sort(
        key=lambda stored: (stored.note.time, stored.note.order, stored.serial), reverse=True
    )
    if wanted.words:
        notes = search(notes, wanted.words)
    if wanted.stale:
        notes = [stored for stored in notes if _standing(stored, shelf).stale]
    page = notes[wanted.offset :][: wanted.limit]
    if not wanted.words:
        page.reverse()
    problems = [why for x in shelf.open_to(across=False) for why in x.index.problems.values()]
    complete, total = reader.count_complete()
    return {
        "status": reader.status(""),
        "complete": complete,
        "total": total,
        "components": [{"id": c, "status": s} for c, s in sorted(reader.statuses().items())],
        "notes": [describe(x, _standing(x, shelf)) | _about(x, shelf) for x in page],
        "matched": len(notes),
        "problems": list(filter(None, [reader.problem, *notebook.losses(), *problems])),
    }


def describe(stored: StoredNote, standing: Standing | None = None) -> dict[str, Any]:
    note, standing = stored.note, standing or Standing()
    return {name: getattr(note, name) for name in _FIELDS} | {
        "state": stored.state,
        "told_as": note.as_told.id,
        "files": list(standing.files or note.files or ()) if note.files else [],
        "details": list(stored.details),
        "by_hand": stored.by_hand,
        "stale": standing.stale,
        "only_on": standing.only_on,
    }


def texts(reader: NotesReader) -> dict[str, str]:
    """Return the text of every file, but for the notes that wait for review."""
    archive = [name for name in reader.files.names(ARCHIVE) if name.endswith(".md")]
    names = [CONTEXT, DECISIONS, *map(component_file, reader.components()), *archive, ADDED]
    return {name: str(reader.document(name)) for name in names if reader.files.read(name)}


def _is_wanted(stored: StoredNote, wanted: NoteFilter) -> bool:
    note = stored.scoped
    if wanted.kind not in ("", note.kind) or wanted.component not in ("", note.component):
        return False
    if wanted.ids and wanted.ids.isdisjoint((stored.note.id, stored.note.as_told.id)):
        return False
    if wanted.holds:
        return stored.in_force
    if wanted.state:
        return stored.state == wanted.state
    if wanted.archived or stored.state is not NoteState.ARCHIVED:
        return True
    return stored.in_force and bool(wanted.words or wanted.stale)


def _standing(stored: StoredNote, shelf: Shelf) -> Standing:
    found = shelf.newest(stored.note.id)
    if not (found and stored.in_force):
        return Standing()
    return found.book.standing(stored.scoped, shelf.code)


def _about(stored: StoredNote, shelf: Shelf) -> dict[str, Any]:
    """Say who has a note, what it replaces, retracts or resolves, and what it repeats."""
    note, waits, index = stored.note, stored.state is NoteState.PENDING, shelf.own.index
    replaced = [index.pending.get(note.replaces), *(x.stored for x in shelf.copies(note.replaces))]
    about = [each.note for each in replaced if each][-1:]
    if note.kind is NoteKind.RESOLVED and waits:
        known = (*index.find(By.KIND, NoteKind.BLOCKER), *index.pending.values())
        blockers = [each.note for each in known if each.note.kind is NoteKind.BLOCKER]
        about = blockers_named(note, blockers)
    described: dict[str, Any] = {"about": "", "about_id": "", "repeats": ""}
    described.update(personal=note.personal, shared=shelf.committed_files(note.id))
    if about:
        described.update(about=about[0].text, about_id=about[0].id)
    if waits:
        alike = [x.note for x in index.find(By.WORDING, note.wording) if x.in_force]
        # A fact is the same wherever it was found.
        same = (x for x in alike if x.id == note.id or (x.kind is note.kind and x.kind in FACTS))
        described["repeats"] = next((old.id for old in same), "")
    return described


def explain(notebook: Notebook, actor: Actor, work: Work, code: Codebase) -> dict[str, Any]:
    recipient = Recipient(actor, [work], [work.path], code=code, across=True)
    delivery = notebook.deliver(recipient)
    told = [_explained(x, _REASONS[x.reason], code) for x in delivery.chosen]
    others = [_explained(each, why, code) for each, why in delivery.passed_over]
    seen = {each["id"] for each in told + others}
    if notebook.settings.enabled:
        for book in notebook.shelf(code).books:
            others += _not_considered(book, recipient, seen, book.workflow == notebook.workflow)
    return {
        "notes": told,
        "notes_lost": notebook.losses(),
        "notes_not_told": others[:_MOST_LISTED],
        "more_not_told": max(len(others) - _MOST_LISTED, 0),
    }


def _explained(candidate: Candidate, why: str, code: Codebase) -> dict[str, Any]:
    stored, book = candidate.stored, candidate.book
    standing = book.standing(stored.scoped, code)
    return describe(stored, standing) | {"workflow": book.workflow, "why": why}


def _not_considered(
    book: Book, recipient: Recipient, seen: set[str], is_own: bool
) -> list[dict[str, Any]]:
    """List the notes on the path that do not hold, and then those on its neighbours."""
    scope, path = Scope(recipient, book), recipient.referred[0]
    here, next_door = [], []
    for stored in (*book.index.pending.values(), *book.index.notes.values()):
        note = stored.note
        if note.id in seen or note.kind in CHANGES or not (is_own or note.kind in FACTS):
            continue
        near = [x for x in note.files or () if dirname(x) in (path, dirname(path))]
        if any(each in scope.places for each in note.files or ()):
            here.append((stored, _why_not(stored)))
        elif stored.in_force and near:
            next_door.append((stored, f"it is about {near[0]}"))
    return [describe(x) | {"workflow": book.workflow, "why": why} for x, why in here + next_door]


def _why_not(stored: StoredNote) -> str:
    note = stored.note
    if stored.state is NoteState.PENDING:
        return "it waits for review"
    if note.ended:
        by = f" by {note.ended_by}" if note.ended_by else ""
        return f"it was {note.ended}{by} on {note.ended_at[:10]}"
    return "newer notes, or one in the same words, come first"


def search(notes: Sequence[StoredNote], query: str) -> list[StoredNote]:
    """Find the notes that hold every word, in any form. Those with the whole phrase come first."""
    words = [(word, terms(word)) for word in query.casefold().split()]
    phrase = " ".join(word for word, _ in words)
    exact, others = [], []
    for stored in notes:
        note = stored.note
        parts = (note.id, note.text, *stored.details, *(note.files or ()), note.component)
        text = " ".join((*parts, note.author)).casefold()
        missing = [stems for word, stems in words if word not in text]
        if phrase in text:
            exact.append(stored)
        elif all(stems and all(stem in text for stem in stems) for stems in missing):
            whole = terms(note.text)
            if all(stems <= whole for stems in missing):
                others.append(stored)
    return exact + others


def search_for_model(notebook: Notebook, query: str, code: Codebase, *, across: bool) -> str:
    """Word the matches for a model, without what is stale, corrected or kept to another branch."""
    if not notebook.settings.enabled:
        return ""
    copies = notebook.shelf(code).notes(across=across)
    books = {stored.note.id: book for stored, book in copies}
    holding = sorted((x for x, _ in copies if x.in_force), key=lambda x: x.age, reverse=True)
    wording = Wording(notebook.redactor)
    entries: list[Entry] = []
    found = search(holding, query)
    for number, stored in enumerate(found):
        if len(entries) == _MOST_FOR_MODEL:
            return f"{assemble(entries)}\n({len(found) - number} more may match. Add words.)"
        standing = books[stored.note.id].standing(stored.scoped, code)
        if not (standing.stale or standing.only_on):
            entries.append(clipped(wording.note(stored, standing.files), _LONGEST_FOR_MODEL))
    return assemble(entries)
