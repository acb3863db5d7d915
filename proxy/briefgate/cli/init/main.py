"""The command looks a checkout over and suggests briefs, or prints a task for an agent."""

import re
import shutil
from collections import Counter, defaultdict
from collections.abc import Iterator
from itertools import islice
from typing import NamedTuple

import click
from msgspec import Struct, to_builtins
from msgspec.structs import replace

from briefgate.cli.api import open_checkout, settings_options
from briefgate.cli.replay.logs import Logs, project_logs
from briefgate.cli.replay.player import play
from briefgate.cli.templates import program, render, show
from briefgate.cli.terminal import json_option, say, say_json, warn
from briefgate.config.loader import REPOSITORY_FILE, Flags
from briefgate.core.errors import Forbidden, Unavailable
from briefgate.features.briefs.audit import brief_name, formats_found, wants_brief
from briefgate.features.checks.loader import ProjectChecks
from briefgate.services import Services
from briefgate.workspace.projects import ProjectTree
from briefgate.workspace.projects.disk import inside
from briefgate.workspace.projects.folder_project import FolderProject
from briefgate.workspace.projects.git import ask_git
from briefgate.workspace.projects.tree import join, normal, parent

_AGENTS = ("claude", "codex")
"""These agents take a task as their one argument."""
_SUGGESTIONS = 5
_LATEST_LOGS = 25
"""So many of the agents' logs take a few seconds to read."""
_COMMITS = 2000
_DAY = 86_400
_RECENT = 90 * _DAY
_HALF_LIFE_DAYS = 30
_SWEEPING = 200
"""A commit of more files than this is an import or a reformat, unless there is no other."""
_LEAST_SHARE = 0.01
"""A folder with a smaller share of the recent commits is hardly worked in."""
_BUSY = 15
"""This many recent commits make a folder worth its own brief, though one above covers it."""
_NOT_WORK = ("lock", "lock.json", "lock.yaml", ".sum", ".snap")
_UPDATER = re.compile(r"(dependabot|renovate|github-actions|pre-commit-ci)\[bot\]")


class Suggestion(Struct, frozen=True):
    folder: str
    commits: int
    authors: int
    agent_calls: int


class _Commit(NamedTuple):
    time: int
    author: str
    paths: list[str]


def _busiest(tree: ProjectTree, calls: Counter[str]) -> Iterator[Suggestion]:
    """Yield the busiest folders first: by agents' calls, then by commits. Old ones count less."""
    history = _recent_commits(tree)
    commits: Counter[str] = Counter()
    weights: defaultdict[str, float] = defaultdict(float)
    authors: defaultdict[str, set[str]] = defaultdict(set)
    for commit in history:
        paths = (path for path in commit.paths if tree.kind(path) and not path.endswith(_NOT_WORK))
        for folder in set(map(parent, paths)):
            commits[folder] += 1
            weights[folder] += 0.5 ** ((history[0].time - commit.time) // _DAY / _HALF_LIFE_DAYS)
            authors[folder].add(commit.author)

    def rank(folder: str) -> tuple[int, float, int, str]:
        return -calls[folder], -weights[folder], -len(authors[folder]), folder

    for folder in sorted({*calls, *commits}, key=rank):
        if calls[folder] or commits[folder] >= len(history) * _LEAST_SHARE:
            yield Suggestion(folder, commits[folder], len(authors[folder]), calls[folder])


def _recent_commits(tree: ProjectTree) -> list[_Commit]:
    """Return the commits of the 90 days up to the last one, newest first, or none without git."""
    command = ["log", f"--max-count={_COMMITS}", "--no-merges", "--no-renames", "--relative"]
    command += ["--no-show-signature", "--name-only", "-z", "--format=%x01%ct %aN <%aE>"]
    output = ask_git(*tree.git_options, *command, tree.commit, "--")
    commits = []
    for entry in normal(output).split("\x01")[1:]:
        heading, _, names = entry.partition("\0")
        time, _, author = heading.partition(" ")
        paths = [name for name in names.lstrip("\n").split("\0") if name]
        if time.isdecimal() and paths and not _UPDATER.search(author):
            commits.append(_Commit(int(time), author.rpartition("<")[2], paths))
    commits = [each for each in commits if len(each.paths) <= _SWEEPING] or commits
    commits.sort(key=lambda commit: -commit.time)
    return [each for each in commits if commits[0].time - each.time <= _RECENT]


class Setup(Struct, frozen=True):
    has_config: bool
    found: dict[str, list[str]]
    """These are the rule files, by format."""
    formats: tuple[str, ...]
    """These formats are on, or will be once the settings file is written."""
    brief_name: str
    rule_files: list[str]
    """Files with the same text are listed once, and the outermost come first."""
    checks_files: list[str]
    logs: int
    suggestions: list[Suggestion]

    @property
    def suggested_briefs(self) -> list[str]:
        return [join(each.folder, self.brief_name) for each in self.suggestions]


def look_over(project: FolderProject, services: Services) -> Setup:
    briefs = services.briefs
    tree, settings, config = project.tree(), project.settings, project.home / REPOSITORY_FILE
    found, has_config = formats_found(briefs, tree), config.is_symlink() or config.exists()
    if not has_config:
        formats = tuple(dict.fromkeys([*settings.briefs.formats, *found]))
        settings = replace(settings, briefs=replace(settings.briefs, formats=formats))
    logs = sorted(project_logs(project), key=lambda path: path.stat().st_mtime)
    played = play(Logs(logs[-_LATEST_LOGS:], quiet=True), project, services, priced=False)
    texts = briefs.all(tree, replace(settings.briefs, formats=tuple(found))).briefs
    name = brief_name(briefs, tree, settings.briefs)
    hiding = [
        x.path for each in briefs.formats.formats.values() if each.nearest for x in each.sources
    ]
    # Otherwise a new brief would hide the one above it.
    may_nest = settings.briefs.inherit or name not in hiding
    busiest = (
        each
        for each in _busiest(tree, Counter({x.folder: x.calls for x in played.unbriefed}))
        if wants_brief(briefs, tree, each.folder, settings, may_nest and each.commits >= _BUSY)
    )
    return Setup(
        has_config=has_config,
        found=found,
        formats=settings.briefs.formats,
        brief_name=name,
        rule_files=sorted((x.path for x in texts), key=lambda path: (path.count("/"), path)),
        checks_files=[file.path for file in ProjectChecks(tree).all()],
        logs=len(logs),
        suggestions=list(islice(busiest, _SUGGESTIONS)),
    )


@click.command()
@click.option("--prompt", is_flag=True, help="Only print a task for your agent, to draft them.")
@json_option
@settings_options
def command(flags: Flags, prompt: bool, as_json: bool) -> None:
    """Set up this repository, and see where briefs and checks would help.

    Writes .briefgate/config.yaml if there is none, and nothing else.

    \b
    To have your agent draft briefs and checks:
      briefgate run -- claude "$(briefgate init --prompt)"
    """
    with open_checkout(flags) as (project, services):
        setup = look_over(project, services)
        root, known, faults = project.home, services.briefs.formats.formats, project.faults
    if prompt:
        task = render("init/task.jinja", setup=setup)
        if as_json:
            say_json({"prompt": task})
        else:
            say(task)
        return
    config = root / REPOSITORY_FILE
    if not setup.has_config:
        text = render("init/config.jinja", known=known, formats=setup.formats)
        if inside(root, config.parent) is None:
            raise Forbidden(f"{config.parent} is a link that leaves the project. Make it a folder.")
        try:
            config.parent.mkdir(exist_ok=True)
            with config.open("x", encoding="utf-8") as opened:
                print(text, file=opened)
        except OSError as error:
            name = error.filename or config
            raise Unavailable(f"{name} cannot be made: {error.strerror}.") from None
    purpose, step = _next_step(setup)
    if not as_json:
        warn(*faults, lead="")
        show("init/report.jinja", setup=setup, config=config, purpose=purpose, next_command=step)
        return
    say_json(
        {
            "config": str(config),
            "created": not setup.has_config,
            "formats": setup.formats,
            "found": setup.found,
            "problems": faults,
            "brief_name": setup.brief_name,
            "suggestions": to_builtins(setup.suggestions),
            "next": step,
        }
    )


def _next_step(setup: Setup) -> tuple[str, str]:
    """Return the purpose of the user's next step, and its command."""
    agent = next(filter(shutil.which, _AGENTS), _AGENTS[0])
    if not setup.checks_files:
        drafting = f'{program()} run -- {agent} "$({program()} init --prompt)"'
        return "have your agent draft briefs and checks for you to review", drafting
    if setup.logs:
        return "try the briefs and checks on past conversations", f"{program()} replay"
    return "start your agent", f"{program()} run -- {agent}"
