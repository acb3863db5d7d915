"""A real model answers from a fact that only a brief holds. Opt-in: see scripts/install-model."""

import os
import subprocess

import httpx
import pytest

from tests.support.conversation import Conversation
from tests.support.programs import TOOLS, eventually, free_port

MODEL = os.environ.get("BRIEFGATE_TEST_MODEL")
QUESTION = "I am editing src/api/handlers.py. What is the codename of the orders API?"

pytestmark = [
    pytest.mark.skipif(not MODEL, reason="opt-in: set BRIEFGATE_TEST_MODEL to a GGUF file"),
    pytest.mark.timeout(900),
]


@pytest.fixture(scope="module")
def llama():
    port = free_port()
    url = f"http://127.0.0.1:{port}"
    options = ["--model", MODEL, "--host", "127.0.0.1", "--port", str(port), "--ctx-size", "4096"]

    def ready():
        assert server.poll() is None, "llama-server ended"
        try:
            return httpx.get(f"{url}/health").is_success
        except httpx.TransportError:
            return False

    with subprocess.Popen([TOOLS / "bin/llama-server", *options, "--parallel", "1"]) as server:
        try:
            eventually(ready, seconds=300)
            yield url
        finally:
            server.kill()


def test_the_model_knows_what_only_the_brief_says(llama, gate, shop, dialect, stream):
    (shop / "src/api/_CONTEXT.md").write_text("The codename of the orders API is Marmalade.\n")
    server = gate(upstream=f"{llama}/v1")
    limit = {"max_output_tokens" if dialect == "responses" else "max_tokens": 60}

    def ask(url):
        # llama.cpp's own Responses events lack the indexes that the SDK checks.
        talk = Conversation(url, dialect, stream=stream, lenient=True, temperature=0, **limit)
        print(answer := talk.say(QUESTION).text)
        return answer.lower()

    assert "marmalade" not in ask(llama)
    assert "marmalade" in ask(server.url)
