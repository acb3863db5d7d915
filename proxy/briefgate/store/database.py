"""Connections and transactions. They do blocking I/O, so the server uses them in threads."""

import copy
import glob
import logging
import threading
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager, ExitStack, contextmanager, nullcontext
from functools import lru_cache
from pathlib import Path
from typing import Any

import sqlalchemy as sa
from sqlalchemy import exc

from briefgate.config.settings import Settings
from briefgate.core.errors import ConfigError, Unavailable
from briefgate.core.lru import LRU
from briefgate.core.writers import PATIENCE_SECONDS, WriterQueue
from briefgate.store.backends import (
    CONNECTIONS,
    DatabaseDown,
    PostgresBackend,
    ServerFull,
    SqliteBackend,
)
from briefgate.store.schema import metadata

log = logging.getLogger("briefgate")

_MIGRATIONS = Path(__file__).with_name("migrations")
# Each holder of a connection has a deadline, so only a caller that waits for itself gets here.
_CONNECTION_SECONDS = 60
_FEWER_SECONDS = 20
_PROBE_SECONDS = 0.2


class Store:
    """Callers wait their turn for a connection. The database counts as down only when it fails or
    falls silent, and never because it is busy."""

    def __init__(self, url: str) -> None:
        address = sa.make_url(url)
        self.is_postgres = address.get_backend_name() != "sqlite"
        self._backend = PostgresBackend(address) if self.is_postgres else SqliteBackend(address)
        self.engine = self._backend.engine
        self.health = Health(self.ping)
        self._silence_seconds = PATIENCE_SECONDS + 1.0
        self._connections = threading.Semaphore(CONNECTIONS)
        self._open_connections: set[object] = set()
        sa.event.listen(self.engine, "connect", lambda new, _: self._open_connections.add(new))
        sa.event.listen(self.engine, "close", lambda old, _: self._open_connections.discard(old))
        self._writers: LRU[str, WriterQueue] = LRU(4096)

    @classmethod
    def open(cls, settings: Settings) -> "Store":
        """Open the configured database, and migrate it to the current schema."""
        state = Path(settings.state_dir)
        try:
            state.mkdir(mode=0o700, parents=True, exist_ok=True)
            if not settings.database:
                (state / "briefgate.db").touch(mode=0o600)
        except OSError as error:
            raise ConfigError(
                f"`state_dir` {state} cannot be written: {error.strerror}. Choose another."
            ) from None
        url = sa.URL.create("sqlite", database=str(state / "briefgate.db")).render_as_string()
        store = cls(settings.database or url)
        try:
            store.migrate()
        except BaseException:
            store.close()
            raise
        return store

    @contextmanager
    def read(self) -> Iterator[sa.Connection]:
        """Yield a connection whose statements each see the newest data and commit at once."""
        try:
            with ExitStack() as stack:
                yield self._wait_for_connection(stack)
        except DatabaseDown as failure:
            self.health.report(failure)
            raise

    def run(self, statement: sa.Executable, **values: Any) -> Sequence[sa.Row[*tuple[Any, ...]]]:
        """Run one statement outside any transaction, and return its rows."""
        turn = nullcontext() if statement.is_select else self._turn(None)
        with turn, self.read() as connection:
            result = connection.execute(statement, values)
            return result.all() if result.returns_rows else []

    def run_directly(self, statement: sa.Executable, **values: Any) -> list[Any]:
        """Like `run`, in half the time, for the statements of every request. The driver gets the
        values as they are, and gives plain tuples."""
        sql, constants = _compiled(statement, self.engine.dialect)
        turn = nullcontext() if statement.is_select else self._turn(None)
        with turn, self.read() as connection:
            driver, dialect = connection.connection, connection.dialect
            try:
                cursor = driver.cursor()
                cursor.execute(sql, constants | values)
                return list(cursor.fetchall()) if statement.is_select else []
            except dialect.loaded_dbapi.Error as error:
                is_lost = dialect.is_disconnect(error, driver, None)
                if is_lost:
                    connection.invalidate()
                base = dialect.loaded_dbapi.Error
                raise exc.DBAPIError.instance(sql, None, error, base, True, is_lost) from error

    @contextmanager
    def write(self, *, lock: str | None = None) -> Iterator[sa.Connection]:
        """Open a transaction. Those with the same `lock` run one at a time, in all processes."""
        with self._turn(lock), self.read() as connection:
            self._backend.begin(connection, lock)
            yield connection
            connection.commit()

    def in_batches(
        self, ids: sa.Select[Any], size: int, change: Callable[[sa.Connection, list[Any]], int]
    ) -> int:
        """Change many rows in short transactions, since on SQLite every request waits for each.
        Return the sum of what `change` returns."""
        found, total = [row[0] for row in self.run(ids)], 0
        for start in range(0, len(found), size):
            began = time.monotonic()
            with self.write() as connection:
                total += change(connection, found[start : start + size])
            # Other writers, in any process, have the lock for as long as we had it.
            if self.health.closed.wait(time.monotonic() - began):
                raise Unavailable("briefgate is stopping")
        return total

    def copies(self) -> list[Path]:
        """Return the copies of a SQLite file that were kept before it was migrated."""
        if self.is_postgres:
            return []
        file = Path(self.engine.url.database or "")
        return sorted(file.parent.glob(f"{glob.escape(file.name)}.[0-9]*.bak"))

    def patient(self, seconds: float = 3600) -> "Store":
        """Return a view of this store whose statements may take long, for background work."""
        view = copy.copy(self)
        view._silence_seconds = seconds
        return view

    def ping(self) -> None:
        """Raise `Unavailable` unless every table can be read and written."""
        with self.write() as connection:
            self._backend.touch(connection, ["alembic_version", *metadata.tables])

    def migrate(self) -> None:
        """Bring the schema up to date. Several processes may do so at once."""
        known = sorted(path.name[:4] for path in (_MIGRATIONS / "versions").glob("[0-9]*.py"))
        try:
            with self.patient()._connect() as connection:
                if _schema_of(connection, known) != known[-1]:
                    # Importing Alembic is a good part of start-up, and most starts do not need it.
                    from briefgate.store.migrations.running import upgrade

                    self._backend.begin(connection, "migrate", wait=True)
                    current = _schema_of(connection, known)  # Another process may have been first.
                    upgrade(connection, current, [each for each in known if each > current])
                    connection.commit()
        except DatabaseDown as error:
            raise Unavailable(f"{error} ({error.detail})") from None

    def close(self) -> None:
        self.health.close()
        self._backend.close()

    def _wait_for_connection(self, stack: ExitStack) -> sa.Connection:
        """Return a connection, which goes back to the pool when `stack` is closed."""
        while True:
            self.health.require_up()
            if not self._connections.acquire(timeout=_CONNECTION_SECONDS):
                raise Unavailable("every connection to the database is in use")
            stack.callback(self._connections.release)
            self.health.require_up()  # A caller ahead of us may have found it down.
            try:
                return stack.enter_context(self._connect())
            except ServerFull:
                if not self._open_connections:
                    raise
            # Holding this slot back for a while stops us from asking a full server again and again.
            later = threading.Timer(_FEWER_SECONDS, stack.pop_all().close)
            later.daemon = True
            later.start()

    def _turn(self, lock: str | None) -> AbstractContextManager[None]:
        """Writers that would wait for each other in the database wait here, with no connection."""
        self.health.require_up()
        if not self.is_postgres:
            lock = "the whole file"
        if not lock:
            return nullcontext()
        return self._writers.setdefault(lock, WriterQueue).turn()

    @contextmanager
    def _connect(self) -> Iterator[sa.Connection]:
        try:
            with self._backend.connect(self._silence_seconds) as connection:
                yield connection
        except exc.DBAPIError as error:
            outage = self._backend.outage(error)
            if outage:
                raise outage from error
            if not isinstance(error, exc.OperationalError | exc.InterfaceError | exc.InternalError):
                raise  # The statement itself is at fault.
            cause = str(error.orig).partition("\n")[0]
            raise Unavailable(f"the database failed: {cause}") from error


@lru_cache(64)
def _compiled(statement: Any, dialect: sa.Dialect) -> tuple[str, dict[str, Any]]:
    compiled = statement.compile(dialect=dialect)
    return str(compiled), compiled.params


def _schema_of(connection: sa.Connection, known: list[str]) -> str:
    if not sa.inspect(connection).has_table("alembic_version"):
        return ""
    schema = str(connection.scalar(sa.text("SELECT version_num FROM alembic_version")) or "")
    if schema and schema not in known:
        raise ConfigError(
            f"The database has schema {schema}, from a newer briefgate. Upgrade this one."
        )
    return schema


class Health:
    """While the database is down, callers fail at once and a thread keeps trying it."""

    def __init__(self, probe: Callable[[], None]) -> None:
        """`probe` raises `Unavailable` unless every table can be read and written."""
        self.on_recovery: list[Callable[[], None]] = []
        """The probing thread calls these before other callers are let through."""
        self._probe = probe
        self._advice = ""
        self._lasting = False
        self._lock, self.closed = threading.Lock(), threading.Event()
        self._prober: threading.Thread | None = None

    def require_up(self) -> None:
        advice = self._advice
        if advice and threading.current_thread() is not self._prober:
            raise DatabaseDown(advice)

    def report(self, failure: DatabaseDown) -> None:
        with self._lock:
            known = self._lasting or (self._advice and not failure.lasting)
            if known or not failure.detail:
                return
            log.warning("The database is down: %s (%s)", failure.advice, failure.detail)
            self._advice, self._lasting = failure.advice, failure.lasting
            if not failure.lasting:
                self._prober = threading.Thread(target=self._recover, name="probe", daemon=True)
                self._prober.start()

    def close(self) -> None:
        self.closed.set()
        if self._prober:
            self._prober.join(10)

    def _recover(self) -> None:
        while not self._lasting and not self.closed.is_set():
            try:
                self._probe()
                for callback in self.on_recovery:
                    callback()
                break
            except Unavailable:
                self.closed.wait(_PROBE_SECONDS)
            except Exception:
                log.exception("Catching up with the database failed")
                break
        with self._lock:
            if not self._lasting and not self.closed.is_set():
                self._advice = ""
                log.info("The database answers again.")
