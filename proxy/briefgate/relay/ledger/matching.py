"""Which record does a history continue?

A record's key is a hash of its scope and of every block that its request held. A history continues
the deepest record that the model has answered; the blocks after that are its newest turn, which is
decided afresh, also on a retry.

The scope is the project, workflow, user and dialect. The key leaves out what clients change in old
messages: system messages, tools, reasoning, cache markers, string-or-parts form, surrounding
whitespace, punctuation in call ids, call arguments and result text.

Conversations can open with the same words, so several records may share a key. The best one has, in
this order of importance: the reply's first signature or item id; its call ids, or else its words;
the same arguments and results; the client's conversation header; an unfinished reply; the latest
time.
"""

import time
from collections.abc import Iterator
from typing import NamedTuple

from xxhash import xxh3_128

from briefgate.relay.ledger.ledger import RecordIndex
from briefgate.store.ledger import Record, TieBreakers
from briefgate.wire.codec import dumps
from briefgate.wire.conversation import DIGEST, Conversation
from briefgate.wire.values import Position, reply_hash, signature_hash

# A request that got no reply is part of a later history only if that follows it closely.
# Otherwise last week's conversation that opened with the same words would lend its preface.
_UNANSWERED_SECONDS = 3600
_MOST_UNANSWERED = 32
_BATCH = 200


class Match(NamedTuple):
    record: Record
    depth: int
    latest: bool
    """No later request of this history was answered, as far as the history shows."""


class HistoryKeys:
    """The keys of a history's prefixes."""

    def __init__(self, conversation: Conversation, *scope: str) -> None:
        self._seed = dumps([conversation.dialect.name, *scope])
        self._loose = memoryview(b"".join(conversation.column("loose")))
        self._full = memoryview(b"".join(conversation.column("full")))

    def keys(self, depths: list[int]) -> dict[int, str]:
        keys, state, done = {}, xxh3_128(self._seed), 0
        for depth in sorted(depths):
            state.update(self._loose[done * DIGEST : depth * DIGEST])
            keys[depth], done = state.hexdigest(), depth
        return keys

    def full_hash(self, depth: int) -> str:
        return xxh3_128(self._full[: depth * DIGEST]).hexdigest()


def find_match(
    records: RecordIndex, conversation: Conversation, history_keys: HistoryKeys, header: str
) -> Match | None:
    """`header` is the client's own name for the conversation, if it sends one."""
    starts, last_reply = conversation.starts, conversation.last_reply
    last, end = starts[last_reply.start], starts[last_reply.stop]
    # After a request that got no reply, what comes next is a prompt and never a result.
    later = conversation.blocks(max(end + 1, conversation.depth - _MOST_UNANSWERED))
    unanswered = [number for number, _, block in later if block.kind != "result"][::-1]
    for batch in _depths(conversation, unanswered):
        depths, keys = batch, history_keys.keys(batch)
        if len(keys) > 2:  # one query rules most of them out
            known = records.known([*keys.values()])
            depths = [at for at in depths if keys[at] in known]
        for at in depths:
            reply = conversation.reply_after(Position(at))
            tie_breakers = TieBreakers(
                signature_hash(reply), reply_hash(reply), history_keys.full_hash(at), header
            )
            record = records.best(keys[at], tie_breakers)
            if record is None:
                continue
            if at in unanswered:
                fits = _goes_on(record, tie_breakers)
            elif at >= last and conversation.ends_with_prefill:
                # Or else the client wrote it, not the model.
                fits = record.reply_hash == tie_breakers.reply_hash
            else:
                fits = not _is_another_conversations(record, tie_breakers)
            if fits:
                return Match(record, at, latest=at >= last)
    return None


def turn_hash(conversation: Conversation, start: int, end: int) -> str:
    """Of the blocks from number `start` up to `end`, wherever in a history they stand."""
    first, last = conversation.item_of(start), conversation.item_of(end - 1)
    digests = b"".join(conversation.column("full")[first : last + 1])
    skipped = start - conversation.starts[first]
    return xxh3_128(digests[skipped * DIGEST : (skipped + end - start) * DIGEST]).hexdigest()


def _depths(conversation: Conversation, unanswered: list[int]) -> Iterator[list[int]]:
    """Yield where a record may end, deepest first. The first batch nearly always has the match.
    Each assistant item counts, since a broken reply is retried from any."""
    starts, roles, last_reply = conversation.starts, conversation.roles, conversation.last_reply
    likely = dict.fromkeys(starts[index] for index in reversed(last_reply))
    yield [*unanswered, *likely]
    earlier = {starts[index] for index in range(last_reply.start) if roles[index] == "assistant"}
    depths = sorted(earlier - likely.keys(), reverse=True)
    for start in range(0, len(depths), _BATCH):
        yield depths[start : start + _BATCH]


def _is_another_conversations(record: Record, tie_breakers: TieBreakers) -> bool:
    """Whether it opened another conversation that began alike. This one then began without us."""
    if record.parent or not (record.conversation and tie_breakers.conversation):
        return False
    if record.conversation == tie_breakers.conversation:
        return False
    if tie_breakers.signature_hash and record.signature_hash == tie_breakers.signature_hash:
        return False
    return record.reply_hash not in ("", tie_breakers.reply_hash)


def _goes_on(record: Record, tie_breakers: TieBreakers) -> bool:
    """Whether a history with no reply after this record is still the record's conversation."""
    if record.conversation != tie_breakers.conversation:
        return False
    is_recent = time.time() - record.created < _UNANSWERED_SECONDS
    has_reply = record.reply_hash == tie_breakers.reply_hash
    return record.full_hash == tie_breakers.full_hash and (has_reply or is_recent)
