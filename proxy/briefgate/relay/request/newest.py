"""Read the newest turn of a request: what it refers to, and which calls have run.

A tool's output is never searched for references, because it lists too much.
"""

from bisect import bisect_right
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import partial
from itertools import groupby
from typing import NamedTuple

from briefgate.config.agents import Agent
from briefgate.core.trace import log
from briefgate.core.values import HOOKS_MARK, Reference
from briefgate.governor.events import CallResult, Place, ToolCall
from briefgate.relay.ledger.continuation import Continuation
from briefgate.wire.conversation import Conversation
from briefgate.wire.values import HistoryBlock, Role, visible_calls
from briefgate.workspace.paths.calls import polled_job
from briefgate.workspace.paths.collector import MOST_BLOCKS, Budget
from briefgate.workspace.paths.finder import Finder
from briefgate.workspace.projects import Origin

_LAST_ITEMS, _MOST_READ, _ENDS = 3, 200_000, 600
_LONGEST_WAIT = 200
"""The start of a background command is looked for in this many blocks."""
_OVER_BUDGET = (
    "the budget for finding paths was reached, so only part of this turn was searched, "
    "and a brief may wait until a later turn or a write calls for it"
)


class Whereabouts(NamedTuple):
    """Where the agent works. The request says some of it, and its history the rest."""

    origin: Origin
    moves: list[tuple[int, str]]
    """Each directory that the agent worked in, with the index of the item that states it."""

    def finder_at(self, item: int, place: Place, budget: Budget) -> Finder:
        """A call starts where it was made, even if it moves the agent."""
        moves_before = bisect_right(self.moves, item, key=lambda move: move[0])
        cwd = self.moves[max(0, moves_before - 1)][1]
        frame = place.workspace.frame
        if cwd != self.moves[-1][1]:
            frame = replace(frame, cwd=cwd)
        return Finder(place.workspace.tree, frame, place.agent, budget)


class _Item(NamedTuple):
    number: int
    role: Role
    blocks: list[HistoryBlock]

    @property
    def words(self) -> str:
        """A listing or a pasted file may span the texts of a message, so they are read as one."""
        return "\n".join(block.text for block in self.blocks if block.kind == "text")


@dataclass(slots=True)
class NewestTurn:
    references: list[Reference] = field(default_factory=list)
    results: list[CallResult] = field(default_factory=list)
    prompt: Callable[[], str] | None = None
    typed: Callable[[], str] = str


def read_newest(
    conversation: Conversation,
    past: Continuation,
    place: Place,
    whereabouts: Whereabouts,
    budget: Budget,
) -> NewestTurn:
    start = max(past.start, conversation.depth - MOST_BLOCKS)
    budget.reached |= start > past.start
    items, held = _read_items(conversation, start), visible_calls(past.calls)
    if held:
        blocks = [HistoryBlock("call", call.text, call.ids[0], call.name) for call in held]
        items.insert(0, _Item(-1, "assistant", blocks))
    if not past.lineage.record:
        items = _without_examples(items, place.agent)
    found = []
    for item in reversed(items):  # The budget goes to the latest first.
        found.append(_references(whereabouts.finder_at(item.number, place, budget), item))
    if budget.reached:
        place.trace.skip("part of this turn's text", _OVER_BUDGET)
        log.warning("%s (trace %s)", _OVER_BUDGET, place.trace.id)
    distinct = {(each, each.reach): each for references in reversed(found) for each in references}
    finder_at = partial(whereabouts.finder_at, place=place, budget=budget.afresh())
    results = _results(items, finder_at, past.was_judged, place)
    for result in list(results):
        if result.exit_status is not None:
            results += _ended_by(result, conversation, finder_at)
    prompt, typed = partial(_prompt, items, place.agent), partial(_typed, items, place)
    return NewestTurn(list(distinct.values()), results, prompt, typed)


def has_hooks(conversation: Conversation, place: Place, name: str) -> bool:
    """Hooks mark each prompt of the person's. If the latest has no mark, they no longer run."""
    if not place.agent.hooks or HOOKS_MARK.encode() not in conversation.body:
        return False
    mark, is_past_prompt = HOOKS_MARK + name.rpartition("/")[2], False
    for index, role in reversed(list(enumerate(conversation.roles))):
        if role == "assistant" and is_past_prompt:
            break
        if role != "assistant":
            item = _Item(index, role, list(conversation.message(index).blocks))
            if mark in item.words:
                return True
            is_past_prompt |= bool(_typed([item], place))
    return False


def _results(
    items: list[_Item], finder_at: Callable[[int], Finder], was_judged: bool, place: Place
) -> list[CallResult]:
    """`was_judged` is about the reply that opens the turn."""
    outputs: dict[str, list[HistoryBlock]] = {}
    for block in (block for item in items for block in item.blocks):
        if block.kind == "call":
            outputs.setdefault(block.id, [])
        elif block.kind == "result" and block.id in outputs:
            outputs[block.id].append(block)
    results = []
    for item in items:
        if item.role != "assistant":
            was_judged = False
            continue
        finder, before = finder_at(item.number), None
        if not place.can.has_tools:
            results.append(CallResult(ToolCall("", item.words, finder)))
        for block in item.blocks:
            if block.kind == "call" and block.name:
                if before:
                    finder = place.finder_after(before)
                before = ToolCall(block.name, block.text, finder)
                result = CallResult(before)
                if outputs[block.id]:
                    output = outputs[block.id].pop(0)
                    result = CallResult.read(result.call, output.text, output.is_error)
                results.append(replace(result, was_judged=was_judged))
    return results


def _ended_by(
    poll: CallResult, conversation: Conversation, finder_at: Callable[[int], Finder]
) -> list[CallResult]:
    """Return the call whose background command a poll saw end, unless a file was written since."""
    agent = poll.call.finder.agent
    job = polled_job(agent, poll.call.name, poll.call.arguments)
    if not job:
        return []
    items = _read_items(conversation, max(0, conversation.depth - _LONGEST_WAIT))
    outputs = {it.id: it.text for item in items for it in item.blocks if it.kind == "result"}
    calls = [(item.number, it) for item in items for it in item.blocks if it.kind == "call"]
    for number, block in reversed(calls):
        call = ToolCall(block.name, block.text, finder_at(number))
        if CallResult.read(call, outputs.get(block.id)).job == job:
            job = polled_job(agent, call.name, call.arguments)
            if not job:
                return [replace(CallResult.read(call, poll.output), was_judged=True)]
        elif call.writes:
            break
    return []


def _typed(items: list[_Item], place: Place) -> str:
    """Read back to the last reply, result or summary. What stands before those is not new."""
    texts: list[str] = []
    for item in (item for item in reversed(items) if item.role != "system"):
        # Text beside a result is a tool's or a hook's, unless the person interrupted the call.
        results = [block for block in item.blocks if block.kind == "result"]
        has_run = bool(results) and not results[-1].is_error
        if place.is_sub_agent or item.role == "assistant" or has_run:
            break
        words = place.agent.typed(*(block.text for block in item.blocks if block.kind == "text"))
        if not words:
            break
        texts.insert(0, words)
    return "\n".join(texts)


def _prompt(items: list[_Item], agent: Agent) -> str:
    prompts = [item.words for item in items[-_LAST_ITEMS:] if item.role == "user"]
    said = agent.own_words("\n".join(prompts)[-_MOST_READ:]).strip()
    if len(said) <= 2 * _ENDS:
        return said
    # Beside a pasted log, what is asked stands at one end or the other.
    return f"{said[:_ENDS]}\n{said[-_ENDS:]}"


def _references(finder: Finder, item: _Item) -> list[Reference]:
    references, words = [], item.words
    if words and item.role == "user":
        references += finder.in_prompt(words)
    elif words:
        references += finder.in_reply(words)
    for block in item.blocks:
        if block.kind == "call":
            references += finder.in_call(block.name, block.text)
    return references


def _read_items(conversation: Conversation, start: int) -> list[_Item]:
    items, numbered = [], conversation.blocks(start)
    for index, group in groupby(numbered, lambda each: conversation.item_of(each[0])):
        blocks = [block for *_, block in group]
        items.append(_Item(index, conversation.outlines[index].role, blocks))
    return items


def _without_examples(items: list[_Item], agent: Agent) -> list[_Item]:
    """Some agents open a history with made-up turns that show the model their format."""
    prompts = [n for n, item in enumerate(items) if item.role == "user" and item.words]
    count = agent.examples_end([items[n].words for n in prompts])
    if not count:
        return items
    if count >= len(prompts):
        return []
    return items[prompts[count] :]
