"""References in a whole prompt or reply, which may hold edits, commands and listings."""

import re
import textwrap
from typing import Any

from briefgate.config.agents import Agent
from briefgate.paths.calls import read_call
from briefgate.paths.found import Found, has_extension
from briefgate.paths.lookalikes import words
from briefgate.paths.patches import read_patch
from briefgate.paths.programs import POWERSHELLS
from briefgate.paths.prose import read_prose
from briefgate.paths.shell import Shell

_PATCH = (
    r"(?P<patch>\*\*\* Begin Patch(?s:.*?)(?:^\*\*\* End Patch|\Z)"
    r"|(?:diff --git .*|--- .*\n\+\+\+ .*)"
    r"(?:\n(?:[-+ @\\].*|(?:index|new file|deleted file|similarity|rename) .*|(?=\n[-+ @])))*+)"
)
_PASTED_PATCH = re.compile(f"^{_PATCH}", re.MULTILINE)
_BLOCK = re.compile(
    rf"^(?:{_PATCH}"
    r"|[ \t]{0,8}(?P<fence>`{3,}+|~{3,}+)(?P<info>[^`\n]*+)\n"
    r"(?P<body>(?s:.*?))(?:^[ \t]{0,8}(?P=fence)[ \t]*$|\Z)"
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
_PLAIN = words("text txt plain plaintext console output log traceback pytb")


def read_prompt(found: Found, agent: Agent, text: str) -> None:
    """A prompt writes nothing, and the parts that the agent added refer to little."""
    for listing in agent.listings:
        kept, position = [], 0
        while position < len(text) and (start := listing.start.search(text, position)):
            end = listing.end and listing.end.search(text, start.end())
            kept.append(text[position : start.start()])
            position = max(end.end(), position + 1) if end else len(text)
            for file in (
                listing.keep.finditer(text[start.start() : position]) if listing.keep else ()
            ):
                path = found.place(file["path"] or "")
                if path is not None and not found.kind(path):
                    path = found.place(file["path"], found.frame.top)
                if path and found.kind(path):
                    found.add(path)
        text = "\n".join([*kept, text[position:]])
    position = 0
    has_patch = "\n+++ " in text or "*** Begin" in text
    for patch in _PASTED_PATCH.finditer(text) if has_patch else ():
        read_prose(found, text[position : patch.start()])
        read_patch(found, patch[0], write=False)
        position = patch.end()
    read_prose(found, text[position:])


def read_reply(found: Found, agent: Agent, text: str) -> None:
    """Agents without tool calls take their edits and commands from the model's text."""
    text, position = text.replace("\r\n", "\n"), 0
    for block in _BLOCK.finditer(text):
        before, position = text[position : block.start()], block.end()
        read_prose(found, before)
        if block["patch"]:
            read_patch(found, block["patch"])
        elif block["edit"]:
            _edited(found, before, certain=True)
        elif block["fence"]:
            _fenced(found, before, block["info"].strip(), block["body"])
        else:
            name = block["tag"] or block["function"] or block["invoked"]
            read_call(found, agent, name, _parameters(block["parameters"]))
    read_prose(found, text[position:])


def _fenced(found: Found, before: str, info: str, body: str) -> None:
    language = re.split(r"[\s:]", info.lower(), maxsplit=1)[0]
    if search := _SEARCH.search(body):
        _edited(found, body[: search.start()].strip() or before, certain=True)
    elif language in ("diff", "patch") or _PASTED_PATCH.match(body):
        read_patch(found, body)
    elif before.endswith("\n") and not before.endswith("\n\n") and _edited(found, before):
        return  # the whole of a file, under its name
    elif _SHELLS.fullmatch(language):
        script = re.sub(r"(?m)^\$ ", "", textwrap.dedent(body))
        Shell(found, found.frame.locate(".")).read(script, powershell=language in POWERSHELLS)
    elif not language or language in _PLAIN:
        read_prose(found, body)
    else:
        # Code refers to nothing, but its fence or an opening comment may say where it belongs.
        first = body.partition("\n")[0]
        comment = first if first.startswith(("# ", "// ", "-- ", "/* ", "<!-- ")) else ""
        read_prose(found, f"{info}\n{comment}")


def _edited(found: Found, before: str, *, certain: bool = False) -> bool:
    """Add the file that is named alone on the last line before an edit."""
    line = before.rstrip().rpartition("\n")[2].strip()
    name = line.strip("#*`: ")
    path = found.place(name)
    if not found.kind(path) and found.kind(from_root := found.place(name, found.frame.top)):
        path = from_root
    if not path or not (found.kind(path) == "file" or (has_extension(name) and " " not in name)):
        return False
    # A decorated name may head an excerpt as well as an edit.
    found.add(path, write=certain or name == line)
    return True


def _parameters(text: str) -> dict[str, Any]:
    values: dict[str, list[str]] = {}
    for parameter in _PARAMETER.finditer(text):
        values.setdefault(parameter["tag"] or parameter["name"], []).append(
            parameter["value"].strip()
        )
    return {name: given[0] if len(given) == 1 else given for name, given in values.items()}
