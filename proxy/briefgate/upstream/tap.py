"""Hand a reply's chunks on as aiohttp parses them, without waking the task that waits for them.

Waking it is a fifth of what a token costs. Errors, the end of the body and flow control stay
aiohttp's. If it ever stopped calling `feed_data`, every chunk would just take the ordinary way.
"""

from typing import Any

from aiohttp import StreamReader

from briefgate.upstream.base import Tap

# StreamReader has slots, so a reader cannot hold its own tap.
_taps: dict[StreamReader, Tap] = {}


class _Tapped(StreamReader):
    __slots__ = ()

    def feed_data(self, data: bytes, *rest: Any) -> Any:
        if data and (tap := _taps.get(self)):
            if tap(data):
                return False
            del _taps[self]  # what follows must not overtake this chunk
        return super().feed_data(data, *rest)


async def read_past(content: StreamReader, tap: Tap) -> bytes:
    """The next bytes that `tap` does not take."""
    if waiting := content.read_nowait():
        return waiting
    if type(content) is StreamReader:  # aiohttp does not let us choose the class
        content.__class__ = _Tapped
    _taps[content] = tap
    try:
        return await content.readany()
    finally:
        _taps.pop(content, None)
