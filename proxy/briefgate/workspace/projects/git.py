"""Running git, and any other slow work that a request waits for only briefly."""

import os
import re
import signal
import subprocess
import sys
import threading
import time
from collections.abc import Callable, Hashable, Iterator, Mapping
from concurrent.futures import Future, wait
from contextlib import contextmanager, suppress
from contextvars import ContextVar
from typing import Any, TypeVar

from briefgate.config.programs import known_programs
from briefgate.core.errors import Unavailable

T = TypeVar("T")

PATIENCE_SECONDS = 3.0
OFFLINE = {"GIT_NO_LAZY_FETCH": "1", "GIT_ALLOW_PROTOCOL": "none"}
"""With these, a partial clone does not fetch what it lacks."""
_seconds_left: ContextVar[float | None] = ContextVar("seconds_left", default=None)

# A server started from a git hook inherits these, and they would point git somewhere else.
_FOREIGN = re.compile(r"GIT_(DIR|WORK_TREE|COMMON_DIR|INDEX_FILE|NAMESPACE|\w*OBJECT_DIR\w+)")


class Job(Future[T]):
    def __init__(self) -> None:
        super().__init__()
        self._started = time.monotonic()

    def wait(self, age: float, at_most: float = float("inf")) -> bool:
        """Wait until the job is `age` seconds old, and return whether it is done.

        A job that was late for one request therefore does not hold up the next.
        """
        wait([self], min(self._started + age - time.monotonic(), at_most))
        return self.done()


_running: dict[Hashable, Job[Any]] = {}


def start_job(key: Hashable, work: Callable[[], T]) -> Job[T]:
    """Start `work`, or join the running job with this key. A finished job is forgotten."""
    job: Job[T] = Job()

    def run() -> None:
        try:
            try:
                result = work()
            finally:
                del _running[key]
            job.set_result(result)
        except Exception as error:  # noqa: BLE001 (whoever waits for the job gets it)
            job.set_exception(error)

    running = _running.setdefault(key, job)
    if running is job:
        # A pool's threads would hold up the exit.
        threading.Thread(target=run, name="job", daemon=True).start()
    return running


class GitFailed(Unavailable):
    """The message is safe to show. `output` is git's own, and is not for a gateway's users."""

    def __init__(self, cause: str, output: str = "", exit_code: int = 0) -> None:
        super().__init__(cause)
        self.output, self.exit_code = output, exit_code


class GitLate(Unavailable):
    """Git gave no answer this time. That says nothing about the repository, so do not cache it."""


@contextmanager
def hurried() -> Iterator[None]:
    """Give all the `in_time` calls of this block a few seconds together, as a request needs."""
    token = _seconds_left.set(PATIENCE_SECONDS)
    try:
        yield
    finally:
        _seconds_left.reset(token)


def in_time(key: Hashable, work: Callable[[], T]) -> T:
    """Do work that runs git. Inside `hurried`, raise `GitLate` when the time is up.

    Late work runs on, but its result is dropped. Work whose result lasts must cache it itself.
    """
    left, started = _seconds_left.get(), time.monotonic()
    if left is None:
        return work()
    job = start_job(key, work)
    is_done = job.wait(PATIENCE_SECONDS, at_most=left)
    _seconds_left.set(left - (time.monotonic() - started))
    if not is_done:
        raise GitLate(f"git did not answer within {PATIENCE_SECONDS:g} s")
    return job.result()


def read_git(
    *arguments: str,
    config: Mapping[str, str] = {},
    environment: Mapping[str, str] = OFFLINE,
    **options: Any,
) -> bytes:
    """Run git so that it starts no monitor or hook, and leaves the index alone.

    The caller must turn off what its subcommand could run: filters, textconv, external diffs, gpg.
    """
    settings = {"core.fsmonitor": "", "core.hooksPath": os.devnull, **config}
    variables = dict(environment)
    # Unlike `-c`, these take a key with any character in it. Earlier ones are the user's.
    first = int(os.environ.get("GIT_CONFIG_COUNT") or 0)
    for number, (key, value) in enumerate(settings.items(), first):
        variables |= {f"GIT_CONFIG_KEY_{number}": key, f"GIT_CONFIG_VALUE_{number}": value}
    variables["GIT_CONFIG_COUNT"] = str(first + len(settings))
    variables |= {"GIT_LITERAL_PATHSPECS": "1", "GIT_OPTIONAL_LOCKS": "0"}
    return run_git(*arguments, environment=variables, **options)


def without_filters(*location: str) -> dict[str, str]:
    """Return settings that turn off the filters through which git passes a file on disk."""
    keys = os.fsdecode(run_git(*location, "config", "-z", "--name-only", "--list")).split("\0")
    return {key: "" for key in keys if key.startswith("filter.")}


def ask_git(*arguments: str, seconds: float = 600) -> str:
    """Return "" if git says no, as it does in a folder that is missing or is no checkout."""
    with suppress(GitFailed):
        return run_git(*arguments, seconds=seconds).decode(errors="replace")
    return ""


def run_git(
    *arguments: str,
    seconds: float = 600,
    stop: threading.Event | None = None,
    environment: Mapping[str, str] = {},
    feed: bytes = b"",
) -> bytes:
    """Return git's output for the input `feed`. Git is killed after `seconds`, or on `stop`."""
    inherited = {name: value for name, value in os.environ.items() if not _FOREIGN.fullmatch(name)}
    try:
        process = subprocess.Popen(
            ["git", *arguments],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
            env={**inherited, **environment, "GIT_TERMINAL_PROMPT": "0", "LC_ALL": "C"},
            start_new_session=True,  # With no terminal, ssh cannot stop to ask a question.
        )
    except OSError as error:
        raise GitFailed(f"git cannot be run: {error.strerror}") from None
    deadline, pause = time.monotonic() + seconds, seconds
    if stop:
        pause = 0.2
    with process:
        while True:
            with suppress(subprocess.TimeoutExpired):
                output, errors = process.communicate(feed, timeout=pause)
                break
            if time.monotonic() >= deadline or (stop and stop.is_set()):
                if sys.platform != "win32":  # Git's helpers would hold the pipes open.
                    with suppress(ProcessLookupError):
                        os.killpg(process.pid, signal.SIGKILL)
                process.kill()
                raise GitFailed("git did not finish in time")
    if not process.returncode:
        return output
    said = errors.decode(errors="replace").strip()
    for sign, cause in known_programs().git_failures.items():
        if re.search(sign, said, re.IGNORECASE):
            raise GitFailed(cause, said, process.returncode)
    raise GitFailed("git failed; the server's log has its message", said, process.returncode)
