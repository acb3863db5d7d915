"""`briefgate keys`, `budgets` and `forget`: on the gateway's machine, or with an admin key."""

import functools
import re
import time
from collections.abc import Sequence
from typing import Any
from urllib.parse import quote

import click

from briefgate.cli.api import Command, Target, connection_options
from briefgate.cli.terminal import json_option, say_json, warn
from briefgate.core.text import in_dollars, seconds_in

_LIMIT = click.IntRange(min=1)


def dollars(given: str) -> float:
    amount = given.removeprefix("$")
    if not re.fullmatch(r"(\d{1,9}(\.\d*)?|\.\d+)(e-\d+)?", amount, re.ASCII):
        raise click.BadParameter(f"{given!r} is not an amount of dollars, such as 200 or 12.50.")
    return float(amount)


def user_or_project(command: Command) -> Command:
    """Add --user and --project, and pass on the `kind` and `name` of the one that is given."""

    @click.option("--user", "-u", metavar="NAME")
    @click.option("--project", "-p", metavar="NAME")
    @functools.wraps(command)
    def run(*args: Any, user: str | None, project: str | None, **kwargs: Any) -> Any:
        if bool(user) == bool(project):
            raise click.UsageError("Give either --user NAME or --project NAME.")
        if user:
            return command(*args, kind="user", name=user, **kwargs)
        return command(*args, kind="project", name=project, **kwargs)

    return run


@click.group()
def keys() -> None:
    """Manage a gateway's keys.

    With --config, the commands use that gateway's database: this is how the first key is made.
    With --gateway and an admin key, they work from any machine.
    """


@keys.command()
@click.argument("user")
@click.option("--project", "-p", "projects", multiple=True, help="A project it opens. Repeatable.")
@click.option("--all-projects", is_flag=True, help="Open every project, present and future.")
@click.option("--admin", is_flag=True, help="May also curate context, see others and make keys.")
@click.option("--curator", is_flag=True, help="May also accept, promote and delete notes.")
@click.option(
    "--model", "models", metavar="GLOB", multiple=True, help="Allow only these models. Repeatable."
)
@click.option("--expires", metavar="TIME", help="End the key after, say, 90d, 12h, 30m or 45s.")
@click.option("--budget", type=dollars, help="For USER each month, over all of their keys.")
@click.option("--requests-per-minute", type=_LIMIT, help="Default: the gateway's `limits`.")
@click.option("--tokens-per-minute", type=_LIMIT, help="Default: the gateway's `limits`.")
@connection_options
def create(target: Target, projects: tuple[str, ...], all_projects: bool, **wanted: Any) -> None:
    """Make a key for USER and print it. It cannot be shown again."""
    if bool(projects) == all_projects:
        raise click.UsageError("Say what the key opens: either --project NAME or --all-projects.")
    if wanted["expires"] is not None:
        seconds_in(wanted["expires"], "--expires")
    # The API takes null for "all of them".
    wanted |= {"projects": projects or None, "models": wanted["models"] or None}
    key = target.api.json("POST", "/keys", wanted)
    click.echo(key["key"])
    click.echo(f"Made key {key['id']} for {key['user']}. It cannot be shown again.", err=True)
    if key["expires"]:
        click.echo(f"It expires on {_day(key['expires'], '%Y-%m-%d at %H:%M')}.", err=True)
    if wanted["budget"] is not None:
        click.echo(f"{key['user']} may spend {in_dollars(wanted['budget'])} a month.", err=True)
    warn(*key["warnings"])


@keys.command("list")
@json_option
@connection_options
def list_keys(target: Target, as_json: bool) -> None:
    """Show who has keys, and the ids that revoke them."""
    known = target.api.json("GET", "/keys")
    if as_json:
        say_json(known)
    elif not known:
        click.echo("No keys yet. Make one: briefgate keys create USER --project NAME", err=True)
    else:
        names = ("ID", "USER", "ROLE", "PROJECTS", "MODELS", "PER MINUTE", "CREATED", "EXPIRES")
        _say_table([(*names, "REVOKED"), *map(_row, known)])


@keys.command()
@click.argument("which", metavar="ID|KEY|USER")
@connection_options
def revoke(target: Target, which: str) -> None:
    """Revoke one key, or all the keys of a user."""
    if which.startswith("bgk_"):
        # A key begins with its id, so the key itself need not travel or reach a log.
        which = which[4:12]
    known = target.api.json("GET", "/keys")
    chosen = [key for key in known if key["id"] == which]
    if not chosen:
        chosen = [key for key in known if key["user"] == which]
    if not chosen:
        raise click.ClickException(
            f"No key has the id or user {which!r}. `briefgate keys list` shows them."
        )
    for key in chosen:
        if key["revoked"]:
            click.echo(f"Already revoked: key {key['id']} of {key['user']}.")
        else:
            target.api.json("DELETE", f"/keys/{quote(key['id'])}")
            click.echo(f"Revoked key {key['id']} of {key['user']}.")


def _say_table(rows: Sequence[tuple[str, ...]]) -> None:
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    for row in rows:
        click.echo("  ".join(map(str.ljust, row, widths)).rstrip())


def _row(key: dict[str, Any]) -> tuple[str, ...]:
    limits = {unit: key[f"{unit}_per_minute"] for unit in ("requests", "tokens")}
    role = next((name for name in ("admin", "curator") if key[name]), "member")
    if key["origin"] == "session":
        role += " (signed in)"
    return (
        key["id"],
        key["user"],
        role,
        ",".join(key["projects"] or ["(all)"]),
        ",".join(key["models"] or ["(all)"]),
        ", ".join(f"{limit} {unit}" for unit, limit in limits.items() if limit) or "default",
        _day(key["created"]),
        _day(key["expires"]),
        _day(key["revoked"]),
    )


def _day(moment: float | None, form: str = "%Y-%m-%d") -> str:
    if moment is None:
        return ""
    return time.strftime(form, time.localtime(moment))


@click.group()
def budgets() -> None:
    """Manage a gateway's budgets, in US dollars for each calendar month (UTC)."""


@budgets.command("list")
@json_option
@connection_options
def list_budgets(target: Target, as_json: bool) -> None:
    """Show the budgets, and what has been spent this month."""
    known = target.api.json("GET", "/budgets")
    if as_json:
        say_json(known)
    elif not known:
        click.echo("No budgets. Set one: briefgate budgets set --user NAME DOLLARS", err=True)
    else:
        rows = [("KIND", "NAME", "BUDGET", "SPENT")]
        for each in known:
            spent = in_dollars(each["spent"])
            if each.get("estimated"):
                spent += f" ({in_dollars(each['estimated'])} estimated)"
            rows.append((each["kind"], each["name"], in_dollars(each["budget"]), spent))
        _say_table(rows)


@budgets.command("set")
@click.argument("amount", metavar="DOLLARS", type=dollars)
@user_or_project
@connection_options
def set_(target: Target, kind: str, name: str, amount: float) -> None:
    """Set or change a budget. What was spent this month already counts."""
    target.api.json("PUT", "/budgets", {"kind": kind, "name": name, "budget": amount})
    click.echo(f"The {kind} {name} may spend {in_dollars(amount)} a month.")


@budgets.command()
@user_or_project
@connection_options
def remove(target: Target, kind: str, name: str) -> None:
    """Take a budget away, so that there is no limit."""
    target.api.json("PUT", "/budgets", {"kind": kind, "name": name, "budget": None})
    click.echo(f"The {kind} {name} has no budget.")


@click.command()
@user_or_project
@click.option("--yes", "-y", is_flag=True, help="Do not ask.")
@connection_options
def forget(target: Target, kind: str, name: str, yes: bool) -> None:
    """Remove the ledger records, traces, usage, budget and keys of a user or a project.

    A user's personal notes, todo lists and tabs go too. The team's notes, plans and the audit log
    stay. On a gateway, it needs an admin key for all projects.
    """
    if not yes:
        click.confirm(f"Forget the {kind} {name}? This cannot be undone.", abort=True, err=True)
    done = target.api.json("POST", "/forget", {"kind": kind, "name": name})
    counts = ", ".join(f"{what}: {count}" for what, count in done["removed"].items())
    click.echo(f"Forgot the {kind} {name}. Removed {counts}.")
    warn(*done["warnings"])
