"""Scores reference finding on a file of labelled cases. docs/references.md has the format."""

import argparse
import json
import sys
import unicodedata
from collections import defaultdict
from dataclasses import dataclass
from pathlib import Path, PurePosixPath

from briefgate.config.agents import load_agents
from briefgate.workspace.paths.finder import Finder
from briefgate.workspace.paths.frame import Frame


def nfc(path):
    return unicodedata.normalize("NFC", path).strip("/")


class ListedTree:
    """A tree made from a list of files."""

    def __init__(self, files):
        self._children, self._named = defaultdict(set), defaultdict(set)
        for path in map(nfc, files):
            while path:
                folder, _, name = path.rpartition("/")
                self._children[folder].add(name)
                self._named[name].add(path)
                path = folder

    def kind(self, path):
        if path in self._children:
            return "dir"
        return "file" if path in self.named(path.rpartition("/")[2]) else None

    def named(self, name):
        return self._named.get(name, ())

    def children(self, folder):
        return self._children.get(folder, ())

    def folders(self, paths):
        """Whose briefs these paths would get if every folder but the root had one."""
        nearest = set()
        for path in map(nfc, paths):
            while path and self.kind(path) != "dir":
                path = path.rpartition("/")[0]
            nearest.add(path)
        return nearest - {""}


@dataclass
class Outcome:
    hits: set
    false: set
    missed: set


def read_cases(path):
    """A line without `kind` gives defaults for the lines after it."""
    defaults = {}
    for number, line in enumerate(Path(path).read_text("utf-8-sig").split("\n"), 1):
        if not line.strip():
            continue
        case = json.loads(line)
        if "kind" in case:
            yield {"id": f"line {number}", **defaults, **case}
        else:
            defaults = case


def with_briefs(files):
    folders = {folder for file in files for folder in PurePosixPath(file).parents}
    return files | {str(folder / "_CONTEXT.md") for folder in folders}


def judge(case, agent):
    tree = ListedTree(with_briefs(set(case["files"]) - set(case.get("new", ()))))
    finder = Finder(tree, Frame(case["root"], case.get("cwd") or case["root"]), agent)
    if case["kind"] == "tool_call":
        arguments = case["arguments"]
        text = arguments if isinstance(arguments, str) else json.dumps(arguments)
        references = finder.in_call(case["tool"], text)
    else:
        find = {"prompt": finder.in_prompt, "assistant_text": finder.in_reply}[case["kind"]]
        references = find(case["text"])
    found = tree.folders(reference.path for reference in references)
    expected = tree.folders(case["expect"])
    false = found - expected - tree.folders(case.get("optional", ()))
    return Outcome(found & expected, false, expected - found)


def main():
    parser = argparse.ArgumentParser(prog="score-paths", description=__doc__)
    parser.add_argument("cases", help="a file with one JSON case on each line")
    parser.add_argument("--at-least", type=float, default=0, help="fail below this score")
    options = parser.parse_args()
    agent = load_agents("").general
    try:
        outcomes = [(case["id"], judge(case, agent)) for case in read_cases(options.cases)]
    except (OSError, ValueError, KeyError) as error:
        parser.error(f"{options.cases} is not a case file: {error!r}")
    for name, outcome in outcomes:
        for label, folders in (("false", outcome.false), ("missed", outcome.missed)):
            if folders:
                print(f"{name}: {label} {', '.join(sorted(folders))}")
    hits = sum(len(outcome.hits) for _, outcome in outcomes)
    false = sum(len(outcome.false) for _, outcome in outcomes)
    missed = sum(len(outcome.missed) for _, outcome in outcomes)
    precision, recall = hits / (hits + false or 1), hits / (hits + missed or 1)
    print(f"{len(outcomes)} cases: {hits} hits, {false} false, {missed} missed")
    print(f"precision {precision:.3f}  recall {recall:.3f}")
    return int(min(precision, recall) < options.at_least)


if __name__ == "__main__":
    sys.exit(main())
