"""Two replicas on PostgreSQL serve a crowd, while one is killed, the database is restarted and a
table is locked. One project keeps its notes in rows, and the other in files.

python -m tests.benchmarks.soak [--conversations 200] [--seconds 600] [--pace 2] [--seed 0]
                                [--subjects N]
"""

import argparse
import asyncio
import re
import statistics
import sys
import tempfile
import time
from contextlib import ExitStack, asynccontextmanager
from dataclasses import dataclass
from pathlib import Path

import aiohttp
import psycopg

from tests.benchmarks.soak_agents import (
    CHECKS,
    HANGING_SECONDS,
    PROJECTS,
    Crowd,
    Model,
    Outage,
    Tally,
)
from tests.support.gate import Gate
from tests.support.postgres import Postgres
from tests.support.programs import git
from tests.support.provider import Provider
from tests.support.shop import make_shop
from tests.support.team import Person, team_config

NEVER = ("hanging", "errors")
NOT_WHILE_HEALTHY = (
    "unsaved notes",
    "writes before their brief",
    "writes past a check",
    "broken prefixes",
)
MOST_GROWTH = 0.05
"""Of the memory, over the last fifth of a run of five minutes or more."""


@dataclass
class Outcome:
    tally: Tally
    lost: list[str]
    """Notes that were acknowledged, and are not there."""
    megabytes: list[float]
    """Of the replica that is not killed, each second."""
    warnings: list[str]

    @property
    def faults(self):
        healthy, always = self.tally.healthy, self.tally.healthy + self.tally.disturbed
        counts = {name: healthy[name] for name in NOT_WHILE_HEALTHY}
        counts |= {name: always[name] for name in NEVER} | {"lost notes": len(self.lost)}
        return {name: number for name, number in counts.items() if number}

    @property
    def memory_by_tenth(self):
        step = max(1, len(self.megabytes) // 10)
        return [statistics.median(self.megabytes[n * step :][:step] or [0]) for n in range(10)]


class Soak:
    def __init__(self, cluster, database, replicas, crowd, conversations, seconds):
        self._cluster, self._database, self._replicas = cluster, database, replicas
        self._crowd, self._conversations, self._seconds = crowd, conversations, seconds
        self.megabytes = []

    async def run(self, seed):
        async with asyncio.TaskGroup() as group:
            group.create_task(self._sample_memory())
            for number in range(self._conversations):
                group.create_task(self._crowd.work(f"{seed}-{number}"))
            for mishap in (self._kill_replica, self._restart_database, self._lock_table):
                await self._let_pass(2, self._seconds / 6)
                await mishap()
            await self._let_pass(2, self._seconds * 0.4)
            self._crowd.stopping = True

    async def _let_pass(self, turns_each, seconds):
        """Both must pass, so that a slow machine meets as much as a fast one."""
        turns, end = self._crowd.tally.waits, time.monotonic() + seconds
        wanted = len(turns) + turns_each * self._conversations
        while len(turns) < wanted or time.monotonic() < end:  # noqa: ASYNC110
            await asyncio.sleep(0.05)

    async def _kill_replica(self):
        self._crowd.killed = self._replicas[1].url
        await asyncio.to_thread(self._replicas[1].restart)
        await self._until_ready(True)
        self._crowd.killed = None

    async def _restart_database(self):
        async with self._outage():
            await asyncio.to_thread(self._cluster.stop)
            await self._until_ready(False)
            await self._let_pass(1, self._seconds / 40)
            await asyncio.to_thread(self._cluster.start)

    async def _lock_table(self):
        async with self._outage(), await psycopg.AsyncConnection.connect(self._database) as other:
            await other.execute("LOCK TABLE ledger")
            await self._until_ready(False)
            await self._let_pass(1, self._seconds / 40)

    @asynccontextmanager
    async def _outage(self):
        outage = Outage(time.monotonic())
        self._crowd.tally.outages.append(outage)
        yield
        await self._until_ready(True)
        outage.ended = time.monotonic()

    async def _until_ready(self, wanted):
        async with asyncio.timeout(HANGING_SECONDS):
            for url in self._crowd.urls:
                while True:
                    async with self._crowd.session.get(f"{url}/readyz") as reply:
                        if reply.ok == wanted:
                            break
                    await asyncio.sleep(0.1)

    async def _sample_memory(self):
        status = Path(f"/proc/{self._replicas[0].process.pid}/status")
        while not self._crowd.stopping and sys.platform == "linux":
            self.megabytes.append(int(re.search(r"VmRSS:\s+(\d+)", status.read_text())[1]) / 1024)
            await asyncio.sleep(1)


def soak(folder, conversations, seconds, pace, seed, subjects=0):
    with ExitStack() as stack:
        cluster, provider = stack.enter_context(Postgres()), stack.enter_context(Provider())
        database, provider.responder = cluster.database(), Model(provider)
        projects = {"rows": {"git": _project(folder / "rows")}}
        projects["files"] = {"root": _project(folder / "files")}
        config = team_config(folder, database=database, projects=projects)
        replicas = [
            stack.enter_context(Gate(folder / name, f"{provider.url}/v1", config=config))
            for name in ("kept", "killed")
        ]
        person = Person(replicas[0], "dev", PROJECTS, database)
        for replica in replicas:
            fetched = person.request("POST", "/briefgate/api/projects/rows/fetch", at=replica)
            fetched.raise_for_status()

        async def main():
            async with aiohttp.ClientSession(
                connector=aiohttp.TCPConnector(limit=0, force_close=True),
                timeout=aiohttp.ClientTimeout(HANGING_SECONDS),
                headers={"authorization": f"Bearer {person.key}"},
            ) as session:
                urls = [each.url for each in replicas]
                crowd = Crowd(session, provider.responder, urls, pace, subjects)
                run = Soak(cluster, database, replicas, crowd, conversations, seconds)
                await run.run(seed)
                return crowd.tally, run.megabytes

        tally, megabytes = asyncio.run(main())
        lost = []
        for project in PROJECTS:
            route = f"/briefgate/api/projects/{project}/workflows/default/notes?archived=true"
            kept = {note["text"] for note in person.get(route).json()["notes"]}
            lost += tally.acknowledged[project] - kept
        logs = "".join(replica.log for replica in replicas)
        warnings = re.findall(r"(?im)^.*?\b(?:warning|error)\b:? +(.*?)(?: \(trace \w+\))?$", logs)
        return Outcome(tally, lost, megabytes, list(dict.fromkeys(warnings)))


def _project(root):
    (make_shop(root) / "_CHECKS.yaml").write_text(CHECKS)
    git(root, "add", ".")
    git(root, "commit", "--message=Add a check")
    return str(root)


def report(outcome, judges_memory):
    """Print the outcome, and return whether every promise held."""
    tally, faults = outcome.tally, outcome.faults
    print("| | While the database answered | Around its outages |\n|---|---|---|")
    others = ("turns", "turns with a warning", "retries", "notes saved", "writes held and mended")
    for name in (*others, *NOT_WHILE_HEALTHY, *NEVER):
        print(f"| {name.capitalize()} | {tally.healthy[name]:,} | {tally.disturbed[name]:,} |")
    print(f"\nAcknowledged notes lost: {len(outcome.lost)}")
    print(f"Outages: {', '.join(f'{each.ended - each.began:.0f} s' for each in tally.outages)}")
    median, longest = statistics.median(tally.waits), max(tally.waits)
    print(f"A turn's time beyond the model's: median {median:.2f} s, longest {longest:.1f} s")
    memory = outcome.memory_by_tenth
    print(f"Memory in each tenth of the run, MB: {' '.join(f'{each:.0f}' for each in memory)}")
    if judges_memory and memory[9] > memory[7] * (1 + MOST_GROWTH):
        faults["MB of growth in the last fifth"] = round(memory[9] - memory[7])
    for name, number in faults.items():
        print(f"FAILED: {number} {name}. {tally.examples.get(name, '')}")
    if faults:
        print("The replicas warned:", *outcome.warnings[:40], sep="\n  ")
    return not faults


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--conversations", type=int, default=200)
    parser.add_argument("--seconds", type=float, default=600)
    parser.add_argument("--pace", type=float, default=2, help="the model's mean delay in seconds")
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument(
        "--subjects", type=int, default=0, help="report on only so many things, again and again"
    )
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        result = soak(Path(scratch), **vars(options))
    sys.exit(0 if report(result, judges_memory=options.seconds >= 300) else 1)
