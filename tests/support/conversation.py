"""A client on the official SDKs, with one interface for the three dialects, streamed or not."""

import copy
import json
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, Self

import anthropic
import httpx2
import openai
from openai.lib.streaming.chat import ChatCompletionStreamState

from tests.support.provider import Call, CustomCall

API_ERRORS = (openai.APIError, anthropic.APIError)
"""What the SDKs raise for an error status or an error event."""

# Shared, since making one is slow. It keeps no connection, so there is nothing to close.
_HTTP = httpx2.Client(limits=httpx2.Limits(max_keepalive_connections=0), trust_env=False)
_SCHEMA = {"type": "object", "properties": {}}


@dataclass
class Turn:
    """One reply, as the client saw it."""

    final: Any
    """The SDK's own object: for a stream, what the SDK made of the events."""
    headers: Mapping[str, str]
    events: list[dict[str, Any]]
    """The stream's events as JSON values, without Messages' pings."""
    text: str = ""
    reasoning: str = ""
    calls: list[Call | CustomCall] = field(default_factory=list)
    input_tokens: int = 0
    """With the cached ones."""
    cached_tokens: int = 0


class Conversation:
    """Keeps its history as a real client does. `url` has no /v1 and may end in /p/NAME.

    `tools` are names or whole definitions. `chained` uses `previous_response_id`. `lenient`
    reads a Responses stream without the SDK's checks on its order. Other keywords go into each
    request's body. After an error, `send` tries the same request again.
    """

    def __init__(
        self,
        url: str,
        dialect: str,
        *,
        stream: bool = False,
        model: str = "test-model",
        system: str = "You are a coding agent.",
        tools: Sequence[str | dict[str, Any]] = (),
        headers: Mapping[str, str] | None = None,
        api_key: str = "test-key",
        chained: bool = False,
        lenient: bool = False,
        **fields: Any,
    ) -> None:
        self.url, self.dialect, self.stream, self.chained = url, dialect, stream, chained
        self.model, self.system, self.tools, self.fields = model, system, list(tools), fields
        self.headers, self.api_key, self.lenient = dict(headers or {}), api_key, lenient
        self.history: list[dict[str, Any]] = []
        self.previous_id: str | None = None
        self.last: Turn | None = None

    def say(self, text: str) -> Turn:
        self.history.append({"role": "user", "content": text})
        return self.send()

    def answer(self, *results: str) -> Turn:
        """Send a result for each call of the last reply: by default, "ok"."""
        calls = self.last.calls
        assert calls, "the last reply made no call"
        pairs = list(zip(calls, results or ["ok"] * len(calls), strict=True))
        self.history += _DIALECTS[self.dialect].results(pairs)
        return self.send()

    def send(self) -> Turn:
        """Ask for a reply to the history as it stands, and add the reply to it."""
        self.last, said = _DIALECTS[self.dialect].ask(self)
        if self.chained:
            self.history, self.previous_id = [], self.last.final.id
        else:
            self.history += said
        return self.last

    def body(self) -> dict[str, Any]:
        """What `send` would send, but for `stream`."""
        dialect = _DIALECTS[self.dialect]
        tools = [dialect.tool(tool) if isinstance(tool, str) else tool for tool in self.tools]
        body = {"model": self.model, **dialect.body(self)}
        return body | ({"tools": tools} if tools else {}) | self.fields

    def fork(self) -> Self:
        twin = copy.copy(self)
        twin.history, twin.headers = copy.deepcopy(self.history), dict(self.headers)
        return twin

    def client(self) -> Any:
        options = {"api_key": self.api_key, "default_headers": self.headers, "http_client": _HTTP}
        options |= {"max_retries": 0, "timeout": 120}
        if self.dialect == "messages":
            return anthropic.Anthropic(base_url=self.url, **options)
        return openai.OpenAI(base_url=f"{self.url}/v1", **options)


class _Chat:
    def tool(self, name: str) -> dict[str, Any]:
        return {"type": "function", "function": {"name": name, "parameters": _SCHEMA}}

    def body(self, talk: Conversation) -> dict[str, Any]:
        system = [{"role": "system", "content": talk.system}] if talk.system else []
        return {"messages": system + talk.history}

    def results(self, pairs: list[tuple[Any, str]]) -> list[dict[str, Any]]:
        return [{"role": "tool", "tool_call_id": call.id, "content": text} for call, text in pairs]

    def ask(self, talk: Conversation) -> tuple[Turn, list[dict[str, Any]]]:
        create = talk.client().chat.completions.with_raw_response.create
        options = {"model": talk.model, "messages": [], "extra_body": talk.body()}
        if talk.stream:
            raw = create(**options, stream=True, stream_options={"include_usage": True})
            state, events = ChatCompletionStreamState(), []
            with raw.parse() as chunks:
                for chunk in chunks:
                    events.append(_plain(chunk))
                    state.handle_chunk(chunk)
            turn = Turn(state.current_completion_snapshot, raw.headers, events)
        else:
            raw = create(**options)
            turn = Turn(raw.parse(), raw.headers, [])
        choice = _plain(turn.final)["choices"][0]
        assert choice["finish_reason"], "the reply never finished"
        message = {key: value for key, value in choice["message"].items() if value is not None}
        for call in message.get("tool_calls", ()):
            call.pop("index", None)
            inner = call[call["type"]]
            inner.pop("parsed_arguments", None)
            turn.calls.append(_call(inner, call["id"]))
        turn.text = message.get("content", "")
        turn.reasoning = message.get("reasoning_content", "")
        if usage := turn.final.usage:
            turn.input_tokens = usage.prompt_tokens
            turn.cached_tokens = getattr(usage.prompt_tokens_details, "cached_tokens", 0)
        return turn, [message]


class _Responses:
    def tool(self, name: str) -> dict[str, Any]:
        return {"type": "function", "name": name, "parameters": _SCHEMA}

    def body(self, talk: Conversation) -> dict[str, Any]:
        body = {"input": talk.history, "instructions": talk.system, "store": talk.chained}
        body["previous_response_id"] = talk.previous_id
        return {key: value for key, value in body.items() if value not in (None, "")}

    def results(self, pairs: list[tuple[Any, str]]) -> list[dict[str, Any]]:
        kinds = {Call: "function_call_output", CustomCall: "custom_tool_call_output"}
        return [{"type": kinds[type(c)], "call_id": c.id, "output": text} for c, text in pairs]

    def ask(self, talk: Conversation) -> tuple[Turn, list[dict[str, Any]]]:
        api = talk.client().responses
        options = {"model": talk.model, "input": [], "extra_body": talk.body()}
        if talk.stream:
            opened = api.create(**options, stream=True) if talk.lenient else api.stream(**options)
            with opened as stream:
                seen = list(stream)
                http = stream.response if talk.lenient else stream._response
            if seen[-1].type == "response.failed":
                error = _plain(seen[-1].response.error)
                raise openai.APIError(error["message"], http.request, body=error)
            assert seen[-1].type in ("response.completed", "response.incomplete"), seen[-1]
            turn = Turn(seen[-1].response, http.headers, [_plain(event) for event in seen])
            # As Codex does, keep the items of the events and not those of the final object.
            items = [e["item"] for e in turn.events if e["type"] == "response.output_item.done"]
        else:
            raw = api.with_raw_response.create(**options)
            turn = Turn(raw.parse(), raw.headers, [])
            items = _plain(turn.final)["output"]
        for item in items:
            if item["type"] == "message":
                turn.text += "".join(part.get("text", "") for part in item["content"])
            elif item["type"] == "reasoning":
                turn.reasoning += "".join(part["text"] for part in item.get("summary", ()))
            elif item["type"] in ("function_call", "custom_tool_call"):
                turn.calls.append(_call(item, item["call_id"]))
        if usage := turn.final.usage:
            turn.input_tokens = usage.input_tokens
            turn.cached_tokens = getattr(usage.input_tokens_details, "cached_tokens", 0)
        return turn, items


class _Messages:
    def tool(self, name: str) -> dict[str, Any]:
        return {"name": name, "input_schema": _SCHEMA}

    def body(self, talk: Conversation) -> dict[str, Any]:
        system = {"system": talk.system} if talk.system else {}
        return {"max_tokens": 1024, **system, "messages": talk.history}

    def results(self, pairs: list[tuple[Any, str]]) -> list[dict[str, Any]]:
        parts = [{"type": "tool_result", "tool_use_id": c.id, "content": text} for c, text in pairs]
        return [{"role": "user", "content": parts}]

    def ask(self, talk: Conversation) -> tuple[Turn, list[dict[str, Any]]]:
        api = talk.client().messages
        options = {"model": talk.model, "max_tokens": 1, "messages": [], "extra_body": talk.body()}
        if talk.stream:
            with api.stream(**options) as stream:
                # The SDK adds events of its own to the provider's.
                wire = ("message_", "content_block_")
                events = [_plain(event) for event in stream if event.type.startswith(wire)]
                turn = Turn(stream.get_final_message(), stream.response.headers, events)
            assert events[-1]["type"] == "message_stop", "the reply never finished"
        else:
            raw = api.with_raw_response.create(**options)
            turn = Turn(raw.parse(), raw.headers, [])
        content = _plain(turn.final)["content"]
        for block in content:
            block.pop("parsed_output", None)
            turn.text += block.get("text", "")
            turn.reasoning += block.get("thinking", "")
            if block["type"] == "tool_use":
                turn.calls.append(Call(block["name"], block["input"], block["id"]))
        usage = turn.final.usage
        turn.cached_tokens = usage.cache_read_input_tokens or 0
        written = usage.cache_creation_input_tokens or 0
        turn.input_tokens = usage.input_tokens + turn.cached_tokens + written
        return turn, [{"role": "assistant", "content": content}] if content else []


_DIALECTS = {"chat": _Chat(), "responses": _Responses(), "messages": _Messages()}


def _call(fields: dict[str, Any], call_id: str) -> Call | CustomCall:
    namespace = fields.get("namespace") or ""
    if "input" in fields:
        return CustomCall(fields["name"], fields["input"], call_id, namespace)
    return Call(fields["name"], json.loads(fields["arguments"] or "{}"), call_id, namespace)


def _plain(value: Any) -> dict[str, Any]:
    return value.to_dict(warnings=False)
