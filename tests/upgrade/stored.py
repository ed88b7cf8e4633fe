"""Each place in which a pipeline stores something, with a way to save it to files and back.

A route has one folder. It holds the state folder, a sink that is made of files, and whatever
`export` saves of a server. A fixture is that folder, zipped.
"""

import json
import subprocess

from harness import KILLED, PROGRAM, STOPPED, Pipeline, SqliteDatabase, canal, free_port, install
from harness.jsonl import read_folder
from harness.kafka import Record
from harness.paimon import Lake
from harness.postgres import assert_same, postgres_tool

# What a consumer of `orders` gets after the upgrade: nothing twice, and nothing copied again.
LATER_ORDERS = [("insert", 4), ("update", 1), ("delete", 3), ("insert", 5)]


def output_of(*command, given=None):
    return subprocess.run(command, input=given, capture_output=True, check=True, timeout=120).stdout


class Route:
    """A pipeline from `source` to one kind of sink. `server` gives a fixture by its name."""

    options = ()

    def __init__(self, source, folder, server):
        self.source = source
        self.folder = folder
        self.server = server
        self.pipeline = Pipeline(source, self.sink(), *self.options)
        self.pipeline.state_directory = folder / "state"

    def sink(self):
        raise NotImplementedError

    def run(self, program=PROGRAM):
        self.pipeline.catch_up(program=program)

    def last_run_before_the_upgrade(self, program):
        self.run(program)

    def export(self):
        """Saves what a server holds to the folder."""

    def restore(self):
        """Puts that back into a new server."""

    def mark(self):
        """Notes the moment of the upgrade."""

    def assert_right(self):
        self.pipeline.assert_equal()
        assert self.pipeline.verify()["equal"]


class Sqlite(Route):
    def sink(self):
        return SqliteDatabase(self.folder / "copy.db")


class SqliteInMidCopy(Sqlite):
    """A table that came later is waiting in the checkpoint, and none of its rows has arrived."""

    def last_run_before_the_upgrade(self, program):
        self.pipeline.catch_up(program=program, faults="copy.after_read=kill", expect=KILLED)

    def run(self, program=PROGRAM):
        later = () if program == PROGRAM else ("--exclude", "notes")
        self.pipeline.catch_up(*later, program=program)


class SqliteShaped(Sqlite):
    options = ("--mask", "shop.orders.note=null", "--filter", "shop.orders=id < 5")
    options += ("--route", "shop.orders=kept", "--on-ddl", "additive")

    def assert_right(self):
        rows = self.pipeline.sink.execute("SELECT id, note, paid FROM kept ORDER BY id")
        assert rows == [(1, None, 1), (4, None, 0)]
        assert self.pipeline.verify()["equal"]


class SqliteStoppedWithAnAlert(Sqlite):
    """The checkpoint has an incident, and `alerts.json` an alert that is firing."""

    def sink(self):
        url, self.alerts = self.server("receiver")
        self.options = ("--alert-url", url)
        return super().sink()

    def last_run_before_the_upgrade(self, program):
        self.pipeline.sink.execute("INSERT INTO orders (id, note) VALUES (3, 'in the way')")
        self.pipeline.catch_up(program=program, expect=STOPPED)

    def mark(self):
        self.alerts.clear()
        assert self.pipeline.status()["incidents"][-1]["cause"] == "conflict"
        self.pipeline.catch_up(expect=STOPPED)
        self.pipeline.sink.execute("DELETE FROM orders WHERE id = 3")

    def assert_right(self):
        assert [(each["alert"], each["state"]) for each in self.alerts] == [("stop", "resolved")]
        super().assert_right()


class Mysql(Route):
    def sink(self):
        return self.server("target_server").create_database("upgraded")

    def export(self):
        sink = self.pipeline.sink
        options = ["--compact", "--hex-blob", "--set-gtid-purged=OFF", sink.name]
        dump = output_of(install.mysql_tool("mysqldump"), *sink.server.client_options(), *options)
        (self.folder / "mysql.sql").write_bytes(dump)

    def restore(self):
        self.pipeline.sink.script((self.folder / "mysql.sql").read_text())


class Postgres(Route):
    def sink(self):
        return self.server("postgres_sink")

    def export(self):
        dump = output_of(postgres_tool("pg_dump"), "--no-owner", self.pipeline.sink.address)
        (self.folder / "postgres.sql").write_bytes(dump)

    def restore(self):
        dump = (self.folder / "postgres.sql").read_bytes()
        address = self.pipeline.sink.address
        output_of(postgres_tool("psql"), "--set=ON_ERROR_STOP=1", address, given=dump)

    def assert_right(self):
        assert_same(self.pipeline.sink, self.source)
        assert self.pipeline.verify()["equal"]


class Paimon(Route):
    def sink(self):
        self.lake = Lake()
        self.lake.path = self.folder / "lake"
        self.lake.catalog["warehouse"] = str(self.lake.path)
        return self.lake.address()

    def assert_right(self):
        self.lake.assert_equal(self.source)
        assert self.pipeline.verify()["equal"]


class Messages(Route):
    def orders(self):
        """Each change of `orders` so far, as its operation and id."""
        raise NotImplementedError

    def mark(self):
        self.before_the_upgrade = len(self.orders())

    def assert_right(self):
        assert self.orders()[self.before_the_upgrade :] == LATER_ORDERS


def orders_in(lines):
    changes = [line for line in lines if line["table"] == "orders" and line["op"] != "ddl"]
    return [(line["op"], (line["after"] or line["before"] or {}).get("id")) for line in changes]


class JsonLines(Messages):
    def sink(self):
        return f"jsonl:{self.folder}/changes"

    def orders(self):
        return orders_in(read_folder(self.folder / "changes"))


class StandardOutput(Messages):
    def sink(self):
        self.lines = []
        return "-"

    def run(self, program=PROGRAM):
        self.lines += self.pipeline.catch_up(program=program).messages

    def orders(self):
        return orders_in(self.lines)


class Kafka(Messages):
    def sink(self):
        self.broker = self.server("broker")
        self.prefix = self.folder.name  # The stored messages name it, so it cannot be a new one.
        return self.broker.address(self.prefix, partitions=1)

    def export(self):
        topics = [*self.broker.topics(self.prefix), f"_tailrace.{self.prefix}"]
        saved = [
            [record.topic, *map(_text, (record.key, record.value))]
            + [[name, _text(value)] for name, value in record.headers]
            for record in self.broker.read(*topics)
        ]
        (self.folder / "topics.json").write_text(json.dumps(saved, indent=1))

    def restore(self):
        saved = json.loads((self.folder / "topics.json").read_text())
        for topic in {topic for topic, *_ in saved}:
            policy = "compact" if topic.startswith("_tailrace.") else "delete"
            self.broker.create_topic(topic, **{"cleanup.policy": policy})
        self.broker.send(
            Record(topic, _bytes(key), _bytes(value), tuple((n, _bytes(v)) for n, v in headers))
            for topic, key, value, *headers in saved
        )

    def orders(self):
        names = {"r": "read", "c": "insert", "u": "update", "d": "delete", "t": "truncate"}
        values = [record.json for record in self.broker.read(f"{self.prefix}.shop.orders")]
        changes = [value.get("payload", value) for value in values if value]
        return [(names[c["op"]], (c["after"] or c["before"] or {}).get("id")) for c in changes]


def _text(raw):
    return None if raw is None else raw.decode("latin-1")


def _bytes(text):
    return None if text is None else text.encode("latin-1")


class CanalWithFiles(Messages):
    def sink(self):
        self.port = free_port()
        self.events = []
        return f"canal://127.0.0.1:{self.port}/{self.folder.name}"

    def run(self, program=PROGRAM):
        process = self.pipeline.start("--until", "caught-up", program=program)
        self.events += canal.drain(canal.subscribe(self.port, self.folder.name))
        process.wait()

    def orders(self):
        rows = [event for event in self.events if event.table == "orders" and event.values]
        return [(event.kind.lower(), int(event.values[0])) for event in rows]


class CanalWithZooKeeper(CanalWithFiles):
    def sink(self):
        self.zookeeper = self.server("zookeeper")
        self.options = ("--zookeeper", self.zookeeper.servers)
        return super().sink()

    def export(self):
        client, nodes = self.zookeeper.client, {}
        unread = [f"/tailrace/positions/{self.folder.name}"]
        while unread:
            path = unread.pop()
            nodes[path] = _text(client.get(path)[0] or b"")
            unread += [f"{path}/{child}" for child in client.get_children(path)]
        (self.folder / "nodes.json").write_text(json.dumps(nodes, indent=1))

    def restore(self):
        for path, value in json.loads((self.folder / "nodes.json").read_text()).items():
            self.zookeeper.client.create(path, _bytes(value), makepath=True)


ROUTES = {
    "sqlite": Sqlite,
    "sqlite-in-mid-copy": SqliteInMidCopy,
    "sqlite-shaped": SqliteShaped,
    "sqlite-stopped": SqliteStoppedWithAnAlert,
    "mysql": Mysql,
    "postgres": Postgres,
    "paimon": Paimon,
    "jsonl": JsonLines,
    "stdout": StandardOutput,
    "kafka": Kafka,
    "canal-files": CanalWithFiles,
    "canal-zookeeper": CanalWithZooKeeper,
}
