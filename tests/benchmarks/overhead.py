"""briefgate with context on, beside nginx and LiteLLM's proxy, in one interleaved run.

    python -m tests.benchmarks.overhead [--litellm PROGRAM | --without-litellm] [--turns 40]

Without either flag, LiteLLM's proxy is installed into .tools/, in an environment of its own.
"""

import argparse
import resource
import statistics
import subprocess
import sys
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from functools import partial
from pathlib import Path

from tests.benchmarks import processes
from tests.benchmarks.workload import HEADERS, Agent, make_project
from tests.support.programs import REPOSITORY

LITELLM = "litellm[proxy]==1.108.22"
STREAMS = 500
# Each figure's most, as a multiple of nginx's and of LiteLLM's.
TARGETS = {
    "CPU, 400 KB request, 300-chunk reply (ms)": (3, 1 / 10),
    "Added time to first byte, same (ms)": (None, 1 / 10),
    "CPU, 4 MB request (ms)": (None, 1 / 10),
    f"Memory, {STREAMS} open streams (MB)": (None, 1 / 8),
    "Start to first answer (s)": (None, 1 / 10),
}


def converse(running, direct, root, model, size, result, turns):
    """CPU a turn, and the median added wait. The proxies alternate in blocks of five turns."""
    agents = {name: Agent(p.port, root, model, size, result) for name, p in running.items()}
    agents["direct"] = Agent(direct.port, root, model, size, result)
    for agent in [*agents.values()] * 3:
        agent.step()
    cpu, waits = dict.fromkeys(agents, 0.0), {name: [] for name in agents}
    for _ in range(turns // 5):
        for name, agent in agents.items():
            process = running.get(name, direct)
            before = process.cpu
            waits[name] += [agent.step() * 1000 for _ in range(5)]
            time.sleep(0.3)  # what a proxy does after its replies counts too
            cpu[name] += (process.cpu - before) * 1000
    median = {name: statistics.median(each) for name, each in waits.items()}
    return (
        {name: cpu[name] / len(waits[name]) for name in running},
        {name: median[name] - median["direct"] for name in running},
    )


def memory(process, root):
    def hold(_):
        agent = Agent(process.port, root, "held", 400_000)
        agent.connection.request("POST", "/v1/chat/completions", agent.body(), HEADERS)
        response = agent.connection.getresponse()
        assert response.status == 200 and response.read(1)
        return agent.connection

    with ThreadPoolExecutor(4) as pool:
        connections = list(pool.map(hold, range(STREAMS)))
    megabytes = process.megabytes
    for connection in connections:
        connection.close()
    return megabytes


def start_up(start, root):
    with start() as process:
        Agent(process.port, root, "short", 0).step()
        return time.perf_counter() - process.began


def measure(folder, litellm, turns):
    root = make_project(folder / "project")
    with processes.provider(folder) as provider:
        starts = {"nginx": partial(processes.nginx, folder, provider.port)}
        if litellm:
            starts["LiteLLM"] = partial(processes.litellm, folder, provider.port, litellm)
        starts["briefgate"] = partial(processes.briefgate, folder, provider.port, root)
        with ExitStack() as stack:
            running = {name: stack.enter_context(start()) for name, start in starts.items()}
            yield from converse(running, provider, root, "paced", 360_000, 2000, turns)
            yield converse(running, provider, root, "short", 4_000_000, 20_000, turns)[0]
        assert "Finding number" in (root / ".briefgate/default/CONTEXT.md").read_text()
        held = {}
        for name, start in starts.items():
            with start() as process:
                held[name] = memory(process, root)
        yield held
        times = [{name: start_up(start, root) for name, start in starts.items()} for _ in range(3)]
        yield {name: statistics.median(each[name] for each in times) for name in starts}


def report(label, figures):
    verdicts = []
    for other, most in zip(("nginx", "LiteLLM"), TARGETS[label], strict=True):
        if most and other in figures:
            ratio = figures["briefgate"] / figures[other]
            verdicts.append(f"{ratio:.3f} of {other}, {'met' if ratio <= most else 'MISSED'}")
    cells = (
        f"{figures[name]:.2f}" if name in figures else "-"
        for name in ("nginx", "LiteLLM", "briefgate")
    )
    print(f"| {label} | {' | '.join(cells)} | {'; '.join(verdicts)} |", flush=True)


def install_litellm():
    home = REPOSITORY / ".tools/litellm"
    if not (home / "bin/litellm").exists():
        subprocess.run([sys.executable, "-m", "venv", home], check=True)
        subprocess.run([home / "bin/pip", "install", "--quiet", LITELLM], check=True)
    return home / "bin/litellm"


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--litellm", type=Path)
    parser.add_argument("--without-litellm", action="store_true")
    parser.add_argument("--turns", type=int, default=40)
    options = parser.parse_args()
    litellm = None if options.without_litellm else (options.litellm or install_litellm()).absolute()
    hard = resource.getrlimit(resource.RLIMIT_NOFILE)[1]
    resource.setrlimit(resource.RLIMIT_NOFILE, (min(hard, 8192), hard))
    print("| Workload | nginx | LiteLLM | briefgate | Against the target |\n|---|---|---|---|---|")
    with tempfile.TemporaryDirectory() as folder:
        for label, figures in zip(
            TARGETS, measure(Path(folder), litellm, options.turns), strict=True
        ):
            report(label, figures)


if __name__ == "__main__":
    main()
