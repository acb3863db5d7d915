"""The share of input tokens that a prefix cache can serve over a 50-turn task.

    python -m tests.benchmarks.cache_share

The agent reads a 2 KB file a turn, in a new folder every fifth turn, where it also writes once. The
plan changes every fifth turn. The fake provider counts the tokens that each request shares with an
earlier one.
"""

import tempfile
from pathlib import Path

import yaml

from tests.benchmarks.workload import LINE, make_project, plan
from tests.support.conversation import Conversation
from tests.support.gate import Gate
from tests.support.provider import Call, Provider
from tests.support.site import http

TURNS = 50
SYSTEM = "Be careful. " * 800


def task(provider, url, before_turn):
    """The share of cached tokens, all input tokens, and the number of requests."""
    provider.requests.clear()
    talk = Conversation(url, "messages", system=SYSTEM, tools=["Read", "Write"])
    for turn in range(TURNS):
        path = f"src/part{turn // 5}/code.py"
        call = Call("Write" if turn % 5 == 0 else "Read", {"file_path": path})
        provider.responder = lambda request, call=call: call
        before_turn(talk, turn)
        talk.answer(LINE * 25) if turn else talk.say("Add refunds.")
    total = sum(request.input_tokens for request in provider.requests)
    cached = sum(request.cached_tokens for request in provider.requests)
    return cached / total, total, len(provider.requests)


def main():
    with tempfile.TemporaryDirectory() as folder, Provider() as provider:
        root = make_project(Path(folder, "project"))

        def in_system_prompt(talk, turn):
            briefs = (root / f"src/part{n}/_CONTEXT.md" for n in range((turn + 4) // 5))
            texts = [SYSTEM, yaml.safe_dump(plan(turn // 5)), *map(Path.read_text, briefs)]
            talk.system = "\n".join(texts)

        def through_the_api(talk, turn):
            url = f"{talk.url}/briefgate/api/projects/default/workflows/default/plan"
            if turn % 5 == 0:
                http.put(url, json={"data": plan(turn // 5)}).raise_for_status()

        with Gate(Path(folder, "gate"), f"{provider.url}/v1", root=root) as gate:
            ways = {
                "No proxy, no context": (provider.url, lambda talk, turn: None),
                "briefgate": (gate.url, through_the_api),
                "Briefs and plan in the system prompt": (provider.url, in_system_prompt),
            }
            print("| | Cached | Input tokens | Requests |\n|---|---|---|---|")
            for name, way in ways.items():
                share, total, requests = task(provider, *way)
                print(f"| {name} | {share:.1%} | {total:,} | {requests} |")


if __name__ == "__main__":
    main()
