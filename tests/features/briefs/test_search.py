import os
import shutil

import pytest

from briefgate.config.settings import BriefSettings
from briefgate.core.trace import Skip
from briefgate.features.briefs.brief import banner
from briefgate.features.briefs.search import Briefs
from tests.support.programs import eventually, git
from tests.workspace.projects.building import FORMATS, Link, write

DEFAULTS = BriefSettings()
LAYERS = {"_CONTEXT.md": "root", "src/_CONTEXT.md": "src", "src/api/_CONTEXT.md": "api"}


@pytest.fixture
def briefs():
    return Briefs(FORMATS)


def texts(found):
    return [brief.text for brief in found.briefs]


def test_only_the_nearest_brief_applies(briefs, make_tree):
    tree = make_tree(LAYERS | {"src/api-old/h.py": "", "docs/a.md": "", "link": Link("src/api")})
    for path, text in {
        "src/api/h.py": "api",
        "src/api": "api",
        "src/api/new/x.py": "api",
        "link/h.py": "api",
        "src/api-old/h.py": "src",
        "docs/a.md": "root",
        "": "root",
    }.items():
        assert texts(briefs.for_path(tree, path, DEFAULTS)) == [text], path
    assert not briefs.always(tree, DEFAULTS).briefs
    assert texts(briefs.all(tree, DEFAULTS)) == ["root", "src", "api"]


def test_inherit_adds_ancestors_outermost_first(briefs, make_tree):
    found = briefs.for_path(make_tree(LAYERS), "src/api/h.py", BriefSettings(inherit=True))
    assert [(brief.folder, brief.text) for brief in found.briefs] == [
        ("", "root"),
        ("src", "src"),
        ("src/api", "api"),
    ]


def test_the_search_stops_at_the_root(briefs, make_tree, tmp_path):
    write(tmp_path, {"_CONTEXT.md": "outside"})
    assert not briefs.for_path(make_tree({"a.py": ""}), "a.py", DEFAULTS).briefs


def test_the_banner(briefs, make_tree):
    tree = make_tree({"_CONTEXT.md": "\n    Indented.\n\nLast line\n\n"})
    (brief,) = briefs.for_path(tree, "", DEFAULTS).briefs
    assert banner(brief, "/w/a\nb/_CONTEXT.md") == (
        "*** DYNAMIC MISSION BRIEF LOADED ***\nSource: /w/a b/_CONTEXT.md\n\n"
        "    Indented.\n\nLast line\n\n*** END OF BRIEF ***"
    )


def test_briefs_as_people_save_them(briefs, make_tree):
    text = "# Café\n\nPrices in € – always."
    saved = [
        (text.replace("\n", end) + last).encode(codec)
        for codec in ("utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32", "cp1252")
        for end, last in (("\n", ""), ("\r\n", "\r\n"), ("\r", "\r"))
    ]
    tree = make_tree({f"{n}/_CONTEXT.md": data for n, data in enumerate(saved)})
    found = briefs.all(tree, DEFAULTS)
    assert texts(found) == [text] * len(saved)
    assert len({brief.version for brief in found.briefs}) == 1


@pytest.mark.parametrize(
    "text",
    ["word " * 8192 + "\nThe last line matters.", "---\nWarning: never retry\n---\nBody", "@a.md"],
    ids=["40 KB", "rules", "at sign"],
)
def test_a_brief_is_whole(briefs, make_tree, text):
    tree = make_tree({"_CONTEXT.md": text, "a.md": "not imported"})
    assert texts(briefs.for_path(tree, "x", DEFAULTS)) == [text]


def test_an_empty_brief_ends_the_search(briefs, make_tree):
    found = briefs.for_path(make_tree(LAYERS | {"src/_CONTEXT.md": " \r\n"}), "src/a", DEFAULTS)
    assert (found.briefs, found.skipped) == ((), (Skip("src/_CONTEXT.md", "is empty"),))


@pytest.mark.parametrize(
    ("files", "reason"),
    [
        ({"src/_CONTEXT.md": b"\x89PNG\0\0\0\rIHDR\0\0\x01\x02"}, "binary"),
        ({"src/_CONTEXT.md": Link("../../secret.md")}, "link"),
        ({"src/_CONTEXT.md/x": ""}, "folder"),
    ],
)
def test_an_unreadable_brief_is_reported_and_passed_over(
    briefs, make_tree, tmp_path, files, reason
):
    write(tmp_path, {"secret.md": "secret"})
    tree = make_tree({"_CONTEXT.md": "root"} | files)
    found = briefs.for_path(tree, "src/a.py", DEFAULTS)
    assert texts(found) == ["root"]
    assert [(skip.what, reason in skip.why) for skip in found.skipped] == [
        ("src/_CONTEXT.md", True)
    ]
    assert briefs.get(tree, "src/_CONTEXT.md") is None


def test_a_pipe_is_not_opened(briefs, open_projects, shop):
    os.mkfifo(shop / "src/_CONTEXT.md")
    found = briefs.for_path(open_projects(shop=shop).named("shop").tree(), "src", DEFAULTS)
    assert found.skipped == (Skip("src/_CONTEXT.md", "is not an ordinary file"),)


def test_a_dependency_cannot_brief_the_model(briefs, make_tree):
    tree = make_tree({"_CONTEXT.md": "root", "node_modules/a/_CONTEXT.md": "theirs"})
    found = briefs.for_path(tree, "node_modules/a/b.js", DEFAULTS)
    assert (texts(found), found.skipped[0].what) == (["root"], "node_modules/")


def test_changes_count_with_no_restart(briefs, open_projects, tmp_path):
    root = write(tmp_path / "shop", {"_CONTEXT.md": "root", "src/api/h.py": ""})
    tree = open_projects(shop=root, watch=True).named("shop").tree()

    def becomes(path, text):
        eventually(lambda: texts(briefs.for_path(tree, path, DEFAULTS)) == [text])

    becomes("src/api/h.py", "root")
    for text in ("one", "two"):
        write(root, {"src/api/_CONTEXT.md": text})
        becomes("src/api/h.py", text)
        assert briefs.get(tree, "src/api/_CONTEXT.md").text == text
    (root / "src/api/_CONTEXT.md").rename(root / "src/_CONTEXT.md")
    becomes("src/a.py", "two")
    (root / "src").rename(root / "lib")
    becomes("lib/api/h.py", "two")
    shutil.rmtree(root / "lib")
    becomes("lib/api/h.py", "root")
    assert briefs.get(tree, "lib/_CONTEXT.md") is None


def test_a_worktree_inside_the_root_has_only_its_own_briefs(briefs, open_projects, shop):
    git(shop, "worktree", "add", "--quiet", ".worktrees/fix")
    write(shop, {".gitignore": ".worktrees\n"})
    tree = open_projects(shop=shop).named("shop").tree()
    found = briefs.for_path(tree, ".worktrees/fix/src/api/h.py", BriefSettings(inherit=True))
    assert [brief.folder for brief in found.briefs] == [".worktrees/fix", ".worktrees/fix/src/api"]
    assert len(briefs.all(tree, DEFAULTS).briefs) == 4
    assert briefs.may_have(tree, DEFAULTS, lambda brief: brief.folder == ".worktrees/fix")


def test_asking_for_any_brief_stops_at_the_first(briefs, make_tree):
    tree, asked = make_tree(LAYERS), []
    assert briefs.may_have(tree, DEFAULTS, lambda brief: asked.append(brief) or True)
    assert len(asked) == 1
    assert briefs.may_have(tree, DEFAULTS, lambda brief: brief.text == "api")
    assert not briefs.may_have(tree, DEFAULTS, lambda brief: brief.text == "other")
