"""A request, read only as far as it has to be.

Agents resend their whole history on every turn. Its items are cut apart without being parsed, and
what we need of each is remembered under a hash of its bytes, so a turn parses only what is new.
"""

import secrets
from bisect import bisect_left, bisect_right
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from functools import cached_property
from itertools import accumulate, chain, compress, count, repeat
from typing import Any, NamedTuple

from msgspec import Raw
from xxhash import xxh3_128_digest

from briefgate.core.errors import Refusal
from briefgate.core.lru import LRU, Memo
from briefgate.wire import codec
from briefgate.wire.codec import Json, as_dict, as_list, as_str
from briefgate.wire.dialect import Dialect
from briefgate.wire.values import (
    NOTICE_SIGN,
    HistoryBlock,
    Message,
    Position,
    ReplyPart,
    Role,
    content_text,
    plain_id,
)

DIGEST = 16

# The seed is secret, so that nobody can craft an item that takes another user's place in the memo.
_SEED = secrets.randbits(64)


class DeclaredTool(NamedTuple):
    name: str
    deferred: bool


class Outline(NamedTuple):
    """An outline is what we remember of an item. `loose` and `full` hold one digest per block."""

    role: Role
    loose: bytes
    """These digests leave out what clients change in earlier messages."""
    full: bytes
    """These digests also cover arguments and results."""
    blocks: int
    stored: tuple[str, ...]
    declares_tools: bool
    has_results: bool
    may_hold_notices: bool


_outlines: defaultdict[str, Memo[Outline]] = defaultdict(Memo)
_tools: LRU[bytes, list[DeclaredTool]] = LRU(128)


class Conversation:
    def __init__(self, dialect: Dialect, body: bytes) -> None:
        """Raises `Refusal` for broken JSON. Valid JSON of an unknown shape has no `items`."""
        self.dialect = dialect
        self.body = body
        try:
            self.fields = codec.members(body) or {}
            self.items = self._cut(self.fields.get(dialect.history_field))
            self.model = as_str(self.field("model"))
            self.stream = self.field("stream") is True
            self.options = dialect.options(self.field)
        except ValueError as error:
            raise Refusal(400, f"The request body is not valid JSON: {error}") from None
        except RecursionError:
            raise Refusal(400, "The request body is nested too deeply to read.") from None
        self._messages: dict[int, Message] = {}

    def _cut(self, history: Raw | None) -> list[Raw]:
        if history is None:
            return []
        if self.dialect.accepts_plain_prompt and memoryview(history)[0] == ord('"'):
            return [Raw(b'{"role":"user","content":%s}' % bytes(history))]
        return codec.elements(history)

    def field(self, name: str) -> Any:
        return codec.loads(self.fields[name]) if name in self.fields else None

    def item(self, index: int) -> Json:
        """Parse an item afresh, so that the caller may change it."""
        return as_dict(codec.loads(self.items[index]))

    def with_items(self, replacements: Mapping[int, Sequence[Raw | Json]]) -> "Conversation":
        """Replace the items at these indexes. With no replacements, nothing is encoded again."""
        if not replacements:
            return self
        items: list[Raw | Json] = []
        for index, item in enumerate(self.items):
            items += replacements.get(index, [item])
        body = codec.dumps(self.fields | {self.dialect.history_field: items})
        return Conversation(self.dialect, body)

    def message(self, index: int) -> Message:
        if index not in self._messages:
            self._messages[index] = self.dialect.read(self.item(index))
        return self._messages[index]

    @cached_property
    def identities(self) -> list[bytes]:
        """Each item has a digest, which is the same for the same bytes within this process."""
        return list(map(xxh3_128_digest, self.items, repeat(_SEED)))

    @cached_property
    def outlines(self) -> list[Outline]:
        return _outlines[self.dialect.name].get_all(self.identities, self._outline)

    def _outline(self, index: int) -> Outline:
        message, loose, full = self.message(index), b"", b""
        if message.role != "system":
            digests = [_digests(message.role, block) for block in message.blocks]
            loose, full = (b"".join(each[side] for each in digests) for side in (0, 1))
        has_results = any(block.kind == "result" for block in message.blocks)
        is_suspect = message.role == "assistant" and bool(NOTICE_SIGN.search(self.items[index]))
        facts = message.stored, message.declares_tools, has_results, is_suspect
        return Outline(message.role, loose, full, len(loose) // DIGEST, *facts)

    @cached_property
    def _columns(self) -> dict[str, tuple[Any, ...]]:
        return dict(zip(Outline._fields, zip(*self.outlines, strict=True), strict=False))

    def column(self, field: str) -> tuple[Any, ...]:
        """Return one field of every outline. A turn makes no Python loop over its history."""
        return self._columns.get(field, ())

    def having(self, field: str) -> list[int]:
        """Return the indexes of the items whose outline has this field set."""
        return list(compress(count(), self.column(field)))

    @cached_property
    def roles(self) -> Sequence[Role]:
        return self.column("role")

    @cached_property
    def starts(self) -> list[int]:
        """This holds the number of blocks before each item, and then the number of all blocks."""
        return [0, *accumulate(self.column("blocks"))]

    @property
    def depth(self) -> int:
        return self.starts[-1]

    def item_of(self, number: int) -> int:
        """Return the index of the item that holds the block with this number."""
        return bisect_right(self.starts, number) - 1

    def locate(self, number: int) -> tuple[int, HistoryBlock]:
        """Return the block with this number, after the index of its item."""
        index = self.item_of(number)
        return index, self.message(index).blocks[number - self.starts[index]]

    def blocks(self, start: int) -> Iterator[tuple[int, Role, HistoryBlock]]:
        """Yield each block from number `start` on, with its number and role."""
        for index in range(self.item_of(start), len(self.items)):
            if self.roles[index] != "system":
                for number, block in enumerate(self.message(index).blocks, self.starts[index]):
                    if number >= start:
                        yield number, self.roles[index], block

    @property
    def end(self) -> Position:
        trailing = range(bisect_left(self.starts, self.depth), len(self.items))
        return Position(self.depth, sum(self.roles[index] == "assistant" for index in trailing))

    def reply_span(self, start: Position, until: Position | None = None) -> range | None:
        """Find the assistant items that follow `start`. The range is empty if the client left the
        reply out, and None if `start` is in the middle of an item."""
        first = self._index(start)
        if first is None:
            return None
        end, most = first, (until and self._index(until)) or len(self.items)
        while end < most and self.roles[end] == "assistant":
            end += 1
        return range(first, end)

    def _index(self, position: Position) -> int | None:
        index, thoughts = bisect_left(self.starts, position.blocks), position.thoughts
        if index == len(self.starts) or self.starts[index] != position.blocks:
            return None
        while index < len(self.items) and self.starts[index + 1] == position.blocks:
            if self.roles[index] == "assistant":
                if not thoughts:
                    break
                thoughts -= 1
            index += 1
        return index

    def reply_after(self, start: Position) -> list[ReplyPart]:
        return self.parts(self.reply_span(start) or ())

    def parts(self, indexes: Iterable[int]) -> list[ReplyPart]:
        return [part for index in indexes for part in self.dialect.split(self.item(index))]

    @cached_property
    def instructions(self) -> str:
        """This is the system prompt, where the dialect has a field for it."""
        return content_text(self.field(self.dialect.system_field))

    @cached_property
    def system(self) -> str:
        """This is the system prompt, wherever the client put it."""
        texts = [self.instructions]
        for index, outline in enumerate(self.outlines):
            if outline.role != "system":
                break
            texts += (block.text for block in self.message(index).blocks)
        return "\n".join(filter(None, texts))

    @cached_property
    def has_system_messages(self) -> bool:
        return "system" in self.roles

    @cached_property
    def last_reply(self) -> range:
        """These are the indexes of the last run of assistant items."""
        end = len(self.items)
        while end and self.roles[end - 1] != "assistant":
            end -= 1
        first = end
        while first and self.roles[first - 1] == "assistant":
            first -= 1
        return range(first, end)

    @property
    def last_words(self) -> str:
        """Return the last text of the last user message."""
        for index in reversed(range(len(self.items))):
            if self.roles[index] == "user":
                texts = [block.text for block in self.message(index).blocks if block.kind == "text"]
                return next(reversed(texts), "")
        return ""

    @property
    def _ends_with_reply(self) -> bool:
        return bool(self.last_reply) and "user" not in self.roles[self.last_reply.stop :]

    @property
    def resumes_reply(self) -> bool:
        """Whether it ends with the provider's own words, paused or broken off, and no prefill."""
        return self._ends_with_reply and any(part.ids for part in self.parts(self.last_reply))

    @property
    def ends_with_prefill(self) -> bool:
        return self._ends_with_reply and not self.resumes_reply

    @property
    def has_signed_reasoning(self) -> bool:
        replies = (index for index, role in enumerate(self.roles) if role == "assistant")
        return any(part.kind == "thought" and part.ids for part in self.parts(replies))

    @cached_property
    def bars_rounds(self) -> str:
        """Say why we may not start a hidden round, if the client dictates the reply's form."""
        options = self.options
        reasons = {
            "the provider would keep or multiply a hidden round": not options.repeatable,
            "the request asks for structured output": options.structured,
            "the request forces a tool": options.forced_tool,
            "the reply is prefilled": self.ends_with_prefill,
        }
        return next((reason for reason, holds in reasons.items() if holds), "")

    @property
    def asks_for_summary(self) -> bool:
        if self.options.compacts:
            return True
        return bool(self.items) and self.message(len(self.items) - 1).asks_for_summary

    @cached_property
    def tool_items(self) -> list[int]:
        """These items declare tools, for a client that sends its tools in the history."""
        return self.having("declares_tools")

    @cached_property
    def listed_tools(self) -> list[Raw]:
        return codec.elements(self.fields.get("tools", Raw(b"[]")))

    @property
    def has_tools(self) -> bool:
        return bool(self.listed_tools or self.tool_items)

    @cached_property
    def tools(self) -> list[DeclaredTool]:
        """These are the client's tools, wherever it declares them."""
        lists = [self.items[index] for index in self.tool_items]
        if self.listed_tools:
            lists.insert(0, self.fields["tools"])
        tools = []
        for raw in lists:
            key = xxh3_128_digest(raw, _SEED)
            tools += _tools.get(key) or _tools.put(key, [*_declared(codec.loads(raw))])
        return tools

    @property
    def stored_ids(self) -> list[str]:
        """Return the ids of all that the provider holds and this request would use."""
        ids = [self.options.continues, *self.options.stored]
        ids += chain.from_iterable(self.column("stored"))
        ids += self.dialect.stored_by_tools(self.field)
        return list(dict.fromkeys(ids))


def _declared(tools: Any) -> Iterator[DeclaredTool]:
    tool = as_dict(tools)
    group = as_list(tools) or as_list(tool.get("tools"))
    for member in group:
        yield from _declared(member)
    if tool and not group:
        name = as_dict(tool.get("function") or tool.get("custom") or tool).get("name")
        yield DeclaredTool(as_str(name), bool(tool.get("defer_loading")))


def _digests(role: Role, block: HistoryBlock) -> tuple[bytes, bytes]:
    """Return a block's loose digest and its full one."""
    text = block.text.strip()
    if block.kind in ("call", "result"):
        return _digest(role, block.kind, plain_id(block.id), block.name), _digest(text)
    digest = _digest(role, block.kind, text)
    return digest, digest


def _digest(*texts: str) -> bytes:
    # Texts are encoded first, as one emoji makes a string take four bytes for each character.
    return xxh3_128_digest(b"\0".join(map(codec.utf8, texts)))
