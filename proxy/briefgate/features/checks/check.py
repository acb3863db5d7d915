"""One check, one case of its being broken, and what a conversation remembers of it."""

from collections.abc import Iterable
from dataclasses import dataclass
from enum import StrEnum
from fnmatch import fnmatchcase
from typing import Any, Literal, NamedTuple

from briefgate.core.values import fingerprint
from briefgate.features.checks.patterns import LinePattern
from briefgate.workspace.paths.collector import UNKNOWN
from briefgate.workspace.projects.tree import join

FILE_NAME = "_CHECKS.yaml"

CheckKind = Literal["forbid", "protect", "command", "tool", "run", "with"]
Level = Literal["block", "ask", "remind"]
Moment = Literal["commit", "push", "finish"]


@dataclass(frozen=True, slots=True, eq=False)
class Check:
    name: str
    say: str
    kind: CheckKind
    level: Level
    folder: str
    line: int
    files: tuple[str, ...]
    pattern: LinePattern | None
    """Of `forbid`, `command`, `tool` or `run`. For `protect`, it is that of `by`."""
    unless: LinePattern | None
    globs: tuple[str, ...]
    """Of `protect` or `with`."""
    on: Literal["change", "create"]
    branches: tuple[str, ...]
    before: tuple[Moment, ...]
    bad_examples: tuple[Any, ...]
    good_examples: tuple[Any, ...]

    @property
    def file(self) -> str:
        return join(self.folder, FILE_NAME)

    @property
    def source(self) -> str:
        return getattr(self.pattern, "source", "")

    def excuses(self, texts: Iterable[bytes]) -> bool:
        return self.unless is not None and any(map(self.unless.matches, texts))

    def applies_on(self, branch: str) -> bool:
        """As in a list of files, `!` excludes, and the last glob that matches decides."""
        if UNKNOWN in branch:  # It may be any.
            return True
        for glob in reversed(self.branches):
            if fnmatchcase(branch, glob.removeprefix("!")):
                return not glob.startswith("!")
        return all(glob.startswith("!") for glob in self.branches)


@dataclass(frozen=True, slots=True)
class Firing:
    check: Check
    path: str = ""
    """The file that is written. For `run` and `with`, the last one that was."""
    line: int = 0
    """In that file, if it is known."""
    text: str = ""
    """The offending line, command or tool."""
    moment: Moment | None = None
    checkout: str = ""
    """The root of its worktree, if that is not the agent's own."""
    is_soft: bool = False
    """It is only worth a reminder, whatever the check's level."""
    hidden: bool = False
    """The command of `run` has run, but with no status to be seen."""

    @property
    def level(self) -> Level:
        if self.is_soft:
            return "remind"
        return self.check.level


class Mark(StrEnum):
    """Marks are keys in a conversation's `facts`. They are stored, so they keep their form."""

    SENT = "sent"
    """The check has sent the model back, and its files have not changed since."""
    WRITTEN = "written"
    """This path waits for the check's command or companion."""
    PAIRED = "paired"
    OWED = "owed"
    """This path was committed, though the check's command had not passed."""
    HIDDEN = "hidden"
    MADE = "made"
    """The conversation made this breach. The value is the version of its file."""
    WAIVED = "waived"
    """The breach was let through, or is only worth a reminder."""
    ALLOWED = "allowed"
    OPEN = "open"

    def key(self, check: Check, detail: str = "") -> str:
        return f"{self} {detail}\t{check.folder}\t{check.name}"

    def key_of(self, breach: Firing) -> str:
        """A line is known by its file and a hash of its text, since its number changes."""
        return self.key(breach.check, fingerprint(f"{breach.path}:{breach.text}"))

    def keys(self, facts: dict[str, str]) -> list[str]:
        return [key for key in facts if key.startswith(f"{self} ")]

    @staticmethod
    def clear(facts: dict[str, str], check: Check, *marks: "Mark") -> None:
        for mark in marks:
            facts.pop(mark.key(check), "")


class CheckProblem(NamedTuple):
    file: str
    line: int
    message: str

    def __str__(self) -> str:
        return f"{self.file}, line {self.line}: {self.message}"
