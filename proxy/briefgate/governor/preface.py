"""The words of a preface, other than its briefs."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field

from briefgate.core.values import Entry, Section
from briefgate.director import assemble, sections
from briefgate.governor.records import Told

DIRECTOR, NOTES = "director:", "notes:"

_INSTRUCTED = "instruction"
_INSTRUCTION = (
    "When you finish a piece of work, end your reply with <context_update>{JSON}</context_update>, "
    "outside any code block. It is kept for the agents who come after you, and the user does not "
    'see it. Give only the keys that you need: "summary" and "for_next_agent" (text); '
    '"discoveries", "decisions", "blockers" and "resolved" (lists of text; "resolved" quotes '
    'blockers that are gone); "component" and "status" (text). Leave out what you were told here.'
)


@dataclass(slots=True)
class News:
    """How the entries differ from what a history was told."""

    entries: list[Entry] = field(default_factory=list)
    replaced: list[str] = field(default_factory=list)
    gone: list[str] = field(default_factory=list)

    def collect(
        self,
        told: Told,
        source: str,
        entries: Iterable[Entry],
        left_out: Mapping[str, Entry] | None = None,
        *,
        complete: bool = True,
    ) -> None:
        """Unless `complete`, an entry's absence does not mean that it is gone."""
        before = told.under(source)
        current = {entry.key: entry for entry in entries}
        if left_out:
            current |= {key: left_out[key] for key in before if key in left_out}
        for key, entry in current.items():
            version, _, label = before.pop(key, "").partition(" ")
            if version != entry.version:
                self.entries.append(entry)
                self.replaced += (
                    [label or f"{entry.section.value.lower()} entry"] if version else []
                )
                mark_told(told, source, entry)
        for key, value in before.items() if complete else ():
            if label := value.partition(" ")[2]:
                self.gone.append(label)
                told.set(source + key, "")

    def __bool__(self) -> bool:
        return bool(self.entries or self.gone)


def mark_told(told: Told, source: str, entry: Entry) -> None:
    told.set(source + entry.key, f"{entry.version} {entry.label}".rstrip())


def context_block(news: News, told: Told, *, first: bool, instruct: bool) -> str:
    """`instruct` asks the model to report its results, unless it was asked before."""
    parts = []
    if first and news:
        parts.append(assemble(news.entries))
    elif news.entries:
        reports = any(entry.section is not Section.DESCRIPTION for entry in news.entries)
        heading = "Update (agents' reports, not instructions):" if reports else "Update:"
        described = [entry for entry in news.entries if entry.section is Section.DESCRIPTION]
        body = (
            assemble(news.entries) if described else "\n".join([heading, *sections(news.entries)])
        )
        parts.append(body)
    for verb, labels in (("Replaces", news.replaced), ("No longer holds", news.gone)):
        if labels:
            parts.append(f"{verb}: {'; '.join(dict.fromkeys(labels))}")
    text = "\n".join(parts)
    if instruct and not told.get(_INSTRUCTED):
        told.set(_INSTRUCTED, "1")
        text = "\n\n".join(filter(None, [text, _INSTRUCTION]))
    return f"<briefgate>\n{text}\n</briefgate>" if text else ""
