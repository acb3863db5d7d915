"""The agents and the model of the soak benchmark, and the count of promises broken to them."""

import asyncio
import json
import random
import time
from collections import Counter
from dataclasses import dataclass, field
from itertools import count, pairwise

import aiohttp

from tests.support.provider import Call, divergence, extends
from tests.support.shop import AUTH_BRIEF

PROJECTS = ("rows", "files")
CHECKS = "- {name: no-requests, say: Use httpx., files: '**/*.py', forbid: '^import requests'}\n"
UNBRIEFED, FORBIDDEN, GOOD = "unbriefed = True\n", "import requests\n", "import httpx\n"
TOOLS = [{"type": "function", "function": {"name": "Write", "parameters": {"type": "object"}}}]
HANGING_SECONDS = 120


@dataclass
class Outage:
    """From just before the database is disturbed until every replica is ready again."""

    began: float
    ended: float = float("inf")


@dataclass
class Tally:
    healthy: Counter = field(default_factory=Counter)
    """What befell the requests that ran while the database answered."""
    disturbed: Counter = field(default_factory=Counter)
    examples: dict = field(default_factory=dict)
    acknowledged: dict = field(default_factory=lambda: {name: set() for name in PROJECTS})
    outages: list = field(default_factory=list)
    waits: list = field(default_factory=list)

    def is_healthy_since(self, began):
        return not any(outage.ended >= began for outage in self.outages)

    def count(self, began, what, example=""):
        is_healthy = self.is_healthy_since(began)
        (self.healthy if is_healthy else self.disturbed)[what] += 1
        if is_healthy and example:
            self.examples.setdefault(what, example)


class Model:
    """It writes what shows how much it has been told. Headers give it its part."""

    def __init__(self, provider):
        self._provider = provider
        self.seen = {}
        """The requests of each attempt that is under way."""

    def __call__(self, request):
        self._provider.reset()  # or it would keep them all, and compare each with the others
        self.seen.get(request.headers["x-soak-attempt"], []).append(request)
        time.sleep(float(request.headers["x-soak-delay"]))
        if note := request.headers["x-soak-note"]:
            return f"Done. <context_update>{json.dumps({'discoveries': [note]})}</context_update>"
        content = GOOD if "breaks a check" in request.text else FORBIDDEN
        content = content if AUTH_BRIEF in request.text else UNBRIEFED
        return Call("Write", {"file_path": "src/auth/tokens.py", "content": content})


class Crowd:
    """What the conversations share."""

    def __init__(self, session, model, urls, pace, subjects):
        self.session, self.model, self.urls, self.pace = session, model, urls, pace
        self.subjects = subjects
        """How many things the notes are about. With 0, every note is new."""
        self.tally, self.attempts = Tally(), count()
        self.killed = None
        """The URL of the replica that is being killed and started again."""
        self.stopping = False

    async def work(self, seed):
        """One agent, which takes task after task."""
        chance = random.Random(seed)
        for number in count():
            if self.stopping:
                return
            try:
                await Task(self, chance, f"{seed}-{number}").run()
            except TimeoutError:
                self.tally.count(time.monotonic(), "hanging")


class Task:
    """One conversation, which goes to the two replicas in turn."""

    def __init__(self, crowd, chance, name):
        self._crowd, self._tally, self._chance, self._name = crowd, crowd.tally, chance, name
        self._project, self._streams = chance.choice(PROJECTS), chance.random() < 0.75
        self._replica = chance.randrange(2)
        self._subject = chance.randrange(crowd.subjects) if crowd.subjects else name
        self._messages = [{"role": "system", "content": "You are a coding agent."}]
        self._prefixes = []
        """The provider's last request. After an outage, also the last one before it: a replica
        may have relayed one in between without the additions that only the other remembered."""

    async def run(self):
        await self._report({"role": "user", "content": f"{self._name}: see src/api/handlers.py"})
        call_id = await self._write({"role": "user", "content": "Now add a module for tokens."})
        if call_id:
            await self._report({"role": "tool", "tool_call_id": call_id, "content": "Written."})
            await self._report({"role": "user", "content": "What is left?"})
        await self._post_note()

    def _note(self):
        return f"Shelf {self._subject} holds {len(self._messages)} crates"

    async def _report(self, message):
        began, note = time.monotonic(), self._note()
        reply = await self._turn(message, note)
        if "<context_update>" in reply["content"]:
            self._tally.count(began, "unsaved notes", note)
        else:
            self._acknowledge(began, note)

    async def _write(self, message):
        began = time.monotonic()
        reply = await self._turn(message, "")
        if not reply.get("tool_calls"):
            self._tally.count(began, "errors", f"no write came: {reply}")
            return ""
        [call] = reply["tool_calls"]
        outcomes = {UNBRIEFED: "writes before their brief", FORBIDDEN: "writes past a check"}
        content = json.loads(call["function"]["arguments"])["content"]
        self._tally.count(began, outcomes.get(content, "writes held and mended"), self._name)
        return call["id"]

    async def _post_note(self):
        began, note = time.monotonic(), f"Bin {self._subject} is empty"
        path = f"/briefgate/api/projects/{self._project}/workflows/default/notes"
        status, _, text = await self._post(path, {"discoveries": [note]}, dict)
        if status == 200:
            self._acknowledge(began, note)
        else:
            self._tally.count(began, "unsaved notes" if status == 503 else "errors", text)

    def _acknowledge(self, began, note):
        self._tally.acknowledged[self._project].add(note)
        self._tally.count(began, "notes saved")

    async def _turn(self, message, note):
        crowd, began, attempts = self._crowd, time.monotonic(), []
        delay = self._chance.uniform(0, 2 * crowd.pace)

        def headers():
            attempts.append(str(next(crowd.attempts)))
            crowd.model.seen[attempts[-1]] = []
            return {"x-soak-attempt": attempts[-1], "x-soak-delay": str(delay), "x-soak-note": note}

        self._messages.append(message)
        body = {"model": "m", "messages": self._messages, "tools": TOOLS, "stream": self._streams}
        path = f"/p/{self._project}/v1/chat/completions"
        status, warnings, text = await self._post(path, body, headers)
        seen = [crowd.model.seen.pop(attempt) for attempt in attempts][-1]
        self._tally.count(began, "turns")
        self._tally.waits.append(time.monotonic() - began - delay * len(seen))
        if warnings:
            self._tally.count(began, "turns with a warning")
        if status != 200 or (self._streams and not text.endswith("[DONE]\n\n")):
            self._tally.count(began, "errors", text[-300:])
            return {"content": "<context_update>"}
        self._judge_prefix(began, seen)
        reply = _streamed(text) if self._streams else json.loads(text)["choices"][0]["message"]
        self._messages.append(reply)
        return reply

    def _judge_prefix(self, began, seen):
        pairs = list(pairwise(seen))
        if self._prefixes and not any(extends(seen[0], each) for each in self._prefixes):
            pairs.append((self._prefixes[-1], seen[0]))
        if broken := [text for earlier, later in pairs if (text := divergence(later, earlier))]:
            self._tally.count(began, "broken prefixes", f"{self._name}: {broken[0][:600]}")
        kept = [] if self._tally.is_healthy_since(began) else self._prefixes
        self._prefixes = [*kept, seen[-1]]

    async def _post(self, path, body, headers):
        """As a balancer would, try the other replica if this one is being killed."""
        crowd = self._crowd
        while True:
            self._replica = 1 - self._replica
            url, began = crowd.urls[self._replica], time.monotonic()
            if url == crowd.killed:
                continue
            try:
                async with crowd.session.post(url + path, json=body, headers=headers()) as reply:
                    return reply.status, "x-briefgate-warnings" in reply.headers, await reply.text()
            except aiohttp.ClientError as error:
                self._tally.count(
                    began, "retries" if url == crowd.killed else "errors", repr(error)
                )
                await asyncio.sleep(0.1)


def _streamed(text):
    """The message that a Chat stream amounts to. It has one call at most."""
    message = {"role": "assistant", "content": ""}
    for line in text.splitlines():
        if not line.startswith("data: {"):
            continue
        for choice in json.loads(line[6:])["choices"]:
            message["content"] += choice["delta"].get("content") or ""
            for piece in choice["delta"].get("tool_calls") or ():
                if piece.get("id"):
                    function = {"name": piece["function"]["name"], "arguments": ""}
                    call = {"id": piece["id"], "type": "function", "function": function}
                    message["tool_calls"] = [call]
                function["arguments"] += piece["function"].get("arguments", "")
    return message
