"""Replay recordings of agents' requests, and check what the provider would have seen.

On the way the plan changes, every brief is edited, and the server is killed and restarted. Where
a request continues an earlier one, the provider must see that one continued too. No brief may
arrive twice in one history, and the last request must know of both changes.
"""

import argparse
import json
import re
import sys
import tempfile
from collections import Counter
from dataclasses import dataclass, field
from itertools import takewhile
from pathlib import Path
from typing import Any

import httpx

from tests.support.gate import Gate
from tests.support.provider import (
    Call,
    CustomCall,
    Provider,
    Reasoning,
    Request,
    divergence,
    extends,
)
from tests.support.provider.model import MODULES, dialect_of

_PATH = re.compile(r"(?<![\w/.:-])(?:[\w-]+/)+[\w-]+\.\w+")
_MARK = re.compile(r"\[brief of (\S+), edition (\d)\]")
_TRANSPORT = ("host", "content-length", "content-encoding", "transfer-encoding", "connection")


@dataclass
class Outcome:
    continued: int = 0
    briefs: int = 0
    faults: list[str] = field(default_factory=list)


def replay(recording: dict[str, Any], workspace: str, *, faithful: bool) -> Outcome:
    """`faithful` replies are those that the recording shows. Otherwise each is just "OK."."""
    entries = recording["requests"]
    sent = [_as_sent(recording, entry) for entry in entries]
    seen: list[Request | None] = []
    outcome = Outcome()
    with tempfile.TemporaryDirectory() as scratch, Provider() as provider:
        provider.check_signatures = False
        root = Path(scratch, "project")
        _make_project(root, sent, workspace)
        _write_briefs(root, 1)
        # A recorded agent cannot answer a reply other than the one it got, so no write is held.
        config = {"briefs": {"hold_writes": not faithful}}
        with Gate(Path(scratch, "gate"), f"{provider.url}/v1", root=root, config=config) as gate:
            _put_plan(gate, "first")
            last_main = max(at for at, e in enumerate(entries) if e.get("kind", "main") != "side")
            for at, request in enumerate(sent):
                if at == last_main // 3:
                    _put_plan(gate, "second")
                if at == last_main // 2:
                    _write_briefs(root, 2)
                if at == last_main * 2 // 3 + bool(last_main):
                    gate.restart()
                reply = _recorded_reply(request, sent[at + 1 :]) if faithful else []
                provider.responder = lambda _, reply=reply: reply or "OK."
                before = len(provider.requests)
                url = f"{gate.url}/p/default{request.target}"
                answer = httpx.post(url, headers=request.headers, content=request.raw, timeout=60)
                if answer.is_error:
                    outcome.faults.append(f"request {at}: {answer.status_code} {answer.text}")
                asked = provider.requests[before:]
                seen.append(asked[0] if asked and answer.is_success else None)
        # The server relays a request even when its own part fails, and only warns.
        outcome.faults += [line for line in gate.log.splitlines() if " warning: " in line]
    _check_histories(sent, seen, outcome)
    if last := seen[last_main]:
        _check_changes(last, outcome)
    return outcome


def _check_histories(sent: list[Request], seen: list[Request | None], outcome: Outcome) -> None:
    briefs = set()
    for at, upstream in enumerate(seen):
        if not upstream:
            continue
        marks = Counter(_MARK.findall(upstream.text))
        briefs |= set(marks)
        outcome.faults += [f"request {at}: {mark} twice" for mark, n in marks.items() if n > 1]
        parents = [i for i in range(at) if seen[i] and _continues(sent[at], sent[i])]
        if parents:
            parent = max(parents, key=lambda i: (len(sent[i].blocks), i))
            outcome.continued += 1
            if where := divergence(upstream, seen[parent]):
                outcome.faults.append(f"request {at} does not extend {parent}: {where[:600]}")
    outcome.briefs = len(briefs)


def _check_changes(last: Request, outcome: Outcome) -> None:
    if last.text.count("the second plan") != 1:
        outcome.faults.append("the changed plan is not in the last request exactly once")
    marks = _MARK.findall(last.text)
    stale = [folder for folder, _ in marks if (folder, "2") not in marks]
    outcome.faults += [f"the edit to the brief of {folder} never arrived" for folder in stale]


def _continues(later: Request, earlier: Request) -> bool:
    after = later.blocks[len(earlier.blocks) :]
    return bool(after) and after[0].role == "assistant" and extends(later, earlier)


def _as_sent(recording: dict[str, Any], entry: dict[str, Any]) -> Request:
    given = [*recording.get("headers", {}).items(), *entry.get("headers", {}).items()]
    headers = {name.lower(): v for name, v in given if name.lower() not in _TRANSPORT}
    request = Request("POST", entry["path"], headers, given, json.dumps(entry["body"]).encode())
    if dialect := dialect_of(request.path):
        request.blocks = MODULES[dialect].read(entry["body"])
    return request


def _recorded_reply(request: Request, later: list[Request]) -> list[Any]:
    following = [other for other in later if request.blocks and _continues(other, request)]
    after = following[0].blocks[len(request.blocks) :] if following else []
    parts = {
        "text": lambda block: block.text,
        "reasoning": lambda block: Reasoning(block.text),
        "call": lambda block: Call(block.name, block.text, block.id),
        "custom_call": lambda block: CustomCall(block.name, block.text, block.id),
    }
    said = takewhile(lambda block: block.role == "assistant", after)
    return [parts[block.kind](block) for block in said if block.kind in parts]


def _make_project(root: Path, sent: list[Request], workspace: str) -> None:
    """An empty file for each path that a prompt or a call names."""
    root.mkdir()
    texts = {b.text for r in sent for b in r.blocks if b.is_call or b.role == "user"}
    for text in texts:
        for path in _PATH.findall(text.replace(f"{workspace}/", " ").replace("\\n", " ")):
            (root / path).parent.mkdir(parents=True, exist_ok=True)
            (root / path).touch()


def _write_briefs(root: Path, edition: int) -> None:
    for folder in [root, *(path for path in root.rglob("[!.]*") if path.is_dir())]:
        mark = f"[brief of {folder.relative_to(root)}, edition {edition}]\n"
        (folder / "_CONTEXT.md").write_text(mark)


def _put_plan(gate: Gate, which: str) -> None:
    url = f"{gate.url}/briefgate/api/projects/default/workflows/default/plan"
    body = {"data": {"overall_goal": f"the {which} plan"}, "reason": "replay"}
    httpx.put(url, json=body, timeout=60).raise_for_status()


def main() -> int:
    parser = argparse.ArgumentParser(prog="scripts/replay", description=__doc__)
    parser.add_argument("recordings", nargs="+", type=Path)
    parser.add_argument("--workspace", default="/home/dev/shop", help="the recorded agent's folder")
    options = parser.parse_args()
    failed = False
    for file in options.recordings:
        try:
            recording = json.loads(file.read_bytes())
        except (OSError, ValueError) as error:
            parser.error(f"{file}: {error}")
        if not (isinstance(recording, dict) and recording.get("requests")):
            parser.error(f"{file}: expected an object with a list of `requests`")
        for faithful in (True, False):
            outcome = replay(recording, options.workspace.rstrip("/"), faithful=faithful)
            print(
                f"{file.name}, {'recorded' if faithful else 'other'} replies: "
                f"{outcome.continued} continued histories, {outcome.briefs} briefs, "
                f"{len(outcome.faults)} faults",
                *outcome.faults,
                sep="\n  ",
                flush=True,
            )
            failed |= bool(outcome.faults)
    return int(failed)


if __name__ == "__main__":
    sys.exit(main())
