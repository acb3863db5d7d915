"""A tree with decoys, and a short way to write what a text refers to."""

import json

from briefgate.config.agents import load_agents
from briefgate.workspace.paths.finder import Finder
from briefgate.workspace.paths.frame import Frame
from tests.workspace.paths.scoring import ListedTree

ROOT = "/home/dev/shop"
WINDOWS = Frame("C:\\Users\\dev\\Shop", "C:\\Users\\dev\\Shop")
AGENTS = load_agents("")
FILES = [
    *("README.md", "Makefile", "docs/a.md", "docs/README.md", "docs/User Guide/first steps.md"),
    *("src/api/h.py", "src/api/util.py", "src/auth/login.py", "src/auth/util.py", "src/db/q.sql"),
    *("tests/unit/test_h.py", "go/main.go", "java/Main.java", "docker/Dockerfile", "bin/deploy"),
    *("web/app/(shop)/[id]/page.tsx", "web/index.ts", "pkgs/a/setup.cfg", "pkgs/b/setup.cfg"),
    *("billing/tax/rates.py", "billing/invoice.py", "文档/说明.md", "cafe\u0301/menu.txt"),
    *(".github/workflows/ci.yml", "Price Lists/spring menu.csv"),
    # Decoys: spelled like things that are not paths.
    *("and/or/x", "text/plain/x", "origin/main/x", "feature/login/x", "v1/users/x", "build/x"),
    *("acme/ui/x", "pause/resume/x", "logs/response.json", "etc/hosts.conf", "Lists/menu.csv"),
]
TREE = ListedTree(FILES)


def finder(agent="general", cwd="", frame=None):
    return Finder(TREE, frame or Frame(ROOT, f"{ROOT}/{cwd}"), AGENTS.named(agent))


def marked(references):
    """Each path, with `!` before one that is written."""
    return ["!" * reference.write + reference.path for reference in references]


def in_call(name, arguments, **where):
    text = arguments if isinstance(arguments, str) else json.dumps(arguments)
    return marked(finder(**where).in_call(name, text))


def listed(expected):
    return expected.split(", ") if expected else []
