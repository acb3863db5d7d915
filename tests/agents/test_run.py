"""Real agents under `briefgate run`, each set up for its provider the way its users do it."""

import json
import sys

import pytest

from tests.agents.harness import AGENTS, KEY
from tests.support.shop import API_BRIEF

# If the agent's provider is not found, the request meets a closed port and not a real one.
NO_DEFAULTS = """
upstreams:
  openai: {base_url: "http://127.0.0.1:9/v1"}
  anthropic: {base_url: "http://127.0.0.1:9/v1"}
"""
CODEX_PROVIDER = """
model_provider = "mine"
[model_providers.mine]
name = "mine"
base_url = "URL/v1"
env_key = "OPENAI_API_KEY"
"""
SETTINGS_FILES = {
    "claude": (".claude/settings.json", json.dumps({"env": {"ANTHROPIC_BASE_URL": "URL"}})),
    "codex": (".codex/config.toml", CODEX_PROVIDER),
    "aider": (".env", "OPENAI_API_BASE=URL/v1\n"),
    "mini": (".config/mini-swe-agent/.env", "OPENAI_API_BASE='URL/v1'\n"),
}


def without_provider(arguments):
    """Codex's harness names its provider in the first two options."""
    return arguments[4:] if arguments[0] == "-c" else arguments


def check(agent, provider, arguments, variables):
    asked = agent.play(provider, agent.finish("Done."))
    (config := agent.home / "briefgate.yaml").write_text(NO_DEFAULTS)
    command = [sys.executable, "-m", "briefgate", "run", "--config", str(config), "--"]
    shown = agent.execute([*command, agent.program, *arguments], variables)
    assert asked[0].text.count(API_BRIEF) == 1
    assert KEY in asked[0].headers.get("authorization", "") + asked[0].headers.get("x-api-key", "")
    assert "briefgate: 1 brief delivered" in shown


@pytest.fixture
def agent(name, shop, tmp_path):
    (home := tmp_path / "agent").mkdir()
    return AGENTS[name](home, shop)


@pytest.mark.parametrize("name", ["claude", "codex", "opencode", "qwen", "aider", "mini"])
def test_a_provider_given_by_variables_or_options_is_kept(agent, provider):
    check(agent, provider, *agent.launch(provider.url, "Explain src/api/handlers.py", False))


@pytest.mark.parametrize("name", SETTINGS_FILES)
def test_a_provider_in_the_agents_settings_file_is_kept(agent, name, provider):
    file, text = agent.home / SETTINGS_FILES[name][0], SETTINGS_FILES[name][1]
    file.parent.mkdir(parents=True, exist_ok=True)
    file.write_text(text.replace("URL/", f"{provider.url}/").replace('"URL"', f'"{provider.url}"'))
    arguments, _ = agent.launch(provider.url, "Explain src/api/handlers.py", False)
    check(agent, provider, without_provider(arguments), {})
    assert provider.url in file.read_text()


@pytest.mark.parametrize("name", ["codex"])
@pytest.mark.parametrize("login", ["OPENAI_API_KEY", "CODEX_API_KEY"])
def test_codex_without_a_provider_of_its_own(agent, provider, login):
    arguments, _ = agent.launch(provider.url, "Explain src/api/handlers.py", False)
    variables = {login: KEY, "OPENAI_BASE_URL": f"{provider.url}/v1"}
    check(agent, provider, without_provider(arguments), variables)


@pytest.mark.parametrize("name", ["codex"])
def test_codex_with_options_after_its_subcommand(agent, provider):
    *options, subcommand, prompt = agent.launch(provider.url, "Explain src/api/handlers.py", False)[
        0
    ]
    (agent.home / ".codex").mkdir()
    (agent.home / ".codex/config.toml").write_text(CODEX_PROVIDER.replace("URL", provider.url))
    check(agent, provider, [subcommand, *without_provider(options), prompt], {})
