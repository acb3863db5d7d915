"""Fuzz one parser with atheris: python -m tests.fuzz TARGET [SECONDS]"""

import sys
import tempfile
from functools import partial
from pathlib import Path

import atheris

with atheris.instrument_imports(include=["briefgate"]):
    from tests.fuzz.inputs import INPUTS
    from tests.fuzz.targets import run

name, seconds = sys.argv[1], (sys.argv[2:] or ["180"])[0]
corpus = Path(tempfile.mkdtemp(prefix="briefgate-fuzz-"))
for number, data in enumerate(INPUTS[name]):
    (corpus / str(number)).write_bytes(data)
options = [f"-max_total_time={seconds}", "-timeout=20", f"-artifact_prefix={corpus}/"]
atheris.Setup([sys.argv[0], str(corpus), *options], partial(run, name))
atheris.Fuzz()
