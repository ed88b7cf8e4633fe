"""A first run takes its position while the source is being written."""

import json
import random
import time

import pytest

from harness import Pipeline, SqliteDatabase


def test_a_read_ends_when_the_gtids_are_ahead_of_the_offset(source, sqlite_sink):
    """A position is like that if a write came between the two queries that took it."""
    source.execute("CREATE TABLE t (id INT PRIMARY KEY); INSERT INTO t VALUES (1)")
    pipeline = Pipeline(source, sqlite_sink)
    pipeline.catch_up()
    source.execute("INSERT INTO t VALUES (2)")
    entry = "FROM _tailrace_checkpoint WHERE name = 'position'"
    stored = json.loads(sqlite_sink.value(f"SELECT value {entry}"))
    ahead = json.loads(stored["position"]) | {"gtids": source.value("SELECT @@gtid_executed")}
    stored["position"] = json.dumps(ahead)
    sqlite_sink.script(
        f"UPDATE _tailrace_checkpoint SET value = '{json.dumps(stored)}' WHERE name = 'position';"
        "DELETE FROM _tailrace_checkpoint WHERE name = 'sink/seal'"
    )
    pipeline.command("backfill", timeout=20)
    pipeline.assert_equal()


@pytest.mark.soak
def test_a_copy_ends_when_the_last_write_came_as_the_position_was_taken(source_server, tmp_path):
    """The write has to fall between two queries, which about one start in some hundreds meets."""
    chance = random.Random(1)
    for number in range(1000):
        source = source_server.create_database()
        pipeline = Pipeline(source, SqliteDatabase(tmp_path / f"{number}.db"))
        process = pipeline.start()
        time.sleep(chance.uniform(0.005, 0.035))
        source.execute("CREATE TABLE t (id INT PRIMARY KEY); INSERT INTO t VALUES (1)")
        pipeline.wait_until_equal(timeout=20)
        process.kill()
        source.close()
        source_server.drop_databases()
