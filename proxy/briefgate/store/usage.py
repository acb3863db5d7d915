"""Requests, tokens and cost, summed by quarter of an hour, user, project and model."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, fields
from typing import Any, NamedTuple

import sqlalchemy as sa

from briefgate.store.database import Store
from briefgate.store.schema import Audience, columns_of, metadata, upsert

QUARTER = 900
"""In every time zone, midnight falls on the start of a quarter."""
HOUR = 3600
DAY = 24 * HOUR


@dataclass
class Totals:
    requests: int = 0
    input_tokens: int = 0
    cached_tokens: int = 0
    output_tokens: int = 0
    added_tokens: int = 0
    cache_write_tokens: int = 0
    unreported_requests: int = 0
    """In these requests the model answered, and the provider gave no count."""
    unpriced_requests: int = 0
    """These requests were stored without a price, by an earlier release."""
    cost: float | None = None
    """The cost is None if no request has one."""
    added_cost: float | None = None
    estimated_cost: float | None = None
    """This part of `cost` is an estimate."""


class Bucket(NamedTuple):
    hour: int
    """The start of its quarter of an hour, in seconds since the epoch."""
    user: str
    project: str
    project_id: str
    model: str


table = sa.Table("usage", metadata, *columns_of(Bucket, key=True), *columns_of(Totals))

COSTS = ("cost", "added_cost", "estimated_cost")
COUNTS = tuple(field.name for field in fields(Totals) if field.name not in COSTS)

_SUM = "{0} = COALESCE(usage.{0} + excluded.{0}, usage.{0}, excluded.{0})"
_ADD = upsert(table, *map(_SUM.format, COUNTS + COSTS))


def add(connection: sa.Connection, totals: Mapping[Bucket, Totals]) -> None:
    # The rows are written in one order, so that two replicas cannot deadlock.
    connection.execute(_ADD, [each._asdict() | vars(totals[each]) for each in sorted(totals)])


def since(store: Store, audience: Audience, start: float, step: int) -> list[dict[str, Any]]:
    """Return one row for each `step` seconds, user, project and model, oldest first."""
    period = (table.c.hour - table.c.hour % sa.literal(step, literal_execute=True)).label("time")
    return _summed(store, audience, start, period)


def by_period(store: Store, audience: Audience, starts: Sequence[int]) -> list[dict[str, Any]]:
    """Sum over periods of any length. A row's `period` is an index into `starts`, which ascend."""
    # With bound values, PostgreSQL would not see that it groups by what it selects.
    cases = " ".join(f"WHEN hour < {start:d} THEN {n - 1}" for n, start in enumerate(starts))
    period = sa.literal_column(f"CASE {cases} ELSE {len(starts) - 1} END", sa.Integer)
    return _summed(store, audience, starts[0], period.label("period"))


def _summed(
    store: Store, audience: Audience, start: float, period: sa.Label[int]
) -> list[dict[str, Any]]:
    groups = (period, table.c.user, table.c.project, table.c.model)
    sums = (sa.cast(sa.func.sum(table.c[name]), sa.BigInteger).label(name) for name in COUNTS)
    costs = (sa.func.sum(table.c[name]).label(name) for name in COSTS)
    query = sa.select(*groups, *sums, *costs)
    query = query.where(audience.sees(table), table.c.hour >= int(start))
    return [row._asdict() for row in store.run(query.group_by(*groups).order_by(*groups))]
