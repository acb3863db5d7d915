"""Which record does a history continue?

A record's key is a hash of its scope and of every block that its request held. A history continues
the deepest record that the model has answered; the blocks after that are its newest turn.
"""

import time
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Protocol

from xxhash import xxh3_128

from briefgate.store.ledger import Clues, Record
from briefgate.wire.codec import dumps
from briefgate.wire.conversation import DIGEST, Conversation
from briefgate.wire.values import Part, reply_mark, reply_seal

# A request that got no reply is part of a later history only if that follows it closely.
# Otherwise last week's conversation that opened with the same words would lend its preface.
_UNANSWERED_SECONDS = 3600
_MOST_UNANSWERED = 32
_BATCH = 200


class Records(Protocol):
    def known(self, keys: list[str]) -> set[str]: ...

    def best(self, key: str, clues: Clues) -> Record | None: ...


@dataclass(frozen=True, slots=True)
class Match:
    record: Record
    depth: int
    reply: list[Part]
    """The client's copy of what the record produced."""
    latest: bool
    """No later request of this history was answered, as far as the history shows."""


class Chain:
    """The keys of a history's prefixes."""

    def __init__(self, conversation: Conversation, *scope: str) -> None:
        self._seed = dumps([conversation.dialect.name, *scope])
        self._loose = memoryview(b"".join([outline.loose for outline in conversation.outlines]))
        self._strict = memoryview(b"".join([outline.strict for outline in conversation.outlines]))

    def keys(self, depths: list[int]) -> dict[int, str]:
        keys, state, done = {}, xxh3_128(self._seed), 0
        for depth in sorted(depths):
            state.update(self._loose[done * DIGEST : depth * DIGEST])
            keys[depth], done = state.hexdigest(), depth
        return keys

    def strict(self, depth: int) -> str:
        return xxh3_128(self._strict[: depth * DIGEST]).hexdigest()


def find_match(
    records: Records, conversation: Conversation, chain: Chain, header: str
) -> tuple[Match | None, int]:
    """The match, and the depth at which to record this request."""
    answered, replied_until = _replies(conversation)
    depth = conversation.depth
    is_open = bool(answered) and conversation.ends_with_reply
    # After a request that got no reply, what comes next is a prompt and never a result.
    later = conversation.blocks(max(replied_until + 1, depth - _MOST_UNANSWERED))
    unanswered = [number for number, _, block in later if block.kind != "result"][::-1]
    for depths in _batches(unanswered, answered):
        keys = chain.keys(depths)
        known = records.known([*keys.values()]) if len(keys) > 2 else keys.values()
        for at in (each for each in depths if keys[each] in known):
            reply = conversation.parts(conversation.reply_span(at, depth + 1) or range(0))
            clues = Clues(reply_seal(reply), reply_mark(reply), chain.strict(at), header)
            record = records.best(keys[at], clues)
            if record is None or (at in unanswered and not _goes_on(record, clues)):
                continue
            fits = record.mark == clues.mark or (clues.seal and record.seal == clues.seal)
            if is_open and at == answered[0] and not fits:
                continue  # the client wrote the start of the reply itself
            settled = is_open and at != answered[0] and at not in unanswered
            latest = not answered or at >= answered[min(int(is_open), len(answered) - 1)]
            return Match(record, at, reply, latest), answered[0] if settled else depth
    return None, answered[0] if is_open else depth


def _replies(conversation: Conversation) -> tuple[list[int], int]:
    """The depths at which replies begin, deepest first, and where the last one ends."""
    roles, starts = conversation.roles, conversation.starts
    replies = [index for index, role in enumerate(roles) if role == "assistant"]
    end = starts[replies[-1] + 1] if replies else 0
    if not conversation.dialect.replies_are_messages:
        replies = [index for index in replies if not index or roles[index - 1] != "assistant"]
    return list({starts[index]: None for index in reversed(replies)}), end


def _batches(unanswered: list[int], answered: list[int]) -> Iterator[list[int]]:
    """The first nearly always holds the match."""
    if first := unanswered + answered[:1]:
        yield first
    for start in range(1, len(answered), _BATCH):
        yield answered[start : start + _BATCH]


def _goes_on(record: Record, clues: Clues) -> bool:
    """Whether a history with no reply after this record is still the record's conversation."""
    if record.conversation != clues.conversation or record.strict != clues.strict:
        return False
    return record.mark == clues.mark or time.time() - record.created < _UNANSWERED_SECONDS
