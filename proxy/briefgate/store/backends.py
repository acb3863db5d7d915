"""What differs between SQLite and PostgreSQL: connecting, locking, deadlines and failures.

Both drivers run in autocommit: reads cost no BEGIN, and `begin` opens a transaction.
"""

import os
import re
import selectors
import socket
import sqlite3
import threading
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any, Literal

import sqlalchemy as sa
import xxhash
from filelock import FileLock
from sqlalchemy import exc

from briefgate.core.errors import Unavailable
from briefgate.core.writers import PATIENCE_SECONDS, LockTimeout

CONNECTIONS = 15
"""The most connections that one process opens."""

_TICK_SECONDS = 0.5
_ROWS_AT_ONCE = 50
_LOCKED = "another program has locked it. End that program's transaction, or wait for it."
_SILENT = "it is not answering. Check that PostgreSQL runs and can be reached."
_RESTORE = "Stop briefgate, restore it from a backup or remove it to begin afresh, and start again."
_FULL = re.compile("too many (clients|connections)|remaining connection slots|no more connections")
_LOCK_NOT_AVAILABLE, _UNDEFINED_TABLE = "55P03", "42P01"


class DatabaseDown(Unavailable):
    """The message says what to do, and is safe to show. `detail` is for the server's log, and
    is empty if the failure was known already."""

    def __init__(self, advice: str, detail: str = "", *, lasting: bool = False) -> None:
        super().__init__(f"the database failed: {advice}")
        self.advice, self.detail = advice, detail
        self.lasting = lasting
        """Only a restart ends a lasting outage."""


class ServerFull(DatabaseDown):
    """The server allows no more connections. That is an outage only for a process that has none."""


class SqliteBackend:
    def __init__(self, url: sa.URL) -> None:
        self._path = Path(url.database or "")
        self._file: os.stat_result | None = None
        self.engine = sa.create_engine(
            url,
            connect_args={"isolation_level": None, "timeout": PATIENCE_SECONDS},
            paramstyle="named",
            pool_size=5,
            max_overflow=-1,
            pool_use_lifo=True,
            hide_parameters=True,
        )
        sa.event.listen(self.engine, "connect", self._prepare)

    @contextmanager
    def connect(self, silence_seconds: float) -> Iterator[sa.Connection]:
        # An open connection would go on writing to a deleted file.
        is_same = False
        with suppress(OSError):
            is_same = self._file is None or os.path.samestat(self._file, self._path.stat())
        if not is_same:
            advice = f"{self._path.name} was deleted or replaced. {_RESTORE}"
            raise DatabaseDown(advice, str(self._path))
        with self.engine.connect() as connection:
            yield connection

    def begin(self, connection: sa.Connection, lock: str | None, *, wait: bool = False) -> None:
        """SQLite has one lock for all writers. With `wait`, it has no deadline."""
        if wait:
            connection.detach()  # No later caller must inherit this timeout.
            connection.exec_driver_sql("PRAGMA busy_timeout=3600000")
        connection.exec_driver_sql("BEGIN IMMEDIATE")

    def touch(self, connection: sa.Connection, tables: list[str]) -> None:
        connection.exec_driver_sql("PRAGMA shrink_memory")  # This makes it read the file again.
        for table in tables:
            connection.exec_driver_sql(f'SELECT * FROM "{table}" LIMIT 1').close()

    def outage(self, error: exc.DBAPIError) -> DatabaseDown | None:
        code = getattr(error.orig, "sqlite_errorcode", 0) & 0xFF
        detail = f"{self._path}: {error.orig}"
        if code == sqlite3.SQLITE_BUSY:
            return DatabaseDown(_LOCKED, detail)
        if code in (sqlite3.SQLITE_CORRUPT, sqlite3.SQLITE_NOTADB):
            return DatabaseDown(f"{self._path.name} is corrupt. {_RESTORE}", detail, lasting=True)
        return None

    def close(self) -> None:
        self.engine.dispose()

    def _prepare(self, connection: sqlite3.Connection, _: Any) -> None:
        if self._file is None:
            # Switching to WAL does not wait for a busy database, so two first starts take turns.
            with FileLock(f"{self._path}.lock"):
                connection.execute("PRAGMA journal_mode=WAL")
            self._file = self._path.stat()
        # A commit then survives the death of the process without waiting for the disk.
        connection.execute("PRAGMA synchronous=NORMAL")


class PostgresBackend:
    """The server keeps the deadlines of locks. A silent server keeps none, and the driver has no
    timeout for an answer, so a thread breaks off each connection that has waited too long."""

    def __init__(self, url: sa.URL) -> None:
        patience = {"connect_timeout": 3, "tcp_user_timeout": 5000, "keepalives_idle": 30}
        self.engine = sa.create_engine(
            url.set(drivername="postgresql+psycopg"),
            # Prepared statements fail behind a pooler that does not track them.
            connect_args={"autocommit": True, "prepare_threshold": None}
            | {name: value for name, value in patience.items() if name not in url.query},
            pool_size=CONNECTIONS,
            pool_use_lifo=True,
            hide_parameters=True,
        )
        sa.event.listen(self.engine, "connect", self._prepare)
        sa.event.listen(self.engine, "checkout", _require_open)
        sa.event.listen(self.engine, "before_cursor_execute", self._renew)
        sa.event.listen(self.engine, "do_executemany", self._execute_in_parts)
        self._deadlines: dict[Any, float] = {}
        """How long a connection's statement, or a part of its batch, may go unanswered."""
        self._ticks: Counter[Any] = Counter()
        """Waits are counted in ticks, so that a stall of ours is not taken for the server's."""
        self._lock, self._closed = threading.Lock(), threading.Event()
        threading.Thread(target=self._break_off_silent, name="deadlines", daemon=True).start()

    @contextmanager
    def connect(self, silence_seconds: float) -> Iterator[sa.Connection]:
        with (
            self.engine.connect() as connection,
            self._timed(connection.connection.driver_connection, silence_seconds),
        ):
            try:
                yield connection
            except BaseException:
                connection.rollback()  # Here the rollback has a deadline too.
                raise

    def begin(self, connection: sa.Connection, lock: str | None, *, wait: bool = False) -> None:
        """With `wait`, the transaction's locks have no deadline."""
        connection.exec_driver_sql("BEGIN")
        if wait:
            connection.exec_driver_sql("SET LOCAL lock_timeout = 0")
        if not lock:
            return
        number = xxhash.xxh3_64_intdigest(lock.encode()) >> 1
        try:
            connection.exec_driver_sql(f"SELECT pg_advisory_xact_lock({number})")
        except exc.OperationalError as error:
            if _state_of(error) != _LOCK_NOT_AVAILABLE:
                raise
            # One writer that is stuck is no outage.
            raise LockTimeout("Another process is writing the same data. Try again.") from error

    def touch(self, connection: sa.Connection, tables: list[str]) -> None:
        names = ", ".join(f'"{table}"' for table in tables)
        connection.exec_driver_sql(f"LOCK TABLE {names} IN ROW EXCLUSIVE MODE")

    def outage(self, error: exc.DBAPIError) -> DatabaseDown | None:
        state, detail = _state_of(error), " ".join(str(error.orig).split())[:300]
        if state == _LOCK_NOT_AVAILABLE:
            return DatabaseDown(_LOCKED, detail)
        if state == _UNDEFINED_TABLE:
            return DatabaseDown("its tables are gone. Restore them, or restart briefgate.", detail)
        if not state and _FULL.search(detail):  # A refused connection has no state.
            return ServerFull("it allows no more connections. Raise max_connections.", detail)
        if error.connection_invalidated or (isinstance(error, exc.OperationalError) and not state):
            return DatabaseDown(_SILENT, detail)
        return None

    def close(self) -> None:
        self._closed.set()
        self.engine.dispose()

    def _prepare(self, driver: Any, _: Any) -> None:
        with self._timed(driver, PATIENCE_SECONDS + 1):
            # The second setting frees the locks of a replica that froze in the middle of a write.
            driver.execute(
                f"SET lock_timeout = '{PATIENCE_SECONDS}s'; "
                "SET idle_in_transaction_session_timeout = '60s'"
            )

    @contextmanager
    def _timed(self, driver: Any, seconds: float) -> Iterator[None]:
        with self._lock:
            self._deadlines[driver] = seconds
        try:
            yield
        finally:
            with self._lock:
                del self._deadlines[driver], self._ticks[driver]

    def _execute_in_parts(
        self, cursor: Any, statement: str, rows: Sequence[Any], *_: Any
    ) -> Literal[True]:
        """A busy process takes many seconds to send the traces that piled up in an outage."""
        for start in range(0, len(rows), _ROWS_AT_ONCE):
            self._renew(None, cursor)
            cursor.executemany(statement, rows[start : start + _ROWS_AT_ONCE])
        return True

    def _renew(self, connection: sa.Connection | None, cursor: Any, *_: Any) -> None:
        with self._lock:
            del self._ticks[cursor.connection]

    def _break_off_silent(self) -> None:
        while not self._closed.wait(_TICK_SECONDS):
            with self._lock:
                for driver, deadline in self._deadlines.items():
                    # Between statements it is the server that waits for us.
                    if driver.info.transaction_status.name == "ACTIVE":
                        self._ticks[driver] += 1
                        if self._ticks[driver] * _TICK_SECONDS > deadline:
                            self._break_off(driver)

    def _break_off(self, driver: Any) -> None:
        with (
            suppress(OSError, self.engine.dialect.loaded_dbapi.Error),
            socket.socket(fileno=socket.dup(driver.fileno())) as same,
        ):
            same.shutdown(socket.SHUT_RDWR)


def _require_open(driver: Any, *_: Any) -> None:
    """A server that closed an idle connection has left it readable. This costs no round trip."""
    with selectors.DefaultSelector() as selector:
        selector.register(driver.fileno(), selectors.EVENT_READ)
        if selector.select(0):
            # The pool's other connections are as old, and are replaced too.
            raise exc.InvalidatePoolError


def _state_of(error: exc.DBAPIError) -> str | None:
    return getattr(error.orig, "sqlstate", None)
