"""The way into this package, and the parts of a prompt or reply: prose, edits and commands."""

import json
import re
from collections.abc import Iterator
from dataclasses import replace
from itertools import accumulate, chain

from briefgate.config.agent_rules import ListingRule
from briefgate.config.agents import Agent, cut_out, pattern
from briefgate.config.programs import WORDS, known_programs
from briefgate.core.values import Reference
from briefgate.workspace.paths.actions import FileChange
from briefgate.workspace.paths.calls import leading_members, parse_arguments, read_call
from briefgate.workspace.paths.collector import Budget, Collector, has_extension
from briefgate.workspace.paths.frame import Frame, Tree
from briefgate.workspace.paths.patches import read_patch, replacements_in_blocks
from briefgate.workspace.paths.prose import read_prose
from briefgate.workspace.paths.shell.session import Shell

# A streamed call is looked at after every chunk, so each look must stay short.
_OPENING = 4096
_MOVES = re.compile("cd|pushd|worktree")
_PATCH = (
    r"(?P<patch>\*\*\* Begin Patch(?s:.*?)(?:^\*\*\* End Patch|\Z)"
    r"|(?:diff --git .*|--- .*\n\+\+\+ .*)"
    r"(?:\n(?:[-+ @\\].*|(?:index|new file|deleted file|similarity|rename) .*|(?=\n[-+ @])))*+)"
)
_PASTED_PATCH = re.compile(f"^{_PATCH}", re.MULTILINE)
_BLOCK = re.compile(
    rf"^(?:{_PATCH}"
    r"|(?P<edit><{5,9} SEARCH(?s:.*?)(?:^>{5,9} REPLACE|\Z)))"
    r"|<(?:(?P<tag>[a-z]++_\w++)(?=>\s*+<\w+>)|function=(?P<function>[\w.-]++)"
    r"|invoke name=\"(?P<invoked>[\w.-]++)\")>"
    r"(?P<parameters>(?s:.*?))(?:</(?:(?P=tag)|function|invoke)>|\Z)",
    re.MULTILINE,
)
_PARAMETER = re.compile(
    r"<(?:(?!args>|file>\s*+<)(?P<tag>\w++)|parameter(?:=| name=\")(?P<name>\w++)\"?)>"
    r"(?P<value>.*?)(?:</(?:(?P=tag)|parameter)>|\Z)",
    re.DOTALL,
)
_SEARCH = re.compile(r"^(?:<{5,9}|-{5,9}) SEARCH", re.MULTILINE)
_SHELLS = re.compile(r"(?:\w+_)?(?:bash|sh|zsh|shell|powershell|pwsh|cmd|bat)(?:_\w+)?")


class Finder:
    """A finder gives references in order, each path once. No input makes it raise."""

    def __init__(
        self, tree: Tree, frame: Frame, agent: Agent, budget: Budget | None = None
    ) -> None:
        self._tree, self._frame, self.agent, self._budget = tree, frame, agent, budget

    def in_prompt(self, text: str) -> list[Reference]:
        """`text` is one user message, with a line break between its blocks.

        A prompt writes nothing, and the parts that the agent added refer to little.
        """
        found = Collector(self._tree, self._frame, self._budget, "prompt")
        text, position = self._affordable(text), 0
        for listing in self.agent.listings:
            text = _without_listing(found, listing, text)
        for patch in _PASTED_PATCH.finditer(text):
            read_prose(found, text[position : patch.start()])
            read_patch(found, patch[0], write=False)
            position = patch.end()
        read_prose(found, text[position:])
        return found.references()

    def in_reply(self, text: str) -> list[Reference]:
        return self.read_reply(text).references()

    def in_call(self, name: str, arguments: str) -> list[Reference]:
        """`arguments` is JSON text, or a custom tool's raw input."""
        return self.read_call(name, arguments).references()

    def after(self, name: str, arguments: str) -> "Finder":
        """Return the finder for the next call of a reply, which starts where this one ends."""
        if not self.may_run(name) or not _MOVES.search(arguments):
            return self
        found = self.read_call(name, arguments)
        worktrees = [*self._frame.worktrees(), *found.tree.added]
        frame = replace(self._frame, cwd=found.next_cwd, worktrees=worktrees.copy)
        return Finder(self._tree, frame, self.agent, self._budget)

    def delegates(self, name: str) -> bool:
        """Whether the tool starts or waits for a sub-agent."""
        return self.agent.tool(name).delegates

    def may_call_others(self, name: str) -> bool:
        rule = self.agent.tool(name)
        return bool(rule.wraps or rule.calls_on)

    def may_run(self, name: str) -> bool:
        return self.agent.tool(name).access == "run"

    def may_write(self, name: str) -> bool:
        """Return False if a call of this tool writes nothing, whatever its arguments."""
        return self.agent.tool(name).access not in ("read", "skip") or self.may_call_others(name)

    def writes_so_far(self, name: str, partial_arguments: str) -> list[Reference] | None:
        """Return what a streaming call writes, or None while that is not yet certain."""
        if not self.may_write(name):
            return []
        rule = self.agent.tool(name)
        if not rule.one_file:
            return None
        members = leading_members(partial_arguments[:_OPENING])
        named = any(self.agent.role(rule, key) == "path" for key in members)
        if not named or not members.keys() >= rule.reads_if.keys():
            return None
        return [each for each in self.in_call(name, json.dumps(members)) if each.write]

    def _affordable(self, text: str) -> str:
        return self._budget.read(text) if self._budget else text

    def read_reply(self, text: str) -> Collector:
        """Agents without tool calls take their edits and commands from the model's text."""
        found = Collector(self._tree, self._frame, self._budget, "glance")
        text = self._affordable(text).replace("\r\n", "\n").replace("\r", "\n")
        position, block = 0, _BLOCK.search(text)
        for start, end, info, body in [*_fences(text), (len(text), len(text), "", "")]:
            while block and block.start() < start:
                _unfenced(found, self.agent, text[position : block.start()], block)
                position = block.end()
                block = _BLOCK.search(text, position)
            if start < position:
                continue  # It lies in the content of a patch or a call.
            read_prose(found, text[position:start])
            if start < end:
                _fenced(found, text[position:start], info.strip(), body)
            position = end
            if block and block.start() < end:
                block = _BLOCK.search(text, end)
        return found

    def read_call(self, name: str, arguments: str) -> Collector:
        """Find both a call's references and its actions."""
        found = Collector(self._tree, self._frame, self._budget)
        read_call(found, self.agent, name, parse_arguments(self._affordable(arguments)))
        return found


def _without_listing(found: Collector, listing: ListingRule, text: str) -> str:
    kept, parts = cut_out(listing, text)
    if listing.keep:
        for file in chain.from_iterable(map(pattern(listing.keep).finditer, parts)):
            path = _place_here_or_at_root(found, file["path"] or "")
            if path and found.kind(path):
                found.add(path)
    return kept


def _fences(text: str) -> Iterator[tuple[int, int, str, str]]:
    """Yield each fenced block's start, end, info string and body."""
    if "```" not in text and "~~~" not in text:
        return
    from markdown_it import MarkdownIt

    offsets = [0, *accumulate(len(line) + 1 for line in text.split("\n"))]
    for token in MarkdownIt("zero").enable(["fence", "list"]).disable("inline").parse(text):
        if token.type == "fence" and token.map:
            end = min(offsets[token.map[1]] - 1, len(text))
            yield offsets[token.map[0]], end, token.info, token.content


def _unfenced(found: Collector, agent: Agent, before: str, block: re.Match[str]) -> None:
    read_prose(found, before)
    if block["patch"]:
        read_patch(found, block["patch"])
    elif block["edit"]:
        _edited(found, before, FileChange(replacements=replacements_in_blocks(block["edit"])))
    else:
        values: dict[str, list[str]] = {}
        for each in _PARAMETER.finditer(block["parameters"]):
            values.setdefault(each["tag"] or each["name"], []).append(each["value"].strip())
        arguments = {key: given[0] if len(given) == 1 else given for key, given in values.items()}
        read_call(found, agent, block["tag"] or block["function"] or block["invoked"], arguments)


def _fenced(found: Collector, before: str, info: str, body: str) -> None:
    language = re.split(r"[\s:]", info.lower(), maxsplit=1)[0]
    follows_a_line = before.endswith("\n") and not before.endswith("\n\n")
    search = _SEARCH.search(body)
    if search:
        change = FileChange(replacements=replacements_in_blocks(body))
        _edited(found, body[: search.start()].strip() or before, change)
    elif language in ("diff", "patch") or _PASTED_PATCH.match(body):
        read_patch(found, body)
    elif follows_a_line and _edited(found, before, FileChange(content=body)):
        return  # the whole of a file, under its name
    elif _SHELLS.fullmatch(language):
        script = re.sub(r"(?m)^\$ ", "", body)
        powershell = language in known_programs().powershells
        Shell(found, found.frame.locate(".")).read(script, powershell=powershell)
    elif not language or language in WORDS["plain"]:
        read_prose(found, body)
    else:
        # Code refers to nothing, but its fence or an opening comment may say where it belongs.
        comment = body.partition("\n")[0]
        if not comment.startswith(("# ", "// ", "-- ", "/* ", "<!-- ")):
            comment = ""
        read_prose(found, f"{info}\n{comment}")


def _edited(found: Collector, before: str, change: FileChange) -> bool:
    """Add the file that is named alone on the last line before an edit."""
    line = before.rstrip().rpartition("\n")[2].strip()
    name = line.strip("#*`: ")
    path = _place_here_or_at_root(found, name)
    if not path or not (found.kind(path) == "file" or (has_extension(name) and " " not in name)):
        return False
    # A decorated name may head an excerpt as well as an edit.
    found.add(path, change.content is None or name == line, change)
    return True


def _place_here_or_at_root(found: Collector, name: str) -> str | None:
    path, from_root = found.place(name), found.place(name, found.frame.top)
    if not found.kind(path) and found.kind(from_root):
        return from_root
    return path
