"""The application: the admission of its requests, their routes, and the background jobs."""

import asyncio
import logging
import os
import signal
import threading
from collections.abc import AsyncIterator, Callable, Iterator, Mapping
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, asynccontextmanager, contextmanager, suppress
from functools import partial
from types import FrameType
from typing import Any

from starlette.applications import Starlette
from starlette.concurrency import run_in_threadpool
from starlette.exceptions import HTTPException
from starlette.middleware import Middleware
from starlette.requests import Request
from starlette.responses import JSONResponse, RedirectResponse, Response
from starlette.routing import BaseRoute, Route
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from briefgate.config.loader import Flags, empty_file_warning, wants_spans
from briefgate.core.errors import BriefgateError, ConfigError, Refusal, Unavailable
from briefgate.core.text import one_line
from briefgate.core.trace import Trace
from briefgate.gateway import browsers
from briefgate.gateway.browsers import is_dashboard
from briefgate.relay.client import AsgiClient, read_address, read_headers, target_of
from briefgate.relay.exchange import Exchange
from briefgate.services import Services
from briefgate.store.forgetting import expire
from briefgate.store.usage import DAY, HOUR
from briefgate.web import dashboard
from briefgate.web.api.app import API, error_reply
from briefgate.web.api.handling import Call, json_response
from briefgate.web.dashboard.pages import HOME, error_page
from briefgate.web.dashboard.signin import CALLBACK, SSO, sign_in
from briefgate.web.reload import LoadedSettings, follow_settings, load

PathLike = str | os.PathLike[str]
log = logging.getLogger("briefgate")

# With this many threads, requests that wait for the database cannot starve the others.
_THREADS = 32
_SUMMARY_SECONDS = 300
_OPEN = ("/healthz", "/readyz", SSO, CALLBACK)
_OURS = ("briefgate", "healthz", "readyz", "metrics", "favicon.ico", "")
_LINGER_SECONDS = 10


class Admission:
    """Each request is admitted here, then relayed or routed. This step alone fails closed."""

    def __init__(self, app: ASGIApp, services: Services) -> None:
        self._app, self._services = app, services

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] == "websocket":
            error = {"error": {"message": "briefgate does not relay WebSockets. Use HTTP."}}
            return await JSONResponse(error, 426)(scope, receive, send)
        is_open = scope.get("path") in _OPEN and scope["method"] in ("GET", "HEAD")
        if scope["type"] == "http" and not is_open:
            headers = scope["header_map"] = read_headers(scope)
            receive, send = _lingering(scope, headers, receive, send)
            try:
                scope["caller"] = await self._services.gateway.admit(scope, headers)
            except Refusal as refusal:
                return await self._refuse(Request(scope, receive), send, refusal)
        path = scope.get("path", "").removeprefix(scope.get("root_path", ""))
        if path.lstrip("/").partition("/")[0] in _OURS:
            return await self._app(scope, receive, send)
        return await Exchange(scope, receive, send).run()  # It skips the router and its wrappers.

    async def _refuse(self, request: Request, send: Send, refusal: Refusal) -> None:
        """A browser gets the sign-in form, and any other client an error in its dialect."""
        services, scope = self._services, request.scope
        is_browser = "text/html" in request.headers.get("accept", "")
        if is_browser and request.method == "GET" and scope["path"] in ("/", HOME.rstrip("/")):
            # The session's cookie is sent only below HOME.
            return await RedirectResponse(HOME)(scope, request.receive, send)
        if refusal.status == 401 and is_browser and browsers.is_dashboard(scope):
            response = await sign_in(request)
            return await response(scope, request.receive, send)
        path = one_line(services.redactor.text(scope["path"][:1000])[:120])
        client = browsers.client_address(scope)
        status, method = refusal.status, request.method
        log.info("%d %s %s | refused, from %s: %s", status, method, path, client, refusal)
        address = read_address(request.method, target_of(scope), scope["header_map"])
        refused = AsgiClient(scope, send, Trace())
        await refused.refuse(refusal, address.error_dialect)
        return await refused.flush()


def _lingering(
    scope: Scope, headers: Mapping[str, str], receive: Receive, send: Send
) -> tuple[Receive, Send]:
    """Let a client finish its upload before the connection closes. Closing it with the body unread
    would reset it, and the client would see a broken pipe instead of our refusal."""
    if scope.get("http_version") != "1.0" and "close" not in headers.get("connection", "").lower():
        return receive, send  # The connection stays open, and the server skips the rest.
    uploading = headers.get("content-length", "0") != "0" or "transfer-encoding" in headers

    async def receive_more() -> Message:
        nonlocal uploading
        message = await receive()
        uploading = message.get("more_body", False)
        return message

    async def send_then_linger(message: Message) -> None:
        if uploading and message["type"] == "http.response.body" and not message.get("more_body"):
            await send({**message, "more_body": True})
            with suppress(TimeoutError):
                async with asyncio.timeout(_LINGER_SECONDS):
                    while uploading:
                        await receive_more()
            message = {"type": "http.response.body"}
        await send(message)

    return receive_more, send_then_linger


def create_app(
    config: PathLike | None = None,
    *,
    root: PathLike | None = None,
    upstream: str | None = None,
    state_dir: PathLike | None = None,
) -> Starlette:
    """Build the ASGI application of `briefgate serve`. The arguments are that command's options."""
    paths = (None if path is None else os.fspath(path) for path in (config, root, state_dir))
    file, folder, state = paths
    return build_app(load(Flags(config=file, root=folder, upstream=upstream, state_dir=state)))


def build_app(loaded: LoadedSettings) -> Starlette:
    try:
        with_spans = wants_spans(os.environ)
    except ConfigError as error:
        if loaded.settings.auth == "keys":
            raise
        # On a laptop, the variables may well be meant for another program.
        log.warning("No spans are exported. %s", error)
        with_spans = False
    services = Services(loaded.settings).connect()
    if with_spans:
        services.observer.export_spans()

    routes: list[BaseRoute] = [
        Route("/", lambda _: RedirectResponse("/briefgate/")),
        Route("/healthz", _health),
        Route("/readyz", _readiness),
        Route("/metrics", services.observer.metrics),
        API,
        *dashboard.routes,
    ]
    app = Starlette(
        routes=routes,
        middleware=[Middleware(Admission, services)],
        exception_handlers={BriefgateError: _failed, HTTPException: _failed},
        lifespan=lambda _: _running(services, loaded),
    )
    app.state.services = services
    return app


async def _health(request: Request) -> Response:
    return json_response({"status": "ok"})


async def _readiness(request: Request) -> Response:
    services = Call(request).services
    loading = services.dispatch.load()
    await asyncio.sleep(0)
    if not loading.done():
        return json_response({"status": "loading models"}, 503)
    if services.stopping.is_set() or loading.exception():
        return json_response({"status": "stopping"}, 503)
    try:
        await run_in_threadpool(services.store.ping)  # This pool does not queue behind the turns.
    except Unavailable as error:
        return json_response({"status": "the database is not answering", "cause": str(error)}, 503)
    return json_response({"status": "ok"})


def _failed(request: Request, error: Any) -> Response:
    if is_dashboard(request.scope):
        if isinstance(error, BriefgateError):
            return error_page(Call(request), error.status, str(error))
        if "text/html" in request.headers.get("accept", ""):
            return error_page(Call(request), error.status_code, "The dashboard has no such page.")
    return error_reply(request, error)


@asynccontextmanager
async def _running(services: Services, loaded: LoadedSettings) -> AsyncIterator[None]:
    """Run the background jobs, from start-up to shutdown."""
    loop = asyncio.get_running_loop()
    loop.set_default_executor(ThreadPoolExecutor(_THREADS))
    services.notebooks.summarize = lambda model, prompt: asyncio.run_coroutine_threadsafe(
        services.dispatch.complete(model, prompt), loop
    ).result(_SUMMARY_SECONDS)
    services.dispatch.load()
    jobs = (
        services.gateway.run(),
        _expire_old_rows(services),
        services.observer.run(),
        services.workflows.run(services.projects, lambda: services.settings),
        follow_settings(services, loaded),
        asyncio.to_thread(_log_mishaps, services, loaded),
    )
    tasks = [asyncio.create_task(job) for job in jobs]
    for task in tasks:
        task.add_done_callback(_report)
    try:
        with _before_exit(lambda: loop.call_soon_threadsafe(services.stopping.set)):
            yield
    finally:
        services.stopping.set()
        for task in tasks:
            task.cancel()
        await asyncio.gather(*tasks, return_exceptions=True)
        await services.dispatch.close()
        await asyncio.to_thread(services.close)


async def _expire_old_rows(services: Services) -> None:
    while True:
        try:
            await asyncio.to_thread(expire, services.store, services.settings)
        except Unavailable as error:
            log.warning("What has outlived `retention` was not deleted: %s", error)
        kept = services.settings.retention
        days = (kept.trace_days, kept.ledger_days, kept.usage_days, kept.audit_days)
        shortest = min(filter(None, days)) * DAY
        await asyncio.sleep(max(1.0, min(HOUR, shortest / 10)))


def _log_mishaps(services: Services, loaded: LoadedSettings) -> None:
    """Log what went wrong while no server ran. Does blocking I/O."""
    for warning in filter(None, [empty_file_warning(loaded.flags), *services.losses()]):
        log.warning("%s", warning)


def _report(task: "asyncio.Task[None]") -> None:
    if not task.cancelled() and task.exception():
        log.error("A background job has stopped. Restart briefgate.", exc_info=task.exception())


@contextmanager
def _before_exit(callback: Callable[[], object]) -> Iterator[None]:
    """Hear of an exit signal as the server does. ASGI tells us only once all replies have ended,
    which a stream of events never does by itself."""

    def handle(previous: Callable[..., object], number: int, frame: FrameType | None) -> None:
        callback()
        previous(number, frame)

    with ExitStack() as undo:
        for number in (signal.SIGINT, signal.SIGTERM):
            previous = signal.getsignal(number)
            if callable(previous) and threading.current_thread() is threading.main_thread():
                signal.signal(number, partial(handle, previous))
                undo.callback(signal.signal, number, previous)
        yield
