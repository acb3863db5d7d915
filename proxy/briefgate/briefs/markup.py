"""The little syntax that rule files have: front matter, `@` imports and code."""

import re
from collections.abc import Iterator

Fields = dict[str, list[str]]

_FRONT_MATTER = re.compile(r"\s*---[ \t]*\n((?:.*\n)*?)(?:---|\.\.\.)[ \t]*(?:\n|\Z)")
_FIELD = re.compile(r"""["']?([A-Za-z_][\w-]*)["']?[ \t]*:(.*)""")
# Quoted, or bare up to a comma that is not inside braces.
_VALUE = re.compile(r""""([^"]*)"|'([^']*)'|(#.*)|((?:\{[^{}]*\}|[^,\s]|[ \t]+(?=[^\s#,]))+)""")
_COMMA = re.compile(r",(?![^{}]*\})")
_FENCE = re.compile(r"[ \t>]*(`{3,}|~{3,})(.*)")
CODE_SPAN = re.compile(r"(?<!`)(`{1,3})([^`]+)\1(?!`)")
_IMPORT = re.compile(r"(?<![^\s(])@((?:\\ |[^\s()<>,;\"'])+)")


def split_front_matter(text: str) -> tuple[Fields, str]:
    """The fields, each as a list, and the text after them.

    Not a YAML parser, because the tools that own these files accept what YAML does not, such as
    `globs: **/*.js, **/*.ts`. A key with an empty list has []; one with no value is left out.
    """
    found = _FRONT_MATTER.match(text)
    if not found:
        return {}, text
    raw: dict[str, list[str]] = {}
    lines: list[str] | None = None
    for line in found[1].split("\n"):
        if field := _FIELD.fullmatch(line):
            lines = raw[field[1]] = [field[2].strip()]
        elif line.strip() and not line.lstrip().startswith("#"):
            if lines is None:
                return {}, text  # prose between two horizontal rules
            lines.append(re.sub(r"^-(\s+|$)", "", line.strip()))
    fields = {key: _values(lines) for key, lines in raw.items()}
    return {key: x for key, x in fields.items() if x is not None}, text[found.end() :]


def _values(lines: list[str]) -> list[str] | None:
    text = re.sub(r"\A[>|][+-]?$", "", "\n".join(lines), flags=re.MULTILINE).strip()
    flow = re.fullmatch(r"(?s)\[(.*)\](?:\s+#[^\n]*)?", text)
    items = (
        item.strip()
        for match in _VALUE.finditer(re.sub(r"(?m)(^|,)[ \t]+", r"\1", flow[1]) if flow else text)
        if not match[3]
        for item in _COMMA.split(match[1] or match[2] or match[4] or "")
    )
    values = [item.strip("\"'") for item in items if item not in ("", "null", "~")]
    return values if values or flow else None


def prose_lines(text: str) -> Iterator[str]:
    """The lines outside fenced code."""
    fence = ""
    for line in text.split("\n"):
        mark = _FENCE.match(line)
        if fence:
            if mark and mark[1].startswith(fence) and not mark[2].strip():
                fence = ""
        elif mark and "`" not in mark[2]:
            fence = mark[1]
        else:
            yield line


def imports(text: str) -> tuple[str, ...]:
    """What follows each `@` outside code. Whether it names a file is for the tree to say."""
    if "@" not in text:
        return ()
    found = (
        match[1].partition("#")[0].replace("\\ ", " ").rstrip(".:!?*")
        for line in prose_lines(text)
        for match in _IMPORT.finditer(CODE_SPAN.sub(" ", line))
    )
    return tuple(dict.fromkeys(filter(None, found)))


def only_imports(text: str) -> bool:
    return not _IMPORT.sub("", text).strip()
