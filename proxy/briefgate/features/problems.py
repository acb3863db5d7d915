"""Everything that `briefgate check` finds wrong with a project."""

from contextlib import suppress
from typing import Any

from msgspec import to_builtins

from briefgate.config.agents import Agents
from briefgate.core.errors import BriefgateError
from briefgate.features.answers import heading
from briefgate.features.briefs.audit import audit, coverage
from briefgate.features.briefs.brief import Problem, Severity
from briefgate.features.briefs.search import Briefs
from briefgate.features.checks.audit import audit_checks, idle_globs
from briefgate.features.checks.loader import ProjectChecks
from briefgate.features.director.spec_files import spec_problems
from briefgate.features.notes.anchors.codebase import Codebase
from briefgate.features.notes.format.note import safe
from briefgate.features.notes.listing import NoteFilter, overview
from briefgate.features.notes.registry import Notebooks
from briefgate.workspace.projects import Workspace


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
    project, tree = workspace.project, workspace.tree
    # Reading the spec files and the notes adds to `project.faults`, so it comes first.
    of_specs = spec_problems(project)
    of_notes, stale = _of_notes(workspace, notebooks)
    faults = dict.fromkeys(project.faults + of_specs + of_notes)
    # A failed fetch leaves briefs stale. A folder that is not fully indexed does not.
    of_tree: Severity = "warning" if project.root else "error"
    of_briefs = audit(briefs, tree, project.settings.briefs)
    of_checks = audit_checks(tree, agents.general)
    return [
        *(Problem("", "config", text) for text in faults if text),
        *(Problem("", "tree", text, of_tree) for text in project.tree_problems()),
        *(Problem("", "config", text, "warning") for text in notebooks.losses(project)),
        *of_briefs,
        *stale,
        *(Problem(x.file, "checks", x.message, "error", x.line) for x in of_checks),
        *(Problem(x.file, "checks", x.message, "warning", x.line) for x in idle_globs(tree)),
    ]


def _of_notes(workspace: Workspace, notebooks: Notebooks) -> tuple[list[str], list[Problem]]:
    """Return the faults of the files, and a warning for each stale note, which no agent is told."""
    project, code = workspace.project, Codebase(workspace)
    faults, stale = [], []
    for workflow in notebooks.names(project):
        try:
            notebook = notebooks.get(project, workflow)
            faults.append(notebook.read().problem)
            faults += notebook.book().index.problems.values()
        except BriefgateError as error:
            faults.append(str(error))
            continue
        if project.settings.notes.enabled:
            with suppress(BriefgateError):
                for note in overview(notebook, NoteFilter(stale=True), code)["notes"]:
                    text = safe(note["text"], notebook.redactor)[:200]
                    message = f"has the stale note {note['id']}, as {note['stale']}: {text}"
                    folder = f"{project.settings.notes.folder}/{workflow}"
                    stale.append(Problem(folder, "stale-note", message, "warning"))
    return faults, stale
