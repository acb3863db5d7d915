"""Read a request's body within a limit, whether it is declared, chunked or compressed."""

import sys
import zlib
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any

from starlette.requests import ClientDisconnect
from starlette.types import Receive

from briefgate.core.errors import Refusal

if sys.version_info >= (3, 14):
    from compression import zstd
else:
    from backports import zstd

_DECODERS: dict[str, Callable[[], Any]] = {
    "gzip": lambda: zlib.decompressobj(31),
    "x-gzip": lambda: zlib.decompressobj(31),
    "deflate": zlib.decompressobj,
    "zstd": zstd.ZstdDecompressor,
}
_STEP = 1 << 20


@dataclass(slots=True)
class Body:
    sent: bytes
    """As it came."""
    content: bytes
    """Decompressed, if we know its encoding."""
    readable: bool = True

    def take(self) -> bytes:
        """`sent`, the first time. Both forms are let go of, as a reply may stream for minutes."""
        sent, self.sent, self.content = self.sent, b"", b""
        return sent


async def read_body(receive: Receive, headers: Mapping[str, str], limit: int) -> Body:
    declared = headers.get("content-length", "")
    if declared.isdecimal() and int(declared) > limit:
        raise _too_large(limit)
    chunks, size, more = [], 0, True
    while more:
        message = await receive()
        if message["type"] == "http.disconnect":
            raise ClientDisconnect
        chunks.append(message.get("body", b""))
        size, more = size + len(chunks[-1]), message.get("more_body", False)
        if size > limit:
            raise _too_large(limit)
    sent = b"".join(chunks)
    encoding = headers.get("content-encoding", "identity").strip().lower()
    if not sent or encoding not in _DECODERS:
        return Body(sent, sent, readable=encoding == "identity")
    try:
        return Body(sent, _inflate(sent, _DECODERS[encoding], limit))
    except (zlib.error, zstd.ZstdError, EOFError) as error:
        raise Refusal(400, f"The request body is not valid {encoding}: {error}") from None


def _inflate(data: bytes, new_decoder: Callable[[], Any], limit: int) -> bytes:
    parts, size = [], 0
    while data:  # a body may hold several members or frames
        decoder = new_decoder()
        while not decoder.eof:
            parts.append(decoder.decompress(data, _STEP))
            data = getattr(decoder, "unconsumed_tail", b"")
            size += len(parts[-1])
            if size > limit:
                raise _too_large(limit)
            if not (parts[-1] or data or decoder.eof):
                raise EOFError("it ends too early")
        data = decoder.unused_data
    return b"".join(parts)


def _too_large(limit: int) -> Refusal:
    return Refusal(
        413,
        f"The request body is over briefgate's limit of {limit / (1 << 20):g} MB. "
        "For model requests, the setting is limits.max_body_mb.",
    )
