"""YAML documents read into typed values, with errors that a person can act on."""

import difflib
import re
from importlib.resources import files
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
_Base: Any = getattr(yaml, "CSafeLoader", yaml.SafeLoader)


class _Loader(_Base):  # type: ignore[misc]
    """Refuses a repeated key, where plain YAML would silently keep the last."""

    def construct_mapping(self, node: yaml.MappingNode, deep: bool = False) -> Any:
        seen = set()
        for key, _ in node.value:
            if isinstance(key, yaml.ScalarNode) and key.value != "<<":
                if key.value in seen:
                    problem = f"`{key.value}` is given twice; keep one"
                    raise yaml.MarkedYAMLError(problem=problem, problem_mark=key.start_mark)
                seen.add(key.value)
        return super().construct_mapping(node, deep)


def bundled_rules() -> Path:
    """The rules/ folder: inside the package when installed, beside proxy/ in a checkout."""
    package = Path(str(files("briefgate")))
    installed = package / "rules"
    return installed if installed.is_dir() else package.parents[1] / "rules"


def parse_yaml(data: bytes, name: str) -> Any:
    """Parse a file's bytes. `name` is how errors refer to the file."""
    try:
        return yaml.load(decode(data), _Loader)
    except yaml.MarkedYAMLError as error:
        line = f", line {error.problem_mark.line + 1}" if error.problem_mark else ""
        hint = "".join(f" ({said})" for found, said in _SLIPS if re.search(found, decode(data)))
        raise ConfigError(f"{name}{line}: {error.problem}{hint}") from None
    except (yaml.YAMLError, ValueError) as error:
        raise ConfigError(f"{name} cannot be read as YAML: {error}") from None


def read_yaml(path: Path) -> Any:
    try:
        return parse_yaml(path.read_bytes(), str(path))
    except OSError as error:
        raise ConfigError(f"{path} cannot be read: {error.strerror}") from None


def convert(data: Any, kind: type[T], name: str) -> T:
    """Check `data` against `kind`, naming the bad key and what would be right."""
    try:
        return msgspec.convert(data, kind, strict=False)
    except msgspec.ValidationError as error:
        raise ConfigError(f"{name}: {_explain(str(error), data, kind)}") from None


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


def in_plain_words(problem: str) -> str:
    """One of msgspec's complaints, without its names for types."""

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
