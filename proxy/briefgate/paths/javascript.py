"""The tool calls in a JavaScript wrapper, with as much of their arguments as the text shows.

This reads literals, constants and concatenation, and runs nothing. The rest becomes `UNKNOWN`.
"""

import json
import re
from itertools import islice
from typing import Any

from briefgate.paths.found import UNKNOWN

_TOKEN = re.compile(
    r"""//[^\n]*|/\*.*?(?:\*/|\Z)|"(?:[^"\\\n]++|\\.)*+"?|'(?:[^'\\\n]++|\\.)*+'?"""
    r"|`(?:[^`\\]++|\\.)*+`?|[\w$]++|=[=>]+|\+=|\S",
    re.DOTALL,
)
_ESCAPE = re.compile(r"\\(u\{[0-9a-fA-F]{1,5}\}|u[0-9a-fA-F]{4}|x[0-9a-fA-F]{2}|.)", re.DOTALL)
_ESCAPED = {"n": "\n", "t": "\t", "r": "\r", "\n": ""}
_PLACEHOLDER = re.compile(r"(?<!\\)\$\{([^{}]*+)\}")
_CONSTANTS = {"true": True, "false": False, "null": None}
_DEEPEST = 24
_MOST_TOKENS = 100_000
_LONGEST_LOOP = 64


class Script:
    def __init__(self, source: str, receiver: str) -> None:
        """`receiver` is the object whose methods are the tools."""
        self.calls: list[tuple[str, Any]] = []
        self._receiver = receiver
        tokens = (token[0] for token in islice(_TOKEN.finditer(source), _MOST_TOKENS))
        self._tokens = [token for token in tokens if token[:2] not in ("//", "/*")]
        self._at = 0
        self._variables: dict[str, tuple[Any, int]] = {}
        self._loop: tuple[str, list[Any], int] = ("", [], 0)
        # Each use of a constant costs its size, so that constants of constants cannot explode.
        self._spent, self._allowance = 0, 8 * len(source) + 100_000
        while self._at < len(self._tokens):
            self._expression(0)

    def _peek(self, ahead: int = 0) -> str:
        at = self._at + ahead
        return self._tokens[at] if at < len(self._tokens) else ""

    def _take(self) -> str:
        token = self._peek()
        self._at += 1
        self._spent += len(token)
        return token

    def _bind(self, name: str, depth: int) -> None:
        binding, before = self._take(), self._spent
        value = self._expression(depth + 1)
        if binding == "+=":
            value = _text(self._variable(name)) + _text(value)
        self._variables[name] = value, self._spent - before
        if binding == "of":
            self._begin_loop(name, value, self._spent - before)

    def _begin_loop(self, name: str, items: Any, size: int) -> None:
        self._variables.pop(name, None)
        items = items[:_LONGEST_LOOP] if isinstance(items, list) else []
        self._loop = name, items, size // (len(items) or 1)

    def _expression(self, depth: int) -> Any:
        parts = [self._value(depth)]
        while self._peek() == "+":
            self._take()
            parts.append(self._value(depth))
        return parts[0] if len(parts) == 1 else "".join(map(_text, parts))

    def _value(self, depth: int) -> Any:
        before, token = self._spent, self._take()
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
            self._call(depth)
            return UNKNOWN
        elif self._peek() in ("=", "+=", "of") and token.isidentifier():
            self._bind(token, depth)
            return UNKNOWN
        else:
            value = int(token) if token.isascii() and token.isdigit() and len(token) < 19 else None
            value = self._variable(token) if value is None else value
        return self._members(value, self._spent - before, depth)

    def _members(self, value: Any, size: int, depth: int) -> Any:
        """Follow `.key`, `.join` and `.map`. Other methods are taken to leave paths as they are."""
        while value != UNKNOWN and self._peek() == ".":
            name, called = self._peek(1), self._peek(2) == "("
            self._at += 3 if called else 2
            if not called:
                value = value.get(name, UNKNOWN) if isinstance(value, dict) else UNKNOWN
            elif name in ("map", "forEach"):
                opening = [self._peek(ahead) for ahead in range(3)]
                item = next((token for token in opening if token not in ("async", "(")), "")
                self._begin_loop(item, value, size)
                self._list(")", depth)
                return UNKNOWN
            elif (given := self._list(")", depth)) and name == "join" and isinstance(value, list):
                value = _text(given[0])[:8].join(map(_text, value))
        return value

    def _call(self, depth: int) -> None:
        """In a loop, the arguments are read once for each item."""
        tool = self._peek(1).strip("\"'")
        opening = {".": 2, "[": 3}.get(self._peek(), 0)
        if not opening or self._peek(opening) != "(":
            return
        start, (name, items, size) = self._at + opening + 1, self._loop
        for item in items or [UNKNOWN]:
            self._at = start
            self._variables[name] = item, size
            arguments = self._list(")", depth)
            call = tool, arguments[0] if arguments else {}
            if not items or self.calls[-1:] != [call]:
                self.calls.append(call)
            if self._spent > self._allowance:
                break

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
            self._placeholder(piece) if index % 2 else _ESCAPE.sub(_unescape, piece)
            for index, piece in enumerate(pieces)
        )

    def _placeholder(self, expression: str) -> str:
        name, _, key = expression.strip().partition(".")
        value = self._variable(name)
        return _text(value.get(key) if isinstance(value, dict) else UNKNOWN if key else value)


def _text(value: Any) -> str:
    return str(value) if isinstance(value, str | int) else UNKNOWN


def _unescape(match: re.Match[str]) -> str:
    code = match[1]
    return chr(int(code[1:].strip("{}"), 16)) if len(code) > 1 else _ESCAPED.get(code, code)
