"""The rule files that one folder holds, read by their formats' own meanings."""

import posixpath
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field

from briefgate.briefs.brief import Brief
from briefgate.briefs.documents import Document, Documents
from briefgate.briefs.globs import matcher
from briefgate.config.formats import Format, Source
from briefgate.core.text import GUESSED
from briefgate.core.trace import Skip
from briefgate.projects import ProjectTree, Unreadable
from briefgate.projects.tree import join, normal, parent


@dataclass(slots=True)
class Rule:
    """One file, with what it imports."""

    path: str
    folder: str
    briefs: list[Brief] = field(default_factory=list)
    faults: list[tuple[str, Skip]] = field(default_factory=list)
    """Each with its kind, as `check` reports it."""
    readable: bool = True
    dormant: str = ""
    """Why its own tool would never load it unasked."""
    globs: Callable[[str], bool] | None = None
    """None if it governs its whole folder."""

    def covers(self, path: str) -> bool:
        """For a path in its folder. People write globs from that folder, or from the root."""
        if self.dormant or not self.globs:
            return not self.dormant
        return self.globs(path[len(self.folder) :].lstrip("/")) or self.globs(path)


def rules_in(
    tree: ProjectTree, documents: Documents, folder: str, format_: Format
) -> Iterator[Rule]:
    held, is_root = tree.children(folder), folder == tree.worktree_of(folder)
    for source in format_.sources:
        if source.head not in held or not (source.nested or is_root):
            continue
        for path in _files(tree, folder, source):
            rule = Rule(path, folder)
            try:
                if not (document := documents.get(tree, path)):
                    if tree.kind(path) == "dir" and not format_.looks_inside(source.path):
                        raise Unreadable("is a folder, not a file")
                    continue
                why = _scope(rule, document, source)
            except Unreadable as error:
                rule.readable, rule.faults = False, [("unreadable", Skip(path, str(error)))]
            else:
                if not document.text:
                    rule.faults.append(("empty", Skip(path, "is empty")))
                _gather(rule, tree, documents, document, why, format_.import_depth, set())
            yield rule
            if format_.one_per_folder and rule.briefs:
                return


def _files(tree: ProjectTree, folder: str, source: Source) -> Iterator[str]:
    start, pattern = source.split()
    top = join(folder, start)
    if not pattern:
        yield top
        return
    wanted = matcher((pattern, *(f"!{name}" for name in source.exclude)))
    for below, names in tree.walk(top):
        paths = (join(below, name) for name in names)
        yield from (path for path in paths if wanted(path[len(top) + 1 :]))


def _scope(rule: Rule, document: Document, source: Source) -> str:
    """Set where `rule` applies, and say so in words."""
    fields, where = document.fields, f"{rule.folder}/" if rule.folder else "the whole project"
    globs = fields.get(source.globs)
    for key, values in source.unless.items():
        if set(values) & set(fields.get(key, ())):
            rule.dormant = f"is turned off by `{key}`"
    if [value.lower() for value in fields.get(source.always, ())] == ["true"]:
        return f"`{source.always}` covers {where}"
    if globs:
        rule.globs = matcher(tuple(map(normal, globs)), match_names=source.match_names)
        return f"`{source.globs}` matches {', '.join(globs)}"
    if globs == [] or source.unscoped == "skip":
        rule.dormant = f"has no `{source.globs}`, so it applies to no path"
    return f"covers {where}"


def _gather(
    rule: Rule,
    tree: ProjectTree,
    documents: Documents,
    document: Document,
    why: str,
    depth: int,
    seen: set[str],
) -> None:
    """Add `document` and its imports, each as a brief of its own: so none is ever sent twice."""
    seen.add(document.path)
    if document.guessed:
        rule.faults.append(("encoding", Skip(document.path, GUESSED)))
    position, found = len(rule.briefs), 0
    for written in document.imports if depth or len(seen) > 1 else ():
        path = normal(posixpath.normpath(posixpath.join(parent(document.path), written)))
        try:
            if written.startswith(("/", "~/")) or path.partition("/")[0] == "..":
                raise Unreadable("is outside the project")
            imported = documents.get(tree, path)
            # `@alice` and `@scope/package` are only words.
            if not imported and written.endswith(".md"):
                raise Unreadable("does not exist")
            if imported and imported.path not in seen and not depth:
                raise Unreadable("is nested too deeply")
        except Unreadable as error:
            rule.faults.append(("import", Skip(document.path, f"imports {written}, which {error}")))
            continue
        found += bool(imported)
        if imported and imported.path not in seen:
            _gather(rule, tree, documents, imported, f"{document.path} imports it", depth - 1, seen)
    if document.text and not (document.only_imports and found == len(document.imports) > 0):
        brief = Brief(document.path, rule.folder, document.text, document.version, why)
        rule.briefs.insert(position, brief)
