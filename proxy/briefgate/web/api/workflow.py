"""A workflow's director context: its five documents, their history, and the assembled text."""

import asyncio
import json
import re
import time
from collections.abc import AsyncIterator, Callable, Container, Iterator
from contextlib import nullcontext, suppress
from functools import partial
from typing import Annotated, Any

import msgspec
from starlette.concurrency import run_in_threadpool
from starlette.responses import Response

from briefgate.core.errors import InvalidInput, Unavailable
from briefgate.features.director import edits, shapes
from briefgate.features.director.reading import Reading, Viewer
from briefgate.features.director.shapes import Kind
from briefgate.features.director.workflow import Workflow
from briefgate.features.notes.anchors.codebase import Codebase
from briefgate.features.notes.delivery.candidates import Recipient
from briefgate.governor.entries import assemble
from briefgate.web.api.handling import WORKFLOW, Call, Operation, about, event_stream, json_response
from briefgate.workspace.projects import Origin

_STALE = {"x-briefgate-warning": "the database failed; this is the last known state"}
_TEXT = "text/plain"
_KEEP_ALIVE_SECONDS = 15
_POLL_SECONDS = 0.2
# This is not an event, but it tells a client that has seen none yet where to resume.
_BOOKMARK = "id: {}\n\n"

Number = Annotated[int, about("A version. 0 is the empty document.", ge=0, lt=10**18)] | None
Range = Annotated[str | None, about("all, recent (the last ten), a position, or a-b.")]
NodeType = Annotated[str | None, about("Only nodes of this type.")]
PhaseName = Annotated[str | None, about("The phase_name, if several phases have this task.")]


class Version(msgspec.Struct):
    version: int
    date: str
    author: str
    reason: str


class Stored(msgspec.Struct):
    workflow_id: str
    created_at: str
    updated_at: str


class CurrentPlan(Stored):
    plan_version: int
    plan_data: shapes.Plan


class CurrentDescription(Stored):
    description_version: int
    description_data: shapes.Description


class CurrentBrowser(shapes.Browser, kw_only=True):
    workflow_id: str
    updated_at: str


_REPLIES: dict[Kind, Any] = shapes.SHAPES | {
    Kind.PLAN: CurrentPlan,
    Kind.DESCRIPTION: CurrentDescription,
    Kind.BROWSER: CurrentBrowser,
}


def list_workflows(call: Call) -> list[str]:
    """The names of a project's workflows."""
    return call.services.workflows.names(call.project)


def get_workflow(call: Call) -> dict[str, Any]:
    """The version of each document, and what is wrong with the spec files."""
    reading = _read(call)
    return {
        "workflow_id": reading.workflow,
        "versions": {kind: reading.version(kind) for kind in Kind},
        "problems": [*reading.problems, *filter(None, [reading.warning])],
    }


def get_document(call: Call) -> Response:
    """The document, or null if there is none."""
    kind, reading = _kind(call), _read(call)
    return _tagged(reading.structure(kind), reading, kind)


def get_version(call: Call, *, version: Number = None) -> Response:
    """The document, or an earlier version of it, or null if there is none."""
    if version is None:
        return get_document(call)
    kind = _kind(call)
    reading = _workflow(call).as_of(kind, version)
    return _tagged(reading.structure(kind), reading, kind)


def get_nodes(call: Call, *, range: Range = None, type: NodeType = None) -> Response:
    """The nodes, or null if there are none."""
    reading = _read(call)
    return _tagged(reading.nodes(range, type), reading, Kind.NODES)


def put_document(call: Call) -> Response:
    """Replace the document. Only an admin key may change the description."""
    return _change(call, _kind(call), lambda data, _: data)


def delete_document(call: Call) -> Response:
    """Clear the document. Its history is kept."""
    return _change(call, _kind(call), None)


def get_history(call: Call) -> list[dict[str, Any]]:
    """Every version's number, date, author and reason, newest first."""
    return _workflow(call).history(_kind(call))


def get_diff(call: Call, *, from_: Number = None, to: Number = None) -> Response:
    """A unified diff between two versions; by default, the latest change."""
    kind, new = _kind(call), to
    if new is None:
        new = _read(call).version(kind)
    old = max(new - 1, 0) if from_ is None else from_
    return _text(_workflow(call).diff(kind, old, new))


def change_task(call: Call, *, phase: PhaseName = None) -> Response:
    """Change the given fields of one task. A null removes its field."""
    task = call.request.path_params["task"]
    return _change(call, Kind.PLAN, partial(edits.patch_task, task, phase))


def get_node(call: Call) -> Response:
    """One node, by position or alias, with its whole result."""
    reading = _read(call)
    node = edits.find_node(reading.data(Kind.NODES), call.request.path_params["node"])
    return _tagged(node, reading, Kind.NODES)


def change_node(call: Call) -> Response:
    """Change the given fields of one node. A null removes its field."""
    return _change(call, Kind.NODES, partial(edits.patch_node, call.request.path_params["node"]))


def change_variable(call: Call) -> Response:
    """Set one variable. A null removes it."""
    name = call.request.path_params["name"]
    return _change(call, Kind.VARIABLES, partial(edits.patch_variable, name))


def get_context(call: Call) -> Response:
    """The director context and the notes, as a new conversation is given them."""
    degraded = _read(call).warning  # Reading also takes in a spec file that was just saved.
    entries = list(_workflow(call).view(call.actor).entries)
    if call.project.settings.notes.enabled:
        notebook = call.services.notebooks.get(call.project, call.workflow, call.caller.user)
        with suppress(Unavailable) if degraded else nullcontext():
            code = Codebase(call.project.workspace(Origin(ref=call.actor.branch)))
            entries += notebook.deliver(Recipient(call.actor, code=code)).entries
    return _text(assemble(entries), stale=bool(degraded))


def call_function(call: Call, *, range: Range = None, type: NodeType = None) -> Response:
    """What one of the four director functions answers a model."""
    workflow, name = _workflow(call), call.request.path_params["function"]
    reading = workflow.read(Viewer.of(call.actor), fresh=True)
    return _text(workflow.call(name, {"range": range, "type": type}, reading))


def _workflow(call: Call) -> Workflow:
    return call.services.workflows.get(call.project, call.workflow)


def _read(call: Call) -> Reading:
    reader = Viewer(call.caller.user, call.caller.admin, call.actor.component or None)
    return _workflow(call).read(reader, fresh=True)


def _kind(call: Call) -> Kind:
    return Kind(call.request.scope["route"].name)


def _change(call: Call, kind: Kind, edit_with: Callable[[Any, Any], Any] | None) -> Response:
    """`edit_with` is given the body's `data` and the current document."""
    workflow = _workflow(call)
    if kind is Kind.DESCRIPTION:
        call.caller.require_admin("change the description")
    body = call.json() if edit_with or call.body else {}
    if not isinstance(body, dict) or (edit_with and "data" not in body):
        raise InvalidInput('`data` is missing. Send {"data": ..., "reason": "..."}.')
    reason = "" if body.get("reason") is None else body["reason"]
    edit = partial(edit_with, body["data"]) if edit_with else None
    reading = workflow.change(kind, edit, call.caller.user, reason, based_on=_based_on(call))
    call.audit(f"{kind}.change", f"{workflow.name}, version {reading.version(kind)}: {reason}")
    return _tagged(reading.structure(kind), reading, kind)


def _based_on(call: Call) -> Container[int] | None:
    """Return the versions that If-Match accepts. A proxy that compresses makes our tags weak."""
    headers = call.request.headers
    if "if-match" not in headers:
        return {0} if headers.get("if-none-match") == "*" else None
    if headers["if-match"] == "*":
        return range(1, 1 << 62)
    tags = ",".join(headers.getlist("if-match")).split(",")
    matches = (re.fullmatch(r'(?:W/)?"?([0-9]{1,18})"?', tag.strip()) for tag in tags)
    return {int(match[1]) for match in matches if match}


def _tagged(value: Any, reading: Reading, kind: Kind) -> Response:
    # Captured lists and tabs change the body without changing the tag, so it must not be cached.
    headers = {"etag": f'"{reading.version(kind)}"', "cache-control": "no-store"}
    if reading.warning:
        headers |= _STALE
    return json_response(value, headers=headers)


def _text(text: str, *, stale: bool = False) -> Response:
    headers = {"x-content-type-options": "nosniff"}
    if stale:
        headers |= _STALE
    return Response(text.encode(errors="replace"), headers=headers, media_type=_TEXT)


def _changing(
    method: str, path: str, handler: Callable[..., Response], kind: Kind, name: str, data: Any
) -> Operation:
    body = msgspec.defstruct(f"{name}Change", [("data", data), ("reason", str, "")])
    path = WORKFLOW + path
    return Operation(method, path, handler, ("If-Match",), body, _REPLIES[kind], name=kind)


def _document_routes(kind: Kind) -> Iterator[Operation]:
    path = f"{WORKFLOW}/{kind}"
    get: Callable[..., Response] = get_document
    if kind is Kind.NODES:
        get = get_nodes
    elif kind in shapes.VERSIONED:
        get = get_version
        yield Operation("GET", f"{path}/history", get_history, reply=list[Version], name=kind)
        yield Operation("GET", f"{path}/diff", get_diff, reply=_TEXT, name=kind)
    yield Operation("GET", path, get, reply=_REPLIES[kind] | None, name=kind)
    yield _changing("PUT", f"/{kind}", put_document, kind, kind.title(), shapes.SHAPES[kind])
    yield Operation("DELETE", path, delete_document, ("If-Match",), reply=type(None), name=kind)


def follow(call: Call) -> Response:
    """Changes as server-sent events. Last-Event-ID resumes after that event."""
    workflow = _workflow(call)
    given = call.request.headers.get("last-event-id")
    if given and not re.fullmatch(r"[0-9]{1,18}", given):
        raise InvalidInput("`Last-Event-ID` is wrong. Expected the id of an event of this stream.")
    # The start is fixed before the headers leave, so a client that has them misses no change.
    last = int(given) if given else workflow.newest_event()
    return event_stream(_events(call, workflow, last))


async def _events(call: Call, workflow: Workflow, last: int) -> AsyncIterator[str]:
    services, reader = call.services, Viewer(call.caller.user, call.caller.admin)
    quiet_since = time.monotonic()
    yield ": following\n\n"
    while not services.stopping.is_set() and services.gateway.still_admits(call.caller):
        with suppress(Unavailable):
            for event in await run_in_threadpool(workflow.events_after, last):
                last = event.id
                if reader.may_know(event.private_to):
                    yield f"id: {last}\nevent: {event.kind}\ndata: {json.dumps(event.data)}\n\n"
                    quiet_since = time.monotonic()
        if time.monotonic() - quiet_since > _KEEP_ALIVE_SECONDS:
            yield _BOOKMARK.format(last)
            quiet_since = time.monotonic()
        await asyncio.sleep(_POLL_SECONDS)
    yield _BOOKMARK.format(last)


routes = [
    Operation("GET", "/projects/{project}/workflows", list_workflows),
    Operation("GET", WORKFLOW, get_workflow),
    *(route for kind in Kind for route in _document_routes(kind)),
    _changing("PATCH", "/plan/tasks/{task:path}", change_task, Kind.PLAN, "Task", shapes.Task),
    _changing("PATCH", "/nodes/{node:path}", change_node, Kind.NODES, "Node", shapes.Node),
    _changing("PATCH", "/variables/{name:path}", change_variable, Kind.VARIABLES, "Variable", Any),
    Operation("GET", WORKFLOW + "/nodes/{node:path}", get_node, reply=shapes.Node),
    Operation("GET", WORKFLOW + "/context", get_context, reply=_TEXT),
    Operation("GET", WORKFLOW + "/functions/{function}", call_function, reply=_TEXT),
    Operation("GET", WORKFLOW + "/events", follow, ("Last-Event-ID",), reply="text/event-stream"),
]
