import importlib
import pkgutil
import subprocess
import sys

import pytest
from alembic.autogenerate import compare_metadata
from alembic.migration import MigrationContext

import briefgate.store
from briefgate.store import metadata

# It says when it is ready and then waits, so that all of them migrate at the same moment.
OPEN = """
import sys, alembic.command, psycopg
from briefgate.config.settings import Settings
from briefgate.store import Store
print(flush=True)
sys.stdin.read()
Store.open(Settings(state_dir=sys.argv[1], database=sys.argv[2] or None)).close()
"""


def test_the_migrated_schema_is_the_one_that_the_code_declares(store):
    for module in pkgutil.iter_modules(briefgate.store.__path__, "briefgate.store."):
        importlib.import_module(module.name)
    with store.read() as connection:
        context = MigrationContext.configure(connection, opts={"compare_server_default": True})
        assert compare_metadata(context, metadata) == []


@pytest.mark.parametrize("backend", ["sqlite", "postgres"])
def test_processes_that_start_at_once_all_get_the_schema(request, tmp_path, backend):
    url = request.getfixturevalue("postgres_url") if backend == "postgres" else ""
    command = [sys.executable, "-c", OPEN, str(tmp_path), url]
    processes = [
        subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) for _ in range(3)
    ]
    for process in processes:
        with process.stdout:
            process.stdout.readline()
    for process in processes:
        process.stdin.close()
    assert [process.wait() for process in processes] == [0, 0, 0]
