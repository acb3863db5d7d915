"""A conversation's work in a worktree on this machine, where git's state is the truth.

A snapshot is taken before a call and after it. What differs is the model's doing, whatever the
call said, and what changes at any other time is the person's. Three things are remembered:

- Snapshots, in `facts`: the conversation's first (FIRST) and its latest (LAST). While the agent
  has a call, BUSY has the commit at which that began.
- The breaches that the conversation made (`Mark.MADE`). One *stands* while it is on the disk or
  in an unpushed commit, and stops a push and the finish. A commit is judged whoever wrote it.
- For each `run` and `by`, the snapshot at which its command last passed. That is kept in a file,
  since it holds for every conversation and sub-agent.
"""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from itertools import compress
from pathlib import Path

from briefgate.config.programs import Use, known_programs, program_named
from briefgate.core.errors import NotFound
from briefgate.core.values import fingerprint
from briefgate.features.checks.check import Check, Firing, Mark, Moment
from briefgate.features.checks.file import judge_change
from briefgate.features.checks.git_commands import Staging, branch_after, gates, git_command
from briefgate.features.checks.worktree import Worktree, changes_by_path, redrafted
from briefgate.governor.events import CallResult
from briefgate.workspace.paths.actions import Action, CommandRun
from briefgate.workspace.projects.changes import BINARY, ChangedFile
from briefgate.workspace.projects.snapshots import Checkout

FIRST, LAST, BUSY = "first:", "last:", "busy:"


@dataclass(eq=False)
class WatchedWorktree(Worktree):
    _git: Checkout
    _location: str
    _head: str = ""

    def watch(self, *, is_running: bool) -> None:
        """A call is about to run, or the agent already has it."""
        if not self._head and BUSY + self._location not in self._facts:
            self._head = f"at {self._git.head}"
            self._look()
        if is_running:
            self._facts.setdefault(BUSY + self._location, self._head)

    def follow(self, results: Sequence[CallResult], *, was_interrupted: bool) -> list[Firing]:
        before, steps, head = self._look(), self._steps(results), self._git.head
        old_head = self._facts.pop(BUSY + self._location, head).removeprefix("at ")
        self._head, actions = "", [action for action, _ in steps]
        edits = self._git.edits(before, self._facts[LAST + self._location])
        if was_interrupted or (results and not any(map(_may_write_any, results))):
            named = changes_by_path(actions)
            edits = [edit for edit in edits if edit.path in named]
        for edit in edits:
            self._has_changed(edit.path, edit.status == "deleted")
        hidden = []
        for index, (command, result) in enumerate(steps):
            earlier, later = actions[:index], actions[index + 1 :]
            for check in self._checks.run_by(command):
                assert isinstance(command, CommandRun)
                # A commit that `&&` let through is proof too, whatever the agent reports.
                is_proved = head != old_head and _joined([command], gates(later, "commit"))
                if check.kind == "protect" or not self._is_outdated(check, edits, earlier, later):
                    hidden += self._has_run(check, command, result, is_proved)
        if head != old_head:
            # A script may commit, or edit and commit at once, without the command that was due.
            committed = self._git.between(old_head, head)
            for firing in self._not_passed(self._unmet("commit", self._facts)):
                is_strict = firing.check.kind == "run" and firing.level != "remind"
                if is_strict and firing.path in committed and not self._uncommitted(firing.path):
                    self._facts[Mark.OWED.key(firing.check)] = firing.path
        self._follow_lines(edits)
        return hidden + self._unlifted(self._new_breaches(edits))

    def finish(self) -> list[Firing]:
        """The model may have undone its changes, or their companions."""
        standing = self._unwaived(self.standing())
        if not [*Mark.WRITTEN.keys(self._facts), *Mark.OWED.keys(self._facts)]:
            return standing
        paths = [file.path for file in self._since_first()]
        paired = {check for path in paths for check in self._checks.naming(path, "with")}
        changed = {check for path in paths for check in self._checks.covering(path)}
        for check in changed - paired:
            self._facts.pop(Mark.PAIRED.key(check, "finish"), "")
        unmet = self._not_passed(super().finish())
        return standing + [firing for firing in unmet if firing.check in changed]

    def standing(
        self, revisions: Sequence[str] = (), coming: Sequence[Action] = ()
    ) -> list[Firing]:
        """Return the conversation's breaches on the disk, in unpushed commits and in `revisions`.

        The `coming` actions may mend them first.
        """
        if not Mark.MADE.keys(self._facts):
            return []
        git, wanted = self._git, self._checks.needs_text
        unpushed = {file.path: file for file in git.to_push(wanted)}
        if _joined(gates(coming, "commit"), gates(coming, "push")):
            for file in self._to_commit(coming):
                first = unpushed.get(file.path, file)
                unpushed[file.path] = replace(file, old_id=first.old_id, before=first.before)
        found = self._judge([file for file in unpushed.values() if file.new_id != file.old_id])
        found |= self._judge(_after(coming, self._since_first()))
        for tip in filter(None, git.ids(*revisions)):
            found |= self._judge(git.read(git.between(git.head, tip), wanted))
        return self._unlifted([each for each in found if self._is_made(each, found[each])])

    def _look(self) -> str:
        """Take a snapshot, and return the one before it."""
        now = self._git.snapshot()
        before = self._facts.get(LAST + self._location, now)
        self._facts[LAST + self._location] = now
        self._facts.setdefault(FIRST + self._location, now)
        return before

    def _is_outdated(
        self, check: Check, edits: list[ChangedFile], earlier: list[Action], later: list[Action]
    ) -> bool:
        """Whether the check's files may have changed after its command, in the same reply."""
        before, after = ({git_command(each).name for each in part} for part in (earlier, later))
        if "stash" in after or before & after & {"checkout", "switch"}:
            return True  # The command ran on other files, to compare.
        paths = {edit.path for edit in edits if check in self._checks.covering(edit.path)}
        unexplained = paths - changes_by_path(earlier).keys()
        if check.level != "remind" and unexplained and any(map(_may_write_unnamed, later)):
            return True
        return not paths.isdisjoint(changes_by_path(later))

    def _not_passed(self, firings: list[Firing]) -> list[Firing]:
        """Another conversation, or a sub-agent, may have run the command."""
        passed = [firing for firing in firings if self._holds(firing.check)]
        for firing in passed:
            super()._has_passed(firing.check)
        return [firing for firing in firings if firing not in passed]

    def _follow_lines(self, edits: list[ChangedFile]) -> None:
        """A line that the conversation made stays its own when it is reformatted or moved."""
        if not (edits and Mark.MADE.keys(self._facts)):
            return
        old = self._judge([replace(edit, before="", after=edit.before) for edit in edits])
        new = self._judge([replace(edit, before="") for edit in edits])
        kept = set(map(Mark.MADE.key_of, old)) & set(map(Mark.MADE.key_of, new))
        lost = [each for each in old if each.text and Mark.MADE.key_of(each) not in kept]
        checks = {each.check for each in self._unwaived(lost) if self._is_made(each, old[each])}
        for firing in new:
            if firing.check in checks and Mark.MADE.key_of(firing) not in kept:
                self._facts[Mark.MADE.key_of(firing)] = "1"

    def _new_breaches(self, edits: list[ChangedFile]) -> list[Firing]:
        """Mark breaches as the conversation's own, and return those that were not let through."""
        found = self._judge(edits)
        if not found:
            return []
        # An edit that undoes an earlier one, or completes a move, adds nothing since the start.
        added, made = set(map(_offence, self._judge(self._since_first()))), []
        for firing, file in found.items():
            if _offence(firing) in added and not self._holds(firing.check, firing.path):
                self._facts[Mark.MADE.key_of(firing)] = f"to {file.new_id}"
                made.append(firing)
        new = self._unwaived(made)
        self._facts |= {Mark.WAIVED.key_of(each): "1" for each in new if each.level == "remind"}
        return new

    def _is_excused(self, firing: Firing, actions: list[Action]) -> bool:
        """Moving an old line passes, and so does undoing a change to a protected file."""
        if not firing.path:
            return False
        if firing.check.kind == "forbid":
            changed = self._since_first()
            undone = [replace(file, before=file.after, after=file.before) for file in changed]
            return _offence(firing) in map(_offence, self._judge(undone))
        files = self._uncommitted(firing.path)
        if Mark.MADE.key_of(firing) in self._facts:  # The change may be committed by now.
            files += self._since_first(firing.path)
        # If the call does not show what it writes, the next look decides.
        is_git = any(git_command(action).name for action in actions)
        for file in files:
            after = _after(actions, [file])
            if not after or (after == [file] and self._is_made(firing, file)):
                return not after or is_git or bool(firing.check.pattern)
        return False

    def _at(self, moment: Moment, coming: list[Action], marks: dict[str, str]) -> list[Firing]:
        """Of the conversation's marks few count here, since git says what is committed."""
        git, gate = self._git, git_command(coming[-1])
        git.snapshot(thorough=True)
        marks = {key: marks[key] for key in [*Mark.HIDDEN.keys(marks), *Mark.OWED.keys(marks)]}
        changed = self._to_commit(coming)
        if moment == "commit":
            # A protected file passes if it is generated, or is back as the conversation found it.
            generating = {check for action in coming for check in self._checks.run_by(action)}
            firings = []
            for firing, file in self._judge(changed, coming).items():
                passes = firing.check in generating or self._holds(firing.check, firing.path)
                if Mark.MADE.key_of(firing) in self._facts:
                    passes = passes or not self._since_first(firing.path)
                # No generator changes the index and leaves the file on the disk as it is.
                if self._is_made(firing, file) or not (passes and self._uncommitted(firing.path)):
                    firings.append(firing)
            if "--amend" in gate.flags:
                changed += git.read(git.between(*git.ids("HEAD^", "HEAD")), lambda _: False)
        else:
            pushed = [each.lstrip("+").partition(":")[0] for each in gate.operands[1:]]
            firings = self.standing(pushed, coming)
            changed += git.to_push(lambda _: False)
        for file in changed:
            self._mark_due(file.path, file.status == "deleted", marks)
        for firing in self._unmet(moment, marks, coming):
            if self._holds(firing.check):
                Mark.clear(marks, firing.check, Mark.WRITTEN, Mark.OWED)
        firings = [replace(each, moment=moment) for each in self._unwaived(firings)]
        return firings + super()._at(moment, coming, marks)

    def _to_commit(self, coming: Sequence[Action]) -> list[ChangedFile]:
        """Return what the commits among these actions would hold."""
        if not gates(coming, "commit"):
            return []
        staging = Staging(coming, self._place.workspace.frame)
        files = self._git.to_commit(
            lambda path, is_tracked: staging.source(path, is_tracked) == "disk",
            self._checks.needs_text,
        )
        files = [file for file in files if staging.source(file.path, True) in ("disk", "index")]
        return _after(coming, files)

    def _has_passed(self, check: Check) -> None:
        super()._has_passed(check)
        self._pass_file(check).parent.mkdir(parents=True, exist_ok=True)
        self._pass_file(check).write_text(self._facts[LAST + self._location])

    def _holds(self, check: Check, path: str = "") -> bool:
        """Whether the check's files, or this one, are as they were when its command last passed."""

        def counts(changed: str) -> bool:
            return path in ("", changed) and check in self._checks.covering(changed)

        if check.kind in ("run", "protect"):
            with suppress(FileNotFoundError, NotFound):
                passed, now = self._pass_file(check).read_text(), self._git.snapshot()
                return not any(counts(file.path) for file in self._git.changes(passed, now, counts))
        return False

    def _pass_file(self, check: Check) -> Path:
        subject = (self._location, check.folder, check.name, check.level, check.source)
        return Path(self._place.settings.state_dir, "passes", fingerprint(repr(subject)))

    def _judge(
        self, changed: list[ChangedFile], coming: Sequence[Action] = ()
    ) -> dict[Firing, ChangedFile]:
        """Without `by`, a change to a protected file may be the generator's, so it is soft."""
        for file in changed:
            if file.problem not in ("", BINARY) and self._checks.needs_text(file.path):
                self._place.trace.skip(f"checking all of {file.path}", f"it {file.problem}")
        files, branch = {file.path: file for file in changed}, branch_after(coming, self._branch())
        return {
            replace(firing, is_soft=not firing.check.pattern): files[firing.path]
            for firing in judge_change(self._checks.governing(files), changed, branch)
            if firing.check.kind != "with"
        }

    def _since_first(self, path: str = "") -> list[ChangedFile]:
        """Return what differs from the first snapshot, in all files or in one."""
        now = self._git.snapshot()
        first = self._facts.get(FIRST + self._location, now)
        with suppress(NotFound):
            changed = self._git.changes(
                first, now, lambda each: each == path or self._checks.needs_text(each)
            )
            return [file for file in changed if path in ("", file.path)]
        self._facts[FIRST + self._location] = now
        return []

    def _uncommitted(self, path: str) -> list[ChangedFile]:
        changed = self._git.to_commit(lambda *_: True, path.__eq__)
        return [file for file in changed if file.path == path]

    def _is_made(self, firing: Firing, file: ChangedFile) -> bool:
        """A line is the conversation's in any version of its file, and a protected file in one."""
        version = self._facts.get(Mark.MADE.key_of(firing))
        return version is not None and (bool(firing.text) or version == f"to {file.new_id}")

    def _unwaived(self, firings: list[Firing]) -> list[Firing]:
        return [each for each in firings if Mark.WAIVED.key_of(each) not in self._facts]

    def _committed(self, paths: list[str]) -> list[str]:
        return list(compress(paths, self._git.ids(*(f"HEAD:./{path}" for path in paths))))

    def _branch(self) -> str:
        return self._git.branch


def _after(actions: Sequence[Action], files: list[ChangedFile]) -> list[ChangedFile]:
    """Return changed files as the actions would leave them, without those that they undo."""
    edits, changed = changes_by_path(actions), []
    for file in files:
        new = redrafted(file, edits.get(file.path, []))
        is_undone = new.new_id == new.old_id or (new.status, new.after) == ("modified", new.before)
        if new == file or not is_undone:
            changed.append(new)
    return changed


def _offence(firing: Firing) -> tuple[Check, str]:
    """A line is the same in any file."""
    return firing.check, firing.text or firing.path


def _joined(earlier: list[CommandRun], later: list[CommandRun]) -> bool:
    """Whether there are both kinds of command, and `&&` joins them."""
    joined = [second.runs_only_after(first) for second in later for first in earlier]
    return bool(joined) and all(joined)


def _may_write_any(result: CallResult) -> bool:
    """An edit tool changes only the files that it names, and a refused call changes none."""
    was_refused = result.failed and result.exit_status is None
    finder, name = result.call.finder, result.call.name
    return finder.delegates(name) or (finder.may_run(name) and not was_refused)


def _may_write_unnamed(action: Action) -> bool:
    if not isinstance(action, CommandRun) or git_command(action).name:
        return False
    program = action.spellings[-1][0]
    only_reads = program_named(program).operands in (Use.READ, Use.NONE)
    return not (only_reads or program in known_programs().glances)
