"""Keep a request that a hidden round may need again, without holding every one in memory."""

import tempfile
import threading
from typing import IO

_MEMORY = 4 << 20


class Shelf:
    """Holds bodies in memory up to a total, and the rest in unnamed temporary files."""

    def __init__(self) -> None:
        self._free = _MEMORY
        self._lock = threading.Lock()

    def put(self, body: bytes) -> "Shelved":
        if self.reserve(len(body)):
            return Shelved(self, body, len(body))
        try:
            file = tempfile.TemporaryFile()  # noqa: SIM115
        except OSError:
            return Shelved(self, body)
        try:
            file.write(body)
            file.flush()
        except OSError:
            file.close()
            return Shelved(self, body)
        return Shelved(self, file)

    def reserve(self, size: int) -> bool:
        """Take `size` bytes of the memory, if there are that many. A negative size gives back."""
        with self._lock:
            fits = size <= self._free
            self._free -= size if fits else 0
            return fits


class Shelved:
    def __init__(self, shelf: Shelf, content: bytes | IO[bytes], reserved: int = 0) -> None:
        self._shelf, self._content, self._reserved = shelf, content, reserved

    def read(self) -> bytes:
        if isinstance(self._content, bytes):
            return self._content
        self._content.seek(0)
        return self._content.read()

    def discard(self) -> None:
        if not isinstance(self._content, bytes):
            self._content.close()
        self._shelf.reserve(-self._reserved)
        self._content, self._reserved = b"", 0

    # A request can be cancelled while a thread is still preparing it.
    __del__ = discard
