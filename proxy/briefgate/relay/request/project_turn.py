"""One request in a project: find its past, ask the governor, record it, and set up its reply."""

import secrets
import time
from dataclasses import replace
from functools import partial

import msgspec

from briefgate.core.errors import Unavailable
from briefgate.core.text import storable
from briefgate.core.values import RequestInfo, Tool
from briefgate.features.registry import Features
from briefgate.governor.advice import Advice
from briefgate.governor.events import Abilities, NewTurn, Place
from briefgate.governor.governor import Governor, Interest
from briefgate.governor.state import State
from briefgate.relay.ledger.continuation import (
    Continuation,
    continue_history,
    continue_stored_reply,
    restore_kept_turns,
    scope_name,
)
from briefgate.relay.ledger.ledger import Ledger, Step, pack
from briefgate.relay.ledger.matching import HistoryKeys, turn_hash
from briefgate.relay.reply.events import ReplyEvents, RequestTranscript, SentRequest
from briefgate.relay.reply.turn import ReplyRecorder, Turn
from briefgate.relay.request.newest import NewestTurn, Whereabouts, has_hooks, read_newest
from briefgate.store.ledger import Record
from briefgate.wire.conversation import Conversation
from briefgate.wire.placement import Placement, describe, place_preface
from briefgate.wire.providers import ECHO
from briefgate.wire.rewrite import Omission, with_additions, with_omissions
from briefgate.wire.values import Instructions, Preface
from briefgate.workspace.paths.collector import Budget

# This is OpenAI's limit for Chat. We offer no tool past it in any dialect, which may be translated.
_MOST_TOOLS = 128
_LONGEST_PROMPT = 4000
_NO_RECORD = (
    "the ledger has no record of this history, so the model is told everything afresh. It began "
    "without briefgate, was rewritten, or paused for longer than retention.ledger_days"
)


class ProjectTurn:
    def __init__(
        self,
        ledger: Ledger,
        features: Features,
        conversation: Conversation,
        request: RequestInfo,
        place: Place,
        whereabouts: Whereabouts,
    ) -> None:
        self._ledger, self._features, self._trace = ledger, features, place.trace
        self._conversation, self._request, self._place = conversation, request, place
        self._whereabouts, self._origin = whereabouts, whereabouts.origin
        self._id = secrets.token_hex(12)
        self._header = storable(place.agent.conversation(request.headers))
        self._options = conversation.options
        scope = (self._origin.project_id, place.workflow, request.user, self._options.continues)
        self._keys = HistoryKeys(conversation, *scope)
        # A provider that holds the history may hold its tools too.
        self._has_tools = conversation.has_tools or bool(self._options.continues)
        self._is_offline = False
        # Open models' templates mishandle a message that follows a tool's.
        is_translated = request.translated(conversation.model)
        self._instructions_apart = place.settings.briefs.placement == "auto" and not is_translated
        self._is_free_text = self._options.single_reply and not self._options.structured
        wants_notices = place.settings.notices if request.notices is None else request.notices
        self._shows_notices = self._is_free_text and wants_notices

    def prepare(self, stored_reply: Record | None) -> Turn:
        """`stored_reply` is the record of the reply that the provider holds and this continues."""
        trace, past = self._trace, self._find_past(stored_reply)
        trace.conversation = name = self._header or past.lineage.history or self._id
        actor = replace(self._place.actor, conversation=name)
        self._place = replace(self._place, actor=actor, can=self._abilities())

        if self._is_left_alone(past):
            return self._turn(past, past.step)
        newest = NewestTurn()
        with trace.shield("no references were read"):
            budget = Budget(self._request.abandoned.is_set)
            newest = read_newest(self._conversation, past, self._place, self._whereabouts, budget)
        if not self._is_offline or (past.is_whole and not self._request.dry):
            with trace.shield("nothing new was added"):
                return self._recorded_turn(past, newest)
        # The reply's calls are still checked.
        return self._turn(past, past.step, self._governor(past, newest))

    def _is_left_alone(self, past: Continuation) -> bool:
        """Whether it gets only its earlier additions back. The trace is told why."""
        conversation, request, place = self._conversation, self._request, self._place
        trace, system, words = place.trace, conversation.system, conversation.last_words
        is_side = request.side or conversation.asks_for_summary
        if is_side or place.agent.is_side(
            request.headers, system=system, last_user=words, has_tools=self._has_tools
        ):
            trace.kind = "side"
            trace.skip("new context and notes", "this is a side request")
            return True
        trace.kind = "turn"
        if (self._options.continues or conversation.last_reply) and not past.lineage.record:
            trace.skip("earlier additions", _NO_RECORD)
        # `run` turns an agent's hooks off, so there a mark is left over from earlier.
        if not request.in_run and has_hooks(conversation, place, self._header):
            trace.skip("new context, checks and notes", "the agent's hooks apply them")
            return True
        absence = place.workspace.project.absence
        if absence:
            # Its briefs and notes would look deleted, and the model would be told so.
            trace.warn(f"nothing new was added, and no notes are taken: {absence}")
        return bool(absence)

    def _find_past(self, stored_reply: Record | None) -> Continuation:
        ledger, conversation = self._ledger, self._conversation
        if self._options.continues:
            return continue_stored_reply(ledger, stored_reply, conversation)
        try:
            ledger.catch_up()
            past = continue_history(ledger, ledger, conversation, self._keys, self._header)
            if not past.lineage.record:
                user, origin = self._request.user, self._origin
                past.kept = restore_kept_turns(
                    past.step, ledger, conversation, user, origin, self._header
                )
                # A compacted history goes on from its own facts, and a sub-agent from its parent's.
                names = self._header, storable(self._place.agent.parent(self._request.headers))
                past.step.changes = ledger.facts_of(user, origin.project_id, *names)
            return past
        except Unavailable as error:
            self._trace.warn(
                f"only the additions that this process remembers were put back: {error}"
            )
            self._is_offline = True
        return continue_history(ledger, ledger.remembered, conversation, self._keys, self._header)

    def _abilities(self) -> Abilities:
        options = self._options
        may_ask_again = not (self._is_offline or self._conversation.bars_rounds)
        return Abilities(
            has_tools=self._has_tools,
            instruct=self._is_free_text,
            read_history=True,
            stop_calls=options.single_reply,
            hold_writes=self._has_tools and options.single_reply and may_ask_again,
            tell_person=self._shows_notices or self._request.in_run,
            save=not self._request.dry,
        )

    def _governor(self, past: Continuation, newest: NewestTurn) -> Governor:
        state = past.lineage.state.after(past.step.changes)
        governor = self._features.governor(self._place, state)
        if newest.results:
            governor.on_results(newest.results)
        return governor

    def _recorded_turn(self, past: Continuation, newest: NewestTurn) -> Turn:
        conversation, trace = self._conversation, self._trace
        # What cannot be recorded is not added, since it could not be put back.
        where = None
        if not self._is_offline:
            where = place_preface(conversation, past.start, apart=self._instructions_apart)
            if where is None:
                trace.skip("the preface", "nothing in this turn may hold text, so it waits")
        if self._options.is_reviewed:
            newest.prompt = partial(self._words_since, past.start - 1)
        turn = NewTurn(
            newest.references,
            newest.prompt,
            partial(RequestTranscript, conversation, past.start),
            declares_tools=conversation.has_tools,
            can_add=where is not None,
            can_report=where is not None and where.holds_text,
            offline=self._is_offline,
            typed=newest.typed,
            kept=past.kept,
        )
        governor = self._governor(past, newest)
        advice = governor.on_turn(turn)
        step = msgspec.structs.replace(
            past.step,
            changes=past.step.changes.then(governor.commit()),
            scope=scope_name(conversation, self._origin.workflow),
        )
        if self._origin != past.lineage.origin:
            step.origin = self._origin
        if not self._is_offline:
            self._add(advice, where, past, step)
        record = self._record(past, step)
        if self._is_offline:
            self._ledger.postpone(record)
        prepared = self._turn(past, step, governor, record)
        if prepared.events:
            prepared.events.notices += advice.notices
        return prepared

    def _words_since(self, start: int) -> str:
        """Notes that had to wait for a result are still chosen by the prompt before it."""
        blocks = self._conversation.blocks(max(start, 0))
        texts = [block.text for _, role, block in blocks if (role, block.kind) == ("user", "text")]
        return self._place.agent.own_words("\n".join(texts)[-_LONGEST_PROMPT:])

    def _add(self, advice: Advice, where: Placement | None, past: Continuation, step: Step) -> None:
        """Put the governor's advice into this request's step."""
        conversation = self._conversation
        step.omissions = [
            Omission(past.start, conversation.depth, text, instead)
            for text, instead in advice.omissions
        ]
        # Tools come first in a prompt, so they can only be added before anything is signed.
        is_first = not (past.lineage.record or self._options.continues)
        may_offer = is_first and conversation.has_tools and not conversation.bars_rounds
        if advice.tools and may_offer and not conversation.has_signed_reasoning:
            step.tools = self._fitting(advice.tools, _MOST_TOOLS)
        if where is None or not advice.text:
            return
        step.preface = Preface(where.block, advice.text)
        if where.instructions_follow and advice.instructions:
            text = advice.instructions + conversation.dialect.after_instructions
            instructions = Instructions(text, conversation.has_system_messages)
            step.preface = Preface(where.block, advice.reports, instructions)
        step.prefaced = (past.depth - where.block, turn_hash(conversation, where.block, past.depth))
        self._trace.preface = step.preface.whole
        self._trace.placement = describe(conversation, step.preface)

    def _record(self, past: Continuation, step: Step) -> Record:
        return Record(
            id=self._id,
            history=past.lineage.history or self._id,
            parent=past.lineage.record,
            key=self._keys.keys([past.depth])[past.depth],
            full_hash=self._keys.full_hash(past.depth),
            conversation=self._header,
            created=time.time(),
            turn=pack(step),
            signature_hash=past.signature_hash,
            user=self._request.user,
            project_id=self._origin.project_id,
        )

    def _turn(
        self,
        past: Continuation,
        step: Step,
        governor: Governor | None = None,
        record: Record | None = None,
    ) -> Turn:
        """Return the request with all the additions of its history."""
        conversation, request, trace = self._conversation, self._request, self._trace
        lineage = past.lineage.after(self._id, step)
        if record and not request.dry:
            self._ledger.add(record, lineage)
        tools = self._fitting(list(lineage.tools), conversation.dialect.most_tools)
        held_calls = past.calls if step.detached else ()
        trace.replayed = len(past.lineage.prefaces) + len(lineage.restorations)

        turn = Turn(conversation, trace)
        shortened = with_omissions(conversation, lineage.omissions)
        turn.body = with_additions(
            shortened, lineage.prefaces, lineage.restorations, tools, held_calls, past.last_id
        )
        if step.preface:
            turn.preface = step.preface.whole
        if record or (request.shared_account and turn.options.stores):
            is_urgent = record is not None and not step.can_be_worked_out_again
            turn.recorder = ReplyRecorder(
                self._ledger, turn.options, request, trace, record, governor, is_urgent
            )
        if request.side or request.dry:
            return turn
        turn.shows_notices = self._shows_notices
        turn.needs_text = self._place.agent.needs_text
        with trace.shield("the reply was left as it is"):
            turn.events = self._events(turn, governor, tools, lineage.state)
        return turn

    def _events(
        self, turn: Turn, governor: Governor | None, tools: list[Tool], state: State
    ) -> ReplyEvents | None:
        options, obstacle = self._options, self._conversation.bars_rounds
        is_recorded = bool(turn.recorder and turn.recorder.record)
        interest = Interest.NONE
        if governor:
            interest = governor.interest()
            if obstacle and self._has_tools and self._place.settings.briefs.hold_writes:
                self._trace.skip("holding writes", obstacle)
        # A folder project's notes are files, so they are kept while the database is down.
        keeps_notes = is_recorded or (self._is_offline and bool(self._place.workspace.project.root))
        if not (keeps_notes and options.single_reply) or turn.model == ECHO:
            interest &= ~Interest.REPORTS
        # Once our tools are in a history, a call of one is answered wherever that can be done.
        own_tools: frozenset[str] = frozenset()
        if options.repeatable and options.single_reply:
            own_tools = frozenset(tool.name for tool in tools)
        if not (interest or own_tools):
            return None
        if governor is None:  # A side request is not governed, but may call our tools.
            governor = self._features.governor(replace(self._place, can=Abilities()), state)
        events = ReplyEvents(
            governor,
            interest,
            SentRequest(self._conversation),
            own_tools=own_tools,
            # A round that is not recorded could not be put back on the next turn.
            bars_rounds=bool(obstacle) or not is_recorded,
            instructions_apart=self._instructions_apart and turn.model != ECHO,
        )
        if events.stops_calls:
            events.sent.keep(turn.body)
        return events

    def _fitting(self, tools: list[Tool], most: int | None) -> list[Tool]:
        """Return those of our tools that there is room for. A client's tool keeps its name."""
        if not tools:
            return []
        theirs = self._conversation.tools
        taken = {tool.name for tool in theirs}
        ours = [tool for tool in tools if tool.name not in taken]
        if most and ours and sum(not tool.deferred for tool in theirs) + len(ours) > most:
            self._trace.skip("our tools", f"with them the request would have over {most} tools")
            return []
        return ours
