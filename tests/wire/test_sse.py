import pytest
from hypothesis import given
from hypothesis import strategies as st

from briefgate.wire import sse


def frames(chunks):
    framer = sse.Framer()
    return [frame for chunk in chunks for frame in framer.feed(chunk)] + [framer.finish()]


@pytest.mark.parametrize("end", [b"\n", b"\r\n", b"\r"])
def test_events_are_the_same_whole_and_byte_by_byte(end):
    stream = b"\xef\xbb\xbfdata: 1\n\n: note\n\nevent: e\ndata:2\ndata: 3\n\ndata: 4".replace(
        b"\n", end
    )
    for chunks in ([stream], [stream[at : at + 1] for at in range(len(stream))]):
        assert [sse.payload(frame) for frame in frames(chunks)] == [b"1", b"", b"2\n 3", b"4"]


@given(st.lists(st.lists(st.sampled_from([b"\n", b"\r", b"data: a", b":"])).map(b"".join)))
def test_frames_add_up_to_the_stream_and_do_not_depend_on_chunks(chunks):
    whole = b"".join(chunks)
    assert b"".join(frames(chunks)) == whole
    said = [
        [p for frame in frames(each) if (p := sse.payload(frame))] for each in (chunks, [whole])
    ]
    assert said[0] == said[1]


def test_new_data_keeps_the_other_lines():
    frame = b"id: 7\r\nevent: e\r\ndata: 1\r\n\r\n"
    assert sse.replace_payload(frame, {"a": "\n"}) == b'id: 7\nevent: e\ndata: {"a":"\\n"}\n\n'
