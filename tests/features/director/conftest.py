import contextlib

import pytest
from msgspec.structs import replace

from briefgate import Director
from briefgate.config.formats import load_formats
from briefgate.config.loader import Flags, load_settings
from briefgate.config.secrets import load_redactor
from briefgate.config.settings import DirectorSettings, Settings
from briefgate.features.director.shapes import Kind
from briefgate.features.director.workflow import Workflows
from briefgate.store import Store
from briefgate.workspace.projects import Projects


@pytest.fixture
def root(tmp_path):
    (tmp_path / "project/.briefgate/default").mkdir(parents=True)
    return tmp_path / "project"


@pytest.fixture
def spec(root):
    return root / ".briefgate/default"


@pytest.fixture
def open_workflow(root):
    """Opens the default workflow as another process would: sharing nothing but `store`."""

    def opened(store, **director):
        settings = load_settings(Flags(root=str(root)))
        settings = replace(settings, director=DirectorSettings(**director))
        projects = Projects(settings, load_formats(settings.rules_dir), watch=False)
        stack.callback(projects.close)
        workflows = Workflows(store, load_redactor(settings.rules_dir))
        return workflows.get(projects.named("default"), "default")

    with contextlib.ExitStack() as stack:
        yield opened


@pytest.fixture
def sqlite(tmp_path):
    with contextlib.closing(Store.open(Settings(state_dir=str(tmp_path / "state")))) as store:
        yield store


@pytest.fixture
def workflow(open_workflow, sqlite):
    return open_workflow(sqlite)


@pytest.fixture
def put(workflow):
    return lambda kind, data: workflow.change(Kind(kind), lambda _: data, "ada", "testing")


@pytest.fixture
def director(root):
    with Director(root) as opened:
        yield opened
