"""The README's examples run, and the manual's links lead somewhere."""

import json
import os
import re
import subprocess
import sys
from pathlib import Path

from tests.support.programs import REPOSITORY

BLOCKS = re.findall(r"```sh\n(.*?)```", (REPOSITORY / "README.md").read_text(), re.DOTALL)


def run(opening, folder, edit=str):
    [block] = [block for block in BLOCKS if block.startswith(opening)]
    path = {"PATH": f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"}
    command = ["sh", "-ec", edit(block)]
    done = subprocess.run(
        command, cwd=folder, env=os.environ | path, capture_output=True, text=True
    )
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


def test_the_curl_shows_a_brief_of_this_repository(gate, need, provider):
    need("curl")
    url = gate(root=REPOSITORY).url
    reply = json.loads(
        run("curl", REPOSITORY, lambda text: text.replace("http://127.0.0.1:7337", url))
    )
    brief = (REPOSITORY / "proxy/briefgate/wire/_CONTEXT.md").read_text()
    assert brief in reply["choices"][0]["message"]["content"]
    assert provider.received == []


def test_the_steps_for_a_new_repository(shop):
    assert "src/api/_CONTEXT.md" in run("briefgate init", shop)
    assert (shop / ".briefgate/config.yaml").exists()


def test_this_repositorys_own_briefs_pass_the_check():
    command = [sys.executable, "-m", "briefgate", "check", "--json"]
    done = subprocess.run(command, cwd=REPOSITORY, capture_output=True, text=True)
    assert json.loads(done.stdout)["problems"] == []


def test_every_link_in_the_manual_leads_to_a_file():
    pages = [REPOSITORY / "README.md", *(REPOSITORY / "docs").glob("*.md")]
    broken = [
        (page.name, target)
        for page in pages
        for target in re.findall(
            r"\]\((?!https?:)([^)#]+)", re.sub(r"`[^`]*`", "", page.read_text())
        )
        if not (page.parent / target).exists()
    ]
    assert broken == []
