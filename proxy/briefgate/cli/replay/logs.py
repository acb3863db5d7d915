"""Finding agents' logs, and reading them line by line."""

import codecs
import gzip
import io
import os
import re
import sys
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import cache, partial
from itertools import chain
from pathlib import Path
from typing import Any

import click

from briefgate.cli.replay.readers import (
    ClaudeReader,
    CodexReader,
    CopilotReader,
    LogEvent,
    LogReader,
)
from briefgate.cli.terminal import count
from briefgate.core import compression
from briefgate.core.errors import InvalidInput
from briefgate.wire import codec
from briefgate.wire.codec import Json
from briefgate.workspace.projects.folder_project import FolderProject, real_path
from briefgate.workspace.projects.git import ask_git

_LONGEST_LINE = 64 << 20
_READERS: tuple[type[LogReader], ...] = (ClaudeReader, CodexReader, CopilotReader)
_OPENERS: dict[str, Callable[..., Any]] = {".gz": gzip.open, ".zst": compression.zstd.open}
_AGENTS = "Claude Code, Codex or Copilot CLI"


class Logs:
    def __init__(self, paths: Iterable[Path], *, quiet: bool = False) -> None:
        self._sizes = {path: path.stat().st_size for path in paths}
        # What two logs hold counts in the first. A sub-agent's own has more than its parent's copy.
        self.paths = sorted(self._sizes, key=lambda x: (x.name[:6] != "agent-", -self._sizes[x], x))
        self.opened = self.broken_lines = 0
        self.warnings: list[str] = []
        self._quiet = quiet or not self.paths
        self._seen: set[str] = set()

    def __iter__(self) -> Iterator[tuple[LogReader, Iterator[LogEvent]]]:
        size, quiet = sum(self._sizes.values()), self._quiet
        label = f"Reading {count(len(self.paths), 'log')} ({size / 1e6:,.1f} MB)"
        with click.progressbar(length=size, label=label, file=sys.stderr, hidden=quiet) as bar:
            for path in self.paths:
                yield from self._open(path)
                bar.update(self._sizes[path])
        if not (self.opened or quiet):
            raise InvalidInput(" ".join(self.warnings[:3]))

    def _open(self, path: Path) -> Iterator[tuple[LogReader, Iterator[LogEvent]]]:
        lines, broken_before = self._lines(path), self.broken_lines
        for number, line in lines:
            for kind in _READERS:
                if kind.recognises(line):
                    reader = kind(str(path))
                    self.opened += 1
                    yield reader, self._once(reader.events(chain([(number, line)], lines)))
                    return
        self.broken_lines = broken_before
        self.warnings.append(f"{path} holds no conversation of {_AGENTS}.")

    def _once(self, events: Iterator[LogEvent]) -> Iterator[LogEvent]:
        """Mark what was read before, and leave out what a history repeats of itself."""
        here = set()
        for event in events:
            key = event.key
            if (event.place.thread, key) not in here:
                here.add((event.place.thread, key))
                event.is_copy = key in self._seen
                self._seen.add(key)
                yield event

    def _lines(self, path: Path) -> Iterator[tuple[int, Json]]:
        try:
            with _OPENERS.get(path.suffix, open)(path, "rb") as file:
                is_utf16 = file.peek(2)[:2] in (codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)
                encoding = "utf-16" if is_utf16 else "utf-8-sig"
                text = io.TextIOWrapper(file, encoding, errors="replace", newline="\n")
                for number, line in enumerate(iter(partial(text.readline, _LONGEST_LINE), ""), 1):
                    value = codec.try_loads(line)
                    if isinstance(value, dict):
                        yield number, value
                    elif line.strip():
                        self.broken_lines += 1
        except (OSError, *compression.ERRORS) as error:
            self.warnings.append(f"{path} cannot be read to its end: {error}.")


def chosen_logs(project: FolderProject, named: Sequence[Path]) -> Logs:
    """A folder stands for the logs in it, and a session's log also for its sub-agents'."""
    found: set[Path] = set()
    for path in named:
        if not path.exists():
            raise InvalidInput(f"{path} does not exist. Give a log, or a folder of logs.")
        if path.is_dir():
            found.update(_logs_in(path))
        else:
            found.update([path, *_logs_in(path.parent / path.stem / "subagents")])
    if named and not found:
        raise InvalidInput(f"There is no .jsonl file in {', '.join(map(str, named))}.")
    logs = Logs(found or project_logs(project))
    if not logs.paths:
        logs.warnings.append(
            f"No log of this project was found in {', '.join(map(str, _usual_folders()))}. Work "
            f"here with {_AGENTS} first, or name logs from elsewhere."
        )
    return logs


def project_logs(project: FolderProject) -> list[Path]:
    """Find those of work in this checkout, in its worktrees, or in another clone of its remote."""

    @cache
    def remote_of(folder: Path) -> str:
        return ask_git("-C", str(folder), "config", "remote.origin.url", seconds=5).strip()

    def is_ours(cwd: str, remote: str) -> bool:
        folder = real_path(cwd)
        if folder and project.root_holding(folder):
            return True
        if not (project.home / ".git").exists() or not remote_of(project.home):
            return False  # A project in part of a checkout shares its remote with the rest.
        if not remote and folder and folder.is_dir():
            remote = remote_of(folder)
        return _repository(remote) == _repository(remote_of(project.home))

    found = []
    every_log = chain.from_iterable(map(_logs_in, _usual_folders()))
    for reader, events in Logs(every_log, quiet=True):
        next(events, None)  # By its first event, a log has said where it was written.
        if is_ours(reader.cwd, reader.remote):
            found.append(Path(reader.log))
    return found


def _usual_folders() -> list[Path]:
    found = []
    for kind in _READERS:
        variable, name = kind.home
        found += [Path(os.environ.get(variable) or Path.home() / name, x) for x in kind.folders]
    return found


def _logs_in(folder: Path) -> list[Path]:
    paths = (path for ending in ("", *_OPENERS) for path in folder.rglob(f"*.jsonl{ending}"))
    return list(filter(Path.is_file, paths))


def _repository(url: str) -> str:
    """The same for its SSH and its HTTPS address."""
    address = re.sub(r"^(\w+://)?([^@/]*@)?", "", url.lower())
    return address.replace(":", "/").rstrip("/").removesuffix(".git")
