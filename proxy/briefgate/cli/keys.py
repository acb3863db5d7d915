"""`briefgate keys`: on the gateway's own machine, or from anywhere with an admin key."""

import time
from typing import Any
from urllib.parse import quote

import click

from briefgate.cli.api import Target, connection_options, open_api
from briefgate.cli.terminal import json_option, say_json

_LIMIT = click.IntRange(min=1)


@click.group("keys")
def command() -> None:
    """Manage a gateway's keys.

    With --config, the commands use that gateway's database: this is how the first key is made.
    With --gateway and an admin key, they work from any machine.
    """


@command.command()
@click.argument("user")
@click.option("--project", "-p", "projects", multiple=True, help="A project it opens. Repeatable.")
@click.option("--all-projects", is_flag=True, help="Open every project, present and future.")
@click.option("--admin", is_flag=True, help="May also curate context, see others and make keys.")
@click.option("--requests-per-minute", type=_LIMIT, help="Default: the gateway's `limits`.")
@click.option("--tokens-per-minute", type=_LIMIT, help="Default: the gateway's `limits`.")
@connection_options
def create(target: Target, projects: tuple[str, ...], all_projects: bool, **wanted: Any) -> None:
    """Make a key for USER and print it. It cannot be shown again."""
    if bool(projects) == all_projects:
        raise click.UsageError("Say what the key opens: either --project NAME or --all-projects.")
    with open_api(target) as api:
        key = api.json("POST", "/keys", wanted | {"projects": list(projects) or None})
    click.echo(key["key"])
    click.echo(f"Made key {key['id']} for {key['user']}. It cannot be shown again.", err=True)
    for warning in key["warnings"]:
        click.echo(f"Warning: {warning}", err=True)


@command.command("list")
@json_option
@connection_options
def list_(target: Target, as_json: bool) -> None:
    """Show who has keys, and the ids that revoke them."""
    with open_api(target) as api:
        keys = api.json("GET", "/keys")
    if as_json:
        say_json(keys)
    elif not keys:
        click.echo("No keys yet. Make one: briefgate keys create USER --project NAME", err=True)
    else:
        rows = [("ID", "USER", "ROLE", "PROJECTS", "PER MINUTE", "CREATED", "REVOKED")]
        rows += map(_row, keys)
        widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
        for row in rows:
            click.echo("  ".join(map(str.ljust, row, widths)).rstrip())


@command.command()
@click.argument("which", metavar="ID|KEY|USER")
@connection_options
def revoke(target: Target, which: str) -> None:
    """Revoke one key, or all the keys of a user."""
    # A key begins with its id, so the key itself need not travel or reach a log.
    key_id = which[4:12] if which.startswith("bgk_") else which
    with open_api(target) as api:
        keys = api.json("GET", "/keys")
        chosen = [key for key in keys if key["id"] == key_id]
        chosen = chosen or [key for key in keys if key["user"] == which]
        if not chosen:
            raise click.ClickException(
                f"No key has the id or user {key_id!r}. `briefgate keys list` shows them."
            )
        for key in chosen:
            if not key["revoked"]:
                api.json("DELETE", f"/keys/{quote(key['id'])}")
            done = "Already revoked:" if key["revoked"] else "Revoked"
            click.echo(f"{done} key {key['id']} of {key['user']}.")


def _row(key: dict[str, Any]) -> tuple[str, str, str, str, str, str, str]:
    limits = {unit: key[f"{unit}_per_minute"] for unit in ("requests", "tokens")}
    return (
        key["id"],
        key["user"],
        "admin" if key["admin"] else "member",
        ",".join(key["projects"] or ["(all)"]),
        ", ".join(f"{limit} {unit}" for unit, limit in limits.items() if limit) or "default",
        _day(key["created"]),
        _day(key["revoked"]),
    )


def _day(moment: float | None) -> str:
    return time.strftime("%Y-%m-%d", time.localtime(moment)) if moment else ""
