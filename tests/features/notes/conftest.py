import pytest

from briefgate import ContextManager
from briefgate.config.secrets import load_redactor
from briefgate.config.settings import Settings
from briefgate.core.values import Actor
from briefgate.features.notes import listing
from briefgate.features.notes.delivery.candidates import Recipient
from briefgate.features.notes.editing.recording import Writer
from briefgate.features.notes.notebook import Notebook
from briefgate.features.notes.storage.database import DatabaseStorage
from briefgate.features.notes.storage.folder import FolderStorage
from briefgate.store import Store

REDACTOR = load_redactor()
ANYONE = Actor()


def record(notebook, update, actor=ANYONE, work=(), briefs="", **more):
    return notebook.record(update, Writer(actor, work, briefs=briefs, **more))


def entries(notebook, actor=ANYONE, work=()):
    """What a new conversation is given."""
    return notebook.deliver(Recipient(actor, work, [item.path for item in work])).entries


def told(notebook, actor=ANYONE, work=()):
    return "\n".join(entry.text for entry in entries(notebook, actor, work))


def all_notes(notebook):
    return listing.overview(notebook, listing.NoteFilter(archived=True))["notes"]


@pytest.fixture
def spec(tmp_path):
    return tmp_path / "spec"


@pytest.fixture
def manager(spec):
    return ContextManager(spec)


@pytest.fixture
def notebook(spec):
    return Notebook(FolderStorage(spec), REDACTOR)


@pytest.fixture(params=["folder", "sqlite", "postgres"])
def any_notebook(request, notebook, tmp_path):
    if request.param == "folder":
        yield notebook
        return
    url = request.getfixturevalue("postgres_url") if request.param == "postgres" else None
    store = Store.open(Settings(database=url, state_dir=str(tmp_path / "state")))
    yield Notebook(DatabaseStorage(store, "shop", "default"), REDACTOR)
    store.close()
