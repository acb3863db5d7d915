"""Turn values into text for a model. An agent's words always pass through `Reports`."""

import json
from datetime import UTC, datetime
from typing import Any

from briefgate.core.redaction import REDACTED, Redactor
from briefgate.core.text import clip, inert, one_line

_NAME_FIELDS = ("name", "key")


def iso(seconds: float) -> str:
    return datetime.fromtimestamp(seconds, UTC).strftime("%Y-%m-%dT%H:%M:%SZ")


def is_empty(value: Any) -> bool:
    return value is None or value in ("", [], {})


def plain(value: Any) -> str:
    """Write text as it is, and other values in YAML's flow style, which is shorter than JSON."""
    if isinstance(value, dict):
        return "{" + ", ".join(f"{key}: {plain(item)}" for key, item in value.items()) + "}"
    if isinstance(value, list):
        return "[" + ", ".join(map(plain, value)) + "]"
    return value if isinstance(value, str) else json.dumps(value)


class Reports:
    """A filter that redacts and escapes whatever agents can write."""

    def __init__(self, redactor: Redactor) -> None:
        self.redactor = redactor

    def line(self, value: Any, limit: int, name: str = "") -> str:
        """Write a value on one line. It is redacted first, since a cut secret is not recognised."""
        text = one_line(plain(self.value(value, name)))
        return inert(clip(text, limit))

    def value(self, value: Any, name: str = "") -> Any:
        """Copy a value with secrets hidden at any depth. `name` is the key that it is under."""
        harmless = isinstance(value, bool) or is_empty(value)
        if name and not harmless and self.redactor.is_secret_name(name):
            return REDACTED
        if isinstance(value, dict):
            # In {"name": "API_TOKEN", "value": ...}, it is the neighbour that names the secret.
            named = next((value[f] for f in _NAME_FIELDS if isinstance(value.get(f), str)), "")
            names: dict[str, str] = {"value": named or "value"}
            return {self.text(k): self.value(v, names.get(k) or k) for k, v in value.items()}
        if isinstance(value, list):
            return [self.value(item) for item in value]
        return self.text(value) if isinstance(value, str) else value

    def text(self, text: str) -> str:
        if "://" in text:
            return inert(self.redactor.url(text))
        return inert(self.redactor.text(text))
