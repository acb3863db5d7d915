"""The ledger's rows: one for each turn, and one for each id of state that a provider holds."""

from collections.abc import Collection
from typing import NamedTuple

import sqlalchemy as sa

from briefgate.store.database import Store
from briefgate.store.schema import columns_of, metadata, primary, required, upsert

turns = sa.Table(
    "ledger",
    metadata,
    *primary(sa.Text, "id"),
    *required(sa.Text, "history", "parent", "key"),
    sa.Column("strict", sa.Text, key="full_hash", nullable=False),
    *required(sa.Text, "conversation"),
    *required(sa.Double, "created"),
    *required(sa.LargeBinary, "turn"),
    sa.Column("mark", sa.Text, key="reply_hash", nullable=False),
    sa.Column("seal", sa.Text, key="signature_hash", nullable=False),
    *required(sa.LargeBinary, "outcome"),
    *required(sa.Text, "user", "project_id"),
    sa.Index("ledger_key", "key"),
    sa.Index("ledger_history", "history", "created"),
    sa.Index("ledger_created", "created"),
    sa.Index("ledger_reply", "reply_hash"),
    sa.Index("ledger_conversation", "conversation", "created"),
)


class Record(NamedTuple):
    id: str
    history: str
    """This is the id of the history's first record."""
    parent: str
    key: str
    full_hash: str
    """This hashes what `key` does, and arguments and results too."""
    conversation: str
    created: float
    turn: bytes
    reply_hash: str = ""
    """This hashes the reply's call ids, or else its words. It is empty until the reply ends."""
    signature_hash: str = ""
    """This hashes the reply's first signature or item id."""
    outcome: bytes = b""
    user: str = ""
    """A record names its user and project, so that it can be forgotten."""
    project_id: str = ""


class ProviderId(NamedTuple):
    """The id of something that a provider stores, and whose it is."""

    id: str
    user: str
    project: str
    record: str
    """A request that we relayed untouched has no record."""
    created: float


class TieBreakers(NamedTuple):
    """What a history shows of the record that it continues. The strongest comes first."""

    signature_hash: str
    reply_hash: str
    full_hash: str
    conversation: str

    def rank(self, record: Record) -> tuple[float, ...]:
        """Order records in memory as `best` orders those in the database."""
        same_signature = bool(self.signature_hash) and record.signature_hash == self.signature_hash
        others = (getattr(record, name) == getattr(self, name) for name in self._fields[1:])
        return (same_signature, *others, not record.reply_hash, record.created)


handles = sa.Table("handles", metadata, *columns_of(ProviderId))
sa.Index("handles_id", handles.c.id)
sa.Index("handles_created", handles.c.created)

_KEYS = (
    sa.select(turns.c.key).distinct().where(turns.c.key.in_(sa.bindparam("keys", expanding=True)))
)
_BEST = (
    sa.select(turns)
    .where(turns.c.key == sa.bindparam("key"))
    .order_by(
        *((turns.c[name] == sa.bindparam(name)).desc() for name in TieBreakers._fields),
        (turns.c.reply_hash == "").desc(),
        turns.c.created.desc(),
    )
    .limit(1)
)
_SAVE = upsert(turns, "mark = excluded.mark", "seal = excluded.seal", "outcome = excluded.outcome")
_BATCH = 500
_HISTORIES_AT_ONCE = 10


def known_keys(store: Store, keys: list[str]) -> set[str]:
    return {row.key for row in store.run(_KEYS, keys=keys)}


def best(store: Store, key: str, tie_breakers: TieBreakers) -> Record | None:
    """Return the record with this key that fits best. Ties go to an unfinished, then the newest."""
    # A reply without a signature is no evidence, so an empty one must match nothing.
    given = tie_breakers._replace(signature_hash=tie_breakers.signature_hash or "-")
    rows = store.run_directly(_BEST, key=key, **given._asdict())
    return next(map(Record._make, rows), None)


def with_replies(
    store: Store, user: str, project_id: str, with_calls: list[str], signed: list[tuple[str, str]]
) -> list[Record]:
    """Return the newest records with one of these replies, or pairs of reply and signature."""
    replies, signatures = zip(*signed, strict=True)
    is_signed = turns.c.signature_hash.in_([each for each in signatures if each])
    query = (
        sa.select(turns)
        .where(turns.c.reply_hash.in_(replies), turns.c.reply_hash.in_(with_calls) | is_signed)
        .where(turns.c.user == user, turns.c.project_id == project_id)
        .order_by(turns.c.created.desc())
        .limit(_BATCH)
    )
    return [Record(*row) for row in store.run(query)]


def newest_of(store: Store, user: str, project_id: str, conversation: str) -> Record | None:
    query = turns.select().filter_by(conversation=conversation, user=user, project_id=project_id)
    return next(map(Record._make, store.run(query.order_by(turns.c.created.desc()).limit(1))), None)


def get(store: Store, record_id: str) -> Record | None:
    return next(map(Record._make, store.run(turns.select().filter_by(id=record_id))), None)


def line(store: Store, history: str) -> dict[str, tuple[str, bytes]]:
    """Return the parent and the turn of every record in a history, by id."""
    query = sa.select(turns.c.id, turns.c.parent, turns.c.turn).where(turns.c.history == history)
    return {row.id: (row.parent, row.turn) for row in store.run(query)}


def save(store: Store, record: Record) -> None:
    """Write a new record, or the reply of one that is there."""
    store.run_directly(_SAVE, **record._asdict())


def add_provider_ids(store: Store, new: Collection[ProviderId]) -> None:
    with store.write() as connection:
        connection.execute(handles.insert(), [each._asdict() for each in new])


def find_provider_ids(store: Store, user: str, ids: list[str]) -> dict[str, ProviderId]:
    """Return the newest row for each id that belongs to this user."""
    found = {}
    own = handles.select().filter_by(user=user).order_by(handles.c.created)
    for start in range(0, len(ids), _BATCH):
        for row in store.run(own.where(handles.c.id.in_(ids[start : start + _BATCH]))):
            found[row.id] = ProviderId(*row)
    return found


def expire(store: Store, before: float) -> None:
    """Drop histories that nobody has continued since `before`. Part of one is never dropped."""
    newer = turns.alias()
    alive = sa.exists().where(newer.c.history == turns.c.history, newer.c.created >= before)
    drop_histories(store, (turns.c.created < before) & ~alive)
    drop_unused_ids(store, handles.c.created < before)


def drop_histories(store: Store, condition: sa.ColumnElement[bool]) -> int:
    """Drop each history in which a record matches, and return how many records went."""
    query = sa.select(turns.c.history).where(condition).distinct().correlate(None)

    def drop(connection: sa.Connection, histories: list[str]) -> int:
        # The search takes no lock, so each deletion checks the condition again.
        chosen = turns.c.history.in_(query.where(turns.c.history.in_(histories)))
        return connection.execute(turns.delete().where(chosen)).rowcount

    return store.in_batches(query, _HISTORIES_AT_ONCE, drop)


def drop_unused_ids(store: Store, condition: sa.ColumnElement[bool]) -> None:
    store.run(handles.delete().where(condition, ~sa.exists().where(turns.c.id == handles.c.record)))
