"""The list of requests, and one request in full."""

import time
from typing import Any

from briefgate.core.trace import ALREADY_TOLD
from briefgate.server.api import admin
from briefgate.server.api.handling import Call
from briefgate.server.dashboard.usage import add_up, of_project
from briefgate.store.usage import DAY, HOUR


def listing(call: Call) -> dict[str, Any]:
    traces = admin.list_traces(call)
    start = (time.time() - DAY) // HOUR * HOUR + HOUR
    query = call.request.query_params
    return {
        "traces": traces,
        "already_told": ALREADY_TOLD,
        "is_first_page": "before" not in query,
        "older": len(traces) == admin.TRACES_LISTED
        and call.request.url.include_query_params(before=traces[-1]["started"]).query,
        "totals": add_up(of_project(call, admin.usage_since(call, start, DAY))),
    }


def detail(call: Call) -> dict[str, Any]:
    trace = admin.get_trace(call)
    return {"trace": trace, "project": trace["project"]}
