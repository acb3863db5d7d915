"""What the model and the person read about checks. `spell` gives a path as the client knows it."""

import re
from collections.abc import Callable, Sequence
from functools import partial

from briefgate.config.agents import Agent
from briefgate.core.text import inert, one_line
from briefgate.core.trace import TracedFiring
from briefgate.features.checks.check import Check, Firing
from briefgate.features.checks.file import CheckFile, command_line
from briefgate.governor.events import ToolCall
from briefgate.workspace.paths.actions import CommandRun

Spell = Callable[[str], str]

WITHDRAWN = "The checks in {} no longer apply."
REPLACED = "This replaces the earlier list of the checks in {}:"
_TO_ALLOW = "To lift it for this conversation, type `allow {}`."
_LONGEST_LISTING = 8192
_LONGEST_SAY = 2000
_LONGEST_QUOTE = 200
_MOST_FIRINGS = 10
_TO_PASS = "with no pipe or `;` after it, or joined by `&&` to the commit or push"
_ABOUT_SECRETS = re.compile(r"secret|pass[wp]|token|credential|auth|key|login|private", re.I)
_VALUE = re.compile(
    r"""'[^']*'?|"[^"]*"?|(?<=\w[=:])\S+|(?<=\s-p)\S+|(?=[\w+/-]{0,60}[A-Z])[\w+/-]{32,}"""
)
_WORD = re.compile(r"[^\W_]+")
_PLAIN = re.compile(r"\D{1,24}|\d{1,4}|[a-z]{1,8}[23]")
_RUN = re.compile(r"…(?:[^\w'\"]{0,3}…)+")


def listing(file: CheckFile, spell: Spell) -> str:
    """One line for each check, to go with the folder's brief."""
    lines = [f"Checks in {safe(spell(file.path))}. A call that breaks one is sent back:"]
    room = _LONGEST_LISTING
    for index, check in enumerate(file.checks):
        line = f"- {safe(check.name)} ({_terms(check)}): {_say(check)}"
        room -= len(line)
        if room < 0:
            lines.append(f"- {len(file.checks) - index} more are in that file.")
            break
        lines.append(line)
    return "\n".join(lines)


def not_run(firings: Sequence[Firing], spell: Spell) -> str:
    """A stopped call's result. It quotes the model's own call, so it is no instruction."""
    return f"Not run: nothing was changed. This call breaks a check.\n{_offences(firings, spell)}"


def advice(firings: Sequence[Firing], spell: Spell) -> str:
    """What the repository says to do about a stopped call."""
    levels = {firing.level for firing in firings}
    closing = "Follow it first. If it does not apply here, repeat the call and it will run."
    if "block" in levels:
        closing = (
            "No call runs while it breaks the check. Follow the check, and do not work around it. "
            "If the task cannot be done that way, say so."
        )
    elif "ask" in levels:
        closing = (
            "Only the person can allow this. Do not work around it. If the task needs it, end your "
            "turn and say why; they are shown what to type."
        )
    return f"{_says(firings, spell)}\n{closing}"


def not_counted(firings: Sequence[Firing], agent: Agent) -> list[str]:
    """The command of a blocking `run` has run, and its status could not be seen."""
    checks = _checks([firing for firing in firings if firing.hidden])
    how = f"Run it {_TO_PASS}. {agent.status_advice}".strip()
    if not agent.reports_status:
        checks = [check for check in checks if check.before != ("finish",)]
        how = "Before a commit or push, run it in the same call, joined by `&&`."
    return [
        f"A run has not counted for the check {safe(check.name)}: it was not seen to pass. {how}"
        for check in checks
    ]


def at_finish(firings: Sequence[Firing], spell: Spell) -> str:
    return (
        f"Before you finish: a check of this project is not met.\n{_offences(firings, spell)}\n"
        f"{_says(firings, spell)}\nDo that now. If it does not apply here, say why in a sentence. "
        "The person has read your answer, so do not repeat it."
    )


def afterwards(firings: Sequence[Firing], spell: Spell) -> str:
    closing = "Put that right, unless it has been undone."
    if all(firing.level == "remind" for firing in firings):
        closing = "Put that right, unless the check does not apply here."
    if all(firing.is_soft for firing in firings):
        closing = "If that is not the work of the file's own generator, undo it."
    return (
        f"Your last edit or command broke a check.\n{_offences(firings, spell)}\n"
        f"{_says(firings, spell)}\n{closing}"
    )


def notice(firings: Sequence[Firing], what: str, detail: str = "") -> str:
    """The person reads this, and the texts of the next four. The default detail is the offence."""
    names = [f"{safe(each.name)} ({safe(each.file)}:{each.line})" for each in _checks(firings)]
    detail = inert(detail[:_LONGEST_SAY]) or f"{offence(firings[0], str, firings)}."
    return f"The check{'s' * (len(names) > 1)} {', '.join(names)} {what}: {detail}"


def ended(firings: Sequence[Firing], tool: str) -> str:
    """The reply ends at this call."""
    stopped = notice(firings, f"stopped a call of {safe(tool)}")
    return f"{stopped} Nothing was run. {_remedy(firings[0])}"


def question(firings: Sequence[Firing]) -> str:
    """Return "" unless the person's leave is all that the call lacks."""
    if any(firing.level != "ask" for firing in firings):
        return ""
    return f"{notice(firings, 'needs your leave')} {_say(firings[0].check)}"


def asked(firing: TracedFiring) -> str:
    name, what = safe(firing.name), safe(firing.call or firing.path)
    return f"The check {name} stopped `{what}`. {_TO_ALLOW.format(name)}"


def unmet(firing: Firing) -> str:
    return f"{notice([firing], 'is not met')} {_remedy(firing)}"


def masked(text: str, firings: Sequence[Firing]) -> str:
    """Quote a line or a command without the values in it, so that no check collects secrets.

    The checks' own words stay. Other words go if they are quoted, assigned or odd, and all of them
    go if a check is about secrets.
    """
    own = " ".join(f"{check.name} {check.say} {check.source}" for check in _checks(firings)).lower()
    is_strict = _ABOUT_SECRETS.search(own)

    def shown(word: re.Match[str], *, is_value: bool = False) -> str:
        is_plain = _PLAIN.fullmatch(word[0]) and not (is_value or is_strict)
        return word[0] if is_plain or word[0].lower() in own else "…"

    text = _VALUE.sub(lambda value: _WORD.sub(partial(shown, is_value=True), value[0]), text[:1000])
    return _RUN.sub("…", _WORD.sub(shown, text))


def calls(made: Sequence[ToolCall], firings: Sequence[Firing]) -> str:
    """Describe calls by their tools and commands, for a trace."""
    described = []
    for call in made[:_MOST_FIRINGS]:
        runs = [each for each in call.actions if isinstance(each, CommandRun)][:_MOST_FIRINGS]
        lines = [masked(command_line(run.spellings[0])[0].decode(), firings) for run in runs]
        described.append(f"{call.name}: {'; '.join(lines)}".removesuffix(": "))
    return ", ".join(described)


def offence(firing: Firing, spell: Spell, others: Sequence[Firing] = ()) -> str:
    """The `others` fired with it, and may show that its text holds a secret."""
    check, path = firing.check, safe(spell(firing.path))
    if firing.checkout:
        path = safe(f"{firing.checkout}/{firing.path}")
    text = safe(masked(firing.text, [firing, *others]))
    match check.kind:
        case "forbid":
            place = f"{path}:{firing.line}" if firing.line else path
            return f"{place} adds `{text}`"
        case "protect":
            return f"{path} is protected"
        case "command":
            return f"it runs `{text}`"
        case "tool" if check.unless:
            return f"it calls {safe(firing.text)} with no match for `{safe(check.unless.source)}`"
        case "tool":
            return f"it calls {safe(firing.text)}"
        case "run":
            wanted = safe(check.source)
            return f"{path} was changed, and no command that matches `{wanted}` has passed since"
        case "with":
            return f"{path} was changed, and nothing in {_globs(check.globs)} was"


def _remedy(firing: Firing) -> str:
    if firing.level == "ask":
        return f"{_say(firing.check)} {_TO_ALLOW.format(safe(firing.check.name))}"
    return _say(firing.check)


def _offences(firings: Sequence[Firing], spell: Spell) -> str:
    lines = [f"- {safe(each.check.name)}: {offence(each, spell, firings)}" for each in firings]
    if len(lines) > _MOST_FIRINGS:
        lines[_MOST_FIRINGS:] = [f"- and {len(lines) - _MOST_FIRINGS} more"]
    return "\n".join(lines)


def _says(firings: Sequence[Firing], spell: Spell) -> str:
    return "\n".join(
        f"The check {safe(check.name)}, in {safe(spell(check.file))}, says: {_say(check)}"
        for check in _checks(firings)
    )


def _checks(firings: Sequence[Firing]) -> list[Check]:
    return list(dict.fromkeys(firing.check for firing in firings))[:_MOST_FIRINGS]


def _terms(check: Check) -> str:
    files = "any file"
    if check.files != ("**",):
        files = _globs(check.files)
    match check.kind:
        case "forbid":
            terms = f"in {files}"
        case "protect":
            terms = f"do not {check.on} {_globs(check.globs)}"
            if check.pattern:
                terms += f"; except by `{safe(check.source)}`"
        case "command" | "tool":
            terms = f"{check.kind} `{safe(check.source)}`"
        case _:
            terms = f"after changing {files}, before you {' or '.join(check.before)}"
    if check.branches:
        terms += f"; on the branch {_globs(check.branches)}"
    if check.kind == "run" and check.level != "remind":
        terms += f"; it must be seen to pass: run it {_TO_PASS}"
    if check.level == "ask":
        terms += "; the person can allow an exception"
    return terms


def _globs(globs: Sequence[str]) -> str:
    return f"`{one_line(' '.join(globs))[:_LONGEST_QUOTE]}`"


def _say(check: Check) -> str:
    return inert(check.say[:_LONGEST_SAY])


def safe(text: str) -> str:
    line = one_line(text[: 4 * _LONGEST_QUOTE])
    return inert(line if len(line) <= _LONGEST_QUOTE else f"{line[:_LONGEST_QUOTE]}…")
