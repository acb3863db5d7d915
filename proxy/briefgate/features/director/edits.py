"""Changes to a document, as functions from its current data to the next."""

from collections.abc import Callable
from typing import Any

from briefgate.core.errors import InvalidInput, NotFound
from briefgate.core.redaction import Redactor
from briefgate.features.director.shapes import CAPTURED, Kind, numbered

Edit = Callable[[Any], Any]

HAS_RESULT = "Has result"
"""This text stands for a node's result in a listing."""


def as_stored(kind: Kind, data: Any, previous: Any, redactor: Redactor) -> Any:
    """Undo what reading adds, so that a document that was read can be written back."""
    match kind:
        case Kind.DESCRIPTION:
            return _without(data, "_metadata", "revision_history")
        case Kind.PLAN:
            plan = _without(data, "_metadata")
            if plan.get("phases"):
                plan["phases"] = [phase for phase in plan["phases"] if CAPTURED not in phase]
            return plan
        case Kind.NODES:
            results = {node["position"]: node.get("result") for node in previous or ()}
            nodes = sorted(numbered(data), key=lambda node: node["position"])
            for node in nodes:
                if node.get("result") == HAS_RESULT and results.get(node["position"]) is not None:
                    node["result"] = results[node["position"]]
            return nodes
        case Kind.BROWSER:
            tabs = [
                tab | {"name": tab.get("name") or f"tab {number}", "url": redactor.url(tab["url"])}
                for number, tab in enumerate(data["tabs"], 1)
                if CAPTURED not in tab
            ]
            return _without(data, "workflow_id", "updated_at") | {"tabs": tabs}
        case Kind.VARIABLES:
            return data


def patch_task(task_id: str, phase_name: str | None, changes: Any, plan: Any) -> Any:
    found = [
        (phase, task)
        for phase in (plan or {}).get("phases") or ()
        if phase_name in (None, str(phase.get("phase_name")))
        for task in phase.get("tasks") or ()
        if str(task.get("task_id")) == task_id
    ]
    if not found:
        where = f"Phase {phase_name!r}" if phase_name else "The plan"
        raise NotFound(f"{where} has no task with the task_id {task_id!r}.")
    if len(found) > 1:
        phases = ", ".join(repr(phase.get("phase_name")) for phase, _ in found)
        raise InvalidInput(f"Task {task_id} is in {phases}. Choose one with `phase`.")
    _merge(found[0][1], changes)
    return plan


def patch_node(reference: str, changes: Any, nodes: Any) -> Any:
    _merge(find_node(nodes, reference), changes)
    return nodes


def patch_variable(name: str, value: Any, variables: Any) -> Any:
    """Set one variable, or remove it if `value` is None."""
    if value is None:
        return _without(variables or {}, name)
    return (variables or {}) | {name: value}


def find_node(nodes: list[dict[str, Any]] | None, reference: str) -> dict[str, Any]:
    """Return the node with this position, or else with this alias."""
    for field in ("position", "alias"):
        for node in nodes or ():
            if node.get(field) is not None and str(node[field]) == reference:
                return node
    raise NotFound(f"No node has the position or alias {reference!r}.")


def revise(old: dict[str, Any], new: dict[str, Any]) -> dict[str, Any]:
    """Return `new`, where the plan and each phase and task keep the fields that it leaves out."""
    revised = old | new
    for field, identity in (("phases", "phase_name"), ("tasks", "task_id")):
        known = {str(item.get(identity)): item for item in old.get(field) or ()}
        known.pop("None", None)
        if new.get(field):
            revised[field] = []
            for item in new[field]:
                match = known.get(str(item.get(identity)))
                if match:
                    item = revise(match, _without(item, identity))
                revised[field].append(item)
    return revised


def _merge(target: dict[str, Any], changes: Any) -> None:
    if not isinstance(changes, dict):
        raise InvalidInput('`data` is wrong. Expected the fields to change: {"status": "done"}.')
    for field, value in changes.items():
        if value is None:
            target.pop(field, None)
        else:
            target[field] = value


def _without(data: dict[str, Any], *keys: str) -> dict[str, Any]:
    return {key: value for key, value in data.items() if key not in keys}
