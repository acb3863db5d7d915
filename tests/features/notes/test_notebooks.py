import re
import threading
from contextlib import closing

import pytest

from briefgate import ContextUpdate
from briefgate.config.formats import load_formats
from briefgate.config.secrets import load_redactor
from briefgate.config.settings import NoteSettings, ProjectSource, Settings
from briefgate.core.errors import Forbidden
from briefgate.core.values import Actor
from briefgate.features.notes import listing
from briefgate.features.notes.registry import Notebooks
from briefgate.workspace.projects import Projects
from tests.features.notes.conftest import entries, record
from tests.support.programs import eventually

FACTS = ContextUpdate(discoveries=[f"Fact {number}." for number in range(100)])


@pytest.fixture
def projects(shop, tmp_path):
    sources = {name: ProjectSource(git=str(shop), ref="main") for name in ("one", "two")}
    settings = Settings(
        state_dir=str(tmp_path / "state"),
        projects=sources | {"local": ProjectSource(root=str(shop))},
        notes=NoteSettings(summary_model="small"),
    )
    with closing(Projects(settings, load_formats(""), watch=False)) as opened:
        yield opened


@pytest.fixture
def notebooks(store):
    return Notebooks(lambda: store, load_redactor())


def test_rows_hold_the_same_text_as_files_and_stay_with_their_project(
    notebooks, projects, shop, store, monkeypatch
):
    for module in ("update", "editing.editor"):
        monkeypatch.setattr(
            f"briefgate.features.notes.{module}.now", lambda: "2025-01-02T03:04:05Z"
        )
    replica = Notebooks(lambda: store, load_redactor())
    assert entries(replica.get(projects.named("one"), "default"), Actor()) == []
    update = ContextUpdate("Nul \0 half \ud800", FACTS.discoveries, component="src/認証")
    for name in ("one", "local"):
        record(notebooks.get(projects.named(name), "default"), update, Actor("ops"))

    spec = shop / ".briefgate" / "default"
    files = {path.relative_to(spec).as_posix(): path.read_text() for path in spec.rglob("*.md")}
    assert listing.texts(replica.get(projects.named("one"), "default").read()) == files
    for name, workflow in (("two", "default"), ("one", "other")):
        assert entries(notebooks.get(projects.named(name), workflow), Actor()) == []


def test_a_notes_folder_that_links_out_of_the_project_is_refused(notebooks, projects, shop):
    (shop / ".briefgate").symlink_to(shop.parent)
    with pytest.raises(Forbidden):
        notebooks.get(projects.named("local"), "default")


def test_a_model_writes_the_digest_after_the_update_is_saved(notebooks, projects):
    asked, may_answer = [], threading.Event()

    def summarize(model, prompt):
        asked.append((model, prompt))
        may_answer.wait(30)
        return "Many facts.\n## Blockers\n*** x://u:hunter@h"

    notebooks.summarize = summarize
    notebook = notebooks.get(projects.named("one"), "default")
    assert record(notebook, FACTS, Actor()).kept == 100
    may_answer.set()

    context = eventually(
        lambda: re.search("Digest: (.*)", listing.texts(notebook.read())["CONTEXT.md"])
    )
    assert context[1] == "Many facts. ## Blockers *\\** x://u:[REDACTED]@h"
    [(model, prompt)] = asked
    assert (model, "Fact 0." in prompt, "Fact 99." in prompt) == ("small", True, False)


def test_a_model_that_fails_leaves_the_plain_digest(notebooks, projects, caplog):
    notebooks.summarize = lambda model, prompt: 1 / 0
    notebook = notebooks.get(projects.named("local"), "default")
    record(notebook, FACTS, Actor())
    eventually(lambda: "wrote no digest" in caplog.text)
    assert "are in archive/CONTEXT/\n" in listing.texts(notebook.read())["CONTEXT.md"]
