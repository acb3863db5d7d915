"""What common programs do with their arguments. An unlisted program is never said to write."""

from dataclasses import dataclass, replace
from enum import Enum, auto

from briefgate.paths.lookalikes import words


class Use(Enum):
    READ = auto()
    WRITE = auto()
    EDIT = auto()
    """Written if it exists, as `sed -i` and `rm` create nothing."""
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
    FOLDER = auto()
    """The folder to work in."""
    CODE = auto()
    NONE = auto()


@dataclass(frozen=True, slots=True)
class Program:
    """Options are listed as words in a string. Those in `values` and after take a value."""

    operands: Use = Use.GUESS
    script_first: bool = False
    """The first operand is a pattern or script, unless an option in `scripts` gave that."""
    one_path: bool = False
    """Only the first operand is a path, and not even that if an option in `outputs` gave one."""
    cmdlet: bool = False
    """PowerShell's rules: options are whole words in any case, and commas separate paths."""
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


_READER = Program(Use.READ)
_CHECKER = Program(
    Use.EXISTING,
    edits_with="--fix --write",
    inputs="--config",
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
_GET = Program(Use.READ, cmdlet=True, values=_POWERSHELL_VALUES, inputs="-path -literalpath")
_SET = Program(
    Use.WRITE,
    cmdlet=True,
    one_path=True,
    reads_with="-whatif",
    values=_POWERSHELL_VALUES,
    outputs="-path -literalpath -filepath -destination",
)

# `a:b` is the subcommand b of the program a.
_PROGRAMS = {
    "cat nl less more bat wc file stat realpath readlink diff cmp comm du xxd od tac "
    "strings md5sum sha1sum sha256sum shasum cloc tokei open code vi vim nano": _READER,
    "source .": Program(Use.READ, one_path=True),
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
    "perl": Program(edits_with="-i", scripts="-e -E", values="-M -m -I -F"),
    "awk gawk": Program(Use.GUESS, script_first=True, values="-F -v -i", scripts="-f"),
    "jq yq": Program(Use.GUESS, script_first=True, edits_with="-i --inplace"),
    "touch truncate": Program(Use.WRITE, values="-d -s -t --size", inputs="-r --reference"),
    "mkdir md tee": Program(Use.WRITE, values="-m --mode"),
    "mv": Program(Use.WRITE, outputs="-t --target-directory"),
    "rm rmdir unlink shred del": Program(Use.EDIT),
    "chmod chown chgrp": Program(Use.READ),
    "cp ln install": Program(Use.COPY, values="-m", outputs="-t --target-directory"),
    "rsync scp": Program(Use.COPY, reads_with="-n --dry-run", values="-e -i --exclude --include"),
    "patch": Program(
        Use.EDIT, reads_with="--dry-run", values="-p", inputs="-i --input", folders="-d"
    ),
    "zip unzip": Program(Use.EXISTING, values="--exclude -x"),
    "curl": Program(
        Use.FILE, values="-H -X -u -A -w --header --request --url", outputs="-o --output"
    ),
    "wget": Program(Use.NONE, outputs="-O --output-document"),
    "echo printf export set unset sleep kill which man ssh tr seq date basename dirname read "
    "apt apt-get brew alias exit write-host write-output select-object where-object": Program(
        Use.NONE
    ),
    "gh glab docker podman kubectl pip pip3": Program(
        Use.FILE, values="-t -b --title --body --tag -R --repo"
    ),
    "python py pypy": Program(code="-c", values="-m -W -X"),
    "node bun deno tsx": Program(code="-e -p --eval --print"),
    "make gmake ninja go": Program(folders="-C --directory", values="-run -bench -tags"),
    "npm pnpm yarn": Program(folders="-C --prefix --cwd --dir", values="--filter -t"),
    "pytest py.test mypy pyright pylint flake8 bandit ruff eslint prettier biome stylelint jest "
    "vitest mocha rspec rubocop phpunit shellcheck tsc unittest compileall sphinx-build": _CHECKER,
    "ruff:check biome:check biome:lint biome:format vitest:run": _CHECKER,
    "black isort rustfmt ruff:format": replace(
        _CHECKER, operands=Use.EDIT, reads_with="--check --check-only --diff -c"
    ),
    "npm:i npm:install npm:view pnpm:add yarn:add go:get go:install": Program(Use.FILE),
    "gofmt goimports gofumpt": Program(Use.EXISTING, edits_with="-w"),
    "clang-format autopep8 yapf": Program(Use.EXISTING, edits_with="-i --in-place"),
    "get-content gc type get-childitem gci dir get-item test-path import-csv": _GET,
    "resolve-path convert-path": _GET,
    "select-string sls": replace(_GET, script_first=True, scripts="-pattern"),
    "set-content add-content out-file clear-content new-item ni remove-item ri rename-item "
    "export-csv tee-object": _SET,
    "move-item move mi": replace(_SET, one_path=False),
    "copy-item copy cpi": replace(_GET, operands=Use.COPY, outputs="-destination"),
}
_VERSION_CONTROL = {
    "add status ls-files check-ignore clean": Program(Use.EXISTING),
    "rm remove": Program(Use.EDIT, reads_with="--cached -n --dry-run"),
    "mv rename": Program(Use.WRITE, reads_with="-n --dry-run"),
    "restore": Program(Use.EDIT, reads_with="--staged -S", values="-s --source"),
    "diff log show blame annotate reset ls-tree cat-file shortlog cat": Program(
        Use.REVISION, values="-b -B -n -S -G --grep --author --format --pretty --since"
    ),
    "grep": replace(_GREP, operands=Use.REVISION),
    "commit stash apply am": Program(Use.GUESS, values="-m --message --author"),
}


def _by_name(table: dict[str, Program]) -> dict[str, Program]:
    return {name: program for names, program in table.items() for name in names.split()}


UNLISTED = Program()
PROGRAMS = _by_name(_PROGRAMS)
SUBCOMMANDS = _by_name(_VERSION_CONTROL)
"""Those of git, and of the programs that copy its habits. The rest name only branches."""
VERSION_CONTROL = words("git hg jj svn")
POWERSHELLS = words("pwsh powershell")
SHELLS = words("bash sh zsh dash ksh fish cmd") | POWERSHELLS
CHANGES_FOLDER = words("cd pushd chdir set-location sl push-location")
PREFIXES = words("sudo env time timeout nice nohup command exec xargs npx bunx uvx stdbuf watch !")
"""Programs that run the rest of their line."""
RUNNERS = words("uv poetry pipenv pdm hatch bundle pnpm yarn npm")
"""Programs that do so after `run` or `exec`."""


def is_cmdlet(name: str) -> bool:
    return PROGRAMS.get(name.lower(), UNLISTED).cmdlet
