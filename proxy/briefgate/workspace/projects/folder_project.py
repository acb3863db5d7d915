"""A project in a folder on this machine, together with its git worktrees."""

import os
from collections.abc import Iterable
from functools import partial
from pathlib import Path

from briefgate.config.formats import Formats
from briefgate.config.loader import REPOSITORY_FILE
from briefgate.config.settings import Settings
from briefgate.core.errors import Forbidden, Unavailable
from briefgate.core.git import git_root
from briefgate.core.lru import expiring
from briefgate.core.values import DEFAULT
from briefgate.workspace.paths.frame import Frame
from briefgate.workspace.projects import checkouts, disk
from briefgate.workspace.projects.folder_tree import FolderTree
from briefgate.workspace.projects.identity import FolderIdentity, share_mark
from briefgate.workspace.projects.project import Origin, Project, Workspace, map_frame
from briefgate.workspace.projects.tree import MAX_NAMES, normal


def real_path(directory: str) -> Path | None:
    """Return where a stated directory would be on this machine, or None if it cannot be here."""
    if not Path(directory).is_absolute() or len(directory) > 4096:
        return None
    try:
        return Path(os.path.realpath(directory))
    except ValueError:  # It holds a NUL, or half a surrogate pair.
        return None


class FolderProject(Project):
    root: Path

    def __init__(
        self, name: str, folder: str, settings: Settings, formats: Formats, *, watch: bool = False
    ) -> None:
        super().__init__(name, settings, formats)
        self._spelled, self._watch = folder, watch
        self._is_gateway = settings.auth == "keys"
        self.home = Path(os.path.realpath(folder))
        """The folder that was configured, which may be a worktree."""
        self._checkout = git_root(self.home)
        self._below = self.home.relative_to(self._checkout)
        self.root, main = self.home, checkouts.main_checkout(self._checkout)
        if main and (main / self._below).is_dir():
            self.root = main / self._below
        self._checkouts = [self.home, self.root]
        shared = checkouts.shared_folder(self._checkout)
        if shared:
            self.root = shared / self._below
            share_mark(self.home, self.root)
        # Replicas of a gateway may mount a project in different places.
        self._is_named = self._is_gateway and name != DEFAULT and name in settings.projects
        self._identity = FolderIdentity(self.root, settings.state_dir)
        self._id = expiring(self._identity.current, 1)
        self._ignores_case = disk.ignores_case(self.home)
        self._files = {root: disk.FileCache(root) for root in (self.root, self.home)}
        self._trees: dict[Path, FolderTree] = {}
        self._through_links = expiring(self._follow_links, 1024, 0.5)
        self._nested = expiring(self._find_nested, 64)
        self._holder = disk.by_directory(self._find_holder, 256)
        depth = len(self._below.parts)
        self._branch = expiring(lambda root: checkouts.branch_of((root, *root.parents)[depth]), 64)

    @property
    def id(self) -> str:
        if self._is_named:
            return super().id
        return self._id()

    @property
    def absence(self) -> str:
        if all(map(os.path.isdir, {self.home, self.root})):
            return ""
        return (
            f"The folder of the project {self.name} has been moved or deleted. "
            "Put it back, or give briefgate its new place."
        )

    def tree(self, ref: str = "") -> FolderTree:
        return self._tree(self.home)

    def worktrees(self, but: Path | None = None) -> list[str]:
        return [str(root) for root in self._find_roots() if root != but]

    def tree_at(self, source: str) -> FolderTree:
        return self._tree(Path(source))

    def start(self) -> None:
        _ = self.id  # The id is claimed now, before the folder can be moved.
        self.tree().warm()

    def close(self) -> None:
        for tree in list(self._trees.values()):
            tree.close()

    def root_holding(self, real: Path) -> Path | None:
        """Return the innermost of this project's checkouts that holds a real path."""
        # Read afresh: callers keep the answer, and the path may be a worktree made a moment ago.
        roots, real = self._find_roots(), self._fold(real)
        holders = (root for root in roots if real.is_relative_to(self._fold(root)))
        return max(holders, key=lambda root: len(root.parts), default=None)

    def was_at(self, real: Path) -> bool:
        return not self._is_named and self._identity.was_at(real)

    def workspace(self, origin: Origin) -> Workspace:
        start = self._holder(origin.root or origin.start)
        if not start and not origin.root and origin.cwd and self.was_at(Path(origin.start)):
            start = self._holder(origin.cwd)  # The conversation has followed the folder.
        remarks: list[str] = []
        if start:
            # An agent that moves to another of the project's worktrees gets that one's briefs.
            root, frame = start
            cwd = origin.cwd or origin.start
            latest = self._holder(cwd)
            if latest:
                cwd = latest[1].cwd
                if latest[0] != root:
                    root, frame = latest
            frame = self._frame(root, frame.root, cwd or frame.cwd, frame.aliases)
        elif origin.root or origin.start or self._is_gateway:
            root = self.home
            frame, remarks = map_frame(origin, self.tree(), {self.name.lower(), root.name.lower()})
        else:
            root = self.home
            frame = self._frame(root, self._spelled, self._spelled, (str(root),))
        tree = self._tree(root)
        tree.warm()
        branch = origin.ref or origin.branch or self._branch(root)
        is_here = bool(start) or not (origin.root or origin.start)
        is_clients_own = is_here and not self._is_gateway
        return Workspace(self, tree, frame, branch, tuple(remarks), is_clients_own)

    def spec_dir(self, workflow: str) -> Path:
        path = self._spec_path(workflow)
        if self.absence:
            raise Unavailable(self.absence)
        if disk.inside(self.root, self.root / path) is None:
            raise Forbidden(f"{path} is a link that leaves the project. Make it a folder.")
        return self.root / path

    def _read(self, path: str) -> bytes | None:
        root = self.home if path == REPOSITORY_FILE else self.root  # Each branch has its settings.
        data = self._files[root].read(f"{root}/{path}")
        if data is None and root not in self._checkouts:  # Only a checkout has committed specs.
            return self._files[self.home].read(f"{self.home}/{path}")
        return data

    def _spec_folders(self) -> Iterable[str]:
        names: set[str] = set()
        for root in {self.root, self._checkouts[-1]}:
            folder = root / self.base_settings.notes.folder
            if disk.inside(root, folder) is not None:
                listing = disk.list_folder(str(folder))
                names.update(name for name, node in listing.items() if node.kind != "file")
        return names

    def tree_problems(self) -> list[str]:
        if not any(tree.is_too_large for tree in list(self._trees.values())):
            return []
        return [
            f"Only the first {MAX_NAMES:,} files are known by their bare names. "
            "Choose a smaller root, or git-ignore large folders."
        ]

    def _tree(self, root: Path) -> FolderTree:
        tree = self._trees.get(root)
        if tree:
            return tree
        tree = FolderTree(root, self._formats, lambda: self._nested(root), hurried=self._watch)
        return self._trees.setdefault(root, tree)

    def _frame(self, root: Path, spelled: str, cwd: str, aliases: tuple[str, ...]) -> Frame:
        """Frame a client on this machine. A gateway shows nobody where its own links lead."""
        if self._is_gateway:
            return Frame(spelled, cwd, aliases, self._ignores_case)
        links, others = partial(self._through_links, root), partial(self.worktrees, but=root)
        return Frame(spelled, cwd, aliases, self._ignores_case, links, worktrees=others)

    def _follow_links(self, root: Path, path: str) -> str | None:
        real = real_path(path)
        found = disk.inside(root, real) if real else None
        return normal(found) if found else found

    def _fold(self, path: Path) -> Path:
        return Path(str(path).lower()) if self._ignores_case else path

    def _find_roots(self) -> list[Path]:
        worktrees = [each / self._below for each in checkouts.linked_worktrees(self._checkout)]
        roots = list(dict.fromkeys([*self._checkouts, *worktrees]))
        for removed in self._trees.copy().keys() - roots:
            tree = self._trees.pop(removed, None)
            if tree:
                tree.close()
        return roots

    def _find_nested(self, root: Path) -> list[str]:
        others = (each for each in self._find_roots() if each != root and root in each.parents)
        return [normal(each.relative_to(root).as_posix()) for each in others]

    def _find_holder(self, directory: str) -> tuple[Path, Frame] | None:
        """Return the root that holds a stated directory, and a frame in the client's spelling."""
        real = real_path(directory)
        root = self.root_holding(real) if real else None
        if not real or not root:
            return None
        aliases = (str(root), self._spelled) if root == self.home else (str(root),)
        spelled = Path(directory)
        for candidate in (spelled, *spelled.parents):
            if self._fold(Path(os.path.realpath(candidate))) == self._fold(root):
                return root, Frame(str(candidate), directory, aliases)
        # After a link into a subfolder, the root has no spelling but ours. A gateway hides that.
        if self._is_gateway:
            return None
        return root, Frame(str(root), str(real), aliases)
