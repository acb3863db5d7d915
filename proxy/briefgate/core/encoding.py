"""Which encoding a file is in, and whether that is known or guessed.

Tools append in their own encoding, whatever the file's. So an 8-bit file is read line by line, and
a run of UTF-16LE may have 8-bit text before and after it.
"""

import codecs
import re
from typing import NamedTuple

# UTF-32's little-endian mark begins with UTF-16's, so it is tried first.
_MARKS = (
    (codecs.BOM_UTF8, "utf-8"),
    (codecs.BOM_UTF32_LE, "utf-32-le"),
    (codecs.BOM_UTF32_BE, "utf-32-be"),
    (codecs.BOM_UTF16_LE, "utf-16-le"),
    (codecs.BOM_UTF16_BE, "utf-16-be"),
)
_WIDE = "utf-16-le"
# German `ß“` in Windows-1252 happens to be UTF-8, for a letter in the range left out here.
_SURELY_UTF8 = re.compile(r"[^\0-\x7f\u0700-\u07ff]")
# What other scripts look like when read as Windows-1252, and Western text does not.
_NOT_WESTERN = re.compile(
    r"""[^\0-\x7f\xa0«»‹›‘’“”„–—…•·]{4,}  # a long run, other than of punctuation
      | (?<!\w)[À-ÖØ-öø-ÿ]{3}(?!\w)       # a word with no plain letter
      | (?:[‚ƒ].){2,}                     # Shift-JIS kana
      | [A-Za-zÀ-ÿ][¡-¥¨©¬¯±³¶¸¹¼-¿][a-zÀ-ÿ]  # a symbol inside a word
      | [ˆ˜¤¦¨¬¯¸][^\0-\x7f] | [^\0-\x7f][ˆ˜¤¦¨¬¯¸] | Ã[¡-ª] | \ufffd""",
    re.VERBOSE,
)
# UTF-16 puts a NUL beside each such letter.
_NARROW_WORDS = re.compile(rb"[a-z ]{10}|[A-Za-z][a-z]{3}[ -~]{0,80}[a-z.]\r?\n(?!\0)")


class Reading(NamedTuple):
    text: str
    doubtful: int = 0
    """How many of its characters may not be what the author wrote."""

    @property
    def is_garbled(self) -> bool:
        """Too much is in doubt for the rest to be of use."""
        return self.doubtful > 3 and self.doubtful * 3 > len(self.text)


def detect_encoding(data: bytes) -> tuple[bytes, str]:
    """The byte-order mark (or b"") and the codec. Every 8-bit file counts as UTF-8."""
    for mark, codec in _MARKS:
        if data.startswith(mark):
            return mark, codec
    even, odd = data[0::2].count(0), data[1::2].count(0)
    if max(even, odd) * 4 > len(data) > 1 and min(even, odd) * 8 < max(even, odd):
        return b"", "utf-16-be" if even > odd else _WIDE
    return b"", "utf-8"


def read(data: bytes) -> Reading:
    mark, codec = detect_encoding(data)
    data = data[len(mark) :]
    if (codec == "utf-8" or not mark) and (start := _start_of_wide(data)):
        return _joined(_narrow(data[:start]), _wide_then_narrow(data[start:]))
    if codec == "utf-8":
        return _narrow(data)
    reading = _wide_then_narrow(data) if codec == _WIDE else _wide(data, codec)
    if not mark and (opening := re.match(rb"[ -~]{4,}", data)):
        return Reading(reading.text, reading.doubtful + len(opening[0]) // 2)
    return reading


def _narrow(data: bytes) -> Reading:
    if (text := _utf8(data)) is not None:
        return Reading(text)
    lines = [(line, _utf8(line)) for line in data.splitlines(keepends=True)]
    others = b"".join(line for line, text in lines if text is None)
    readable = others.decode(errors="ignore")
    lost = len(others) - len(readable.encode())
    # One damaged byte does not make the rest of a UTF-8 line Windows-1252.
    codec = "cp1252" if len(_SURELY_UTF8.findall(readable)) < lost else "utf-8"
    odd = _NOT_WESTERN.findall(others.decode(codec, "replace")) if codec == "cp1252" else None
    return Reading(
        "".join(text or line.decode(codec, "replace") for line, text in lines),
        lost if odd is None else sum(map(len, odd)),
    )


def _wide(data: bytes, codec: str) -> Reading:
    text = data.decode(codec, "replace")
    damaged = text.count("\ufffd") - data.count("\ufffd".encode(codec))
    return Reading(text, max(damaged, 0) + sum(map(len, _NARROW_WORDS.findall(data))) // 2)


def _wide_then_narrow(data: bytes) -> Reading:
    end = data.rfind(0) + 1
    tail = data[end:]
    # UTF-16LE ends in this byte only in Gurmukhi and Gujarati, where every letter does.
    if not tail.endswith(b"\n") or set(tail[1::2]) == {10}:
        return _wide(data, _WIDE)
    if end % 2 == 0 and (data[:end].endswith(b"\n\0") or _utf8(tail)):
        return _joined(_wide(data[:end], _WIDE), _narrow(tail))
    return Reading(data.decode(_WIDE, "replace"), len(tail) // 2 + 1)


def _start_of_wide(data: bytes) -> int:
    """Where whole lines of UTF-16LE follow 8-bit text. 0 if they do not, or the place is unsure."""
    if (nul := data.find(0)) < 2:
        return 0
    start = data.find(codecs.BOM_UTF16_LE, 0, nul)
    if start < 0:
        start = data.rfind(b"\n", 0, nul - 1) + 1
        while start and (nul - start) % 2 == 0:  # that byte was half of a character
            start = data.rfind(b"\n", 0, start - 1) + 1
        if (unended := _utf8(data[start : nul - 1])) and unended.isprintable():
            return 0
    wide = data[start : data.rfind(0) + 1].decode(_WIDE, "replace")
    return start if wide.endswith("\n") and not re.search("[\0\ufffd]", wide) else 0


def _joined(first: Reading, second: Reading) -> Reading:
    text = first.text + second.text.removeprefix("\ufeff")
    return Reading(text, first.doubtful + second.doubtful)


def _utf8(data: bytes) -> str | None:
    try:
        return data.decode()
    except UnicodeDecodeError:
        return None
