"""Text as people save or type it, and text that must stay inert inside a prompt."""

import re
from codecs import BOM_UTF8
from contextlib import suppress

from briefgate.core.errors import InvalidInput

_BANNER = re.compile(r"\*(?=\*\*)")
_TAG = re.compile(r"<(?=\s*/?\s*(?:context_update|briefgate|system))", re.IGNORECASE)
_UNITS = {"s": 1, "m": 60, "h": 3600, "d": 86_400}
_LONGEST = 36_500 * _UNITS["d"]


def encoding_of(data: bytes) -> str:
    """Return the encoding of a file that a person saved. Raises ValueError if it is not text."""
    with suppress(UnicodeDecodeError):
        # The detector takes short UTF-8 with colour codes for binary data. A NUL suggests UTF-16.
        if "\0" not in data.decode():
            return "utf-8-sig" if data.startswith(BOM_UTF8) else "utf-8"
    import chardet  # It is slow to load, and many commands read no such file.

    found = chardet.detect(
        data,
        encoding_era=chardet.EncodingEra.MODERN_WEB,
        max_bytes=len(data) + 1,
        no_match_encoding=None,
        prefer_superset=True,
    )
    if found["encoding"] is None:
        raise ValueError("it holds binary data, or text in an unknown encoding")
    return found["encoding"]


def decode(data: bytes) -> str:
    """Return a text file's content with `\\n` line ends. Raises ValueError if it is not text."""
    return re.sub(r"\r+\n|\r", "\n", data.decode(encoding_of(data)))


def inert(text: str) -> str:
    """Escape an agent's words so that they cannot form a banner or one of our tags."""
    return _TAG.sub("&lt;", _BANNER.sub(r"*\\", text))


def one_line(text: str) -> str:
    """Fold every kind of line break and control character, so that text cannot start a line."""
    return " ".join(re.sub(r"[\x00-\x1f\x7f-\x9f]", " ", text).split())


def clip(text: str, limit: int) -> str:
    if len(text) <= limit:
        return text
    return f"{text[: limit - 1].rstrip()}…"


def storable(text: str) -> str:
    """Replace NUL and halves of surrogate pairs, which databases refuse."""
    return text.replace("\0", "\ufffd").encode(errors="replace").decode()


def in_dollars(amount: float) -> str:
    """Show more than two places only where cents would show a small amount as nothing."""
    if 0 < amount < 1e-6:
        return "under $0.000001"
    if 0 < amount < 0.01:
        return f"${amount:.6f}".rstrip("0")
    return f"${amount:,.2f}"


def seconds_in(text: str, name: str) -> float:
    """`name` is the option or key that gave it, for the error."""
    match = re.fullmatch(r"(\d+(?:\.\d+)?)([smhd])", text.strip(), re.ASCII)
    seconds = float(match[1]) * _UNITS[match[2]] if match else 0
    if not 0 < seconds <= _LONGEST:
        raise InvalidInput(
            f"`{name}` is wrong. Expected a number above 0 and d, h, m or s, such as 90d, "
            "of at most 100 years."
        )
    return seconds
