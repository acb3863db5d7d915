"""What a project's files say about a path. The API and the local commands both answer from here."""

from typing import Any

from briefgate.config.agents import Agents
from briefgate.core.errors import InvalidInput
from briefgate.features.briefs.agent_files import others_root_files
from briefgate.features.briefs.audit import reasons
from briefgate.features.briefs.brief import Brief, banner
from briefgate.features.briefs.search import Briefs
from briefgate.workspace.projects import Workspace

_MAX_PATH = 4096


def heading(workspace: Workspace) -> dict[str, Any]:
    project = workspace.project.name
    return {"project": project, "branch": workspace.branch, "remarks": list(workspace.remarks)}


def summary(brief: Brief) -> dict[str, Any]:
    return {"path": brief.path, "folder": brief.folder, "why": brief.why, "bytes": brief.size}


def path_in(workspace: Workspace, written: str) -> str:
    if len(written) > _MAX_PATH:
        raise InvalidInput(f"`path` is longer than {_MAX_PATH} characters.")
    path = workspace.frame.inside(written)
    if path is None:
        raise InvalidInput(f"{written[:200]} is outside the project {workspace.project.name}.")
    return path


def explain_briefs(
    search: Briefs, agents: Agents, workspace: Workspace, written: str
) -> dict[str, Any]:
    path = path_in(workspace, written)
    tree, settings = workspace.tree, workspace.project.settings.briefs
    briefs: dict[str, dict[str, Any]] = {}
    for brief in search.for_path(tree, path, settings).briefs:
        source = workspace.frame.spell(brief.path)
        sending = {"source": source, "banner": banner(brief, source), "not_sent_to": []}
        briefs[brief.path] = summary(brief) | sending
    for agent in agents:
        without = others_root_files(search, tree, settings, agent)
        sent = search.for_path(tree, path, settings, without).briefs
        for kept_back in briefs.keys() - {brief.path for brief in sent}:
            briefs[kept_back]["not_sent_to"].append(agent.name)
    return heading(workspace) | {
        "path": path,
        "briefs": list(briefs.values()),
        "skipped": [
            {"what": reason.path, "why": reason.message, "kind": reason.kind}
            for reason in reasons(search, tree, path, settings)
        ],
    }
