"""The client's end of a request: what it says outside its body, and our reply over plain ASGI."""

import asyncio
import base64
import re
from collections.abc import AsyncIterator, Awaitable, Mapping
from contextlib import asynccontextmanager
from dataclasses import dataclass
from urllib.parse import quote, unquote

from starlette.types import Receive, Scope, Send

from briefgate.core.errors import BriefgateError, InvalidInput, Refusal
from briefgate.core.text import one_line, storable
from briefgate.core.trace import CLIENT_LEFT, Trace
from briefgate.core.values import RequestInfo, check_workflow_name
from briefgate.gateway.keyring import Caller
from briefgate.relay.upstream.base import Headers
from briefgate.wire import MAIN_ROUTES, SIDE_ROUTES, Dialect
from briefgate.wire.codec import as_dict, as_str, dumps, try_loads
from briefgate.wire.providers import CHAT, Provider, dialect_for, provider_for

_PREFIXES = re.compile(r"(?:/c/([\w-]+)(?=/))?(?:/p/([^/]+)(?=/))?(?:/w/([^/]+)(?=/))?(.*)", re.S)
_SWITCH = {"on": True, "off": False}
_PACKED = ("root", "ref", "cwd", "component", "run", "notices")


@dataclass(frozen=True, slots=True)
class Address:
    path: str
    """The path as the provider knows it, still percent-encoded."""
    provider: Provider
    dialect: Dialect | None
    """It is None on a route that takes no history."""
    said: Mapping[str, str]
    """What the client said of its project, its workflow and the fields of `_PACKED`."""

    @property
    def error_dialect(self) -> Dialect:
        """All clients can read OpenAI's errors, so those serve a provider without a dialect."""
        return self.dialect or next(iter(self.provider.dialects), CHAT)


def read_headers(scope: Scope) -> dict[str, str]:
    return {
        name.decode("latin-1"): value.decode(errors="replace") for name, value in scope["headers"]
    }


def read_address(method: str, target: str, headers: Mapping[str, str]) -> Address:
    """`target` is the path as it was sent."""
    packed, project, workflow, path = _PREFIXES.fullmatch(target).groups()  # type: ignore[union-attr]
    # Routes are compared decoded, or an encoded spelling of one would get past its guards.
    plain = unquote(path).rstrip("/")
    for route in (plain, f"/v1{plain}"):
        if route in MAIN_ROUTES or route in SIDE_ROUTES:
            path = plain = route
    said = _unpack(packed) if packed else {}
    for name in ("project", "workflow", *_PACKED):
        if value := headers.get(f"x-briefgate-{name}"):
            said[name] = unquote(value.strip())
    for name, value in (("project", project), ("workflow", workflow)):
        if value:
            said[name] = unquote(value)
    dialect = dialect_for(plain) if method == "POST" else None
    clean = {name: storable(value) for name, value in said.items()}
    return Address(path, provider_for(plain, headers), dialect, clean)


def target_of(scope: Scope) -> str:
    raw: str = (scope.get("raw_path") or quote(scope["path"]).encode()).decode("latin-1")
    return raw.partition("?")[0].removeprefix(scope.get("root_path", ""))


def request_info(address: Address, headers: Mapping[str, str], caller: Caller) -> RequestInfo:
    said = address.said
    project = said.get("project", "")
    if project:
        caller.require_project(project)
    try:
        workflow = check_workflow_name(said["workflow"]) if "workflow" in said else ""
    except InvalidInput as error:
        raise Refusal(400, str(error)) from None
    return RequestInfo(
        user=caller.user,
        headers=headers,
        allowed=caller.projects,
        project=project,
        workflow=workflow,
        component=one_line(said.get("component", "")),
        root=said.get("root", ""),
        ref=said.get("ref", ""),
        cwd=said.get("cwd", ""),
        off=headers.get("x-briefgate", "").strip().lower() == "off",
        notices=_SWITCH.get(said.get("notices", "").lower()),
        in_run=bool(said.get("run")),
        side=address.path in SIDE_ROUTES,
    )


def _unpack(token: str) -> dict[str, str]:
    """Read the prefix that `briefgate run` gives an agent which cannot send headers."""
    try:
        fields = as_dict(try_loads(base64.urlsafe_b64decode(token + "==")))
    except ValueError:
        return {}
    return {name: fields[name] for name in _PACKED if as_str(fields.get(name))}


class AsgiClient:
    """Writes wait while the client is slow, which in turn stops us reading from the provider."""

    def __init__(self, scope: Scope, send: Send, trace: Trace) -> None:
        self.started = False
        self.transport: asyncio.Transport | None = scope.get("state", {}).get("transport")
        """Only our own server gives it."""
        self._last_chunk: bytes | None = None
        self._send, self._trace = send, trace

    async def respond(self, status: int, headers: Headers, body: bytes) -> None:
        await self.start(status, headers, length=b"%d" % len(body))
        await self.end(body)

    async def refuse(self, error: BriefgateError, dialect: Dialect) -> None:
        headers = [(b"content-type", b"application/json")]
        if isinstance(error, Refusal) and error.retry_after is not None:
            headers.append((b"retry-after", b"%d" % error.retry_after))
        if error.status == 408:
            headers.append((b"connection", b"close"))
        await self.respond(error.status, headers, dumps(dialect.error(error.status, str(error))))

    async def start(self, status: int, headers: Headers, length: bytes = b"") -> None:
        headers = [(name, value) for name, value in headers if name != b"content-length"]
        if length:
            headers.append((b"content-length", length))
        headers.append((b"x-briefgate-trace", self._trace.id.encode()))
        if self._trace.warnings:
            headers.append((b"x-briefgate-warnings", b"%d" % len(self._trace.warnings)))
        self.started, self._trace.status = True, status
        await self._send({"type": "http.response.start", "status": status, "headers": headers})

    def write(self, chunk: bytes) -> Awaitable[None]:
        return self._send({"type": "http.response.body", "body": chunk, "more_body": True})

    async def end(self, chunk: bytes = b"") -> None:
        """The end waits for `flush`, so that a request is charged before the next can follow."""
        self._last_chunk = chunk

    async def flush(self) -> None:
        if self._last_chunk is not None:
            await self._send({"type": "http.response.body", "body": self._last_chunk})

    @asynccontextmanager
    async def while_connected(self, receive: Receive) -> AsyncIterator[None]:
        """Abandon the block if the client leaves. The request's body must have been read."""

        async def watch() -> None:
            while (await receive())["type"] != "http.disconnect":
                pass
            if self._last_chunk is None:
                deadline.reschedule(0)

        try:
            async with asyncio.timeout(None) as deadline:
                watcher = asyncio.create_task(watch())
                try:
                    yield
                finally:
                    watcher.cancel()
        except TimeoutError:
            if not deadline.expired():
                raise
            if not self._trace.complete:
                self._trace.status = CLIENT_LEFT
