"""The pages about requests: the overview, the chart of usage, the list, and one in full."""

import math
import posixpath
import time
from bisect import bisect
from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from datetime import UTC, datetime, timedelta, tzinfo
from difflib import get_close_matches
from typing import Any
from urllib.parse import unquote
from zoneinfo import ZoneInfo, ZoneInfoNotFoundError

from starlette.requests import Request
from starlette.responses import RedirectResponse, Response

from briefgate.core.errors import BriefgateError, InvalidInput
from briefgate.core.trace import ALREADY_TOLD, CLIENT_LEFT, Skip
from briefgate.features.answers import path_in
from briefgate.features.briefs.audit import reasons
from briefgate.features.briefs.brief import banner
from briefgate.features.notes.listing import NoteFilter
from briefgate.store.trace_tags import Tag, by_quarter, check_key, found_no_project, has_failed
from briefgate.store.usage import COSTS, COUNTS, DAY, HOUR, QUARTER, by_period
from briefgate.web.api import records
from briefgate.web.api.handling import Call, parameters
from briefgate.web.api.notes import list_notes
from briefgate.web.api.records import audience_of, list_budgets
from briefgate.web.dashboard.pages import address, live_page, projects_of, revised
from briefgate.web.dashboard.project import workflow_names
from briefgate.workspace.projects import Origin, Workspace
from briefgate.workspace.projects.tree import join

_ON_A_PAGE = 50
_WHOLE_REQUEST, _REPLY = "the whole request", "the reply"
_KINDS = (Tag.STATE, Tag.FIRED, Tag.OVERRIDDEN, Tag.ALLOWED, Tag.BRIEF, Tag.NO_PROJECT)
Row = dict[str, Any]

RANGES = {"today": 1, "24 hours": 1, "7 days": 7, "30 days": 30, "90 days": 90}
GROUPS = ("user", "model", "project")
MEASURES = ("tokens", "cost", "requests")

_ZONE_COOKIE = "briefgate_zone"
_COLOURS = 6
_GRID_LINES = 4


def home(call: Call) -> Response:
    """An address with a filter is a search for requests."""
    query = call.request.query_params
    if query.keys() & parameters(records.TraceQuery).keys() - {"project"}:
        return RedirectResponse(address("requests", **query))
    return live_page(call, "overview", _overview)


def _overview(call: Call) -> dict[str, Any]:
    span = choice(call, "range", ("7 days", "today", "30 days"))
    starts = periods(call, span)
    seconds = [int(start.timestamp()) for start in starts]
    store, audience = call.services.store, audience_of(call)
    states = by_quarter(store, audience, call.project_asked, Tag.STATE, seconds[0])

    # The page begins where both traces and usage are whole, so that they can be compared.
    kept, now = call.services.settings.retention, time.time()
    days = min(filter(None, [kept.trace_days, kept.usage_days]))
    since = max(seconds[0], int(min(now - days * DAY + QUARTER, now)) // QUARTER * QUARTER)
    # Usage from before the first trace shows that traces were once kept for less time.
    first = min((quarter for _, quarter in states), default=int(now) // QUARTER * QUARTER)
    if first > since and any(row["period"] == 0 for row in spending(call, [since, first])):
        since = first

    bars: dict[str, list[int]] = defaultdict(lambda: [0] * len(starts))
    for (state, quarter), total in states.items():
        if quarter >= since:
            bars[state][bisect(seconds, quarter) - 1] += total.requests
    return {
        "span": span,
        "starts": starts,
        "since": since,
        "bars": bars,
        "totals": {kind.value: records.tag_totals(call, kind, since) for kind in _KINDS},
        "bill": add_up(spending(call, [since])),
        "notebooks": list(_notebooks(call)),
        "is_new": not records.list_traces(call, records.TraceQuery(limit=1)),
    }


def _notebooks(call: Call) -> Iterator[dict[str, Any]]:
    """Count each workflow's stale and waiting notes, as its page does."""

    def within(**place: str) -> Call:
        return Call(Request({**call.request.scope, "path_params": place}))

    for project in projects_of(call):
        if call.project_asked not in ("", project):
            continue
        try:
            for workflow in workflow_names(within(project=project)):
                there = within(project=project, workflow=workflow)
                stale = list_notes(there, NoteFilter(stale=True, limit=0))["matched"]
                waiting = list_notes(there, NoteFilter(state="pending", limit=0))["matched"]
                if stale or waiting:
                    yield there.request.path_params | {"stale": stale, "waiting": waiting}
        except BriefgateError as error:  # One project that cannot be read must not hide the others.
            yield {"project": project, "problem": str(error)}


def over_time(call: Call) -> dict[str, Any]:
    span, group = choice(call, "range", [*RANGES]), choice(call, "by", ("model", *GROUPS))
    measure, starts = choice(call, "show", MEASURES), periods(call, span)
    rows = spending(call, [int(start.timestamp()) for start in starts])
    tables = {name: _ranked(rows, name, measure) for name in GROUPS}
    return {
        "chosen": {"range": span, "by": group, "show": measure},
        "options": {"show": MEASURES, "by": GROUPS, "range": RANGES},
        "starts": starts,
        "totals": add_up(rows),
        "tables": tables,
        "budgets": own_budgets(call),
        **_chart(rows, len(starts), group, measure, [*tables[group]]),
    }


def choice(call: Call, name: str, options: Sequence[str]) -> str:
    """The first option is the default."""
    given = call.request.query_params.get(name, "")
    return given if given in options else options[0]


def own_budgets(call: Call) -> list[Row]:
    budgets = list_budgets(call)
    return [
        each for each in budgets if each["kind"] == "project" or each["name"] == call.caller.user
    ]


def period_starts(span: str, now: datetime) -> list[datetime]:
    """Say where each bar begins, in the zone of `now`. A day need not have 24 hours."""
    midnight = now.replace(hour=0, minute=0, second=0, microsecond=0, fold=0)
    if RANGES[span] > 1:
        return [midnight - timedelta(days=back) for back in reversed(range(RANGES[span]))]
    if span == "today":
        first, end = midnight.timestamp(), (midnight + timedelta(days=1)).timestamp()
    else:
        end = now.replace(minute=0, second=0, microsecond=0).timestamp() + HOUR
        first = end - 24 * HOUR
    return [datetime.fromtimestamp(each, now.tzinfo) for each in range(int(first), int(end), HOUR)]


def periods(call: Call, span: str) -> list[datetime]:
    """live.js puts the zone in a cookie. Without the script it is UTC, and the page says so."""
    zone: tzinfo = UTC
    with suppress(ZoneInfoNotFoundError, ValueError, OSError):
        zone = ZoneInfo(unquote(call.request.cookies.get(_ZONE_COOKIE, "UTC")))
    return period_starts(span, datetime.now(zone))


def spending(call: Call, starts: list[int]) -> list[Row]:
    rows, project = by_period(call.services.store, audience_of(call), starts), call.project_asked
    return [row for row in rows if project in ("", row["project"])]


def add_up(rows: Sequence[Row]) -> Row:
    totals: Row = {name: sum(row[name] for row in rows) for name in COUNTS}
    for name in COSTS:
        known = [row[name] for row in rows if row[name] is not None]
        totals[name] = sum(known) if known else None
    return totals | {"tokens": totals["input_tokens"] + totals["output_tokens"]}


def _ranked(rows: list[Row], group: str, measure: str) -> dict[str, Row]:
    groups = defaultdict(list)
    for row in rows:
        groups[row[group]].append(row)
    totals = {name: add_up(members) for name, members in groups.items()}
    return dict(sorted(totals.items(), key=lambda item: (-(item[1][measure] or 0), item[0])))


def _chart(rows: list[Row], bars: int, group: str, measure: str, ranked: list[str]) -> Row:
    """The largest groups get a colour each, and the rest share the last."""
    legend = ranked if len(ranked) <= _COLOURS else [*ranked[: _COLOURS - 1], "all others"]
    colours = {name: min(rank, _COLOURS - 1) for rank, name in enumerate(ranked)}
    amounts: list[dict[int, float]] = [defaultdict(int) for _ in range(bars)]
    for row in rows:
        if amount := add_up([row])[measure]:
            amounts[row["period"]][colours[row[group]]] += amount
    # The grid's step is the smallest round number with which the highest bar fits.
    least = max(sum(bar.values()) for bar in amounts) / _GRID_LINES
    least = max(least, 0.0001 if measure == "cost" else 1)
    power = 10.0 ** math.floor(math.log10(least))
    step = next(power * each for each in (1, 2, 3, 4, 5, 6, 8, 10, 20) if power * each >= least)
    ticks = [step * line for line in range(_GRID_LINES, -1, -1)]
    return {"legend": legend, "bars": amounts, "ticks": ticks}


def request_list(call: Call) -> dict[str, Any]:
    query = call.query(records.TraceQuery)
    filters = records.trace_filter(query)
    found = records.list_traces(call, replace(query, limit=_ON_A_PAGE + 1))
    traces = [_described(trace) for trace in found[:_ON_A_PAGE]]
    sought = [word.strip("/").lower() for word in (query.file, *query.q.split()) if word]
    for trace in traces:
        trace["files"].sort(key=lambda path: not any(word in path.lower() for word in sought))
    midnight = int(periods(call, "today")[0].timestamp())
    return {
        "traces": traces,
        "filters": filters,
        "older": len(found) > len(traces) and revised(call.request, before=traces[-1]["started"]),
        # Totals are by project alone, and would be taken for those of a search.
        "totals": filters.keys() <= {"project"} and add_up(spending(call, [midnight])),
    }


def request_detail(call: Call) -> dict[str, Any]:
    trace = _described(records.get_trace(call))
    texts = [trace["preface"], *trace["answers"]]
    values = {"trace": trace, "texts": texts, "check_key": check_key, "project": ""}
    # The rest needs the worktree or branch that the request saw, and its project may be gone.
    with suppress(BriefgateError):
        call.caller.require_project(trace["project"])
        project = call.services.projects.named(trace["project"])
        if project.id == trace["project_id"]:
            workspace = project.workspace(Origin(root=trace["root"], ref=trace["branch"]))
            values |= {"project": project.name, "changed": _changed(call, workspace, trace, texts)}
            values |= _why_not(call, workspace, trace)
    return values


def _changed(call: Call, workspace: Workspace, trace: Row, texts: list[str]) -> dict[str, str]:
    """Say how today's files differ from the briefs that were sent."""
    changed = {}
    for place in trace["passages"]:
        brief = call.services.briefs.get(workspace.tree, place["brief"])
        sent = texts[place["text"]][place["start"] : place["end"]]
        body = sent.partition("\n\n")[2]  # The heading has the client's own path.
        if brief is None:
            changed[place["brief"]] = "the file is gone"
        elif call.services.redactor.text(banner(brief, "")).partition("\n\n")[2] != body:
            changed[place["brief"]] = "the file differs today"
    return changed


def _why_not(call: Call, workspace: Workspace, trace: dict[str, Any]) -> dict[str, Any]:
    """Run `explain` on the request's files, or on one that the reader asks about."""
    search, tree, settings = call.services.briefs, workspace.tree, workspace.project.settings.briefs
    paths, asked = trace["files"], call.request.query_params.get("path", "").strip()
    concerned: dict[Skip, list[str]] = defaultdict(list)
    values = {"asked": asked, "reasons": concerned}
    if asked:
        try:
            paths = [path_in(workspace, asked)]
        except InvalidInput as error:
            return values | {"mistake": str(error)}
    for path in paths:
        for reason in reasons(search, tree, path, settings):
            # A brief that is too far up for one file may have come for another.
            if asked or reason.path not in trace["briefs"]:
                concerned[Skip(reason.path, reason.message)].append(path)
    if not asked:
        return values
    [path], held_back = paths, {skip.what for skip in concerned}
    found = search.for_path(tree, path, settings).briefs
    folder, name = tree.nearest_folder(path), posixpath.basename(path)
    beside = [join(folder, each) for each in get_close_matches(name, tree.children(folder))]
    return values | {
        "exists": tree.kind(path) or path in trace["files"],
        "alike": sorted({*tree.named(name), *beside})[:5],
        "was_referred_to": path in trace["files"],
        "applying": [brief.path for brief in found if brief.path not in held_back],
    }


def _described(trace: dict[str, Any]) -> dict[str, Any]:
    """Add what the pages say of a trace to its fields."""
    whole = {each["what"]: each["why"] for each in trace["skipped"]}
    if not has_failed(trace):
        trace["failure"] = ""
    elif not trace["failure"]:
        trace["failure"] = whole.get(_REPLY) or f"It was answered with status {trace['status']}."
    skipped = [each for each in trace["skipped"] if each["what"] not in (_WHOLE_REQUEST, _REPLY)]
    paths = [each["path"] for each in sorted(trace["references"], key=lambda r: not r["write"])]
    touched = [*trace["held"], *(each["path"] for each in trace["firings"] if each["path"]), *paths]
    # A held call is shown as what it is.
    left_out = [each["what"] for each in skipped if each["why"] != ALREADY_TOLD]
    left_out = [what for what in left_out if not what.startswith("a call of ")]
    is_counted = trace["usage"]["input"] or trace["usage"]["output"]
    return trace | {
        "client_left": trace["status"] == CLIENT_LEFT,
        "untouched_because": whole.get(_WHOLE_REQUEST, ""),
        "no_project": found_no_project(trace),
        "skipped": skipped,
        "left_out": left_out,
        "files": list(dict.fromkeys(touched)),
        "fired": [each for each in trace["firings"] if not each["earlier"]],
        "is_counted": bool(is_counted),
        "is_unreported": not is_counted and not trace["usage_reported"],
    }
