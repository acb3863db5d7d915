import pytest

from tests.cli.running import as_json, briefgate
from tests.support.shop import make_shop
from tests.support.team import Person, team_config


def test_a_gateway_is_reached_as_people_paste_it(gate, tmp_path):
    team = gate(team_config(tmp_path))
    key = Person(team, "dev").key
    for end in ("/", "/v1", "/briefgate/"):
        report = as_json("check", "--gateway", team.url + end, "--key", f"{key}\r\n")
        assert report["project"] == "shop"
    assert "set BRIEFGATE_KEY" in briefgate("check", "--gateway", team.url).stderr


def test_a_checkouts_name_chooses_among_a_keys_projects(gate, tmp_path):
    team = gate(team_config(tmp_path))
    remote = ("--gateway", team.url, "--key", Person(team, "dev", ("shop", "billing")).key)
    named, other = (make_shop(tmp_path / "laptop" / name) for name in ("billing", "other"))
    assert as_json("check", "--root", named, *remote)["project"] == "billing"
    assert "--project: billing, shop" in briefgate("check", "--root", other, *remote).stderr


@pytest.mark.parametrize(
    ("url", "key", "advice"),
    [
        ("127.0.0.1:9", "bgk_secret", "is not a URL"),
        ("http://127.0.0.1:9", "bgk_secret…", "Copy it again"),
        ("http://127.0.0.1:9", "bgk_secret\nmore", "Copy it again"),
    ],
)
def test_a_wrong_url_or_key_is_named_and_the_key_is_not_shown(url, key, advice):
    result = briefgate("keys", "list", "--gateway", url, "--key", key)
    assert result.exit_code == 1
    assert advice in result.stderr and "secret" not in result.stderr
