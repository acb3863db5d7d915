"""A request, read only as far as it has to be.

Agents resend their whole history on every turn. Its items are cut apart without being parsed, and
what we need of each is remembered under a hash of its bytes, so a turn parses only what is new.
"""

import secrets
from bisect import bisect_right
from collections import defaultdict
from collections.abc import Iterator
from functools import cached_property
from itertools import accumulate
from typing import Any, NamedTuple

from msgspec import Raw
from xxhash import xxh3_128_digest

from briefgate.core.errors import Refusal
from briefgate.core.lru import LRU, Memo
from briefgate.wire import codec
from briefgate.wire.codec import Json, as_dict, as_list, as_str
from briefgate.wire.dialect import Dialect, content_text
from briefgate.wire.values import Block, Message, Part, Role, plain_id

DIGEST = 16

# Secret, so that nobody can craft an item that takes the place of another user's in the memo.
_SEED = secrets.randbits(64)


class Outline(NamedTuple):
    """What is remembered of an item. `loose` and `strict` hold one digest per block."""

    role: Role
    loose: bytes
    """Leaves out what clients change in earlier messages."""
    strict: bytes
    """Adds arguments and results."""
    stored: tuple[str, ...]
    declares_tools: bool
    identity: bytes
    """The same for the same bytes, within this process."""


_outlines: defaultdict[str, Memo[bytes, Outline]] = defaultdict(lambda: Memo(20_000))
_tool_names: LRU[bytes, tuple[str, ...]] = LRU(256)


class Conversation:
    def __init__(self, dialect: Dialect, body: bytes) -> None:
        """Raises `Refusal` for broken JSON. Valid JSON of an unknown shape has no `items`."""
        self.dialect = dialect
        self.body = body
        try:
            self.fields = codec.members(body) or {}
            self.items = self._cut(self.fields.get(dialect.history_field))
        except ValueError as error:
            raise Refusal(400, f"The request body is not valid JSON: {error}") from None
        except RecursionError:
            raise Refusal(400, "The request body is nested too deeply to read.") from None
        self.model = as_str(self.field("model"))
        self.stream = self.field("stream") is True
        self.options = dialect.options(self.field)
        self._messages: dict[int, Message] = {}

    def _cut(self, history: Raw | None) -> list[Raw]:
        opening = b"" if history is None else codec.first_byte(history)
        if history is not None and opening == b'"' and self.dialect.accepts_plain_prompt:
            return [Raw(b'{"role":"user","content":%s}' % bytes(history))]
        return codec.elements(history) if history is not None and opening == b"[" else []

    def field(self, name: str) -> Any:
        return codec.loads(self.fields[name]) if name in self.fields else None

    def item(self, index: int) -> Json:
        """A fresh copy, which the caller may change."""
        return as_dict(codec.loads(self.items[index]))

    def message(self, index: int) -> Message:
        if index not in self._messages:
            self._messages[index] = self.dialect.read(self.item(index))
        return self._messages[index]

    @cached_property
    def outlines(self) -> list[Outline]:
        identities = [xxh3_128_digest(raw, _SEED) for raw in self.items]
        return _outlines[self.dialect.name].get_all(
            identities, lambda index: _outline(self.message(index), identities[index])
        )

    @cached_property
    def roles(self) -> list[Role]:
        return [outline.role for outline in self.outlines]

    @cached_property
    def starts(self) -> list[int]:
        """The number of blocks before each item, and then the number of all blocks."""
        return [0, *accumulate([len(outline.loose) // DIGEST for outline in self.outlines])]

    @property
    def depth(self) -> int:
        return self.starts[-1]

    def locate(self, number: int) -> tuple[int, Block]:
        """The block with this number, and the index of its item."""
        index = bisect_right(self.starts, number) - 1
        return index, self.message(index).blocks[number - self.starts[index]]

    def blocks(self, start: int) -> Iterator[tuple[int, Role, Block]]:
        """Each block from number `start` on, with its number and role."""
        for index in range(bisect_right(self.starts, start) - 1, len(self.items)):
            if (role := self.outlines[index].role) != "system":
                for number, block in enumerate(self.message(index).blocks, self.starts[index]):
                    if number >= start:
                        yield number, role, block

    def reply_span(self, start: int, until: int) -> range | None:
        """The assistant items that follow `start` blocks. Empty where the client left a reply
        out; None where `start` is in the middle of an item."""
        first = bisect_right(self.starts, start - 1)
        while first < len(self.items) and self.outlines[first].role == "system":
            first += 1
        if first == len(self.starts) or self.starts[first] != start:
            return None
        end = first
        while end < len(self.items) and self.outlines[end].role == "assistant":
            if self.starts[end] >= until:
                break
            end += 1
        return range(first, end)

    def parts(self, span: range) -> list[Part]:
        return [part for index in span for part in self.dialect.split(self.item(index))]

    @cached_property
    def instructions(self) -> str:
        """The system prompt, where the dialect has a field for it."""
        return content_text(self.field(self.dialect.system_field))

    @cached_property
    def system(self) -> str:
        """The system prompt, wherever it is."""
        texts = [self.instructions]
        for index, outline in enumerate(self.outlines):
            if outline.role != "system":
                break
            texts += (block.text for block in self.message(index).blocks)
        return "\n".join(filter(None, texts))

    @property
    def last_words(self) -> str:
        """The last text of the last user message."""
        backwards = reversed(range(len(self.items)))
        index = next((i for i in backwards if self.outlines[i].role == "user"), None)
        blocks = [] if index is None else self.message(index).blocks
        return next((block.text for block in reversed(blocks) if block.kind == "text"), "")

    @cached_property
    def ends_with_reply(self) -> bool:
        """The model is to go on from an assistant message: a prefill, or a paused reply."""
        roles = (outline.role for outline in reversed(self.outlines) if outline.role != "system")
        return next(roles, "user") == "assistant"

    @property
    def has_signed_reasoning(self) -> bool:
        replies = (i for i, outline in enumerate(self.outlines) if outline.role == "assistant")
        parts = (part for index in replies for part in self.dialect.split(self.item(index)))
        return any(part.kind == "thought" and part.ids for part in parts)

    @property
    def allows_rounds(self) -> bool:
        """Whether we may start hidden rounds: the client does not dictate the reply's form."""
        dictated = self.options.structured or self.options.forced_tool or self.ends_with_reply
        return self.options.repeatable and not dictated

    @property
    def asks_for_summary(self) -> bool:
        return bool(self.items) and self.message(len(self.items) - 1).asks_for_summary

    @cached_property
    def tool_item(self) -> int | None:
        """The index of the item that declares the tools, for a client that sends them so."""
        return next((i for i, outline in enumerate(self.outlines) if outline.declares_tools), None)

    @cached_property
    def listed_tools(self) -> list[Raw]:
        tools = self.fields.get("tools")
        return codec.elements(tools) if tools and codec.first_byte(tools) == b"[" else []

    @property
    def has_tools(self) -> bool:
        return bool(self.listed_tools) or self.tool_item is not None

    @cached_property
    def tool_names(self) -> tuple[str, ...]:
        """One for each of the client's tools; empty for a tool that has none."""
        raw = self.fields["tools"] if self.listed_tools else None
        if raw is None and self.tool_item is not None:
            raw = self.items[self.tool_item]
        if raw is None:
            return ()
        identity = xxh3_128_digest(raw, _SEED)
        return _tool_names.get(identity) or _tool_names.put(identity, (*_names(codec.loads(raw)),))

    @property
    def stored_ids(self) -> list[str]:
        """The ids of everything held by the provider that this request would use."""
        ids = [self.options.continues, *self.options.stored]
        ids += (stored for outline in self.outlines for stored in outline.stored)
        ids += self.dialect.stored_by_tools(self.field)
        return list(dict.fromkeys(filter(None, ids)))


def _names(tools: Any) -> Iterator[str]:
    if isinstance(tools, list):
        for tool in tools:
            yield from _names(tool)
    elif group := as_list(as_dict(tools).get("tools")):
        yield from _names(group)
    else:
        tool = as_dict(tools)
        yield as_str(as_dict(tool.get("function") or tool.get("custom") or tool).get("name"))


def _outline(message: Message, identity: bytes) -> Outline:
    loose, strict = [], []
    for block in message.blocks if message.role != "system" else ():
        text = block.text.strip()
        if block.kind in ("call", "result"):
            loose.append(_digest(message.role, block.kind, plain_id(block.id), block.name))
            strict.append(_digest(text))
        else:
            loose.append(_digest(message.role, block.kind, text))
            strict.append(loose[-1])
    digests = b"".join(loose), b"".join(strict)
    return Outline(message.role, *digests, message.stored, message.declares_tools, identity)


def _digest(*texts: str) -> bytes:
    return xxh3_128_digest(codec.utf8("\0".join(texts)))
