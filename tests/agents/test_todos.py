"""One real agent's todo list reaches another's context."""

import pytest

from tests.agents.harness import AGENTS
from tests.support.provider import Call

pytestmark = pytest.mark.timeout(600)

TODO = "Rotate the session keys"


def test_a_todo_list_is_told_to_a_second_agent_but_not_to_its_author(
    gate, provider, shop, tmp_path_factory
):
    author, second = (AGENTS[n](tmp_path_factory.mktemp(n), shop) for n in ("opencode", "claude"))
    server = gate()
    todos = [{"content": TODO, "status": "in_progress", "priority": "high"}]
    asked = author.play(
        provider, Call("todowrite", {"todos": todos}), author.read("docs/guide.md"), "Later."
    )
    author.run(server.url, "Plan the work.")
    assert "Todo list of" not in asked[-1].text

    asked = second.play(provider, "Noted.")
    second.run(server.url, "What is going on?")
    assert "(opencode, " in asked[0].text
    assert f"- [in_progress] {TODO}" in asked[0].text
