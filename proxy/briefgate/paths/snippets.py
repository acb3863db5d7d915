"""Files that a few lines of Python or JavaScript open, as in `python -c` or `node <<EOF`.

A name counts if it is handed to a file function. So does the path of an existing file that is put
in a variable or handed to one of the script's own functions. Any other string is data.
"""

import re
from collections.abc import Sequence
from itertools import islice, takewhile

from briefgate.paths.found import LONGEST_PATH, UNKNOWN, Found
from briefgate.paths.snippet_calls import Call, Value, files_of

_TOKEN = re.compile(
    # Comments. Elsewhere, `//` is Python's division.
    r"#[^\n]*+|(?:^|(?<=[;{,]))[ \t]*+(?://[^\n]*+|/\*.*?(?:\*/|\Z))"
    r"|(?P<token>[rbfRBF]{0,2}+(?:"
    r"""(?P<long>'{3}|"{3}|`)(?:[^\\]|\\.?)*?(?:(?P=long)|\Z)"""
    r"""|"(?:[^"\\\n]++|\\.)*+"?|'(?:[^'\\\n]++|\\.)*+'?)"""
    r"|(?:(?<=[(,=])|(?<=[,=] ))/(?:[^/\\\n]|\\.){1,200}+/"  # a pattern, which may hold a quote
    r"|[\w$]++|[=!<>+/-]=++|=>|\n(?![ \t]*+[.\n])|\S)",
    re.DOTALL | re.MULTILINE,
)
_STRING = re.compile(r"""([rbfRBF]{0,2})('{3}|"{3}|["'`])""")
_PLACEHOLDER = re.compile(r"\$?\{([^{}]*+)\}")
_CLOSINGS = ("", ")", "]", "}")
_TYPES = ("Path", "str", "string")
_DEEPEST = 24
_MOST_TOKENS = 100_000
_MOST_VALUES = 64


def read_snippet(found: Found, code: str, base: str | None, *, may_write: bool = True) -> None:
    if code:
        _Snippet(found, base, may_write).read(code, 0)


class _Snippet:
    """Follows strings through variables, lists and loops. What it does not know, it steps over."""

    def __init__(self, found: Found, base: str | None, may_write: bool) -> None:
        self._found, self._base, self._may_write = found, base, may_write
        self._variables: dict[str, Value] = {}
        self._ahead: list[str] = []
        """The tokens still to read, the next one last."""

    def read(self, code: str, depth: int) -> Value:
        """Returns the value of `code`, if it is one expression."""
        outer, tokens = self._ahead, islice(_TOKEN.finditer(code), _MOST_TOKENS)
        self._ahead = [token[0] for token in tokens if token["token"]][::-1]
        value = self._expression(depth)
        while self._ahead:
            value = Value()
            self._expression(depth)
        self._ahead = outer
        return value

    def _peek(self, skip: int = 0) -> str:
        return self._ahead[-1 - skip] if skip < len(self._ahead) else ""

    def _take(self) -> str:
        return self._ahead.pop() if self._ahead else ""

    def _expression(self, depth: int) -> Value:
        value = self._operand(depth)
        while self._peek() in ("/", "+") and self._peek(1) not in _CLOSINGS:
            separator = self._take().strip("+")
            value = self._joined([value, self._operand(depth)], separator)
        if value.is_path:
            self._add(value, write=False)
        if self._peek() in ("if", "?", "%"):
            self._hold(value)
            return Value()
        return value

    def _operand(self, depth: int) -> Value:
        token = self._take()
        if depth > _DEEPEST:
            return Value()
        if quote := _STRING.match(token):
            return self._members(self._string(token, quote, depth), "", depth)
        if token in ("(", "[", "{"):
            items = self._items(depth)
            if token == "{" or not items:
                return Value()
            texts = islice((text for item in items for text in item.texts), _MOST_VALUES)
            value = Value(tuple(texts), all(item.is_path for item in items))
            return self._members(value, "", depth)
        if self._peek() == ":" and self._peek(1) in _TYPES and self._peek(2) == "=":
            del self._ahead[-2:]
        if token == "for":
            self._loop(depth)
        elif self._peek() in ("=", "+=", "/="):
            is_plain = self._take() == "="
            value = self._expression(depth + 1)
            self._bind(token, value if is_plain else Value())
        elif token.replace("$", "_").isidentifier():
            return self._members(self._variables.get(token, Value()), token, depth)
        return Value()

    def _string(self, token: str, quote: re.Match[str], depth: int) -> Value:
        text = token[quote.end() :].removesuffix(quote[2])
        is_template = "f" in quote[1].lower() or quote[2] == "`"
        pieces = _PLACEHOLDER.split(text) if is_template else [text]
        parts = [
            self.read(piece, depth + 1) if index % 2 else Value((piece,))
            for index, piece in enumerate(pieces)
        ]
        value = self._joined(parts, "")
        return Value() if "\n" in text or len(text) > LONGEST_PATH else Value(value.texts)

    def _loop(self, depth: int) -> None:
        """`for name in …` or `for (const name of …)`. Names that are unpacked become unknown."""
        head = list(takewhile(lambda token: token not in ("in", "of"), map(self._peek, range(12))))
        if len(head) == 12:
            return
        names = [token for token in head if token not in ("(", "const", "let", "var")]
        del self._ahead[-len(head) - 1 :]
        value = self._expression(depth + 1)
        if head[:1] == ["("] and ")" not in head and self._peek() == ")":
            self._take()
        self._hold(value)
        self._variables.update(dict.fromkeys(names, value if len(names) == 1 else Value()))

    def _items(self, depth: int, keywords: dict[str, Value] | None = None) -> list[Value]:
        """What stands between commas, up to the closing bracket."""
        items: list[Value] = []
        is_first = True
        while self._peek() not in _CLOSINGS:
            if self._peek() in (",", "\n"):
                is_first |= self._take() == ","
                continue
            if keywords is not None and is_first and self._peek(1) == "=":
                name, _ = self._take(), self._take()
                keywords[name] = self._expression(depth + 1)
            elif is_first:
                items.append(self._expression(depth + 1))
            else:
                # More than we can follow, such as a comprehension.
                self._expression(depth + 1)
                if items and not keywords:
                    items[-1] = Value()
            is_first = False
        self._take()
        return items

    def _members(self, value: Value, name: str, depth: int) -> Value:
        """Follow the attributes, calls and subscripts after `value`, which `name` holds."""
        owner, receiver = "", Value()
        while self._peek() in (".", "(", "["):
            mark = self._take()
            if mark == "." and self._peek() not in _CLOSINGS:
                owner, receiver, name, value = name or ".", value, self._take(), Value()
                if receiver.is_path and self._peek() != "(":
                    self._add(receiver, write=False)
            elif mark == "(":
                if name in ("forEach", "map"):
                    opening = (self._peek(skip) for skip in range(3))
                    item = next((x for x in opening if x not in ("async", "function", "(")), "")
                    self._bind(item, receiver)
                call = Call(name, owner, receiver)
                call.arguments = self._items(depth, call.keywords)
                value = self._call(call)
                module = call.argument(0).texts[0] if name == "require" else ""
                owner, receiver, name = "", Value(), re.split("[:/]", module)[-1]
            elif mark == "[":
                self._items(depth)
                value, name = Value(), ""
        return value

    def _call(self, call: Call) -> Value:
        if call.name == "Path" or (call.owner == "path" and call.name in ("join", "resolve")):
            parts = [call.receiver] * call.receiver.is_path + call.arguments
            is_path = call.name == "Path" or call.receiver.is_path
            return Value(self._joined(parts, "/").texts, is_path)
        if call.receiver.is_path and call.name in ("joinpath", "resolve", "absolute"):
            return self._joined([call.receiver, *call.arguments], "/")
        if call.name in ("cwd", "getcwd"):
            return Value((".",))
        if call.name in ("str", "sorted", "list") and not call.owner:
            return call.argument(0)
        for value, write in files_of(call):
            self._add(value, write=write)
        if not call.owner and call.name != "print":
            self._hold(call.argument(0))
        return Value()

    def _joined(self, parts: Sequence[Value], separator: str) -> Value:
        texts = parts[0].texts if parts else (UNKNOWN,)
        for part in parts[1:]:
            count = len(texts) * len(part.texts)
            if count > _MOST_VALUES or not self._afford(count):
                return Value()
            texts = tuple(
                right if separator and right.startswith("/") else f"{left}{separator}{right}"
                for left in texts
                for right in part.texts
            )
            if max(map(len, texts)) > LONGEST_PATH:
                return Value()
        return Value(texts, bool(separator) and any(part.is_path for part in parts))

    def _bind(self, name: str, value: Value) -> None:
        self._variables[name] = value
        self._hold(value)

    def _hold(self, value: Value) -> None:
        for text in value.texts if self._afford(len(value.texts)) else ():
            if "/" in text and self._found.kind(self._found.place(text, self._base)) == "file":
                self._found.add_path(text, self._base)

    def _add(self, value: Value, *, write: bool) -> None:
        for text in value.texts if self._afford(len(value.texts)) else ():
            self._found.add_path(text, self._base, write=write and self._may_write)

    def _afford(self, values: int) -> bool:
        return values == 1 or self._found.afford(values * 4)
