"""Print text safely, though it came from a repository or a model."""

import io
import json
import re
import sys
from typing import Any

import click

_UNPRINTABLE = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff]")

# Before Python 3.15, a pipe on Windows gets a code page that lacks most characters.
for _stream in (sys.stdout, sys.stderr):
    if isinstance(_stream, io.TextIOWrapper) and not _stream.isatty():
        _stream.reconfigure(encoding="utf-8", errors=_stream.errors)

json_option = click.option("--json", "as_json", is_flag=True, help="Print JSON.")


def printable(text: str) -> str:
    """Spell out control characters, so that the text cannot drive the terminal."""
    return _UNPRINTABLE.sub(lambda found: ascii(found[0])[1:-1], text)


def say(text: str = "", **style: Any) -> None:
    click.secho(printable(text), **style)


def warn(*texts: str, lead: str = "Warning: ") -> None:
    for text in texts:
        say(lead + text, fg="yellow", err=True)


def tell(line: str) -> None:
    """Print a line of briefgate's own on a terminal that another program shares."""
    say(f"briefgate: {line}", err=True)


def say_json(value: Any) -> None:
    click.echo(json.dumps(value, indent=2))


def count(number: int, noun: str) -> str:
    if number == 1:
        return f"1 {noun}"
    return f"{number:,} {noun}s"
