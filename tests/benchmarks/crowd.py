"""The time added to the first byte when a hundred agents work at once, at a real model's pace.

python -m tests.benchmarks.crowd [--agents 100] [--turns 10]
"""

import argparse
import random
import statistics
import sys
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from tests.benchmarks import processes
from tests.benchmarks.load_provider import MODELS
from tests.benchmarks.workload import Agent, make_busy_project

PACE = MODELS["real"]
STREAM_SECONDS = PACE.chunks * PACE.gap


def waits(port, root, count, turns):
    """The milliseconds to each first byte: of all turns, and of those after every agent has
    arrived. An agent's first turn only brings its history in, and is in neither."""
    agents = [Agent(port, root, "real", 360_000) for _ in range(count)]

    def work(number):
        chance, agent, measured = random.Random(number), agents[number], []
        time.sleep(chance.uniform(0, 3 * STREAM_SECONDS) if count > 1 else 0)
        for _ in range(turns + 1):
            measured.append((time.monotonic(), agent.step(pause=STREAM_SECONDS) * 1000))
            time.sleep(chance.uniform(0, 2))  # its tool runs
        return measured

    with ThreadPoolExecutor(count) as pool:
        by_agent = list(pool.map(work, range(count)))
    last_arrival = max(began + wait / 1000 for (began, wait), *_ in by_agent)
    later = [turn for measured in by_agent for turn in measured[1:]]
    return [wait for _, wait in later], [wait for began, wait in later if began > last_arrival]


def report(label, added, alone):
    cuts = statistics.quantiles(added, n=100)
    print(
        f"{label}: median {cuts[49]:.1f} ms, "
        f"99th percentile {cuts[98]:.1f} ms, {cuts[98] / alone:.1f} times that median"
    )


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--agents", type=int, default=100)
    parser.add_argument("--turns", type=int, default=10)
    options = parser.parse_args()
    sys.setswitchinterval(0.0002)  # or one agent's parsing would delay another's clock
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        root = make_busy_project(folder / "project")
        with (
            processes.provider(folder) as provider,
            processes.briefgate(folder, provider.port, root) as proxy,
        ):
            direct = statistics.median(waits(provider.port, root, 1, 3)[0])
            alone = statistics.median(waits(proxy.port, root, 1, options.turns)[0]) - direct
            print(f"One conversation: median {alone:.1f} ms")
            for label, process in (("direct", provider), ("briefgate", proxy)):
                everything, settled = waits(process.port, root, options.agents, options.turns)
                label = f"{options.agents} conversations, {label}"
                report(label, [each - direct for each in everything], alone)
                report(f"{label}, once all have begun", [each - direct for each in settled], alone)


if __name__ == "__main__":
    main()
