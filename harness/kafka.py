"""A throwaway Apache Kafka broker on loopback, and an independent client for it."""

import itertools
import json
import shutil
import subprocess
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self

from confluent_kafka import (
    OFFSET_BEGINNING,
    Consumer,
    KafkaError,
    KafkaException,
    Producer,
    TopicPartition,
)
from confluent_kafka.admin import (
    AclBinding,
    AclOperation,
    AclPermissionType,
    AdminClient,
    ConfigResource,
    OffsetSpec,
    ResourcePatternType,
    ResourceType,
)
from confluent_kafka.cimpl import NewPartitions, NewTopic

from harness import install, java
from harness.process import scratch_directory, spawn, wait_for, wait_while_alive
from harness.server import free_port

VERSION = "4.1.1"
USER, PASSWORD = "tailrace", "kafka-secret"  # For the listener with SASL and TLS.

_CLUSTER_ID = "dGFpbHJhY2UtaGFybmVzcw"
_TIMEOUT = 120
# One node, with small internal topics, that lets a group form at once.
_SETTINGS = f"""\
process.roles=broker,controller
node.id=1
controller.listener.names=CONTROLLER
inter.broker.listener.name=PLAIN
listener.security.protocol.map=PLAIN:PLAINTEXT,SECURE:SASL_SSL,CONTROLLER:PLAINTEXT
listener.name.secure.sasl.enabled.mechanisms=PLAIN
listener.name.secure.plain.sasl.jaas.config=\
org.apache.kafka.common.security.plain.PlainLoginModule required user_{USER}="{PASSWORD}";
listener.name.secure.ssl.keystore.type=PEM
authorizer.class.name=org.apache.kafka.metadata.authorizer.StandardAuthorizer
allow.everyone.if.no.acl.found=true
super.users=User:ANONYMOUS
auto.create.topics.enable=false
offsets.topic.replication.factor=1
offsets.topic.num.partitions=1
transaction.state.log.replication.factor=1
transaction.state.log.min.isr=1
transaction.state.log.num.partitions=1
transaction.abort.timed.out.transaction.cleanup.interval.ms=1000
group.initial.rebalance.delay.ms=0
group.min.session.timeout.ms=1000
broker.session.timeout.ms=6000
broker.heartbeat.interval.ms=500
log.index.size.max.bytes=65536
log.cleaner.dedupe.buffer.size=4194304
num.network.threads=1
num.io.threads=2
"""

_names = itertools.count(1)


@dataclass(frozen=True)
class Record:
    topic: str
    key: bytes | None
    value: bytes | None
    headers: tuple[tuple[str, bytes], ...] = ()
    partition: int = -1  # Any, for a record to be sent.
    offset: int = -1

    @property
    def json(self) -> Any:
        """The value, parsed. None for a tombstone."""
        return None if self.value is None else json.loads(self.value)


class Broker:
    """A running broker. `secure_port` wants SASL PLAIN over TLS, with `certificate`."""

    def __init__(self) -> None:
        self._classpath = [java.jars(java.LOGGER, f"org.apache.kafka:kafka_2.13:{VERSION}")]
        self.port, self.secure_port, self._controller_port = (free_port() for _ in range(3))
        self.servers = f"127.0.0.1:{self.port}"
        self.directory = scratch_directory()
        recipe = repr((self._classpath, _CLUSTER_ID, _SETTINGS))
        template = install.cached_directory("kafka", recipe, self._initialise)
        shutil.copytree(template, self.directory, dirs_exist_ok=True)
        self.certificate = self.directory / "certificate.pem"
        self.start()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.kill()
        shutil.rmtree(self.directory, ignore_errors=True)

    def start(self) -> None:
        """Starts it again after `stop` or `kill`, on the same ports."""
        log = self.directory / "broker.log"
        command = java.command(self._classpath, "kafka.Kafka", self._configure(self.directory))
        with log.open("wb") as output:
            self.process = spawn(command, stdout=output)

        def started() -> bool:
            return "Kafka Server started" in log.read_text()

        wait_while_alive(self.process, log, started, "Kafka to start", timeout=300)

    def stop(self) -> None:
        self.process.terminate()
        self.process.wait(timeout=240)

    def kill(self) -> None:
        self.process.kill()
        self.process.wait(timeout=60)

    def new_prefix(self) -> str:
        """A topic prefix that has not been used."""
        return f"p{next(_names)}"

    def address(self, prefix: str, **settings: str | int) -> str:
        """Its address for Tailrace. In the names of `settings`, `_` stands for `-`."""
        query = "&".join(f"{name.replace('_', '-')}={value}" for name, value in settings.items())
        return f"kafka://{self.servers}/{prefix}{'?' if query else ''}{query}"

    def user_address(self, prefix: str) -> str:
        """An address that logs in as USER, the only account that ACLs apply to."""
        return (
            f"kafka://{USER}:{PASSWORD}@127.0.0.1:{self.secure_port}/{prefix}?security.protocol="
            f"SASL_SSL&ssl.ca.location={self.certificate}&sasl.mechanism=PLAIN"
        )

    def client_settings(self) -> dict[str, Any]:
        return {"bootstrap.servers": self.servers, "log_level": 0}

    def admin(self) -> AdminClient:
        return AdminClient(self.client_settings())

    def topics(self, prefix: str) -> dict[str, int]:
        """The number of partitions of the topic `prefix`, and of each `prefix.*`."""
        listed = self.admin().list_topics(timeout=_TIMEOUT).topics
        ours = (name for name in listed if name == prefix or name.startswith(prefix + "."))
        return {name: len(listed[name].partitions) for name in ours}

    def create_topic(self, name: str, partitions: int = 1, **config: str) -> None:
        admin = self.admin()
        admin.create_topics([NewTopic(name, partitions, config=config)])[name].result(_TIMEOUT)
        wait_for(lambda: self.topics(name).get(name), f"the topic {name}")

    def delete_topic(self, name: str) -> None:
        admin = self.admin()
        admin.delete_topics([name])[name].result(_TIMEOUT)
        wait_for(lambda: name not in self.topics(name), f"the topic {name} to go")

    def delete_prefixes(self, prefixes: Iterable[str]) -> None:
        """Deletes all that pipelines made under these prefixes, so that a long run stays quick."""
        admin, doomed = self.admin(), set(prefixes)
        listed = admin.list_topics(timeout=_TIMEOUT).topics
        if names := [n for n in listed if n.removeprefix("_tailrace.").split(".")[0] in doomed]:
            for answer in admin.delete_topics(names).values():
                answer.result(_TIMEOUT)

    def add_partitions(self, topic: str, total: int) -> None:
        admin = self.admin()
        admin.create_partitions([NewPartitions(topic, total)])[topic].result(_TIMEOUT)
        wait_for(lambda: self.topics(topic)[topic] == total, f"the partitions of {topic}")

    def settings(self, topic: str) -> dict[str, str]:
        admin = self.admin()
        (answer,) = admin.describe_configs([ConfigResource(ResourceType.TOPIC, topic)]).values()
        return {name: entry.value for name, entry in answer.result(_TIMEOUT).items()}

    def deny_group(self, group: str) -> None:
        """Denies USER a consumer group."""
        admin = self.admin()
        resource = ResourceType.GROUP, group, ResourcePatternType.LITERAL
        rule = AclBinding(*resource, f"User:{USER}", "*", AclOperation.ALL, AclPermissionType.DENY)
        admin.create_acls([rule])[rule].result(_TIMEOUT)

    def hide_settings(self, topic: str) -> None:
        """Lets USER do anything with a topic but read its settings."""
        admin = self.admin()
        resource = ResourceType.TOPIC, topic, ResourcePatternType.LITERAL
        rules = [
            AclBinding(*resource, "User:*", "*", AclOperation.ALL, AclPermissionType.ALLOW),
            AclBinding(
                *resource, "User:*", "*", AclOperation.DESCRIBE_CONFIGS, AclPermissionType.DENY
            ),
        ]
        for answer in admin.create_acls(rules).values():
            answer.result(_TIMEOUT)

    def delete_before(self, topic: str, offset: int) -> None:
        """As retention would, in the topic's first partition."""
        admin = self.admin()
        for answer in admin.delete_records([TopicPartition(topic, 0, offset)]).values():
            answer.result(_TIMEOUT)

    def send(self, records: Iterable[Record]) -> None:
        """Writes records as Kafka's Java client would, to topics that exist."""
        failures: list[Any] = []
        settings = {"partitioner": "murmur2_random", "enable.idempotence": True}
        producer = Producer(self.client_settings() | settings)
        for record in records:
            producer.produce(
                record.topic,
                record.value,
                record.key,
                partition=record.partition,
                headers=list(record.headers),
                on_delivery=lambda error, _: failures.append(error) if error else None,
            )
        if producer.flush(_TIMEOUT) or failures:
            raise RuntimeError(f"records were not delivered: {failures[:3]}")

    def read(self, *topics: str, committed: bool = True) -> list[Record]:
        """What these topics hold, in order within each partition. Waits out open transactions."""
        settings = {
            "group.id": "harness",
            "enable.auto.commit": False,
            "enable.partition.eof": True,
            "fetch.wait.max.ms": 20,
            "isolation.level": "read_committed" if committed else "read_uncommitted",
        }
        consumer = Consumer(self.client_settings() | settings)
        try:
            return _read_to(consumer, self.ends(*topics))
        finally:
            consumer.close()

    def ends(self, *topics: str) -> dict[tuple[str, int], int]:
        """The next offset of each partition of these topics."""
        admin = self.admin()
        ends: dict[tuple[str, int], int] = {}

        def answered() -> bool:
            listed = admin.list_topics(timeout=_TIMEOUT).topics
            places = [TopicPartition(t, number) for t in topics for number in listed[t].partitions]
            answers = admin.list_offsets(dict.fromkeys(places, OffsetSpec.latest()))
            try:
                for place, end in answers.items():
                    ends[place.topic, place.partition] = end.result(_TIMEOUT).offset
            except KafkaException as error:
                # A broker that has just started lists partitions before it leads them.
                if "LEADER" not in error.args[0].name():
                    raise
                return False
            return True

        wait_for(answered, "the partitions' leaders")
        return ends

    def _configure(self, directory: Path) -> Path:
        plain, secure = f"PLAIN://{self.servers}", f"SECURE://127.0.0.1:{self.secure_port}"
        controller = f"127.0.0.1:{self._controller_port}"
        file = directory / "broker.properties"
        file.write_text(
            f"{_SETTINGS}log.dirs={directory}/data\n"
            f"listeners={plain},{secure},CONTROLLER://{controller}\n"
            f"advertised.listeners={plain},{secure}\n"
            f"controller.quorum.voters=1@{controller}\n"
            f"listener.name.secure.ssl.keystore.location={directory}/keystore.pem\n"
        )
        return file

    def _initialise(self, template: Path) -> None:
        key, certificate = template / "key.pem", template / "certificate.pem"
        request = "openssl req -x509 -newkey rsa:2048 -nodes -days 36500 -subj /CN=127.0.0.1"
        names = ["-addext", "subjectAltName=IP:127.0.0.1", "-keyout", key, "-out", certificate]
        subprocess.run([*request.split(), *map(str, names)], check=True, capture_output=True)
        (template / "keystore.pem").write_text(key.read_text() + certificate.read_text())
        arguments = ["format", "-t", _CLUSTER_ID, "-c", str(self._configure(template))]
        command = java.command(self._classpath, "kafka.tools.StorageTool", *arguments)
        done = subprocess.run(command, capture_output=True, text=True, timeout=480)
        if done.returncode != 0:
            raise RuntimeError(f"cannot format Kafka's folder:\n{done.stderr[-3000:]}")


def _read_to(consumer: Consumer, ends: dict[tuple[str, int], int]) -> list[Record]:
    unread = set(ends)
    consumer.assign([TopicPartition(*place, OFFSET_BEGINNING) for place in unread])
    records = []
    while unread:
        message: Any = consumer.poll(_TIMEOUT)
        if message is None:
            raise TimeoutError(f"could not read {unread} to the end")
        if not (error := message.error()):
            content = message.key(), message.value(), tuple(message.headers() or ())
            records.append(Record(message.topic(), *content, message.partition(), message.offset()))
        elif error.code() != KafkaError._PARTITION_EOF:
            raise KafkaException(error)
        elif message.offset() >= ends[message.topic(), message.partition()]:
            unread.discard((message.topic(), message.partition()))
    return records
