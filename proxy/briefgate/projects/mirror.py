"""A git project's bare mirror in the state folder, shared by the workers of one server.

Whoever holds the lock fetches, then replaces `state.json`. Readers use only that file and the
objects it names, so they never see half a fetch, and a failed one leaves them the last good state.
"""

import logging
import os
import re
import time
from pathlib import Path
from urllib.parse import unquote

import msgspec
from filelock import FileLock, Timeout
from msgspec.structs import replace

from briefgate.core.values import fingerprint
from briefgate.projects.disk import Files
from briefgate.projects.git import Git, GitFailed
from briefgate.projects.recent import Recent

log = logging.getLogger("briefgate")

_CREDENTIALS = re.compile(r"(?<=://)([^/\s]*)@|\?([^\s'\"]*)")


class State(msgspec.Struct, frozen=True):
    branches: dict[str, str] = {}
    """Commit ids."""
    head: str = ""
    """The remote's default branch."""
    fetched: float | None = None
    attempted: float = 0
    """When the last fetch began."""
    error: str = ""


class Mirror:
    def __init__(self, name: str, url: str, ref: str, state_dir: str) -> None:
        self._name, self._ref = name, ref
        self._url = os.path.expanduser(url)  # noqa: PTH111 (a Path would fold `//`)
        # A new token is still the same repository. The URL itself is never written to disk.
        address = fingerprint(_CREDENTIALS.sub("", url))
        self._folder = Path(os.path.realpath(state_dir), "mirrors", f"{name}-{address}")
        self.git = Git(self._folder / "git")
        self._files = Files(self._folder)
        self._known: tuple[bytes | None, State] = (None, State())
        self._recent: Recent[None, State] = Recent(lambda _: self.load(), 1)

    @property
    def state(self) -> State:
        self._recent(None)
        return self._known[1]

    def fetch(self, unless_since: float) -> State:
        """Fetch, unless some worker has begun to since that time."""
        try:
            self._folder.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
            self._folder.mkdir(exist_ok=True)
            lock = FileLock(self._folder / "lock", timeout=0.2)
            while not self.git.closed.is_set():
                try:
                    with lock:
                        if not unless_since <= self.load().attempted <= time.time():
                            self._save(self._attempt(self.load()))
                except Timeout:
                    continue
                break
        except OSError as error:
            failed = GitFailed(f"the state folder cannot be written: {error.strerror}")
            self._known = (self._known[0], self._failed(self._known[1], failed, time.time()))
        return self.load()

    def _attempt(self, last: State) -> State:
        started = time.time()
        try:
            for stale in [
                *self._folder.glob("git/*.lock"),
                *self._folder.glob("git/refs/**/*.lock"),
            ]:
                stale.unlink()  # left by a fetch that was killed
            self.git.run("init", "--quiet", "--bare", "--template=")
            self.git.run(
                *("fetch", "--quiet", "--prune", "--no-tags", "--no-write-fetch-head", "--"),
                *(self._url, "+refs/heads/*:refs/heads/*"),
            )
            remote = (
                b"" if self._ref else self.git.run("ls-remote", "--symref", "--", self._url, "HEAD")
            )
            refs = self.git.run("for-each-ref", "--format=%(refname) %(objectname)", "refs/heads")
        except GitFailed as error:
            return last if self.git.closed.is_set() else self._failed(last, error, started)
        branches = dict(re.findall(r"(?m)^refs/heads/(.+) (\w+)$", refs.decode(errors="replace")))
        stated = re.search(r"(?m)^ref: refs/heads/(.+)\tHEAD$", remote.decode(errors="replace"))
        # A bare repository's HEAD often names a branch that was never pushed.
        usual = (stated and stated[1], "main", "master", *branches)
        head = next((name for name in usual if name and name in branches), "")
        if (self._ref or head) not in branches:
            missing = f"it has no branch {self._ref!r}; mend `ref`" if self._ref else "it is empty"
            return self._failed(last, GitFailed(missing), started)
        return State(branches, head, time.time(), started)

    def _failed(self, last: State, error: GitFailed, started: float) -> State:
        if str(error) != last.error:
            log.warning("%s: fetch failed: %s. %s", self._name, error, self._scrub(error.output))
        return replace(last, attempted=started, error=str(error))

    def _scrub(self, output: str) -> str:
        for found in _CREDENTIALS.finditer(self._url):
            secret = (found[1] or found[2] or "").rpartition(":")[2]
            if secret and secret != "git":
                output = output.replace(secret, "***").replace(unquote(secret), "***")
        return " ".join(_CREDENTIALS.sub("", output).split())

    def load(self) -> State:
        data = self._files.read_optional(f"{self._folder}/state.json")
        if data is not self._known[0]:
            try:
                self._known = (data, msgspec.json.decode(data or b"{}", type=State))
            except msgspec.DecodeError:
                self._known = (data, State())
        return self._known[1]

    def _save(self, state: State) -> None:
        draft = self._folder / "state.json.new"
        draft.write_bytes(msgspec.json.encode(state))
        draft.replace(self._folder / "state.json")
