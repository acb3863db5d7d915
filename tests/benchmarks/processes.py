"""The programs that are measured, each one process on loopback. Linux only."""

import os
import re
import socket
import subprocess
import sys
import time
from pathlib import Path

import yaml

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
    "LITELLM_MASTER_KEY": KEY,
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
        self._process.kill()
        self._process.wait()

    @property
    def cpu(self):
        """Seconds, over all of its threads, from the kernel's clock for that process."""
        return time.clock_gettime((~self._process.pid << 3) | 2)

    @property
    def megabytes(self):
        status = Path(f"/proc/{self._process.pid}/status").read_text()
        return int(re.search(r"VmRSS:\s+(\d+)", status)[1]) / 1024


def provider(folder):
    port, script = free_port(), REPOSITORY / "tests/benchmarks/load_provider.py"
    return Process([sys.executable, script, str(port)], port, folder)


def nginx(folder, upstream):
    port = free_port()
    (folder / "nginx.conf").write_text(NGINX.format(folder=folder, port=port, upstream=upstream))
    return Process(["nginx", "-e", "stderr", "-c", folder / "nginx.conf"], port, folder)


def litellm(folder, upstream, program):
    port = free_port()
    there = {"api_base": f"http://127.0.0.1:{upstream}/v1", "api_key": "none"}
    models = [
        {"model_name": name, "litellm_params": there | {"model": f"openai/{name}"}}
        for name in ("paced", "short", "held")
    ]
    (folder / "litellm.yaml").write_text(yaml.safe_dump({"model_list": models}))
    flags = ["--config", "litellm.yaml", "--host", "127.0.0.1", "--keepalive_timeout", "600"]
    return Process([program, *flags, "--port", str(port)], port, folder, OFFLINE)


def briefgate(folder, upstream, root):
    port = free_port()
    flags = ["--root", root, "--upstream", f"http://127.0.0.1:{upstream}/v1", "--port", str(port)]
    return Process([sys.executable, "-m", "briefgate", "serve", *flags], port, folder)
