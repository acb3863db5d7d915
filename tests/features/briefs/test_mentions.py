import pytest

from briefgate.config.settings import BriefSettings, ProjectSource
from briefgate.features.briefs.audit import audit
from briefgate.features.briefs.search import Briefs
from tests.support.programs import git
from tests.workspace.projects.building import FORMATS, commit, write

BRIEF = "src/api/_CONTEXT.md"
CODE = {
    ".gitignore": "local.py\ndist/\n",
    "package.json": "",
    "web/app.js": "",
    "docs/my guide.md": "",
    "tests/test_a.py": "",
    "src/api/handlers.py": "def handle(): ...\n",
    "src/auth/login.py": "def login(): ...\n",
    "src/auth/token.py": "def token(): ...\n",
}


@pytest.fixture
def root(tmp_path):
    return commit(tmp_path / "shop", CODE)


@pytest.fixture(params=["folder", "git"])
def check(request, root, open_projects):
    def run(text=None):
        commit(root, {BRIEF: text} if text else {})
        source = ProjectSource(git=str(root)) if request.param == "git" else root
        return problems_of(open_projects(shop=source))

    return run


def problems_of(projects):
    return audit(Briefs(FORMATS), projects.named("shop").tree(), BriefSettings())


def severities(problems):
    return {problem.message.split()[1].rstrip(","): problem.severity for problem in problems}


def test_a_renamed_file_is_given_its_newest_name(root, check):
    for old, new in (("login.py", "signin.py"), ("signin.py", "enter.py")):
        git(root, "mv", f"src/auth/{old}", f"src/auth/{new}")
        commit(root, {})
    [problem] = check("# API\n\nSee src/auth/login.py.")
    assert (problem.severity, problem.line) == ("error", 3)
    assert problem.message.endswith("it is now src/auth/enter.py")


def test_a_renamed_folder_is_given_its_new_name(root, check):
    git(root, "mv", "src/auth", "src/identity")
    problems = check("See `src/auth`, and [this](../auth/).")
    assert [p.message.rpartition(" ")[2] for p in problems] == ["src/identity/"] * 2


def test_a_deleted_file_is_an_error_though_its_extension_went_with_it(root, check):
    commit(root, {"src/api/build.rb": "puts 1"})
    git(root, "rm", "-q", "src/api/build.rb")
    [problem] = check("Run `ruby build.rb --all`.")
    assert problem.severity == "error" and "was deleted in " in problem.message


def test_a_far_name_is_rot_only_if_the_brief_named_it_while_it_was_there(root, check):
    commit(root, {BRIEF: "See `login.py`."})
    git(root, "rm", "-rq", "src/auth")
    commit(root, {})
    found = check("See `login.py`. Call yours `token.py`.")
    assert severities(found) == {"login.py": "error", "token.py": "warning"}


def test_a_file_that_came_and_went_on_a_side_branch_is_no_evidence(root, check):
    git(root, "switch", "-qc", "side")
    commit(root, {"src/api/PLAN.md": "x"})
    git(root, "rm", "-q", "src/api/PLAN.md")
    commit(root, {})
    git(root, "switch", "-q", "main")
    git(root, "merge", "-q", "--no-ff", "-m", "Merge", "side")
    assert check("Propose a `PLAN.md` first.") == []


def test_a_link_is_an_error_and_a_likely_path_a_warning(check):
    found = check("[Design](design%2B.md#top), src/api/old.py, `routes.py:12`, `src/billing/`.")
    doubts = dict.fromkeys(["src/api/old.py", "routes.py", "src/billing/"], "warning")
    assert severities(found) == {"design+.md": "error"} | doubts
    assert {problem.line for problem in found} == {1}


def test_a_line_can_be_marked_as_meant(root, check):
    git(root, "rm", "-q", "src/auth/login.py")
    marked = "- Never bring back `src/auth/login.py` or [x](x.md). <!-- briefgate: meant -->\n"
    assert check(marked) == []
    assert [each.line for each in check(marked + "- See `src/auth/login.py`.")] == [2]


def test_words_that_are_not_missing_files(check):
    text = """
        `handlers.py`, `login.py`, `auth/login.py`, ../auth/login.py, `docs/my guide.md`,
        [guide](<../../docs/my guide.md>), [site](https://example.com/a.py), [top](#top), `[a](b)`,
        and/or Node.js, `os.path`, `origin/main`, `application/json`, `/v1/orders.json`, `a.json()`,
        `src/**/*.py`, `src/<name>/x.py`, `test_{name}.py`, `src/.../x.py`, example.com/a.py,
        e.g. it, `src/auth/`, `pytest path/to/test.py::test_a`, `.d.js`,
        `local.py`, `dist/app.js`, `~/x.py`, `../../../other/x.py`, docs/tests, React/Vue.js,
        `pytest tests/module/`, `thing/__init__.py`, `pixi.js`, the branch `web/new-look`,
        @docs/my\\ other.py, `@/mocks`
        ```
        python example/only.py
        ```
    """
    assert check(text) == []


def test_a_rename_counts_before_it_is_committed_and_below_the_checkout(root, open_projects):
    write(root, {BRIEF: "See `auth/login.py`."})
    git(root, "mv", "src/auth/login.py", "src/auth/enter.py")
    [problem] = problems_of(open_projects(shop=root / "src"))
    assert problem.message.endswith("since the last commit; it is now auth/enter.py")
    commit(root, {})
    [problem] = problems_of(open_projects(shop=root / "src"))
    assert problem.message.endswith("; it is now auth/enter.py")


def test_a_shallow_clone_says_that_it_cannot_tell(root, tmp_path, open_projects):
    git(root, "rm", "-rq", "src/auth")
    commit(root, {BRIEF: "See `src/auth/login.py`."})
    git(tmp_path, "clone", "-q", "--depth=1", root.as_uri(), "shallow")
    [problem] = problems_of(open_projects(shop=tmp_path / "shallow"))
    assert problem.severity == "warning" and "too little history" in problem.message


def test_a_submodule_that_is_not_checked_out_is_not_judged(root, open_projects):
    write(root, {".gitmodules": '[submodule "x"]\n\tpath = lib\n', BRIEF: "[a](../../lib/a.md)"})
    (root / "lib").mkdir()
    assert problems_of(open_projects(shop=root)) == []


def test_a_partial_clone_without_its_remote_says_that_it_cannot_tell(root, tmp_path, open_projects):
    git(root, "config", "uploadpack.allowFilter", "true")
    git(root, "rm", "-q", "src/auth/login.py")
    commit(root, {BRIEF: "See `src/auth/login.py`."})
    git(tmp_path, "clone", "-q", "--filter=blob:none", root.as_uri(), "partial")
    root.rename(tmp_path / "unreachable")
    [problem] = problems_of(open_projects(shop=tmp_path / "partial"))
    assert problem.severity == "warning" and "too little history" in problem.message


@pytest.mark.parametrize(
    "path", ["web/(app)/Old.tsx", "web/[id]/[...rest].ts", "web/@modal/+page.ts", "(app)/a.ts"]
)
@pytest.mark.parametrize("line", ["See `{}`.", "It is old (see {}).", "Run `cat {}`."])
def test_a_removed_path_as_web_frameworks_spell_it(root, check, path, line):
    commit(root, {path: "x"})
    assert check(f"{line.format(path)} Add `web/[name].js`, or call f(a)/2.") == []
    (root / path).unlink()
    assert severities(check()) == {path: "error"}
