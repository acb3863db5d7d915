"""The byte relay: a request goes to the provider as it came, and its reply comes back the same."""

import asyncio
from collections.abc import Iterator
from functools import partial
from typing import Any
from urllib.parse import parse_qsl, urlencode

import aiohttp
from yarl import URL

from briefgate.config.settings import Upstream
from briefgate.core import compression
from briefgate.core.errors import Refusal
from briefgate.relay.upstream.base import Headers, Outbound, Reply, Splice
from briefgate.relay.upstream.network import proxy_for, tls_context
from briefgate.relay.upstream.receiver import Receiver
from briefgate.wire.providers import ACCOUNT_HEADERS, CREDENTIAL_HEADERS

_CREDENTIALS = {name.encode() for name in CREDENTIAL_HEADERS}
_LOGIN = _CREDENTIALS | {name.encode() for name in ACCOUNT_HEADERS}
CONNECTION_HEADERS = frozenset(
    b"connection keep-alive proxy-authenticate proxy-authorization proxy-connection te trailer "
    b"transfer-encoding upgrade".split()
)
_DROPPED = (aiohttp.ClientOSError, aiohttp.ServerDisconnectedError, ConnectionResetError)
_FAILURES = (aiohttp.ClientError, aiohttp.http.HttpProcessingError, TimeoutError)
_CONNECT_SECONDS = 15
# A POST on a connection that the provider has just dropped cannot be retried, since it may have
# been received. Providers and their balancers allow five idle seconds at the least.
_IDLE_SECONDS = 4
_Route = tuple[aiohttp.ClientSession, URL | None]


class Relay:
    def __init__(self) -> None:
        self._routes: dict[str, _Route] = {}
        """Each base URL has its own connections, and perhaps an HTTP proxy."""

    async def send(self, outbound: Outbound, upstream: Upstream, silence: float) -> Reply:
        """`silence` is how long the provider may say nothing, before or after its headers."""
        session, proxy = await self._route(upstream.base_url)
        url, headers = _url(outbound, upstream), _headers(outbound, upstream)
        request = partial(
            session.request,
            outbound.method,
            url,
            headers=[(name.decode(), value.decode(errors="replace")) for name, value in headers],
            allow_redirects=False,
            proxy=proxy,
            timeout=aiohttp.ClientTimeout(sock_connect=_CONNECT_SECONDS),
        )
        body = _Upload(outbound.body) if outbound.body else None
        try:
            async with asyncio.timeout(silence):
                try:
                    response = await request(data=body)
                except _DROPPED as error:
                    # A pooled connection was dead. A body that never left cannot be billed twice.
                    if not body or body.consumed or isinstance(error, aiohttp.ClientConnectorError):
                        raise
                    response = await request(data=_Upload(outbound.body))
        except _FAILURES as error:
            raise _refusal(error, url, silence) from None
        except _socks_failures() as error:
            cause = f"through the SOCKS proxy: {error}"
            raise Refusal(502, f"The provider at {url.origin()} was not reached {cause}") from None
        return _RelayedReply(response, silence, decoded=outbound.decode)

    async def close(self) -> None:
        for session, _ in self._routes.values():
            await session.close()

    async def _route(self, base_url: str) -> _Route:
        """Choose the proxy ourselves, since aiohttp's `trust_env` would also apply ~/.netrc."""
        if base_url not in self._routes:
            proxy = await asyncio.to_thread(proxy_for, base_url)
            options: dict[str, Any] = {"limit": 0, "keepalive_timeout": _IDLE_SECONDS}
            if base_url.startswith("https:") or (proxy and proxy.scheme == "https"):
                options["ssl"] = await asyncio.to_thread(tls_context)
            if base_url not in self._routes:  # another request may have been quicker
                self._routes[base_url] = _new_route(proxy, options)
        return self._routes[base_url]


def _new_route(proxy: URL | None, options: dict[str, Any]) -> _Route:
    connector: aiohttp.TCPConnector
    if proxy and proxy.scheme.startswith("socks"):
        from aiohttp_socks import ProxyConnector

        # socks5h and socks4a leave it to the proxy to look up the host.
        version, resolves = proxy.scheme[:6], len(proxy.scheme) > 6
        address = str(proxy.with_scheme(version))
        connector, proxy = ProxyConnector.from_url(address, rdns=resolves, **options), None
    else:
        connector = aiohttp.TCPConnector(**options)
    session = aiohttp.ClientSession(
        connector=connector,
        cookie_jar=aiohttp.DummyCookieJar(),
        skip_auto_headers=("User-Agent", "Accept", "Accept-Encoding", "Content-Type"),
        auto_decompress=False,  # aiohttp loses the end of a reply that it paused to inflate
        max_line_size=65536,
        max_field_size=65536,
    )
    return session, proxy


def _socks_failures() -> tuple[type[Exception], ...]:
    import aiohttp_socks as socks

    return socks.ProxyError, socks.ProxyConnectionError, socks.ProxyTimeoutError, EOFError


class _Upload(aiohttp.Payload):
    """Bytes that are let go of once they are sent, though the reply may stream for minutes."""

    def __init__(self, body: bytes) -> None:
        super().__init__(None)
        self.unsent, self.length = body, len(body)

    @property
    def size(self) -> int:
        return self.length

    @property
    def consumed(self) -> bool:
        return not self.unsent

    async def write(self, writer: aiohttp.abc.AbstractStreamWriter) -> None:
        if writer.transport is None or writer.transport.is_closing():
            raise ConnectionResetError("the connection was closed while idle")
        body, self.unsent = self.unsent, b""
        await writer.write(body)

    def decode(self, encoding: str = "utf-8", errors: str = "strict") -> str:
        return self.unsent.decode(encoding, errors)


class _RelayedReply(Reply):
    def __init__(self, response: aiohttp.ClientResponse, silence: float, *, decoded: bool) -> None:
        super().__init__(response.status, b"")
        self.headers = end_to_end([(name.lower(), value) for name, value in response.raw_headers])
        self._inflater: compression.Inflater | None = None
        self._inflated: Iterator[bytes] = iter(())
        encoding = response.headers.get("content-encoding", "").lower()
        if decoded and encoding in compression.ENCODINGS:
            self._inflater = compression.Inflater(encoding)
            gone = (b"content-encoding", b"content-length")
            self.headers = [(name, value) for name, value in self.headers if name not in gone]
        self._response, self._silence = response, silence
        self._receiver = Receiver(response, silence)

    async def read(self, splice: Splice | None = None) -> bytes:
        if self._inflater is None:
            return await self._take(splice)
        try:
            while True:
                for piece in self._inflated:
                    if piece:
                        return piece
                chunk = await self._take()
                if not chunk:
                    self._inflater.finish()
                    return b""
                self._inflated = self._inflater.feed(chunk)
        except compression.ERRORS as error:
            raise Refusal(502, f"The provider's compressed reply is damaged: {error}") from None

    async def close(self) -> None:
        self._response.close()  # a finished reply has already given back its connection

    async def _take(self, splice: Splice | None = None) -> bytes:
        try:
            return await self._receiver.read(splice)
        except (*_FAILURES, OSError) as error:
            raise _refusal(error, self._response.url, self._silence) from None


def _refusal(error: Exception, url: URL, silence: float) -> Refusal:
    provider = f"The provider at {url.origin()}"
    if isinstance(error, aiohttp.ClientConnectorCertificateError):
        remedy = "Name your company's certificate authority in NODE_EXTRA_CA_CERTS."
        return Refusal(502, f"{provider} is not trusted: {error.certificate_error}. {remedy}")
    if isinstance(error, aiohttp.ClientHttpProxyError):
        return Refusal(502, f"{provider} could not be reached: the proxy answered {error.status}.")
    if isinstance(error, aiohttp.ClientProxyConnectionError):
        return Refusal(502, f"{provider} could not be reached, as its proxy could not: {error}")
    if isinstance(error, aiohttp.ConnectionTimeoutError | aiohttp.ClientConnectorError):
        cause = getattr(error, "os_error", None) or "it did not accept a connection in time"
        return Refusal(502, f"{provider} could not be reached: {cause}")
    if isinstance(error, TimeoutError):
        setting = "limits.upstream_silence_seconds"
        return Refusal(504, f"{provider} was silent for {silence:g} seconds ({setting}).")
    return Refusal(502, f"{provider} broke off the connection ({type(error).__name__}).")


def end_to_end(headers: Headers) -> Headers:
    """Drop from lower-case headers those that are about one connection."""
    listed = b",".join(value for name, value in headers if name == b"connection")
    local = CONNECTION_HEADERS | {name.strip() for name in listed.lower().split(b",")}
    return [(name, value) for name, value in headers if name not in local]


def has_login(headers: Headers) -> bool:
    return any(name in _CREDENTIALS for name, _ in headers)


def has_other_secrets(upstream: Upstream) -> bool:
    """Whether something that may be a credential of ours goes along with a client's own login."""
    others = {name.lower().encode() for name in upstream.headers} - _LOGIN
    return bool(others or upstream.query.keys() - {"api-version"} or "@" in upstream.base_url)


def _url(outbound: Outbound, upstream: Upstream) -> URL:
    url = outbound.provider.url(upstream.base_url, outbound.path)
    query = outbound.query
    if upstream.query:
        fields = query.split("&")
        theirs = [each for each in fields if not dict(parse_qsl(each)).keys() & upstream.query]
        query = "&".join(filter(None, [*theirs, urlencode(upstream.query)]))
    if query:
        url += f"?{query}"
    return URL(url, encoded=True)


def _headers(outbound: Outbound, upstream: Upstream) -> Headers:
    ours = {name.lower().encode(): value.encode() for name, value in upstream.headers.items()}
    if upstream.api_key:
        name, scheme = outbound.provider.key_header
        ours.setdefault(name.encode(), f"{scheme}{upstream.api_key}".encode())
    if outbound.own_login:
        ours = {name: value for name, value in ours.items() if name not in _LOGIN}
    replaced = set(ours)
    if replaced & _CREDENTIALS:
        replaced |= _LOGIN
    return [*((n, v) for n, v in outbound.headers if n not in replaced), *ours.items()]
