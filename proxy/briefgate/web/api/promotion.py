"""Choose the briefs that take a note, so that every agent that had the note gets one of them."""

import posixpath

from briefgate.core.errors import Forbidden, InvalidInput
from briefgate.features.briefs.rules import Rule
from briefgate.features.notes.anchors.codebase import Codebase
from briefgate.features.notes.curation import Curation
from briefgate.features.notes.editing.promotion import BRIEF, Promotion
from briefgate.features.notes.format.note import CHANGES, safe
from briefgate.features.notes.format.text import as_markdown
from briefgate.web.api.handling import Call
from briefgate.workspace.projects.tree import join, lineage

_MARKUP_BYTES = 40


def plan(call: Call, found: Curation, folder: str | None) -> Promotion:
    """`folder` is the person's choice of a brief."""
    stored, workspace, redactor = found.stored, call.workspace, call.services.redactor
    note = stored.scoped
    if note.ended or note.kind in CHANGES:
        raise InvalidInput(f"{note.id} does not hold: it is {note.ended or note.kind}.")
    if found.book.is_personal:
        raise InvalidInput(f"{note.id} is personal, and a brief is for everyone.")
    standing = found.book.standing(note, Codebase(workspace))
    if standing.only_on:
        raise InvalidInput(f"{note.id} holds only on {standing.only_on}. Merge that branch first.")
    if standing.stale and folder is None:
        raise InvalidInput(f"{note.id} is stale: {standing.stale}. Choose a brief with --folder.")
    reach = list(standing.files) or [""]
    if folder is None:
        briefs = [_covering_brief(call, path) for path in reach]
    else:
        chosen = workspace.frame.inside(folder, workspace.frame.top)
        if chosen is None:
            raise Forbidden(f"{folder!r:.100} is outside the project, so nothing was written.")
        if workspace.tree.kind(chosen) != "dir":
            raise InvalidInput(f"The project has no folder {chosen!r}. Choose one with --folder.")
        briefs = [_covering_brief(call, chosen, exactly=True)]
        if standing.stale or not standing.files:
            reach = [chosen]  # The person says what the note is about.
    governed = {posixpath.dirname(brief) for brief in briefs}
    promotion = Promotion(
        list(dict.fromkeys(briefs)),
        as_markdown(safe(note.text, redactor)),
        [safe(path, redactor).replace("`", "'") for path in standing.files if path not in governed],
        [redactor.text(line) for line in stored.details],
    )
    if stored.in_force:  # No agent has a note that waits for review.
        _check_reach(call, reach, briefs)
    limit = call.project.settings.briefs.budget_kb
    added = len("`, `".join([promotion.text, *promotion.files, *promotion.details]).encode())
    for path in promotion.briefs:
        size = len(workspace.tree.read_optional(path) or b"")
        if size + added + _MARKUP_BYTES > limit * 1024:
            raise InvalidInput(
                f"{path} would pass `briefs.budget_kb` ({limit}), and no longer be sent. "
                "Shorten it first."
            )
    return promotion


def _check_reach(call: Call, reach: list[str], briefs: list[str]) -> None:
    tree, settings = call.workspace.tree, call.project.settings.briefs
    folders = {rule.folder for rule in call.services.briefs.rules(tree, settings.formats)}
    for path in [*reach, *sorted(x for x in folders if not set(reach).isdisjoint(lineage(x)))]:
        covering = _covering(call, tree.nearest_folder(path))
        if any(rule.path in briefs for rule in covering):
            continue
        # A brief that is yet to be made is hidden only by a nearer one.
        new = [posixpath.dirname(x) for x in briefs if not tree.kind(x)]
        above = [folder for folder in new if folder in lineage(path)]
        if above and (settings.inherit or all(len(x.folder) <= len(above[0]) for x in covering)):
            continue
        raise InvalidInput(
            f"Agents in {path or 'the root'} have this note, and would not get {briefs[0]}. "
            "Keep it as a note, or add it by hand to each brief that it belongs in."
        )


def _covering_brief(call: Call, path: str, *, exactly: bool = False) -> str:
    """A new brief would hide the one above it, so one is made only where none would be lost."""
    folder, settings = call.workspace.tree.nearest_folder(path), call.project.settings.briefs
    nearest = max(_covering(call, folder), key=lambda rule: len(rule.folder), default=None)
    may_add = "context" in settings.formats
    if nearest and (nearest.folder == folder or not (exactly and settings.inherit and may_add)):
        return nearest.path
    if not may_add:
        raise InvalidInput(f"No agent would read {BRIEF}: add `context` to `briefs.formats` first.")
    return join(folder, BRIEF)


def _covering(call: Call, folder: str) -> list[Rule]:
    rules = call.services.briefs.above(call.workspace.tree, folder, call.project.settings.briefs)
    return [rule for rule in rules if not rule.globs and not rule.dormant]
