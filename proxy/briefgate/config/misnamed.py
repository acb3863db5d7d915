"""Files that were meant to be read, and would be passed over for their name."""

import re
from collections.abc import Collection
from pathlib import Path

_EXTENSION = re.compile(r"(\.(ya?ml|json))+(\.txt)?\Z")


def meant_as(name: str, wanted: Collection[str]) -> str:
    """The wanted name that `name` misses by its case, extension or plural, or else ""."""
    if name in wanted or not _EXTENSION.search(name.lower()):
        return ""
    return next((right for right in wanted if _stem(right) == _stem(name)), "")


def names_in(folder: Path) -> list[str]:
    try:
        return sorted(path.name for path in folder.iterdir())
    except OSError:
        return []


def _stem(name: str) -> str:
    return _EXTENSION.sub("", name.lower()).removesuffix("s")
