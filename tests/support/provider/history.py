"""A request as the model sees it: a flat list of blocks, without what providers ignore."""

import json
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any


class Rejected(Exception):
    """The request breaks a rule that real providers enforce."""


def require(condition: object, message: str) -> None:
    if not condition:
        raise Rejected(message)


@dataclass(frozen=True)
class Block:
    role: str
    kind: str
    """One of tool, text, reasoning, call, custom_call, result and other."""
    text: str = ""
    name: str = ""
    id: str = ""
    signature: str = ""
    opens: bool = False
    """Starts a message. Never set in Messages, where turns of one role merge."""
    source: Any = field(default=None, compare=False, repr=False)

    @property
    def is_call(self) -> bool:
        return self.kind in ("call", "custom_call")


@dataclass
class Request:
    method: str
    target: str
    """The path with its query."""
    headers: Mapping[str, str]
    """Names are lower-case. `raw_headers` keeps case, order and repeats."""
    raw_headers: Sequence[tuple[str, str]]
    raw: bytes
    body: Any = None
    dialect: str | None = None
    """None on routes that ask no model."""
    blocks: Sequence[Block] = ()
    """Tools, system prompt and history, with what `previous_response_id` stands for."""
    input_tokens: int = 0
    cached_tokens: int = 0
    rejection: str = ""
    reply: Any = None
    """The final object that was sent back, also when it was streamed."""

    @property
    def path(self) -> str:
        return self.target.partition("?")[0]

    @property
    def tools(self) -> list[str]:
        return [block.name for block in self.blocks if block.kind == "tool"]

    @property
    def text(self) -> str:
        """All that the model reads, but for tool definitions."""
        return _joined(block for block in self.blocks if block.kind != "tool")

    @property
    def newest(self) -> str:
        """The text after the model's last reply."""
        replies = [at for at, block in enumerate(self.blocks) if block.role == "assistant"]
        after = self.blocks[replies[-1] + 1 :] if replies else self.blocks
        return _joined(block for block in after if block.kind != "tool")

    @property
    def results(self) -> dict[str, str]:
        """The text of each tool result, by call id."""
        return {block.id: block.text for block in self.blocks if block.kind == "result"}


def extends(later: Request, earlier: Request) -> bool:
    """Whether the model sees all of `earlier`, unchanged, at the start of `later`."""
    return not divergence(later, earlier)


def divergence(later: Request, earlier: Request) -> str:
    """Where `later` stops extending `earlier`, in words. Empty if it never does."""
    assert earlier.blocks, f"{earlier.target} was not read as a model request"
    at = shared(later.blocks, earlier.blocks)
    if at == len(earlier.blocks):
        return ""
    now = later.blocks[at] if at < len(later.blocks) else "missing"
    return f"block {at} was {earlier.blocks[at]} and is now {now}"


def shared(one: Sequence[Block], other: Sequence[Block]) -> int:
    """The length of the common prefix."""
    pairs = enumerate(zip(one, other, strict=False))
    return next((at for at, (a, b) in pairs if a != b), min(len(one), len(other)))


def tokens(blocks: Iterable[Block]) -> int:
    return sum(len(block.text) // 4 + 1 for block in blocks)


def canonical(value: Any) -> str:
    """JSON without formatting, key order or a cache marker."""
    if isinstance(value, dict):
        value = {key: item for key, item in value.items() if key != "cache_control"}
    return json.dumps(value, sort_keys=True, ensure_ascii=False)


def parts_of(content: Any) -> list[dict[str, Any]]:
    return [{"type": "text", "text": content}] if isinstance(content, str) else content or []


def content_block(role: str, part: dict[str, Any], *, opens: bool = False) -> Block:
    if part["type"] in ("text", "input_text", "output_text"):
        return Block(role, "text", part["text"], opens=opens)
    return Block(role, "other", canonical(part), opens=opens, source=part)


def message_blocks(role: str, content: Any) -> list[Block]:
    return [content_block(role, part, opens=not at) for at, part in enumerate(parts_of(content))]


def result_block(call_id: str, content: Any) -> Block:
    text = _joined(content_block("tool", part) for part in parts_of(content))
    return Block("tool", "result", text, id=call_id)


def tool_block(name: str, definition: dict[str, Any]) -> Block:
    return Block("system", "tool", canonical(definition), name)


def _joined(blocks: Iterable[Block]) -> str:
    return "\n".join(block.text for block in blocks)
