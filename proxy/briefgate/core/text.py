"""Text as people save it, and text that must stay inert inside a prompt."""

import codecs
import re

# UTF-32's little-endian mark begins with UTF-16's, so it is tried first.
_MARKS = (
    (codecs.BOM_UTF8, "utf-8"),
    (codecs.BOM_UTF32_LE, "utf-32-le"),
    (codecs.BOM_UTF32_BE, "utf-32-be"),
    (codecs.BOM_UTF16_LE, "utf-16-le"),
    (codecs.BOM_UTF16_BE, "utf-16-be"),
)
_BANNER = re.compile(r"\*(?=\*\*)")
_TAG = re.compile(r"<(?=\s*/?\s*(?:context_update|briefgate|system))", re.IGNORECASE)


def detect_encoding(data: bytes) -> tuple[bytes, str]:
    """The byte-order mark (or b"") and the codec of a text file."""
    for mark, codec in _MARKS:
        if data.startswith(mark):
            return mark, codec
    even, odd = data[0::2].count(0), data[1::2].count(0)
    if max(even, odd) * 4 > len(data) > 1 and min(even, odd) * 8 < max(even, odd):
        return b"", "utf-16-be" if even > odd else "utf-16-le"
    try:
        data.decode()
    except UnicodeDecodeError:
        # One damaged byte does not make the rest of a UTF-8 file Windows-1252.
        readable = data.decode(errors="ignore")
        lost = len(data) - len(readable.encode())
        if sum(not char.isascii() for char in readable) < lost:
            return b"", "cp1252"
    return b"", "utf-8"


def decode(data: bytes) -> str:
    """A text file's content with `\\n` line ends. Raises ValueError if it is not text."""
    mark, codec = detect_encoding(data)
    text = data[len(mark) :].decode(codec, "replace").lstrip("\ufeff").rstrip("\0\x1a")
    if "\0" in text:
        raise ValueError("it holds binary data, not text")
    return re.sub(r"\r+\n|\r", "\n", text) if "\r" in text else text


def inert(text: str) -> str:
    """Escape an agent's words so that they cannot form a banner or one of our tags."""
    return _TAG.sub("&lt;", _BANNER.sub(r"*\\", text))


def one_line(text: str) -> str:
    """Fold every kind of line break and control character, so that text cannot start a line."""
    return " ".join(re.sub(r"[\x00-\x1f\x7f-\x9f]", " ", text).split())


def storable(text: str) -> str:
    """Text without NUL or half a surrogate pair, which databases refuse."""
    return text.replace("\0", "\ufffd").encode(errors="replace").decode()
