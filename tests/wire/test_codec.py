import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from briefgate.wire import codec

TEXT = st.text(st.sampled_from(['"', "\\", "]", "}", ",", ":", " ", "é", "\ud83d", "a", "\0"]))
VALUES = st.recursive(
    st.none() | st.integers() | st.floats(allow_nan=False, allow_infinity=False) | TEXT,
    lambda inner: st.lists(inner) | st.dictionaries(TEXT, inner),
    max_leaves=8,
)


@pytest.mark.parametrize(
    "text", [b"[1.10,1E400,-0.0,12345678901234567890123]", rb'{"\ud83d":["\udc00",2.50]}']
)
def test_spellings_survive(text):
    assert codec.dumps(codec.loads(text)) == text


@given(st.dictionaries(TEXT, st.lists(VALUES, max_size=4), max_size=4), st.sampled_from([None, 1]))
def test_cutting_and_joining_keeps_every_value(document, indent):
    members = codec.members(f" {json.dumps(document, indent=indent)}\n".encode())
    cut = {key: codec.elements(raw) for key, raw in members.items()}
    assert json.loads(codec.dumps(cut)) == document


@pytest.mark.parametrize("text", [b"", b"{", b'{"a": NaN}', b'{"a": "\\ud83d"} x', b"\xff"])
def test_what_is_not_json_is_refused(text):
    with pytest.raises(ValueError, match=r"."):
        codec.members(text)
