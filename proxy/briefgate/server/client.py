"""The client's end of a relayed request, over plain ASGI."""

import asyncio
import types
from collections.abc import AsyncIterator, Generator
from contextlib import asynccontextmanager
from typing import Any

from starlette.types import Receive, Send

from briefgate.core.errors import BriefgateError, Refusal
from briefgate.core.trace import Trace
from briefgate.upstream.base import Headers
from briefgate.wire import Dialect
from briefgate.wire.codec import dumps

CLIENT_LEFT = 499

_SENT = object()


class AsgiClient:
    """Writes wait while the client is slow, which in turn stops us reading from the provider."""

    def __init__(self, send: Send, trace: Trace, *, can_push: bool = False) -> None:
        self.started = self.ended = False
        self.can_push = can_push
        """`send` may be called outside a task, and no chunk is waiting for the client."""
        self._send, self._trace = send, trace
        self._pushing: asyncio.Future[None] | None = None

    async def respond(self, status: int, headers: Headers, body: bytes) -> None:
        await self.start(status, headers, length=b"%d" % len(body))
        await self.end(body)

    async def refuse(self, error: BriefgateError, dialect: Dialect) -> None:
        headers = [(b"content-type", b"application/json")]
        if isinstance(error, Refusal) and error.retry_after is not None:
            headers.append((b"retry-after", b"%d" % error.retry_after))
        await self.respond(error.status, headers, dumps(dialect.error(error.status, str(error))))

    async def start(self, status: int, headers: Headers, length: bytes = b"") -> None:
        headers = [(name, value) for name, value in headers if name != b"content-length"]
        headers += [(b"content-length", length)] if length else []
        headers.append((b"x-briefgate-trace", self._trace.id.encode()))
        if self._trace.warnings:
            headers.append((b"x-briefgate-warnings", b"%d" % len(self._trace.warnings)))
        self.started, self._trace.status = True, status
        await self._send({"type": "http.response.start", "status": status, "headers": headers})

    def push(self, chunk: bytes) -> None:
        """Write at once. If the client is slow, a task finishes this, and `can_push` is off."""
        message = {"type": "http.response.body", "body": chunk, "more_body": True}
        sending = self._send(message).__await__()
        if (waits_for := next(sending, _SENT)) is not _SENT:
            self.can_push = False
            self._pushing = asyncio.create_task(self._finish_push(sending, waits_for))

    async def _finish_push(self, sending: Generator[Any, None, None], waits_for: object) -> None:
        await _resumed(sending, waits_for)
        self.can_push, self._pushing = True, None

    async def write(self, chunk: bytes) -> None:
        if self._pushing:
            await asyncio.shield(self._pushing)
        await self._send({"type": "http.response.body", "body": chunk, "more_body": True})

    async def end(self, chunk: bytes = b"") -> None:
        if self._pushing:
            await asyncio.shield(self._pushing)
        self.ended = True
        await self._send({"type": "http.response.body", "body": chunk})

    @asynccontextmanager
    async def while_connected(self, receive: Receive) -> AsyncIterator[None]:
        """Abandon the block if the client leaves. The request's body must have been read."""

        async def watch() -> None:
            while (await receive())["type"] != "http.disconnect":
                pass
            if not self.ended:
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
            self._trace.status = self._trace.status if self._trace.complete else CLIENT_LEFT


@types.coroutine
def _resumed(begun: Generator[Any, None, None], waits_for: object) -> Generator[Any, None, None]:
    """The rest of an awaitable that was run as far as its first wait."""
    yield waits_for
    yield from begun
