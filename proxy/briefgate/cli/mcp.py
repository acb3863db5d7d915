"""`briefgate mcp`: the context, for agents whose base URL cannot be changed."""

import click

from briefgate.cli.api import Target, open_api, target_options
from briefgate.cli.options import component_option


@click.command("mcp")
@component_option
@target_options
def command(target: Target, component: str) -> None:
    """Offer briefs, director context and notes over MCP, on standard input and output."""
    from briefgate.cli.mcp_tools import server_for

    with open_api(target, watch=True) as api:
        server_for(api, target, component).run("stdio")
