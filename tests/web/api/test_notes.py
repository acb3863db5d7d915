import pytest

from tests.support.conversation import Conversation
from tests.support.programs import eventually, git
from tests.support.provider import Call
from tests.support.shop import AUTH_BRIEF, make_shop
from tests.support.team import SHOP, Person, http, team_config

NOTES = f"{SHOP}/notes"
LOCAL = "/briefgate/api/projects/default/workflows/default/notes"


def tagged(fields):
    return f"Done. <context_update>{{{fields}}}</context_update>"


def test_ordinary_keys_read_add_and_resolve_and_admins_curate(gate, tmp_path):
    server = gate(team_config(tmp_path, notes={"review": True}))
    member, admin = Person(server, "member"), Person(server, "lead", admin=True)
    update = {"discoveries": ["Use cents", "Wrong"], "blockers": ["CI is red"]}
    added = member.request("POST", NOTES, json=update, params={"path": "src/auth/new.py"}).json()
    assert (added["kept"], added["held"], added["component"]) == (0, 3, "src/auth")
    good, bad, blocker = added["ids"]

    curating = [("POST", f"{good}/accept"), ("POST", f"{blocker}/accept"), ("DELETE", bad)]
    curating += [("GET", f"{good}/promote"), ("POST", f"{good}/promote")]
    for person, status in ((Person(server, "other"), 403), (admin, 200)):
        answers = [person.request(method, f"{NOTES}/{path}") for method, path in curating]
        assert [answer.status_code for answer in answers] == [status] * 5
    assert (tmp_path / "shop/src/auth/_CONTEXT.md").read_text().endswith("\n\n- Use cents\n")

    [note] = member.get(NOTES).json()["notes"]
    assert (note["text"], note["author"], note["state"]) == ("CI is red", "member", "current")
    assert "CI is red" in member.get(f"{NOTES}/context?path=src/auth/new.py").json()["text"]
    request = member.request("POST", f"{NOTES}/{blocker}/resolve").json()
    assert request["state"] == "pending"
    assert "CI is red" in member.get(f"{NOTES}/context?path=src/auth/new.py").json()["text"]
    assert admin.request("POST", f"{NOTES}/{request['id']}/accept").status_code == 200
    assert member.get(NOTES).json()["notes"] == []
    assert member.get(NOTES.replace("/shop/", "/billing/")).status_code == 403

    audit = admin.get("/briefgate/api/audit").text
    for action in ("add", "accept", "delete", "promote", "resolve"):
        assert f"notes.{action}" in audit


def test_bad_requests_get_their_cause_and_write_nothing(gate, shop):
    url = gate().url + LOCAL
    for method, path, body, status, cause in [
        ("POST", "", {"discoveries": ["x"], "component": "../../.git/x"}, 422, "component id"),
        ("POST", "", {"discoveries": "x"}, 422, "Expected a list"),
        ("POST", "?path=../x", {"discoveries": ["x"]}, 422, "`path`"),
        ("POST", "/initialize", None, 404, "manifest.json"),
        ("POST", "/initialize", {"name": "x"}, 422, "components"),
        ("GET", "?kind=rumour", None, 422, "discovery"),
        ("DELETE", "/0badc0de", None, 404, "no note"),
    ]:
        answer = http.request(method, url + path, json=body)
        assert (answer.status_code, cause in answer.text) == (status, True), answer.text
    assert not (shop / ".briefgate").exists()


def test_a_note_reaches_the_next_agent_in_its_folder_and_no_other_project(gate, provider, tmp_path):
    roots = {name: make_shop(tmp_path / name) for name in ("a", "b")}
    url = gate({"projects": {name: {"root": str(root)} for name, root in roots.items()}}).url

    def visit(folder, reply="OK."):
        provider.script([Call("Read", {"file_path": "src/auth/login.py"})], reply)
        talk = Conversation(url, "messages", tools=["Read"], system=f"<cwd>{folder}</cwd>")
        talk.say("Look around")
        talk.answer("def check(): ...")
        return provider.last

    visit(roots["a"], tagged('"discoveries": ["Salts are reused"], "decisions": ["Use argon2"]'))
    again = visit(roots["a"])
    assert (again.text.count("Salts are reused"), again.text.count("Use argon2")) == (1, 1)
    assert all(text in again.newest for text in ("Use argon2", AUTH_BRIEF))
    for folder in (roots["b"], tmp_path / "unknown"):
        assert "Salts" not in visit(folder).text


@pytest.mark.parametrize("stream", [False, True])
def test_the_reply_arrives_though_the_notes_cannot_be_saved(gate, provider, shop, stream):
    (shop / ".briefgate" / "default").mkdir(parents=True)
    (shop / ".briefgate" / "default" / ".work").write_text("a file, where a folder is needed")
    server = gate()
    provider.script(tagged('"discoveries": ["Lost"]'))
    assert Conversation(server.url, "chat", stream=stream).say("Go").text.startswith("Done.")
    eventually(lambda: "cannot be saved" in server.log)
    assert http.post(server.url + LOCAL, json={"summary": "x"}).status_code == 503


def test_the_summary_model_is_asked_through_the_upstream(gate, provider, shop):
    provider.script("Mostly numbered facts.")
    upstreams = {"openai": {"api_key": "dummy"}}
    url = gate({"notes": {"summary_model": "small"}, "upstreams": upstreams}).url + LOCAL
    http.post(url, json={"discoveries": [f"Fact {number}" for number in range(100)]})
    context = shop / ".briefgate" / "default" / "CONTEXT.md"
    eventually(lambda: "Digest: Mostly numbered facts." in context.read_text())
    assert provider.last.body["model"] == "small"


def test_a_full_path_inside_the_project_is_taken(gate, shop):
    query = {"path": str(shop / "src/auth/login.py")}
    added = http.request("POST", gate().url + LOCAL, json={"blockers": ["Red"]}, params=query)
    assert added.json()["component"] == "src/auth"


def test_a_body_that_is_not_unicode_is_refused(gate, shop):
    server = gate()
    body = '{"discoveries": ["价格以分为单位"]}'.encode("gbk")
    assert http.request("POST", server.url + LOCAL, content=body).status_code == 400


@pytest.mark.parametrize("review", [False, True])
def test_people_may_delete_their_own_notes(gate, tmp_path, review):
    server = gate(team_config(tmp_path, notes={"review": review}))
    author, admin = Person(server, "author"), Person(server, "lead", admin=True)
    [note] = author.request("POST", NOTES, json={"discoveries": ["Mine"]}).json()["ids"]
    admin.request("POST", f"{NOTES}/{note}/accept")
    assert Person(server, "other").request("DELETE", f"{NOTES}/{note}").status_code == 403
    assert author.request("DELETE", f"{NOTES}/{note}").status_code == 200
    left = [(x["kind"], x["state"]) for x in admin.get(f"{NOTES}?q=mine").json()["notes"]]
    assert sorted(left) == [("discovery", "current"), ("retraction", "pending")] * review


@pytest.mark.parametrize("kind", ["root", "git"])
def test_a_personal_note_is_its_authors_alone(gate, shop, kind):
    projects = {"shop": {kind: str(shop)}}
    server = gate({"auth": "keys", "projects": projects, "notes": {"review": True}})
    ada, admin = Person(server, "ada"), Person(server, "lead", None, admin=True)
    mine = {"files": [], "personal": True}
    update = {"decisions": [{"text": "Be terse", **mine}], "blockers": [{"text": "No VPN", **mine}]}
    added = ada.request("POST", NOTES, json=update).json()
    assert (added["kept"], added["held"]) == (2, 0)
    terse = added["ids"][0]
    corrected = {"decisions": [{"text": "Be very terse", "replaces": terse}]}
    assert ada.request("POST", NOTES, json=corrected).json()["ended"] == [terse]

    elsewhere = NOTES.replace("/default/", "/refunds/")
    for route in (NOTES, f"{NOTES}/context", f"{elsewhere}/context", f"{NOTES}/search?q=e"):
        assert "Be very terse" in ada.get(route).text
    assert "No VPN" in ada.get(f"{NOTES}/context").text
    routes = ("?archived=true", "/context", "/search?q=e", "/files", "/shared", "/explain?path=src")
    seen = "".join(admin.get(NOTES + route).text for route in routes)
    assert "terse" not in seen + ada.get(f"{NOTES}/shared").text
    assert "VPN" not in seen
    assert admin.request("DELETE", f"{NOTES}/{terse}").status_code == 404
    assert admin.request("POST", NOTES, json={"retracted": [terse]}).json()["unmatched"] == [terse]

    ada.request("POST", NOTES, json={"resolved": ["No VPN"]})
    assert "No VPN" not in ada.get(f"{NOTES}/context").text
    assert ada.request("DELETE", f"{NOTES}/{terse}").status_code == 200
    admin.request("POST", NOTES, json={"decisions": [{"text": "Be chatty", **mine}]})
    subject = {"kind": "user", "name": "ada"}
    admin.request("POST", "/briefgate/api/forget", json=subject).raise_for_status()
    after = Person(server, "ada").get(f"{NOTES}?archived=true").json()
    assert (after["notes"], after["problems"]) == ([], [])
    assert [x for x in shop.rglob("*.md") if "terse" in x.read_text()] == []
    assert "Be chatty" in admin.get(NOTES).text


def test_a_note_that_ends_in_another_workflow_has_ended_here(gate):
    here = gate().url + LOCAL
    there = here.replace("/workflows/default/", "/workflows/refunds/")
    [note_id] = http.post(here, json={"decisions": ["Use offset pages"]}).json()["ids"]
    http.post(there, json={"retracted": [note_id]}, params={"across": True})
    assert http.get(here).json()["notes"] == []
    assert http.get(f"{here}?archived=true").json()["notes"][0]["ended"] == "retracted"
    assert "does not hold" in http.post(f"{here}/{note_id}/promote").text
    assert http.delete(f"{there}/{note_id}").status_code == 200
    assert http.get(f"{here}?archived=true").json()["notes"] == []


def test_promotion_refuses_to_switch_a_brief_off_or_to_leave_a_branch(gate, shop):
    url, login = gate({"briefs": {"budget_kb": 1}}).url + LOCAL, "src/auth/login.py"
    git(shop, "switch", "--quiet", "--create", "salts")
    (shop / login).write_text("SALT = 1\n")
    git(shop, "commit", "--quiet", "--all", "--message=Salt")
    git(shop, "switch", "--quiet", "main")
    cases = [("Long " * 200, "", "no longer be sent"), ("It is salted", "salts", "only on salts")]
    for text, branch, cause in cases:
        update = {"decisions": [{"text": text, "files": [login]}]}
        [note_id] = http.post(url, json=update, headers={"x-briefgate-ref": branch}).json()["ids"]
        assert cause in http.post(f"{url}/{note_id}/promote").text
    assert git(shop, "status", "--porcelain") == ""


def test_a_change_to_notes_goes_by_the_branch_of_that_moment(gate, shop):
    url, login = gate().url + LOCAL, "src/auth/login.py"
    git(shop, "switch", "--quiet", "--create", "salts")
    (shop / login).write_text("SALT = 1\n")
    git(shop, "commit", "--quiet", "--all", "--message=Salt")
    update = {"decisions": [{"text": "It is salted", "files": [login]}]}
    [note_id] = http.post(url, json=update, headers={"x-briefgate-ref": "salts"}).json()["ids"]
    for _ in range(3):  # The server has just read the old branch.
        git(shop, "switch", "--quiet", "salts")
        eventually(lambda: http.get(f"{url}/{note_id}/promote").status_code == 200)
        git(shop, "switch", "--quiet", "main")
        assert "only on salts" in http.post(f"{url}/{note_id}/promote").text


def test_a_gateway_reads_the_live_files_that_an_earlier_release_committed(gate, shop):
    (shop / ".briefgate/default").mkdir(parents=True)
    (shop / ".briefgate/default/DECISIONS.md").write_text("# Decisions\n- Use cursors\n")
    git(shop, "add", ".")
    git(shop, "commit", "--quiet", "--message=Commit the notes")
    person = Person(gate({"auth": "keys", "projects": {"shop": {"git": str(shop)}}}), "dev")
    assert "Use cursors" in person.get(f"{NOTES}/context").text
    [text] = person.get(f"{NOTES}/shared").json()["write"].values()
    assert text.startswith("Use cursors\n")
