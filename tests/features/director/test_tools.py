import json

import pytest

from briefgate.core.values import Actor
from briefgate.features.director.feature import TOOLS, answer_call
from briefgate.features.director.reading import Viewer
from briefgate.features.director.shapes import Kind
from tests.features.director.examples import (
    BROWSER_TEXT,
    DESCRIPTION,
    DOCUMENTS,
    NODES,
    PLAN,
    plan_of,
)

ACTOR = Actor("ada", "claude", conversation="first")


def ask(workflow, name, seen=0, **arguments):
    return answer_call(workflow, name, json.dumps(arguments), ACTOR, seen)


def stored_plan(workflow):
    return workflow.read(Viewer("ada")).data(Kind.PLAN)


def test_the_schemas_use_only_what_every_provider_accepts():
    def walk(schema):
        assert set(schema) <= {"type", "description", "properties", "required", "items"}
        assert schema["type"] in ("object", "array", "string")
        assert ("items" in schema) == (schema["type"] == "array")
        assert set(schema.get("required", ())) <= set(schema.get("properties", ()))
        for inner in filter(None, [schema.get("items"), *schema.get("properties", {}).values()]):
            assert inner["type"] != "object" or inner["properties"]
            walk(inner)

    for tool in TOOLS:
        walk(tool.parameters)


def test_the_four_functions_answer_with_their_structures(workflow, put):
    assert answer_call(workflow, "get_current_plan", "", ACTOR, 0).text == "null"
    for kind, data in DOCUMENTS.items():
        put(kind, data)
    plan = ask(workflow, "get_current_plan")
    assert (json.loads(plan.text)["plan_data"]["phases"], plan.plan_version) == (PLAN["phases"], 1)
    description = ask(workflow, "get_workflow_description")
    assert json.loads(description.text)["description_data"].items() >= DESCRIPTION.items()
    assert description.plan_version == 0
    assert json.loads(ask(workflow, "get_workflow_nodes", range=2).text) == NODES[1:]
    assert ask(workflow, "get_browser_state").text == BROWSER_TEXT


def test_saving_is_refused_until_the_model_has_seen_the_newest_plan(workflow, put):
    put("plan", PLAN)
    put("plan", PLAN | {"notes": "Someone else's"})
    refused = ask(workflow, "save_plan", seen=1, plan={"notes": "Mine"})
    assert (refused.saved, refused.plan_version) == (False, 1)
    assert "get_current_plan" in refused.text
    assert stored_plan(workflow)["notes"] == "Someone else's"

    seen = ask(workflow, "get_current_plan", seen=1).plan_version
    saved = ask(workflow, "save_plan", seen=seen, plan={"notes": "Mine"}, reason="Progress")
    assert (saved.saved, saved.plan_version) == (True, 3)
    newest = workflow.history(Kind.PLAN)[0]
    assert (newest["author"], newest["reason"]) == ("ada (claude)", "Progress")


def test_fields_that_the_model_leaves_out_are_kept(workflow, put):
    put("plan", PLAN)
    tasks = [{"task_id": "1", "status": "blocked"}, {"task_id": "2", "description": "New"}]
    ask(
        workflow,
        "save_plan",
        1,
        plan={"phases": [{"phase_name": "Gmail Login Setup", "tasks": tasks}]},
    )
    (phase,) = PLAN["phases"]
    expected = phase | {"tasks": [phase["tasks"][0] | {"status": "blocked"}, tasks[1]]}
    assert stored_plan(workflow) == PLAN | {"phases": [expected]}


def test_saving_what_was_shown_redacted_does_not_destroy_the_original(workflow, put):
    plan = PLAN | {"notes": "*** use ghp_" + "a1B2" * 9, "password": "plain", "blockers": ["***"]}
    put("plan", plan)
    shown = ask(workflow, "get_current_plan").text
    assert not [bad for bad in ("***", "ghp_", "plain") if bad in shown]
    assert ask(workflow, "save_plan", 1, plan=json.loads(shown)).saved
    assert stored_plan(workflow) == plan


@pytest.mark.parametrize(
    ("name", "arguments", "message"),
    [
        ("save_plan", '{"plan": ', "must be a JSON object"),
        ("save_plan", "{}", "`plan` must be"),
        ("save_plan", '{"plan": {"phases": [3]}}', "`phases[0]` is wrong"),
        ("get_workflow_nodes", '{"range": {"from": 1}}', '"recent"'),
        ("get_weather", "{}", "no function"),
    ],
)
def test_an_error_is_text_for_the_model(workflow, name, arguments, message):
    answer = answer_call(workflow, name, arguments, ACTOR, 0)
    assert message in answer.text
    assert not answer.saved


def test_an_answer_that_would_flood_the_conversation_is_refused(workflow, put):
    put("plan", plan_of(2000))
    answer = ask(workflow, "get_current_plan")
    assert ("the limit is 100,000" in answer.text, answer.plan_version) == (True, 0)
