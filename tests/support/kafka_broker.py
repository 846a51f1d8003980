"""A real Apache Kafka broker: one KRaft node, with every listener on loopback."""

import subprocess
import tempfile
from pathlib import Path

from confluent_kafka import Producer
from confluent_kafka.admin import AclBinding, AdminClient, NewPartitions, NewTopic

from tests.support.servers import TOOLS, free_port, is_listening, missing, require, wait_for

USER, PASSWORD = "watcher", "kafka-secret"
USERS = ["least", "partial"]


class Broker:
    """`address` is plain. With a PEM `certificate` and its key, `secure_address` has SASL and TLS.

    Only its users are held to ACLs: each of USERS may do nothing until it is allowed to.
    """

    def __init__(self, certificate=None):
        if not (TOOLS / "kafka").is_dir():
            missing("Kafka")
        self._java = [require("java"), "-Xmx768m", "-XX:TieredStopAtLevel=1", "-cp", f"{TOOLS}/kafka/*"]
        self._folder = tempfile.TemporaryDirectory()
        self.port = free_port()
        self.address, self.secure_address = f"127.0.0.1:{self.port}", f"127.0.0.1:{free_port()}"
        self.settings = {"bootstrap.servers": self.address, "enable.metrics.push": False, "log_level": 0}
        controller = f"127.0.0.1:{free_port()}"
        listeners = f"PLAINTEXT://{self.address}"
        properties = {}
        if certificate:
            listeners += f",SASL_SSL://{self.secure_address}"
            passwords = " ".join(f'user_{user}="{PASSWORD}"' for user in [USER, *USERS])
            login = f"org.apache.kafka.common.security.plain.PlainLoginModule required {passwords};"
            properties = {
                "ssl.keystore.type": "PEM",
                "ssl.keystore.location": certificate,
                "sasl.enabled.mechanisms": "PLAIN",
                "listener.name.sasl_ssl.plain.sasl.jaas.config": login,
                "authorizer.class.name": "org.apache.kafka.metadata.authorizer.StandardAuthorizer",
                "super.users": f"User:ANONYMOUS;User:{USER}",
            }
        properties |= {
            "process.roles": "broker,controller",
            "node.id": 1,
            "controller.quorum.voters": f"1@{controller}",
            "controller.listener.names": "CONTROLLER",
            "listeners": f"{listeners},CONTROLLER://{controller}",
            "advertised.listeners": listeners,
            "listener.security.protocol.map": "PLAINTEXT:PLAINTEXT,SASL_SSL:SASL_SSL,CONTROLLER:PLAINTEXT",
            "log.dirs": f"{self._folder.name}/data",
            "auto.create.topics.enable": "false",
            "log.retention.ms": -1,  # or messages that tests date long ago are deleted after 30 seconds
            "group.initial.rebalance.delay.ms": 0,
            "offsets.topic.num.partitions": 1,
            "offsets.topic.replication.factor": 1,
            "transaction.state.log.num.partitions": 1,
            "transaction.state.log.replication.factor": 1,
            "transaction.state.log.min.isr": 1,
        }
        self._config = Path(self._folder.name) / "server.properties"
        self._config.write_text("".join(f"{key}={value}\n" for key, value in properties.items()))

    def __enter__(self):
        formatting = ["kafka.tools.StorageTool", "format", "-t", "ZHJpZnR3YXRjaC10ZXN0cw", "-c", self._config]
        subprocess.run([*self._java, *formatting], check=True, capture_output=True)
        self.start()
        self.admin = AdminClient(self.settings)
        return self

    def __exit__(self, *_):
        self._process.kill()
        self._process.wait()
        self._folder.cleanup()

    def start(self):
        log = self._config.with_name("log")
        with log.open("ab") as out:
            self._process = subprocess.Popen(
                [*self._java, "kafka.Kafka", self._config], stdout=out, stderr=out
            )
        wait_for(lambda: self._process.poll() is not None or is_listening(self.port), 120)
        assert self._process.poll() is None, log.read_text()[-3000:]

    def stop(self):
        self._process.terminate()
        self._process.wait()

    def topic(self, name, partitions=1):
        """Makes the topic, and returns its URL."""
        self.admin.create_topics([NewTopic(name, partitions)])[name].result(60)
        wait_for(lambda: name in self.admin.list_topics(timeout=10).topics)
        return f"kafka://{self.address}/{name}"

    def delete(self, topic):
        self.admin.delete_topics([topic])[topic].result(60)
        wait_for(lambda: topic not in self.admin.list_topics(timeout=10).topics)

    def grow(self, topic, partitions):
        self.admin.create_partitions([NewPartitions(topic, partitions)])[topic].result(60)
        wait_for(lambda: len(self.admin.list_topics(timeout=10).topics[topic].partitions) == partitions)

    def allow(self, user, operation, kind, name):
        rule = AclBinding(kind, name, "LITERAL", f"User:{user}", "*", operation, "ALLOW")
        self.admin.create_acls([rule])[rule].result(60)

    def producer(self, **settings):
        return Producer(
            self.settings | {"enable.idempotence": True, "queue.buffering.max.messages": 0} | settings
        )

    def produce(self, topic, values, **options):
        producer = self.producer()
        for value in values:
            producer.produce(topic, value, **options)
        assert producer.flush(120) == 0
