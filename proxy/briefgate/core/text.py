"""Text as people save it, and text that must stay inert inside a prompt."""

import re

from briefgate.core.encoding import Reading, read

GUESSED = (
    "is not all UTF-8, so its encoding was guessed and some of it may be garbled; "
    "open it in the encoding it was written in, and save it as UTF-8"
)
"""Follows the name of a file that has doubtful characters."""

_BANNER = re.compile(r"\*(?=\*\*)")
_TAG = re.compile(r"<(?=\s*/?\s*(?:context_update|briefgate|system))", re.IGNORECASE)


def decode(data: bytes) -> str:
    """A text file's content with `\\n` line ends. Raises ValueError if it is not text."""
    return decode_with_doubt(data).text


def decode_with_doubt(data: bytes) -> Reading:
    """Like `decode`, for text that a model will take as instruction."""
    text, doubtful = read(data)
    text = text.lstrip("\ufeff").rstrip("\0\x1a")
    if "\0" in text:
        raise ValueError("it holds binary data, not text")
    return Reading(re.sub(r"\r+\n|\r", "\n", text) if "\r" in text else text, doubtful)


def inert(text: str) -> str:
    """Escape an agent's words so that they cannot form a banner or one of our tags."""
    return _TAG.sub("&lt;", _BANNER.sub(r"*\\", text))


def one_line(text: str) -> str:
    """Fold every kind of line break and control character, so that text cannot start a line."""
    return " ".join(re.sub(r"[\x00-\x1f\x7f-\x9f]", " ", text).split())


def storable(text: str) -> str:
    """Text without NUL or half a surrogate pair, which databases refuse."""
    return text.replace("\0", "\ufffd").encode(errors="replace").decode()
