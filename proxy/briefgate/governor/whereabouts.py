"""Which agent is this, and where does it say that it works?"""

from collections.abc import Mapping

from briefgate.config.agents import Agent, Agents, Stated
from briefgate.core.lru import LRU
from briefgate.core.values import fingerprint
from briefgate.wire.conversation import Conversation

Statements = tuple[Stated, ...]

_NOTHING = Stated()


class Whereabouts:
    """Each distinct message is searched once, however often it is sent."""

    def __init__(self, agents: Agents) -> None:
        self.agents = agents
        self._recognised: LRU[str, str] = LRU(1024)
        self._statements: LRU[tuple[str, str | bytes], Statements] = LRU(20_000)

    def agent(self, conversation: Conversation, headers: Mapping[str, str], known: str) -> Agent:
        """`known` is the agent of the history that the provider holds, if any."""
        key = fingerprint(conversation.system)
        if (name := self._recognised.get(key)) is None:
            name = self._recognised.put(key, self.agents.recognise(conversation.system) or "")
        return self.agents.identify(headers, name or known or None)

    def stated(self, conversation: Conversation, agent: Agent) -> tuple[Stated, Stated]:
        """The first and the latest statement of each field."""
        key: tuple[str, str | bytes] = (agent.name, fingerprint(conversation.instructions))
        if (found := self._statements.get(key)) is None:
            found = self._statements.put(key, (agent.stated(conversation.instructions, "system"),))
        statements = list(found)
        for index, outline in enumerate(conversation.outlines):
            if outline.role != "assistant":
                key = (agent.name, outline.identity)
                if (found := self._statements.get(key)) is None:
                    found = self._statements.put(key, _search(conversation, index, agent))
                statements += found
        return _first(statements), _first(statements[::-1])


def _search(conversation: Conversation, index: int, agent: Agent) -> Statements:
    message = conversation.message(index)
    found = (
        agent.stated(
            block.text,
            "result" if block.kind == "result" else "user" if message.role == "user" else "system",
        )
        for block in message.blocks
        if block.kind in ("text", "result")
    )
    return tuple(stated for stated in found if stated != _NOTHING)


def _first(statements: list[Stated]) -> Stated:
    return Stated(
        cwd=next((each.cwd for each in statements if each.cwd), ""),
        root=next((each.root for each in statements if each.root), ""),
        branch=next((each.branch for each in statements if each.branch), ""),
    )
