"""Which folders are neither indexed, watched nor searched for briefs."""

import re
from collections.abc import Callable
from contextlib import suppress
from itertools import takewhile
from typing import NamedTuple

from briefgate.config.formats import Formats
from briefgate.core.lru import LRU
from briefgate.core.text import decode
from briefgate.projects.recent import Recent
from briefgate.projects.tree import join, lineage, parent


class _Line(NamedTuple):
    pattern: re.Pattern[str]
    anchored: bool
    """Matched against the whole path. Otherwise against the base name."""
    ignores: bool


class _Patterns:
    """One ignore file. As in git, a line speaks of a path itself, not of what lies below it."""

    def __init__(self, data: bytes) -> None:
        self._lines: list[_Line] = []
        with suppress(ValueError):
            self._lines = [line for text in decode(data).split("\n") if (line := _parse(text))]
        # Most paths match nothing, and one expression says so far sooner than a list of them.
        self._any_name, self._any_path = (
            re.compile("|".join(x.pattern.pattern for x in self._lines if x.anchored is y) or "$^")
            for y in (False, True)
        )

    def verdict(self, path: str) -> bool | None:
        name = path.rpartition("/")[2]
        if self._any_name.match(name) or self._any_path.match(path):
            for pattern, anchored, ignores in reversed(self._lines):
                if pattern.match(path if anchored else name):
                    return ignores
        return None


def is_too_wild(pattern: str) -> bool:
    """The time to match a glob grows as a power of its wildcards, so `*a*a*a*a*a*b` could hang."""
    return len(re.findall(r"\*+", pattern)) > 6


def _parse(text: str) -> _Line | None:
    from wcmatch import fnmatch, glob

    line = re.sub(r"(?<!\\) +$", "", text).removeprefix("!")
    anchored, pattern = "/" in line.rstrip("/"), line.strip("/")
    if not pattern or text.startswith("#") or is_too_wild(pattern):
        return None
    flags = glob.DOTMATCH | glob.FORCEUNIX | glob.CASE
    if anchored:
        # `x/**` leaves `x` itself open.
        sources, _ = glob.translate(
            re.sub(r"/\*\*$", "/**/*", pattern), flags=flags | glob.GLOBSTAR
        )
    else:
        sources, _ = fnmatch.translate(pattern, flags=flags)
    try:
        return _Line(re.compile(sources[0]), anchored, not text.startswith("!"))
    except re.error:
        return None  # git too passes over a line that it cannot use


_parsed: LRU[bytes, _Patterns] = LRU(512)


class GitIgnores:
    """The ignore files of one tree. `read` gives a project path's bytes, or None."""

    def __init__(self, read: Callable[[str], bytes | None]) -> None:
        self._read = read
        self._files = Recent(self._load, 4096)

    def match(self, path: str, top: str = "") -> bool:
        """Whether a folder there is ignored. Ignore files above `top` are another checkout's."""
        for folder in lineage(parent(path), top):
            for patterns in self._files(folder):
                verdict = patterns.verdict(path[len(folder) :].lstrip("/"))
                if verdict is not None:
                    return verdict
        return False

    def _load(self, folder: str) -> list[_Patterns]:
        paths = [join(folder, ".gitignore")] if folder else [".gitignore", ".git/info/exclude"]
        files = filter(None, map(self._read, paths))
        return [_parsed.get(data) or _parsed.put(data, _Patterns(data)) for data in files]


class Ignores:
    """The whole rule for a folder on disk. `worktrees` lists the git worktrees inside it."""

    def __init__(
        self,
        formats: Formats,
        read: Callable[[str], bytes | None],
        worktrees: Callable[[], list[str]],
    ) -> None:
        self._names, self._read, self.worktrees = formats.ignored_folders, read, worktrees
        folders = formats.rule_folders()
        rules = [rf"{re.escape(x)}(?:/|$)|{re.escape(x.partition('/')[0])}$" for x in folders]
        self._holds_rules = re.compile(rf"(?:^|/)(?:{'|'.join(rules) or '(?!)'})")
        self.forget()

    def forget(self) -> None:
        """An ignore file is known to have changed."""
        self._git = GitIgnores(self._read)

    def worktree_of(self, path: str) -> str:
        holders = (each for each in self.worktrees() if f"{path}/".startswith(f"{each}/"))
        return max(holders, key=len, default="")

    def closes(self, folder: str) -> bool:
        if not folder or self._leads_to_worktree(folder):
            return False
        if folder.rpartition("/")[2] in self._names:
            return True
        if self._holds_rules.search(folder):
            return False
        top = self.worktree_of(folder)
        # A folder may have been entered only for the rules or the worktree below it.
        entered = self._holds_rules.search(parent(folder)) or self._leads_to_worktree(
            parent(folder)
        )
        suspects = takewhile(lambda each: each != top, lineage(folder)) if entered else [folder]
        return any(self._git.match(each, top) for each in suspects)

    def _leads_to_worktree(self, folder: str) -> bool:
        return any(f"{each}/".startswith(f"{folder}/") for each in self.worktrees())
