"""Projects and their briefs: which there are, what is wrong, and what a request would be given."""

from dataclasses import asdict, replace
from typing import Annotated, Any

import msgspec
from starlette.responses import Response

from briefgate.core.errors import InvalidInput
from briefgate.core.trace import Trace
from briefgate.core.values import Reference, check_workflow_name
from briefgate.features.answers import explain_briefs, heading, path_in, summary
from briefgate.features.briefs.audit import coverage
from briefgate.features.director.feature import DirectorFeature
from briefgate.features.notes.feature import NotesFeature
from briefgate.features.problems import report
from briefgate.governor.advice import Advice
from briefgate.governor.events import NewTurn, Place
from briefgate.governor.state import State, Work
from briefgate.relay.client import read_address, request_info
from briefgate.web.api.handling import Call, Operation, about
from briefgate.wire import MAIN_ROUTES
from briefgate.wire.codec import dumps
from briefgate.workspace.projects import GitProject

FilePath = Annotated[str | None, about("A file or folder of the project.")]


def list_projects(call: Call) -> list[dict[str, Any]]:
    """List the projects that the caller may use."""
    return [
        {"name": each.name, "kind": "folder" if each.root else "git", "problems": each.problems}
        for each in call.services.projects.all()
        if call.caller.may_use(each.name)
    ]


def fetch(call: Call) -> dict[str, Any]:
    """Fetch a git project now."""
    project = call.project
    if not isinstance(project, GitProject):
        raise InvalidInput(f"{project.name} is a folder, and is always current. Nothing to fetch.")
    state = project.fetch()
    return {"branch": project.default_branch, "branches": state.branches}


def briefs(call: Call, *, path: FilePath = None) -> dict[str, Any]:
    """Show the briefs that apply to `path` and why; without it, all briefs and their coverage."""
    workspace, search = call.workspace, call.services.briefs
    if path is not None:
        return explain_briefs(search, call.services.agents, workspace, path)
    settings = workspace.project.settings
    found = search.all(workspace.tree, settings.briefs)
    return heading(workspace) | {
        "briefs": [summary(brief) for brief in found.briefs],
        "skipped": [asdict(skip) for skip in found.skipped],
        "coverage": msgspec.to_builtins(coverage(search, workspace.tree, settings)),
    }


def check(call: Call) -> dict[str, Any]:
    """Find problems in a project's settings, spec files and briefs."""
    services = call.services
    return report(call.workspace, services.briefs, services.notebooks, services.agents)


class Preview(msgspec.Struct):
    path: str
    body: dict[str, Any]
    headers: dict[str, str] | None = None


def preview(call: Call) -> Response:
    """Show what a model request would be given, and the body that would go upstream."""
    given = call.parsed(Preview, "That does not describe a model request")
    headers = {name.lower(): value for name, value in (given.headers or {}).items()}
    address = read_address("POST", given.path.partition("?")[0], headers)
    if address.dialect is None:
        raise InvalidInput(f"`path` is wrong. Use one of: {', '.join(MAIN_ROUTES)}.")
    request = request_info(address, headers, call.caller)
    request = replace(request, dry=True, translated=call.services.dispatch.translates)
    trace = Trace(path=address.path, user=call.caller.user)
    turn = call.services.preparer.prepare(address.dialect, dumps(given.body), request, trace)
    told = asdict(trace) | {"tokens_added": trace.tokens_added, "project_id": ""}
    del told["passages"]  # The preface has the same text.
    content = b'{"trace":%s,"body":%s}' % (dumps(told), turn.take_body())
    return Response(content, media_type="application/json")


class HookedTurn(msgspec.Struct):
    workflow: str
    told: dict[str, dict[str, str]]
    work: list[Work]
    paths: list[str]
    prompt: str = ""
    for_write: bool = False


def take_turn(call: Call) -> dict[str, Any]:
    """For hooks: the notes and the director context that a conversation has not been told."""
    services, workspace = call.services, call.workspace
    given = call.parsed(HookedTurn, "That does not describe a turn")
    workflow, state = check_workflow_name(given.workflow), State(given.told)
    place = Place(call.actor, services.agents.general, workspace, workflow, Trace())
    references = [Reference(path_in(workspace, path)) for path in given.paths]
    work = tuple(each._replace(path=path_in(workspace, each.path)) for each in given.work)
    turn = NewTurn(references, given.prompt.strip, for_write=given.for_write, work=work)
    advice, told = Advice(), {}
    director = DirectorFeature(place, state, services.workflows)
    for feature in (director, NotesFeature(place, state, services.notebooks, str)):
        advice.add(feature.on_turn(turn))
        told[feature.name] = feature.told
    advice.entries.first = not given.told
    return {"text": advice.text, "told": told, "notes": place.trace.notes_told}


routes = [
    Operation("GET", "/projects", list_projects),
    Operation("POST", "/projects/{project}/fetch", fetch),
    Operation("GET", "/projects/{project}/briefs", briefs),
    Operation("GET", "/projects/{project}/check", check),
    Operation("POST", "/projects/{project}/turns", take_turn, body=HookedTurn),
    Operation("POST", "/preview", preview, body=Preview, limited_as_model_request=True),
]
