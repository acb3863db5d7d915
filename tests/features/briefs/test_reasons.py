import pytest

from briefgate.config.settings import BriefSettings
from briefgate.features.briefs.audit import reasons, warnings
from briefgate.features.briefs.search import Briefs
from tests.features.briefs.test_rules import EVERY, rule
from tests.workspace.projects.building import FORMATS

CONFLICT = "<<<<<<< HEAD\nUse tabs.\n=======\nUse spaces.\n>>>>>>> main\n"


def kinds(tree, path, settings=EVERY):
    return {each.path: each.kind for each in reasons(Briefs(FORMATS), tree, path, settings)}


def test_each_file_that_is_not_sent_has_its_reason(make_tree):
    tree = make_tree(
        {
            "_CONTEXT.md": "root",
            "src/_CONTEXT.md": "x" * 2000,
            "src/AGENTS.md": "agents",
            "src/api/_context.md": "misnamed",
            ".cursor/rules/web.mdc": rule("globs: *.ts", "web"),
            ".cursor/rules/py.mdc": rule("globs: *.py", "py"),
            ".cursor/rules/asked.mdc": rule("description: x", "asked"),
            ".cursor/rules/plain.md": rule("globs: *.py", "plain"),
            ".cursor/rules/README.md": "About these rules",
        }
    )
    assert kinds(tree, "src/api/a.py", BriefSettings(("context", "cursor"), budget_kb=1)) == {
        "_CONTEXT.md": "further-up",
        "src/_CONTEXT.md": "oversized",
        "src/AGENTS.md": "format-off",
        "src/api/_context.md": "miscased",
        ".cursor/rules/web.mdc": "no-match",
        ".cursor/rules/asked.mdc": "dormant",
        ".cursor/rules/plain.md": "miscased",
    }


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("---\nglobs: *.py\nUse tabs.\n", "no closing `---`"),
        ("# Style\n---\nglobs: *.py\n---\nUse tabs.\n", "outside any front matter"),
        ("---\n  alwaysApply: true\n---\nUse tabs.\n", "without indentation"),
        (rule("paths: *.py", "Use tabs."), "where `globs` is read"),
    ],
)
def test_front_matter_that_is_not_read_has_its_cause_named(make_tree, text, cause):
    (reason,) = reasons(Briefs(FORMATS), make_tree({".cursor/rules/r.mdc": text}), "a.py", EVERY)
    assert reason.kind == "front-matter" and cause in reason.message


@pytest.mark.parametrize(
    "text",
    [CONFLICT, CONFLICT.replace("\n", "\r\n"), f"```\na\n{CONFLICT}".replace("s.", "s\n```")],
)
def test_a_brief_in_conflict_is_not_sent_and_none_takes_its_place(make_tree, text):
    files = {"_CONTEXT.md": "root", "a/_CONTEXT.md": text}
    tree = make_tree(files | {"a/AGENTS.override.md": text, "a/AGENTS.md": "plain"})
    assert not Briefs(FORMATS).for_path(tree, "a/x.py", EVERY).briefs
    assert kinds(tree, "a/x.py")["a/_CONTEXT.md"] == "conflict"


def test_an_example_of_a_conflict_is_none(make_tree):
    tree = make_tree({"_CONTEXT.md": f"Title\n=======\nNever commit this:\n```\n{CONFLICT}```"})
    assert kinds(tree, "x.py") == {}


def test_warnings_about_the_whole_tree(make_tree):
    always = {f".cursor/rules/{n}.mdc": rule("alwaysApply: true", f"{n}" * 35_000) for n in (1, 2)}
    globs = {".cursor/rules/g.mdc": rule("globs: src/*.py, lib/**, !gone/**", "g"), "src/a.py": ""}
    over, unmatched = warnings(Briefs(FORMATS), make_tree(always | globs), EVERY)
    assert over.kind == "over-budget" and "68 KB" in over.message
    assert unmatched.path == ".cursor/rules/g.mdc" and "lib/**" in unmatched.message
