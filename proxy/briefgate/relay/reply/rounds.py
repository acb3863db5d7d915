"""Send a turn and relay its reply, asking the model again whenever we answered a call ourselves.

The client gets one reply, however many rounds it took. Calls after a stopped one are held too. If
any call went to the client, there is no further round, and our answers join its results on the next
request. A round that a limit or a refusal cut short is the last.
"""

import asyncio
from collections.abc import Awaitable, Callable
from contextlib import suppress

from briefgate.core.errors import Refusal
from briefgate.relay.client import AsgiClient
from briefgate.relay.reply.events import MOST_ROUNDS, ReplyEvents
from briefgate.relay.reply.filter import OWN_FAILURE, ReplyFilter
from briefgate.relay.reply.retries import Retries, keep_for_repeat, kept_refusal
from briefgate.relay.reply.turn import Turn
from briefgate.relay.upstream.base import Headers, Reply, header
from briefgate.wire.codec import dumps, try_loads
from briefgate.wire.errors import describe_status
from briefgate.wire.notices import notice_text
from briefgate.wire.stream import ReplyReader

KEEP_ALIVE_SECONDS = 5.0
_HEAD_START_SECONDS = 0.002
"""The request leaves before its record is saved, or the two would share the interpreter."""
_ONLY_NOTES = "The model's report was saved. It said nothing else."
_GO_ON = "Your reply was empty, and the task is not finished. Go on with it, or say why you cannot."
_UNFINISHED = (
    "The model gave an empty reply after it was held back, so the task may be unfinished. "
    "Ask it to continue."
)
_ENDED_EARLY = "The provider's stream ended before its reply did."
_CONNECTION_FAILED = 502
"""This is retried. A 504 never is, because the provider has already had its full timeout."""

Send = Callable[[bytes], Awaitable[Reply]]


class _TryAgain(Exception):
    def __init__(self, seconds: float, why: str) -> None:
        super().__init__(why)
        self.seconds = seconds


class Rounds:
    def __init__(self, turn: Turn, send: Send, client: AsgiClient) -> None:
        self.readers: list[ReplyReader] = []
        """One for each request that was sent, also if it was refused."""
        self._turn, self._send, self._client = turn, send, client
        own_tools = turn.events.own_tools if turn.events else frozenset()
        self._writer = turn.dialect.writer(own_tools, turn.options.continues)
        self._filter: ReplyFilter | None = None
        """The filter of the newest round. It is None until the client's stream has started."""
        self._saving: asyncio.Task[None] | None = None
        self._retries: Retries | None = None
        """This is set while a hidden round could be sent again without the client noticing."""
        self._owes_work = False
        """We have held the model back, and it has not answered that yet."""
        self._wrote_recently = False
        self._keep_alive: asyncio.Task[None] | None = None

    async def run(self) -> None:
        """Raises `Refusal` if the provider fails before the client has had any of the reply."""
        turn = self._turn
        if turn.must_save:
            self._saving = asyncio.create_task(self._save())
        try:
            body: bytes | None = turn.take_body()
            refusal = kept_refusal(turn.trace)
            if refusal:
                turn.trace.skip(
                    "the whole request", "it repeats one whose hidden round was refused"
                )
                body = await self._round(refusal)
            while body is not None:
                # The body is let go while the reply streams.
                sending, body = self._send(body), None
                body = await self._attempt(sending)
        except Refusal as error:
            if not self._filter:
                raise
            await self._fail(error.status, dumps(turn.dialect.error(error.status, str(error))))
            turn.trace.failure = str(error)
        finally:
            if self._filter:
                self._filter.catch_up()  # An interrupted reply is charged for what it produced.
            if self._keep_alive:
                self._keep_alive.cancel()
                self._keep_alive = None  # its traceback would keep the whole turn in memory
            await self._saved()
            if turn.events:
                turn.events.sent.close()
            if turn.recorder and turn.recorder.record and not turn.recorder.is_stored:
                await asyncio.shield(asyncio.to_thread(turn.save))  # The reply broke off.
            turn.trace.hidden_rounds = max(0, len(self._writer.rounds) - 1)
        if self._filter:
            await self._client.end()

    async def _save(self) -> None:
        await asyncio.sleep(_HEAD_START_SECONDS)
        await asyncio.to_thread(self._turn.save)

    async def _saved(self) -> None:
        """What we added must be on record before the client sees any of the reply."""
        if self._saving:
            await asyncio.shield(self._saving)

    async def _attempt(self, sending: Awaitable[Reply]) -> bytes | None:
        """Returns the next request, if there is to be one."""
        self.readers.append(self._turn.dialect.reader())
        try:
            try:
                following = await self._round(await sending)
            except Refusal as error:
                if error.status == _CONNECTION_FAILED:
                    self._retry_if_allowed(str(error), _CONNECTION_FAILED, [])
                raise
        except _TryAgain as retry:
            self._turn.trace.skip("a hidden round that was then sent again", str(retry))
            await asyncio.sleep(retry.seconds)
            assert self._turn.events
            return await asyncio.to_thread(self._turn.events.sent.body)
        self._retries = Retries()
        return following

    def _retry_if_allowed(self, why: str, status: int, headers: Headers, body: bytes = b"") -> None:
        if self._retries is None:
            return
        seconds = self._retries.wait_after(status, headers, body)
        if seconds is not None:
            self._writer.discard(self.readers[-1])
            raise _TryAgain(seconds, why)

    async def _round(self, reply: Reply) -> bytes | None:
        try:
            await self._saved()
            if self._continues_stream(reply):
                return await self._relay_stream(reply)
            body = await reply.read_all()
            why = describe_status(reply.status, body)
            self._retry_if_allowed(why, reply.status, reply.headers, body)
            if not self._filter:
                return await self._relay_whole(reply, body)
            if self._turn.is_repeated_on_error and 400 <= reply.status < 500:
                keep_for_repeat(self._turn.trace, reply, body)
                body = dumps(self._turn.dialect.error(500, why))
            await self._fail(reply.status, body)
            return None
        finally:
            await reply.close()

    def _continues_stream(self, reply: Reply) -> bool:
        if reply.status != 200 or (self._writer.rounds and not self._filter):
            return False
        kind = header(reply.headers, b"content-type").lower()
        if b"event-stream" in kind:
            return True
        is_document = b"json" in kind or (bool(self._filter) and b"html" in kind)
        return self._turn.stream and not is_document

    async def _relay_whole(self, reply: Reply, body: bytes) -> bytes | None:
        turn = self._turn
        if reply.status != 200:
            if reply.status >= 300:
                turn.trace.failure = describe_status(reply.status, body)
            if turn.recorder:
                await asyncio.to_thread(turn.recorder.refused)
        elif isinstance(data := try_loads(body), dict):
            reply_filter = ReplyFilter(turn, self._writer)
            self.readers[-1], self._retries = reply_filter.reader, None
            reply_filter.feed_whole(data)
            following = await self._conclude(reply_filter)
            if following is not None:
                return following
            was_read = reply_filter.reader.recognised and not reply_filter.is_broken
            with turn.trace.shield("the reply was left as it is"):
                if was_read and self._writer.rewrites_whole:
                    body = dumps(self._writer.whole())
        await self._client.respond(reply.status, reply.headers, body)
        return None

    async def _relay_stream(self, reply: Reply) -> bytes | None:
        if not self._filter:
            await self._client.start(reply.status, reply.headers)
        reply_filter = self._filter = ReplyFilter(self._turn, self._writer)
        reader, broke = reply_filter.reader, None
        self.readers[-1] = reader
        try:
            await self._relay_events(reply, reply_filter)
        except Refusal as error:
            broke = error
        if not reply_filter.is_broken and _may_be_repeated(reader, broke):
            why = reader.error or str(broke or _ENDED_EARLY)
            self._retry_if_allowed(why, _CONNECTION_FAILED, [])
        self._retries = None
        following = await self._conclude(reply_filter)
        await self._write(await reply_filter.release())
        if following is not None:
            self._start_keep_alive()
        elif reader.ended:
            self._turn.trace.complete = True
            with suppress(Refusal):  # The reply is whole, so a failure now is none.
                while chunk := await reply.read():
                    await self._write(await reply_filter.feed(chunk))
            await self._write(await reply_filter.feed_end())
        elif self._writer.spliced or not reader.failed:
            if broke:
                raise broke
            is_ours = self._writer.spliced or reader.recognised or not reader.spoke
            if is_ours and not (reader.complete or reply_filter.is_broken):
                raise Refusal(502, _ENDED_EARLY)
        return following

    async def _relay_events(self, reply: Reply, reply_filter: ReplyFilter) -> None:
        """Relay up to the reply's last event, or the end of the stream."""
        splice = None
        if self._client.transport:
            splice = self._client.transport, reply_filter.pass_unparsed
        while not reply_filter.reader.ended:
            chunk = await reply.read(splice)
            if not chunk:
                await self._write(await reply_filter.feed_end())
                return
            if reply_filter.pass_unparsed(chunk):
                await self._write(chunk)
                continue
            await self._write(await reply_filter.feed(chunk))
            if reply_filter.is_withholding and not reply_filter.reader.ended:
                self._start_keep_alive()

    async def _conclude(self, reply_filter: ReplyFilter) -> bytes | None:
        """Answer the calls that we kept, and record the reply or build the next request."""
        turn, reader = self._turn, reply_filter.reader
        with turn.trace.shield("ending the reply"):
            await reply_filter.settle()
            if reader.failed:
                cause = reader.error or "it gave no cause."
                turn.trace.failure = f"The provider ended its reply with an error: {cause}"
            is_whole = reader.complete and reader.recognised and not reader.failed
            if reply_filter.is_broken or not is_whole:
                return None
            following, last_words = None, list[str]()
            if turn.events or turn.recorder:
                following, last_words = await asyncio.to_thread(self._end_round, reader)
            self._writer.continuing = following is not None
            self._add_notices(last_words)
            return following
        if reply_filter.hidden_calls:
            raise Refusal(500, OWN_FAILURE)  # or the agent would stop as if its work were done
        return None

    def _end_round(self, reader: ReplyReader) -> tuple[bytes | None, list[str]]:
        """Return the next request, or else what the person must be told. Does blocking I/O."""
        turn, events = self._turn, self._turn.events
        goes_on, last_words = False, list[str]()
        if events:
            goes_on, last_words = self._answer(events, reader)
        if events and goes_on:
            body = events.sent.go_on(reader)
            if turn.recorder:
                turn.recorder.hidden_round(self._writer)
            return body, []
        if turn.recorder:
            if events and events.takes_reports and turn.options.structured:
                events.report_result(reader)
            turn.recorder.finish(self._writer)
        return None, last_words

    def _answer(self, events: ReplyEvents, reader: ReplyReader) -> tuple[bool, list[str]]:
        """Return whether to ask the model again and, if not, what the person must be told."""
        left = events.rounds_left(len(self._writer.rounds))
        if self._owes_work and reader.is_silent and not reader.cut_short:
            return self._answer_silence(reader, left)
        if not reader.calls:
            last_words = []
            if events.checks_finish and not reader.cut_short:
                last_words = events.finish(reader, left)
            if self._turn.options.structured:
                last_words = []
            self._owes_work = reader.reminder is not None
            return self._owes_work, last_words
        if events.follows_calls and not self._writer.calls_vanished:
            events.release(reader)
        if not reader.hidden_calls:
            return False, []
        stops = events.answer(reader, left)
        if reader.cut_short or not self._writer.calls_vanished:
            return False, []
        if any(stop.holds_later_calls for stop in stops):
            self._owes_work = True
        else:  # They are all our own tools.
            left = MOST_ROUNDS - len(self._writer.rounds)
        if left:
            return True, []
        return False, [stop.for_person for stop in stops if stop.for_person]

    def _answer_silence(self, reader: ReplyReader, rounds_left: int) -> tuple[bool, list[str]]:
        """An agent would take an empty round for the end of its task, so we ask once more."""
        trace = self._turn.trace
        if not rounds_left or self._writer.rounds[-2].is_silent:
            trace.ended_by.append(_UNFINISHED)
            return False, [_UNFINISHED]
        reader.reminder = self._turn.dialect.reminder(_GO_ON, plain=True)
        trace.answers.append(_GO_ON)
        return True, []

    def _add_notices(self, last_words: list[str]) -> None:
        turn, lines = self._turn, []
        if turn.shows_notices and turn.events:
            lines, turn.events.notices = turn.events.notices, []
        lines += dict.fromkeys(filter(None, [*last_words, turn.warning]))
        if not lines and turn.needs_text and self._writer.is_emptied:
            lines = [_ONLY_NOTES]
        if lines:
            self._writer.add_notice(notice_text(lines), may_join=turn.shows_notices)

    async def _fail(self, status: int, body: bytes) -> None:
        self._turn.trace.status = status if status >= 400 else 502
        self._turn.trace.failure = describe_status(status, body)
        await self._write(self._writer.fail_with(status, body))

    async def _write(self, chunk: bytes) -> None:
        if chunk:
            self._wrote_recently = True
            await self._client.write(chunk)

    def _start_keep_alive(self) -> None:
        if self._keep_alive is None:
            self._keep_alive = asyncio.create_task(self._send_keep_alives())

    async def _send_keep_alives(self) -> None:
        while True:
            self._wrote_recently = False
            await asyncio.sleep(KEEP_ALIVE_SECONDS)
            # Catching up comes first, since a keep-alive may be numbered after those events.
            if self._filter and not (self._filter.catch_up() or self._wrote_recently):
                await self._client.write(self._writer.keep_alive())


def _may_be_repeated(reader: ReplyReader, broke: Refusal | None) -> bool:
    """Whether a stream failed in a way that may pass, before the client got any of it."""
    if reader.failed:
        is_transient = reader.error_is_transient
    elif reader.complete:
        is_transient = False
    elif broke:
        is_transient = broke.status == _CONNECTION_FAILED
    else:
        is_transient = reader.recognised
    return is_transient and not reader.has_output
