"""`briefgate workflow`: read and change the director context."""

import json
from typing import Any, BinaryIO
from urllib.parse import quote

import click

from briefgate.cli.api import Api, Target, target_options
from briefgate.cli.terminal import json_option, say, say_json, warn
from briefgate.core.text import one_line
from briefgate.features.director.shapes import Kind
from briefgate.features.director.spec_files import parse_spec

_VERSIONED = ["plan", "description"]
_KINDS = [*_VERSIONED, "nodes", "variables", "browser"]

_reason = click.option("--reason", "-m", default="", help="Why, for the history.")
_if_version = click.option(
    "--if-version", type=click.IntRange(0), help="Refuse unless this version is the newest."
)


@click.group("workflow")
def command() -> None:
    """Read and change the plan and the rest of the director context."""


@command.command("list")
@target_options
def list_workflows(target: Target) -> None:
    """List the project's workflows."""
    click.echo("\n".join(target.api.json("GET", f"{target.api.project_path}/workflows")))


@command.command()
@click.argument("kind", type=click.Choice(_KINDS), required=False)
@click.option("--version", type=click.IntRange(1), help="An earlier plan or description.")
@click.option("--range", "span", help="Of nodes: all, recent, 7 or 1-10.")
@click.option("--type", "node_type", help="Only nodes of this type.")
@target_options
def show(
    target: Target, kind: str | None, version: int | None, span: str | None, node_type: str | None
) -> None:
    """Print one document as JSON, or the whole context as a model is given it."""
    if version and kind not in _VERSIONED:
        raise click.UsageError("--version needs `plan` or `description`.")
    if (span or node_type) and kind != "nodes":
        raise click.UsageError("--range and --type need `nodes`.")
    warn(*target.api.json("GET", target.api.workflow_path)["problems"])
    if kind:
        given = {"version": version, "range": span, "type": node_type}
        query = {name: value for name, value in given.items() if value}
        say_json(target.api.json("GET", f"{target.api.workflow_path}/{kind}", params=query))
        return
    text = target.api.request("GET", f"{target.api.workflow_path}/context").text
    if text:
        say(text)
    else:
        click.echo("This workflow is empty. Try `briefgate workflow set plan FILE`.", err=True)


@command.command("set")
@click.argument("kind", type=click.Choice(_KINDS))
@click.argument("file", type=click.File("rb"))
@_reason
@_if_version
@target_options
def set_document(
    target: Target, kind: str, file: BinaryIO, reason: str, if_version: int | None
) -> None:
    """Replace a document with a YAML or JSON file (- is standard input).

    An edited copy of what `show` printed is refused if someone else has saved since.
    """
    content, name = file.read(), getattr(file, "name", "the input")
    try:
        data = json.loads(content)  # YAML refuses JSON that is indented with tabs.
    except (ValueError, RecursionError):
        data = parse_spec(Kind(kind), content, name)
    if data is None:
        raise click.ClickException(f"{name} is empty. To empty the {kind}, use `clear`.")
    if kind in _VERSIONED and isinstance(data, dict) and f"{kind}_data" in data:
        if if_version is None:
            if_version = data.get(f"{kind}_version")
        data = data[f"{kind}_data"]
    _write(target.api, "PUT", kind, "", {"data": data, "reason": reason}, if_version)


@command.command()
@click.argument("task_id")
@click.argument("status")
@click.option("--phase", help="Needed when several phases have a task with this id.")
@click.option("--notes", help="Replace the task's notes.")
@_reason
@target_options
def task(
    target: Target, task_id: str, status: str, phase: str | None, notes: str | None, reason: str
) -> None:
    """Set the status of one task of the plan."""
    changes = {"status": status}
    if notes is not None:
        changes["notes"] = notes
    item = f"/tasks/{quote(task_id, safe='')}"
    if phase:
        item += f"?phase={quote(phase, safe='')}"
    body = {"data": changes, "reason": reason or f"Task {task_id}: {status}"}
    _write(target.api, "PATCH", "plan", item, body)


@command.command()
@click.argument("kind", type=click.Choice(_KINDS))
@_reason
@_if_version
@target_options
def clear(target: Target, kind: str, reason: str, if_version: int | None) -> None:
    """Empty a document. Earlier plans and descriptions stay in the history."""
    _write(target.api, "DELETE", kind, "", {"reason": reason or "Cleared"}, if_version)


@command.command()
@click.argument("kind", type=click.Choice(_VERSIONED), default="plan")
@json_option
@target_options
def history(target: Target, kind: str, as_json: bool) -> None:
    """List the versions of the plan or the description, newest first."""
    versions = target.api.json("GET", f"{target.api.workflow_path}/{kind}/history")
    if as_json:
        say_json(versions)
        return
    for entry in versions:
        words = "  ".join(one_line(entry[field]) for field in ("date", "author", "reason"))
        say(f"{entry['version']:>4}  {words}".rstrip())


@command.command()
@click.argument("kind", type=click.Choice(_VERSIONED), default="plan")
@click.argument("old", type=click.IntRange(0), required=False)
@click.argument("new", type=click.IntRange(0), required=False)
@target_options
def diff(target: Target, kind: str, old: int | None, new: int | None) -> None:
    """Show what changed between two versions. By default, the latest change."""
    query = {name: value for name, value in {"from": old, "to": new}.items() if value is not None}
    text = target.api.request("GET", f"{target.api.workflow_path}/{kind}/diff", params=query).text
    for line in text.splitlines():
        say(line, fg={"+": "green", "-": "red", "@": "cyan"}.get(line[:1]))


def _write(
    api: Api, method: str, kind: str, item: str, body: Any, if_version: int | None = None
) -> None:
    headers = {}
    if if_version is not None:
        headers["if-match"] = f'"{if_version}"'
    reply = api.request(method, f"{api.workflow_path}/{kind}{item}", body, headers=headers)
    version = reply.headers["etag"].strip('W/"')
    click.echo(f"Saved version {version} of the {kind}.")
