"""Load rules/secrets.yaml, and the user's additions to it."""

import re
from pathlib import Path

from msgspec import Struct, field

from briefgate.config.documents import bundled_rules, convert, read_yaml
from briefgate.core.errors import ConfigError
from briefgate.core.redaction import Redactor, Secret


class _Pattern(Struct, forbid_unknown_fields=True):
    match: str
    hints: tuple[str, ...] = ()


class _Rules(Struct, forbid_unknown_fields=True):
    patterns: dict[str, _Pattern] = field(default_factory=dict)
    names: tuple[str, ...] = ()
    parameters: tuple[str, ...] = ()


def load_redactor(rules_dir: str = "") -> Redactor:
    """The bundled rules, then those of `<rules_dir>/secrets.yaml` if there is one."""
    files = [bundled_rules() / "secrets.yaml"]
    if rules_dir and (own := Path(rules_dir) / "secrets.yaml").exists():
        files.append(own)
    secrets: dict[str, Secret] = {}
    names: list[str] = []
    parameters: list[str] = []
    for file in files:
        rules = convert(read_yaml(file) or {}, _Rules, str(file))
        for name, rule in rules.patterns.items():
            pattern = _compile(rule.match, file, f"patterns.{name}.match")
            secrets[name] = Secret(pattern, tuple(hint.lower() for hint in rule.hints))
        names += [_compile(f"(?:{name})", file, "names").pattern for name in rules.names]
        parameters += [
            _compile(f"(?:{name})", file, "parameters").pattern for name in rules.parameters
        ]
    return Redactor(
        tuple(secrets.values()),
        re.compile(rf"(?:\A|_)(?:{'|'.join(names)})(?:_?\d+)?\Z", re.IGNORECASE),
        re.compile(rf"\A(?:{'|'.join(parameters)})\Z", re.IGNORECASE),
    )


def _compile(pattern: str, file: Path, key: str) -> re.Pattern[str]:
    try:
        return re.compile(pattern)
    except re.error as error:
        raise ConfigError(f"{file}: `{key}` is not a regular expression: {error}") from None
