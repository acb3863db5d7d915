"""The rule files that one folder holds, read by their formats' own meanings."""

import json
import posixpath
import re
from collections.abc import Callable, Iterator
from contextlib import suppress

from msgspec import Struct

from briefgate.config.formats import Formats, Source
from briefgate.core.globs import BadGlob, git_matcher, matcher
from briefgate.core.text import decode
from briefgate.features.briefs.brief import (
    CONFLICT,
    FIXTURE,
    Brief,
    BriefFile,
    BriefFiles,
    Problem,
    imports_with_spaces,
)
from briefgate.workspace.projects import ProjectTree, Unreadable
from briefgate.workspace.projects.tree import join, normal, parent

RootFiles = tuple[Source, ...]

_LEADS_OUT = "is a link that leads nowhere inside the project, so it is not read"
_EVERY_FILE = ("**", "**/*")
_OPENING = 2000
"""A key within this many characters of the start was surely meant as front matter."""


def matcher_of(source: Source, globs: tuple[str, ...]) -> Callable[[str], bool]:
    if source.like_gitignore:
        return git_matcher(globs)
    return matcher(globs, match_names=source.match_names)


def slip_in(file: BriefFile, source: Source, dormant: str) -> str:
    """Say what is wrong with front matter that was meant to give a scope and does not."""
    if not source.globs:
        return ""
    if file.fields:
        for other in ("globs", "paths", "applyTo"):
            if dormant and file.field(other) and not file.field(source.globs):
                return f"has `{other}` in its front matter, where `{source.globs}` is read"
        return ""
    keys = "|".join(re.escape(key) for key in (source.globs, source.always) if key)
    found = re.search(rf"(?im)^[ \t]*({keys})[ \t]*:", file.text[:_OPENING].partition("```")[0])
    if not found:
        return ""
    if file.text.startswith("---") and "\n---" not in file.text:
        return f"has no closing `---` after its front matter, so `{found[1]}` is not read"
    return (
        f"has `{found[1]}` outside any front matter; start the file with `---`, then the keys "
        "without indentation, then `---`"
    )


def _as_meant(written: str) -> list[str]:
    """Split one value into globs. It may have semicolons or Windows' backslashes."""
    globs = []
    for glob in normal(written).split(";"):
        glob = glob.strip(" \"'")
        if "/" not in glob:  # Beside slashes, a backslash escapes, as in `app/\[id\]/*`.
            glob = re.sub(r"\\+(?![\[\]\\])", "/", glob)
        if glob:
            globs.append(glob)
    return globs


class Rule(Struct):
    """One file, with what it imports."""

    path: str
    folder: str
    source: Source
    why: str = ""
    """Where it applies, in words."""
    dormant: str = ""
    """Why its own tool would never load it unasked."""
    globs: tuple[str, ...] = ()
    matches: Callable[[str], bool] | None = None
    """It is None if the rule governs its whole folder."""
    briefs: list[Brief] = []
    faults: list[Problem] = []
    readable: bool = True
    is_root_file: bool = False
    """It is the file in which its tool is told about the whole project."""

    def read_scope(self, file: BriefFile) -> None:
        """Raises BadGlob for globs that cannot be used."""
        source = self.source
        where = f"{self.folder}/" if self.folder else "the whole project"
        for key, values in source.unless.items():
            if set(values) & set(file.field(key) or ()):
                self.dormant = f"is turned off by `{key}`"
                return
        written = file.field(source.globs)
        globs = tuple(glob for each in written or () for glob in _as_meant(each))
        if "".join(file.field(source.always) or ()).lower() in ("true", "yes", "on", "1"):
            self.why = f"`{source.always}` covers {where}"
        elif source.like_gitignore and set(globs) <= {"**"}:
            self.why = f"covers {where}"
        elif globs:
            self.globs, self.matches = globs, matcher_of(source, globs)
            self.why = f"`{source.globs}` matches {', '.join(globs)}"
        elif written == [] or source.unscoped == "skip":
            self.dormant = f"has no `{source.globs}`, so it applies to no path"
        else:
            self.why = f"covers {where}"

    def is_sent(self, without: RootFiles) -> bool:
        return not self.dormant and not (self.is_root_file and self.source in without)

    def covers(self, path: str) -> bool:
        """Test a path in the rule's folder. People write globs from there, or from the root."""
        if self.dormant or not self.matches:
            return not self.dormant
        return self.matches(path[len(self.folder) :].lstrip("/")) or self.matches(path)

    def report(self, kind: str, path: str, why: str) -> None:
        self.faults.append(Problem(path, kind, why))

    def turn_off(self, why: str) -> None:
        self.dormant, self.globs, self.faults = why, (), []

    def refuse(self, kind: str, why: str) -> "Rule":
        self.readable = False
        self.report(kind, self.path, why)
        return self


class RuleReader:
    def __init__(self, tree: ProjectTree, files: BriefFiles, formats: Formats, name: str) -> None:
        self._tree, self._files, self._format = tree, files, formats.formats[name]
        self._fixtures = formats.fixtures

    def rules_in(self, folder: str) -> Iterator[Rule]:
        held = self._tree.children(folder)
        top = self._tree.worktree_of(folder)
        for source in self._format.sources:
            if source.head not in held or not (source.nested or folder == top):
                continue
            for rule in self._of_source(folder, source):
                has_text = rule.briefs or any(fault.kind == "conflict" for fault in rule.faults)
                rule.is_root_file = source.main and folder == top
                self._apply_excludes(rule, top)
                if folder != top and matcher(self._fixtures)(rule.path):
                    rule.turn_off(FIXTURE)
                yield rule
                if self._format.one_per_folder and has_text:
                    return

    def _apply_excludes(self, rule: Rule, top: str) -> None:
        """Turn a rule off if its own tool's settings do, as `claudeMdExcludes` can."""
        full_path = f"{self._tree.location}/{rule.path}".lstrip("/")
        for file, key in self._format.excluded_by.items():
            for glob in _listed_in(self._tree.read_optional(join(top, file)), key):
                with suppress(BadGlob):
                    if matcher((glob,))(full_path):
                        rule.turn_off(f"is turned off by `{key}` in {file}")

    def _of_source(self, folder: str, source: Source) -> Iterator[Rule]:
        start, pattern = source.split()
        top = join(folder, start)
        if not pattern:
            yield from self._read(Rule(top, folder, source))
            return
        excluded = tuple(f"!{name}" for name in source.exclude)
        wanted, markdown = matcher((pattern, *excluded)), matcher(("**/*.{md,mdc}", *excluded))
        for path in self._files_below(top):
            rule, name = Rule(path, folder, source), path[len(top) + 1 :]
            if name and wanted(name):
                yield from self._read(rule)
            elif self._tree.kind(path) is None and name not in source.exclude:
                yield rule.refuse("unreadable", _LEADS_OUT)
            elif markdown(name):
                file = self._files.get_optional(self._tree, path)
                if file and (file.field(source.globs) or file.field(source.always)):
                    yield rule.refuse("miscased", f"is not read: its name must match {source.path}")

    def _files_below(self, top: str) -> Iterator[str]:
        """Links to folders are followed, each once. One that leads out counts as a file."""
        tree = self._tree
        if posixpath.basename(top) in tree.children(parent(top)) and tree.kind(top) is None:
            yield top
        waiting, visited = [top], set()
        while waiting:
            for folder, names in tree.walk(waiting.pop(0)):
                if tree.resolve(folder) in visited:
                    continue
                visited.add(tree.resolve(folder))
                for name in names:
                    path = join(folder, name)
                    if tree.kind(path) != "dir":
                        yield path
                    elif not f"{top}/".startswith(f"{tree.resolve(path)}/".lstrip("/")):
                        waiting.append(path)

    def _read(self, rule: Rule) -> Iterator[Rule]:
        """Fill the rule in and yield it, if its file exists."""
        try:
            file = self._files.get(self._tree, rule.path)
            if not file:
                is_folder = self._tree.kind(rule.path) == "dir"
                inside = f"{rule.source.path}/"
                if is_folder and not any(x.path.startswith(inside) for x in self._format.sources):
                    raise Unreadable("is a folder, not a file")
                return
            rule.read_scope(file)
        except (Unreadable, BadGlob) as error:
            yield rule.refuse("unreadable", str(error))
            return
        if not file.text:
            rule.report("empty", rule.path, "is empty")
        slip = slip_in(file, rule.source, rule.dormant)
        if slip and not file.has_conflict:
            rule.report("front-matter", rule.path, slip)
        depth = self._format.import_depth if rule.source.imports else 0
        self._gather(rule, file, rule.why, depth, set())
        yield rule

    def _gather(self, rule: Rule, file: BriefFile, why: str, depth: int, seen: set[str]) -> None:
        """Add `file` and its imports, each as a brief of its own, so that none is sent twice."""
        seen.add(file.path)
        if file.has_conflict:
            rule.report("conflict", file.path, CONFLICT)
            return
        position, found = len(rule.briefs), 0
        format_has_imports = depth > 0 or len(seen) > 1
        if format_has_imports:
            for imported in self._imports(rule, file):
                found += 1
                if imported.path in seen:
                    continue
                if depth:
                    self._gather(rule, imported, f"{file.path} imports it", depth - 1, seen)
                else:
                    fault = f"imports {imported.path}, which is nested too deeply"
                    rule.report("import", file.path, fault)
        text = file.without_comments if self._format.drops_comments else file.text
        says_nothing_itself = file.only_imports and 0 < found == len(file.imports)
        if text and not says_nothing_itself:
            excludes = any(glob.startswith("!") for glob in rule.globs)
            is_all = not rule.globs or (not excludes and any(x in _EVERY_FILE for x in rule.globs))
            everywhere = is_all and not (rule.folder or self._format.nearest)
            brief = Brief(file.path, rule.folder, text, file.version, why, rule.path, everywhere)
            rule.briefs.insert(position, brief)

    def _imports(self, rule: Rule, file: BriefFile) -> Iterator[BriefFile]:
        for written in file.imports:
            path = _beside(file, written)
            is_outside = written.startswith(("/", "~/")) or path.partition("/")[0] == ".."
            try:
                imported, absence = None, "is outside the project"
                if not is_outside:
                    imported, absence = self._files.get(self._tree, path), "does not exist"
                # `@alice`, `@scope/package` and `@/components` are only words.
                if not imported and written.endswith(".md"):
                    raise Unreadable(absence)
            except Unreadable as error:
                rule.report("import", file.path, f"imports {written}, which {error}")
                continue
            if imported:
                yield imported
        for written in imports_with_spaces(file.without_comments):
            if self._tree.kind(_beside(file, written)) == "file":
                escaped = written.replace(" ", "\\ ")
                fault = f"imports {written}, but a space ends an import; write @{escaped}"
                rule.report("import", file.path, fault)


def _listed_in(settings: bytes | None, key: str) -> list[str]:
    """Read a list from a tool's JSON settings. The tool itself ignores a broken file too."""
    with suppress(ValueError, RecursionError):
        parsed = json.loads(decode(settings or b"{}"))
        if isinstance(parsed, dict) and isinstance(parsed.get(key), list):
            return [each for each in parsed[key] if isinstance(each, str)]
    return []


def _beside(file: BriefFile, written: str) -> str:
    return normal(posixpath.normpath(posixpath.join(parent(file.path), written)))
