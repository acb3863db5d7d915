"""Which rule files are not sent and why, what is wrong with them, and what they cover.

Why one is sent is its `Brief.why`. What depends on a conversation is in that request's trace.
"""

from collections import Counter
from collections.abc import Iterable, Iterator

from msgspec import Struct
from msgspec.structs import replace

from briefgate.config.documents import meant_as
from briefgate.config.formats import Formats
from briefgate.config.loader import REPOSITORY_FILE
from briefgate.config.settings import BriefSettings, Settings
from briefgate.core.globs import matcher
from briefgate.features.briefs.brief import FIXTURE, Brief, Problem, Severity
from briefgate.features.briefs.mentions import Mentions
from briefgate.features.briefs.rules import Rule, matcher_of
from briefgate.features.briefs.search import Briefs
from briefgate.workspace.projects import ProjectTree
from briefgate.workspace.projects.tree import join, lineage, parent

_FURTHER_UP = "is further up than the nearest brief; `briefs.inherit: true` would add it"


def audit(briefs: Briefs, tree: ProjectTree, settings: BriefSettings) -> list[Problem]:
    problems = set(warnings(briefs, tree, settings))
    formats = [briefs.formats.formats[name] for name in settings.formats]
    distinctive = [source.path for each in formats if each.nearest for source in each.sources]
    for folder, names in tree.folders():
        for each in _miscased(folder, names, briefs.formats, settings):
            if matcher(briefs.formats.fixtures)(each.path):
                continue
            # docs/agents.md may well be a page about agents.
            is_sure = not folder or meant_as(each.path.rpartition("/")[2], distinctive)
            severity: Severity = "error" if is_sure else "warning"
            problems.add(Problem(each.path, each.kind, each.message, severity))
    mentions = Mentions(tree)
    for rule in briefs.rules(tree, settings.formats):
        if rule.dormant:
            # Nobody is sent it, so the only fault that matters is a slip that made it dormant.
            problems.update(fault for fault in rule.faults if fault.kind == "front-matter")
            continue
        problems.update(rule.faults)
        for brief in rule.briefs:
            problems.update(_oversized(brief, settings), mentions.missing(brief))
    return sorted(problems, key=lambda each: (each.path, each.line, each.message))


def formats_found(briefs: Briefs, tree: ProjectTree) -> dict[str, list[str]]:
    """List each format's files, whether or not it is turned on."""
    found: dict[str, list[str]] = {}
    for name in briefs.formats.formats:
        for rule in briefs.rules(tree, [name]):
            if rule.dormant != FIXTURE:
                found.setdefault(name, []).append(rule.path)
    return found


def brief_name(briefs: Briefs, tree: ProjectTree, settings: BriefSettings) -> str:
    """Return the name that most briefs have. A link or a mere import does not count."""
    sources = [x for name in settings.formats for x in briefs.formats.formats[name].sources]
    # AGENTS.override.md and CLAUDE.local.md are one person's own.
    names = [x.path for x in sources if x.nested and "/" not in x.path and x.path.count(".") == 1]
    counts = Counter(brief.path.rpartition("/")[2] for brief in briefs.all(tree, settings).briefs)
    return max(names, key=lambda name: counts[name], default="_CONTEXT.md")


def reasons(briefs: Briefs, tree: ProjectTree, path: str, settings: BriefSettings) -> list[Problem]:
    """List the rule files at or above `path` that are not sent for it, or have a fault."""
    folder, found = tree.nearest_folder(path), briefs.for_path(tree, path, settings)
    rules = briefs.above(tree, folder, settings)
    kinds = {fault.skip: fault.kind for rule in rules for fault in rule.faults}
    listed = []
    for skip in found.skipped:
        kind = kinds.get(skip, "ignored" if skip.what.endswith("/") else "duplicate")
        listed.append(Problem(skip.what, kind, skip.why))
    for brief in found.briefs:
        listed += _oversized(brief, settings)
    # A file that two formats reach is accounted for once.
    known = {brief.path for brief in found.briefs} | {reason.path for reason in listed}
    unsent = list(_not_applying(rules, known))
    for brief in briefs.for_path(tree, path, replace(settings, inherit=True)).briefs:
        unsent.append(Problem(brief.path, "further-up", _FURTHER_UP))
    for name in briefs.formats.formats:
        if name not in settings.formats:
            why = (
                f"is in the format `{name}`, which is off; add `{name}` to `briefs.formats` "
                f"in {REPOSITORY_FILE}, or run `briefgate init`"
            )
            for brief in briefs.for_path(tree, path, replace(settings, formats=(name,))).briefs:
                unsent.append(Problem(brief.path, "format-off", why))
    for reason in unsent:
        if reason.path not in known:
            known.add(reason.path)
            listed.append(reason)
    for each in lineage(folder):
        listed += _miscased(each, tree.children(each), briefs.formats, settings)
    return listed


def _oversized(brief: Brief, settings: BriefSettings) -> Iterator[Problem]:
    if brief.size > settings.budget_kb * 1024:
        why = (
            f"is {brief.size / 1024:.1f} KB, so the model is only told where it is; "
            f"split it, or raise `briefs.budget_kb` from {settings.budget_kb}"
        )
        yield Problem(brief.path, "oversized", why)


def _miscased(
    folder: str, names: Iterable[str], formats: Formats, settings: BriefSettings
) -> Iterator[Problem]:
    wanted = [source.path for name in settings.formats for source in formats.formats[name].sources]
    for name in names:
        right = meant_as(name, wanted)
        if right:
            why = f"is not read under that name; rename it to {right}"
            yield Problem(join(folder, name), "miscased", why)


def warnings(briefs: Briefs, tree: ProjectTree, settings: BriefSettings) -> list[Problem]:
    """Find what shows only in a whole tree. It may be slow, so keep it off the request path."""
    rules = [rule for rule in briefs.rules(tree, settings.formats) if not rule.dormant]
    found = []
    everywhere = {x.path: x for rule in rules for x in rule.briefs if x.everywhere}.values()
    distinct = {brief.version: brief for brief in everywhere}.values()
    sizes = {x.path: x.size for x in distinct if x.size <= settings.budget_kb * 1024}
    if sum(sizes.values()) > settings.budget_kb * 1024:
        why = (
            f"is the largest of {len(sizes)} rules that apply everywhere. Together they are "
            f"{sum(sizes.values()) / 1024:.0f} KB, over the {settings.budget_kb} KB of "
            "`briefs.budget_kb`, so some reach the model late; give them globs, or shorten them"
        )
        found.append(Problem(max(sizes, key=lambda x: sizes[x]), "over-budget", why, "warning"))
    paths = [join(folder, name) for folder, names in tree.folders() for name in names]
    for rule in [each for each in rules if each.globs]:
        prefix = f"{rule.folder}/".lstrip("/")
        inside = [path for path in paths if path.startswith(prefix)]
        for glob in rule.globs:
            if glob.startswith("!"):
                continue
            matches = matcher_of(rule.source, (glob,))
            if not any(matches(path.removeprefix(prefix)) or matches(path) for path in inside):
                why = f"has the glob {glob} in `{rule.source.globs}`, which matches no file"
                found.append(Problem(rule.path, "no-match", why, "warning"))
    return found


def _not_applying(rules: list[Rule], sent: set[str]) -> Iterator[Problem]:
    for rule in rules:
        if any(brief.path in sent for brief in rule.briefs) and not rule.dormant:
            continue
        slips = [fault for fault in rule.faults if fault.kind == "front-matter"]
        if slips:
            yield slips[0]
        elif rule.dormant == FIXTURE:
            yield Problem(rule.path, "fixture", FIXTURE)
        elif rule.dormant:
            yield Problem(rule.path, "dormant", rule.dormant)
        elif rule.globs:
            why = f"applies only to {', '.join(rule.globs)} (`{rule.source.globs}`)"
            yield Problem(rule.path, "no-match", why)


class FolderCoverage(Struct, frozen=True):
    """The counts are of the files directly in the folder."""

    path: str
    files: int
    covered: int
    briefs: list[str]


class Coverage(Struct, frozen=True):
    files: int
    covered: int
    folders: list[FolderCoverage]


def is_ours(folder: str, notes_dir: str) -> bool:
    """Whether a folder holds briefgate's own settings or notes, for which nobody writes a brief."""
    return f"{folder}/".startswith((f"{parent(REPOSITORY_FILE)}/", f"{notes_dir}/"))


def wants_brief(
    briefs: Briefs, tree: ProjectTree, folder: str, settings: Settings, of_its_own: bool = False
) -> bool:
    """Whether a folder lacks a brief. The root's is too general to count below the root."""
    if "/." in f"/{folder}" or is_ours(folder, settings.notes.folder) or not tree.children(folder):
        return False
    found = briefs.for_path(tree, folder, settings.briefs).briefs
    if of_its_own:
        return not any(brief.folder == folder for brief in found)
    return not any(brief.folder or not folder for brief in found)


def coverage(briefs: Briefs, tree: ProjectTree, settings: Settings) -> Coverage:
    folders, listed = [], tree.folders()
    # Most folders hold no rule file, and so have the rules of the nearest that may.
    heads = {source.head for source in briefs.formats.sources()}
    holders = {folder for folder, names in listed if not folder or heads.intersection(names)}
    holders.update(parent(folder) for folder, _ in listed if folder.rpartition("/")[2] in heads)
    for folder, names in listed:
        if is_ours(folder, settings.notes.folder):
            continue
        paths = [join(folder, name) for name in names if name != ".git"]
        covered: set[str] = set()
        governing: dict[str, None] = {}
        nearest = next(each for each in lineage(folder) if each in holders)
        for rule in briefs.above(tree, nearest, settings.briefs):
            matched = list(filter(rule.covers, paths))
            if rule.briefs and not rule.dormant and (matched or not rule.globs):
                covered.update(matched)
                governing |= dict.fromkeys(brief.path for brief in rule.briefs)
        folders.append(FolderCoverage(folder, len(paths), len(covered), list(governing)))
    return Coverage(sum(f.files for f in folders), sum(f.covered for f in folders), folders)
