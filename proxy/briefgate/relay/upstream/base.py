"""What every way of reaching a model has in common."""

import asyncio
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any

from briefgate.wire import Dialect
from briefgate.wire.codec import Json, as_dict, try_loads
from briefgate.wire.providers import Provider

Headers = list[tuple[bytes, bytes]]
Splice = tuple[asyncio.WriteTransport, Callable[[bytes], bool]]
"""The client's connection, within a chunked reply, and a test of what it may get as it comes."""


@dataclass(slots=True)
class Outbound:
    """One request to a provider."""

    method: str
    path: str
    """The path has none of our prefixes, and is still percent-encoded: `/v1/messages`."""
    query: str
    headers: Headers
    """These are the client's headers in lower case, less our own and those of the connection."""
    body: bytes
    """The body is not compressed if `model` is one that we serve ourselves."""
    provider: Provider
    dialect: Dialect | None = None
    model: str = ""
    stream: bool = False
    preface: str = ""
    """This turn added this text, which the echo model repeats."""
    own_login: bool = False
    """The client's credentials go upstream even if we hold others."""
    decode: bool = True
    """We read the reply, so it must come back decompressed."""


class Reply:
    """A provider's answer. This one is already whole, and its subclasses stream. Failing to get or
    finish one raises `Refusal` (502 or 504)."""

    def __init__(self, status: int, body: bytes, content_type: str = "application/json") -> None:
        self.status = status
        self.headers: Headers = [(b"content-type", content_type.encode())]
        self.deployment: Mapping[str, Any] = {}
        """This merges the `model_name`, `litellm_params` and `model_info` of the entry of
        `model_list` that answered. It is empty if none did."""
        self._body = body

    async def read(self, splice: Splice | None = None) -> bytes:
        """Return the next bytes of the body as soon as there are any, or b"" at its end.

        Chunks that come while it waits may go through `splice`. Those are not returned.
        """
        body, self._body = self._body, b""
        return body

    async def read_all(self) -> bytes:
        chunks = []
        while chunk := await self.read():
            chunks.append(chunk)
        return b"".join(chunks)

    async def read_object(self) -> Json:
        """Read the JSON object, which is empty if the provider refused, and close the reply."""
        try:
            return as_dict(try_loads(await self.read_all())) if self.status == 200 else {}
        finally:
            await self.close()

    async def close(self) -> None:
        """Release the reply, and cancel the request if it is unfinished. Always call this."""


def header(headers: Headers, name: bytes) -> bytes:
    return next((value for key, value in headers if key.lower() == name), b"")
