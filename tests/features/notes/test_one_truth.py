"""Each note has one home, one id and one state, and a personal one has one reader."""

from pathlib import Path

import pytest

from briefgate import ContextUpdate
from briefgate.features.notes.curation import Curation
from briefgate.features.notes.format import note as note_module
from briefgate.governor.state import Work
from tests.features.notes.conftest import all_notes, record, told

AUTH = [Work("src/auth/login.py", "src/auth", True)]
COLLIDING = ["Order 20921 needs a manual refund", "Order 57296 needs a manual refund"]


@pytest.mark.parametrize("file", ["CONTEXT.md", "components/src%2Fauth.md"])
def test_an_edit_to_either_line_of_a_note_changes_what_is_told(notebook, spec, file):
    record(notebook, ContextUpdate(discoveries=["Hashes use bcrypt", "Salts are long"]), work=AUTH)
    lines = (spec / file).read_text().replace("bcrypt", "argon2").splitlines(keepends=True)
    (spec / file).write_text("".join(line for line in lines if "Salts" not in line))
    assert [note["text"] for note in all_notes(notebook)] == ["Hashes use argon2"]
    assert "bcrypt" not in told(notebook, work=AUTH)

    record(notebook, ContextUpdate(discoveries=["Salts are long"]), work=AUTH)
    stored = "".join(each.read_text() for each in spec.rglob("*.md"))
    assert [stored.count(word) for word in ("argon2", "bcrypt", "Salts")] == [1, 0, 2]


@pytest.mark.parametrize("together", [False, True])
@pytest.mark.parametrize(
    "texts",
    [
        COLLIDING,
        ["Clean up with `git branch -d`", "Clean up with `git branch -D`"],
        ["Copy with cp -R", "Copy with cp -r"],
        ["Call flush() only if (dirty)", "Call flush() only if (!dirty)"],
        ["The field is user_id", "The field is userId"],
        ["The field is userID", "The field is userId"],
    ],
)
def test_different_notes_are_both_kept(any_notebook, texts, together):
    for batch in [texts] if together else [[text] for text in texts]:
        assert record(any_notebook, ContextUpdate(discoveries=batch)).kept == len(batch)
    assert record(any_notebook, ContextUpdate(discoveries=texts)).kept == 0
    assert all(text in told(any_notebook) for text in texts)
    ids = {note["text"]: note["id"] for note in all_notes(any_notebook)}
    Curation(any_notebook, ids[texts[0]]).remove()
    assert [note["text"] for note in all_notes(any_notebook)] == texts[1:]


def test_typed_notes_whose_ids_collide_are_two_notes(notebook, spec):
    spec.mkdir()
    (spec / "CONTEXT.md").write_text("## Discoveries\n" + "".join(f"- {x}\n" for x in COLLIDING))
    first, second = all_notes(notebook)
    Curation(notebook, first["id"]).remove()
    assert [note["text"] for note in all_notes(notebook)] == [second["text"]]


def test_rewordings_are_told_once_and_other_facts_each(notebook):
    same = [
        "Login tokens expire after 15 minutes",
        "A login token expires after 15 minutes",
        "The login tokens expire in 15 minutes.",
        "After 15 minutes, each login token will expire",
    ]
    others = [
        "Login tokens expire after 50 minutes",
        "Login tokens do not expire after 15 minutes",
        "Billing calls shipping",
        "Shipping calls billing",
    ]
    record(notebook, ContextUpdate(discoveries=same + others))
    text = told(notebook)
    assert sum(each in text for each in same) == 1
    assert all(each in text for each in others)


@pytest.mark.parametrize("workflow", ["default", "refunds"])
def test_a_blocker_goes_stale_in_the_default_workflow_unless_repeated(notebook, spec, workflow):
    notebook.workflow = workflow
    update = ContextUpdate(blockers=["Postgres is not running"])
    record(notebook, update)
    [note] = all_notes(notebook)
    context = spec / "CONTEXT.md"
    context.write_text(context.read_text().replace(note["time"], note_module.now(15 * 24 * 60)))
    is_stale = workflow == "default"
    assert ("14 days" in all_notes(notebook)[0]["stale"]) == is_stale
    assert ("Postgres" not in told(notebook)) == is_stale
    record(notebook, update)
    assert "Postgres" in told(notebook)


def test_a_file_that_is_busy_for_a_moment_is_replaced(notebook, monkeypatch):
    record(notebook, ContextUpdate(discoveries=["First"]))
    replace, refusals = Path.replace, [PermissionError(13, "in use")] * 3

    def as_on_windows(staged, path):
        if path.name == "CONTEXT.md" and refusals:
            raise refusals.pop()
        return replace(staged, path)

    monkeypatch.setattr(Path, "replace", as_on_windows)
    record(notebook, ContextUpdate(discoveries=["Second"]))
    assert "Second" in told(notebook)
