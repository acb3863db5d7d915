"""Which briefs is the model missing, and how many of them fit?"""

import re
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from functools import cache

from briefgate.briefs import Brief, Briefs, Found, banner
from briefgate.core.text import inert, one_line
from briefgate.core.trace import ALREADY_TOLD, Trace
from briefgate.core.values import Reference
from briefgate.governor.records import Told
from briefgate.notes import Work
from briefgate.projects import Place
from briefgate.wire.conversation import Conversation

_BRIEF, _NAMED = "brief:", "named:"
_GONE = "gone"
"""The version of a withdrawn brief. It is still watched, as an editor may be saving it."""
_OUR_BANNERS = re.compile(
    r"\*\*\* DYNAMIC MISSION BRIEF LOADED \*\*\*.*?\*\*\* END OF BRIEF \*\*\*", re.S
)
_MOST_TRACED = 200


@dataclass(slots=True)
class Delivery:
    text: str
    due: list[str]
    """The briefs that did not fit this time."""


@dataclass
class Briefing:
    briefs: Briefs
    place: Place
    trace: Trace

    def __post_init__(self) -> None:
        self._settings = self.place.project.settings.briefs

    def look_up(self, references: Iterable[Reference]) -> tuple[list[Brief], list[Work]]:
        """The briefs that apply to these paths, and the work that they amount to."""
        briefs, work = dict[str, Brief](), []
        for reference in references:
            found = self._noted(
                self.briefs.for_path(self.place.tree, reference.path, self._settings)
            )
            briefs |= {brief.path: brief for brief in found}
            folder = max((brief.folder for brief in found), key=len, default="")
            work.append(Work(reference.path, folder, reference.write))
            if len(self.trace.references) < _MOST_TRACED and reference not in self.trace.references:
                self.trace.references.append(reference)
                if not found and reference.path not in self.trace.unbriefed:
                    self.trace.unbriefed.append(reference.path)
        return list(briefs.values()), work

    def standing(self, told: Told, due: Iterable[str]) -> tuple[list[Brief], list[str]]:
        """Briefs that need no new reference: general ones, postponed ones and edited ones. Also
        the paths of those that were told and are gone."""
        tree, versions = self.place.tree, told.under(_BRIEF)
        current = {path: self.briefs.get(tree, path) for path in (*due, *versions)}
        news = (b for path, b in current.items() if b and b.version != versions.get(path))
        always = self._noted(self.briefs.always(tree, self._settings))
        standing = [*always, *(brief for brief in news if self._is_news(brief, told))]
        return standing, [
            path for path in versions if not current[path] and versions[path] != _GONE
        ]

    def withdraw(self, gone: list[str], told: Told) -> str:
        for path in gone:
            told.set(_BRIEF + path, _GONE)
        return "\n".join(f"The brief {self._name(path)} no longer applies." for path in gone)

    def missing(
        self, briefs: Iterable[Brief], told: Told, history: Callable[[], Conversation]
    ) -> list[Brief]:
        """Those that the model has not seen, from us or from the agent."""
        missing, history = [], cache(history)
        for brief in {brief.path: brief for brief in briefs}.values():
            if not self._is_news(brief, told):
                why = "too large; it was named" if self._is_oversized(brief) else ALREADY_TOLD
                self.trace.skip(brief.path, why)
            elif told.get(_BRIEF + brief.path) or not (
                where := self._already_sent(brief, history())
            ):
                missing.append(brief)
            else:
                self.trace.skip(brief.path, "the agent has already sent this text")
                if where != "result":  # clients blank old results
                    told.set(_BRIEF + brief.path, brief.version)
        return missing

    def holds_writes(self, brief: Brief, told: Told) -> bool:
        return self._is_news(brief, told) and not self._is_oversized(brief)

    def any_unseen(self, told: Told) -> bool:
        return self.briefs.may_have(
            self.place.tree, self._settings, lambda brief: self.holds_writes(brief, told)
        )

    def deliver(self, briefs: list[Brief], told: Told) -> Delivery:
        """Whole briefs while they fit the budget. The others are named, never cut."""
        room, texts, due, named = self._settings.budget_kb * 1024, [], [], []
        for brief in briefs:
            if (size := brief.size) <= room:
                room -= size
                if told.get(_BRIEF + brief.path):
                    texts.append(f"This replaces the earlier version of {self._name(brief.path)}:")
                texts.append(banner(brief, self.place.frame.spell(brief.path)))
                told.set(_BRIEF + brief.path, brief.version)
                self.trace.briefs.append(brief.path)
                continue
            if self._is_oversized(brief):
                why = (
                    f"at {size / 1024:.0f} KB it is over the limit of {self._settings.budget_kb} KB"
                )
            else:
                why = "there is no room for it in this turn; it will follow"
                due.append(brief.path)
            self.trace.skip(brief.path, f"{why} (briefs.budget_kb)")
            if told.get(_NAMED + brief.path) != brief.version:
                told.set(_NAMED + brief.path, brief.version)
                named.append(f"- {self._name(brief.path)}: {why}.")
        if named:
            texts.append(
                "\n".join(["These briefs apply too. Read them before you edit there:", *named])
            )
        return Delivery("\n\n".join(texts), due)

    def _is_news(self, brief: Brief, told: Told) -> bool:
        if told.get(_BRIEF + brief.path) == brief.version:
            return False
        return not (told.get(_NAMED + brief.path) == brief.version and self._is_oversized(brief))

    def _is_oversized(self, brief: Brief) -> bool:
        return brief.size > self._settings.budget_kb * 1024

    def _name(self, path: str) -> str:
        return inert(one_line(self.place.frame.spell(path)))

    def _noted(self, found: Found) -> tuple[Brief, ...]:
        for skip in found.skipped:
            self.trace.skip(skip.what, skip.why)
        return found.briefs

    def texts(self, told: Told) -> str:
        """The words of the briefs that were told."""
        current = (self.briefs.get(self.place.tree, path) for path in told.under(_BRIEF))
        return "\n".join(brief.text for brief in current if brief)

    def _already_sent(self, brief: Brief, conversation: Conversation) -> str:
        return _holding(brief, banner(brief, self.place.frame.spell(brief.path)), conversation)


def _holding(brief: Brief, framed: str, conversation: Conversation) -> str:
    """The kind of block that holds all of this brief's lines; empty if none does.

    Its own banner counts, which a provider's compaction may hand back. Another folder's does not.
    """
    wanted = _lines(brief.text)
    # JSON escapes leave a run of plain letters alone, so most messages need no parsing.
    probe = max(re.findall(r"\w+", brief.text, re.ASCII), key=len, default="").encode()
    if probe not in conversation.body:
        return ""
    if wanted in _lines(conversation.instructions):
        return "text"
    for index, raw in enumerate(conversation.items):
        if conversation.outlines[index].role != "assistant" and probe in bytes(raw):
            for block in conversation.message(index).blocks:
                if framed in block.text or wanted in _lines(_OUR_BANNERS.sub("", block.text)):
                    return block.kind
    return ""


def _lines(text: str) -> str:
    lines = (line.strip().lstrip("\ufeff") for line in text.splitlines())
    return "\n{}\n".format("\n".join(filter(None, lines)))
