"""What a request inherits from the record that it continues."""

from dataclasses import dataclass, field

from briefgate.governor.ledger import Ledger
from briefgate.governor.matching import Chain, Records, find_match
from briefgate.governor.records import Lineage, Outcome, Step, unpack
from briefgate.store.ledger import Record
from briefgate.wire.conversation import Conversation
from briefgate.wire.restore import is_copy
from briefgate.wire.values import Part, Restoration


@dataclass(slots=True)
class Past:
    lineage: Lineage = field(default_factory=Lineage)
    step: Step = field(default_factory=Step)
    """This request's step, so far holding only what the last reply left to it."""
    start: int = 0
    """The number of the newest turn's first block."""
    depth: int = 0
    """How many blocks this request's own record covers."""
    is_whole: bool = True
    """No request between that record and this one went unseen."""
    calls: list[Part] = field(default_factory=list)
    """The last reply's calls, where the provider holds that reply and the client sends no copy."""
    last_id: str = ""


def past_in_history(
    ledger: Ledger, records: Records, conversation: Conversation, chain: Chain, header: str
) -> Past:
    match, depth = find_match(records, conversation, chain, header)
    if match is None:
        return Past(depth=depth, is_whole=False)
    lineage = ledger.lineage(match.record)
    past = Past(lineage, Step(due=[*lineage.due]), match.depth, depth, match.latest)
    outcome = unpack(match.record.outcome, Outcome)
    until = conversation.depth + conversation.ends_with_reply
    if (
        outcome.altered
        and conversation.reply_span(match.depth, until) is not None
        and is_copy(match.reply, outcome.rounds, finished=outcome.finished)
    ):
        past.step.restoration = Restoration(
            match.depth, conversation.depth, outcome.rounds, outcome.finished
        )
        _inherit(past.step, outcome)
    return past


def past_with_provider(ledger: Ledger, record: Record | None, conversation: Conversation) -> Past:
    """For a request that names the reply it continues, and sends only what is new."""
    if record is None:
        return Past(step=Step(detached=True), depth=conversation.depth)
    lineage, outcome = ledger.lineage(record), unpack(record.outcome, Outcome)
    step = Step(due=[*lineage.due], detached=True)
    _inherit(step, outcome)
    calls = [part for part in outcome.rounds[-1] if part.kind == "call"] if outcome.rounds else []
    return Past(lineage, step, depth=conversation.depth, calls=calls, last_id=outcome.last_id)


def _inherit(step: Step, outcome: Outcome) -> None:
    step.told, step.plan = outcome.told, outcome.plan
    step.due += outcome.due
