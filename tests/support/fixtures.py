"""Fixtures for every test."""

import contextlib
import itertools

import pytest

from briefgate.config.settings import Settings
from briefgate.store import Store
from tests.support import programs
from tests.support.gate import Gate
from tests.support.postgres import Postgres
from tests.support.provider import DIALECTS, Provider
from tests.support.shop import make_shop


@pytest.fixture
def need():
    return programs.need


@pytest.fixture
def provider():
    with Provider() as running:
        yield running


@pytest.fixture(params=DIALECTS)
def dialect(request):
    return request.param


@pytest.fixture(params=[False, True], ids=["whole", "streamed"])
def stream(request):
    return request.param


@pytest.fixture
def shop(tmp_path):
    return make_shop(tmp_path / "shop")


@pytest.fixture(scope="session")
def postgres():
    """One cluster for the whole run. A test that stops the database starts its own `Postgres`."""
    with Postgres() as cluster:
        yield cluster


@pytest.fixture
def postgres_url(postgres):
    return postgres.database()


@pytest.fixture(params=["sqlite", "postgres"])
def store(request, tmp_path_factory):
    url = request.getfixturevalue("postgres_url") if request.param == "postgres" else None
    opened = Store.open(Settings(database=url, state_dir=str(tmp_path_factory.mktemp("state"))))
    yield opened
    opened.close()


@pytest.fixture
def gate(request, provider, tmp_path_factory):
    """Starts `briefgate serve` in front of `provider`, for `shop` unless told of other projects."""
    numbers = itertools.count(1)

    def start(config=None, **options):
        if "root" not in options and not {"projects", "discover"} & set(config or ()):
            options["root"] = request.getfixturevalue("shop")
        upstream = options.pop("upstream", f"{provider.url}/v1")
        server = Gate(tmp_path_factory.mktemp("gate"), upstream, config=config, **options)
        number = next(numbers)
        # pytest shows this only beside a failure.
        stack.callback(lambda: print(f"--- log of gate {number}\n{server.log}"))
        return stack.enter_context(server)

    with contextlib.ExitStack() as stack:
        yield start
