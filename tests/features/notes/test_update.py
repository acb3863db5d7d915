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
        ({"blockers": "x"}, "`blockers` must be a list"),
        ({"decisions": ["a", {"b": 1}]}, r"`decisions\[1\]` must be a string"),
        ({"summary": 0}, "`summary` must be a string"),
        ({"component": 0}, "`component` must be a string"),
        ({"component": "../x"}, "not a component id"),
        ({"status": "!!"}, "`status` must be a word"),
        ({"for_next_agent": "x" * 8001}, "`for_next_agent` is too long"),
        ({"discoveries": ["x" * 8000] * 9}, "too large"),
        ({"discoveries": ["x"] * 1001}, "too large"),
    ],
)
def test_the_error_names_what_is_wrong(data, message):
    with pytest.raises(InvalidInput, match=message):
        parse_update(data)
