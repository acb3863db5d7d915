"""Who changed context or keys, and when. Entries are never edited."""

from collections.abc import Sequence
from dataclasses import asdict, dataclass
from typing import Any

import sqlalchemy as sa

from briefgate.store.budgets import Payer
from briefgate.store.database import Store
from briefgate.store.schema import Audience, columns_of, metadata, primary


@dataclass(frozen=True, slots=True)
class Change:
    time: float
    user: str
    key_id: str
    action: str
    project: str
    project_id: str
    detail: str


table = sa.Table(
    "audit",
    metadata,
    *primary(sa.BigInteger().with_variant(sa.Integer, "sqlite"), "id"),
    *columns_of(Change),
    sa.Index("audit_by_time", "time"),
)
_FORGOTTEN = sa.select(table.c.detail, table.c.time).where(
    table.c.action == "forget", table.c.time > sa.bindparam("moment")
)


def append(connection: sa.Connection, changes: Sequence[Change]) -> None:
    connection.execute(table.insert(), [asdict(change) for change in changes])


def newest(
    store: Store, audience: Audience, *, limit: int, before: int | None = None
) -> list[dict[str, Any]]:
    query = sa.select(*(column for column in table.c if column.name != "project_id"))
    query = query.where(audience.sees(table)).order_by(table.c.id.desc()).limit(limit)
    if before is not None:
        query = query.where(table.c.id < before)
    return [row._asdict() for row in store.run(query)]


def forgotten_since(store: Store, moment: float) -> dict[Payer, float]:
    """Return when each user or project was forgotten."""
    rows = store.run_directly(_FORGOTTEN, moment=moment)
    return {Payer(*detail.split(" ", 1)): time for detail, time in rows}
