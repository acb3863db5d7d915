"""The glob patterns that rule files use."""

import functools
from collections.abc import Callable

from briefgate.projects import Unreadable
from briefgate.projects.ignores import is_too_wild


@functools.lru_cache(maxsize=4096)
def matcher(patterns: tuple[str, ...], *, match_names: bool = False) -> Callable[[str], bool]:
    """A pattern that names a folder also matches everything in it. `!` excludes."""
    from wcmatch import glob
    from wcmatch._wcparse import PatternLimitException

    included: list[str] = []
    excluded: list[str] = []
    for written in patterns:
        if is_too_wild(written):
            raise Unreadable("has a glob with too many wildcards")
        pattern = written.removeprefix("!")
        if match_names and "/" not in pattern.rstrip("/"):
            pattern = f"**/{pattern}"
        pattern = pattern.removeprefix("./").strip("/")
        group = excluded if written.startswith("!") else included
        group += [pattern] if "*" in pattern.rpartition("/")[2] else [pattern, f"{pattern}/**"]
    flags = glob.GLOBSTAR | glob.BRACE | glob.DOTGLOB | glob.FORCEUNIX | glob.CASE
    try:
        return glob.compile(included, flags=flags, exclude=excluded or None).match
    except PatternLimitException:
        raise Unreadable("has globs that expand to too many patterns") from None
