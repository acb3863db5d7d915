"""Capture todo lists and tabs from an agent's tool calls, and tabs from a running Chrome."""

import html
import json
import logging
import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from typing import Any
from urllib.parse import urlsplit

import msgspec

from briefgate.config.agent_rules import TabRule, TodoRule
from briefgate.config.agents import Agent
from briefgate.core.hosts import login_name
from briefgate.core.redaction import REDACTED, Redactor
from briefgate.core.text import clip
from briefgate.features.director.reading import is_finished
from briefgate.governor.events import CallResult
from briefgate.workspace.paths.calls import inner_calls

Items = list[dict[str, Any]]

MOST_ITEMS = 50
_JSON_STRING = re.compile(r'"(?:[^"\\]|\\.)*+"')
_NO_TABS = re.compile(r"No open (tabs|pages)")
log = logging.getLogger("briefgate")


TodoCall = tuple[TodoRule, dict[str, Any], str]
"""A todo tool's rule, with the arguments and the result of a call."""


def sort_calls(agent: Agent, results: Sequence[CallResult]) -> tuple[list[TodoCall], list[str]]:
    """Return the calls of todo tools, and the results of browser tools."""
    todos, browsed = list[TodoCall](), []

    def is_browser(text: str) -> bool:
        return bool(agent.tabs and re.search(agent.tabs.tools, text))

    def is_wanted(text: str) -> bool:
        return is_browser(text) or any(rule.tool in text for rule in agent.todos)

    for call, output in ((each.call, each.output or "") for each in results):
        # A wrapper's arguments name the real tool. Looking first spares parsing most calls.
        if not (is_wanted(call.name) or is_wanted(call.arguments)):
            continue
        inner = inner_calls(agent, call.name, call.arguments)
        todos += [
            (rule, arguments, output)
            for tool, arguments in inner
            for rule in agent.todos
            if rule.tool == tool and isinstance(arguments, dict)
        ]
        if any(is_browser(tool) for tool, _ in inner):
            browsed.append(output)
    return todos, browsed


def apply_todos(tasks: Items, calls: Sequence[TodoCall], redactor: Redactor) -> Items:
    """Return the list after `calls`. Applying the same calls again changes nothing."""
    by_id = {task["task_id"]: task for task in tasks}
    for rule, arguments, result in calls:
        if rule.action == "replace":
            items: Any = arguments.get(rule.items)
            with suppress(TypeError, ValueError, RecursionError):
                items = json.loads(items)  # Models sometimes send JSON text, which agents accept.
            if isinstance(items, list):
                listed = (_fields(rule, item, redactor) for item in items)
                described = (fields for fields in listed if "description" in fields)
                by_id = {str(n): _task(str(n), fields) for n, fields in enumerate(described, 1)}
            continue
        fields = _fields(rule, arguments, redactor)
        number = clip(redactor.text(_task_id(rule, arguments, result)), 80)
        if fields.get("status") == "deleted":
            by_id.pop(number, None)
        elif number in by_id and rule.action == "update":
            by_id[number] = by_id[number] | fields
        elif number and "description" in fields:
            by_id[number] = _task(number, fields)
    # If there are too many, finished tasks are dropped first.
    kept = set(sorted(by_id, key=lambda number: is_finished(by_id[number]))[:MOST_ITEMS])
    return [task for number, task in by_id.items() if number in kept]


def read_tabs(rule: TabRule, results: Sequence[str], redactor: Redactor) -> Items | None:
    """Return the tabs as the last of `results` left them, or None if none of them says."""
    tabs: Items | None = None
    for result in results:
        listing: Items = []
        for line in _lines(result):
            if match := re.match(rule.tab, line):
                if not listing or int(match["index"]) <= int(listing[-1]["id"]):
                    tabs = listing = []
                active = bool(match["current"])
                listing.append(tab(match["index"], match["title"], match["url"], active, redactor))
            elif match := re.match(rule.page, line):
                # Playwright lists the tabs above the page, unless there is only one.
                only = tab("0", "", match["url"], True, redactor)
                if not any(other["url"] == only["url"] for other in listing):
                    tabs = [only]
                listing = []
            elif _NO_TABS.match(line):
                tabs = []
    return tabs and tabs[:MOST_ITEMS]


def tab(identity: str, title: str, url: str, active: bool, redactor: Redactor) -> dict[str, Any]:
    url = clip(redactor.url(url), 2000)
    # A page that is loading or has no title is titled with its address, credentials and all.
    name = " ".join(word for word in title.split() if not re.search(r"\w[?#]\S|://|\S@.*/", word))
    with suppress(ValueError):
        name = name or urlsplit(url.replace(f"{REDACTED}@", "")).hostname or ""
    name = clip(redactor.text(name), 60) or "tab"
    return {"id": identity, "name": name, "url": url, "active": active}


def _lines(result: str) -> Iterator[str]:
    """Codex hands the model a tool's result as JSON, with the text inside its strings."""
    for line in result.split("\n"):
        if not line.startswith(("{", "[", '"')):
            yield line
            continue
        for string in _JSON_STRING.findall(line):
            with suppress(ValueError):
                yield from json.loads(string).split("\n")


def _fields(rule: TodoRule, item: Any, redactor: Redactor) -> dict[str, str]:
    if not isinstance(item, dict):
        item = {rule.text: item}
    given = {"description": item.get(rule.text), "status": item.get(rule.status)}
    return {
        field: clip(redactor.text(value), 300)
        for field, value in given.items()
        if isinstance(value, str) and value.strip()
    }


def _task_id(rule: TodoRule, arguments: dict[str, Any], result: str) -> str:
    """Return the task's id, or "" if the call failed and so its result has none."""
    if not rule.id_in_result:
        return str(arguments.get(rule.id or rule.text, ""))
    match = re.search(rule.id_in_result, result)
    if not match:
        return ""
    return str(match[match.lastindex or 0])


def _task(number: str, fields: dict[str, str]) -> dict[str, Any]:
    return {"task_id": number, "description": "", "status": "pending"} | fields


class _ChromeTarget(msgspec.Struct):
    id: str
    type: str
    url: str
    title: str = ""


class Chrome:
    """The tabs of a Chrome that was started with --remote-debugging-port."""

    def __init__(self, redactor: Redactor) -> None:
        self._redactor = redactor
        self._failing = False
        self.user = login_name()
        self.tabs: Items | None = None
        """The tabs are None until Chrome has been asked, and are replaced only when they change."""

    async def poll(self, endpoint: str) -> bool:
        """Ask for the tabs, and return whether they changed. A silent browser has none."""
        import aiohttp

        try:
            async with (
                aiohttp.ClientSession(timeout=aiohttp.ClientTimeout(5)) as session,
                session.get(f"{endpoint.rstrip('/')}/json/list", allow_redirects=False) as reply,
            ):
                targets = msgspec.json.decode(await reply.read(), type=list[_ChromeTarget])
            self._failing = False
        except (aiohttp.ClientError, TimeoutError, ValueError) as error:
            if not self._failing:
                log.warning("`director.chrome_url` lists no tabs: %s", str(error) or "timed out")
            self._failing, targets = True, []
        # Chrome lists the page that was active last first.
        pages = [t for t in targets if t.type == "page" and not t.url.startswith("devtools://")]
        tabs = [
            tab(page.id, html.unescape(page.title), page.url, page is pages[0], self._redactor)
            for page in sorted(pages[:MOST_ITEMS], key=lambda page: page.id)
        ]
        if tabs == self.tabs:
            return False
        self.tabs = tabs
        return True
