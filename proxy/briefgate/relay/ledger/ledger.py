"""The durable record of every turn, and the memory that stands in while the database is down.

`Step` and `Outcome` are stored as JSON, so a changed field needs a migration.
"""

import threading
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any, TypeVar

import msgspec
from msgspec import Raw, Struct

from briefgate.core.errors import Refusal, Unavailable
from briefgate.core.lru import LRU
from briefgate.core.text import storable
from briefgate.core.values import RequestInfo, Tool
from briefgate.governor.state import Changes, State
from briefgate.store import Store
from briefgate.store import ledger as rows
from briefgate.store.ledger import ProviderId, Record, TieBreakers
from briefgate.wire import codec
from briefgate.wire.rewrite import Omission
from briefgate.wire.values import Preface, Restoration, Round
from briefgate.workspace.projects import Origin

# Cache weights are in kilobytes.
_CACHE = 4096
_MOST_PER_KEY = 8
_MOST_UNSAVED = 2000
_NO_CHANGES = Changes()


class Step(Struct, omit_defaults=True):
    """What we did to one request. It never changes once it is recorded."""

    preface: Preface | None = None
    restoration: Restoration | None = None
    """It puts back the reply that this request continues."""
    tools: list[Tool] | None = None
    changes: Changes = _NO_CHANGES
    """What this request, and the reply before it, changed in the governor's state."""
    origin: Origin | None = None
    """Where the conversation works, for requests that leave their history with the provider."""
    detached: bool = False
    """The history before this request is with the provider, additions and all."""
    thoughts: int = 0
    """Reasoning items that the request ended with."""
    omissions: list[Omission] = []
    scope: str = ""
    """The dialect and the workflow, which otherwise only the key holds."""
    prefaced: tuple[int, str] | None = None
    """The number of blocks from the preface's to the request's end, and their hash."""
    kept_prefaces: list[Preface] = []
    kept_restorations: list[Restoration] = []
    """These two are of turns that the client kept from a history that it compacted."""

    @property
    def can_be_worked_out_again(self) -> bool:
        """Whether it holds nothing but the files that its request names."""
        return self == Step(changes=Changes(work=self.changes.work), scope=self.scope)


class Outcome(Struct, omit_defaults=True):
    """What came of a request. It counts for a history only if that holds a copy of the reply."""

    rounds: list[Round] = []
    """Empty if the client saw just what the provider said, and will send that back."""
    altered: bool = False
    finished: bool = True
    compacted: bool = False
    changes: Changes = _NO_CHANGES
    changes_in_hidden: Changes = _NO_CHANGES
    """The part of `changes` that came before the last round."""
    last_id: str = ""
    """The provider's id for the last round, if the client knows another."""
    judged: bool = False
    """The governor saw the reply's calls before they ran."""


@dataclass(frozen=True, slots=True)
class Lineage:
    """The sum of a history's steps. Lineages share their parts, so none is changed in place."""

    record: str = ""
    history: str = ""
    prefaces: tuple[Preface, ...] = ()
    restorations: tuple[Restoration, ...] = ()
    omissions: tuple[Omission, ...] = ()
    tools: tuple[Tool, ...] = ()
    state: State = field(default_factory=State)
    thoughts: int = 0
    origin: Origin = field(default_factory=Origin)

    def after(self, record: str, step: Step) -> "Lineage":
        earlier = Lineage() if step.detached else self
        restorations = [*step.kept_restorations, *filter(None, [step.restoration])]
        return Lineage(
            record=record,
            history=self.history or record,
            prefaces=(*earlier.prefaces, *step.kept_prefaces, *filter(None, [step.preface])),
            restorations=(*earlier.restorations, *restorations),
            omissions=(*earlier.omissions, *step.omissions),
            tools=self.tools if step.tools is None else tuple(step.tools),
            state=self.state.after(step.changes),
            thoughts=step.thoughts,
            origin=step.origin or self.origin,
        )


Packed = TypeVar("Packed", Step, Outcome)


def pack(value: Step | Outcome) -> bytes:
    packed = codec.dumps(msgspec.to_builtins(value, builtin_types=[Raw]))
    # The encoder's buffer may be half as large again, and a record is kept for a whole stream.
    return bytes(memoryview(packed))


def unpack(data: bytes, kind: type[Packed]) -> Packed:
    fields: Any = codec.loads(data) if data else {}
    return msgspec.convert(fields, kind)


class RecentRecords:
    """The records that this process wrote lately."""

    def __init__(self) -> None:
        self._by_key: LRU[str, tuple[Record, ...]] = LRU(_CACHE)

    def add(self, record: Record) -> None:
        others = [each for each in self._by_key.get(record.key) or () if each.id != record.id]
        records = (record, *others[: _MOST_PER_KEY - 1])
        self._by_key.put(record.key, records, sum(_weight(r.turn, r.outcome) for r in records))

    def known(self, keys: list[str]) -> set[str]:
        return {key for key in keys if self._by_key.get(key)}

    def best(self, key: str, tie_breakers: TieBreakers) -> Record | None:
        return max(self._by_key.get(key) or (), key=tie_breakers.rank, default=None)


class Ledger:
    def __init__(self, store: Store) -> None:
        self.store = store
        self.remembered = RecentRecords()
        self._lineages: LRU[str, Lineage] = LRU(_CACHE)
        self._provider_ids: LRU[tuple[str, str], ProviderId] = LRU(_CACHE)
        self._named: LRU[str, Record] = LRU(_CACHE)
        self._unsaved: dict[str, Record] = {}
        self._catching_up = threading.Lock()

    def known(self, keys: list[str]) -> set[str]:
        return rows.known_keys(self.store, keys)

    def best(self, key: str, tie_breakers: TieBreakers) -> Record | None:
        return rows.best(self.store, key, tie_breakers)

    def lineage(self, record: Record) -> Lineage:
        known = self._lineages.get(record.id)
        if known:
            return known
        steps, parent = [(record.id, record.turn)], record.parent
        line: dict[str, tuple[str, bytes]] = {}
        while parent:
            known = self._lineages.get(parent)
            if known:
                break
            line = line or rows.line(self.store, record.history)
            if parent not in line:
                break  # It was lost with a process that died while the database was down.
            steps.append((parent, line[parent][1]))
            parent = line[parent][0]
        lineage = known or Lineage(history=record.history)
        for record_id, turn in reversed(steps):
            lineage = lineage.after(record_id, unpack(turn, Step))
        return self._keep(lineage, *(turn for _, turn in steps))

    def get(self, record_id: str) -> Record | None:
        try:
            return rows.get(self.store, record_id) or self._unsaved.get(record_id)
        except Unavailable:
            known = self._named.get(record_id)
            if known:
                return known
            raise

    def facts_of(self, user: str, project_id: str, *conversations: str) -> Changes:
        """Return what has happened in the first of these named conversations that is known."""
        for name in filter(None, conversations):
            record = rows.newest_of(self.store, user, project_id, name)
            if record:
                state = self.lineage(record).state.after(unpack(record.outcome, Outcome).changes)
                return Changes(facts=state.facts)
        return Changes()

    def add(self, record: Record, lineage: Lineage) -> None:
        """Remember a new record. `save` must follow."""
        self.remembered.add(record)
        self._keep(lineage, record.turn)

    def save(self, record: Record) -> None:
        """Write a new record, or its reply. If that raises, it is written later."""
        self.remembered.add(record)
        try:
            rows.save(self.store, record)
            self._unsaved.pop(record.id, None)
        except Unavailable:
            self.postpone(record)
            raise

    def catch_up(self) -> None:
        """Write what an outage left unwritten."""
        if not self._unsaved:
            return
        with self._catching_up:
            for record in self._unsaved.copy().values():
                rows.save(self.store, record)
                if self._unsaved.get(record.id) is record:
                    del self._unsaved[record.id]

    def provider_ids(self, user: str, ids: list[str]) -> dict[str, ProviderId]:
        remembered = (self._provider_ids.get((user, each)) for each in ids)
        known = {row.id: row for row in remembered if row}
        try:
            return known | rows.find_provider_ids(self.store, user, ids)
        except Unavailable:
            if len(known) < len(ids):
                raise
            return known

    def add_provider_ids(self, ids: list[ProviderId], record: Record | None) -> None:
        if record:
            self._named.put(record.id, record, _weight(record.turn, record.outcome))
        for each in ids:
            self._provider_ids.put((each.user, each.id), each)
        rows.add_provider_ids(self.store, ids)

    def postpone(self, record: Record) -> None:
        """Write a record once the database is back."""
        self._unsaved[record.id] = record
        if len(self._unsaved) > _MOST_UNSAVED:
            with suppress(KeyError, RuntimeError):  # Another thread was quicker.
                del self._unsaved[next(iter(self._unsaved))]

    def _keep(self, lineage: Lineage, *own: bytes) -> Lineage:
        shared = lineage.state.size + len(lineage.prefaces)
        return self._lineages.put(lineage.record, lineage, _weight(*own) + shared // 32)


RecordIndex = Ledger | RecentRecords


def _weight(*blobs: bytes) -> int:
    return 1 + sum(map(len, blobs)) // 1024


def own_ids(ledger: Ledger, request: RequestInfo, ids: list[str]) -> dict[str, ProviderId]:
    """Those of `ids` that were recorded for this user and project.

    Under a shared account the provider would serve anyone's, so any other id is refused.
    """
    ids = list(filter(None, ids))
    if not ids:
        return {}
    found = ledger.provider_ids(request.user, [storable(each) for each in ids])
    own = {}
    for each, row in found.items():
        is_allowed = request.allowed is None or row.project in request.allowed
        if not row.project or (is_allowed and request.project in ("", row.project)):
            own[each] = row
    foreign = [each for each in ids if each not in own]
    if request.shared_account and foreign:
        raise Refusal(
            404,
            f"{foreign[0][:100]!r} was not found. This gateway's provider account is shared, so "
            "it accepts only ids that it has recorded for your user and project.",
        )
    return own
