"""Finding a git checkout and its git folder, as gitrepository-layout(5) describes them."""

import os
from functools import lru_cache
from itertools import chain
from pathlib import Path

OUR_FOLDER = "briefgate"
"""This lies in the git folder, so it moves with the checkout. Git neither cleans nor clones it."""


@lru_cache(maxsize=4096)
def child(folder: Path, name: str) -> Path:
    """Each request asks about the same few files, and making a path costs more than a `stat`."""
    return folder / name


def git_root(folder: Path) -> Path:
    """Return the checkout that holds `folder`, or `folder` itself if there is none."""
    return next(filter(git_dir, chain([folder], folder.parents)), folder)


def git_dir(checkout: Path) -> Path | None:
    entry = child(checkout, ".git")
    # A sandbox may leave an empty `.git` behind, which git does not take for a repository.
    if os.path.lexists(child(entry, "HEAD")):
        return entry
    return pointer_in(entry)


def common_dir(checkout: Path) -> Path | None:
    """Return the git folder that a checkout shares with its worktrees, if it is a checkout."""
    own = git_dir(checkout)
    if own is None:
        return None
    return pointer_in(child(own, "commondir")) or own


def pointer_in(file: Path) -> Path | None:
    target = first_line(file).removeprefix("gitdir: ")
    if not target or "\0" in target:
        return None
    return Path(os.path.realpath(file.parent / target))


def first_line(file: Path) -> str:
    try:
        if not file.is_file():
            return ""
        with file.open("rb", buffering=0) as opened:
            return opened.read(4096).partition(b"\n")[0].decode(errors="replace").strip()
    except OSError:
        return ""
