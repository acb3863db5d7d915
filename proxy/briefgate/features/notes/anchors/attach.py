"""Decide which files a new note is about, and which components some work lies in."""

import posixpath
import re
from collections.abc import Collection, Sequence
from dataclasses import replace
from functools import cached_property, lru_cache
from posixpath import basename

from briefgate.features.notes.anchors.codebase import Codebase
from briefgate.features.notes.format.manifest import Manifest, is_component
from briefgate.features.notes.format.note import Note, NoteKind
from briefgate.features.notes.format.text import identifiers, quoted_words
from briefgate.features.notes.update import MAX_FILES
from briefgate.governor.state import Work
from briefgate.workspace.projects.history import GitHistory
from briefgate.workspace.projects.tree import lineage, normal, parent

_OF_A_TASK = (NoteKind.HANDOFF, NoteKind.SUMMARY)
_MOST_GUESSED = 8
_MOST_SEARCHED = 40
_MOST_NAMES = 12
_PATH = re.compile(r"[\w@.~\\/\[\]+-]*[\w\]/]")
_LOCATION = re.compile(r"(?::\d+(?:[-:]\d+)?|#L\d+.*|::.*|/\*[^/]*(?:/.*)?)\Z")
_DEFINITION = (
    r"(?m)\b(?:def|class|function|func|fn|const|let|var|type|interface|struct|enum|trait)"
    r"(?: +\([^()\n]*\))? +{0}\b|^{0} *[:=]"
)
_TEST = re.compile(
    r"(?:\A|/)(?:tests?|__tests__|specs?|e2e|testdata|fixtures)/"
    r"|(?:\A|/)(?:test_[^/]*|conftest\.py)\Z|[._-](?:test|spec)\.\w+\Z|[a-z]Tests?\.\w+\Z"
)


class Attacher:
    """Ties one update's notes to files. Without a codebase, paths are taken as they are given."""

    def __init__(self, code: Codebase | None, work: Sequence[Work]) -> None:
        self._code = code
        self._visited = list(dict.fromkeys(item.path for item in work if item.path))
        self._written = list(dict.fromkeys(item.path for item in work if item.write and item.path))
        recent = self._visited[-_MOST_SEARCHED:] + self._written[-_MOST_SEARCHED:]
        self._searched = list(dict.fromkeys(recent))

    @cached_property
    def worked_on(self) -> list[str]:
        """These are the files that the conversation wrote, or else read or was asked about."""
        return self._best(self._written) or self._best(self._visited)

    def attach(self, note: Note, inherited: tuple[str, ...] | None = None) -> Note:
        """Return the note with its files, which are None if none was found.

        `note.files` are those that the model gave, and `inherited` those of the note that it
        replaces.
        """
        if note.files == ():
            return note
        files = list(filter(None, map(self._given, note.files or ())))
        if not files:
            files = self._named(note.text)
            if note.kind in _OF_A_TASK:  # A task is also about the files that it changed.
                files += self._best(self._written)
            files += inherited or ()
        if not files and inherited != ():
            files = self.worked_on
        if not files:
            return replace(note, files=None)
        return self._with_evidence(note, tuple(dict.fromkeys(files))[:MAX_FILES])

    def _with_evidence(self, note: Note, files: tuple[str, ...]) -> Note:
        code = self._code
        if not code:
            return replace(note, files=files)
        for words in (identifiers(note.text), quoted_words(note.text)):
            names = [name for path in files for name in code.held_by(path, words[:_MOST_NAMES])]
            if names:
                break
        missing = tuple(path for path in files if not code.has(path))
        note = replace(note, files=files, names=tuple(dict.fromkeys(names)), missing=missing)
        if not code.history:
            return note
        if self._is_uncommitted(code.history, note.branch, files):
            note = replace(note, uncommitted="yes")
        return replace(note, commit=code.history.tip[:10])

    def _is_uncommitted(self, history: GitHistory, branch: str, files: tuple[str, ...]) -> bool:
        """Say whether a branch is changing these files, and its commits do not show that yet."""
        if branch in ("", history.default_branch) or history.has_changed(branch, files):
            return False
        on_disk = history.has_local_changes(branch, files)
        if on_disk is None:
            return any(path in self._written for path in files)
        return on_disk

    def _given(self, written: str) -> str:
        """Return the project path that a model means, or "" if it is outside the project."""
        written = _LOCATION.sub("", normal(written).strip().strip("`"))
        found = self._existing(written)
        if found:
            return found
        path = posixpath.normpath(written.replace("\\", "/"))
        if self._code and re.match(r"/|\.\./|\w:", path):
            return self._code.frame.inside(written) or ""
        if path == "." or path.startswith(("/", "../", "~")):
            return ""
        # A bare word that names nothing would strand the note, where the work can place it.
        if self._visited and not re.search(r"[/.]", path):
            return ""
        return path

    def _existing(self, written: str) -> str:
        """Find the one path that ends in `written`, in the conversation or else in the tree."""
        code, path = self._code, posixpath.normpath(written.replace("\\", "/"))
        if path in self._visited:
            return path
        endings = [each for each in self._visited if each.endswith(f"/{path}")]
        if len(endings) > 1:
            endings = [each for each in endings if each in self._written]
        if len(endings) == 1:
            return endings[0]
        if not code:
            return ""
        for candidate in (code.frame.inside(written), path):
            if candidate and (code.tree.kind(candidate) or candidate in self._visited):
                return candidate
        namesakes = code.tree.named(posixpath.basename(path))
        endings = [each for each in namesakes if each.endswith(f"/{path}")]
        return endings[0] if len(endings) == 1 else ""

    def _named(self, text: str) -> list[str]:
        """Find the files that a text names by path or identifier, or else the folders."""
        paths = []
        for word in dict.fromkeys(_PATH.findall(text)[:200]):
            if re.search(r"[/\\]|\w\.[A-Za-z]", word) and not word.startswith("//"):
                paths.append(self._existing(word) or self._module(word))
        folders = [path for path in paths if path and self._is_folder(path)]
        files = [path for path in paths if path and path not in folders]
        for words in (identifiers(text), quoted_words(text)):
            if files:  # An identifier that a named file holds is that file's.
                held = {x for path in files for x in self._held_by(path, words)}
                files += self._definers([x for x in words if x not in held], self._searched)
            else:
                files = self._holders(words[:_MOST_NAMES])
            if files:
                break
        return files or folders

    def _module(self, dotted: str) -> str:
        """Find the visited file that a dotted name such as `shop.auth.login` stands for."""
        ending = "/" + dotted.replace(".", "/")
        for path in self._visited:
            if "/" not in dotted and posixpath.splitext(f"/{path}")[0].endswith(ending):
                return path
        return ""

    def _holders(self, words: list[str]) -> list[str]:
        """Find where the identifiers are defined, and the changed files that hold most of them."""
        counts = {path: len(self._held_by(path, words)) for path in self._searched}
        most = max(counts.values(), default=0)
        if not most:
            return []
        holders = [path for path, count in counts.items() if count]
        fullest = code_first([path for path in holders if counts[path] == most])
        definers = self._definers(words, holders)
        changed = [path for path in fullest if path in self._written]
        if any(counts[path] == most for path in definers):
            return code_first(definers + changed)
        return definers + (changed or fullest[-_MOST_GUESSED:])

    def _definers(self, words: list[str], paths: list[str]) -> list[str]:
        if not self._code:
            return []
        found: list[str] = []
        for word in words[:_MOST_NAMES]:
            pattern = re.compile(_DEFINITION.format(re.escape(word)).encode())
            holders = [path for path in paths if self._held_by(path, [word])]
            defining = code_first([x for x in holders if pattern.search(self._code.read(x) or b"")])
            found += [path for path in defining if path in self._written] or defining
        return found

    def _best(self, paths: list[str]) -> list[str]:
        """Prefer files to folders, and code to its tests."""
        files = [path for path in paths if not self._is_folder(path)]
        if files:
            return code_first(files)[-_MOST_GUESSED:]
        above = {folder for path in paths for folder in lineage(parent(path))}
        return code_first([path for path in paths if path not in above])[-1:]

    def _is_folder(self, path: str) -> bool:
        return self._code is not None and self._code.tree.kind(path) == "dir"

    def _held_by(self, path: str, words: list[str]) -> list[str]:
        return self._code.held_by(path, words) if self._code else []


def code_first(paths: list[str]) -> list[str]:
    """Leave out the tests, unless there is nothing else."""
    return [path for path in paths if not _TEST.search(path)] or paths


def choose_component(work: Sequence[Work], manifest: Manifest) -> str:
    """Choose the component for an update that names none. `work` is oldest first."""
    latest = ([item for item in work if item.write] or work)[::-1]
    for item in latest:
        if listed := manifest.holding(item.path):
            return listed.id
    folders = (folder for item in latest for folder in lineage(item.folder))
    return next(filter(is_component, folders), "")


def components_of(work: Sequence[Work], manifest: Manifest, known: Collection[str]) -> list[str]:
    """List the components that the work lies in, the latest first. `known` ones have a file."""
    found = []
    for item in reversed(work):
        if listed := manifest.holding(item.path):
            found.append(listed.id)
        places, short = _names(item.path, item.folder)
        found += [name for name in places if name in known]
        found += [name for name in short if name in known and not manifest.get(name)]
    return list(dict.fromkeys(found))


@lru_cache(maxsize=4096)
def _names(path: str, folder: str) -> tuple[list[str], list[str]]:
    """List the components that a path may lie in, and their short names: `auth` for src/auth."""
    places = [place for place in lineage(path) if len(place) > len(folder)]
    places.append(next(filter(is_component, lineage(folder)), ""))
    return places, list(map(basename, places))
