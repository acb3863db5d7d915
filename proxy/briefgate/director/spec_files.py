"""Read a spec file into the JSON that a PUT would carry.

Values keep the spelling that their author gave them. Plain YAML 1.1 would turn the key `on`
into true, `12:30` into 750, `1.10` into 1.1 and a date into something that JSON cannot hold.
"""

import json
from collections.abc import Iterator, Sequence
from contextlib import suppress
from typing import Any

import yaml

from briefgate.config.documents import parse_yaml
from briefgate.core.errors import ConfigError
from briefgate.core.text import decode
from briefgate.director.shapes import MAX_DEPTH, Kind, Misshapen, check
from briefgate.projects import Project

FILES: dict[Kind, str] = {kind: f"{kind}.yaml" for kind in Kind if kind is not Kind.BROWSER}

# Aliases let a small file stand for a vast document.
_MAX_VALUES = 200_000


def parse_spec(kind: Kind, content: bytes, name: str) -> Any:
    """The document, or None for an empty file. A `ConfigError` names the line at fault."""
    try:
        text = decode(content)
        root = yaml.compose(text, yaml.SafeLoader)
    except (yaml.YAMLError, ValueError) as error:
        parse_yaml(content, name)  # words the fault as it is worded for every other file
        raise ConfigError(f"{name} cannot be read as YAML: {error}") from None
    except RecursionError:
        raise ConfigError(f"{name} is nested too deeply") from None
    try:
        data = root and _value(root, (), iter(range(_MAX_VALUES)))
        if data is not None:
            check(kind, data)
    except Misshapen as error:
        raise ConfigError(f"{name}, line {_line(root, error.path)}: {error}") from None
    return data


def shown_path(project: Project, workflow: str, kind: Kind) -> str:
    return f"{project.settings.notes.folder}/{workflow}/{FILES[kind]}"


def _value(node: yaml.Node, path: tuple[str | int, ...], allowance: Iterator[int]) -> Any:
    if len(path) > MAX_DEPTH or next(allowance, None) is None:
        raise Misshapen(path[:1], "It is too large or too deeply nested")
    if isinstance(node, yaml.ScalarNode):
        return _scalar(node)
    if isinstance(node, yaml.SequenceNode):
        return [_value(item, (*path, index), allowance) for index, item in enumerate(node.value)]
    own: dict[str, Any] = {}
    for key, item in node.value:
        if not isinstance(key, yaml.ScalarNode):
            raise Misshapen(path, "A key must be plain text; quote values that begin with { or [")
        if key.value in own:
            raise Misshapen((*path, key.value), "It is given twice; keep one")
        own[key.value] = _value(item, (*path, key.value), allowance)
    bases, merged = own.pop("<<", []), dict[str, Any]()
    for base in bases if isinstance(bases, list) else [bases]:
        if not isinstance(base, dict):
            raise Misshapen((*path, "<<"), "Only keys and values can be merged")
        merged = base | merged
    return merged | own


def _scalar(node: yaml.ScalarNode) -> Any:
    kind, text = node.tag.rpartition(":")[2], node.value
    if kind == "null":
        return None
    if kind == "bool" and text.lower() in ("true", "false"):
        return text.lower() == "true"
    if kind in ("int", "float"):
        with suppress(ValueError):
            if json.dumps(number := json.loads(text)) == text:
                return number
    # JSON's escapes spell an emoji as two halves, which YAML leaves apart.
    return text.encode("utf-16", "surrogatepass").decode("utf-16", "surrogatepass")


def _line(node: Any, path: Sequence[str | int]) -> int:
    mark = node.start_mark
    for step in path:
        if isinstance(node, yaml.SequenceNode) and isinstance(step, int):
            node = node.value[step]
            mark = node.start_mark
        elif isinstance(node, yaml.MappingNode):
            found = [pair for pair in node.value if pair[0].value == step]
            if not found:
                break
            mark, node = found[-1][0].start_mark, found[-1][1]
    return int(mark.line) + 1
