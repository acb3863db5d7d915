"""The byte relay: a request goes to the provider as it came, and its reply comes back the same."""

import asyncio
import math
import time
from functools import partial
from urllib.parse import parse_qsl, urlencode, urlsplit
from urllib.request import getproxies, proxy_bypass

import aiohttp
from yarl import URL

from briefgate.config.loader import is_loopback
from briefgate.config.settings import Upstream
from briefgate.core.errors import Refusal
from briefgate.upstream.base import Headers, Outbound, Reply, Tap
from briefgate.upstream.tap import read_past

CREDENTIALS = (b"authorization", b"x-api-key", b"api-key")
# These choose who pays, so they belong with the credentials.
_ACCOUNT = (b"openai-organization", b"openai-project", b"chatgpt-account-id", b"cookie")
CONNECTION_HEADERS = frozenset(
    b"connection keep-alive proxy-authenticate proxy-authorization proxy-connection te trailer "
    b"transfer-encoding upgrade".split()
)
_DECODED = (b"gzip", b"deflate", b"br", b"zstd")
_DROPPED = (aiohttp.ClientOSError, aiohttp.ServerDisconnectedError, ConnectionResetError)
_FAILURES = (aiohttp.ClientError, aiohttp.http.HttpProcessingError, TimeoutError)
_CONNECT_SECONDS = 15
# A POST on a connection that the provider has just dropped cannot be retried, since it may have
# been received. Providers and their balancers allow five idle seconds at the least.
_IDLE_SECONDS = 4


class Relay:
    def __init__(self) -> None:
        self._session: aiohttp.ClientSession | None = None
        self._proxies: dict[str, str | None] = {}

    async def send(self, outbound: Outbound, upstream: Upstream, silence: float) -> Reply:
        """`silence` is how long the provider may say nothing, before or after its headers."""
        self._session = self._session or aiohttp.ClientSession(
            connector=aiohttp.TCPConnector(limit=0, keepalive_timeout=_IDLE_SECONDS),
            cookie_jar=aiohttp.DummyCookieJar(),
            skip_auto_headers=("User-Agent", "Accept", "Accept-Encoding", "Content-Type"),
            max_line_size=65536,
            max_field_size=65536,
        )
        url = _url(outbound, upstream)
        request = partial(
            self._session.request,
            outbound.method,
            url,
            headers=[(name.decode(), _text(value)) for name, value in _headers(outbound, upstream)],
            allow_redirects=False,
            auto_decompress=outbound.decode,
            proxy=self._proxy(upstream.base_url),
            timeout=aiohttp.ClientTimeout(sock_connect=_CONNECT_SECONDS),
        )
        body = _Body(outbound.body) if outbound.body else None
        try:
            async with asyncio.timeout(silence):
                try:
                    response = await request(data=body)
                except _DROPPED as error:
                    # A pooled connection was dead. A body that never left cannot be billed twice.
                    if not body or body.consumed or isinstance(error, aiohttp.ClientConnectorError):
                        raise
                    response = await request(data=_Body(outbound.body))
        except _FAILURES as error:
            raise _refusal(error, url, silence) from None
        return _Reply(response, silence, decoded=outbound.decode)

    async def close(self) -> None:
        if self._session:
            await self._session.close()

    def _proxy(self, base_url: str) -> str | None:
        """The usual variables, read once. aiohttp's own support would also apply ~/.netrc."""
        if base_url not in self._proxies:
            parts = urlsplit(base_url)
            direct = is_loopback(parts.hostname or "") or proxy_bypass(parts.hostname or "")
            self._proxies[base_url] = None if direct else getproxies().get(parts.scheme)
        return self._proxies[base_url]


class _Body(aiohttp.Payload):
    """Bytes that are let go of once they are sent, though the reply may stream for minutes."""

    _autoclose = True

    def __init__(self, body: bytes) -> None:
        super().__init__(body)
        self._size = len(body)

    async def write(self, writer: aiohttp.abc.AbstractStreamWriter) -> None:
        body, self._value = self._value, b""
        self._consumed = writer.transport is not None and not writer.transport.is_closing()
        await writer.write(body)

    def decode(self, encoding: str = "utf-8", errors: str = "strict") -> str:
        return str(self._value, encoding, errors)


class _Reply:
    def __init__(self, response: aiohttp.ClientResponse, silence: float, *, decoded: bool) -> None:
        self.status = response.status
        self.headers = end_to_end([(name.lower(), value) for name, value in response.raw_headers])
        if decoded and response.headers.get("content-encoding", "").lower().encode() in _DECODED:
            gone = (b"content-encoding", b"content-length")
            self.headers = [(name, value) for name, value in self.headers if name not in gone]
        self._response, self._silence = response, silence
        self._waiting_since = math.inf
        self._watch()

    async def read(self, tap: Tap | None = None) -> bytes:
        def heard(chunk: bytes) -> bool:
            self._waiting_since = time.monotonic()
            return tap is not None and tap(chunk)

        self._waiting_since, content = time.monotonic(), self._response.content
        try:
            return await (read_past(content, heard) if tap else content.readany())
        # aiohttp raises RuntimeError if the connection closed while we held it back.
        except (*_FAILURES, RuntimeError) as error:
            if arrived := _arrived_before_failure(content):
                return arrived
            raise _refusal(error, self._response.url, self._silence) from None
        finally:
            self._waiting_since = math.inf

    async def close(self) -> None:
        self._timer.cancel()
        self._response.close()  # a finished reply has already given back its connection

    def _watch(self) -> None:
        """One timer for the whole reply. aiohttp's own limit would set one for every chunk."""
        left = self._silence - max(0.0, time.monotonic() - self._waiting_since)
        if left > 0:
            self._timer = asyncio.get_running_loop().call_later(left, self._watch)
        else:
            self._response.content.set_exception(TimeoutError())


def _arrived_before_failure(content: aiohttp.StreamReader) -> bytes:
    """aiohttp reports a failure ahead of the bytes that came first, which may say what it was."""
    if (error := content.exception()) is None:
        return b""
    content.set_exception(None)  # type: ignore[arg-type]
    try:
        return content.read_nowait()
    finally:
        content.set_exception(error)


def _refusal(error: Exception, url: URL, silence: float) -> Refusal:
    provider = f"The provider at {url.origin()}"
    if isinstance(error, aiohttp.ConnectionTimeoutError | aiohttp.ClientConnectorError):
        cause = getattr(error, "os_error", None) or "it did not accept a connection in time"
        return Refusal(502, f"{provider} could not be reached: {cause}")
    if isinstance(error, TimeoutError):
        setting = "limits.upstream_silence_seconds"
        return Refusal(504, f"{provider} was silent for {silence:g} seconds ({setting}).")
    return Refusal(502, f"{provider} broke off the connection ({type(error).__name__}).")


def end_to_end(headers: Headers) -> Headers:
    """Lower-case headers, less those that are about one connection."""
    listed = b",".join(value for name, value in headers if name == b"connection")
    local = CONNECTION_HEADERS | {name.strip() for name in listed.lower().split(b",")}
    return [(name, value) for name, value in headers if name not in local]


def has_other_secrets(upstream: Upstream) -> bool:
    """Whether something that may be a credential of ours goes along with a client's own login."""
    others = {name.lower().encode() for name in upstream.headers} - {*CREDENTIALS, *_ACCOUNT}
    return bool(others or upstream.query.keys() - {"api-version"} or "@" in upstream.base_url)


def _url(outbound: Outbound, upstream: Upstream) -> URL:
    if outbound.path.startswith("/v1/"):
        url = upstream.base_url + outbound.path.removeprefix("/v1")
    else:
        url = upstream.base_url.removesuffix("/v1") + outbound.path
    query = outbound.query
    if upstream.query:
        theirs = [
            each for each in query.split("&") if not dict(parse_qsl(each)).keys() & upstream.query
        ]
        query = "&".join(filter(None, [*theirs, urlencode(upstream.query)]))
    return URL(f"{url}?{query}" if query else url, encoded=True)


def _headers(outbound: Outbound, upstream: Upstream) -> Headers:
    ours = {name.lower().encode(): value.encode() for name, value in upstream.headers.items()}
    if upstream.api_key and outbound.provider == "anthropic":
        ours.setdefault(b"x-api-key", upstream.api_key.encode())
    elif upstream.api_key:
        ours.setdefault(b"authorization", f"Bearer {upstream.api_key}".encode())
    replaced = set(ours)
    if outbound.own_login:
        ours = {name: value for name, value in ours.items() if name not in CREDENTIALS + _ACCOUNT}
        replaced = set(ours)
    elif replaced.intersection(CREDENTIALS):
        replaced.update(CREDENTIALS, _ACCOUNT)
    return [*((n, v) for n, v in outbound.headers if n not in replaced), *ours.items()]


def _text(value: bytes) -> str:
    """aiohttp writes headers as UTF-8, so only those bytes can be passed on exactly."""
    try:
        return value.decode()
    except UnicodeDecodeError:
        return value.decode("latin-1")
