"""The configuration and the nginx block of docs/gateway.md, as they stand on the page."""

import json
import re
import socket
import ssl
import subprocess

import httpx
import pytest

from briefgate.config.loader import Flags, load_settings
from tests.support.programs import REPOSITORY, eventually, free_port, need
from tests.support.provider import Stall
from tests.support.team import Person, team_config

NGINX = """
daemon off; master_process off; pid nginx.pid; error_log stderr;
events {}
http {
    access_log off;
    client_body_temp_path temp; proxy_temp_path temp; fastcgi_temp_path temp;
    uwsgi_temp_path temp; scgi_temp_path temp;
    include briefgate.conf;
}
"""


def example(language):
    page = (REPOSITORY / "docs/gateway.md").read_text(encoding="utf-8")
    return re.search(f"```{language}\n(.*?)```", page, re.DOTALL)[1]


def chat(text, **fields):
    return {"model": "test-model", "messages": [{"role": "user", "content": text}], **fields}


def is_listening(port):
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0


@pytest.fixture
def front(gate, tmp_path):
    """A client of nginx, with a key. Only the block's ports and certificate are changed."""
    nginx, port = need("nginx"), free_port()
    team = gate(team_config(tmp_path, limits={"max_body_mb": 8}))
    certificate = [need("openssl"), "req", "-x509", "-newkey", "rsa:2048", "-nodes"]
    certificate += ["-subj", "/CN=test", "-addext", "subjectAltName=IP:127.0.0.1"]
    certificate += ["-keyout", "briefgate.key", "-out", "briefgate.pem"]
    subprocess.run(certificate, cwd=tmp_path, check=True, capture_output=True)
    block = example("nginx").replace(":7337", f":{team.port}").replace("/etc/ssl/", "")
    (tmp_path / "briefgate.conf").write_text(block.replace(" 443 ", f" 127.0.0.1:{port} "))
    (tmp_path / "nginx.conf").write_text(NGINX)
    with subprocess.Popen([nginx, "-p", tmp_path, "-c", "nginx.conf", "-e", "stderr"]) as process:
        try:
            eventually(lambda: is_listening(port))
            with httpx.Client(
                base_url=f"https://127.0.0.1:{port}",
                headers={"x-api-key": Person(team, "dev").key},
                verify=ssl.create_default_context(cafile=tmp_path / "briefgate.pem"),
                trust_env=False,
                timeout=60,
            ) as client:
                yield client
        finally:
            process.terminate()


def test_a_stream_passes_through_nginx_as_it_comes(front, provider):
    provider.script(["Early", stall := Stall(), "Late"])
    with front.stream("POST", "/v1/chat/completions", json=chat("Hi", stream=True)) as reply:
        lines = reply.iter_lines()
        assert any('"content"' in line for line in lines)  # while the provider is still silent
        stall.release()
        assert "data: [DONE]" in list(lines)


def test_the_size_of_a_body_is_left_to_briefgate(front, provider):
    assert front.post("/v1/chat/completions", json=chat("word " * 1_000_000)).is_success
    assert len(provider.last.raw) > 5_000_000
    huge = json.dumps(chat("word " * 2_000_000))
    for _ in range(10):  # the refusal races with the upload
        refused = front.post("/v1/chat/completions", content=huge)
        assert refused.status_code == 413 and "max_body_mb" in refused.json()["error"]["message"]
        assert (
            front.post("/v1/messages", content=huge, headers={"x-api-key": ""}).status_code == 401
        )


def test_the_dashboard_signs_in_behind_nginx(front):
    key = front.headers.pop("x-api-key")
    browser = {"accept": "text/html", "origin": str(front.base_url).rstrip("/")}
    reply = front.post("/briefgate/", data={"key": key}, headers=browser)
    assert reply.status_code == 303 and "Secure" in reply.headers["set-cookie"]
    assert f"ANTHROPIC_BASE_URL={browser['origin']}\n" in front.get("/briefgate/").text


def test_the_example_configuration_loads(tmp_path):
    (tmp_path / "config.yaml").write_text(example("yaml"))
    settings = load_settings(Flags(config=str(tmp_path / "config.yaml")))
    assert settings.auth == "keys" and settings.projects["shop"].git
