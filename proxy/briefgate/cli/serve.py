"""`briefgate serve`."""

import json
from dataclasses import replace
from typing import TYPE_CHECKING

import click

from briefgate.cli.options import settings_options
from briefgate.config.loader import Flags

if TYPE_CHECKING:
    from briefgate.projects import Project
    from briefgate.server.services import Services

_MOST_PROJECTS = 10


@click.command("serve")
@settings_options
@click.option(
    "--upstream", metavar="URL", help="Send every dialect to this provider, such as http://host/v1."
)
@click.option("--host", help="Address to listen on. Default: 127.0.0.1.")
@click.option("--port", type=click.IntRange(0, 65535), help="Default: 7337. 0 takes a free one.")
@click.option("--workers", type=click.IntRange(1), default=1, help="Number of processes.")
def command(
    flags: Flags, upstream: str | None, host: str | None, port: int | None, workers: int
) -> None:
    """Run the proxy."""
    from briefgate.server.process import serve

    serve(replace(flags, upstream=upstream, host=host, port=port), workers, _announce)


def _announce(services: "Services", url: str) -> None:
    hub = services.hub

    def say(line: str) -> None:
        as_json = hub.settings.log == "json"
        click.echo(
            json.dumps({"level": "info", "message": line.strip()}) if as_json else line, err=True
        )

    say(f"briefgate is listening on {url}")
    projects = hub.projects.all()
    lines = [("project", _describe(services, project)) for project in projects[:_MOST_PROJECTS]]
    if len(projects) > _MOST_PROJECTS:
        lines.append(("", f"and {len(projects) - _MOST_PROJECTS} more"))
    lines += [("discover", f"any git checkout below {folder}") for folder in hub.settings.discover]
    lines += [
        ("agents", f"export OPENAI_BASE_URL={url}/v1 ANTHROPIC_BASE_URL={url}"),
        ("", "or start one with: briefgate run -- claude"),
        ("dashboard", f"{url}/briefgate/"),
    ]
    for label, text in lines:
        say(f"  {label:<10} {text}")


def _describe(services: "Services", project: "Project") -> str:
    if project.root is None:
        return f"{project.name} (git)"
    count = len(services.hub.briefs.all(project.tree(), project.settings.briefs).briefs)
    return f"{project.name} ({project.root}), {count} brief{'' if count == 1 else 's'}"
