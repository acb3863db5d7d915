"""A project with context, and an agent whose conversation grows with every turn."""

import http.client
import json
import secrets
import time

import yaml

from briefgate import ContextManager, ContextUpdate
from tests.benchmarks.checks import mixed
from tests.support.programs import git

LINE = '    total = sum(line["price"] * line["count"] for line in order.lines)  # in cents\n'
KEY = f"sk-{secrets.token_hex(32)}"
"""LiteLLM's proxy does not start without one. The others pass it on."""
HEADERS = {"content-type": "application/json", "authorization": f"Bearer {KEY}"}
ENDINGS = (b"[DONE]", b'"message_stop"}', b'"completed"}}')
TOOLS = [
    {"name": name, "description": "Does its job. " * 40}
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


def make_busy_project(root):
    """The same, with 2,000 notes and 50 checks."""
    make_project(root)
    add_notes(root, 2000)
    add_checks(root, 50)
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


def add_notes(root, count):
    """Notes about files all over the project, a few of them about those that the agent reads."""
    manager = ContextManager(root / ".briefgate/default")
    for first in range(0, count, 20):
        notes = []
        for number in range(first, first + 20):
            name = "code" if number < 60 else f"module{number // 100}"
            path = f"src/part{number % 20}/{name}.py"
            with (root / path).open("a") as file:
                file.write(f"def handle_{number}(): ...\n")
            notes.append(f"`handle_{number}` in {path} retries once before it gives up.")
        manager.update_from_result(ContextUpdate(discoveries=notes))


def add_checks(root, count):
    checks = [{"name": f"check-{n}", "say": "Do it another way.", **mixed(n)} for n in range(count)]
    (root / "_CHECKS.yaml").write_text(yaml.safe_dump(checks))


class Agent:
    """Speaks Chat. Starts with about `size` bytes of history, in results of `result` bytes."""

    route, history = "/v1/chat/completions", b"messages"

    def __init__(self, port, root, model, size, result=2000):
        self.connection = http.client.HTTPConnection("127.0.0.1", port, timeout=300)
        self.root, self.turn, self.result, self.messages = root, 0, result, []
        self.name = secrets.token_hex(4)
        fields = self.begin(f"Working directory: {root}\n" + "Be careful. " * 800)
        self.head = json.dumps({"model": model, "stream": True, **fields})[:-1].encode()
        self.add(role="user", content=f"Task {self.name}, turn #1. Fix src/part1/code.py")
        for number in range(size // (result + 500)):
            self.go_on("Reading.", f"old_{number}", {"file_path": f"src/part{number % 10}/code.py"})
        self.turn = 1

    def begin(self, system):
        """Returns the request's fields, but for its model and history."""
        self.add(role="system", content=system)
        return {"tools": [{"type": "function", "function": tool} for tool in TOOLS]}

    def add(self, **message):
        self.messages.append(json.dumps(message).encode())

    def go_on(self, text, call_id=None, arguments=None):
        self.turn += 1
        mark = f"{self.name}, turn #{self.turn}."
        if call_id:
            self.add_call(text, call_id, arguments, LINE * (self.result // len(LINE)) + mark)
        else:
            self.add(role="assistant", content=text)
            self.add(role="user", content=f"Go on with {mark}")

    def add_call(self, text, call_id, arguments, result):
        function = {"name": "Read", "arguments": json.dumps(arguments)}
        call = {"id": call_id, "type": "function", "function": function}
        self.add(role="assistant", content=text, tool_calls=[call])
        self.add(role="tool", tool_call_id=call_id, content=result)

    def take(self, events):
        deltas = [event["choices"][0]["delta"] for event in events]
        text = "".join(delta.get("content") or "" for delta in deltas)
        calls = [call for delta in deltas for call in delta.get("tool_calls") or ()]
        if calls:
            self.go_on(text, calls[0]["id"], json.loads(calls[0]["function"]["arguments"]))
        else:
            self.go_on(text)

    def body(self):
        return b'%s, "%s": [%s]}' % (self.head, self.history, b", ".join(self.messages))

    def step(self, pause=0):
        """Take one turn. Returns the seconds until the first byte of the reply's body.

        The rest waits in the socket for `pause` seconds, which costs this process nothing.
        """
        body = self.body()
        began = time.perf_counter()
        self.connection.request("POST", self.route, body, HEADERS)
        response = self.connection.getresponse()
        stream = response.read(1)
        waited = time.perf_counter() - began
        time.sleep(pause)
        stream += response.read()
        assert response.status == 200 and stream.rstrip().endswith(ENDINGS), stream[-500:]
        assert "x-briefgate-warnings" not in response.headers
        assert response.headers.get("x-litellm-gateway", "rust") == "rust", response.headers
        self.take([json.loads(line[5:]) for line in stream.splitlines() if line[:7] == b"data: {"])
        return waited


class ResponsesAgent(Agent):
    route, history = "/v1/responses", b"input"

    def begin(self, system):
        tools = [tool | {"type": "function"} for tool in TOOLS]
        return {"store": False, "instructions": system, "tools": tools}

    def add_call(self, text, call_id, arguments, result):
        self.add(role="assistant", content=text)
        self.add(
            type="function_call", call_id=call_id, name="Read", arguments=json.dumps(arguments)
        )
        self.add(type="function_call_output", call_id=call_id, output=result)

    def take(self, events):
        message, *calls = events[-1]["response"]["output"]
        text = message["content"][0]["text"]
        if calls:
            self.go_on(text, calls[0]["call_id"], json.loads(calls[0]["arguments"]))
        else:
            self.go_on(text)


class MessagesAgent(Agent):
    route = "/v1/messages"

    def begin(self, system):
        tools = [tool | {"input_schema": {"type": "object"}} for tool in TOOLS]
        return {"max_tokens": 4096, "system": system, "tools": tools}

    def add_call(self, text, call_id, arguments, result):
        call = {"type": "tool_use", "id": call_id, "name": "Read", "input": arguments}
        if "new_string" in arguments:
            call["name"] = "Edit"
            with (self.root / arguments["file_path"]).open("a") as file:
                file.write(f"{arguments['new_string']}\n")
        self.add(role="assistant", content=[{"type": "text", "text": text}, call])
        answer = {"type": "tool_result", "tool_use_id": call_id, "content": result}
        self.add(role="user", content=[answer])

    def take(self, events):
        deltas = [event["delta"] for event in events if event["type"] == "content_block_delta"]
        text = "".join(delta.get("text", "") for delta in deltas)
        arguments = "".join(delta.get("partial_json", "") for delta in deltas)
        blocks = [event["content_block"] for event in events if "content_block" in event]
        if arguments:
            self.go_on(text, blocks[-1]["id"], json.loads(arguments))
        else:
            self.go_on(text)
