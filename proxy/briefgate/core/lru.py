"""Bounded caches that threads may share. A turn asks them hundreds of times, and with cachetools
that took a tenth of its preparation."""

import threading
import time
from collections import OrderedDict
from collections.abc import Callable, Hashable
from functools import lru_cache
from typing import Any, Generic, ParamSpec, TypeVar

from xxhash import xxh3_128_digest

K = TypeVar("K", bound=Hashable)
V = TypeVar("V")
P = ParamSpec("P")

MOMENT = 0.1
"""An answer from the disk is reused for this many seconds. One answer may rest on up to three
others, and a change must show within a second."""
_SWEEP_SECONDS = 30
"""Answers that have expired are dropped this often, since their keys may be large."""
_PAGE = 32
_PAGES = 1500
"""These hold a hundred histories of 400 items. Past that, some values are computed again."""
_SINGLES = 3000
void_until = 0.0
"""An answer that would expire by this time is not reused."""


def read_afresh() -> None:
    """Drop the answers that are reused for a MOMENT. A write must not rest on one of them."""
    global void_until
    void_until = time.monotonic() + MOMENT


def _new_slot(*_: Any, **__: Any) -> list[Any]:
    """A slot holds the time at which it expires, and its value."""
    return [0.0, None]


def expiring(compute: Callable[P, V], capacity: int, seconds: float = MOMENT) -> Callable[P, V]:
    """Wrap `compute` so that each answer is reused for `seconds`."""
    slots: Any = lru_cache(capacity)(_new_slot)
    next_sweep = 0.0

    def answer(*arguments: P.args, **options: P.kwargs) -> V:
        nonlocal next_sweep
        now = time.monotonic()
        if now >= next_sweep:
            slots.cache_clear()
            next_sweep = now + _SWEEP_SECONDS
        slot = slots(*arguments, **options)
        if now >= slot[0] or void_until >= slot[0]:
            slot[1] = compute(*arguments, **options)
            slot[0] = time.monotonic() + seconds
        value: V = slot[1]
        return value

    return answer


class LRU(Generic[K, V]):
    """Drops the least recently used values once their weights pass `capacity`."""

    def __init__(self, capacity: int) -> None:
        self._entries: OrderedDict[K, tuple[V, int]] = OrderedDict()
        self._capacity = self._room = capacity
        self._lock = threading.RLock()

    def get(self, key: K) -> V | None:
        with self._lock:
            entry = self._entries.get(key)
            if entry is None:
                return None
            self._entries.move_to_end(key)
            return entry[0]

    def setdefault(self, key: K, make: Callable[[], V]) -> V:
        with self._lock:
            known = self.get(key)
            if known is None:
                return self.put(key, make())
            return known

    def put(self, key: K, value: V, weight: int = 1) -> V:
        weight = min(weight, self._capacity)
        with self._lock:
            self._room += self._entries.pop(key, (value, 0))[1] - weight
            self._entries[key] = value, weight
            while self._room < 0:
                self._room += self._entries.popitem(last=False)[1][1]
        return value


class Memo(Generic[V]):
    """Threads may share it. Values are kept a page at a time, which takes a fraction of the memory
    and time. Recent ones are also kept singly, for a page that has grown or changed."""

    def __init__(self) -> None:
        # Each key has a list, which holds its value once that is computed.
        self._page: Callable[[bytes], list[list[V]]] = lru_cache(_PAGES)(lambda key: [])
        self._single: Callable[[bytes], list[V]] = lru_cache(_SINGLES)(lambda key: [])

    def get_all(self, digests: list[bytes], compute: Callable[[int], V]) -> list[V]:
        """Return the value for each digest. `compute` is given the index of an unknown one."""
        values: list[V] = []
        for start in range(0, len(digests), _PAGE):
            page = digests[start : start + _PAGE]
            # A last page that is not full will have grown by the next time.
            slot = self._page(xxh3_128_digest(b"".join(page))) if len(page) == _PAGE else []
            if not slot:
                singles = list(map(self._single, page))
                for index, single in enumerate(singles, start):
                    if not single:
                        single.append(compute(index))
                slot.append([single[0] for single in singles])
            values += slot[0]
        return values
