"""Workflows' state: read it, change it, and follow it. `Workflow`'s methods do blocking I/O."""

import asyncio
import copy
import difflib
import json
import logging
import time
from collections.abc import Callable, Container, Sequence
from dataclasses import replace
from functools import partial
from typing import Any
from weakref import WeakSet

import yaml

from briefgate.config.agents import Agent
from briefgate.config.settings import Settings
from briefgate.core.errors import Conflict, InvalidInput, NotFound, Unavailable
from briefgate.core.lru import LRU
from briefgate.core.redaction import Redactor
from briefgate.core.text import storable
from briefgate.core.values import DEFAULT, Actor, check_workflow_name, fingerprint
from briefgate.features.director.capture import Chrome, Items, apply_todos, read_tabs, sort_calls
from briefgate.features.director.edits import Edit, as_stored
from briefgate.features.director.entries import View, Views, browser_part
from briefgate.features.director.reading import (
    RECENT,
    Reading,
    Viewer,
    WorkflowState,
    checked,
    is_live,
)
from briefgate.features.director.shapes import CHROME, PLAYWRIGHT, TODOS, VERSIONED, Kind, check
from briefgate.features.director.spec_files import FILES, SpecSync
from briefgate.features.director.wording import Reports, iso
from briefgate.governor.entries import sections
from briefgate.governor.events import CallResult
from briefgate.store import Store
from briefgate.store.workflows import (
    Capture,
    DocumentVersion,
    WorkflowEvent,
    WorkflowRows,
    WorkflowStore,
    workflow_names,
)
from briefgate.workspace.projects import Project, Projects

_MAX_BYTES = 16 << 20
_MAX_REASON = 2000
_MAX_ANSWER = 100_000
_POLL_SECONDS = 1.0
"""Readers look at the spec files themselves, so this only dates a version that nobody reads."""
log = logging.getLogger("briefgate")


class Workflow:
    def __init__(
        self, store: Store, redactor: Redactor, chrome: Chrome, project: Project, name: str
    ) -> None:
        self.project, self.name = project, name
        self._store = WorkflowStore(store, project.id, name)
        self._redactor, self.reports = redactor, Reports(redactor)
        self._views = Views(self.reports)
        self._spec_sync = SpecSync(project, name, self._store, self._save_file)
        self._chrome = chrome
        self._chrome_seen: Items | None = None
        self._state = WorkflowState()

    def view(self, actor: Actor, files: frozenset[str] | None = None) -> View:
        """Return what a conversation that has dealt with `files` should know.

        If the store fails, this is the last known view, or an empty one, with a warning.
        """
        try:
            if self.name != DEFAULT:
                files = None  # A named workflow is all one task.
            return self._views.of(self.read(Viewer.of(actor, files)))
        except Unavailable as error:
            return View((), 0, False, f"The director context is left out: {error}", {})

    def read(self, viewer: Viewer, *, fresh: bool = False) -> Reading:
        """Return the state or, if the store fails, the last known. Raise if none is known."""
        warning = ""
        try:
            self.refresh(fresh=fresh)
        except Unavailable as error:
            if self._state.revision < 0:
                raise
            warning = f"The director context is the last known: {error}"
        state, settings = self._state, self.project.settings.director
        captures = tuple(c for c in state.captures if viewer.sees(c) and is_live(c, settings))
        problems = (*self._spec_sync.problems.values(), *state.malformed.values())
        return Reading(self.name, state, captures, problems, warning)

    def refresh(self, *, fresh: bool = False) -> None:
        """Take in changed files and Chrome's tabs, and catch up with the store."""
        self._spec_sync.run(fresh=fresh)
        tabs = self._chrome.tabs
        if tabs is not self._chrome_seen:
            self._capture(CHROME, Actor(self._chrome.user), lambda _: tabs or [])
            self._chrome_seen = tabs
        revision = self._store.newest_event()
        if revision != self._state.revision:
            with self._store.read() as rows:
                self._state = self._state.updated(rows, revision)

    def change(
        self,
        kind: Kind,
        edit: Edit | None,
        author: str,
        reason: str,
        *,
        based_on: Container[int] | None = None,
    ) -> Reading:
        """Save `edit(current data)` as the next version, or with no edit, clear the document.

        Returns the state with exactly that version in it, whatever others wrote since.
        """
        if not isinstance(reason, str) or len(reason) > _MAX_REASON:
            raise InvalidInput(
                f"`reason` is wrong. Expected up to {_MAX_REASON} characters of text."
            )
        self.refresh(fresh=True)  # A file that changed before this call must not come after it.
        with self._store.write() as rows:
            state = self._state.updated(rows, rows.newest_event())
            current = state.documents[kind]
            if based_on is not None and current.version not in based_on:
                raise Conflict(
                    f"The {kind} changed: version {current.version} is the newest. "
                    "Read it again, and repeat your change on that."
                )
            data = None
            if edit:
                edited = edit(copy.deepcopy(current.data))
                check(kind, edited)
                data = as_stored(kind, edited, current.data, self._redactor)
            if len(json.dumps(data)) > _MAX_BYTES:
                raise InvalidInput(f"The {kind} would pass 16 MB of JSON. Remove something first.")
            self._save(rows, kind, data, author, reason)
            state = state.updated(rows, rows.newest_event())
        self._state = state
        return Reading(self.name, state)

    def history(self, kind: Kind, limit: int | None = None) -> list[dict[str, Any]]:
        """List a document's versions, the newest first."""
        self.refresh(fresh=True)
        with self._store.read() as rows:
            return [_summary(document) for document in reversed(rows.history(kind, limit))]

    def as_of(self, kind: Kind, version: int) -> Reading:
        """Return the state with an earlier version of one document, and nothing captured."""
        state, document = self.read(Viewer(""), fresh=True).state, DocumentVersion()
        if 0 < version <= state.documents[kind].version:
            with self._store.read() as rows:
                document = rows.document(kind, version)
        if not document.version:
            raise NotFound(f"The {kind} has no version {version}. Its history lists them.")
        return Reading(self.name, replace(state, documents={kind: checked(kind, document)[0]}))

    def diff(
        self, kind: Kind, old: int, new: int, shown: Callable[[Any], Any] = lambda data: data
    ) -> str:
        """Return a unified diff of `shown(each version)` as YAML. Version 0 is empty."""

        def lines(version: int) -> list[str]:
            if not version:
                return []
            data = self.as_of(kind, version).data(kind)
            if data is None:
                return []
            text = yaml.safe_dump(shown(data), sort_keys=False, allow_unicode=True, width=1000)
            return text.splitlines(keepends=True)

        names = (f"{kind} version {old}", f"{kind} version {new}")
        return "".join(difflib.unified_diff(lines(old), lines(new), *names))

    def newest_event(self) -> int:
        self.refresh()
        return self._store.newest_event()

    def events_after(self, last: int) -> list[WorkflowEvent]:
        """If the events that follow `last` are no longer kept, one `reset` stands for them."""
        newest = self.newest_event()
        if newest == last:
            return []
        with self._store.read() as rows:
            events = rows.events_after(last)
        if last > newest or (events and events[0].id != last + 1):
            return [WorkflowEvent(newest, "reset", None, {})]
        return events

    def capture(
        self,
        actor: Actor,
        agent: Agent,
        calls: Sequence[CallResult],
        files: Callable[[], tuple[str, ...]] = tuple,
        has_written: bool = False,
    ) -> None:
        """Keep the todo list and the tabs that these calls reveal. `files` are the list's."""
        todos, browsed = sort_calls(agent, calls)
        if todos:
            change = partial(apply_todos, calls=todos, redactor=self._redactor)
            last_rule, _, _ = todos[-1]
            whole = last_rule.action == "replace"
            self._capture(TODOS, actor, change, whole=whole, files=files())
        elif has_written:
            # A list is mostly made before the files that it leads to are changed.
            known = (x for x in self._state.captures if x.source == TODOS and x.owner == actor)
            own = next(known, None)
            if own and own.files != files():
                self._capture(TODOS, actor, lambda items: items, files=files())
        if agent.tabs:
            tabs = read_tabs(agent.tabs, browsed, self._redactor)
            if tabs is not None:
                self._capture(PLAYWRIGHT, actor, lambda _: tabs)

    def call(self, name: str, arguments: dict[str, Any], reading: Reading) -> str:
        """Answer one of the four functions that read, in text for a model."""
        match name:
            case "get_current_plan":
                plan = self.reports.value(reading.plan())
                return _dump(plan, "`briefgate workflow show plan` prints it.")
            case "get_workflow_description":
                if description := reading.description():
                    data = description["description_data"]
                    data["revision_history"] = data["revision_history"][-RECENT:]
                return _dump(description, "`briefgate workflow show description` prints it.")
            case "get_workflow_nodes":
                nodes = reading.nodes(arguments.get("range"), arguments.get("type"))
                return _dump(self.reports.value(nodes), "Ask for a smaller range.")
            case "get_browser_state":
                if browser := reading.browser():
                    return sections(browser_part(browser, self.reports, _MAX_ANSWER).shown)[0]
                return "BROWSER STATE:\nNo browser session."
        raise NotFound(f"There is no function {name!r}.")

    def _save_file(self, rows: WorkflowRows, kind: Kind, data: Any) -> None:
        current = checked(kind, rows.document(kind))[0].data
        stored = as_stored(kind, data, current, self._redactor)
        if stored != current:
            self._save(rows, kind, stored, FILES[kind], f"Read from {FILES[kind]}")

    def _save(self, rows: WorkflowRows, kind: Kind, data: Any, author: str, reason: str) -> None:
        document = rows.add_version(kind, data, author, reason, keep_old=kind in VERSIONED)
        event = _summary(document)
        if kind is Kind.BROWSER:
            event = (data or {"tabs": []}) | event
        rows.add_event(kind, event)

    def _capture(
        self,
        source: str,
        actor: Actor,
        change: Callable[[Items], Items],
        *,
        whole: bool = False,
        files: tuple[str, ...] = (),
    ) -> None:
        """`whole` says that this agent sends its whole todo list each time."""
        scope = actor.conversation if source == TODOS else actor.component
        user = "" if source == CHROME else actor.user
        key = fingerprint(json.dumps([source, user, scope]))
        with self._store.write() as rows:
            old = next(iter(rows.captures(key)), None)
            data = change(old.data if old else [])
            if old and is_live(old, self.project.settings.director):
                if (data, files) == (old.data, old.files):
                    return
            elif not data:
                return
            capture = Capture(key, source, time.time(), actor, data, files)
            # A resumed conversation may have a new identity. Its list moves with it.
            if whole and not old:
                for twin in rows.captures():
                    if twin.data == data and replace(twin.owner, conversation=scope) == actor:
                        rows.set_capture(replace(twin, data=[]))
            rows.set_capture(capture)
            event = {"captured": source, "author": actor.user, "date": iso(capture.time)}
            if source == TODOS:
                rows.add_event(Kind.PLAN, event)
            else:
                tabs = Reading(self.name, WorkflowState(), (capture,)).browser() or {}
                rows.add_event(Kind.BROWSER, tabs | event, private_to=actor.user)


def _dump(value: Any, advice: str) -> str:
    text = storable(json.dumps(value, ensure_ascii=False))
    if len(text) > _MAX_ANSWER:
        raise InvalidInput(
            f"The answer has {len(text):,} characters, and the limit is {_MAX_ANSWER:,}. {advice}"
        )
    return text


def _summary(document: DocumentVersion) -> dict[str, Any]:
    version, date = document.version, iso(document.time)
    return {"version": version, "date": date, "author": document.author, "reason": document.reason}


class Workflows:
    """The workflows that a process has open, which it keeps current between requests."""

    def __init__(self, store: Store, redactor: Redactor) -> None:
        self._store, self._redactor = store, redactor
        self._chrome = Chrome(redactor)
        self._open: LRU[tuple[str, str], Workflow] = LRU(512)
        self._followed: WeakSet[Project] = WeakSet()

    def get(self, project: Project, name: str) -> Workflow:
        workflow = self._open.get((project.id, name))
        if workflow is None or workflow.project is not project:
            check_workflow_name(name)
            workflow = Workflow(self._store, self._redactor, self._chrome, project, name)
            self._open.put((project.id, name), workflow)
        return workflow

    def names(self, project: Project) -> list[str]:
        """List `default`, and every workflow that has a spec folder or stored state."""
        named = {*project.workflows(), *workflow_names(self._store, project.id)}
        return [DEFAULT, *sorted(named - {DEFAULT})]

    async def run(self, projects: Projects, settings: Callable[[], Settings]) -> None:
        """Follow spec files and Chrome until cancelled."""
        while True:
            try:
                endpoint = settings().director.chrome_url
                changed = bool(endpoint and await self._chrome.poll(endpoint))
                await asyncio.to_thread(self._catch_up, projects, changed)
            except Unavailable:
                pass  # Requests report it, and each workflow catches up when it is next read.
            except Exception:
                log.exception("following workflow changes failed")
            await asyncio.sleep(_POLL_SECONDS)

    def _catch_up(self, projects: Projects, everything: bool) -> None:
        # `discover` may find hundreds of checkouts, so those catch up only when they are read.
        for project in projects.configured():
            names = project.changed_workflows()
            if everything or project not in self._followed:
                names = self.names(project)
                self._followed.add(project)
            for name in names:
                try:
                    self.get(project, name).refresh()
                except Unavailable as error:
                    log.warning("%s: workflow %s is not up to date: %s", project.name, name, error)
