"""Rules that hold in every dialect."""

import hashlib
import json
import re
from collections import defaultdict
from collections.abc import Sequence

from tests.support.provider.history import Block, canonical, require


def check_tools(names: Sequence[str]) -> None:
    require(len(set(names)) == len(names), "Tool names must be unique.")
    for name in names:
        require(re.fullmatch(r"[A-Za-z_][\w-]{0,63}", name), f"Invalid tool name {name!r}.")


def check_order(blocks: Sequence[Block]) -> None:
    """Every call is answered directly, results come first, and each answers a call."""
    waiting: list[str] = []
    replying = False
    for block in [*blocks, Block("end", "other")]:
        if block.kind == "result":
            require(block.id in waiting, f"Result {block.id} follows no call with that id.")
            waiting.remove(block.id)
        elif not (replying and block.role == "assistant"):
            require(not waiting, f"Calls {waiting} are not directly followed by their results.")
        if block.is_call:
            waiting.append(block.id)
        replying = block.role == "assistant"


class Signer:
    """Binds reasoning to everything before it.

    A signature also names the reasoning before its own. So reasoning may be removed from the
    start or the end of a history, never from the middle, and what was removed must stay out.
    """

    def __init__(self) -> None:
        # Chat carries no signature, so there reasoning is known by its text.
        self._issued: defaultdict[str, set[str]] = defaultdict(set)

    def sign(self, prefix: Sequence[Block], text: str) -> str:
        earlier = [block for block in prefix if block.kind == "reasoning"]
        link = _digest(earlier[-1].text) if earlier else _digest(None)
        signature = _seal(prefix, text) + link
        self._issued[text].add(signature)
        return signature

    def check(self, blocks: Sequence[Block]) -> None:
        link = ""
        for at, block in enumerate(blocks):
            if block.kind != "reasoning":
                continue
            given = {block.signature} if block.signature else self._issued.get(block.text)
            expected = _seal(blocks[:at], block.text) + link
            require(
                given is None or any(signature.startswith(expected) for signature in given),
                f"Invalid signature in block {at}: the history before this reasoning has changed.",
            )
            link = _digest(block.text)


def _seal(prefix: Sequence[Block], text: str) -> str:
    seen = [
        (block.role, block.kind, block.name, block.id, block.opens, _meaning(block))
        for block in prefix
        if block.kind != "reasoning"
    ]
    return _digest([seen, text])


def _meaning(block: Block) -> str:
    try:
        return canonical(json.loads(block.text)) if block.kind == "call" else block.text
    except ValueError:
        return block.text


def _digest(value: object) -> str:
    return hashlib.sha256(json.dumps(value).encode()).hexdigest()[:16]
