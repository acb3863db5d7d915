"""What ten times the history or the ledger costs, and whether memory stays flat.

python -m tests.benchmarks.growth_ledger [--turns 20000]
"""

import argparse
import secrets
import sqlite3
import tempfile
import time
from contextlib import ExitStack, closing
from pathlib import Path

from briefgate.store.ledger import Record
from tests.benchmarks import processes
from tests.benchmarks.workload import Agent, make_project


def fill(home, rows):
    def record(number):
        name, key = secrets.token_hex(12), secrets.token_hex(16)
        return Record(name, f"h{number // 50}", "", key, key, "", time.time(), b"{}" + b" " * 200)

    with (
        closing(sqlite3.connect(next(home.rglob("briefgate.db")), timeout=600)) as database,
        database,
    ):
        insert = f"INSERT INTO ledger VALUES ({', '.join('?' * len(Record._fields))})"
        database.executemany(insert, map(record, range(rows)))


def costs(cases):
    """CPU a turn in ms, for each (process, agent), taking turns in blocks."""
    totals = [0.0] * len(cases)
    for block in range(6):
        for number, (process, agent) in enumerate(cases):
            before = process.cpu
            for _ in range(10):
                agent.step()
            totals[number] += (process.cpu - before) * bool(block)  # the first block warms up
    return [total / 50 * 1000 for total in totals]


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--turns", type=int, default=20_000)
    turns = parser.parse_args().turns
    with tempfile.TemporaryDirectory() as name, ExitStack() as stack:
        folder = Path(name)
        root = make_project(folder / "project")
        provider = stack.enter_context(processes.provider(folder))

        def start(rows):
            (home := folder / str(rows)).mkdir()
            process = stack.enter_context(processes.briefgate(home, provider.port, root))
            Agent(process.port, root, "short", 0).step()
            fill(home, rows)
            return process

        def case(process, size):
            return process, Agent(process.port, root, "short", size)

        small, large = start(100_000), start(1_000_000)
        base, longer, fuller = costs(
            [case(small, 400_000), case(small, 4_000_000), case(large, 400_000)]
        )
        print(f"400 KB of history, 100,000 rows: {base:.1f} ms of CPU a turn")
        print(f"ten times the history: {longer / base:.2f} times that")
        print(f"ten times the rows: {fuller / base:.2f} times that")

        process = start(0)
        for done in range(50, turns + 1, 50):
            agent = Agent(process.port, root, "short", 0, result=400)
            for _ in range(50):
                agent.step()
            agent.connection.close()
            if done % (turns // 5) == 0:
                print(f"memory after {done:,} turns: {process.megabytes:.0f} MB", flush=True)


if __name__ == "__main__":
    main()
