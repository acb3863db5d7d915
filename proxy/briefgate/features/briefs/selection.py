"""Which briefs does the model need, and not have?

| A brief that applies to a reference               | Is                                         |
|---------------------------------------------------|--------------------------------------------|
| Is another agent's root file, beside its own      | not sent                                   |
| Was delivered, or the agent has sent it           | skipped                                    |
| Is one that the agent loads when it reads a file  | left to it, until a file is opened         |
| Is over 2 KB, and the path was only glanced at    | named                                      |
| Any other                                         | sent                                       |

A brief that was told and then edited or deleted is corrected on the next turn, without a new
reference. If the agent loads a brief that we had to send before, its copy gives way to one line.
"""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from functools import cache

from briefgate.core.text import inert, one_line
from briefgate.core.trace import ALREADY_TOLD
from briefgate.core.values import Reference
from briefgate.features.briefs import agent_files
from briefgate.features.briefs.brief import CONFLICT, Brief, FoundBriefs, banner
from briefgate.features.briefs.search import Briefs
from briefgate.governor.events import NewTurn, Place
from briefgate.workspace.projects.tree import lineage

SMALL_BRIEF = 2048
"""Naming a brief of so few bytes would save less than the hold that it may cost later."""
_GIVEN_ALREADY = "(The text of this file is in its DYNAMIC MISSION BRIEF in this conversation.)"
# Each of these comes before a brief's path, in a key of `told`.
_BRIEF, _NAMED, _GLANCED, _FROM_AGENT = "brief:", "named:", "glanced:", "agent:"
_CONFLICTED = "conflicted"
_DELETED = "gone"
"""The version of a withdrawn brief. It is still watched, as an editor may be saving it."""


@dataclass(slots=True)
class Selected:
    briefs: list[Brief] = field(default_factory=list)
    needed: set[str] = field(default_factory=set)
    """The paths of those that a held write waits for. They are sent whatever the budget."""
    glanced: list[Brief] = field(default_factory=list)
    """These are unseen too, but are only named."""
    superseded: list[str] = field(default_factory=list)
    """We sent these, and the agent has now sent a newer text."""
    deleted: list[str] = field(default_factory=list)
    conflicted: list[str] = field(default_factory=list)
    omissions: list[tuple[str, str]] = field(default_factory=list)
    """The agent's new copies of briefs that we sent before."""


class ToldBriefs:
    def __init__(self, table: dict[str, str], budget_kb: int) -> None:
        self.table = table
        self.budget = budget_kb * 1024

    def version(self, path: str) -> str:
        return self.table.get(_BRIEF + path, "")

    def versions(self) -> dict[str, str]:
        """Return the version of each brief that the model has had, by its path."""
        keys = [key for key in self.table if key.startswith(_BRIEF)]
        return {key.removeprefix(_BRIEF): self.table[key] for key in keys}

    def came_from_us(self, path: str) -> bool:
        """Whether the last that the model heard of this brief was our banner."""
        return self.version(path) not in ("", self.table.get(_FROM_AGENT + path))

    def was_named(self, brief: Brief) -> bool:
        return self.table.get(_NAMED + brief.path) == brief.version

    def is_new(self, brief: Brief) -> bool:
        if self.version(brief.path) == brief.version:
            return False
        return not (self.was_named(brief) and brief.size > self.budget)

    def holds_write(self, brief: Brief) -> bool:
        # A rule that applies everywhere and waits for room has been named, and will follow.
        if brief.everywhere and self.was_named(brief):
            return False
        return self.is_new(brief) and brief.size <= self.budget

    def sent_by_agent(self, brief: Brief) -> None:
        self.table[_BRIEF + brief.path] = brief.version
        self.table[_FROM_AGENT + brief.path] = brief.version

    def keep(self, table: Mapping[str, str]) -> None:
        """Of what came with turns that outlived a compaction, count the briefs that we sent."""
        kept = ToldBriefs(dict(table), 0)
        for path, version in kept.versions().items():
            if kept.came_from_us(path):
                self.table[_BRIEF + path] = version


def deliver(selected: Selected, place: Place, told: ToldBriefs) -> tuple[list[str], list[str]]:
    """Return the texts to send, and the paths of the briefs that wait for a later turn.

    Briefs are sent whole while they fit the budget. The others are named, and are never cut.
    """
    fitting, room = set(), told.budget
    # The nearest get the room first.
    for brief in sorted(selected.briefs, key=lambda x: (x.everywhere, -len([*lineage(x.folder)]))):
        if brief.size <= room or brief.path in selected.needed:
            room -= brief.size
            fitting.add(brief.path)
    lines = []
    for path in selected.deleted:
        told.table[_BRIEF + path] = _DELETED
        lines.append(f"The brief {_name(path, place)} no longer applies.")
    for path in selected.superseded:
        name = _name(path, place)
        lines.append(f"The text of {name} that was just loaded replaces its earlier brief.")
    for path in selected.conflicted:
        told.table[_NAMED + path] = _CONFLICTED
        lines.append(f"The brief {_name(path, place)} {CONFLICT}.")
    texts = ["\n".join(lines)]
    for brief in selected.briefs:
        if brief.path in fitting:
            if told.version(brief.path):
                texts.append(f"This replaces the earlier version of {_name(brief.path, place)}:")
            texts.append(banner(brief, place.spell(brief.path)))
            told.table[_BRIEF + brief.path] = brief.version
            told.table.pop(_FROM_AGENT + brief.path, "")
            place.trace.briefs.append(brief.path)
            place.trace.passages[brief.path] = texts[-1]
    others = [brief for brief in selected.briefs if brief.path not in fitting]
    texts.append(_name_others(others, place, told))
    texts.append(_name_glanced(selected.glanced, place, told))
    due = [brief.path for brief in others if brief.size <= told.budget]
    return list(filter(None, texts)), due


def _name_others(briefs: list[Brief], place: Place, told: ToldBriefs) -> str:
    lines = []
    for brief in briefs:
        why = "there is no room for it in this turn; it will follow"
        if brief.size > told.budget:
            why = f"at {brief.size / 1024:.0f} KB it is over the limit of {told.budget // 1024} KB"
        place.trace.skip(brief.path, f"{why} (briefs.budget_kb)")
        if not told.was_named(brief):
            told.table[_NAMED + brief.path] = brief.version
            lines.append(f"- {_name(brief.path, place)}: {why}.")
    return _listed("These briefs apply too. Read them before you edit there:", lines)


def _name_glanced(briefs: list[Brief], place: Place, told: ToldBriefs) -> str:
    lines = []
    for brief in briefs:
        why = "only a listing, a search or the model's words reached it, so it was only named"
        place.trace.skip(brief.path, why)
        if _GLANCED + brief.path not in told.table:
            told.table[_GLANCED + brief.path] = "1"
            lines.append(f"- {_name(brief.path, place)}")
    heading = "You will be sent these briefs when you open or write a file that they cover:"
    return _listed(heading, lines)


def _listed(heading: str, lines: list[str]) -> str:
    if not lines:
        return ""
    return "\n".join([heading, *lines])


def _name(path: str, place: Place) -> str:
    return inert(one_line(place.spell(path)))


class Selection:
    """The answer for one turn. It marks as told only what the agent has sent by itself."""

    def __init__(self, briefs: Briefs, place: Place, turn: NewTurn, told: ToldBriefs) -> None:
        self._briefs, self._place, self._turn, self._told = briefs, place, turn, told
        self._tree, self._trace = place.workspace.tree, place.trace
        self._settings = place.settings.briefs
        self._transcript = turn.transcript and cache(turn.transcript)
        self._agent_files = agent_files.AgentFiles(briefs, place, self._transcript)
        self._without = agent_files.others_root_files(
            briefs, self._tree, self._settings, place.agent
        )
        self._selected = Selected()

    def for_write(self) -> Selected:
        wanted = self._referred()[0]
        selected = self._selected
        selected.briefs = self._unseen(filter(self._told.holds_write, wanted))
        selected.needed = {brief.path for brief in selected.briefs if not brief.everywhere}
        return selected

    def for_turn(self, due: list[str]) -> Selected:
        if self._turn.first:
            for source in self._without:
                self._trace.skip(source.path, "the agent loads a root rule file of its own")
        wanted, glanced, left = self._referred()
        self._look_at_new_copies()
        wanted = self._standing(due) + wanted
        selected = self._selected
        selected.briefs = self._unseen(wanted)
        decided = {brief.path for brief in wanted}
        for brief in self._unseen(each for each in left if each.path not in decided):
            self._trace.skip(brief.path, "the agent loads it itself, when it reads a file there")
        selected.glanced = self._unseen(each for each in glanced if each.path not in decided)
        return selected

    def _referred(self) -> tuple[list[Brief], list[Brief], list[Brief]]:
        """Return the references' briefs: those to send, to name, and to leave to the agent."""
        wanted, glanced, left = [], [], []
        for reference in self._turn.references:
            found = self._noted(
                self._briefs.for_path(self._tree, reference.path, self._settings, self._without)
            )
            self._trace.refer(reference, briefed=bool(found))
            its_own: set[str] = set()
            # Without holds, a brief that we leave could miss its write.
            if found and self._settings.hold_writes and not self._opens_file(reference):
                its_own = self._agent_files.loaded_on_reading(reference.path)
            for brief in found:
                if brief.version in its_own:
                    left.append(brief)
                elif reference.reach == "glance" and brief.size > SMALL_BRIEF:
                    glanced.append(brief)
                else:
                    wanted.append(brief)
        return wanted, glanced, left

    def _opens_file(self, reference: Reference) -> bool:
        if reference.reach != "use":
            return False
        return reference.write or self._tree.kind(reference.path) != "dir"

    def _standing(self, due: list[str]) -> list[Brief]:
        """Return the briefs that need no new reference: general, postponed and edited ones."""
        standing = list(self._noted(self._briefs.always(self._tree, self._settings, self._without)))
        for path in dict.fromkeys((*due, *self._told.versions())):
            brief = self._briefs.get(self._tree, path)
            if brief:
                if self._told.is_new(brief):
                    standing.append(brief)
            elif self._briefs.has_conflict(self._tree, path):
                self._note_conflict(path)
            elif self._told.version(path) not in ("", _DELETED):
                self._selected.deleted.append(path)
        return standing

    def _unseen(self, briefs: Iterable[Brief]) -> list[Brief]:
        distinct: dict[str, Brief] = {}
        for brief in briefs:
            distinct.setdefault(brief.path, brief)
        unseen = []
        for brief in distinct.values():
            if brief.path in self._selected.superseded:
                continue
            if self._told.is_new(brief):
                if not self._agent_has_sent(brief):
                    unseen.append(brief)
            elif brief.size > self._told.budget:
                self._trace.skip(brief.path, "too large; it was named")
            else:
                self._trace.skip(brief.path, ALREADY_TOLD)
        return unseen

    def _agent_has_sent(self, brief: Brief) -> bool:
        if not self._transcript or self._told.came_from_us(brief.path):
            return False  # A copy could be older than our banner.
        framed = banner(brief, self._place.spell(brief.path))
        holder = agent_files.holder_of(brief.text, framed, self._transcript())
        # Only an agent that writes its system prompt afresh has followed an edit.
        if self._told.version(brief.path) and not (holder == "system" and self._place.agent.loads):
            holder = None
        if holder:
            self._trace.skip(brief.path, "the agent has already sent this text")
            if holder != "result":  # Clients blank old results.
                self._told.sent_by_agent(brief)
            return True
        if self._agent_files.has_own_version(brief):
            self._trace.skip(brief.path, "the agent has sent its own checkout's version")
            return True
        return False

    def _look_at_new_copies(self) -> None:
        """The agent has just loaded files. Some may be ones that we had to send before it did."""
        agent, told = self._place.agent, self._told
        if not (self._transcript and agent.labels):
            return
        is_elsewhere = not self._place.workspace.is_clients_own
        for label in agent_files.labelled_copies(self._transcript(), agent, newest=True):
            brief = self._agent_files.brief_in(label)
            if not brief:
                continue
            sent = {version for path, version in told.versions().items() if told.came_from_us(path)}
            text = agent_files.text_that_says(label, brief.text)
            if text and brief.version in sent:
                self._selected.omissions.append((label[0] + text, label[0] + _GIVEN_ALREADY))
                self._trace.skip(f"the agent's copy of {brief.path}", "the model has that text")
            elif told.came_from_us(brief.path) and (text or is_elsewhere):
                self._selected.superseded.append(brief.path)
                told.sent_by_agent(brief)

    def _noted(self, found: FoundBriefs) -> tuple[Brief, ...]:
        for skip in found.skipped:
            self._trace.skip(skip.what, skip.why)
            if skip.why == CONFLICT:
                self._note_conflict(skip.what)
        return found.briefs

    def _note_conflict(self, path: str) -> None:
        conflicted = self._selected.conflicted
        is_known = self._told.table.get(_NAMED + path) == _CONFLICTED
        if not (self._turn.for_write or is_known or path in conflicted):
            conflicted.append(path)
            self._trace.warn(f"{path} {CONFLICT}")
