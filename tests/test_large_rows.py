"""Large rows arrive whole, in no more than --memory, 100 MiB and twice the largest row."""

import hashlib
import shutil

import pytest
from busy_shop import fill

from harness import Pipeline
from harness.paimon import Lake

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


def start(source, sink, memory):
    source.execute("CREATE TABLE t (id INT PRIMARY KEY, v LONGBLOB, n INT)")
    pipeline = Pipeline(source, sink, "--memory", f"{memory}MiB", "--commit-interval", 0)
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


@pytest.mark.parametrize(("size", "memory"), SIZES)
def test_memory_of_postgres_in_writing(source, postgres_sink, size, memory):
    pipeline = start(source, postgres_sink, memory)
    insert_large(source, size, range(4))
    process = pipeline.start()
    count = "SELECT count(*) FROM t"
    process.wait_for(lambda: postgres_sink.execute(count) == [(4,)], "all four rows")
    assert_within_bound(process, size, memory)
    digests = "SELECT id, md5(v) FROM t ORDER BY id"
    assert postgres_sink.execute(digests) == source.execute(digests)


@pytest.mark.soak
@pytest.mark.parametrize("kind", ["sqlite", "mysql", "postgres"])
def test_memory_of_a_sql_sink_in_verify_and_backfill(source, request, kind):
    # PostgreSQL's rows are read back as hex, which its client library holds twice.
    memory = 256 if kind == "postgres" else 16
    pipeline = start(source, request.getfixturevalue(f"{kind}_sink"), memory)
    insert_large(source, 50_000_000, range(4))
    for command in ["verify", "backfill"]:
        process = pipeline.start()
        pipeline.wait_until_streaming()
        pipeline.command(command)
        assert_within_bound(process, 50_000_000, memory)
        process.stop()


@pytest.mark.soak
def test_memory_of_json_lines_with_a_row_before_and_after(source, tmp_path):
    pipeline = start(source, f"jsonl:{tmp_path}", 256)
    insert_large(source, 50_000_000, range(4))
    for key in range(4):
        source.execute(f"UPDATE t SET n = 1 WHERE id = {key}")
    process = pipeline.start()
    # Each of the twelve values is a third longer in base64.
    written = lambda: sum(file.stat().st_size for file in tmp_path.glob("**/*"))  # noqa: E731
    process.wait_for(lambda: written() > 12 * 50_000_000 * 4 / 3, "every line", timeout=600)
    assert_within_bound(process, 50_000_000, 256)
    process.stop()
    shutil.rmtree(tmp_path)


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


LARGE = "REPEAT(RANDOM_BYTES(1000), 50000)"


def peak_while(pipeline, done):
    """The peak of a new process, in MiB, by the time that `done` is true."""
    process = pipeline.start()
    process.wait_for(done, "the large rows", timeout=600)
    peak = process.peak_megabytes()
    process.stop()
    return peak


@pytest.mark.parametrize(
    "kind", ["sqlite", *(pytest.param(k, marks=pytest.mark.soak) for k in ["mysql", "postgres"])]
)
def test_memory_of_rows_larger_than_the_budget_in_the_stream_and_a_backfill(source, request, kind):
    sink = request.getfixturevalue(f"{kind}_sink")
    pipeline = start(source, sink, 16)
    bound = 16 + 100 + 2 * 50_000_000 / MIB
    source.execute(f"INSERT INTO t VALUES (1, {LARGE}, 0), (2, {LARGE}, 0)")
    source.execute("UPDATE t SET n = 1")
    changed = lambda: sink.execute("SELECT count(*) FROM t WHERE n = 1") == [(2,)]  # noqa: E731
    assert peak_while(pipeline, changed) <= bound

    process = pipeline.start()
    pipeline.wait_until_streaming()
    pipeline.command("backfill")
    assert process.peak_megabytes() <= bound
    assert pipeline.verify()["rows"] == 2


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


@pytest.mark.soak
@pytest.mark.parametrize("kind", ["sqlite", "mysql", "postgres"])
def test_memory_of_a_transaction_that_replaces_several_large_values(source, request, kind):
    sink = request.getfixturevalue(f"{kind}_sink")
    pipeline = start(source, sink, 16)
    insert_large(source, 50_000_000, range(3))
    source.execute(f"UPDATE t SET v = {LARGE}, n = 1")
    changed = lambda: sink.execute("SELECT count(*) FROM t WHERE n = 1") == [(3,)]  # noqa: E731
    assert peak_while(pipeline, changed) <= 16 + 100 + 2 * 50_000_000 / MIB
    assert pipeline.verify()["rows"] == 3
