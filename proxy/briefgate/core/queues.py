"""The ways in which the event loop's work waits for its turn."""

import asyncio
from collections.abc import Callable, Coroutine, Hashable
from concurrent.futures import ThreadPoolExecutor
from typing import Any, TypeVar
from weakref import WeakValueDictionary

T = TypeVar("T")

_computers = ThreadPoolExecutor(4, "computing")
_waiting: WeakValueDictionary[Hashable, asyncio.Lock] = WeakValueDictionary()


class Refresher:
    """Brings a copy of database rows up to date. Callers at the same time share one reading."""

    def __init__(self, read: Callable[[], Coroutine[Any, Any, None]]) -> None:
        self._read = read
        self._reading: asyncio.Task[None] | None = None

    async def refresh(self, patience: float | None = 1.0) -> None:
        """Wait only for `patience` seconds, so that a database that hangs holds up no request."""
        if self._reading is None or self._reading.done():
            self._reading = asyncio.create_task(self._read())
        await asyncio.wait([self._reading], timeout=patience)


async def in_turn(key: Hashable, write: Callable[[], T]) -> T:
    """Run `write` in a thread, after earlier writes with this key. Waiting takes no thread."""
    async with _waiting.setdefault((asyncio.get_running_loop(), key), asyncio.Lock()):
        return await asyncio.to_thread(write)


async def computing(work: Callable[..., T], *arguments: Any) -> T:
    """Run CPU-bound work in its own pool, since the usual threads may all await the database."""
    return await asyncio.get_running_loop().run_in_executor(_computers, work, *arguments)
