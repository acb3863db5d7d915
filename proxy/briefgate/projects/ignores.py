"""Which folders are neither indexed, watched nor searched for briefs."""

import re
from collections.abc import Callable
from contextlib import suppress

from pathspec import GitIgnoreSpec
from pathspec.patterns.gitignore.spec import GitIgnoreSpecPattern

from briefgate.config.formats import Formats
from briefgate.core.lru import LRU
from briefgate.core.text import decode
from briefgate.projects.recent import Recent
from briefgate.projects.tree import join, parent


class _Patterns:
    """One ignore file."""

    def __init__(self, data: bytes) -> None:
        patterns = []
        with suppress(ValueError):
            for line in decode(data).split("\n"):
                # Git passes over a line that it cannot use. `x/**` must leave `x` itself open.
                with suppress(ValueError, re.error):
                    patterns.append(GitIgnoreSpecPattern(re.sub(r"/\*\*\s*$", "/**/?*", line)))
        self._spec = GitIgnoreSpec(patterns, backend="simple")
        # Most paths match nothing, and one expression says so far sooner than a list of them.
        sources = [re.sub(r"\(\?P<\w+>", "(?:", p.regex.pattern) for p in patterns if p.regex]
        self._any = re.compile("|".join(sources) or "(?!)")

    def verdict(self, path: str) -> bool | None:
        return self._spec.check_file(path).include if self._any.search(path) else None


_parsed: LRU[bytes, _Patterns] = LRU(512)


class GitIgnores:
    """The ignore files of one tree. `read` gives a project path's bytes, or None."""

    def __init__(self, read: Callable[[str], bytes | None]) -> None:
        self._read = read
        self._files = Recent(self._load, 4096)

    def match(self, path: str, top: str = "") -> bool:
        """End a folder's `path` with `/`. Ignore files above `top` are another checkout's."""
        folder = path.rstrip("/")
        while folder != top:
            folder = parent(folder)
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
        self._names, self._read, self._worktrees = formats.ignored_folders, read, worktrees
        folders = formats.rule_folders()
        rules = [rf"{re.escape(x)}(?:/|$)|{re.escape(x.partition('/')[0])}$" for x in folders]
        self._holds_rules = re.compile(rf"(?:^|/)(?:{'|'.join(rules) or '(?!)'})")
        self.forget()

    def forget(self) -> None:
        """An ignore file is known to have changed."""
        self._git = GitIgnores(self._read)

    def worktree_of(self, path: str) -> str:
        holders = (each for each in self._worktrees() if f"{path}/".startswith(f"{each}/"))
        return max(holders, key=len, default="")

    def closes(self, folder: str) -> bool:
        if any(f"{each}/".startswith(f"{folder}/") for each in self._worktrees()):
            return False
        if folder.rpartition("/")[2] in self._names:
            return True
        ignored = self._git.match(f"{folder}/", self.worktree_of(folder))
        return ignored and not self._holds_rules.search(folder)
