"""A conversation's work in one worktree, as far as its calls show it.

This is the early warning, and stands in where the checkout is not at hand. watched.py adds what
git knows.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

from briefgate.features.checks.check import Check, Firing, Mark, Moment
from briefgate.features.checks.file import command_line, judge_change
from briefgate.features.checks.git_commands import Staging, branch_after, git_command, moment_of
from briefgate.features.checks.incidents import Incidents
from briefgate.features.checks.loader import ANY_FILE, ProjectChecks
from briefgate.governor.events import CallResult, Place, ToolCall
from briefgate.workspace.paths.actions import Action, CommandRun, FileChange, ToolUse, Unread
from briefgate.workspace.projects.changes import MAX_TEXT_BYTES, ChangedFile, as_text
from briefgate.workspace.projects.tree import join


def judge_call(
    checks: ProjectChecks,
    actions: Sequence[Action],
    branch: str = "",
    read: Callable[[str], str] | None = None,
) -> list[Firing]:
    """`read` gives a file's text before the call, if that is not what the tree holds."""

    def in_tree(path: str) -> str:
        return as_text(checks.tree.read_optional(path) or b"")

    written = changes_by_path(actions)
    drafts = [draft(written[path], read or in_tree) for path in filter(checks.needs_text, written)]
    firings, unnumbered = [], {file.path for file in drafts if file.problem}
    for firing in judge_change(checks.governing(written), drafts, branch_after(actions, branch)):
        if firing.check.kind == "forbid":
            firings.append(replace(firing, line=0) if firing.path in unnumbered else firing)
    for index, action in enumerate(actions):
        found = []
        if isinstance(action, FileChange) and action.kind != "restore":
            found = _protected(checks, action, actions[index + 1 :])
        elif isinstance(action, CommandRun) and action.rules_folder is not None:
            for file in checks.above(action.rules_folder):
                for check in file.matching_command(action, "command"):
                    found.append(Firing(check, text=command_line(action.spellings[0])[0].decode()))
        elif isinstance(action, ToolUse) and action.folder is not None:
            for file in checks.above(action.folder):
                found += [Firing(check, text=action.name) for check in file.matching_tool(action)]
        for firing in found:
            if firing.check.applies_on(branch_after(actions[:index], branch)):
                firings.append(firing)
    return firings


def _protected(checks: ProjectChecks, change: FileChange, later: Sequence[Action]) -> list[Firing]:
    # A command comes after its own writes.
    command = next((each for each in later if not isinstance(each, FileChange)), None)
    if git_command(command).flags & {"--ours", "--theirs"}:
        return []  # One side of a conflict is git's to bring.
    firings, is_new = {}, change.kind != "delete" and not checks.tree.kind(change.path)
    paths = []
    if checks.tree.kind(change.path) != "dir":
        paths.append(change.path)
    elif change.kind != "mkdir":
        paths.append(join(change.path, ANY_FILE))
        if change.kind == "delete":
            for folder, names in checks.tree.walk(change.path):
                paths += [join(folder, name) for name in names]
    for path in paths:
        for check in checks.naming(path, "protect"):
            if check not in firings and (is_new or check.on != "create"):
                firings[check] = Firing(check, path.removesuffix(ANY_FILE))
    return [firings[check] for check in firings if check not in checks.run_by(command)]


def changes_by_path(actions: Sequence[Action]) -> dict[str, list[FileChange]]:
    changes: dict[str, list[FileChange]] = {}
    for action in actions:
        if isinstance(action, FileChange):
            changes.setdefault(action.path, []).append(action)
    return changes


def draft(changes: Sequence[FileChange], read: Callable[[str], str]) -> ChangedFile:
    """The whole file matters, since an edit of half a line can complete a pattern."""
    text = _plain(read(changes[0].moved_from or changes[0].path))
    return redrafted(ChangedFile(changes[0].path, "old", "new", text, text), changes)


def redrafted(file: ChangedFile, changes: Sequence[FileChange]) -> ChangedFile:
    """Apply further changes in order, as far as they show what they write.

    Where the file lacks the old text, as on a gateway, both texts are taken to stand at its end.
    """
    for change in changes:
        if change.kind == "restore":
            file = replace(file, new_id=file.old_id, after=file.before)
        elif change.kind == "delete":
            file = replace(file, new_id="", after="")
        elif change.content is not None:
            file = replace(file, after=_plain(change.content))
        for replacement in change.replacements:
            old, new, text = _plain(replacement.old), _plain(replacement.new), file.after
            if not old:
                file = replace(file, after=_extended(text, new))
            elif old not in text:
                file = replace(file, before=_extended(file.before, old), after=_extended(text, new))
                file = replace(file, problem="has other line numbers")
            elif len(text) + text.count(old) * len(new) <= MAX_TEXT_BYTES:
                count = -1 if replacement.everywhere else 1
                file = replace(file, after=text.replace(old, new, count))
    return file


def _plain(text: str) -> str:
    return text.replace("\r\n", "\n").removeprefix("\ufeff")


def _extended(text: str, more: str) -> str:
    if text and more and not text.endswith("\n"):
        return f"{text}\n{more}"
    return text + more


@dataclass(eq=False)
class Worktree:
    """`marks` is always the conversation's facts, or a table made to answer one question."""

    _place: Place
    _root: str
    """This is how actions name the worktree."""
    _checks: ProjectChecks
    _facts: dict[str, str]

    def actions(self, call: ToolCall) -> list[Action]:
        """Return those in this worktree. A write through a link changes the link's target."""
        actions: list[Action] = []
        for action in call.actions:
            if isinstance(action, FileChange) and action.kind != "delete":
                action = replace(action, path=self._checks.tree.resolve(action.path))
            if not isinstance(action, Unread) and action.checkout == self._root:
                actions.append(action)
        return actions

    def judge(
        self, actions: list[Action], earlier: list[Action], read: Callable[[str], str] | None
    ) -> list[Firing]:
        """The `earlier` actions belong to calls that were let through, and have not yet run."""
        branch = branch_after(earlier, self._branch())
        firings = judge_call(self._checks, actions, branch, read)
        with self._place.trace.shield("git was not asked whether a call undoes a change"):
            firings = [each for each in firings if not self._is_excused(each, actions)]
            firings += self._untracking(actions, branch_after(actions, branch))
        for index, action in enumerate(actions):
            moment, before = moment_of(action), [*earlier, *actions[:index]]
            if moment and isinstance(action, CommandRun):
                with self._place.trace.shield(f"the {moment} was not checked"):
                    firings += self._at(moment, [*before, action], dict(self._facts))
        return self._unlifted(firings)

    def finish(self) -> list[Firing]:
        """With an agent that reports no status, it is enough that a command has run."""
        firings = self._unlifted(self._unmet("finish", self._facts))
        return [each for each in firings if self._place.agent.reports_status or not each.hidden]

    def follow(self, results: Sequence[CallResult], *, was_interrupted: bool) -> list[Firing]:
        """Return the breaches that these calls made, and the runs that did not count."""
        hidden = []
        for action, result in self._steps(results):
            moment = moment_of(action)
            if isinstance(action, FileChange) and action.kind in ("write", "delete"):
                self._has_changed(action.path, action.kind == "delete")
            elif moment and not result.failed:
                # Each commit, and each push, needs a companion of its own.
                for key in [*Mark.WRITTEN.keys(self._facts), *Mark.PAIRED.keys(self._facts)]:
                    if key.partition("\t")[0].endswith(moment):
                        del self._facts[key]
            elif isinstance(action, CommandRun):
                for check in self._checks.run_by(action):
                    hidden += self._has_run(check, action, result)
        return hidden

    def _steps(self, results: Sequence[CallResult]) -> list[tuple[Action, CallResult]]:
        """A call that was refused did nothing, and neither did an edit that failed."""
        done = [each for each in results if not each.failed or each.exit_status is not None]
        return [(action, result) for result in done for action in self.actions(result.call)]

    def _has_changed(self, path: str, is_deleted: bool) -> None:
        self._mark_due(path, is_deleted, self._facts)
        for check in self._checks.covering(path):
            Mark.clear(self._facts, check, Mark.SENT, Mark.HIDDEN)
        Incidents(self._place.trace, self._facts).close(self._checks.naming(path, "with"), "mended")

    def _has_run(
        self, check: Check, command: CommandRun, result: CallResult, is_proved: bool = False
    ) -> list[Firing]:
        """Return a firing if the command's status was hidden, and the check needs to see it."""
        is_proved = is_proved or (result.exit_status == 0 and command.flow.proved)
        has_failed = result.failed and command.flow.may_fail and not is_proved
        Mark.clear(self._facts, check, Mark.HIDDEN)
        if check.kind == "protect" or is_proved or (check.level == "remind" and not has_failed):
            self._has_passed(check)
        elif not (has_failed or result.job):
            self._facts[Mark.HIDDEN.key(check)] = "1"
            return [Firing(check, hidden=True)]
        return []

    def _has_passed(self, check: Check) -> None:
        if check.kind == "run":
            Mark.clear(self._facts, check, Mark.WRITTEN, Mark.OWED, Mark.SENT)
            Incidents(self._place.trace, self._facts).close([check], "mended")

    def _mark_due(self, path: str, is_deleted: bool, marks: dict[str, str]) -> None:
        for check in self._checks.covering(path):
            if check.kind == "run":
                marks[Mark.WRITTEN.key(check)] = path
            elif check.kind == "with" and not is_deleted:
                marks |= {Mark.WRITTEN.key(check, moment): path for moment in check.before}
        if not is_deleted:
            for check in self._checks.naming(path, "with"):
                marks |= {Mark.PAIRED.key(check, moment): "1" for moment in check.before}

    def _at(self, moment: Moment, coming: list[Action], marks: dict[str, str]) -> list[Firing]:
        """The last of the `coming` actions commits or pushes. None has a status yet."""
        gate = coming[-1]
        for action in coming:
            if isinstance(action, FileChange) and action.kind in ("write", "delete"):
                self._mark_due(action.path, action.kind == "delete", marks)
            elif isinstance(action, CommandRun) and isinstance(gate, CommandRun):
                for check in self._checks.run_by(action):
                    marks[Mark.HIDDEN.key(check)] = "1"
                    if check.level == "remind" or gate.runs_only_after(action):
                        Mark.clear(marks, check, Mark.WRITTEN, Mark.OWED)
        return self._unmet(moment, marks, coming)

    def _unmet(
        self, moment: Moment, marks: dict[str, str], coming: Sequence[Action] = ()
    ) -> list[Firing]:
        firings, branch = {}, branch_after(coming, self._branch())
        for key in [*Mark.WRITTEN.keys(marks), *Mark.OWED.keys(marks)]:
            slot, folder, name = key.split("\t")
            file = self._checks.in_folder(folder)
            if not (file and name in file.named and slot.endswith((" ", moment))):
                continue
            check = file.named[name]
            is_due = moment in check.before or slot.startswith(Mark.OWED)
            if is_due and check.applies_on(branch) and Mark.PAIRED.key(check, moment) not in marks:
                is_hidden = Mark.HIDDEN.key(check) in marks
                firings[check] = Firing(check, marks[key], moment=moment, hidden=is_hidden)
        return list(firings.values())

    def _is_excused(self, firing: Firing, actions: list[Action]) -> bool:
        return False

    def _untracking(self, actions: list[Action], branch: str) -> list[Firing]:
        """To take a protected file out of the index is to delete it from the repository."""
        paths = Staging(actions, self._place.workspace.frame).untracked(self._checks.tree)
        paths = [path for path in paths if self._checks.naming(path, "protect")]
        gone = [ChangedFile(path, "old", "") for path in paths and self._committed(paths)]
        firings = judge_change(self._checks.governing(paths), gone, branch)
        return list({firing.check: firing for firing in firings}.values())

    def _committed(self, paths: list[str]) -> list[str]:
        return paths

    def _branch(self) -> str:
        return self._place.workspace.branch

    def _unlifted(self, firings: list[Firing]) -> list[Firing]:
        kept = [each for each in firings if Mark.ALLOWED.key(each.check) not in self._facts]
        return [replace(each, checkout=self._root) for each in kept]
