import pytest

from tests.cli.running import as_json, briefgate
from tests.projects.building import write


def test_a_sound_project_passes_with_its_coverage(shop):
    (shop / "_CONTEXT.md").unlink()
    result = briefgate("check", "--root", shop)
    assert (result.exit_code, result.stdout.splitlines()) == (
        0,
        [
            "default: 3 briefs, covering 6 of 8 files (75%).",
            "Files with no brief: ./ (1), src/ (1).",
            "No problems.",
        ],
    )


@pytest.mark.parametrize(
    ("files", "named"),
    [
        ({"src/_context.md": "x"}, "src/_context.md is not read under that name"),
        ({"src/_CONTEXT.md": "See `api/old.py`."}, "src/_CONTEXT.md names api/old.py"),
        ({".briefgate/config.yaml": "briefs: {inherrit: true}"}, "Did you mean `inherit`?"),
        ({".briefgate/config.yaml": "upstreams: {}"}, "ignored: upstreams"),
        ({".briefgate/default/plan.yaml": "a: ["}, "plan.yaml"),
        ({".briefgate/default/manifest.json": "{"}, "manifest.json"),
        ({"\x1b[2J/_CONTEXT.md": ""}, "\\x1b[2J/_CONTEXT.md is empty"),
    ],
)
def test_an_error_is_named_and_fails(shop, files, named):
    result = briefgate("check", "--root", write(shop, files))
    assert result.exit_code == 1 and named in result.stdout


def test_warnings_fail_only_when_strict(shop):
    write(shop, {"src/_CONTEXT.md": "Perhaps util.py."})
    assert as_json("check", "--root", shop)["ok"]
    assert briefgate("check", "--root", shop, "--strict").exit_code == 1


@pytest.mark.parametrize("text", ["listen: {port: high}", "briefs: {formats: [cursr]}"])
def test_bad_settings_are_reported_as_json_too(shop, tmp_path, text):
    config = write(tmp_path, {"config.yaml": text}) / "config.yaml"
    report = as_json("check", "--root", shop, "--config", config)
    assert not report["ok"] and report["problems"][0]["kind"] == "config"
