"""The checks that are in force in a conversation, and the worktrees in which it works.

A checks file is pinned: it is kept in `facts` as it was first read, until the person's next
message. `told` has the version of each list of checks that the model was given.
"""

from collections.abc import Iterable
from functools import cached_property, lru_cache, partial

from briefgate.core.values import Reference, fingerprint
from briefgate.features.checks import wording
from briefgate.features.checks.check import FILE_NAME
from briefgate.features.checks.file import CheckFile
from briefgate.features.checks.loader import ProjectChecks
from briefgate.features.checks.watched import WatchedWorktree
from briefgate.features.checks.worktree import Worktree
from briefgate.governor.events import NewTurn, Place, ToolCall
from briefgate.workspace.paths.actions import Unread
from briefgate.workspace.projects import ProjectTree
from briefgate.workspace.projects.folder_tree import checkout_of
from briefgate.workspace.projects.tree import join

PINNED, EDITED = "pinned:", "edited:"
_ALL_PINNED = f"{PINNED}all"
_LISTED, _WARNED = "listed:", "warned:"
_MOST_PROBLEMS = 10


class Scope:
    """Its methods do blocking I/O."""

    def __init__(self, place: Place, told: dict[str, str], facts: dict[str, str]) -> None:
        self._place, self._told, self._facts, self._tree = place, told, facts, place.workspace.tree
        self._checks = ProjectChecks(self._tree, partial(self._pin, self._tree))
        self._worktrees: dict[str, Worktree] = {}

    @cached_property
    def files(self) -> set[CheckFile]:
        """Look where the work is too, since the tree's index may lag behind."""
        paths = [self._place.working_folder, *_after(_LISTED, self._told), *self._pinned()]
        files = {file for path in paths for file in self._checks.above(path)}
        # Once all are pinned and every write is judged, a new file is found by the call under it.
        if not (_ALL_PINNED in self._facts and _need_files(files)) and self.knows_all:
            files.update(self._checks.indexed())
            if files:
                self._facts[_ALL_PINNED] = "1"
        return files

    def reach(self, turn: NewTurn) -> None:
        for reference in turn.references:
            self.files.update(self._checks.above(reference.path))

    @cached_property
    def knows_all(self) -> bool:
        return self._tree.names_everything()

    @property
    def has_checks(self) -> bool:
        return any(file.checks for file in self.files)

    @property
    def needs_files(self) -> bool:
        return _need_files(self.files)

    def watches(self, tool: str) -> bool:
        return any(file.watching_tool(tool) for file in self.files)

    def guards(self, write: Reference) -> bool:
        """Whether a call that writes this file has to be seen whole."""
        path = self._tree.resolve(write.path)
        return self._checks.needs_text(path) or bool(self._checks.naming(path, "protect"))

    def reached_by(self, calls: Iterable[ToolCall]) -> list[Worktree]:
        """The agent's own worktree comes first."""
        roots = [""]
        for call in calls:
            roots += [each.checkout for each in call.actions if not isinstance(each, Unread)]
        return [self._worktree(root) for root in dict.fromkeys(roots)]

    def marked(self, prefix: str) -> list[WatchedWorktree]:
        own = {self._tree.location: ""}
        trees = (self._worktree(own.get(root, root)) for root in _after(prefix, self._facts))
        return [tree for tree in trees if isinstance(tree, WatchedWorktree)]

    def newly_edited(self) -> list[str]:
        """Return each pinned file that has changed, once."""
        tree, paths = self._tree, set(self._pinned()) - set(_after(EDITED, self._facts))
        edited = [path for path in paths if tree.read_optional(path) != self._pin(tree, path)]
        self._facts.update({EDITED + path: "1" for path in edited})
        return sorted(edited)

    def listings(self, turn: NewTurn) -> list[str]:
        """Return the lists of checks that are new, changed or withdrawn, and mark them as told."""
        place, told = self._place, self._told
        paths = [each.path for each in turn.references if each.reach != "glance"]
        files: dict[str, CheckFile | None] = {}
        if not turn.for_write:
            files |= {folder: self._checks.in_folder(folder) for folder in _after(_LISTED, told)}
            if place.can.has_tools:  # Commands and tools are judged where the agent works.
                paths.append(place.working_folder)
        files |= {file.folder: file for path in paths for file in self._checks.above(path)}
        texts = []
        for folder, file in files.items():
            if file and file.problems:
                # A check that cannot be read guards nothing, so each history gets one warning.
                for problem in file.problems[:_MOST_PROBLEMS]:
                    place.trace.skip(f"a check in {file.path}", str(problem))
                key, version = _WARNED + file.folder, fingerprint(str(file.problems))
                if told.get(key) != version:
                    told[key], first = version, file.problems[0]
                    place.trace.warn(f"a check does not apply: {first}. Run `briefgate check`.")
            key, path = _LISTED + folder, wording.safe(place.spell(join(folder, FILE_NAME)))
            if not (file and file.checks):
                if told.pop(key, ""):
                    texts.append(wording.WITHDRAWN.format(path))
            elif told.get(key) != _version(file):
                if key in told:
                    texts.append(wording.REPLACED.format(path))
                texts.append(wording.listing(file, place.spell))
                told[key] = _version(file)
        return texts

    def _worktree(self, root: str) -> Worktree:
        """One that a call is only about to add is judged by the agent's own checks."""
        if root in self._worktrees:
            return self._worktrees[root]
        place, checks, checkout = self._place, self._checks, None
        if not root:
            checkout = checkout_of(self._tree)
        elif root in place.workspace.project.worktrees():
            tree = place.workspace.project.tree_at(root)
            checks, checkout = ProjectChecks(tree, partial(self._pin, tree)), checkout_of(tree)
        found = Worktree(place, root, checks, self._facts)
        if checkout and place.workspace.is_clients_own and place.can.has_tools and place.can.save:
            location = checks.tree.location
            found = WatchedWorktree(place, root, checks, self._facts, checkout, location)
        return self._worktrees.setdefault(root, found)

    def _pinned(self) -> list[str]:
        return _after(f"{PINNED}{self._tree.location}\t", self._facts)

    def _pin(self, tree: ProjectTree, path: str) -> bytes | None:
        """Latin-1 keeps any bytes as they are."""
        key = f"{PINNED}{tree.location}\t{path}"
        if key in self._facts:
            return self._facts[key].encode("latin-1")
        data = tree.read(path)
        if data:
            self._facts[key] = data.decode("latin-1")
        return data


def _need_files(files: Iterable[CheckFile]) -> bool:
    return any(file.kinds - {"command", "tool"} for file in files)


def _after(prefix: str, keys: Iterable[str]) -> list[str]:
    return [key.removeprefix(prefix) for key in keys if key.startswith(prefix)]


@lru_cache(maxsize=512)
def _version(file: CheckFile) -> str:
    """The version leaves out how the client spells the path, which may change."""
    return fingerprint(wording.listing(file, str))
