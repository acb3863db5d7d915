"""A brief, how its file is parsed, what can be wrong with it, and how the model is shown it."""

import functools
import re
from typing import Literal

from msgspec import Struct

from briefgate.config.formats import Formats, Source
from briefgate.core.lru import LRU
from briefgate.core.markdown import FRONT_MATTER, has_conflict, spans, without_comments
from briefgate.core.text import decode
from briefgate.core.trace import Skip
from briefgate.core.values import fingerprint
from briefgate.workspace.projects import ProjectTree, Unreadable

CONFLICT = "has merge conflict markers, so it is not sent until they are resolved"
FIXTURE = "lies among test fixtures, so it is no brief"
Severity = Literal["error", "warning"]
Fields = dict[str, list[str]]

_FIELD = re.compile(r"""["']?([A-Za-z_][\w-]*)["']?[ \t]*:(.*)""")
# A value is quoted, or runs up to a comma.
_VALUE = re.compile(r""""([^"]*)"|'([^']*)'|(#.*)|((?:[^,\s]|[ \t]+(?=[^\s#,]))+)""")
_INNER_COMMA = "\0"
"""This stands for a comma inside braces while a list is split."""
# An import may be emphasised, and ends at Chinese and Japanese punctuation too.
_IMPORT = re.compile(
    r"(?<![^\s(*_])@((?:\\ |[^\s()<>,;\"'*\u3001\u3002\u3008-\u3011\uff01-\uff0f\uff1a-\uff1f])+)"
)
# Most other `@` are in an address or open a code span, which shows without a Markdown parser.
_MAY_IMPORT = re.compile(r"@(?<![^\W_]@)(?<![\s(]`@)")
_IMPORT_WITH_SPACES = re.compile(r"(?<![^\s(])@((?:[^\s@\\]++ ){1,5}?[^\s@\\]+\.md)\b")
_CURLY_QUOTES = str.maketrans("\u201c\u201d\u2018\u2019", "\"\"''")


class Brief(Struct, frozen=True):
    path: str
    """A brief is known by the project path of the file that holds its text, with links followed."""
    folder: str
    """The folder that it governs."""
    text: str
    version: str
    why: str
    rule_file: str = ""
    """The file that brought it: itself, a link to it, or one that imports it."""
    everywhere: bool = False
    """It applies to every file, and its own tool would load it in every conversation."""

    @property
    def size(self) -> int:
        return len(self.text.encode())


class FoundBriefs(Struct, frozen=True):
    briefs: tuple[Brief, ...] = ()
    """The outermost comes first."""
    skipped: tuple[Skip, ...] = ()


class Problem(Struct, frozen=True):
    path: str
    kind: str
    """A name that programs may rely on. docs/briefs.md lists them."""
    message: str
    """These words follow the path, as in "src/_CONTEXT.md is empty"."""
    severity: Severity = "error"
    line: int = 0
    """It is 0 if the problem is not about one line."""

    @property
    def skip(self) -> Skip:
        return Skip(self.path, self.message)


def banner(brief: Brief, source: str) -> str:
    """`source` is the brief's full path as the client sees it."""
    # A folder's name may hold line breaks.
    source = re.sub(r"[\x00-\x1f\x7f-\x9f\u2028\u2029]", " ", source)
    return (
        f"*** DYNAMIC MISSION BRIEF LOADED ***\nSource: {source}\n\n"
        f"{brief.text}\n\n*** END OF BRIEF ***"
    )


class BriefFile(Struct, frozen=True, dict=True):
    """A parsed file. It does not depend on how it was reached, so one file has one version."""

    path: str
    text: str
    without_comments: str
    version: str
    fields: Fields
    """The names are spelled by `key_of`."""
    only_imports: bool
    has_conflict: bool

    @functools.cached_property
    def imports(self) -> tuple[str, ...]:
        """Finding them takes a Markdown parser, and most formats have none."""
        return imports(self.without_comments)

    def field(self, name: str) -> list[str] | None:
        return self.fields.get(key_of(name))


class BriefFiles:
    def __init__(self, formats: Formats) -> None:
        self._keyed = [source for source in formats.sources() if source.globs]
        self._keys = {
            key for source in formats.sources() for key in (source.globs, source.always) if key
        }
        self._uncommented = [
            source
            for format_ in formats.formats.values()
            if format_.drops_comments
            for source in format_.sources
        ]
        self._parsed: LRU[tuple[str, bytes], BriefFile] = LRU(64 << 20)

    def get(self, tree: ProjectTree, path: str) -> BriefFile | None:
        """Return None if there is no such file. Raises Unreadable."""
        data = tree.read(path)
        if data is None:
            return None
        key = (tree.resolve(path), data)
        file = self._parsed.get(key)
        if file is None:
            file = self._parsed.put(key, self._parse(*key), 3 * len(data) + 500)
        return file

    def get_optional(self, tree: ProjectTree, path: str) -> BriefFile | None:
        try:
            return self.get(tree, path)
        except Unreadable:
            return None

    def _parse(self, path: str, data: bytes) -> BriefFile:
        try:
            text = decode(data)
        except ValueError:
            raise Unreadable("is binary, or in an unknown encoding; save it as UTF-8") from None
        is_conflicted = has_conflict(text)
        fields, body = split_front_matter(text)
        # Elsewhere, front matter is part of what the author wrote, and a brief is sent whole.
        if self._keys & fields.keys() or _belongs_to(self._keyed, path):
            text = body
        bare = _trimmed(without_comments(text))
        text = _trimmed(text)
        if _belongs_to(self._uncommented, path):
            text = bare
        return BriefFile(
            path=path,
            text=text,
            without_comments=bare,
            version=fingerprint(text),
            fields={key_of(name): values for name, values in fields.items()},
            only_imports=not _IMPORT.sub("", bare).strip(),
            has_conflict=is_conflicted,
        )


def _belongs_to(sources: list[Source], path: str) -> bool:
    return any(f"/{source.split()[0]}/" in f"/{path}/" for source in sources)


def _trimmed(text: str) -> str:
    return re.sub(r"\A\s*\n", "", text.rstrip())


def split_front_matter(text: str) -> tuple[Fields, str]:
    """Return the fields, each as a list, and the text after them.

    This is no YAML parser, because these files' own tools accept what YAML does not, such as
    `globs: **/*.js, **/*.ts`. A key with an empty list has []; one with no value is left out.
    """
    found = FRONT_MATTER.match(text.lstrip())
    if not found:
        return {}, text
    raw: dict[str, list[str]] = {}
    lines: list[str] | None = None
    for line in found[1].translate(_CURLY_QUOTES).split("\n"):
        field = _FIELD.fullmatch(line)
        if field:
            lines = raw[field[1]] = [field[2].strip()]
        elif line.strip() and not line.lstrip().startswith("#"):
            if lines is None:
                return {}, text  # This is prose between two horizontal rules.
            lines.append(re.sub(r"^-(\s+|$)", "", line.strip()))
    fields = {key: _values(lines) for key, lines in raw.items()}
    body = found.string[found.end() + 1 :]
    return {key: values for key, values in fields.items() if values is not None}, body


def key_of(name: str) -> str:
    """Spell a key and its slips alike, such as `Globs`, `glob` and `always_apply`."""
    return re.sub(r"[-_]", "", name.lower()).removesuffix("s")


def _values(lines: list[str]) -> list[str] | None:
    text = re.sub(r"\A[>|][+-]?$", "", "\n".join(lines), flags=re.MULTILINE).strip()
    flow = re.fullmatch(r"(?s)\[(.*)\](?:\s+#[^\n]*)?", text)
    if flow:
        text = re.sub(r"(?m)(^|,)[ \t]+", r"\1", flow[1])
    text = re.sub(r"\{.*", _hide_inner_commas, text)
    values = []
    for double_quoted, single_quoted, _comment, bare in _VALUE.findall(text):
        value = double_quoted.replace("\\\\", "\\") + single_quoted + bare
        for item in map(str.strip, value.split(",")):
            if item not in ("", "null", "~"):
                values.append(item.strip("\"'").replace(_INNER_COMMA, ","))
    return values if values or flow else None


def _hide_inner_commas(braces: re.Match[str]) -> str:
    depth, pieces = 0, []
    for piece in re.split("(,)", braces[0]):
        depth += piece.count("{") - piece.count("}")
        if piece == "," and depth > 0:
            piece = _INNER_COMMA
        pieces.append(piece)
    return "".join(pieces)


def imports(text: str) -> tuple[str, ...]:
    """List what follows each `@` outside code. Whether it names a file is for the tree to say."""
    if not _MAY_IMPORT.search(text):
        return ()
    words = [word.partition("#")[0] for word in _IMPORT.findall(_prose(text))]
    found = [word.replace("\\ ", " ").rstrip(".:!?_") for word in words]
    return tuple(dict.fromkeys(filter(None, found)))


def imports_with_spaces(text: str) -> list[str]:
    """List what may have been meant as imports of Markdown files, but has bare spaces."""
    if not _IMPORT_WITH_SPACES.search(text):
        return []
    return _IMPORT_WITH_SPACES.findall(_prose(text))


@functools.lru_cache(maxsize=64)
def _prose(text: str) -> str:
    return "\n".join(span for style, span in spans(text) if style in ("prose", "label"))
