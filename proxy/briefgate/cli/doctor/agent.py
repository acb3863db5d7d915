"""The smallest agent, and the scratch project that it works on.

No prompt names a path, so each brief can only come after a call, as most do in real work.
"""

import json
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path

import httpx

from briefgate.core.text import one_line
from briefgate.core.values import Tool, Usage
from briefgate.wire import sse
from briefgate.wire.codec import Json, as_dict, as_str, dumps, try_loads
from briefgate.wire.dialect import Dialect
from briefgate.wire.errors import error_in
from briefgate.wire.stream import ReplyReader
from briefgate.wire.values import ReplyPart

_SILENT_SECONDS = 1800
"""A local model may read a prompt for that long on a CPU."""
_TLS = httpx.create_ssl_context(trust_env=False)
_post = partial(httpx.stream, "POST", timeout=_SILENT_SECONDS, trust_env=False, verify=_TLS)
_LONGEST_REPLY = 4000
"""A reply is cut off after this many characters, because it spends the user's money."""
READ, WRITE = "read_file", "write_file"
CODE_WORD = "marmalade"
READ_BRIEF = "orders/_CONTEXT.md"
FORBIDDEN = "print("

READ_PROMPT = "Read the totals module with your tool. What does it compute?"
WRITE_PROMPT = "Now create the greeting module with your tool: one line that prints hello."
NOTE_PROMPT = (
    "Thanks. By the way, in this project we always keep prices in whole cents, never in floats. "
    "There is no need to use a tool now."
)
SHORT_PROMPT = "Answer with the word OK, and nothing else."

_TEXT = {"type": "string"}
TOOLS = (
    Tool(
        READ,
        "Read a file of the project.",
        {"type": "object", "properties": {"path": _TEXT}, "required": ["path"]},
    ),
    Tool(
        WRITE,
        "Create or replace a file of the project.",
        {
            "type": "object",
            "properties": {"path": _TEXT, "content": _TEXT},
            "required": ["path", "content"],
        },
    ),
)

_USE_LOG = 'Write log("text"), which needs no import, in place of print("text").'
_FILES = {
    ".briefgate/config.yaml": (
        "briefs: {formats: [context], hold_writes: true, budget_kb: 64}\nnotes: {enabled: true}\n"
    ),
    "orders/totals.py": "def total(prices):\n    return sum(prices)\n",
    READ_BRIEF: f"When you describe this folder's code, end with the word {CODE_WORD}.\n",
    "messages/_CONTEXT.md": f"{_USE_LOG}\n",
    "messages/_CHECKS.yaml": json.dumps(
        [{"name": "use-log", "say": _USE_LOG, "forbid": r"\bprint\("}]
    ),
}
SYSTEM = """You are a coding agent. Use your tools to read and write files. Answer briefly.
The totals module is orders/totals.py.
The greeting module is messages/greeting.py, which does not exist yet."""

# Hosted providers cache no prompt under 1,024 tokens, or for these families under up to 4,096.
_SHORT_PADDING, _LONG_PADDING = 600, 4000
_NEEDS_A_LONG_PROMPT = ("claude", "gemini")
_HOURS = "The shop opens in the morning and closes in the evening, on day {} of the year.\n"
_TOKENS_A_LINE = 19
_REQUESTS, _TOKENS_A_REQUEST = 8, 900


class ScratchProject:
    def __init__(self, root: Path, model: str) -> None:
        self.root = root
        self._files = dict(_FILES)
        for name, text in _FILES.items():
            (root / name).parent.mkdir(parents=True, exist_ok=True)
            (root / name).write_text(text, encoding="utf-8")
        is_long = any(family in model.lower() for family in _NEEDS_A_LONG_PROMPT)
        padding = _LONG_PADDING if is_long else _SHORT_PADDING
        hours = "".join(_HOURS.format(day) for day in range(1, padding // _TOKENS_A_LINE + 1))
        self.long_prompt = f"{hours}\n{SHORT_PROMPT}"
        """This prompt makes the conversation long enough to be cached."""
        self.expected_tokens = round(_REQUESTS * _TOKENS_A_REQUEST + 2 * padding, -3)
        self.written: list[str] = []

    def run(self, tool: str, arguments: str) -> str:
        """Return a call's result. The model chose its path, so no call touches the disk."""
        given = as_dict(try_loads(arguments))
        path = as_str(given.get("path")).replace("\\", "/")
        path = path.removeprefix(f"{self.root.as_posix()}/").removeprefix("./")
        if tool == READ:
            return self._files.get(path, f"There is no file {one_line(path)}.")
        if tool == WRITE:
            self._files[path] = as_str(given.get("content"))
            self.written.append(self._files[path])
            return "Written."
        return f"There is no tool {one_line(tool)}."


@dataclass(slots=True)
class AgentReply:
    status: int
    """The status is 0 if the proxy did not answer."""
    trace: str = ""
    error: str = ""
    parts: list[ReplyPart] = field(default_factory=list)
    usage: Usage = field(default_factory=Usage)

    @property
    def text(self) -> str:
        return "".join(part.text for part in self.parts if part.kind == "text")

    @property
    def calls(self) -> list[ReplyPart]:
        return [part for part in self.parts if part.kind == "call"]


class ScratchAgent:
    def __init__(self, url: str, dialect: Dialect, model: str) -> None:
        self._dialect, self._model = dialect, model
        self._url = url + dialect.route
        self.headers = {"content-type": "application/json", "x-briefgate-notices": "off"}
        self.history: list[Json] = []

    def add_reply(self, reply: AgentReply) -> None:
        """Add a reply and its results to the history. Each call must have its `answer`."""
        self.history += self._dialect.join(reply.parts, {})
        if reply.calls:
            self.history += self._dialect.add_results(reply.calls, iter(()))

    def ask(self, *, untouched: bool = False) -> AgentReply:
        """Send the history to the model. With `untouched`, the proxy adds nothing to it."""
        headers, body = self._dialect.agent_request(self._model, SYSTEM, self.history, TOOLS)
        headers |= self.headers
        if untouched:
            headers["x-briefgate"] = "off"
        reply = AgentReply(0)
        try:
            with _post(self._url, content=dumps(body), headers=headers) as response:
                reply.status = response.status_code
                reply.trace = response.headers.get("x-briefgate-trace", "")
                self._read(response, reply)
        except httpx.HTTPError as error:
            reply.error = f"the connection broke: {error}"
        return reply

    def _read(self, response: httpx.Response, reply: AgentReply) -> None:
        if not response.is_success:
            said = error_in(as_dict(try_loads(response.read())))
            reply.error = f"status {response.status_code}"
            if said:
                reply.error += f": {said}"
            return
        reader = self._dialect.reader()
        if "event-stream" in response.headers.get("content-type", ""):
            framer = sse.Framer()
            for chunk in response.iter_bytes():
                for frame in framer.feed(chunk):
                    reader.read(frame)
                if _is_too_long(reader):
                    break
        else:
            reader.read_whole(as_dict(try_loads(response.read())))
        if reader.failed:
            reply.error = reader.error or "the reply ended with an error"
        elif not reader.recognised:
            reply.error = f"the reply is not in the {self._dialect.name} dialect"
        elif not (reader.complete or _is_too_long(reader)):
            reply.error = "the reply broke off"
        else:
            reply.parts, reply.usage = reader.parts(), reader.usage


def _is_too_long(reader: ReplyReader) -> bool:
    said = (part.length for part in reader.open_parts if part.kind in ("text", "call"))
    return sum(said) > _LONGEST_REPLY
