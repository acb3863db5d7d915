"""What is wrong with a project's checks: their keys, their files' names, and their examples."""

import json
import re
from collections.abc import Iterator
from typing import Any

from briefgate.config.agents import Agent
from briefgate.core.text import one_line
from briefgate.features.checks.check import FILE_NAME, Check, CheckProblem
from briefgate.features.checks.file import CheckFile, offences
from briefgate.features.checks.loader import ProjectChecks
from briefgate.features.checks.patterns import PatternSet, encoded, glob_regexes
from briefgate.workspace.paths.actions import CommandRun, ToolUse
from briefgate.workspace.paths.calls import parse_arguments
from briefgate.workspace.paths.finder import Finder
from briefgate.workspace.paths.frame import Frame
from briefgate.workspace.projects import ProjectTree
from briefgate.workspace.projects.changes import ChangedFile
from briefgate.workspace.projects.tree import GitIgnores, join, lineage

_MISNAMED = re.compile(r"_checks?\.ya?ml(\.txt)?", re.IGNORECASE)


def audit_checks(tree: ProjectTree, agent: Agent) -> list[CheckProblem]:
    """`agent` reads the examples that are command lines."""
    checks, finder = ProjectChecks(tree), Finder(tree, Frame("", ""), agent)
    problems: list[CheckProblem] = []
    for folder, names in tree.folders():
        for name in names:
            if name == FILE_NAME and (file := checks.in_folder(folder)):
                problems += file.problems
                for check in file.checks:
                    for bad in check.bad_examples:
                        if not _breaks(file, check, bad, finder):
                            problems.append(_problem(check, "this bad example passes", bad))
                    for good in check.good_examples:
                        if _breaks(file, check, good, finder):
                            what = "this good example breaks the check"
                            problems.append(_problem(check, what, good))
            elif _MISNAMED.fullmatch(name):
                message = f"it is not read; name it {FILE_NAME}"
                problems.append(CheckProblem(join(folder, name), 1, message))
    return sorted(problems)


def idle_globs(tree: ProjectTree) -> Iterator[CheckProblem]:
    """Yield the globs that match no file, and so may be misspelt."""
    paths = [join(folder, name) for folder, names in tree.folders() for name in names]
    ignores = GitIgnores(tree.read_optional)
    for file in ProjectChecks(tree).all():
        top = f"{file.folder}/".lstrip("/")
        globs = [(check, glob) for check in file.checks for glob in (*check.files, *check.globs)]
        regexes = list({(glob, regex) for _, glob in globs for regex, _ in glob_regexes([glob])})
        patterns = PatternSet([regex for _, regex in regexes])
        below = (encoded(path.removeprefix(top)) for path in paths if path.startswith(top))
        used = {regexes[index][0] for path in below for index in patterns.matching(path)}
        for check, glob in globs:
            # A check may well be about files that are yet to be made, or that git ignores.
            start = top + re.split(r"[*?\[{]", glob)[0].strip("/")
            is_ignored = any(map(ignores.match, lineage(start)))
            if not (glob in used or glob.startswith("!") or check.on == "create" or is_ignored):
                yield _problem(check, "this glob matches no file", glob)


def _breaks(file: CheckFile, check: Check, example: Any, finder: Finder) -> bool:
    text = _text(example)
    match check.kind:
        case "forbid":
            return bool(offences(check, encoded(text)))
        case "protect":
            return check in file.naming(join(file.folder, text), "protect")
        case "with":
            paths = example if isinstance(example, list) else text.split()
            changed = [ChangedFile(join(file.folder, str(path)), "", "new") for path in paths]
            return any(firing.check is check for firing in file.judge(changed))
        case "tool" if text.startswith("{"):  # These are only the arguments.
            return not check.excuses([encoded(text)])
        case "tool":
            name, _, arguments = text.partition(" ")
            return check in file.matching_tool(ToolUse(name, parse_arguments(arguments), ""))
    actions = finder.read_call("bash", json.dumps({"command": text})).actions
    commands = [action for action in actions if isinstance(action, CommandRun)]
    matches = any(check in file.matching_command(command, check.kind) for command in commands)
    return matches == (check.kind == "command")


def _text(example: Any) -> str:
    return example if isinstance(example, str) else json.dumps(example, ensure_ascii=False)


def _problem(check: Check, what: str, example: Any) -> CheckProblem:
    shown = one_line(_text(example))[:200]
    return CheckProblem(check.file, check.line, f"{check.name}: {what}: {shown}")
