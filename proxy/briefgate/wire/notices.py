"""Notices: lines that we add to a reply for the person, and that no provider is to see.

They are known by their form, so they leave a history even where the ledger has no record of it.
All else in briefgate works on the history without them.
"""

import re
from collections.abc import Iterable

from msgspec import Raw
from msgspec.structs import replace

from briefgate.core.memo import Memo
from briefgate.core.text import one_line
from briefgate.wire import codec
from briefgate.wire.codec import Json, as_str
from briefgate.wire.conversation import Conversation
from briefgate.wire.dialect import Dialect
from briefgate.wire.values import NOTICE_ID

_PREFIX = "◆ briefgate: "
_LINES = re.compile(rf"(?:\A|\n\n){_PREFIX}.*(?:\n{_PREFIX}.*)*")
# Clients may escape what is not ASCII.
_SIGNS = (b" briefgate: ", NOTICE_ID.encode())
_suspects: Memo[bool] = Memo()


def notice_text(lines: Iterable[str]) -> str:
    return "\n".join(_PREFIX + one_line(line) for line in lines)


def without_notices(conversation: Conversation) -> Conversation:
    """The very same conversation, if it holds none."""
    suspects = _suspects.get_all(
        conversation.identities, lambda index: _may_hold_notices(conversation.items[index])
    )
    if not any(suspects):
        return conversation
    items: list[Raw | Json] = []
    changed = False
    for index, raw in enumerate(conversation.items):
        cleaned = None
        if suspects[index] and conversation.roles[index] == "assistant":
            cleaned = _cleaned(conversation.dialect, conversation.item(index))
        if cleaned is None:
            items.append(raw)
        else:
            items += cleaned
            changed = True
    if not changed:
        return conversation
    body = codec.dumps(conversation.fields | {conversation.dialect.history_field: items})
    return Conversation(conversation.dialect, body)


def _may_hold_notices(item: Raw) -> bool:
    data = bytes(item)
    return any(sign in data for sign in _SIGNS)


def _cleaned(dialect: Dialect, item: Json) -> list[Json] | None:
    """What replaces an assistant item. None if it holds no notice."""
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
