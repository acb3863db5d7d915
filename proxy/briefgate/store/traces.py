"""Stored traces. The text we added is kept apart, so that a list of requests never reads it."""

import json
import re
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import msgspec
import sqlalchemy as sa

from briefgate.core.trace import OUTCOMES, Trace
from briefgate.store import trace_tags
from briefgate.store.database import Store
from briefgate.store.schema import Audience, metadata, primary, required, upsert
from briefgate.store.trace_tags import ROOT, Change, Tag, check_key, has_failed, tags_of

_TEXTS = ("preface", "answers", "passages")
_SEARCHED = ("id", "started", "user", "project", "project_id", "run", "notes_kept")
_OWNER = ("started", "user", "project", "project_id")
_FILTERED = (Tag.STATE, Tag.BRIEF, Tag.NOTE, Tag.CHECK, Tag.NO_PROJECT)
_AT_ONCE = 100
_MANY = 5000
_BLANK = {
    name: value
    for name, value in json.loads(msgspec.json.encode(Trace())).items()
    if name not in _TEXTS
}
"""A trace from an earlier release lacks the newer fields."""

table = sa.Table(
    "traces",
    metadata,
    *primary(sa.Text, "id"),
    *required(sa.Double, "started"),
    *required(sa.Text, "user", "project", "project_id", "run"),
    *required(sa.Integer, "notes_kept", "briefs"),
    *required(sa.Text, "summary", "texts"),
    sa.Index("traces_by_time", "started"),
    sa.Index("traces_by_user", "user", "started"),
    sa.Index("traces_by_project", "project", "started"),
    sa.Index("traces_by_run", "run"),
)
_tags = sa.Table(
    "trace_tags",
    metadata,
    *primary(sa.Text, "trace", "kind", "name"),
    *required(sa.Integer, "amount"),
    sa.Index("trace_tags_by_name", "kind", "name"),
    sqlite_with_rowid=False,
)

_ADD, _ADD_TAG = upsert(table, "summary = excluded.summary"), upsert(_tags)
_LOCK = sa.select(table.c.id).where(table.c.id.in_(sa.bindparam("ids", expanding=True)))
_LOCK = _LOCK.order_by(table.c.id).with_for_update()


@dataclass(frozen=True, slots=True)
class TraceFilter:
    """A trace must match every field that is not empty."""

    q: str = ""
    """Each of these words must be part of the trace's id or tags."""
    file: str = ""
    """This matches a path, a folder above it, or its last steps. `docs/` is only the top folder."""
    user: str = ""
    project: str = ""
    run: str = ""
    state: str = ""
    brief: str = ""
    note: str = ""
    check: str = ""
    no_project: str = ""
    """This names an agent, and matches those of its requests that found no project."""
    since: int = 0


def add(connection: sa.Connection, traces: Sequence[Mapping[str, Any]]) -> None:
    later = [
        (trace["id"], each) for trace in traces for each in trace["firings"] if each["earlier"]
    ]
    ids = [trace["id"] for trace in traces] + [firing["fired_in"] for _, firing in later]
    stored = {row.id for row in connection.execute(_LOCK, {"ids": ids}).all()}
    # A batch is sent again if the connection broke while it was being committed.
    new = {trace["id"]: trace for trace in traces if trace["id"] not in stored}
    changes = _insert(connection, [*new.values()])
    for ended_in, firing in later:
        changes += _add_outcome(connection, firing, ended_in)
    trace_tags.recount(connection, changes)


def _insert(connection: sa.Connection, traces: Sequence[Mapping[str, Any]]) -> list[Change]:
    rows, tags, changes = [], [], list[Change]()
    for trace in traces:
        row = {name: trace[name] for name in _SEARCHED}
        row["briefs"] = 0 if has_failed(trace) else len(trace["briefs"])
        row["summary"] = json.dumps({name: trace[name] for name in trace if name not in _TEXTS})
        row["texts"] = json.dumps({name: trace[name] for name in _TEXTS})
        rows.append(row)
        for (kind, name), amount in tags_of(trace).items():
            tags.append({"trace": trace["id"], "kind": kind.value, "name": name, "amount": amount})
            changes.append((1, kind.value, name, amount, *map(row.get, _OWNER)))
    if rows:
        connection.execute(_ADD, rows)
        connection.execute(_ADD_TAG, tags)
    return changes


def _untag(connection: sa.Connection, ids: list[str]) -> list[Change]:
    """The traces must be locked."""
    tags = sa.select(*_tags.c["kind", "name", "amount"], *table.c[_OWNER])
    rows = connection.execute(tags.where(_tags.c.trace == table.c.id, table.c.id.in_(ids))).all()
    connection.execute(_tags.delete().where(_tags.c.trace.in_(ids)))
    return [(-1, *row) for row in rows]


def _add_outcome(connection: sa.Connection, later: dict[str, Any], ended_in: str) -> list[Change]:
    """An outcome is counted with its firing, so that the two always add up."""
    key = check_key(later["file"], later["name"])
    for row in connection.execute(table.select().filter_by(id=later["fired_in"])).all():
        trace = _whole(row)
        for firing in trace["firings"]:
            if check_key(firing["file"], firing["name"]) == key and not firing["outcome"]:
                firing |= {"outcome": later["outcome"], "ended_in": ended_in}
        return _untag(connection, [row.id]) + _insert(connection, [trace])
    return []


def _whole(row: sa.Row[*tuple[Any, ...]]) -> dict[str, Any]:
    return {**_BLANK, "passages": [], **json.loads(row.summary), **json.loads(row.texts)}


def newest(
    store: Store,
    audience: Audience,
    wanted: TraceFilter | None = None,
    *,
    limit: int,
    before: float | None = None,
) -> list[dict[str, Any]]:
    """Return the newest traces, without their texts."""
    query = sa.select(table.c.summary).where(audience.sees(table))
    if wanted:
        query = query.where(*_conditions(store, wanted))
    if before is not None:
        query = query.where(table.c.started < before)
    rows = store.run(query.order_by(table.c.started.desc()).limit(limit))
    return [_BLANK | json.loads(row.summary) for row in rows]


def _conditions(store: Store, wanted: TraceFilter) -> Iterator[sa.ColumnElement[bool]]:
    name = sa.column("name", sa.Text)
    if wanted.since:
        yield table.c.started >= wanted.since
    for column in ("user", "project", "run"):
        if getattr(wanted, column):
            yield table.c[column] == getattr(wanted, column)
    names = {kind: getattr(wanted, kind) for kind in _FILTERED}
    if wanted.check and wanted.state in (Tag.FIRED, Tag.ALLOWED, *OUTCOMES):
        # The state must be that check's own.
        names |= {Tag(wanted.state): wanted.check, Tag.STATE: "", Tag.CHECK: ""}
    for kind in filter(names.get, names):
        yield _tagged(store, [kind], name == names[kind])
    if wanted.file:
        typed = wanted.file.replace("\\", "/")
        path = typed.removeprefix("./").strip("/") or ROOT
        matches = name == path
        if not typed.endswith("/"):
            matches |= name.endswith(f"/{path}", autoescape=True)
        yield _tagged(store, [Tag.PATH], matches)
    for word in wanted.q.split():
        kinds = [Tag.PATH, Tag.BRIEF, Tag.NOTE, Tag.CHECK, Tag.WORDS]
        condition = _tagged(store, kinds, name.icontains(word, autoescape=True))
        if re.fullmatch("[0-9a-fA-F]{4,16}", word):
            ids = sa.select(table.c.id).where(table.c.id.contains(word.lower()))
            condition |= table.c.id.in_(ids.correlate(None))
        yield condition


def _tagged(
    store: Store, kinds: Sequence[str], matches: sa.ColumnElement[bool]
) -> sa.ColumnElement[bool]:
    """A rare tag is looked up. A common one is met sooner by going through the newest traces.
    SQLite cannot tell the two apart, but the totals can."""
    kinds = [str(kind) for kind in kinds]
    names = trace_tags.names(store, kinds, matches)
    tags = sa.select(_tags.c.trace).where(_tags.c.kind.in_(kinds))
    if names.total() > _MANY:
        return tags.where(_tags.c.trace == table.c.id, matches).exists()
    return table.c.id.in_(tags.where(_tags.c.name.in_(names)))


def get(store: Store, audience: Audience, trace_id: str) -> dict[str, Any] | None:
    query = sa.select(table.c.summary, table.c.texts).filter_by(id=trace_id)
    for row in store.run(query.where(audience.sees(table))):
        return _whole(row)
    return None


def count_run(store: Store, user: str, run: str) -> dict[str, Any]:
    """Sum up a run. Of what became of the model's calls, a 0 or an empty list is left out."""
    query = sa.select(*table.c["summary", "briefs", "notes_kept"]).filter_by(run=run, user=user)
    totals = Counter(requests=0, briefs=0, notes=0)
    counts: Counter[str] = Counter()
    lists: dict[str, list[str]] = {"rule_edits": [], "ended_by": []}
    for row in store.run(query.order_by(table.c.started)):
        trace = _BLANK | json.loads(row.summary)
        totals.update(requests=1, briefs=row.briefs, notes=row.notes_kept)
        counts.update(held=len(trace["held"]), calls_stopped=trace["calls_stopped"])
        outcomes = [each["outcome"] or "open" for each in trace["firings"] if not each["earlier"]]
        counts.update(outcomes, firings=len(outcomes))
        for name, values in lists.items():
            values += trace[name]
    calls = {name: value for name, value in (*counts.items(), *lists.items()) if value}
    return {**totals, **calls}


def delete(store: Store, condition: sa.ColumnElement[bool]) -> int:
    """Remove the traces that match, with their tags. Return how many there were."""

    def remove(connection: sa.Connection, ids: list[str]) -> int:
        connection.execute(_LOCK, {"ids": ids}).all()
        trace_tags.recount(connection, _untag(connection, ids))
        return connection.execute(table.delete().where(table.c.id.in_(ids))).rowcount

    return store.in_batches(sa.select(table.c.id).where(condition), _AT_ONCE, remove)


def expire(store: Store, before: float) -> None:
    delete(store, table.c.started < before)


def forget_note(store: Store, project_id: str, note_id: str) -> None:
    """Blank the words that follow a note's id. Each text keeps its length, for `passages`."""
    mark = f"[{note_id}]"
    words = re.compile(f"(?<={re.escape(mark)}).+")

    def blanked(text: str) -> str:
        return words.sub(lambda found: " (deleted)".ljust(len(found[0]))[: len(found[0])], text)

    def blank(connection: sa.Connection, ids: list[str]) -> int:
        for row in connection.execute(table.select().where(table.c.id.in_(ids))).all():
            texts = json.loads(row.texts)
            texts.update(
                preface=blanked(texts["preface"]), answers=[*map(blanked, texts["answers"])]
            )
            connection.execute(table.update().filter_by(id=row.id).values(texts=json.dumps(texts)))
        return len(ids)

    ids = sa.select(table.c.id).filter_by(project_id=project_id)
    store.patient().in_batches(
        ids.where(table.c.texts.contains(mark, autoescape=True)), _AT_ONCE, blank
    )
