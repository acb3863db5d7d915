from briefgate.config.settings import BriefSettings, NoteSettings, Settings
from briefgate.features.briefs.audit import FolderCoverage, audit, coverage
from briefgate.features.briefs.search import Briefs
from tests.workspace.projects.building import FORMATS, Link

SETTINGS = BriefSettings(formats=("context", "agents", "cursor"), budget_kb=1)
CODE = {
    ".gitignore": "local.py\ndist/\n",
    "package.json": "",
    "web/app.js": "",
    "docs/my guide.md": "",
    "src/api/handlers.py": "",
    "src/auth/login.py": "",
}


def test_each_kind_of_problem_is_named(make_tree):
    tree = make_tree(
        {
            "fine/_CONTEXT.md": "Fine.",
            "a/_context.md": "x",
            "b/_CONTEXT.md.txt": "x",
            "c/_CONTEXT.md": "",
            "d/_CONTEXT.md": "x" * 1025,
            "e/_CONTEXT.md": Link("../../out"),
            "f/AGENTS.md": "Read @.hidden/x.md",
            "g/agents.md": "A page about agents.",
        }
    )
    assert [(p.path[0], p.kind, p.severity) for p in audit(Briefs(FORMATS), tree, SETTINGS)] == [
        ("a", "miscased", "error"),
        ("b", "miscased", "error"),
        ("c", "empty", "error"),
        ("d", "oversized", "error"),
        ("e", "unreadable", "error"),
        ("f", "import", "error"),
        ("g", "miscased", "warning"),
    ]


def test_coverage(make_tree):
    rules = {".cursor/rules/js.mdc": "---\nglobs: *.js\n---\nJS", "src/api/_CONTEXT.md": "API"}
    tree = make_tree(CODE | rules | {"web/a.css": ""})
    report = coverage(Briefs(FORMATS), tree, Settings(briefs=SETTINGS))
    assert (report.covered, report.files) == (3, 9)
    assert [folder for folder in report.folders if folder.briefs] == [
        FolderCoverage("src/api", 2, 2, ["src/api/_CONTEXT.md"]),
        FolderCoverage("web", 2, 1, [".cursor/rules/js.mdc"]),
    ]


def test_coverage_follows_rule_files_and_rule_folders_below_the_root(make_tree):
    rules = {"a/_CONTEXT.md": "A", "b/.cursor/rules/js.mdc": "---\nglobs: *.js\n---\nJS"}
    tree = make_tree(rules | dict.fromkeys(["a/x/y/a.py", "b/x/b.js", "b/x/b.py", "c/c.js"], ""))
    folders = {
        x.path: x for x in coverage(Briefs(FORMATS), tree, Settings(briefs=SETTINGS)).folders
    }
    assert folders["a/x/y"] == FolderCoverage("a/x/y", 1, 1, ["a/_CONTEXT.md"])
    assert folders["b/x"] == FolderCoverage("b/x", 2, 1, ["b/.cursor/rules/js.mdc"])
    assert folders["c"] == FolderCoverage("c", 1, 0, [])


def test_coverage_leaves_out_our_own_folders(make_tree):
    files = [".briefgate/config.yaml", "team/notes/default/CONTEXT.md", "team/notes2/a.py"]
    tree = make_tree(dict.fromkeys(files, ""))
    settings = Settings(notes=NoteSettings(dir="./team/notes/"))
    assert coverage(Briefs(FORMATS), tree, settings).files == 1
