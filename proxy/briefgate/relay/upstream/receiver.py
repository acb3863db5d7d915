"""Take a reply's body from aiohttp as it arrives, or pass it straight on to the client."""

import asyncio
import time
from typing import cast

import aiohttp

from briefgate.relay.upstream.base import Splice

_READ_AHEAD = 256 * 1024


class Receiver(asyncio.Protocol):
    """It stands in front of aiohttp's protocol for the length of one body, for two reasons.

    aiohttp discards what it holds when the connection breaks, and those bytes may say why, or be
    the whole rest of the reply. And waking a task for each token is a quarter of a stream's CPU.
    """

    def __init__(self, response: aiohttp.ClientResponse, silence: float) -> None:
        self._content, self._silence = response.content, silence
        self._unread = bytearray()
        self._arrived = asyncio.Event()
        self._heard = time.monotonic()
        self._splice: Splice | None = None
        """This is set while the reader waits, and has had all that came."""
        self._is_between_chunks = False
        connection = response.connection
        if connection and connection.transport:
            transport = connection.transport
            self._parser = cast(asyncio.Protocol, transport.get_protocol())
            transport.set_protocol(self)
            connection.add_callback(lambda: transport.set_protocol(self._parser))
        self._collect()

    async def read(self, splice: Splice | None = None) -> bytes:
        """Return b"" at the end. Raises aiohttp's errors, and `TimeoutError` after the silence."""
        self._collect()
        self._heard = time.monotonic()
        while not (self._unread or self._content.is_eof()):
            error, left = self._content.exception(), self._heard + self._silence - time.monotonic()
            if error or left <= 0:
                raise error or TimeoutError
            self._arrived.clear()
            timer = asyncio.get_running_loop().call_later(left, self._arrived.set)
            self._splice = splice
            try:
                await self._arrived.wait()
            finally:
                self._splice = None
                timer.cancel()
        chunk = bytes(self._unread)
        self._unread.clear()
        return chunk

    def data_received(self, data: bytes) -> None:
        self._heard = time.monotonic()
        if self._splice and self._is_between_chunks:
            client, accepts = self._splice
            size, _, rest = data.partition(b"\r\n")
            is_one_chunk = size.lower() == b"%x" % (len(rest) - 2) and rest[-2:] == b"\r\n"
            # A client that is slow or gone is left to the server, which then makes us wait.
            is_ready = not (client.get_write_buffer_size() or client.is_closing())
            if is_one_chunk and is_ready and accepts(rest[:-2]):
                client.write(data)
                return
        self._splice = None
        self._parser.data_received(data)
        self._collect()
        # The last two bytes were no part of the body, so they ended a chunk.
        ends_chunk = data.endswith(b"\n\n\r\n") and self._unread.endswith(b"\n\n")
        self._is_between_chunks = ends_chunk and len(self._unread) < _READ_AHEAD
        self._arrived.set()

    def connection_lost(self, exc: Exception | None) -> None:
        self._parser.connection_lost(exc)
        if not (self._content.is_eof() or self._content.exception()):
            self._content.set_exception(aiohttp.ServerDisconnectedError())
        self._arrived.set()

    def resume_writing(self) -> None:
        self._parser.resume_writing()  # A provider may answer before it has read the request.

    def pause_writing(self) -> None:
        self._parser.pause_writing()

    def _collect(self) -> None:
        """What is left with aiohttp makes it stop reading from the provider."""
        while len(self._unread) < _READ_AHEAD and not self._content.exception():
            chunk = self._content.read_nowait()
            if not chunk:
                return
            self._unread += chunk
