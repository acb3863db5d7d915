"""Bounded caches."""

import threading
from collections import OrderedDict
from collections.abc import Callable
from typing import Generic, TypeVar, cast

K = TypeVar("K")
V = TypeVar("V")


class LRU(Generic[K, V]):
    """Thread-safe. Drops the least recently used values once their weights pass `capacity`."""

    def __init__(self, capacity: int) -> None:
        self._capacity = capacity
        self._weight = 0
        self._values: OrderedDict[K, tuple[V, int]] = OrderedDict()
        self._lock = threading.Lock()

    def get(self, key: K) -> V | None:
        # No lock: each step is atomic, and losing a race with an eviction is only a miss.
        try:
            self._values.move_to_end(key)
            return self._values[key][0]
        except KeyError:
            return None

    def put(self, key: K, value: V, weight: int = 1) -> V:
        with self._lock:
            self._weight += weight - self._values.pop(key, (value, 0))[1]
            self._values[key] = (value, weight)
            while self._weight > self._capacity and len(self._values) > 1:
                self._weight -= self._values.popitem(last=False)[1][1]
        return value

    def __len__(self) -> int:
        return len(self._values)


class Memo(Generic[K, V]):
    """For looking up hundreds of keys at once, where keeping them in order would be most of the
    cost. It keeps two generations, and drops the older when the newer has `capacity` values."""

    def __init__(self, capacity: int) -> None:
        self._capacity = capacity
        self._new: dict[K, V] = {}
        self._old: dict[K, V] = {}

    def get_all(self, keys: list[K], compute: Callable[[int], V]) -> list[V]:
        """The value of each key. `compute` is given the index of one that is not known."""
        new, old = self._new, self._old
        values = list(map(new.get, keys))
        for index in [index for index, value in enumerate(values) if value is None]:
            key = keys[index]
            values[index] = new[key] = old[key] if key in old else compute(index)
        if len(new) >= self._capacity:
            self._new, self._old = {}, new
        return cast(list[V], values)
