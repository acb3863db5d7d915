"""`briefgate replay` tries today's briefs and checks on agents' logs, or on commits."""

import sys
from concurrent.futures import ThreadPoolExecutor
from dataclasses import asdict
from functools import cache, partial
from pathlib import Path
from typing import Any

import click

from briefgate.cli.api import open_checkout, settings_options
from briefgate.cli.check import open_repository
from briefgate.cli.replay.logs import chosen_logs
from briefgate.cli.replay.player import play
from briefgate.cli.templates import show
from briefgate.cli.terminal import count, json_option, say, say_json, warn
from briefgate.config.loader import Flags
from briefgate.core.errors import InvalidInput
from briefgate.core.text import one_line
from briefgate.features.briefs.audit import formats_found
from briefgate.features.checks.check import FILE_NAME, Firing
from briefgate.features.checks.file import KINDS, judge_change, needs_text
from briefgate.features.checks.loader import ProjectChecks
from briefgate.workspace.projects.checkouts import branch_of
from briefgate.workspace.projects.folder_project import FolderProject


@click.command()
@click.argument("logs", nargs=-1, metavar="[LOG]...", type=click.Path(path_type=Path))
@click.option(
    "--commits",
    type=click.IntRange(1),
    metavar="N",
    help="Judge the last N commits by today's checks, and read no logs.",
)
@click.option(
    "--examples",
    type=click.IntRange(0),
    default=3,
    show_default=True,
    help="Firings to show for each check.",
)
@json_option
@settings_options
def command(
    flags: Flags, logs: tuple[Path, ...], commits: int | None, examples: int, as_json: bool
) -> None:
    """Show what today's briefs and checks would have done in logged conversations.

    A LOG is a log of Claude Code, Codex or Copilot CLI, from any machine, or a folder of them. The
    default is this project's logs on this machine. No model is called, and nothing is changed.
    """
    if commits and logs:
        raise click.UsageError("Give either logs or --commits.")
    with open_checkout(flags) as (project, services):
        if commits:
            replay_commits(project, commits, examples=examples, as_json=as_json)
            return
        report = play(chosen_logs(project, logs), project, services, examples)
        found = formats_found(services.briefs, project.tree())
        off = found.keys() - project.settings.briefs.formats
    if off:
        report.warnings.append(
            f"Rule files in the format {' and '.join(sorted(off))} were left out. "
            "`briefgate init` turns them on."
        )
    if not report.logs:
        report.warnings.append("`briefgate replay --commits 300` needs no logs.")
    warn(*report.warnings, lead="")
    if as_json:
        say_json(asdict(report))
    elif report.logs:
        show("replay/report.jinja", **asdict(report))


def replay_commits(project: FolderProject, number: int, *, examples: int, as_json: bool) -> None:
    files = ProjectChecks(project.tree()).all()
    if not files:
        raise InvalidInput(f"There is no {FILE_NAME} here to try. `briefgate init` helps with one.")
    repository, branch = open_repository(project.home), branch_of(project.home)
    warnings = [str(problem) for file in files for problem in file.problems]
    # A merge repeats its branch's commits. The first commit of a shallow clone adds every file.
    options = ("--parents", "--min-parents=1", "--max-parents=1", "--ignore-missing")
    commits = repository.git("rev-list", *options, f"-{number}", "HEAD", "--").splitlines()
    checks = [check for file in files for check in file.checks]
    fired: dict[object, list[dict[str, Any]]] = {check: [] for check in checks}
    wanted = cache(partial(needs_text, files))

    def judge(line: str) -> tuple[str, list[Firing]]:
        commit, previous = line.split()
        changed = repository.read(repository.between(previous, commit), wanted)
        warnings.extend(f"{x.path} was not read: it {x.problem}" for x in changed if x.problem)
        return commit, judge_change(files, changed, branch)

    with ThreadPoolExecutor(4) as pool:  # Most of the time is git's.
        results, hidden = pool.map(judge, commits), not sys.stderr.isatty()
        with click.progressbar(results, len(commits), file=sys.stderr, hidden=hidden) as progress:
            for commit, firings in progress:
                for each in firings:
                    where = {"commit": commit, "path": each.path, "line": each.line}
                    fired[each.check].append(where | {"text": each.text})
    report: dict[str, Any] = {
        "commits": len(commits),
        "checks": [
            {"name": check.name, "file": check.file, "firings": fired[check]}
            for check in checks
            if check.kind in KINDS
        ],
        "not_tried": [check.name for check in checks if check.kind not in KINDS],
        "warnings": sorted(set(warnings)),
    }
    if as_json:
        say_json(report)
        return
    warn(*report["warnings"], lead="")
    say(f"Judged {count(report['commits'], 'commit')} by today's checks.")
    for tried in report["checks"]:
        found = tried["firings"]
        among = count(len({firing["commit"] for firing in found}), "commit")
        say(f"\n{tried['name']}: {count(len(found), 'firing')} in {among}", bold=True)
        for firing in found[:examples]:
            place = f"{firing['commit'][:10]} {firing['path']}:{firing['line']}"
            say(f"  {place}  {one_line(firing['text'])[:120]}".rstrip())
        if len(found) > examples:
            say(f"  and {len(found) - examples:,} more, which --examples shows")
    if report["not_tried"]:
        say(f"\nNot tried, since commits show no calls: {', '.join(report['not_tried'])}.")
