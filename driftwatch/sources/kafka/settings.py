"""librdkafka's settings: the user's, checked, with driftwatch's own."""

from typing import Any

from confluent_kafka import Consumer, KafkaException

from driftwatch.config.sources import KafkaConfig
from driftwatch.errors import InputError

NO_MSK_IAM = "MSK's IAM login is not supported; use its SASL/SCRAM or mutual TLS listener"
_DEFAULTS = {
    "client.id": "driftwatch",
    "enable.metrics.push": "false",
    "log_level": "0",  # errors come through the error callback instead
    "group.protocol": "classic",
    "fetch.queue.backoff.ms": "10",
    "fetch.wait.max.ms": "100",  # a resumed partition waits for the fetch that is under way
    # These count payloads alone, and the client keeps several hundred bytes beside each.
    "queued.min.messages": "3000",
    "queued.max.messages.kbytes": "4096",
    "fetch.max.bytes": "1048576",
    "topic.metadata.refresh.interval.ms": "15000",
    "reconnect.backoff.max.ms": "2000",
}
# The guarantee rests on these.
_FIXED = {
    "enable.auto.commit": "false",
    "enable.auto.offset.store": "false",
    "enable.partition.eof": "false",
    "auto.offset.reset": "error",  # any other value skips lost offsets silently
}
# Under the newer protocol, `consumer`, the broker decides both, and the client refuses them.
_CLASSIC_PROTOCOL = {"session.timeout.ms": "10000", "partition.assignment.strategy": "cooperative-sticky"}
_OWN = {*_FIXED, "group.id", "partition.assignment.strategy"}
_PYTHON_OBJECTS = ("_cb", "on_commit", "on_delivery", "logger", "default.topic.config")  # how their names end
# librdkafka wants a group's name even of a consumer that never joins or commits.
_UNUSED_GROUP = "driftwatch"


def client_settings(config: KafkaConfig) -> dict[str, Any]:
    given = {key: value.get_secret_value() for key, value in config.kafka.items()}
    _refuse_unsupported(given)
    is_classic = given.get("group.protocol", "classic").lower() == "classic"
    settings = _DEFAULTS | (_CLASSIC_PROTOCOL if is_classic else {}) | given | _FIXED
    settings["group.id"] = config.group or _UNUSED_GROUP
    try:  # with no servers, this only checks the settings
        Consumer(settings | {"bootstrap.servers": ""}).close()
    except KafkaException as error:
        raise InputError(f"Kafka settings: {error.args[0].str()}") from None
    return settings | {"bootstrap.servers": config.servers}


def _refuse_unsupported(given: dict[str, str]) -> None:
    mechanism = given.get("sasl.mechanism", given.get("sasl.mechanisms", "")).upper()
    if mechanism == "AWS_MSK_IAM" or any("software.amazon.msk" in value for value in given.values()):
        raise InputError(NO_MSK_IAM)
    for key in given:
        if key in _OWN:
            raise InputError(f"the Kafka setting {key} is driftwatch's own")
        if key.endswith(_PYTHON_OBJECTS):
            hint = f". {NO_MSK_IAM}" if "oauth" in key else ""
            raise InputError(f"the Kafka setting {key} takes a Python object, which no config can give{hint}")
    has_token = given.keys() & {"sasl.oauthbearer.method", "enable.sasl.oauthbearer.unsecure.jwt"}
    if mechanism == "OAUTHBEARER" and not has_token:
        raise InputError(f"OAUTHBEARER needs the Kafka setting sasl.oauthbearer.method=oidc. {NO_MSK_IAM}")
