"""What a shell command reads and writes, following `cd` and plain variables. Nothing is run."""

import re
from collections.abc import Sequence
from itertools import dropwhile, takewhile

from briefgate.paths import programs
from briefgate.paths.found import LONGEST_PATH, Found, alternatives, has_extension
from briefgate.paths.lookalikes import is_lookalike, is_revision, is_usual_folder
from briefgate.paths.patches import read_patch
from briefgate.paths.programs import Program, Use
from briefgate.paths.prose import read_prose
from briefgate.paths.shell_syntax import (
    DOCUMENT,
    Assignment,
    Command,
    Subshell,
    lift_documents,
    parse,
    pieces,
)
from briefgate.paths.snippets import read_snippet

UNKNOWN = "\ue001"
"""Stands for a part of a word that only running the script would tell."""

_PART = re.compile(
    r"""\$?'(?P<single>[^']*+)'|"(?P<double>(?:[^"\\]++|\\.)*+)"|(?P<plain>(?:[^'"\\]++|\\.)++)""",
    re.DOTALL,
)
_SUBSTITUTION = r"\$(?:(?P<name>\w++)|\{(?P<braced>[^{}]*+)\}|\((?P<run>[^()]*+)\)|[(@*])|`[^`]*+`"
_IN_QUOTES = re.compile(rf'\\(?P<escaped>["\\$`\n])|{_SUBSTITUTION}')
_IN_PLAIN = re.compile(rf"\\(?P<escaped>.)|{_SUBSTITUTION}", re.DOTALL)
_SPECIAL = re.compile(r"""['"\\$`]""")
_CMDLET = re.compile(r"\b(?:Get|Set|Add|New|Copy|Move|Remove|Select|Test|Out)-[A-Z]")
_BACKSLASH = re.compile(r"\\(?=[\w.*\[]|[^\x00-\x7f])|(?<=[\w.])\\(?=$|[;|])")
_POWERSHELL_ASSIGNMENT = re.compile(r"\$(\w++) *= *")
_INSIDE_A_PATH = re.compile(r"(?<=/)\(([\w.-]+)\)(?=/)")
_SCRIPT_OPTION = re.compile(r"-[a-z]*c|-command|/c", re.IGNORECASE)
_OPTION = re.compile(r"-|\w+=|[\d.]+[smh]?$|\{\}$")
_POSITION = re.compile(r"::|(?<=\w\w):(?!/)|#L?\d")
_DEEPEST = 4
_COST_OF_AN_OPERATOR = 20
_UNLISTED = Program()


class Shell:
    """One shell session. `cwd` is as `Frame.locate` gives it."""

    def __init__(self, found: Found, cwd: str, *, may_write: bool = True) -> None:
        self._found, self._cwd, self._may_write = found, cwd, may_write
        self._variables: dict[str, list[str]] = {}
        self._documents: dict[str, str] = {}
        self._earlier: list[str] = []
        self._piped = ""
        self._depth = 0
        self._entered: tuple[str, int] | None = None

    def read(self, command: str | Sequence[str]) -> None:
        """Read a script, or the words of one command that no shell will split."""
        if isinstance(command, str):
            self._script(command)
        else:
            self._run(list(command), "")
        self._leave()

    def _script(self, script: str) -> None:
        script = lift_documents(script, self._documents)
        if self._found.frame.windows or _CMDLET.search(script):
            script = _BACKSLASH.sub("/", script).replace("`\n", " ")
            script = _POWERSHELL_ASSIGNMENT.sub(r"\1=", script)
        # Models often leave the brackets of `app/(shop)/page.tsx` unquoted.
        script = _INSIDE_A_PATH.sub(r"\\(\1\\)", script) if "/(" in script else script
        outer: list[str] = []
        for text, mask, operators in pieces(script):
            if not self._found.afford(operators * _COST_OF_AN_OPERATOR + 1):
                read_prose(self._found, text)
                continue
            for step in parse(text, mask):
                if isinstance(step, Command):
                    self._command(step)
                elif isinstance(step, Assignment):
                    self._assign(step)
                elif step is Subshell.ENTER:
                    outer.append(self._cwd)
                else:
                    self._cwd = outer.pop()

    def _assign(self, step: Assignment) -> None:
        values = [word for value in step.values for word in self._expand(value)]
        self._variables[step.name] = values
        for value in values if len(step.values) > 1 else ():
            self._use(Use.GUESS, value, self._cwd)

    def _command(self, command: Command) -> None:
        stdin, self._piped = self._piped, ""
        words = [word for raw in command.words for word in self._expand(raw)]
        cwd, redirected = self._cwd, False
        targets: list[tuple[Use, str]] = []
        for operator, raw in command.redirections:
            if raw.startswith(DOCUMENT):
                stdin = self._documents.get(raw, "")
                self._documents[raw] = ""  # read once, however often the script names it
            elif not operator.endswith("&"):
                redirected |= ">" in operator
                use = Use.WRITE if ">" in operator else Use.GUESS
                targets += [(use, word) for word in self._expand(raw)]
        if words == ["cat"] and not redirected:
            self._piped = stdin
        self._run(words, stdin)
        for use, word in targets:
            self._use(use, word, cwd)

    def _expand(self, raw: str) -> list[str]:
        """Remove a word's quotes and fill in its variables. A loop's variable gives many words."""
        if not _SPECIAL.search(raw):
            return alternatives(raw)
        many: list[str] = []

        def fill(match: re.Match[str]) -> str:
            if match["escaped"]:
                return match["escaped"].strip("\n")
            values = self._values(match["name"] or match["braced"] or "", match["run"] or "")
            if len(values) == 1 and self._found.afford(len(values[0]) // 64):
                return values[0]
            if many or len(values) < 2 or not self._found.afford(len(values) * (len(raw) // 8 + 1)):
                return UNKNOWN
            many.extend(values)
            return DOCUMENT

        word = "".join(
            part["single"]
            or _IN_QUOTES.sub(fill, part["double"] or "")
            or _IN_PLAIN.sub(fill, part["plain"] or "")
            for part in _PART.finditer(raw)
        )
        return [word.replace(DOCUMENT, value, 1) for value in many] or [word]

    def _values(self, name: str, command: str) -> list[str]:
        if name.upper() == "PWD" or command == "pwd":
            return [self._cwd]
        if command == "git rev-parse --show-toplevel":
            return [self._found.frame.top]
        return self._variables.get(name.removesuffix("[@]"), ["~"] if name == "HOME" else [])

    def _run(self, words: list[str], stdin: str) -> None:
        words = _without_prefixes(words)
        if not words:
            return
        name, arguments = _program_name(words[0]), words[1:]
        if "/" in words[0]:
            self._use(Use.GUESS, words[0], self._cwd)
        if name in programs.CHANGES_FOLDER:
            self._enter(next((word for word in arguments if not _is_switch(word)), "~"))
        elif name in ("popd", "pop-location"):
            self._enter("-")
        elif name in programs.SHELLS or name == "eval":
            self._nested(name, arguments, stdin)
        elif name in ("apply_patch", "applypatch"):
            read_patch(
                self._found, "\n".join([*arguments, stdin]), self._cwd, write=self._may_write
            )
        elif name in programs.VERSION_CONTROL:
            self._version_control(arguments, stdin)
        elif name == "find":
            self._find(arguments)
        else:
            program = programs.PROGRAMS.get(name, _UNLISTED)
            cwd = self._apply(program, arguments, self._cwd)
            if stdin and program.code:
                self._use(Use.CODE, stdin, cwd)
            elif stdin and name == "patch":
                write = self._may_write and "--dry-run" not in arguments
                read_patch(self._found, stdin, cwd, write=write)

    def _apply(self, program: Program, arguments: list[str], cwd: str) -> str:
        """Returns the folder that the program worked in."""
        for use, word in programs.uses(program, arguments):
            if use is None:
                self._use(Use.EXISTING, word, cwd)
                cwd = self._folder(word, cwd)
            else:
                self._use(use, word, cwd)
        return cwd

    def _folder(self, word: str, cwd: str) -> str:
        folder = self._found.frame.locate(word[:LONGEST_PATH], cwd)
        return f"/{UNKNOWN}" if UNKNOWN in folder or len(folder) > LONGEST_PATH else folder

    def _enter(self, word: str) -> None:
        self._leave()
        if word == "-":
            self._cwd = self._earlier.pop() if self._earlier else f"/{UNKNOWN}"
            return
        self._earlier.append(self._cwd)
        self._cwd = self._folder(word, self._cwd)
        self._entered = self._cwd, self._found.count

    def _leave(self) -> None:
        """A folder is a reference of its own when the commands run there named nothing."""
        if self._entered and self._entered[1] == self._found.count:
            path = self._found.place(self._entered[0])
            if path and self._found.kind(path):
                self._found.add(path)
        self._entered = None

    def _nested(self, name: str, arguments: list[str], stdin: str) -> None:
        rest = list(dropwhile(lambda word: not _SCRIPT_OPTION.fullmatch(word), arguments))[1:]
        script = " ".join(
            arguments if name == "eval" else rest[:1] if name.endswith("sh") else rest
        )
        if not script:
            self._apply(_UNLISTED, arguments, self._cwd)
            script = stdin
        if script and self._depth < _DEEPEST:
            cwd = self._cwd
            self._depth += 1
            self._script(script)
            self._depth -= 1
            self._cwd = cwd

    def _version_control(self, arguments: list[str], stdin: str) -> None:
        cwd, rest = self._cwd, iter(arguments)
        action = next(rest, "")
        while action.startswith("-"):
            value = next(rest, "") if action in ("-C", "-c") else ""
            cwd = self._folder(value, cwd) if action == "-C" else cwd
            action = next(rest, "")
        count, words = self._found.count, list(rest)
        if program := programs.SUBCOMMANDS.get(action):
            named = list(takewhile(lambda word: word != "--", words))
            if action == "checkout":
                self._checkout(named, words[len(named) + 1 :], cwd)
            elif program.operands is Use.REVISION:
                self._apply(program, named, cwd)
                self._apply(programs.PROGRAMS["cat"], words[len(named) :], cwd)
            else:
                self._apply(program, words, cwd)
        if action in ("apply", "am"):
            checks = {"--check", "--stat", "--numstat"}.intersection(words)
            read_patch(self._found, stdin, cwd, write=self._may_write and not checks)
        if cwd != self._cwd and count == self._found.count and self._found.place(cwd):
            self._use(Use.EXISTING, cwd, cwd)

    def _checkout(self, named: list[str], paths: list[str], cwd: str) -> None:
        """Before `--`, a word is a branch unless it can only be a path."""
        if not paths and not {"-b", "-B"}.intersection(named):
            for word in named:
                kind = self._found.kind(self._found.place(word, cwd))
                if kind == "file" or (kind and "/" in word and is_usual_folder(word)):
                    paths.append(word)
        for word in paths:
            self._use(Use.WRITE, word, cwd)

    def _find(self, arguments: list[str]) -> None:
        arguments = list(dropwhile(lambda word: word in ("-L", "-H", "-P"), arguments))
        starts = list(takewhile(lambda word: not word.startswith(("-", "(", "!")), arguments))
        run = list(dropwhile(lambda word: word != "-exec", arguments))[1:]
        program = programs.PROGRAMS.get(run[0], _UNLISTED) if run else _UNLISTED
        run = list(takewhile(lambda word: word not in (";", "+"), run[1:]))
        write = "-delete" in arguments or (Use.WRITE, "{}") in programs.uses(program, run)
        for word in starts:
            self._use(Use.WRITE if write else Use.READ, word, self._cwd)

    def _use(self, use: Use, word: str, cwd: str) -> None:
        found = self._found
        if use is Use.CODE:
            read_snippet(found, word, cwd, may_write=self._may_write)
        elif use is Use.NONE or len(word) > LONGEST_PATH or word[:1] in (UNKNOWN, "-", "!", ""):
            return
        elif use in (Use.READ, Use.WRITE) and not _is_elsewhere(word):
            word = word.replace(UNKNOWN, "**")
            found.add_path(word, cwd, write=use is Use.WRITE and self._may_write)
        elif use is Use.REVISION and ":" in word[2:]:
            path = word.partition(":")[2]
            self._guess(Use.EXISTING, path, cwd if path.startswith(".") else found.frame.top)
        elif not _is_elsewhere(word):
            self._guess(use, word, cwd)

    def _guess(self, use: Use, word: str, cwd: str) -> None:
        found = self._found
        if not found.kind(found.place(word, cwd)):
            # `KEY=@file`, `file::test`, `file:12` and Go's `./pkg/...`
            word = _POSITION.split(word.rpartition("=")[2].removeprefix("@"), maxsplit=1)[0]
            word = word.removesuffix("...").replace(UNKNOWN, "**")
        kind = found.kind(path := found.place(word, cwd))
        if path is None:
            return
        if kind == "file":
            is_path = use is not Use.GUESS or not word.isalpha() or not word.islower()
        elif use is Use.FILE:
            is_path = word.startswith((".", "/")) and bool(kind)
        elif use is Use.REVISION and is_revision(word):
            is_path = False
        elif kind == "dir":
            spelled = "/" in word and (word.endswith("/") or not is_lookalike(word))
            is_path = use is not Use.GUESS or spelled or word.startswith(".")
        else:
            file_like = has_extension(word) or "*" in word
            is_path = file_like and not re.search(r"\s", word) and found.is_anchored(word, cwd)
        if is_path:
            found.add_path(word, cwd)


def _program_name(word: str) -> str:
    name = word.replace("\\", "/").rpartition("/")[2].lower().removesuffix(".exe")
    return "python" if name.startswith("python") else name


def _without_prefixes(words: list[str]) -> list[str]:
    """The command that `sudo`, `uv run`, `python -m` and the like will run."""
    start = 0
    while start < len(words):
        name, following = _program_name(words[start]), words[start + 1 : start + 3]
        if name in programs.PREFIXES:
            start += 1
        elif (name in programs.RUNNERS and following[:1] in (["run"], ["exec"], ["dlx"])) or (name == "python" and following[:1] == ["-m"] and following[-1] in programs.PROGRAMS):
            start += 2
        else:
            break
        while start < len(words) and _OPTION.match(words[start]):
            start += 1
    return words[start:]


def _is_switch(word: str) -> bool:
    return word.lower() == "/d" or (word.startswith("-") and word != "-")


def _is_elsewhere(word: str) -> bool:
    """`host:path`, a placeholder, or a device that is spelled like a file."""
    return bool(re.match(r"(?i)[\w.@-]{2,}:(?!\d|:)[/~]|[\w.-]+@[\w.-]+:|\{\}|nul$|[<>]\(", word))
