import re
import subprocess
import sys

import pytest
from click.testing import CliRunner

from briefgate.cli import main
from tests.cli.running import briefgate


def completions(line):
    env = {"_BRIEFGATE_COMPLETE": "bash_complete", "COMP_WORDS": line}
    env["COMP_CWORD"] = str(line.count(" "))
    return CliRunner().invoke(main, prog_name="briefgate", env=env).stdout.split()


def test_commands_options_and_files_are_completed():
    assert completions("briefgate ch") == ["plain,check"]
    assert completions("briefgate keys create --all") == ["plain,--all-projects"]
    assert completions("briefgate run -- aider sr") == ["file,sr"]


def test_every_command_has_help():
    for name in main.commands:
        assert f" {name} [OPTIONS]" in briefgate(name, "--help").stdout


def test_help_imports_no_command():
    command = [sys.executable, "-v", "-m", "briefgate", "--help"]
    shown = subprocess.run(command, capture_output=True, text=True, check=True)
    assert "_BRIEFGATE_COMPLETE" in shown.stdout
    assert "import 'briefgate.cli'" in shown.stderr
    assert "import 'briefgate.cli." not in shown.stderr


def loaded_by(words, folder):
    command = [sys.executable, "-v", "-m", "briefgate", *words.split()]
    shown = subprocess.run(command, cwd=folder, capture_output=True, text=True, check=True)
    loaded = set(re.findall(r"import '([\w.]+)'", shown.stderr))
    assert "msgspec" in loaded
    return loaded


@pytest.mark.parametrize("words", ["explain src", "notes show", "init", "check", "check --staged"])
def test_the_commands_that_only_read_files_load_no_server(words, shop):
    heavy = {"asyncio", "sqlalchemy", "starlette", "aiohttp", "httpx", "genai_prices", "chardet"}
    assert not heavy & loaded_by(words, shop)


def test_a_command_that_uses_the_api_loads_no_relay_or_dashboard(shop):
    heavy = {"aiohttp", "uvicorn", "briefgate.relay.exchange", "briefgate.web.dashboard"}
    assert not heavy & loaded_by("workflow list", shop)
