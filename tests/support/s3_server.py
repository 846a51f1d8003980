"""SeaweedFS, a real S3 server, on free loopback ports. It checks signatures, and keeps its data."""

import json
import subprocess
import tempfile
from pathlib import Path

import pytest
from pyarrow.fs import S3FileSystem

from tests.support.servers import free_port, is_listening, require, wait_for

KEY, SECRET, REGION = "driftwatch", "not-a-secret", "us-east-1"


class S3Server:
    def __init__(self):
        self._folder = tempfile.TemporaryDirectory()
        folder, self.port = Path(self._folder.name), free_port()
        user = {"name": KEY, "credentials": [{"accessKey": KEY, "secretKey": SECRET}], "actions": ["Admin"]}
        (folder / "s3.json").write_text(json.dumps({"identities": [user]}))
        flags = {"dir": folder, "ip": "127.0.0.1", "ip.bind": "127.0.0.1", "master.telemetry": "false"}
        for part in ("master", "volume", "filer", "s3"):
            flags |= {f"{part}.port": free_port(), f"{part}.port.grpc": free_port()}
        flags |= {"s3": "true", "s3.port": self.port, "s3.port.iceberg": 0, "s3.config": folder / "s3.json"}
        flags |= {"s3.localSocket": folder / "s3.sock", "filer.localSocket": folder / "filer.sock"}
        flags |= {"volume.max": 100, "volume.minFreeSpace": "1MiB", "master.raftHashicorp": "true"}
        self._command = [require("weed"), "server", *(f"-{name}={value}" for name, value in flags.items())]
        # With keys, a region and an endpoint given, a client has nothing to ask of any other address.
        self.environment = {
            "AWS_ENDPOINT_URL_S3": f"http://127.0.0.1:{self.port}",
            "AWS_ACCESS_KEY_ID": KEY,
            "AWS_SECRET_ACCESS_KEY": SECRET,
            "AWS_REGION": REGION,
            "AWS_EC2_METADATA_DISABLED": "true",
        }

    def __enter__(self):
        self._environment = pytest.MonkeyPatch()
        for name, value in self.environment.items():
            self._environment.setenv(name, value)
        return self.start()

    def start(self):
        self._process = subprocess.Popen(
            self._command, cwd=self._folder.name, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL
        )
        try:
            wait_for(lambda: is_listening(self.port), 120)
            self.client = S3FileSystem(
                endpoint_override=self.environment["AWS_ENDPOINT_URL_S3"],
                access_key=KEY,
                secret_key=SECRET,
                region=REGION,
                allow_bucket_creation=True,
            )
            wait_for(lambda: self.client.create_dir("lake") or self.put("ready", b"yes"), 120)
        except BaseException:
            self.__exit__()
            raise
        return self

    def stop(self):
        self._process.kill()
        self._process.wait()

    def __exit__(self, *_):
        self.stop()
        self._folder.cleanup()
        self._environment.undo()

    def put(self, key, data):
        """Returns its URL."""
        with self.client.open_output_stream(f"lake/{key}", compression=None) as stored:
            stored.write(data)
        return f"s3://lake/{key}"
