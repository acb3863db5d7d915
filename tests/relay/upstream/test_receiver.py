"""Chunks go straight from the provider's connection to the client's, and nothing else does."""

import asyncio
import random
import socket
import ssl
from contextlib import asynccontextmanager

import pytest
import uvloop

from briefgate.config.settings import Upstream
from briefgate.core.errors import Refusal
from briefgate.relay.upstream import relay as relay_module
from briefgate.relay.upstream.base import Outbound
from briefgate.wire.providers import OPENAI

HEAD = b"HTTP/1.1 200 OK\r\nTransfer-Encoding: chunked\r\n\r\n"
END = b"0\r\n\r\n"


def chunk(data):
    return b"%x\r\n%s\r\n" % (len(data), data)


def unchunked(stream):
    body = b""
    while stream:
        size, _, stream = stream.partition(b"\r\n")
        body, stream = body + stream[: int(size, 16)], stream[int(size, 16) + 2 :]
    return body


class Line:
    """A provider that sends what it is told to, and a client that gets all that we read."""

    def __init__(self, relay, upstream, ends, client, far_end):
        self.relay, self.upstream, self.ends = relay, upstream, ends
        self.client, self.far_end = client, far_end
        self.spliced, self.returned = [], []

    def accepts(self, data):
        is_plain = data.islower()
        if is_plain:
            self.spliced.append(data)
        return is_plain

    async def ask(self, silence=30):
        request = Outbound("GET", "/v1/x", "", [], b"", OPENAI)
        reply = await self.relay.send(request, self.upstream, silence)
        self.provider = self.ends.get_nowait()

        async def read():
            try:
                while data := await reply.read((self.client, self.accepts)):
                    self.returned.append(data)
                    if not self.client.is_closing():
                        self.client.write(chunk(data))
            finally:
                await reply.close()

        return asyncio.create_task(read())

    async def send(self, *pieces):
        """Each piece arrives by itself."""
        for piece in pieces:
            self.provider.write(piece)
            await asyncio.sleep(0.002)

    async def send_until_spliced(self):
        """Under load pieces may arrive together, and those are not spliced."""
        sent, before = b"", len(self.spliced)
        while len(self.spliced) == before:
            await self.send(chunk(b"a\n\n"))
            sent += b"a\n\n"
        return sent

    async def received(self):
        self.client.close()
        return unchunked(await self.far_end.read())


@pytest.fixture(params=["asyncio", "uvloop", "asyncio with TLS", "uvloop with TLS"])
def on_line(request, certificate, monkeypatch):
    """Runs a test's coroutine function with a `Line`."""
    serving, scheme = None, "http"
    if "TLS" in request.param:
        serving, scheme = ssl.create_default_context(ssl.Purpose.CLIENT_AUTH), "https"
        serving.load_cert_chain(certificate, certificate.with_suffix(".key"))
        trusting = ssl.create_default_context(cafile=certificate)
        monkeypatch.setattr(relay_module, "tls_context", lambda: trusting)

    @asynccontextmanager
    async def line():
        ends, writers, relay = asyncio.Queue(), [], relay_module.Relay()

        async def serve(reader, writer):
            writers.append(writer)
            while await reader.read(65536):
                writer.write(HEAD)
                ends.put_nowait(writer)

        near, far = socket.socketpair()
        client, _ = await asyncio.get_running_loop().create_connection(asyncio.Protocol, sock=near)
        far_end, far_writer = await asyncio.open_connection(sock=far)
        server = await asyncio.start_server(serve, "127.0.0.1", 0, ssl=serving)
        upstream = Upstream(f"{scheme}://127.0.0.1:{server.sockets[0].getsockname()[1]}/v1")
        try:
            async with asyncio.timeout(30):
                yield Line(relay, upstream, ends, client, far_end)
        finally:
            await relay.close()
            for each in (client, far_writer, *writers, server):
                each.close()
            await asyncio.sleep(0.01)

    async def run(test):
        async with line() as opened:
            await test(opened)

    loop = uvloop if "uvloop" in request.param else asyncio
    return lambda test: loop.run(run(test))


def test_only_what_is_accepted_is_spliced_and_the_connection_is_used_again(on_line):
    async def test(line):
        sent, providers = b"", set()
        for _ in range(2):
            reading = await line.ask()
            providers.add(line.provider)
            sent += await line.send_until_spliced()
            await line.send(chunk(b"B\n\n"), END)
            sent += b"B\n\n"
            await reading
        assert b"B\n\n" not in line.spliced and len(providers) == 1
        assert await line.received() == sent

    on_line(test)


def test_a_body_arrives_whole_however_it_is_cut_and_whatever_it_imitates(on_line):
    pieces = [b"a\n\n", b"B\n\n", b"a\n\n\r\n", chunk(b"x\n\n"), b"a" * 24 + b"\n\n", b"\r\n", END]
    draw = random.Random(1)

    async def test(line):
        reading, sent = await line.ask(), await line.send_until_spliced()
        for _ in range(60):
            parts = draw.choices(pieces, k=draw.choice([1, 1, 3]))
            sent += b"".join(parts)
            size = draw.choice([b"%x", b"%X", b"%04x", b"%x;a=b"]) % len(b"".join(parts))
            cut = [size + b"\r\n", *parts, b"\r\n"]
            while len(cut) > 1 and draw.random() < 0.8:
                at = draw.randrange(len(cut) - 1)
                cut[at : at + 2] = [cut[at] + cut[at + 1]]
            await line.send(*cut)
        await line.send(END)
        await reading
        assert await line.received() == sent

    on_line(test)


def test_text_inside_a_chunk_is_not_taken_for_a_chunk(on_line):
    async def test(line):
        reading, sent = await line.ask(), await line.send_until_spliced()
        first, second = b"a\n\n\r\n", chunk(b"x\n\n")
        await line.send(b"%x\r\n%s" % (len(first + second), first), second, b"\r\n", END)
        await reading
        assert await line.received() == sent + first + second

    on_line(test)


@pytest.mark.parametrize("trouble", ["slow", "gone"])
def test_nothing_is_spliced_to_a_client_that_cannot_take_it(on_line, trouble):
    async def test(line):
        reading = await line.ask()
        await line.send_until_spliced()
        if trouble == "slow":
            line.client.write(chunk(b"-" * (4 << 20)))
        else:
            line.client.abort()
        await line.send(chunk(b"late\n\n"), END)
        await reading
        assert b"late\n\n" not in line.spliced and line.returned[-1].endswith(b"late\n\n")
        line.client.abort()

    on_line(test)


def test_a_break_or_a_silence_is_reported_after_what_came(on_line):
    async def test(line):
        reading, sent = await line.ask(), await line.send_until_spliced()
        line.provider.close()
        with pytest.raises(Refusal, match="broke off"):
            await reading
        reading = await line.ask(silence=0.5)
        with pytest.raises(Refusal, match=r"silent for 0\.5 seconds"):
            await reading
        assert await line.received() == sent

    on_line(test)
