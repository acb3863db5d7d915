"""The `briefgate` command. A command's module is imported only when that command runs."""

import atexit
import gc
from importlib import import_module
from typing import Any

import click

from briefgate.core.errors import BriefgateError

# Imports make many objects and no garbage, and nothing need be collected at the exit.
gc.set_threshold(100_000)
atexit.register(gc.freeze)

# Most are a module here that defines `command`, or a package whose `main` module does.
_COMMANDS = {
    "serve": "Run the proxy.",
    "run": "Run an agent through briefgate.",
    "hooks": "Use the agents' own hooks, with no proxy.",
    "init": "Set up this repository and suggest where briefs would help.",
    "explain": "Show what the model would be told, and why.",
    "check": "Find problems in the configuration and the briefs.",
    "doctor": "Find out whether your provider and model work with briefgate.",
    "replay": "Try today's briefs and checks on agents' logs, or on past commits.",
    "learn": "Print what people keep telling their agents, to draft rules from.",
    "notes": "Read and curate what agents have learned.",
    "workflow": "Read and change the plan and the rest of the director context.",
    "keys": "Manage a gateway's keys.",
    "budgets": "Manage a gateway's monthly budgets.",
    "forget": "Remove what is stored about a user or a project.",
    "mcp": "Offer briefs, director context and notes over MCP.",
}


class _Commands(click.Group):
    """The group holds a stand-in for each command, which is enough to list and suggest it."""

    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(self.commands)

    def resolve_command(
        self, ctx: click.Context, args: list[str]
    ) -> tuple[str | None, click.Command | None, list[str]]:
        name, known, rest = super().resolve_command(ctx, args)
        if known is None:
            return name, None, rest
        if name in ("keys", "budgets", "forget"):
            return name, getattr(import_module("briefgate.cli.admin"), name), rest
        module = import_module(f"briefgate.cli.{name}")
        if hasattr(module, "__path__"):
            module = import_module(f"briefgate.cli.{name}.main")
        return name, module.command, rest

    def invoke(self, ctx: click.Context) -> Any:
        try:
            return super().invoke(ctx)
        except BriefgateError as error:
            raise click.ClickException(str(error)) from None


@click.group(
    cls=_Commands,
    commands=[click.Command(name, short_help=text) for name, text in _COMMANDS.items()],
    context_settings={"help_option_names": ["-h", "--help"]},
    epilog="\b\nFor shell completion (or with zsh_source, or fish_source):\n"
    '  eval "$(_BRIEFGATE_COMPLETE=bash_source briefgate)"',
)
@click.version_option(package_name="briefgate")
def main() -> None:
    """Brief coding agents on the code they touch, and keep what they learn."""
