"""What is the model missing? One preface for the newest turn."""

from collections.abc import Iterator
from itertools import groupby

from msgspec.structs import replace

from briefgate.briefs import Brief
from briefgate.config.agents import Agent
from briefgate.core.trace import Trace
from briefgate.core.values import Tool
from briefgate.director import TOOLS, View
from briefgate.governor.governed import Surroundings
from briefgate.governor.newest import Newest, read_newest
from briefgate.governor.past import Past
from briefgate.governor.preface import DIRECTOR, NOTES, News, context_block
from briefgate.governor.records import Step, Told, with_work
from briefgate.notes import Work
from briefgate.wire.conversation import Conversation
from briefgate.wire.placement import describe, place_preface
from briefgate.wire.values import Block, Preface, Role, visible_calls

# OpenAI's limit for Chat. Other dialects may be translated into that one on their way.
MOST_TOOLS = 128


def decide(
    conversation: Conversation,
    past: Past,
    around: Surroundings,
    agent: Agent,
    trace: Trace,
    *,
    dry: bool,
) -> Step:
    """The step for this request. Each source of context that fails is left out by itself."""
    lineage, settings = past.lineage, around.briefing.place.project.settings
    told = Told(lineage.told, past.step.told)
    newest, wanted, work = Newest(), list[Brief](), list[Work]()
    with trace.shield("no references were read"):
        blocks = _newest_blocks(conversation, past)
        newest = read_newest(blocks, around.finder, agent, from_start=not lineage.record)
    with trace.shield("the briefs were left out"):
        referred, work = around.briefing.look_up(newest.references)
        standing = around.briefing.standing(told, past.step.due)
        wanted = around.briefing.missing([*standing, *referred], told, lambda: conversation)
    if settings.director.capture and newest.calls and not dry:
        with trace.shield("todo lists and tabs were not captured"):
            around.workflow.capture(around.actor, agent, newest.calls)
    view = _view(around, trace)

    recent = [(each.path, each.folder, each.write) for each in with_work((), work)]
    step = replace(past.step, work=recent, told=told.changes, due=[b.path for b in wanted])
    if (
        not lineage.record
        and view.has_data
        and settings.director.tools
        and _takes_tools(conversation)
    ):
        step.tools = fitting(TOOLS, conversation, trace)
    if (block := place_preface(conversation, past.start)) is None:
        if wanted:
            trace.skip("the preface", "nothing in this turn may hold text, so it waits")
        return step

    first = not lineage.told and not past.step.told
    news = News()
    news.collect(told, DIRECTOR, view.entries, view.left_out, complete=not view.warning)
    if around.notebook:
        with trace.shield("the notes were left out"):
            news.collect(
                told, NOTES, around.notebook.entries(around.actor, with_work(lineage.work, work))
            )
    delivery = around.briefing.deliver(wanted, told)
    # A chat that has no tools and names no file is not at work on the project.
    at_work = bool(news or wanted or work or conversation.has_tools)
    options = conversation.options
    instruct = at_work and bool(around.notebook) and options.single_reply and not options.structured
    context = context_block(news, told, first=first, instruct=instruct)
    if text := "\n\n".join(filter(None, [context, around.briefing.withdraw(told), delivery.text])):
        step.preface = Preface(block, text)
        trace.preface, trace.placement = text, describe(conversation, block)
    step.due, step.plan = delivery.due, step.plan if view.warning else view.plan_version
    return step


def fitting(tools: tuple[Tool, ...], conversation: Conversation, trace: Trace) -> list[Tool]:
    """Those of our tools that this request has room for. A client's tool of the same name wins."""
    theirs = conversation.tool_names
    ours = [tool for tool in tools if tool.name not in theirs]
    if ours and len(theirs) + len(ours) > MOST_TOOLS:
        trace.skip("our tools", f"with them the request would have over {MOST_TOOLS} tools")
        return []
    return ours


def _takes_tools(conversation: Conversation) -> bool:
    return conversation.has_tools and conversation.allows_rounds


def _view(around: Surroundings, trace: Trace) -> View:
    with trace.shield("the director context was left out"):
        view = around.workflow.view(around.actor)
        if view.warning:
            trace.warn(view.warning)
        for skip in view.skipped:
            trace.skip(skip.what, skip.why)
        return view
    return View((), 0, False, "it failed")


def _newest_blocks(conversation: Conversation, past: Past) -> Iterator[tuple[Role, Block]]:
    for call in visible_calls(past.calls):
        yield "assistant", Block("call", call.text, call.ids[0], call.name)
    # A listing or a pasted file may span the texts of a message, so those are read as one.
    for _, group in groupby(
        conversation.blocks(past.start), lambda each: conversation.locate(each[0])[0]
    ):
        blocks = [(role, block) for _, role, block in group]
        if texts := [block.text for _, block in blocks if block.kind == "text"]:
            yield blocks[0][0], Block("text", "\n".join(texts))
        yield from (each for each in blocks if each[1].kind != "text")
