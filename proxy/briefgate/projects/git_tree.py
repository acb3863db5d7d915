"""A commit as a tree. Objects are read on demand and cached by id, so branches share them."""

import posixpath
import re
import threading
from collections.abc import Collection

from briefgate.core.lru import LRU
from briefgate.projects.git import Git
from briefgate.projects.names import Names
from briefgate.projects.tree import MAX_NAMES, Listing, Node, ProjectTree, normal, parent

_FOLDER, _LINK, _SUBMODULE = b"40000", b"120000", b"160000"


class Objects:
    """What the trees of one mirror have read. An empty id stands for an empty folder."""

    def __init__(self, git: Git, ignored: Collection[str]) -> None:
        self._git, self.ignored = git, frozenset(ignored)
        self._listings: LRU[str, Listing] = LRU(200_000)
        self._blobs: LRU[str, bytes] = LRU(32 << 20)
        self._names: LRU[str, Names] = LRU(MAX_NAMES)
        self._indexing = threading.Lock()

    def blob(self, oid: str) -> bytes:
        if (data := self._blobs.get(oid)) is None:
            data = self._git.read(oid)
            self._blobs.put(oid, data, len(data) + 200)
        return data

    def listing(self, oid: str) -> Listing:
        if (listing := self._listings.get(oid) if oid else {}) is not None:
            return listing
        # Entries are "mode name", NUL, and an id in binary, half as long as its hex form.
        entry = rb"(?s)(\d+) ([^\0]+)\0(.{%d})" % (len(oid) // 2)
        listing = {
            normal(name.decode(errors="replace")): _node(mode, child.hex())
            for mode, name, child in re.findall(
                entry, self._git.read(f"{oid}^{{tree}}", any_size=True)
            )
            if name not in (b".", b"..") and b"/" not in name
        }
        return self._listings.put(oid, listing, min(len(listing), 50_000) + 4)

    def names(self, commit: str) -> Names:
        if names := self._names.get(commit):
            return names
        with self._indexing:
            names = self._names.get(commit) or self._index(commit)
            return self._names.put(commit, names, names.count + 1000)

    def _index(self, commit: str) -> Names:
        names = Names()
        output = (
            self._git.run("ls-tree", "-r", "-t", "-z", "--name-only", commit) if commit else b""
        )
        folders: dict[str, list[str]] = {}
        for path in normal(output.decode(errors="replace")).split("\0", MAX_NAMES)[:-1]:
            folder, _, name = path.rpartition("/")
            folders.setdefault(folder, []).append(name)
        for folder, held in folders.items():
            if self.ignored.isdisjoint(folder.split("/")):
                names.add(folder, held)
        return names


def _node(mode: bytes, oid: str) -> Node:
    if mode in (_FOLDER, _SUBMODULE):
        return Node("dir", oid if mode == _FOLDER else "")
    return Node("link" if mode == _LINK else "file", oid)


class GitTree(ProjectTree):
    def __init__(self, objects: Objects, commit: str) -> None:
        super().__init__(commit)
        self._objects = objects

    def named(self, name: str) -> Collection[str]:
        return self._objects.names(self._top.handle).paths(name)

    def names_everything(self) -> bool:
        return self._objects.names(self._top.handle).count < MAX_NAMES

    def _list(self, path: str, node: Node) -> Listing | None:
        ignored = path.rpartition("/")[2] in self._objects.ignored
        return None if ignored else self._objects.listing(node.handle)

    def _target(self, path: str, node: Node) -> str | None:
        pointer = normal(self._objects.blob(node.handle).decode(errors="replace"))
        target = posixpath.normpath(posixpath.join(parent(path), pointer))
        if target.partition("/")[0] in ("", ".."):
            return None
        return "" if target == "." else target

    def _content(self, node: Node) -> bytes:
        return self._objects.blob(node.handle)
