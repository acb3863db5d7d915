"""Notes against real repositories: which files they get, and when they stop being told."""

import time
from contextlib import closing

import pytest

from briefgate.config.formats import load_formats
from briefgate.config.settings import ProjectSource, Settings
from briefgate.core.lru import MOMENT
from briefgate.core.values import Actor
from briefgate.features.notes import listing
from briefgate.features.notes.anchors.codebase import Codebase
from briefgate.features.notes.curation import plan_sharing
from briefgate.features.notes.delivery.candidates import Recipient
from briefgate.features.notes.editing.recording import Writer
from briefgate.features.notes.registry import Notebooks
from briefgate.features.notes.update import parse_update
from briefgate.governor.state import Work
from briefgate.store import Store
from briefgate.workspace.projects import Origin, Projects
from tests.features.notes.conftest import REDACTOR
from tests.support.programs import git

HANDLERS, LOGIN = "src/api/handlers.py", "src/auth/login.py"


class Team:
    """Works in `root`. With `mirrored`, the notes' project knows it only as a git remote."""

    def __init__(self, root, project, notebooks):
        self.root, self.project, self.notebooks = root, project, notebooks
        self.is_mirrored = project.root is None

    def write(self, path, text):
        (self.root / path).parent.mkdir(parents=True, exist_ok=True)
        (self.root / path).write_text(text)

    def git(self, *arguments):
        git(self.root, *arguments)

    def commit(self):
        self.git("add", "--all")
        self.git("commit", "--quiet", "--message=Change")

    def save(self, update, wrote=(), read=(), branch=""):
        code = self._code(branch)
        work = [Work(path, "", path in wrote) for path in (*read, *wrote)]
        writer = Writer(Actor("dev", branch=code.branch), work, code)
        return self.notebook.record(parse_update(update), writer)

    def told(self, path, branch=""):
        code = self._code(branch)
        recipient = Recipient(Actor("dev", branch=code.branch), [Work(path, "")], [path], code=code)
        return [each.stored.note.text for each in self.notebook.deliver(recipient).chosen]

    def share(self):
        """Write and delete what `briefgate notes share` would. Return the files, by their text."""
        plan = plan_sharing(self.notebook, self._code(), ())
        for path, text in plan.write.items():
            self.write(path, text)
        for path in plan.delete:
            (self.root / path).unlink()
        return {x.read_text().split("\n")[0]: x for x in self.root.glob(".briefgate/_shared/*")}

    def stale(self):
        found = listing.overview(self.notebook, listing.NoteFilter(stale=True), self._code())
        return {note["text"]: note["stale"] for note in found["notes"]}

    @property
    def notebook(self):
        return self.notebooks.get(self.project, "default")

    def _code(self, branch=""):
        if self.is_mirrored:
            self.project.fetch()
        else:
            time.sleep(3 * MOMENT)  # what was read from the disk is reused for a moment
        branch = branch or git(self.root, "branch", "--show-current")
        return Codebase(self.project.workspace(Origin(branch=branch)))


@pytest.fixture(params=["folder", "git"])
def team(request, shop, tmp_path):
    source = ProjectSource(root=str(shop))
    if request.param == "git":
        source = ProjectSource(git=str(shop), ref="main")
    settings = Settings(state_dir=str(tmp_path / "state"), projects={"shop": source})
    with (
        closing(Projects(settings, load_formats(""), watch=False)) as projects,
        closing(Store.open(settings)) as store,
    ):
        yield Team(shop, projects.named("shop"), Notebooks(lambda: store, REDACTOR))


only_folder = pytest.mark.parametrize("team", ["folder"], indirect=True)
only_git = pytest.mark.parametrize("team", ["git"], indirect=True)


@only_git
def test_the_files_of_a_note(team):
    test = "tests/test_login.py"
    cases = [
        ({"text": "See handlers.py", "files": ["./docs/guide.md:12"]}, [LOGIN], ["docs/guide.md"]),
        ({"text": "By its name", "files": ["handlers.py"]}, [LOGIN], [HANDLERS]),
        ({"text": "For all, even handlers.py", "files": []}, [LOGIN], []),
        ({"text": "Outside", "files": ["/etc/passwd", "../x"]}, [LOGIN], [LOGIN]),
        ("Mind src/main.py.", [LOGIN], ["src/main.py"]),
        ("list_orders is slow", [LOGIN], [HANDLERS]),
        ("Code before tests", [LOGIN, test], [LOGIN]),
        ("Only a test", [test], [test]),
        ("Only read", [], [HANDLERS]),
    ]
    for entry, wrote, files in cases:
        update = {"discoveries": [entry], "component": "my own words"}
        [note] = team.save(update, wrote, read=[HANDLERS]).notes
        assert list(note.files) == files, entry
    assert "Code before tests" in team.told(LOGIN)
    team.save({"decisions": ["No files"], "component": "other words"})
    assert sorted(team.told("src/auth/other.py")) == ["For all, even handlers.py", "No files"]


def test_a_note_follows_renames_and_moved_folders(team):
    team.save({"discoveries": ["Slow", {"text": "All async", "files": ["src/api"]}]}, [HANDLERS])
    team.git("mv", HANDLERS, "src/api/orders.py")
    team.commit()
    team.git("mv", "src/api", "src/web")
    team.commit()
    assert sorted(team.told("src/web/orders.py")) == ["All async", "Slow"]
    assert team.told("src/web/new.py") == ["All async"]
    assert team.stale() == {}


@only_folder
def test_a_rename_counts_before_it_is_committed(team):
    team.save({"discoveries": ["Slow"]}, [HANDLERS])
    (team.root / HANDLERS).rename(team.root / "src/orders.py")
    assert team.told("src/orders.py") == ["Slow"]


def test_a_note_is_stale_once_its_file_or_its_identifiers_are_gone(team):
    team.save({"discoveries": ["list_orders is slow", "Keep it small"]}, [HANDLERS])
    team.save({"discoveries": ["Timing leaks"]}, [LOGIN])
    team.write(HANDLERS, "def list_orders_fast():\n    return ()\n")
    team.git("rm", "--quiet", LOGIN)
    team.commit()
    assert (team.told(HANDLERS), team.told(LOGIN)) == (["Keep it small"], [])
    assert team.stale() == {
        "list_orders is slow": f"list_orders is gone from {HANDLERS}",
        "Timing leaks": f"{LOGIN} is gone",
    }
    team.git("revert", "--no-edit", "HEAD")
    assert team.stale() == {}


@only_git
def test_a_note_on_two_files_stays_with_the_one_that_remains(team):
    team.save({"discoveries": ["Both are slow"]}, [HANDLERS, LOGIN])
    team.git("rm", "--quiet", LOGIN)
    team.commit()
    assert (team.told(HANDLERS), team.told(LOGIN)) == (["Both are slow"], [])


def test_what_the_tree_never_had_is_not_gone_until_it_has_come_and_gone(team):
    new = "src/api/refunds.py"
    team.save({"discoveries": ["Refunds are slow"]}, [new])
    team.save({"discoveries": ["cancel_order is not atomic"]}, [HANDLERS])
    assert (team.told(new), team.told(HANDLERS)) == (
        ["Refunds are slow"],
        ["cancel_order is not atomic"],
    )
    team.write(new, "REFUNDS = []\n")
    team.write(HANDLERS, "def cancel_order(): ...\n")
    team.commit()
    assert team.stale() == {}
    team.git("revert", "--no-edit", "HEAD")
    assert len(team.stale()) == 2


@pytest.mark.parametrize("ending", ["merge", "squash", "delete"])
def test_a_note_stays_on_a_branch_that_changed_its_file(team, ending):
    team.save({"decisions": ["Use offset pagination"]}, [HANDLERS])
    team.git("switch", "--quiet", "--create", "cursors")
    team.write(HANDLERS, "def list_orders(cursor):\n    return []\n")
    team.commit()
    correction = {"text": "Use cursor pagination", "replaces": "offset pagination"}
    unchanged = {"text": "Timing leaks", "files": [LOGIN]}
    team.save({"decisions": [correction], "discoveries": [unchanged]}, [HANDLERS])
    assert team.told(HANDLERS) == ["Use cursor pagination"]

    team.git("switch", "--quiet", "main")
    assert (team.told(HANDLERS), team.told(LOGIN)) == (["Use offset pagination"], ["Timing leaks"])
    if ending == "delete":
        team.git("branch", "-D", "cursors")
    elif ending == "merge":
        team.git("merge", "--no-ff", "--no-edit", "cursors")
    else:
        team.git("merge", "--squash", "cursors")
        team.commit()
    assert team.told(HANDLERS) == ["Use cursor pagination"]


def test_a_note_on_work_that_is_not_committed_stays_on_its_branch(team):
    team.git("branch", "cursors")
    team.save({"decisions": ["Use cursors"]}, [HANDLERS], branch="cursors")
    assert (team.told(HANDLERS), team.told(HANDLERS, "cursors")) == ([], ["Use cursors"])


@only_git
def test_an_older_note_is_about_its_components_files(team):
    for component in ("src/api", "auth"):
        team.save({"discoveries": [f"In {component}"], "component": component})
    team.git("mv", "src/api", "src/web")
    team.commit()
    assert (team.told("src/web/handlers.py"), team.told(LOGIN)) == (["In src/api"], ["In auth"])
    assert team.told("docs/guide.md") == []


def test_a_review_deletes_and_rewords_shared_notes_on_its_branch_and_then_for_all(team):
    team.save({"discoveries": ["Kept", "Wrong"], "decisions": ["Badly worded"]}, [HANDLERS])
    team.git("switch", "--quiet", "--create", "review")
    files = team.share()
    team.commit()
    assert sorted(team.told(HANDLERS)) == ["Badly worded", "Kept", "Wrong"]
    files["Wrong"].unlink()
    files["Badly worded"].write_text(files["Badly worded"].read_text().replace("Badly", "Well"))
    team.commit()
    assert sorted(team.told(HANDLERS)) == ["Kept", "Well worded"]
    assert sorted(team.share()) == ["Kept", "Well worded"]

    team.git("switch", "--quiet", "main")
    team.save({"discoveries": ["Written since"]}, [HANDLERS])
    assert len(team.told(HANDLERS)) == 4
    team.git("merge", "--quiet", "--no-ff", "--no-edit", "review")
    assert sorted(team.told(HANDLERS)) == ["Kept", "Well worded", "Written since"]
