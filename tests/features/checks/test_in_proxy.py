"""Checks on a real server, through the official SDKs.

Most calls do not run, so those tests use a folder without git, where reading them stands in.
"""

import shutil
import sys
import threading
import time

import pytest

from briefgate.core.lru import MOMENT
from tests.features.checks.conftest import sh
from tests.support.gate import Gate
from tests.support.programs import eventually
from tests.support.provider import Call, CustomCall, Provider, Reasoning, Stall
from tests.support.shop import API_BRIEF, make_shop
from tests.support.site import ROUTES, Site, assert_append_only, http
from tests.workspace.projects.building import commit

HTTPX, GENERATE, UV = "Use httpx here.", "Edit the schema.", "Use uv add."
LINT, TESTS, TABS = "Run make lint first.", "Add a test.", "Indent with spaces."
CHECKS = f"""\
- name: no-requests
  say: {HTTPX}
  files: "**/*.py"
  forbid: '^\\s*(import|from) requests\\b'
- {{name: generated, say: {GENERATE}, protect: "gen/**"}}
- {{name: use-uv, say: {UV}, command: '^pip install\\b'}}
- {{name: tracker, say: Name the project., tool: 'create_issue$', unless: '"project"'}}
- {{name: lint, say: {LINT}, files: "lib/**", run: '^make lint\\b', before: [commit, finish]}}
- {{name: tests-too, say: {TESTS}, files: "app/**", with: "tests/**", before: [commit]}}
- {{name: migrate, say: Migrate., files: "db/**", run: '^make migrate', level: block}}
- {{name: no-force, say: Do not force., command: '^git push .*--force', level: remind}}
"""
ON = {"X-Briefgate-Notices": "on"}
COMMIT = Call("Bash", {"command": "git commit -m 'Do not pip install'"})
RUN_LINT = Call("Bash", {"command": "make lint | tail"})


def write(path="x.py", content="x = 1\n"):
    return Call("Write", {"file_path": path, "content": content})


BAD, GOOD = write(content="import os\nimport requests\n"), write(content="import httpx\n")


@pytest.fixture(scope="module")
def checked_site(tmp_path_factory):
    folder = tmp_path_factory.mktemp("checked")
    root = make_shop(folder / "shop")
    shutil.rmtree(root / ".git")
    (root / "_CHECKS.yaml").write_text(CHECKS)
    (root / "docs/_CHECKS.yaml").write_text(f"- {{name: no-tabs, say: {TABS}, forbid: '\\t'}}\n")
    (root / "old.py").write_text("import requests\nx = 1\n")
    with Provider() as provider, Gate(folder, f"{provider.url}/v1", root=root) as gate:
        yield Site(gate, provider, root)


@pytest.fixture
def site(checked_site):
    logged = len(checked_site.gate.log)
    yield checked_site.afresh()
    print(checked_site.gate.log[logged:])


def begin(site, dialect="chat", **options):
    """The first turn is over, so the root's brief is known and holds no write."""
    talk = site.talk(dialect, **options)
    site.provider.script("Read.")
    talk.say("Look at README.md")
    return talk


def outcomes(site, turn):
    return [
        (each["name"], each["outcome"], each["earlier"]) for each in site.trace(turn)["firings"]
    ]


def notices(turn):
    return turn.text.split("◆ briefgate: ")[1:]


def test_a_call_is_stopped_mended_and_replayed(site, dialect, stream):
    talk, provider = begin(site, dialect, stream=stream), site.provider
    provider.script([Reasoning("Fetch it."), "Writing.", BAD], [Reasoning("Oh."), GOOD], "Done.")
    turn = talk.say("Add a client.")
    assert (turn.calls, turn.text) == ([GOOD], "Writing.")
    told = provider.last.newest
    assert all(each in told for each in ("no-requests", HTTPX, "x.py:2 adds `import requests`"))
    done = talk.answer()
    assert done.text == "Done."
    assert_append_only(provider)
    assert outcomes(site, done) == [("no-requests", "mended", True)]
    assert outcomes(site, turn) == [("no-requests", "mended", False)]
    assert site.trace(turn)["firings"][0]["ended_in"] == site.trace(done)["id"]
    assert site.trace(turn)["held"] == []


@pytest.mark.parametrize(
    ("call", "name"),
    [
        (Call("Bash", {"command": "cd src && sudo pip install rich"}), "use-uv"),
        (Call("Bash", {"command": "cat > y.py <<'EOF'\nimport requests\nEOF"}), "no-requests"),
        (Call("Bash", {"command": "rm gen/api.py"}), "generated"),
        (write("gen/api.ts"), "generated"),
        (Call("mcp__tracker__create_issue", {"title": "x"}), "tracker"),
        (CustomCall("exec", 'await tools.exec_command({cmd: "pip install x"})'), "use-uv"),
    ],
)
def test_each_kind_stops_its_call(site, call, name):
    talk = begin(site, "responses", stream=True, headers={"originator": "codex_exec"})
    site.provider.script(call, Call("Bash", {"command": "date"}))
    turn = talk.say("Go.")
    assert turn.calls == [Call("Bash", {"command": "date"})]
    assert [each[0] for each in outcomes(site, turn)] == [name]


def test_old_matches_reads_and_mentions_are_free(site):
    talk = begin(site, stream=True)
    calls = [
        write("old.py", "import requests\nx = 2\n"),
        Call("Read", {"file_path": "gen/api.py"}),
        Call("Bash", {"command": "grep -r 'import requests' . && echo pip install x"}),
        Call("mcp__tracker__create_issue", {"project": "shop"}),
    ]
    site.provider.script(calls)
    turn = talk.say("Go.")
    assert (turn.calls, outcomes(site, turn)) == (calls, [])


def test_the_checks_are_told_once_and_a_folders_when_it_is_reached(site, dialect):
    talk, provider = begin(site, dialect), site.provider
    provider.script(Call("Read", {"file_path": "docs/guide.md"}), "Done.")
    talk.say("Go on.")
    talk.answer()
    assert [request.text.count(HTTPX) for request in provider.requests] == [1, 1, 1]
    assert [request.text.count(TABS) for request in provider.requests] == [0, 0, 1]
    assert_append_only(provider)


def test_one_round_brings_both_the_brief_and_the_broken_check(site):
    talk = begin(site, stream=True)
    site.provider.script(write("src/api/x.py", "import requests\n"), write("src/api/x.py"))
    assert talk.say("Go.").calls == [write("src/api/x.py")]
    assert API_BRIEF in site.provider.last.newest
    assert "adds `import requests`" in site.provider.last.newest
    assert site.provider.last.newest.count("Not run") == 1
    assert "then repeat the call" not in site.provider.last.newest


def test_a_model_that_insists_ends_the_reply_with_words_for_the_person(site, dialect, stream):
    talk, provider = begin(site, dialect, stream=stream), site.provider
    provider.script(BAD, BAD, BAD, BAD, GOOD)
    turn = talk.say("Go.")
    assert turn.calls == []
    assert all(each in turn.text for each in ("no-requests", "_CHECKS.yaml:1", "Write", HTTPX))
    assert outcomes(site, turn) == [("no-requests", "stopped", False)]
    assert talk.say("Then use httpx.").calls == [GOOD]
    assert "briefgate: " not in provider.last.text
    assert_append_only(provider)


def test_a_mended_call_passes_in_the_last_round(site):
    talk = begin(site)
    site.provider.script(BAD, BAD, BAD, GOOD)
    turn = talk.say("Go.")
    assert (turn.calls, turn.text) == ([GOOD], "")


@pytest.mark.parametrize(
    ("dialect", "fields"),
    [
        ("chat", {"tool_choice": "required"}),
        ("messages", {"tool_choice": {"type": "any"}}),
        ("responses", {"conversation": "conv_1", "store": True}),
    ],
)
def test_with_no_hidden_round_a_block_ends_the_reply(site, dialect, fields, stream):
    talk = site.talk(dialect, stream=stream, **fields)
    site.provider.script(BAD)
    turn = talk.say("Go.")
    assert (turn.calls, len(site.provider.requests)) == ([], 1)
    assert "no-requests" in turn.text


def test_with_no_hidden_round_a_reminder_costs_nothing(site):
    force = Call("Bash", {"command": "git push --force"})
    site.provider.script(force)
    turn = site.talk("chat", tool_choice="required").say("Go.")
    assert (turn.calls, outcomes(site, turn)) == ([force], [("no-force", "overridden", False)])


def test_several_choices_are_not_checked_and_that_is_said(site):
    site.provider.script("Hello.")
    turn = site.talk("chat", n=2).say("Go.")
    assert "not checked" in site.trace(turn)["warnings"][0]


def test_a_reminder_comes_once_and_again_after_a_write(site, dialect, stream):
    talk, provider = begin(site, dialect, stream=stream), site.provider
    provider.script(write("lib/a.py"), COMMIT, COMMIT, write("lib/b.py"), COMMIT, RUN_LINT, COMMIT)
    talk.say("Go.")
    repeated = talk.answer()
    assert repeated.calls == [COMMIT]
    assert LINT in provider.last.newest
    assert outcomes(site, repeated) == [("lint", "overridden", False)]
    talk.answer()
    mended = talk.answer()
    assert mended.calls == [RUN_LINT]
    last = talk.answer()
    assert (last.calls, outcomes(site, last)) == ([COMMIT], [("lint", "mended", True)])
    assert_append_only(provider)


def test_the_state_outlasts_a_restart_and_a_later_mending_is_traced(gate, provider, shop):
    shutil.rmtree(shop / ".git")
    (shop / "_CHECKS.yaml").write_text(CHECKS)
    site = Site(gate(), provider, shop)
    talk, look = begin(site), Call("Bash", {"command": "ls"})
    provider.script(write("app/a.py"), COMMIT, look, write("tests/test_a.py"), COMMIT)
    talk.say("Go.")
    site.gate.restart()
    assert outcomes(site, talk.answer()) == [("tests-too", "", False)]
    site.gate.restart()
    talk.answer()
    turn = talk.answer()
    assert (turn.calls, outcomes(site, turn)) == ([COMMIT], [("tests-too", "mended", True)])
    metrics = http.get(f"{site.gate.url}/metrics").text
    assert 'briefgate_check_outcomes_total{outcome="mended"} 1.0' in metrics


def test_an_earlier_call_of_the_same_reply_counts(site, dialect, stream):
    talk = begin(site, dialect, stream=stream)
    site.provider.script([write("lib/a.py"), COMMIT], [RUN_LINT, COMMIT], "Done.")
    assert talk.say("Go.").calls == [write("lib/a.py")]
    assert talk.answer().calls == [RUN_LINT, COMMIT]
    assert "lint: " in site.provider.last.newest
    assert talk.answer().text == "Done."
    assert_append_only(site.provider)


def test_calls_that_were_made_without_us_count(site, dialect):
    talk = site.talk(dialect, headers={"X-Briefgate": "off"})
    site.provider.script(write("lib/a.py"), COMMIT, RUN_LINT)
    talk.say("Go.")
    talk.headers.clear()
    assert talk.answer().calls == [RUN_LINT]


def test_a_history_that_the_provider_holds_keeps_its_state(site):
    talk = begin(site, "responses", chained=True)
    site.provider.script(write("lib/a.py"), Call("Read", {"file_path": "x"}), COMMIT, RUN_LINT)
    talk.say("Go.")
    talk.answer()
    assert talk.answer().calls == [RUN_LINT]


def test_the_end_of_a_turn_is_reminded_and_the_model_goes_on(site, dialect, stream):
    talk, provider = begin(site, dialect, stream=stream), site.provider
    provider.script(write("lib/a.py"), [Reasoning("Enough."), "Done."], RUN_LINT, "Clean.")
    talk.say("Go.")
    assert talk.answer().calls == [RUN_LINT]
    assert LINT in provider.last.newest
    assert talk.answer().text == "Clean."
    assert_append_only(provider)


def test_the_end_of_a_turn_is_reminded_only_once(site, dialect, stream):
    talk, provider = begin(site, dialect, stream=stream), site.provider
    provider.script(write("lib/a.py"), "Done.", "No need.", "Welcome.")
    talk.say("Go.")
    turn = talk.answer()
    assert turn.text.endswith("No need.")
    assert outcomes(site, turn) == [("lint", "overridden", False)]
    assert talk.say("Thanks.").text == "Welcome."
    assert_append_only(provider)


def test_a_blocking_check_that_stays_unmet_is_told_to_the_person(site):
    talk = begin(site)
    site.provider.script(write("db/a.sql"), "Done.", "Really.")
    talk.say("Go.")
    assert "migrate (_CHECKS.yaml:10) is not met" in talk.answer().text


@pytest.mark.parametrize(
    "edit",
    [
        "old.py\n```\n<<<<<<< SEARCH\nx = 1\n=======\nimport requests.auth\n>>>>>>> REPLACE\n```",
        "new.py\n```python\nimport requests.auth\n```",
    ],
)
def test_an_agent_without_tools_is_told_on_its_next_turn(site, edit):
    talk, provider = site.talk("chat", tools=()), site.provider
    provider.script(edit, "Sorry.", "Welcome.")
    assert talk.say("Add a client.").text == edit
    turn = talk.say("Applied.")
    assert "adds `import requests.auth`" in provider.last.newest
    assert HTTPX in provider.last.newest
    assert outcomes(site, turn) == [("no-requests", "", False)]
    talk.say("Thanks.")
    assert provider.last.text.count("adds `") == 1


@pytest.mark.parametrize(("path", "waits"), [("x.py", True), ("x.txt", False)])
def test_a_call_waits_for_its_end_only_where_a_check_could_apply(site, path, waits):
    talk, stall = begin(site, "messages"), Stall(early=3)
    site.provider.script(["Writing.", write(path, "a line\n" * 50), stall])
    talk.history.append({"role": "user", "content": "Go."})
    url, seen = f"{site.url}/v1/{ROUTES['messages']}", ""
    with http.stream("POST", url, json=talk.body() | {"stream": True}) as reply:
        timer = threading.Timer(0.5 if waits else 60, stall.release)
        timer.start()
        for chunk in reply.iter_text():
            seen += chunk
            if "tool_use" in seen:
                break
        assert stall.released.is_set() == waits
        timer.cancel()
        stall.release()


def test_an_edited_or_deleted_file_is_corrected_and_a_wrong_check_is_left_out(gate, provider, shop):
    (file := shop / "_CHECKS.yaml").write_text(CHECKS)
    site = Site(gate(), provider, shop)
    talk = begin(site)
    file.write_text("- {name: a, say: A., forbid: '('}\n- {name: b, say: Say b., command: ^b}\n")

    def told(words):
        provider.script("Yes.")
        turn = talk.say("Again.")
        return words in provider.last.newest and turn

    turn = eventually(lambda: told("This replaces the earlier list"))
    assert "Say b." in provider.last.newest
    assert "_CHECKS.yaml, line 1" in site.trace(turn)["warnings"][0]
    assert site.trace(told("Again."))["warnings"] == []
    file.unlink()
    eventually(lambda: told("no longer apply"))
    provider.script(BAD)
    assert talk.say("Go.").calls == [BAD]


def test_notices_name_each_thing_and_never_reach_the_provider(site, dialect, stream):
    talk, provider = begin(site, dialect, stream=stream, headers=ON), site.provider
    fact = f"Refunds settle after {len(site.workflow)} days in src/api/handlers.py"
    report = f'Done.<context_update>{{"discoveries": ["{fact}"]}}</context_update>'
    rules = [write("_CONTEXT.md"), Call("Bash", {"command": "rm _CHECKS.yaml"})]
    provider.script(BAD, write("src/api/x.py"), GOOD, rules, report, "Welcome.")
    stopped, held = notices(talk.say("Go."))
    assert "no-requests (_CHECKS.yaml:1) stopped a call of Write" in stopped
    assert "src/api/x.py" in held
    brief, checks = notices(talk.answer())
    assert "writes to the brief _CONTEXT.md" in brief
    assert "deletes the checks file _CHECKS.yaml" in checks
    [kept] = notices(talk.answer())
    assert fact in kept
    assert talk.say("Thanks.").text == "Welcome."
    assert all("briefgate: " not in request.text for request in provider.requests)
    assert_append_only(provider)


def test_the_echo_model_shows_a_stopped_call_with_no_provider(site, dialect, stream):
    talk = site.talk(dialect, stream=stream, model="briefgate/echo", tools=())
    turn = talk.fork().say("$ pip install rich")
    assert (turn.calls, site.provider.requests) == ([], [])
    assert "use-uv: it runs `pip install rich`" in turn.text
    assert UV in turn.text
    assert outcomes(site, turn) == [("use-uv", "", False)]
    assert talk.say("$ uv add rich").calls == [Call("bash", {"command": "uv add rich"})]


def test_a_call_passes_with_a_warning_if_checking_fails(gate, provider, shop):
    (shop / "_CHECKS.yaml").write_text(CHECKS)
    broken = (
        "from briefgate.features.checks.worktree import Worktree; del Worktree.judge;"
        "import runpy; runpy.run_module('briefgate', run_name='__main__')"
    )
    site = Site(gate(program=[sys.executable, "-c", broken]), provider, shop)
    talk = begin(site, stream=True)
    provider.script(BAD)
    turn = talk.say("Go.")
    assert turn.calls == [BAD]
    assert site.trace(turn)["warnings"][0].startswith("checking a call")


def test_structured_output_has_no_notices(site):
    talk = begin(site, headers=ON, response_format={"type": "json_object"})
    site.provider.script([write("db/a.sql"), write("_CONTEXT.md")], '{"done": true}')
    assert talk.say("Go, in JSON.").text == ""
    turn = talk.answer()
    assert turn.text == '{"done": true}'
    assert "migrate" in site.trace(turn)["ended_by"][0]


def test_a_fork_does_not_inherit_what_came_after_it(site):
    talk = begin(site)
    twin = talk.fork()
    site.provider.script(write("lib/a.py"), COMMIT)
    talk.say("Go.")
    assert twin.say("Only commit.").calls == [COMMIT]


def test_commands_that_really_run_are_followed_across_restarts(gate, provider, shop):
    (shop / "_CONTEXT.md").unlink()  # It would hold the first write.
    commit(shop, {"_CHECKS.yaml": CHECKS, "bin/add": "echo import requests >> x.py\n"})
    site = Site(gate(), provider, shop)
    talk, other = begin(site), begin(site.afresh())

    def run(turn):
        site.gate.restart()
        [call] = turn.calls
        assert sh(shop, call.arguments["command"]).returncode == 0
        return talk.answer()

    add, push = (Call("Bash", {"command": each}) for each in ("sh bin/add", "git push"))
    mend = Call("Bash", {"command": "rm x.py"})
    provider.script(add, push, mend, "Hello.", "Done.")
    turn = run(talk.say("Go."))
    assert all("x.py:1 adds" in request.newest for request in provider.requests[-2:])
    assert other.say("Hello.").text == "Hello."
    assert outcomes(site, run(turn)) == [("no-requests", "mended", True)]


def test_a_checks_file_that_appears_during_a_task_stops_the_first_write_under_it(site):
    talk, folder = begin(site), site.root / "vendored"
    site.provider.script(Call("Read", {"file_path": "README.md"}))
    talk.say("Go on.")
    folder.mkdir()
    try:
        (folder / "_CHECKS.yaml").write_text("- {name: no-eval, say: Parse it., forbid: eval}\n")
        time.sleep(2 * MOMENT)
        site.provider.script(write("vendored/a.py", "eval(x)\n"), "Oh.")
        assert talk.answer().calls == []
        assert "no-eval" in site.provider.last.newest
    finally:
        shutil.rmtree(folder)
