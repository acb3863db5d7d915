"""Whose request is this: which agent, which project, and where in it?"""

from bisect import bisect_right
from dataclasses import dataclass, replace

from briefgate.config.agents import Agent
from briefgate.core.trace import Trace
from briefgate.core.values import DEFAULT
from briefgate.governor.ask import Ask
from briefgate.governor.ledger import Ledger
from briefgate.governor.ownership import own_handles
from briefgate.governor.records import Origin
from briefgate.governor.whereabouts import Whereabouts
from briefgate.paths import Finder
from briefgate.projects import Hints, Place, Projects
from briefgate.store.ledger import Record
from briefgate.wire.conversation import Conversation

_INHERITED = ("root", "ref", "first_cwd", "cwd", "stated_root", "branch")


@dataclass(frozen=True, slots=True)
class Situation:
    agent: Agent
    place: Place
    origin: Origin
    moves: list[tuple[int, str]]
    """Each directory that the agent stated, with the index of the item that states it."""
    held: Record | None
    """The record of the reply that the provider holds and this request continues."""

    def finder(self, item: int | None = None) -> Finder:
        """Reads paths as of an item of the history: a call starts where it was made, even if it
        moves the agent. Without `item`, as of now."""
        frame = self.place.frame
        if item is not None and self.moves and self.moves[-1][0] > item:
            before = bisect_right(self.moves, item, key=lambda move: move[0])
            cwd = self.moves[max(0, before - 1)][1]
            frame = frame if cwd == self.origin.cwd else replace(frame, cwd=cwd)
        return Finder(self.place.tree, frame, self.agent)


def situate(
    conversation: Conversation,
    ask: Ask,
    trace: Trace,
    whereabouts: Whereabouts,
    projects: Projects,
    ledger: Ledger,
) -> Situation | None:
    """None if the request belongs to no project."""
    project, held, before = ask.project, None, Origin()
    if continues := conversation.options.continues:
        handle = own_handles(ledger, ask, [continues]).get(continues)
        if handle and (held := ledger.get(handle.record)):
            project, before = handle.project, ledger.lineage(held).origin
    agent = whereabouts.agent(conversation, ask.headers, before.agent)
    statements = whereabouts.stated(conversation, agent)
    moves = [(index, stated.cwd) for index, stated in statements if stated.cwd]
    moves = [(-1, before.cwd), *moves] if before.cwd else moves or [(-1, ask.cwd)]
    roots = (stated.root for _, stated in statements if stated.root)
    branches = (stated.branch for _, stated in reversed(statements) if stated.branch)
    hints = Hints(
        project=project,
        root=ask.root or before.root,
        ref=ask.ref or before.ref,
        first_cwd=before.first_cwd or moves[0][1],
        cwd=moves[-1][1],
        stated_root=before.stated_root or next(roots, ""),
        branch=next(branches, before.branch),
        allowed=ask.allowed,
    )
    trace.agent = agent.name
    if (place := projects.locate(hints)) is None:
        directory = hints.root or hints.first_cwd
        why = f"{directory} is in no project" if directory else "it names no project or directory"
        trace.skip("the whole request", why)
        return None
    origin = Origin(
        project_id=place.project.id,
        workflow=ask.workflow or before.workflow or DEFAULT,
        agent=agent.name,
        **{name: getattr(hints, name) for name in _INHERITED},
    )
    trace.project, trace.project_id = place.project.name, place.project.id
    trace.workflow, trace.branch = origin.workflow, place.branch
    trace.remarks += place.remarks
    same = (origin.project_id, origin.workflow) == (before.project_id, before.workflow)
    return Situation(agent, place, origin, moves, held if same else None)
