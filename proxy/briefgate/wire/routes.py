"""Which dialect a request is in, when it does not come by one of the usual routes."""

from typing import Any

from briefgate.wire import DIALECTS, Dialect
from briefgate.wire.codec import Json, as_list


def dialect_by_ending(path: str) -> Dialect | None:
    """Some SDKs put more in front of a route: /openai/deployments/NAME/chat/completions."""
    endings = {"/chat/completions": "chat", "/responses": "responses", "/v1/messages": "messages"}
    return next((DIALECTS[name] for ending, name in endings.items() if path.endswith(ending)), None)


def route_of(body: Json) -> str:
    """Plain text messages read the same in Chat and Messages, so any sign of either decides."""
    if "messages" not in body:
        return "/v1/responses"
    messages, tools = _objects(body["messages"]), _objects(body.get("tools"))
    blocks = [block for message in messages for block in _objects(message.get("content"))]
    is_messages = (
        "system" in body
        or any("input_schema" in tool for tool in tools)
        or any(block.get("type") in ("tool_use", "tool_result", "thinking") for block in blocks)
    )
    is_chat = any("function" in tool for tool in tools) or any(
        message.get("role") not in ("user", "assistant") for message in messages
    )
    if is_messages or (not is_chat and str(body.get("model")).startswith("claude")):
        return "/v1/messages"
    return "/v1/chat/completions"


def _objects(value: Any) -> list[Json]:
    return [item for item in as_list(value) if isinstance(item, dict)]
