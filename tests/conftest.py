import json
import os
from typing import NamedTuple

import pytest
import trustme
from cryptography.hazmat.primitives.serialization import (
    Encoding,
    NoEncryption,
    PrivateFormat,
    load_pem_private_key,
)
from hypothesis import HealthCheck, settings

from driftwatch.cli import main
from tests.support.model import reference_rows, write

# Whatever a test does with an s3:// URL, it reaches neither Amazon nor a cloud's metadata address.
os.environ |= {"AWS_EC2_METADATA_DISABLED": "true", "AWS_ENDPOINT_URL_S3": "http://127.0.0.1:0"}
settings.register_profile(
    "seeded", derandomize=True, deadline=None, database=None, suppress_health_check=list(HealthCheck)
)
settings.load_profile("seeded")


class Outcome(NamedTuple):
    code: int
    out: str
    err: str

    @property
    def reports(self):
        assert self.code == 0, self.err
        return [json.loads(line) for line in self.out.splitlines()]

    @property
    def refusal(self):
        """The one message of a command that failed as it should."""
        assert self.code == 2, self
        assert len(self.err.splitlines()) == 1, self.err
        return self.err


@pytest.fixture
def driftwatch(capsys):
    """Runs a command in this process."""

    def run(*arguments):
        capsys.readouterr()
        try:
            code = main(list(map(str, arguments)))
        except SystemExit as stop:
            code = stop.code
        return Outcome(code, *capsys.readouterr())

    return run


@pytest.fixture(scope="session")
def reference(tmp_path_factory):
    return write(tmp_path_factory.mktemp("model") / "reference.jsonl", reference_rows())


@pytest.fixture
def replay(driftwatch, reference):
    def run(stream, *options, reference=reference):
        streams = stream if isinstance(stream, list) else [stream]
        return driftwatch("replay", *streams, "--reference", reference, "--format", "jsonl", *options)

    return run


@pytest.fixture(scope="session")
def certificates(tmp_path_factory):
    """PEM files for 127.0.0.1: the authority, and the server's chain with its key."""
    folder, authority = tmp_path_factory.mktemp("tls"), trustme.CA()
    authority.cert_pem.write_to_path(folder / "ca.pem")
    server = authority.issue_cert("127.0.0.1")
    key = load_pem_private_key(server.private_key_pem.bytes(), None)
    pkcs8 = key.private_bytes(Encoding.PEM, PrivateFormat.PKCS8, NoEncryption())  # the form that Java reads
    (folder / "server.pem").write_bytes(pkcs8 + server.cert_chain_pems[0].bytes())
    return folder / "ca.pem", folder / "server.pem"
