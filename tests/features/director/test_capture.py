import json
import time
from dataclasses import replace

import pytest

from briefgate.config.agents import load_agents
from briefgate.core.values import Actor
from briefgate.features.director.capture import MOST_ITEMS
from briefgate.features.director.reading import Viewer
from briefgate.features.director.shapes import Kind
from briefgate.governor.entries import assemble
from briefgate.governor.events import CallResult, ToolCall
from briefgate.store import workflows
from tests.features.director.examples import BROWSER, PLAN, TWO_TABS

AGENTS = load_agents("/nonexistent")
AUTHOR = Actor("ada", "opencode", "main", conversation="first")
OTHER = Actor("ada", "claude", "main", conversation="second")


def call(name, arguments, result="ok"):
    text = arguments if isinstance(arguments, str) else json.dumps(arguments)
    return CallResult(ToolCall(name, text, finder=None), result)


def todos(**statuses):
    items = [{"content": text, "status": status} for text, status in statuses.items()]
    return [call("todowrite", {"todos": items})]


def browsed(result):
    return [call("mcp__playwright__browser_tabs", {}, result)]


def context(workflow, actor):
    return assemble(workflow.view(actor).entries)


def captured_tasks(workflow):
    phase = workflow.read(Viewer("ada")).plan()["plan_data"]["phases"][-1]
    return [(task["description"], task["status"]) for task in phase["tasks"]]


ITEMS = {"todos": [{"content": "Fix login", "status": "in_progress"}]}
STEPS = {"plan": [{"step": "Fix login", "status": "in_progress"}]}
TASK_CALLS = [
    call("TaskCreate", {"subject": "Fix login"}, "Task #1 created successfully: Fix login"),
    call("TaskCreate", {"subject": "Refused"}, "Error: description is required"),
    call("TaskCreate", {"subject": "Dropped"}, "Task #2 created successfully: Dropped"),
    call("TaskUpdate", {"taskId": "1", "status": "in_progress"}),
    call("TaskUpdate", {"taskId": "2", "status": "deleted"}),
    call("TaskUpdate", {"taskId": "9", "status": "completed"}),
]


@pytest.mark.parametrize(
    ("agent", "calls"),
    [
        ("claude", [call("TodoWrite", ITEMS)]),
        ("claude", TASK_CALLS),
        ("codex", [call("update_plan", STEPS)]),
        ("codex", [call("exec", f"text(await tools.update_plan({json.dumps(STEPS)}));")]),
        ("opencode", [call("todowrite", ITEMS)]),
        ("qwen", [call("todo_write", {"todos": json.dumps(ITEMS["todos"])})]),
        ("qwen", [call("tool_call", {"name": "todo_write", "arguments": ITEMS})]),
        (None, [call("todowrite", ITEMS)]),
    ],
)
def test_each_agents_todo_list_is_captured_once(workflow, agent, calls):
    for _retry in range(2):
        workflow.capture(AUTHOR, AGENTS.named(agent) if agent else AGENTS.general, calls)
    assert captured_tasks(workflow) == [("Fix login", "in_progress")]
    assert len(workflow.events_after(0)) == 1


@pytest.mark.parametrize("arguments", ["", "{", "[]", '{"todos": 3}', '{"todos": [7, {}, null]}'])
def test_a_malformed_call_captures_nothing(workflow, arguments):
    workflow.capture(AUTHOR, AGENTS.general, [call("todowrite", arguments)])
    assert workflow.newest_event() == 0


def test_a_list_is_told_to_others_until_it_is_finished(workflow):
    workflow.capture(AUTHOR, AGENTS.general, todos(Read="completed", Fix="pending"))
    assert context(workflow, AUTHOR) == ""
    assert "Todo list of ada (opencode, main" in context(workflow, OTHER)
    assert "- [completed] Read\n- [pending] Fix" in context(workflow, OTHER)

    workflow.capture(AUTHOR, AGENTS.general, todos(Read="completed", Fix="cancelled"))
    assert context(workflow, OTHER) == ""


def test_a_list_follows_its_author_into_a_resumed_conversation(workflow):
    resumed, colleague = replace(AUTHOR, conversation="resumed"), replace(AUTHOR, user="bob")
    for actor in (colleague, AUTHOR, resumed):
        workflow.capture(actor, AGENTS.general, todos(Fix="pending"))
    assert [c.owner for c in workflow.read(Viewer("ada")).todo_lists] == [resumed, colleague]


def test_a_stale_list_leaves_and_returns_when_its_author_does(workflow, monkeypatch):
    workflow.capture(AUTHOR, AGENTS.general, todos(Fix="pending"))
    assert "Fix" in context(workflow, OTHER)
    tomorrow = time.time() + 25 * 3600
    monkeypatch.setattr(time, "time", lambda: tomorrow)
    assert context(workflow, OTHER) == ""
    workflow.capture(AUTHOR, AGENTS.general, todos(Fix="pending"))
    assert "Fix" in context(workflow, OTHER)


def test_lists_and_the_written_plan_never_disturb_each_other(workflow, put):
    put("plan", PLAN)
    workflow.capture(AUTHOR, AGENTS.general, todos(One="pending"))
    workflow.capture(OTHER, AGENTS.general, todos(Two="pending"))
    read = workflow.read(Viewer("ada")).plan()["plan_data"]
    assert len(read["phases"]) == 3

    saved = workflow.change(Kind.PLAN, lambda _: read, "ada", "", based_on={1})
    assert saved.data(Kind.PLAN) == PLAN
    assert workflow.read(Viewer("ada")).plan()["plan_data"]["phases"] == read["phases"]


def test_captured_state_is_bounded(open_workflow, store, monkeypatch):
    monkeypatch.setattr(workflows, "CAPTURES_KEPT", 3)
    workflow = open_workflow(store)
    many = todos(**{f"{n} " + "x" * 999: "pending" for n in range(200)})
    for number in range(5):
        workflow.capture(Actor(f"user{number}", conversation=str(number)), AGENTS.general, many)
    lists = workflow.read(Viewer("ada")).todo_lists
    assert [(c.owner.conversation, len(c.data)) for c in lists] == [(n, MOST_ITEMS) for n in "432"]
    assert len(context(workflow, OTHER)) < 3500


@pytest.mark.parametrize(
    ("agent", "calls"),
    [
        ("claude", browsed(TWO_TABS)),
        (
            "codex",
            [
                call(
                    "exec",
                    "text(await tools.mcp__playwright__browser_tabs({}));",
                    "Output:\n" + json.dumps({"content": [{"type": "text", "text": TWO_TABS}]}),
                )
            ],
        ),
    ],
)
def test_playwright_results_become_the_browser_state(workflow, agent, calls):
    workflow.capture(AUTHOR, AGENTS.named(agent), calls)
    assert context(workflow, OTHER).splitlines()[-3:] == [
        "2 tabs open:",
        "- Cart = http://shop.test/cart",
        "- Sign in (Active) = https://[REDACTED]@shop.test/back?code=[REDACTED]&page=2",
    ]
    assert "hunter2" not in repr(workflow.events_after(0))


@pytest.mark.parametrize(
    ("result", "urls"),
    [
        ("### Page\n- Page URL: http://shop.test/cart", ["http://shop.test/cart"]),
        ("- 0: (current) [](http://a.test/x_(y))", ["http://a.test/x_(y)"]),
        ("- 0: (current) [A] (http://a.test/)", ["http://a.test/"]),
        ("No open tabs. Navigate to a URL to create one.", []),
        ("### Error\nTimeout", None),
    ],
)
def test_a_later_result_replaces_the_tabs_if_it_says_anything_of_them(workflow, result, urls):
    def open_urls():
        return [
            tab["url"] for tab in (workflow.read(Viewer("ada")).browser() or {}).get("tabs", ())
        ]

    workflow.capture(AUTHOR, AGENTS.general, browsed(TWO_TABS))
    before = open_urls()
    workflow.capture(AUTHOR, AGENTS.general, browsed(result))
    assert open_urls() == (before if urls is None else urls)


def test_a_title_that_is_an_address_does_not_carry_its_credentials(workflow):
    result = "- 0: (current) [shop.test/back?code=SplxlOBe](http://shop.test/back?code=SplxlOBe)"
    workflow.capture(AUTHOR, AGENTS.general, browsed(result))
    assert "- shop.test (Active) = http://shop.test/back?code=[REDACTED]" in context(
        workflow, OTHER
    )


def test_a_file_that_looks_like_a_browser_result_is_not_one(workflow):
    workflow.capture(AUTHOR, AGENTS.general, [call("read", {"path": "browser_log.md"}, TWO_TABS)])
    assert workflow.newest_event() == 0


def test_captured_tabs_belong_to_their_user_and_component(workflow, put):
    put("browser", BROWSER)
    workflow.capture(Actor("ada", component="web"), AGENTS.general, browsed(TWO_TABS))
    assert "5 tabs open" in context(workflow, Actor("ada", component="web"))
    assert "3 tabs open" in context(workflow, Actor("ada", component="api"))
    assert "3 tabs open" in context(workflow, Actor("bob", component="web"))

    everything = workflow.read(Viewer("root", admin=True)).browser()
    assert len(everything["tabs"]) == 5
    assert put("browser", everything).data(Kind.BROWSER)["tabs"] == BROWSER["tabs"]
