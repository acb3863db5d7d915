"""The byte relay: a request goes to the provider as it came, and its reply comes back the same."""

from functools import partial
from urllib.parse import parse_qsl, urlencode, urlsplit
from urllib.request import getproxies, proxy_bypass

import aiohttp
from yarl import URL

from briefgate.config.loader import is_loopback
from briefgate.config.settings import Upstream
from briefgate.core.errors import Refusal
from briefgate.upstream.base import Headers, Outbound, Reply

CREDENTIALS = (b"authorization", b"x-api-key", b"api-key")
# These choose who pays, so they belong with the credentials.
_ACCOUNT = (b"openai-organization", b"openai-project", b"chatgpt-account-id", b"cookie")
CONNECTION_HEADERS = frozenset(
    b"connection keep-alive proxy-authenticate proxy-authorization proxy-connection te trailer "
    b"transfer-encoding upgrade".split()
)
_DECODED = (b"gzip", b"deflate", b"br", b"zstd")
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
        failure = _Failure(url, silence)
        request = partial(
            self._session.request,
            outbound.method,
            url,
            headers=[(name.decode(), _text(value)) for name, value in _headers(outbound, upstream)],
            allow_redirects=False,
            auto_decompress=outbound.decode,
            proxy=self._proxy(upstream.base_url),
            timeout=aiohttp.ClientTimeout(sock_connect=_CONNECT_SECONDS, sock_read=silence),
        )
        body = _Body(outbound.body) if outbound.body else None
        with failure:
            try:
                response = await request(data=body)
            except (
                aiohttp.ClientOSError,
                aiohttp.ServerDisconnectedError,
                ConnectionResetError,
            ) as error:
                # A pooled connection was dead. Only a body that never left cannot be billed twice.
                if not body or body.consumed or isinstance(error, aiohttp.ClientConnectorError):
                    raise
                response = await request(data=_Body(outbound.body))
        return _Reply(response, failure, decoded=outbound.decode)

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


class _Failure:
    """Turns aiohttp's errors into ones that say what the provider did."""

    def __init__(self, url: URL, silence: float) -> None:
        self._provider = f"The provider at {url.origin()}"
        self._silence = silence

    def __enter__(self) -> None:
        pass

    def __exit__(self, kind: object, error: BaseException | None, traceback: object) -> None:
        if isinstance(error, aiohttp.ConnectionTimeoutError | aiohttp.ClientConnectorError):
            cause = getattr(error, "os_error", None) or "it did not accept a connection in time"
            raise Refusal(502, f"{self._provider} could not be reached: {cause}") from None
        if isinstance(error, TimeoutError):
            raise Refusal(
                504,
                f"{self._provider} was silent for {self._silence:g} seconds "
                "(limits.upstream_silence_seconds).",
            ) from None
        if isinstance(error, aiohttp.ClientError | aiohttp.http.HttpProcessingError):
            cause = type(error).__name__
            raise Refusal(502, f"{self._provider} broke off the connection ({cause}).") from None


class _Reply:
    def __init__(
        self, response: aiohttp.ClientResponse, failure: _Failure, *, decoded: bool
    ) -> None:
        self._response, self._failure = response, failure
        self.status = response.status
        self.headers = end_to_end([(name.lower(), value) for name, value in response.raw_headers])
        if decoded and response.headers.get("content-encoding", "").lower().encode() in _DECODED:
            gone = (b"content-encoding", b"content-length")
            self.headers = [(name, value) for name, value in self.headers if name not in gone]

    async def read(self) -> bytes:
        with self._failure:
            return await self._response.content.readany()

    async def close(self) -> None:
        # A finished reply has already given its connection back to the pool.
        self._response.close()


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
