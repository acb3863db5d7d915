"""A notice is a line that we add to a reply for the person. No provider may see it.

It follows the round that caused it, and joins that round's last text (`ReplyWriter.add_notice`).
Notices are taken out of every later request before anything else reads the history. They are
known by their form, so this works even where the ledger has no record of them.
"""

import re
from collections.abc import Iterable
from itertools import pairwise

from msgspec import Raw
from msgspec.structs import replace

from briefgate.core.text import one_line
from briefgate.wire.codec import Json, as_str
from briefgate.wire.conversation import Conversation
from briefgate.wire.dialect import Dialect
from briefgate.wire.values import EMPTY_REPLY, NOTICE_ID

_PREFIX = "◆ briefgate: "
_LINES = re.compile(rf"(?:\A|\n\n){_PREFIX}.*(?:\n{_PREFIX}.*)*")


def notice_text(lines: Iterable[str]) -> str:
    return "\n".join(_PREFIX + one_line(line) for line in lines)


def without_notices(conversation: Conversation) -> Conversation:
    """Take the notices out of a history. A conversation that has none is returned as it is."""
    replacements = {}
    for index in conversation.having("may_hold_notices"):
        cleaned = _cleaned(conversation.dialect, conversation.item(index))
        if cleaned is not None:
            replacements[index] = cleaned
    return conversation.with_items(replacements)


def with_gaps_filled(dialect: Dialect, body: bytes) -> bytes:
    """A reply that was only a notice is gone, and may have stood after a system message."""
    conversation = Conversation(dialect, body)
    gaps: dict[int, list[Raw | Json]] = {}
    for index, roles in enumerate(pairwise(conversation.roles)):
        if roles == ("system", "user") and "user" in conversation.roles[:index]:
            gaps[index] = [conversation.items[index], EMPTY_REPLY]
    return conversation.with_items(gaps).body


def _cleaned(dialect: Dialect, item: Json) -> list[Json] | None:
    """Return what replaces an assistant item, or None if it holds no notice."""
    if as_str(item.get("id")).startswith(NOTICE_ID):
        return []
    parts, changed = [], False
    for part in dialect.split(item):
        if part.kind != "text" or not _LINES.search(part.text):
            parts.append(part)
            continue
        changed = True
        text = _LINES.sub("", part.text)
        if text.strip():
            parts.append(replace(part, data=dialect.reworded(part, text), text=text))
    if not changed:
        return None
    return dialect.join(parts, item) if parts else []
