"""Walking up from a path to the briefs that govern it."""

import functools
from collections.abc import Callable, Iterable, Iterator

from msgspec.structs import replace

from briefgate.config.formats import Formats
from briefgate.config.settings import BriefSettings
from briefgate.core.globs import matcher
from briefgate.core.lru import LRU, expiring
from briefgate.core.markdown import without_comments
from briefgate.core.trace import Skip
from briefgate.features.briefs.brief import CONFLICT, Brief, BriefFiles, FoundBriefs
from briefgate.features.briefs.rules import RootFiles, Rule, RuleReader
from briefgate.workspace.projects import ProjectTree
from briefgate.workspace.projects.tree import join, lineage, parent

_ANY_FILE = "\x01"
"""A folder is covered by a glob if the glob would match a file in it, whatever its name."""


class Briefs:
    def __init__(self, formats: Formats) -> None:
        self.formats = formats
        self._files = BriefFiles(formats)
        self._held = expiring(self._read_folder, 8192)
        self._above = expiring(self._walk_up, 4096)
        self._told: LRU[tuple[ProjectTree, str], tuple[Callable[[], bool], Brief]] = LRU(8 << 20)

    def for_path(
        self, tree: ProjectTree, path: str, settings: BriefSettings, without: RootFiles = ()
    ) -> FoundBriefs:
        """Find the briefs that govern a path, which need not exist."""
        folder = tree.nearest_folder(path)
        rules, notices = self._above(tree, folder, settings)
        rules = [rule for rule in rules if rule.is_sent(without)]
        if any(rule.globs for rule in rules):
            path = tree.resolve(path)
            if path == folder:
                path = join(folder, _ANY_FILE)
        return self._current(tree, _merge((rule for rule in rules if rule.covers(path)), notices))

    def folder_of(self, tree: ProjectTree, path: str, settings: BriefSettings) -> str:
        """Return the innermost folder whose brief governs a path."""
        found = self.for_path(tree, path, settings).briefs
        return max((brief.folder for brief in found), key=len, default="")

    def is_named_so(self, path: str, settings: BriefSettings) -> bool:
        """Whether a file at this path would be read as a brief. It need not exist."""
        sources = (each for name in settings.formats for each in self.formats.formats[name].sources)
        globs = tuple(f"**/{each.path}" if each.nested else each.path for each in sources)
        return matcher(globs)(path)

    def above(self, tree: ProjectTree, folder: str, settings: BriefSettings) -> list[Rule]:
        """List the rules that could cover a file in `folder`, outermost first."""
        return self._above(tree, folder, settings)[0]

    def root_files(self, tree: ProjectTree, formats: Iterable[str]) -> list[Rule]:
        known = (name for name in formats if name in self.formats.formats)
        rules = (rule for name in known for rule in self._held(tree, "", name))
        return [rule for rule in rules if rule.is_root_file and rule.briefs and not rule.dormant]

    def always(
        self, tree: ProjectTree, settings: BriefSettings, without: RootFiles = ()
    ) -> FoundBriefs:
        """Find the rules that their own tools load at the start of every conversation."""
        found = _merge(
            rule
            for name in settings.formats
            if not self.formats.formats[name].nearest
            for rule in self._held(tree, "", name)
            if not rule.globs and rule.is_sent(without)
        )
        return self._current(tree, found)

    def get(self, tree: ProjectTree, brief_path: str) -> Brief | None:
        """Return the current version of a brief that was told, or None if it cannot be sent."""
        # Every told brief is checked on every turn, so an unchanged one costs only a stat.
        known = self._told.get((tree, brief_path))
        if known:
            is_unchanged, brief = known
            if tree.is_frozen or is_unchanged():
                return brief
        is_unchanged = tree.pin(brief_path)
        file = self._files.get_optional(tree, brief_path)
        if not file or not file.text or file.has_conflict:
            return None
        folder = parent(file.path)
        brief = Brief(file.path, folder, file.text, file.version, "was told before")
        self._told.put((tree, brief_path), (is_unchanged, brief), 1000 + brief.size)
        return brief

    def has_conflict(self, tree: ProjectTree, brief_path: str) -> bool:
        file = self._files.get_optional(tree, brief_path)
        return bool(file and file.has_conflict)

    def all(self, tree: ProjectTree, settings: BriefSettings) -> FoundBriefs:
        rules = list(self.rules(tree, settings.formats))
        dormant = [Skip(rule.path, rule.dormant) for rule in rules if rule.dormant]
        return _merge((rule for rule in rules if not rule.dormant), dormant)

    def rules(self, tree: ProjectTree, formats: Iterable[str]) -> Iterator[Rule]:
        for name in formats:
            heads = {source.head for source in self.formats.formats[name].sources if source.nested}
            holders = {parent(path) for head in heads for path in tree.named(head)}
            for folder in sorted(holders | {""}):
                yield from self._held(tree, folder, name)

    def may_have(
        self,
        tree: ProjectTree,
        settings: BriefSettings,
        test: Callable[[Brief], bool],
        without: RootFiles = (),
    ) -> bool:
        """Return False only if no brief in the tree passes `test`."""
        if not tree.names_everything():
            return True
        rules = (rule for rule in self.rules(tree, settings.formats) if rule.is_sent(without))
        return any(test(brief) for rule in rules for brief in rule.briefs)

    def _current(self, tree: ProjectTree, found: FoundBriefs) -> FoundBriefs:
        """Read the texts afresh, or just after an edit a history could be told the old one."""
        briefs, skipped = [], found.skipped
        for brief in found.briefs:
            now = self.get(tree, brief.path)
            if now and now.version == brief.version:
                briefs.append(brief)
            elif now:
                briefs.append(replace(brief, text=now.text, version=now.version))
            elif self.has_conflict(tree, brief.path):
                skipped += (Skip(brief.path, CONFLICT),)
        return FoundBriefs(tuple(briefs), skipped)

    def _read_folder(self, tree: ProjectTree, folder: str, name: str) -> list[Rule]:
        return list(RuleReader(tree, self._files, self.formats, name).rules_in(folder))

    def _walk_up(
        self, tree: ProjectTree, start: str, settings: BriefSettings
    ) -> tuple[list[Rule], list[Skip]]:
        folders = list(lineage(start, tree.worktree_of(start)))
        rules: list[Rule] = []
        for name in settings.formats:
            nearest_only = self.formats.formats[name].nearest and not settings.inherit
            for folder in folders:
                held = self._held(tree, folder, name)
                rules += held
                # An empty brief ends the search, as its author may intend. A broken one does not.
                if nearest_only and any(rule.readable and not rule.dormant for rule in held):
                    break
        rules.sort(key=lambda rule: len(rule.folder))
        if tree.is_ignored(start):
            return rules, [Skip(f"{start}/", "is ignored, so no brief inside it is read")]
        return rules, []


@functools.lru_cache(maxsize=256)
def _gist(text: str) -> str:
    """A CLAUDE.md, which loses its comments, has the same gist as the AGENTS.md that it copies."""
    return without_comments(text).strip()


def _merge(rules: Iterable[Rule], notices: Iterable[Skip] = ()) -> FoundBriefs:
    """Keep one copy of each file, and of each text within a folder."""
    briefs: dict[str, Brief] = {}
    texts: dict[tuple[str, str], str] = {}
    skipped = dict.fromkeys(notices)
    for rule in rules:
        skipped |= dict.fromkeys(fault.skip for fault in rule.faults)
        for brief in rule.briefs:
            original = texts.setdefault((brief.folder, _gist(brief.text)), brief.path)
            if original == brief.path:
                briefs.setdefault(brief.path, brief)
            else:
                skipped[Skip(brief.path, f"has the same text as {original}")] = None
    return FoundBriefs(tuple(briefs.values()), tuple(skipped))
