"""`briefgate check` finds problems in the settings, briefs and checks, or judges a change."""

import os
import posixpath
from collections import Counter
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import click

from briefgate.cli.api import Api, Target, open_api, target_options
from briefgate.cli.terminal import count, json_option, printable, say, say_json
from briefgate.config.loader import REPOSITORY_FILE, empty_file_warning
from briefgate.core.errors import ConfigError, InvalidInput
from briefgate.core.git import git_root
from briefgate.features.checks.check import FILE_NAME, CheckProblem, Firing
from briefgate.features.checks.file import CheckFile, judge_change, needs_text
from briefgate.features.checks.loader import load_checks
from briefgate.workspace.projects.changes import BINARY, ChangedFile, ChangeReader, Wanted
from briefgate.workspace.projects.checkouts import branch_of
from briefgate.workspace.projects.git import GitFailed, read_git
from briefgate.workspace.projects.tree import normal, parent

_LINK = "120000"
_COLOURS = {"error": "red", "warning": "yellow"}


@click.command()
@json_option
@click.option("--strict", is_flag=True, help="Fail on warnings too.")
@click.option(
    "--diff", "ref", metavar="REF", help="Judge the change since REF by the checks there."
)
@click.option("--staged", is_flag=True, help="Judge what is staged by the checks at HEAD.")
@click.option("--allow", metavar="NAME", multiple=True, help="Waive this check for the change.")
@click.argument("paths", nargs=-1, metavar="[FILE]...")
@target_options
def command(
    target: Target,
    as_json: bool,
    strict: bool,
    ref: str | None,
    staged: bool,
    allow: tuple[str, ...],
    paths: tuple[str, ...],
) -> None:
    """Find problems in the configuration, briefs and checks, or judge a change by the checks.

    Exits with 1 if there is an error, so it suits CI. FILEs are for pre-commit: with --staged, they
    are judged whole unless all of them are staged.
    """
    if ref is not None and staged:
        raise click.UsageError("Give --diff or --staged, not both.")
    if paths and not staged:
        raise click.UsageError("Files go with --staged. To choose a project, give --root.")
    if ref is not None or staged:
        folder = Path(target.flags.root or ".")
        if not _check_change(folder, ref, paths, allowed=allow, strict=strict, as_json=as_json):
            raise SystemExit(1)
        return
    if allow:
        raise click.UsageError("--allow goes with --diff or --staged.")
    try:
        with open_api(target) as api:
            report = _report(api)
    except ConfigError as error:
        problem = {"path": "", "kind": "config", "message": str(error), "severity": "error"}
        report = {"project": None, "problems": [problem], "coverage": None}
    warning = empty_file_warning(target.flags)
    if warning:
        empty = {"path": "", "kind": "config", "message": warning, "severity": "warning"}
        report["problems"].append(empty)
    severities = Counter(problem["severity"] for problem in report["problems"])
    ok = not (severities["error"] or (strict and severities["warning"]))
    if as_json:
        say_json({"ok": ok} | report)
    else:
        _show(report, severities, (git_root(target.folder) / REPOSITORY_FILE).exists())
    if not ok:
        raise SystemExit(1)


def _report(api: Api) -> Any:
    if not api.local:
        return api.json("GET", f"{api.project_path}/check", params=api.whereabouts())
    from briefgate.features.problems import report  # A git hook has no use for it.

    api.workspace.tree.is_frozen = True
    return report(api.workspace, api.local.briefs, api.local.notebooks, api.local.agents)


def _show(report: dict[str, Any], severities: Counter[str], is_set_up: bool) -> None:
    for problem in report["problems"]:
        place = problem["path"]
        if problem.get("line"):
            place += f":{problem['line']}:"
        label = click.style(problem["severity"], fg=_COLOURS[problem["severity"]])
        text = f"{place} {problem['message']}".lstrip()
        click.echo(f"{label}: {printable(text)}")
    if report["problems"]:
        say()
    coverage = report["coverage"]
    if coverage:
        files, covered = coverage["files"], coverage["covered"]
        say(
            f"{report['project']}: {count(report['briefs'], 'brief')}, covering {covered:,} of "
            f"{count(files, 'file')} ({100 * covered // max(files, 1)}%)."
        )
        gaps: Counter[str] = Counter()
        for folder in coverage["folders"]:
            top = folder["path"].partition("/")[0] or "."
            gaps[top] += folder["files"] - folder["covered"]
        largest = [f"{top}/ ({size:,})" for top, size in gaps.most_common(5) if size]
        if largest and report["briefs"]:
            say(f"Files with no brief: {', '.join(largest)}.")
        if not (report["briefs"] or is_set_up):
            say("Run `briefgate init` to enable your rule files, and see where a brief would help.")
    if report.get("checks"):
        say(f"Tried {count(report['checks'], 'check')} and {count(report['examples'], 'example')}.")
    found = [count(severities[each], each) for each in ("error", "warning") if severities[each]]
    say(f"{' and '.join(found) or 'No problems'}.", bold=True)


def open_repository(folder: Path) -> ChangeReader:
    """Read as a command that a person typed may: a partial clone fetches what it lacks."""
    # In a hook, `git commit -a` names the index that it is about to commit.
    environment = {name: value for name, value in os.environ.items() if name == "GIT_INDEX_FILE"}

    def git(*arguments: str, **options: Any) -> bytes:
        try:
            return read_git(*arguments, environment=environment, **options)
        except GitFailed as error:
            message = f"git failed: {error.output or error}"
            raise GitFailed(message, error.output, error.exit_code) from None

    return ChangeReader(folder.resolve(), git)


def _check_change(
    folder: Path,
    ref: str | None,
    paths: Sequence[str],
    *,
    allowed: Sequence[str],
    strict: bool,
    as_json: bool,
) -> bool:
    """Report on a change, and return whether it passes. Without `ref`, judge what is staged."""
    repository, end = open_repository(git_root(folder.resolve())), ""
    if ref is None and os.environ.get("PRE_COMMIT_FROM_REF"):
        ref, end = os.environ["PRE_COMMIT_FROM_REF"], os.environ.get("PRE_COMMIT_TO_REF", "HEAD")
    [base] = repository.ids("HEAD") if ref is None else [_commit(repository, ref)]
    files = _checks_at(repository, base)

    def wanted(path: str) -> bool:
        return posixpath.basename(path) == FILE_NAME or needs_text(files, path)

    if ref is not None:
        changed = _since(repository, ref, end, wanted)
        firings = judge_change(files, changed, branch_of(repository.root))
    else:
        changed, firings = _staged(repository, files, paths, wanted)
    firings = [each for each in firings if each.check.name not in allowed]
    names = {name for file in files for name in file.named}
    errors = [str(problem) for problem in _broken(repository, files, changed)]
    warnings = [f"--allow {name}: no check has that name" for name in allowed if name not in names]
    for file in changed:
        if file.problem:
            # A picture is no reason to fail, but code that could not be judged is.
            remarks = warnings if file.problem == BINARY else errors
            remarks.append(f"{file.path} was not read: it {file.problem}")
    failures = len(errors) + sum(_severity(firing, strict) == "error" for firing in firings)
    if as_json:
        listed = [
            {
                "path": firing.path,
                "line": firing.line,
                "name": firing.check.name,
                "say": firing.check.say,
                "kind": firing.check.kind,
                "file": firing.check.file,
                "severity": _severity(firing, strict),
            }
            for firing in firings
        ]
        say_json({"ok": not failures, "firings": listed, "errors": errors, "warnings": warnings})
        return not failures
    for severity, remarks in (("error", errors), ("warning", warnings)):
        for remark in remarks:
            say(f"{severity}: {remark}", err=True)
    for firing in firings:
        colour = _COLOURS[_severity(firing, strict)]
        say(f"{firing.path}:{firing.line}: {firing.check.name}: {firing.check.say}", fg=colour)
    others = len(firings) + len(errors) + len(warnings) - failures
    summary = (
        f"{count(failures, 'error')} and {count(others, 'warning')} in "
        f"{count(len(changed), 'changed file')}, "
        f"by {count(len(names), 'check')} at {ref or 'HEAD'}."
    )
    if not files:
        summary = (
            f"Nothing was judged, since there are no checks at {ref or 'HEAD'}. "
            "To try newer checks on history, run `briefgate replay --commits 100`."
        )
    click.echo(summary, err=True)
    return not failures


def _commit(repository: ChangeReader, ref: str) -> str:
    [commit] = repository.ids(f"{ref}^{{commit}}")
    if not commit:
        raise InvalidInput(f"git knows no commit {ref!r}. In CI, fetch it first.")
    return commit


def _since(repository: ChangeReader, ref: str, end: str, wanted: Wanted) -> list[ChangedFile]:
    """Read the change from where it left `ref` to the commit `end`, or else to the disk."""
    tips = [_commit(repository, each) for each in (ref, end or "HEAD")]
    try:
        start = repository.git("merge-base", *tips).strip()
    except GitFailed:
        raise InvalidInput(
            f"{ref} and HEAD share no history here. If this clone is shallow, fetch more of it."
        ) from None
    if end:
        return repository.read(repository.between(start, tips[1]), wanted)
    return repository.since(start, wanted)


def _staged(
    repository: ChangeReader, files: list[CheckFile], paths: Sequence[str], wanted: Wanted
) -> tuple[list[ChangedFile], list[Firing]]:
    """Judge what is staged. Outside a commit, `pre-commit --all-files` names other files too."""
    branch, changed = branch_of(repository.root), repository.to_commit(wanted=wanted)
    named = {normal(os.path.relpath(path, repository.root)).replace(os.sep, "/") for path in paths}
    if "GIT_INDEX_FILE" in os.environ or named <= {each.path for each in changed}:
        return changed, judge_change(files, changed, branch)
    ids = repository.staged("")
    changed = repository.read({path: ids[path] for path in ids if normal(path) in named}, wanted)
    firings = judge_change(files, changed, branch)
    return changed, [firing for firing in firings if firing.check.kind == "forbid"]


def _checks_at(repository: ChangeReader, commit: str) -> list[CheckFile]:
    ids = {}
    listed = repository.git("ls-tree", "-z", "-r", repository.tree(commit))
    for before in listed.split(f"{FILE_NAME}\0")[:-1]:
        if before.endswith(("\t", "/")):
            entry = before.rpartition("\0")[2] + FILE_NAME
            mode, _, blob, path = entry.replace("\t", " ", 1).split(" ", 3)
            if mode == _LINK:
                target = posixpath.join(parent(path), repository.git("cat-file", "blob", blob))
                [blob] = repository.ids(f"{commit}:{posixpath.normpath(target)}")
            if not blob:
                raise InvalidInput(f"{path} is a link that leads to no committed file.")
            ids[normal(parent(path))] = blob
    blobs = repository.blobs(ids.values())
    return [load_checks(folder, blobs[blob]) for folder, blob in ids.items()]


def _broken(
    repository: ChangeReader, files: list[CheckFile], changed: list[ChangedFile]
) -> list[CheckProblem]:
    """List the problems of the checks files as the change leaves them, so that a repair passes."""
    problems = {file.path: file.problems for file in files}
    for each in changed:
        if posixpath.basename(each.path) == FILE_NAME:
            problems[each.path] = ()
            if not (repository.root / each.path).is_symlink():
                data = repository.blobs([each.new_id]).get(each.new_id, b"")
                problems[each.path] = load_checks(parent(each.path), data).problems
    return [problem for found in problems.values() for problem in found]


def _severity(firing: Firing, strict: bool) -> str:
    """A generator may rightly change a protected file."""
    if strict or (firing.check.level != "remind" and firing.check.kind != "protect"):
        return "error"
    return "warning"
