"""The other tests are only as strict as this provider, so it is held to the official SDKs."""

import gzip
import json
from concurrent.futures import ThreadPoolExecutor

import httpx
import httpx2
import pytest

from tests.support.conversation import API_ERRORS, Conversation
from tests.support.provider import (
    Call,
    CustomCall,
    Die,
    Failure,
    Provider,
    Raw,
    Reasoning,
    Reply,
    Stall,
    StreamError,
    divergence,
    extends,
)

READ = Call("read", {"path": "src/é.py"})
LIST = Call("list")


@pytest.fixture
def talk(provider, dialect, stream):
    return Conversation(provider.url, dialect, stream=stream, tools=["read", "list"])


@pytest.mark.parametrize("split", [None, 3, (7, 300, 301)])
def test_the_sdks_read_a_conversation(provider, talk, split):
    provider.split = split
    provider.script([Reasoning("Hm."), "Looking 👀", READ, LIST], [Reasoning("Ah."), "Done."])
    first = talk.say("Go")
    assert (first.reasoning, first.text, first.calls) == ("Hm.", "Looking 👀", [READ, LIST])
    assert first.cached_tokens == 0

    second = talk.answer("one", "two")
    assert second.text == "Done."
    assert second.cached_tokens == first.input_tokens
    assert list(provider.last.results.values()) == ["one", "two"]
    assert provider.last.newest == "one\ntwo"

    assert talk.say("Thanks").text == "OK."
    assert extends(provider.last, provider.requests[1])
    assert not extends(provider.requests[1], provider.last)


@pytest.mark.parametrize("change", ["system", "tools", "prompt"])
def test_a_changed_prefix_breaks_signed_reasoning(provider, talk, change):
    provider.script([Reasoning("Hm."), READ])
    talk.say("Go")
    if change == "prompt":
        talk.history[0]["content"] += "!"
    elif change == "tools":
        talk.tools.append("write")
    else:
        talk.system += "!"
    with pytest.raises(API_ERRORS, match="Invalid signature"):
        talk.answer()
    assert "is now" in divergence(provider.last, provider.requests[0])


def test_form_and_cache_markers_do_not_count(provider):
    talk = Conversation(provider.url, "messages")
    provider.script([Reasoning("Hm."), "Hello."])
    talk.say("Go")
    talk.history[0]["content"] = [
        {"text": "Go", "type": "text", "cache_control": {"type": "ephemeral"}}
    ]
    talk.say("More")
    assert extends(provider.last, provider.requests[0])


def test_a_signature_covers_earlier_blocks_of_its_reply(provider):
    talk = Conversation(provider.url, "messages")
    provider.script(["One.", Reasoning("Hm."), "Two."])
    talk.say("Go")
    assert talk.fork().say("More").text == "OK."
    talk.history[1]["content"][0]["text"] = "Uno."
    with pytest.raises(API_ERRORS, match="Invalid signature"):
        talk.say("More")


@pytest.mark.parametrize(("removed", "accepted"), [(1, True), (3, False), (5, True)])
def test_reasoning_may_leave_only_from_the_ends(provider, removed, accepted):
    talk = Conversation(provider.url, "messages")
    for word in ("One", "Two", "Three"):
        provider.script([Reasoning(word), "Yes."])
        talk.say(word)
    del talk.history[removed]["content"][0]
    talk.history.append({"role": "user", "content": "Four"})
    assert httpx.post(f"{provider.url}/v1/messages", json=talk.body()).is_success == accepted


def test_a_call_needs_its_reasoning_back(provider):
    talk = Conversation(provider.url, "chat")
    provider.script([Reasoning("Hm."), READ])
    talk.say("Go")
    del talk.history[-1]["reasoning_content"]
    with pytest.raises(API_ERRORS, match="without its reasoning"):
        talk.answer()


def test_calls_are_answered_directly(provider, talk):
    provider.script(READ)
    talk.say("Go")
    talk.history.append({"role": "user", "content": "Wait"})
    with pytest.raises(API_ERRORS, match="not directly followed"):
        talk.answer()
    assert len(provider.rejected) == 1


@pytest.mark.parametrize(
    ("last", "reason"),
    [
        ([("user", [{"type": "text", "text": " "}])], "non-empty"),
        ([("user", [])], "no content"),
        ([("assistant", "So")], "prefill"),
        ([("system", "Note"), ("user", "On")], "out of place"),
        ([("user", [{"type": "tool_result", "tool_use_id": "a"}])], "follows no call"),
    ],
)
def test_rules_of_messages(provider, last, reason):
    talk = Conversation(provider.url, "messages")
    talk.history = [{"role": role, "content": said} for role, said in [("user", "Go"), *last]]
    with pytest.raises(API_ERRORS, match=reason):
        talk.send()


def test_previous_response_id_stands_for_the_history(provider, stream):
    talk = Conversation(provider.url, "responses", stream=stream, chained=True)
    patch = CustomCall("apply_patch", "*** Begin Patch")
    provider.script([Reasoning("Hm."), patch])
    assert talk.say("Go").calls == [patch]
    talk.answer()
    assert len(provider.last.body["input"]) == 1
    assert extends(provider.last, provider.requests[0])
    talk.previous_id = "resp_other"
    with pytest.raises(API_ERRORS, match="not found"):
        talk.say("More")


def test_chat_calls_can_interleave(provider):
    provider.script(Reply([READ, READ], interleave=True, delta=2))
    turn = Conversation(provider.url, "chat", stream=True).say("Go")
    deltas = [event["choices"][0]["delta"] for event in turn.events[1:5]]
    assert [delta["tool_calls"][0]["index"] for delta in deltas] == [0, 1, 0, 1]
    assert turn.calls == [READ, READ]


def test_chat_only(provider):
    provider.chat_only = True
    assert Conversation(provider.url, "chat").say("Go").text == "OK."
    with pytest.raises(API_ERRORS, match="No route"):
        Conversation(provider.url, "responses").say("Go")


def test_errors(provider, talk):
    provider.script(Failure(429, "Slow down.", {"retry-after": "7"}), ["So", StreamError()])
    with pytest.raises(API_ERRORS, match="Slow down") as caught:
        talk.say("Go")
    assert caught.value.response.headers["retry-after"] == "7"
    with pytest.raises(API_ERRORS, match="The provider failed"):
        talk.send()


def test_dying(provider, talk):
    provider.script(["So", Die(early=1)])
    with pytest.raises((*API_ERRORS, httpx2.TransportError)):
        talk.say("Go")
    assert talk.send().text == "OK."


def test_a_stall_waits_for_its_release(provider, talk):
    provider.script(["One", stall := Stall(), "Two"])
    with ThreadPoolExecutor() as pool:
        turn = pool.submit(talk.say, "Go")
        assert stall.reached.wait(30)
        assert not turn.done()
        stall.release()
    assert turn.result().text == "OneTwo"


def test_a_stall_notices_a_client_that_left(provider):
    provider.script(["One", stall := Stall()])
    body = {"model": "m", "input": "Go", "stream": True}
    with httpx.stream("POST", f"{provider.url}/v1/responses", json=body):
        assert stall.reached.wait(30)
    assert stall.client_left.wait(30)


def test_raw_bytes_both_ways(provider):
    provider.script(Raw([b"a", b"b"], 418, headers=[("x-a", "1"), ("x-a", "2")]))
    sent = gzip.compress(json.dumps({"n": 1}).encode())
    url = f"{provider.url}/v1/files?a=%20"
    reply = httpx.put(url, content=iter([sent]), headers={"Content-Encoding": "gzip"})
    assert (reply.status_code, reply.content, reply.headers["x-a"]) == (418, b"ab", "1, 2")
    (request,) = provider.received
    assert (request.target, request.raw, request.body) == ("/v1/files?a=%20", sent, {"n": 1})


def test_a_fault_in_a_script_fails_the_test():
    with pytest.raises(ZeroDivisionError), Provider() as provider:
        provider.script(lambda request: 1 / 0)
        with pytest.raises(API_ERRORS):
            Conversation(provider.url, "chat").say("Go")
