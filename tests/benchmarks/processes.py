"""The programs that are measured, on loopback. Linux only."""

import os
import re
import signal
import socket
import subprocess
import sys
import time
from contextlib import suppress
from pathlib import Path

import yaml

from tests.benchmarks.load_provider import MODELS
from tests.benchmarks.workload import KEY
from tests.support.programs import REPOSITORY, free_port

NGINX = """
daemon off; master_process off; pid {folder}/nginx.pid; error_log stderr;
worker_rlimit_nofile 8192;
events {{ worker_connections 4096; }}
http {{
  access_log off; client_body_temp_path {folder}/body; proxy_temp_path {folder}/proxy;
  upstream provider {{ server 127.0.0.1:{upstream}; keepalive 64; }}
  server {{
    listen 127.0.0.1:{port} backlog=2048; keepalive_timeout 600;
    client_max_body_size 64m; client_body_buffer_size 8m;
    location / {{
      proxy_pass http://provider; proxy_http_version 1.1; proxy_set_header Connection "";
      proxy_buffering off; proxy_read_timeout 600;
    }}
  }}
}}
"""
OFFLINE = {
    "LITELLM_MODE": "PRODUCTION",
    "LITELLM_OFFLINE_MODE": "true",
    "LITELLM_LOCAL_MODEL_COST_MAP": "True",
    "LITELLM_LOCAL_ANTHROPIC_BETA_HEADERS": "True",
    "LITELLM_TELEMETRY": "False",
}


class Process:
    def __init__(self, command, port, folder, env=()):
        self.port, self.began = port, time.perf_counter()
        self._log = folder / f"{port}.log"
        environment = {"PATH": os.environ["PATH"], "HOME": str(folder), **dict(env)}
        with self._log.open("wb") as log:
            self._process = subprocess.Popen(
                command, cwd=folder, env=environment, stdout=log, stderr=log
            )

    def __enter__(self):
        while True:
            assert self._process.poll() is None, self._log.read_text()
            with socket.socket() as probe:
                if not probe.connect_ex(("127.0.0.1", self.port)):
                    return self
            time.sleep(0.005)

    def __exit__(self, *_):
        for pid in family(self._process.pid):
            os.kill(pid, signal.SIGKILL)
        self._process.wait()

    @property
    def cpu(self):
        """Seconds, over all threads and children, from the kernel's clock for each process."""
        return sum(time.clock_gettime((~pid << 3) | 2) for pid in family(self._process.pid))

    @property
    def cpu_with_git(self):
        """Children that have ended count too. Their time is known only to a hundredth."""
        fields = Path(f"/proc/{self._process.pid}/stat").read_text().rpartition(")")[2].split()
        return self.cpu + (int(fields[13]) + int(fields[14])) / os.sysconf("SC_CLK_TCK")

    @property
    def megabytes(self):
        statuses = [Path(f"/proc/{pid}/status").read_text() for pid in family(self._process.pid)]
        return sum(int(re.search(r"VmRSS:\s+(\d+)", each)[1]) for each in statuses) / 1024


def family(pid):
    yield pid
    for listing in list(Path(f"/proc/{pid}/task").glob("*/children")):
        with suppress(FileNotFoundError):  # the thread has ended
            for child in listing.read_text().split():
                yield from family(int(child))


def provider(folder):
    port, script = free_port(), REPOSITORY / "tests/benchmarks/load_provider.py"
    return Process([sys.executable, script, str(port)], port, folder)


def bare_relay(folder, upstream):
    port, script = free_port(), REPOSITORY / "tests/benchmarks/bare_relay.py"
    return Process([sys.executable, script, str(upstream), str(port)], port, folder)


def nginx(folder, upstream):
    port = free_port()
    (folder / "nginx.conf").write_text(NGINX.format(folder=folder, port=port, upstream=upstream))
    return Process(["nginx", "-e", "stderr", "-c", folder / "nginx.conf"], port, folder)


def litellm(folder, upstream, program, *, provider="openai", rust=False):
    port = free_port()
    base = f"http://127.0.0.1:{upstream}" + ("/v1" if provider == "openai" else "")
    there = {"api_base": base, "api_key": "none"}
    models = [
        {"model_name": name, "litellm_params": there | {"model": f"{provider}/{name}"}}
        for name in MODELS
    ]
    settings = {"model_list": models, "general_settings": {"master_key": KEY}}
    (folder / f"{port}.yaml").write_text(yaml.safe_dump(settings))
    flags = ["--config", f"{port}.yaml", "--host", "127.0.0.1", "--keepalive_timeout", "600"]
    env = OFFLINE | ({"LITELLM_RUST_FIRST": "true"} if rust else {})
    return Process([program, *flags, "--port", str(port)], port, folder, env)


def briefgate(folder, upstream, root, database=""):
    port, url = free_port(), f"http://127.0.0.1:{upstream}"
    upstreams = {"openai": {"base_url": f"{url}/v1"}, "anthropic": {"base_url": url}}
    settings = {"upstreams": upstreams} | ({"database": database} if database else {})
    (folder / f"{port}.yaml").write_text(yaml.safe_dump(settings))
    flags = ["--config", f"{port}.yaml", "--root", root, "--port", str(port)]
    return Process([sys.executable, "-m", "briefgate", "serve", *flags], port, folder)
