"""The OpenAPI document, which is made from the same operations as the routes."""

import inspect
import re
from importlib.metadata import version
from typing import Any, get_origin

import msgspec

from briefgate.web.api import notes, projects, records, workflow
from briefgate.web.api.handling import WORKFLOW, Call, Checkout, Operation, parameters

_REFERENCE = "#/components/schemas/{name}"
_TEXT = {"type": "string"}
_IN_A_CHECKOUT = (f"{WORKFLOW}/notes", "/projects/{project}/briefs", "/projects/{project}/check")
_MEANINGS = {
    "task": "A task_id.",
    "node": "A position or an alias.",
    "function": "get_current_plan, get_workflow_description, get_workflow_nodes or "
    "get_browser_state.",
    "If-Match": "The ETag that was read. If the document has changed since, the answer is 412.",
    "Last-Event-ID": "Resume after this event.",
}
_CAUSE = msgspec.defstruct("Cause", [("message", str)])
_ERROR = msgspec.defstruct("Error", [("error", _CAUSE)])


def get_openapi(call: Call) -> dict[str, Any]:
    """This document."""
    schemas: dict[str, Any] = {}
    paths: dict[str, dict[str, Any]] = {}
    for operation in OPERATIONS:
        methods = paths.setdefault(operation.route.path_format, {})
        methods[operation.method.lower()] = _describe(operation, schemas)
    return {
        "openapi": "3.1.0",
        "info": {"title": "briefgate", "version": version("briefgate")},
        "servers": [{"url": "/briefgate/api"}],
        "security": [{}, {"key": []}],
        "paths": paths,
        "components": {
            "schemas": schemas,
            "securitySchemes": {"key": {"type": "http", "scheme": "bearer"}},
        },
    }


def _describe(operation: Operation, schemas: dict[str, Any]) -> dict[str, Any]:
    reply = operation.reply
    if reply is None:
        returned = inspect.signature(operation.handler).return_annotation
        reply = list if get_origin(returned) is list else dict
    words = re.findall(r"\w+", operation.route.path_format.removeprefix(WORKFLOW) or "workflow")
    refusal = {"description": "Refused, with the cause.", "content": _content(schemas, _ERROR)}
    done = {"description": "Done.", "content": _content(schemas, reply)}
    found = [(name, "path", _TEXT) for name in operation.route.param_convertors]
    in_checkout = [Checkout] if operation.path.startswith(_IN_A_CHECKOUT) else []
    for query in (*in_checkout, *operation.queries):
        found += [(name, "query", schema) for name, schema in parameters(query).items()]
    if operation.path.startswith(WORKFLOW):
        found += [("X-Briefgate-Ref", "header", _TEXT), ("X-Briefgate-Component", "header", _TEXT)]
    found += [(name, "header", _TEXT) for name in operation.headers]
    inputs = [
        {"name": name, "in": place, "required": place == "path", "schema": schema}
        | {"description": schema.get("description", _MEANINGS.get(name, ""))}
        for name, place, schema in found
    ]
    described = {
        "operationId": "_".join([operation.method.lower(), *words]),
        "summary": (inspect.getdoc(operation.handler) or "").partition("\n")[0],
        "parameters": inputs,
        "responses": {str(operation.status): done, "default": refusal},
    }
    if operation.body:
        described["requestBody"] = {"content": _content(schemas, operation.body)}
    return described


def _content(schemas: dict[str, Any], shape: Any) -> dict[str, Any]:
    """Describe a body of this shape or media type, and add the types that it names to `schemas`."""
    if isinstance(shape, str):
        return {shape: {"schema": _TEXT}}
    (schema,), named = msgspec.json.schema_components([shape], ref_template=_REFERENCE)
    schemas.update(named)
    return {"application/json": {"schema": schema}}


OPERATIONS = [*workflow.routes, *notes.routes, *projects.routes, *records.routes]
OPERATIONS.append(Operation("GET", "/openapi.json", get_openapi))
