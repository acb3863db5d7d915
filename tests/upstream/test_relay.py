"""The byte relay by itself, for what depends on when we read."""

import asyncio

import pytest

from briefgate.config.settings import Upstream
from briefgate.core.errors import Refusal
from briefgate.upstream.base import Outbound
from briefgate.upstream.relay import Relay


@pytest.mark.parametrize("tap", [None, lambda chunk: False], ids=["plain", "tapped"])
def test_what_came_before_a_break_is_read_first(tap):
    async def run():
        begun, relay = asyncio.Event(), Relay()

        async def serve(reader, writer):
            await reader.readuntil(b"\r\n\r\n")
            writer.write(b"HTTP/1.1 200 OK\r\nTransfer-Encoding: chunked\r\n\r\n")
            await begun.wait()
            writer.write(b"a\r\nOverloaded\r\n")
            writer.close()

        async with await asyncio.start_server(serve, "127.0.0.1", 0) as server:
            upstream = Upstream(f"http://127.0.0.1:{server.sockets[0].getsockname()[1]}/v1")
            reply = await relay.send(Outbound("GET", "/v1/x", "", [], b"", "openai"), upstream, 30)
            begun.set()
            await asyncio.sleep(0.2)  # as while a note is saved
            assert await reply.read(tap) == b"Overloaded"
            with pytest.raises(Refusal, match="broke off"):
                await reply.read(tap)
            await reply.close()
            await relay.close()

    asyncio.run(run())
