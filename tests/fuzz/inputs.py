"""Where fuzzing starts from, followed by what it has found. The suite runs them all."""

import json

from briefgate.wire import DIALECTS


def _events(*events):
    return b"".join(b"data: %s\n\n" % json.dumps(event).encode() for event in events)


_CALL = {"index": 0, "id": "c", "function": {"name": "f", "arguments": "{}"}}
_USE = {"type": "tool_use", "id": "c", "name": "f", "input": {}}
_ITEM = {"type": "function_call", "id": "i", "call_id": "c", "name": "f", "arguments": "{}"}
_DELTAS = [
    {"id": "c", "choices": [{"index": 0, "delta": {"content": "a", "reasoning": "b"}}]},
    {"type": "response.output_text.delta", "output_index": 1, "content_index": 0, "delta": "a"},
    {"type": "content_block_delta", "index": 1, "delta": {"type": "text_delta", "text": "a"}},
]
_HISTORIES = [
    {"messages": [{"role": "assistant", "tool_calls": [_CALL]}, {"role": "tool", "content": "r"}]},
    {"input": [_ITEM, {"type": "function_call_output", "output": [{"text": "r"}]}], "tools": [{}]},
    {"messages": [{"role": "user", "content": [{"type": "tool_result"}, {"text": "\ud83d"}]}]},
]

INPUTS = {
    "streams": [
        *(bytes([n]) + d.compose("Hi", "m", stream=True) for n, d in enumerate(DIALECTS.values())),
        b"\0"
        + _events({"choices": [{"delta": {"reasoning_details": [{}], "tool_calls": [_CALL]}}]}),
        b"\1" + _events({"type": "response.output_item.done", "output_index": 0, "item": _ITEM}),
        b"\2" + _events({"type": "content_block_start", "index": 0, "content_block": _USE}),
        b"\2" + _events({"type": "content_block_delta", "index": {}}),
        b"\1" + _events({"type": "response.output_item.added", "output_index": [], "item": _ITEM}),
    ],
    "deltas": [bytes([n]) + _events(delta, delta) for n, delta in enumerate(_DELTAS)],
    "requests": [bytes([n]) + json.dumps(body).encode() for n, body in enumerate(_HISTORIES)],
    "tags": [b'\0a `b`\n```\nc\n```\n    d\n<context_update> {"e": "\\"f"}</context_update>'],
    "references": [
        b"\0cd src/api && (sed -i s/a/b/ h.py | tee ../*/util.py) <<X\ndocs/a.md\nX",
        b'\4tools.apply_patch("*** Begin Patch\\n*** Add File: go/x.go\\n*** End Patch")',
        b'\x0e{"file_path": "C:\\\\Users\\\\dev\\\\Shop\\\\go"} see [a](docs/a.md), @src/api:3',
    ],
    "notes": [
        b"\x09---\na: b\n---\n# Execution Context\r\n\n## Critical Discoveries\n"
        b"- [2026-01-01T00:00:00Z] One (author: a)\n  more\n\n## Blockers\n- None\n```\n## x\n```\n"
    ],
}
