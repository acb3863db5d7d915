"""Files that a brief names and the tree does not have.

Most such words are examples, packages or branches. So a path is called rot only on evidence:

- it is the target of a Markdown link;
- git once had it at that very place; or
- git once had a path that ends so, and the brief already named it then.

Without evidence, a word that looks much like a path of this tree is only a doubt.
"""

import posixpath
import re
from collections.abc import Iterator
from contextlib import suppress
from functools import cached_property
from typing import Literal
from urllib.parse import unquote

from briefgate.core.markdown import spans
from briefgate.core.text import decode
from briefgate.features.briefs.brief import Brief, Problem, Severity
from briefgate.workspace.projects import ProjectTree
from briefgate.workspace.projects.git import GitLate
from briefgate.workspace.projects.history import GitHistory, mainline_of
from briefgate.workspace.projects.tree import GitIgnores, lineage, normal, parent

MEANT = "<!-- briefgate: meant -->"

_Setting = Literal["link", "code", "command", "prose"]
"""`command` is a code span of several words."""

_MEANT = re.compile(r"<!--\s*briefgate:\s*meant\b", re.IGNORECASE)
# Web frameworks have names such as `(app)`, `[id]`, `@modal` and `+page.ts`.
_ROUTE = r"(?:\([\w.-]+\)|\[\[?[\w.-]+\]\]?|[@+]\w+)"
# A whole word that could be a path: no part of a URL, a glob, a placeholder or a call.
_WORD = re.compile(
    rf"(?<![^\s(\"'=,])(?:[\w.]|(?=[(\[]){_ROUTE}/)(?:[\w./-]|(?<=/){_ROUTE})*+"
    r"(?=$|[\s)\"',;#!?]|:(?!/))"
)
_EXTENSION = re.compile(r"[^/]\.([a-z][a-z0-9]{0,7})$")
_IMPORT = re.compile(r"(?<!/)@(?:\\ |\S)+")
_SUBMODULE = re.compile(r"(?m)^\s*path\s*=\s*(.*?)\s*$")


class Mentions:
    def __init__(self, tree: ProjectTree) -> None:
        self._tree = tree
        self._ignores = GitIgnores(tree.read_optional)

    def missing(self, brief: Brief) -> list[Problem]:
        found: dict[str, Problem] = {}
        for written, setting in dict.fromkeys(self._candidates(brief)):
            if written in found and found[written].severity == "error":
                continue
            if self._exists(written, brief, anywhere=setting != "link"):
                continue
            try:
                fate, severity = self._judge(written, setting, brief)
            except GitLate:  # A partial clone may be unable to fetch the files that it lacks.
                self._history, self._has_whole_history = None, False
                fate, severity = self._judge(written, setting, brief)
            if fate:
                message, line = f"names {written}, which {fate}", self._line(brief, written)
                found[written] = Problem(brief.path, "gone", message, severity, line)
        return list(found.values())

    def _candidates(self, brief: Brief) -> Iterator[tuple[str, _Setting]]:
        for style, span in spans("\n".join(_unmarked_lines(brief.text))):
            if style == "label":
                continue
            if style == "link":
                target = unquote(re.split(r"[#?]", span)[0])
                if target and ":" not in target and not target.startswith("/"):
                    yield normal(target), style
            elif style == "prose":
                words = (word.rstrip(".") for word in _WORD.findall(_IMPORT.sub("", span)))
                yield from ((word, style) for word in words if _may_be_path(word, style))
            elif " " not in span:
                yield from ((x, style) for x in _WORD.findall(span) if _may_be_path(x, style))
            elif not self._exists(span, brief, anywhere=True):
                yield from ((x, "command") for x in _WORD.findall(span) if _may_be_path(x, style))

    def _judge(self, written: str, setting: _Setting, brief: Brief) -> tuple[str, Severity]:
        """Say what became of a missing path. Rot is an error. A mere word gets ""."""
        removed = self._removed_path(written, brief)
        if removed and self._history:
            new_name, commit = self._history.fate(removed), self._removals[removed]
            when = f"in {commit[:10]}" if commit else "since the last commit"
            if not new_name:
                return f"was deleted {when}", "error"
            if self._tree.kind(new_name) == "dir":
                new_name += "/"
            return f"was renamed {when}; it is now {new_name}", "error"
        if setting == "link":
            return "is not in the project", "error"
        if not self._looks_like_ours(written, setting, brief):
            return "", "warning"
        doubt = "is not in the project"
        if not self._has_whole_history:
            doubt += ", and git has too little history to say more"
        return f"{doubt}; if that is meant, end the line with {MEANT}", "warning"

    def _removed_path(self, written: str, brief: Brief) -> str:
        if not self._history:
            return ""
        # A bare name is surely a neighbour's only beside the brief: any root once had a setup.py.
        for base in _bases(brief):
            if _below(base, written) in self._removals:
                return _below(base, written)
            if "/" not in written:
                break
        tail = f"/{written.strip('/')}"
        for path in [each for each in self._removals if each.endswith(tail)][:5]:
            commit = self._removals[path]
            before = f"{commit}^" if commit else self._history.tip
            if _naming(written).search(self._history.text_at(before, brief.path)):
                return path
        return ""

    @cached_property
    def _history(self) -> GitHistory | None:
        return mainline_of(self._tree)

    @cached_property
    def _removals(self) -> dict[str, str]:
        return self._history.removals() if self._history else {}

    @cached_property
    def _has_whole_history(self) -> bool:
        """Git's silence about a path means something only if the clone is not shallow."""
        question = ("rev-parse", "--is-shallow-repository")
        return bool(self._history and "false" in self._history.repository.run(*question))

    def _looks_like_ours(self, written: str, setting: _Setting, brief: Brief) -> bool:
        if re.search(r"[\[@]", written):
            return False  # It may be a placeholder or a package.
        suffix = _extension(written)
        if "/" not in written:
            # Any folder with a brief has Markdown in it, so that proves nothing.
            return suffix != "md" and (brief.folder, suffix) in self._extensions
        # A folder in a command is mostly a placeholder, as in `pytest tests/module/`.
        if not suffix and not (setting == "code" and written.endswith("/")):
            return False
        folder = parent(written.rstrip("/"))
        if folder and any(self._tree.kind(_below(base, folder)) for base in _bases(brief)):
            return True
        if self._has_whole_history or "." in written.partition("/")[0]:  # example.com/a.py
            return False
        return not suffix or ("", suffix) in self._extensions

    def _exists(self, written: str, brief: Brief, *, anywhere: bool) -> bool:
        """What git ignores counts as present, as does a submodule: a fresh checkout lacks them."""
        tree = self._tree
        paths = [_below(base, written) for base in _bases(brief)]
        if paths[0].partition("/")[0] == "..":
            return True  # It lies outside the project, where we do not look.
        for path in paths:
            folder = tree.nearest_folder(path)
            if tree.kind(path) or tree.is_ignored(folder):
                return True
            if folder in self._submodules and not tree.children(folder):
                return True
            if any(self._ignores.match(each) for each in lineage(path) if each):
                return True
        tail = written.strip("/")
        name = posixpath.basename(tail)
        return anywhere and any(f"/{path}".endswith(f"/{tail}") for path in tree.named(name))

    @cached_property
    def _extensions(self) -> set[tuple[str, str]]:
        """Each folder with each extension below it. Those in use tell `api.py` from `os.path`."""
        own = {(folder, _extension(x)) for folder, names in self._tree.folders() for x in names}
        return {(above, extension) for folder, extension in own for above in lineage(folder)}

    @cached_property
    def _submodules(self) -> list[str]:
        listed = self._tree.read_optional(".gitmodules") or b""
        return _SUBMODULE.findall(listed.decode(errors="replace"))

    def _line(self, brief: Brief, written: str) -> int:
        """Count lines in the file, where front matter may come before the brief's text."""
        naming = _naming(written)
        with suppress(ValueError):
            text = decode(self._tree.read_optional(brief.path) or b"")
            for number, line in enumerate(_unmarked_lines(text), 1):
                if naming.search(line) or naming.search(unquote(line)):
                    return number
        return 0


def _may_be_path(word: str, style: str) -> bool:
    if "..." in word.replace("[...", "") or "path/to/" in word:
        return False
    if style == "prose" and _extension(word) == "js" and word[0].isupper():
        return False  # It is a name such as Node.js.
    if "/" not in word:
        return bool(_extension(word)) and not word.startswith(".")
    return style == "code" or bool(_extension(word)) or word.endswith("/")


def _unmarked_lines(text: str) -> list[str]:
    return ["" if _MEANT.search(line) else line for line in normal(text).split("\n")]


def _naming(written: str) -> re.Pattern[str]:
    return re.compile(rf"(?<![\w./-]){re.escape(written)}(?![\w/-])")


def _extension(name: str) -> str:
    found = _EXTENSION.search(name)
    return found[1] if found else ""


def _bases(brief: Brief) -> list[str]:
    """List the folders from which a brief's paths may be written."""
    return list(dict.fromkeys([parent(brief.path), brief.folder, ""]))


def _below(base: str, written: str) -> str:
    path = posixpath.normpath(posixpath.join(base, written))
    return "" if path == "." else path
