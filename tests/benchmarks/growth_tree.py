"""What ten times the files and briefs cost: python tests/benchmarks/growth_tree.py

Each size is measured in a process of its own, on a generated tree with ten files a folder, one
brief per hundred files, and a git-ignored folder that must cost nothing. Linux only (memory).
"""

import argparse
import multiprocessing
import random
import statistics
import subprocess
import tempfile
import time
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

from briefgate.config.formats import load_formats
from briefgate.config.settings import ProjectSource, Settings
from briefgate.features.briefs.search import Briefs
from briefgate.workspace.projects import Origin, Projects

SAMPLES = 300


def folder_of(number: int) -> str:
    return f"area{number // 1000}/module{number // 10}/part{number}"


def build(root: Path, files: int) -> None:
    for number in range(files // 10):
        folder = root / folder_of(number)
        folder.mkdir(parents=True)
        for name in ("__init__.py", *(f"file_{number}_{n}.py" for n in range(9))):
            (folder / name).touch()
        if number % 10 == 0:
            (folder.parent / "_CONTEXT.md").write_text(f"Rule {number}. " * 100)
            (root / "build" / folder_of(number)).mkdir(parents=True)
    (root / ".gitignore").write_text("build/\n" + "".join(f"*.x{n}\nout{n}/\n" for n in range(50)))


def commit(root: Path) -> None:
    git = ["git", "-C", str(root), "-c", "user.name=b", "-c", "user.email=b@example.com"]
    for arguments in (["init", "-q"], ["add", "."], ["-c", "gc.auto=0", "commit", "-qm", "Files"]):
        subprocess.run([*git, *arguments], check=True)


def resident_mb() -> float:
    return int(Path("/proc/self/status").read_text().split("VmRSS:")[1].split()[0]) / 1024


def seconds(action: Callable[[], object]) -> float:
    started = time.perf_counter()
    action()
    return time.perf_counter() - started


def wait(check: Callable[[], object]) -> None:
    while not check():
        time.sleep(0.005)


def measure(source: ProjectSource, state: str, files: int) -> dict[str, float]:
    formats, settings = load_formats(""), Settings(projects={"big": source}, state_dir=state)
    briefs, figures = Briefs(formats), {}
    memory, started, cpu = resident_mb(), time.perf_counter(), time.process_time()
    projects = Projects(settings, formats)
    origin = Origin(first_cwd=source.root or "/home/dev/big")

    def brief_for(number: int) -> str:
        tree, path = projects.locate(origin, "big").tree, f"{folder_of(number)}/new.py"
        return "".join(each.text for each in briefs.for_path(tree, path, settings.briefs).briefs)

    wait(lambda: brief_for(0))
    figures["start to first brief, ms"] = (time.perf_counter() - started) * 1e3
    tree = projects.named("big").tree()
    wait(lambda: len(tree.named("__init__.py")) == files // 10)
    figures["start to full index, s"] = time.perf_counter() - started
    figures["CPU to full index, s"] = time.process_time() - cpu
    figures["memory, MB"] = resident_mb() - memory
    cpu = time.process_time()
    figures["idle CPU, %"] = 100 / seconds(lambda: time.sleep(3)) * (time.process_time() - cpu)

    numbers = random.Random(0).sample(range(files // 10), SAMPLES)
    lookups: dict[str, Callable[[int], object]] = {
        "project and brief, new folder, µs": brief_for,
        "project and brief, repeated, µs": lambda _: brief_for(0),
        "bare name, µs": lambda number: tree.named(f"file_{number}_0.py"),
    }
    for label, lookup in lookups.items():
        times = [seconds(lambda: lookup(number)) for number in numbers]  # noqa: B023
        figures[label] = statistics.median(times) * 1e6
    figures["list every brief, ms"] = seconds(lambda: briefs.all(tree, settings.briefs)) * 1e3
    if source.root:
        brief_for(0)
        Path(source.root, folder_of(0), "_CONTEXT.md").write_text("New.")
        figures["new brief counts, ms"] = (
            seconds(lambda: wait(lambda: brief_for(0) == "New.")) * 1e3
        )
        Path(source.root, folder_of(0), "fresh.py").touch()
        figures["new name counts, ms"] = seconds(lambda: wait(lambda: tree.named("fresh.py"))) * 1e3
    projects.close()
    return figures


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--files", type=int, default=500_000, help="the larger size")
    large = parser.parse_args().files
    results: dict[str, list[dict[str, float]]] = {"git": [], "folder": []}
    for files in (large // 10, large):
        with tempfile.TemporaryDirectory() as scratch:
            root = Path(scratch, "big")
            build(root, files)
            commit(root)
            sources = {"git": ProjectSource(git=str(root)), "folder": ProjectSource(root=str(root))}
            for kind, source in sources.items():
                with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
                    results[kind].append(pool.submit(measure, source, scratch, files).result())
    for kind, (small, big) in results.items():
        print(f"\n{kind + ' project, files':<36}{large // 10:>10,}{large:>10,}{'ratio':>8}")
        for label in small:
            ratio = big[label] / small[label]
            print(f"{label:<36}{small[label]:>10.2f}{big[label]:>10.2f}{ratio:>8.1f}")


if __name__ == "__main__":
    main()
