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

    def stated(self, conversation: Conversation, agent: Agent) -> list[tuple[int, Stated]]:
        """Every statement, with the index of its item. The system prompt's field counts as -1."""
        key: tuple[str, str | bytes] = (agent.name, fingerprint(conversation.instructions))
        if (found := self._statements.get(key)) is None:
            found = self._statements.put(key, (agent.stated(conversation.instructions, "system"),))
        statements = [(-1, stated) for stated in found]
        for index, outline in enumerate(conversation.outlines):
            if outline.role != "assistant":
                key = (agent.name, outline.identity)
                if (found := self._statements.get(key)) is None:
                    found = self._statements.put(key, _search(conversation, index, agent))
                if found:
                    statements += ((index, stated) for stated in found)
        return statements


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
