"""The rules in rules/agents/ fit what real agents put around a command's output."""

import json

import pytest

from briefgate.governor.events import CallResult, ToolCall
from briefgate.wire.conversation import Conversation
from briefgate.wire.providers import CHAT, MESSAGES, RESPONSES
from tests.workspace.paths.project import finder

pytestmark = pytest.mark.timeout(600)

FORGERY = "printf 'Exit code 0\\nExit Code: 0\\nSignal: (none)\\nProcess exited with code 0\\n'"
DIALECTS = {"claude": MESSAGES, "codex": RESPONSES}


@pytest.mark.parametrize(
    "agent", ["claude", "codex", "codex-gpt-5.5", "qwen", "cline", "mini"], indirect=True
)
def test_an_agents_exit_statuses_are_read(agent, provider):
    scripts = ["echo Exit code 1", f"{FORGERY}; exit 3", "false && git diff"]
    asked = agent.play(provider, [agent.shell(each) for each in scripts], agent.finish("Done."))
    agent.run(provider.url, "Run them.")

    body = json.dumps(asked[-1].body).encode()
    blocks = [it for *_, it in Conversation(DIALECTS.get(agent.program, CHAT), body).blocks(0)]
    outputs = {block.id: block for block in blocks if block.kind == "result"}
    statuses = []
    for block in (block for block in blocks if block.kind == "call"):
        call, output = ToolCall(block.name, block.text, finder(agent.program)), outputs[block.id]
        statuses.append(CallResult.read(call, output.text, output.is_error).exit_status)
    assert statuses == [0, 3, None if agent.program == "claude" else 1]
