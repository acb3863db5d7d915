"""From a client's request to a turn that is ready to send. All of this blocks."""

import secrets
import time
from dataclasses import replace

from briefgate.core.errors import NotFound, Refusal, Unavailable
from briefgate.core.text import storable
from briefgate.core.trace import Trace
from briefgate.core.values import Actor
from briefgate.governor.ask import Ask
from briefgate.governor.briefing import Briefing
from briefgate.governor.decision import Decision, fitting
from briefgate.governor.governed import GovernedTurn, Surroundings
from briefgate.governor.hub import Hub
from briefgate.governor.ledger import Ledger
from briefgate.governor.matching import Chain
from briefgate.governor.ownership import own_handles
from briefgate.governor.past import Past, past_in_history, past_with_provider
from briefgate.governor.records import Lineage, Step, pack
from briefgate.governor.shelf import Shelf
from briefgate.governor.situation import Situation, situate
from briefgate.governor.turn import Owner, Turn
from briefgate.governor.whereabouts import Whereabouts
from briefgate.store.ledger import Record
from briefgate.upstream.echo import ECHO
from briefgate.wire.conversation import Conversation
from briefgate.wire.dialect import Dialect
from briefgate.wire.rewrite import Additions, with_additions


class Planner:
    def __init__(self, hub: Hub) -> None:
        self.hub = hub
        self.ledger = Ledger(hub.store)
        self.shelf = Shelf()
        self._whereabouts = Whereabouts(hub.agents)

    def plan(self, dialect: Dialect, body: bytes, ask: Ask, trace: Trace) -> Turn:
        """Raises only for a request that must be refused. Our own failures become warnings."""
        conversation, hub = Conversation(dialect, body), self.hub
        trace.dialect, trace.model = dialect.name, conversation.model[:200]
        if ask.project and not ask.off:
            try:
                hub.projects.named(ask.project)
            except NotFound as error:
                raise Refusal(404, str(error)) from None
        if ask.shared_account or ask.shared_models(conversation.model):
            ask = replace(ask, shared_account=True)
            own_handles(self.ledger, ask, conversation.stored_ids)
        if self._whereabouts.agents is not hub.agents:
            self._whereabouts = Whereabouts(hub.agents)
        if ask.off or not (conversation.items or conversation.options.continues):
            why = "X-Briefgate is off" if ask.off else "it has no history that we can read"
            trace.skip("the whole request", why)
        else:
            with trace.shield("the request was relayed untouched"):
                at = situate(conversation, ask, trace, self._whereabouts, hub.projects, self.ledger)
                if at:
                    return _Plan(self, conversation, ask, at, trace).turn()
        owner = Owner(self.ledger, ask.user, ask.project, ask.shared_account)
        return Turn(conversation, trace, owner)


class _Plan:
    """One request that belongs to a project."""

    def __init__(
        self, planner: Planner, conversation: Conversation, ask: Ask, at: Situation, trace: Trace
    ) -> None:
        self._ledger, self._shelf = planner.ledger, planner.shelf
        self._conversation, self._ask, self._at, self._trace = conversation, ask, at, trace
        self._id = secrets.token_hex(12)
        self._header = storable(at.agent.conversation(ask.headers))
        scope = (at.origin.project_id, at.origin.workflow, ask.user, conversation.options.continues)
        self._chain = Chain(conversation, *scope)
        self._past, self._is_stored = self._find_past()
        trace.conversation = self._header or self._past.lineage.history or self._id
        self._around = self._surroundings(planner.hub)

    def turn(self) -> Turn:
        conversation, ask, past, trace = self._conversation, self._ask, self._past, self._trace
        is_side = ask.side or self._is_side()
        trace.kind = "side" if is_side else "turn"
        if is_side:
            trace.skip("new context and notes", "this is a side request")
        told = None if is_side else self._tell()
        remembered = told or (None if is_side else self._keep_silent())
        record, lineage = remembered or (None, past.lineage.after(self._id, past.step))

        tools = (
            fitting(lineage.tools, conversation, conversation.dialect.most_tools, trace)
            if lineage.tools
            else []
        )
        additions = Additions(
            lineage.prefaces,
            lineage.restorations,
            tools,
            past.calls if past.step.detached else (),
            past.last_id,
        )
        trace.replayed = len(past.lineage.prefaces) + len(lineage.restorations)
        body = with_additions(conversation, additions)

        project, options = self._at.place.project, conversation.options
        owner = Owner(self._ledger, ask.user, project.name, ask.shared_account)
        turn = GovernedTurn(conversation, trace, owner, body, self._around, lineage, record)
        if ask.side or ask.dry or turn.model == ECHO:
            return turn
        with trace.shield("the reply was left as it is"):
            if record and self._around.notebook and options.single_reply:
                turn.take_notes()
            holds = bool(told) and project.settings.briefs.hold_writes and self._has_tools()
            if holds and conversation.bars_rounds:
                trace.skip("holding writes", conversation.bars_rounds)
            # Once our tools are in a history, a call of one is answered wherever that can be done.
            if options.repeatable:
                own = frozenset(tool.name for tool in tools)
                turn.allow_rounds(
                    self._shelf, own, hold_writes=holds and not conversation.bars_rounds
                )
        return turn

    def _tell(self) -> tuple[Record, Lineage] | None:
        """Decide what is new, and record it before it is sent."""
        if self._is_stored:
            with self._trace.shield("nothing new was added"):
                recorded = self._recorded(self._decision().step(capture=not self._ask.dry))
                if not self._ask.dry:
                    self._ledger.add(*recorded)
                return recorded
        return None

    def _keep_silent(self) -> tuple[Record, Lineage] | None:
        """What cannot be recorded must not be said, since we could not say it again."""
        trace = self._trace
        trace.preface, trace.placement, trace.briefs = "", "", []
        if self._past.is_whole and not self._ask.dry:
            with trace.shield("the turn was not remembered"):
                recorded = self._recorded(self._decision().postponed())
                self._ledger.add_later(*recorded)
                return recorded
        return None

    def _decision(self) -> Decision:
        return Decision(self._conversation, self._past, self._at, self._around, self._trace)

    def _recorded(self, step: Step) -> tuple[Record, Lineage]:
        before, depth = self._past.lineage, self._past.depth
        step.origin = None if self._at.origin == before.origin else self._at.origin
        lineage = before.after(self._id, step)
        record = Record(
            id=self._id,
            history=lineage.history,
            parent=before.record,
            key=self._chain.keys([depth])[depth],
            strict=self._chain.strict(depth),
            conversation=self._header,
            created=time.time(),
            turn=pack(step),
            seal=self._past.seal,
        )
        return record, lineage

    def _find_past(self) -> tuple[Past, bool]:
        """The past, and whether it comes from the database."""
        ledger, history = self._ledger, (self._conversation, self._chain, self._header)
        if self._conversation.options.continues:
            return past_with_provider(ledger, self._at.held, self._conversation), True
        try:
            ledger.catch_up()
            return past_in_history(ledger, ledger.stored, *history), True
        except Unavailable as error:
            self._trace.warn(
                f"only the additions that this process remembers were put back: {error}"
            )
            return past_in_history(ledger, ledger.remembered, *history), False

    def _is_side(self) -> bool:
        conversation = self._conversation
        return conversation.asks_for_summary or self._at.agent.is_side(
            self._ask.headers,
            system=conversation.system,
            last_user=conversation.last_words,
            has_tools=self._has_tools(),
        )

    def _has_tools(self) -> bool:
        """A provider that holds the history may hold its tools too."""
        return self._conversation.has_tools or bool(self._conversation.options.continues)

    def _surroundings(self, hub: Hub) -> Surroundings:
        ask, at, trace = self._ask, self._at, self._trace
        project, notebook = at.place.project, None
        if project.settings.notes.enabled:
            with trace.shield("the notes were left out"):
                notebook = hub.notebooks.get(project, at.origin.workflow)
        return Surroundings(
            actor=Actor(
                ask.user, at.agent.name, at.place.branch, ask.component, trace.conversation
            ),
            finder=at.finder(),
            briefing=Briefing(hub.briefs, at.place, trace),
            workflow=hub.workflows.get(project, at.origin.workflow),
            notebook=notebook,
        )
