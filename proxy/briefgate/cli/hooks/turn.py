"""One hook: its input, the governor's events, and its reply in the form that its agent wants."""

import json
import posixpath
from collections.abc import Callable
from copy import copy
from dataclasses import dataclass, field, replace
from typing import Any

import click
import msgspec

from briefgate.cli.notes.main import command as notes_command
from briefgate.cli.notes.main import update_of
from briefgate.cli.terminal import printable
from briefgate.config.agent_rules import FIELDS, EventKind, HookRules, ReplyForm, filled
from briefgate.config.agents import Agent, Agents, pattern
from briefgate.core.errors import InvalidInput
from briefgate.core.text import inert, one_line, storable
from briefgate.core.values import HOOKS_MARK, fingerprint
from briefgate.governor.advice import Advice, paragraphs
from briefgate.governor.events import Abilities, CallResult, NewTurn, Place, ToolCall
from briefgate.governor.governor import Governor
from briefgate.governor.state import Changes, State, Tables
from briefgate.workspace.paths.actions import CommandRun
from briefgate.workspace.paths.collector import UNKNOWN

ABILITIES = Abilities(
    has_tools=True,
    instruct=True,
    stop_calls=True,
    hold_writes=True,
    tell_person=True,
    save=True,
    note_command="briefgate notes",
)

# Some agents would let a hook send the model back to work for ever.
_MOST_REMINDERS = 4
_UNREAD = (
    "Not run: nothing was changed. You were given rules after you made this call. "
    "Read them, then repeat the call, or revise it."
)
_ENDINGS = {"retract": "retracted", "resolve": "resolved"}
_TAKEN = "briefgate took this notes command in, so it did not need to run. Do not repeat it."
_REST = "The rest of this call was not run. Repeat that part if it still applies."


@dataclass(frozen=True, slots=True)
class HookEvent:
    agent: Agent
    rules: HookRules
    name: str
    kind: EventKind
    given: Any

    def __getitem__(self, name: str) -> str:
        """Return one of `FIELDS`, or an empty string."""
        return _text(self.given, *self.rules.fields.get(name, FIELDS[name]))

    @property
    def conversation(self) -> str:
        return self["sub_agent"] or self["session"]


@dataclass(slots=True)
class HookReply:
    form: ReplyForm = "context"
    text: str = ""
    """With no text, the agent goes on as it would without the hook."""
    notices: list[str] = field(default_factory=list)
    last_words: list[str] = field(default_factory=list)


def read_event(agents: Agents, name: str, event: str, data: bytes) -> HookEvent | None:
    """Return None for an event that is not ours, as when one agent runs another's hook file."""
    try:
        given = json.loads(data)
    except ValueError:
        raise InvalidInput("the hook's input is not JSON") from None
    agent = copy(agents.named(name))
    if agent is None or agent.hooks is None:
        raise InvalidInput(f"this version knows no hooks of {name!r:.50}. Upgrade briefgate")
    rules = agent.hooks
    for key, other in rules.others.items():
        if _text(given, key):
            return read_event(agents, other, event, data)
    is_ignored = any(pattern(x).search(_text(given, key)) for key, x in rules.ignores.items())
    if is_ignored or event not in rules.events:
        return None
    if not rules.reports_status:
        agent.reports_status, agent.status_advice = False, ""
    own_name = _text(given, "hook_event_name", "hookEventName")
    found = HookEvent(agent, rules, own_name or event, rules.events[event], given)
    if not (found["session"] and found["cwd"]):
        raise InvalidInput("the hook's input names no conversation or no folder")
    return found


def write_reply(event: HookEvent, reply: HookReply) -> bytes:
    forms, lines = event.rules.replies, [dict[str, Any]()]
    shown = "\n".join(f"briefgate: {printable(x)}" for x in reply.notices + reply.last_words)
    if shown:
        lines[0] |= filled(forms["notice"], text=shown)
        if event.rules.notice_first:
            lines.append({})
    if reply.text:
        lines[-1] |= filled(forms[reply.form], text=storable(reply.text), event=event.name)
    return "\n".join(map(json.dumps, lines)).encode()


def _text(given: Any, *paths: str) -> str:
    """Return the first value that is there: a text, the first text of a list, or else JSON."""
    for path in paths:
        value = given
        for key in path.split("."):
            if not isinstance(value, dict):
                value = {}
            value = value.get(key)
        if isinstance(value, list) and value and isinstance(value[0], str):
            value = value[0]
        if value and isinstance(value, str):
            return storable(value)
        if value:
            return storable(json.dumps(value, ensure_ascii=False))
    return ""


class Followed(msgspec.Struct):
    first_cwd: str
    """This decides its project, wherever the agent goes later."""
    state: State = msgspec.field(default_factory=State)
    unsaid: str = ""
    """This counts as told, and waits for a hook that has room for it."""
    unread: list[str] = []
    """Signs of the calls that brought rules which the model cannot have read yet."""
    reply: str = ""
    """The agent's name for the model's latest reply, if it gives one."""
    reminders: list[str] = []
    """These have sent the model back to work since the person's last prompt."""
    summary: str = ""
    """A hash of the summary that its history begins with."""
    told_to_parent: Tables | None = None
    """This is set while a sub-agent works whose hooks look like its parent's."""
    warnings: set[str] = set()
    """The person has been shown these."""


class HookTurn:
    def __init__(
        self,
        event: HookEvent,
        followed: Followed,
        place: Place,
        governor_for: Callable[[Place, State], Governor],
    ) -> None:
        self._event, self._followed, self._trace = event, followed, place.trace
        _follow_history(event, followed)
        is_sub_agent = bool(event["sub_agent"]) or followed.told_to_parent is not None
        self._governor = governor_for(replace(place, is_sub_agent=is_sub_agent), followed.state)
        self._call = ToolCall(event["tool"], event["arguments"], place.finder)
        self._sees_replies = "reply" in event.rules.fields or "turn" in event.rules.events.values()

    def play(self) -> HookReply:
        event, followed, reply = self._event, self._followed, HookReply()
        if event.kind in ("start", "prompt"):
            reply = self._on_prompt()
        elif event.kind == "call":
            reply = self._on_call()
        elif event.kind == "result":
            reply = self._on_result()
        # Where a sub-agent fires both kinds of finish, only its own is obeyed.
        elif event.kind == "sub_finish" or (event.kind == "finish" and not event["sub_agent"]):
            reply = self._on_finish()
        followed.state = followed.state.after(self._governor.commit())
        if event.kind == "call" and _delegates(event) and reply.form != "deny":
            followed.told_to_parent = followed.state.told
            followed.state = replace(followed.state, told={})
        return reply

    def _on_prompt(self) -> HookReply:
        event, followed, place = self._event, self._followed, self._governor.place
        prompt, typed = event["prompt"], ""
        if any(each in prompt for each in followed.reminders):
            # Some agents pass our own words to this hook.
            return HookReply(text=HOOKS_MARK + event.conversation)
        followed.reminders = []
        if not place.is_sub_agent:
            typed = event.agent.typed(prompt)
        words, references = event.agent.own_words(prompt), place.finder.in_prompt(prompt)
        return self._tell(NewTurn(references, words.strip, declares_tools=True, typed=typed.strip))

    def _on_call(self) -> HookReply:
        event, followed, governor, call = self._event, self._followed, self._governor, self._call
        result = _take_notes(governor, call)
        if result:
            return self._reply("deny", result)
        # A model may make several calls at once, and reads no answer until it has made them all.
        # So its other writes wait too, until it is asked again or repeats one that was held.
        writes = [each.path for each in call.writes or ()]
        signs = writes
        if self._sees_replies:
            signs = [fingerprint(call.arguments)]
        if event["reply"] != followed.reply or set(signs) & set(followed.unread):
            followed.reply, followed.unread = event["reply"], []
        if writes and (followed.unread or followed.unsaid):
            self._trace.held += writes
            followed.unread += signs
            return self._reply("deny", Advice([_UNREAD]))
        answer = governor.answer(call)
        if answer is None:
            return HookReply(notices=governor.release(call).notices)
        if answer.stop.question and "ask" in event.rules.replies:
            if not self._trace.held:
                return HookReply("ask", answer.stop.question, governor.release(call).notices)
            answer.advice.rules.append("If you repeat the call, the person will be asked.")
        if self._trace.held:
            followed.unread += signs
        return self._reply("deny", answer.advice)

    def _on_result(self) -> HookReply:
        event, is_error = self._event, bool(self._event["error"])
        result = CallResult.read(self._call, event["output"] or event["error"], is_error)
        if event["unfinished"] or not event.rules.reports_status:
            result = replace(result, exit_status=None, failed=is_error)
        self._governor.on_results([replace(result, was_judged=True)])
        reply = self._tell(NewTurn(self._call.references, declares_tools=True))
        if not self._sees_replies:
            self._followed.unread = []
        elif self._trace.briefs:
            self._followed.unread.append("result")
        return reply

    def _on_finish(self) -> HookReply:
        is_last = len(self._followed.reminders) >= _MOST_REMINDERS
        advice = self._governor.on_finish(last_round=is_last)
        if is_last or not advice.text:
            return HookReply(notices=advice.notices, last_words=advice.last_words)
        reply = self._reply("go_on", advice)
        self._followed.reminders.append(reply.text)
        return reply

    def _tell(self, turn: NewTurn) -> HookReply:
        advice = self._governor.on_turn(turn)
        # A proxy takes over at a prompt that has no mark.
        if turn.prompt or "hooks" not in self._followed.state.told:
            advice.outcomes.insert(0, HOOKS_MARK + self._event.conversation)
            self._followed.state = self._followed.state.after(Changes({"hooks": {"mark": "1"}}))
        return self._reply("context", advice)

    def _reply(self, form: ReplyForm, advice: Advice) -> HookReply:
        """An agent cuts what is over its limit, so the last lines wait for a later hook."""
        event, followed, trace = self._event, self._followed, self._trace
        text = whole = self._fitted(advice.text)
        if event.name in event.rules.no_context:
            text = ""
        elif len(text.encode()) > event.rules.most_bytes:
            start = text.encode()[: event.rules.most_bytes].decode(errors="ignore")
            text = start.rpartition("\n")[0] or start
        followed.unsaid = whole[len(text) :].strip()
        if form == "context":
            trace.preface, trace.placement = text, f"in the answer to the hook {event.name}"
        else:
            trace.answers.append(text)
        return HookReply(form, text, advice.notices, advice.last_words)

    def _fitted(self, text: str) -> str:
        """Add what has waited, and name the briefs that there is no room for, longest first."""
        trace, place = self._trace, self._governor.place
        text = paragraphs(text, self._followed.unsaid)
        for path in sorted(trace.passages, key=lambda path: -len(trace.passages[path])):
            if len(text.encode()) > self._event.rules.most_bytes:
                name = inert(one_line(place.spell(path)))
                request = f"The brief {name} applies, and is too long to show here. Read it now."
                text = text.replace(trace.passages.pop(path), request)
                trace.briefs.remove(path)
                trace.skip(path, "this agent's hook has no room for it, so it was named")
        return text


def _follow_history(event: HookEvent, followed: Followed) -> None:
    """Keep up with whose history this is, and with what the model can still read of it."""
    if event.kind not in ("call", "result"):
        followed.unread = []
    is_back = event.kind == "prompt" or (event.kind == "result" and _delegates(event))
    if is_back and followed.told_to_parent is not None:
        followed.state = replace(followed.state, told=followed.told_to_parent)
        followed.told_to_parent = None
    is_compacted = event.kind == "compaction"
    if event["history"]:
        summary = pattern(event.rules.summary).search(event["history"])
        if summary and fingerprint(summary[0]) != followed.summary:
            followed.summary, is_compacted = fingerprint(summary[0]), True
    if is_compacted:
        followed.state, followed.unsaid = replace(followed.state, told={}), ""


def _delegates(event: HookEvent) -> bool:
    return bool(event["tool"]) and event["tool"] == event.rules.delegates


def _take_notes(governor: Governor, call: ToolCall) -> Advice | None:
    """Take in a call's `briefgate notes` commands, and return its result. None if it has none.

    They never run, so they need no permission and work inside the agent's sandbox.
    """
    runs = [each for each in call.actions if isinstance(each, CommandRun)]
    ours = [run for run in runs if _is_ours(run.spellings[-1])]
    if not ours:
        return None
    advice, trace = Advice(), governor.place.trace
    for run in ours:
        try:
            saved = governor.on_report(_update(run, governor))
        except click.ClickException as error:
            advice.outcomes.append(f"Not saved: {error.format_message()}")
            continue
        if saved is None:
            advice.outcomes.append("Not saved. Tell the person what you wanted to note.")
        else:
            advice.outcomes += [_TAKEN, *saved.notices]
            advice.add(saved)
    advice.outcomes += [f"Left out {skip.what}: {skip.why}" for skip in trace.skipped]
    if len(ours) < len(runs):
        advice.outcomes.append(_REST)
    return advice


def _is_ours(words: tuple[str, ...]) -> bool:
    is_notes = posixpath.basename(words[0]) == "briefgate" and words[1:2] == ("notes",)
    changes = not {"add", *_ENDINGS}.isdisjoint(words[2:3])
    return is_notes and changes and {"-h", "--help"}.isdisjoint(words)


def _update(run: CommandRun, governor: Governor) -> dict[str, Any]:
    action, *arguments = run.spellings[-1][2:]
    if any(UNKNOWN in word for word in arguments):
        raise click.UsageError("the shell would expand part of it. Put the text in single quotes.")
    given = notes_command.commands[action].make_context(action, arguments).params
    if action in _ENDINGS:
        return {_ENDINGS[action]: list(given["notes"])}
    frame, files = governor.place.workspace.frame, []
    for written in given["paths"]:
        path = frame.inside(written, frame.spell(run.folder or ""))
        if path is None:
            raise click.UsageError(f"{written} is outside the project.")
        files.append(path)
    text = " ".join(given["text"])
    return update_of(
        text, given["kind"], files, given["replaces"], given["personal"], given["component"]
    )
