"""The pages about one project: its briefs, its checks, and a workflow's state and notes."""

from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from typing import Any

from msgspec.structs import replace
from starlette.responses import RedirectResponse, Response

from briefgate.core.errors import InvalidInput, NotFound, Refusal
from briefgate.core.trace import OUTCOMES
from briefgate.features.briefs.audit import is_ours
from briefgate.features.checks.loader import ProjectChecks
from briefgate.features.director.reading import Viewer
from briefgate.features.director.shapes import Kind
from briefgate.features.director.wording import Reports
from briefgate.features.notes.listing import NoteFilter
from briefgate.features.problems import find_problems
from briefgate.store.trace_tags import ROOT, Tag, check_key
from briefgate.web.api import notes
from briefgate.web.api.handling import Call
from briefgate.web.api.records import TraceQuery, list_traces, tag_totals
from briefgate.web.dashboard.pages import address, number_in, portion, revised
from briefgate.workspace.projects import Origin
from briefgate.workspace.projects.tree import lineage

_FOLDERS_ON_A_PAGE = 300
_LISTED = 50
_EXAMPLES = 3
_VERSIONS_LISTED = 12
_VERSIONS_OFFERED = 200
_NODES_LISTED = 500

# Agents choose their own words for a status. The page shows the word, in the look of its kind.
_LOOKS = {
    "done": ("completed", "complete", "done", "success"),
    "dropped": ("cancelled", "canceled", "skipped"),
    "failed": ("blocked", "failed", "error", "errored", "in_error"),
    "pending": ("", "pending", "todo", "not_started"),
}
Shown = dict[str, Any]

_ACTIONS = {
    "accept": notes.accept_note,
    "unaccept": notes.unaccept_note,
    "resolve": notes.resolve_note,
    "retract": notes.retract_note,
    "restore": notes.restore_note,
    "delete": notes.delete_note,
}
_KINDS = {
    "blocker": "Blockers",
    "handoff": "Hand-offs",
    "discovery": "Discoveries",
    "decision": "Decisions",
    "summary": "Summaries",
}


def brief_map(call: Call) -> dict[str, Any]:
    project, services, request = call.project, call.services, call.request
    workspace = project.workspace(Origin())
    search, tree, settings = services.briefs, workspace.tree, project.settings.briefs
    found = search.all(tree, settings)
    own = defaultdict(list)
    for brief in found.briefs:
        own[brief.folder].append(brief)

    visits, worked_in = {}, set()
    bare: dict[str, Counter[str]] = defaultdict(Counter)
    for name, total in tag_totals(call, Tag.PATH).items():
        path = "" if name == ROOT else name
        visits[path] = total.requests
        if total.amount:
            folder = tree.nearest_folder(path)
            worked_in.add(folder)
            if not search.for_path(tree, path, settings).briefs:
                bare[folder][path] = total.amount

    top = [name for name in tree.children("") if tree.kind(name) == "dir"]
    top = [name for name in top if not name.startswith(".") and not tree.is_ignored(name)]
    top = [name for name in top if not is_ours(name, project.settings.notes.folder)]
    paths = {each for path in ("", *own, *worked_in, *top) for each in lineage(path)}
    in_order = sorted(paths, key=lambda path: path.split("/"))
    folders = portion(request, "folders", in_order, _FOLDERS_ON_A_PAGE)

    problems = find_problems(workspace, search, services.notebooks, services.agents)
    problems = sorted(problems, key=lambda problem: problem.severity != "error")
    deliveries = tag_totals(call, Tag.BRIEF)
    elsewhere = sorted(deliveries.keys() - {brief.path for brief in found.briefs})
    busiest_first = sorted(bare, key=lambda path: (-bare[path].total(), path))
    asked = request.query_params.get("brief")
    return {
        "briefs": len(found.briefs),
        "budget_kb": settings.budget_kb,
        "folders": folders,
        "own": dict(own),
        "covering": {path: search.for_path(tree, path, settings).briefs for path in folders.items},
        "visits": visits,
        "deliveries": deliveries,
        "bare": dict(bare),
        "bare_listed": portion(request, "bare", busiest_first, _LISTED),
        "problems": portion(request, "problems", problems, _LISTED),
        "faulty": {problem.path for problem in problems if problem.severity == "error"},
        "skipped": portion(request, "skipped", found.skipped, _LISTED),
        "elsewhere": portion(request, "elsewhere", elsewhere, _LISTED),
        "opened": next((brief for brief in found.briefs if brief.path == asked), None),
    }


def check_counts(call: Call) -> dict[str, Any]:
    files = ProjectChecks(call.project.tree()).all()
    checks = {check_key(each.file, each.name): each for file in files for each in file.checks}
    counts: dict[str, Counter[str]] = defaultdict(Counter)
    for kind in ("fired", *OUTCOMES):
        for key, total in tag_totals(call, Tag(kind)).items():
            counts[key][kind] = total.amount
    keys = sorted({*checks, *counts}, key=lambda key: (-counts[key]["fired"], key))
    listed = portion(call.request, "checks", keys, _LISTED)
    return {
        "checks": checks,
        "problems": [str(problem) for file in files for problem in file.problems],
        "counts": dict(counts),
        "sums": sum(counts.values(), Counter[str]()),
        "listed": listed,
        "examples": {key: _examples(call, key) for key in listed.items if counts[key]},
    }


def _examples(call: Call, key: str) -> list[dict[str, Any]]:
    wanted = TraceQuery(project=call.project.name, check=key, state="fired", limit=_EXAMPLES)
    examples = []
    for trace in list_traces(call, wanted):
        for firing in reversed(trace["firings"]):
            if check_key(firing["file"], firing["name"]) == key and not firing["earlier"]:
                examples.append(firing | {"trace": trace})
    return examples[:_EXAMPLES]


def workflow_state(call: Call) -> dict[str, Any]:
    workflow = call.services.workflows.get(call.project, call.workflow)
    reading = workflow.read(Viewer(call.caller.user, admin=call.caller.admin))
    # Documents are stored as they were written, and redacted for each reader.
    redact = Reports(call.services.redactor).value
    plan, description = reading.plan(), reading.description()
    phases = (plan and plan["plan_data"].get("phases")) or []
    looks = Counter(look(task) for phase in phases for task in phase.get("tasks") or ())
    nodes = portion(call.request, "nodes", reading.nodes() or [], _NODES_LISTED)

    newest = reading.version(Kind.PLAN)
    versions = portion(call.request, "versions", range(newest, 0, -1), _VERSIONS_LISTED)
    history = workflow.history(Kind.PLAN, versions.first - 1 + _VERSIONS_LISTED)
    new = number_in(call.request, "new", newest, default=newest)
    old = number_in(call.request, "old", newest, default=max(new - 1, 0))
    offered = {*range(newest, max(newest - _VERSIONS_OFFERED, 0), -1), old, new} - {0}
    return {
        "workflows": workflow_names(call),
        "problems": redact([*reading.problems, *filter(None, [reading.warning])]),
        "description": description and redact(description["description_data"]),
        "plan": plan and redact(plan["plan_data"]),
        "was_cleared": newest and reading.data(Kind.PLAN) is None,
        "look": look,
        "looks": looks,
        "versions": versions,
        "offered": sorted(offered, reverse=True),
        "history": redact(history[versions.first - 1 :]),
        "old": old,
        "new": new,
        "diff": workflow.diff(Kind.PLAN, old, new, redact).splitlines() if new else [],
        "nodes": nodes,
        "nodes_shown": redact(list(nodes.items)),
        "browser": redact(reading.browser()),
    }


def workflow_names(call: Call) -> list[str]:
    """A workflow may have a plan, notes, or both."""
    services = call.services
    with_plan = services.workflows.names(call.project)
    return sorted({*with_plan, *services.notebooks.names(call.project)})


def look(item: Mapping[str, Any]) -> str:
    status = str(item.get("status") or "").lower().replace(" ", "_").replace("-", "_")
    return next((name for name, words in _LOOKS.items() if status in words), "active")


def note_list(call: Call) -> dict[str, Any]:
    query = call.request.query_params
    groups: list[Shown] = []
    for name, title, wanted in _wanted_groups(call):
        found = notes.list_notes(call, replace(wanted, limit=_LISTED))
        part = portion(call.request, name, range(found["matched"]), _LISTED)
        if part.previous:
            found = notes.list_notes(call, replace(wanted, limit=_LISTED, offset=part.first - 1))
        if not wanted.words:
            found["notes"].reverse()
        groups.append({"title": title, "part": part, "notes": found["notes"]})
    shown = [note for group in groups for note in group["notes"]]
    # Deleting a note that has a waiting twin would delete the twin.
    twins = _by_id(call, [note["id"] for note in shown], waiting_first=True)
    return {
        "workflows": workflow_names(call),
        "overview": notes.list_notes(call, NoteFilter(limit=0)),
        "groups": [group for group in groups if group["notes"]],
        "waiting": {note["id"] for note in twins.values() if note["state"] == "pending"},
        "known": _by_id(call, [*(note["replaced_by"] for note in shown), query.get("id", "")]),
        "settings": call.project.settings.notes,
        "can_promote": call.project.root is not None,
    }


def _wanted_groups(call: Call) -> list[tuple[str, str, NoteFilter]]:
    """Return each list's name, its title, and what the API is asked for it."""
    query, words = call.request.query_params, call.query(NoteFilter).words.strip()
    if query.get("note"):
        return [("note", "Note", NoteFilter(ids=frozenset([query["note"]]), archived=True))]
    if words:
        return [("found", "Best matches first", NoteFilter(words=words, archived=True))]
    if query.get("stale"):
        return [("stale", "Stale, and so not told", NoteFilter(stale=True))]
    if query.get("archived"):
        return [("archive", "Archive", NoteFilter(state="archived"))]
    kinds = [(kind, name, NoteFilter(holds=True, kind=kind)) for kind, name in _KINDS.items()]
    return [("waiting", "Waiting for review", NoteFilter(state="pending")), *kinds]


def _by_id(call: Call, ids: Sequence[str], *, waiting_first: bool = False) -> dict[str, Shown]:
    """A note that waits for review may share its id with one that was accepted."""
    if not any(ids):
        return {}
    found = notes.list_notes(call, NoteFilter(ids=frozenset(ids), archived=True))["notes"]
    found.sort(key=lambda note: (note["state"] == "pending") == waiting_first)
    return {note["told_as"]: note for note in found} | {note["id"]: note for note in found}


def _note(call: Call, note_id: str, *, waiting_first: bool = False) -> Shown:
    note = _by_id(call, [note_id], waiting_first=waiting_first).get(note_id)
    if not note:
        raise NotFound("That note is gone. It may have been promoted or deleted.")
    return note


def promotion(call: Call) -> dict[str, Any]:
    """Offer a choice of briefs for a note that does not say where it belongs."""
    note = _note(call, call.request.path_params["note"])
    return {"note": note, "briefs": dict(sorted(({"": ""} | _briefs(call)).items()))}


def _briefs(call: Call) -> dict[str, str]:
    project = call.project
    briefs: dict[str, str] = {}
    for rule in call.services.briefs.rules(project.tree(), project.settings.briefs.formats):
        if not rule.globs and not rule.dormant:
            briefs.setdefault(rule.folder, rule.path)
    return briefs


def act(call: Call, given: dict[str, str]) -> Response:
    # The project is read first, so a key that does not open it gets 403 whatever the form holds.
    page = address("notes", call.project.name, call.workflow)
    action, note_id = given.get("action", ""), given.get("note", "")
    if action not in (*_ACTIONS, "promote"):
        raise InvalidInput(f"`action` is wrong. Expected one of: {', '.join(_ACTIONS)}, promote.")
    call.request.path_params["note"] = note_id
    before = _note(call, note_id, waiting_first=action in ("accept", "delete"))
    # The row may be older than what another person has done since.
    seen = given.get("seen")
    if seen == "pending" and before["state"] != "pending":
        raise Refusal(409, "This no longer waits for review, so nothing was done. Reload the page.")
    if seen not in (None, "pending", before["ended"] or before["state"]):
        raise Refusal(409, "This note has changed meanwhile, so nothing was done. Reload the page.")
    if action == "promote":
        # If neither its files nor its component lead to a brief, the person chooses one.
        has_place = before["files"] or before["component"] in _briefs(call).keys() - {""}
        if "folder" not in given and (before["stale"] or not has_place):
            return RedirectResponse(f"{page}/{before['id']}/promote", 303)
        result = notes.promote_note(call, folder=given.get("folder"))
    else:
        result = _ACTIONS[action](call)
    return RedirectResponse(revised(call.request, **_report(action, result, before)), 303)


def _report(action: str, result: Shown, before: Shown) -> dict[str, str]:
    """Tell the next page what was done. A note's words stay out of addresses."""
    if action == "promote":
        return {"done": action, "into": "\n".join(result["briefs"])}
    if action == "accept" and before["kind"] in ("resolved", "retraction"):
        done = "resolve" if before["kind"] == "resolved" else "retract"
        return {"done": done, "id": before["about_id"]}
    if action == "accept" and before["kind"] == "status":
        return {"done": "status", "into": before["component"]}
    if action == "accept" and before["repeats"]:
        return {"done": "repeat", "id": before["repeats"]}
    if action == "accept" and result["ended"]:
        return {"done": "overtaken", "id": result["id"]}
    if result["state"] == "pending" and result["id"] != before["id"]:
        return {"done": "request", "id": before["id"]}
    return {"done": action, "id": result["id"]}
