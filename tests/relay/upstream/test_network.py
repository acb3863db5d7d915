"""Company networks: a private certificate authority, and proxies."""

import asyncio
import os
import socket
import ssl

import pytest

from briefgate.config.settings import Upstream
from briefgate.core.errors import Refusal
from briefgate.relay.upstream import network
from briefgate.relay.upstream.base import Outbound
from briefgate.relay.upstream.relay import Relay
from briefgate.wire.providers import OPENAI
from tests.relay.upstream.conftest import HOST


@pytest.fixture(autouse=True)
def plain_environment(monkeypatch):
    for name in os.environ:
        if name.lower().endswith("_proxy") or "_CA_" in name or name == "SSL_CERT_FILE":
            monkeypatch.delenv(name)
    yield
    for cached in (network.tls_context, network.authority_bundle, network._authority_files):
        cached.cache_clear()


async def provider(reader, writer):
    await reader.readuntil(b"\r\n\r\n")
    writer.write(b"HTTP/1.1 200 OK\r\nContent-Length: 2\r\nConnection: close\r\n\r\nHi")
    writer.close()


async def http_handshake(reader, writer):
    assert (await reader.readuntil(b"\r\n\r\n")).startswith(f"CONNECT {HOST}:".encode())
    writer.write(b"HTTP/1.1 200 OK\r\n\r\n")


async def socks_handshake(reader, writer):
    await reader.readexactly((await reader.readexactly(2))[1])
    writer.write(b"\5\0")
    assert (await reader.readexactly(7 + len(HOST)))[5:-2] == HOST.encode()
    writer.write(b"\5\0\0\1" + bytes(6))


async def pipe(reader, writer):
    while data := await reader.read(65536):
        writer.write(data)
    writer.close()


def fetch(certificate, monkeypatch, scheme="", handshake=None):
    """From a provider with that certificate: directly, or through a proxy in ALL_PROXY."""
    context = ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)
    context.load_cert_chain(certificate, certificate.with_suffix(".key"))

    async def run():
        server = await asyncio.start_server(provider, "127.0.0.1", 0, ssl=context)
        port = server.sockets[0].getsockname()[1]

        tunnels = []

        async def tunnel(reader, writer):
            tunnels.append(asyncio.current_task())
            await handshake(reader, writer)
            far_reader, far_writer = await asyncio.open_connection("127.0.0.1", port)
            await asyncio.gather(pipe(reader, far_writer), pipe(far_reader, writer))

        proxy, relay = await asyncio.start_server(tunnel, "127.0.0.1", 0), Relay()
        monkeypatch.setenv("ALL_PROXY", f"{scheme}127.0.0.1:{proxy.sockets[0].getsockname()[1]}")
        upstream = Upstream(f"https://{HOST if handshake else '127.0.0.1'}:{port}/v1")
        async with server, proxy:
            try:
                reply = await relay.send(
                    Outbound("GET", "/v1/x", "", [], b"", OPENAI), upstream, 30
                )
                body = await reply.read_all()
                await reply.close()
                return body
            finally:
                await relay.close()
                # The tunnel closes its own ends once ours have closed.
                await asyncio.gather(*tunnels)

    return asyncio.run(run())


@pytest.mark.parametrize("name", ["NODE_EXTRA_CA_CERTS", "REQUESTS_CA_BUNDLE", "SSL_CERT_FILE"])
def test_an_authority_that_the_environment_names_is_trusted(certificate, monkeypatch, name):
    monkeypatch.setenv("CURL_CA_BUNDLE", str(certificate.with_name("gone.pem")))
    monkeypatch.setenv(name, str(certificate))
    assert fetch(certificate, monkeypatch) == b"Hi"
    bundle = ssl.create_default_context(cafile=network.authority_bundle())
    assert "Company" in str(bundle.get_ca_certs())


def test_an_unknown_authority_is_refused_with_a_remedy(certificate, monkeypatch):
    with pytest.raises(Refusal, match=r"not trusted.*NODE_EXTRA_CA_CERTS"):
        fetch(certificate, monkeypatch)


@pytest.mark.parametrize(
    ("scheme", "handshake"), [("", http_handshake), ("socks5h://", socks_handshake)]
)
def test_all_proxy_is_used(certificate, monkeypatch, scheme, handshake):
    monkeypatch.setenv("NODE_EXTRA_CA_CERTS", str(certificate))
    assert fetch(certificate, monkeypatch, scheme, handshake) == b"Hi"


@pytest.mark.parametrize("scheme", ["http", "socks5h"])
def test_a_proxy_that_is_down_is_named_without_its_password(monkeypatch, scheme):
    async def run():
        relay, request = Relay(), Outbound("GET", "/v1/x", "", [], b"", OPENAI)
        try:
            await relay.send(request, Upstream(f"https://{HOST}/v1"), 30)
        finally:
            await relay.close()

    with socket.socket() as deaf:
        deaf.bind(("127.0.0.1", 0))
        monkeypatch.setenv("all_proxy", f"{scheme}://me:secret@127.0.0.1:{deaf.getsockname()[1]}")
        with pytest.raises(Refusal, match="proxy") as caught:
            asyncio.run(run())
    assert "secret" not in str(caught.value)


@pytest.mark.parametrize(
    ("variables", "url", "proxy"),
    [
        ({"ALL_PROXY": "http://a:1", "HTTPS_PROXY": "b:2"}, "https://x.test", "http://b:2"),
        (
            {"HTTPS_PROXY": "http://a:1", "https_proxy": "http://b:2"},
            "https://x.test",
            "http://b:2",
        ),
        ({"ALL_PROXY": "socks5://a"}, "http://x.test", "socks5://a:1080"),
        ({"HTTP_PROXY": "http://a:1"}, "https://x.test", None),
        ({"ALL_PROXY": "a:1"}, "http://localhost:8080", None),
        ({"ALL_PROXY": "a:1", "NO_PROXY": "*"}, "https://x.test", None),
        ({"ALL_PROXY": "a:1", "NO_PROXY": "b.test .X.test"}, "https://api.x.test", None),
        ({"ALL_PROXY": "a:1", "NO_PROXY": "x.test"}, "https://notx.test", "http://a:1"),
        ({"ALL_PROXY": "a:1", "no_proxy": "192.0.2.0/24"}, "http://192.0.2.7:8000", None),
    ],
)
def test_proxy_variables_are_read_as_curl_reads_them(monkeypatch, variables, url, proxy):
    for name, value in variables.items():
        monkeypatch.setenv(name, value)
    assert str(network.proxy_for(url)) == str(proxy)


def test_a_wrong_proxy_is_refused_and_not_bypassed(monkeypatch):
    monkeypatch.setenv("ALL_PROXY", "ftp://a:1")
    with pytest.raises(Refusal, match="ALL_PROXY is wrong"):
        network.proxy_for("https://x.test")
