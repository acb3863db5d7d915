"""Traces and usage go to the store in batches, off the request path.

While the database is down they wait in memory. Past a limit the oldest traces are dropped; usage
is summed apart from them, so it lasts much longer.
"""

import asyncio
import logging
import os
import re
import threading
import time
from collections import deque
from collections.abc import Callable, Collection
from contextlib import suppress
from itertools import islice
from typing import Any

import msgspec

from briefgate.core.errors import Unavailable
from briefgate.core.redaction import Redactor
from briefgate.core.text import storable
from briefgate.core.trace import Trace
from briefgate.store import Store, audit, forgetting, traces, usage

log = logging.getLogger("briefgate")

_BATCH_SECONDS = 0.25
_AT_ONCE = 50
"""Other replicas wait for our locks, so what an outage left goes in short transactions."""
_MAX_BYTES = 32 << 20
_TRACE_BYTES = 2000
_MAX_BUCKETS = 10_000
_MAX_ITEMS = 200
_MAX_NAME = 200

# Readers are matched against these, and no client chooses them. Every other field is redacted.
_VERBATIM = ("id", "user", "project", "project_id")
_NAMES = ("path", "model", "workflow", "branch", "conversation", "run")
# Admins read traces, and a personal note is its author's alone.
_PERSONAL = re.compile(r"(\[[0-9a-f]{8}\] Personal: |Kept a personal note: ).+")


def has_other_workers() -> bool:
    """`serve --workers N` names a folder in which each worker keeps its figures."""
    return "PROMETHEUS_MULTIPROC_DIR" in os.environ


class Recorder:
    def __init__(self, store: Store, redactor: Redactor, dropped: Callable[[int], None]) -> None:
        self._store, self._redactor, self._dropped = store, redactor, dropped
        self._arrived: deque[tuple[Trace, str]] = deque(maxlen=_MAX_BYTES // _TRACE_BYTES)
        self._waiting = asyncio.Event()
        # What follows is touched only under the lock.
        self._lock = threading.Lock()
        self._traces: deque[tuple[dict[str, Any], int]] = deque()
        self._bytes = 0
        self._usage: dict[usage.Bucket, usage.Totals] = {}
        self._changes: deque[audit.Change] = deque(maxlen=_MAX_BUCKETS)

    def add(self, trace: Trace, key_id: str) -> None:
        if len(self._arrived) == self._arrived.maxlen:
            self._dropped(1)
        self._arrived.append((trace, key_id))
        self._waiting.set()

    async def run(self) -> None:
        try:
            while True:
                await self._waiting.wait()
                await asyncio.sleep(_BATCH_SECONDS)
                self._waiting.clear()
                try:
                    await asyncio.to_thread(self.flush)
                except Unavailable:
                    self._waiting.set()
        finally:
            # This runs on the loop, since the task is being cancelled and the store closes next.
            with suppress(Unavailable):
                self.flush()

    def settle(self) -> None:
        """Wait until every finished request, in any process, should be in the store."""
        if self._store.is_postgres or has_other_workers():
            time.sleep(2 * _BATCH_SECONDS)
        self.flush()

    def flush(self) -> None:
        """Does blocking I/O. If it raises Unavailable, what is left is kept for the next call."""
        with self._lock:
            for _ in range(len(self._arrived)):
                trace, key_id = self._arrived.popleft()
                try:
                    self._take(trace, key_id)
                except Exception:
                    log.exception("The trace %s could not be prepared", trace.id)
                    self._dropped(1)
            self._drop_forgotten()
            totals = (audit.append, self._changes), (usage.add, self._usage)
            while self._traces or self._changes or self._usage:
                rows = [row for row, _ in islice(self._traces, _AT_ONCE)]
                if not self._write((traces.add, rows), *totals):
                    for row in rows:
                        if not self._write((traces.add, [row])):
                            self._dropped(1)
                    self._write(*totals)
                self._bytes -= sum(self._traces.popleft()[1] for _ in rows)
                self._changes.clear()
                self._usage.clear()

    def _drop_forgotten(self) -> None:
        """A reply that was under way during `forget` must bring nothing back."""
        if not self._traces:
            return
        oldest = min(row["started"] for row, _ in self._traces)
        for payer, moment in audit.forgotten_since(self._store, oldest).items():
            kind, name = payer
            late = [x for x in self._traces if x[0][kind] == name and x[0]["started"] < moment]
            if late:
                ids = {row["project_id"] for row, _ in late}
                forgetting.forget_conversations(self._store, payer, ids, moment)
                self._traces = deque(each for each in self._traces if each not in late)
                self._usage = {k: v for k, v in self._usage.items() if getattr(k, kind) != name}

    def _write(self, *parts: tuple[Callable[..., None], Collection[Any]]) -> bool:
        """Return False if the rows can never be stored, so that they hold up no later ones."""
        try:
            with self._store.write() as connection:
                for add, rows in parts:
                    if rows:
                        add(connection, rows)
        except Unavailable:
            raise
        except Exception:
            log.exception("Traces or usage could not be stored")
            return False
        return True

    def _take(self, trace: Trace, key_id: str) -> None:
        detail = f"by the model, in workflow {trace.workflow}; trace {trace.id}"
        actions = {"notes.add": trace.notes_kept, "plan.save": trace.plan_saved}
        for action in filter(actions.get, actions):
            change = audit.Change(
                trace.started, trace.user, key_id, action, trace.project, trace.project_id, detail
            )
            self._changes.append(change)
        # A model's name is the client's word until a provider has accepted it.
        if trace.cost or (trace.model and (trace.status < 400 or trace.usage.input)):
            self._count(trace, self._clean(trace.model)[:_MAX_NAME])
        row = self._redacted(trace)
        size = _TRACE_BYTES + 4 * trace.tokens_added + 100 * len(row["references"])
        self._traces.append((row, size))
        self._bytes += size
        while self._bytes > _MAX_BYTES and len(self._traces) > 1:
            self._bytes -= self._traces.popleft()[1]
            self._dropped(1)

    def _count(self, trace: Trace, model: str) -> None:
        quarter = int(trace.started) // usage.QUARTER * usage.QUARTER
        bucket = usage.Bucket(quarter, trace.user, trace.project, trace.project_id, model)
        if bucket not in self._usage and len(self._usage) >= _MAX_BUCKETS:
            return
        totals, spent = self._usage.setdefault(bucket, usage.Totals()), trace.usage
        totals.requests += 1
        totals.input_tokens += spent.input
        totals.cached_tokens += spent.cached
        totals.cache_write_tokens += spent.cache_write
        totals.output_tokens += spent.output
        totals.added_tokens += trace.tokens_added
        totals.unreported_requests += not trace.usage_reported
        if trace.cost is not None:
            totals.cost = (totals.cost or 0) + trace.cost
            totals.added_cost = (totals.added_cost or 0) + (trace.added_cost or 0)
            if trace.cost_estimated:
                totals.estimated_cost = (totals.estimated_cost or 0) + trace.cost

    def _redacted(self, trace: Trace) -> dict[str, Any]:
        row: dict[str, Any] = msgspec.to_builtins(trace)
        row |= {name: self._clean(row[name]) for name in row if row[name] and name not in _VERBATIM}
        row |= {name: row[name][:_MAX_NAME] for name in _NAMES}
        # A passage says where a banner lies. Text 0 is the preface, and the answers follow it.
        found = []
        for number, text in enumerate([row["preface"], *row["answers"]]):
            for brief, banner in row["passages"].items():
                start = text.find(banner)
                if start >= 0:
                    place = {"text": number, "start": start, "end": start + len(banner)}
                    found.append({"brief": self._clean(brief), **place})
        return row | {"tokens_added": trace.tokens_added, "passages": found}

    def _clean(self, value: Any) -> Any:
        if value and isinstance(value, str):
            return storable(self._redactor.text(_PERSONAL.sub(r"\1(not stored)", value)))
        if isinstance(value, list):
            return [self._clean(item) for item in value[:_MAX_ITEMS]]
        if isinstance(value, dict):
            return {name: self._clean(item) for name, item in value.items()}
        return value
