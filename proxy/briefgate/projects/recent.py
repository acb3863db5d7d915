"""Answers that may be reused for a moment, so that a busy request asks the disk only once."""

import time
from collections.abc import Callable, Hashable
from typing import Generic, TypeVar

from briefgate.core.lru import LRU

K = TypeVar("K", bound=Hashable)
V = TypeVar("V")

MOMENT = 0.1
"""Seconds. These caches stack up to four deep, and a change must show within a second."""


class Recent(Generic[K, V]):
    def __init__(self, compute: Callable[[K], V], capacity: int, seconds: float = MOMENT) -> None:
        self._compute, self._seconds = compute, seconds
        self._answers: LRU[K, tuple[float, V]] = LRU(capacity)

    def __call__(self, key: K) -> V:
        known = self._answers.get(key)
        if known and time.monotonic() < known[0]:
            return known[1]
        answer = self._compute(key)
        self._answers.put(key, (time.monotonic() + self._seconds, answer))
        return answer
