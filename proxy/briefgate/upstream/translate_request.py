"""What of a client's request litellm may see.

litellm takes endpoints, credentials and its own settings as keywords beside the request's fields,
runs some kinds of tool itself, and downloads attachments. So all three are allow-listed.
"""

import json
import re
from typing import Any

from briefgate.core.errors import Refusal
from briefgate.wire.codec import Json, as_dict, as_list, as_str

_COMMON = {"model", "stream", "temperature", "top_p", "tools", "tool_choice"}
_OPENAI = _COMMON | {"parallel_tool_calls", "prompt_cache_key", "store", "top_logprobs"}
_FIELDS = {
    "chat": _OPENAI
    | {"messages", "stream_options", "max_tokens", "max_completion_tokens", "stop", "n", "seed"}
    | {"presence_penalty", "frequency_penalty", "logit_bias", "logprobs", "response_format"}
    | {"reasoning_effort", "thinking", "verbosity"},
    "responses": _OPENAI
    | {"input", "instructions", "max_output_tokens", "reasoning", "text", "include", "truncation"}
    | {"previous_response_id"},
    "messages": _COMMON
    | {"messages", "system", "max_tokens", "stop_sequences", "top_k", "thinking", "output_config"}
    | {"cache_control", "context_management", "safeguards"},
}
# Dropping one of these would silently answer another question than the one that was asked.
_REFUSED = (
    "conversation",
    "background",
    "prompt",
    "thread",
    "container",
    "mcp_servers",
    "functions",
)

# Tools that the client runs, and the provider's own searches.
_TOOL_TYPES = re.compile(
    r"function|custom|namespace|local_shell|apply_patch"
    r"|(bash|text_editor|memory|tool_search|web_search)(_\w+)?"
)
_TOOL_FIELDS = (
    {"type", "name", "description", "function", "custom", "tools", "parameters", "input_schema"}
    | {"format", "strict", "defer_loading", "cache_control", "execution", "max_uses"}
    | {"allowed_domains", "blocked_domains", "filters", "external_web_access"}
)

_ADDRESSES = ("url", "image_url", "video_url", "audio_url", "file_url", "file_id")
_PAYLOADS = ("data", "file_data")
_NESTED = ("content", "output", "source", "file", "input_audio", *_ADDRESSES)


def arguments(dialect: str, body: bytes) -> Json:
    """The keywords for litellm. Raises `Refusal` for a request that cannot be passed on."""
    try:
        # Half a surrogate pair cannot be encoded again further on.
        given = json.loads(
            json.dumps(json.loads(body), ensure_ascii=False).encode(errors="replace")
        )
    except (ValueError, RecursionError):
        raise Refusal(400, "The request is not valid JSON.") from None
    if refused := next((name for name in _REFUSED if as_dict(given).get(name)), None):
        raise _unsupported(f"`{refused}`", "Send the request without it.")
    fields = {k: v for k, v in as_dict(given).items() if k in _FIELDS[dialect] and v is not None}

    history = "input" if dialect == "responses" else "messages"
    _check_shape(dialect, fields, history)
    _check_attachments([fields[history], fields.get("system"), fields.get("instructions")])
    for holder in [fields, *map(as_dict, as_list(fields[history]))]:
        if "tools" in holder:
            holder["tools"] = _tools(holder["tools"])
    if management := fields.pop("context_management", None):
        # litellm does the other edits by calling a model of its own choice.
        edits = map(as_dict, as_list(as_dict(management).get("edits")))
        if kept := [edit for edit in edits if as_str(edit.get("type")).startswith("clear_")]:
            fields["context_management"] = {"edits": kept}
    return fields


def _check_shape(dialect: str, fields: Json, history: str) -> None:
    """litellm reports these as the provider's failures, which agents try again and again."""
    items = fields.get(history)
    is_list = isinstance(items, list) and all(isinstance(item, dict) for item in items)
    if not (is_list or (dialect == "responses" and isinstance(items, str))):
        raise Refusal(400, f"The request needs `{history}`, a list of objects.")
    if not isinstance(fields.get("stream", False), bool):
        raise Refusal(400, "`stream` must be true or false.")


def _tools(tools: Any) -> list[Json]:
    if not isinstance(tools, list):
        raise Refusal(400, "`tools` must be a list.")
    kept = []
    for tool in map(as_dict, tools):
        if not _TOOL_TYPES.fullmatch(kind := str(tool.get("type") or "custom")):
            raise _unsupported(f"A tool of type `{kind}`", "Offer it as a function instead.")
        kept.append({key: value for key, value in tool.items() if key in _TOOL_FIELDS})
        if "tools" in tool:
            kept[-1]["tools"] = _tools(tool["tools"])
    return kept


def _check_attachments(value: Any) -> None:
    """Attachments must be in the request. An address would be read with our network and keys."""
    if isinstance(value, list):
        for item in value:
            _check_attachments(item)
    elif isinstance(value, dict):
        if value.get("type") == "item_reference":
            raise _unsupported("An `item_reference`", "Send the item itself.")
        addresses = [as_str(value.get(key)) for key in _ADDRESSES]
        payloads = [as_str(value.get(key)) for key in _PAYLOADS]
        if value.get("type") == "web_search_result":
            addresses = []
        elif value.get("type") == "text":
            payloads = []
        named = any(address and not address.startswith("data:") for address in addresses)
        if named or any("://" in text for text in addresses + payloads):
            raise _unsupported("An attachment given by URL or file id", "Send it as base64 data.")
        _check_attachments([value[key] for key in _NESTED if key in value])


def _unsupported(what: str, fix: str) -> Refusal:
    return Refusal(400, f"{what} cannot be used with a model from `model_list`. {fix}")
