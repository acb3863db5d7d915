"""Keep-alives, with the clock sped up."""

import asyncio
import gc
import json
import weakref

import pytest

from briefgate.core.trace import Trace
from briefgate.relay.reply import rounds
from briefgate.relay.reply.turn import Turn
from briefgate.wire import DIALECTS, sse
from briefgate.wire.conversation import Conversation
from tests.relay.reply.features import Saver, reply_events


class Ends:
    """Both the provider's reply and the client. The reply pauses until a keep-alive event."""

    status, headers, transport = 200, (), None

    def __init__(self, before, after):
        self.chunks, self.events, self.kept_alive = [*before, None, *after], [], asyncio.Event()

    async def read(self, splice=None):
        if self.chunks and self.chunks[0] is None:
            await self.kept_alive.wait()
            del self.chunks[0]
        return self.chunks.pop(0) if self.chunks else b""

    async def write(self, chunk):
        self.events += map(json.loads, filter(None, map(sse.payload, sse.Framer().feed(chunk))))
        if b"response.in_progress" in chunk:
            self.kept_alive.set()

    async def start(self, *_):
        pass

    end = close = start


@pytest.fixture(autouse=True)
def fast_clock(monkeypatch):
    monkeypatch.setattr(rounds, "KEEP_ALIVE_SECONDS", 0.001)


def relay_with_a_pause():
    """Returns the events that the provider sent, those that the client got, and the turn."""
    delta = {"type": "response.output_text.delta", "output_index": 0}
    events = [
        {"type": "response.created", "response": {"id": "r"}},
        {"type": "response.output_item.added", "output_index": 0, "item": {"type": "message"}},
        *(delta | {"delta": text} for text in "a<bcdef"),
        {"type": "response.completed", "response": {"id": "r"}},
    ]
    frames = [sse.encode(event | {"sequence_number": n}) for n, event in enumerate(events)]
    conversation = Conversation(DIALECTS["responses"], b'{"stream": true, "input": "Hi"}')
    turn = Turn(conversation, Trace())
    turn.events, ends = reply_events(conversation, Saver), Ends(frames[:-2], frames[-2:])

    async def send(body):
        return ends

    asyncio.run(rounds.Rounds(turn, send, ends).run())
    return events, ends.events, turn


def test_a_numbered_keep_alive_follows_the_deltas_that_were_passed_on_unread():
    sent, received, _ = relay_with_a_pause()
    assert [event["sequence_number"] for event in received] == list(range(len(sent) + 1))


def test_a_turn_that_was_kept_alive_is_freed_without_the_garbage_collector():
    gc.disable()
    try:
        turn = weakref.ref(relay_with_a_pause()[2])
        assert turn() is None
    finally:
        gc.enable()
