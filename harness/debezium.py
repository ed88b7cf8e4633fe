"""Real Debezium, as its embedded engine, reading a MySQL or PostgreSQL database into a file."""

import subprocess
from collections.abc import Callable, Mapping
from typing import Self

from harness import java
from harness.database import MysqlDatabase
from harness.kafka import Record
from harness.postgres import PASSWORD, PostgresDatabase
from harness.process import ROOT, scratch_directory, spawn, wait_while_alive
from harness.server import free_port

VERSION = "3.6.1.Final"


class Debezium:
    """Runs for the length of a `with` block, and resumes from `offsets` in a later one.

    `properties` are added to the connector's own. A benchmark passes `quick=False`.
    """

    def __init__(
        self,
        source: MysqlDatabase | PostgresDatabase,
        prefix: str,
        properties: Mapping[str, str] | None = None,
        quick: bool = True,
    ) -> None:
        self.directory = scratch_directory()
        self.offsets = self.directory / "offsets.dat"
        self.output = self.directory / "records"  # DebeziumRunner.java gives its form.
        self._is_mysql = isinstance(source, MysqlDatabase)
        mysql = {
            "connector.class": "io.debezium.connector.mysql.MySqlConnector",
            "database.user": "root",
            "database.password": "",
            "database.ssl.mode": "disabled",
            "database.server.id": free_port(),
            "database.include.list": source.name,
            "schema.history.internal": "io.debezium.storage.file.history.FileSchemaHistory",
            "schema.history.internal.file.filename": self.directory / "history.dat",
            "schema.history.internal.store.only.captured.databases.ddl": "true",
        }
        postgres = {
            "connector.class": "io.debezium.connector.postgresql.PostgresConnector",
            "database.user": "postgres",
            "database.password": PASSWORD,
            "database.dbname": source.name,
            "plugin.name": "pgoutput",
            "slot.name": prefix,
        }
        settings = {
            "name": prefix,
            "topic.prefix": prefix,
            "database.hostname": "127.0.0.1",
            "database.port": source.server.port,
            "offset.storage": "org.apache.kafka.connect.storage.FileOffsetBackingStore",
            "offset.storage.file.filename": self.offsets,
            "offset.flush.interval.ms": 0,
            **(mysql if self._is_mysql else postgres),
            **(properties or {}),
        }
        file = self.directory / "engine.properties"
        file.write_text("".join(f"{name}={value}\n" for name, value in settings.items()))
        connector = "connector-mysql" if self._is_mysql else "connector-postgres"
        modules = (f"io.debezium:debezium-{name}:{VERSION}" for name in ("embedded", connector))
        classpath = [java.jars(java.LOGGER, *modules)]
        classpath.append(java.classes(ROOT / "harness/DebeziumRunner.java", classpath))
        self._command = java.command(classpath, "DebeziumRunner", file, self.output, quick=quick)

    def __enter__(self) -> Self:
        self.output.write_bytes(b"")
        with (self.directory / "log").open("wb") as log:
            self.process = spawn(self._command, stdin=subprocess.PIPE, stdout=log)
        return self

    def __exit__(self, failure: object, *_: object) -> None:
        if failure:
            self.process.kill()
        self.process.communicate(timeout=240)

    @property
    def log(self) -> str:
        return (self.directory / "log").read_text(errors="replace")

    def records(self) -> list[Record]:
        """What this run has delivered so far."""
        records = []
        for line in self.output.read_bytes().split(b"\n")[:-1]:
            topic, key, value, *rest = line.split(b"\t")
            headers = tuple(zip(map(bytes.decode, rest[::2]), rest[1::2], strict=True))
            records.append(Record(topic.decode(), key or None, value or None, headers))
        return records

    def wait_for[T](self, probe: Callable[[], T | None], what: str, timeout: float = 300) -> T:
        """Waits until `probe` returns something true, and fails at once if the engine ends."""
        return wait_while_alive(self.process, self.directory / "log", probe, what, timeout)

    def wait_until_streaming(self) -> None:
        sign = "Connected to binlog" if self._is_mysql else "Processing messages"
        self.wait_for(lambda: sign in self.log, "its snapshot was done")
