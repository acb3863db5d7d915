import subprocess

import pytest

from tests.support.programs import need

HOST = "provider.test"
"""Only the tests' own proxies know where it is."""


@pytest.fixture(scope="module")
def certificate(tmp_path_factory):
    file = tmp_path_factory.mktemp("authority") / "company.pem"
    command = "req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -subj /CN=Company"
    names = f"subjectAltName=IP:127.0.0.1,DNS:{HOST}"
    files = ["-out", file, "-keyout", file.with_suffix(".key")]
    subprocess.run([need("openssl"), *command.split(), "-addext", names, *files], check=True)
    return file
