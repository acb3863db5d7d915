import pytest

from briefgate.config.formats import load_formats
from briefgate.core.errors import ConfigError


def test_a_rules_folder_adds_and_replaces_formats(tmp_path):
    (tmp_path / "formats.yaml").write_text(
        "ignored_folders: [vendor]\n"
        "formats:\n"
        "  context: {nearest: true, sources: [{path: BRIEF.md}]}\n"
        "  team: {sources: [{path: .team/rules/*.md, globs: for}]}\n"
    )
    formats = load_formats(str(tmp_path))
    formats.check(["team", "cursor"])
    assert formats.formats["context"].sources[0].path == "BRIEF.md"
    assert {"vendor", "node_modules"} <= formats.ignored_folders
    assert {".team/rules", ".cursor/rules"} <= formats.rule_folders()


@pytest.mark.parametrize(
    ("source", "message"),
    [("{path: a.md, glob: x}", "Did you mean `globs`"), ("{path: '*.md'}", r"sources\[0\].path")],
)
def test_a_wrong_format_is_named(tmp_path, source, message):
    (tmp_path / "formats.yaml").write_text(f"formats: {{team: {{sources: [{source}]}}}}")
    with pytest.raises(ConfigError, match=message):
        load_formats(str(tmp_path))
