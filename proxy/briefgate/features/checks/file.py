"""The checks of one `_CHECKS.yaml`, indexed so that a call meets all of them at once."""

import json
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from itertools import chain, islice

from briefgate.features.checks.check import FILE_NAME, Check, CheckKind, CheckProblem, Firing
from briefgate.features.checks.patterns import LinePattern, PatternSet, encoded, glob_regexes
from briefgate.workspace.paths.actions import CommandRun, ToolUse
from briefgate.workspace.paths.collector import UNKNOWN
from briefgate.workspace.projects.changes import ChangedFile
from briefgate.workspace.projects.tree import join

KINDS = ("forbid", "protect", "with")
"""A change alone shows whether these are kept."""
_MOST_MATCHES = 10_000


class _GlobIndex:
    """Which checks' globs match a path. Checks often share theirs, and those are tried once."""

    def __init__(self, folder: str, globs_by_check: dict[Check, tuple[str, ...]]) -> None:
        self._prefix = f"{folder}/".lstrip("/")
        self._checks: dict[tuple[str, ...], list[Check]] = {}
        for check, globs in globs_by_check.items():
            self._checks.setdefault(globs, []).append(check)
        self._lines = [(globs, *line) for globs in self._checks for line in glob_regexes(globs)]
        self._set = PatternSet([regex for _, regex, _ in self._lines])

    def matching(self, path: str) -> list[Check]:
        if not f"{path}/".startswith(self._prefix):
            return []
        included = {}  # As in git, the last match decides.
        for index in self._set.matching(encoded(path[len(self._prefix) :])):
            globs, _, includes = self._lines[index]
            included[globs] = includes
        return [check for globs in included if included[globs] for check in self._checks[globs]]


class CheckFile:
    """Paths are the project's. No check applies to one outside `folder`."""

    def __init__(
        self, folder: str, checks: Sequence[Check], problems: Sequence[CheckProblem] = ()
    ) -> None:
        self.folder, self.checks, self.problems = folder, checks, problems
        self.path = join(folder, FILE_NAME)
        self.named = {check.name: check for check in checks}
        self.kinds = {check.kind for check in checks}
        self._files = _GlobIndex(folder, {check: check.files for check in checks})
        self._globs = _GlobIndex(folder, {check: check.globs for check in checks if check.globs})
        self._patterns: dict[CheckKind, tuple[list[tuple[Check, LinePattern]], PatternSet]] = {}
        for kind in self.kinds:
            alike = [(each, each.pattern) for each in checks if each.kind == kind and each.pattern]
            self._patterns[kind] = alike, PatternSet([pattern.regex for _, pattern in alike])

    def covering(self, path: str) -> list[Check]:
        """The checks whose `files` match."""
        return self._files.matching(path)

    def naming(self, path: str, kind: CheckKind) -> list[Check]:
        """The checks whose `protect`, or `with`, matches."""
        checks = [each for each in self._globs.matching(path) if each.kind == kind]
        return [check for check in checks if kind == "with" or check in self.covering(path)]

    def judge(self, changed: Sequence[ChangedFile]) -> Iterator[Firing]:
        """Judge a whole change by `protect`, `forbid` and `with`."""
        waiting: dict[Check, str] = {}
        paired: set[Check] = set()
        for file in changed:
            for check in self.naming(file.path, "protect"):
                if check.on != "create" or file.status == "added":
                    yield Firing(check, file.path, 1)
            if file.status != "deleted":
                paired.update(self.naming(file.path, "with"))
                for check in self.covering(file.path):
                    waiting.setdefault(check, file.path)
        added = [x for file in changed for x in self.forbidden(file.path, file.before, file.after)]
        if added:  # A line that left one file under a check may come up in another.
            removed = (self.forbidden(file.path, file.after, file.before) for file in changed)
            moved = Counter((firing.check, firing.text) for firing in chain.from_iterable(removed))
            for firing in added:
                moved[firing.check, firing.text] -= 1
                if moved[firing.check, firing.text] < 0:
                    yield firing
        for check, path in waiting.items():
            if check.kind == "with" and check not in paired:
                yield Firing(check, path, 1)

    def forbidden(self, path: str, before: str, after: str) -> list[Firing]:
        """Return each new line that breaks a `forbid`."""
        new, added = encoded(after), {}
        for check, _ in self._matching("forbid", new):
            if check in self.covering(path):
                found, known = offences(check, new), offences(check, encoded(before))
                unused = Counter(text for _, text in known)
                for number, text in found:
                    unused[text] -= 1
                    if unused[text] < 0 and len(found) > len(known):
                        added[check, number] = Firing(check, path, number, text.decode())
        return list(added.values())

    def matching_command(self, command: CommandRun, kind: CheckKind) -> list[Check]:
        """Return the checks whose `command`, `run` or `by` matches, where `unless` does not."""
        lines = [command_line(words) for words in command.patterns_see]
        found: dict[Check, None] = {}
        for line, quoted in lines:
            for check, pattern in self._matching(kind, line):
                # A match that starts in a quoted argument is only a mention.
                starts = (start for start, _ in islice(pattern.spans(line), 100))
                if any(all(start not in each for each in quoted) for start in starts):
                    found[check] = None
        return [check for check in found if not check.excuses(line for line, _ in lines)]

    def watching_tool(self, name: str) -> list[Check]:
        text = encoded(name)
        return [check for check, pattern in self._matching("tool", text) if pattern.matches(text)]

    def matching_tool(self, use: ToolUse) -> list[Check]:
        checks = self.watching_tool(use.name)
        if use.arguments == UNKNOWN:  # A script computes them, and they may well be right.
            return [check for check in checks if not check.unless]
        texts = [use.arguments]
        if not isinstance(use.arguments, str):  # A pattern may expect spaces, or none.
            gaps = ((", ", ": "), (",", ":"))
            texts = [json.dumps(use.arguments, ensure_ascii=False, separators=gap) for gap in gaps]
        return [check for check in checks if not check.excuses(map(encoded, texts))]

    def _matching(self, kind: CheckKind, text: bytes) -> list[tuple[Check, LinePattern]]:
        if kind not in self._patterns:
            return []
        checks, patterns = self._patterns[kind]
        return [checks[index] for index in patterns.matching(text)]


def judge_change(
    files: Iterable[CheckFile], changed: Sequence[ChangedFile], branch: str = ""
) -> list[Firing]:
    firings = (firing for file in files for firing in file.judge(changed))
    applying = [firing for firing in firings if firing.check.applies_on(branch)]
    return sorted(applying, key=lambda firing: (firing.path, firing.line))


def needs_text(files: Iterable[CheckFile], path: str) -> bool:
    return any(check.kind == "forbid" for file in files for check in file.covering(path))


def command_line(words: Sequence[str]) -> tuple[bytes, list[range]]:
    """A command on one line, and where its quoted arguments are: those with white space."""
    line, quoted = bytearray(), []
    for word in words:
        parts = word.replace(UNKNOWN, "…").split()
        text = encoded(" ".join(parts))
        if len(parts) != 1:
            text = b'"%s"' % text
            quoted.append(range(len(line), len(line) + len(text)))
        line += text + b" "
    return bytes(line[:-1]), quoted


def offences(check: Check, text: bytes) -> list[tuple[int, bytes]]:
    """Return the number and the text of the line of each match that `unless` does not excuse."""
    assert check.pattern
    lines, found = text.split(b"\n"), []
    first, counted, last = 0, 0, -1
    for start, end in islice(check.pattern.spans(text), _MOST_MATCHES):
        # `^\s*` also matches the blank lines above.
        start = end - len(text[start:end].lstrip() or text[start:end])
        first += text.count(b"\n", counted, start)
        # A waiver on the line above is spent if that line has a match of its own.
        top = min(first, max(first - 1, last + 1))
        counted, last = start, first + text.count(b"\n", start, max(start, end - 1))
        if not check.excuses(lines[top : last + 1]):
            found.append((first + 1, lines[first].strip()))
    return found
