"""Large rows arrive whole, in no more than --memory, 100 MiB and twice the largest row."""

import hashlib
import os
from pathlib import Path

import pytest

from harness import STOPPED, Pipeline, canal, free_port
from harness.paimon import Lake
from support.busy_shop import fill

MIB = 1 << 20
# Rows in bytes, and --memory in MiB.
SIZES = [(20_000_000, 64), pytest.param(50_000_000, 256, marks=pytest.mark.soak)]


def insert_large(source, size, ids):
    for key in ids:
        source.execute(
            f"INSERT INTO t VALUES ({key}, REPEAT(RANDOM_BYTES(1000), {size // 1000}), 0)"
        )


def assert_within_bound(process, size, memory):
    peak = process.peak_megabytes()
    assert peak <= memory + 100 + 2 * size / MIB


def start(source, sink, memory, *options):
    source.execute("CREATE TABLE t (id INT PRIMARY KEY, v LONGBLOB, n INT)")
    pipeline = Pipeline(source, sink, "--memory", f"{memory}MiB", "--commit-interval", 0, *options)
    pipeline.catch_up()
    return pipeline


@pytest.mark.parametrize(("size", "memory"), SIZES)
def test_memory_of_paimon_in_writing_compaction_and_verify(source, size, memory):
    lake = Lake()
    table = f"{source.name}.t"
    pipeline = start(source, lake.address("bucket=1"), memory)
    insert_large(source, size, range(4))
    # These files overlap all the others, so the compaction has to merge every row.
    source.execute("INSERT INTO t VALUES (-1, '', 0), (9, '', 0)")
    source.execute("SET binlog_row_image = MINIMAL; UPDATE t SET n = 1 WHERE id IN (-1, 0, 9)")
    process = pipeline.start("--batch-rows", 1, "--copy-workers", 1)
    kinds = lambda: [snapshot["commitKind"] for snapshot in lake.snapshots(table)]  # noqa: E731
    process.wait_for(lambda: "COMPACT" in kinds(), "a compaction")
    assert pipeline.verify()["rows"] == 6
    pipeline.command("backfill")
    assert_within_bound(process, size, memory)
    process.stop()
    held = [(key, hashlib.sha1(value).hexdigest(), n) for key, value, n in lake.rows(table)]
    assert held == source.execute("SELECT id, SHA1(v), n FROM t ORDER BY id")


@pytest.mark.parametrize("key", ["PRIMARY KEY", ""])
def test_postgres_gets_large_values_of_each_kind_exactly(source, postgres_sink, key):
    source.execute(f"CREATE TABLE t (id INT {key}, v LONGBLOB, s LONGTEXT, j JSON)")
    # A piece would end inside a character, and the text needs every kind of escape.
    words = r"CONCAT('x', REPEAT('表\\''\t', 300000))"
    values = f"REPEAT(RANDOM_BYTES(999), 1500), {words}, JSON_ARRAY({words})"
    fill(source, "t", 40, "n, 'small', 'small', NULL")
    source.execute(f"INSERT INTO t VALUES (41, {values})")
    pipeline = Pipeline(source, postgres_sink)
    digests = "SELECT id, md5(v), md5(s) FROM t ORDER BY id"
    for change in [
        f"INSERT INTO t VALUES (42, {values}), (43, '', '', NULL)",
        f"UPDATE t SET s = CONCAT(id, {words}) WHERE id IN (1, 41); DELETE FROM t WHERE id = 42",
    ]:
        pipeline.catch_up()
        source.execute(change)
    pipeline.catch_up()
    assert postgres_sink.execute(digests) == source.execute(digests)
    assert pipeline.verify()["rows"] == 42
    # Each differs only in its last piece.
    postgres_sink.execute(
        "UPDATE t SET v = set_byte(v, 1498499, get_byte(v, 1498499) # 1) WHERE id = 41;"
        " UPDATE t SET s = left(s, -1) || 'y' WHERE id = 1"
    )
    pipeline.verify(expect=1)
    pipeline.verify("--repair", expect=None)
    assert postgres_sink.execute(digests) == source.execute(digests)


@pytest.mark.parametrize("compression", ["zstd", "snappy", "gzip", "none"])
def test_paimon_holds_large_values_among_small_ones(source, compression):
    lake = Lake()
    source.execute("CREATE TABLE t (id INT PRIMARY KEY, v LONGBLOB, s LONGTEXT)")
    source.execute(
        "INSERT INTO t VALUES (1, 'a', NULL), (2, REPEAT(RANDOM_BYTES(999), 2000), NULL),"
        " (3, '', 'é'), (4, NULL, REPEAT('é', 600000)),"
        " (5, REPEAT('b', 600000), REPEAT('c', 600000))"
    )
    settings = f"bucket=1&changelog-producer=input&table.file.compression={compression}"
    pipeline = Pipeline(source, lake.address(settings))
    pipeline.catch_up()
    source.execute("SET binlog_row_image = MINIMAL; UPDATE t SET s = 'new' WHERE id < 3")
    pipeline.catch_up()
    lake.assert_equal(source)
    assert pipeline.verify()["rows"] == 5


@pytest.mark.parametrize("key", ["PRIMARY KEY", ""])
def test_large_values_survive_savepoints_updates_and_a_copy(source, sink, key):
    source.execute(f"CREATE TABLE t (id INT {key}, a LONGBLOB, b LONGTEXT, n INT)")
    values = "REPEAT(RANDOM_BYTES(999), 4500), REPEAT(CONCAT('é''', UUID()), 115000), 0"
    source.execute(f"INSERT INTO t VALUES (1, {values}), (2, {values})")
    pipeline = Pipeline(source, sink, "--memory", "16MiB")
    pipeline.catch_up()
    source.execute(
        f"BEGIN; INSERT INTO t VALUES (3, {values}); SAVEPOINT s; DELETE FROM t WHERE id = 3;"
        " ROLLBACK TO s; UPDATE t SET b = REVERSE(b), id = 4 WHERE id = 1;"
        " UPDATE t SET n = 1 WHERE id = 4; DELETE FROM t WHERE id = 2; COMMIT"
    )
    pipeline.catch_up()
    pipeline.assert_equal()


# The tests below count from a process's idle peak instead of allowing it 100 MiB. One more copy of
# a row is then over the bound, without rows that would take long to write.
ROW = 40_000_000
LARGE = f"REPEAT(RANDOM_BYTES(1000), {ROW // 1000})"
BUDGET = 16
BUFFERS = 16  # Of connections and the allocator, which an idle process has not touched.


def soak(*values):
    return [pytest.param(value, marks=pytest.mark.soak) for value in values]


class Meter:
    """A running pipeline that has met no large row yet."""

    def __init__(self, pipeline):
        self.process = pipeline.start()
        pipeline.wait_until_streaming()
        self.idle = self.process.peak_megabytes()
        assert self.idle + BUFFERS <= 100

    def assert_copies(self, work, most=2, process=None):
        process = process or self.process
        used = process.peak_megabytes() - self.idle
        assert used <= BUDGET + BUFFERS + most * ROW / MIB, work
        # Has the peak start again from the present size.
        Path(f"/proc/{process.popen.pid}/clear_refs").write_text("5")


# Each changes two rows in one transaction.
WORKS = {
    "inserts": f"INSERT INTO t VALUES (1, {LARGE}, 0), (2, {LARGE}, 0)",
    "updates of another column": "UPDATE t SET n = 1",
    "updates of the large value": f"UPDATE t SET v = {LARGE}, n = 2",
}


@pytest.mark.parametrize("kind", ["sqlite", *soak("mysql", "postgres")])
def test_memory_of_a_sql_sink(source, request, kind):
    sink = request.getfixturevalue(f"{kind}_sink")
    pipeline = start(source, sink, BUDGET)
    meter = Meter(pipeline)
    for n, (work, statement) in enumerate(WORKS.items()):
        source.execute(statement)
        count = f"SELECT count(*) FROM t WHERE n = {n}"
        meter.process.wait_for(lambda count=count: sink.execute(count) == [(2,)], work)
        meter.assert_copies(work)
    digests = [
        (hashlib.sha1(v).hexdigest(),) for (v,) in sink.execute("SELECT v FROM t ORDER BY id")
    ]
    assert digests == source.execute("SELECT SHA1(v) FROM t ORDER BY id")
    # With a sum to make, the rows are compared and not their digests.
    assert pipeline.verify("--sum", "n")["rows"] == 2
    meter.assert_copies("verify")
    pipeline.command("backfill")
    meter.assert_copies("backfill")
    assert pipeline.verify()["rows"] == 2


@pytest.mark.soak
def test_memory_of_updates_in_paimon(source):
    lake = Lake()
    table = f"{source.name}.t"
    pipeline = start(source, lake.address("bucket=1"), BUDGET)
    # These changes load the module for Parquet.
    source.execute("INSERT INTO t VALUES (0, '', 0); DELETE FROM t")
    meter = Meter(pipeline)
    for work, statement in WORKS.items():
        # Values that compress would need no room to be compressed into.
        source.execute("SET @noise = %s", [os.urandom(ROW // 5)])
        source.execute(statement.replace(LARGE, "REPEAT(@noise, 5)"))
        end = source.value("SELECT @@gtid_executed")
        meter.process.wait_for(lambda end=end: pipeline.status()["position"] == end, work)
        meter.assert_copies(work)
    held = [(key, hashlib.sha1(value).hexdigest(), n) for key, value, n in lake.rows(table)]
    assert held == source.execute("SELECT id, SHA1(v), n FROM t ORDER BY id")


@pytest.mark.parametrize("form", ["tailrace", *soak("debezium", "canal", "maxwell")])
def test_memory_of_json_lines(source, form):
    meter = Meter(start(source, "-", BUDGET, "--format", form))
    with open(meter.process.directory / "out", "rb") as output:
        output.read()
        for n, (work, statement) in enumerate(WORKS.items()):
            source.execute(statement)
            ends = []
            meter.process.wait_for(
                lambda ends=ends: ends.append(output.read().count(b"\n")) or sum(ends) == 2, work
            )
            # Maxwell's line says whether its row is the last, so it waits for the next to be read.
            meter.assert_copies(work, 2 + n if form == "maxwell" else 2)
    meter.process.stop()
    (meter.process.directory / "out").unlink()


@pytest.mark.soak
def test_memory_of_a_canal_server(source):
    port = free_port()
    source.execute("CREATE TABLE t (id INT PRIMARY KEY, v LONGBLOB, n INT)")
    pipeline = Pipeline(source, f"canal://127.0.0.1:{port}/shop", "--memory", f"{BUDGET}MiB")
    meter = Meter(pipeline)
    client = canal.subscribe(port, "shop")
    for work, statement in WORKS.items():
        source.execute(statement)
        rows = [event.values for event in canal.take(client, 2)]
        digests = [(hashlib.sha1(row[1].encode("latin-1")).hexdigest(),) for row in rows]
        assert digests == source.execute("SELECT SHA1(v) FROM t ORDER BY id")
        meter.assert_copies(work)


def test_canal_clients_get_large_values_exactly(source):
    port = free_port()
    source.execute("CREATE TABLE t (id INT PRIMARY KEY, v LONGBLOB, s LONGTEXT, n INT)")
    pipeline = Pipeline(source, f"canal://127.0.0.1:{port}/shop")
    pipeline.start()
    client = canal.subscribe(port, "shop")
    pipeline.wait_until_streaming()
    source.execute(
        "INSERT INTO t VALUES (1, REPEAT(RANDOM_BYTES(999), 1000), REPEAT('表', 1100000), 0)"
    )
    source.execute("UPDATE t SET n = 1")
    ((data, words),) = source.execute("SELECT v, s FROM t")
    _, update = canal.take(client, 2)
    assert update.values == ("1", data.decode("latin-1"), words, "1")
    assert [cell.value for cell in update.before.values()] == [*update.values[:3], "0"]


def test_memory_of_workers_that_each_meet_a_large_row(source, sqlite_sink):
    pipeline = start(source, sqlite_sink, BUDGET)
    pipeline.options += ["--exclude", "large*"]
    meter = Meter(pipeline)
    meter.process.stop()
    for n in range(3):
        source.execute(f"CREATE TABLE large{n} (id INT PRIMARY KEY, v LONGBLOB)")
        source.execute(f"SET sql_log_bin = 0; INSERT INTO large{n} VALUES (1, ''), (2, {LARGE})")
        source.execute("SET sql_log_bin = 1")
    pipeline.catch_up()
    del pipeline.options[-2:]
    process = pipeline.start("--copy-workers", 4)
    process.wait_for(lambda: len(pipeline.status()["tables"]) == 4, "the new tables")
    pipeline.wait_until_streaming()
    meter.assert_copies("the first copy", process=process)
    assert pipeline.verify()["rows"] == 6
    meter.assert_copies("verify", process=process)
    for n in range(3):
        sqlite_sink.execute(f"UPDATE large{n} SET v = x'00'")
    pipeline.command("backfill")
    meter.assert_copies("backfill", process=process)
    for n in range(3):
        lengths = sqlite_sink.execute(f"SELECT id, length(v) FROM large{n} ORDER BY id")
        assert lengths == [(1, 0), (2, ROW)]
    # No read that gave way has left its query running, which would hold these up.
    source.execute("SET lock_wait_timeout = 20; DROP TABLE large0, large1, large2")


@pytest.mark.soak
# libpq holds a message twice, with a bytea in hex, and keeps one of those buffers for good.
@pytest.mark.parametrize(("kind", "copies"), [("text", 2), ("bytea", 4)])
def test_memory_of_a_postgres_source(pg, postgres_sink, kind, copies):
    pg.execute(f"CREATE TABLE t (id int PRIMARY KEY, v {kind}, n int)")
    pipeline = Pipeline(pg, postgres_sink, "--memory", f"{BUDGET}MiB")
    meter = Meter(pipeline)
    large = f"repeat(md5(random()::text), {ROW // 32})::{kind}"
    digests = "SELECT id, md5(v), n FROM t ORDER BY id"
    for work, statement in WORKS.items():
        pg.execute(statement.replace(LARGE, large))
        rows = pg.execute(digests)
        meter.process.wait_for(lambda rows=rows: postgres_sink.execute(digests) == rows, work)
        meter.assert_copies(work, copies)
    meter.process.stop()
    process = pipeline.start()
    pipeline.wait_until_streaming()
    assert pipeline.verify()["rows"] == 2
    meter.assert_copies("verify", copies + 1, process=process)


@pytest.mark.soak
def test_memory_of_kafka_with_a_row_past_each_limit_and_within_them(source, broker, prefix):
    pipeline = start(source, broker.address(prefix), BUDGET)
    source.execute("INSERT INTO t VALUES (0, '', 0)")
    # Once it is compressed, this is within the topic's own limit.
    source.execute(f"INSERT INTO t VALUES (1, REPEAT('x', {ROW}), 0)")
    assert "message.max.bytes is 1000000" in pipeline.catch_up(expect=STOPPED).log
    assert len(broker.read(f"{prefix}.{source.name}.t")) == 1
    roomier = f"{pipeline.sink}?message.max.bytes=100000000"
    refused = Pipeline(source, roomier, *pipeline.options).catch_up(expect=STOPPED)
    assert "Raise --memory" in refused.log
    pipeline = Pipeline(source, roomier, "--memory", "320MiB")
    position = pipeline.status()["position"]
    process = pipeline.start()
    process.wait_for(lambda: pipeline.status()["position"] != position, "the large row")
    assert process.peak_megabytes() <= 320 + 100 + 2 * ROW / MIB
