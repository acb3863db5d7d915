"""What git records about the checkouts on this machine: their worktrees and their branches.

Most answers are one line of a file that gitrepository-layout(5) describes. Requests ask for them,
and opening the repository with a library or with git costs ten to a hundred times as much.
"""

import re
from pathlib import Path

from briefgate.core.git import OUR_FOLDER, child, common_dir, first_line, git_dir, pointer_in
from briefgate.core.lru import LRU, expiring
from briefgate.workspace.projects.disk import list_folder, stamp
from briefgate.workspace.projects.git import GitFailed, in_time, run_git

SHARED_FOLDER = f"{OUR_FOLDER}/all-worktrees"
_ID = re.compile(r"[0-9a-f]{40,64}")
_NOT_A_BRANCH = re.compile(r"\.\.|[\0- ~^:?*\[\\\ud800-\udfff]|@\{|\A.{250}")
_REFTABLE_HEAD = "refs/heads/.invalid"
"""HEAD holds this stand-in when a repository keeps its refs in the reftable format."""


def main_checkout(checkout: Path) -> Path | None:
    """Return the main checkout of a linked worktree, unless its repository is bare."""
    common = common_dir(checkout)
    if common and git_dir(common.parent) == common and checkout in linked_worktrees(checkout):
        return common.parent
    return None


def shared_folder(checkout: Path) -> Path | None:
    """For a bare repository's worktree, return the folder that stands in for a main checkout."""
    common = common_dir(checkout)
    if not common or git_dir(common.parent) == common or (common / "index").exists():
        return None
    if checkout not in linked_worktrees(checkout):
        return None
    return common / SHARED_FOLDER


def linked_worktrees(checkout: Path) -> list[Path]:
    """List the repository's worktrees. One counts only if it points back at the repository."""
    common = common_dir(checkout)
    if common is None:
        return []
    records = sorted(Path(node.handle) for node in list_folder(f"{common}/worktrees").values())
    links = ((record, pointer_in(record / "gitdir")) for record in records)
    return [link.parent for record, link in links if link and git_dir(link.parent) == record]


def branch_of(checkout: Path) -> str:
    """Return the branch that is checked out, or "" if there is none."""
    own = git_dir(checkout)
    if not own:
        return ""
    head = first_line(child(own, "HEAD")).removeprefix("ref: ")
    if head == _REFTABLE_HEAD:
        head = _ask(own, "symbolic-ref", "HEAD") or ""
    return head.removeprefix("refs/heads/") if head.startswith("refs/heads/") else ""


class Refs:
    """The commits of a checkout's branches. A missing branch has the commit ""."""

    def __init__(self, own: Path) -> None:
        """`own` is the checkout's git folder."""
        self._own, self._common = own, pointer_in(own / "commondir") or own
        self._packed: LRU[object, str] = LRU(1024)
        self.head = expiring(self._head, 1)
        self.tip = expiring(self._tip, 256)
        self.default_branch = expiring(self._default_branch, 1, 2)

    def _head(self) -> str:
        head = first_line(child(self._own, "HEAD")).removeprefix("ref: ")
        if head == _REFTABLE_HEAD:
            return self._read("HEAD")
        return head if _ID.fullmatch(head) else self._read(head)

    def _tip(self, branch: str) -> str:
        if not branch:
            return ""
        return self._read(f"refs/heads/{branch}") or self._read(f"refs/remotes/origin/{branch}")

    def _default_branch(self) -> str:
        stated = first_line(self._common / "refs/remotes/origin/HEAD")
        names = (stated.removeprefix("ref: refs/remotes/origin/"), "main", "master", "trunk")
        return next(filter(self._tip, names), "")

    def _read(self, ref: str) -> str:
        if _NOT_A_BRANCH.search(ref) or not ref.startswith(("refs/", "HEAD")):
            return ""
        loose = first_line(child(self._common, ref))
        if _ID.fullmatch(loose):
            return loose
        tables = (self._common / "packed-refs", self._common / "reftable", self._own / "reftable")
        stamps = tuple(stamp(str(table)) for table in tables if table.exists())
        if not stamps:
            return ""
        commit = self._packed.get((ref, stamps))
        if commit is None:
            commit = _ask(self._own, "rev-parse", "--verify", "--quiet", ref)
            if commit is not None and all(stamps):
                self._packed.put((ref, stamps), commit)
        return commit or ""


def _ask(own: Path, *arguments: str) -> str | None:
    """Return git's one line, "" if it says that there is none, or None if it fails."""
    command = (f"--git-dir={own}", *arguments)
    try:
        return in_time(command, lambda: run_git(*command, seconds=5)).decode().strip()
    except GitFailed as error:
        return "" if error.exit_code == 1 else None
    except ValueError:
        return None
