import pytest

from briefgate.core.errors import InvalidInput
from briefgate.features.notes.update import ContextUpdate, parse_update


def test_null_counts_as_absent():
    parsed = parse_update({"summary": None, "resolved": ["CI"], "component": "auth"})
    assert parsed == ContextUpdate(resolved=["CI"], component="auth")


@pytest.mark.parametrize(
    ("data", "message"),
    [
        ([], "is an object"),
        ({"discovery": ["x"]}, "Did you mean `discoveries`"),
        ({"blockers": "x"}, "`blockers` is wrong. Expected a list"),
        ({"decisions": ["a", {"files": []}]}, r"`decisions\[1\]` is wrong. Add the key `text`"),
        ({"decisions": [{"text": "a", "file": "b"}]}, r"`decisions\[0\]` is wrong. Use only"),
        ({"decisions": [{"text": "a", "\ud800": 1}]}, r"`decisions\[0\]` is wrong. Use only"),
        ({"decisions": [{"text": "a", "files": ["b"] * 21}]}, r"`decisions\[0\].files` is wrong"),
        ({"decisions": [{"text": "a", "personal": 1}]}, "Expected true or false"),
        ({"summary": 0}, "`summary` is wrong. Expected text"),
        ({"component": 0}, "`component` is wrong. Expected text"),
        ({"component": "../x"}, "not a component id"),
        ({"status": "!!"}, "`status` must be a word"),
        ({"for_next_agent": "x" * 8001}, "`for_next_agent` is wrong. .* 8000"),
        ({"discoveries": ["x" * 8000] * 9}, "too large"),
        ({"discoveries": ["x"] * 1001}, "too large"),
    ],
)
def test_the_error_names_what_is_wrong(data, message):
    with pytest.raises(InvalidInput, match=message):
        parse_update(data)
