"""What a trace can be found and counted by. Each tag has a kind, a name and an amount.

The running totals of the tags spare each page from reading every trace. They count exactly
the traces that are kept: whatever changes a trace calls `recount`.
"""

from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from enum import StrEnum
from typing import Any, NamedTuple

import sqlalchemy as sa

from briefgate.core.trace import CLIENT_LEFT, OUTCOMES
from briefgate.store.database import Store
from briefgate.store.schema import Audience, metadata, primary, required, upsert
from briefgate.store.usage import QUARTER

ROOT = "."
_DEEPEST = 16
_LONGEST_NAME = 500  # PostgreSQL indexes no more than 2,700 bytes.
_DESCRIBING = ("user", "project", "agent", "model", "branch", "workflow", "path", "status")
_UNUSED = sa.text("requests = 0")

Change = Sequence[Any]
"""1 or -1, then a tag's kind, name and amount, then its trace's time, user, project and its id."""

table = sa.Table(
    "trace_counts",
    metadata,
    *primary(sa.Text, "kind", "name"),
    *primary(sa.BigInteger, "quarter"),
    *primary(sa.Text, "user", "project", "project_id"),
    *required(sa.BigInteger, "requests", "amount"),
    sa.Index("trace_counts_unused", "requests", sqlite_where=_UNUSED, postgresql_where=_UNUSED),
    sqlite_with_rowid=False,
)
_ADD = upsert(table, *map("{0} = trace_counts.{0} + excluded.{0}".format, ("requests", "amount")))


class Tag(StrEnum):
    PATH = "path"
    """A path that was referred to (amount 1), or a folder above one (amount 0)."""
    BRIEF = "brief"
    """A brief that was delivered. The amount is its tokens."""
    NOTE = "note"
    """The id of a note that was told or written."""
    CHECK = "check"
    """A check that fired, had its outcome or was allowed, by `check_key`."""
    FIRED = "fired"
    """A check that fired. The amount is how often."""
    MENDED = "mended"
    OVERRIDDEN = "overridden"
    STOPPED = "stopped"
    DROPPED = "dropped"
    """These four count what came of a check's firings."""
    ALLOWED = "allowed"
    """A check that the person lifted."""
    STATE = "state"
    """One of STATES. The amount is how many firings, writes, briefs or notes it stands for."""
    NO_PROJECT = "no_project"
    """The agent of a request that found no project."""
    WORDS = "words"
    """The rest of what a search may match."""


# These kinds have many names, and nobody asks for them by period.
_TIMELESS = (Tag.PATH, Tag.NOTE, Tag.WORDS)
STATES = ("any", "hook", "held", "write-held", "fired", *OUTCOMES, "open", "allowed")
STATES += ("briefed", "notes-kept", "notes-told", "failed", "warnings")


def check_key(file: str, name: str) -> str:
    return f"{file}#{name}"[:_LONGEST_NAME]


def has_failed(trace: Mapping[str, Any]) -> bool:
    # Claude Code only tests the connection with this, and most providers do not serve it.
    if trace["path"].endswith("/api/hello"):
        return False
    return bool(trace["failure"]) or (trace["status"] >= 400 and trace["status"] != CLIENT_LEFT)


def found_no_project(trace: Mapping[str, Any]) -> bool:
    if trace["project"] or trace.get("refused"):
        return False
    return any("no project" in skip["why"] for skip in trace["skipped"])


def tags_of(trace: Mapping[str, Any]) -> dict[tuple[Tag, str], int]:
    tags: Counter[tuple[Tag, str]] = Counter()

    def add(kind: Tag, name: str, amount: int = 0) -> None:
        tags[kind, name[:_LONGEST_NAME]] += amount

    firings = trace["firings"]
    paths = {reference["path"] for reference in trace["references"]}
    paths.update(trace["held"], (firing["path"] for firing in firings if firing["path"]))
    for path in paths:
        add(Tag.PATH, path or ROOT, 1)
        steps = path.split("/")
        for depth in range(min(len(steps), _DEEPEST)):
            add(Tag.PATH, "/".join(steps[:depth]) or ROOT)

    # After a failure the agent asks again, and the briefs go with that request.
    if not has_failed(trace):
        for path in trace["briefs"]:
            add(Tag.BRIEF, path)
        for passage in trace["passages"]:
            add(Tag.BRIEF, passage["brief"], (passage["end"] - passage["start"] + 3) // 4)

    for note in (*trace["notes_told"], *trace["notes_written"]):
        add(Tag.NOTE, note)

    for firing in firings:
        key = check_key(firing["file"], firing["name"])
        add(Tag.CHECK, key)
        if firing["earlier"]:
            continue
        add(Tag.FIRED, key, 1)
        if firing["outcome"]:
            add(Tag(firing["outcome"]), key, 1)

    for key in trace.get("allowed", ()):
        add(Tag.CHECK, key)
        add(Tag.ALLOWED, key, 1)

    for state, amount in _states(trace).items():
        add(Tag.STATE, state, amount)
    if found_no_project(trace):
        add(Tag.NO_PROJECT, trace["agent"] or "unknown")
    words = [*(trace[field] for field in _DESCRIBING), trace["failure"], *trace["warnings"]]
    words += [firing.get(field) for firing in firings for field in ("text", "call")]
    if trace["held"]:
        words.append("held")
    add(Tag.WORDS, " ".join(str(word) for word in words if word))
    return tags


def _states(trace: Mapping[str, Any]) -> Counter[str]:
    fired = [each["outcome"] or "open" for each in trace["firings"] if not each["earlier"]]
    states = Counter(fired)
    states.update(any=1, hook=int(trace["method"] == "HOOK"), warnings=len(trace["warnings"]))
    states.update(fired=len(fired), held=len(fired) + len(trace["held"]))
    states.update({"write-held": len(trace["held"]), "notes-kept": trace["notes_kept"]})
    states.update(allowed=len(trace.get("allowed", ())))
    if has_failed(trace):
        states.update(failed=1)
    else:
        states.update({"briefed": len(trace["briefs"]), "notes-told": len(trace["notes_told"])})
    return +states


class Total(NamedTuple):
    requests: int = 0
    amount: int = 0


def recount(connection: sa.Connection, changes: Iterable[Change]) -> None:
    """Call this once in a transaction, with every tag that came or went in it."""
    requests: Counter[tuple[Any, ...]] = Counter()
    amounts: Counter[tuple[Any, ...]] = Counter()
    for sign, kind, name, amount, started, *owner in changes:
        quarter = 0
        if kind not in _TIMELESS:
            quarter = int(started) // QUARTER * QUARTER
        requests[kind, name, quarter, *owner] += sign
        amounts[kind, name, quarter, *owner] += sign * amount
    # The rows are written in one order, so that two replicas cannot deadlock.
    changed = [(*key, requests[key], amounts[key]) for key in sorted(requests)]
    if changed:
        connection.execute(_ADD, [dict(zip(table.c.keys(), row, strict=True)) for row in changed])
        if min(requests.values()) <= 0:
            connection.execute(table.delete().where(_UNUSED))


def totals(
    store: Store, audience: Audience, project: str, kind: Tag, since: int = 0
) -> dict[str, Total]:
    """Sum the tags of one kind by name. An empty `project` stands for all."""
    rows = store.run(_summed(audience, project, kind, since))
    return {name: Total(requests, amount) for name, requests, amount in rows}


def by_quarter(
    store: Store, audience: Audience, project: str, kind: Tag, since: int
) -> dict[tuple[str, int], Total]:
    rows = store.run(_summed(audience, project, kind, since, table.c.quarter))
    return {(name, quarter): Total(requests, amount) for name, quarter, requests, amount in rows}


def _summed(
    audience: Audience, project: str, kind: Tag, since: int, *groups: sa.ColumnElement[Any]
) -> sa.Executable:
    sums = (sa.cast(sa.func.sum(table.c[name]), sa.BigInteger) for name in Total._fields)
    query = sa.select(table.c.name, *groups, *sums).group_by(table.c.name, *groups)
    if project:
        query = query.where(table.c.project == project)
    return query.where(table.c.kind == kind.value, table.c.quarter >= since, audience.sees(table))


def names(store: Store, kinds: list[str], matches: sa.ColumnElement[bool]) -> Counter[str]:
    """Return the names that match, each with how many tags have it."""
    query = sa.select(table.c.name, sa.func.sum(table.c.requests).label("tags"))
    query = query.where(table.c.kind.in_(kinds)).group_by(table.c.kind, table.c.name)
    found: Counter[str] = Counter()
    for name, tags in store.run(query.where(matches)):
        found[name] += int(tags)
    return found
