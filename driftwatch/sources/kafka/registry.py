"""Schema Registry: the schema that each message's frame names, fetched once.

Source: Confluent's REST API, GET /schemas/ids/ID and GET /subjects/SUBJECT/versions/VERSION. Confluent's own
client would add 21 MB of OAuth and cryptography to the install for these two requests.
"""

import ssl
from base64 import b64encode
from collections.abc import Iterable, Iterator
from contextlib import suppress
from http.client import HTTPException
from pathlib import Path
from urllib.error import HTTPError
from urllib.parse import quote, unquote
from urllib.request import Request, urlopen

import msgspec

from driftwatch import limits
from driftwatch.config.sources import KafkaConfig, without_secrets
from driftwatch.errors import InputError
from driftwatch.formats.chunks import Fault, Schema
from driftwatch.formats.encodings import avro
from driftwatch.formats.encodings.message_values import PROTOBUF, frames_in

_SECONDS = 10
_NO_SUCH_SCHEMA = 40403  # any other error is the registry's or the URL's, and no fault of a message
_LOGIN = "; give the login as https://USER:PASSWORD@HOST"


class _Reference(msgspec.Struct, frozen=True):
    subject: str
    version: int


class _Registered(msgspec.Struct, rename="camel"):
    schema: str
    schema_type: str = "AVRO"
    references: list[_Reference] | None = None


class _Error(msgspec.Struct):
    error_code: int


class Registry:
    def __init__(self, config: KafkaConfig) -> None:
        assert config.schema_registry
        url = config.schema_registry.get_secret_value()
        self.url = without_secrets(url).rstrip("/")
        self._login = unquote(url.partition("://")[2].rpartition("@")[0])
        self._tls = _tls_context(config) if url.startswith("https") else None
        self._known: dict[bytes, Schema] = {}

    def schemas_of(self, payloads: Iterable[bytes | None]) -> dict[bytes, Schema]:
        """By frame. Raises OSError while the registry cannot answer."""
        schemas = {}
        for frame in frames_in(payloads):
            number = int.from_bytes(frame)
            try:
                if frame not in self._known:
                    self._known[frame] = self._schema(number)
                schemas[frame] = self._known[frame]
            except KeyError:
                schemas[frame] = Fault("invalid_row", f"{self.url} has no schema number {number}")
        return schemas

    def _schema(self, number: int) -> Schema:
        registered = self._get(f"/schemas/ids/{number}")
        if registered.schema_type != "AVRO":
            return None if registered.schema_type == "JSON" else PROTOBUF
        texts = list(self._with_references(registered, set()))
        try:
            return avro.parsed_schema(*texts)
        except Exception as error:  # fastavro raises whatever its parsing runs into
            return Fault("invalid_row", f"its Avro schema, number {number}, cannot be read: {error!r:.200}")

    def _with_references(self, registered: _Registered, seen: set[_Reference]) -> Iterator[str]:
        """Each schema after those that it uses."""
        for each in registered.references or ():
            if each not in seen:
                seen.add(each)
                path = f"/subjects/{quote(each.subject, safe='')}/versions/{each.version}?deleted=true"
                yield from self._with_references(self._get(path), seen)
        yield registered.schema

    def _get(self, path: str) -> _Registered:
        request = Request(self.url + path)
        if self._login:
            request.add_unredirected_header(
                "Authorization", f"Basic {b64encode(self._login.encode()).decode()}"
            )
        try:
            with urlopen(request, timeout=_SECONDS, context=self._tls) as response:
                return msgspec.json.decode(response.read(limits.BODY_BYTES), type=_Registered)
        except HTTPError as error:
            with error, suppress(msgspec.DecodeError):
                if msgspec.json.decode(error.read(4096), type=_Error).error_code == _NO_SUCH_SCHEMA:
                    raise KeyError(path) from None
            cause = f"{error.code} {error.reason}" + _LOGIN * (error.code in (401, 403))
        except msgspec.DecodeError:
            cause = "its answer is no schema"
        except (OSError, HTTPException) as error:
            cause = str(getattr(error, "reason", error))
        raise OSError(f"Schema Registry, {self.url}{path}: {cause}")


def _tls_context(config: KafkaConfig) -> ssl.SSLContext:
    """With the authority and the client's certificate that serve for the brokers."""
    given = {key: value.get_secret_value() for key, value in config.kafka.items()}
    context = ssl.create_default_context()
    try:
        if (authority := given.get("ssl.ca.location", "probe")) != "probe":
            context.load_verify_locations(*((None, authority) if Path(authority).is_dir() else (authority,)))
        if certificate := given.get("ssl.certificate.location"):
            context.load_cert_chain(
                certificate, given.get("ssl.key.location"), given.get("ssl.key.password", "")
            )
    except OSError as error:
        raise InputError(f"the Kafka settings' certificates cannot be read: {error}") from None
    return context
