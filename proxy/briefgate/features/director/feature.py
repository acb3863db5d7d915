"""The director context in a conversation: its entries, its tools, and what calls reveal.

The tools' schemas use only what every provider accepts: one type a field, no unions or references.
"""

import json
from collections.abc import Iterator, Sequence
from functools import cache, partial
from typing import Any, NamedTuple

from briefgate.core.errors import BriefgateError, Conflict, InvalidInput
from briefgate.core.values import Actor, Tool
from briefgate.features.director.edits import revise
from briefgate.features.director.reading import Viewer
from briefgate.features.director.shapes import Kind, check
from briefgate.features.director.workflow import Workflow, Workflows
from briefgate.governor.advice import Advice, Stop
from briefgate.governor.events import CallResult, NewTurn, Place, ToolCall
from briefgate.governor.governor import Feature
from briefgate.governor.state import State, Work

_PLAN_SEEN = "plan"
_MOST_FILES = 20
_NO_MORE = (
    "No further call of this workflow's tools can be answered until you have used another tool "
    "or replied. Go on with the task."
)
_GAVE_UP = "The model kept calling the workflow's tools and no other. Tell it to go on."
_PLAN_CHANGED = (
    "Not saved: the plan has changed since you saw it. Call get_current_plan, "
    "make your change to that version, and call save_plan again."
)


def _text(description: str) -> dict[str, Any]:
    return {"type": "string", "description": description}


def _list(items: dict[str, Any]) -> dict[str, Any]:
    return {"type": "array", "items": items}


def _object(*required: str, **properties: dict[str, Any]) -> dict[str, Any]:
    schema = {"type": "object", "properties": properties}
    return schema | {"required": list(required)} if required else schema


_STRING = {"type": "string"}
_STATUS = _text("pending, in_progress, completed or blocked")
_TASK = _object("task_id", task_id=_STRING, description=_STRING, status=_STATUS, notes=_STRING)
_PLAN = _object(
    overall_goal=_STRING,
    current_phase=_STRING,
    phases=_list(_object("phase_name", phase_name=_STRING, status=_STATUS, tasks=_list(_TASK))),
    next_actions=_list(_STRING),
    blockers=_list(_STRING),
    notes=_STRING,
)

TOOLS = (
    Tool(
        "get_current_plan",
        "The workflow's whole plan: phases, tasks, next actions and blockers. "
        "You are told of changes as they happen, so call this only for details.",
        _object(),
    ),
    Tool(
        "get_workflow_description",
        "The workflow's whole requirements: goal, steps, business rules and edge cases.",
        _object(),
    ),
    Tool(
        "get_workflow_nodes",
        "The workflow's nodes in order, with their status.",
        _object(
            range=_text('"all" (default), "recent" (the last ten), a position, or "1-10"'),
            type=_text("Only nodes of this type"),
        ),
    ),
    Tool("get_browser_state", "The open browser tabs, and which is active.", _object()),
    Tool(
        "save_plan",
        "Save a new version of the shared plan. A field that you leave out keeps its value, in "
        "the plan and in each phase and task. A list that you give replaces the old one, so name "
        "every phase and task that should stay. Refused if the plan changed since you saw it.",
        _object("plan", "reason", plan=_PLAN, reason=_text("What changed and why, in one line")),
    ),
)


class ToolResult(NamedTuple):
    text: str
    plan_version: int
    """The model has now seen this version of the plan."""
    saved: bool = False


def answer_call(
    workflow: Workflow, name: str, arguments: str, actor: Actor, seen: int
) -> ToolResult:
    """Run one of `TOOLS` for a model. An error becomes text that the model can act on."""
    try:
        given = _json_object(arguments.strip() or "{}", "The arguments")
        if name == "save_plan":
            return _save_plan(workflow, given, actor, seen)
        reading = workflow.read(Viewer.of(actor))
        text = workflow.call(name, given, reading)
        if name == "get_current_plan":
            seen = reading.version(Kind.PLAN)
        return ToolResult(text, seen)
    except Conflict:
        return ToolResult(_PLAN_CHANGED, seen)
    except BriefgateError as error:
        return ToolResult(f"Error: {workflow.reports.line(str(error), 1000)}", seen)


def _save_plan(workflow: Workflow, given: dict[str, Any], actor: Actor, seen: int) -> ToolResult:
    plan = _json_object(given.get("plan", given.get("plan_data")), "`plan`")
    plan = _json_object(plan.get("plan_data", plan), "`plan`")  # get_current_plan wraps it so.
    check(Kind.PLAN, plan)

    def edit(old: Any) -> Any:
        originals = dict(_masked_values(old, workflow.reports.value(old)))
        return revise(old or {}, _restored(plan, originals))

    author = f"{actor.user} ({actor.agent})" if actor.agent else actor.user
    reason = workflow.reports.line(given.get("reason") or "Saved by the model", 500)
    version = workflow.change(Kind.PLAN, edit, author, reason, based_on={seen}).version(Kind.PLAN)
    return ToolResult(f"Saved as version {version} of the plan.", version, saved=True)


def _masked_values(original: Any, shown: Any, key: str = "") -> Iterator[tuple[Any, Any]]:
    """Find the values that the model saw redacted or escaped, by their key and the text it saw."""
    if isinstance(shown, dict):
        for name in shown.keys() & original.keys():
            yield from _masked_values(original[name], shown[name], name)
    elif isinstance(shown, list):
        for pair in zip(original, shown, strict=True):
            yield from _masked_values(*pair, key=key)
    elif shown != original:
        yield (key, shown), original


def _restored(value: Any, originals: dict[tuple[str, str], Any], key: str = "") -> Any:
    """A model that hands a text back as it saw it has not changed that text."""
    if isinstance(value, dict):
        return {name: _restored(item, originals, name) for name, item in value.items()}
    if isinstance(value, list):
        return [_restored(item, originals, key) for item in value]
    if isinstance(value, str):
        return originals.get((key, value), value)
    return value


def _json_object(value: Any, what: str) -> dict[str, Any]:
    try:
        if isinstance(value, str):
            value = json.loads(value)
    except (ValueError, RecursionError) as error:
        raise InvalidInput(f"{what} must be a JSON object: {error}") from None
    if not isinstance(value, dict):
        raise InvalidInput(f"{what} must be a JSON object.")
    return value


class DirectorFeature(Feature):
    """`told` has a version for each entry. `facts` has the plan's version that the model saw."""

    name = "director"
    failure = "the director context was left out"

    def __init__(self, place: Place, state: State, workflows: Workflows) -> None:
        super().__init__(place, state)
        self._workflows = workflows
        self._answered: list[CallResult] = []

    def on_results(self, results: Sequence[CallResult]) -> Advice:
        """The calls wait for the turn, which says what files their task is about."""
        self._answered += [each for each in results if each.output is not None]
        return Advice()

    def on_turn(self, turn: NewTurn) -> Advice:
        advice, trace = Advice(), self.place.trace
        answered, self._answered = self._answered, []
        if turn.for_write or turn.offline:
            return advice
        place, has_written = self.place, any(each.write for each in turn.work)
        may_capture = place.can.save and place.settings.director.capture
        if answered and may_capture and (has_written or not place.is_sub_agent):
            with trace.shield("todo lists and tabs were not captured"):
                files = cache(lambda: self._files_of_task(turn.work))
                self._workflow().capture(place.actor, place.agent, answered, files, has_written)
        view = self._workflow().view(self.place.actor, frozenset(each.path for each in turn.work))
        for skip in view.skipped:
            trace.skip(skip.what, skip.why)
        if view.warning:
            trace.warn(view.warning)
        if view.has_data and self.place.settings.director.tools:
            advice.tools += TOOLS
        if not turn.can_report:
            return advice
        # An entry that was told stays up to date, even when it no longer fits.
        current = {entry.key: entry for entry in view.entries}
        current |= {key: view.left_out[key] for key in self.told if key in view.left_out}
        advice.entries.tell(current.values(), self.told)
        if not view.warning:
            advice.entries.withdraw([key for key in self.told if key not in current], self.told)
            self._saw_plan(view.plan_version)
        return advice

    def concerns(self, call: ToolCall) -> bool:
        return call.is_ours

    def on_call(self, call: ToolCall) -> Stop:
        respond = partial(self._run, call)
        return Stop("it is our own tool", respond, holds_later_calls=False, for_person=_GAVE_UP)

    def _workflow(self) -> Workflow:
        return self._workflows.get(self.place.workspace.project, self.place.workflow)

    def _saw_plan(self, version: int) -> None:
        self.facts.pop(_PLAN_SEEN, "")
        if version:
            self.facts[_PLAN_SEEN] = str(version)

    def _run(self, call: ToolCall) -> Advice:
        seen = int(self.facts.get(_PLAN_SEEN, 0))
        result = answer_call(self._workflow(), call.name, call.arguments, self.place.actor, seen)
        self._saw_plan(result.plan_version)
        if result.saved:
            self.place.trace.plan_saved = True
        advice = Advice(outcomes=[result.text])
        if call.rounds_left == 1:
            advice.rules.append(_NO_MORE)
        return advice

    def _files_of_task(self, work: Sequence[Work]) -> tuple[str, ...]:
        """Return the files that it wrote, or else the first that it read or was asked about."""
        written, tree = [each.path for each in work if each.write], self.place.workspace.tree
        paths = list(dict.fromkeys(written or [each.path for each in work]))[:_MOST_FILES]
        return tuple(sorted(path for path in paths if tree.kind(path) != "dir"))
