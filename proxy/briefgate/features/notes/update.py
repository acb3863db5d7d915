"""What an agent reports, and the checks that it passes before anything is written."""

import difflib
import re
import time
from collections.abc import Iterator, Mapping, Sequence
from copy import deepcopy
from dataclasses import KW_ONLY, dataclass, field, fields, replace
from typing import Annotated, Any, NotRequired, TypedDict

import msgspec

from briefgate.config.documents import naming_the_field
from briefgate.core.errors import InvalidInput
from briefgate.core.redaction import Redactor
from briefgate.core.text import one_line, storable
from briefgate.core.values import Actor
from briefgate.features.notes.format.manifest import check_component
from briefgate.features.notes.format.note import Note, NoteKind, clean, now, says_nothing
from briefgate.features.notes.tags import TagScanner

MAX_UPDATE = 64_000
MAX_NOTES = 1_000
MAX_FILES = 20
MAX_PATH = 1_000

Text = Annotated[str, msgspec.Meta(max_length=8_000)]
FilePath = Annotated[str, msgspec.Meta(max_length=MAX_PATH)]


class UpdateEntry(TypedDict):
    text: Text
    files: NotRequired[Annotated[list[FilePath], msgspec.Meta(max_length=MAX_FILES)] | None]
    """The note is about these paths. An empty list means everyone."""
    replaces: NotRequired[Text | None]
    """This names the note to correct, by its id, its text, or a part that fits only one."""
    personal: NotRequired[bool | None]
    """Only the author is told the note."""


@dataclass
class ContextUpdate:
    """Update to apply to context files. A list's entry is a text, or an `UpdateEntry`."""

    summary: Text = ""
    discoveries: list[Text | UpdateEntry] = field(default_factory=list)
    blockers: list[Text | UpdateEntry] = field(default_factory=list)
    decisions: list[Text | UpdateEntry] = field(default_factory=list)
    for_next_agent: Text = ""
    _: KW_ONLY
    component: str = ""
    status: Annotated[str, msgspec.Meta(max_length=60)] = ""
    resolved: list[Text | UpdateEntry] = field(default_factory=list)
    """These blockers are gone. Each is named by its id, its text, or a part that fits only one."""
    retracted: list[Text | UpdateEntry] = field(default_factory=list)
    """These notes are wrong. They are named in the same way."""

    @classmethod
    def from_text(cls, text: str) -> "ContextUpdate | None":
        """Read a reply's <context_update> tags. Return None if it has none."""
        if not isinstance(text, str):
            raise InvalidInput(f"Expected a model's reply as text, not {type(text).__name__}.")
        scanner = TagScanner()
        scanner.feed(text)
        scanner.finish()
        if not scanner.tags:
            return None
        return salvage_update(*(tag.data for tag in scanner.tags))[0]

    def only_discoveries(self) -> "ContextUpdate":
        discoveries = deepcopy(self.discoveries)
        for entry in discoveries:
            if not isinstance(entry, str):
                entry.pop("replaces", None)
        return ContextUpdate(discoveries=discoveries, component=self.component)


UPDATE_KEYS = frozenset(key.name for key in fields(ContextUpdate))

# In the order they are applied: a blocker that one update both lists and resolves is gone.
_KINDS = {
    "summary": NoteKind.SUMMARY,
    "discoveries": NoteKind.DISCOVERY,
    "decisions": NoteKind.DECISION,
    "blockers": NoteKind.BLOCKER,
    "resolved": NoteKind.RESOLVED,
    "retracted": NoteKind.RETRACTION,
    "for_next_agent": NoteKind.HANDOFF,
    "status": NoteKind.STATUS,
}
_LISTS = ("discoveries", "decisions", "blockers", "resolved", "retracted")

# What models write in place of our keys, in lower case and without separators.
_NEARBY_KEYS = {key.replace("_", ""): key for key in UPDATE_KEYS} | {
    "discovery": "discoveries",
    "findings": "discoveries",
    "decision": "decisions",
    "blocker": "blockers",
    "resolve": "resolved",
    "retract": "retracted",
    "handoff": "for_next_agent",
}
_TEXT_KEYS = ("text", "fact", "discovery", "decision", "blocker", "note", "description", "content")
_FILE_KEYS = ("files", "file", "paths", "path")


def parse_update(data: object) -> ContextUpdate:
    """Check parsed JSON. A key whose value is null counts as absent."""
    if not isinstance(data, dict):
        raise InvalidInput('A context update is an object, such as {"discoveries": ["…"]}.')
    for key in data.keys() - UPDATE_KEYS:
        close = difflib.get_close_matches(str(key)[:40].lower(), UPDATE_KEYS, n=1)
        advice = f"Use: {', '.join(sorted(UPDATE_KEYS))}."
        if close:
            advice = f"Did you mean `{close[0]}`?"
        raise InvalidInput(f"{key!r:.60} is not a key of a context update. {advice}")
    update = ContextUpdate(**{key: value for key, value in data.items() if value is not None})
    check_update(update)
    return update


def salvage_update(*reports: Mapping[str, Any]) -> tuple[ContextUpdate | None, list[str]]:
    """A model gets no second try, so return what can be read, if any, and why the rest cannot."""
    update, problems = ContextUpdate(), []
    for given, value in (item for report in reports for item in report.items()):
        key = _NEARBY_KEYS.get(re.sub(r"[\W_]", "", given.lower()))
        if key is None:
            problems.append(f"{given!r:.40} is not a known key.")
        elif value is not None and key in _LISTS:
            for item in _as_list(value):
                problems += _set(update, key, [_nearby_entry(item)])
        elif value is not None:
            entries = map(_nearby_entry, _as_list(value))
            texts = [entry["text"] if isinstance(entry, dict) else entry for entry in entries]
            if all(isinstance(text, str) for text in texts):
                value = " ".join(texts)
            problems += _set(update, key, value)
    if problems and update == ContextUpdate():
        return None, problems
    return update, problems


def check_update(update: ContextUpdate) -> None:
    if not isinstance(update, ContextUpdate):
        raise InvalidInput(f"Expected a ContextUpdate, not {type(update).__name__}.")
    for key in _LISTS:  # msgspec would drop the keys that it does not know.
        for index, item in enumerate(_as_list(getattr(update, key))):
            if isinstance(item, Mapping) and item.keys() - UpdateEntry.__annotations__.keys():
                known = ", ".join(UpdateEntry.__annotations__)
                raise InvalidInput(f"`{key}[{index}]` is wrong. Use only these keys: {known}.")
    try:
        msgspec.convert(vars(update), ContextUpdate)
    except msgspec.ValidationError as error:
        raise InvalidInput(naming_the_field(error)) from None
    sizes = [len(entry["text"]) for key in _KINDS for entry in _entries(update, key)]
    if sum(sizes) > MAX_UPDATE or len(sizes) > MAX_NOTES:
        raise InvalidInput(
            f"The update is too large: {len(sizes):,} notes and {sum(sizes):,} characters. "
            f"The limits are {MAX_NOTES:,} and {MAX_UPDATE:,}; send it in parts."
        )
    if update.status and not re.search(r"[^\W_]", update.status):
        raise InvalidInput("`status` must be a word, such as IMPLEMENTING or COMPLETE.")
    if update.component != "":
        check_component(update.component)


def notes_of(update: ContextUpdate, actor: Actor, redactor: Redactor) -> list[Note]:
    """Turn a checked update into notes, whose `files` and `replaces` are in the writer's words."""
    date, order = now(), time.time_ns()
    user, agent, branch = (name_of(v, redactor) for v in (actor.user, actor.agent, actor.branch))
    notes: list[Note] = []
    for key, kind in _KINDS.items():
        for entry in _entries(update, key):
            text = clean(entry["text"], redactor)
            if says_nothing(text):
                continue
            if kind is NoteKind.STATUS:
                text = "_".join(re.findall(r"[^\W_]+", text.upper()))
            note = Note(kind, text, date, user, agent, branch, order=str(order + len(notes)))
            if "files" in entry:
                note = replace(note, files=tuple(_redacted(x, redactor) for x in entry["files"]))
            note = replace(note, personal=entry.get("personal", False))
            notes.append(replace(note, replaces=clean(entry.get("replaces", ""), redactor)))
    return notes


def name_of(value: str, redactor: Redactor) -> str:
    """Return a user's, agent's or branch's name as it is recorded."""
    return _redacted(value, redactor)[:200].strip()


def _redacted(text: str, redactor: Redactor) -> str:
    return storable(one_line(redactor.text(text)))


def _as_list(value: Any) -> Sequence[Any]:
    return value if isinstance(value, list | tuple) else [value]


def _set(update: ContextUpdate, key: str, value: Any) -> list[str]:
    """Add a value to an update, or say what is wrong with it."""
    try:
        check_update(ContextUpdate(**{key: value}))
    except InvalidInput as error:
        return [str(error).replace("[0]", "")]
    if key in _LISTS:
        getattr(update, key).extend(value)
    elif value:
        setattr(update, key, value)
    return []


def _nearby_entry(item: Any) -> Any:
    """Put an object that has a text into our shape. Anything else is left for the checks."""
    if not isinstance(item, dict):
        return item
    texts = {key: value for key, value in item.items() if isinstance(value, str) and value}
    others = [key for key in texts if key not in (*_FILE_KEYS, "replaces", "personal")]
    text_key = next((key for key in (*_TEXT_KEYS, *others) if key in texts), None)
    if text_key is None:
        return {"text": None}
    entry: dict[str, Any] = {"text": texts[text_key]}
    reason = next((texts[key] for key in ("reason", "rationale", "why") if key in texts), "")
    if reason and text_key in _TEXT_KEYS[1:]:
        entry["text"] += f" ({reason})"
    files = next((item[key] for key in _FILE_KEYS if key in item), None)
    if isinstance(files, str | list):
        paths = [x for x in _as_list(files) if isinstance(x, str) and len(x) <= MAX_PATH]
        if paths or files == []:
            entry["files"] = paths[:MAX_FILES]
    replaces = next(iter(_as_list(item.get("replaces"))), None)
    if isinstance(replaces, str | int):  # An id may be all digits.
        entry["replaces"] = str(replaces)
    if str(item.get("personal")).lower() in ("true", "yes", "1"):
        entry["personal"] = True
    return entry


def _entries(update: ContextUpdate, key: str) -> Iterator[dict[str, Any]]:
    """Yield a key's entries as objects without null values."""
    for item in _as_list(getattr(update, key)):
        if isinstance(item, str):
            item = {"text": item}
        if item["text"]:
            yield {name: value for name, value in item.items() if value is not None}
