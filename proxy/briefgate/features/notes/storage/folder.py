"""Notes as files in a folder, safe for many writers.

Writers take turns under a lock. New contents are staged first, so a full disk changes nothing.
A journal then commits the update, and each file is renamed into place; whoever comes next
finishes the journal of a writer that was killed. People's editors take no lock, so a file that
changed since we read it is merged, never overwritten.
"""

import json
import logging
import os
import shutil
import stat
import time
from collections.abc import Iterable, Iterator, Mapping
from contextlib import AbstractContextManager, contextmanager, suppress
from itertools import chain
from pathlib import Path

import msgspec

from briefgate.core.errors import Forbidden, InvalidInput, Unavailable
from briefgate.core.text import storable
from briefgate.core.writers import PATIENCE_SECONDS, LockTimeout, WriterQueue
from briefgate.features.notes import files as layout
from briefgate.features.notes.format.document import merge
from briefgate.features.notes.format.manifest import COMPONENTS
from briefgate.features.notes.storage.backup import Backup, backup_of

log = logging.getLogger("briefgate")

IGNORE = (
    "# These notes stay out of git. `briefgate notes share` writes files to commit.\n"
    + "".join(f"/{pattern}\n" for pattern in (".gitignore", *layout.PATTERNS, layout.ADDED))
)

_JOURNAL = f"{layout.WORK}/journal"
_BUSY_SECONDS = 30
"""A writer waits so long for a lock that other processes keep taking and writing under."""
_REPLACE_TRIES = 50

_Contents = dict[str, bytes | None]
_Changes = dict[str, tuple[bytes | None, bytes | None]]
"""Each file's content as we read it, and as we want it."""


class FolderStorage:
    def __init__(self, path: Path, root: Path | None = None) -> None:
        """`root` is a folder above `path` that is never created: if it is gone, it was moved."""
        self.path, self._root = path, root
        self.backup = backup_of(path)
        self._writers = WriterQueue()
        self._prefix = f"{path}{os.sep}"
        self._known: tuple[object, float, Mapping[str, object]] = (None, 0.0, {})
        self._backed_up: Mapping[str, object] = {}

    def view(self, *, fresh: bool = False) -> "FolderFiles":
        versions = self._versions(fresh=fresh)
        if os.access(self._prefix + _JOURNAL, os.F_OK) or self._backup_is_behind(versions):
            # Taking the lock finishes the journal, and brings the copy up to date. On a read-only
            # disk, or beside a writer that is still at work, read what is there.
            try:
                with self.lock(wait=False) as files:
                    versions = files.versions
            except Unavailable:
                return FolderFiles(self, versions)
        self._backed_up = versions
        return FolderFiles(self, versions)

    def _backup_is_behind(self, versions: Mapping[str, object]) -> bool:
        """Comparing the two folders is slow, so it waits for a change."""
        if versions is self._backed_up or not (self.path / layout.WORK).exists():
            return False
        self.backup = backup_of(self.path)  # The folder may have become a checkout.
        return bool(self.backup and self.backup.changed())

    @property
    def loss(self) -> str:
        return self.backup.problem if self.backup else ""

    def read(self, name: str) -> bytes | None:
        with self._reporting("read"):
            if _stamp(self._prefix + name) is None:
                return None
            return read_settled(self.locate(name))

    def _versions(self, *, fresh: bool) -> Mapping[str, object]:
        with self._reporting("read"):
            # Every update stages its files in the work folder, and so changes that.
            tops = [layout.CONTEXT, layout.DECISIONS]
            signs = [_stamp(self._prefix + name) for name in (*tops, layout.WORK)]
            known_signs, until, known = self._known
            seems_same = signs == known_signs and time.monotonic() < until
            if seems_same and len(known) > layout.FEW_FILES and not fresh:
                return known
            below = chain(*map(self.names, (COMPONENTS, layout.ARCHIVE, layout.REVIEW)))
            stamps = {x: _stamp(self._prefix + x) for x in (*tops, *below) if layout.holds_notes(x)}
        found = {name: stamp for name, stamp in stamps.items() if stamp}
        versions = known if found == known else found
        self._known = (signs, time.monotonic() + 1, versions)
        return versions

    def names(self, folder: str) -> tuple[str, ...]:
        names: list[str] = []
        with self._reporting("read"), suppress(FileNotFoundError, NotADirectoryError):
            for entry in list(os.scandir(self._prefix + folder)):
                name = f"{folder}/{entry.name}"
                if entry.is_dir(follow_symlinks=False):
                    names += self.names(name)
                else:
                    names.append(name)
        return tuple(sorted(names))

    @contextmanager
    def lock(self, *, wait: bool = True) -> Iterator["FolderFiles"]:
        with self._writers.turn(wait=wait), self._reporting("saved"):
            if self._root and not self._root.is_dir():
                raise Unavailable("The project's folder has been moved or deleted.")
            self.locate(layout.WORK).mkdir(parents=True, exist_ok=True)
            with _acquire(self.locate(f"{layout.WORK}/lock"), wait=wait):
                FolderFiles(self, {}).prepare()
                if self.backup:  # This write must not replace the only copy of an entry.
                    self.backup.update(self.backup.changed(), by_us=False)
                yield FolderFiles(self, self._versions(fresh=True))

    def locate(self, name: str) -> Path:
        """Return a file's real path, unless a link leads out of the folder."""
        path = self.path
        for part in name.split("/"):
            path = path / part
            if path.is_symlink():
                path = Path(os.path.realpath(path))
                if not path.is_relative_to(os.path.realpath(self.path)):
                    raise Forbidden(f"{name} is a link out of the notes folder. Remove the link.")
        return path

    @contextmanager
    def _reporting(self, done: str) -> Iterator[None]:
        try:
            yield
        except OSError as error:
            where = f"{self.path.parent.name}/{self.path.name}"
            raise Unavailable(
                f"The notes in {where} cannot be {done}: {error.strerror or error}."
            ) from None


def _acquire(file: Path, *, wait: bool) -> AbstractContextManager[object]:
    """Each write changes the lock's folder, which tells a busy lock from one that is stuck."""
    from filelock import FileLock, Timeout  # It is slow to import, and readers need no lock.

    lock, latest = FileLock(file), time.monotonic() + _BUSY_SECONDS
    while True:
        before = file.parent.stat().st_mtime_ns
        with suppress(Timeout):
            return lock.acquire(PATIENCE_SECONDS if wait else 0, poll_interval=0.005)
        if not wait:
            raise Unavailable("another write is under way")
        if file.parent.stat().st_mtime_ns == before or time.monotonic() > latest:
            raise LockTimeout("The notes are locked by another process. Try again.")


class FolderFiles:
    def __init__(self, folder: FolderStorage, versions: Mapping[str, object]) -> None:
        self._folder, self.versions = folder, versions
        self._work = folder.path / layout.WORK
        self._read: _Contents = {}

    def names(self, folder: str) -> tuple[str, ...]:
        return self._folder.names(folder)

    def read(self, name: str) -> bytes | None:
        if name not in self._read:
            self._read[name] = self._folder.read(name)
        return self._read[name]

    def prepare(self) -> None:
        """Hide a new folder from git, and finish what a killed writer had committed."""
        if not (self._work / ".gitignore").exists():
            self._stage("new", b"*\n").replace(self._work / ".gitignore")
        ignore = self._folder.path / ".gitignore"
        if not os.path.lexists(ignore):
            self._stage("new", IGNORE.encode()).replace(ignore)
        if journal := read_settled(self._folder.locate(_JOURNAL)):
            try:
                changes = msgspec.msgpack.decode(journal, type=_Changes)
            except msgspec.DecodeError as error:
                changes = {}
                log.warning("%s: a damaged journal is dropped: %s", self._folder.path, error)
            self._commit({name: changes[name] for name in changes if layout.is_ours(name)})
            (self._work / "journal").unlink(missing_ok=True)

    def save(self, changes: Mapping[str, bytes | None]) -> None:
        self._commit({name: (self.read(name), data) for name, data in changes.items()})
        self._read.clear()

    def _commit(self, changes: _Changes) -> None:
        moves = []
        for number, (name, (old, new)) in enumerate(changes.items()):
            path = self._folder.locate(name)
            if path.exists() and not os.access(path, os.W_OK):
                raise PermissionError(0, f"{name} is read-only")
            path.parent.mkdir(parents=True, exist_ok=True)
            if not os.access(path.parent, os.W_OK):
                raise PermissionError(0, f"the folder of {name} is read-only")
            moves.append((path, old, new, self._stage(str(number), new or b"", like=path)))
        if len(moves) > 1:
            self._stage("new", msgspec.msgpack.encode(changes)).replace(self._work / "journal")
        for move in moves:
            self._install(*move)
        if self._folder.backup:
            self._folder.backup.update(changes, by_us=True)
        (self._work / "journal").unlink(missing_ok=True)

    def _install(self, path: Path, old: bytes | None, new: bytes | None, staged: Path) -> None:
        # A second name for the file that we replace shows what an editor writes to it meanwhile.
        replaced = self._work / "replaced"
        replaced.unlink(missing_ok=True)
        with suppress(OSError):
            os.link(path, replaced)
        current = read_settled(path)
        if current != old:
            new = merge(path.name, old, current, new)
            staged = self._stage("new", new or b"", like=path)
        if new is None:
            staged.unlink()
            path.unlink(missing_ok=True)
        else:
            replace_file(staged, path)
        late = read_settled(replaced)
        if late not in (current, None):
            both = merge(path.name, current, late, new)
            self._install(path, new, both, self._stage("new", both or b"", like=path))
        replaced.unlink(missing_ok=True)

    def _stage(self, name: str, data: bytes, like: Path | None = None) -> Path:
        return write_new(self._work / name, data, like)


def write_new(path: Path, data: bytes, like: Path | None = None) -> Path:
    """Write a file that is about to be renamed into place, with the permissions of `like`."""
    path.unlink(missing_ok=True)
    try:
        with path.open("xb") as file:
            file.write(data)
            file.flush()
            os.fsync(file.fileno())
        if like and like.exists():
            path.chmod(stat.S_IMODE(like.stat().st_mode))
    except OSError:
        path.unlink(missing_ok=True)
        raise
    return path


def replace_file(staged: Path, path: Path) -> None:
    """Windows refuses while a reader or a virus scanner has the file open, which soon passes."""
    for _ in range(_REPLACE_TRIES):
        with suppress(PermissionError):
            staged.replace(path)
            return
        time.sleep(0.02)
    staged.replace(path)


def read_settled(path: Path) -> bytes | None:
    try:
        if not stat.S_ISREG(path.stat().st_mode):
            raise OSError(0, f"{path.name} is not a regular file")
        if not (data := path.read_bytes()):
            time.sleep(0.02)  # an editor may have emptied it, and be about to write
            data = path.read_bytes()
    except FileNotFoundError:
        return None
    return data


def _stamp(path: str) -> object:
    try:
        found = os.stat(path)  # noqa: PTH116 (pathlib doubles the cost)
    except FileNotFoundError:
        return None
    return found.st_ino, found.st_size, found.st_mtime_ns, found.st_ctime_ns


def pull(path: Path, theirs: Mapping[str, str]) -> list[str]:
    """Merge a gateway's files into `path`, keeping what was written there. Returns what changed."""
    if strange := [name for name in theirs if name == layout.PULLED or not layout.is_ours(name)]:
        raise InvalidInput(f"The gateway sent {strange[0]!r}, which is not a notes file.")
    if not theirs:
        return []
    with FolderStorage(path).lock() as files:
        pulled = json.loads(files.read(layout.PULLED) or "{}")
        changes = {}
        for name, text in theirs.items():
            old, new = files.read(name), storable(text).encode()
            base = storable(pulled[name]).encode() if name in pulled and old else None
            merged = merge(name, base, old, new)
            if merged != old:
                changes[name] = merged
        files.save({**changes, layout.PULLED: json.dumps(theirs).encode()})
    return list(changes)


def restore(backup: Backup, *, discard: bool = False) -> list[str]:
    """Merge the files that vanished with what was written since, and name them."""
    with FolderStorage(backup.folder).lock() as files:
        changes = _merged(files, ((name, copy.read_bytes()) for name, copy in backup.lost_files()))
        if not discard:
            files.save(changes)
        shutil.rmtree(backup.lost, ignore_errors=True)
    return sorted(changes)


def adopt(old_dir: Path, notes_dir: Path) -> None:
    """Take over, once, the notes that an earlier release kept in a bare repository's worktree."""
    for lock in old_dir.glob(f"*/{layout.WORK}/lock"):
        old = FolderStorage(lock.parents[1])
        with FolderStorage(notes_dir / old.path.name).lock() as files:
            names = [*old.view(fresh=True).versions, layout.ADDED]
            files.save(_merged(files, ((name, old.read(name)) for name in names)))
            lock.unlink(missing_ok=True)


def _merged(files: FolderFiles, older: Iterable[tuple[str, bytes | None]]) -> _Contents:
    changes: _Contents = {}
    for name, data in older:
        changes[name] = merge(name, None, data, changes.get(name) or files.read(name))
    return changes
