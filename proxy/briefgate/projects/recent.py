"""Answers that may be reused for a moment, so that a busy request asks the disk only once."""

import os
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


class ByDirectory(Generic[V]):
    """Answers about where a stated directory lies. They hold from turn to turn, for as long as it
    is the same directory with the same entries."""

    def __init__(self, compute: Callable[[str], V], capacity: int) -> None:
        self._answers = Recent[tuple[str, object], V](lambda key: compute(key[0]), capacity, 30)

    def __call__(self, directory: str) -> V:
        try:
            found = os.stat(directory)  # noqa: PTH116 (a Path costs more than the call)
        except (OSError, ValueError):
            return self._answers((directory, None))
        # Within a moment of a change, an answer may rest on others that are not yet renewed.
        is_settled = time.time() - found.st_ctime > 1
        identity = found.st_dev, found.st_ino, found.st_ctime_ns
        return self._answers((directory, identity if is_settled else time.monotonic() // MOMENT))
