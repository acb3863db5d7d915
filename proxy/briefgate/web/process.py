"""Run the application on uvicorn, in one process or several."""

import asyncio
import ctypes
import gc
import logging
import multiprocessing
import os
import re
import signal
import socket
import sys
import tempfile
import threading
from collections.abc import Callable
from contextlib import closing, suppress
from functools import partial
from typing import Any

import uvicorn
from starlette.applications import Starlette
from uvicorn.protocols.http.httptools_impl import HttpToolsProtocol
from uvicorn.supervisors import Multiprocess

from briefgate.config.loader import Flags
from briefgate.config.settings import Listen
from briefgate.core.errors import ConfigError
from briefgate.gateway.accounts import Connection
from briefgate.services import Services
from briefgate.telemetry.logs import LogFormat
from briefgate.web.app import build_app
from briefgate.web.reload import LoadedSettings, load

Announce = Callable[[Services, str], None]

# This exceeds a load balancer's idle time, so that the balancer closes a connection first.
_IDLE_SECONDS = 620
_NOISE = ("Unsupported upgrade", "No supported WebSocket", "ASGI callable returned without comp")
_END_OF_HEAD = re.compile(rb"\n\r?\n")
_OFFER = re.compile(rb"\nupgrade:(?![ \t]*websocket)[^\n]*", re.IGNORECASE)
_LONGEST_HEAD = 64 * 1024


def serve(
    flags: Flags, workers: int, announce: Announce, opened: socket.socket | None = None
) -> None:
    """Serve until a signal. `announce` is given the URL once requests are accepted."""
    loaded = load(flags)  # A worker that starts later could find the file broken.
    settings = loaded.settings
    with opened or _listen(settings.listen) as listener, suppress(KeyboardInterrupt):
        host = f"[{settings.listen.host}]" if ":" in settings.listen.host else settings.listen.host
        url = f"http://{host}:{listener.getsockname()[1]}"
        if workers == 1:
            server = _Server(_process_app(loaded), lambda services: announce(services, url))
            server.run([listener])
            if server.failure:
                raise server.failure
            return
        # Whatever is wrong is found here, once, and the database is migrated before workers start.
        with closing(Services(settings, watch=False).connect()) as services:
            asyncio.run(_check_models(services))
            announce(services, url)
        with tempfile.TemporaryDirectory(prefix="briefgate-metrics-") as folder:
            os.environ["PROMETHEUS_MULTIPROC_DIR"] = folder
            config = _config(partial(_worker_app, loaded), factory=True, workers=workers)
            Multiprocess(config, [listener]).run()


def _config(app: Any, **options: Any) -> uvicorn.Config:
    return uvicorn.Config(
        app,
        http=_HttpProtocol,
        ws="none",
        lifespan="on",
        log_config=None,
        access_log=False,
        server_header=False,  # The provider's Server and Date are passed on.
        date_header=False,
        timeout_keep_alive=_IDLE_SECONDS,
        timeout_worker_healthcheck=60,
        **options,
    )


def _worker_app(loaded: LoadedSettings) -> Starlette:
    threading.Thread(target=_stop_with_parent, daemon=True).start()
    return _process_app(loaded)


def _stop_with_parent() -> None:
    """After `kill -9` of the parent, its workers would otherwise hold the port for ever."""
    parent = multiprocessing.parent_process()
    assert parent
    parent.join()
    signal.raise_signal(signal.SIGTERM)  # This frees the port, and lets open replies finish.


def _process_app(loaded: LoadedSettings) -> Starlette:
    """Set up this process, and build the application in it."""
    _tune()
    handler = logging.StreamHandler()
    handler.setFormatter(LogFormat(loaded.settings.log == "json"))
    logging.basicConfig(handlers=[handler], level=logging.WARNING, force=True)
    logging.getLogger("briefgate").setLevel(logging.INFO)
    # These lines are about requests that we answer on purpose with 426, or end with an abort.
    logging.getLogger("uvicorn.error").addFilter(
        lambda record: not str(record.msg).startswith(_NOISE)
    )
    app = build_app(loaded)
    gc.freeze()  # What exists now lives for good, so collections need not walk it.
    gc.set_threshold(10_000)  # By default, a long history causes several collections a turn.
    return app


class _Server(uvicorn.Server):
    """This server says when it is ready, and stops if `model_list` turns out to be wrong."""

    def __init__(self, app: Starlette, ready: Callable[[Services], None]) -> None:
        super().__init__(_config(app))
        self._services: Services = app.state.services
        self._ready = ready
        self.failure: BaseException | None = None

    async def startup(self, sockets: list[socket.socket] | None = None) -> None:
        await super().startup(sockets)
        if self.started:
            self._services.dispatch.load().add_done_callback(self._models_loaded)
            self._announcing = asyncio.create_task(asyncio.to_thread(self._ready, self._services))

    def _models_loaded(self, loading: "asyncio.Task[None]") -> None:
        if not loading.cancelled() and loading.exception():
            self.failure, self.should_exit = loading.exception(), True


async def _check_models(services: Services) -> None:
    await services.dispatch.load()
    await services.dispatch.close()


def _listen(address: Listen) -> socket.socket:
    family = socket.AF_INET6 if ":" in address.host else socket.AF_INET
    try:
        listener = socket.create_server((address.host, address.port), family=family, backlog=2048)
    except OSError as error:
        cause = error.strerror
        if error.errno and error.errno > 0:  # The text of such an error repeats the address.
            cause = os.strerror(error.errno)
        raise ConfigError(
            f"Cannot listen on {address.host}:{address.port}: {cause}. "
            "Choose another with --host or --port."
        ) from None
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return listener


def _tune() -> None:
    # The loop asks for the GIL anew for each socket, and would wait 5 ms each time while a thread
    # reads a long history.
    sys.setswitchinterval(0.0005)
    if sys.platform != "win32":
        import resource

        # Each open stream takes two sockets, and may take a file.
        soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
        wanted = 65536 if hard == resource.RLIM_INFINITY else min(hard, 65536)
        with suppress(ValueError, OSError):
            resource.setrlimit(resource.RLIMIT_NOFILE, (max(soft, wanted), hard))
    if sys.platform == "linux":
        # By default glibc maps and unmaps fresh pages for each large body, and keeps a heap for
        # each thread. One heap that holds on to a little is faster and smaller.
        trim_threshold, mmap_threshold, arena_max = -1, -3, -8
        with suppress(AttributeError, OSError):
            mallopt = ctypes.CDLL(None).mallopt
            mallopt(trim_threshold, 16 << 20)
            mallopt(mmap_threshold, 16 << 20)
            mallopt(arena_max, 1)


class _HttpProtocol(HttpToolsProtocol):
    """Java's client sends `Upgrade: h2c` with every request to an http:// URL. A server may ignore
    that, but httptools drops the body of such a request, so the header must not reach it.

    This class also tells the application which connection a request came by."""

    _connection: Connection | None = None
    _head = b""
    _is_within_request = False

    def data_received(self, data: bytes) -> None:
        if not self._is_within_request:
            data, self._head = self._head + data, b""
            end = _END_OF_HEAD.search(data)
            if not end and data[:1].isupper() and len(data) < _LONGEST_HEAD:
                self._head = data
                return
            if end and _OFFER.search(data, 0, end.start()):
                data = _OFFER.sub(b"", data[: end.start()]) + data[end.start() :]
        super().data_received(data)

    def on_message_begin(self) -> None:
        self._is_within_request = True
        super().on_message_begin()
        if self._connection is None:
            host, port, *_ = self.transport.get_extra_info("sockname")
            self._connection = Connection(self.client, (host, port))
        self.scope["state"]["connection"] = self._connection
        self.scope["state"]["transport"] = self.transport

    def on_message_complete(self) -> None:
        self._is_within_request = False
        super().on_message_complete()
