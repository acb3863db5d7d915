"""What a request spends on a route that we do not otherwise read."""

import re
from contextlib import suppress

from briefgate.core.values import Usage
from briefgate.wire import codec

# Inside a string its quotes would be escaped, so a model's words cannot match.
_COUNT = re.compile(rb'"(prompt|completion)_tokens"\s{0,8}:\s{0,8}(\d{1,12})')
_OVERLAP = 64


def is_metered(path: str) -> bool:
    return path.rstrip("/").removeprefix("/v1") in ("/completions", "/embeddings")


def model_in(body: bytes) -> str:
    with suppress(ValueError, RecursionError, KeyError):
        return codec.as_str(codec.loads((codec.members(body) or {})["model"]))
    return ""


class Meter:
    """Takes a reply, streamed or not, in any chunks. The last counts stand."""

    def __init__(self) -> None:
        self._tail = b""
        self._counts = {b"prompt": b"0", b"completion": b"0"}

    def feed(self, chunk: bytes) -> None:
        self._counts.update(_COUNT.findall(text := self._tail + chunk))
        self._tail = text[-_OVERLAP:]

    @property
    def usage(self) -> Usage:
        return Usage(int(self._counts[b"prompt"]), 0, int(self._counts[b"completion"]))
