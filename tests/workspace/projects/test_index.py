import os
import shutil

import pytest

from briefgate.workspace.projects import folder_tree
from tests.support.programs import eventually, git
from tests.workspace.projects.building import Link, commit, write


@pytest.fixture(params=["server", "watched", "command"])
def tree(request, open_projects, shop, monkeypatch):
    if request.param == "watched":
        monkeypatch.setattr(folder_tree, "_WATCHED_FROM", 0)
        commit(shop, {})
    return open_projects(shop=shop, watch=request.param != "command").named("shop").tree()


@pytest.fixture
def named(tree):
    return tree.named


def test_the_list_of_folders_has_an_edit_at_once_and_agrees_with_a_walk(tree, shop):
    assert "handlers.py" in dict(tree.folders())["src/api"]
    files = {".gitignore": "build/\n", "build/a.js": "", "src-old/b.py": "", "src/new/c.py": ""}
    write(shop, files | {"src/link": Link("api")})
    (shop / "src/api/handlers.py").unlink()
    listed = dict(tree.folders())
    assert listed["src/new"] == ["c.py"]
    assert "handlers.py" not in listed["src/api"]
    assert "build" not in listed
    eventually(lambda: list(tree.walk()) == list(listed.items()))


def test_the_list_of_folders_follows_gits_own_exclude_file(tree, shop):
    assert "src/api" in dict(tree.folders())
    write(shop, {".git/info/exclude": "api/\n"})
    assert "src/api" not in dict(tree.folders())
    write(shop, {".git/info/exclude": "# None.\n"})
    assert "handlers.py" in dict(tree.folders())["src/api"]


def names_become(named, name, *paths):
    eventually(lambda: sorted(named(name)) == list(paths))


def test_names_follow_changes(named, shop):
    names_become(named, "login.py", "src/auth/login.py")
    write(shop, {"src/new/deep/login.py": ""})
    names_become(named, "login.py", "src/auth/login.py", "src/new/deep/login.py")
    (shop / "src").rename(shop / "lib")
    names_become(named, "login.py", "lib/auth/login.py", "lib/new/deep/login.py")
    write(shop, {"lib/auth/later.py": ""})
    names_become(named, "later.py", "lib/auth/later.py")
    shutil.rmtree(shop / "lib")
    names_become(named, "login.py")


def test_a_folder_that_is_replaced_is_followed_again(named, shop):
    write(shop, {"docs/first.md": ""})
    names_become(named, "first.md", "docs/first.md")
    shutil.rmtree(shop / "docs")
    write(shop, {"docs/second.md": ""})
    names_become(named, "second.md", "docs/second.md")
    write(shop, {"docs/third.md": ""})
    names_become(named, "third.md", "docs/third.md")
    assert not named("first.md")


def test_an_edited_gitignore_counts(named, shop):
    write(shop, {".gitignore": "auth/\n"})
    names_become(named, "login.py")
    write(shop, {".gitignore": "api/\n"})
    names_become(named, "login.py", "src/auth/login.py")
    names_become(named, "handlers.py")


def test_a_name_that_is_not_unicode_stops_nothing(named, shop):
    write(shop, {"docs/first.md": ""})
    names_become(named, "first.md", "docs/first.md")
    write(shop, {os.fsdecode(b"docs/caf\xe9/x"): "", "docs/second.md": ""})
    names_become(named, "second.md", "docs/second.md")


def test_a_root_too_large_to_index_still_has_its_briefs(open_projects, shop, monkeypatch):
    monkeypatch.setattr(folder_tree, "MAX_NAMES", 3)
    project = open_projects(shop=shop, watch=True).named("shop")
    assert not project.tree().named("handlers.py")
    assert project.tree().read("src/api/_CONTEXT.md")
    assert "smaller root" in eventually(lambda: project.problems)[0]


def test_a_folder_that_turns_out_to_be_a_worktree_leaves_the_index(named, shop):
    commit(shop, {})
    (shop / "trees/fix").mkdir(parents=True)
    names_become(named, "fix", "trees/fix")
    git(shop, "worktree", "add", "--quiet", "trees/fix")
    write(shop, {"docs/after.md": ""})
    names_become(named, "after.md", "docs/after.md")
    names_become(named, "login.py", "src/auth/login.py")
