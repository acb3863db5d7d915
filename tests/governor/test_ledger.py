"""Promise 2: wherever the client kept its history, the provider sees its own kept."""

import copy
import json
import sqlite3
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, suppress

import pytest

from tests.support.conversation import API_ERRORS, Conversation
from tests.support.programs import eventually
from tests.support.provider import Call, Die, Failure, Reasoning, Stall, extends
from tests.support.shop import API_BRIEF, AUTH_BRIEF
from tests.support.site import ROUTES, TOOLS, assert_append_only, http

TAG = '<context_update>{"discoveries": ["Totals are cached."]}</context_update>'


def reads(path="src/api/handlers.py", **options):
    return [Reasoning("Look."), Call("Read", {"file_path": path}, **options)]


def plan(goal):
    return {"overall_goal": goal}


def test_ten_turns_with_a_note_a_plan_a_kill_and_an_edit(gate, provider, shop, dialect, stream):
    server = gate()
    api = f"{server.url}/briefgate/api/projects/default/workflows/default"
    http.put(f"{api}/plan", json={"data": plan("First goal")}).raise_for_status()
    talk = Conversation(server.url, dialect, stream=stream, tools=TOOLS)
    for number in range(1, 11):
        if number == 4:
            http.post(
                f"{api}/notes", json={"discoveries": ["Refunds are slow."]}
            ).raise_for_status()
        if number == 6:
            http.put(f"{api}/plan", json={"data": plan("Second goal")}).raise_for_status()
        if number == 7:
            server.kill()
            (shop / "src/api/_CONTEXT.md").write_text("Handlers are async.")
            server.start()
        provider.script([Reasoning("Sum up."), f"Done. {TAG}"] if number == 2 else reads())
        talk.answer() if talk.last and talk.last.calls else talk.say("Go on.")
    assert_append_only(provider)
    for once in (
        "First goal",
        "Second goal",
        "Refunds are slow.",
        API_BRIEF,
        "Handlers are async.",
    ):
        assert provider.last.text.count(once) == 1, once
    assert provider.last.text.count("Totals are cached.") == 1
    assert provider.last.cached_tokens == provider.requests[-2].input_tokens


@pytest.mark.parametrize("told_apart_by", ["calls", "words", "header", "seal"])
def test_two_conversations_that_open_alike_keep_their_own_prefaces(site, dialect, told_apart_by):
    if told_apart_by == "seal" and dialect == "chat":
        told_apart_by = "calls"
    talks, openings = [], []
    for name in ("one", "two", "three"):
        site.put("plan", plan(f"Goal {name}"))
        reply = {
            "calls": reads(),
            "words": f"I am {name}.",
            "header": "Same.",
            "seal": [Reasoning("Hm."), "Same."],
        }
        site.provider.script(reply[told_apart_by])
        headers = {"x-session-id": name} if told_apart_by == "header" else {}
        talks.append(site.talk(dialect, headers=headers))
        talks[-1].say("Hello.")
        openings.append(site.provider.last)
    for talk, opening in zip(talks, openings, strict=True):
        talk.answer() if talk.last.calls else talk.say("Go on.")
        assert_append_only(site.provider, [opening, site.provider.last])


def test_twins_with_the_same_call_ids_are_told_apart_by_their_results(site):
    talks, seconds = [site.talk("chat"), site.talk("chat")], []
    for talk in talks:
        site.provider.script(Call("Bash", {"command": "date"}, id="call_0"))
        talk.say("Hello.")
    for number, talk in enumerate(talks):
        site.put("plan", plan(f"Goal {number}"))
        talk.answer(f"Result {number}")
        seconds.append(site.provider.last)
    for talk, second in zip(talks, seconds, strict=True):
        talk.say("Go on.")
        assert extends(site.provider.last, second)


def test_a_retried_request_is_decided_afresh_and_its_own_record_continues(site, dialect, stream):
    site.put("plan", plan("Old goal"))
    site.provider.script(Failure(529), reads())
    talk = site.talk(dialect, stream=stream)
    with pytest.raises(API_ERRORS):
        talk.say("Fix src/auth/login.py")
    site.put("plan", plan("New goal"))
    talk.send()
    talk.answer()
    assert_append_only(site.provider, site.provider.requests[1:])
    assert "Old goal" not in site.provider.last.text
    assert site.provider.last.text.count(AUTH_BRIEF) == 1


def test_a_request_that_was_refused_is_not_taken_for_an_interrupted_one(site):
    site.put("plan", plan("Old goal"))
    site.provider.script(Failure(529), "A long answer.")
    talk = site.talk("chat")
    with pytest.raises(API_ERRORS):
        talk.say("Go.")
    site.put("plan", plan("New goal"))
    talk.send()
    talk.history[-1]["content"] = "A long"
    talk.say("Stop.")
    assert_append_only(site.provider, site.provider.requests[1:])


@pytest.mark.parametrize("kept", ["", "Half of a rep"])
def test_an_interrupted_reply_keeps_its_preface(site, dialect, kept):
    site.provider.script(["Half of a reply", Die()])
    talk = site.talk(dialect, stream=True)
    with pytest.raises(API_ERRORS):
        talk.say("Fix src/api/handlers.py")
    talk.history += [{"role": "assistant", "content": kept}] if kept else []
    talk.say("No, src/auth/login.py")
    talk.say("Thanks.")
    assert_append_only(site.provider)
    assert [site.provider.last.text.count(brief) for brief in (API_BRIEF, AUTH_BRIEF)] == [1, 1]


def test_a_kill_during_a_reply_loses_nothing_that_was_sent(gate, provider, dialect):
    server = gate()
    provider.script(["Half", stall := Stall(), " and more"])
    talk = Conversation(server.url, dialect, tools=TOOLS)
    talk.history.append({"role": "user", "content": "Fix src/api/handlers.py"})
    with http.stream(
        "POST", f"{server.url}/v1/{ROUTES[dialect]}", json=talk.body() | {"stream": True}
    ):
        assert stall.reached.wait(30)
        server.restart()
    talk.history.append({"role": "assistant", "content": "Half"})
    talk.say("Go on.")
    assert_append_only(provider)


@pytest.mark.parametrize("answer", ["Half", Failure(529)])
def test_a_large_preface_is_whole_in_a_record_that_is_written_anew(gate, provider, shop, answer):
    brief = "".join(f"Rule {number} holds.\n" for number in range(400))
    (shop / "src/api/_CONTEXT.md").write_text(brief)
    server = gate()
    talk = Conversation(server.url, "chat", tools=TOOLS)

    def lose_the_record(request):
        with closing(
            sqlite3.connect(server.state_dir / "briefgate.db", isolation_level=None)
        ) as db:
            eventually(lambda: db.execute("DELETE FROM ledger").rowcount)
        return answer

    provider.script(lose_the_record)
    with suppress(*API_ERRORS):
        talk.say("Fix src/api/handlers.py")
    with closing(sqlite3.connect(server.state_dir / "briefgate.db")) as db:
        [(turn,)] = db.execute("SELECT turn FROM ledger")
    assert brief.strip() in json.loads(turn)["preface"]["text"]


def test_the_request_leaves_before_its_record_is_saved_and_the_reply_waits(gate, provider, shop):
    server = gate()
    provider.script(["Half", Stall(), " and more"])
    talk = Conversation(server.url, "chat", tools=TOOLS)
    talk.history.append({"role": "user", "content": "Fix src/api/handlers.py"})
    url, body = f"{server.url}/v1/chat/completions", talk.body() | {"stream": True}

    def kill_at_the_first_byte():
        with http.stream("POST", url, json=body) as response:
            server.kill()
            return response.headers

    other = sqlite3.connect(server.state_dir / "briefgate.db")
    with closing(other), ThreadPoolExecutor() as pool:
        other.execute("BEGIN IMMEDIATE")
        asking = pool.submit(kill_at_the_first_byte)
        assert API_BRIEF in eventually(lambda: provider.requests)[0].text
        assert not asking.done()
        other.rollback()
        assert "x-briefgate-warnings" not in asking.result()
    (shop / "src/api/_CONTEXT.md").write_text("Handlers are async.")
    server.start()
    talk.history.append({"role": "assistant", "content": "Half"})
    talk.say("Go on.")
    assert_append_only(provider)


def test_a_record_that_cannot_be_saved_waits_in_memory(gate, provider, shop):
    server = gate()
    talk = Conversation(server.url, "chat", tools=TOOLS)
    with closing(sqlite3.connect(server.state_dir / "briefgate.db")) as other:
        other.execute("BEGIN IMMEDIATE")
        assert talk.say("Fix src/api/handlers.py").headers["x-briefgate-warnings"]
        assert API_BRIEF in provider.last.text
        other.rollback()
        eventually(lambda: other.execute("SELECT * FROM ledger").fetchall())
    server.restart()
    (shop / "src/api/_CONTEXT.md").write_text("Handlers are async.")
    talk.say("Go on.")
    assert_append_only(provider)


def test_a_fork_shares_the_past_and_nothing_after_it(site, dialect):
    talk = site.talk(dialect)
    talk.say("Fix src/api/handlers.py")
    fork = talk.fork()
    talk.say("And src/auth/login.py")
    fork.say("Explain src/auth/login.py")
    assert extends(site.provider.last, site.provider.requests[0])
    assert [site.provider.last.text.count(brief) for brief in (API_BRIEF, AUTH_BRIEF)] == [1, 1]


def test_what_clients_change_freely_does_not_lose_an_addition(site):
    site.provider.check_signatures = False
    site.provider.script(reads(id="functions.tool:30"), "Seen.")
    talk = site.talk("chat")
    talk.say("Fix src/auth/login.py")
    talk.answer("a long file")
    site.put("plan", plan("A later goal"))
    changed = json.loads(json.dumps(talk.history).replace("functions.tool:30", "functions_tool_30"))
    changed[0]["content"] = [
        {"type": "text", "text": "Fix src/auth/login.py\n", "cache_control": {}}
    ]
    del changed[1]["reasoning_content"]
    changed[1]["tool_calls"][0]["function"]["arguments"] = (
        '{"limit": 0, "file_path": "src/api/handlers.py"}'
    )
    changed[2]["content"] = "[outdated]"
    talk.history, talk.system, talk.tools = changed, "Another prompt.", [*TOOLS, "Grep"]
    talk.say("Go on.")
    sent = site.provider.last.body["messages"]
    assert AUTH_BRIEF in sent[1]["content"][0]["text"]
    assert API_BRIEF in sent[3]["content"]
    assert "A later goal" in sent[5]["content"]
    assert site.provider.last.text.count("MISSION BRIEF LOADED") == 2


def test_a_restored_reply_keeps_the_clients_marker_but_not_thinking_that_it_removed(site):
    site.provider.script([Reasoning("Sum up."), f"Done. {TAG}"])
    talk = site.talk("messages")
    talk.say("Fix src/api/handlers.py")
    marker = {"cache_control": {"type": "ephemeral"}}
    talk.history[1]["content"] = [{"type": "text", "text": "Done."} | marker]
    talk.say("Thanks.")
    restored = site.provider.last.body["messages"][1]["content"]
    assert restored == [{"type": "text", "text": f"Done. {TAG}"} | marker]


def test_a_reply_that_the_user_edited_is_not_restored(site, dialect):
    site.provider.script(f"Done. {TAG}")
    talk = site.talk(dialect)
    talk.say("Fix src/api/handlers.py")
    talk.history[1:] = [{"role": "assistant", "content": "Other words."}]
    talk.say("Thanks.")
    assert "Other words." in site.provider.last.text
    assert "Done." not in site.provider.last.text
    assert_append_only(site.provider)


def test_a_prefill_is_briefed_and_a_paused_reply_is_not_briefed_again(site):
    talk = site.talk("chat")
    talk.history = [
        {"role": "user", "content": "Fix src/api/handlers.py"},
        {"role": "assistant", "content": "Sure,"},
    ]
    prefilled = copy.deepcopy(talk.history)
    talk.send()
    assert API_BRIEF in site.provider.last.body["messages"][1]["content"]
    talk.history = [prefilled[0], {"role": "assistant", "content": "Sure, OK."}]
    site.put("plan", plan("A later goal"))
    talk.say("Go on.")
    assert site.provider.last.body["messages"][1] == site.provider.requests[0].body["messages"][1]

    site.put("plan", plan("A third goal"))
    talk.send()
    assert "A third goal" not in site.provider.last.text
    assert_append_only(site.provider, site.provider.requests[1:])


def test_previous_response_id_inherits_project_directory_and_told_set(
    gate, provider, shop, tmp_path
):
    (tmp_path / "other").mkdir()
    projects = {"shop": {"root": str(shop)}, "other": {"root": str(tmp_path / "other")}}
    server = gate({"projects": projects})
    provider.script(reads("auth/login.py"), reads("api/handlers.py"))
    talk = Conversation(server.url, "responses", tools=TOOLS, chained=True)
    talk.say(
        f"<environment_context>\n<cwd>{shop}/src</cwd>\n</environment_context>\nFix api/handlers.py"
    )
    server.restart()
    talk.answer()
    assert AUTH_BRIEF in provider.last.newest
    talk.answer()
    assert [provider.last.text.count(brief) for brief in (API_BRIEF, AUTH_BRIEF)] == [1, 1]
    assert_append_only(provider)


def test_a_reply_is_recorded_when_the_client_leaves_at_its_last_event(site):
    site.provider.script([f"Done. {TAG}"])
    talk = site.talk("messages")
    talk.history.append({"role": "user", "content": "Fix src/api/handlers.py"})
    with http.stream(
        "POST", f"{site.url}/v1/messages", json=talk.body() | {"stream": True}
    ) as reply:
        assert eventually(lambda: any("message_stop" in line for line in reply.iter_lines()))
    talk.history.append({"role": "assistant", "content": "Done."})
    talk.say("Thanks.")
    assert TAG in site.provider.last.text


@pytest.mark.parametrize("dialect", ["messages", "responses"])
def test_a_signed_history_that_began_without_us_is_not_edited(site, dialect):
    site.put("plan", plan("Ship refunds"))
    site.provider.script(reads())
    talk = Conversation(site.provider.url, dialect, tools=TOOLS)
    talk.say("Go.")
    talk.url = site.url
    talk.answer()
    assert API_BRIEF in site.provider.last.newest
    assert "Ship refunds" in site.provider.last.newest
    assert_append_only(site.provider)
