"""Requests and tokens, summed by hour, user, project and model."""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import sqlalchemy as sa

from briefgate.store.audience import Audience
from briefgate.store.database import Store, metadata

HOUR = 3600
DAY = 24 * HOUR
COUNTS = ("requests", "input_tokens", "cached_tokens", "output_tokens", "added_tokens")

_usage = sa.Table(
    "usage",
    metadata,
    sa.Column("hour", sa.BigInteger, primary_key=True),
    sa.Column("user", sa.Text, primary_key=True),
    sa.Column("project", sa.Text, primary_key=True),
    sa.Column("project_id", sa.Text, primary_key=True),
    sa.Column("model", sa.Text, primary_key=True),
    *(sa.Column(name, sa.BigInteger, nullable=False) for name in COUNTS),
)

# Both databases spell an upsert this way, and SQLAlchemy has no construct that serves the two.
_ADD = sa.text(
    f"INSERT INTO usage VALUES ({', '.join(f':{column.name}' for column in _usage.c)}) "
    'ON CONFLICT (hour, "user", project, project_id, model) DO UPDATE SET '
    + ", ".join(f"{name} = usage.{name} + excluded.{name}" for name in COUNTS)
)


class Bucket(NamedTuple):
    hour: int
    """Its start, in seconds since the epoch."""
    user: str
    project: str
    project_id: str
    model: str


def add(connection: sa.Connection, totals: Mapping[Bucket, Sequence[int]]) -> None:
    """Each value holds the COUNTS."""
    # In one order, so that two replicas cannot deadlock.
    rows = [
        bucket._asdict() | dict(zip(COUNTS, counts, strict=True))
        for bucket, counts in sorted(totals.items())
    ]
    if rows:
        connection.execute(_ADD, rows)


def since(store: Store, audience: Audience, start: float, step: int) -> list[dict[str, Any]]:
    """One row for each `step` seconds, user, project and model, oldest first."""
    period = (_usage.c.hour - _usage.c.hour % sa.literal(step, literal_execute=True)).label("time")
    groups = (period, _usage.c.user, _usage.c.project, _usage.c.model)
    sums = (sa.cast(sa.func.sum(_usage.c[name]), sa.BigInteger).label(name) for name in COUNTS)
    query = sa.select(*groups, *sums).where(audience.sees(_usage), _usage.c.hour >= int(start))
    with store.read() as connection:
        rows = connection.execute(query.group_by(*groups).order_by(*groups))
        return [dict(row) for row in rows.mappings()]
