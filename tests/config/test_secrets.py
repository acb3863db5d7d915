import pytest

from briefgate.config.secrets import load_redactor
from briefgate.core.errors import ConfigError


def test_a_users_rules_add_to_ours_and_reach_a_redactor_in_use(tmp_path):
    in_use = load_redactor(str(tmp_path))
    (tmp_path / "secrets.yaml").write_text(
        "patterns:\n  acme: {match: 'ACME-\\d{6}', hints: [ACME-]}\nnames: [pin]\n"
    )
    in_use.adopt(load_redactor(str(tmp_path)))
    assert in_use.text("ACME-123456 x://u:pw@h") == "[REDACTED] x://u:[REDACTED]@h"
    assert in_use.is_secret_name("cardPin")


def test_a_broken_pattern_is_named(tmp_path):
    (tmp_path / "secrets.yaml").write_text("patterns:\n  acme: {match: '(unclosed'}\n")
    with pytest.raises(ConfigError, match=r"patterns\.acme\.match"):
        load_redactor(str(tmp_path))
