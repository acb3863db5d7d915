import pytest

from tests.cli.running import as_json, briefgate
from tests.projects.building import Link, commit, write
from tests.support.programs import git


def test_it_enables_the_formats_it_finds_and_writes_one_file(shop, monkeypatch):
    commit(
        shop, {"src/AGENTS.md": "a", ".cursor/rules/a.mdc": "c", "node_modules/a/CLAUDE.md": "x"}
    )
    monkeypatch.chdir(shop / "src")
    assert as_json("init")["formats"] == ["context", "agents", "cursor"]
    assert git(shop, "status", "--short", "--untracked-files=all") == "?? .briefgate/config.yaml"
    assert "src/AGENTS.md" in briefgate("explain", "main.py").stdout


def test_it_overwrites_nothing(shop):
    mine = b"# mine\r\nbriefs: {inherit: true}\r\n"
    write(shop, {".briefgate/config.yaml": mine, "GEMINI.md": "g"})
    said = briefgate("init", "--root", shop).stdout
    assert (shop / ".briefgate/config.yaml").read_bytes() == mine
    assert "Kept the existing" in said and "not read until `briefs.formats` lists it" in said


def test_it_suggests_busy_folders_without_a_brief_of_their_own(shop):
    for n in range(3):
        commit(shop, {f"{folder}/a.py": str(n) for folder in ("src/api", "src/café", ".ci", "old")})
    git(shop, "rm", "-rq", "old")
    commit(shop, {f"vendor/{n}.py": "" for n in range(201)})
    assert as_json("init", "--root", shop)["suggestions"] == [
        {"folder": "src/café", "commits": 3, "authors": 1},
        {"folder": "src", "commits": 1, "authors": 1},
    ]


def test_it_works_without_git(tmp_path):
    assert briefgate("init", "--root", tmp_path).exit_code == 0
    assert as_json("check", "--root", tmp_path)["ok"]


@pytest.mark.parametrize("obstacle", [Link("../outside"), "a file"])
def test_it_writes_nowhere_else(shop, tmp_path, obstacle):
    outside = write(tmp_path / "outside", {})
    result = briefgate("init", "--root", write(shop, {".briefgate": obstacle}))
    assert result.exit_code == 1 and ".briefgate" in result.stderr
    assert not list(outside.iterdir())


def test_it_does_not_suggest_the_notes_folder(shop, tmp_path):
    commit(shop, {"notes/default/CONTEXT.md": "x"})
    config = write(tmp_path, {"config.yaml": "notes: {dir: notes}"}) / "config.yaml"
    suggestions = as_json("init", "--root", shop, "--config", config)["suggestions"]
    assert [each["folder"] for each in suggestions] == ["src"]
