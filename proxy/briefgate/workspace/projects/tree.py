"""A project's files, whether they lie in a folder or in a git commit.

Every lookup walks down from the root through listings, one name at a time. So `..` names nothing,
an ignored folder cannot be entered, and a link is followed only to another project path.
"""

import re
import unicodedata
from abc import ABC, abstractmethod
from collections.abc import Callable, Collection, Iterator, Mapping
from itertools import takewhile
from typing import Literal, NamedTuple

from briefgate.config.formats import Formats
from briefgate.core.errors import InvalidInput
from briefgate.core.globs import ignored_folders
from briefgate.core.lru import expiring
from briefgate.workspace.paths.frame import PathKind

MAX_FILE_BYTES = 4 << 20
MAX_NAMES = 1_000_000
"""An index or a walk stops at this many names. Full paths and their briefs work beyond it."""
INDEX_WAIT_SECONDS = 2.0
"""Once indexing has run for this long, `named` answers from what it has so far."""
_MAX_LINKS = 16

Read = Callable[[str], bytes | None]


class Unreadable(InvalidInput):
    """Why a file is not read. The message follows the file's name, and holds no path."""


class TreeNode(NamedTuple):
    kind: Literal["file", "dir", "link"]
    handle: str
    """A path on disk, or the id of a git object."""


Listing = Mapping[str, TreeNode]


def join(folder: str, name: str) -> str:
    if folder and name:
        return f"{folder}/{name}"
    return folder or name


def parent(path: str) -> str:
    return path.rpartition("/")[0]


def lineage(folder: str, top: str = "") -> Iterator[str]:
    """Yield `folder`, then each folder above it as far as `top`."""
    yield folder
    while folder not in (top, ""):
        folder = parent(folder)
        yield folder


def normal(name: str) -> str:
    return unicodedata.normalize("NFC", name)


def check_size(size: int) -> None:
    if size > MAX_FILE_BYTES:
        raise Unreadable(f"is larger than {MAX_FILE_BYTES >> 20} MB")


class Names:
    """The paths that end in each name. One thread changes it, and any may read it."""

    def __init__(self) -> None:
        # Most names occur once. They keep only their folder, since a set would triple the memory.
        self._known: dict[str, str | set[str]] = {}
        self.count = 0

    def add(self, folder: str, names: Collection[str]) -> None:
        self.count += len(names)
        for name in names:
            known = self._known.setdefault(name, folder)
            if isinstance(known, set):
                known.add(join(folder, name))
            elif known != folder:
                self._known[name] = {join(known, name), join(folder, name)}

    def remove(self, folder: str, names: Collection[str]) -> None:
        self.count -= len(names)
        for name in names:
            known = self._known[name]
            if isinstance(known, set):
                known.discard(join(folder, name))
            if isinstance(known, str) or not known:
                del self._known[name]

    def paths(self, name: str) -> Collection[str]:
        known = self._known.get(name, ())
        if isinstance(known, str):
            return (join(known, name),)
        return tuple(known)


class ProjectTree(ABC):
    """A tree implements `paths.Tree`, and threads may share it."""

    location = ""
    """The folder on this machine that the tree shows, if any."""
    is_frozen = False
    """A command that makes a million lookups sets this, and answers are then cached for good."""

    def __init__(self, source: str, git_options: tuple[str, ...], commit: str) -> None:
        self.source = source
        """A folder on this machine, or a commit's id."""
        self.git_options, self.commit = git_options, commit
        """These say where to ask git about the tree's past. Options go before the subcommand."""
        self._top = TreeNode("dir", source)

    @abstractmethod
    def named(self, name: str) -> Collection[str]: ...

    @abstractmethod
    def names_everything(self) -> bool:
        """Whether `named` is known to cover every path that a lookup can reach."""

    @abstractmethod
    def _list(self, path: str, node: TreeNode) -> Listing | None:
        """Return a folder's entries by their NFC names, or None if it is ignored."""

    @abstractmethod
    def _target(self, path: str, node: TreeNode) -> str | None:
        """Return the project path that a link points to, or None if it leaves the root."""

    @abstractmethod
    def _content(self, node: TreeNode) -> bytes | None: ...

    def worktree_of(self, path: str) -> str:
        """Return the git worktree inside this tree that holds `path`, or "". It is its own root."""
        return ""

    def kind(self, path: str) -> PathKind | None:
        node = self._find(path)[1]
        if node is None or node.kind == "link":
            return None
        return node.kind

    def children(self, folder: str) -> Collection[str]:
        real, node = self._find(folder)
        if not node or node.kind != "dir":
            return ()
        return self._list(real, node) or ()

    def resolve(self, path: str) -> str:
        """Return `path` with links followed, as far as it exists."""
        return self._find(path)[0]

    def nearest_folder(self, path: str) -> str:
        """Return the deepest existing folder on the way to `path`, with links followed."""
        return self._descend(path)[0]

    def is_ignored(self, folder: str) -> bool:
        real, node = self._find(folder)
        return node is not None and node.kind == "dir" and self._list(real, node) is None

    def read(self, path: str) -> bytes | None:
        """Return a file's bytes, or None. They are the same object while they are unchanged."""
        node = self._find(path)[1]
        if node is None or node.kind == "dir":
            return None
        if node.kind == "link":
            raise Unreadable("is a link that does not lead to a file inside the project")
        return self._content(node)

    def pin(self, path: str) -> Callable[[], bool]:
        """Return a cheap test of whether a file still has the content that it has now."""
        node = self._find(path)[1]
        data = self.read_optional(path)

        def is_unchanged() -> bool:
            try:
                return node is not None and data is not None and self._content(node) is data
            except Unreadable:
                return False

        return is_unchanged

    def read_optional(self, path: str) -> bytes | None:
        try:
            return self.read(path)
        except Unreadable:
            return None

    def walk(self, folder: str = "") -> Iterator[tuple[str, list[str]]]:
        """Yield each folder from `folder` down, with its files. Links below it count as files."""
        real, top = self._find(folder)
        if not top or top.kind != "dir":
            return
        pending, count = [("", top)], 0
        while pending and count < MAX_NAMES:
            below, node = pending.pop()
            path = join(real, below)
            listing = self._list(path, node)
            if listing is None or (below and self.worktree_of(path) == path):
                continue
            entries = sorted(listing.items())
            count += len(entries)
            yield join(folder, below), [name for name, item in entries if item.kind != "dir"]
            pending += [(join(below, n), item) for n, item in entries[::-1] if item.kind == "dir"]

    def folders(self) -> list[tuple[str, list[str]]]:
        """List what `walk` yields from the root. It may wait for the index, so no turn calls it."""
        return list(self.walk())

    def _find(self, path: str) -> tuple[str, TreeNode | None]:
        """Return the real path and its node. A link is returned only if it leads nowhere inside."""
        folder, rest, node = self._descend(path)
        return join(folder, rest), node

    def _descend(self, path: str) -> tuple[str, str, TreeNode | None]:
        """Return the last folder reached, the rest of `path`, and the node if all of it exists."""
        first_link = None
        for _ in range(_MAX_LINKS):
            folder, rest, node = "", path, self._top
            while rest:
                name, _, after = rest.partition("/")
                child = (self._list(folder, node) or {}).get(name)
                if child is None or child.kind != "dir":
                    break
                folder, rest, node = join(folder, name), after, child
            else:
                return folder, "", node
            if child is None or child.kind == "file":
                if child and not after:
                    return folder, rest, child
                break
            if not after:
                first_link = first_link or (folder, rest, child)
            target = self._target(join(folder, name), child)
            if target is None:
                break
            path = join(target, after)
        return first_link or (folder, rest, None)


class GitIgnores:
    """The ignore files of one tree. `read` gives a project path's bytes, or None."""

    def __init__(self, read: Read) -> None:
        self._read = read
        self._files = expiring(self._load, 4096)

    def match(self, path: str, top: str = "") -> bool:
        """Whether a folder there is ignored. Ignore files above `top` are another checkout's."""
        for folder in lineage(parent(path), top):
            for data in self._files(folder):
                verdict = ignored_folders(data).check_file(path[len(folder) :].lstrip("/")).include
                if verdict is not None:
                    return verdict
        return False

    def _load(self, folder: str) -> list[bytes]:
        files = [self._read(join(folder, ".gitignore"))]
        if not folder:
            files.append(self._read(".git/info/exclude"))
        return [data for data in files if data]


class Ignores:
    """The whole rule for a folder on disk. `worktrees` lists the git worktrees inside it."""

    def __init__(self, formats: Formats, read: Read, worktrees: Callable[[], list[str]]) -> None:
        self.names, self.read, self.worktrees = formats.ignored_folders, read, worktrees
        folders = formats.rule_folders()
        rules = [rf"{re.escape(x)}(?:/|$)|{re.escape(x.partition('/')[0])}$" for x in folders]
        self._holds_rules = re.compile(rf"(?:^|/)(?:{'|'.join(rules) or '(?!)'})")
        self.forget()

    def forget(self) -> None:
        """Drop the cached ignore files, since one has changed."""
        self._git = GitIgnores(self.read)

    def worktree_of(self, path: str) -> str:
        holders = (each for each in self.worktrees() if f"{path}/".startswith(f"{each}/"))
        return max(holders, key=len, default="")

    def closes(self, folder: str) -> bool:
        if not folder or self._leads_to_worktree(folder):
            return False
        if folder.rpartition("/")[2] in self.names:
            return True
        if self._holds_rules.search(folder):
            return False
        top = self.worktree_of(folder)
        # A folder may have been entered only for the rules or the worktree below it.
        above = parent(folder)
        if not self._holds_rules.search(above) and not self._leads_to_worktree(above):
            return self._git.match(folder, top)
        entered = takewhile(lambda each: each != top, lineage(folder))
        return any(self._git.match(each, top) for each in entered)

    def enters(self, folder: str) -> bool:
        """A worktree inside the root repeats every name, so it is indexed and watched by itself."""
        return not (self.closes(folder) or self.worktree_of(folder))

    def _leads_to_worktree(self, folder: str) -> bool:
        return any(f"{each}/".startswith(f"{folder}/") for each in self.worktrees())
