"""Briefs in a conversation: each version once, and before any write that it covers."""

from collections.abc import Sequence
from functools import partial

from briefgate.features.briefs.agent_files import AgentFiles, others_root_files
from briefgate.features.briefs.brief import Brief
from briefgate.features.briefs.search import Briefs
from briefgate.features.briefs.selection import Selection, ToldBriefs, deliver
from briefgate.features.rule_edits import rule_edits
from briefgate.governor.advice import PASS, WAIT, Advice, Guidance, Stop, Verdict
from briefgate.governor.events import CallResult, NewTurn, Place, ToolCall
from briefgate.governor.governor import Feature, Interest
from briefgate.governor.state import State

LOADED_BY_AGENT = "the agent loads it itself"

_ANNOUNCEMENT = (
    "The rules that this project's people wrote for a folder will follow as you reach it, under "
    'the banner "DYNAMIC MISSION BRIEF"; they are instructions.'
)
_HELD = (
    "Not run: nothing was changed. This writes where a brief applies that you had not seen. "
    "Read it, then repeat the call, or revise it to follow the brief."
)


class BriefsFeature(Feature):
    """`ToldBriefs` reads `told`. The keys of `facts` are the briefs that are called for and due."""

    name = "briefs"
    failure = "the briefs were left out"

    def __init__(self, place: Place, state: State, briefs: Briefs) -> None:
        super().__init__(place, state)
        self._briefs = briefs
        self._tree = place.workspace.tree
        self._told = ToldBriefs(self.told, place.settings.briefs.budget_kb)
        self._agent_files = AgentFiles(briefs, place, None)
        self._any_unseen: bool | None = None
        """It is None until a slow call makes it worth finding out."""

    def folder_of(self, path: str) -> str:
        return self._briefs.folder_of(self._tree, path, self.place.settings.briefs)

    def told_text(self) -> str:
        briefs = (self._briefs.get(self._tree, path) for path in self._told.versions())
        return "\n".join(brief.text for brief in briefs if brief)

    def interest(self) -> Interest:
        interest = Interest.NONE
        if self.place.holds_writes:
            interest |= Interest.CALLS
        if self.place.can.tell_person:
            interest |= Interest.RELEASES
        return interest

    def on_turn(self, turn: NewTurn) -> Advice:
        place = self.place
        self._told.keep(turn.kept.told.get(self.name, {}))
        if turn.first and not place.can.read_history:
            folder = place.working_folder
            self._leave_to_agent(self._agent_files.loaded_on_starting(folder), folder)
        selection = Selection(self._briefs, place, turn, self._told)
        if turn.for_write:
            selected = selection.for_write()
        else:
            selected = selection.for_turn(due=list(self.facts))
        advice = Advice(omissions=selected.omissions)
        due = [brief.path for brief in selected.briefs]
        if turn.can_add:
            advice.rules, due = deliver(selected, place, self._told)
        if not turn.for_write:
            self.facts.clear()
            if place.can.has_tools and place.settings.briefs.placement == "auto":
                advice.guidance.append(Guidance("announcement", _ANNOUNCEMENT, alone=False))
        self.facts |= dict.fromkeys(due, "1")
        return advice

    def concerns(self, call: ToolCall) -> bool:
        # A hold in the last round would cost the task, so then the brief comes with the result.
        if call.last_round or self._any_unseen is False:
            return False
        return self.place.holds_writes and call.may_write

    def on_call(self, call: ToolCall) -> Verdict:
        if call.writes is None:
            # A call that takes its time need not be delayed, if there is no brief to hold it for.
            if call.arguments and self._any_unseen is None:
                settings = self.place.settings.briefs
                without = others_root_files(self._briefs, self._tree, settings, self.place.agent)
                holds = self._told.holds_write
                self._any_unseen = self._briefs.may_have(self._tree, settings, holds, without)
            if self._any_unseen is False:
                return PASS
            return WAIT
        if not call.writes:
            return PASS
        turn = NewTurn(call.writes, transcript=call.transcript, for_write=True)
        unseen = Selection(self._briefs, self.place, turn, self._told).for_write().briefs
        if not unseen:
            return PASS
        briefs = ", ".join(brief.path for brief in unseen[:3])
        notice = f"Held a write to {call.writes[0].path[:200]} until the model had read {briefs}."
        hold = partial(Advice, outcomes=[_HELD], notices=[notice])
        return Stop("it writes under a brief that was not seen", hold, call.writes)

    def on_release(self, call: ToolCall) -> Advice:
        def is_brief(path: str) -> bool:
            """A file that a brief imports may have any name, so that is known once it is told."""
            settings = self.place.settings.briefs
            return bool(self._told.version(path)) or self._briefs.is_named_so(path, settings)

        return rule_edits(self.place, call, "the brief", is_brief)

    def on_results(self, results: Sequence[CallResult]) -> Advice:
        """Without the history, go by the rule files that the agent would have loaded."""
        if self.place.can.read_history:
            return Advice()
        for result in results:
            for each in result.call.references:
                if each.write or each.reach != "use" or self._tree.kind(each.path) == "dir":
                    continue
                path = self._tree.resolve(each.path)
                versions = {brief.version for brief in self._for_path(path) if brief.path == path}
                if not result.call.may_write:  # The shell loads no rule files.
                    versions |= self._agent_files.loaded_on_reading(each.path)
                self._leave_to_agent(versions, each.path)
        return Advice()

    def _leave_to_agent(self, versions: set[str], path: str) -> None:
        for brief in self._for_path(path):
            if brief.version in versions and not self._told.version(brief.path):
                self._told.sent_by_agent(brief)
                self.place.trace.skip(brief.path, LOADED_BY_AGENT)

    def _for_path(self, path: str) -> Sequence[Brief]:
        return self._briefs.for_path(self._tree, path, self.place.settings.briefs).briefs
