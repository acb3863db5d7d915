"""Checks in a conversation: before a call, after it, and when the model ends its turn.

- `on_call` asks each worktree that a call reaches to judge it, and sends the model back.
- `on_release` says that the agent has the call, so what changes from now on is the model's.
- `on_turn` follows the calls' results, and tells the model what they broke.
- `on_finish` sends the model back once for what is unmet, and gives each incident its outcome.

Any event may have a new instance, so what must last is in `facts`: marks (check.py), pinned checks
files (scope.py), snapshots (watched.py) and open incidents (incidents.py).
"""

import re
from collections.abc import Sequence
from functools import partial
from posixpath import basename

from briefgate.features.checks import wording
from briefgate.features.checks.check import FILE_NAME, Firing, Mark
from briefgate.features.checks.git_commands import moment_of
from briefgate.features.checks.incidents import Incidents
from briefgate.features.checks.scope import EDITED, PINNED, Scope
from briefgate.features.checks.watched import BUSY, FIRST, WatchedWorktree
from briefgate.features.checks.worktree import changes_by_path
from briefgate.features.rule_edits import rule_edits
from briefgate.governor.advice import PASS, WAIT, Advice, Stop, Verdict
from briefgate.governor.events import CallResult, NewTurn, Place, ToolCall
from briefgate.governor.governor import Feature, Interest
from briefgate.governor.state import State
from briefgate.workspace.paths.actions import FileChange, Unread
from briefgate.workspace.projects.changes import as_text

_INHERITED = (PINNED, Mark.ALLOWED, Mark.WAIVED)
_SET_ASIDE = ("refs/stash", "@{-1}")
_ALLOW = r"(?im)(?:^|[.!,;:]\s)\W*(?:(?:yes|ok|please|now|and|I)\s+)*allow\s+`?{}(?![\w?-])"


class ChecksFeature(Feature):
    name = "checks"
    failure = "the list of checks was left out"

    def __init__(self, place: Place, state: State) -> None:
        super().__init__(place, state)
        # A sub-agent starts with its parent's facts, but answers only for its own work.
        owner = f"of {place.actor.conversation}"
        if place.is_sub_agent and self.facts and self.facts.get("sub-agent") != owner:
            self.facts = {key: self.facts[key] for key in self.facts if key.startswith(_INHERITED)}
            self.facts["sub-agent"] = owner
        self._scope = Scope(place, self.told, self.facts)
        self._incidents = Incidents(place.trace, self.facts)
        self._results: Sequence[CallResult] = ()
        self._released: list[ToolCall] = []
        self._judged: dict[tuple[str, str], list[Firing]] = {}
        """An agent may run a call at once and change its file, so each is judged only once."""

    @property
    def _judges_calls(self) -> bool:
        """A project without checks pays nothing for them."""
        return self.place.can.stop_calls and (self._scope.has_checks or not self._scope.knows_all)

    def interest(self) -> Interest:
        can, interest = self.place.can, Interest.NONE
        if can.tell_person:
            interest |= Interest.RELEASES
        if self._scope.has_checks and not can.stop_calls:
            self.place.trace.warn("calls are not checked under `n` > 1 or `background`")
        if self._judges_calls:
            interest |= Interest.CALLS | Interest.RELEASES
            if can.has_tools:
                interest |= Interest.FINISH
        return interest

    def on_results(self, results: Sequence[CallResult]) -> Advice:
        """They are followed in `on_turn`, which knows whether the person has stepped in."""
        self._results = [*self._results, *results]
        return Advice()

    def on_turn(self, turn: NewTurn) -> Advice:
        advice = Advice()
        self._scope.reach(turn)
        if not turn.for_write and (self.facts or self._scope.has_checks):
            typed = turn.typed()
            with self.place.trace.shield("what the last calls changed was not checked"):
                advice = self._look_back(turn, typed)
            if typed:  # So edited checks apply, and the person may have lifted some.
                for key in [key for key in self.facts if key.startswith((PINNED, EDITED))]:
                    del self.facts[key]
                self._scope = Scope(self.place, self.told, self.facts)
                self._scope.reach(turn)
                for check in (check for file in self._scope.files for check in file.checks):
                    allows = _ALLOW.format(re.escape(check.name))
                    if check.level == "ask" and re.search(allows, typed):
                        self.facts[Mark.ALLOWED.key(check)] = "1"
                        self.place.trace.allowed.append(f"{check.file}#{check.name}")
        if turn.can_add:
            advice.rules[:0] = self._scope.listings(turn)
        return advice

    def concerns(self, call: ToolCall) -> bool:
        if not self._judges_calls:
            return False
        scope, finder, tool = self._scope, call.finder, call.name
        if scope.watches(tool) or finder.may_run(tool) or finder.may_call_others(tool):
            return True
        may_write = finder.may_write(tool) or finder.delegates(tool)
        return may_write and (scope.needs_files or not scope.knows_all)

    def on_call(self, call: ToolCall) -> Verdict:
        if not call.complete:
            scope, writes = self._scope, call.writes
            if writes is None or scope.watches(call.name) or any(map(scope.guards, writes)):
                return WAIT
            self._watch([], is_running=False)
            return PASS
        self._watch([call], is_running=False)
        firings = [each for each in self._judge(call) if not self._was_reminded(each)]
        if call.last_round:  # A reminder is not worth the task.
            firings = [each for each in firings if each.level != "remind"]
        if not firings:
            return PASS
        names = ", ".join(dict.fromkeys(each.check.name for each in firings))
        return Stop(
            f"it breaks the check {names[:200]}",
            partial(self._send_back, call, firings),
            for_person=wording.ended(firings, call.name),
            question=wording.question(firings),
        )

    def on_release(self, call: ToolCall) -> Advice:
        if self._judges_calls:
            self._let_through(call)
        self._released.append(call)
        return rule_edits(self.place, call, "the checks file", lambda x: basename(x) == FILE_NAME)

    def on_finish(self, *, last_round: bool) -> Advice:
        if not self._judges_calls:
            return Advice()
        trees = dict.fromkeys([*self._scope.reached_by([]), *self._scope.marked(FIRST)])
        firings = [firing for tree in trees for firing in tree.finish()]
        new = [each for each in firings if Mark.SENT.key(each.check) not in self.facts]
        self._incidents.open(new, [], found=True)
        if new and not last_round:
            self._mark_sent(new)
            notice = wording.notice(new, "sent the model back to work", new[0].check.say)
            return Advice(rules=[wording.at_finish(new, self.place.spell)], notices=[notice])
        unmet = {each.check: each for each in firings if each.level != "remind"}
        self._incidents.close(unmet, "stopped")
        asking = self._incidents.settle([*firings, *self._standing()])
        lines = [*map(wording.unmet, unmet.values()), *map(wording.asked, asking)]
        self.place.trace.ended_by += lines
        return Advice(last_words=lines)

    def _look_back(self, turn: NewTurn, typed: str) -> Advice:
        """Judge what the last calls did, and tell the model."""
        results, self._results, self._released = self._results, (), []
        self._judged.clear()
        advice = Advice()
        calls = [each.call for each in results if each.call.name]
        if typed:
            self._incidents.settle(self._standing())
        else:
            for path in self._scope.newly_edited():
                if all(path not in changes_by_path(call.actions) for call in calls):
                    self.place.trace.rule_edits.append(path)
                    advice.notices.append(f"The checks file {path[:200]} was changed.")
        firings = self._judge_texts([each.call for each in results if not each.call.name])
        firings += self._follow(results, turn, was_typed=bool(typed))
        advice.rules += wording.not_counted(firings, self.place.agent)
        breaches = [each for each in firings if not each.hidden]
        if breaches:
            self._incidents.open(breaches, calls, found=bool(calls))
            advice.rules.append(wording.afterwards(breaches, self.place.spell))
            advice.notices.append(wording.notice(breaches, "fired after a call"))
        return advice

    def _follow(
        self, results: Sequence[CallResult], turn: NewTurn, was_typed: bool
    ) -> list[Firing]:
        firings, busy = [], self._scope.marked(BUSY)
        if not (busy or any(_may_write(each.call) for each in results)):
            return []
        reached = self._scope.reached_by(result.call for result in results)
        for tree in dict.fromkeys([*reached, *busy]):
            # A new history may bring calls from long ago, which say nothing of today's files.
            is_old = turn.first and isinstance(tree, WatchedWorktree)
            own = [each for each in results if each.was_judged or not is_old]
            has_ended = bool(own) and all(each.output and not each.failed for each in own)
            if tree in busy or (any(_may_write(x.call) for x in own) and self._scope.needs_files):
                firings += tree.follow(own, was_interrupted=was_typed and not has_ended)
        return firings

    def _standing(self) -> list[Firing]:
        """A breach that was only stashed, or left behind on a branch, is not mended."""
        if not Mark.OPEN.keys(self.facts):
            return []
        return [each for tree in self._scope.marked(FIRST) for each in tree.standing(_SET_ASIDE)]

    def _watch(self, calls: list[ToolCall], *, is_running: bool) -> None:
        with self.place.trace.shield("what this call changes will not be checked"):
            for tree in self._scope.reached_by(calls):
                if self._scope.needs_files and isinstance(tree, WatchedWorktree):
                    tree.watch(is_running=is_running)

    def _judge(self, call: ToolCall) -> list[Firing]:
        key = (call.name, call.arguments)
        if key not in self._judged:
            firings = []
            for tree in self._scope.reached_by([call]):
                earlier = [action for each in self._released for action in tree.actions(each)]
                firings += tree.judge(tree.actions(call), earlier, call.text_before)
            self._judged[key] = firings
            for action in call.actions:
                if isinstance(action, Unread):
                    self.place.trace.warn(f"part of a call was not checked first: {action.why}")
        return self._judged[key]

    def _mark_sent(self, firings: list[Firing]) -> None:
        self.facts |= {Mark.SENT.key(each.check): "1" for each in firings}

    def _was_reminded(self, firing: Firing) -> bool:
        return firing.level == "remind" and Mark.SENT.key(firing.check) in self.facts

    def _send_back(self, call: ToolCall, firings: list[Firing]) -> Advice:
        trace, spell = self.place.trace, self.place.spell
        advice = Advice([wording.not_run(firings, spell)], rules=[wording.advice(firings, spell)])
        advice.rules += wording.not_counted(firings, self.place.agent)
        trace.calls_stopped += 1
        self._incidents.open(firings, [call], found=False)
        if call.last_round and not self._released:  # The reply ends with `for_person`.
            self._incidents.close([each.check for each in firings], "stopped")
            trace.ended_by.append(wording.ended(firings, call.name))
        else:
            advice.notices.append(wording.notice(firings, f"stopped a call of {call.name[:100]}"))
        if not call.last_round:
            self._mark_sent([each for each in firings if each.level == "remind"])
        return advice

    def _let_through(self, call: ToolCall) -> None:
        """Whatever the call still breaks was overridden, and is not held against it again."""
        firings = []
        if self.concerns(call):
            firings = self._judge(call)
        elif not (_may_write(call) or Mark.OPEN.keys(self.facts)):
            return
        unheard = [each for each in firings if not self._was_reminded(each)]
        self._incidents.open(unheard, [call], found=False)
        self._incidents.close([each.check for each in firings], "overridden")
        self.facts |= {Mark.WAIVED.key_of(each): "1" for each in firings}
        kinds = {"command", "tool"}
        changes = (each for each in call.actions if isinstance(each, FileChange))
        if self._scope.marked(FIRST):
            kinds |= {"forbid", "protect"}
        elif any(change.content or change.replacements for change in changes):
            kinds.add("forbid")
        self._incidents.went_on(kinds, [moment_of(each) for each in call.actions])
        self._judged.clear()
        if _may_write(call) and self._scope.needs_files:
            self._watch([call], is_running=True)

    def _judge_texts(self, texts: list[ToolCall]) -> list[Firing]:
        """Only the last reply that did anything is judged, since some agents resend all as new."""
        actions = next((text.actions for text in reversed(texts) if text.actions), [])
        if not actions:
            return []
        contents = [(one.content or "").split() for one in actions if isinstance(one, FileChange)]

        def text_before(path: str) -> str:
            """The agent has made its edit by now. Of a file that it replaced, nothing is left."""
            text = as_text(self.place.workspace.tree.read_optional(path) or b"")
            if text.split() in contents:
                return ""
            return text

        return self._scope.reached_by([])[0].judge(actions, [], text_before)


def _may_write(call: ToolCall) -> bool:
    return not call.name or call.may_write or call.finder.delegates(call.name)
