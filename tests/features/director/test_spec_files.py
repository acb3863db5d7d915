import json

import pytest
import yaml

from briefgate.core.errors import ConfigError
from briefgate.features.director.shapes import Kind
from briefgate.features.director.spec_files import parse_spec
from tests.features.director.examples import DESCRIPTION


def test_values_keep_the_spelling_that_their_author_gave_them():
    text = """
    due: 2027-02-30
    404: Not found
    on: no
    at: 12:30
    release: 1.10
    zip: 01234
    typed: [3, -2.5, true, False, null, "7", .inf]
    base: &base {a: 1, b: 2}
    derived: {<<: *base, b: 3}
    """
    assert parse_spec(Kind.VARIABLES, text.encode(), "v.yaml") == {
        "due": "2027-02-30",
        "404": "Not found",
        "on": "no",
        "at": "12:30",
        "release": "1.10",
        "zip": "01234",
        "typed": [3, -2.5, True, False, None, "7", ".inf"],
        "base": {"a": 1, "b": 2},
        "derived": {"a": 1, "b": 3},
    }


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16", "cp1252"])
def test_files_from_windows_read_the_same(encoding):
    data = DESCRIPTION | {"goal": "Café – déjà vu"}
    text = yaml.safe_dump(data, allow_unicode=True).replace("\n", "\r\n")
    assert parse_spec(Kind.DESCRIPTION, text.encode(encoding), "d.yaml") == data


def test_json_is_read_as_yaml():
    assert parse_spec(Kind.PLAN, json.dumps({"notes": "🎉"}).encode(), "p") == {"notes": "🎉"}


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("a: 1\nb: c: d\n", "plan.yaml, line 2: mapping values"),
        ("phases:\n\t- a\n", "line 2.*indent with spaces"),
        ("notes: a\n\nnotes: b\n", "line 3: `notes` is given twice"),
        (
            "phases:\n- tasks:\n  - {}\n  - status: [x]\n",
            r"line 4: `phases\[0\].tasks\[1\].status`",
        ),
        ("- a list\n", "line 1: `data` is wrong"),
        ("a: 1\nnotes: {{name}}\n", "line 2: .*quote"),
        ("notes: &loop [*loop]\n", "too deeply nested"),
        ("[" * 5000, "nested too deeply"),
        (
            "a0: &a0 [x, x]\n"
            + "".join(f"a{n + 1}: &a{n + 1} [*a{n}, *a{n}]\n" for n in range(40)),
            "too large",
        ),
        ("\0\0\0binary\0data\1\2", "cannot be read"),
    ],
    ids=lambda value: value[:20],
)
def test_a_broken_file_is_refused_with_its_line(text, message):
    with pytest.raises(ConfigError, match=message):
        parse_spec(Kind.PLAN, text.encode(), "plan.yaml")
