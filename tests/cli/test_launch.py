import json
import os

import pytest

from briefgate.cli.launch import Launcher, launcher_of
from briefgate.config.agents import load_agents
from briefgate.core.errors import ConfigError

AGENTS = load_agents("")
URL = "http://127.0.0.1:1/c/x"
OWN = "http://own.test/v1"


@pytest.fixture
def launcher(tmp_path, monkeypatch):
    """Files are named from the home folder, which holds the project `shop`."""

    def launcher(command, files=None, key="", **variables):
        (tmp_path / "shop").mkdir(exist_ok=True)
        monkeypatch.chdir(tmp_path / "shop")
        monkeypatch.setattr(os, "environ", {"HOME": str(tmp_path), **variables})
        for name, text in (files or {}).items():
            (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
            (tmp_path / name).write_text(text if isinstance(text, str) else json.dumps(text))
        words = command.split()
        return Launcher(launcher_of(AGENTS, words[0]), words, tmp_path / "shop", key)

    return launcher


@pytest.mark.parametrize("program", ["claude", "codex", "opencode", "qwen", "aider", "mini", "x"])
def test_with_no_settings_the_provider_is_the_default(launcher, program):
    plain = launcher(program, OPENAI_API_KEY="mine")
    assert (plain.upstreams(), plain.refusal()) == ({}, "")
    words, variables = plain.redirected(URL)
    assert URL in repr([words, variables])
    assert variables["OPENAI_API_KEY"] == "mine"


@pytest.mark.parametrize(
    "program", ["claude", "codex", "opencode -m openai/m", "qwen", "aider", "mini"]
)
def test_a_gateways_key_is_never_on_the_command_line(launcher, program):
    words, variables = launcher(program, key="the-key").redirected(URL)
    assert "the-key" in repr(variables)
    assert "the-key" not in repr(words)


def test_claude_keeps_its_login_and_headers_on_a_gateway(launcher):
    files = {".claude.json": {"oauthAccount": {"id": 1}}}
    _, variables = launcher("/bin/claude", files, "k", ANTHROPIC_CUSTOM_HEADERS="A: b").redirected(
        URL
    )
    assert variables["ANTHROPIC_CUSTOM_HEADERS"] == "A: b\nX-Briefgate-Key: k"
    assert "ANTHROPIC_AUTH_TOKEN" not in variables


def test_claude_does_not_take_a_provider_from_the_project(launcher):
    claude = launcher(
        "claude", {"shop/.claude/settings.json": {"env": {"ANTHROPIC_BASE_URL": OWN}}}
    )
    assert claude.upstreams() == {}
    assert "ANTHROPIC_BASE_URL" in claude.refusal()


def test_codex_keeps_a_chatgpt_login(launcher):
    codex = launcher("codex exec", {".codex/auth.json": {"tokens": {"a": 1}}}, OPENAI_API_KEY="k")
    assert codex.upstreams() == {"openai": "https://chatgpt.com/backend-api/codex"}
    assert codex.redirected(URL)[0] == ["codex", "-c", f'openai_base_url="{URL}/v1"', "exec"]


def test_opencode_keeps_the_rest_of_its_settings(launcher):
    settings = """{ // mine
      "model": "mine/m", "provider": {"mine": {"options": {"baseURL": "{env:MINE}"}}, "b": {},},
    }"""
    files = {".config/opencode/opencode.jsonc": settings}
    opencode = launcher("opencode", files, MINE=OWN, OPENCODE_CONFIG_CONTENT='{"theme": "x"}')
    assert opencode.upstreams() == {"openai": OWN, "anthropic": OWN}
    content = json.loads(opencode.redirected(URL)[1]["OPENCODE_CONFIG_CONTENT"])
    assert content == {"theme": "x", "provider": {"mine": {"options": {"baseURL": f"{URL}/v1"}}}}


def test_a_provider_that_we_cannot_place_is_left_alone(launcher):
    assert "OPENCODE_CONFIG_CONTENT" not in launcher("opencode -m other/m").redirected(URL)[1]


def test_a_url_among_the_options_is_replaced_but_not_one_in_the_prompt(launcher):
    aider = launcher(f"aider --openai-api-base={OWN} -m see:{OWN}")
    assert aider.upstreams() == {"openai": OWN}
    assert aider.redirected(URL)[0][-3:] == [f"--openai-api-base={URL}/v1", "-m", f"see:{OWN}"]


def test_broken_settings_stop_the_run(launcher):
    with pytest.raises(ConfigError, match=r"config\.toml cannot be read"):
        launcher("codex", {".codex/config.toml": "model = "})
