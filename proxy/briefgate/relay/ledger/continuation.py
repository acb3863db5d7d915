"""What a request inherits from the record that it continues.

A history that a client compacted matches no record, since every key covers a history from its
start. But a kept reply still has its call ids or its signature, which lead to its turn's record.
"""

from dataclasses import dataclass, field

from msgspec.structs import replace

from briefgate.governor.state import Changes
from briefgate.relay.ledger.ledger import Ledger, Lineage, Outcome, RecordIndex, Step, unpack
from briefgate.relay.ledger.matching import HistoryKeys, find_match, turn_hash
from briefgate.store.ledger import Record, with_replies
from briefgate.wire.codec import try_loads
from briefgate.wire.conversation import Conversation
from briefgate.wire.rewrite import goes_on_from, is_copy
from briefgate.wire.values import (
    Position,
    Preface,
    ReplyPart,
    Restoration,
    reply_hash,
    signature_hash,
    visible_calls,
)
from briefgate.workspace.projects import Origin

# After a provider's own compaction, the model knows nothing that it was told.
_FORGETS = Changes(forgets=True)
_MOST_REPLIES = 100


@dataclass(slots=True)
class Continuation:
    lineage: Lineage = field(default_factory=Lineage)
    step: Step = field(default_factory=Step)
    """This request's step, so far holding only what the last reply left to it."""
    start: int = 0
    """The number of the newest turn's first block."""
    depth: int = 0
    """How many blocks this request's own record covers."""
    is_whole: bool = True
    """No request between that record and this one went unseen."""
    calls: list[ReplyPart] = field(default_factory=list)
    """The last reply's calls, where the provider holds them and the client sends no copy."""
    last_id: str = ""
    signature_hash: str = ""
    """The signature of the request's last reasoning, which a client may replay with the reply."""
    was_judged: bool = False
    """The governor saw the last reply's calls before they ran."""
    kept: Changes = field(default_factory=Changes)
    """What was told with the turns that the client kept when it compacted its history."""


def continue_history(
    ledger: Ledger, records: RecordIndex, conversation: Conversation, keys: HistoryKeys, header: str
) -> Continuation:
    match = find_match(records, conversation, keys, header)
    depth = conversation.depth
    if conversation.ends_with_prefill and not (match and match.latest):
        depth = conversation.starts[conversation.last_reply.start]  # It comes back in the reply.
    if match is None:
        return Continuation(depth=depth, is_whole=False)
    lineage, outcome = ledger.lineage(match.record), unpack(match.record.outcome, Outcome)
    past = Continuation(lineage, Step(), match.depth, depth, match.latest)
    if conversation.end.thoughts:
        past.step.thoughts = conversation.end.thoughts
        past.signature_hash = signature_hash(conversation.reply_after(Position(depth)))
    start = Position(match.depth, lineage.thoughts)
    if outcome.rounds:
        theirs = conversation.reply_after(start)
        named = {each for part in theirs if part.kind == "other" for each in part.ids}
        past.calls = [call for call in _last_calls(outcome) if named.intersection(call.ids)]
        span = conversation.reply_span(start)
        if outcome.altered and span is not None:
            _restore(past, conversation, start, span, outcome)
    if outcome.judged and outcome.finished and not past.step.restoration:
        is_same = match.record.reply_hash == reply_hash(conversation.reply_after(start))
        if is_same or past.calls:
            past.step.changes, past.was_judged = outcome.changes.without_told(), True
    if outcome.compacted:
        past.step.changes = past.step.changes.then(_FORGETS)
    return past


def continue_stored_reply(
    ledger: Ledger, record: Record | None, conversation: Conversation
) -> Continuation:
    """For a request that names the reply it continues, and sends only what is new."""
    if record is None:
        return Continuation(step=Step(detached=True), depth=conversation.depth)
    lineage, outcome = ledger.lineage(record), unpack(record.outcome, Outcome)
    step = Step(changes=outcome.changes, detached=True)
    past = Continuation(lineage, step, depth=conversation.depth, last_id=outcome.last_id)
    past.calls, past.was_judged = _last_calls(outcome), outcome.judged
    if outcome.compacted:
        step.changes = step.changes.then(_FORGETS)
    return past


def _restore(
    past: Continuation, conversation: Conversation, start: Position, span: range, outcome: Outcome
) -> None:
    """Put back all of the reply if the client has a true copy. If it has cut or changed the end,
    that stays, but the hidden rounds before it go back: the end was signed over them."""
    step, theirs, until = past.step, conversation.parts(span), conversation.end
    if (
        len(span) > 1
        and conversation.dialect.replies_are_messages
        and not is_copy(theirs, outcome.rounds)
    ):
        # The client has added a message of its own.
        theirs, until = conversation.parts(span[:1]), Position(conversation.starts[span[1]])
    hidden = outcome.rounds[:-1] if outcome.finished else outcome.rounds
    if outcome.finished and is_copy(theirs, outcome.rounds):
        step.restoration = Restoration(start, until, outcome.rounds, True)
        step.changes, past.was_judged = outcome.changes, outcome.judged
    elif hidden and goes_on_from(theirs, hidden, outcome.rounds[-1]):
        step.restoration = Restoration(start, until, hidden, False)
        step.changes = outcome.changes_in_hidden


def _last_calls(outcome: Outcome) -> list[ReplyPart]:
    return [part for last in outcome.rounds[-1:] for part in last if part.kind == "call"]


def restore_kept_turns(
    step: Step, ledger: Ledger, conversation: Conversation, user: str, origin: Origin, header: str
) -> Changes:
    """Give `step` what we once added to the turns of this history, at their new places. Return
    what was told with those additions."""
    replies = _replies(conversation)
    if not replies:
        return Changes()
    with_calls = [reply_hash(parts) for parts in replies.values() if visible_calls(parts)]
    signed = [(reply_hash(parts), signature_hash(parts)) for parts in replies.values()]
    records = with_replies(ledger.store, user, origin.project_id, with_calls, signed)
    newest, told = None, Changes()
    for (span, reply), (reply_id, _) in zip(replies.items(), signed, strict=True):
        first, end = conversation.starts[span.start], conversation.starts[span.stop]
        candidates = [record for record in records if record.reply_hash == reply_id]
        record = _record_of(reply, candidates, scope_name(conversation, origin.workflow), header)
        if record is None:
            continue
        newest = record
        old = unpack(record.turn, Step)
        preface = _preface(old, first, conversation)
        if preface:
            step.kept_prefaces.append(preface)
            # A step also counts what the reply before it was told, and that reply may be gone.
            before, parent = Changes(), ledger.get(record.parent) if old.restoration else None
            if parent:
                before = unpack(parent.outcome, Outcome).changes
            told = told.then(old.changes.told_since(before))
        outcome = unpack(record.outcome, Outcome)
        if outcome.altered and is_copy(reply, outcome.rounds):
            start, until = Position(first), conversation.end
            if end > first:
                until = Position(end)
            step.kept_restorations.append(Restoration(start, until, outcome.rounds, True))
            told = told.then(outcome.changes)
    if newest:
        step.tools = list(ledger.lineage(newest).tools)
    return told


def _replies(conversation: Conversation) -> dict[range, list[ReplyPart]]:
    """Return the latest replies that have more than their words to be known by, by their items."""
    roles, spans = conversation.roles, list[range]()
    for index in (index for index, role in enumerate(roles) if role == "assistant"):
        first = index
        if spans and spans[-1].stop == index and not conversation.dialect.replies_are_messages:
            first = spans.pop().start
        spans.append(range(first, index + 1))
    replies = {span: conversation.parts(span) for span in spans[-_MOST_REPLIES:]}
    return {at: each for at, each in replies.items() if visible_calls(each) or signature_hash(each)}


def _record_of(
    reply: list[ReplyPart], candidates: list[Record], scope: str, header: str
) -> Record | None:
    signature = signature_hash(reply)
    for record in candidates:
        if unpack(record.turn, Step).scope != scope:
            continue
        if signature and record.signature_hash == signature:
            return record
        # Some servers number their calls from zero, so an id alone proves nothing.
        if record.conversation == header and _same_arguments(reply, record):
            return record
    return None


def scope_name(conversation: Conversation, workflow: str) -> str:
    """Return what a record's columns do not say of its scope."""
    return f"{conversation.dialect.name} {workflow}"


def _same_arguments(reply: list[ReplyPart], record: Record) -> bool:
    """This is also true where the record has no copy of the reply, and so none to put back."""
    rounds = unpack(record.outcome, Outcome).rounds
    calls = visible_calls(part for each in rounds for part in each)
    for call, copy in zip(calls, visible_calls(reply), strict=False):
        given, sent_back = try_loads(call.text), try_loads(copy.text)
        if isinstance(given, dict) and isinstance(sent_back, dict):
            if sent_back | given != sent_back:  # clients add defaults
                return False
        elif call.text != copy.text:
            return False
    return True


def _preface(old: Step, first: int, conversation: Conversation) -> Preface | None:
    """Return the preface of the request before the reply at `first`, if its blocks were kept."""
    if not (old.preface and old.prefaced):
        return None
    count, blocks_hash = old.prefaced
    block = first - count
    if block < 0 or turn_hash(conversation, block, first) != blocks_hash:
        return None
    return replace(old.preface, block=block)
