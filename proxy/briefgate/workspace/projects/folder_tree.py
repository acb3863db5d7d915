"""A folder on this machine as a tree.

A lookup by path asks whether its folders have changed, at most once a moment, so briefs are
current however large the root is. Only `named` and `folders` need the index, which is brought up
to date when it is used. One watcher tells the index and the checkout's snapshots where to look.
"""

import math
import threading
import time
from collections import deque
from collections.abc import Callable, Collection
from dataclasses import dataclass, field
from functools import cached_property, lru_cache, partial
from pathlib import Path

from cachetools import TTLCache

from briefgate.config.formats import Formats
from briefgate.core import lru
from briefgate.core.git import git_dir, git_root
from briefgate.core.lru import LRU, MOMENT
from briefgate.workspace.projects.disk import FileCache, Stamp, inside, list_folder, stamp
from briefgate.workspace.projects.git import start_job
from briefgate.workspace.projects.snapshots import Checkout
from briefgate.workspace.projects.tree import (
    INDEX_WAIT_SECONDS,
    MAX_NAMES,
    Ignores,
    Listing,
    Names,
    ProjectTree,
    TreeNode,
    join,
    lineage,
    normal,
)
from briefgate.workspace.projects.watcher import Watcher

_LISTED_NAMES = 100_000
_REFRESH_WAIT_SECONDS = 0.05
_REFRESH_SHARE = 1 / 20
"""Refreshing an index may take this share of the time."""
_TRUST_SECONDS = 30
"""A network mount sends no events for others' changes, so a thorough refresh is due this often."""
_WATCHED_FROM = 2000
"""With fewer names than this, a `stat` of each folder is as quick as asking the watcher."""

# An index can take over 100 MB, so it is dropped after an hour without use.
_indexes: TTLCache["FolderTree", "Index"] = TTLCache(math.inf, 3600)
_indexes_lock = threading.Lock()


@dataclass(slots=True)
class _Folder:
    path: str
    location: str
    stamp: Stamp | None = None
    gitignore: bytes | None = None
    names: tuple[str, ...] = ()
    files: tuple[str, ...] = ()
    subfolders: dict[str, "_Folder"] = field(default_factory=dict)


class Index:
    """The names in a folder on disk. Only one thread at a time may call `refresh`."""

    def __init__(self, root: str, ignores: Ignores, watcher: Watcher) -> None:
        self._ignores, self._watcher = ignores, watcher
        self._version = 0
        self.top = _Folder("", root)
        self._top_rules: object = None
        """The worktrees and git's own list, which leave folders out as a `.gitignore` does."""
        self.names = Names()
        self.is_built = self.is_full = False
        self.fresh_until, self.trusted_until = 0.0, math.inf

    def refresh(self, *, thorough: bool = False) -> None:
        """Read the folders that have changed. Unless it is watched, each other costs a `stat`."""
        started = time.thread_time()
        top_rules = self._ignores.worktrees(), self._ignores.read(".git/info/exclude")
        if top_rules != self._top_rules:
            self._ignores.forget()
        touched = self._touched(thorough)
        on_the_way = {folder for path in touched or () for folder in lineage(path)}
        # The walk is breadth first, so that the limit cuts off the deepest folders.
        pending = deque([(self.top, top_rules != self._top_rules)])
        self._top_rules = top_rules
        while pending:
            folder, rules_changed = pending.popleft()
            if self.names.count >= MAX_NAMES and not folder.names:
                self.is_full = True
                continue
            rules_changed = self._update(folder, rules_changed)
            is_unknown = (
                touched is None or rules_changed or not touched.isdisjoint(lineage(folder.path))
            )
            for subfolder in folder.subfolders.values():
                if is_unknown or subfolder.path in on_the_way:
                    pending.append((subfolder, rules_changed))
        pause = MOMENT
        if self.is_built:
            pause = max(pause, (time.thread_time() - started) / _REFRESH_SHARE)
        else:
            self._touched(thorough)  # This starts the watch of a large tree.
            self._version = 0  # What it reports may have come after the walk.
        self.is_built, self.fresh_until = True, time.monotonic() + pause

    def _touched(self, thorough: bool) -> set[str] | None:
        if self.names.count < _WATCHED_FROM:
            return None
        self._version, paths = self._watcher.since(self._version)
        if paths is None or thorough:
            self.trusted_until = time.monotonic() + _TRUST_SECONDS
            return None
        return set(map(normal, paths))

    def _update(self, folder: _Folder, rules_changed: bool) -> bool:
        """List a folder again if need be, and return whether its ignore rules have changed."""
        now = stamp(folder.location)  # A change during the listing then shows later.
        is_same = now is not None and now == folder.stamp
        if folder.gitignore is not None or not is_same:
            rules = self._ignores.read(f"{folder.location}/.gitignore")
            if rules != folder.gitignore:
                folder.gitignore, rules_changed = rules, True
                self._ignores.forget()
        if is_same and not rules_changed:
            return False
        listing, before = list_folder(folder.location), set(folder.names)
        added = listing.keys() - before
        self.names.add(folder.path, added)
        self.names.remove(folder.path, before - listing.keys())
        folder.stamp, folder.names = now, (*(x for x in folder.names if x in listing), *added)
        folder.files = tuple(sorted(name for name in folder.names if listing[name].kind != "dir"))
        former, subfolders = dict(folder.subfolders), {}
        for name, node in sorted(listing.items()):
            if node.kind == "dir" and self._ignores.enters(join(folder.path, name)):
                subfolder = former.pop(name, _Folder(join(folder.path, name), ""))
                subfolder.location = node.handle
                subfolders[name] = subfolder
        folder.subfolders = subfolders  # Another thread may be reading them.
        gone = list(former.values())
        while gone:
            subfolder = gone.pop()
            self.names.remove(subfolder.path, subfolder.names)
            gone += subfolder.subfolders.values()
        return rules_changed


class FolderTree(ProjectTree):
    def __init__(
        self, root: Path, formats: Formats, worktrees: Callable[[], list[str]], *, hurried: bool
    ) -> None:
        """`root` is a real path, and `worktrees` lists the git worktrees inside it.

        A `hurried` tree serves requests, which go on without an index that is slow to come.
        """
        super().__init__(str(root), ("-C", str(root)), "HEAD")
        self.location = root.as_posix()
        self._root, self._hurried = root, hurried
        self._files = FileCache(root)
        self._ignores = Ignores(formats, self._files.read_optional, worktrees)
        self._listings: LRU[str, tuple[float, Stamp | None, Listing | None]] = LRU(_LISTED_NAMES)
        self._descents = lru_cache(50_000)(super()._descend)
        self._watcher = Watcher(root, self._ignores, is_wanted=hurried)

    @cached_property
    def checkout(self) -> Checkout:
        return Checkout(self._root, self._watcher, self._ignores.names)

    @property
    def is_too_large(self) -> bool:
        with _indexes_lock:
            index = _indexes.get(self)
        return index is not None and index.is_full

    def named(self, name: str) -> Collection[str]:
        return self._current_index().names.paths(name)

    def names_everything(self) -> bool:
        index = self._current_index()
        is_current = self.is_frozen or time.monotonic() < index.fresh_until
        return is_current and not index.is_full and not self._ignores.worktrees()

    def folders(self) -> list[tuple[str, list[str]]]:
        index = self._current_index()
        if not self.is_frozen:  # The answer is whole and current, however long that takes.
            start_job(index, index.refresh).result()
        found, pending = [], [index.top]
        while pending:
            folder = pending.pop()
            found.append((folder.path, list(folder.files)))
            pending += reversed(folder.subfolders.values())
        return found

    def warm(self) -> Index:
        """Return the index. A hurried tree starts to build a new one in the background."""
        with _indexes_lock:
            index = _indexes.get(self) or Index(self.source, self._ignores, self._watcher)
            _indexes[self] = index
        if self._hurried and not index.is_built:
            start_job(index, index.refresh)
        return index

    def close(self) -> None:
        with _indexes_lock:
            _indexes.pop(self, None)
        self._watcher.close()

    def worktree_of(self, path: str) -> str:
        return self._ignores.worktree_of(path)

    def _current_index(self) -> Index:
        index = self.warm()
        if index.is_built and (self.is_frozen or time.monotonic() < index.fresh_until):
            return index
        patience = _REFRESH_WAIT_SECONDS if index.is_built else INDEX_WAIT_SECONDS
        job = start_job(index, index.refresh)
        if not self._hurried or job.wait(patience):
            job.result()
            if time.monotonic() > index.trusted_until:
                start_job(index, partial(index.refresh, thorough=True))
        return index

    def _descend(self, path: str) -> tuple[str, str, TreeNode | None]:
        if self.is_frozen:
            return self._descents(path)
        return super()._descend(path)

    def _list(self, path: str, node: TreeNode) -> Listing | None:
        expires, old_stamp, listing = self._listings.get(path) or (0, None, None)
        if time.monotonic() < expires > lru.void_until or (expires and self.is_frozen):
            return listing
        new_stamp = stamp(node.handle)
        if self._ignores.closes(path):
            new_stamp, listing = None, None
        elif new_stamp is None or new_stamp != old_stamp:
            listing = list_folder(node.handle)
        # Without the cap, one vast folder and its parents would evict each other on every lookup.
        weight = min(len(listing or ()), _LISTED_NAMES // 4) + 4
        self._listings.put(path, (time.monotonic() + MOMENT, new_stamp, listing), weight)
        return listing

    def _target(self, path: str, node: TreeNode) -> str | None:
        target = inside(self._root, node.handle)
        return normal(target) if target else target

    def _content(self, node: TreeNode) -> bytes | None:
        return self._files.read(node.handle)


def checkout_of(tree: ProjectTree) -> Checkout | None:
    """Return git's view of a tree that lies in a checkout on this machine. Does blocking I/O."""
    if isinstance(tree, FolderTree) and git_dir(git_root(Path(tree.source))):
        return tree.checkout
    return None
