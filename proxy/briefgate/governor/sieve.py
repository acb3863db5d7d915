"""Decide, event by event, what the client gets of one provider reply.

Events leave in the order they came. One waits at the head of the queue only while its words might
be a tag, while we do not know whose its call is, or because it would end the reply.
"""

import asyncio
from collections import deque

from briefgate.core.errors import Refusal
from briefgate.governor.tags import TagFilter
from briefgate.governor.turn import Turn
from briefgate.wire.codec import Json
from briefgate.wire.sse import Framer
from briefgate.wire.stream import Event, Piece, Reader, Writer

OWN_FAILURE = "briefgate failed in a hidden round, and nothing was run. Try again."

# Up to this size, a call's arguments are looked at again with every fragment.
_EAGER = 1024
_MOST_UNREAD = 32 * 1024


class Sieve:
    def __init__(self, turn: Turn, writer: Writer[Reader]) -> None:
        self.reader = turn.dialect.reader()
        self.broken = False
        """Our own part failed, and the rest of the stream is passed on as it comes."""
        self._turn, self._writer = turn, writer
        self._framer = Framer()
        self._frames: deque[bytes] = deque()
        self._queue: deque[Event] = deque()
        self._filters: dict[Piece, TagFilter] = {}
        self._looked_at: dict[Piece, int] = {}
        self._unread = bytearray()
        self._is_calm = self._holding = self._over = False
        self._released = (
            not turn.options.single_reply
        )  # of several, one may end long before the rest
        writer.begin(self.reader)

    @property
    def is_withholding(self) -> bool:
        return bool(self._queue or self.hidden_calls)

    @property
    def hidden_calls(self) -> list[Piece]:
        return [piece for piece in self._looked_at if piece.hidden]

    def waves_through(self, chunk: bytes) -> bool:
        """Whether the client may have a chunk at once and as it is. If not, `feed` it.

        Most of a reply is such chunks. They are read later, many at a time, which costs far less
        than waking all of the code below for each token.
        """
        if not self._is_calm or self._writer.shifted or len(self._unread) >= _MOST_UNREAD:
            return False
        if b"<" in chunk or b"\\u003" in chunk or not self.reader.is_plain(chunk):
            return False
        self._unread += chunk
        return True

    async def feed(self, chunk: bytes) -> bytes:
        """What the client may have now."""
        self.catch_up()
        self._frames += self._framer.feed(chunk)
        out = await self._pump()
        self._is_calm = self._framer.is_empty and not (self._queue or self.broken)
        return out

    def feed_whole(self, data: Json) -> None:
        self.broken = True
        with self._turn.trace.shield("reading the reply"):
            self._admit(self.reader.read_whole(data))
            self.broken = False

    async def feed_end(self) -> bytes:
        """The stream has ended. A last event may lack its blank line; half of one is dropped."""
        self.catch_up()
        if rest := self._framer.finish():
            self._frames.append(rest)
            if (self.reader.recognised or self._writer.spliced) and not self._released:
                with self._turn.trace.shield("reading the reply"):
                    event = self.reader.read(self._frames.pop())
                    if self.reader.complete or self.reader.failed:
                        self._admit(event)
        return await self._pump()

    async def settle(self) -> None:
        """The round is over: decide everything that is still open."""
        self.catch_up()
        self._over = True
        for piece in self._filters:
            await self._cut_tags(piece)
        for event in self._queue:
            await self._decide(event)

    async def release(self) -> bytes:
        """Let the closing events go, now that the writer knows whether they are true."""
        self._released = True
        return await self._pump()

    def catch_up(self) -> None:
        """Read what was waved through."""
        if self._unread:
            unread, self._unread = bytes(self._unread), bytearray()
            with self._turn.trace.shield("reading the reply"):
                for event in self.reader.read_plain(unread):
                    self._admit(event)
                    self._write(self._queue.pop())

    async def _pump(self) -> bytes:
        out: list[bytes] = []
        if not self.broken:
            with self._turn.trace.shield("reading the reply"):
                while self._frames:
                    self._admit(self.reader.read(self._frames[0]))
                    self._frames.popleft()
                while self._queue and await self._is_ready(self._queue[0]):
                    out.append(self._write(self._queue[0]))
                    self._queue.popleft()
                return b"".join(out)
        self.broken = True
        if self._writer.shifted:
            raise Refusal(
                500, OWN_FAILURE
            )  # the provider's own bytes would not fit what went before
        out += [*(event.frame for event in self._queue), *self._frames]
        self._queue.clear()
        self._frames.clear()
        return b"".join(out)

    def _admit(self, event: Event) -> None:
        for piece, text in event.words if self._turn.takes_tags else ():
            if piece not in self._filters:
                self._filters[piece] = TagFilter()
            self._filters[piece].scanner.feed(text)
        self._queue.append(event)

    async def _is_ready(self, event: Event) -> bool:
        return (self._released or not event.closing) and await self._decide(event)

    async def _decide(self, event: Event) -> bool:
        ready = True
        for piece, text in event.words if self._filters else ():
            words = self._filters[piece]
            if piece.done or words.scanner.tags:
                await self._cut_tags(piece)
            ready = ready and words.is_ready(len(text))
        for call in event.calls if ready else ():
            if call.hidden is None:
                call.hidden = await self._judge(call)
            if call.hidden is None:
                return False
        return ready

    async def _cut_tags(self, piece: Piece) -> None:
        words = self._filters[piece]
        if is_whole := piece.done or self._over:
            words.scanner.finish()
        while words.scanner.tags:
            tag = words.scanner.tags.popleft()
            # A tag leaves the reply only once it is saved, so nothing is ever lost.
            if await asyncio.to_thread(self._turn.keep, tag.data):
                words.cut(tag)
        if is_whole:
            piece.shown = words.shown(piece.text)

    async def _judge(self, call: Piece) -> bool | None:
        """Whether to keep a call from the client; None if it is too early to tell."""
        turn, done = self._turn, call.done or self._over
        looked_at = self._looked_at.setdefault(call, 0)
        if not call.answerable or not (turn.own_tools or turn.holds_writes):
            return False
        if turn.is_own(call):
            return True
        unnamed = not call.length and any(name.startswith(call.name) for name in turn.own_tools)
        if not done and (unnamed or not call.name):
            return None
        if self._holding:
            return True  # it may depend on the write that was held
        if not turn.holds_writes:
            return False
        if not done and _EAGER < call.length < 2 * looked_at:
            return None
        self._looked_at[call] = call.length
        verdict = await turn.judge(call, done=done)
        self._holding = bool(verdict)
        return verdict

    def _write(self, event: Event) -> bytes:
        if self._filters and event.words:
            shown = [self._filters[piece].take(text) for piece, text in event.words]
            if shown != [text for _, text in event.words]:
                event.shown = shown
        return self._writer.write(event)
