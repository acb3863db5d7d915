"""The tool calls in a JavaScript wrapper, with as much of their arguments as the text shows.

This reads literals, constants and concatenation, and runs nothing. The rest becomes `UNKNOWN`.
"""

import json
import re
from typing import Any

from briefgate.paths.shell import UNKNOWN

_TOKEN = re.compile(
    r"""//[^\n]*|/\*.*?(?:\*/|\Z)|"(?:[^"\\\n]++|\\.)*+"?|'(?:[^'\\\n]++|\\.)*+'?"""
    r"|`(?:[^`\\]++|\\.)*+`?|[\w$]++|=[=>]+|\S",
    re.DOTALL,
)
_ESCAPE = re.compile(r"\\(u\{[0-9a-fA-F]{1,5}\}|u[0-9a-fA-F]{4}|x[0-9a-fA-F]{2}|.)", re.DOTALL)
_ESCAPED = {"n": "\n", "t": "\t", "r": "\r", "\n": ""}
_PLACEHOLDER = re.compile(r"(?<!\\)\$\{([^{}]*+)\}")
_CONSTANTS = {"true": True, "false": False, "null": None}
_DEEPEST = 24


class Script:
    def __init__(self, source: str, receiver: str) -> None:
        """`receiver` is the object whose methods are the tools."""
        self.calls: list[tuple[str, Any]] = []
        self._receiver = receiver
        self._tokens = [token for token in _TOKEN.findall(source) if token[:2] not in ("//", "/*")]
        self._at = 0
        self._variables: dict[str, tuple[Any, int]] = {}
        # Each use of a constant costs its size, so that constants of constants cannot explode.
        self._spent, self._allowance = 0, 8 * len(source) + 100_000
        while self._at < len(self._tokens):
            self._statement()

    def _peek(self, ahead: int = 0) -> str:
        at = self._at + ahead
        return self._tokens[at] if at < len(self._tokens) else ""

    def _take(self) -> str:
        token = self._peek()
        self._at += 1
        self._spent += len(token)
        return token

    def _statement(self) -> None:
        if self._peek(1) in ("=", "of") and self._peek().isidentifier():
            name, binding = self._take(), self._take()
            before = self._spent
            value = self._expression(0)
            value = _each(value) if binding == "of" else value
            self._variables[name] = value, self._spent - before
        else:
            self._expression(0)

    def _expression(self, depth: int) -> Any:
        parts = [self._value(depth)]
        while self._peek() == "+":
            self._take()
            parts.append(self._value(depth))
        return parts[0] if len(parts) == 1 else "".join(map(_text, parts))

    def _value(self, depth: int) -> Any:
        token = self._take()
        value: Any
        if depth > _DEEPEST or not token:
            return UNKNOWN
        if token[0] in "\"'`":
            value = self._string(token)
        elif token == "[":
            value = self._list("]", depth)
        elif token == "{" and self._peek(1) in (":", ",", "}"):
            value = self._object(depth)
        elif token == "String" and self._peek(1) == "raw" and self._peek(2).startswith("`"):
            self._at += 2
            value = self._take()[1:-1]
        elif token == self._receiver:
            return self._call(depth)
        else:
            value = int(token) if token.isascii() and token.isdigit() and len(token) < 19 else None
            value = self._variable(token) if value is None else value
        return self._methods(value, depth)

    def _methods(self, value: Any, depth: int) -> Any:
        """`.join` joins and `.map` binds. Other methods are taken to leave paths as they are."""
        while value != UNKNOWN and self._peek() == "." and self._peek(2) == "(":
            method = self._peek(1)
            self._at += 3
            if method in ("map", "forEach"):
                names = (self._peek(ahead) for ahead in range(3))
                name = next((name for name in names if name not in ("async", "(")), "")
                self._variables[name] = _each(value), len(_each(value))
                return UNKNOWN
            arguments = self._list(")", depth)
            if method == "join" and isinstance(value, list):
                value = _text(arguments[0] if arguments else ",")[:8].join(map(_text, value))
        return value

    def _call(self, depth: int) -> str:
        name = self._peek(1).strip("\"'")
        opening = {".": 2, "[": 3}.get(self._peek(), 0)
        if opening and self._peek(opening) == "(":
            self._at += opening + 1
            arguments = self._list(")", depth)
            self.calls.append((name, arguments[0] if arguments else {}))
        return UNKNOWN

    def _list(self, closing: str, depth: int) -> list[Any]:
        items = []
        while self._peek() not in (closing, ""):
            items.append(self._item(depth))
            if self._peek() in (")", "]", "}") and self._peek() != closing:
                return items
        self._take()
        return items

    def _object(self, depth: int) -> dict[str, Any]:
        members = {}
        while self._peek() not in ("}", ")", "]", ""):
            key = self._peek().strip("\"'")
            self._at += 2 if self._peek(1) == ":" else 0
            members[key] = self._item(depth)
        self._take()
        return members

    def _item(self, depth: int) -> Any:
        """One value of a list or an object. What follows it is read only for its calls."""
        value = self._expression(depth + 1) if self._peek() != "," else UNKNOWN
        while self._peek() not in (",", ")", "]", "}", ""):
            if self._peek() in ("(", "{") and depth < _DEEPEST:
                self._list(")" if self._take() == "(" else "}", depth + 1)
            else:
                self._expression(depth + 1)
        self._at += self._peek() == ","
        return value

    def _variable(self, name: str) -> Any:
        value, size = self._variables.get(name, (_CONSTANTS.get(name, UNKNOWN), 0))
        self._spent += size
        return value if self._spent <= self._allowance else UNKNOWN

    def _string(self, token: str) -> str:
        if token[0] == '"':
            try:
                return str(json.loads(token))  # the usual case, and it joins surrogate pairs
            except ValueError:
                pass
        pieces = _PLACEHOLDER.split(token[1:-1]) if token[0] == "`" else [token[1:-1]]
        return "".join(
            _text(self._variable(piece.strip())) if index % 2 else _ESCAPE.sub(_unescape, piece)
            for index, piece in enumerate(pieces)
        )


def _each(items: Any) -> str:
    """A loop's variable, as one text that names every item: commands by lines, paths by words."""
    texts = [_text(item) for item in items] if isinstance(items, list) else [UNKNOWN]
    return ("\n" if any(" " in text for text in texts) else " ").join(texts)


def _text(value: Any) -> str:
    return str(value) if isinstance(value, str | int) else UNKNOWN


def _unescape(match: re.Match[str]) -> str:
    code = match[1]
    return chr(int(code[1:].strip("{}"), 16)) if len(code) > 1 else _ESCAPED.get(code, code)
