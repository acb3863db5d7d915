"""Installed outside the checkout, briefgate does its main job.

No package is downloaded: each new environment gets links to the declared dependencies, and to
nothing else, so an undeclared one fails here.
"""

import importlib.metadata
import json
import os
import shutil
import subprocess
import sysconfig
import tomllib
import venv
from pathlib import Path

import httpx
import pytest
from packaging.requirements import Requirement

from tests.support.conversation import Conversation
from tests.support.programs import REPOSITORY, git
from tests.support.provider import DIALECTS
from tests.support.shop import API_BRIEF

PROJECT = tomllib.loads((REPOSITORY / "pyproject.toml").read_text())


def link(requirements: list[str], folder: Path, extras: frozenset[str] = frozenset()) -> None:
    """Link what `requirements` need, from the environment that runs the tests."""
    for wanted in map(Requirement, requirements):
        if wanted.marker and not any(wanted.marker.evaluate({"extra": e}) for e in {"", *extras}):
            continue
        found = importlib.metadata.distribution(wanted.name)
        assert wanted.specifier.contains(found.version, prereleases=True), f"{wanted} is not met"
        tops = {file.parts[0] for file in found.files} - {"..", "__pycache__"}
        new = [top for top in tops if not (folder / top).exists()]
        for top in new:
            (folder / top).symlink_to(found.locate_file(top))
        if new or wanted.extras:
            link(found.requires or [], folder, frozenset(wanted.extras))


def run(*command: object, **variables: str) -> None:
    done = subprocess.run(command, env=os.environ | variables, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr


@pytest.fixture
def source(tmp_path):
    """A git repository with what a commit of the work tree would hold."""
    copy = tmp_path / "source"
    for name in git(REPOSITORY, "ls-files", "-z", "-co", "--exclude-standard").split("\0"):
        if (REPOSITORY / name).is_file():
            (copy / name).parent.mkdir(parents=True, exist_ok=True)
            shutil.copy(REPOSITORY / name, copy / name)
    git(copy, "init", "--quiet")
    git(copy, "add", ".")
    git(copy, "commit", "--quiet", "--message=Copy")
    return copy


@pytest.mark.parametrize("way", ["wheel", "git"])
def test_an_installed_copy_briefs_and_takes_notes(way, source, tmp_path, gate, provider, shop):
    environment, builder = tmp_path / "environment", tmp_path / "builder"
    venv.create(environment, with_pip=True, symlinks=True)
    builder.mkdir()
    link(PROJECT["build-system"]["requires"], builder)
    pip = environment / "bin/pip"
    offline = ["--no-index", "--no-deps", "--no-build-isolation", "--no-cache-dir"]
    if way == "wheel":
        run(pip, "wheel", *offline, "--wheel-dir", tmp_path, source, PYTHONPATH=str(builder))
        run(pip, "install", *offline, *tmp_path.glob("briefgate-*.whl"))
    else:
        run(pip, "install", *offline, f"git+{source.as_uri()}", PYTHONPATH=str(builder))
    shutil.rmtree(source)
    packages = sysconfig.get_path("purelib", "venv", {"base": str(environment)})
    link(PROJECT["project"]["dependencies"], Path(packages))

    server = gate(program=[str(environment / "bin/briefgate")], env={"PYTHONPATH": ""})
    for dialect in DIALECTS:
        update = json.dumps({"summary": "Looked", "discoveries": [f"Found in {dialect}"]})
        provider.script(f"Done.<context_update>{update}</context_update>")
        turn = Conversation(server.url, dialect, stream=True).say("Look at src/api/handlers.py")
        assert turn.text == "Done."
        assert provider.last.text.count(API_BRIEF) == 1
        assert f"Found in {dialect}" in (shop / ".briefgate/default/CONTEXT.md").read_text()
    assert "<html" in httpx.get(f"{server.url}/briefgate/", follow_redirects=True).text
