"""Running git on a mirror."""

import os
import re
import signal
import subprocess
import sys
import threading
import time
from contextlib import suppress
from pathlib import Path

from briefgate.core.errors import Unavailable
from briefgate.projects.tree import check_size

_TIMEOUT_SECONDS = 600
# A server started from a git hook inherits these, and they would point git somewhere else.
_FOREIGN = re.compile(r"GIT_(DIR|WORK_TREE|COMMON_DIR|INDEX_FILE|NAMESPACE|\w*OBJECT_DIR\w+)")
# Git's own words can hold credentials and this machine's paths, so people get ours.
_CAUSES = {
    r"host key verification": "the host's SSH key is not known here",
    r"authentication|permission denied|could not read (username|password)|error: 40[13]": (
        "the credentials were refused"
    ),
    r"not found|not appear to be a git|not a git repo": "there is no repository at that address",
    r"resolve host|connect|timed out|unreachable": "the host could not be reached",
    r"certificate|ssl": "the host's certificate was not accepted",
    r"no space left|read-only file": "the state folder cannot be written",
}


class GitFailed(Unavailable):
    """The message is safe to show. `output` is git's own, for the server's log only."""

    def __init__(self, cause: str, output: str = "") -> None:
        super().__init__(cause)
        self.output = output


class Git:
    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self.closed = threading.Event()
        self._reader: subprocess.Popen[bytes] | None = None
        self._reading = threading.Lock()

    def run(self, *arguments: str) -> bytes:
        deadline = time.monotonic() + _TIMEOUT_SECONDS
        with self._spawn(arguments, subprocess.DEVNULL, subprocess.PIPE) as process:
            while not self.closed.is_set() and time.monotonic() < deadline:
                with suppress(subprocess.TimeoutExpired):
                    output, errors = process.communicate(timeout=0.2)
                    break
            else:
                _kill(process)
                raise GitFailed("git did not finish in time")
        if process.returncode:
            said = errors.decode(errors="replace").strip()
            causes = (cause for sign, cause in _CAUSES.items() if re.search(sign, said, re.I))
            raise GitFailed(next(causes, "git failed; the server's log has its message"), said)
        return output

    def read(self, name: str, *, any_size: bool = False) -> bytes:
        """An object's content. One process serves all reads: starting git costs milliseconds."""
        with self._reading:
            for _ in range(2):  # the reader may have been killed since its last use
                data = None
                try:
                    data = self._read(name, any_size)
                finally:
                    if data is None or self.closed.is_set():
                        self._end_reader()
                if data is not None:
                    return data
        raise GitFailed("The project's mirror cannot be read. Fetch the project again.")

    def close(self) -> None:
        self.closed.set()
        with self._reading:
            self._end_reader()

    def _read(self, name: str, any_size: bool) -> bytes | None:
        self._reader = self._reader or self._spawn(
            ("cat-file", "--batch"), subprocess.PIPE, subprocess.DEVNULL
        )
        assert self._reader.stdin and self._reader.stdout
        try:
            os.write(self._reader.stdin.fileno(), f"{name}\n".encode())
            size = int(self._reader.stdout.readline().rpartition(b" ")[2])
        except (OSError, ValueError):
            return None
        if not any_size:
            check_size(size)
        data = self._reader.stdout.read(size + 1)
        return data[:-1] if len(data) > size else None

    def _end_reader(self) -> None:
        if self._reader:
            with self._reader:
                self._reader.kill()
            self._reader = None

    def _spawn(
        self, arguments: tuple[str, ...], stdin: int, stderr: int
    ) -> "subprocess.Popen[bytes]":
        inherited = {name: x for name, x in os.environ.items() if not _FOREIGN.fullmatch(name)}
        try:
            return subprocess.Popen(
                ["git", f"--git-dir={self._folder}", "-c", "gc.autoDetach=false", *arguments],
                stdin=stdin,
                stdout=subprocess.PIPE,
                stderr=stderr,
                env=inherited | {"GIT_TERMINAL_PROMPT": "0", "LC_ALL": "C"},
                start_new_session=True,  # with no terminal, ssh cannot stop to ask a question
            )
        except OSError as error:
            raise GitFailed(f"git cannot be run on the server: {error.strerror}") from None


def _kill(process: "subprocess.Popen[bytes]") -> None:
    """With its helpers, which would otherwise hold the pipes open."""
    if sys.platform == "win32":
        process.kill()
    else:
        with suppress(ProcessLookupError):
            os.killpg(process.pid, signal.SIGKILL)
