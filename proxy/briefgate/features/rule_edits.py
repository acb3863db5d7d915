"""The person is told when the model writes to the rules that it works under."""

from collections.abc import Callable

from briefgate.governor.advice import Advice
from briefgate.governor.events import Place, ToolCall
from briefgate.workspace.paths.actions import FileChange

_VERBS = {"write": "writes to", "delete": "deletes"}


def rule_edits(place: Place, call: ToolCall, what: str, is_rule: Callable[[str], bool]) -> Advice:
    """`what` names the kind of file that `is_rule` recognises by its path."""
    advice = Advice()
    if not call.may_write:
        return advice
    changes = {each.path: each.kind for each in call.actions if isinstance(each, FileChange)}
    for path, kind in changes.items():
        if kind in _VERBS and (is_rule(path) or is_rule(place.workspace.tree.resolve(path))):
            advice.notices.append(f"The model {_VERBS[kind]} {what} {path[:200]}.")
            place.trace.rule_edits.append(path)
    return advice
