import json

from click.testing import CliRunner

from briefgate.cli import main


def briefgate(*arguments, **options):
    return CliRunner().invoke(main, list(map(str, arguments)), catch_exceptions=False, **options)


def as_json(*arguments, **options):
    return json.loads(briefgate(*arguments, "--json", **options).stdout)
