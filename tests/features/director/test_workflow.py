from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from functools import partial

import pytest

from briefgate.config.secrets import load_redactor
from briefgate.config.settings import Settings
from briefgate.core.values import Actor
from briefgate.features.director.edits import patch_task, patch_variable
from briefgate.features.director.reading import Viewer
from briefgate.features.director.shapes import Kind
from briefgate.governor.entries import assemble
from briefgate.store import Store, workflows
from tests.features.director.examples import DESCRIPTION, PLAN, plan_of
from tests.support.postgres import Postgres

ADA = Viewer("ada")


def test_writers_in_several_processes_lose_no_update_and_events_have_no_gaps(open_workflow, store):
    workers = [open_workflow(store) for _ in range(4)]
    workers[0].change(Kind.PLAN, lambda _: plan_of(24), "ada", "")

    def finish(task):
        edit = partial(patch_task, str(task), None, {"status": "completed"})
        return workers[task % 4].change(Kind.PLAN, edit, "ada", "").version(Kind.PLAN)

    with ThreadPoolExecutor(4) as pool:
        assert sorted(pool.map(finish, range(1, 25))) == list(range(2, 26))
    phases = workers[3].read(ADA).data(Kind.PLAN)["phases"]
    assert {task["status"] for phase in phases for task in phase["tasks"]} == {"completed"}
    assert [(e.id, e.data["version"]) for e in workers[1].events_after(0)] == [
        (n, n) for n in range(1, 26)
    ]


def test_a_file_that_several_processes_see_makes_one_version(open_workflow, store, spec):
    workers = [open_workflow(store) for _ in range(4)]
    with ThreadPoolExecutor(4) as pool:
        for goal in ("One", "Two", "One"):
            (spec / "plan.yaml").write_text(f"overall_goal: {goal}")
            list(pool.map(lambda worker: worker.refresh(fresh=True), workers))
    assert [entry["version"] for entry in workers[0].history(Kind.PLAN)] == [3, 2, 1]


def test_text_that_databases_refuse_is_kept(open_workflow, store):
    text = "nul \0 half \ud83d '; --"
    writer = open_workflow(store)
    writer.change(Kind.PLAN, lambda _: {"overall_goal": text, text: 1}, text, text)

    reader = open_workflow(store)
    assert reader.read(ADA).data(Kind.PLAN) == {"overall_goal": text, text: 1}
    assert reader.history(Kind.PLAN)[0]["reason"] == text
    assert b"nul half ? '; --" in assemble(reader.view(Actor()).entries).encode()


def test_events_that_are_no_longer_kept_become_one_reset(open_workflow, store, monkeypatch):
    monkeypatch.setattr(workflows, "EVENTS_KEPT", 3)
    workflow = open_workflow(store)
    for number in range(6):
        workflow.change(Kind.VARIABLES, partial(patch_variable, "n", number), "ada", "")

    def after(last):
        return [(event.id, event.kind) for event in workflow.events_after(last)]

    assert after(3) == [(4, "variables"), (5, "variables"), (6, "variables")]
    assert after(6) == []
    assert after(2) == after(99) == [(6, "reset")]
    assert len(workflow.history(Kind.VARIABLES)) == 1


def test_a_store_error_gives_the_last_known_context(open_workflow, tmp_path):
    with Postgres() as cluster:
        settings = Settings(database=cluster.database(), state_dir=str(tmp_path))
        with closing(Store.open(settings)) as store:
            workflow, stranger = open_workflow(store), open_workflow(store)
            workflow.change(Kind.PLAN, lambda _: PLAN, "ada", "")
            before = workflow.view(Actor())
            cluster.stop()

            during = workflow.view(Actor())
            assert during.entries == before.entries
            assert (before.warning, "last known" in during.warning) == ("", True)
            assert workflow.read(ADA).plan()["plan_version"] == 1
            assert "left out" in stranger.view(Actor()).warning


@pytest.mark.parametrize("damage", ['{"phases": 7}', "{not json"])
def test_a_damaged_document_is_skipped_and_can_be_replaced(open_workflow, sqlite, put, damage):
    put("plan", PLAN)
    put("description", DESCRIPTION)
    with sqlite.write() as connection:
        connection.exec_driver_sql(
            "UPDATE workflow_versions SET data = ? WHERE kind = 'plan'", (damage,)
        )
    workflow = open_workflow(sqlite)
    assert workflow.read(ADA).plan() is None
    assert "Max 50 emails" in assemble(workflow.view(Actor()).entries)
    assert workflow.change(Kind.PLAN, lambda _: PLAN, "ada", "").plan()["plan_version"] == 2


def test_a_new_secret_pattern_reaches_what_was_already_shown(workflow, put, tmp_path):
    put("variables", {"ticket": "ACME-0123456789"})
    assert "ACME-0123456789" in assemble(workflow.view(Actor("ada")).entries)
    (tmp_path / "secrets.yaml").write_text("patterns: {acme: {match: 'ACME-[0-9]{10}'}}")
    workflow._redactor.adopt(load_redactor(str(tmp_path)))
    assert "ticket = [REDACTED]" in assemble(workflow.view(Actor("ada")).entries)
