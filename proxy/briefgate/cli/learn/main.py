"""The command gathers what people typed and the failures that recur, as a task for an agent."""

import re
from bisect import bisect_left
from collections import defaultdict
from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace
from functools import cache
from itertools import pairwise
from pathlib import Path
from statistics import mode

import click

from briefgate.cli.api import open_checkout, settings_options
from briefgate.cli.replay.logs import chosen_logs
from briefgate.cli.replay.readers import LogEvent, LoggedCall, LoggedReply, LogPlace
from briefgate.cli.templates import render
from briefgate.cli.terminal import json_option, printable, say, say_json, warn
from briefgate.config.agents import Agent
from briefgate.config.loader import Flags
from briefgate.core.redaction import Redactor
from briefgate.core.text import one_line
from briefgate.wire.codec import as_dict, try_loads
from briefgate.workspace.paths.calls import read_ending
from briefgate.workspace.projects.git import ask_git

_BYTES_PER_TOKEN = 4
"""Bytes are a better guide than characters to the tokens of scripts other than Latin."""
_RECURS = 3
"""A failure is listed once it was seen in this many conversations."""
HOME = re.compile(r"(?:\b[A-Za-z]:|(?<![\w.]))[/\\]+(?:Users|home)[/\\]+([\w.-]+)")

_CODE = re.compile(r"(?s)```.*?(?:```|\Z)")
_ADDRESS = re.compile(
    r"(?a)(?<![\w.+-])[\w.+-]++@[\w-]+(?:\.[\w-]+)+|\b(?!127\.)(?:\d{1,3}\.){3}\d{1,3}\b"
)
_HANDLE = r"(?<=@)(?<![^\s(]@)[A-Za-z][\w-]*+(?![./]\w)"
_NOBODY = re.compile(r"(?i)admin|agent|claude|code|copilot|dev|node|root|runner|test|ubuntu|user")
"""Accounts often have these names, which are ordinary words too."""


def masker(redactor: Redactor, checkout: Path, folders: Iterable[str]) -> Callable[[str, int], str]:
    """Names are those of the checkout's authors, of the folders' owners, and any `@handle`."""
    names = {name for folder in folders for name in HOME.findall(folder)}
    authors = ask_git("-C", str(checkout), "log", "-5000", "--format=%an%n%cn")
    for author in set(authors.splitlines()):
        if "[bot]" not in author and author != "GitHub":
            names.update([author, *author.split()])
    names = {name for name in names if len(name.encode()) > 2 and not _NOBODY.fullmatch(name)}
    # A capital tells "Will" from "will". A name that has none is matched in any case.
    known = [re.escape(name) for name in sorted(names, key=len, reverse=True)]
    known = [re.sub(r"\A[^A-Z]+\Z", r"(?i:\g<0>)", name) for name in known]
    named = re.compile(rf"(?<![A-Za-z0-9])(?:{'|'.join([_HANDLE, *known])})s?(?![A-Za-z0-9])")

    @cache
    def shown(text: str, most: int) -> str:
        text = _CODE.sub("[code]", redactor.text(text))
        text = one_line(named.sub("[name]", HOME.sub("~", _ADDRESS.sub("[address]", text))))
        if len(text) > most:
            return f"{text[: most * 2 // 3]} … {text[-most // 3 :]}"
        return text

    return shown


@dataclass(frozen=True, slots=True)
class Remark:
    place: LogPlace
    person: int
    text: str
    after: str
    """The person answered this call, or these words of the model."""
    is_refusal: bool


class Digest:
    def __init__(self) -> None:
        self.remarks: list[Remark] = []
        self.sessions: set[str] = set()
        self.folders: set[str] = set()
        self.people: dict[str, int] = {}
        """Logs name nobody, so people are told apart by their home folders."""
        self._failures: defaultdict[str, dict[str, str]] = defaultdict(dict)
        """For each failure, this has the call that came next, by conversation."""
        self._said: set[tuple[str, str]] = set()

    def read(self, agent: Agent, events: Iterable[LogEvent]) -> None:
        after = ""
        calls: defaultdict[str, list[tuple[LoggedReply, LoggedCall]]] = defaultdict(list)
        for event in events:
            self.folders.add(event.place.cwd)
            if not isinstance(event, LoggedReply):
                if after and not (event.by_agent or event.is_copy):
                    self._add(event.place, agent.typed(*event.texts), after, is_refusal=False)
                continue
            is_new, said = not event.is_copy, "".join(event.texts)
            for call in event.calls.values():
                said = _brief(call, event.place)
                if call.reason and is_new:
                    place = replace(event.place, line=call.line)
                    self._add(place, call.reason, said, is_refusal=True)
                elif is_new:
                    calls[event.place.thread].append((event, call))
            if is_new:
                self.sessions.add(event.place.session)
            if said and not event.place.thread:
                after = said
        for thread in calls.values():
            for (reply, call), (_, following) in pairwise([*thread, thread[-1]]):
                failure = _failure(agent, call, reply.place)
                if failure:
                    self._failures[failure][reply.place.session] = _brief(following, reply.place)

    def failures(self) -> list[tuple[int, str, str]]:
        """List the conversations, the words and the commonest next call of each, most first."""
        rows = [
            (len(after), words, mode(after.values())) for words, after in self._failures.items()
        ]
        return sorted((row for row in rows if row[0] >= _RECURS), reverse=True)

    def _add(self, place: LogPlace, text: str, after: str, *, is_refusal: bool) -> None:
        text = text.strip()
        if text and (place.session, text) not in self._said:
            self._said.add((place.session, text))
            home = "".join(HOME.findall(place.cwd)[:1])
            person = self.people.setdefault(home, len(self.people) + 1)
            self.remarks.append(Remark(place, person, text, after, is_refusal))


def _brief(call: LoggedCall, place: LogPlace) -> str:
    """Name a call by its tool and its first text, which is a command or a path in most tools."""
    values = as_dict(try_loads(call.arguments)).values()
    subject = next((value for value in values if isinstance(value, str)), call.arguments)
    return f"{call.name} {subject.removeprefix(f'{place.cwd}/')}"


def _failure(agent: Agent, call: LoggedCall, place: LogPlace) -> str:
    """Name a failure by its call and the last line of its output. A refusal is no failure."""
    output = call.output or ""
    ending = read_ending(agent, call.name, call.arguments, output, call.is_error)
    if not ending.failed or call.reason is not None:
        return ""
    last_line = output.strip().rpartition("\n")[2]
    return f"{_brief(call, place)} -> {last_line}"


@click.command()
@click.argument("logs", nargs=-1, metavar="[LOG]...", type=click.Path(path_type=Path))
@click.option(
    "--tokens",
    type=click.IntRange(2000),
    default=20_000,
    show_default=True,
    help="The most to print. The oldest messages are left out.",
)
@json_option
@settings_options
def command(flags: Flags, logs: tuple[Path, ...], tokens: int, as_json: bool) -> None:
    """Print what people told their agents, as a task for yours: to draft rules from it.

    A LOG is as for `replay`. No model is called, and nothing is changed.

    \b
    To have your agent draft checks and lines for briefs:
      briefgate run -- claude "$(briefgate learn)"
    """
    with open_checkout(flags) as (project, services):
        chosen, digest = chosen_logs(project, logs), Digest()
        for reader, events in chosen:
            digest.read(services.agents.identify({}, reader.agent), events)
        mask = masker(services.redactor, project.home, digest.folders)
    warn(*chosen.warnings, lead="")
    if not chosen.opened:
        raise SystemExit(1)
    remarks = sorted(digest.remarks, key=lambda each: (each.place.time, each.place.line))

    def text(left_out: int) -> str:
        values = {"digest": digest, "named": logs, "left_out": left_out, "shown": mask}
        return printable(render("learn/task.jinja", remarks=remarks[left_out:], **values))

    def fits(left_out: int) -> bool:
        return len(text(left_out).encode()) < tokens * _BYTES_PER_TOKEN

    left_out = bisect_left(range(len(remarks)), True, key=fits)
    if as_json:
        say_json({"prompt": text(left_out), "messages": len(remarks), "left_out": left_out})
    else:
        say(text(left_out))
