"""What the file functions of Python and Node do with their arguments."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field

from briefgate.paths.found import UNKNOWN
from briefgate.paths.lookalikes import words


@dataclass(frozen=True, slots=True)
class Value:
    """The strings that an expression may be: several for a list, or a loop's variable."""

    texts: tuple[str, ...] = (UNKNOWN,)
    is_path: bool = False
    """It is a `Path`, whose `replace` and `open` are not those of a string or a module."""


@dataclass(slots=True)
class Call:
    """`owner` is the name before the dot, and `receiver` its value."""

    name: str
    owner: str
    receiver: Value
    arguments: list[Value] = field(default_factory=list)
    keywords: dict[str, Value] = field(default_factory=dict)

    def argument(self, index: int, names: str = "") -> Value:
        if index < len(self.arguments):
            return self.arguments[index]
        return next((self.keywords[x] for x in names.split() if x in self.keywords), Value())


_MODULES = words("os shutil fs fsp fse promises Deno Bun")
_READS = words("readFile readTextFile createReadStream read_csv")
_WRITES = words("writeFile appendFile writeTextFile createWriteStream makedirs rmtree to_csv")
# Lists and strings have methods of these names too, so they count only in `_MODULES`.
_MODULE_READS = words("listdir readdir stat exists")
_MODULE_WRITES = words("remove unlink rm rmdir mkdir truncate")
_COPIES = words("copy copy2 copyfile copytree copyFile cp")
_MOVES = words("move rename replace")
_PATH_WRITES = words("write_text write_bytes unlink touch mkdir rmdir")
_WRITING_MODE = re.compile(r"[rbt]{0,2}[wax+][rwxbts+]{0,2}(?::\w{2,3})?")


def files_of(call: Call) -> Iterator[tuple[Value, bool]]:
    """Each value that the call takes for a file, and whether it writes it."""
    name = call.name.removesuffix("Sync")
    first = call.argument(0, "file path src name filename")
    if name in _PATH_WRITES and call.receiver != Value():
        yield call.receiver, True
    elif call.receiver.is_path and name in ("rename", "replace"):
        yield from ((call.receiver, True), (first, True))
    elif call.receiver.is_path:
        yield call.receiver, name == "open" and _writes(call.argument(0, "mode"))
    elif name == "open":
        yield first, _writes(call.argument(1, "mode"))
    elif name in _READS or name in _WRITES:
        yield first, name in _WRITES
    elif name == "require" and first.texts[0].startswith("."):
        yield first, False
    elif call.owner in _MODULES or name != call.name:
        if name in _COPIES or name in _MOVES:
            yield from ((first, name in _MOVES), (call.argument(1, "dst"), True))
        elif name in _MODULE_READS or name in _MODULE_WRITES:
            yield first, name in _MODULE_WRITES


def _writes(mode: Value) -> bool:
    return all(_WRITING_MODE.fullmatch(text) for text in mode.texts)
