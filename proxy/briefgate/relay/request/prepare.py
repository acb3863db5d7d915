"""From a client's request to a turn that is ready to send: whose is it, and where?"""

from collections import defaultdict
from dataclasses import replace

import msgspec

from briefgate.config.agents import Agent, Agents, Stated
from briefgate.core.lru import LRU, Memo
from briefgate.core.trace import Trace
from briefgate.core.values import DEFAULT, NAME_A_PROJECT, Actor, RequestInfo, fingerprint
from briefgate.features.checks.check import FILE_NAME
from briefgate.features.registry import Features
from briefgate.governor.events import Place
from briefgate.relay.ledger.ledger import Ledger, own_ids
from briefgate.relay.reply.turn import ReplyRecorder, Turn
from briefgate.relay.request.newest import Whereabouts
from briefgate.relay.request.project_turn import ProjectTurn
from briefgate.wire.conversation import Conversation
from briefgate.wire.dialect import Dialect
from briefgate.wire.notices import with_gaps_filled, without_notices
from briefgate.workspace.projects import Origin, Projects

_IN_NO_PROJECT = (
    "This conversation is in no project, so no project's briefs, checks or budget apply to it. "
    + NAME_A_PROJECT
)


class TurnPreparer:
    def __init__(
        self, ledger: Ledger, projects: Projects, agents: Agents, features: Features
    ) -> None:
        self._ledger, self._projects, self._features = ledger, projects, features
        self._agents = agents
        # Each distinct message is searched once, however often it is sent.
        self._recognised: LRU[str, str] = LRU(1024)
        self._stated = defaultdict[str, Memo[tuple[Stated, ...]]](Memo)

    def prepare(self, dialect: Dialect, body: bytes, request: RequestInfo, trace: Trace) -> Turn:
        """Raises only for a request that must be refused. Our own failures become warnings."""
        conversation = sent = Conversation(dialect, body)
        with trace.shield("notices were left in the history"):
            conversation = without_notices(conversation)
        trace.dialect, trace.model = conversation.dialect.name, conversation.model[:200]
        if request.project and not request.off:
            self._projects.named(request.project)  # An unknown project is refused.
        if request.shared_account or request.shared_models(conversation.model):
            request = replace(request, shared_account=True)
            own_ids(self._ledger, request, conversation.stored_ids)
        turn = self._turn(conversation, request, trace)
        if dialect.system_needs_reply and len(conversation.items) < len(sent.items):
            with trace.shield("a notice left a gap in the history"):
                turn.replace_body(with_gaps_filled(dialect, turn.body))
        return turn

    def _turn(self, conversation: Conversation, request: RequestInfo, trace: Trace) -> Turn:
        if request.off:
            trace.skip("the whole request", "X-Briefgate is off")
        elif not (conversation.items or conversation.options.continues):
            trace.skip("the whole request", "it has no history that we can read")
        else:
            with trace.shield("the request was relayed untouched"):
                return self._in_project(conversation, request, trace)
        return self._untouched(conversation, request, trace)

    def _untouched(self, conversation: Conversation, request: RequestInfo, trace: Trace) -> Turn:
        turn = Turn(conversation, trace)
        if request.shared_account and turn.options.stores:
            turn.recorder = ReplyRecorder(self._ledger, turn.options, request, trace)
        return turn

    def _in_project(self, conversation: Conversation, request: RequestInfo, trace: Trace) -> Turn:
        project_name, stored, before = request.project, None, Origin()
        # The request may continue a reply that the provider holds.
        for known in own_ids(self._ledger, request, [conversation.options.continues]).values():
            stored = self._ledger.get(known.record)
            if stored:
                project_name, before = known.project, self._ledger.lineage(stored).origin
        agent = self._agent(conversation, request, before)
        trace.agent = agent.name
        whereabouts = self._whereabouts(conversation, request, agent, before)
        origin = whereabouts.origin
        workspace = self._projects.locate(origin, project_name, request.allowed)
        if workspace is None:
            directory = origin.root or origin.first_cwd
            if directory:
                trace.skip("the whole request", f"{directory} is in no project")
            else:
                trace.skip("the whole request", "it names no project or directory")
            turn = self._untouched(conversation, request, trace)
            # On this machine, a directory outside the projects is unrelated work.
            if request.on_gateway or not directory:
                turn.warning = self._what_it_escapes(conversation, request)
            return turn

        project = workspace.project
        origin = msgspec.structs.replace(origin, project_id=project.id)
        if (origin.project_id, origin.workflow) != (before.project_id, before.workflow):
            stored = None
        trace.project, trace.project_id = project.name, project.id
        trace.workflow, trace.branch = origin.workflow, workspace.branch
        trace.root = workspace.frame.root
        trace.remarks += workspace.remarks
        actor = Actor(request.user, agent.name, workspace.branch, request.component)
        is_sub_agent = agent.is_sub_agent(request.headers)
        place = Place(actor, agent, workspace, origin.workflow, trace, is_sub_agent=is_sub_agent)
        request = replace(request, project=project.name)
        whereabouts = Whereabouts(origin, whereabouts.moves)
        if agent.is_approver(request.headers):
            # Earlier prefaces are not put back either, since they hold what agents wrote.
            trace.kind = "side"
            trace.skip("the whole request", "it asks a model to approve the agent's action")
            turn = self._untouched(conversation, request, trace)
        else:
            turn = ProjectTurn(
                self._ledger, self._features, conversation, request, place, whereabouts
            ).prepare(stored)
        turn.is_repeated_on_error = agent.repeats_requests
        turn.project = project.name
        return turn

    def _what_it_escapes(self, conversation: Conversation, request: RequestInfo) -> str:
        """An agent's user is told once. A program that parses the reply must not get a notice."""
        is_first = "assistant" not in conversation.roles and not conversation.options.continues
        if request.side or conversation.bars_rounds or not (is_first and conversation.has_tools):
            return ""
        for project in self._projects.all():
            if request.allowed is not None and project.name not in request.allowed:
                continue
            tree = project.tree()
            if project.name in request.budgeted or tree.named(FILE_NAME) or tree.kind(FILE_NAME):
                return _IN_NO_PROJECT
        return ""

    def _agent(self, conversation: Conversation, request: RequestInfo, before: Origin) -> Agent:
        key = fingerprint(conversation.system)
        name = self._recognised.get(key)
        if name is None:
            name = self._recognised.put(key, self._agents.recognise(conversation.system) or "")
        return self._agents.identify(request.headers, name or before.agent or None)

    def _whereabouts(
        self, conversation: Conversation, request: RequestInfo, agent: Agent, before: Origin
    ) -> Whereabouts:
        """`before` is what is known from a history that the provider holds."""
        # The system prompt's field counts as the item -1.
        keys = [fingerprint(conversation.instructions).encode(), *conversation.identities]
        memo = self._stated[agent.name]
        found = memo.get_all(keys, lambda number: _search(conversation, number - 1, agent))
        statements = [(index, stated) for index, each in enumerate(found, -1) for stated in each]
        moves = [(index, stated.cwd) for index, stated in statements if stated.cwd]
        if before.cwd:
            moves.insert(0, (-1, before.cwd))
        elif not moves:
            moves.append((-1, request.cwd))
        roots = (stated.root for _, stated in statements if stated.root)
        branches = (stated.branch for _, stated in reversed(statements) if stated.branch)
        origin = Origin(
            workflow=request.workflow or before.workflow or DEFAULT,
            agent=agent.name,
            root=request.root or before.root,
            ref=request.ref or before.ref,
            first_cwd=before.first_cwd or moves[0][1],
            cwd=moves[-1][1],
            stated_root=before.stated_root or next(roots, ""),
            branch=next(branches, before.branch),
        )
        return Whereabouts(origin, moves)


def _search(conversation: Conversation, index: int, agent: Agent) -> tuple[Stated, ...]:
    if index < 0:
        return (agent.stated(conversation.instructions, "system"),)
    message, found = conversation.message(index), []
    for block in message.blocks:
        if block.kind == "result":
            found.append(agent.stated(block.text, "result"))
        elif block.kind == "text" and message.role != "assistant":
            found.append(agent.stated(block.text, message.role))
    return tuple(stated for stated in found if stated != Stated())
