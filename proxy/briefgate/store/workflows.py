"""The rows of one workflow: versions of its documents, captured state, and a log of events.

Every change is made under the workflow's lock and adds one event. So event ids have no gaps,
they commit in order, and the newest id tells a reader whether anything has changed.
"""

import json
import time
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import asdict, dataclass
from typing import Any

import sqlalchemy as sa

from briefgate.core.values import Actor, fingerprint
from briefgate.store.database import Store
from briefgate.store.schema import metadata, primary, required

EVENTS_KEPT = 1000
CAPTURES_KEPT = 100
"""A workflow keeps this many captures of each source."""


class _Json(sa.TypeDecorator[Any]):
    """Stores JSON as ASCII, which can hold NUL and lone surrogates. Damage reads as None."""

    impl = sa.Text
    cache_ok = True
    should_evaluate_none = True

    def process_bind_param(self, value: Any, dialect: sa.Dialect) -> str:
        return json.dumps(value, separators=(",", ":"))

    def process_result_value(self, value: Any, dialect: sa.Dialect) -> Any:
        try:
            return json.loads(value)
        except (ValueError, TypeError):
            return None


def _table(name: str, *columns: sa.schema.SchemaItem) -> sa.Table:
    return sa.Table(name, metadata, *primary(sa.Text, "project", "workflow"), *columns)


documents = _table(
    "workflow_documents",
    *primary(sa.Text, "kind"),
    *required(sa.Integer, "version"),
    *required(sa.Double, "created"),
    *required(sa.Text, "file_digest"),
)
versions = _table(
    "workflow_versions",
    *primary(sa.Text, "kind"),
    *primary(sa.Integer, "version"),
    *required(sa.Double, "time"),
    *required(_Json, "author", "reason", "data"),
)
captures = _table(
    "workflow_captures",
    *primary(sa.Text, "key"),
    *required(sa.Text, "source"),
    *required(sa.Double, "time"),
    *required(_Json, "owner", "data"),
)
events = _table(
    "workflow_events",
    *primary(sa.BigInteger, "id"),
    *required(sa.Text, "kind"),
    *required(_Json, "private_to", "data"),
)


def _in_scope(table: sa.Table) -> sa.ColumnElement[bool]:
    return (table.c.project == sa.bindparam("p")) & (table.c.workflow == sa.bindparam("w"))


# This query is built once, since it runs on every request.
_NEWEST_EVENT = sa.select(sa.func.max(events.c.id)).where(_in_scope(events))


@dataclass(frozen=True, slots=True)
class DocumentVersion:
    """Version 0 stands for a document that was never written."""

    version: int = 0
    time: float = 0.0
    author: str = ""
    reason: str = ""
    data: Any = None
    created: float = 0.0
    """The first version was written at this time."""


@dataclass(frozen=True, slots=True)
class Capture:
    """A todo list or a set of tabs, taken from one owner's traffic or browser."""

    key: str
    source: str
    time: float
    owner: Actor
    data: list[dict[str, Any]]
    files: tuple[str, ...] = ()
    """A todo list's conversation works on these files. They are stored with the owner."""


@dataclass(frozen=True, slots=True)
class WorkflowEvent:
    id: int
    kind: str
    private_to: str | None
    data: dict[str, Any]


class WorkflowRows:
    """Queries on one connection. Those that write need the one from `WorkflowStore.write`."""

    def __init__(self, connection: sa.Connection, project: str, workflow: str) -> None:
        self._connection, self._project, self._workflow = connection, project, workflow

    def newest_event(self) -> int:
        return self._run(_NEWEST_EVENT).scalar() or 0

    def events_after(self, after: int) -> list[WorkflowEvent]:
        query = _select(events, "id", "kind", "private_to", "data").where(events.c.id > after)
        return [WorkflowEvent(**row._asdict()) for row in self._run(query.order_by(events.c.id))]

    def add_event(self, kind: str, data: Mapping[str, Any], private_to: str | None = None) -> None:
        number = self.newest_event() + 1
        self._insert(events, id=number, kind=kind, private_to=private_to, data=data)
        self._delete(events, events.c.id <= number - EVENTS_KEPT)

    def current_versions(self) -> dict[str, int]:
        return {row.kind: row.version for row in self._run(_select(documents, "kind", "version"))}

    def document(self, kind: str, version: int | None = None) -> DocumentVersion:
        """Return that version, or the newest if none is given."""
        query = (
            _select(versions, "version", "time", "author", "reason", "data")
            .add_columns(documents.c.created)
            .where(_in_scope(documents), documents.c.kind == versions.c.kind)
            .where(versions.c.kind == kind)
            .where(versions.c.version == (documents.c.version if version is None else version))
        )
        row = self._run(query).first()
        return DocumentVersion(*row) if row else DocumentVersion()

    def history(self, kind: str, limit: int | None = None) -> list[DocumentVersion]:
        """Return the newest `limit` versions, oldest first and without their data."""
        query = _select(versions, "version", "time", "author", "reason")
        query = query.where(versions.c.kind == kind).order_by(versions.c.version.desc())
        return [DocumentVersion(*row) for row in self._run(query.limit(limit))][::-1]

    def add_version(
        self, kind: str, data: Any, author: str, reason: str, *, keep_old: bool
    ) -> DocumentVersion:
        now, number = time.time(), self.current_versions().get(kind, 0) + 1
        if number == 1:
            self._insert(documents, kind=kind, version=1, created=now, file_digest="")
        else:
            self.update_document(kind, version=number)
        if not keep_old:
            self._delete(versions, versions.c.kind == kind)
        self._insert(
            versions, kind=kind, version=number, time=now, author=author, reason=reason, data=data
        )
        return self.document(kind)

    def file_digest(self, kind: str) -> str | None:
        """Return the digest that the spec file had when it was last taken in."""
        return self._run(_select(documents, "file_digest").where(documents.c.kind == kind)).scalar()

    def update_document(self, kind: str, **values: Any) -> None:
        update = documents.update().where(_in_scope(documents), documents.c.kind == kind)
        self._run(update.values(values))

    def captures(self, key: str | None = None) -> list[Capture]:
        """Return the captures, newest first."""
        query = _select(captures, "key", "source", "time", "owner", "data")
        if key:
            query = query.where(captures.c.key == key)
        found = []
        for row in self._run(query.order_by(captures.c.time.desc())):
            if row.owner and row.data:
                files = tuple(row.owner.pop("files", ()))
                owner = Actor(**row.owner)
                found.append(Capture(row.key, row.source, row.time, owner, row.data, files))
        return found

    def set_capture(self, capture: Capture) -> None:
        self._delete(captures, captures.c.key == capture.key)
        if capture.data:
            row = asdict(capture)
            row["owner"]["files"] = row.pop("files")
            self._insert(captures, **row)
        oldest = _select(captures, "key").where(captures.c.source == capture.source)
        oldest = oldest.order_by(captures.c.time.desc()).offset(CAPTURES_KEPT)
        self._delete(captures, captures.c.key.in_(oldest.correlate(None)))

    def forget(self, user: str, before: float) -> int:
        own = [x.key for x in self.captures() if x.owner.user == user and x.time < before]
        self._delete(captures, captures.c.key.in_(own))
        told = [
            event.id
            for event in self.events_after(0)
            if event.data and "captured" in event.data and event.data.get("author") == user
        ]
        if own or told:
            # The ids must stay without gaps, and a new one tells readers of the change.
            update = events.update().where(_in_scope(events), events.c.id.in_(told))
            self._run(update.values(kind="reset", private_to=None, data={}))
            self.add_event("reset", {})
        return len(own)

    def _run(self, statement: sa.Executable) -> sa.CursorResult[Any]:
        return self._connection.execute(statement, {"p": self._project, "w": self._workflow})

    def _insert(self, table: sa.Table, **values: Any) -> None:
        scope = {"project": self._project, "workflow": self._workflow}
        self._connection.execute(table.insert(), scope | values)

    def _delete(self, table: sa.Table, condition: sa.ColumnElement[bool]) -> None:
        self._run(table.delete().where(_in_scope(table), condition))


class WorkflowStore:
    def __init__(self, store: Store, project: str, workflow: str) -> None:
        self._store, self._scope = store, (project, workflow)
        self._lock = f"workflow:{fingerprint(project)}:{workflow}"

    def newest_event(self) -> int:
        project, workflow = self._scope
        return self._store.run_directly(_NEWEST_EVENT, p=project, w=workflow)[0][0] or 0

    @contextmanager
    def read(self) -> Iterator[WorkflowRows]:
        with self._store.read() as connection:
            yield WorkflowRows(connection, *self._scope)

    @contextmanager
    def write(self) -> Iterator[WorkflowRows]:
        with self._store.write(lock=self._lock) as connection:
            yield WorkflowRows(connection, *self._scope)


def forget_captures(store: Store, user: str, before: float) -> int:
    """Remove a user's todo lists and tabs from every workflow. Return how many there were."""
    removed = 0
    for project, workflow in store.run(sa.select(events.c.project, events.c.workflow).distinct()):
        with WorkflowStore(store, project, workflow).write() as rows:
            removed += rows.forget(user, before)
    return removed


def workflow_names(store: Store, project: str) -> list[str]:
    """Return the workflows of a project that have ever been written to."""
    query = sa.select(events.c.workflow).where(events.c.project == project).distinct()
    return [row.workflow for row in store.run(query)]


def _select(table: sa.Table, *columns: str) -> sa.Select[Any]:
    return sa.select(*(table.c[name] for name in columns)).where(_in_scope(table))
