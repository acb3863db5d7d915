"""The gateway's own records: keys, budgets, traces, usage and the audit log, and their removal."""

import time
from dataclasses import asdict, dataclass, fields
from typing import Annotated, Any

from starlette.responses import Response

from briefgate.core.errors import Forbidden, InvalidInput, NotFound
from briefgate.core.text import in_dollars, storable
from briefgate.gateway import issuing
from briefgate.store import audit, budgets, forgetting, keys, traces, usage
from briefgate.store.budgets import Payer
from briefgate.store.keys import Key
from briefgate.store.schema import Audience
from briefgate.store.trace_tags import STATES, Tag, Total, totals
from briefgate.store.traces import TraceFilter
from briefgate.web.api.handling import Call, Operation, about, json_response, one_of

_LONGEST_FILTER = 500
_STEPS = {"hour": usage.HOUR, "day": usage.DAY}


Limit = Annotated[int, about("The most entries to list.", ge=1, le=1000)]
Step = Annotated[str, one_of(_STEPS)]
Days = Annotated[float, about("How far back to read.", ge=1, le=10_000)]
_BEFORE = about("Only what is older than this entry of the last page.", ge=1, le=1 << 53)
Id = Annotated[int, _BEFORE]
# In this time every process drops the keys, and stores the traces and charges that it holds.
_SETTLE_SECONDS = 1.2


def create_key(call: Call) -> Response:
    """Create a key. Admins only; this reply is the only place where the key appears."""
    wanted = call.parsed(issuing.Application, "That does not describe a key")
    services = call.services
    key, secret = issuing.issue(services.store, call.caller, wanted)
    services.gateway.key_changed(call.caller, "keys.create", key)
    if wanted.budget is not None:
        _audit_budget(call, Payer("user", key.user), wanted.budget)
    unknown = set(key.projects or ()) - {project.name for project in services.projects.all()}
    warnings = [f"There is no project named {name!r} yet." for name in sorted(unknown)]
    if services.settings.auth == "none":
        warnings.append("These settings ask for no keys. Set `auth: keys` for it to be checked.")
    return json_response(_shown(key) | {"key": secret, "warnings": warnings}, 201)


def list_keys(call: Call) -> list[dict[str, Any]]:
    """List keys. Admins only."""
    return [_shown(key) for key in issuing.governed(call.services.store, call.caller)]


def revoke_key(call: Call) -> dict[str, Any]:
    """Revoke a key. Admins only."""
    key = issuing.revoke(call.services.store, call.caller, call.request.path_params["id"])
    call.services.gateway.key_changed(call.caller, "keys.revoke", key)
    return _shown(key)


def _shown(key: Key) -> dict[str, Any]:
    return {name: value for name, value in asdict(key).items() if name != "digest"}


def list_budgets(call: Call) -> list[dict[str, Any]]:
    """List budgets, with this month's spending: the caller's own, and those that they govern."""
    store, caller = call.services.store, call.caller
    users = {caller.user}
    if caller.admin:
        users |= issuing.governed_users(store, caller)
    spent = budgets.spent(store, budgets.month_of(time.time()))
    listed = []
    for payer, budget in sorted(budgets.every(store).items()):
        if payer.name in users if payer.kind == "user" else caller.may_use(payer.name):
            dollars, estimated = spent.get(payer, budgets.Spent())
            figures = {"budget": budget, "spent": dollars, "estimated": estimated}
            listed.append(payer._asdict() | figures)
    return listed


def set_budget(call: Call) -> dict[str, Any]:
    """Give a user or a project dollars for each month, or null for no budget. Admins only."""
    store, caller = call.services.store, call.caller
    caller.require_admin("change budgets")
    wanted = call.parsed(issuing.Budget, "That does not describe a budget")
    issuing.check_name(wanted.name)
    payer = Payer(wanted.kind, wanted.name)
    if payer.kind == "project":
        caller.require_project(payer.name)
        if payer not in budgets.every(store):  # A removed project can still lose its budget.
            call.services.projects.named(payer.name)
    elif payer.name not in issuing.governed_users(store, caller):
        if caller.projects is not None:
            raise Forbidden(issuing.NOT_ALL_YOURS.format(user=payer.name))
        raise NotFound(f"No key belongs to {payer.name!r}. `briefgate keys list` shows the users.")
    budgets.put(store, payer, wanted.budget)
    _audit_budget(call, payer, wanted.budget)
    return payer._asdict() | {"budget": wanted.budget}


def _audit_budget(call: Call, payer: Payer, dollars: float | None) -> None:
    amount = "no budget" if dollars is None else f"{in_dollars(dollars)} a month"
    detail = f"{payer.kind} {payer.name}: {amount}"
    call.services.gateway.audit(call.caller, "budgets.set", "", detail)


def forget(call: Call) -> dict[str, Any]:
    """Remove a user's or a project's ledger records, traces, usage, budget and keys."""
    services, store = call.services, call.services.store
    if not call.caller.admin or call.caller.projects is not None:
        raise Forbidden("Only an admin key for all projects may forget a user or a project.")
    subject = call.parsed(issuing.Subject, "That does not name a user or a project")
    issuing.check_name(subject.name)

    payer = Payer(subject.kind, subject.name)
    key_ids = forgetting.forget_keys(store, payer)
    services.gateway.keyring.read()
    time.sleep(_SETTLE_SECONDS)
    # From this entry each process learns to drop the replies that are under way.
    services.gateway.audit(call.caller, "forget", "", f"{subject.kind} {subject.name}")
    keys.delete(store, key_ids)  # Limits may have been stored for them meanwhile.
    ids = set()
    if payer.kind == "project":
        # Servers without keys may share a database, and each have a project of this name.
        ids = {project.id for project in services.projects.all() if project.name == payer.name}
        if services.settings.auth == "keys" or not ids:  # It may have left the settings already.
            ids |= {f"named-{payer.name}", *forgetting.project_ids(store.patient(), payer.name)}
    removed = forgetting.forget(store.patient(), payer, ids)
    removed["keys"] = len(key_ids)
    if payer.kind == "user":
        folders = [services.notebooks.forget(each, payer.name) for each in services.projects.all()]
        removed["folders of personal notes"] = sum(folders)

    warnings = [
        f"{copy}, which was kept before an upgrade, is unchanged. Delete it if it is not needed."
        for copy in store.copies()
    ]
    if not any(removed.values()):
        warnings.append(f"Nothing was stored about the {subject.kind} {subject.name}.")
    return {"removed": removed, "warnings": warnings}


@dataclass(frozen=True, slots=True)
class TraceQuery(TraceFilter):
    state: Annotated[str, one_of(STATES)] = ""
    limit: Limit = 50
    before: Annotated[float, _BEFORE] | None = None
    since: Annotated[int, about("Only from this time on, in Unix seconds.", ge=0, lt=10**11)] = 0


def list_traces(call: Call, query: TraceQuery) -> list[dict[str, Any]]:
    """List requests, newest first, without the text that was added."""
    store, wanted = call.services.store, TraceFilter(**trace_filter(query))
    return traces.newest(store, audience_of(call), wanted, limit=query.limit, before=query.before)


def trace_filter(query: TraceQuery) -> dict[str, Any]:
    """Return the filters that are in use."""
    given = {field.name: getattr(query, field.name) for field in fields(TraceFilter)}
    for name in given.keys() - {"since"}:
        given[name] = storable(given[name]).strip()
        if len(given[name]) > _LONGEST_FILTER:
            raise InvalidInput(f"`{name}` is longer than {_LONGEST_FILTER} characters.")
    return {name: value for name, value in given.items() if value}


def tag_totals(call: Call, kind: Tag, since: int = 0) -> dict[str, Total]:
    store, audience = call.services.store, audience_of(call)
    return totals(store, audience, call.project_asked, kind, since)


def get_trace(call: Call) -> dict[str, Any]:
    """Read one request's trace, with the text that was added."""
    store, audience = call.services.store, audience_of(call)
    trace_id = storable(call.request.path_params["id"])
    trace = traces.get(store, audience, trace_id)
    if not trace:
        call.services.observer.recorder.settle()
        trace = traces.get(store, audience, trace_id)
    if not trace:
        days = call.services.settings.retention.trace_days
        raise NotFound(f"No trace that you may see has this id. Traces are kept for {days:g} days.")
    return trace


def get_run(call: Call) -> dict[str, Any]:
    """Count the requests, briefs, notes, holds and firings of one of the caller's runs."""
    call.services.observer.recorder.settle()
    run = storable(call.request.path_params["run"])
    return traces.count_run(call.services.store, call.caller.user, run)


def get_usage(call: Call, *, step: Step = "day", days: Days = 30) -> list[dict[str, Any]]:
    """Read usage by time, user, project and model."""
    size, start = _STEPS[step], time.time() - days * usage.DAY
    return usage.since(call.services.store, audience_of(call), start // size * size, size)


def get_audit(call: Call, *, limit: Limit = 100, before: Id | None = None) -> list[dict[str, Any]]:
    """Read the audit log, newest first. Admins only."""
    call.caller.require_admin("read the audit log")
    return audit.newest(call.services.store, audience_of(call), limit=limit, before=before)


def audience_of(call: Call) -> Audience:
    """Store what this process still holds first, so that a reader sees their last request."""
    call.services.observer.recorder.flush()
    return call.services.gateway.audience(call.caller)


routes = [
    Operation("GET", "/keys", list_keys),
    Operation("POST", "/keys", create_key, body=issuing.Application, status=201),
    Operation("DELETE", "/keys/{id}", revoke_key),
    Operation("GET", "/budgets", list_budgets),
    Operation("PUT", "/budgets", set_budget, body=issuing.Budget),
    Operation("POST", "/forget", forget, body=issuing.Subject),
    Operation("GET", "/traces", list_traces),
    Operation("GET", "/traces/{id}", get_trace),
    Operation("GET", "/runs/{run}", get_run),
    Operation("GET", "/usage", get_usage),
    Operation("GET", "/audit", get_audit),
]
