import json

from tests.support.programs import eventually


def test_a_gateway_announces_its_keys_and_what_it_fetched(gate, shop, tmp_path):
    projects = {"shop": {"git": str(shop)}, "lost": {"git": str(tmp_path / "nowhere")}}
    team = gate({"auth": "keys", "projects": projects, "log": "json"})
    eventually(lambda: "shop (git), 4 briefs" in team.log)
    assert "lost (git), 0 briefs. The repository has not been fetched" in team.log
    assert "briefgate keys create" in team.log
    for line in team.log.splitlines():
        assert json.loads(line).keys() == {"time", "level", "message"}
