"""What people wait for: each command, page, API route, MCP tool and hook, in a real repository.

python -m tests.benchmarks.commands [REPOSITORY] [--only REGEX]

It works in a clone, to which it adds briefs, checks, notes, a plan and an agent's log. Times are
medians, as ratios to a Python that imports click and yaml. Linux only. `--only` chooses rows by
their kind and name, as in `--only "Command explain|Hook"`.
"""

import argparse
import ctypes
import json
import os
import re
import resource
import shlex
import subprocess
import sys
import tempfile
import time
from contextlib import contextmanager, suppress
from functools import partial
from itertools import count
from pathlib import Path
from statistics import median

import click
import httpx

from briefgate.cli import main as briefgate
from briefgate.config.agents import load_agents
from briefgate.web import dashboard
from tests.benchmarks import processes
from tests.benchmarks.hooks import checks
from tests.features.director.examples import DOCUMENTS, NODES, PLAN
from tests.support.hooks import PROGRAM, stop_hooks
from tests.support.programs import REPOSITORY, free_port, git

BRIEFS, NOTES, STAGED, LOGGED_CALLS, TRACES = 20, 200, 20, 200, 50
LARGE_COMMIT = 1000
BRIEFGATE = str(Path(sys.executable).with_name("briefgate"))
BARE = [sys.executable, "-c", "import click, yaml"]
WORKFLOW = "/projects/{project}/workflows/{workflow}"
PAUSE = 0.11
"""After this, what a server has read from the disk has expired."""

ARGUMENTS = {
    "explain": "{path}",
    "doctor": "--model briefgate/echo",
    "replay": "{log}",
    "learn": "{log}",
    "hooks install": "--agent claude",
    "notes search": "cache",
    "notes add": "'{text}' --path {path}",
    "notes share": "{note}",
    "notes retract": "{note}",
    "notes restore": "{retracted}",
    "notes resolve": "{blocker}",
    "notes accept": "{pending}",
    "notes rm": "{note}",
    "notes promote": "{note}",
    "notes init": "{manifest}",
    "notes status": "api COMPLETE",
    "notes merge": "{notes_file} {notes_file} {notes_file}",
    "notes pull": "--gateway {url} --project {project} --root {scratch}",
    "workflow set": "plan {plan}",
    "workflow task": "{task} completed",
    "workflow clear": "browser",
    "keys create": "ada --all-projects",
    "keys revoke": "{key}",
    "budgets set": "100 --user ada",
    "budgets remove": "--user ada",
    "forget": "--user ada --yes",
}
MORE_COMMANDS = ("--help", "check --staged", "check --diff HEAD~1", "replay --commits 20")
NOTE_FOR = {"restore": "retracted", "resolve": "blocker", "accept": "pending"}
NOTE_FOR["unaccept"] = "accepted"
QUERIES = {"briefs": "?path={path}", "explain": "?path={path}", "search": "?q=cache"}


def cpu():
    """Return the seconds that all of this process's descendants have used."""
    seconds = sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])
    for pid in list(processes.family(os.getpid()))[1:]:
        with suppress(OSError):  # It has just ended.
            seconds += time.clock_gettime((~pid << 3) | 2)
            # These are the ticks of the children that it has waited for, such as git.
            fields = Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()
            seconds += (int(fields[13]) + int(fields[14])) / os.sysconf("SC_CLK_TCK")
    return seconds


class Table:
    def __init__(self, only):
        self.rows, self.bare, self.only = [], [], re.compile(only)

    def time(self, kind, name, prepare, seconds=0.8):
        """`prepare` yields the work to time. It is repeated for `seconds`, five times at most."""
        if not self.only.search(f"{kind} {name}"):
            return
        samples = []
        while len(samples) < 5 and sum(wall for wall, _ in samples) < seconds:
            with contextmanager(prepare)() as work:
                samples.append(timed(work))
            if kind == "Command" or len(self.bare) < 5:
                self.bare.append(timed(partial(subprocess.run, BARE)))
        self.rows.append((kind, name, *map(median, zip(*samples, strict=True))))

    def show(self):
        bare_wall, bare_cpu = map(median, zip(*self.bare, strict=True))
        print(f"Bare Python takes {bare_wall * 1000:.0f} ms, and {bare_cpu * 1000:.0f} ms of CPU.")
        print("\n| | | ms | Time, as a ratio | CPU, as a ratio |\n|---|---|---|---|---|")
        for kind, name, wall, used in self.rows:
            ratios = f"{wall / bare_wall:.2f} | {used / bare_cpu:.2f}"
            print(f"| {kind} | `{name}` | {wall * 1000:.0f} | {ratios} |")


def timed(work):
    used, start = cpu(), time.perf_counter()
    work()
    return time.perf_counter() - start, cpu() - used


def source_files(root):
    listed = git(root, "ls-files", "-z").split("\0")
    files = [x for x in listed if re.fullmatch(r"\w[\w/-]*/\w+\.(py|[jt]s|rs|go|rb|c|java)", x)]
    return [x for x in files if not (root / x).is_symlink()]


def stage_changes(root, files):
    for path in files:
        with (root / path).open("a") as file:
            file.write("\nchanged = 1\n")
    git(root, "add", "--update")


def make_project(source, root):
    """Return some source files, which are spread over the tree."""
    git(root.parent, "clone", "--quiet", "--shared", str(source), str(root))
    files = source_files(root)
    files = files[:: max(1, len(files) // NOTES)]
    for path in files[:: max(1, len(files) // BRIEFS)]:
        (root / path).with_name("_CONTEXT.md").write_text(f"Keep `{path}` free of I/O.\n")
    (root / "_CHECKS.yaml").write_text(checks() + "- {name: all, forbid: banned, say: Drop it.}\n")
    time.sleep(1)  # Git reads a file again each time if it is as young as the index.
    git(root, "add", "--all")
    git(root, "commit", "--quiet", "--message=Add briefs and checks")
    stage_changes(root, files[:STAGED])
    return files


def write_log(file, root, files):
    def line(kind, content, **message):
        where = {"cwd": str(root), "sessionId": "logged"}
        return json.dumps({"type": kind, **where, "message": {"content": content, **message}})

    lines = [line("user", "Make the handlers asynchronous")]
    for number in range(LOGGED_CALLS):
        arguments = {"file_path": str(root / files[number % len(files)])}
        call = {"type": "tool_use", "id": f"c{number}", "name": "Read", "input": arguments}
        usage = {"input_tokens": 9000, "output_tokens": 90}
        lines.append(line("assistant", [call], id=f"m{number}", model="claude-opus-4", usage=usage))
        result = {"type": "tool_result", "tool_use_id": f"c{number}", "content": "x = 1\n" * 300}
        lines.append(line("user", [result]))
    file.write_text("\n".join(lines))


class Values(dict):
    """What fills a command or a route. A note or a key is made anew for each use."""

    def __init__(self, client, **known):
        super().__init__(known, project="default", workflow="default", run="none", name="colour")
        self.client, self.numbers = client, count()

    def __missing__(self, name):
        number = next(self.numbers)
        if name == "text":
            return f"The cache drops entry {number} when lease {number * 7} ends"
        if name == "key":
            return self.send("POST", "/keys", {"user": "ada", "projects": None}).json()["id"]
        if name == "scratch":
            return tempfile.mkdtemp(dir=Path.cwd().parent)
        return self.new_note(name)

    def new_note(self, state, path="{path}"):
        kind = "blockers" if state == "blocker" else "discoveries"
        update = {kind: [{"text": self["text"], "files": [path.format_map(self)]}]}
        agent = "bench" if state in ("pending", "accepted") else ""
        notes = f"{WORKFLOW}/notes"
        [note] = self.send("POST", notes, update, {"x-briefgate-agent": agent}).json()["ids"]
        if state in ("retracted", "accepted"):
            self.send("POST", f"{notes}/{note}/{state.removesuffix('ed')}")
        return note

    def send(self, method, route, body=None, headers=None):
        url = f"/briefgate/api{route}".format_map(self)
        return ask(self.client, method, url, body, headers)


def ask(client, method, url, body=None, headers=None):
    with client.stream(method, url, json=body, headers=headers) as response:
        if not url.endswith("/events"):  # That one never ends.
            response.read()
        assert response.is_success, (method, url, response.text)
        return response


def command_names():
    context = click.Context(briefgate)
    for name in briefgate.commands:
        command = briefgate.resolve_command(context, [name])[1]
        for subcommand in getattr(command, "commands", [""]):
            yield f"{name} {subcommand}".strip()


def time_commands(table, values):
    def run(words):
        done = subprocess.run(words, capture_output=True, text=True, stdin=subprocess.DEVNULL)
        # These two report their findings with a 1.
        assert done.returncode <= (words[1] in ("check", "doctor")), (words, done.stderr)

    def whole(name):
        line = f"{name} {ARGUMENTS.get(name, '')}".format_map(values)
        yield partial(run, [BRIEFGATE, *shlex.split(line)])

    def until_first_line(*words, stream="stdout", given=""):
        pipes = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)
        started = []

        def start():
            started.append(subprocess.Popen([BRIEFGATE, *words], text=True, bufsize=1, **pipes))
            started[0].stdin.write(given)
            assert getattr(started[0], stream).readline(), started[0].stderr.read()

        yield start
        started[0].terminate()
        started[0].communicate()

    starts = {
        "serve": partial(until_first_line, "serve", "--port=0", stream="stderr"),
        "run": partial(until_first_line, "run", "--", "sh", "-c", "echo; exec cat"),
        "mcp": partial(until_first_line, "mcp", given=rpc("initialize", HELLO)),
    }
    for name in (*MORE_COMMANDS, *command_names()):
        if name in starts:
            table.time("Command", f"{name} (start)", starts[name])
        else:
            seconds = 0.8 if name in ("explain", "notes show", "check --staged") else 0.3
            table.time("Command", name, partial(whole, name), seconds)


def time_large_commit(table, values):
    """This comes last, since it changes much of the tree."""
    files = source_files(Path.cwd())[:LARGE_COMMIT]
    stage_changes(Path.cwd(), files)

    def check():
        yield partial(subprocess.run, [BRIEFGATE, "check", "--staged"], capture_output=True)

    table.time("Command", f"check --staged ({len(files):,} files)", check, 2)


def time_pages(table, values):
    def page(path):
        url = path.format_map(values)
        time.sleep(PAUSE)
        yield partial(ask, values.client, "GET", url)

    for route in dashboard.routes:
        # The others only redirect, or need an issuer of sign-ins.
        if "GET" in route.methods and values.client.get(route.path.format_map(values)).is_success:
            table.time("Page", route.path, partial(page, route.path), 0.03)


def time_routes(table, values):
    ending = {"notes": lambda: {"discoveries": [values["text"]]}}
    bodies = {kind: {"data": data} for kind, data in DOCUMENTS.items()} | {
        "{task}": {"data": {"status": "completed"}},
        "{node}": {"data": {"status": "completed"}},
        "{name}": {"data": "blue"},
        "keys": {"user": "ada", "projects": None},
        "budgets": {"kind": "user", "name": "ada", "budget": 100},
        "forget": {"kind": "user", "name": "ada"},
        "initialize": json.loads(Path(values["manifest"]).read_text()),
        "preview": {"path": "/v1/chat/completions", "body": chat(values["path"])},
        "turns": {"workflow": "default", "told": {}, "work": [], "paths": [values["path"]]},
    }

    def route(method, path):
        last, body = path.rpartition("/")[2], None
        if method not in ("GET", "DELETE"):
            body = ending.get(last, partial(bodies.get, last))()
        filled = path.replace("{note}", f"{{{NOTE_FOR.get(last, 'note')}}}")
        filled = filled.replace("/keys/{id}", "/keys/{key}") + QUERIES.get(last, "")
        url = f"/briefgate/api{filled}".format_map(values)
        time.sleep(PAUSE)
        yield partial(ask, values.client, method, url, body)
        if method == "DELETE" and last in DOCUMENTS:
            values.send("PUT", path, bodies[last])

    for path, methods in values.send("GET", "/openapi.json").json()["paths"].items():
        if not path.endswith("/fetch"):  # Only a git project fetches, and that is git's time.
            for method in map(str.upper, methods):
                name = f"{method} {path.replace(WORKFLOW, '…')}"
                table.time("API", name, partial(route, method, path), 0.006)


HELLO = {
    "protocolVersion": "2025-06-18",
    "capabilities": {},
    "clientInfo": {"name": "benchmark", "version": "1"},
}


def rpc(method, params):
    return json.dumps({"jsonrpc": "2.0", "id": 1, "method": method, "params": params}) + "\n"


def time_tools(table, values):
    pipes = dict.fromkeys(("stdin", "stdout"), subprocess.PIPE)
    with subprocess.Popen([BRIEFGATE, "mcp"], text=True, bufsize=1, **pipes) as server:

        def call(method, params):
            server.stdin.write(rpc(method, params))
            result = json.loads(server.stdout.readline())["result"]
            assert not result.get("isError"), result
            return result

        def tool(name):
            arguments = {
                "get_briefs": {"path": values["path"]},
                "search_notes": {"words": "cache"},
                "update_context": {"discoveries": [values["text"]], "paths": [values["path"]]},
            }
            time.sleep(PAUSE)
            yield partial(call, "tools/call", {"name": name, "arguments": arguments.get(name, {})})

        call("initialize", HELLO)
        server.stdin.write('{"jsonrpc": "2.0", "method": "notifications/initialized"}\n')
        for each in call("tools/list", {})["tools"]:
            table.time("MCP", each["name"], partial(tool, each["name"]), 0.3)


def time_hooks(table, values):
    file = Path(values["path"]).resolve()
    edit = {"file_path": str(file), "old_string": "changed = 1", "new_string": "changed = 2"}
    given = {"session_id": "timed", "cwd": str(Path.cwd()), "prompt": f"Fix {values['path']}"}
    given |= {"tool_name": "Edit", "tool_input": edit, "tool_response": "ok"}

    def run(event):
        words, data = [PROGRAM, "claude", event], json.dumps(given).encode()
        said = subprocess.run(words, input=data, capture_output=True, check=True).stdout
        assert b"not checked" not in said, said

    def hook(event):
        time.sleep(PAUSE)
        yield partial(run, event)

    try:
        table.time("Hook", "the first, which starts a process", partial(hook, "SessionStart"), 0.01)
        run("SessionStart")  # The first may not have been chosen.
        for event in load_agents("").named("claude").hooks.events:
            table.time("Hook", event, partial(hook, event), 0.1)
    finally:
        stop_hooks()


def chat(path):
    return {"model": "briefgate/echo", "messages": [{"role": "user", "content": f"Fix {path}"}]}


def fill(values, folder, files):
    for number in range(NOTES):
        values.new_note("note", files[number % len(files)])
    for kind, data in DOCUMENTS.items():
        values.send("PUT", f"{WORKFLOW}/{kind}", {"data": data})
    for path in files[:TRACES]:
        reply = ask(values.client, "POST", "/v1/chat/completions", chat(path))
    values["id"], values["function"] = reply.headers["x-briefgate-trace"], "get_current_plan"
    values["task"], values["node"] = PLAN["phases"][0]["tasks"][0]["task_id"], NODES[0]["position"]
    manifest = {"name": "timed", "components": [{"id": "api", "file": files[0]}]}
    for name, data in {"plan": PLAN, "manifest": manifest}.items():
        values[name] = folder / f"{name}.json"
        values[name].write_text(json.dumps(data))
    values["log"], values["notes_file"] = folder / "log.jsonl", folder / "CONTEXT.md"
    values["notes_file"].write_bytes(Path(".briefgate/default/CONTEXT.md").read_bytes())
    write_log(values["log"], Path.cwd(), files)


def main():
    parser = argparse.ArgumentParser()
    parser.add_argument("repository", nargs="?", type=Path, default=REPOSITORY)
    parser.add_argument("--only", metavar="REGEX", default="")
    options = parser.parse_args()
    source = options.repository.resolve()
    ctypes.CDLL(None).prctl(36, 1)  # As a subreaper, we can count the hooks' background process.
    with tempfile.TemporaryDirectory() as name:
        folder, port, table = Path(name).resolve(), free_port(), Table(options.only)
        files = make_project(source, folder / "project")
        os.chdir(folder / "project")
        path = os.environ["PATH"]
        os.environ.clear()
        os.environ.update(PATH=path, HOME=name, XDG_STATE_HOME=name, XDG_CONFIG_HOME=name)
        nowhere = {"base_url": f"http://127.0.0.1:{free_port()}/v1"}
        settings = {"notes": {"review": True}, "upstreams": {"openai": nowhere}}
        settings["upstreams"]["anthropic"] = nowhere
        (folder / "briefgate").mkdir()
        (folder / "briefgate/config.yaml").write_text(json.dumps(settings))
        serve = [BRIEFGATE, "serve", "--root", Path.cwd(), "--port", str(port)]
        url = f"http://127.0.0.1:{port}"
        with (
            processes.Process(serve, port, folder, os.environ),
            httpx.Client(base_url=url, timeout=60) as client,
        ):
            values = Values(client, url=url, path=files[0])
            fill(values, folder, files)
            for part in (time_commands, time_pages, time_routes, time_tools, time_hooks):
                part(table, values)
            time_large_commit(table, values)
        size = len(git(Path.cwd(), "ls-files").splitlines())
    print(f"The repository has {size:,} files.", end=" ")
    table.show()


if __name__ == "__main__":
    main()
