"""Chunks that are pushed from outside a task keep their order when the client is slow."""

import asyncio

from briefgate.core.trace import Trace
from briefgate.server.client import AsgiClient


def test_nothing_overtakes_a_pushed_chunk():
    async def run():
        received, reading = [], asyncio.Event()

        async def send(message):
            if message["body"] == b"slow":
                await reading.wait()
            received.append(message["body"])

        client = AsgiClient(send, Trace(), can_push=True)
        client.push(b"quick")
        assert received == [b"quick"] and client.can_push
        client.push(b"slow")
        assert not client.can_push
        later = asyncio.gather(client.write(b"next"), client.end(b"last"))
        await asyncio.sleep(0.01)
        assert received == [b"quick"]
        reading.set()
        await later
        assert received == [b"quick", b"slow", b"next", b"last"] and client.can_push

    asyncio.run(run())
