"""Live files from elsewhere: a gateway's, and those that an earlier release put into git."""

import shlex
import sys

import pytest

from briefgate import ContextManager, ContextUpdate
from briefgate.core.errors import InvalidInput
from briefgate.core.values import Actor
from briefgate.features.notes import listing
from briefgate.features.notes.notebook import Notebook
from briefgate.features.notes.storage.folder import FolderStorage, pull
from tests.features.notes.conftest import all_notes, record
from tests.support.programs import git


@pytest.fixture
def team(shop):
    folder = shop / ".briefgate" / "default"
    folder.mkdir(parents=True)
    (folder / ".gitignore").write_text("# These notes are committed.\n")
    (folder / ".gitattributes").write_text("*.md merge=briefgate-notes\n")
    driver = f"{shlex.quote(sys.executable)} -m briefgate notes merge %O %A %B"
    git(shop, "config", "merge.briefgate-notes.driver", driver)
    commit(shop)
    return ContextManager(shop / ".briefgate" / "default")


def commit(shop):
    git(shop, "add", ".")
    git(shop, "commit", "--quiet", "--message=Notes")


def merge_branches(shop, ours, theirs):
    for switch, change in ((["--create", "next"], theirs), (["main"], ours)):
        git(shop, "switch", "--quiet", *switch)
        change()
        commit(shop)
    git(shop, "merge", "--no-edit", "next")
    assert git(shop, "status", "--porcelain") == ""


@pytest.mark.parametrize("files_exist", [False, True])
def test_two_branches_notes_merge_cleanly(shop, team, files_exist):
    if files_exist:
        team.update_from_result(ContextUpdate(discoveries=["Shared"]), "auth")
        commit(shop)

    def write(side):
        facts = [f"{side} fact", "Found by both"]
        update = ContextUpdate(f"{side} work", facts, [], [f"{side} choice"])
        team.update_from_result(update, "auth", branch=side)

    merge_branches(shop, lambda: write("our"), lambda: write("their"))
    text = team.get_context_for_prompt("auth")
    once = [f"{side} {kind}" for side in ("our", "their") for kind in ("fact", "choice", "work")]
    once += ["Found by both", "Last updated", "## Blockers", "- None", "# Execution", "## Status"]
    assert [part for part in once if text.count(part) != 1] == []


def test_removals_statuses_and_peoples_edits_merge_too(shop, team):
    team.update_from_result(ContextUpdate(blockers=["Old blocker"]))
    team.update_component_status("auth", "IMPLEMENTING")
    commit(shop)

    def change(update, section):
        team.update_from_result(update, "auth")
        with team.context_file.open("a") as file:
            file.write(section)

    ours = ContextUpdate(resolved=["Old blocker"], status="TESTING")
    theirs = ContextUpdate(blockers=["New blocker"], status="COMPLETE")
    sections = [f"\n## {side}\n```\n{side}\n```\n" for side in ("Ours", "Theirs")]
    merge_branches(shop, lambda: change(ours, sections[0]), lambda: change(theirs, sections[1]))

    text = team.get_global_context()
    assert all(part in text for part in ("New blocker", "1/1 complete", *sections))
    assert "Old blocker" not in text
    assert "- None" not in text
    assert "## Status\nCOMPLETE\n\n" in team.get_component_context("auth")


def test_branches_that_both_archived_lose_nothing(shop, team, notebook):
    def write(side, count):
        team.update_from_result(ContextUpdate(discoveries=[f"{side} {n}" for n in range(count)]))

    write("base", 120)
    commit(shop)
    merge_branches(shop, lambda: write("our", 150), lambda: write("their", 40))
    write("later", 1)

    notes = all_notes(Notebook(FolderStorage(team.spec_dir), notebook.redactor))
    assert len(notes) == 120 + 150 + 40 + 1
    assert max(path.read_text().count("\n") for path in team.spec_dir.rglob("*.md")) < 100
    assert team.get_global_context().count("Older entries") == 1


def test_a_pull_follows_the_gateway_and_keeps_local_writing(notebook, tmp_path):
    local = ContextManager(tmp_path / "checkout")
    record(notebook, ContextUpdate("", ["Theirs"], ["Stuck"], component="src/auth"), Actor())
    pull(local.spec_dir, files := listing.texts(notebook.read()))
    assert {name: (local.spec_dir / name).read_text() for name in files} == files

    local.update_from_result(ContextUpdate(discoveries=["Mine"]))
    record(notebook, ContextUpdate(discoveries=["Later"], resolved=["Stuck"]), Actor())
    assert "CONTEXT.md" in pull(local.spec_dir, listing.texts(notebook.read()))
    text = local.get_global_context()
    assert [text.count(part) for part in ("Theirs", "Mine", "Later", "Stuck")] == [1, 1, 1, 0]
    assert pull(local.spec_dir, listing.texts(notebook.read())) == []


@pytest.mark.parametrize("name", ["../x.md", "archive/../../x.md", "/x.md", ".gitattributes"])
def test_a_pull_writes_only_notes_files(spec, name):
    with pytest.raises(InvalidInput, match="not a notes file"):
        pull(spec, {name: "x"})
    assert not spec.exists()
