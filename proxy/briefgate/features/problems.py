"""Everything that `briefgate check` finds wrong with a project."""

from collections.abc import Iterator
from typing import Any

from msgspec import to_builtins

from briefgate.config.agents import Agents
from briefgate.core.errors import BriefgateError
from briefgate.features.answers import heading
from briefgate.features.briefs import Briefs
from briefgate.features.briefs.audit import audit, coverage
from briefgate.features.briefs.brief import Problem, Severity
from briefgate.features.checks import ProjectChecks
from briefgate.features.checks.audit import audit_checks, idle_globs
from briefgate.features.director.spec_files import spec_problems
from briefgate.features.notes.anchors.codebase import Codebase
from briefgate.features.notes.format.note import safe
from briefgate.features.notes.listing import NoteFilter, overview
from briefgate.features.notes.registry import Notebooks
from briefgate.workspace.projects import Project, Workspace


def report(
    workspace: Workspace, briefs: Briefs, notebooks: Notebooks, agents: Agents
) -> dict[str, Any]:
    """The API and the local command both answer with this."""
    tree, settings = workspace.tree, workspace.project.settings
    checks = [each for file in ProjectChecks(tree).all() for each in file.checks]
    return heading(workspace) | {
        "briefs": len(briefs.all(tree, settings.briefs).briefs),
        "checks": len(checks),
        "examples": sum(len(each.bad_examples + each.good_examples) for each in checks),
        "problems": to_builtins(find_problems(workspace, briefs, notebooks, agents)),
        "coverage": to_builtins(coverage(briefs, tree, settings)),
    }


def find_problems(
    workspace: Workspace, briefs: Briefs, notebooks: Notebooks, agents: Agents
) -> list[Problem]:
    """Does blocking I/O, and may take seconds."""
    project = workspace.project
    of_briefs = audit(briefs, workspace.tree, project.settings.briefs)
    # Reading the spec files adds to `project.faults`, so it comes first.
    of_specs = [*spec_problems(project), *_of_notes(project, notebooks)]
    # A failed fetch leaves briefs stale. A folder that is not fully indexed does not.
    of_tree: Severity = "warning" if project.root else "error"
    return [
        *(Problem("", "config", text) for text in dict.fromkeys(project.faults + of_specs) if text),
        *(Problem("", "tree", text, of_tree) for text in project.tree_problems()),
        *(Problem("", "config", text, "warning") for text in notebooks.losses(project)),
        *of_briefs,
        *_stale_notes(workspace, notebooks),
        *(
            Problem(each.file, "checks", each.message, line=each.line)
            for each in audit_checks(workspace.tree, agents.identify({}, None))
        ),
        *(
            Problem(each.file, "checks", each.message, "warning", line=each.line)
            for each in idle_globs(workspace.tree)
        ),
    ]


def _of_notes(project: Project, notebooks: Notebooks) -> Iterator[str]:
    for workflow in notebooks.names(project):
        try:
            notebook = notebooks.get(project, workflow)
            yield notebook.read().problem
            yield from notebook.index().problems.values()
        except BriefgateError as error:
            yield str(error)


def _stale_notes(workspace: Workspace, notebooks: Notebooks) -> Iterator[Problem]:
    """Stale notes are only warnings, since no agent is told them."""
    project, code = workspace.project, Codebase(workspace)
    if not project.settings.notes.enabled:
        return
    for workflow in notebooks.names(project):
        try:
            notebook = notebooks.get(project, workflow)
            stale = overview(notebook, NoteFilter(stale=True), code)["notes"]
        except BriefgateError:
            continue  # `_of_notes` reports it.
        for note in stale:
            text = safe(note["text"], notebook.redactor)[:200]
            message = f"has the stale note {note['id']}, as {note['stale']}: {text}"
            folder = f"{project.settings.notes.folder}/{workflow}"
            yield Problem(folder, "stale-note", message, "warning")
