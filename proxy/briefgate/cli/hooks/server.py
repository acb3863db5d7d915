"""The background process that answers hooks. briefgate_hook.py starts it.

Its standard input is the socket that it listens on. It ends when it is idle, or when its socket,
its source or its settings have changed. The next hook then starts another.
"""

import json
import os
import socket
import sys
import threading
import time
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any
from urllib.parse import quote

import click
import msgspec

import briefgate
from briefgate.cli.api import Api, Target, serving
from briefgate.cli.hook_files import last_seen
from briefgate.cli.hooks.turn import (
    ABILITIES,
    Followed,
    HookEvent,
    HookTurn,
    read_event,
    write_reply,
)
from briefgate.config.documents import bundled_rules
from briefgate.config.loader import Flags, load_settings
from briefgate.core.errors import BriefgateError, ConfigError
from briefgate.core.git import git_root
from briefgate.core.trace import Trace
from briefgate.core.values import DEFAULT, Actor, check_workflow_name, fingerprint
from briefgate.features.registry import Features
from briefgate.governor.advice import PASS, Advice, Stop, Verdict
from briefgate.governor.events import NewTurn, Place, ToolCall
from briefgate.governor.governor import Feature, Governor
from briefgate.governor.state import State, Work
from briefgate.services import Services, load_rules
from briefgate.store.forgetting import expire
from briefgate.workspace.projects import Origin
from briefgate.workspace.projects.disk import write_whole
from briefgate_hook import OF_A_PROCESS, variables

_IDLE_SECONDS = 600
_HELD = "Not run: nothing was changed. Read these notes, then repeat the call, or revise it."


class HookService:
    def __init__(self, target: Target, folder: Path) -> None:
        self._target, self._folder = target, folder
        self.settings = load_settings(target.flags)
        self._rules = load_rules(self.settings.rules_dir)
        self._gateway = target.remote(self.settings)
        self._opened: dict[Path, tuple[Services, Api | None]] = {}
        self._opening = threading.Lock()
        self._locks = defaultdict[Path, threading.Lock](threading.Lock)
        for file, version in _versions(folder.glob("*.json")).items():
            if version < time.time() - self.settings.retention.ledger_days * 24 * 3600:
                file.unlink(missing_ok=True)

    def handle(self, connection: socket.socket) -> None:
        failure = Trace()
        with connection, connection.makefile("rb") as reader:
            with failure.shield("this step was not checked"):
                heading = json.loads(reader.readline())
                connection.sendall(self._answer(reader.read(), *heading))
            if failure.warnings:
                connection.sendall(failure.warnings[0].encode(errors="replace"))
        with failure.shield("traces were not stored"):
            for services, _ in list(self._opened.values()):
                services.observer.recorder.flush()

    def _answer(self, given: bytes, agent: str, name: str, *said: str) -> bytes:
        """`said` has the values of the variables that `OF_A_HOOK` lists."""
        event = read_event(self._rules.agents, agent, name, given)
        if event is None:
            return b"{}"
        workflow, component, run, notices = said
        trace = Trace(workflow=check_workflow_name(workflow or DEFAULT), run=run)
        file = self._file(event.conversation)
        with self._locks[file]:
            followed = _read(file)
            if followed is None:  # A sub-agent knows what has happened, and was told nothing.
                parent = _read(self._file(event["session"])) or Followed(event["cwd"])
                followed = Followed(parent.first_cwd, State(facts=parent.state.facts))
            root = Path(self._target.flags.root or git_root(Path(followed.first_cwd))).resolve()
            last_seen(event.agent.name, root).touch()
            services, api = self._open(root)
            origin = Origin(first_cwd=followed.first_cwd, cwd=event["cwd"])
            place = _place(services, root, origin, event, trace, component)
            reply = HookTurn(event, followed, place, partial(_governor, services, api)).play()
            if notices == "off":
                reply.notices = []
            reply.last_words += sorted(set(trace.warnings) - followed.warnings)
            followed.warnings.update(trace.warnings)
            write_whole(file, msgspec.json.encode(followed))
        if event.kind != "turn":
            trace.seconds = trace.added_seconds = time.time() - trace.started
            services.observer.recorder.add(trace, "")
        return write_reply(event, reply)

    def _file(self, conversation: str) -> Path:
        return self._folder / f"{fingerprint(conversation)}.json"

    def _open(self, root: Path) -> tuple[Services, Api | None]:
        with self._opening:
            if root not in self._opened:
                settings = load_settings(serving(self._target.flags, self.settings, root))
                services, api = Services(settings, self._rules).connect(), None
                if self._gateway:
                    target = replace(self._target, flags=Flags(root=str(root)))
                    api = Api(target, self._gateway, seconds=4)
                self._opened[root] = services, api
                # Someone who uses only hooks has no server to do this.
                threading.Thread(target=expire, args=(services.store, settings)).start()
            return self._opened[root]


class GatewayFeature(Feature):
    """Takes the notes and the director context from a gateway. `told` has its tables, as JSON."""

    name = "gateway"
    failure = "the gateway's notes were left out"

    def __init__(self, place: Place, state: State, api: Api) -> None:
        super().__init__(place, state)
        self._api = api

    def on_turn(self, turn: NewTurn) -> Advice:
        answer = self._ask(turn)
        self.told["tables"] = json.dumps(answer["told"])
        self.place.trace.notes_told += answer["notes"]
        return Advice(rules=[answer["text"]])

    def concerns(self, call: ToolCall) -> bool:
        return self.place.holds_writes and call.may_write

    def on_call(self, call: ToolCall) -> Verdict:
        if not call.writes:
            return PASS
        work = tuple(Work(each.path, "", True) for each in call.writes)
        if not self._ask(NewTurn(call.writes, for_write=True, work=work))["notes"]:
            return PASS
        return Stop("its file's notes were not seen", lambda: Advice([_HELD]), call.writes)

    def on_report(self, report: Mapping[str, Any], work: Sequence[Work]) -> Advice:
        trace = self.place.trace
        recorded = self._post(f"/workflows/{self.place.workflow}/notes?across=true", report)
        trace.notes_kept += len(recorded["ids"])
        unmatched = [f"{name} names no single note" for name in recorded["unmatched"]]
        for why in recorded["refused"] + unmatched:
            trace.skip("part of it", why)
        return Advice(notices=[f"Kept a note on the gateway: {each}" for each in recorded["ids"]])

    def _ask(self, turn: NewTurn) -> Any:
        body = {
            "workflow": self.place.workflow,
            "told": json.loads(self.told.get("tables", "{}")),
            "work": turn.work,
            "paths": [each.path for each in turn.references],
            "prompt": (turn.prompt or str)(),
            "for_write": turn.for_write,
        }
        return self._post("/turns", body)

    def _post(self, route: str, body: Any) -> Any:
        actor = self.place.actor
        said = {"agent": actor.agent, "ref": actor.branch, "component": actor.component}
        headers = {f"x-briefgate-{name}": quote(value) for name, value in said.items()}
        try:
            return self._api.json("POST", self._api.project_path + route, body, headers=headers)
        except click.UsageError:
            raise ConfigError("Name this folder's project with `gateway.project`.") from None


def _read(file: Path) -> Followed | None:
    """A conversation whose file is lost or broken is told everything again."""
    with suppress(FileNotFoundError, msgspec.DecodeError):
        return msgspec.json.decode(file.read_bytes(), type=Followed)
    return None


def _governor(services: Services, api: Api | None, place: Place, state: State) -> Governor:
    if api:
        return Features(services.briefs).governor(place, state, GatewayFeature(place, state, api))
    return Features(services.briefs, services.workflows, services.notebooks).governor(place, state)


def _place(
    services: Services, root: Path, origin: Origin, event: HookEvent, trace: Trace, component: str
) -> Place:
    project = services.projects.holding(root)
    assert project, "the root was made a project"
    workspace = project.workspace(origin)
    trace.method, trace.path = "HOOK", f"{event.name} {event['tool']}".strip()
    trace.kind, trace.status, trace.complete = "turn", 200, True
    trace.user, trace.agent = services.gateway.owner.user, event.agent.name
    trace.project, trace.project_id = project.name, project.id
    trace.branch, trace.root = workspace.branch, workspace.frame.root
    trace.conversation = event.conversation
    actor = Actor(trace.user, trace.agent, trace.branch, component, trace.conversation)
    return Place(actor, event.agent, workspace, trace.workflow, trace, ABILITIES)


def _versions(files: Iterable[Path]) -> dict[Path, float]:
    versions = {}
    for file in files:
        with suppress(OSError):
            versions[file] = file.stat().st_mtime
    return versions


def _main() -> None:
    folder, listener = Path.cwd(), socket.socket(fileno=sys.stdin.fileno())
    os.chdir("/")
    config, root, state_dir, *gateway = variables(OF_A_PROCESS)
    flags = Flags(config=config, root=root, state_dir=state_dir)
    try:
        service = HookService(Target(flags, gateway[0], gateway[1], gateway[2]), folder)
    except BriefgateError as error:
        sys.exit(str(error))
    files = [folder / listener.getsockname(), flags.file]
    files += {each.parent for each in Path(briefgate.__file__).parent.rglob("*.py")}
    for rules in (bundled_rules(), Path(service.settings.rules_dir)):
        files += [rules, rules / "agents", *rules.rglob("*.y*ml")]
    versions, last_use = _versions(files), time.monotonic()
    listener.settimeout(1)
    with ThreadPoolExecutor(max_workers=32) as pool, listener:
        while time.monotonic() < last_use + _IDLE_SECONDS:
            connection = None
            with suppress(TimeoutError):
                connection = listener.accept()[0]
            if _versions(files) != versions:
                return  # The hook gets no answer, and asks a new process.
            if connection:
                pool.submit(service.handle, connection)
                last_use = time.monotonic()


if __name__ == "__main__":
    _main()
