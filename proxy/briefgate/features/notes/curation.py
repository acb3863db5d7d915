"""What a person does to notes: changing one by its id, and sharing them through git."""

from collections.abc import Collection
from dataclasses import replace
from typing import NamedTuple

from briefgate.core.errors import Forbidden, InvalidInput, NotFound
from briefgate.features.notes.anchors.codebase import Codebase, Shelf
from briefgate.features.notes.committed import pieces, shared_file
from briefgate.features.notes.editing.editor import Editor
from briefgate.features.notes.format.note import CHANGES, FACTS, Note, NoteKind, now
from briefgate.features.notes.index import NoteState, StoredNote
from briefgate.features.notes.notebook import Notebook


class Curation:
    """One note, wherever its newest copy is: in the workflow, in another, or in the tree."""

    def __init__(self, notebook: Notebook, note_id: str, code: Codebase | None = None) -> None:
        self._notebook, self._shelf = notebook, notebook.shelf(code, fresh=True)
        self.id, self.user = note_id, notebook.author
        if not (self._shelf.copies(note_id) or note_id in self._shelf.own.index.pending):
            # A resolved blocker is filed under another id, and may be asked for by its old one.
            notes = (copy.stored.note for copy in self._shelf.notes())
            self.id = next((note.id for note in notes if note.as_told.id == note_id), note_id)
        self.waiting = self._shelf.own.index.pending.get(self.id)
        """A note that waits for review may share its id with one that was accepted."""
        self.committed_files = self._shelf.committed_files(self.id)
        newest = self._shelf.newest(self.id)
        if newest:
            self.stored, self.book = newest
        elif self.waiting:
            self.stored, self.book = self.waiting, self._shelf.own
        else:
            raise NotFound(f"There is no note {note_id!r:.40}. See `briefgate notes show`.")
        self._home = notebook.of(self.book)
        self.needs_review = notebook.settings.review and not self.book.is_personal

    def resolve(self, *, reviewed: bool) -> StoredNote:
        """Clear a blocker. Unless that is `reviewed`, it is treated as an agent's word."""
        with self._home.edit() as editor:
            stored = self._current(editor)
            if stored.note.kind is not NoteKind.BLOCKER or not stored.in_force:
                what = f"{stored.note.kind}, {stored.note.ended or stored.state}"
                raise InvalidInput(f"{self.id} is not an open blocker: it is a {what}.")
            request = Note(NoteKind.RESOLVED, self.id, now(), self.user)
            if self.needs_review and not reviewed:
                editor.hold(request)
                return editor.notes.pending[request.id]
            editor.resolve(stored, request)
        return replace(stored, state=NoteState.ARCHIVED)

    def accept(self) -> StoredNote:
        with self._notebook.edit(self._shelf) as editor:
            waiting = editor.notes.pending.get(self.id)
            if not waiting:
                raise InvalidInput(f"{self.id} is not waiting for review.")
            editor.notes.release(self.id)
            if waiting.note.ended or editor.changes_something(waiting.note):
                editor.apply(waiting.note, waited=True)
            return editor.notes.get(self.id) or replace(waiting, state=NoteState.CURRENT)

    def unaccept(self) -> StoredNote:
        """Make a note wait for review again. The notes that it replaced come back."""
        with self._notebook.edit() as editor:
            stored = editor.notes.get(self.id)
            if not stored or not stored.in_force or stored.by_hand:
                raise InvalidInput(f"{self.id} is not an accepted note that still holds.")
            for old in editor.notes.index.notes.values():
                if old.note.replaced_by == self.id:
                    editor.notes.take_out(old.note.id)
                    editor.notes.add(_revived(old.note), old.details)
            editor.notes.take_out(self.id)
            editor.notes.hold(stored.note)
            return editor.notes.pending[self.id]

    def retract(self, *, reviewed: bool) -> StoredNote:
        """Retract a note. Unless that is `reviewed`, it is treated as an agent's word."""
        with self._home.edit() as editor:
            stored = self._current(editor)
            if not stored.in_force:
                state = stored.note.ended or stored.state
                raise InvalidInput(
                    f"{self.id} does not hold and cannot be retracted: it is {state}."
                )
            if stored.by_hand and not reviewed:
                raise Forbidden(f"{self.id} was written by hand. Edit its file, or ask a curator.")
            text = stored.note.text
            retraction = Note(NoteKind.RETRACTION, text, now(), self.user, replaces=self.id)
            if self.needs_review and not reviewed:
                editor.hold(retraction)
                return editor.notes.pending[retraction.id]
            editor.end(stored, retraction)
            return editor.notes.get(self.id) or stored

    def restore(self) -> StoredNote:
        """Put a note back in force. Whatever took its place goes to the archive."""
        with self._home.edit() as editor:
            stored = self._current(editor)
            old = stored.note
            has_ended = old.ended or old.kind is NoteKind.RESOLVED
            if stored.state is NoteState.PENDING or not has_ended:
                raise InvalidInput(f"{self.id} was not replaced, retracted or resolved.")
            note = _revived(old)
            act = replace(note, author=self.user, time=now())
            successor = _successor(editor, old)
            if successor:
                editor.end(successor, act)
            editor.take_over(act)
            for each in (self.id, note.id):
                editor.notes.take_out(each)
            editor.notes.add(note, stored.details)
        return StoredNote(note, details=stored.details)

    def remove(self) -> StoredNote:
        """Reject a note that waits, or else take it out of every notebook that has a copy."""
        if self.waiting:
            with self._notebook.edit() as editor:
                editor.notes.release(self.id)
            return self.waiting
        # An ended copy goes last, or the note would hold again in between.
        for _, book in sorted(self._shelf.copies(self.id), key=lambda copy: copy.stored.recency):
            with self._notebook.of(book).edit() as editor:
                editor.notes.take_out(self.id)
                for change in [waiting.note for waiting in editor.notes.pending.values()]:
                    if change.kind in CHANGES and self.id in (change.replaces, change.text):
                        editor.notes.release(change.id)
        return self.stored

    def _current(self, editor: Editor) -> StoredNote:
        """The note may have changed before the notebook was locked."""
        here = editor.notes.get(self.id)
        if here and here.recency >= self.stored.recency:
            return here
        if not here and self.stored.in_force and not self.committed_files:
            raise NotFound(f"The note {self.id} has just been resolved or deleted.")
        return self.stored


def _revived(old: Note) -> Note:
    note = replace(old.as_told, ended="", ended_by="", ended_at="", replaced_by="")
    return replace(note, restored=now() if old.time else "")


def _successor(editor: Editor, note: Note) -> StoredNote | None:
    """Find the note in force that took this one's place, at whatever remove."""
    seen, stored = {note.id}, editor.notes.get(note.replaced_by)
    while stored and not stored.in_force and stored.note.id not in seen:
        seen.add(stored.note.id)
        stored = editor.notes.get(stored.note.replaced_by)
    return stored if stored and stored.in_force else None


class Sharing(NamedTuple):
    write: dict[str, str]
    """This maps paths from the project's root to their text."""
    delete: list[str]


def plan_sharing(notebook: Notebook, code: Codebase, ids: Collection[str]) -> Sharing:
    """Share the notes with these ids or, without any, all that hold in this tree."""
    team = [book for book in notebook.others(True) if not book.is_personal]
    shelf = Shelf(notebook.book(fresh=True), team, code)
    plan, shareable, held_back = Sharing({}, []), set(), set()
    notes = shelf.notes()
    # The file of a note that has ended may have been deleted on this branch already.
    ended = [shared_file(x.note, x.note.files or (), x.details) for x, _ in notes if x.note.ended]
    files = [*code.committed.contents.values(), *(text.encode() for _, text in ended)]
    taken = {piece for data in files for piece in pieces(data)}
    for stored, book in notes:
        note = stored.scoped
        if note.kind not in FACTS or not stored.in_force or (ids and note.id not in ids):
            continue
        shareable.add(note.id)
        standing = book.standing(note, code)
        if not ids and (standing.stale or standing.only_on):
            held_back.add(note.id)
        elif not shelf.committed_files(note.id):
            name, text = shared_file(note, standing.files, stored.details, taken)
            plan.write[f"{code.committed.folder}/{name}"] = text
    for note_id in set(ids) - shareable:
        raise InvalidInput(
            f"{note_id!r:.40} cannot be shared. Only discoveries and decisions can, if they hold "
            "and are not personal."
        )
    for stored, _ in notes:
        successor = stored.note.replaced_by
        if stored.note.ended and successor not in held_back and (not ids or successor in ids):
            plan.delete.extend(shelf.committed_files(stored.note.id))
    return plan
