"""Other ways to write a project's paths: through links, and in another letter case."""

import pytest

from briefgate.config.agents import load_agents
from briefgate.workspace.paths.finder import Finder
from briefgate.workspace.projects import Origin, disk
from briefgate.workspace.projects.disk import ignores_case
from tests.support.programs import git
from tests.workspace.projects.building import commit

AGENT = load_agents("").identify({}, None)


def found(workspace, path):
    finder = Finder(workspace.tree, workspace.frame, AGENT)
    return [each.path for each in finder.in_prompt(f"Fix {path}")]


def test_a_path_through_a_link_to_the_root_or_into_it(open_projects, shop, tmp_path):
    (tmp_path / "link").symlink_to(shop)
    (tmp_path / "auth").symlink_to(shop / "src/auth")
    (tmp_path / "away").symlink_to(commit(tmp_path / "other", {"src/auth/login.py": ""}))
    workspace = open_projects(shop=shop).locate(Origin(cwd=str(shop)))
    for path in (tmp_path / "link/src/auth/login.py", "../auth/login.py"):
        assert found(workspace, path) == ["src/auth/login.py"]
    assert workspace.frame.inside(f"{tmp_path}/link/src/new/a.py") == "src/new/a.py"
    assert workspace.frame.inside(f"{tmp_path}/link") == ""
    assert workspace.frame.inside(f"{tmp_path}/away/src/auth/login.py") is None
    gateway = open_projects(shop=shop, settings={"auth": "keys"}).locate(Origin(cwd=str(shop)))
    assert gateway.frame.inside(f"{tmp_path}/link/src") is None


@pytest.mark.parametrize(
    ("root", "folds"),
    [("/Users/dev/shop", True), ("/Volumes/w/shop", True), ("/mnt/c/shop", True), ("/w", False)],
)
def test_a_client_whose_disk_ignores_case(open_projects, shop, root, folds):
    workspace = open_projects(shop=shop).locate(Origin(root=root), "shop")
    for path in ("Src/Auth/login.py", f"{root.upper()}/SRC/auth/Login.py"):
        assert (found(workspace, path) == ["src/auth/login.py"]) == folds


def test_a_root_on_a_disk_that_ignores_case(open_projects, shop, monkeypatch):
    assert ignores_case(shop) == (shop / "SRC").exists()
    monkeypatch.setattr(disk, "ignores_case", lambda _: True)
    workspace = open_projects(shop=shop).locate(Origin(cwd=str(shop.with_name("Shop") / "src")))
    assert found(workspace, "Auth/login.py") == ["src/auth/login.py"]


def test_a_worktree_is_known_the_moment_that_it_is_made(open_projects, shop, tmp_path):
    projects = open_projects(shop=shop)
    for number in range(3):
        assert projects.locate(Origin(cwd=str(shop)))
        git(shop, "worktree", "add", "-b", f"topic{number}", str(tmp_path / f"tree{number}"))
        assert (
            projects.locate(Origin(cwd=str(tmp_path / f"tree{number}"))).branch == f"topic{number}"
        )
