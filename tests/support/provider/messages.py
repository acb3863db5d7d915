"""Anthropic's Messages."""

import json
import re
from collections.abc import Iterator
from typing import Any

from tests.support.provider.draft import Draft
from tests.support.provider.history import (
    Block,
    canonical,
    content_block,
    parts_of,
    require,
    result_block,
    tool_block,
)
from tests.support.provider.rules import check_tools
from tests.support.provider.script import Event, Fault

CALL_PREFIX = "toolu_"

_ATTRIBUTION = "x-anthropic-billing-header"


def read(body: dict[str, Any]) -> list[Block]:
    loaded = [tool for tool in body.get("tools") or () if not tool.get("defer_loading")]
    blocks = [tool_block(tool["name"], tool) for tool in loaded]
    system = parts_of(body.get("system"))
    if system and system[0]["text"].startswith(_ATTRIBUTION):
        system = system[1:]
    blocks += [content_block("system", part) for part in system]
    for message in body["messages"]:
        blocks += [_block(message["role"], part) for part in parts_of(message["content"])]
    return blocks


def _block(role: str, part: dict[str, Any]) -> Block:
    match part["type"]:
        case "thinking":
            return Block(role, "reasoning", part["thinking"], signature=part["signature"] or "none")
        case "tool_use":
            return Block(role, "call", canonical(part["input"]), part["name"], part["id"])
        case "tool_result":
            return result_block(part["tool_use_id"], part.get("content"))
    return content_block(role, part)


def check(body: dict[str, Any]) -> None:
    tools = body.get("tools") or []
    check_tools([tool["name"] for tool in tools])
    require(all("input_schema" in tool or "type" in tool for tool in tools), "No input_schema.")
    require(tools or not body.get("tool_choice"), "tool_choice is only allowed with tools.")
    require(isinstance(body.get("tool_choice", {}), dict), "tool_choice must be an object.")
    require("max_tokens" in body, "max_tokens: Field required")

    roles = "".join(message["role"][0] for message in body["messages"])
    require(re.fullmatch("u[uas]*", roles), "messages: must start with a user turn.")
    require(not roles.endswith("a"), "This model does not support assistant prefill.")
    require("as" not in roles and "su" not in roles, "A system message is out of place.")

    require(all(message["content"] for message in body["messages"]), "A message has no content.")
    parts = [part for message in body["messages"] for part in parts_of(message["content"])]
    for part in [part for part in parts if part["type"] == "tool_result"]:
        inner = part["content"] if isinstance(part.get("content"), list) else []
        kinds = {piece["type"] for piece in inner}
        require("tool_reference" not in kinds or len(kinds) == 1, "Tool references stand alone.")
        parts += inner
    parts += parts_of(body.get("system") or None)
    for part in parts:
        require(part["type"] != "text" or part["text"].strip(), "Text blocks must be non-empty.")
    markers = sum("cache_control" in item for item in [*tools, *parts])
    require(markers <= 4, "A maximum of 4 blocks with cache_control may be provided.")

    calls = [part for part in parts if part["type"] == "tool_use"]
    require(len({call["id"] for call in calls}) == len(calls), "tool_use ids must be unique.")
    for call in calls:
        require(re.fullmatch(r"[\w-]+", call["id"]), f"Invalid tool_use id {call['id']!r}.")
        require(isinstance(call["input"], dict), "tool_use.input must be an object.")


def error(message: str, status: int) -> dict[str, Any]:
    kinds = {401: "authentication_error", 429: "rate_limit_error", 529: "overloaded_error"}
    kind = kinds.get(status, "invalid_request_error" if status < 500 else "api_error")
    return {"type": "error", "error": {"type": kind, "message": message}}


def error_event(draft: Draft, message: str) -> Event:
    return Event("error", error(message, 529))


def final(draft: Draft) -> dict[str, Any]:
    content = [_content(block) for block in draft.blocks]
    return _start(draft) | _ending(draft) | {"content": content, "usage": _usage(draft)}


def stream(draft: Draft) -> Iterator[Event | Fault]:
    yield _event("message_start", message=_start(draft))
    yield _event("ping")
    index = 0
    for step in draft.steps:
        if not isinstance(step, Block):
            yield step
            continue
        start, deltas = _opening(draft, step)
        yield _event("content_block_start", index=index, content_block=start)
        yield from (_event("content_block_delta", index=index, delta=delta) for delta in deltas)
        yield _event("content_block_stop", index=index)
        index += 1
    usage = {"output_tokens": draft.output_tokens}
    yield _event("message_delta", delta=_ending(draft), usage=usage)
    yield _event("message_stop")


def _content(block: Block) -> dict[str, Any]:
    match block.kind:
        case "text":
            return {"type": "text", "text": block.text}
        case "reasoning":
            return {"type": "thinking", "thinking": block.text, "signature": block.signature}
        case "call":
            return _tool_use(block, json.loads(block.text))
    assert block.kind == "other", "Messages has no custom calls"
    return block.source


def _opening(draft: Draft, block: Block) -> tuple[dict[str, Any], list[dict[str, Any]]]:
    def deltas(kind: str, key: str) -> list[dict[str, Any]]:
        return [{"type": kind, key: piece} for piece in draft.deltas(block.text)]

    match block.kind:
        case "text":
            return {"type": "text", "text": ""}, deltas("text_delta", "text")
        case "reasoning":
            signature = {"type": "signature_delta", "signature": block.signature}
            start = {"type": "thinking", "thinking": "", "signature": ""}
            return start, [*deltas("thinking_delta", "thinking"), signature]
        case "call":
            return _tool_use(block, {}), deltas("input_json_delta", "partial_json")
    return _content(block), []


def _tool_use(block: Block, arguments: Any) -> dict[str, Any]:
    return {"type": "tool_use", "id": block.id, "name": block.name, "input": arguments}


def _start(draft: Draft) -> dict[str, Any]:
    return {
        "id": f"msg_{draft.number}",
        "type": "message",
        "role": "assistant",
        "model": draft.request.body["model"],
        "content": [],
        "stop_reason": None,
        "stop_sequence": None,
        "usage": _usage(draft) | {"output_tokens": 1},
    }


def _ending(draft: Draft) -> dict[str, Any]:
    reason = "tool_use" if draft.has_calls else "end_turn"
    reason = "max_tokens" if draft.reply.truncated else reason
    return {"stop_reason": reason, "stop_sequence": None, **draft.reply.extra}


def _usage(draft: Draft) -> dict[str, int]:
    return {
        "input_tokens": draft.request.input_tokens - draft.request.cached_tokens,
        "cache_read_input_tokens": draft.request.cached_tokens,
        "cache_creation_input_tokens": 0,
        "output_tokens": draft.output_tokens,
    }


def _event(kind: str, **fields: Any) -> Event:
    return Event(kind, {"type": kind, **fields})
