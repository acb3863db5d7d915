"""What the newest turn refers to. A tool's output is never searched: it lists too much."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from functools import partial

from briefgate.config.agents import Agent
from briefgate.core.values import Reference
from briefgate.director import Answered
from briefgate.paths import Finder
from briefgate.wire.values import Block, Role


@dataclass(slots=True)
class Newest:
    references: list[Reference] = field(default_factory=list)
    calls: list[Answered] = field(default_factory=list)


def read_newest(
    blocks: Iterable[tuple[Role, Block]], finder: Finder, agent: Agent, *, from_start: bool
) -> Newest:
    turn = list(blocks)
    references: list[Reference] = []
    calls: list[Answered] = []
    waiting: dict[str, list[Block]] = {}
    for role, block in _without_examples(turn, agent) if from_start else turn:
        if block.kind == "text":
            references += (finder.in_prompt if role == "user" else finder.in_reply)(block.text)
        elif block.kind == "call":
            references += finder.in_call(block.name, block.text)
            waiting.setdefault(block.id, []).append(block)
        elif block.kind == "result" and waiting.get(block.id):
            call = waiting[block.id].pop(0)
            calls.append(Answered(call.name, call.text, partial(str, block.text)))
    return Newest(list(dict.fromkeys(references)), calls)


def _without_examples(turn: list[tuple[Role, Block]], agent: Agent) -> list[tuple[Role, Block]]:
    prompts = [i for i, (role, block) in enumerate(turn) if role == "user" and block.kind == "text"]
    count = agent.examples_end([turn[i][1].text for i in prompts])
    if not count:
        return turn
    return turn[prompts[count] :] if count < len(prompts) else []
