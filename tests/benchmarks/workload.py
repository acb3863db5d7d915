"""A project with context, and an agent whose conversation grows with every turn."""

import http.client
import json
import secrets
import time

import yaml

from tests.support.programs import git

LINE = '    total = sum(line["price"] * line["count"] for line in order.lines)  # in cents\n'
KEY = f"sk-{secrets.token_hex(32)}"
"""LiteLLM's proxy does not start without one. The others pass it on."""
HEADERS = {"content-type": "application/json", "authorization": f"Bearer {KEY}"}
TOOLS = [
    {"type": "function", "function": {"name": name, "description": "Does its job. " * 40}}
    for name in ("Read", "Write", "Edit", "Bash", "Grep", "Glob", "Task", "Fetch")
]


def make_project(root):
    """Twenty folders with a 1 KB brief each, a description, and a plan of forty tasks."""
    for number in range(20):
        folder = root / f"src/part{number}"
        folder.mkdir(parents=True)
        (folder / "code.py").touch()
        (folder / "_CONTEXT.md").write_text(
            f"A rule that holds in part {number} of the code.\n" * 24
        )
    spec = root / ".briefgate/default"
    spec.mkdir(parents=True)
    (spec / "description.yaml").write_text("goal: Sell bread\nbusiness_rules: [Count in cents]\n")
    (spec / "plan.yaml").write_text(yaml.safe_dump(plan(done=0)))
    git(root, "init", "--quiet")
    return root


def plan(done):
    tasks = [
        {
            "task_id": n,
            "description": f"Carry out step {n} of the work",
            "status": "completed" if n < done else "pending",
        }
        for n in range(40)
    ]
    return {"overall_goal": "Ship refunds", "phases": [{"phase_name": "Build", "tasks": tasks}]}


class Agent:
    """Starts with about `size` bytes of history, in results of `result` bytes."""

    def __init__(self, port, root, model, size, result=2000):
        self.connection = http.client.HTTPConnection("127.0.0.1", port, timeout=300)
        self.head = json.dumps({"model": model, "stream": True, "tools": TOOLS})[:-1].encode()
        self.turn, self.result, self.messages = 0, result, []
        self.name = secrets.token_hex(4)
        self.add(role="system", content=f"Working directory: {root}\n" + "Be careful. " * 800)
        self.add(role="user", content=f"Task {self.name}, turn #1. Fix src/part1/code.py")
        for number in range(size // (result + 500)):
            arguments = json.dumps({"file_path": f"src/part{number % 10}/code.py"})
            call = {"id": f"old_{number}", "type": "function"}
            self.go_on("Reading.", call | {"function": {"name": "Read", "arguments": arguments}})
        self.turn = 1

    def add(self, **message):
        self.messages.append(json.dumps(message).encode())

    def go_on(self, text, call):
        self.turn += 1
        mark = f"{self.name}, turn #{self.turn}."
        self.add(role="assistant", content=text, **({"tool_calls": [call]} if call else {}))
        if call:
            self.add(
                role="tool",
                tool_call_id=call["id"],
                content=LINE * (self.result // len(LINE)) + mark,
            )
        else:
            self.add(role="user", content=f"Go on with {mark}")

    def body(self):
        return b'%s, "messages": [%s]}' % (self.head, b", ".join(self.messages))

    def step(self):
        """Take one turn. Returns the seconds until the first byte of the reply's body."""
        body = self.body()
        began = time.perf_counter()
        self.connection.request("POST", "/v1/chat/completions", body, HEADERS)
        response = self.connection.getresponse()
        stream = response.read(1)
        waited = time.perf_counter() - began
        stream += response.read()
        assert response.status == 200 and stream.endswith(b"[DONE]\n\n"), stream[-500:]
        assert "x-briefgate-warnings" not in response.headers
        events = [json.loads(line[5:]) for line in stream.splitlines() if line[:7] == b"data: {"]
        deltas = [event["choices"][0]["delta"] for event in events]
        calls = [call for delta in deltas for call in delta.get("tool_calls") or ()]
        call = {key: calls[0][key] for key in ("id", "type", "function")} if calls else None
        self.go_on("".join(delta.get("content") or "" for delta in deltas), call)
        return waited
