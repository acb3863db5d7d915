"""Turn a reply into the governor's events, and the governor's answers into parts of a reply."""

import asyncio
import tempfile
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, replace
from typing import IO, Any
from weakref import WeakSet

from briefgate.core.queues import in_turn
from briefgate.features.notes.update import UPDATE_KEYS
from briefgate.governor.advice import PASS, WAIT, Advice, Stop, Verdict
from briefgate.governor.events import ToolCall
from briefgate.governor.governor import Governor, Interest
from briefgate.wire.codec import as_dict, try_loads
from briefgate.wire.conversation import Conversation
from briefgate.wire.rewrite import items_of_turn, with_round
from briefgate.wire.stream import OpenPart, ReplyReader
from briefgate.wire.values import Instructions

MOST_ROUNDS = 4

_HELD_AFTER = (
    "Not run, because an earlier call of this turn was held. Repeat it if it still applies."
)
_IN_MEMORY = 8 << 20
"""A request stays in memory if it is within its stream's equal share of this many bytes."""
_open: WeakSet["SentRequest"] = WeakSet()


class RequestTranscript:
    """A `Transcript` of a request whose newest turn begins with the block `start`."""

    def __init__(self, conversation: Conversation, start: int = 0) -> None:
        self._conversation, self._start = conversation, start
        self.system, self.instructions = conversation.system, conversation.instructions

    def mentions(self, word: str) -> bool:
        return word.encode() in self._conversation.body

    def blocks_with(self, words: str, *, newest: bool = False) -> Iterator[tuple[str, bool]]:
        conversation, probe = self._conversation, words.encode()
        indexes: Iterable[int] = range(len(conversation.items))
        if newest:
            indexes = items_of_turn(conversation, self._start, conversation.depth)
        for index in indexes:
            item = conversation.items[index]
            if conversation.roles[index] != "assistant" and probe in bytes(item):
                for block in conversation.message(index).blocks:
                    yield block.text, block.kind == "result"


class SentRequest:
    """A large one waits in an unnamed file, since hundreds of streams may be open at once."""

    def __init__(self, conversation: Conversation) -> None:
        self.dialect = conversation.dialect
        self.has_system_messages = conversation.has_system_messages
        self._body = b""
        self._file: IO[bytes] | None = None
        _open.add(self)

    @property
    def is_too_large(self) -> bool:
        return len(self._body) * len(_open) > _IN_MEMORY

    def keep(self, body: bytes) -> None:
        self.close()
        self._body = body

    def set_aside(self) -> None:
        """Does blocking I/O."""
        if self.is_too_large:
            # It is written and read whole, so a full buffer for each stream would be wasted.
            file = tempfile.TemporaryFile(buffering=64)  # noqa: SIM115
            file.write(self._body)
            self._file, self._body = file, b""

    def body(self) -> bytes:
        if self._file is None:
            return self._body
        self._file.seek(0)
        return self._file.read()

    def transcript(self) -> RequestTranscript:
        return RequestTranscript(Conversation(self.dialect, self.body()))

    def go_on(self, reader: ReplyReader) -> bytes:
        """Become the request that follows once we have answered this reply. Does blocking I/O."""
        body = with_round(Conversation(self.dialect, self.body()), reader)
        self.keep(body)
        self.set_aside()
        return body

    def close(self) -> None:
        if self._file:
            self._file.close()
        self._file = None


@dataclass
class ReplyEvents:
    """One lasts for all the rounds of a reply. Its plain methods may do blocking I/O."""

    governor: Governor
    interest: Interest
    sent: SentRequest
    own_tools: frozenset[str] = frozenset()
    bars_rounds: bool = False
    instructions_apart: bool = False

    def __post_init__(self) -> None:
        self.stops_calls = bool(self.own_tools) or Interest.CALLS in self.interest
        self.follows_calls = Interest.RELEASES in self.interest
        self.checks_finish = Interest.FINISH in self.interest
        self.takes_reports = Interest.REPORTS in self.interest
        self.notices: list[str] = []
        """Lines for the person that have not been shown yet."""
        self._finder = self.governor.place.finder
        self._released = 0

    def rounds_left(self, rounds_so_far: int) -> int:
        """Where the client dictates the form of the reply, only our own tools get more rounds."""
        if self.bars_rounds:
            return 0
        return MOST_ROUNDS - rounds_so_far

    def _call(self, part: OpenPart, rounds_left: int = 1, *, complete: bool = True) -> ToolCall:
        is_ours = part.name in self.own_tools and not part.namespace
        return ToolCall(
            part.name, part.text, self._finder, complete, is_ours, rounds_left, self.sent.transcript
        )

    async def inspect(
        self, part: OpenPart, reader: ReplyReader, rounds_left: int, *, complete: bool
    ) -> Verdict:
        """Only a call that concerns a feature costs a trip to a thread."""

        def in_thread() -> Verdict:
            if complete or all(each.done for each in reader.calls[:-1]):
                self.release(reader)  # An earlier call may change this one's folder.
            return self.governor.inspect(replace(call, finder=self._finder))

        call = self._call(part, rounds_left, complete=complete)
        # A name may come in parts.
        is_unfinished = not (complete or call.arguments or call.is_ours)
        if is_unfinished and any(name.startswith(call.name) for name in self.own_tools):
            return WAIT
        if not self.governor.concerns(call):
            return PASS
        return await asyncio.to_thread(in_thread)

    def release(self, reader: ReplyReader) -> None:
        """Tell the governor of the calls that the agent is now known to get."""
        passed = [part for part in reader.calls if part.decided and not part.hidden]
        for part in passed[self._released :]:
            self._released += 1
            call = self._call(part)
            if self.follows_calls:
                self.notices += self.governor.release(call).notices
            self._finder = self.governor.place.finder_after(call)

    def answer(self, reader: ReplyReader, rounds_left: int) -> list[Stop]:
        """Give each hidden call its result. One answer may bring what the next call needs."""
        apart = self.instructions_apart
        apart = apart and self.sent.dialect.takes_instructions_after(reader.parts())
        stops = []
        for part in reader.hidden_calls:
            call = self._call(part, rounds_left)
            answer = self.governor.answer(call, was_stopped=True)
            if answer:
                stop, advice = answer
            else:
                name, stop = call.name[:100], Stop("an earlier call was held", Advice)
                advice = Advice([_HELD_AFTER])
                self.notices.append(f"Held a call of {name} that came after it.")
                self.governor.place.trace.skip(f"a call of {name}", stop.reason)
            stops.append(stop)
            self.notices += advice.notices
            self.governor.place.trace.answers.append(advice.text)
            part.answer = advice.text
            if apart and advice.instructions:
                part.answer = advice.reports
                text = advice.instructions + self.sent.dialect.after_instructions
                part.instructions = Instructions(text, self.sent.has_system_messages)
        return stops

    def finish(self, reader: ReplyReader, rounds_left: int) -> list[str]:
        """Give a reply that made no call its reminder, if any. Return the person's last words."""
        advice = self.governor.on_finish(last_round=rounds_left == 0)
        self.notices += advice.notices
        if advice.text and rounds_left:
            plain = not self.instructions_apart
            reader.reminder = self.sent.dialect.reminder(advice.text, plain=plain)
            self.governor.place.trace.answers.append(advice.text)
        return advice.last_words

    async def report(self, update: Mapping[str, Any]) -> bool:
        """Save a tag's content after the project's other writers. Return false if that failed."""
        project = self.governor.place.workspace.project
        return await in_turn(project.name, lambda: self._report(update))

    def report_result(self, reader: ReplyReader) -> None:
        """Structured output has no room for a tag, but may hold the same keys."""
        fields = as_dict(try_loads("".join(part.visible_text for part in reader.parts())))
        update = {key: value for key, value in fields.items() if key in UPDATE_KEYS}
        if update:
            self._report(update)

    def _report(self, update: Mapping[str, Any]) -> bool:
        advice = self.governor.on_report(update)
        if advice:
            self.notices += advice.notices
        return advice is not None
