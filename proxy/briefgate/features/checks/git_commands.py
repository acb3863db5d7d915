"""What a call's git commands mean for checks: a commit, a push, a new branch, or staged files."""

import re
from collections.abc import Sequence
from fnmatch import fnmatchcase
from typing import Literal, NamedTuple

from briefgate.config.programs import known_programs
from briefgate.features.checks.check import Moment
from briefgate.workspace.paths.actions import Action, CommandRun, FileChange
from briefgate.workspace.paths.collector import UNKNOWN
from briefgate.workspace.paths.frame import Frame
from briefgate.workspace.projects.tree import ProjectTree, join

Source = Literal["disk", "index", "head", "nowhere"]

_MOMENTS: dict[str, Moment] = {"commit": "commit", "push": "push"}
_VALUE_FOLLOWS = re.compile(
    r"-[^-mFCct]*[mFCct]|--(\S*message|\S*file|author|date|fixup|squash|trailer|cleanup|template)"
)
_EXCLUDES = re.compile(r":[!^]|:\(exclude\)")


class GitCommand(NamedTuple):
    name: str = ""
    flags: frozenset[str] = frozenset()
    operands: tuple[str, ...] = ()
    folder: str = ""


def git_command(action: Action | None) -> GitCommand:
    """It has no name unless version control really acts on the project here."""
    if not isinstance(action, CommandRun) or action.folder is None:
        return GitCommand()
    program, *arguments = action.spellings[-1]
    if program not in known_programs().version_control or not arguments:
        return GitCommand()
    flags, operands, words = set(), [], iter(arguments[1:])
    for word in words:
        if word.startswith("--"):
            flags.add(word)
        elif word.startswith("-") and word != "-":
            flags |= {f"-{letter}" for letter in "".join(word[1:].partition("m")[:2])}
        else:
            operands.append(word)
        if arguments[0] == "commit" and _VALUE_FOLLOWS.fullmatch(word):
            next(words, "")
    if flags & {"--dry-run", "--help", "-h"}:
        return GitCommand()
    return GitCommand(arguments[0], frozenset(flags), tuple(operands), action.folder)


def moment_of(action: Action) -> Moment | None:
    return _MOMENTS.get(git_command(action).name)


def gates(actions: Sequence[Action], moment: Moment) -> list[CommandRun]:
    return [each for each in actions if isinstance(each, CommandRun) and moment_of(each) == moment]


def branch_after(actions: Sequence[Action], branch: str) -> str:
    """`git switch -c topic && git commit` does not commit on the branch where it starts."""
    visited = [UNKNOWN, branch]
    for previous, action in zip([None, *actions], actions, strict=False):
        name, flags, operands, _ = git_command(action)
        restores_files = isinstance(previous, FileChange) and previous.kind == "restore"
        if name == "branch" and flags & {"-m", "-M", "--move"} and len(operands) == 1:
            visited[-1] = operands[0]
        if name not in ("switch", "checkout") or "--" in flags:
            continue
        if flags & {"-d", "--detach"}:
            visited.append("")
        elif operands and flags & {"-b", "-B", "-c", "-C", "--create", "--orphan"}:
            visited.append(operands[0].replace(UNKNOWN, "…"))  # It is none of the old ones.
        elif len(operands) == 1 and operands[0] != "." and not restores_files:
            target = operands[0]
            if flags & {"-t", "--track"}:
                target = target.partition("/")[2]
            elif target in ("-", "@{-1}"):
                target = visited[-2]
            visited.append(target.replace("@{", UNKNOWN))
    return visited[-1]


class Staging:
    """Which version of each file the commits among some actions would take."""

    def __init__(self, actions: Sequence[Action], frame: Frame) -> None:
        self._frame = frame
        self._steps: list[tuple[Source, list[str], list[str], bool]] = []
        """Each has the paths that it names and excludes, and whether it takes untracked ones."""
        commands = [each for each in map(git_command, actions) if each.name]
        commits = [each for each in commands if each.name == "commit"]
        for name, flags, operands, folder in commands:
            words = [word for word in operands if not _EXCLUDES.match(word) and word != "HEAD"]
            named = self._paths(words or [UNKNOWN], folder)
            unstages = name == "reset" or (name == "restore" and "--staged" in flags)
            untracks = name in ("rm", "update-index") and flags & {"--cached", "--force-remove"}
            others = [_EXCLUDES.sub("", word) for word in operands if word not in words]
            if untracks and words and "-n" not in flags and UNKNOWN not in "".join(words):
                self._steps.append(("nowhere", named, self._paths(others, folder), True))
            elif name in ("add", "stage", "rm", "mv"):
                takes_new = not flags & {"-u", "--update"}
                self._steps.append(("disk", named, self._paths(others, folder), takes_new))
            elif name == "commit" and (words or flags & {"-a", "--all"}):
                if words and len(commits) == 1 and not flags & {"-i", "--include"}:
                    self._steps.append(("head", ["*"], [], True))
                self._steps.append(("disk", named, [], False))
            elif unstages and "--soft" not in flags and UNKNOWN not in "".join(words):
                self._steps.append(("head", named, [], True))

    def source(self, path: str, is_tracked: bool) -> Source:
        for source, named, excluded, takes_new in reversed(self._steps):
            if (is_tracked or takes_new) and _covers(named, path) and not _covers(excluded, path):
                return source
        return "index"

    def untracked(self, tree: ProjectTree) -> list[str]:
        """List the files that stay on the disk but leave the index, so a commit deletes them."""
        paths = []
        for spec in (x for source, named, *_ in self._steps if source == "nowhere" for x in named):
            if tree.kind(spec) == "file":
                paths.append(spec)
            else:
                below = tree.walk(tree.nearest_folder(spec))
                paths += [join(folder, name) for folder, names in below for name in names]
        return [path for path in paths if self.source(path, is_tracked=False) == "nowhere"]

    def _paths(self, words: list[str], folder: str) -> list[str]:
        """A word that the shell works out, or that starts above the project, may name any file."""
        paths = []
        for word in words:
            path = self._frame.inside(word, self._frame.locate(folder, self._frame.top))
            is_above = word.startswith(":/") or (path is None and word.rstrip("/").endswith(".."))
            if UNKNOWN in word or is_above or path == "":
                paths.append("*")
            elif path:
                paths.append(path)
        return paths


def _covers(specs: list[str], path: str) -> bool:
    return any(f"{path}/".startswith(f"{spec}/") or fnmatchcase(path, spec) for spec in specs)
