"""The cost of one update with 100 and with 10,000 archived entries, as files and as rows.

python -m tests.benchmarks.notes_archive
"""

import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from briefgate import ContextUpdate
from briefgate.config.secrets import load_redactor
from briefgate.config.settings import Settings
from briefgate.core.values import Actor
from briefgate.features.notes.editing.recording import Writer
from briefgate.features.notes.notebook import Notebook
from briefgate.features.notes.storage.database import DatabaseStorage
from briefgate.features.notes.storage.folder import FolderStorage
from briefgate.store import Store

SIZES = (100, 10_000)
UPDATES = 90  # enough to fill the file and archive from it a few times
FIRST_UPDATE = """
import sys, time
from briefgate import ContextManager, ContextUpdate
manager = ContextManager(sys.argv[1])
manager.get_global_context()
start = time.perf_counter()
manager.update_from_result(ContextUpdate(discoveries=[f"Fact {start}"]))
print(time.perf_counter() - start)
"""


def record(notebook: Notebook, numbers: range) -> float:
    facts = [f"The handler for route {number} retries once before it fails" for number in numbers]
    start = time.perf_counter()
    assert notebook.record(ContextUpdate(discoveries=facts), Writer(Actor("ops"))).kept == len(
        facts
    )
    return time.perf_counter() - start


def first_update(folder: Path) -> float:
    return float(subprocess.check_output([sys.executable, "-c", FIRST_UPDATE, folder]))


def report(name: str, rounds: list[list[float]]) -> None:
    small, large = (statistics.median(times) * 1000 for times in zip(*rounds, strict=True))
    print(f"{name:26} {small:7.2f} ms {large:7.2f} ms {large / small:7.2f}x")


def main(folder: Path) -> None:
    store, redactor = Store.open(Settings(state_dir=str(folder))), load_redactor()
    print(f"{'median of one update':26} {SIZES[0]:10,} {SIZES[1]:10,} {'ratio':>8}")
    for name, shelves in {
        "files": [FolderStorage(folder / str(size)) for size in SIZES],
        "rows on SQLite": [DatabaseStorage(store, "shop", str(size)) for size in SIZES],
    }.items():
        notebooks = [Notebook(storage, redactor) for storage in shelves]
        for notebook, size in zip(notebooks, SIZES, strict=True):
            for start in range(0, size + 60, 20):  # about 60 stay in CONTEXT.md
                record(notebook, range(start, start + 20))
        # The sizes take turns, so that both see the same load on the machine.
        report(name, [[record(n, range(-i, 1 - i)) for n in notebooks] for i in range(1, UPDATES)])
    rounds = [[first_update(folder / str(size)) for size in SIZES] for _ in range(9)]
    report("files, in a new process", rounds)
    store.close()


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        main(Path(scratch))
