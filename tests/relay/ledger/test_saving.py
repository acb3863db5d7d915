"""A turn is on record before its reply if it added something, and otherwise with its reply."""

import sqlite3
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

from briefgate.relay.reply import events
from briefgate.wire import DIALECTS
from briefgate.wire.conversation import Conversation as Request
from tests.support.conversation import Conversation
from tests.support.programs import eventually
from tests.support.provider import Call, Die, Stall
from tests.support.shop import API_BRIEF, AUTH_BRIEF
from tests.support.site import TOOLS, assert_append_only

READ = Call("Read", {"file_path": "src/api/handlers.py"})


def records(server):
    with closing(sqlite3.connect(server.state_dir / "briefgate.db")) as database:
        return database.execute("SELECT count(*) FROM ledger").fetchone()[0]


def begin(server, provider, dialect):
    talk = Conversation(server.url, dialect, tools=TOOLS, stream=True)
    provider.script(READ)
    talk.say("Fix src/api/handlers.py")
    return talk


def test_a_server_that_is_killed_in_a_reply_repeats_and_loses_nothing(gate, provider, dialect):
    server = gate()
    talk = begin(server, provider, dialect)

    def killed_in(send):
        stall = Stall()
        provider.script(["Looking.", stall])
        with ThreadPoolExecutor(1) as pool:
            sending = pool.submit(send)
            assert stall.reached.wait(30)
            yield
            server.kill()
            assert sending.exception()
        server.start()
        talk.url = server.url

    for _ in killed_in(talk.answer):
        assert records(server) == 1
    provider.script("Done.")
    talk.send()
    for _ in killed_in(lambda: talk.say("Now src/auth/tokens.py")):
        eventually(lambda: records(server) == 3)
    talk.send()
    assert_append_only(provider)
    assert [provider.last.text.count(brief) for brief in (API_BRIEF, AUTH_BRIEF)] == [1, 1]


def test_a_turn_whose_reply_breaks_off_is_recorded(gate, provider):
    server = gate()
    talk = begin(server, provider, "chat")
    provider.script(["Looking.", Die()])
    with ThreadPoolExecutor(1) as pool:
        assert pool.submit(talk.answer).exception()
    eventually(lambda: records(server) == 2)


def test_requests_leave_memory_only_when_many_streams_are_open(monkeypatch):
    monkeypatch.setattr(events, "_open", events.WeakSet())
    request, body = Request(DIALECTS["chat"], b"{}"), bytes(range(256)) * 4096
    streams = []
    for _ in range(20):
        streams.append(events.SentRequest(request))
        streams[-1].keep(body)
        streams[-1].set_aside()
    assert [bool(each._body) for each in streams] == [True] * 8 + [False] * 12
    assert all(each.body() == body for each in streams)
    for each in streams:
        each.close()
