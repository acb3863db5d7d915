"""Run a proxy for one command, in a child process whose program is this module.

The child has a session of its own, so Ctrl-C in the agent's terminal does not reach it. It stops
when its standard input closes, which the system does even if the parent is killed.

It gives its URL as soon as the settings, the rules and the database have opened. The web stack then
loads while the agent starts, and an early request waits in the socket's queue.
"""

import json
import logging
import os
import re
import signal
import socket
import subprocess
import sys
import tempfile
import threading
import time
from collections import Counter
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor, wait
from contextlib import ExitStack, closing, contextmanager
from dataclasses import asdict
from pathlib import Path
from urllib.parse import urlsplit

from briefgate.cli.terminal import tell
from briefgate.config.loader import Flags, load_settings
from briefgate.config.settings import Settings
from briefgate.core.errors import BriefgateError, Unavailable
from briefgate.core.hosts import is_loopback

_GRACE_SECONDS = 5
_MOST_WARNINGS = 10
_WARNING = "\x1e"
"""This character starts a warning in the log, whatever format the rest has."""
_TRACE = re.compile(r" \(trace \w+\)$")


def is_ours(url: str, settings: Settings) -> bool:
    """Return whether `url` leads to `briefgate serve`, which would brief the agent twice."""
    try:
        parts = urlsplit(url)
        return is_loopback(parts.hostname or "") and parts.port == settings.listen.port
    except ValueError:
        return False


@contextmanager
def private_proxy(flags: Flags) -> Iterator[str]:
    """Yield the proxy's URL. Warnings are told before and after, as the agent has the terminal."""
    with ExitStack() as stack:
        folder = stack.enter_context(tempfile.TemporaryDirectory(prefix="briefgate-"))
        log, told = Path(folder, "proxy.log"), set[str]()
        stack.callback(_tell_warnings, log, told)
        child = subprocess.Popen(
            # With -P, nothing is imported from the folder that the user works in.
            [sys.executable, "-P", "-m", __name__],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=stack.enter_context(log.open("ab")),
            bufsize=1,
            text=True,
            start_new_session=True,
            creationflags=getattr(subprocess, "CREATE_NEW_PROCESS_GROUP", 0),
        )
        with child:
            assert child.stdin and child.stdout
            print(json.dumps(asdict(flags)), file=child.stdin)
            reading = ThreadPoolExecutor(1).submit(child.stdout.readline)
            while not wait([reading], 1).done:  # It may be upgrading its database, and say so.
                _tell_warnings(log, told)
            url = reading.result().strip()
            if url:
                _tell_warnings(log, told)
                yield url
        others = [line for line in _lines(log) if not line.startswith(_WARNING)]
        reason = "\n".join(others)[-2000:].strip()
        if not url:
            raise Unavailable(f"The proxy did not start. {reason}")
        if child.returncode > 0 and reason:
            tell(f"The proxy failed. {reason}")


def _lines(log: Path) -> list[str]:
    return log.read_text(encoding="utf-8", errors="replace").split("\n")


def _tell_warnings(log: Path, told: set[str]) -> None:
    """Tell each new warning once, however many requests it affected."""
    warnings = (line.removeprefix(_WARNING) for line in _lines(log) if line.startswith(_WARNING))
    counts = Counter(_TRACE.sub("", warning) for warning in warnings)
    new = [warning for warning in counts if warning not in told]
    told.update(new)
    for warning in new[:_MOST_WARNINGS]:
        line = f"warning: {warning}"
        if counts[warning] > 1:
            line += f" ({counts[warning]} times)"
        tell(line)
    if len(new) > _MOST_WARNINGS:
        tell(f"warning: and {len(new) - _MOST_WARNINGS} more. `briefgate check` may list them.")


class _MarkWarnings(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        first_line = record.getMessage().partition("\n")[0]
        os.write(sys.stderr.fileno(), f"{_WARNING}{first_line}\n".encode(errors="replace"))


def _stop_with_parent(pipe: int) -> None:
    while os.read(pipe, 1):
        pass
    signal.raise_signal(signal.SIGTERM)
    time.sleep(_GRACE_SECONDS)
    os._exit(1)


def _main() -> None:
    flags = Flags(**json.loads(sys.stdin.readline()))
    logging.getLogger("briefgate").addHandler(_MarkWarnings(logging.WARNING))
    # On Windows, a native module cannot load while a thread waits on standard input.
    pipe = os.dup(sys.stdin.fileno())
    os.dup2(os.open(os.devnull, os.O_RDONLY), sys.stdin.fileno())
    threading.Thread(target=_stop_with_parent, args=[pipe], daemon=True).start()
    from briefgate.services import Services
    from briefgate.store import Store

    try:
        settings = load_settings(flags)
        Store.open(settings).close()
        with closing(Services(settings, watch=False)) as services:
            for loss in services.losses():
                logging.getLogger("briefgate").warning("%s", loss)
        listener = socket.create_server(("127.0.0.1", 0))
        listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        print(f"http://127.0.0.1:{listener.getsockname()[1]}", flush=True)
        from briefgate.web.process import serve

        serve(flags, 1, lambda services, url: None, listener)
    except BriefgateError as error:
        sys.exit(str(error))


if __name__ == "__main__":
    _main()
