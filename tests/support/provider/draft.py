"""A reply with its ids and signatures, ready for a dialect to write down."""

from dataclasses import dataclass

from tests.support.provider.history import Block, Request, tokens
from tests.support.provider.script import Event, Fault, Reply


@dataclass(frozen=True)
class Draft:
    request: Request
    reply: Reply
    number: str
    steps: list[Block | Event | Fault]
    delta: int

    @property
    def blocks(self) -> list[Block]:
        return [step for step in self.steps if isinstance(step, Block)]

    @property
    def has_calls(self) -> bool:
        return any(block.is_call for block in self.blocks)

    @property
    def output_tokens(self) -> int:
        return tokens(self.blocks)

    def deltas(self, text: str) -> list[str]:
        return [text[at : at + self.delta] for at in range(0, len(text), self.delta)]
