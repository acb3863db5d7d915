import shutil

import pytest

from tests.agents.replay import replay
from tests.support.conversation import Conversation
from tests.support.gate import Gate
from tests.support.provider import Call, Reasoning


def record(provider, dialect):
    talk = Conversation(provider.url, dialect, stream=True, tools=["read_file"])
    paths = ["src/a/one.py", "src/b/two.py", "src/a/one.py", "lib/three.py"]
    provider.script(*([Reasoning(path), Call("read_file", {"path": path})] for path in paths))
    talk.say("Tidy up.")
    for _ in paths:
        talk.answer()
    talk.say("Thanks.")
    requests = [{"path": r.target, "headers": r.headers, "body": r.body} for r in provider.requests]
    return {"requests": requests}


@pytest.mark.parametrize("faithful", [True, False], ids=["recorded", "other"])
def test_a_recording_keeps_its_history(provider, dialect, faithful):
    outcome = replay(record(provider, dialect), "/shop", faithful=faithful)
    assert outcome.faults == []
    assert outcome.continued == 5
    assert outcome.briefs >= 3


def test_a_server_that_forgets_is_caught(provider, monkeypatch):
    def restart_empty(gate):
        gate.kill()
        shutil.rmtree(gate.state_dir)
        gate.start()

    monkeypatch.setattr(Gate, "restart", restart_empty)
    outcome = replay(record(provider, "chat"), "/shop", faithful=True)
    assert outcome.faults[0].startswith("request 4 does not extend 3")
