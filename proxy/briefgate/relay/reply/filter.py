"""Decide, event by event, what the client gets of one provider reply.

    State      What the client gets                     Next
    ---------  ---------------------------------------  ---------------------------------------
    QUEUING    Events from the head of the queue        IDLE, once nothing waits; SETTLED
    IDLE       Plain deltas at once, to be read later   QUEUING, on any other chunk; SETTLED
    SETTLED    Nothing, while the reply is recorded     RELEASED
    RELEASED   The closing events, and what follows
    BROKEN     The provider's bytes, as they come

A reply starts in QUEUING. `settle` and `release` make the moves of their names. Our own failure
leads from any state to BROKEN, or to an error if the client's indexes are no longer the provider's.

Events leave in the order they came. One waits at the head of the queue only while its words might
be a tag, while the governor says to wait for its call, or because it would end the reply. With
notices on, so does the end of the newest text, which a notice may have to join.

A call is undecided until the governor passes it or stops it. Then it stays visible or hidden.
Once a call is held, every later call of the reply is hidden too.
"""

from collections import defaultdict, deque
from enum import Enum, auto

from briefgate.core.errors import Refusal
from briefgate.features.notes.tags import Tag, TagScanner
from briefgate.governor.advice import PASS, WAIT, Stop, Verdict
from briefgate.relay.reply.turn import Turn
from briefgate.wire.codec import Json
from briefgate.wire.sse import Framer
from briefgate.wire.stream import OpenPart, ReplyEvent, ReplyReader, ReplyWriter

OWN_FAILURE = "briefgate failed in a hidden round, and nothing was run. Try again."

# Past this size, a call's arguments are inspected again only when they have doubled.
_SHORT_CALL = 1024
_MOST_UNREAD = 32 * 1024


class TagFilter:
    """Hands a text back chunk by chunk, less the tags that were cut."""

    def __init__(self) -> None:
        self.scanner = TagScanner()
        self._cuts: list[Tag] = []
        self._taken = 0

    def cut(self, tag: Tag) -> None:
        self._cuts.append(tag)

    def is_ready(self, count: int) -> bool:
        """Whether the next `count` characters are decided."""
        return self._taken + count <= self.scanner.decided

    def take(self, chunk: str) -> str:
        start = self._taken
        self._taken += len(chunk)
        return self._without_cuts(chunk, start)

    def shown(self, whole: str) -> str | None:
        """All of the text as the client gets it; None if nothing was cut."""
        return self._without_cuts(whole, 0) if self._cuts else None

    def _without_cuts(self, text: str, offset: int) -> str:
        for tag in reversed(self._cuts):
            text = text[: max(0, tag.start - offset)] + text[max(0, tag.end - offset) :]
        return text


class FilterState(Enum):
    QUEUING = auto()
    IDLE = auto()
    SETTLED = auto()
    RELEASED = auto()
    BROKEN = auto()


class ReplyFilter:
    def __init__(self, turn: Turn, writer: ReplyWriter[ReplyReader]) -> None:
        self.reader = turn.dialect.reader()
        self.state = FilterState.QUEUING
        self._turn, self._writer = turn, writer
        self._events = turn.events
        takes_reports = bool(turn.events and turn.events.takes_reports)
        self._cuts_tags = takes_reports and not turn.options.structured
        self._framer = Framer()
        self._frames: deque[bytes] = deque()
        self._queue: deque[ReplyEvent] = deque()
        self._unread = bytearray()
        self._texts: dict[OpenPart, TagFilter] = defaultdict(TagFilter)
        self._inspected: dict[OpenPart, int] = {}
        """Every call so far, and how much of its arguments the governor has seen."""
        self._held: OpenPart | None = None
        writer.begin(self.reader)

    @property
    def is_broken(self) -> bool:
        return self.state is FilterState.BROKEN

    @property
    def is_withholding(self) -> bool:
        return bool(self._queue or self.hidden_calls)

    @property
    def hidden_calls(self) -> list[OpenPart]:
        return [part for part in self._inspected if part.hidden]

    def pass_unparsed(self, chunk: bytes) -> bool:
        """Whether the client may have a chunk at once and as it is. If not, `feed` it.

        Most of a reply is such chunks. They are read later, many at a time, which costs far less
        than waking all of the code below for each token. A call's deltas are safe too: while one
        is undecided the filter is not idle, and once one is hidden the reply has shifted.
        """
        if self.state is not FilterState.IDLE or self._writer.shifted:
            return False
        if len(self._unread) >= _MOST_UNREAD or not self.reader.is_plain(chunk):
            return False
        self._unread += chunk
        return True

    async def feed(self, chunk: bytes) -> bytes:
        """Return what the client may have now."""
        self.catch_up()
        self._frames += self._framer.feed(chunk)
        out = await self._pump()
        if self.state in (FilterState.QUEUING, FilterState.IDLE):
            is_idle = self._framer.is_empty and not self._queue
            self.state = FilterState.IDLE if is_idle else FilterState.QUEUING
        return out

    def feed_whole(self, data: Json) -> None:
        with self._turn.trace.shield("reading the reply"):
            self._admit(self.reader.read_whole(data))
            return
        self.state = FilterState.BROKEN

    async def feed_end(self) -> bytes:
        """The stream has ended. A last event may lack its blank line; half of one is dropped."""
        self.catch_up()
        rest = self._framer.finish()
        is_ours = self.reader.recognised or self._writer.spliced
        if rest and is_ours and self._holds_end and not self.is_broken:
            with self._turn.trace.shield("reading the reply"):
                event = self.reader.read(rest)
                if self.reader.complete or self.reader.failed:
                    self._admit(event)
        elif rest:
            self._frames.append(rest)
        return await self._pump()

    async def settle(self) -> None:
        """The round is over: decide everything that is still open."""
        if self.is_broken:
            return
        self.catch_up()
        self.state = FilterState.SETTLED
        for part in self._texts:
            await self._cut_tags(part)
        for event in self._queue:
            await self._decide(event)

    async def release(self) -> bytes:
        """Let the closing events go, now that the writer knows whether they are true."""
        if not self.is_broken:
            self.state = FilterState.RELEASED
        return await self._pump()

    def catch_up(self) -> bool:
        """Read what was passed on unparsed, and return whether there was any."""
        unread, self._unread = bytes(self._unread), bytearray()
        if unread:
            with self._turn.trace.shield("reading the reply"):
                for event in self.reader.read_plain(unread):
                    self._admit(event)
                    self._write(self._queue.pop())
        return bool(unread)

    @property
    def _is_over(self) -> bool:
        return self.state in (FilterState.SETTLED, FilterState.RELEASED)

    @property
    def _holds_end(self) -> bool:
        # Of several replies, one may end long before the rest.
        return self._turn.options.single_reply and self.state is not FilterState.RELEASED

    async def _pump(self) -> bytes:
        out: list[bytes] = []
        if not self.is_broken:
            with self._turn.trace.shield("reading the reply"):
                while self._frames:
                    self._admit(self.reader.read(self._frames[0]))
                    self._frames.popleft()
                while self._queue and await self._is_ready(self._queue[0]):
                    out.append(self._write(self._queue[0]))
                    self._queue.popleft()
                return b"".join(out)
        self.state = FilterState.BROKEN
        if self._writer.shifted:  # the provider's own bytes would not fit what went before
            raise Refusal(500, OWN_FAILURE)
        out += [event.frame for event in self._queue]
        out += self._frames
        self._queue.clear()
        self._frames.clear()
        return b"".join(out)

    def _admit(self, event: ReplyEvent) -> None:
        if self._cuts_tags:
            for part, text in event.words:
                self._texts[part].scanner.feed(text)
        self._queue.append(event)

    async def _is_ready(self, event: ReplyEvent) -> bool:
        if event.closing and self._holds_end:
            return False
        if self.reader.failed and self._writer.spliced and self._holds_end:
            return False  # the round may be sent again
        if self._turn.shows_notices and self._holds_end and event.words:
            text = event.words[-1][0]
            if text.done and text is self.reader.open_parts[-1]:
                return False
        return await self._decide(event)

    async def _decide(self, event: ReplyEvent) -> bool:
        """Whether all that the event holds is decided."""
        if self._cuts_tags:
            for part, _ in event.words:
                if part.done or self._texts[part].scanner.tags:
                    await self._cut_tags(part)
            if not all(self._texts[part].is_ready(len(text)) for part, text in event.words):
                return False
        for call in event.calls:
            if not call.decided:
                hide = await self._should_hide(call)
                if hide is None:
                    return False
                call.decided, call.hidden = True, hide
        return True

    async def _cut_tags(self, part: OpenPart) -> None:
        assert self._events
        words, is_whole = self._texts[part], part.done or self._is_over
        if is_whole:
            words.scanner.finish()
        while words.scanner.tags:
            tag = words.scanner.tags.popleft()
            # A tag leaves the reply only once it is saved, so nothing is ever lost.
            if await self._events.report(tag.data):
                words.cut(tag)
        if is_whole:
            part.shown = words.shown(part.text)

    async def _should_hide(self, part: OpenPart) -> bool | None:
        """Return None if it is too early to tell."""
        inspected = self._inspected.setdefault(part, 0)
        if not part.answerable or not (self._events and self._events.stops_calls):
            return False
        if self._held and (part.abandoned or not self._held.abandoned):
            return True
        complete = part.done or self._is_over
        if not complete and not _is_worth_another_look(part, inspected):
            return None
        self._inspected[part] = part.length
        left = self._events.rounds_left(len(self._writer.rounds))
        verdict: Verdict = PASS
        with self._turn.trace.shield("checking a call"):
            verdict = await self._events.inspect(part, self.reader, left, complete=complete)
        if isinstance(verdict, Stop):
            if verdict.holds_later_calls:
                self._held = part
            return True
        if verdict is WAIT and not complete:
            return None
        return False

    def _write(self, event: ReplyEvent) -> bytes:
        if self._cuts_tags and event.words:
            shown = [self._texts[part].take(text) for part, text in event.words]
            if shown != [text for _, text in event.words]:
                event.shown = shown
        return self._writer.write(event)


def _is_worth_another_look(call: OpenPart, inspected: int) -> bool:
    """Each look costs a trip to a thread, and a call may come in thousands of fragments."""
    if not call.name:
        return False
    if not inspected:
        return True
    if call.length > _SHORT_CALL:
        return call.length >= 2 * inspected
    # A path ends with a quote, and a member with a comma.
    return any(char in call.text[inspected:] for char in '",')
