"""briefgate with context on, beside nginx and LiteLLM's proxy, in one interleaved run.

    python -m tests.benchmarks.overhead [--litellm PROGRAM | --without-litellm] [--turns 40]
                                        [--only Chat|Messages|Responses]

Without either flag, LiteLLM's proxy is installed into .tools/, in an environment of its own.
`--only` measures just the usual turn in one dialect, and leaves out LiteLLM in Python.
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
from itertools import chain
from pathlib import Path

from tests.benchmarks import processes
from tests.benchmarks.workload import (
    HEADERS,
    Agent,
    MessagesAgent,
    ResponsesAgent,
    make_busy_project,
)
from tests.support.postgres import Postgres
from tests.support.programs import REPOSITORY, git

LITELLM = "litellm[proxy]==1.114.1"
# The proxy pins a version of this plug-in that not every index has. None of its features is on.
ENTERPRISE = "litellm-enterprise==0.1.89"
STREAMS = 500
AGENTS = {"Chat": Agent, "Messages": MessagesAgent, "Responses": ResponsesAgent}


def converse(running, direct, new_agent, turns):
    """CPU a turn, and the median added wait. The proxies alternate in blocks of five turns."""
    agents = {name: new_agent(process.port) for name, process in running.items()}
    agents["direct"] = new_agent(direct.port)
    for agent in [*agents.values()] * 3:
        agent.step()
    cpu, waits = dict.fromkeys(agents, 0.0), {name: [] for name in agents}
    for _ in range(turns // 5):
        for name, agent in agents.items():
            process = running.get(name, direct)
            before = process.cpu_with_git
            waits[name] += [agent.step() * 1000 for _ in range(5)]
            time.sleep(0.3)  # what a proxy does after its replies counts too
            cpu[name] += (process.cpu_with_git - before) * 1000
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


def started(stack, starts):
    return {name: stack.enter_context(start()) for name, start in starts.items()}


def usual_turn(starts, provider, root, turns, agent):
    with ExitStack() as stack:
        usual = partial(agent, root=root, model="paced", size=360_000)
        cpu, wait = converse(started(stack, starts), provider, usual, turns)
    yield "CPU, 400 KB request, 300-chunk reply (ms)", cpu
    yield "Added time to first byte, same (ms)", wait


def other_turns(starts, provider, root, turns):
    """These are in Messages, where the Rust gateway can be compared."""
    git(root, "add", "--all")
    git(root, "commit", "--quiet", "--message", "Begin")
    kinds = {"4 MB request": ("paced", 3_600_000), "each turn edits a file": ("editing", 360_000)}
    for kind, (model, size) in kinds.items():
        with ExitStack() as stack:
            agent = partial(MessagesAgent, root=root, model=model, size=size)
            cpu, wait = converse(started(stack, starts), provider, agent, turns // 2)
        yield f"CPU, {kind} (ms)", cpu
        yield "Added time to first byte, same (ms)", wait


def extremes(starts, provider, root, turns):
    with ExitStack() as stack:
        running = started(stack, starts)
        huge = partial(Agent, root=root, model="short", size=4_000_000, result=20_000)
        yield "CPU, 4 MB request (ms)", converse(running, provider, huge, turns)[0]
    notes = (root / ".briefgate/default").rglob("*.md")
    assert any("Finding number" in file.read_text() for file in notes)
    held = {}
    for name, start in starts.items():
        with start() as process:
            held[name] = memory(process, root)
    yield f"Memory, {STREAMS} open streams (MB)", held
    times = [{name: start_up(start, root) for name, start in starts.items()} for _ in range(3)]
    medians = {name: statistics.median(each[name] for each in times) for name in starts}
    yield "Start to first answer (s)", medians


def report(dialect, starts, rows):
    others = [name for name in starts if "briefgate" not in name]
    columns = [dialect, *starts, *(f"briefgate / {name}" for name in others)]
    print(f"\n| {' | '.join(columns)} |\n{'|---' * len(columns)}|")
    for label, figures in rows:
        cells = [f"{figures[name]:.2f}" for name in starts]
        cells += [f"{figures['briefgate'] / figures[name]:.3f}" for name in others]
        print(f"| {label} | {' | '.join(cells)} |", flush=True)


def measure(folder, litellm, turns, only):
    root = make_busy_project(folder / "project")
    with processes.provider(folder) as provider, Postgres() as postgres:
        ours = partial(processes.briefgate, folder, provider.port, root)
        theirs = partial(processes.litellm, folder, provider.port, litellm)
        common = {
            "nginx": partial(processes.nginx, folder, provider.port),
            "bare relay": partial(processes.bare_relay, folder, provider.port),
            "briefgate": ours,
            "briefgate on PostgreSQL": partial(ours, postgres.database()),
        }
        for dialect in [only] if only else AGENTS:
            starts = dict(common)
            if litellm and not only and dialect != "Responses":
                maker = {"Chat": "openai", "Messages": "anthropic"}[dialect]
                starts["LiteLLM"] = partial(theirs, provider=maker)
            if litellm and dialect == "Messages":  # Its Rust gateway serves this route alone.
                starts["LiteLLM in Rust"] = partial(theirs, provider="anthropic", rust=True)
            rows = usual_turn(starts, provider, root, turns, AGENTS[dialect])
            if dialect == "Chat" and not only:
                rows = chain(rows, extremes(starts, provider, root, turns))
            if dialect == "Messages" and not only:
                rows = chain(rows, other_turns(starts, provider, root, turns))
            report(dialect, starts, rows)


def install_litellm():
    home = REPOSITORY / ".tools/litellm-proxy"
    if not (home / "bin/litellm").exists():
        uv = [sys.executable, "-m", "uv", "--quiet"]
        subprocess.run([*uv, "venv", "--clear", "--python", sys.executable, home], check=True)
        (home / "overrides.txt").write_text(ENTERPRISE)
        options = ["--python", home / "bin/python", "--override", home / "overrides.txt"]
        subprocess.run([*uv, "pip", "install", *options, LITELLM], check=True)
    return home / "bin/litellm"


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--litellm", type=Path)
    parser.add_argument("--without-litellm", action="store_true")
    parser.add_argument("--turns", type=int, default=40)
    parser.add_argument("--only", choices=AGENTS)
    options = parser.parse_args()
    litellm = None if options.without_litellm else (options.litellm or install_litellm()).absolute()
    hard = resource.getrlimit(resource.RLIMIT_NOFILE)[1]
    resource.setrlimit(resource.RLIMIT_NOFILE, (min(hard, 8192), hard))
    with tempfile.TemporaryDirectory() as folder:
        measure(Path(folder), litellm, options.turns, options.only)


if __name__ == "__main__":
    main()
