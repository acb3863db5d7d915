"""The Python API: the context files of one spec folder, with no server or database."""

import os
from contextlib import suppress
from dataclasses import replace
from functools import cache
from pathlib import Path

from briefgate.config.secrets import load_redactor
from briefgate.core.errors import InvalidInput, Unavailable
from briefgate.core.git import git_root
from briefgate.core.text import inert
from briefgate.core.values import Actor
from briefgate.features.notes.editing.recording import Writer
from briefgate.features.notes.files import CONTEXT, DECISIONS
from briefgate.features.notes.format.manifest import (
    COMPONENTS,
    MANIFEST,
    Manifest,
    check_component,
    component_file,
    progress,
)
from briefgate.features.notes.format.note import Note, NoteKind
from briefgate.features.notes.index import By, IndexCache
from briefgate.features.notes.notebook import Notebook
from briefgate.features.notes.storage.folder import FolderStorage
from briefgate.features.notes.update import ContextUpdate, check_update, name_of
from briefgate.workspace.projects.checkouts import branch_of

_redactor = cache(load_redactor)


class ContextManager:
    """Manages context files for a spec. Any number of threads and processes may share a folder.

    Bad input raises a ValueError, and a disk that fails raises `briefgate.core.errors.Unavailable`.
    Nothing is written in either case.
    """

    def __init__(self, spec_dir: str | os.PathLike[str]) -> None:
        self.spec_dir = Path(spec_dir)
        self.context_file = self.spec_dir / CONTEXT
        self.decisions_file = self.spec_dir / DECISIONS
        self.components_dir = self.spec_dir / COMPONENTS
        self._folder = FolderStorage(self.spec_dir.absolute())
        self._cache = IndexCache()

    def get_global_context(self) -> str:
        """Return the content of CONTEXT.md, or "" if there is none yet."""
        reader = self._notebook().read()
        return str(reader.document(CONTEXT)) if reader.files.read(CONTEXT) else ""

    def get_component_context(self, component_id: str) -> str:
        """Return the content of a component's file, which is created on first access."""
        notebook, name = self._notebook(), component_file(check_component(component_id))
        if self._folder.read(name) is None:
            with suppress(Unavailable), notebook.edit() as editor:  # A read-only disk still reads.
                editor.draft.edit(name)
        return str(notebook.read().document(name))

    def get_context_for_prompt(
        self, component_id: str | None = None, *, branch: str | None = None
    ) -> str:
        """Global context, the relevant decisions and the component's context, each note once.

        Decisions, blockers and hand-offs are those of the component, of those that it depends on,
        and of the whole workflow.
        `branch` defaults to the one that is checked out around the spec folder.
        """
        component, names = "", [CONTEXT, DECISIONS]
        if component_id is not None:
            component = check_component(component_id)
            self.get_component_context(component)
            names.append(component_file(component))
        reader, redactor = self._notebook().read(), _redactor()
        if branch is None:
            branch = branch_of(git_root(self.spec_dir.absolute()))
        branch = name_of(branch, redactor)
        listed = reader.manifest.get(component)
        components = frozenset([component, *(listed.depends_on if listed else ())])
        shown: set[str] = set()
        leftovers = self._notebook().book().index.leftovers

        def unwanted(note: Note) -> bool:
            if note.id in shown or note.id in leftovers:
                return True
            if note.kind is NoteKind.DECISION:
                return bool(component and note.component) and note.component not in components
            scoped = note.kind in (NoteKind.BLOCKER, NoteKind.HANDOFF)
            return scoped and not note.reaches(branch, components)

        parts: list[str] = []
        for name in reversed(names):  # A note in two files is shown under its component.
            if reader.files.read(name):
                document = reader.document(name).copy()
                document.remove(unwanted)
                shown.update(note.id for note in document.notes())
                parts.insert(0, str(document).strip())
        return inert(redactor.text("\n\n".join(parts)))

    def update_from_result(
        self,
        update: ContextUpdate,
        component_id: str | None = None,
        *,
        author: str = "",
        branch: str = "",
    ) -> None:
        """Append an agent's notes, replace its hand-off, and end the notes that it corrects."""
        check_update(update)
        if component_id is not None:
            update = replace(update, component=check_component(component_id))
        self._notebook().record(update, Writer(Actor(user=author, branch=branch)))

    def update_component_status(
        self, component_id: str, status: str, summary: str = "", *, author: str = ""
    ) -> None:
        """Set a component's status, and recount the complete ones."""
        if not status:
            raise InvalidInput("`status` is empty. Give one, such as IMPLEMENTING or COMPLETE.")
        update = ContextUpdate(summary, status=status, component=check_component(component_id))
        self.update_from_result(update, author=author)

    def get_component_statuses(self) -> dict[str, str]:
        """Return statuses by id: the manifest's components in its order, and then any others."""
        return self._notebook().read().statuses()

    def get_ready_components(self) -> list[str]:
        """List the manifest's unstarted, unblocked components whose dependencies are complete."""
        notebook = self._notebook()
        book, status = notebook.book(fresh=True), notebook.read().statuses()
        blocked = {each.scoped.component for each in book.index.find(By.KIND, NoteKind.BLOCKER)}
        return [
            listed.id
            for listed in book.manifest.components
            if not (status[listed.id] and progress(status[listed.id]))
            and listed.id not in blocked
            and all(progress(status.get(name, "")) == 2 for name in listed.depends_on)
        ]

    def initialize(self, manifest: Manifest) -> None:
        """Create the context files that are missing. What is there is never overwritten."""
        if not isinstance(manifest, Manifest):
            manifest = Manifest.from_dict(manifest)
        self._notebook().initialize(manifest)

    def _notebook(self) -> Notebook:
        listed = self._folder.read(MANIFEST)
        # A spec folder is one shared task, as a named workflow is, whatever it is called.
        return Notebook(self._folder, _redactor(), listed, workflow="spec", cache=self._cache)
