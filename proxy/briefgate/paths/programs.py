"""What common programs do with their arguments. An unlisted program is never said to write."""

import functools
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from enum import Enum, auto

from briefgate.paths.lookalikes import words


class Use(Enum):
    READ = auto()
    WRITE = auto()
    COPY = auto()
    """The last operand is written and the others are read."""
    GUESS = auto()
    """A reference if it is spelled like a path and the tree bears that out."""
    EXISTING = auto()
    """A reference if it exists, even as one plain word: `pytest tests`."""
    FILE = auto()
    """A reference if it is a file. Folders look too much like `owner/repo` and image names."""
    REVISION = auto()
    """A path, `revision:path`, or a revision, which is no reference."""
    CODE = auto()
    NONE = auto()


@dataclass(frozen=True, slots=True)
class Program:
    """Options are listed as words in a string. Those in `values` and after take a value."""

    operands: Use = Use.GUESS
    script_first: bool = False
    """The first operand is a pattern or script, unless an option in `scripts` gave that."""
    edits_with: str = ""
    """Options that make it write its operands."""
    reads_with: str = ""
    """Options that stop it from writing."""
    values: str = ""
    scripts: str = ""
    code: str = ""
    inputs: str = ""
    outputs: str = ""
    folders: str = ""
    """Options that name the folder to work in."""


_READER = Program(Use.READ)
_WRITER = Program(Use.WRITE, values="-m -s -d -t --mode --size", inputs="-r --reference")
_CHECKER = Program(
    Use.EXISTING,
    edits_with="--fix --write",
    reads_with="--diff",
    values="-k -m -n -t -W --tb --ignore --exclude --deselect --select --ignore-pattern --ext "
    "--format --reporter --grep --testNamePattern --project",
)
_GREP = Program(
    Use.READ,
    script_first=True,
    values="-A -B -C -m --include --exclude --exclude-dir --max-count --context",
    scripts="-e -f --regexp",
)
_POWERSHELL_VALUES = (
    "-value -encoding -filter -include -exclude -itemtype -type -totalcount -tail -head -first "
    "-depth -erroraction -ea -context -inputobject -newname -width -delimiter"
)
_GET = Program(Use.READ, values=_POWERSHELL_VALUES, inputs="-path -literalpath")
_SET = Program(
    Use.WRITE,
    reads_with="-whatif",
    values=_POWERSHELL_VALUES,
    outputs="-path -literalpath -filepath -destination",
)

_TABLE = {
    "cat nl less more bat wc file stat realpath readlink diff cmp comm du source . xxd od tac "
    "strings md5sum sha1sum sha256sum shasum cloc tokei open code vi vim nano": _READER,
    "ls tree eza": Program(Use.READ, values="-I -P --ignore"),
    "head tail cut uniq column": Program(Use.READ, values="-n -c -d"),
    "sort": Program(Use.READ, values="-k -t", outputs="-o --output"),
    "grep egrep fgrep zgrep ag ack findstr": _GREP,
    "rg": replace(
        _GREP,
        values=f"{_GREP.values} -t -T -r -M -j --type --replace --max-depth --sort --color",
        inputs="-g --glob",
    ),
    "fd fdfind": Program(Use.EXISTING, script_first=True, values="-e -t -d -E -x -X"),
    "sed gsed": Program(
        Use.READ, script_first=True, edits_with="-i --in-place", scripts="-e -f --expression"
    ),
    "perl": Program(Use.GUESS, edits_with="-i", scripts="-e -E", values="-M -I"),
    "awk gawk": Program(Use.GUESS, script_first=True, values="-F -v -i", scripts="-f"),
    "jq yq": Program(Use.GUESS, script_first=True, edits_with="-i --inplace"),
    "touch mkdir rm rmdir mv tee truncate unlink shred del md": _WRITER,
    "chmod chown chgrp": Program(Use.READ),
    "cp ln install": Program(Use.COPY, values="-m", outputs="-t --target-directory"),
    "rsync scp": Program(Use.COPY, reads_with="-n --dry-run", values="-e -i --exclude --include"),
    "patch": Program(
        Use.WRITE, reads_with="--dry-run", values="-p", inputs="-i --input", folders="-d"
    ),
    "tar zip unzip": Program(Use.EXISTING, values="--exclude -x"),
    "curl": Program(
        Use.FILE, values="-H -X -u -A -w --header --request --url", outputs="-o --output"
    ),
    "wget": Program(Use.NONE, outputs="-O --output-document"),
    "echo printf export set unset sleep kill which man ssh tr seq date basename dirname read "
    "apt apt-get brew alias exit write-host write-output select-object where-object": Program(
        Use.NONE
    ),
    "gh glab docker podman kubectl helm pip pip3": Program(
        Use.FILE, values="-t -b --title --body --tag -R --repo"
    ),
    "python python2 python3 py pypy": Program(code="-c", values="-m -W -X"),
    "node bun deno tsx": Program(code="-e -p --eval --print"),
    "make gmake ninja go": Program(folders="-C --directory", values="-run -bench -tags"),
    "npm pnpm yarn": Program(folders="-C --prefix --cwd --dir", values="--filter -t"),
    "pytest py.test mypy pyright pylint flake8 bandit ruff eslint prettier biome stylelint jest "
    "vitest mocha rspec rubocop phpunit shellcheck tsc": _CHECKER,
    "black isort rustfmt": replace(_CHECKER, operands=Use.WRITE, reads_with="--check --diff -c"),
    "gofmt goimports gofumpt": Program(Use.EXISTING, edits_with="-w"),
    "clang-format autopep8 yapf": Program(Use.EXISTING, edits_with="-i --in-place"),
    "get-content gc type get-childitem gci dir get-item test-path resolve-path import-csv": _GET,
    "select-string sls": replace(_GET, script_first=True, scripts="-pattern"),
    "set-content add-content out-file clear-content new-item ni remove-item ri move-item move "
    "rename-item export-csv tee-object": _SET,
    "copy-item copy cpi": replace(_GET, operands=Use.COPY, outputs="-destination"),
}
_VERSION_CONTROL = {
    "add status ls-files check-ignore clean": Program(Use.EXISTING),
    "rm mv remove rename": Program(Use.WRITE, reads_with="--cached -n --dry-run"),
    "restore": Program(Use.WRITE, reads_with="--staged -S", values="-s --source"),
    "diff log show blame annotate reset checkout ls-tree cat-file shortlog cat": Program(
        Use.REVISION, values="-b -B -n -S -G --grep --author --format --pretty --since"
    ),
    "grep": replace(_GREP, operands=Use.REVISION),
    "commit stash apply am": Program(Use.GUESS, values="-m --message --author"),
}


def _by_name(table: dict[str, Program]) -> dict[str, Program]:
    return {name: program for names, program in table.items() for name in names.split()}


PROGRAMS = _by_name(_TABLE)
SUBCOMMANDS = _by_name(_VERSION_CONTROL)
"""Those of git, and of the programs that copy its habits. The rest name only branches."""
VERSION_CONTROL = words("git hg jj svn")
SHELLS = words("bash sh zsh dash ksh fish pwsh powershell cmd")
CHANGES_FOLDER = words("cd pushd chdir set-location sl push-location")
PREFIXES = words("sudo env time timeout nice nohup command exec xargs npx bunx uvx stdbuf watch !")
"""Programs that run the rest of their line."""
RUNNERS = words("uv poetry pipenv pdm hatch bundle pnpm yarn npm")
"""Programs that do so after `run` or `exec`."""


def uses(program: Program, arguments: Sequence[str]) -> Iterator[tuple[Use | None, str]]:
    """Each argument that may be a path, with its use. A use of None is a folder to work in."""
    options, operands, flags = _split(program, arguments)
    use = Use.WRITE if flags & words(program.edits_with) else program.operands
    harmless = bool(flags & words(program.reads_with))
    if program.script_first and not flags & {*program.scripts.split(), "--files"}:
        operands = operands[1:]
    if use is Use.COPY:
        given = any(kind is Use.WRITE for kind, _ in options)
        target = [] if given or len(operands) + len(options) < 2 else operands[-1:]
        sources = operands[: len(operands) - len(target)]
        options += [(Use.READ, word) for word in sources] + [(Use.WRITE, word) for word in target]
    elif program is _SET and not flags & words(_SET.outputs):
        # A cmdlet's second operand is the text to write.
        options += [(use, word) for word in operands[:1]] + [(Use.GUESS, w) for w in operands[1:]]
    elif program is not _SET:
        options += [(use, word) for word in operands]
    for kind, word in options:
        yield Use.EXISTING if harmless and kind is Use.WRITE else kind, word


def _split(
    program: Program, arguments: Sequence[str]
) -> tuple[list[tuple[Use | None, str]], list[str], set[str]]:
    """The values of options with their uses, the operands, and the names of the options given."""
    takes = _valued(program)
    options: list[tuple[Use | None, str]] = []
    operands: list[str] = []
    flags: set[str] = set()
    rest = iter(arguments)
    for word in rest:
        if word == "--":
            operands += rest
        elif not word.startswith("-"):
            operands += [word] if word else []
        else:
            name, equals, value = word.partition("=")
            name = name.lower() if program.values == _POWERSHELL_VALUES else name
            if name not in takes and name[1:2] != "-" and program.values != _POWERSHELL_VALUES:
                name, value = _cluster(word, takes, program.edits_with, flags)
                equals = value
            flags.add(name)
            if name in takes:
                options.append((takes[name], value if equals else next(rest, "")))
            elif value and program.operands is not Use.NONE:
                options.append((Use.GUESS, value))
    return options, operands, flags


def _cluster(
    word: str, takes: dict[str, Use | None], edits: str, flags: set[str]
) -> tuple[str, str]:
    """Read `-rne` letter by letter, up to the option that takes the rest as its value."""
    for index, letter in enumerate(word[1:12], 2):
        name = f"-{letter}"
        if name in takes:
            return name, word[index:]
        flags.add(name)
        if not letter.isalnum() or name in edits.split():
            break
    return word, word.partition("=")[2]


@functools.cache
def _valued(program: Program) -> dict[str, Use | None]:
    kinds = (
        (f"{program.values} {program.scripts}", Use.NONE),
        (program.code, Use.CODE),
        (program.inputs, Use.READ),
        (program.outputs, Use.WRITE),
        (program.folders, None),
    )
    return {name: use for names, use in kinds for name in names.split()}
