import pytest

from tests.agents.replay import replay
from tests.support.conversation import Conversation
from tests.support.provider import Call, Reasoning


@pytest.mark.parametrize("faithful", [True, False], ids=["recorded", "other"])
def test_a_recording_keeps_its_history(provider, dialect, faithful):
    talk = Conversation(provider.url, dialect, stream=True, tools=["read_file"])
    paths = ["src/a/one.py", "src/b/two.py", "src/a/one.py", "lib/three.py"]
    provider.script(*([Reasoning(p), Call("read_file", {"path": p})] for p in paths))
    talk.say("Tidy up.")
    for _ in paths:
        talk.answer()
    talk.say("Thanks.")
    requests = [{"path": r.target, "headers": r.headers, "body": r.body} for r in provider.requests]
    outcome = replay({"requests": requests}, "/w", faithful=faithful)
    assert outcome.faults == []
    assert outcome.continued == 5
    assert outcome.briefs >= 3
