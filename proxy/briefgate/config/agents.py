"""What we know of each agent, read from rules/agents/.

A recognised agent follows its own file and then general.yaml. Any other client may be one of
them in disguise (behind another proxy, say), so it follows general.yaml and then every file.
"""

import functools
import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from itertools import chain
from pathlib import Path
from typing import Annotated, Any, get_args, get_origin

from msgspec import Struct
from msgspec.structs import fields

from briefgate.config.agent_rules import (
    AgentRules,
    ListingRule,
    MessageKind,
    ResultRule,
    Role,
    ToolRule,
)
from briefgate.config.documents import bundled_rules, is_bundled, load
from briefgate.core.errors import ConfigError

GENERAL = "general"

# Agents introduce themselves first. Further down come the user's own files, which may say anything.
_OPENING = 500
_MOST_EXAMPLES = 12
_LONGEST_NAME = 200
_REMINDER = ListingRule("<system-reminder>", "</system-reminder>")


@functools.lru_cache(maxsize=1024)
def pattern(regex: str) -> re.Pattern[str]:
    return re.compile(regex, re.MULTILINE)


def cut_out(rule: ListingRule, text: str) -> tuple[str, list[str]]:
    """Return the text without the parts that the rule marks, and those parts."""
    kept, parts, position = [], [], 0
    while position < len(text) and (start := pattern(rule.start).search(text, position)):
        end = rule.end and pattern(rule.end).search(text, start.end())
        kept.append(text[position : start.start()])
        position = max(end.end(), position + 1) if end else len(text)
        parts.append(text[start.start() : position])
    return "\n".join([*kept, text[position:]]), parts


class Stated(Struct, frozen=True):
    """Where an agent says that it works. Unstated fields are empty."""

    cwd: str = ""
    root: str = ""
    branch: str = ""


class Agent:
    def __init__(self, name: str, own: AgentRules, others: Sequence[AgentRules]) -> None:
        self.name = name
        self.launch, self.hooks, self.needs_text = own.launch, own.hooks, own.needs_text
        self.repeats_requests = own.repeats_requests
        self.reports_status = any(rule.status or rule.passed for rule in own.results)
        self.status_advice = own.status_advice
        files = (own, *others)
        self.todos = tuple(dict.fromkeys(todo for file in files for todo in file.todos))
        self.tabs = next((file.tabs for file in files if file.tabs), None)
        self.listings = tuple(dict.fromkeys(rule for file in files for rule in file.listings))
        self.loads, self.labels = own.loads, own.labels
        self._own, self._files = own, files
        # In general.yaml the tool names are guesses, so every named tool comes before them.
        naming = (*others, own) if name == GENERAL else files
        self._tools = [rule for file in naming for rule in file.tools]
        self._roles = [item for file in files for item in file.arguments.items()]
        self._tool = functools.lru_cache(maxsize=512)(self._find_tool)
        self._role = functools.lru_cache(maxsize=2048)(self._find_role)

    def conversation(self, headers: Mapping[str, str]) -> str:
        for file in self._files:
            found = list(filter(None, (headers.get(name.lower()) for name in file.conversation)))
            if found:
                return "/".join(found)
        return ""

    def is_approver(self, headers: Mapping[str, str]) -> bool:
        return any(_has_header(file.approver, headers) for file in self._files)

    def is_sub_agent(self, headers: Mapping[str, str]) -> bool:
        return any(_has_header(file.sub_agent, headers) for file in self._files)

    def parent(self, headers: Mapping[str, str]) -> str:
        """Return the conversation that started a sub-agent, or ""."""
        names = [name.lower() for file in self._files for name in file.parent]
        if not self.is_sub_agent(headers):
            return ""
        return next(filter(None, map(headers.get, names)), "")

    def typed(self, *blocks: str) -> str:
        """Return what a person typed of the texts of one user message."""
        regexes = [regex for file in self._files for regex in file.not_typed]
        kept = [block for block in map(str.strip, blocks) if not _opens_with(regexes, block)]
        # What a reminder quotes may hold its closing tag.
        start, end = _REMINDER.start, _REMINDER.end
        kept = [block for block in kept if not (block.startswith(start) and block.endswith(end))]
        words = self.own_words("\n".join(kept)).strip()
        if _opens_with(regexes, words):
            return ""
        return words

    def own_words(self, prompt: str) -> str:
        """Return a user message without the parts that the agent wrote."""
        for rule in (*self.listings, _REMINDER):
            prompt, _ = cut_out(rule, prompt)
        return prompt

    def is_side(
        self, headers: Mapping[str, str], *, system: str, last_user: str, has_tools: bool
    ) -> bool:
        """Say whether a request is a title, summary or the like, and not a turn of the work."""
        if self._own.side.without_tools and not has_tools:
            return True
        return any(
            _has_header(file.side.headers, headers)
            or _opens_with(file.side.system, system)
            or _opens_with(file.side.last_user, last_user)
            for file in self._files
        )

    def stated(self, text: str, source: MessageKind) -> Stated:
        """Return the last directory, root and branch that one block of text states."""
        # The general statements are loose, so they give way to an agent's own.
        files = (self._own,) if self._own.states and self.name != GENERAL else self._files
        regexes = [regex for file in files for regex in file.states.get(source, ())]
        matches = [match for regex in regexes for match in pattern(regex).finditer(text)]
        found: dict[str, str] = {}
        for match in sorted(matches, key=re.Match.start):
            found |= {name: value.strip() for name, value in match.groupdict().items() if value}
        return Stated(**found)

    def examples_end(self, user_texts: Sequence[str]) -> int:
        """Count the leading user texts that, with the replies to them, are canned examples."""
        for count, text in enumerate(user_texts[:_MOST_EXAMPLES], 1):
            if any(_opens_with(file.examples_end, text) for file in self._files):
                return count
        return 0

    def tool(self, name: str) -> ToolRule:
        return self._tool(name[-_LONGEST_NAME:])

    def result(self, tool: str) -> ResultRule:
        """Only a recognised agent's frames are trusted."""
        fitting = (rule for rule in self._own.results if pattern(rule.tools).fullmatch(tool))
        return next(fitting, ResultRule(tools=""))

    def role(self, tool: ToolRule, argument: str) -> Role | None:
        """Say what an argument of this tool holds, if its name tells."""
        return tool.arguments.get(argument) or self._role(argument[-_LONGEST_NAME:])

    def _find_tool(self, name: str) -> ToolRule:
        short = _snake_case(re.split(r"__|[./:]", name)[-1])
        fitting = (rule for rule in self._tools if pattern(rule.name).fullmatch(short))
        return next(fitting, ToolRule(name=""))

    def _find_role(self, argument: str) -> Role | None:
        name = _snake_case(argument)
        return next((role for role, names in self._roles if pattern(names).fullmatch(name)), None)


class Agents:
    def __init__(self, files: Mapping[str, AgentRules]) -> None:
        general = files[GENERAL]
        known = {name: rules for name, rules in files.items() if name != GENERAL}
        self.general = Agent(GENERAL, general, list(known.values()))
        self._agents = {name: Agent(name, rules, [general]) for name, rules in known.items()}
        self._recognition = {name: rules.recognise for name, rules in known.items()}

    def __iter__(self) -> Iterator[Agent]:
        return iter(self._agents.values())

    def named(self, name: str) -> Agent | None:
        return self.general if name == GENERAL else self._agents.get(name)

    def recognise(self, system_text: str) -> str | None:
        for name, rules in self._recognition.items():
            if _opens_with(rules.system, system_text):
                return name
        return None

    def identify(self, headers: Mapping[str, str], recognised: str | None) -> Agent:
        """`headers` have lower-case names, and count for more than the system prompt."""
        for name, rules in self._recognition.items():
            if _has_header(rules.headers, headers):
                return self._agents[name]
        return self._agents.get(recognised or GENERAL, self.general)


def load_agents(rules_dir: str) -> Agents:
    """The user's agents are tried first, and replace the bundled ones of the same name."""
    folders = [Path(rules_dir)] if rules_dir else []
    files: dict[str, AgentRules] = {}
    for folder in (*folders, bundled_rules()):
        for path in sorted((folder / "agents").glob("[!.]*")):
            if path.suffix in (".yaml", ".yml") and path.stem not in files:
                files[path.stem] = load(path, AgentRules)
                if not is_bundled(path):
                    _check_file(files[path.stem], path)
    return Agents(files)


def _check_file(rules: AgentRules, path: Path) -> None:
    for field in fields(rules):
        _check(getattr(rules, field.name), field.type, f"{path}: `{field.name}` is wrong.")
    for regex in chain.from_iterable(rules.states.values()):
        groups = pattern(regex).groupindex.keys()
        if not (groups and groups <= {"cwd", "root", "branch"}):
            advice = f"Name the groups of {regex!r} cwd, root or branch."
            raise ConfigError(f"{path}: `states` is wrong. {advice}")


def _check(value: Any, kind: Any, wrong: str) -> None:
    """Compile each regular expression in a value of this type. `wrong` begins an error."""
    if isinstance(value, Struct):
        for field in fields(value):
            _check(getattr(value, field.name), field.type, wrong)
    elif get_origin(kind) is dict:
        for item in value.values():
            _check(item, get_args(kind)[1], wrong)
    elif get_origin(kind) is tuple:
        for item in value:
            _check(item, get_args(kind)[0], wrong)
    elif get_origin(kind) is Annotated and value:
        try:
            groups = pattern(value).groupindex
        except re.error as error:
            raise ConfigError(f"{wrong} In {value!r}: {error}.") from None
        for needed in set(get_args(kind)[1]) - groups.keys():
            raise ConfigError(f"{wrong} {value!r} needs (?P<{needed}>...).")


def _has_header(regexes: Mapping[str, str], headers: Mapping[str, str]) -> bool:
    sent = [name for name in regexes if name.lower() in headers]
    return any(pattern(regexes[name]).search(headers[name.lower()]) for name in sent)


def _opens_with(regexes: Iterable[str], text: str) -> bool:
    return any(pattern(regex).search(text, 0, _OPENING) for regex in regexes)


def _snake_case(name: str) -> str:
    return re.sub(r"(?<=[a-z0-9])(?=[A-Z])|[- ]", "_", name).lower()
