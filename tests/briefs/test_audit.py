import pytest

from briefgate.briefs import Briefs
from briefgate.briefs.audit import audit
from briefgate.briefs.coverage import FolderCoverage, coverage
from briefgate.config.settings import BriefSettings, NoteSettings, Settings
from tests.projects.building import FORMATS, Link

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


@pytest.fixture
def gone(make_tree):
    def check(text):
        problems = audit(Briefs(FORMATS), make_tree(CODE | {"src/api/_CONTEXT.md": text}), SETTINGS)
        return {problem.message.split()[1].rstrip(","): problem.severity for problem in problems}

    return check


def test_files_that_are_gone(gone):
    text = """
        See src/api/old.py, `routes.py:12`, `../auth/token.py` and `src/billing/`.
        [Design](design%2B.md#top) explains `legacy/orders.py`. Perhaps `response.json` or util.py.
    """
    errors = ["src/api/old.py", "routes.py", "../auth/token.py", "src/billing/"]
    errors += ["design+.md", "legacy/orders.py"]
    warnings = ["response.json", "util.py"]
    assert gone(text) == dict.fromkeys(errors, "error") | dict.fromkeys(warnings, "warning")


def test_words_that_are_not_missing_files(gone):
    text = """
        `handlers.py`, `login.py`, `auth/login.py`, ../auth/login.py, `docs/my guide.md`,
        [guide](<../../docs/my guide.md>), [site](https://example.com/a.py), [top](#top), `[a](b)`,
        and/or Node.js, `os.path`, `origin/main`, `application/json`, `/v1/orders.json`, `a.json()`,
        `src/**/*.py`, `src/<name>/x.py`, `test_{name}.py`, `src/.../x.py`, example.com/a.py,
        e.g. it, `src/auth/`, `pytest path/to/test.py::test_a`, `.d.js`,
        `local.py`, `dist/app.js`, `~/x.py`, `../../../other/x.py`, docs/tests, React/Vue.js
        ```
        python example/only.py
        ```
    """
    assert gone(text) == {}


def test_coverage(make_tree):
    rules = {".cursor/rules/js.mdc": "---\nglobs: *.js\n---\nJS", "src/api/_CONTEXT.md": "API"}
    tree = make_tree(CODE | rules | {"web/a.css": ""})
    report = coverage(Briefs(FORMATS), tree, Settings(briefs=SETTINGS))
    assert (report.covered, report.files) == (3, 9)
    assert [folder for folder in report.folders if folder.briefs] == [
        FolderCoverage("src/api", 2, 2, ["src/api/_CONTEXT.md"]),
        FolderCoverage("web", 2, 1, [".cursor/rules/js.mdc"]),
    ]


def test_coverage_leaves_out_our_own_folders(make_tree):
    files = [".briefgate/config.yaml", "team/notes/default/CONTEXT.md", "team/notes2/a.py"]
    tree = make_tree(dict.fromkeys(files, ""))
    settings = Settings(notes=NoteSettings(dir="./team/notes/"))
    assert coverage(Briefs(FORMATS), tree, settings).files == 1
