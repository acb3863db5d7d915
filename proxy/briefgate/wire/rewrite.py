"""Build the provider's request from the client's. Items that we leave alone stay as bytes.

The ledger keeps the provider's reply wherever the client saw something else. Words and hidden calls
come from that version. Everything else is the client's own copy, so its cache markers and rewritten
ids stay, and reasoning that it removed stays out. If the client cut or changed the end of a reply,
its version stays, after the hidden rounds.
"""

from collections.abc import Iterable, Iterator, Sequence

from msgspec import Raw, Struct
from msgspec.structs import replace

from briefgate.core.lru import LRU
from briefgate.core.values import Tool
from briefgate.wire import codec
from briefgate.wire.codec import Json, as_dict
from briefgate.wire.conversation import Conversation
from briefgate.wire.dialect import Dialect
from briefgate.wire.stream import ReplyReader
from briefgate.wire.values import (
    EMPTY_REPLY,
    Instructions,
    Preface,
    ReplyPart,
    Restoration,
    Round,
    plain_id,
    says_nothing,
    squeeze,
    visible_calls,
    visible_words,
)

Item = Raw | Json

_PREFACED: LRU[object, Raw] = LRU(4 << 20)
_INSTRUCTED: LRU[object, list[Raw]] = LRU(4 << 20)


def with_additions(
    conversation: Conversation,
    prefaces: Sequence[Preface] = (),
    restorations: Sequence[Restoration] = (),
    tools: Sequence[Tool] = (),
    held_calls: Sequence[ReplyPart] = (),
    continues: str = "",
) -> bytes:
    """Return the body to send. With nothing to add, it is the very body that came.

    `held_calls` end a history that the provider holds, and we still owe it our answers. The request
    `continues` from another reply than the one that the client named, if that is given.
    """
    dialect = conversation.dialect
    places: dict[int, list[Preface]] = {}
    for preface in prefaces:
        if preface.text:
            places.setdefault(conversation.item_of(preface.block), []).append(preface)
    edited: dict[int, Item] = {at: _prefaced(conversation, at, each) for at, each in places.items()}
    changes = dialect.continuing(continues) if continues else {}
    declared = [dialect.declare(tool, conversation.model) for tool in tools]
    if tools and conversation.listed_tools:
        changes["tools"] = [*conversation.listed_tools, *declared]
    elif tools and conversation.tool_items:
        holder = conversation.tool_items[0]
        edited[holder] = dialect.add_tools(conversation.item(holder), declared)
    if not (changes or edited or prefaces or restorations or held_calls):
        return conversation.body

    # One list for each of the client's items, so that no edit moves the place of another.
    slots: list[list[Item | Instructions]] = [[item] for item in conversation.items]
    slots.append([])
    for index, item in edited.items():
        slots[index] = [item]
    insertions = [(0, _answer(conversation, slots, 0, held_calls))]
    for restoration in restorations:
        span = conversation.reply_span(restoration.start, restoration.until)
        if span is not None:
            theirs = [conversation.item(index) for index in span]
            repeated = _for_one_turn(conversation, span.start)
            restored, calls = restore(dialect, theirs, restoration, repeated)
            slots[span.start : span.stop] = [[] for _ in span]
            restored += _answer(conversation, slots, span.stop, calls)
            insertions.append((span.start, restored))
    for preface in prefaces:
        if preface.instructions:
            # They follow the whole run of results.
            end = conversation.item_of(preface.block) + 1
            while end < len(conversation.items) and conversation.outlines[end].has_results:
                end += 1
            slots[end - 1].append(preface.instructions)
    for index, entries in reversed(insertions):
        slots[index][:0] = entries
    return _encode(conversation, [entry for slot in slots for entry in slot], changes)


def with_round(sent: Conversation, reply: ReplyReader) -> bytes:
    """Return the request that follows `sent` once we have answered the reply ourselves."""
    changes = {name: value for name, value in reply.follow_up.items() if not sent.field(name)}
    changes |= sent.dialect.without_spent_tokens(sent.field)
    answered = exchange(sent.dialect, reply.as_answered())
    return _encode(sent, [*sent.items, *answered, *_for_one_turn(sent, len(sent.items))], changes)


def _for_one_turn(conversation: Conversation, end: int) -> list[Json]:
    """Return the system messages just before index `end` that our results would clear."""
    start = end
    while start and conversation.roles[start - 1] == "system":
        start -= 1
    items = [conversation.item(index) for index in range(start, end)]
    return [item for item in items if conversation.dialect.lasts_one_turn(item)]


def _prefaced(conversation: Conversation, index: int, prefaces: list[Preface]) -> Raw:
    """Add an item's prefaces. The result is the same on most turns, so it is cached."""
    identity, start = conversation.identities[index], conversation.starts[index]
    key = (conversation.dialect.name, identity, start, *prefaces)
    known = _PREFACED.get(key)
    if known is not None:
        return known
    item = conversation.item(index)
    # They are added backwards, so that one insertion does not move the place of the next.
    for preface in sorted(prefaces, key=lambda each: -each.block):
        conversation.dialect.add_preface(item, conversation.locate(preface.block)[1], preface.text)
    raw = Raw(codec.dumps(item))
    return _PREFACED.put(key, raw, 500 + 2 * len(raw))


def _answer(
    conversation: Conversation,
    slots: list[list[Item | Instructions]],
    at: int,
    calls: Sequence[ReplyPart],
) -> list[Json | Instructions]:
    """Put our answers among the client's results, which begin at index `at`. If it has none
    there, they are returned."""
    if all(call.answer is None for call in calls):
        return []
    taken: list[int] = []

    def following() -> Iterator[Json]:
        for index in range(at, len(conversation.items)):
            taken.append(index)
            yield _parsed(slots[index].pop())

    merged = conversation.dialect.add_results(list(calls), following())
    # Whatever was taken and holds no result comes last, and goes back to its own slot.
    if taken and not conversation.dialect.is_result(merged[-1]):
        slots[taken.pop()].append(merged.pop())
    results: list[Json | Instructions] = [*merged]
    results += [call.instructions for call in calls if call.instructions]
    if not taken:
        return results
    slots[taken[-1]] += results
    return []


def _with_instructions(
    conversation: Conversation, entries: Iterable[Item | Instructions]
) -> list[Item]:
    """Write each run of instructions as the dialect has them, after the results before it."""
    items: list[Item] = []
    runs: dict[int, list[Instructions]] = {}
    for entry in entries:
        if isinstance(entry, Instructions):
            runs.setdefault(len(items), []).append(entry)
        else:
            items.append(entry)
    for end, run in reversed(runs.items()):
        # A client that has stopped using system messages has moved to a model without them.
        as_system = run[0].as_system and conversation.has_system_messages
        # Nor may one come before a prompt, as after an interruption.
        roles = (_parsed(items[index]).get("role") for index in range(end, len(items)))
        later = (role for role in roles if role != "system")
        as_system = as_system and next(later, "assistant") == "assistant"
        text = "\n\n".join(each.text for each in run)
        results = codec.dumps(items[end - 1])
        items[end - 1 : end] = _instructed(conversation.dialect, results, text, as_system)
    return items


def _instructed(dialect: Dialect, results: bytes, text: str, as_system: bool) -> list[Raw]:
    """Add instructions to an item of results. This is cached, as `_prefaced` is."""
    key = (dialect.name, results, text, as_system)
    known = _INSTRUCTED.get(key)
    if known:
        return known
    item = _parsed(Raw(results))
    written = dialect.add_instructions(item, text, as_system=as_system)
    raws = [Raw(results if each is item else codec.dumps(each)) for each in written]
    return _INSTRUCTED.put(key, raws, 500 + 3 * sum(map(len, raws)))


def _parsed(item: Item | Instructions) -> Json:
    if isinstance(item, Raw):
        item = codec.loads(item)
    return as_dict(item)


def _encode(conversation: Conversation, entries: list[Item | Instructions], changes: Json) -> bytes:
    history = {conversation.dialect.history_field: _with_instructions(conversation, entries)}
    fields = conversation.fields | history | changes
    return codec.dumps({name: value for name, value in fields.items() if value is not None})


class Omission(Struct, frozen=True):
    """`instead` replaces `text` in the turn that has the blocks from `start` up to `end`."""

    start: int
    end: int
    text: str
    instead: str


def items_of_turn(conversation: Conversation, start: int, end: int) -> Iterator[int]:
    """Yield the indexes of the client's own items there, and of the system messages after them."""
    for index in range(conversation.item_of(start), len(conversation.items)):
        role = conversation.roles[index]
        if conversation.starts[index] >= end and role != "system":
            return
        if role != "assistant":
            yield index


def with_omissions(conversation: Conversation, omissions: Sequence[Omission]) -> Conversation:
    """Apply the omissions. No block comes or goes, so every block keeps its number."""
    edited: dict[int, bytes] = {}
    for omission in omissions:
        text, instead = codec.dumps(omission.text)[1:-1], codec.dumps(omission.instead)[1:-1]
        for index in items_of_turn(conversation, omission.start, omission.end):
            # The item is encoded again, so that it is escaped in the same way as `text`.
            item = edited.get(index) or codec.dumps(conversation.item(index))
            if text in item:
                edited[index] = item.replace(text, instead)
    return conversation.with_items({index: [Raw(item)] for index, item in edited.items()})


def goes_on_from(theirs: list[ReplyPart], hidden: list[Round], last: Round) -> bool:
    """Whether the client's parts hold something that the model said after the hidden rounds."""
    before = [part for each in hidden for part in each]
    if _ids(theirs) & (_ids(last) - _ids(before)):
        return True
    words, shown = visible_words(theirs), visible_words(before)
    newer = any(
        part.kind == "call" or not _ids([part]) & _ids(before)
        for part in theirs
        if part.kind in ("call", "thought") and part.ids
    )
    return words.startswith(shown) and (words != shown or newer)


def is_copy(theirs: list[ReplyPart], rounds: list[Round]) -> bool:
    """Whether the client's parts are its copy of a finished reply."""
    ours = [part for each in rounds for part in each]
    if theirs and all(copy.kind == "other" and _ids([copy]) & _ids(ours) for copy in theirs):
        return True
    calls, copies = visible_calls(ours), visible_calls(theirs)
    if not calls and not copies:
        return visible_words(theirs) == visible_words(ours)
    # One agent adds a suffix to an id that it has seen before.
    return len(calls) == len(copies) and all(
        plain_id(copy.ids[0]).startswith(plain_id(call.ids[0]))
        for call, copy in zip(calls, copies, strict=True)
    )


def restore(
    dialect: Dialect, items: list[Json], restoration: Restoration, repeated: list[Json]
) -> tuple[list[Json | Instructions], list[ReplyPart]]:
    """Return the items that replace the client's, and the last round's calls in order. `repeated`
    follows each hidden round."""
    rounds, finished = restoration.rounds, restoration.finished
    theirs = [part for item in items for part in dialect.split(item)]
    hidden = rounds
    if finished:
        hidden = rounds[:-1]
    restored: list[Json | Instructions] = []
    for each in hidden:
        restored += exchange(dialect, _rebuild(dialect, each, theirs, last=False))
        restored += repeated
    shown = visible_words(part for each in hidden for part in each)
    if not visible_words(theirs).startswith(shown):
        shown = ""
    theirs = _after_words(dialect, theirs, len(shown))
    if finished:
        unsigned = [part for part in theirs if part.kind == "thought" and not part.ids]
        last = _rebuild(dialect, rounds[-1], theirs, last=True, unsigned=bool(unsigned))
        if unsigned and not hidden:
            last = unsigned + [part for part in last if part.kind != "thought" or part.ids]
        theirs = last + [part for part in theirs if part.kind != "text" and part.ids]
    restored += dialect.join(theirs, next(reversed(items), {}))
    return restored, [part for part in theirs if part.kind == "call"]


def exchange(dialect: Dialect, parts: Round) -> list[Json | Instructions]:
    """Write a round that we answered ourselves: the model's part, then our results or reminder."""
    parts = [part for part in parts if not part.abandoned]
    reply = [part for part in parts if part.kind != "reminder"]
    said = dialect.join(reply, {})
    if says_nothing(reply):
        said = [EMPTY_REPLY]
    calls = [part for part in parts if part.answer is not None]
    if not calls:
        return [*said, *(part.data for part in parts if part.kind == "reminder")]
    instructions = [call.instructions for call in calls if call.instructions]
    return [*said, *dialect.add_results(calls, iter(())), *instructions]


def _rebuild(
    dialect: Dialect, parts: Round, theirs: list[ReplyPart], *, last: bool, unsigned: bool = True
) -> Round:
    """Rebuild one round from the client's copies where it has them, and take those from
    `theirs`."""
    rebuilt, thought_removed = [], False
    for part in parts:
        if part.abandoned:
            theirs[:] = [c for c in theirs if c.kind != part.kind or not _ids([c]) & _ids([part])]
            continue
        copy = None
        if part.answer is None:
            copy = _take(theirs, part, words=last)
        if copy and copy.kind == "text" and copy.text != part.text:
            rebuilt.append(replace(copy, data=dialect.reworded(copy, part.text), text=part.text))
        elif copy:
            rebuilt.append(copy)
        elif part.kind == "thought" and (part.ids or not unsigned):
            thought_removed = True
        elif part.kind != "other" or not last:
            if thought_removed:
                part = dialect.without_thought(part)
            rebuilt.append(part)
    return rebuilt


def _take(theirs: list[ReplyPart], part: ReplyPart, *, words: bool) -> ReplyPart | None:
    for index, copy in enumerate(theirs):
        if copy.kind == "text":
            found = words and part.kind == "text" and bool(part.visible_text.strip())
        else:
            found = copy.kind == part.kind == "call" or bool(_ids([copy]) & _ids([part]))
        if found:
            return theirs.pop(index)
    return None


def _ids(parts: list[ReplyPart]) -> set[str]:
    return {each for part in parts for each in part.ids}


def _after_words(dialect: Dialect, parts: list[ReplyPart], count: int) -> list[ReplyPart]:
    """Drop the first `count` characters of words from the parts. Spaces are not counted."""
    rest = []
    for part in parts:
        size = len(squeeze(part.text))
        if part.kind != "text" or (size and not count):
            rest.append(part)
            continue
        if size > count:
            cut = [i for i, char in enumerate(part.text) if not char.isspace()][count]
            text = part.text[cut:]
            rest.append(replace(part, data=dialect.reworded(part, text), text=text))
        count = max(0, count - size)
    return rest
