"""From a client's request to a turn that is ready to send. All of this blocks."""

import secrets
import time
from dataclasses import dataclass, replace

from briefgate.config.agents import Agent
from briefgate.core.errors import NotFound, Refusal, Unavailable
from briefgate.core.text import storable
from briefgate.core.trace import Trace
from briefgate.core.values import DEFAULT, Actor
from briefgate.governor.ask import Ask
from briefgate.governor.briefing import Briefing
from briefgate.governor.decision import decide, fitting
from briefgate.governor.governed import GovernedTurn, Surroundings
from briefgate.governor.hub import Hub
from briefgate.governor.ledger import Ledger
from briefgate.governor.matching import Chain
from briefgate.governor.ownership import own_handles
from briefgate.governor.past import Past, past_in_history, past_with_provider
from briefgate.governor.records import Lineage, Origin, Step, pack
from briefgate.governor.shelf import Shelf
from briefgate.governor.turn import Owner, Turn
from briefgate.governor.whereabouts import Whereabouts
from briefgate.paths import Finder
from briefgate.projects import Hints, Place
from briefgate.store.ledger import Record
from briefgate.upstream.echo import ECHO
from briefgate.wire.conversation import Conversation
from briefgate.wire.dialect import Dialect
from briefgate.wire.rewrite import Additions, with_additions


@dataclass(frozen=True, slots=True)
class _Situation:
    agent: Agent
    place: Place
    origin: Origin
    held: Record | None
    """The record of the reply that the provider holds and this request continues."""


class Planner:
    def __init__(self, hub: Hub) -> None:
        self.ledger = Ledger(hub.store)
        self._hub = hub
        self._shelf = Shelf()
        self._whereabouts = Whereabouts(hub.agents)

    def plan(self, dialect: Dialect, body: bytes, ask: Ask, trace: Trace) -> Turn:
        """Raises only for a request that must be refused. Our own failures become warnings."""
        conversation = Conversation(dialect, body)
        trace.dialect, trace.model = dialect.name, conversation.model[:200]
        if ask.project and not ask.off:
            try:
                self._hub.projects.named(ask.project)
            except NotFound as error:
                raise Refusal(404, str(error)) from None
        if ask.shared_account or ask.shared_models(conversation.model):
            ask = replace(ask, shared_account=True)
            own_handles(self.ledger, ask, conversation.stored_ids)
        if ask.off or not conversation.items:
            why = "X-Briefgate is off" if ask.off else "it has no history that we can read"
            trace.skip("the whole request", why)
        else:
            with trace.shield("the request was relayed untouched"):
                if situation := self._situate(conversation, ask, trace):
                    return self._govern(conversation, ask, situation, trace)
        return Turn(
            conversation, trace, Owner(self.ledger, ask.user, ask.project, ask.shared_account)
        )

    def _situate(self, conversation: Conversation, ask: Ask, trace: Trace) -> _Situation | None:
        if self._whereabouts.agents is not self._hub.agents:
            self._whereabouts = Whereabouts(self._hub.agents)
        project, held, before = ask.project, None, Origin()
        if continues := conversation.options.continues:
            handle = own_handles(self.ledger, ask, [continues]).get(continues)
            if handle and (held := self.ledger.get(handle.record)):
                project, before = handle.project, self.ledger.lineage(held).origin
        agent = self._whereabouts.agent(conversation, ask.headers, before.agent)
        first, latest = self._whereabouts.stated(conversation, agent)
        if not project and ask.allowed is not None and len(ask.allowed) == 1:
            [project] = ask.allowed
        hints = Hints(
            project=project,
            root=ask.root or before.root,
            ref=ask.ref or before.ref,
            first_cwd=before.first_cwd or first.cwd,
            cwd=latest.cwd or before.cwd,
            stated_root=before.stated_root or first.root,
            branch=latest.branch or before.branch,
            allowed=ask.allowed,
        )
        trace.agent = agent.name
        if (place := self._hub.projects.locate(hints)) is None:
            where = f"its directory {first.cwd} is in" if first.cwd else "it names no directory and"
            trace.skip("the whole request", f"{where} no project")
            return None
        for remark in place.remarks:
            trace.skip("the project", remark)
        origin = Origin(
            project_id=place.project.id,
            workflow=ask.workflow or before.workflow or DEFAULT,
            agent=agent.name,
            **{name: getattr(hints, name) for name in _INHERITED},
        )
        same = (origin.project_id, origin.workflow) == (before.project_id, before.workflow)
        trace.project, trace.project_id = place.project.name, place.project.id
        trace.workflow, trace.branch = origin.workflow, place.branch
        return _Situation(agent, place, origin, held if same else None)

    def _govern(self, conversation: Conversation, ask: Ask, at: _Situation, trace: Trace) -> Turn:
        header = storable(at.agent.conversation(ask.headers))
        scope = (at.origin.project_id, at.origin.workflow, ask.user, conversation.options.continues)
        chain = Chain(conversation, *scope)
        past, is_stored = self._past(conversation, chain, header, at, trace)
        record_id = secrets.token_hex(12)
        trace.conversation = header or past.lineage.history or record_id
        around = self._surroundings(ask, at, trace)
        is_side = ask.side or _is_side(conversation, at.agent, ask)
        trace.kind = "side" if is_side else "turn"
        if is_side:
            trace.skip("new context and notes", "this is a side request")

        def recorded(step: Step) -> tuple[Record, Lineage]:
            step.origin = None if at.origin == past.lineage.origin else at.origin
            lineage = past.lineage.after(record_id, step)
            key, strict = chain.keys([past.depth])[past.depth], chain.strict(past.depth)
            parent, now = past.lineage.record, time.time()
            record = Record(
                record_id, lineage.history, parent, key, strict, header, now, pack(step)
            )
            return record, lineage

        record, lineage, is_told = None, past.lineage.after(record_id, past.step), False
        if is_stored and not is_side:
            with trace.shield("nothing new was added"):
                decided = recorded(decide(conversation, past, around, at.agent, trace, dry=ask.dry))
                if not ask.dry:
                    self.ledger.add(*decided)
                (record, lineage), is_told = decided, True
        if not (is_told or is_side or ask.dry):
            # What cannot be recorded must not be said: we could not say it again.
            trace.preface, trace.placement, trace.briefs = "", "", []
            if past.is_whole:
                record, lineage = recorded(past.step)
                self.ledger.add_later(record, lineage)

        tools = fitting(lineage.tools, conversation, trace) if lineage.tools else []
        additions = Additions(
            lineage.prefaces, lineage.restorations, tools, past.calls, past.last_id
        )
        trace.replayed = len(past.lineage.prefaces) + len(lineage.restorations)
        owner = Owner(self.ledger, ask.user, at.place.project.name, ask.shared_account)
        body = with_additions(conversation, additions)
        turn = GovernedTurn(conversation, trace, owner, body, around, lineage, record)
        with trace.shield("the reply was left as it is"):
            if (
                record
                and around.notebook
                and conversation.options.single_reply
                and turn.model != ECHO
            ):
                turn.take_notes()
            if conversation.options.repeatable and not (ask.side or ask.dry):
                holds = is_told and at.place.project.settings.briefs.hold_writes
                own = frozenset(tool.name for tool in tools)
                turn.allow_rounds(
                    self._shelf, own, hold_writes=holds and conversation.allows_rounds
                )
        return turn

    def _past(
        self, conversation: Conversation, chain: Chain, header: str, at: _Situation, trace: Trace
    ) -> tuple[Past, bool]:
        """The past, and whether it comes from the database."""
        ledger = self.ledger
        if conversation.options.continues:
            return past_with_provider(ledger, at.held, conversation), True
        try:
            ledger.catch_up()
            return past_in_history(ledger, ledger.stored, conversation, chain, header), True
        except Unavailable as error:
            trace.warn(f"only the additions that this process remembers were put back: {error}")
            return past_in_history(ledger, ledger.remembered, conversation, chain, header), False

    def _surroundings(self, ask: Ask, at: _Situation, trace: Trace) -> Surroundings:
        hub, place, workflow = self._hub, at.place, at.origin.workflow
        notebook = None
        if place.project.settings.notes.enabled:
            with trace.shield("the notes were left out"):
                notebook = hub.notebooks.get(place.project, workflow)
        return Surroundings(
            actor=Actor(ask.user, at.agent.name, place.branch, ask.component, trace.conversation),
            finder=Finder(place.tree, place.frame, at.agent),
            briefing=Briefing(hub.briefs, place, trace),
            workflow=hub.workflows.get(place.project, workflow),
            notebook=notebook,
        )


_INHERITED = ("root", "ref", "first_cwd", "cwd", "stated_root", "branch")


def _is_side(conversation: Conversation, agent: Agent, ask: Ask) -> bool:
    return conversation.asks_for_summary or agent.is_side(
        ask.headers,
        system=conversation.system,
        last_user=conversation.last_words,
        has_tools=conversation.has_tools or bool(conversation.options.continues),
    )
