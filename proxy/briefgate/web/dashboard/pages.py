"""What every page shares: rendering, links, long lists, errors, and staying current.

A page carries its own style and script, and may load nothing else.
Asked for as an event stream, a page's address sends the page's content whenever that differs from
what was sent last. So no page says what it depends on, and changes made by another process, or
to a file, show like any other.
"""

import asyncio
import base64
import hashlib
import json
import math
import time
from collections.abc import AsyncIterator, Callable, Sequence
from contextlib import suppress
from datetime import UTC, datetime
from functools import cache, partial
from pathlib import Path
from typing import TYPE_CHECKING, Any, Generic, NamedTuple, TypeVar
from urllib.parse import parse_qsl, quote, urlencode

from starlette.concurrency import run_in_threadpool
from starlette.requests import Request
from starlette.responses import HTMLResponse, RedirectResponse, Response

from briefgate.core.errors import BriefgateError, NotFound
from briefgate.core.text import storable
from briefgate.core.values import DEFAULT, fingerprint
from briefgate.web.api.handling import Call, Endpoint, endpoint, event_stream

if TYPE_CHECKING:
    import jinja2

HOME = "/briefgate/"

T = TypeVar("T")
View = Callable[[Call], dict[str, Any]]

_SECTIONS = {"request": "requests", "promote": "notes"}
# An open page may use this much of one processor, and keep git or the database this busy.
_CPU_SHARE = 0.05
_WAITING_SHARE = 0.25
_TICK_SECONDS = 1.0
# These report what a button did, and must not follow the reader from link to link.
_PASSING = ("done", "id", "into")
_TEMPLATES = Path(__file__).with_name("templates")


def render(name: str, values: dict[str, Any], status: int = 200) -> HTMLResponse:
    content = render_content(name, values)
    html = _environment().get_template(f"{name}.html").render(values, rendered=content)
    return HTMLResponse(storable(html), status, _headers())


def render_content(name: str, values: dict[str, Any]) -> dict[str, str]:
    """Render the part of a page that is kept current."""
    html = storable(_environment().get_template(f"{name}.html").render(values))
    return {"html": html, "version": fingerprint(html)}


def dollars(amount: float) -> str:
    """One request may cost a fraction of a cent, and must not read as free."""
    if 0 < amount < 0.0001:
        return "<$0.0001"
    if 0 < amount < 0.1:
        return f"${amount:,.4f}"
    return f"${amount:,.2f}"


def compact(number: float) -> str:
    if number >= 999e9:
        return f"{number / 1e9:,.0f}B"
    for size, unit in ((1e9, "B"), (1e6, "M"), (1e3, "k")):
        if number >= size * 0.9995:
            return f"{number / size:.3g}{unit}"
    return f"{number:.0f}"


def _moment(value: float | str | datetime) -> datetime | None:
    """Return None for a date that a person typed and no calendar has."""
    if isinstance(value, str):
        try:
            return datetime.fromisoformat(value)
        except ValueError:
            return None
    if isinstance(value, datetime):
        return value
    return datetime.fromtimestamp(value, UTC)


@cache
def _asset(name: str) -> str:
    return (_TEMPLATES / name).read_text(encoding="utf-8")


@cache
def _headers() -> dict[str, str]:
    def allow(name: str) -> str:
        digest = hashlib.sha256(_asset(name).encode()).digest()
        return f"'sha256-{base64.b64encode(digest).decode()}'"

    return {
        "content-security-policy": (
            f"default-src 'none'; style-src {allow('style.css')}; script-src {allow('live.js')}; "
            "connect-src 'self'; img-src data:; form-action 'self'; base-uri 'none'; "
            "frame-ancestors 'none'"
        ),
        "cache-control": "no-store",
        "referrer-policy": "same-origin",
        "x-content-type-options": "nosniff",
    }


@cache
def _environment() -> "jinja2.Environment":
    import jinja2

    environment = jinja2.Environment(
        loader=jinja2.FileSystemLoader(_TEMPLATES),
        autoescape=True,
        trim_blocks=True,
        lstrip_blocks=True,
        auto_reload=False,
        finalize=lambda value: "" if value is None else value,
    )
    environment.globals.update(home=HOME, asset=_asset)
    environment.filters.update(compact=compact, dollars=dollars, moment=_moment)
    environment.filters.update(commas="{:,}".format)
    return environment


def page(name: str, view: View) -> Endpoint:
    return endpoint(partial(live_page, name=name, view=view))


def live_page(call: Call, name: str, view: View) -> Response:
    if "text/event-stream" in call.request.headers.get("accept", ""):
        return event_stream(_changes(call, name, view))
    return render(name, _frame(call, name) | view(call))


def form(action: Callable[[Call, dict[str, str]], Response]) -> Endpoint:
    """The gateway has already refused a post from another site."""
    return endpoint(lambda call: action(call, fields(call.body)))


def shortcut(section: str) -> Endpoint:
    """Redirect an address as people type it, without its project or workflow."""

    def respond(call: Call) -> Response:
        projects = list(filter(None, [call.project_asked, *projects_of(call)]))
        if not projects:
            raise NotFound("There is no project yet. Start briefgate in one, or with --root.")
        query = {**call.request.query_params, "project": ""}
        return RedirectResponse(address(section, projects[0], **query))

    return endpoint(respond)


def error_page(call: Call, status: int, message: str, name: str = "error", **more: Any) -> Response:
    """Render a page with a message. It is not kept current."""
    return render(name, _frame(call, "") | more | {"status": status, "message": message}, status)


def fields(body: bytes) -> dict[str, str]:
    return dict(parse_qsl(body.decode(errors="replace")))


def projects_of(call: Call) -> list[str]:
    names = (project.name for project in call.services.projects.all())
    return sorted(filter(call.caller.may_use, names))


def _frame(call: Call, name: str) -> dict[str, Any]:
    section = _SECTIONS.get(name, name)
    request, projects, asked = call.request, projects_of(call), call.project_asked
    return {
        "viewer": call.caller,
        "section": section,
        "projects": projects,
        "project": asked if asked in projects else "",
        "workflow": request.path_params.get("workflow", DEFAULT) if section else DEFAULT,
        "query": request.query_params,
        "address": address,
        "revised": partial(revised, request),
        "base_url": f"{request.url.scheme}://{request.url.netloc}",
        "trace_days": call.services.settings.retention.trace_days,
    }


async def _changes(call: Call, name: str, view: View) -> AsyncIterator[str]:
    """Send `content`, or `fault` while the page cannot be made, or `ended` with the session."""

    def content() -> tuple[dict[str, str], float]:
        cpu, began = time.thread_time(), time.monotonic()
        made = render_content(name, _frame(call, name) | view(Call(call.request)))
        cpu, elapsed = time.thread_time() - cpu, time.monotonic() - began
        return made, time.monotonic() + max(cpu / _CPU_SHARE, elapsed / _WAITING_SHARE)

    services, scope = call.services, call.request.scope
    sent, due = "", 0.0
    yield "retry: 500\n\n"
    while not services.stopping.is_set():
        event = ":\n\n"
        try:
            # The session or the key may have ended since the stream began.
            await services.gateway.admit(scope, scope["header_map"])
            if time.monotonic() >= due:
                made, due = await run_in_threadpool(content)
                if made["version"] != sent:
                    event, sent = _event("content", made), made["version"]
        except BriefgateError as error:
            if error.status == 401:
                yield _event("ended", "")
                return
            event, sent = _event("fault", str(error)), ""
        yield event
        with suppress(TimeoutError):
            await asyncio.wait_for(services.stopping.wait(), _TICK_SECONDS)


def _event(name: str, data: object) -> str:
    return f"event: {name}\ndata: {json.dumps(data)}\n\n"


def address(section: str, project: str = "", workflow: str = DEFAULT, /, **query: object) -> str:
    if section in ("overview", "requests", "usage"):
        path, query = section.removeprefix("overview"), {"project": project} | query
    else:
        path = f"{section}/{quote(project, safe='')}"
        if section in ("workflow", "notes"):
            path += f"/{quote(workflow)}"
    return with_query(HOME + path, query)


def revised(request: Request, /, **changes: object) -> str:
    """Return this page's address, with other values in its query."""
    kept = {name: value for name, value in request.query_params.items() if name not in _PASSING}
    return with_query(quote(request.scope["path"]), kept | changes)


def with_query(path: str, query: dict[str, object]) -> str:
    """Parameters with an empty value are left out."""
    given = {name: value for name, value in query.items() if value}
    return f"{path}?{urlencode(given, safe='/', errors='replace')}".removesuffix("?")


def number_in(request: Request, name: str, most: int, *, default: int) -> int:
    """Read a number from 1 to `most`. With a mistyped or larger one, the page still opens."""
    given = request.query_params.get(name, "")[:9]
    if given.isdecimal() and int(given):
        return min(int(given), most)
    return default


class Portion(NamedTuple, Generic[T]):
    """One page of a list. `previous` and `next` are addresses, or empty at its ends."""

    name: str
    items: Sequence[T]
    first: int
    total: int
    previous: str
    next: str


def portion(request: Request, name: str, items: Sequence[T], size: int) -> Portion[T]:
    """Return the page that `?NAME_page=` asks for, or the nearest one that there is."""
    key, pages = f"{name}_page", max(1, math.ceil(len(items) / size))
    number = number_in(request, key, pages, default=1)

    def link(target: int) -> str:
        if not 1 <= target <= pages:
            return ""
        return f"{revised(request, **{key: target})}#{name}"

    start = (number - 1) * size
    shown = items[start : start + size]
    return Portion(name, shown, start + 1, len(items), link(number - 1), link(number + 1))
