"""Take secrets out of text before it is stored or shown. What counts as one is data in rules/."""

import re
from dataclasses import dataclass
from urllib.parse import unquote_plus

REDACTED = "[REDACTED]"

_WORD_BREAK = re.compile(r"(?<=[a-z0-9])(?=[A-Z])|(?<=[A-Z])(?=[A-Z][a-z])|[\W_]+")
_PARAMETER = re.compile(r"(?<=[?&#;])([^=?&#;\s]++)=([^?&#;\s]++)")
_USER = re.compile(r"\A(https?://)[^/?#]+@", re.IGNORECASE)


@dataclass(frozen=True, slots=True, eq=False)
class Secret:
    """A kind of secret. With a group named `secret`, the rest of the match is kept."""

    pattern: re.Pattern[str]
    hints: tuple[str, ...] = ()
    """Lower-case words, one of which every match holds. They spare most texts the pattern."""


class Redactor:
    """Redacting text a second time changes nothing."""

    def __init__(
        self, secrets: tuple[Secret, ...], names: re.Pattern[str], parameters: re.Pattern[str]
    ) -> None:
        """`names` and `parameters` are searched for in a name written in snake_case."""
        self.secrets, self._names, self._parameters = secrets, names, parameters

    def adopt(self, other: "Redactor") -> None:
        """Take `other`'s rules, so that everything that holds this one follows a reload."""
        self.secrets, self._names = other.secrets, other._names
        self._parameters = other._parameters

    def text(self, text: str) -> str:
        lowered = text.lower()
        for secret in self.secrets:
            if not secret.hints or any(map(lowered.__contains__, secret.hints)):
                text = secret.pattern.sub(_hide, text)
        return text

    def url(self, url: str) -> str:
        """Also hides the user, and the values of secret parameters in the query or fragment."""

        def hide(match: re.Match[str]) -> str:
            name = _snake_case(unquote_plus(match[1]))
            secret = self._names.search(name) or self._parameters.search(name)
            return f"{match[1]}={REDACTED}" if secret else match[0]

        return self.text(_PARAMETER.sub(hide, _USER.sub(rf"\1{REDACTED}@", url)))

    def is_secret_name(self, name: str) -> bool:
        """Whether a variable, field or header of this name holds a secret."""
        return bool(self._names.search(_snake_case(name)))


def _hide(match: re.Match[str]) -> str:
    if match.groupdict().get("secret") is None:
        return REDACTED if match[0] else ""
    start, end = match.span("secret")
    return match.string[match.start() : start] + REDACTED + match.string[end : match.end()]


def _snake_case(name: str) -> str:
    return _WORD_BREAK.sub("_", name).strip("_").lower()
