"""What the API's routes share: the caller, the query, the body and the form of a reply."""

import inspect
import json
from collections.abc import AsyncIterator, Awaitable, Callable, Iterable
from contextlib import closing
from dataclasses import dataclass
from functools import cache, cached_property
from typing import Annotated, Any, TypeVar, cast
from urllib.parse import unquote

import msgspec
from starlette.concurrency import run_in_threadpool
from starlette.requests import Request
from starlette.responses import Response, StreamingResponse
from starlette.routing import Route

from briefgate.config.documents import naming_the_field
from briefgate.core.errors import InvalidInput, Refusal
from briefgate.core.lru import read_afresh
from briefgate.core.queues import in_turn
from briefgate.core.text import storable
from briefgate.core.values import DEFAULT, Actor, check_workflow_name
from briefgate.gateway.keyring import Caller
from briefgate.relay.body import Room, read_body
from briefgate.services import Services
from briefgate.workspace.projects import Origin, Project, Workspace

T = TypeVar("T")
Endpoint = Callable[[Request], Awaitable[Response]]

WORKFLOW = "/projects/{project}/workflows/{workflow}"

_MAX_BODY = 4 << 20


class Checkout(msgspec.Struct):
    ref: Annotated[str, msgspec.Meta(description="The branch to read, in a git project.")] = ""
    root: Annotated[str, msgspec.Meta(description="The root of the caller's checkout.")] = ""
    cwd: Annotated[str, msgspec.Meta(description="Where a relative `path` starts.")] = ""


@dataclass
class Call:
    """One API request. Reading `project` checks that the caller may use it."""

    request: Request
    body: bytes = b""

    @property
    def services(self) -> Services:
        services: Services = self.request.app.state.services
        return services

    @property
    def caller(self) -> Caller:
        caller: Caller = self.request.scope["caller"]
        return caller

    @cached_property
    def project(self) -> Project:
        name = self.request.path_params["project"]
        self.caller.require_project(name)
        return self.services.projects.named(name)

    @cached_property
    def workspace(self) -> Workspace:
        given = self.query(Checkout)
        origin = Origin(root=given.root, cwd=given.cwd, ref=given.ref or self.actor.branch)
        return self.services.workspace(self.project, origin)

    @property
    def project_asked(self) -> str:
        """The name in the path or the query, which is not checked. It is empty for all projects."""
        given = self.request.path_params.get("project") or self.request.query_params.get("project")
        return storable(given or "").strip()

    @property
    def workflow(self) -> str:
        return check_workflow_name(self.request.path_params.get("workflow", DEFAULT))

    @property
    def actor(self) -> Actor:
        headers = self.request.headers
        return Actor(
            user=self.caller.user,
            branch=unquote(headers.get("x-briefgate-ref", "")),
            component=unquote(headers.get("x-briefgate-component", "")),
        )

    def json(self) -> Any:
        def refuse(constant: str) -> None:
            raise ValueError(f"{constant} is not a JSON value")

        try:
            return json.loads(self.body, parse_constant=refuse)
        except (ValueError, RecursionError) as error:
            raise Refusal(400, f"The body is not valid JSON: {error}") from None

    def parsed(self, shape: type[T], complaint: str) -> T:
        try:
            return msgspec.convert(self.json(), shape)
        except (msgspec.ValidationError, UnicodeError) as error:
            raise InvalidInput(f"{complaint}: {error}") from None

    def query(self, shape: type[T]) -> T:
        """Parse the query. An empty value counts as absent, unless its type is `str | None`."""
        given = self.request.query_params
        values: dict[str, object] = {}
        for name, schema in parameters(cast(type, shape)).items():
            value = given.get(name)
            if value and "enum" in schema and value not in schema["enum"]:
                raise InvalidInput(f"`{name}` is wrong. Use one of: {', '.join(schema['enum'])}.")
            if schema.get("type") == "array":
                values[name] = given.getlist(name)
            elif value or {"type": "string"} in schema.get("anyOf", ()):
                values[name] = value
        try:
            return msgspec.convert(values, shape, strict=False)
        except msgspec.ValidationError as error:
            raise InvalidInput(naming_the_field(error)) from None

    def audit(self, action: str, detail: str = "") -> None:
        """Log a change that was just made to this project's context."""
        self.services.gateway.audit(self.caller, action, self.project.name, detail)


@cache
def parameters(shape: type) -> dict[str, Any]:
    """Return the JSON Schema of each parameter of a query, by name."""
    return dict(msgspec.json.schema(shape)["$defs"][shape.__name__]["properties"])


def about(description: str, **limits: Any) -> msgspec.Meta:
    return msgspec.Meta(description=description, **limits)


def one_of(choices: Iterable[str]) -> msgspec.Meta:
    return msgspec.Meta(extra_json_schema={"enum": [str(choice) for choice in choices]})


@dataclass(eq=False)
class Operation:
    """One route of the API, with what the OpenAPI document says of it.

    The handler's keyword-only parameters both parse and document the query. So do the fields of
    any other parameter that follows the call.
    """

    method: str
    path: str
    handler: Callable[..., Any]
    headers: tuple[str, ...] = ()
    body: Any = None
    reply: Any = None
    """The shape of a JSON reply, or the media type of any other."""
    status: int = 200
    name: str | None = None
    limited_as_model_request: bool = False

    @cached_property
    def queries(self) -> list[type[Any]]:
        _, *given = inspect.signature(self.handler).parameters.values()
        keywords = [(x.name, x.annotation, x.default) for x in given if x.kind is x.KEYWORD_ONLY]
        structs = [x.annotation for x in given if x.kind is not x.KEYWORD_ONLY]
        return [*structs, msgspec.defstruct("Keywords", keywords, rename={"from_": "from"})]

    @cached_property
    def route(self) -> Route:
        def handle(call: Call) -> Any:
            *structs, keywords = map(call.query, self.queries)
            return self.handler(call, *structs, **msgspec.structs.asdict(keywords))

        run = endpoint(handle, limited_as_model_request=self.limited_as_model_request)
        return Route(self.path, run, methods=[self.method], name=self.name)


def endpoint(handler: Callable[[Call], Any], *, limited_as_model_request: bool = False) -> Endpoint:
    """Run a handler in a thread, and send what it returns as JSON unless it is a Response."""

    async def run(request: Request) -> Response:
        call = Call(request)
        services = call.services
        limit = services.settings.limits.max_body if limited_as_model_request else _MAX_BODY
        with closing(Room(services.body_memory)) as room:
            call.body = (await read_body(request.receive, request.headers, limit, room)).content
            if request.method not in ("GET", "HEAD") and "workflow" in request.path_params:
                read_afresh()
                result = await in_turn(request.path_params["project"], lambda: handler(call))
            else:
                result = await run_in_threadpool(handler, call)
        if isinstance(result, Response):
            return result
        return json_response(result)

    return run


def json_response(value: Any, status: int = 200, headers: dict[str, str] | None = None) -> Response:
    # The JSON is ASCII, so that half a surrogate pair in a user's text cannot fail it.
    return Response(json.dumps(value), status, headers, "application/json")


def event_stream(events: AsyncIterator[str]) -> Response:
    headers = {"cache-control": "no-store", "x-accel-buffering": "no"}
    return StreamingResponse(events, 200, headers, "text/event-stream")
