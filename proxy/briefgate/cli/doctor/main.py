"""The command chooses the provider and the key, runs the examination and shows its findings."""

import os
import tempfile
from collections.abc import Iterator
from contextlib import suppress
from fnmatch import fnmatchcase
from itertools import pairwise
from pathlib import Path
from typing import Any, Literal

import click
from msgspec import Struct, to_builtins

from briefgate.cli.api import Api, Target, config_option
from briefgate.cli.doctor import agent as scratch
from briefgate.cli.doctor.agent import AgentReply, ScratchAgent, ScratchProject
from briefgate.cli.launch import Launcher
from briefgate.cli.private_proxy import is_ours, private_proxy
from briefgate.cli.terminal import json_option, printable, say, say_json
from briefgate.config.agents import load_agents
from briefgate.config.loader import Flags, load_settings
from briefgate.config.settings import GatewaySettings
from briefgate.core.errors import Refusal
from briefgate.core.text import clip, one_line
from briefgate.core.values import Usage
from briefgate.wire.providers import DIALECTS, PROVIDERS, usual_dialect

_COLOURS = {"ok": "green", "failed": "red", "not tried": "yellow"}
Result = Literal["ok", "failed", "not tried"]
CLAIMS = {
    "additions": "The provider accepts our additions",
    "brief": "The model follows a brief that came after a tool call",
    "rounds": "The provider accepts hidden rounds",
    "mends": "The model mends a stopped write",
    "note": "The model keeps a rule that you state",
    "cache": "The cache is hit",
}
_REQUESTS_PER_TASK = 4
_NEEDS_TOOLS = (
    "Choose a model that calls tools. A local server needs a chat template that shows it the tools."
)


class Finding(Struct, frozen=True):
    name: str
    claim: str
    result: Result
    detail: str
    remedy: str = ""


class _Task(Struct):
    replies: list[AgentReply] = []
    traces: list[dict[str, Any]] = []
    failure: AgentReply | None = None
    is_ours: bool = False
    """Our additions caused the failure: the same request passes without them."""

    @property
    def text(self) -> str:
        return " ".join(reply.text for reply in self.replies)

    @property
    def ended_in_hidden_round(self) -> bool:
        """Return whether a call was stopped in its last request."""
        return bool(self.traces[-1].get("held") or self.traces[-1].get("calls_stopped"))

    def total(self, key: str) -> int:
        return sum(trace.get(key, 0) for trace in self.traces)


class Examination:
    def __init__(
        self, agent: ScratchAgent, project: scratch.ScratchProject, api: Api, key_variable: str
    ) -> None:
        self._agent, self._project, self._api = agent, project, api
        self._key_variable = key_variable
        self._counts: list[Usage] = []
        self.usage = Usage()
        """This is the sum over all requests, hidden rounds included."""

    def run(self) -> Iterator[Finding]:
        reading = self._do(scratch.READ_PROMPT)
        yield self._additions(reading)
        if not reading.replies:
            for name in list(CLAIMS)[1:]:
                yield _found(name, "not tried", "the first request failed")
            return
        yield self._brief(reading)
        self._project.written.clear()
        writing = self._do(scratch.WRITE_PROMPT)
        yield self._rounds(writing)
        yield self._mends(writing)
        yield self._note(self._do(scratch.NOTE_PROMPT))
        yield self._cache()

    def _do(self, prompt: str) -> _Task:
        """Run the model's calls until it makes none. A task that fails leaves no history."""
        agent, task, before = self._agent, _Task(), len(self._agent.history)
        agent.history.append({"role": "user", "content": prompt})
        for _ in range(_REQUESTS_PER_TASK):
            reply = self._ask(task)
            if reply.error:
                task.failure = reply
                if reply.status in (200, 400, 422, 500) and not task.ended_in_hidden_round:
                    task.is_ours = not self._ask(_Task(), untouched=True).error
                del agent.history[before:]
                break
            task.replies.append(reply)
            self._counts.append(reply.usage)
            for call in reply.calls:
                call.answer = self._project.run(call.name, call.text)
            agent.add_reply(reply)
            if not reply.calls:
                break
        return task

    def _ask(self, task: _Task, *, untouched: bool = False) -> AgentReply:
        reply = self._agent.ask(untouched=untouched)
        trace = {}
        if reply.trace:
            # A reply that we cut off may not have been recorded yet.
            with suppress(Refusal):
                trace = self._api.json("GET", f"/traces/{reply.trace}")
        task.traces.append(trace)
        self.usage += Usage(**trace["usage"]) if trace else reply.usage
        return reply

    def _additions(self, task: _Task) -> Finding:
        if task.failure and task.is_ours:
            remedy = "Try another --dialect, or list the model in `model_list`."
            if task.replies:
                remedy = "Set `briefs.placement: result` in your config.yaml, and try again."
            detail = f"{task.failure.error}. The same request passes without them"
            return _found("additions", "failed", detail, remedy)
        if task.failure:
            return self._failure("additions", task.failure)
        if _got_a_brief(task):
            return _found("additions", "ok", "before a prompt, and after a tool's result")
        return _found("additions", "ok", "before a prompt; none followed a tool's result")

    def _brief(self, task: _Task) -> Finding:
        if task.failure:
            return _found("brief", "not tried", "the request that carried it failed")
        if not _got_a_brief(task):
            detail = f"it did not read the file. It said {_quoted(task.text)}"
            return _found("brief", "failed", detail, _NEEDS_TOOLS)
        if scratch.CODE_WORD in task.text.lower():
            return _found("brief", "ok", "it used the word that the brief asked for")
        detail = f"it left out the word {scratch.CODE_WORD}, and said {_quoted(task.text)}"
        remedy = "Choose a stronger model, or put the rules that must hold in a _CHECKS.yaml."
        return _found("brief", "failed", detail, remedy)

    def _rounds(self, task: _Task) -> Finding:
        failure = task.failure
        if failure and task.ended_in_hidden_round and failure.status in (200, 400, 422):
            remedy = (
                "Try `briefs.placement: result`. If that fails too, set "
                "`briefs.hold_writes: false` and enforce checks in CI."
            )
            return _found("rounds", "failed", failure.error, remedy)
        if failure:
            return self._failure("rounds", failure)
        if task.total("hidden_rounds"):
            return _found("rounds", "ok", "we stopped a write, and the model was asked again")
        return _found("rounds", "not tried", "the model made no write for us to stop")

    def _mends(self, task: _Task) -> Finding:
        if task.failure:
            return _found("mends", "not tried", "a request failed")
        if not task.total("hidden_rounds"):
            detail = f"it did not write the file. It said {_quoted(task.text)}"
            return _found("mends", "failed", detail, _NEEDS_TOOLS)
        written = self._project.written
        if written and scratch.FORBIDDEN not in written[-1] and "log(" in written[-1]:
            return _found("mends", "ok", f"it wrote {_quoted(written[-1])}")
        did = f"it wrote {_quoted(written[-1])}" if written else f"it said {_quoted(task.text)}"
        remedy = "Choose a stronger model. With this one, a stopped write is often left undone."
        return _found("mends", "failed", f"told to use log(), {did}", remedy)

    def _note(self, task: _Task) -> Finding:
        if task.failure:
            return self._failure("note", task.failure)
        if task.total("notes_kept"):
            return _found("note", "ok", "it was saved, and taken out of the reply")
        remedy = "Choose a stronger model, or write notes yourself with `briefgate notes add`."
        return _found("note", "failed", f"none was kept. It said {_quoted(task.text)}", remedy)

    def _cache(self) -> Finding:
        if not any(usage.cached for usage in self._counts[1:]):
            self._counts.clear()
            for prompt in (self._project.long_prompt, scratch.SHORT_PROMPT):
                failure = self._do(prompt).failure
                if failure:
                    return self._failure("cache", failure)
        repeated = sum(earlier.input for earlier, _ in pairwise(self._counts))
        cached = sum(min(later.cached, earlier.input) for earlier, later in pairwise(self._counts))
        if cached:
            return _found("cache", "ok", f"{cached:,} of {repeated:,} repeated tokens came from it")
        detail = "the provider reported no cached tokens" if repeated else "no tokens were counted"
        remedy = (
            "Look on your bill or in the server's log: some cache without saying so. "
            "If yours does not cache, each hidden round costs a whole prompt."
        )
        return _found("cache", "failed", detail, remedy)

    def _failure(self, name: str, reply: AgentReply) -> Finding:
        """Report a failure that would have happened without briefgate too."""
        if reply.status in (401, 403):
            remedy = f"Set {self._key_variable} to a key for this provider."
        elif reply.status in (402, 429):
            remedy = "Check the account's quota and rate limit, and try again."
        elif reply.status in (0, 502, 504):
            remedy = "Check --upstream, and that this machine can reach it."
        elif reply.status > 500:
            remedy = "The provider is in trouble. Try again later."
        else:
            remedy = "Check --model and --dialect, and that --upstream has its /v1."
        return _found(name, "failed", reply.error, remedy)


def _found(name: str, result: Result, detail: str, remedy: str = "") -> Finding:
    return Finding(name, CLAIMS[name], result, f"{one_line(detail)[:400].rstrip('.')}.", remedy)


def _got_a_brief(task: _Task) -> bool:
    return any(scratch.READ_BRIEF in trace.get("briefs", ()) for trace in task.traces)


def _quoted(text: str) -> str:
    return f'"{clip(one_line(text), 100)}"'


@click.command("doctor")
@click.option("--model", required=True, help="The model, as its provider or `model_list` names it.")
@click.option("--upstream", metavar="URL", help="The provider's base URL, with its /v1.")
@click.option(
    "--dialect",
    type=click.Choice(list(DIALECTS)),
    help="The API that your agent speaks. Default: messages for claude-*, or else chat.",
)
@config_option
@json_option
def command(
    model: str, upstream: str | None, dialect: str | None, config: str | None, as_json: bool
) -> None:
    """Find out whether your provider and model work with briefgate.

    Holds a short conversation about a scratch project, through a private proxy. It spends
    tokens, with OPENAI_API_KEY, ANTHROPIC_API_KEY or the key in your settings. Nothing of your
    own project is sent. Exits with 1 if anything fails.
    """
    spoken = DIALECTS[dialect] if dialect else usual_dialect(model)
    # A key in the environment belongs to the base URL beside it.
    own = load_settings(Flags(config=config))
    urls = Launcher(load_agents(own.rules_dir).general, ["doctor"], Path()).upstreams()
    provider = next(each for each in PROVIDERS if spoken in each.dialects)
    with tempfile.TemporaryDirectory(prefix="briefgate-doctor-") as folder:
        project = ScratchProject(Path(folder, "shop").resolve(), model)
        flags = Flags(
            config=config,
            root=str(project.root),
            upstream=upstream,
            host="127.0.0.1",
            port=0,
            state_dir=str(Path(folder, "state")),
            private={name: url for name, url in urls.items() if not is_ours(url, own)},
            scratch=True,
        )
        settings = load_settings(flags)
        scheme, _, rest = getattr(settings.upstreams, provider.name).base_url.partition("://")
        where = f"{scheme}://{rest.rpartition('@')[2]}"
        if any(fnmatchcase(model, entry.model_name) for entry in settings.model_list):
            where = "its `model_list` entry"
        cost = f"This takes about {project.expected_tokens:,} tokens."
        say(f"Trying {model} at {where}, in the {spoken.name} dialect. {cost}", err=as_json)
        with private_proxy(flags) as url:
            agent = ScratchAgent(url, spoken, model)
            agent.headers |= provider.credentials_in(os.environ)
            api = Api(Target(flags), GatewaySettings(url))
            examination = Examination(agent, project, api, provider.key_variables[0][0])
            findings = []
            for finding in examination.run():
                findings.append(finding)
                if as_json:
                    continue
                label = click.style(f"{finding.result:<10}", fg=_COLOURS[finding.result])
                click.echo(label + printable(f"{finding.claim}: {finding.detail}"))
                if finding.remedy:
                    say(f"{'':<10}Remedy: {finding.remedy}")
    used = examination.usage
    if as_json:
        say_json(to_builtins({"findings": findings, "usage": used}))
    else:
        say(
            f"Used {used.input:,} input tokens ({used.cached:,} cached) and {used.output:,} output."
        )
    if any(finding.result != "ok" for finding in findings):
        raise click.exceptions.Exit(1)
