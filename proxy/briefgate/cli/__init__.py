"""The `briefgate` command. A command's module is imported only when that command runs."""

from importlib import import_module
from typing import Any

import click

from briefgate.core.errors import BriefgateError

# Each name is a module here that defines `command`.
_COMMANDS = {
    "serve": "Run the proxy.",
    "run": "Run an agent through briefgate.",
    "init": "Set up this repository and suggest where briefs would help.",
    "explain": "Show what the model would be told, and why.",
    "check": "Find problems in the configuration and the briefs.",
    "notes": "Read and curate what agents have learned.",
    "workflow": "Read and change the plan and the rest of the director context.",
    "keys": "Manage a gateway's keys.",
    "mcp": "Offer briefs, director context and notes over MCP.",
}


class _Commands(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(_COMMANDS)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name not in _COMMANDS:
            return None
        command: click.Command = import_module(f"briefgate.cli.{cmd_name}").command
        return command

    def format_commands(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        with formatter.section("Commands"):
            formatter.write_dl(list(_COMMANDS.items()))

    def invoke(self, ctx: click.Context) -> Any:
        try:
            return super().invoke(ctx)
        except BriefgateError as error:
            raise click.ClickException(str(error)) from None


@click.group(cls=_Commands, context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(package_name="briefgate")
def main() -> None:
    """Brief coding agents on the code they touch, and keep what they learn."""
