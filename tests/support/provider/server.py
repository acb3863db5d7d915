"""The provider's socket. It is written by hand, so that a test controls every write."""

import contextlib
import gzip
import json
import select
import socket
import sys
import threading
import time
from collections.abc import Callable, Mapping
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from itertools import takewhile
from typing import Any

from tests.support.provider.history import Request
from tests.support.provider.script import Die, Fault, Raw

if sys.version_info >= (3, 14):
    from compression import zstd
else:
    from backports import zstd

_DECODERS = {"gzip": gzip.decompress, "zstd": zstd.decompress}


class Server(ThreadingHTTPServer):
    daemon_threads = False
    request_queue_size = 512

    def __init__(self, answer: Callable[[Request], Raw]) -> None:
        super().__init__(("127.0.0.1", 0), _Handler)
        self.answer = answer
        self.errors: list[BaseException] = []
        self._connections: list[socket.socket] = []
        threading.Thread(target=self.serve_forever, args=(0.02,), daemon=True).start()

    def close(self) -> None:
        self.shutdown()
        for connection in self._connections:
            with contextlib.suppress(OSError):
                connection.shutdown(socket.SHUT_RDWR)
        self.server_close()

    def process_request(self, request: Any, client_address: Any) -> None:
        self._connections.append(request)
        super().process_request(request, client_address)

    def handle_error(self, request: Any, client_address: Any) -> None:
        """A failure in a test's own function must fail that test. A lost client is no failure."""
        if not isinstance(error := sys.exception(), ConnectionError):
            self.errors.append(error)


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True
    server: Server

    def _serve(self) -> None:
        headers = {name.lower(): value for name, value in self.headers.items()}
        raw = self._read_body(headers)
        request = Request(self.command, self.path, headers, self.headers.items(), raw)
        with contextlib.suppress(ValueError, OSError, EOFError, zstd.ZstdError):
            request.body = json.loads(_DECODERS.get(headers.get("content-encoding"), bytes)(raw))
        self._send(self.server.answer(request))

    do_GET = do_HEAD = do_POST = do_PUT = do_PATCH = do_DELETE = do_OPTIONS = _serve

    def _read_body(self, headers: Mapping[str, str]) -> bytes:
        if headers.get("transfer-encoding") != "chunked":
            return self.rfile.read(int(headers.get("content-length", 0)))
        body = b""
        while size := int(self.rfile.readline() or b"0", 16):
            body += self.rfile.read(size + 2)[:-2]
        self.rfile.readline()
        return body

    def _send(self, reply: Raw) -> None:
        whole = isinstance(reply.body, bytes)
        pieces = [] if whole else list(reply.body)
        first = list(takewhile(lambda piece: isinstance(piece, Fault), pieces))
        for fault in first:
            self._strike(fault)
        self.send_response_only(reply.status)
        self.send_header("content-type", reply.content_type)
        pairs = reply.headers.items() if isinstance(reply.headers, Mapping) else reply.headers
        for name, value in pairs:
            self.send_header(name, value)
        if whole:
            self.send_header("content-length", str(len(reply.body)))
            self.end_headers()
            self.wfile.write(b"" if self.command == "HEAD" else reply.body)
            return
        self.send_header("transfer-encoding", "chunked")
        self.end_headers()
        for piece in pieces[len(first) :]:
            if isinstance(piece, Fault):
                self._strike(piece)
            elif piece:
                self.wfile.write(b"%x\r\n%s\r\n" % (len(piece), piece))
                time.sleep(0)  # Lets the reader see this write by itself.
        self.wfile.write(b"0\r\n\r\n")

    def _strike(self, fault: Any) -> None:
        if isinstance(fault, Die):
            raise ConnectionAbortedError
        fault.reached.set()
        while not fault.released.is_set():
            # The client has sent all it has, so a readable socket is a closed one.
            if select.select([self.connection], [], [], 0.01)[0]:
                fault.client_left.set()
                raise ConnectionAbortedError

    def log_message(self, format: str, *args: Any) -> None:
        pass
