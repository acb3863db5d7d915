"""Send a turn and relay its reply, asking the model again whenever we answered a call ourselves."""

import asyncio
from collections.abc import Awaitable, Callable
from contextlib import suppress
from typing import Protocol

from briefgate.core.errors import Refusal
from briefgate.core.values import Usage
from briefgate.governor.sieve import OWN_FAILURE, Sieve
from briefgate.governor.turn import Turn
from briefgate.upstream.base import Headers, Reply, header, read_all
from briefgate.wire.codec import dumps, try_loads

MOST_ROUNDS = 4
KEEP_ALIVE_SECONDS = 5.0

Send = Callable[[bytes], Awaitable[Reply]]


class Client(Protocol):
    can_push: bool

    def push(self, chunk: bytes) -> None: ...

    async def respond(self, status: int, headers: Headers, body: bytes) -> None: ...

    async def start(self, status: int, headers: Headers) -> None: ...

    async def write(self, chunk: bytes) -> None: ...

    async def end(self) -> None: ...


class Rounds:
    def __init__(self, turn: Turn, send: Send, client: Client) -> None:
        self._turn, self._send, self._client = turn, send, client
        self._writer = turn.dialect.writer(turn.own_tools, turn.options.continues)
        self._streaming = self._lively = False
        self._sieve: Sieve | None = None
        self._keep_alive: asyncio.Task[None] | None = None

    async def run(self) -> None:
        """Raises `Refusal` if the provider fails before the client has had any of the reply."""
        try:
            body: bytes | None = self._turn.take_body()
            while body is not None:
                sending, body = self._send(body), None
                body = await self._round(await sending)
        except Refusal as error:
            if not self._streaming:
                raise
            await self._fail(
                error.status, dumps(self._turn.dialect.error(error.status, str(error)))
            )
        finally:
            if self._keep_alive:
                self._keep_alive.cancel()
            self._turn.close()
            trace, rounds = self._turn.trace, self._writer.rounds
            trace.hidden_rounds = max(0, len(rounds) - 1)
            trace.usage = sum((reader.usage for reader in rounds), Usage())
        if self._streaming:
            await self._client.end()

    async def _round(self, reply: Reply) -> bytes | None:
        """Relay one reply. Returns the next request, if there is to be one."""
        try:
            kind = header(reply.headers, b"content-type").lower()
            is_document = b"json" in kind or (self._streaming and b"html" in kind)
            is_stream = b"event-stream" in kind or (self._turn.stream and not is_document)
            if reply.status == 200 and is_stream and (self._streaming or not self._writer.rounds):
                return await self._relay_stream(reply)
            if not self._streaming:
                return await self._relay_whole(reply)
            await self._fail(reply.status, await read_all(reply))
            return None
        finally:
            await reply.close()

    async def _relay_whole(self, reply: Reply) -> bytes | None:
        body = await read_all(reply)
        if reply.status == 200 and isinstance(data := try_loads(body), dict):
            sieve = Sieve(self._turn, self._writer)
            sieve.feed_whole(data)
            if (following := await self._conclude(sieve)) is not None:
                return following
            with self._turn.trace.shield("the reply was left as it is"):
                if self._writer.rewrites_whole and sieve.reader.recognised and not sieve.broken:
                    body = dumps(self._writer.whole())
        elif reply.status != 200 and self._turn.is_recorded:
            await asyncio.to_thread(self._turn.refused)
        await self._client.respond(reply.status, reply.headers, body)
        return None

    async def _relay_stream(self, reply: Reply) -> bytes | None:
        if not self._streaming:
            self._streaming = True
            await self._client.start(reply.status, reply.headers)
        sieve = self._sieve = Sieve(self._turn, self._writer)
        reader, broke = sieve.reader, None

        def tap(chunk: bytes) -> bool:
            if not (self._client.can_push and sieve.waves_through(chunk)):
                return False
            self._lively = True
            self._client.push(chunk)
            return True

        try:
            while not reader.ended and (chunk := await reply.read(tap)):
                if sieve.waves_through(chunk):
                    self._lively = True
                    await self._client.write(chunk)
                    continue
                await self._write(await sieve.feed(chunk))
                if not self._keep_alive and sieve.is_withholding and not reader.ended:
                    self._start_keep_alive()
            if not reader.ended:
                await self._write(await sieve.feed_end())
        except Refusal as error:
            broke = error
        following = await self._conclude(sieve)
        self._writer.continuing = following is not None
        await self._write(await sieve.release())
        if following is not None:
            self._start_keep_alive()
        elif reader.ended:
            self._turn.trace.complete = True
            await self._relay_rest(reply, sieve)
        elif self._writer.spliced or not reader.failed:
            if broke:
                raise broke
            is_ours = self._writer.spliced or reader.recognised or not reader.spoke
            if is_ours and not (reader.complete or sieve.broken):
                raise Refusal(502, "The provider's stream ended before its reply did.")
        return following

    async def _relay_rest(self, reply: Reply, sieve: Sieve) -> None:
        """Whatever follows the last event. The reply is whole, so a failure now is none."""
        with suppress(Refusal):
            while chunk := await reply.read():
                await self._write(await sieve.feed(chunk))
        await self._write(await sieve.feed_end())

    async def _conclude(self, sieve: Sieve) -> bytes | None:
        """Answer the calls that we kept, and record the reply or build the next request."""
        turn, reader, writer = self._turn, sieve.reader, self._writer
        with turn.trace.shield("ending the reply"):
            await sieve.settle()
            if not reader.complete or reader.failed or sieve.broken or not reader.recognised:
                return None
            if hidden := sieve.hidden_calls:
                await asyncio.to_thread(turn.answer, hidden)
            if writer.calls_vanished and not reader.cut_short and len(writer.rounds) < MOST_ROUNDS:
                last = len(writer.rounds) == MOST_ROUNDS - 1
                return await asyncio.to_thread(turn.next_request, writer, last=last)
            if turn.is_recorded:
                await asyncio.to_thread(turn.finish, writer)
            return None
        if sieve.hidden_calls:
            raise Refusal(500, OWN_FAILURE)  # or the agent would stop as if its work were done
        return None

    async def _fail(self, status: int, body: bytes) -> None:
        self._turn.trace.status = status if status >= 400 else 502
        await self._write(self._writer.fail_with(status, body))

    async def _write(self, chunk: bytes) -> None:
        if chunk:
            self._lively = True
            await self._client.write(chunk)

    def _start_keep_alive(self) -> None:
        async def tick() -> None:
            while True:
                self._lively = False
                await asyncio.sleep(KEEP_ALIVE_SECONDS)
                if self._sieve and not self._lively:
                    self._sieve.catch_up()  # a keep-alive may be numbered after those events
                    await self._client.write(self._writer.keep_alive())

        self._keep_alive = self._keep_alive or asyncio.create_task(tick())
