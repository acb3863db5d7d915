from itertools import permutations

import pytest

from briefgate import ContextManager, ContextUpdate, Manifest
from briefgate.config.settings import NoteSettings
from briefgate.core.errors import InvalidInput
from briefgate.core.values import Actor
from briefgate.features.notes import listing
from briefgate.features.notes.curation import Curation
from briefgate.features.notes.notebook import Notebook
from briefgate.features.notes.storage.folder import FolderStorage
from briefgate.features.notes.update import parse_update
from briefgate.governor.state import Work
from tests.features.notes.conftest import REDACTOR, all_notes, entries, record, told

ONE, TWO = Actor("one", branch="main"), Actor("two", branch="main")
LOGIN = [Work("src/auth/login.py", "src/auth", True)]
LOGOUT = [Work("src/auth/logout.py", "src/auth", True)]


def save(notebook, actor=ONE, work=(), **update):
    return record(notebook, parse_update(update), actor, work)


def holding(notebook):
    return sorted(each.note.text for each in notebook.book().index.notes.values() if each.in_force)


@pytest.mark.parametrize("name", ["{id}", "[{id}]", "use OFFSET-pagination!", "offset pagination"])
def test_a_note_is_replaced_and_restored(any_notebook, name):
    [old] = save(any_notebook, work=LOGIN, decisions=["Use offset pagination"]).ids
    correction = {"text": "Use cursors", "replaces": name.format(id=old)}
    [new] = save(any_notebook, TWO, decisions=[correction]).ids
    assert (holding(any_notebook), told(any_notebook)) == (["Use cursors"], "")
    assert "Use cursors" in told(any_notebook, work=LOGIN)
    [ended] = [note for note in all_notes(any_notebook) if note["state"] == "archived"]
    assert (ended["ended"], ended["ended_by"], ended["replaced_by"]) == ("replaced", "two", new)
    assert ended["ended_at"] >= ended["time"]

    again = save(any_notebook, decisions=["Use offset pagination"])
    assert (again.kept, old in again.refused[0]) == (0, True)
    Curation(any_notebook, old).restore()
    assert holding(any_notebook) == ["Use offset pagination"]
    with pytest.raises(InvalidInput, match="was not replaced"):
        Curation(any_notebook, old).restore()


def test_a_name_that_fits_several_notes_or_none_ends_nothing(notebook):
    save(notebook, discoveries=["The cache is warm", "The cache is shared"])
    names = ["The cache is", "the queue is slow", "warm"]
    assert save(notebook, retracted=names).unmatched == list(names)
    assert save(notebook, retracted=["cache is warm"]).kept == 1
    assert holding(notebook) == ["The cache is shared"]


def test_a_note_in_the_archive_is_retracted_there(notebook):
    first = save(notebook, discoveries=[f"Fact {number}" for number in range(300)]).ids[0]
    save(notebook, retracted=[first])
    assert len(holding(notebook)) == 299
    assert "".join(listing.texts(notebook.read()).values()).count("] Fact 0 (") == 1


def test_two_corrections_of_one_note_leave_the_later(notebook):
    [old] = save(notebook, decisions=["Five retries"]).ids
    for text in ("Three retries", "No retries"):
        save(notebook, decisions=[{"text": text, "replaces": old}])
    assert holding(notebook) == ["No retries"]
    save(notebook, decisions=[{"text": "Five retries", "replaces": "No retries"}])
    assert holding(notebook) == ["Five retries"]


@pytest.mark.parametrize(
    ("first", "second", "count"),
    [
        ("Don't re-use the pool.", "dont  reuse the POOL", 1),
        ("价格以分为单位。", "价格以分为单位", 1),
        ("Wait 1.5 s", "Wait 15 s", 2),
        ("It needs x >= 0", "It needs x <= 0", 2),
    ],
)
def test_wordings_that_differ_only_in_form_are_one_note(notebook, first, second, count):
    save(notebook, discoveries=[first])
    save(notebook, TWO, discoveries=[second], blockers=["无", "なし"])
    assert len(holding(notebook)) == count


def test_a_fact_that_is_found_again_is_about_both_files(notebook):
    for work in (LOGIN, LOGOUT):
        save(notebook, work=work, discoveries=["Clocks drift"])
    assert [note["files"] for note in all_notes(notebook)] == [[LOGIN[0].path, LOGOUT[0].path]]


def test_what_a_person_wrote_by_hand_stays(notebook, spec):
    spec.mkdir()
    (spec / "CONTEXT.md").write_text(
        "## Discoveries\n- Never round prices\n- [2025-01-02T03:04:05Z] Totals are cached\n"
        "  I checked.\n## Blockers\n- [x] Staging is down\n- [ ] The VPN is down\n"
    )
    correction = {"text": "Round freely", "replaces": "Never round prices"}
    recorded = save(notebook, discoveries=[correction], retracted=["Totals are cached"])
    assert len(recorded.refused) == 2
    assert holding(notebook) == [
        *("Never round prices", "Round freely", "The VPN is down", "Totals are cached")
    ]


HISTORIES = {
    "replacements": (
        [
            {"decisions": ["Plan A is best"]},
            {"decisions": [{"text": "Plan B is best", "replaces": "Plan A is best"}]},
            {"decisions": [{"text": "Plan C is best", "replaces": "Plan B is best"}]},
        ],
        ["Already there", "Plan C is best"],
    ),
    "rivals": (
        [{"decisions": [{"text": text, "replaces": "Already there"}]} for text in "XYZ"],
        ["Z"],
    ),
    "a retraction": (
        [
            {"decisions": [{"text": "Plan A is best", "replaces": "Already there"}]},
            {"retracted": ["Plan A is best"]},
        ],
        [],
    ),
    "hand-offs": ([{"for_next_agent": text} for text in "XYZ"], ["Already there", "Z"]),
    "resolved": ([{"blockers": ["CI is red"]}, {"resolved": ["CI is red"]}], ["Already there"]),
    "raised again": (
        [{"blockers": ["CI is red"]}, {"resolved": ["CI is red"]}, {"blockers": ["CI is red"]}],
        ["Already there", "CI is red"],
    ),
    "statuses": ([{"status": x} for x in ("PAUSED", "TESTING", "IN_PROGRESS")], ["Already there"]),
}


@pytest.mark.parametrize("history", HISTORIES)
def test_accepting_in_any_order_leaves_the_newest_state(tmp_path, history):
    updates, expected = HISTORIES[history]
    for number, order in enumerate(permutations(range(len(updates)))):
        notebook = Notebook(FolderStorage(tmp_path / str(number)), REDACTOR)
        save(notebook, decisions=["Already there"])
        notebook.settings = NoteSettings(review=True)
        waiting = [save(notebook, **update).ids for update in updates]
        assert holding(notebook) == ["Already there"]
        for note_id in (each for position in order for each in waiting[position]):
            Curation(notebook, note_id).accept()
        assert (holding(notebook), notebook.book().index.pending) == (expected, {}), order
        assert listing.overview(notebook)["status"] == "IN_PROGRESS", order


def test_a_hand_off_belongs_to_its_task(notebook):
    save(notebook, ONE, LOGIN, for_next_agent="Migration half applied", summary="Began it")
    save(notebook, TWO, LOGOUT, for_next_agent="Typo fixed", summary="Fixed it")
    save(notebook, ONE, for_next_agent="Ask about the budget")
    save(notebook, TWO, for_next_agent="Book the room")

    def heard(actor, work=()):
        return [entry.text[13:].rpartition(" (")[0] for entry in entries(notebook, actor, work)]

    assert heard(TWO, LOGIN) == ["Migration half applied", "Book the room", "Began it"]
    assert heard(ONE) == ["Ask about the budget"]
    assert heard(Actor("one", branch="next"), LOGIN) == []
    assert listing.overview(notebook)["total"] == 0
    save(notebook, TWO, LOGIN + LOGOUT, for_next_agent="Migration done")
    assert {"Migration half applied", "Typo fixed"}.isdisjoint(holding(notebook))


def test_text_stays_text(notebook, spec):
    text = "See ![x](http://a.test/x) and <img src=x> \u202eevil, but `<b>` is code"
    save(notebook, discoveries=[text])
    stored = (spec / "CONTEXT.md").read_text()
    assert not any(active in stored for active in ("![", "](", "<img", "\u202e"))
    assert "`<b>`" in stored
    assert holding(notebook) == [text.replace("\u202e", "")]


def test_search_and_paging(notebook):
    save(notebook, work=LOGIN, discoveries=["Retries back off", "Off we retry", "Gone for good"])
    save(notebook, discoveries=[f"Fact {number}" for number in range(200)], retracted=["for good"])

    def found(**wanted):
        page = listing.overview(notebook, listing.NoteFilter(**wanted))
        return [note["text"] for note in page["notes"]]

    assert found(words="RETRY off") == ["Off we retry", "Retries back off"]
    assert found(words="login.py back") == ["Retries back off"]
    assert (found(words="good"), found(words="good", archived=True)) == ([], ["Gone for good"])
    assert found(archived=True, limit=2, offset=1) == ["Fact 197", "Fact 198"]


def test_what_an_orchestrator_needs(spec):
    manager = ContextManager(spec)
    components = [{"id": name, "file": name} for name in ("db", "docs")]
    manager.initialize(Manifest("x", [*components, {"id": "api", "file": "a", "depends_on": "db"}]))
    assert manager.get_ready_components() == ["db", "docs"]

    assert ContextUpdate.from_text("Nothing to report.") is None
    reply = 'Done. <context_update>{"decisions": "Use UTC", "status": "done"}</context_update>'
    manager.update_from_result(ContextUpdate.from_text(reply), "db")
    manager.update_from_result(ContextUpdate(blockers=["No style guide"]), "docs")
    statuses = {"db": "DONE", "docs": "NOT_STARTED", "api": "NOT_STARTED"}
    assert (manager.get_component_statuses(), manager.get_ready_components()) == (statuses, ["api"])
    assert "Use UTC" in manager.get_context_for_prompt("api")
    assert "Use UTC" not in manager.get_context_for_prompt("docs")
