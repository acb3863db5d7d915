"""Find and read `_CHECKS.yaml` files. A wrong check is reported by its line, and the rest apply."""

import re
import unicodedata
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from functools import lru_cache
from typing import Any, Literal, get_args

import yaml
from msgspec import Struct, field

from briefgate.config.documents import convert, parse_with_nodes
from briefgate.core.errors import ConfigError
from briefgate.core.text import decode, one_line
from briefgate.features.checks.check import FILE_NAME, Check, CheckKind, CheckProblem, Level, Moment
from briefgate.features.checks.file import CheckFile, needs_text
from briefgate.features.checks.patterns import LinePattern, glob_regexes
from briefgate.workspace.paths.actions import Action, CommandRun
from briefgate.workspace.projects import ProjectTree, Unreadable
from briefgate.workspace.projects.tree import join, lineage, parent

MOST_BYTES = 256 << 10
_KINDS: tuple[CheckKind, ...] = get_args(CheckKind)
_CURLY_QUOTES = re.compile(r"[‘“].*[’”]", re.DOTALL)
_QUOTING = "Put patterns and globs in 'single quotes'"
_LISTS = ("files", "protect", "with", "before", "branch")
_MARKER = re.compile(r"(?m)^([<|=>])\1{6}(?: .*)?$")
_KINDS_OF_KEY = {"before": ("run", "with"), "by": ("protect",), "on": ("protect",)}
ANY_FILE = "\x01"
"""This stands for the unnamed files in a folder."""


class CheckExamples(Struct, forbid_unknown_fields=True):
    bad: list[Any] = []
    good: list[Any] = []


class CheckEntry(Struct, forbid_unknown_fields=True):
    """One item of the file. rules/checks.schema.json says the same to editors."""

    name: str
    say: str
    level: Level | None = None
    files: tuple[str, ...] = ("**",)
    forbid: str | None = None
    protect: tuple[str, ...] | None = None
    command: str | None = None
    tool: str | None = None
    run: str | None = None
    with_: tuple[str, ...] | None = field(default=None, name="with")
    unless: str | None = None
    by: str | None = None
    on: Literal["change", "create"] = "change"
    branch: tuple[str, ...] = ()
    before: tuple[Moment, ...] | None = None
    examples: CheckExamples = field(default_factory=CheckExamples)


@lru_cache(maxsize=512)
def load_checks(folder: str, data: bytes) -> CheckFile:
    """No content makes it raise. In a merge conflict, the checks of both sides apply."""
    path = join(folder, FILE_NAME)
    problems: list[CheckProblem] = []
    try:
        if len(data) > MOST_BYTES:
            raise ValueError(f"it is larger than {MOST_BYTES >> 10} KB")
        text = decode(data)
        checks = _checks(_one_side(text, "<"), folder, problems)
        marker = _MARKER.search(text)
        if marker:
            checks = _checks(_one_side(text, "="), folder, []) | checks
            line = text.count("\n", 0, marker.start()) + 1
            problems.append(CheckProblem(path, line, "this is a merge conflict; resolve it"))
        return CheckFile(folder, list(checks.values()), sorted(problems))
    except ValueError as error:
        return CheckFile(folder, [], [CheckProblem(path, 1, f"no check is read: {error}")])


def _one_side(text: str, side: str) -> str:
    """Blank all of each conflict but the part after the marker `side`. Lines keep their numbers."""
    lines, is_kept = [], True
    for line in text.split("\n"):
        if _MARKER.match(line):
            is_kept = line[0] in (side, ">")
            lines.append("")
        else:
            lines.append(line if is_kept else "")
    return "\n".join(lines)


def _checks(text: str, folder: str, problems: list[CheckProblem]) -> dict[str, Check]:
    path = join(folder, FILE_NAME)
    checks: dict[str, Check] = {}
    for item, lines in _items(text, path, problems):
        try:
            check = _check(item, folder, lines[""])
            if check.name in checks:
                raise ConfigError("another check in this file has that name")
            checks[check.name] = check
        except ConfigError as error:
            message = str(error).removeprefix(": ")
            key = re.split(r"\W", message.removeprefix("`"))[0]  # A message starts with its key.
            if isinstance(item, dict) and isinstance(item.get("name"), str):
                message = f"{one_line(item['name'])[:100]}: {message}"
            problems.append(CheckProblem(path, lines.get(key, lines[""]), message))
    return checks


def _items(
    text: str, path: str, problems: list[CheckProblem], offset: int = 0
) -> Iterator[tuple[Any, dict[str, int]]]:
    """Each item, with the line of each key and, under "", its own."""
    try:
        items, sequence = parse_with_nodes(text.encode("utf-8-sig"), "", keep_spelling=True)
    except ConfigError as error:
        # One unquoted `**/*.py` must not turn off its neighbours, so each item is tried alone.
        indent = re.search(r"(?m)^ *- ", text)
        parts = re.split(f"(?m)^(?={indent[0]})", text) if indent else []
        parts = [part for part in parts if part]
        if len(parts) < 2:
            line, message = 1, f"it{error}"
            placed = re.fullmatch(r", line (\d+): (.*)", str(error), re.DOTALL)
            if placed:
                line, message = int(placed[1]), f"{placed[2]}. {_QUOTING}"
            problems.append(CheckProblem(path, offset + line, message))
            return
        for part in parts:
            yield from _items(part, path, problems, offset)
            offset += part.count("\n")
        return
    if items is None:
        return
    if not isinstance(items, list):
        message = "this must be a list of checks, each starting with `- name:`"
        problems.append(CheckProblem(path, offset + 1, message))
        return
    for item, node in zip(items, sequence.value, strict=True):
        keys = [key for key, _ in node.value] if isinstance(node, yaml.MappingNode) else []
        lines = {key.value: offset + key.start_mark.line + 1 for key in keys}
        yield item, lines | {"": offset + node.start_mark.line + 1}


def _check(item: Any, folder: str, line: int) -> Check:
    if isinstance(item, dict):
        item = item | {key: [item[key]] for key in _LISTS if isinstance(item.get(key), str)}
    entry = convert(item, CheckEntry, "")
    given = {kind: getattr(entry, "with_" if kind == "with" else kind) for kind in _KINDS}
    kinds = [kind for kind in _KINDS if given[kind] is not None]
    if len(kinds) != 1:
        raise ConfigError(f"give exactly one of: {', '.join(_KINDS)}")
    kind = kinds[0]
    at_moments, has_globs = kind in ("run", "with"), kind in ("protect", "with")
    for key, its_kinds in _KINDS_OF_KEY.items():
        if key in item and kind not in its_kinds:
            raise ConfigError(f"`{key}` goes only with `{'` and `'.join(its_kinds)}`")
    if entry.unless is not None and has_globs:
        raise ConfigError(f"`unless` does not go with `{kind}`; exclude with a `!` glob")
    for key in ("name", "say", "files", "before", "unless", "by", "branch", kind):
        if key in item and not item[key]:
            raise ConfigError(f"`{key}` is empty")
    return Check(
        name=one_line(entry.name),
        say=one_line(entry.say),
        kind=kind,
        level=entry.level or ("remind" if at_moments else "block"),
        folder=folder,
        line=line,
        files=_globs("files", entry.files),
        pattern=_pattern("by", entry.by) if has_globs else _pattern(kind, given[kind]),
        unless=_pattern("unless", entry.unless),
        on=entry.on,
        branches=entry.branch,
        globs=_globs(kind, given[kind]) if has_globs else (),
        before=(entry.before or get_args(Moment)) if at_moments else (),
        bad_examples=tuple(entry.examples.bad),
        good_examples=tuple(entry.examples.good),
    )


def _pattern(key: str, source: str | None) -> LinePattern | None:
    if source is None:
        return None
    with _validating(key, "pattern", [source]):
        return LinePattern(source.removesuffix("\n"))  # YAML's `|` and `>` leave a line end.


def _globs(key: str, globs: tuple[str, ...]) -> tuple[str, ...]:
    with _validating(key, "glob", globs):
        glob_regexes(globs)
    return tuple(unicodedata.normalize("NFC", glob) for glob in globs)


@contextmanager
def _validating(key: str, what: str, texts: Iterable[str]) -> Iterator[None]:
    try:
        for text in texts:
            if _CURLY_QUOTES.fullmatch(text):
                raise ValueError("YAML takes its curly quotes as part of it; use 'straight' ones")
            if "\b" in text:
                raise ValueError("in double quotes, \\b is a backspace; use 'single quotes'")
        yield
    except ValueError as error:
        raise ConfigError(f"`{key}` is not a valid {what}: {error}") from None


class ProjectChecks:
    """It remembers what it finds, so make a new one for each request or command."""

    def __init__(
        self, tree: ProjectTree, read: Callable[[str], bytes | None] | None = None
    ) -> None:
        """`read` gives a checks file by its path, if that is not what the tree holds."""
        self.tree, self._read = tree, read or tree.read
        self._files: dict[str, CheckFile | None] = {}
        self._above: dict[str, list[CheckFile]] = {}

    def in_folder(self, folder: str) -> CheckFile | None:
        if folder not in self._files:
            path = join(folder, FILE_NAME)
            try:
                data = self._read(path)
                self._files[folder] = None if data is None else load_checks(folder, data)
            except Unreadable as error:
                self._files[folder] = CheckFile(folder, [], [CheckProblem(path, 1, f"it {error}")])
        return self._files[folder]

    def above(self, path: str) -> list[CheckFile]:
        """Those that govern a file or folder, from the root down. It need not exist."""
        # A folder may be gone, while its checks are still in force.
        start = self.tree.resolve(path)
        if self.tree.kind(start) != "dir":
            start = parent(start)
        if start not in self._above:
            files = map(self.in_folder, lineage(start, self.tree.worktree_of(start)))
            self._above[start] = [file for file in files if file][::-1]
        return self._above[start]

    def covering(self, path: str) -> list[Check]:
        """Return the checks whose `files` match. A folder stands for any file in it."""
        if self.tree.kind(path) == "dir":
            path = join(path, ANY_FILE)
        return [check for file in self.above(path) for check in file.covering(path)]

    def naming(self, path: str, kind: CheckKind) -> list[Check]:
        return [check for file in self.above(path) for check in file.naming(path, kind)]

    def governing(self, paths: Iterable[str]) -> list[CheckFile]:
        return list(dict.fromkeys(file for path in paths for file in self.above(path)))

    def needs_text(self, path: str) -> bool:
        return needs_text(self.above(path), path)

    def run_by(self, command: Action | None) -> list[Check]:
        """Return the checks whose `run` or `by` it is. It may run in any folder of the project."""
        if not isinstance(command, CommandRun) or command.folder is None:
            return []
        files = {*self.above(command.folder), *self.indexed(), *filter(None, self._files.values())}
        kinds: tuple[CheckKind, ...] = ("run", "protect")
        found = (file.matching_command(command, kind) for file in files for kind in kinds)
        return [check for checks in found for check in checks]

    def indexed(self) -> Iterator[CheckFile]:
        """All of them if `tree.names_everything()`, at the cost of a lookup."""
        folders = {"", *map(parent, self.tree.named(FILE_NAME))}
        return filter(None, map(self.in_folder, sorted(folders)))

    def all(self) -> list[CheckFile]:
        """It may wait for the tree's index."""
        folders = [folder for folder, names in self.tree.folders() if FILE_NAME in names]
        return list(filter(None, map(self.in_folder, folders)))
