import json
import re
import subprocess

import pytest

from briefgate import ContextManager, ContextUpdate, Manifest
from briefgate.features.notes.format.note import TIME, Note

MANIFEST = Manifest(
    "shop",
    [
        {"id": "auth", "file": "src/auth/login.py", "purpose": "Sign people in"},
        {"id": "api", "file": "src/api", "depends_on": ["auth"]},
        {"id": "src/web", "file": "src/web/app.ts"},
    ],
)


def undated(text):
    return re.sub(TIME, "T", text)


def everything(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def test_the_files_have_the_documented_format(manager):
    manager.initialize(MANIFEST)
    manager.update_from_result(
        ContextUpdate(discoveries=["Prices are cents"], decisions=["Use JWT"])
    )
    update = ContextUpdate("Wrote login", ["Hashes are bcrypt"], for_next_agent="Add logout")
    manager.update_from_result(update, "auth", author="ops", branch="main")
    manager.update_component_status("api", "complete")

    credit = "(author: ops, branch: main, component: auth)"
    discovery, handoff = (
        f"{note.text} {credit[:-1]}, pair: {note.seal})"
        for note in (Note("discovery", "Hashes are bcrypt"), Note("handoff", "Add logout"))
    )
    assert undated(manager.get_global_context()) == (
        "# Execution Context\n\n"
        "## Current State\nStatus: IN_PROGRESS\nComponents: 1/3 complete\nLast updated: T\n\n"
        f"## Critical Discoveries\n- [T] Prices are cents\n- [T] {discovery}\n\n"
        "## Blockers\n- None\n\n"
        f"## For Next Agent\n- [T] {handoff}\n"
    )
    assert undated(manager.get_component_context("auth")) == (
        "# Component: auth\n\n## Status\nIN_PROGRESS\n\n## Purpose\nSign people in\n\n"
        f"## What's Been Done\n- [T] Wrote login {credit}\n\n"
        f"## Discoveries\n- [T] {discovery}\n\n"
        f"## For Next Agent\n- [T] {handoff}\n"
    )
    assert undated(manager.decisions_file.read_text()) == "# Decisions\n- [T] Use JWT\n"
    assert manager.context_file.read_text() == manager.get_global_context()


def test_only_a_components_first_access_creates_anything(manager, spec):
    assert manager.get_global_context() == manager.get_context_for_prompt() == ""
    manager.update_from_result(ContextUpdate(blockers=["None"], summary=" "))
    assert not spec.exists()
    assert manager.get_component_context("src/auth").startswith("# Component: src/auth\n")
    assert (manager.components_dir / "src%2Fauth.md").is_file()


def test_initialize_never_overwrites(manager, spec):
    manager.initialize(MANIFEST)
    manager.update_component_status("auth", "IMPLEMENTING", "Started")
    before = everything(spec)
    manager.initialize(MANIFEST)
    assert everything(spec) == before


def test_the_count_is_true_as_statuses_and_the_manifest_change(manager, spec):
    spec.mkdir()
    (spec / "manifest.json").write_text(json.dumps(MANIFEST.to_dict()))
    for component in ("auth", "api", "src/web", "auth", "unlisted"):
        manager.update_component_status(component, "COMPLETE")
    assert "Status: COMPLETE\nComponents: 3/3 complete" in manager.get_global_context()

    manager.update_component_status("api", "needs review")
    manager.initialize(Manifest("more", [{"id": "docs", "file": "docs"}]))
    assert "Status: IN_PROGRESS\nComponents: 2/4 complete" in manager.get_global_context()
    assert "## Status\nNEEDS_REVIEW\n" in manager.get_component_context("api")


def test_a_broken_manifest_does_not_cost_a_note(manager, spec):
    spec.mkdir()
    (spec / "manifest.json").write_text("{")
    manager.update_from_result(ContextUpdate(discoveries=["Still kept"]), "auth")
    assert "Still kept" in manager.get_component_context("auth")


def test_a_prompt_has_each_relevant_note_once(manager):
    for component in ("auth", "api"):
        texts = [f"{component} {kind}" for kind in ("fact", "blocker", "choice")]
        update = ContextUpdate("", *([text] for text in texts), f"{component} order")
        manager.update_from_result(update, component)
    manager.update_from_result(ContextUpdate(decisions=["common choice"]))
    manager.update_from_result(ContextUpdate(blockers=["branch blocker"]), branch="next")

    prompt = manager.get_context_for_prompt("auth")
    once = ["auth fact", "api fact", "auth blocker", "auth choice", "auth order", "common choice"]
    assert [prompt.count(text) for text in once] == [1] * 6
    assert not re.search("api (blocker|choice|order)|branch blocker", prompt)
    assert "branch blocker" in manager.get_context_for_prompt(branch="next")


def test_a_summary_alone_is_kept(manager):
    manager.update_from_result(ContextUpdate(summary="Renamed the cart"))
    manager.update_from_result(ContextUpdate(summary="Fixed the tests"))
    done = "## What's Been Done\n- [T] Renamed the cart\n- [T] Fixed the tests\n"
    assert done in undated(manager.get_global_context())


@pytest.mark.parametrize(
    "component",
    ["../../.git/x", "..", "a/../b", "/etc/x", "a\\b", "", "a\nb", "x" * 300, ".git", 7],
)
def test_a_bad_component_id_is_refused_and_nothing_is_created(manager, tmp_path, component):
    for call in (
        lambda: manager.update_from_result(ContextUpdate(discoveries=["x"]), component),
        lambda: manager.update_component_status(component, "COMPLETE"),
        lambda: manager.get_component_context(component),
    ):
        with pytest.raises(ValueError, match="component"):
            call()
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize("component", ["app/(shop)/[...slug]", "a, b", "100%2F", "認証", ".github"])
def test_an_unusual_component_id_is_kept_apart_from_others(manager, spec, component):
    manager.update_from_result(ContextUpdate(blockers=["Stuck"]), component)
    assert "Stuck" in ContextManager(spec).get_context_for_prompt(component)
    assert "Stuck" not in manager.get_context_for_prompt("other")


@pytest.mark.parametrize(
    "update",
    [
        ContextUpdate("fine", discoveries="not a list"),
        ContextUpdate("fine", decisions=["x" * 9000]),
        {"summary": "not an update"},
    ],
)
def test_a_bad_update_writes_nothing(manager, spec, update):
    with pytest.raises(ValueError, match=r"discoveries|length <= 8000|ContextUpdate"):
        manager.update_from_result(update)
    assert not spec.exists()


def test_secrets_reach_no_file(manager, spec):
    token = "ghp_" + "Zq3xT9" * 6
    text = f"Use {token} at https://ci:hunter@example.com since 3f786850e387550fdab8"
    manager.update_from_result(
        ContextUpdate(text, [text], [text], [text], text), "ci", author=token
    )
    stored = b"".join(everything(spec).values()).decode()
    assert token not in stored
    assert "hunter" not in stored
    assert "3f786850e387550fdab8" in stored


def test_a_decision_that_a_second_component_makes_too_reaches_both(manager):
    for component in ("auth", "api"):
        manager.update_from_result(ContextUpdate(decisions=["Use UTC"]), component)
    before = everything(manager.spec_dir)
    manager.update_from_result(ContextUpdate(decisions=["Use UTC"]), "api")
    assert everything(manager.spec_dir) == before
    assert manager.decisions_file.read_text().count("Use UTC") == 1
    for component, times in (("auth", 1), ("api", 1), ("web", 0)):
        assert manager.get_context_for_prompt(component).count("Use UTC") == times


def test_an_archived_discovery_is_new_to_a_component_that_never_had_it(manager):
    manager.update_from_result(ContextUpdate(discoveries=["Clocks drift"]), "auth")
    manager.update_from_result(ContextUpdate(discoveries=[f"Fact {n}" for n in range(150)]))
    manager.update_from_result(ContextUpdate(discoveries=["Clocks drift"]), "api")
    assert "Clocks drift" in manager.get_component_context("api")
    assert "Clocks drift" not in manager.get_global_context()


def test_a_prompt_is_for_the_branch_that_is_checked_out(tmp_path):
    subprocess.run(["git", "init", "-q", "-b", "main", tmp_path], check=True)
    manager = ContextManager(tmp_path / "spec")
    for branch in ("main", "next"):
        manager.update_from_result(ContextUpdate(blockers=[f"Stuck on {branch}"]), branch=branch)
    assert re.findall(r"Stuck on \w+", manager.get_context_for_prompt()) == ["Stuck on main"]
    assert "Stuck" not in manager.get_context_for_prompt(branch="")


def test_a_file_with_none_of_our_headings_gets_the_documented_one(tmp_path):
    manager = ContextManager(tmp_path)
    manager.context_file.write_text("# Mine\n")
    manager.update_from_result(ContextUpdate(discoveries=["Clocks drift"]))
    assert manager.get_global_context().startswith("# Mine\n\n## Critical Discoveries\n- [")


def test_without_a_manifest_the_workflows_status_is_only_what_was_stated(manager):
    manager.update_component_status("auth", "COMPLETE")
    assert "Status: IN_PROGRESS\nComponents: 1/1 complete" in manager.get_global_context()
    manager.update_from_result(ContextUpdate(status="COMPLETE"))
    manager.update_component_status("api", "IMPLEMENTING")
    assert "Status: COMPLETE\nComponents: 1/2 complete" in manager.get_global_context()


def test_an_open_blocker_keeps_a_workflow_from_completing(manager):
    manager.initialize(Manifest("shop", [{"id": "auth", "file": "src/auth"}]))
    manager.update_from_result(ContextUpdate(blockers=["Staging is down"]))
    manager.update_component_status("auth", "COMPLETE")
    assert "Status: IN_PROGRESS\nComponents: 1/1 complete" in manager.get_global_context()
    manager.update_from_result(ContextUpdate(resolved=["Staging is down"]))
    assert "Status: COMPLETE\n" in manager.get_global_context()
