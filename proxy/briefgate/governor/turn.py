"""One request that is ready to send, and the say that we have over its reply."""

import time
from dataclasses import dataclass

from briefgate.core.text import storable
from briefgate.core.trace import Trace
from briefgate.governor.ledger import Ledger
from briefgate.store.ledger import Handle, Record
from briefgate.wire.codec import Json
from briefgate.wire.conversation import Conversation
from briefgate.wire.stream import Piece, Reader, Writer


@dataclass(frozen=True, slots=True)
class Owner:
    """Whose the ids of a reply are, if the provider stores it."""

    ledger: Ledger
    user: str
    project: str = ""
    of_items: bool = False
    """Its items' ids are recorded too, because the provider's account is shared."""


class Turn:
    """By itself, it leaves both request and reply as they are. `GovernedTurn` does not.

    It outlives the request's body, so it keeps no reference to the conversation.
    """

    takes_tags = False
    holds_writes = False
    own_tools: frozenset[str] = frozenset()

    def __init__(self, conversation: Conversation, trace: Trace, owner: Owner) -> None:
        self.dialect, self.options = conversation.dialect, conversation.options
        self.model, self.stream = conversation.model, conversation.stream
        self.trace, self.owner = trace, owner
        self.edited = False
        self._body = conversation.body

    def take_body(self) -> bytes:
        body, self._body = self._body, b""
        return body

    def is_own(self, call: Piece) -> bool:
        return call.name in self.own_tools and not call.namespace

    async def judge(self, call: Piece, *, done: bool) -> bool | None:
        """Whether a call of the client's tools must be held; None if it is too early to tell."""
        return False

    # These block, and are called in a thread.

    def keep(self, update: Json) -> bool:
        """Save a context update. False if it was not saved."""
        return False

    def answer(self, calls: list[Piece]) -> None:
        """Give each hidden call its answer."""

    def next_request(self, writer: Writer[Reader], *, last: bool) -> bytes:
        raise NotImplementedError("only a turn that hides calls has further rounds")

    @property
    def is_recorded(self) -> bool:
        return self.options.stores and self.owner.of_items

    def finish(self, writer: Writer[Reader]) -> None:
        """Record the reply, before the client is told that it is over."""
        self._claim(writer, None)

    def refused(self) -> None:
        """Record that the provider gave no reply, so that no history is taken to hold one."""

    def close(self) -> None:
        pass

    def _claim(self, writer: Writer[Reader], record: Record | None) -> None:
        if not self.options.stores:
            return
        ids = [writer.rounds[0].id, self.options.conversation]
        if self.owner.of_items:
            ids += (each for part in writer.rounds[-1].parts() for each in part.ids[:2])
            ids += (
                part.ids[0] for reader in writer.rounds[:-1] for part in reader.parts() if part.ids
            )
        user, project, now = self.owner.user, self.owner.project, time.time()
        short = (storable(each) for each in dict.fromkeys(ids) if 0 < len(each) <= 1024)
        if handles := [
            Handle(each, user, project, record.id if record else "", now) for each in short
        ]:
            with self.trace.shield("recording the reply's id"):
                self.owner.ledger.add_handles(handles, record)
