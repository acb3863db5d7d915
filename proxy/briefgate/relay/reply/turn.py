"""One request that is ready to send, and what may be done with its reply."""

import time
from dataclasses import dataclass, field
from typing import Any

from briefgate.core.text import storable
from briefgate.core.trace import Trace
from briefgate.core.values import RequestInfo
from briefgate.governor.governor import Governor
from briefgate.governor.state import Changes
from briefgate.relay.ledger.ledger import Ledger, Outcome, pack
from briefgate.relay.reply.events import ReplyEvents
from briefgate.store.ledger import ProviderId, Record
from briefgate.wire.conversation import Conversation
from briefgate.wire.dialect import Options
from briefgate.wire.stream import ReplyReader, ReplyWriter
from briefgate.wire.values import reply_hash, signature_hash, visible_calls

_NO_REPLY = "none"
_LONGEST_ID = 1024


@dataclass
class ReplyRecorder:
    """Its methods do blocking I/O."""

    ledger: Ledger
    options: Options
    request: RequestInfo
    trace: Trace
    record: Record | None = None
    """Without a record, only the provider's ids are stored."""
    governor: Governor | None = None
    is_urgent: bool = False
    """The request has something new, so its record cannot wait for the reply's."""
    is_stored: bool = False
    _changes_in_hidden: Changes = field(default_factory=Changes)

    def store(self, failure: str, **changes: Any) -> None:
        """Save the record, with these fields changed. `failure` words the warning."""
        if self.record:
            self.record, self.is_stored = self.record._replace(**changes), True
            with self.trace.shield(failure):
                self.ledger.save(self.record)

    def hidden_round(self, writer: ReplyWriter[ReplyReader]) -> None:
        if self.governor:
            self._changes_in_hidden = self.governor.changes()
        self._save(writer, finished=False)

    def finish(self, writer: ReplyWriter[ReplyReader]) -> None:
        """Call this before the client is told that the reply is over."""
        self._save(writer, finished=True)
        if self.options.stores:
            self._save_ids(writer)

    def refused(self) -> None:
        """The provider gave no reply, so no history may be taken to hold one."""
        self.store("the refusal is not yet in the ledger", reply_hash=_NO_REPLY)

    def _save(self, writer: ReplyWriter[ReplyReader], *, finished: bool) -> None:
        if self.record is None or self.governor is None:
            return
        rounds = [reader.as_answered() for reader in writer.rounds]
        parts = [part for each in rounds for part in each]
        outcome = Outcome(
            altered=writer.altered,
            finished=finished,
            compacted=any(part.is_summary for part in parts),
            changes=self.governor.changes(),
            changes_in_hidden=self._changes_in_hidden,
            judged=self.options.single_reply,
        )
        # A provider that holds the history sends us no copy of the calls, so we keep them.
        if outcome.altered or (self.options.stores and visible_calls(parts)):
            outcome.rounds = rounds
        if writer.spliced:
            outcome.last_id = writer.rounds[-1].id
        self.store(
            "the reply is not yet in the ledger",
            reply_hash=reply_hash(parts) if finished else "",
            signature_hash=self.record.signature_hash or signature_hash(parts),
            outcome=pack(outcome),
        )

    def _save_ids(self, writer: ReplyWriter[ReplyReader]) -> None:
        ids = [writer.rounds[0].id, self.options.conversation]
        if self.request.shared_account:  # then an item's id must be checked too
            for part in writer.rounds[-1].parts():
                ids += part.ids[:2]
            for reader in writer.rounds[:-1]:
                ids += [part.ids[0] for part in reader.parts() if part.ids]
        user, project = self.request.user, self.request.project
        record_id = self.record.id if self.record else ""
        rows = [
            ProviderId(storable(each), user, project, record_id, time.time())
            for each in dict.fromkeys(ids)
            if 0 < len(each) <= _LONGEST_ID
        ]
        if rows:
            with self.trace.shield("recording the reply's id"):
                self.ledger.add_provider_ids(rows, self.record)


class Turn:
    """A new one leaves both request and reply as they are."""

    def __init__(self, conversation: Conversation, trace: Trace) -> None:
        self.dialect, self.options = conversation.dialect, conversation.options
        self.model, self.stream = conversation.model, conversation.stream
        self.body, self.trace = conversation.body, trace
        self.preface = ""
        self.project = ""
        """The name of the project that it belongs to, if any."""
        self.recorder: ReplyRecorder | None = None
        self.events: ReplyEvents | None = None
        """It is None if the governor has no use for the reply."""
        self.shows_notices = False
        self.warning = ""
        """The person is told this at the end of the reply."""
        self.is_repeated_on_error = False
        """The client sends its request again if the stream ends in a server error."""
        self.needs_text = False
        """The client asks the model again if a reply has neither words nor calls."""

    @property
    def must_save(self) -> bool:
        is_urgent = self.recorder is not None and self.recorder.is_urgent
        return is_urgent or (self.events is not None and self.events.sent.is_too_large)

    def save(self) -> None:
        """Do what can be done while the provider thinks. Does blocking I/O, and never raises."""
        if self.recorder:
            self.recorder.store("the turn is kept in memory, and not yet in the ledger")
        if self.events:
            with self.trace.shield("the request stays in memory"):
                self.events.sent.set_aside()

    def replace_body(self, body: bytes) -> None:
        self.body = body
        if self.events:
            self.events.sent.keep(body)

    def take_body(self) -> bytes:
        """A turn lives as long as its stream, so it gives the body up."""
        body, self.body = self.body, b""
        return body
