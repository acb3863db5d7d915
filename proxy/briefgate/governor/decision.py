"""What is the model missing? One preface for the newest turn.

Each source of context that fails is left out by itself, with a warning.
"""

from collections.abc import Sequence

from msgspec.structs import replace

from briefgate.briefs import Brief
from briefgate.core.trace import Trace
from briefgate.core.values import Tool
from briefgate.director import TOOLS, View
from briefgate.governor.governed import Surroundings
from briefgate.governor.newest import Newest, read_newest
from briefgate.governor.past import Past
from briefgate.governor.preface import DIRECTOR, NOTES, News, context_block
from briefgate.governor.records import Step, Told, with_work
from briefgate.governor.situation import Situation
from briefgate.notes import Work
from briefgate.wire.conversation import Conversation
from briefgate.wire.placement import describe, place_preface
from briefgate.wire.values import Preface

# OpenAI's limit for Chat. We offer no tool past it in any dialect, which may be translated.
MOST_TOOLS = 128


class Decision:
    def __init__(
        self,
        conversation: Conversation,
        past: Past,
        at: Situation,
        around: Surroundings,
        trace: Trace,
    ) -> None:
        self._conversation, self._past, self._at = conversation, past, at
        self._around, self._trace = around, trace
        self._settings = at.place.project.settings
        self._told = Told(past.lineage.told, past.step.told)
        self._newest, self._work = Newest(), list[Work]()
        self._wanted: list[Brief] = []
        self._gone: list[str] = []
        self._due = past.step.due
        with trace.shield("no references were read"):
            self._newest = read_newest(conversation, past, at)
        with trace.shield("the briefs were left out"):
            briefing = around.briefing
            referred, self._work = briefing.look_up(self._newest.references)
            standing, self._gone = briefing.standing(self._told, past.step.due)
            self._wanted = briefing.missing(standing + referred, self._told, lambda: conversation)
            self._due = [brief.path for brief in self._wanted]

    def postponed(self) -> Step:
        """The step of a request that is told nothing: its briefs stay due."""
        work = [(each.path, each.folder, each.write) for each in with_work((), self._work)]
        return replace(self._past.step, work=work, told=self._told.changes, due=self._due)

    def step(self, *, capture: bool) -> Step:
        around, trace, step = self._around, self._trace, self.postponed()
        if capture and self._settings.director.capture and self._newest.calls:
            with trace.shield("todo lists and tabs were not captured"):
                around.workflow.capture(around.actor, self._at.agent, self._newest.calls)
        view = self._view()
        if view.has_data and self._may_add_tools():
            step.tools = fitting(TOOLS, self._conversation, MOST_TOOLS, trace)
        if (block := place_preface(self._conversation, self._past.start)) is None:
            if self._wanted:
                trace.skip("the preface", "nothing in this turn may hold text, so it waits")
            return step
        texts = [self._context(view), around.briefing.withdraw(self._gone, self._told)]
        if self._wanted:
            delivery = around.briefing.deliver(self._wanted, self._told)
            texts.append(delivery.text)
            step.due = delivery.due
        if text := "\n\n".join(filter(None, texts)):
            step.preface = Preface(block, text)
            trace.preface, trace.placement = text, describe(self._conversation, block)
        if not view.warning:
            step.plan = view.plan_version
        return step

    def _view(self) -> View:
        with self._trace.shield("the director context was left out"):
            view = self._around.workflow.view(self._around.actor)
            if view.warning:
                self._trace.warn(view.warning)
            for skip in view.skipped:
                self._trace.skip(skip.what, skip.why)
            return view
        return View((), 0, False, "it failed")

    def _context(self, view: View) -> str:
        lineage, notebook, told, news = (
            self._past.lineage,
            self._around.notebook,
            self._told,
            News(),
        )
        news.collect(told, DIRECTOR, view.entries, view.left_out, complete=not view.warning)
        if notebook:
            with self._trace.shield("the notes were left out"):
                work = with_work(lineage.work, self._work)
                news.collect(told, NOTES, notebook.entries(self._around.actor, work))
        # A chat that has no tools and names no file is not at work on the project.
        at_work = news or self._wanted or self._work or self._conversation.has_tools
        options = self._conversation.options
        instruct = bool(at_work and notebook) and options.single_reply and not options.structured
        return context_block(news, told, first=not lineage.told, instruct=instruct)

    def _may_add_tools(self) -> bool:
        """Tools come first in a prompt, so they can only be added before anything is signed."""
        conversation = self._conversation
        if self._past.lineage.record or conversation.options.continues:
            return False
        wanted = self._settings.director.tools and conversation.has_tools
        return wanted and not (conversation.bars_rounds or conversation.has_signed_reasoning)


def fitting(
    tools: Sequence[Tool], conversation: Conversation, most: int | None, trace: Trace
) -> list[Tool]:
    """Those of our tools that this request has room for. A client's tool of the same name wins."""
    taken = {tool.name for tool in conversation.tools}
    ours = [tool for tool in tools if tool.name not in taken]
    if most and ours and sum(not tool.deferred for tool in conversation.tools) + len(ours) > most:
        trace.skip("our tools", f"with them the request would have over {most} tools")
        return []
    return ours
