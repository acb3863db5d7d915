"""Our say over the reply to a request that belongs to a project: notes, held writes, our tools."""

import asyncio
from dataclasses import dataclass

from briefgate.briefs import Brief
from briefgate.core.trace import Trace
from briefgate.core.values import Actor, Reference
from briefgate.director import Workflow
from briefgate.governor.briefing import Briefing
from briefgate.governor.preface import NOTES, News, context_block, mark_told
from briefgate.governor.records import Lineage, Outcome, Told, pack, with_work
from briefgate.governor.shelf import Shelf, Shelved
from briefgate.governor.turn import Owner, Turn
from briefgate.notes import UPDATE_KEYS, Notebook, parse_update
from briefgate.paths import Finder
from briefgate.store.ledger import Record
from briefgate.wire.codec import Json, as_dict, try_loads
from briefgate.wire.conversation import Conversation
from briefgate.wire.rewrite import with_round
from briefgate.wire.stream import Piece, Reader, Writer
from briefgate.wire.values import reply_mark, reply_seal, visible_calls

_HELD = (
    "Not run: nothing was changed. This writes where a brief applies that you had not seen. "
    "Read it, then repeat the call, or revise it to follow the brief."
)
_HELD_AFTER = (
    "Not run, because an earlier call of this turn was held. Repeat it if it still applies."
)
_NO_REPLY = "none"
_FAILED = "Not run: briefgate failed to answer this call."


@dataclass(frozen=True, slots=True)
class Surroundings:
    """The context of one conversation."""

    actor: Actor
    finder: Finder
    briefing: Briefing
    workflow: Workflow
    notebook: Notebook | None
    """None if notes are off."""


class GovernedTurn(Turn):
    def __init__(
        self,
        conversation: Conversation,
        trace: Trace,
        owner: Owner,
        body: bytes,
        around: Surroundings,
        lineage: Lineage,
        record: Record | None,
    ) -> None:
        super().__init__(conversation, trace, owner)
        self.edited, self._body = body is not conversation.body, body
        self._around, self._lineage, self._record = around, lineage, record
        self._told = Told(lineage.told)
        self._told_in_hidden: dict[str, str] = {}
        self._work = lineage.work
        self._due: list[str] = []
        self._plan: int | None = None
        self._reads_result = self._may_hold = False
        self._sent: Shelved | None = None

    def take_notes(self) -> None:
        self.takes_tags = not self.options.structured
        self._reads_result = self.options.structured

    def allow_rounds(self, shelf: Shelf, own_tools: frozenset[str], *, hold_writes: bool) -> None:
        self.own_tools, self.holds_writes = own_tools, hold_writes
        if self.own_tools or self.holds_writes:
            self._shelf, self._sent = shelf, shelf.put(self._body)

    async def judge(self, call: Piece, *, done: bool) -> bool | None:
        with self.trace.shield("checking a write"):
            if not self._around.finder.may_write(call.name):
                return False
            if done:
                return await asyncio.to_thread(lambda: bool(self._unseen(self._writes(call))))
            writes = self._around.finder.writes_so_far(call.name, call.text)
            if writes is not None:
                return bool(writes and await asyncio.to_thread(self._unseen, writes))
            # The call is taking its time. That need not delay it, if there is no brief to hold for.
            if call.length and not self._may_hold:
                self._may_hold = await asyncio.to_thread(
                    self._around.briefing.any_unseen, self._told
                )
                self.holds_writes = self._may_hold
            return None if self.holds_writes else False
        return False

    def keep(self, update: Json) -> bool:
        around = self._around
        known = {key: value for key, value in update.items() if key in UPDATE_KEYS}
        if around.notebook is None or (update and not known):
            self.trace.skip("a context update", "it has none of the known keys")
            return False
        for key in update.keys() - known.keys():
            self.trace.skip(f"the key {key!r:.40} of a context update", "it is not a known key")
        with self.trace.shield("a context update was not saved"):
            told = around.briefing.texts(self._told)
            recorded = around.notebook.record(parse_update(known), around.actor, self._work, told)
            for entry in recorded.entries:
                mark_told(self._told, NOTES, entry)
            self.trace.notes_kept += recorded.kept + recorded.held
            if recorded.unmatched:
                self.trace.skip("part of `resolved`", "it names no open blocker")
            return True
        return False

    def answer(self, calls: list[Piece]) -> None:
        for call in calls:
            call.answer = _FAILED
            with self.trace.shield("answering a call"):
                call.answer = self._run(call) if self.is_own(call) else self._hold(call)
            self.trace.answers.append(call.answer)

    def next_request(self, writer: Writer[Reader], *, last: bool) -> bytes:
        assert self._sent, "calls are hidden only where rounds are allowed"
        body = with_round(self._history(), writer.rounds[-1], last=last)
        self._told_in_hidden = dict(self._told.changes)
        self._save(writer, finished=False)
        self._sent.discard()
        self._sent = self._shelf.put(body)
        return body

    @property
    def is_recorded(self) -> bool:
        return self._record is not None or super().is_recorded

    def finish(self, writer: Writer[Reader]) -> None:
        if self._reads_result:
            words = "".join(part.visible_text for part in writer.rounds[-1].parts())
            if update := {k: v for k, v in as_dict(try_loads(words)).items() if k in UPDATE_KEYS}:
                self.keep(update)
        self._save(writer, finished=True)
        self._claim(writer, self._record)

    def refused(self) -> None:
        if self._record:
            with self.trace.shield("the refusal is not yet in the ledger"):
                self.owner.ledger.update(self._record._replace(mark=_NO_REPLY))

    def close(self) -> None:
        if self._sent:
            self._sent.discard()

    def _history(self) -> Conversation:
        """The request that the model is answering."""
        assert self._sent
        return Conversation(self.dialect, self._sent.read())

    def _writes(self, call: Piece) -> list[Reference]:
        return [each for each in self._around.finder.in_call(call.name, call.text) if each.write]

    def _unseen(self, writes: list[Reference]) -> list[Brief]:
        briefing = self._around.briefing
        unseen = [b for b in briefing.look_up(writes)[0] if briefing.holds_writes(b, self._told)]
        return briefing.missing(unseen, self._told, self._history)

    def _hold(self, call: Piece) -> str:
        around, writes = self._around, self._writes(call)
        self.trace.held += (each.path for each in writes)
        if not (briefs := self._unseen(writes)):
            return _HELD_AFTER
        delivery = around.briefing.deliver(briefs, self._told)
        self._due += delivery.due
        self._work = with_work(self._work, around.briefing.look_up(writes)[1])
        news = News()
        with self.trace.shield("the notes were left out"):
            if around.notebook:
                entries = around.notebook.entries(around.actor, self._work)
                news.collect(self._told, NOTES, entries, complete=False)
        notes = context_block(news, self._told, first=False, instruct=False)
        return "\n\n".join(filter(None, [_HELD, notes, delivery.text]))

    def _run(self, call: Piece) -> str:
        seen = self._lineage.plan if self._plan is None else self._plan
        answer = self._around.workflow.answer(call.name, call.text, self._around.actor, seen)
        self._plan = answer.plan_version
        self.trace.plan_saved |= answer.saved
        return answer.text

    def _save(self, writer: Writer[Reader], *, finished: bool) -> None:
        if self._record is None:
            return
        rounds = [reader.parts() for reader in writer.rounds]
        parts = [part for each in rounds for part in each]
        altered = writer.altered
        # A provider that holds the history sends us no copy of the calls, so we keep them.
        keeps = altered or (self.options.stores and visible_calls(parts))
        outcome = Outcome(
            rounds=rounds if keeps else [],
            altered=altered,
            finished=finished,
            compacted=any(part.is_summary for part in parts),
            told=self._told.changes,
            told_in_hidden=self._told_in_hidden,
            due=self._due,
            plan=self._plan,
            last_id=writer.rounds[-1].id if writer.spliced else "",
        )
        self._record = self._record._replace(
            mark=reply_mark(parts) if finished else "",
            seal=self._record.seal or reply_seal(parts),
            outcome=pack(outcome),
        )
        with self.trace.shield("the reply is not yet in the ledger"):
            self.owner.ledger.update(self._record)
