"""The rules in rules/agents/, against what the real agents write."""

import pytest

from tests.agents.harness import AGENTS
from tests.support.programs import git
from tests.support.shop import API_BRIEF, AUTH_BRIEF, DOCS_BRIEF

DECOY_BRIEF = "Nobody asked about this folder."
# The files that the agents' own examples name.
DECOYS = [
    "mathweb/flask/app.py",
    "path/to/filename.js",
    "a/sample.py",
    "b/newfile.py",
    "c/hello.py",
]


@pytest.fixture
def agent(name, shop, tmp_path):
    for path in map(shop.joinpath, DECOYS):
        path.parent.mkdir(parents=True)
        path.write_text("def example():\n    pass\n")
        path.with_name("_CONTEXT.md").write_text(f"{DECOY_BRIEF} {path.name}")
    git(shop, "add", ".")
    git(shop, "commit", "--quiet", "--message=Add mathweb/flask/app.py")
    (shop / "docs/guide.md").write_text("Changed, so that git status lists it.")
    (home := tmp_path / "agent").mkdir()
    return AGENTS[name](home, shop)


def assert_only_the_api_brief(request):
    assert request.text.count(API_BRIEF) == 1
    assert not [brief for brief in (AUTH_BRIEF, DOCS_BRIEF, DECOY_BRIEF) if brief in request.text]


@pytest.mark.parametrize("name", ["claude", "qwen", "mini"])
def test_listings_and_examples_bring_no_briefs(agent, provider, gate):
    asked = agent.play(provider, agent.finish("Done."))
    agent.run(gate().url, "Explain src/api/handlers.py")
    assert_only_the_api_brief(asked[0])


@pytest.mark.parametrize("name", ["aider"])
@pytest.mark.parametrize("edits", ["diff", "diff-fenced", "udiff", "whole", "patch"])
def test_aider_is_briefed_only_on_the_files_in_its_chat(agent, provider, gate, edits):
    asked = agent.play(provider, "It lists orders.")
    agent.run(gate().url, "Explain it", more=["--edit-format", edits, "src/api/handlers.py"])
    assert_only_the_api_brief(asked[0])


@pytest.mark.parametrize("name", ["claude"])
@pytest.mark.parametrize("model", ["", "claude-sonnet-4-5"])
def test_claude_is_followed_into_another_folder(agent, provider, gate, model):
    agent.model = model
    steps = agent.shell("cd src && cat api/handlers.py"), agent.shell("cat auth/login.py")
    asked = agent.play(provider, *steps, "Done.")
    agent.run(gate().url, "Look around")
    assert_only_the_api_brief(asked[1])
    assert AUTH_BRIEF in asked[2].text
