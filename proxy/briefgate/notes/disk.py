"""Reading and writing single files that a person's editor may be writing too."""

import os
import signal
import stat
import sys
import time
from contextlib import suppress
from pathlib import Path

_PATIENCE_SECONDS = 1.0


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


def wait_for_writers(path: Path) -> None:
    """Give a program that has the file open for writing a moment to finish. Only Linux can tell."""
    if sys.platform != "linux":
        return
    import fcntl

    deadline = time.monotonic() + _PATIENCE_SECONDS
    with suppress(OSError), path.open("rb") as file:
        # A read lease is refused while there is a writer. Its default signal would end us.
        fcntl.fcntl(file, fcntl.F_SETSIG, signal.SIGURG)
        while time.monotonic() < deadline:
            with suppress(BlockingIOError):
                fcntl.fcntl(file, fcntl.F_SETLEASE, fcntl.F_RDLCK)
                return
            time.sleep(0.002)
