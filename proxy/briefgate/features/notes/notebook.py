"""One workflow's notes, wherever they are kept. The proxy, the API and ContextManager use this."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field, replace

from briefgate.config.settings import NoteSettings
from briefgate.core.errors import Forbidden, InvalidInput, NotFound
from briefgate.core.redaction import Redactor
from briefgate.core.values import DEFAULT, Actor
from briefgate.features.notes.anchors.codebase import Book, Codebase, Shelf
from briefgate.features.notes.delivery.candidates import Recipient
from briefgate.features.notes.delivery.selection import Delivery, Selection
from briefgate.features.notes.editing.editor import Editor
from briefgate.features.notes.editing.recording import Recorded, Recording, Writer
from briefgate.features.notes.files import (
    CONTEXT,
    DECISIONS,
    SHARED,
    NotesReader,
    NoteStorage,
    personal_name,
)
from briefgate.features.notes.format.manifest import (
    Manifest,
    check_component,
    component_file,
    parse_manifest,
)
from briefgate.features.notes.format.note import Note, NoteKind
from briefgate.features.notes.index import IndexCache
from briefgate.features.notes.update import ContextUpdate, check_update, name_of, notes_of


@dataclass
class Notebook:
    storage: NoteStorage
    redactor: Redactor
    listed: bytes | None = None
    """This is the content of manifest.json."""
    settings: NoteSettings = field(default_factory=NoteSettings)
    on_archive: Callable[["Notebook", dict[str, list[Note]]], None] | None = None
    """This is called with the entries that each file gave up to stay short."""
    workflow: str = DEFAULT
    cache: IndexCache = field(default_factory=IndexCache)
    others: Callable[[bool], Sequence[Book]] = lambda fresh: ()
    """This returns the project's other workflows, and the user's personal notes."""
    sibling: Callable[[str], "Notebook"] | None = None
    """This opens one of those."""
    author: str = ""
    """The notebook is open for this person, whatever their login."""

    def read(self, *, fresh: bool = False) -> NotesReader:
        return NotesReader(self.storage.view(fresh=fresh), self.listed)

    def book(self, *, fresh: bool = False) -> Book:
        reader = self.read(fresh=fresh)
        return Book(self.workflow, self.cache.get(reader), reader.manifest)

    def shelf(self, code: Codebase | None, *, fresh: bool = False) -> Shelf:
        return Shelf(self.book(fresh=fresh), self.others(fresh), code)

    def losses(self) -> list[str]:
        """Say which notes have vanished from this notebook, or from its user's personal one."""
        notebooks = [self]
        if self.sibling and self.author:
            notebooks.append(self._personal())
        return list(filter(None, (each.storage.loss for each in notebooks)))

    def of(self, book: Book) -> "Notebook":
        """Return the notebook in which to change a book's note. Committed ones are not written."""
        if self.sibling and book.workflow != self.workflow and book.workflow != SHARED:
            return self.sibling(book.workflow)
        return self

    @contextmanager
    def edit(self, shelf: Shelf | None = None) -> Iterator[Editor]:
        """All that the block changes is saved when it ends, or none of it.

        The block may end the notes of `shelf`, but for personal ones, which must not be copied.
        """
        books = shelf.books if shelf else []
        others = [x.index for x in books if x.workflow != self.workflow and not x.is_personal]
        with self.storage.lock() as files:
            draft = NotesReader(files, self.listed)
            editor = Editor(draft, self.cache.get(draft), others, one_task=self.workflow != DEFAULT)
            yield editor
            editor.finish()
        if editor.archived and self.on_archive:
            self.on_archive(self, editor.archived)

    def deliver(self, recipient: Recipient) -> Delivery:
        if not self.settings.enabled:
            return Delivery()
        actor = recipient.actor
        login, branch = name_of(actor.user, self.redactor), name_of(actor.branch, self.redactor)
        actor = Actor(self.author or login, actor.agent, branch, _checked(actor.component))
        recipient = replace(recipient, actor=actor, login=login)
        budget = int(self.settings.budget_kb * 1024)
        for fresh in (False, True):
            shelf = self.shelf(recipient.code, fresh=fresh)
            delivery = Selection(recipient, shelf, self.redactor, budget).run()
            # A note that is on its way to the archive may for a moment be in neither file.
            if not delivery.lost_track:
                break
        return delivery

    def record(self, update: ContextUpdate, writer: Writer) -> Recorded:
        """Save an update. It is durable on return."""
        self._check_enabled()
        check_update(update)
        component = _checked(update.component or writer.actor.component)
        if self.redactor.text(component) != component:
            raise InvalidInput("`component` looks like a secret. Name the component or its folder.")
        recording = Recording(writer, component, self.shelf(writer.code))
        actor = replace(writer.actor, user=self.author or writer.actor.user)
        notes = list(filter(None, map(recording.prepare, notes_of(update, actor, self.redactor))))
        personal = [note for note in notes if note.personal]
        if personal:
            self._personal()._store(personal, recording, hold=False)
        for_all = [note for note in notes if not note.personal]
        if for_all:
            self._store(for_all, recording, hold=self.settings.review and not writer.reviewed)
        recording.result.component = notes[0].component if notes else recording.component_for(None)
        return recording.result

    def initialize(self, manifest: Manifest | None = None) -> None:
        """Create the files that are missing, for `manifest` or else for manifest.json."""
        self._check_enabled()
        if manifest is None:
            if self.listed is None:
                raise NotFound("The workflow has no manifest.json. Add one, or give a manifest.")
            manifest = parse_manifest(self.listed)
        with self.edit() as editor:
            editor.draft.add_components(manifest)
            for name in (CONTEXT, DECISIONS, *(component_file(c.id) for c in manifest.components)):
                editor.draft.edit(name)

    def _personal(self) -> "Notebook":
        if not (self.sibling and self.author):
            raise InvalidInput("A personal note needs a user and a project. Leave `personal` out.")
        return self.sibling(personal_name(self.author))

    def _store(self, notes: list[Note], recording: Recording, *, hold: bool) -> None:
        result = recording.result
        with self.edit(recording.shelf) as editor:
            for note in map(editor.distinct, editor.without_retried(notes)):
                if not editor.changes_something(note):
                    if note.kind is NoteKind.RESOLVED:
                        result.unmatched.append(note.text)
                elif not hold:
                    editor.apply(note)
                    result.notes.append(replace(editor.as_stored(note), personal=note.personal))
                elif editor.hold(note):
                    result.notes.append(note)
                    result.waiting.append(note)
        result.ended += editor.ended

    def _check_enabled(self) -> None:
        if not self.settings.enabled:
            raise Forbidden("Notes are off for this project: `notes.enabled` is false.")


def _checked(component: str | None) -> str:
    return check_component(component) if component else ""
