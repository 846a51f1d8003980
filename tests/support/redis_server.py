"""A real Redis on a free loopback port. It keeps its data across a restart."""

import subprocess
import tempfile

import redis

from tests.support.servers import free_port, is_listening, require, wait_for


class RedisServer:
    def __init__(self, *options, config=None):
        self.port, self._folder = free_port(), tempfile.TemporaryDirectory()
        self.url = f"redis://127.0.0.1:{self.port}/predictions"
        self._command = [require("redis-server"), *([config] if config else []), "--bind", "127.0.0.1"]
        self._command += ["--port", str(self.port), "--dir", self._folder.name, "--save", "3600 1000000000"]
        self._command += map(str, options)
        self.client = redis.Redis("127.0.0.1", self.port)

    @classmethod
    def cluster_node(cls):
        bus_port = free_port()
        node = cls("--cluster-enabled", "yes", "--cluster-port", bus_port)
        node.bus_port = bus_port
        return node

    def __enter__(self):
        self.start()
        return self

    def __exit__(self, *_):
        self._process.kill()
        self._process.wait()
        self._folder.cleanup()

    def start(self):
        self._process = subprocess.Popen(self._command, stdout=subprocess.DEVNULL)
        wait_for(lambda: is_listening(self.port))

    def stop(self):
        self._process.terminate()
        self._process.wait()

    def add(self, payloads, stream="predictions"):
        with self.client.pipeline(transaction=False) as pipeline:
            for payload in payloads:
                pipeline.xadd(stream, {"data": payload})
            pipeline.execute()
