"""What the last release stored is continued by this program, with the same command line."""

import os
import shutil
from pathlib import Path

import pytest
from stored import ROUTES

from harness import GTIDS, KILLED, STOPPED, Pipeline, Server, release, scratch_directory
from harness.jsonl import read_folder
from harness.kafka import Broker
from harness.logs import purge
from harness.postgres import assert_same
from harness.zookeeper import ZooKeeper
from support.busy_shop import fill

FIXTURES = Path(__file__).parent / "fixtures"
RELEASES = sorted({release.VERSION, *(folder.name for folder in FIXTURES.iterdir())})

# The fixtures hold positions in this history, so its first two parts can never change.
SOURCE_UUID = "7a11ace0-0000-4000-8000-000000000001"
COPIED = """
CREATE TABLE orders (id INT PRIMARY KEY, note VARCHAR(20), total DECIMAL(9,2), at DATETIME(3));
CREATE TABLE parents (id INT PRIMARY KEY);
CREATE TABLE children (id INT PRIMARY KEY, parent INT,
                       FOREIGN KEY (parent) REFERENCES parents (id) ON DELETE CASCADE);
CREATE TABLE notes (name VARCHAR(20) PRIMARY KEY, body BLOB);
INSERT INTO orders VALUES (1, 'première', 9.50, '2026-01-02 03:04:05.678'), (2, NULL, 0, NULL);
INSERT INTO parents VALUES (1), (2);
INSERT INTO children VALUES (1, 1), (2, 1), (3, 2);
INSERT INTO notes VALUES ('a', 0x00ff), ('b', '')"""
STREAMED = """
INSERT INTO orders VALUES (3, 'third', 3, NULL);
ALTER TABLE orders ADD paid INT DEFAULT 0;
DELETE FROM orders WHERE id = 2"""
AFTER_THE_UPGRADE = """
INSERT INTO orders VALUES (4, 'fourth', 4, NULL, 0);
UPDATE orders SET paid = 1 WHERE id = 1;
DELETE FROM orders WHERE id = 3;
DELETE FROM parents WHERE id = 1;
UPDATE notes SET body = 'new' WHERE name = 'b';
ALTER TABLE orders ADD weight INT;
INSERT INTO orders VALUES (5, 'fifth', 5, NULL, 0, 50)"""


@pytest.fixture(scope="module")
def known_server():
    """A server whose GTIDs are the same in every run."""
    with Server(*GTIDS) as server:
        server.stop()
        (server.data_directory / "auto.cnf").write_text(f"[auto]\nserver-uuid={SOURCE_UUID}\n")
        server.start()
        yield server


@pytest.fixture
def shop(known_server):
    known_server.execute("RESET BINARY LOGS AND GTIDS")
    source = known_server.create_database("shop")
    source.execute(COPIED)
    yield source
    known_server.drop_databases()


@pytest.fixture(scope="module")
def broker():
    with Broker() as running:
        yield running


@pytest.fixture(scope="module")
def zookeeper():
    with ZooKeeper() as server:
        yield server


def open_route(request, name, source, label):
    """`label` keeps the topics and nodes of different tests apart."""
    folder = scratch_directory() / f"v{label.replace('.', '-')}"
    folder.mkdir()
    return ROUTES[name](source, folder, request.getfixturevalue)


def go_on_after_the_upgrade(route):
    route.mark()
    route.source.execute(AFTER_THE_UPGRADE)
    route.run()
    route.assert_right()


@pytest.mark.parametrize("name", ROUTES)
@pytest.mark.parametrize("version", RELEASES)
def test_a_stored_fixture_is_continued(request, shop, version, name):
    purge(shop.server)  # The fixture knows another file of that name, so it must go by GTIDs.
    shop.execute(STREAMED)
    route = open_route(request, name, shop, version)
    shutil.unpack_archive(FIXTURES / version / f"{name}.zip", route.folder)
    route.restore()
    go_on_after_the_upgrade(route)


@pytest.mark.soak
@pytest.mark.timeout(2400)  # The first of them builds the release.
@pytest.mark.parametrize("name", ROUTES)
def test_a_pipeline_of_the_last_release_is_continued(request, shop, name):
    is_writing = os.environ.get("TAILRACE_WRITE_FIXTURES") == "1"
    route = open_route(request, name, shop, release.VERSION if is_writing else "live")
    route.run(release.released_program())
    shop.execute(STREAMED)
    route.last_run_before_the_upgrade(release.released_program())
    if is_writing:
        route.export()
        shutil.make_archive(FIXTURES / release.VERSION / name, "zip", route.folder)
    go_on_after_the_upgrade(route)


@pytest.mark.soak
@pytest.mark.timeout(2400)
def test_a_postgres_source_of_the_last_release_is_continued(postgres_server, sqlite_sink):
    with postgres_server.database() as source:
        source.execute(
            "CREATE TABLE t (id int PRIMARY KEY, v text); INSERT INTO t VALUES (1, 'a');"
            "CREATE TABLE p (id int PRIMARY KEY, v int) PARTITION BY RANGE (id);"
            "CREATE TABLE p1 PARTITION OF p DEFAULT; INSERT INTO p VALUES (1, 1)"
        )
        pipeline = Pipeline(source.address, sqlite_sink)
        pipeline.catch_up(program=release.released_program())
        source.execute("UPDATE t SET v = 'b'; INSERT INTO p VALUES (2, 2)")
        pipeline.catch_up()
        assert_same(source, sqlite_sink)
        source.execute("INSERT INTO t VALUES (2, 'c'); UPDATE p SET v = 3")
        pipeline.catch_up()
        assert_same(source, sqlite_sink)
        slots = f"SELECT count(*) FROM pg_replication_slots WHERE database = '{source.name}'"
        assert source.value(slots) == 1


@pytest.mark.soak
@pytest.mark.timeout(2400)
@pytest.mark.parametrize(
    ("engine", "columns"),
    [
        ("pg", ["b boolean, u uuid, i interval, a int[], n inet", "b boolean, u text"]),
        ("source", ["u CHAR(9) COLLATE utf8mb4_bin, e ENUM('a')", "u TEXT CHARACTER SET latin1"]),
    ],
)
def test_the_types_of_the_last_release_cause_no_reload(request, engine, columns):
    source, folder = request.getfixturevalue(engine), scratch_directory()
    tables = {"alone": columns[0], "shard_1": columns[0], "shard_2": columns[1]}
    for name, rest in tables.items():
        source.execute(f"CREATE TABLE {name} (id int PRIMARY KEY, secret varchar(9), {rest})")
        source.execute(f"INSERT INTO {name} (id) VALUES (1)")
    rules = "--route", "shard_*=merged", "--mask", "*.secret=hmac:a-key-for-this-test"
    pipeline = Pipeline(source.source_address, f"jsonl:{folder}", *rules)
    pipeline.catch_up(program=release.released_program())
    for key in 2, 3:
        already = len(read_folder(folder))
        for name in tables:
            source.execute(f"INSERT INTO {name} (id) VALUES ({key})")
        pipeline.catch_up()
        operations = [line["op"] for line in read_folder(folder)[already:]]
        # The release did not store how PostgreSQL compares text. Learning that is announced once.
        if engine == "pg" and key == 2 and "ddl" in operations:
            operations.remove("ddl")
        assert operations == ["insert"] * len(tables)


@pytest.mark.soak
@pytest.mark.timeout(2400)
def test_a_kafka_source_of_the_last_release_is_continued(shop, broker, mysql_sink):
    topics = broker.address(broker.new_prefix(), format="tailrace")
    pipelines = Pipeline(shop, f"{topics}&partitions=2"), Pipeline(topics, mysql_sink)
    for pipeline in pipelines:
        pipeline.catch_up(program=release.released_program())
    shop.execute(STREAMED)
    pipelines[0].catch_up(program=release.released_program())
    shop.execute(AFTER_THE_UPGRADE)
    for pipeline in pipelines:
        pipeline.catch_up()
    orders = "SELECT id, note, total, at FROM orders ORDER BY id"
    assert mysql_sink.execute(orders) == shop.execute(orders)


@pytest.mark.soak
@pytest.mark.timeout(2400)
@pytest.mark.parametrize("phase", ["copying", "repairing", "altering"])
def test_unfinished_work_of_the_last_release_is_finished(shop, mysql_sink, phase):
    fill(shop, "orders", 30_000, "n + 10, 'filler', n, NULL")
    pipeline = Pipeline(shop, mysql_sink, "--memory", "4MB", "--batch-rows", 1000)
    old = {"program": release.released_program(), "expect": KILLED}
    if phase != "copying":
        pipeline.catch_up(program=old["program"])
    if phase == "altering":
        shop.execute(STREAMED)
        pipeline.catch_up(faults="sink.after_ddl=kill@1", **old)
    else:
        command = ["run", "--until", "caught-up"] if phase == "copying" else ["backfill"]
        pipeline.command(*command, faults="sink.after_commit=kill@6", **old)
        assert phase in [table["phase"] for table in pipeline.status()["tables"]]
        shop.execute(STREAMED)
    entries = "SELECT name, value FROM _tailrace_checkpoint"
    assert dict(mysql_sink.execute(entries))[b"format"] == b"1"
    shop.execute(AFTER_THE_UPGRADE)
    pipeline.catch_up()
    pipeline.assert_equal()
    assert dict(mysql_sink.execute(entries))[b"format"] == b"2"
    assert "format 2" in pipeline.catch_up(program=old["program"], expect=STOPPED).log
