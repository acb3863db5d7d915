"""The tap leans on how aiohttp feeds a body, so a new aiohttp may turn it off. This would tell."""

import asyncio

import aiohttp

from briefgate.upstream.tap import read_past


def test_chunks_go_to_the_tap_until_it_declines_one():
    async def run():
        listening, taken = asyncio.Event(), []

        async def serve(reader, writer):
            await reader.readuntil(b"\r\n\r\n")
            writer.write(b"HTTP/1.1 200 OK\r\nTransfer-Encoding: chunked\r\n\r\n1\r\na\r\n")
            await listening.wait()
            writer.write(b"".join(b"1\r\n%c\r\n" % byte for byte in b"bcXd") + b"0\r\n\r\n")
            writer.close()

        def tap(chunk):
            if chunk.islower():
                taken.append(chunk)
            return chunk.islower()

        server = await asyncio.start_server(serve, "127.0.0.1", 0)
        url = f"http://127.0.0.1:{server.sockets[0].getsockname()[1]}"
        async with server, aiohttp.ClientSession() as session, session.get(url) as response:
            read = [await read_past(response.content, tap)]
            listening.set()
            while chunk := await read_past(response.content, tap):
                read.append(chunk)
        return taken, read

    assert asyncio.run(run()) == ([b"b", b"c"], [b"a", b"Xd"])
