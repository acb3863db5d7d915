"""What `briefgate check` reports of the spec files."""

import posixpath
from collections.abc import Iterator

from briefgate.config.loader import REPOSITORY_FILE
from briefgate.config.misnamed import meant_as, names_in
from briefgate.core.errors import ConfigError
from briefgate.core.text import GUESSED, decode_with_doubt
from briefgate.core.values import DEFAULT
from briefgate.director.spec_files import FILES, parse_spec, shown_path
from briefgate.projects import Project
from briefgate.projects.disk import inside
from briefgate.projects.project import SPEC_FILES


def spec_problems(project: Project) -> list[str]:
    """What is wrong with the spec files of a project's workflows."""
    problems = list(_misnamed(project))
    for workflow in project.workflows():
        for kind, name in FILES.items():
            try:
                content = project.spec_file(workflow, name, fresh=True) or b""
                parse_spec(kind, content, shown_path(project, workflow, kind))
            except ConfigError as error:
                problems.append(str(error))
            else:
                if decode_with_doubt(content).doubtful:
                    problems.append(f"{shown_path(project, workflow, kind)} {GUESSED}")
    return problems


def _misnamed(project: Project) -> Iterator[str]:
    notes = project.settings.notes.folder
    home, config = posixpath.split(REPOSITORY_FILE)
    places = {home: (config,)} | {f"{notes}/{each}": SPEC_FILES for each in project.workflows()}
    for folder, wanted in places.items():
        names = _names(project, folder)
        for name in names:
            # Beside the real file, plan.json is more likely an export than a slip.
            if (right := meant_as(name, wanted)) and not (right in names and ".json" in name):
                yield f"{folder}/{name} is not read under that name; rename it to {right}"
    for name in _names(project, notes):
        if right := name if name in SPEC_FILES else meant_as(name, SPEC_FILES):
            yield f"{notes}/{name} is in no workflow's folder; move it to {notes}/{DEFAULT}/{right}"


def _names(project: Project, folder: str) -> list[str]:
    """On disk, our folders are read even if git ignores them, and the tree would not list those."""
    if project.root is None:
        return sorted(project.tree().children(folder))
    return names_in(project.root / folder) if inside(project.root, project.root / folder) else []
