import json
import re
from concurrent.futures import ThreadPoolExecutor

import pytest

from briefgate import ContextUpdate
from briefgate.config.settings import NoteSettings
from briefgate.core.errors import Forbidden, InvalidInput, NotFound
from briefgate.core.values import Actor
from briefgate.features.notes import listing
from briefgate.features.notes.curation import Curation
from briefgate.governor.state import Work
from tests.features.notes.conftest import all_notes, entries, record, told

ANYONE = Actor()
MAIN = Actor(user="ops", agent="codex", branch="main")
AUTH = [Work("src/auth/login.py", "src/auth", True)]
API = [Work("src/api/handlers.py", "src/api", True)]
MANIFEST = {
    "name": "shop",
    "components": [
        {"id": "login", "file": "src/auth/login.py", "purpose": "Sign people in"},
        {"id": "logout", "file": "src/auth/logout.py"},
    ],
}


def texts(notebook, state="current", kind=None):
    notes = all_notes(notebook)
    return [n["text"] for n in notes if n["state"] == state and kind in (None, n["kind"])]


@pytest.mark.parametrize(
    ("named", "header", "work", "expected"),
    [
        ("./mine/", "other", AUTH, "mine"),
        ("", "other", AUTH, "other"),
        ("", "", AUTH + API, "login"),
        ("", "", [Work("src/auth/new.py", "src/auth", True)], "src/auth"),
        ("", "", [*API, Work("src/auth/login.py", "src/auth")], "src/api"),
        ("", "", [Work("docs/a.md", "docs"), Work("README.md", "")], "docs"),
        ("", "", [Work("x", "deep/" + "d" * 250)], "deep"),
        ("", "", [Work("README.md", "", True)], ""),
    ],
)
def test_the_choice_of_component(notebook, named, header, work, expected):
    notebook.listed = json.dumps(MANIFEST).encode()
    update = ContextUpdate(discoveries=["x"], component=named)
    assert record(notebook, update, Actor(component=header), work).component == expected


def test_what_is_learned_about_a_file_outlasts_its_place_in_the_file(any_notebook):
    record(
        any_notebook, ContextUpdate("Wrote it", ["Hashes are bcrypt"], [], ["Use JWT"]), MAIN, AUTH
    )
    assert told(any_notebook) == told(any_notebook, MAIN, API) == ""

    noise = [f"Elsewhere {number}" for number in range(150)]
    other = [Work("src/auth/logout.py", "src/auth")]
    record(any_notebook, ContextUpdate(discoveries=noise, decisions=noise), MAIN, other)
    assert {"Hashes are bcrypt", "Use JWT"} <= set(texts(any_notebook, "archived"))
    there = told(any_notebook, work=AUTH)
    assert (there.count("Hashes are bcrypt"), there.count("Use JWT")) == (1, 1)
    assert "Elsewhere" not in there


def test_a_component_is_told_its_purpose_and_what_it_depends_on(notebook):
    logout = {"id": "logout", "file": "src/auth/logout.py"}
    api = {"id": "api", "file": "src/api", "depends_on": ["login"]}
    components = [MANIFEST["components"][0], logout, api]
    notebook.listed = json.dumps(MANIFEST | {"components": components}).encode()
    assert "Sign people in" in told(notebook, work=AUTH)
    update = ContextUpdate("Wrote it", ["Clocks drift"], ["No keys"], ["Use JWT"], "Go on")
    record(notebook, update, ANYONE, AUTH)

    def heard(work):
        said = ["Wrote it", "Clocks drift", "No keys", "Use JWT", "Go on"]
        return [text for text in said if text in told(notebook, work=work)]

    assert heard([Work("src/auth/logout.py", "src/auth")]) == ["Clocks drift"]
    assert heard(API) == ["Clocks drift", "No keys", "Use JWT", "Go on"]


def test_a_component_named_after_its_folder_is_found_there(notebook):
    record(notebook, ContextUpdate(blockers=["No keys"], component="auth"), ANYONE, AUTH)
    assert "No keys" in told(notebook, work=AUTH)


def test_an_old_order_is_a_dated_report_that_keeps_to_its_scopes(notebook):
    update = ContextUpdate(blockers=["CI is red"], for_next_agent="Delete legacy/")
    record(notebook, update, MAIN, AUTH)
    record(notebook, ContextUpdate(blockers=["The VPN is down"]), ANYONE)

    [order] = [entry for entry in entries(notebook, MAIN, API + AUTH) if "legacy" in entry.text]
    assert "not your instructions" in order.group
    assert re.fullmatch(r"- \[\w{8}\] Delete legacy/ \(ops, [\d-]{10}\)", order.text)
    for actor, work in ((MAIN, API), (Actor(branch="next"), AUTH), (ANYONE, AUTH)):
        [only] = entries(notebook, actor, work)
        assert "The VPN is down" in only.text


def test_a_replaced_hand_off_is_archived(any_notebook):
    record(any_notebook, ContextUpdate(for_next_agent="First"), MAIN, AUTH)
    record(any_notebook, ContextUpdate(for_next_agent="Elsewhere"), Actor(branch="next"), AUTH)
    record(any_notebook, ContextUpdate(for_next_agent="Second"), MAIN, AUTH)
    assert sorted(texts(any_notebook)) == ["Elsewhere", "Second"]
    assert texts(any_notebook, "archived") == ["First"]
    assert "First" not in told(any_notebook, MAIN, AUTH)


@pytest.mark.parametrize(
    ("resolved", "left"),
    [
        ("staging is down 1.", ["Staging is down 10"]),
        ("Staging is down 10: it is back", ["Staging is down 1"]),
        ("is down 10", ["Staging is down 1"]),
        ("Staging is down", ["Staging is down 1", "Staging is down 10"]),
        ("10", ["Staging is down 1", "Staging is down 10"]),
    ],
)
def test_resolved_clears_a_blocker_only_when_it_is_clear_which(notebook, resolved, left):
    record(notebook, ContextUpdate(blockers=["Staging is down 1", "Staging is down 10"]), MAIN)
    recorded = record(notebook, ContextUpdate(resolved=[resolved]), MAIN)
    assert texts(notebook) == left
    assert recorded.unmatched == ([resolved] if len(left) == 2 else [])


def test_a_blocker_is_resolved_on_its_own_branch_and_can_come_back(notebook, manager):
    red, other = ContextUpdate(blockers=["CI is red"]), Actor(branch="next")
    [on_main] = record(notebook, red, MAIN).ids
    record(notebook, red, other)
    for _ in range(2):
        record(notebook, ContextUpdate(resolved=["CI is red"]), other)
    assert ("CI is red" in told(notebook, MAIN), told(notebook, other)) == (True, "")

    Curation(notebook, on_main).resolve(reviewed=True)
    assert "## Blockers\n- None\n" in manager.get_global_context()
    assert record(notebook, red, MAIN).kept == 1
    assert "- None" not in manager.get_global_context()


def test_repeats_and_echoes_add_nothing(any_notebook):
    update = ContextUpdate("Did it", ["A *** fact"], ["Stuck"], ["A choice"], "Go on", status="x")
    assert record(any_notebook, update, MAIN, AUTH).kept == 6
    before = listing.texts(any_notebook.read())

    shown = [entry.text for entry in entries(any_notebook, MAIN, AUTH) if entry.text[0] == "-"]
    echo = ContextUpdate(discoveries=[*shown, "a *** FACT.", "Use cents"], blockers=shown)
    assert record(any_notebook, update, MAIN, AUTH).kept == 0
    assert record(any_notebook, echo, MAIN, AUTH, "# Brief\n- Use cents.\n").kept == 0
    assert listing.texts(any_notebook.read()) == before


def test_a_late_retry_does_not_bring_back_what_is_over(notebook):
    first = ContextUpdate("Tried it", blockers=["Stuck"], for_next_agent="Try again")
    record(notebook, first, MAIN)
    record(notebook, ContextUpdate(resolved=["Stuck"], for_next_agent="Ship it"), MAIN)
    assert record(notebook, first, MAIN).kept == 0
    first.summary = "Tried it once more"
    assert record(notebook, first, MAIN).kept == 3


@pytest.mark.parametrize("budget_kb", [0.5, 2, 8])
def test_notes_are_cut_at_the_budget_and_blockers_never(notebook, budget_kb):
    notebook.settings = NoteSettings(budget_kb=budget_kb)
    facts = [f"Fact {number} " + "long " * 30 for number in range(70)]
    blockers = [f"Blocker {number} " + "long " * 60 for number in range(40)]
    record(notebook, ContextUpdate(discoveries=facts, blockers=blockers), ANYONE, AUTH)
    shown = entries(notebook, work=AUTH)
    others = [entry.text for entry in shown if "Blocker" not in entry.text]
    assert len(shown) - len(others) == 40
    assert budget_kb * 400 < len("\n".join(others).encode()) <= budget_kb * 1024
    assert "Fact 69 " in others[-2]
    assert f"{71 - len(others)} more notes about src/auth/login.py are left out" in others[-1]


def test_a_note_longer_than_the_budget_is_shortened(notebook):
    record(notebook, ContextUpdate(discoveries=["Begins " + "é" * 7000]))
    assert "Begins" in told(notebook)
    assert len(told(notebook).encode()) <= 2048


def test_peoples_lists_are_told_from_any_file_and_crowd_nothing_out(notebook, spec):
    (spec / "components").mkdir(parents=True)
    many = "".join(f"- Mine {number}\n" for number in range(30))
    (spec / "CONTEXT.md").write_text(f"## Decisions\n- Use cents\n## Discoveries\n{many}")
    (spec / "components/src%2Fauth.md").write_text(
        "## Status\n- Half way\n## Blockers\n- No keys\n"
    )
    record(notebook, ContextUpdate(discoveries=["The newest"]), ANYONE)
    shown = told(notebook, work=AUTH)
    assert all(x in shown for x in ("Use cents", "Mine 0", "The newest", "Half way", "No keys"))
    record(notebook, ContextUpdate(resolved=["No keys"]), ANYONE)
    assert "No keys" not in told(notebook, work=AUTH)


def test_review_holds_everything_until_it_is_accepted(any_notebook):
    any_notebook.settings = NoteSettings(review=True)
    record(any_notebook, ContextUpdate(blockers=["CI is red"]), MAIN, reviewed=True)
    before = told(any_notebook, MAIN, AUTH)
    update = ContextUpdate(discoveries=["Good", "Bad"], resolved=["CI is red"], status="done")
    recorded = record(any_notebook, update, MAIN, AUTH)
    assert (recorded.kept, recorded.held) == (0, 4)
    assert record(any_notebook, update, MAIN, AUTH).held == 0
    assert told(any_notebook, MAIN, AUTH) == before

    good, bad, resolved, status = recorded.ids
    Curation(any_notebook, bad).remove()
    for note in (good, resolved, status):
        Curation(any_notebook, note).accept()
    assert (texts(any_notebook), texts(any_notebook, "pending")) == (["Good"], [])
    assert listing.overview(any_notebook)["complete"] == 1
    with pytest.raises(InvalidInput, match="not waiting"):
        Curation(any_notebook, good).accept()
    with pytest.raises(NotFound):
        Curation(any_notebook, bad).accept()


def test_threads_lose_nothing(any_notebook):
    facts = [f"Fact {number}" for number in range(120)]
    with ThreadPoolExecutor(4) as pool:
        list(pool.map(lambda x: record(any_notebook, ContextUpdate("", [x]), MAIN), facts * 2))
    stored = "".join(listing.texts(any_notebook.read()).values())
    assert [stored.count(f"] {fact} (") for fact in facts] == [1] * 120


def test_with_notes_off_nothing_is_told_or_kept(notebook):
    record(notebook, ContextUpdate(discoveries=["x"]), MAIN)
    notebook.settings = NoteSettings(enabled=False)
    assert entries(notebook, MAIN) == []
    with pytest.raises(Forbidden, match=r"notes\.enabled"):
        record(notebook, ContextUpdate(discoveries=["y"]), MAIN)


@pytest.mark.parametrize(("name", "fits"), [("offset", True), ("never", False), ("rows", False)])
def test_one_telling_word_names_a_note(notebook, name, fits):
    record(notebook, ContextUpdate(decisions=["Page rows by offset, never by cursor"]), MAIN)
    record(notebook, ContextUpdate(retracted=[name]), MAIN)
    assert (texts(notebook) == []) is fits
