"""Where a preface goes: in front of the newest turn, and never in answered history."""

from briefgate.wire.conversation import Conversation
from briefgate.wire.values import Block


def place_preface(conversation: Conversation, start: int) -> int | None:
    """The number of the block for a preface, among those from `start` on. None if none may
    hold text, and the preface has to wait."""
    turn, programmatic = _unanswered(conversation, start)
    if not turn:
        return None
    last_item = conversation.locate(turn[-1][0])[0]
    message = [(n, block) for n, block in turn if n >= conversation.starts[last_item]]
    if all(block.kind != "result" for _, block in message):
        # Going in front of an earlier cache marker would spoil what the client cached there.
        marks = [n for n, block in message[:-1] if block.marked]
        opening = (n for n, block in message if block.holds_text and n > max(marks, default=-1))
        if (number := next(opening, None)) is not None:
            return number
    results = (
        n
        for n, block in reversed(turn)
        if block.kind == "result" and block.holds_text and block.id not in programmatic
    )
    return next(results, None)


def describe(conversation: Conversation, number: int) -> str:
    index, block = conversation.locate(number)
    where = f"{conversation.dialect.history_field}[{index}]"
    return f"inside the tool result at {where}" if block.kind == "result" else f"opening {where}"


def _unanswered(conversation: Conversation, start: int) -> tuple[list[tuple[int, Block]], set[str]]:
    """The last run of user blocks, and the calls whose results only a program will read."""
    turn: list[tuple[int, Block]] = []
    programmatic = set()
    for number, role, block in conversation.blocks(start):
        if role == "user":
            turn = turn if turn and turn[-1][0] == number - 1 else []
            turn.append((number, block))
        elif block.kind == "call" and not block.holds_text:
            programmatic.add(block.id)
    return turn, programmatic
