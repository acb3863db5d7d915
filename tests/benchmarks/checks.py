"""The CPU time that checks add to a 10 KB write: reading the call, and judging it.

Run with `python -m tests.benchmarks.checks`.
"""

import json
import tempfile
import time
from pathlib import Path

from briefgate.config.settings import ProjectSource, Settings
from briefgate.features.checks.loader import ProjectChecks
from briefgate.features.checks.worktree import judge_call
from briefgate.workspace.paths.finder import Finder
from briefgate.workspace.paths.frame import Frame
from briefgate.workspace.projects import Projects
from tests.workspace.paths.project import AGENTS, ROOT
from tests.workspace.projects.building import FORMATS, write

TEXT = (Path(__file__).parents[2] / "proxy/briefgate/workspace/paths/prose.py").read_text()[:10_240]
PATTERNS = (r"^\s*(import|from) banned{}\b", r"\bunsafe_{}\(.*shell=True", r"(?i)secret_?{}\s*=")
CALLS = {
    "Write": ("Write", {"file_path": "src/api/new.py", "content": TEXT}),
    "Write that fires": (
        "Write",
        {"file_path": "src/api/a.py", "content": "import banned0\n" + TEXT},
    ),
    "Edit": ("Edit", {"file_path": "src/api/a.py", "old_string": TEXT[:80], "new_string": TEXT}),
}


def forbid(number):
    return {"files": "**/*.py", "forbid": PATTERNS[number % 3].format(number)}


def mixed(number):
    return [
        forbid(number),
        {"protect": f"gen{number}/**"},
        {"command": rf"^tool{number} install\b"},
        {"tool": f"create_{number}$"},
        {"files": "src/**", "run": f"^make lint{number}"},
        {"files": "src/**", "with": f"tests{number}/**"},
    ][number % 6]


def milliseconds(tree, name, arguments):
    finder, text = Finder(tree, Frame(ROOT, ROOT), AGENTS.named("claude")), json.dumps(arguments)
    batches = []
    for _ in range(9):
        started = time.process_time()
        for _ in range(100):
            firings = judge_call(ProjectChecks(tree), finder.read_call(name, text).actions)
        batches.append((time.process_time() - started) * 10)
    return sorted(batches)[4], len(firings)


def main():
    for label, make, number in (
        ("1 forbid", forbid, 1),
        ("200 forbid", forbid, 200),
        ("200 mixed", mixed, 200),
    ):
        with tempfile.TemporaryDirectory() as folder:
            checks = [{"name": f"c{n}", "say": "No.", **make(n)} for n in range(number)]
            files = {"_CHECKS.yaml": json.dumps(checks), "src/api/a.py": TEXT}
            source = ProjectSource(root=str(write(Path(folder, "shop"), files)))
            projects = Projects(Settings(state_dir=folder, projects={"shop": source}), FORMATS)
            tree = projects.named("shop").tree()
            started = time.process_time()
            assert len(ProjectChecks(tree).in_folder("").checks) == number
            print(f"{label}: loaded once in {(time.process_time() - started) * 1000:.0f} ms")
            for call, (name, arguments) in CALLS.items():
                spent, firings = milliseconds(tree, name, arguments)
                print(f"  {call:<18}{spent:.3f} ms, {firings} fired")
            projects.close()


if __name__ == "__main__":
    main()
