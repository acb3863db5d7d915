"""What every kind of project offers, and where its root lies on a machine that we cannot see."""

import logging
import re
from abc import ABC, abstractmethod
from collections.abc import Collection, Iterable
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from msgspec import Struct

from briefgate.config.formats import Formats
from briefgate.config.loader import REPOSITORY_FILE, with_repository_file
from briefgate.config.settings import Settings
from briefgate.core.errors import ConfigError, InvalidInput
from briefgate.core.lru import expiring
from briefgate.core.values import check_workflow_name
from briefgate.workspace.paths.collector import Collector
from briefgate.workspace.paths.frame import Frame, Tree
from briefgate.workspace.projects.tree import ProjectTree, Unreadable, join, normal

log = logging.getLogger("briefgate")

SPEC_FILES = ("manifest.json", "description.yaml", "plan.yaml", "nodes.yaml", "variables.yaml")
# Nobody checks a project out as a whole drive or home folder. So /app, in a container, is the
# root even if the project has an `app` folder.
_NEVER_A_ROOT = re.compile(
    r"(?:/?[a-z]:|/mnt/[a-z])?(?:/(?:home|users)(?:/[^/]+)?|/root|/workspaces)?/*", re.IGNORECASE
)
_MAX_DEPTH = 64


class Origin(Struct, frozen=True, omit_defaults=True):
    """Where a conversation says that it works. Unknown fields are empty. The ledger stores it, so
    fields may be added, but never changed."""

    project_id: str = ""
    """The other fields led to this project."""
    workflow: str = ""
    agent: str = ""
    root: str = ""
    ref: str = ""
    """These two are named on purpose, by URL or header. The agent states the rest."""
    first_cwd: str = ""
    """This chooses the project and the mapping, so that both hold after a `cd`."""
    cwd: str = ""
    stated_root: str = ""
    branch: str = ""

    @property
    def start(self) -> str:
        """The directory in which the conversation began."""
        return self.first_cwd or self.cwd or self.stated_root


def map_frame(origin: Origin, tree: Tree, names: Collection[str]) -> tuple[Frame, list[str]]:
    """Return the client's view of `tree`, and remarks. A clone often has one of `names`."""
    root, remarks = origin.root, []
    if not root and origin.start:
        # The agent's own idea of the root holds if the tree bears it out.
        root, below = origin.stated_root, None
        if not _NEVER_A_ROOT.fullmatch(root.replace("\\", "/")):
            below = Frame(root, root).inside(origin.start)
        if below is None or tree.kind(below.partition("/")[0]) != "dir":
            root = _root_by_tail(origin.start, tree, names)
        if root != origin.stated_root:
            remarks.append(
                f"The project's root is taken to be {root}. If it is not, send X-Briefgate-Root."
            )
    return Frame(root, origin.cwd or origin.start or root), remarks


def _root_by_tail(directory: str, tree: Tree, names: Collection[str]) -> str:
    directory = directory.rstrip("\\/") or directory
    steps = list(re.finditer(r"[^\\/]+", directory))[-_MAX_DEPTH:]
    parts = [normal(step[0]) for step in steps]
    # Each place where the root could end, outermost first, with the names below it.
    cuts = [
        (directory[: step.end()], parts[index].lower() in names, parts[index + 1 :])
        for index, step in enumerate(steps)
        if not _NEVER_A_ROOT.fullmatch(directory[: step.end()].replace("\\", "/"))
    ]
    found = Collector(tree, Frame(directory, directory))

    def is_folder(tail: list[str]) -> bool:
        return found.kind(found.place("/".join([".", *tail]))) == "dir"

    fits = [(root, named) for root, named, tail in cuts if is_folder(tail)]
    if len(fits) > 1:
        # ~/code/shop is the root, not the package `shop` inside a checkout called `code`.
        (longest, longest_named), (shorter, shorter_named) = fits[:2]
        is_next = len(re.split(r"[\\/]+", shorter[len(longest) :])) == 2
        if is_next and shorter_named and not longest_named:
            return shorter
        return longest
    # The directory may be one that was never pushed, below one that was. One folder's name is
    # weak evidence (~/work/src/checkout), unless it follows the project's.
    partly = (root for root, named, tail in cuts if is_folder(tail[: 1 if named else 2]))
    return next(partly, directory)


@dataclass(frozen=True, slots=True)
class Workspace:
    """A project as one request sees it: at its branch, and under its paths."""

    project: "Project"
    tree: ProjectTree
    frame: Frame
    branch: str
    remarks: tuple[str, ...] = ()
    """The trace shows these guesses and fall-backs."""
    is_clients_own: bool = False
    """We read the very files that the client works on, and not a gateway's copy of them."""


class Project(ABC):
    root: Path | None = None
    """The notes are here, in the main checkout if this is a worktree. A git project has none."""

    def __init__(self, name: str, settings: Settings, formats: Formats) -> None:
        self.name, self._formats = name, formats
        self.base_settings = settings
        self._applied: tuple[Settings, bytes | None, Settings] = (settings, None, settings)
        self._faults: dict[str, str] = {}
        self._recent = expiring(self._read_or_report, 256)
        self._specs: dict[str, list[bytes | None]] = {}

    @property
    def id(self) -> str:
        """The store knows the project by this key, which shows no path. Does blocking I/O."""
        return f"named-{self.name}"

    @property
    def absence(self) -> str:
        """A message that the project's files are not where they were, or "" while they are."""
        return ""

    @abstractmethod
    def tree(self, ref: str = "") -> ProjectTree:
        """`ref` chooses among a git project's branches."""

    def worktrees(self) -> list[str]:
        """List the project's real root in each of its checkouts on this machine."""
        return []

    @abstractmethod
    def tree_at(self, source: str) -> ProjectTree:
        """Return the tree of one of the `worktrees`, or of a commit that the mirror has."""

    @abstractmethod
    def workspace(self, origin: Origin) -> Workspace:
        """Map a request that is known to be this project's."""

    @abstractmethod
    def start(self) -> None:
        """Begin indexing or fetching, ahead of the first request."""

    @abstractmethod
    def close(self) -> None: ...

    @abstractmethod
    def tree_problems(self) -> list[str]:
        """List whatever keeps the tree from being complete or current."""

    @abstractmethod
    def _read(self, path: str) -> bytes | None:
        """Read one of our own files in the project, even if git ignores it. Raises Unreadable."""

    @abstractmethod
    def _spec_folders(self) -> Iterable[str]: ...

    def spec_dir(self, workflow: str) -> Path | None:
        """Return the workflow's folder, which need not exist. A git project has none."""
        return None

    @property
    def settings(self) -> Settings:
        """The repository's own file is applied. A bad edit leaves the last good one in force."""
        base, data = self.base_settings, self._recent(REPOSITORY_FILE)
        known_base, known_data, settings = self._applied
        if base is known_base and data is known_data:
            return settings
        if base is not known_base:
            settings = base
        try:
            if data is not None and not data.strip() and settings is not base:
                raise ConfigError("it is empty. To go back to the defaults, delete it.")
            applied, refused = with_repository_file(base, data) if data else (base, [])
            self._formats.check(applied.briefs.formats)
            settings = applied
            if refused:
                raise ConfigError(
                    "a repository may set only `briefs` and `notes.enabled`, so these are "
                    f"ignored: {', '.join(refused)}. Move them to your own config.yaml."
                )
            self._faults.pop("settings", None)
        except ConfigError as error:
            fault = str(error)
            if not fault.startswith(REPOSITORY_FILE):
                fault = f"{REPOSITORY_FILE}: {fault}"
            self._report("settings", fault)
        self._applied = (base, data, settings)
        return settings

    @property
    def faults(self) -> list[str]:
        """What is wrong with the repository's place, own settings and spec files."""
        _ = self.settings
        return [fault for fault in (self.absence, *self._faults.values()) if fault]

    @property
    def problems(self) -> list[str]:
        return self.faults + self.tree_problems()

    def spec_file(self, workflow: str, name: str, *, fresh: bool = False) -> bytes | None:
        """Return the same object while the file is unchanged. An unreadable file is a fault.

        `fresh` is for a reader about to store it: it gets the newest version, or None.
        """
        path = self._spec_path(workflow, name)
        if fresh:
            return self._read_or_report(path)
        return self._recent(path)

    def workflows(self) -> list[str]:
        names = []
        for name in self._spec_folders():
            with suppress(InvalidInput):
                names.append(check_workflow_name(name))
        return sorted(names)

    def changed_workflows(self) -> list[str]:
        """List the workflows whose spec files changed since the last call. Use only one poller."""
        before = self._specs
        self._specs = {
            workflow: [self.spec_file(workflow, name) for name in SPEC_FILES]
            for workflow in self.workflows()
        }
        return [name for name, files in self._specs.items() if files != before.get(name)]

    def _spec_path(self, workflow: str, name: str = "") -> str:
        return join(f"{self.base_settings.notes.folder}/{check_workflow_name(workflow)}", name)

    def _read_or_report(self, path: str) -> bytes | None:
        try:
            data = self._read(path)
        except Unreadable as error:
            self._report(path, f"{path} {error}.")
            return None
        self._faults.pop(path, None)
        return data

    def _report(self, subject: str, fault: str) -> None:
        if self._faults.get(subject) != fault and len(self._faults) < 100:
            self._faults[subject] = fault
            log.warning("%s: %s", self.name, fault)
