"""Writers queue in the process before they take a connection or a lock.

A queue has no deadline, so under load every write succeeds. The writer at its head has one, and if
that passes, those behind it give up too.
"""

import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager

from briefgate.core.errors import Unavailable

PATIENCE_SECONDS = 4
"""The longest wait for another process's lock. A request may meet two, and has ten seconds."""
_GIVE_UP_SECONDS = 1.0


class LockTimeout(Unavailable):
    """Another process has held a lock for too long."""


class WriterQueue:
    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._failure, self._failed_at = "", float("-inf")

    @contextmanager
    def turn(self, *, wait: bool = True) -> Iterator[None]:
        if not self._lock.acquire(blocking=wait):
            raise Unavailable("another write is under way")
        try:
            if time.monotonic() < self._failed_at + _GIVE_UP_SECONDS:
                raise Unavailable(self._failure)
            yield
        except LockTimeout as error:
            self._failure, self._failed_at = str(error), time.monotonic()
            raise
        finally:
            self._lock.release()
