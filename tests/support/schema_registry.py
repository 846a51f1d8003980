"""A stand-in for Schema Registry, which no package index carries. Confluent's own client writes to it."""

import json
import re
import ssl
from base64 import b64encode
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from threading import Thread
from urllib.parse import unquote

from confluent_kafka.schema_registry import Schema, SchemaRegistryClient
from confluent_kafka.schema_registry.avro import AvroSerializer
from confluent_kafka.serialization import MessageField, SerializationContext

LOGIN = "reader:p@ss/word"


class _Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        subject = unquote(self.path.split("/")[2].partition("?")[0])
        schema = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        self.server.schemas.append(schema | {"subject": subject, "version": 1})
        self._answer(200, self.server.schemas[-1] | {"id": len(self.server.schemas)})

    def do_GET(self):
        schemas = self.server.schemas
        if self.server.is_down:
            self._answer(503, {"error_code": 50003})
        elif self.headers["Authorization"] != f"Basic {b64encode(LOGIN.encode()).decode()}":
            self._answer(401, {"error_code": 401})
        elif found := re.match(r"/subjects/(.+)/versions/1", self.path):
            self._answer(200, next(each for each in schemas if each["subject"] == unquote(found[1])))
        elif not (found := re.match(r"/schemas/ids/(\d+)", self.path)):
            self._answer(404, {"error_code": 404})
        elif 0 < int(found[1]) <= len(schemas):
            self._answer(200, schemas[int(found[1]) - 1])
        else:
            self._answer(404, {"error_code": 40403})

    def _answer(self, status, body):
        self.send_response(status)
        self.send_header("Content-Length", str(len(data := json.dumps(body).encode())))
        self.end_headers()
        self.wfile.write(data)

    def log_message(self, *_):
        pass


class SchemaRegistry(ThreadingHTTPServer):
    def __init__(self, certificates=None):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.schemas, self.is_down = [], False
        self.address = f"{'https' if certificates else 'http'}://127.0.0.1:{self.server_port}"
        self.url = self.address.replace("//", "//reader:p%40ss%2Fword@")
        settings = {"url": self.address, "basic.auth.user.info": LOGIN}
        if certificates:
            context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
            context.load_cert_chain(certificates[1])
            self.socket = context.wrap_socket(self.socket, server_side=True)
            settings["ssl.ca.location"] = str(certificates[0])
        self.client = SchemaRegistryClient(settings)

    def __enter__(self):
        Thread(target=self.serve_forever, args=[0.05]).start()
        return self

    def __exit__(self, *_):
        self.client.close()
        self.shutdown()
        self.server_close()

    def frame(self, subject, text, kind):
        return b"\0" + self.client.register_schema(subject, Schema(text, kind)).to_bytes(4)

    def avro(self, topic, schema, records, references=()):
        serialize = AvroSerializer(self.client, Schema(json.dumps(schema), "AVRO", list(references)))
        context = SerializationContext(topic, MessageField.VALUE)
        return [serialize(record, context) for record in records]
