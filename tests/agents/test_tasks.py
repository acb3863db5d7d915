"""Real agents do whole tasks through a real server."""

import json
from itertools import pairwise

import httpx
import pytest

from tests.agents.harness import AGENTS
from tests.support.provider import Call, CustomCall, Die, Reasoning, divergence
from tests.support.shop import API_BRIEF, AUTH_BRIEF, DOCS_BRIEF

pytestmark = pytest.mark.timeout(600)

PLAN = "Harden the checkout"
DISCOVERY = "Sessions expire after nine minutes"
DECISION = "Keep sessions in memory"
UPDATE = {"summary": "Looked at the login", "discoveries": [DISCOVERY], "decisions": [DECISION]}
REPORT = f"All done.\n<context_update>{json.dumps(UPDATE)}</context_update>"


def put_plan(server, goal):
    url = f"{server.url}/briefgate/api/projects/default/workflows/default/plan"
    httpx.put(url, json={"data": {"overall_goal": goal}, "reason": "test"}).raise_for_status()


def assert_append_only(provider, asked):
    assert provider.rejected == []
    for earlier, later in pairwise(asked):
        assert divergence(later, earlier) == ""
        assert later.cached_tokens >= earlier.input_tokens


def assert_reported(shown, shop):
    assert "All done." in shown
    assert "context_update" not in shown
    assert DISCOVERY in (shop / ".briefgate/default/CONTEXT.md").read_text()
    assert DECISION in (shop / ".briefgate/default/DECISIONS.md").read_text()


@pytest.mark.parametrize("agent", [name for name in AGENTS if name != "aider"], indirect=True)
def test_a_task_is_briefed_and_reported(agent, gate, provider, shop):
    server = gate()
    put_plan(server, PLAN)
    asked = agent.play(
        provider,
        [Reasoning("Start with the login."), "Reading.", agent.read("src/auth/login.py")],
        [Reasoning("Now its caller."), agent.shell("cd src && cat api/handlers.py && cd ..")],
        [Reasoning("Once more."), agent.shell("cat src/auth/login.py")],
        agent.create("src/auth/session.py", "MINUTES = 9\n"),
        [Reasoning("That is all."), *agent.finish(REPORT)],
    )
    shown = agent.run(server.url, "Add sessions to the login.")

    assert [request.text.count(AUTH_BRIEF) for request in asked] == [0, 1, 1, 1, 1]
    assert [request.text.count(API_BRIEF) for request in asked] == [0, 0, 1, 1, 1]
    assert [request.text.count(PLAN) for request in asked] == [1] * 5
    assert DOCS_BRIEF not in asked[-1].text
    assert (shop / "src/auth/session.py").read_text() == "MINUTES = 9\n"
    assert_append_only(provider, asked)
    assert_reported(shown, shop)


@pytest.mark.parametrize("agent", ["aider"], indirect=True)
def test_aider_is_briefed_and_reports(agent, gate, provider, shop):
    """aider rewrites its history on every request, so there is no prefix to keep."""
    server = gate()
    put_plan(server, PLAN)
    asked = agent.play(
        provider,
        agent.read("src/auth/login.py"),
        agent.create("src/auth/session.py", "MINUTES = 9\n") + REPORT,
        "Nothing is left to do.",
    )
    shown = agent.run(server.url, "Add sessions.")
    agent.run(server.url, "Does src/api/handlers.py need a change?", resume=True)

    assert [request.text.count(AUTH_BRIEF) for request in asked[:2]] == [0, 1]
    assert [request.text.count(API_BRIEF) for request in asked] == [0, 0, 1]
    assert [request.text.count(PLAN) for request in asked] == [1] * 3
    assert asked[-1].text.count(AUTH_BRIEF) <= 1
    assert DOCS_BRIEF not in asked[-1].text
    assert DISCOVERY in asked[-1].text
    assert (shop / "src/auth/session.py").read_text() == "MINUTES = 9\n"
    assert provider.rejected == []
    assert_reported(shown, shop)


@pytest.mark.parametrize("agent", ["claude", "codex", "codex-gpt-5.5", "opencode"], indirect=True)
def test_a_first_write_waits_for_its_brief(agent, gate, provider, shop):
    server = gate()
    put_plan(server, PLAN)

    def revise(request):
        assert API_BRIEF in request.newest
        assert not (shop / "src/api/new").exists()
        return [Reasoning("It needs an envelope."), agent.create("src/api/new/x.py", "REVISED\n")]

    asked = agent.play(
        provider,
        [Reasoning("Just write it."), "Writing.", agent.create("src/api/new/x.py", "DRAFT\n")],
        revise,
        [Reasoning("What was the plan?"), Call("get_current_plan")],
        [Reasoning("Check the file."), agent.shell("cat src/api/new/x.py")],
        [Reasoning("It is there."), "Written."],
        [Reasoning("Read the guide."), agent.read("docs/guide.md")],
        [Reasoning("That is all."), REPORT],
        [Reasoning("Answer kindly."), "You are welcome."],
    )
    shown = agent.run(server.url, "Add an endpoint.")
    server.restart()
    shown += agent.run(server.url, "Is it documented?", resume=True)
    shown += agent.run(server.url, "Thanks.", resume=True)

    assert (shop / "src/api/new/x.py").read_text() == "REVISED\n"
    assert "DRAFT" not in shown
    assert "get_current_plan" not in shown
    assert PLAN in asked[3].newest
    assert [request.text.count(API_BRIEF) for request in asked] == [0] + [1] * 7
    assert sum(block.kind == "reasoning" for block in asked[-1].blocks) == 7
    assert_append_only(provider, asked)
    assert_reported(shown, shop)


def as_function(call):
    """Chat has no free-text tools, so litellm offers each as a function of `content`."""
    return Call(call.name, {"content": call.input}) if isinstance(call, CustomCall) else call


@pytest.mark.parametrize(
    ("agent", "model"),
    [("claude", "claude-*"), ("codex", "gpt-*"), ("codex-gpt-5.5", "gpt-5.5")],
    indirect=["agent"],
)
def test_a_task_on_a_provider_that_speaks_only_chat(agent, model, gate, provider, shop):
    provider.chat_only = True
    target = {"model": "openai/local", "api_base": f"{provider.url}/v1", "api_key": "ours"}
    server = gate({"model_list": [{"model_name": model, "litellm_params": target}]})
    asked = agent.play(
        provider,
        [Reasoning("Look first."), "Reading.", as_function(agent.read("src/auth/login.py"))],
        [Reasoning("Write."), as_function(agent.create("src/api/x.py", "DRAFT\n"))],
        [Reasoning("Revise."), as_function(agent.create("src/api/x.py", "REVISED\n"))],
        REPORT,
    )
    shown = agent.run(server.url, "Add an endpoint.")

    assert {request.dialect for request in asked} == {"chat"}
    assert "given == stored" in asked[1].newest
    assert [request.text.count(AUTH_BRIEF) for request in asked] == [0, 1, 1, 1]
    assert [request.text.count(API_BRIEF) for request in asked] == [0, 0, 1, 1]
    assert (shop / "src/api/x.py").read_text() == "REVISED\n"
    assert_append_only(provider, asked)
    assert_reported(shown, shop)


@pytest.mark.parametrize("agent", ["codex"], indirect=True)
def test_a_write_is_still_held_when_the_agent_retries_a_broken_stream(agent, gate, provider, shop):
    broken = [Reasoning("Look."), "Looking.", Die()]
    agent.play(provider, broken, agent.create("src/api/x.py", "DRAFT\n"), ["Done."])
    agent.run(gate().url, "Go.")
    assert not (shop / "src/api/x.py").exists()
    assert API_BRIEF in provider.last.text
    assert provider.rejected == []
