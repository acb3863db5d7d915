"""YAML documents read into typed values, with clear errors for slips in their text or name."""

import difflib
import functools
import json
import re
from collections.abc import Collection, Iterator, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any, TypeVar

import msgspec
import yaml
from msgspec import inspect

from briefgate.core.errors import ConfigError
from briefgate.core.text import decode

T = TypeVar("T")

_SLIPS = (
    (r"(?m)^ *\t", "indent with spaces, not tabs"),
    ("\u00a0", "the file has no-break spaces, as text copied from a page may"),
    (r"(?m)^```", "remove the ``` lines"),
)
_MAX_DEPTH = 100
# Aliases let a small file stand for a vast document.
_MAX_VALUES = 200_000
_TEXT = "tag:yaml.org,2002:str"
_DATA_EXTENSION = re.compile(r"s?(\.(ya?ml|json))+\Z")


def bundled_rules() -> Path:
    """The rules/ folder lies inside an installed package, and beside proxy/ in a checkout."""
    package = Path(__file__).parents[1]
    installed = package / "rules"
    return installed if installed.is_dir() else package.parents[1] / "rules"


def is_bundled(path: Path) -> bool:
    """Every start waits for our own files, so they are checked by the tests and not on loading."""
    return path.is_relative_to(bundled_rules())


def rule_files(name: str, rules_dir: str) -> Iterator[Path]:
    """Yield the bundled file of this name, and then the user's if there is one."""
    yield bundled_rules() / name
    if rules_dir and Path(rules_dir, name).exists():
        yield Path(rules_dir, name)


def load(path: Path, kind: type[T]) -> T:
    return convert(read_yaml(path) or {}, kind, str(path))


def parse_yaml(data: bytes, name: str) -> Any:
    return parse_with_nodes(data, name, keep_spelling=False)[0]


def parse_with_nodes(data: bytes, name: str, *, keep_spelling: bool) -> tuple[Any, Any]:
    """Return a file's value, and the node that has its lines. `name` is how errors refer to it.

    With `keep_spelling`, keys are text, and so is a value unless JSON would spell it the same.
    YAML 1.1 would turn `on` into true, `12:30` into 750 and `1.10` into 1.1.
    """
    try:
        text = decode(data)
        root = yaml.compose(text, yaml.SafeLoader)
        if root is None:
            return None, None
        for node in _nodes(root):
            if isinstance(node, yaml.MappingNode):
                _check_keys(node)
            if keep_spelling:
                _keep_spelling(node)
        return yaml.SafeLoader("").construct_document(root), root
    except yaml.MarkedYAMLError as error:
        if error.problem_mark:
            name += f", line {error.problem_mark.line + 1}"
        hint = "".join(f" ({said})" for found, said in _SLIPS if re.search(found, text))
        raise ConfigError(f"{name}: {error.problem}{hint}") from None
    except (yaml.YAMLError, ValueError) as error:
        raise ConfigError(f"{name} cannot be read as YAML: {error}") from None
    except RecursionError:
        raise ConfigError(f"{name} is nested too deeply; reduce its nesting depth") from None


def read_yaml(path: Path) -> Any:
    try:
        data = path.read_bytes()
    except OSError as error:
        raise ConfigError(f"{path} cannot be read: {error.strerror}") from None
    if is_bundled(path):
        return yaml.load(data, getattr(yaml, "CSafeLoader", yaml.SafeLoader))
    return parse_yaml(data, str(path))


def is_blank(path: Path) -> bool:
    """Say whether a file is there and holds at most comments."""
    try:
        return path.is_file() and read_yaml(path) is None
    except ConfigError:
        return False


def line_of(node: Any, path: Sequence[str | int]) -> int:
    """Return the line of the value that `path` leads to from a node of `parse_with_nodes`."""
    line: int = node.start_mark.line
    for step in path:
        if isinstance(node, yaml.SequenceNode):
            node = node.value[step]
            line = node.start_mark.line
        elif isinstance(node, yaml.MappingNode):
            for key, value in node.value:
                if key.value == step:
                    line, node = key.start_mark.line, value
    return line + 1


def _nodes(root: yaml.Node) -> Iterator[yaml.Node]:
    waiting = [(root, 0)]
    for node, depth in waiting:
        if depth > _MAX_DEPTH or len(waiting) > _MAX_VALUES:
            raise ValueError("it is too large or too deeply nested")
        yield node
        if isinstance(node, yaml.SequenceNode):
            waiting += [(item, depth + 1) for item in node.value]
        elif isinstance(node, yaml.MappingNode):
            waiting += [(item, depth + 1) for _, item in node.value]


def _check_keys(node: yaml.MappingNode) -> None:
    """Refuse a repeated key, where plain YAML would silently keep the last."""
    seen = set()
    for key, _ in node.value:
        if not isinstance(key, yaml.ScalarNode):
            problem = "a key must be plain text; quote values that begin with { or ["
        elif key.value in seen and key.value != "<<":
            problem = f"`{key.value}` is given twice; keep one"
        else:
            seen.add(key.value)
            continue
        raise yaml.MarkedYAMLError(problem=problem, problem_mark=key.start_mark)


def _keep_spelling(node: yaml.Node) -> None:
    if isinstance(node, yaml.MappingNode):
        for key, _ in node.value:
            if key.value != "<<":
                key.tag = _TEXT
    elif isinstance(node, yaml.ScalarNode) and not _is_json_value(node.tag, node.value):
        node.tag = _TEXT
        # JSON's escapes spell an emoji as two halves, which YAML leaves apart.
        node.value = node.value.encode("utf-16", "surrogatepass").decode("utf-16", "surrogatepass")


def _is_json_value(tag: str, text: str) -> bool:
    if tag.endswith((":int", ":float")):
        with suppress(ValueError):
            return json.dumps(json.loads(text)) == text
    return tag.endswith(":null") or (tag.endswith(":bool") and text.lower() in ("true", "false"))


def convert(data: Any, kind: type[T], name: str) -> T:
    """Check `data` against `kind`, naming the bad key and what would be right."""
    try:
        return msgspec.convert(data, kind, strict=False)
    except msgspec.ValidationError as error:
        raise ConfigError(f"{name}: {_explain(str(error), data, kind)}") from None


def wrong(key: str, advice: str) -> ConfigError:
    return ConfigError(f"`{key}` is wrong. {advice}")


def _explain(message: str, data: Any, kind: type) -> str:
    problem, _, where = message.partition(" - at `$")
    key, shape = _locate(re.findall(r"\w+|\[[^\]]*\]", where), data, inspect.type_info(kind))
    unknown = re.fullmatch(r"Object contains unknown field `(.*)`", problem)
    if unknown and isinstance(shape, inspect.StructType):
        known = [field.encode_name for field in shape.fields]
        close = difflib.get_close_matches(unknown[1].lower(), known, n=1)
        advice = f"Did you mean `{close[0]}`?" if close else f"Use one of: {', '.join(known)}."
        return f"`{f'{key}.{unknown[1]}'.lstrip('.')}` is not a known key. {advice}"
    if isinstance(shape, inspect.LiteralType):
        problem = f"Use one of: {', '.join(map(str, shape.values))}"
    problem = in_plain_words(problem)
    return f"`{key.lstrip('.')}` is wrong. {problem}." if key else f"{problem}."


def naming_the_field(error: msgspec.ValidationError) -> str:
    """Reword a complaint about one field of an object."""
    problem, _, field = str(error).removesuffix("`").partition(" - at `$.")
    return f"`{field}` is wrong. {in_plain_words(problem)}."


def in_plain_words(problem: str) -> str:
    """Reword one of msgspec's complaints without its names for types."""

    def plain(match: re.Match[str]) -> str:
        names = match[2].split(" | ")
        wanted = [name for name in names if name != "null"] or names
        return f"{match[1]} {' or '.join(_PLAIN.get(name, name) for name in wanted)}"

    problem = problem.replace("Object missing required field", "Add the key")
    return re.sub(r"(Expected|got) `([\w |]+)`", plain, problem)


_PLAIN = {
    "object": "keys and values",
    "array": "a list",
    "int": "a whole number",
    "float": "a number",
    "str": "text",
    "bool": "true or false",
    "null": "nothing",
}


def _locate(steps: list[str], data: Any, shape: inspect.Type) -> tuple[str, inspect.Type]:
    """Follow msgspec's error path, filling in the mapping keys that it writes as `[...]`."""
    key = ""
    for step in steps:
        shape = _required(shape)
        if isinstance(shape, inspect.DictType):
            shape = shape.value_type
            step = next((k for k, v in data.items() if not _fits(v, shape)), next(iter(data)))
        elif isinstance(shape, inspect.CollectionType):
            key, data, shape = key + step, data[int(step[1:-1])], shape.item_type
            continue
        elif isinstance(shape, inspect.StructType):
            shape = next(field.type for field in shape.fields if field.encode_name == step)
        else:
            break
        key, data = f"{key}.{step}", data[step]
    return key, _required(shape)


def _required(shape: inspect.Type) -> inspect.Type:
    return shape.types[0] if isinstance(shape, inspect.UnionType) else shape


def _fits(value: Any, shape: inspect.Type) -> bool:
    try:
        msgspec.convert(value, getattr(shape, "cls", str), strict=False)
    except msgspec.ValidationError:
        return False
    return True


def meant_as(name: str, wanted: Collection[str]) -> str:
    """Return the wanted name that `name` narrowly misses, or else ""."""
    if name not in wanted:
        for right in wanted:
            if _without_slips(right) == _without_slips(name):
                return right
    return ""


def names_in(folder: Path) -> list[str]:
    try:
        return sorted(path.name for path in folder.iterdir())
    except OSError:
        return []


@functools.lru_cache(maxsize=256)
def _without_slips(name: str) -> str:
    """Ignore letter case, the `.txt` that Notepad adds, and a data file's plural and extension."""
    return _DATA_EXTENSION.sub(".yaml", name.lower().removesuffix(".txt"))
