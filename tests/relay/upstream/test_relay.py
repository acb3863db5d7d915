"""The byte relay by itself, for what depends on when we read."""

import asyncio
import gzip
import zlib
from contextlib import asynccontextmanager

import brotli
import pytest

from briefgate.config.settings import Upstream
from briefgate.core.compression import zstd
from briefgate.core.errors import Refusal
from briefgate.relay.upstream.base import Outbound
from briefgate.relay.upstream.relay import Relay
from briefgate.wire.providers import OPENAI

HEAD = b"HTTP/1.1 200 OK\r\nTransfer-Encoding: chunked\r\n"
COMPRESSORS = [
    ("gzip", lambda data: gzip.compress(data[:9]) + gzip.compress(data[9:])),
    ("deflate", zlib.compress),
    ("deflate", lambda data: zlib.compress(data, wbits=-15)),
    ("zstd", lambda data: zstd.compress(data[:9]) + zstd.compress(data[9:])),
    ("br", lambda data: brotli.compress(data, quality=1)),
]


@asynccontextmanager
async def reply_of(first, later=b""):
    """From a provider that sends `later` and hangs up while we are busy with something else."""
    begun, relay = asyncio.Event(), Relay()

    async def serve(reader, writer):
        await reader.readuntil(b"\r\n\r\n")
        writer.write(first)
        if later:
            await begun.wait()
            writer.write(later)
        writer.close()

    async with await asyncio.start_server(serve, "127.0.0.1", 0) as server:
        upstream = Upstream(f"http://127.0.0.1:{server.sockets[0].getsockname()[1]}/v1")
        reply = await relay.send(Outbound("GET", "/v1/x", "", [], b"", OPENAI), upstream, 30)
        begun.set()
        await asyncio.sleep(0.1)  # as while a note is saved
        try:
            yield reply
        finally:
            await reply.close()
            await relay.close()


def compressed(encoding, body):
    return HEAD + b"Content-Encoding: %s\r\n\r\n%x\r\n%s\r\n0\r\n\r\n" % (
        encoding.encode(),
        len(body),
        body,
    )


@pytest.mark.parametrize(
    "pieces", [(HEAD + b"\r\n", b"a\r\nOverloaded\r\n"), (HEAD + b"\r\na\r\nOverloaded\r\n",)]
)
def test_what_came_before_a_break_is_read_first(pieces):
    async def run():
        async with reply_of(*pieces) as reply:
            assert await reply.read() == b"Overloaded"
            with pytest.raises(Refusal, match="broke off"):
                await reply.read()

    asyncio.run(run())


@pytest.mark.parametrize(("encoding", "compress"), COMPRESSORS)
def test_a_compressed_reply_is_read_whole_in_small_steps_or_fails(encoding, compress):
    text = b"".join(b"data: word %d\n\n" % (n % 50) for n in range(200_000))

    async def run():
        async with reply_of(compressed(encoding, compress(text))) as reply:
            pieces = []
            while piece := await reply.read():
                pieces.append(piece)
        assert b"".join(pieces) == text
        assert max(map(len, pieces)) < len(text) / 10
        async with reply_of(compressed(encoding, compress(text)[:-9])) as reply:
            with pytest.raises(Refusal, match="damaged"):
                await reply.read_all()

    asyncio.run(run())
