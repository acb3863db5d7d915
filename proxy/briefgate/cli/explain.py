"""`briefgate explain` shows what the model would be told, and why."""

import json
from typing import Any, BinaryIO

import click

from briefgate.cli.api import Api, Target, target_options
from briefgate.cli.terminal import count, json_option, say, say_json, warn
from briefgate.core.errors import InvalidInput
from briefgate.core.hosts import login_name
from briefgate.core.text import one_line
from briefgate.core.values import DEFAULT, Actor
from briefgate.features.answers import explain_briefs
from briefgate.features.notes import listing
from briefgate.features.notes.anchors.codebase import Codebase
from briefgate.governor.state import Work
from briefgate.wire.providers import CREDENTIAL_HEADERS, DIALECTS, route_of

_CREDENTIALS = {*CREDENTIAL_HEADERS, "cookie", "x-briefgate-key"}
_HISTORY_FIELDS = {dialect.history_field for dialect in DIALECTS.values()}


@click.command()
@click.argument("paths", nargs=-1, metavar="[PATH]...", type=click.Path(readable=False))
@click.option(
    "--request",
    type=click.File("rb"),
    help="A request's JSON body, or {path, headers, body}. Use - for standard input.",
)
@json_option
@target_options
def command(
    target: Target, paths: tuple[str, ...], request: BinaryIO | None, as_json: bool
) -> None:
    """Show which briefs and notes apply to each PATH and why, or all that a request is told.

    A PATH need not exist. Nothing is sent to a model, and nothing is recorded.
    """
    if bool(paths) == bool(request):
        raise click.UsageError("Give either one or more paths, or --request FILE.")
    if request:
        answer = target.api.json("POST", "/preview", _read_request(request, target))
    else:
        answer = [_explain_path(target.api, path) for path in paths]
    if as_json:
        say_json(answer)
    elif request:
        from briefgate.cli.templates import show

        show("explain_request.jinja", **answer["trace"])
        say(answer["trace"]["preface"])
    else:
        remarks = (remark for each in answer for remark in each["remarks"] + each["notes_lost"])
        warn(*dict.fromkeys(remarks), lead="")
        for each in answer:
            _show(each)


def _show(answer: dict[str, Any]) -> None:
    """A template would add a tenth to this command's time."""
    say(answer["path"] or ".", bold=True)
    for brief in answer["briefs"]:
        say(f"  {brief['path']} ({count(brief['bytes'], 'byte')}): {brief['why']}")
        if brief["not_sent_to"]:
            names = ", ".join(brief["not_sent_to"])
            say(f"    Not sent to agents that load a root rule file of their own: {names}")
    if not answer["briefs"]:
        say("  No brief applies. Add a _CONTEXT.md to its folder, or to one above.")
    dormant = [skip for skip in answer["skipped"] if skip["kind"] == "dormant"]
    for skip in answer["skipped"]:
        if skip not in dormant or len(dormant) == 1:
            say(f"  Skipped: {skip['what']} {skip['why']}", fg="yellow")
    if len(dormant) > 1:
        rules = f"{len(dormant)} dormant rules, such as {dormant[0]['what']}"
        say(f"  Skipped: {rules}, which no tool loads unasked; --json lists them", dim=True)
    for note in answer["notes"]:
        say(f"  Note {note['id']} ({note['why']}): {one_line(note['text'])}")
    for note in answer["notes_not_told"]:
        say(f"  Not told, as {note['why']}: {note['id']} {one_line(note['text'])}", dim=True)
    if answer["more_not_told"]:
        say(f"  Not told: {count(answer['more_not_told'], 'more note')}", dim=True)


def _explain_path(api: Api, path: str) -> Any:
    if not api.local:
        where = api.whereabouts()
        briefs = api.json("GET", f"{api.project_path}/briefs", params=where | {"path": path})
        query = where | {"path": briefs["path"]}
        return briefs | api.json("GET", f"{api.workflow_path}/notes/explain", params=query)
    search, workspace = api.local.briefs, api.workspace
    workspace.tree.is_frozen = True
    briefs = explain_briefs(search, api.local.agents, workspace, path)
    folder = search.folder_of(workspace.tree, briefs["path"], workspace.project.settings.briefs)
    actor, work = Actor(login_name(), branch=workspace.branch), Work(briefs["path"], folder)
    return briefs | listing.explain(api.notebook, actor, work, Codebase(workspace))


def _read_request(file: BinaryIO, target: Target) -> dict[str, Any]:
    try:
        data = json.loads(file.read())
    except (ValueError, RecursionError) as error:
        raise InvalidInput(f"The --request file is not valid JSON: {error}") from None
    if not isinstance(data, dict) or "body" not in data:
        data = {"body": data}
    body, headers = data["body"], data.get("headers") or {}
    if not (isinstance(body, dict) and body.keys() & _HISTORY_FIELDS and isinstance(headers, dict)):
        raise InvalidInput(
            "The --request file is not a request. Expected an object with `messages` or "
            "`input`, or one with `path`, `headers` and such a `body`."
        )
    headers = {k.lower(): v for k, v in headers.items() if k.lower() not in _CREDENTIALS}
    # The options win over the request's own headers.
    if target.workflow != DEFAULT:
        headers["x-briefgate-workflow"] = target.workflow
    if target.api.gateway.project:
        headers["x-briefgate-project"] = target.api.gateway.project
    return {"path": data.get("path") or route_of(body), "headers": headers, "body": body}
