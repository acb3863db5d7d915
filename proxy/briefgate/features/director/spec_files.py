"""A workflow's YAML files: they are read as the JSON that a PUT would carry, and become versions.

The store remembers what each file said when it was last taken in. So a file counts once however
many processes see it, and one that says the same as before never overrides a later PUT.
"""

import json
import logging
import posixpath
from collections.abc import Callable, Iterator
from typing import TYPE_CHECKING, Any

from briefgate.config.documents import line_of, meant_as, names_in, parse_with_nodes
from briefgate.config.loader import REPOSITORY_FILE
from briefgate.core.errors import ConfigError
from briefgate.core.values import DEFAULT, fingerprint
from briefgate.features.director.shapes import Kind, ShapeError, check
from briefgate.workspace.projects import Project
from briefgate.workspace.projects.disk import inside
from briefgate.workspace.projects.project import SPEC_FILES

if TYPE_CHECKING:  # `briefgate check` reads these files, and needs no database.
    from briefgate.store.workflows import WorkflowRows, WorkflowStore

FILES: dict[Kind, str] = {kind: f"{kind}.yaml" for kind in Kind if kind is not Kind.BROWSER}
Save = Callable[["WorkflowRows", Kind, Any], None]
log = logging.getLogger("briefgate")


def parse_spec(kind: Kind, content: bytes, name: str) -> Any:
    """Return the document, or None for an empty file. A `ConfigError` names the line at fault."""
    data, root = parse_with_nodes(content, name, keep_spelling=True)
    try:
        if data is not None:
            check(kind, data)
    except ShapeError as error:
        raise ConfigError(f"{name}, line {line_of(root, error.path)}: {error}") from None
    return data


def _parse_file(project: Project, workflow: str, kind: Kind, content: bytes | None) -> Any:
    name = f"{project.settings.notes.folder}/{workflow}/{FILES[kind]}"
    return parse_spec(kind, content or b"", name)


def spec_problems(project: Project) -> list[str]:
    """List what is wrong with the spec files of a project's workflows."""
    problems = list(_misnamed(project))
    for workflow in project.workflows():
        for kind, name in FILES.items():
            try:
                _parse_file(project, workflow, kind, project.spec_file(workflow, name, fresh=True))
            except ConfigError as error:
                problems.append(str(error))
    return problems


def _misnamed(project: Project) -> Iterator[str]:
    notes = project.settings.notes.folder
    home, config = posixpath.split(REPOSITORY_FILE)
    places = {home: (config,)} | {f"{notes}/{each}": SPEC_FILES for each in project.workflows()}
    for folder, wanted in places.items():
        names = _names(project, folder)
        for name in names:
            # Beside the real file, plan.json is more likely an export than a slip.
            right = meant_as(name, wanted)
            if right and not (right in names and ".json" in name):
                yield f"{folder}/{name} is not read under that name; rename it to {right}"
    for name in _names(project, notes):
        right = name if name in SPEC_FILES else meant_as(name, SPEC_FILES)
        if right:
            yield f"{notes}/{name} is in no workflow's folder; move it to {notes}/{DEFAULT}/{right}"


def _names(project: Project, folder: str) -> list[str]:
    """On disk, our folders are read even if git ignores them, and the tree would not list those."""
    if project.root is None:
        return sorted(project.tree().children(folder))
    if not inside(project.root, project.root / folder):
        return []
    return names_in(project.root / folder)


class SpecSync:
    def __init__(self, project: Project, workflow: str, store: "WorkflowStore", save: Save) -> None:
        self._project, self._workflow, self._store, self._save = project, workflow, store, save
        self._seen: dict[Kind, bytes | None] = {}
        self.problems: dict[Kind, str] = {}

    def run(self, *, fresh: bool = False) -> None:
        """With `fresh`, look at the disk without waiting for the project to notice a change."""
        for kind in FILES:
            if self._read(kind, fresh) != self._seen.get(kind):
                with self._store.write() as rows:
                    content = self._take(kind, rows)
                self._seen[kind] = content

    def _read(self, kind: Kind, fresh: bool) -> bytes | None:
        return self._project.spec_file(self._workflow, FILES[kind], fresh=fresh)

    def _take(self, kind: Kind, rows: "WorkflowRows") -> bytes | None:
        """The file is read under the store's lock, so that an older text never follows a newer."""
        content = self._read(kind, fresh=True)
        others = {other: text for other, text in self.problems.items() if other is not kind}
        try:
            data = _parse_file(self._project, self._workflow, kind, content)
        except ConfigError as error:
            if self.problems.get(kind) != str(error):
                log.warning("%s: keeping the last good %s. %s", self._project.name, kind, error)
            self.problems = others | {kind: str(error)}
            return content
        self.problems = others
        digest = fingerprint(json.dumps(data))
        # Editors and git empty or remove a file on the way to writing it: neither is a change.
        if data is not None and rows.file_digest(kind) != digest:
            self._save(rows, kind, data)
            rows.update_document(kind, file_digest=digest)
        return content
