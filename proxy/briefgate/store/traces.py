"""Stored traces. The text we added is kept apart, so that a list of requests never reads it."""

import json
from collections.abc import Mapping, Sequence
from typing import Any

import sqlalchemy as sa

from briefgate.store.audience import Audience
from briefgate.store.database import Store, metadata

_TEXTS = ("preface", "answers")
_SEARCHED = ("id", "started", "user", "project", "project_id", "run", "notes_kept")
_EXPIRE_AT_ONCE = 2000

_traces = sa.Table(
    "traces",
    metadata,
    sa.Column("id", sa.Text, primary_key=True),
    sa.Column("started", sa.Double, nullable=False),
    sa.Column("user", sa.Text, nullable=False),
    sa.Column("project", sa.Text, nullable=False),
    sa.Column("project_id", sa.Text, nullable=False),
    sa.Column("run", sa.Text, nullable=False),
    sa.Column("notes_kept", sa.Integer, nullable=False),
    sa.Column("briefs", sa.Integer, nullable=False),
    sa.Column("summary", sa.Text, nullable=False),
    sa.Column("texts", sa.Text, nullable=False),
    sa.Index("traces_by_time", "started"),
    sa.Index("traces_by_user", "user", "started"),
    sa.Index("traces_by_run", "run"),
)

# A batch is sent again if the connection broke while it was being committed.
_ADD = sa.text(
    f"INSERT INTO traces VALUES ({', '.join(f':{column.name}' for column in _traces.c)}) "
    "ON CONFLICT (id) DO NOTHING"
)


def add(connection: sa.Connection, traces: Sequence[Mapping[str, Any]]) -> None:
    rows = [
        {name: trace[name] for name in _SEARCHED}
        | {
            "briefs": len(trace["briefs"]),
            "summary": json.dumps({k: v for k, v in trace.items() if k not in _TEXTS}),
            "texts": json.dumps({name: trace[name] for name in _TEXTS}),
        }
        for trace in traces
    ]
    if rows:
        connection.execute(_ADD, rows)


def newest(
    store: Store, audience: Audience, *, limit: int, before: float | None = None, **equal: str
) -> list[dict[str, Any]]:
    """Traces without their texts. `equal` may name a `user`, a `project` and a `run`."""
    query = sa.select(_traces.c.summary).where(audience.sees(_traces)).filter_by(**equal)
    if before is not None:
        query = query.where(_traces.c.started < before)
    with store.read() as connection:
        summaries = connection.scalars(query.order_by(_traces.c.started.desc()).limit(limit))
        return [json.loads(summary) for summary in summaries]


def get(store: Store, audience: Audience, trace_id: str) -> dict[str, Any] | None:
    query = sa.select(_traces.c.summary, _traces.c.texts).where(
        audience.sees(_traces), _traces.c.id == trace_id
    )
    with store.read() as connection:
        row = connection.execute(query).first()
    return {**json.loads(row.summary), **json.loads(row.texts)} if row else None


def count_run(store: Store, user: str, run: str) -> dict[str, int]:
    query = sa.select(
        sa.func.count().label("requests"),
        sa.func.coalesce(sa.func.sum(_traces.c.briefs), 0).label("briefs"),
        sa.func.coalesce(sa.func.sum(_traces.c.notes_kept), 0).label("notes"),
    ).where(_traces.c.run == run, _traces.c.user == user)
    with store.read() as connection:
        return dict(connection.execute(query).mappings().one())


def expire(store: Store, before: float) -> None:
    """In short transactions, since SQLite makes every request wait for each."""
    old = sa.select(_traces.c.id).where(_traces.c.started < before).limit(_EXPIRE_AT_ONCE)
    deleted = _EXPIRE_AT_ONCE
    while deleted == _EXPIRE_AT_ONCE:
        with store.write(lock="expire traces") as connection:
            deleted = connection.execute(_traces.delete().where(_traces.c.id.in_(old))).rowcount
