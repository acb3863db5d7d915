"""A brief's file, decoded and parsed once for each version."""

import re
from dataclasses import dataclass

from briefgate.briefs.markup import Fields, imports, only_imports, split_front_matter
from briefgate.config.formats import Formats
from briefgate.core.lru import LRU
from briefgate.core.text import decode_with_doubt
from briefgate.core.values import fingerprint
from briefgate.projects import ProjectTree, Unreadable


@dataclass(frozen=True, slots=True)
class Document:
    """It depends on the file alone, not on how it was reached, so one file has one version."""

    path: str
    text: str
    version: str
    fields: Fields
    imports: tuple[str, ...]
    only_imports: bool
    guessed: bool
    """Its encoding is in doubt, though most of it reads well."""


class Documents:
    def __init__(self, formats: Formats) -> None:
        sources = formats.sources()
        self._keys = {key for source in sources for key in (source.globs, source.always) if key}
        self._rule_folders = [f"/{source.split()[0]}/" for source in sources if source.globs]
        self._parsed: LRU[tuple[str, bytes], Document] = LRU(64 << 20)

    def get(self, tree: ProjectTree, path: str) -> Document | None:
        """None if there is no such file. Raises Unreadable."""
        data = tree.read(path)
        if data is None:
            return None
        key = (tree.resolve(path), data)
        return self._parsed.get(key) or self._parsed.put(
            key, self._parse(*key), 2 * len(data) + 500
        )

    def _parse(self, path: str, data: bytes) -> Document:
        text, guessed = _text(data)
        fields, body = split_front_matter(text)
        # Elsewhere, front matter is part of what the author wrote, and a brief is sent whole.
        if self._keys & fields.keys() or any(each in f"/{path}" for each in self._rule_folders):
            text = body
        text = re.sub(r"\A\s*\n", "", text.rstrip())
        version = fingerprint(text)
        return Document(path, text, version, fields, imports(text), only_imports(text), guessed)


def _text(data: bytes) -> tuple[str, bool]:
    """The text, and whether its encoding was guessed. Raises Unreadable."""
    try:
        reading = decode_with_doubt(data)
    except ValueError:
        raise Unreadable(
            "holds binary data, or text in more than one encoding; save it as UTF-8 text"
        ) from None
    if reading.is_garbled:
        raise Unreadable(
            "is in an encoding that cannot be told, or in more than one; "
            "open it in the encoding it was written in, and save it as UTF-8"
        )
    return reading.text, reading.doubtful > 0
