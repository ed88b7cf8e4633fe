"""A filter on one partition keeps no row from the target, however briefly it was there."""

import pytest

from harness import KILLED, Pipeline, wait_for
from support.postgres_helpers import (
    DAYS,
    eventually_replicated,
    holding,
    pipeline_for,
    rows_read,
    slots,
)
from support.postgres_judge import assert_replicated

WRITES = "INSERT INTO t VALUES (7, '2026-01-01', 'ok'); DELETE FROM t WHERE id = 1"


def filtered(pg, sql, partition="day1", narrowing="WHERE (id < 0)"):
    alter = f"ALTER PUBLICATION {pg.value('SELECT pubname FROM pg_publication')}"
    return f"{alter} ADD TABLE {partition} {narrowing}; {sql}; {alter} DROP TABLE {partition};"


@pytest.mark.parametrize("publication", ["", "FOR TABLE t"])
@pytest.mark.parametrize("run", ["script", "execute"], ids=["apart", "together"])
def test_rows_that_it_kept_back_arrive_and_no_other_partition_is_read(
    pg, sqlite_sink, publication, run
):
    pg.execute(DAYS)
    pipeline = pipeline_for(pg, sqlite_sink, publication)
    pipeline.catch_up()
    getattr(pg.as_superuser(), run)(filtered(pg, WRITES))
    pg.script("UPDATE day1 SET m = NULL WHERE id = 7; SELECT pg_stat_force_next_flush();")
    pg.as_superuser().script("VACUUM FULL pg_publication_rel; VACUUM pg_publication_rel")
    before = rows_read(pg, "large")
    pipeline.catch_up()
    assert rows_read(pg, "large") - before <= 100
    assert_replicated(pg, sqlite_sink)


def test_a_column_list_takes_no_column_from_the_target(pg, sqlite_sink):
    pg.execute(DAYS)
    pipeline = Pipeline(pg.address, sqlite_sink)
    pipeline.catch_up()
    pg.script(filtered(pg, WRITES, narrowing="(id, at)"))
    assert "read in full" not in pipeline.catch_up().log
    assert_replicated(pg, sqlite_sink)


@pytest.mark.parametrize("commit", [None, 1, 2])
def test_a_new_partitions_rows_arrive_too_whenever_the_pipeline_is_killed(pg, sqlite_sink, commit):
    pg.execute(DAYS)
    pipeline = Pipeline(pg.address, sqlite_sink)
    pipeline.catch_up()
    pg.execute("CREATE TABLE other PARTITION OF t DEFAULT")
    pg.script(filtered(pg, "INSERT INTO t VALUES (8, '2027-01-01', 'ok')", "other"))
    if commit:
        pipeline.start(faults=f"sink.after_commit=kill@{commit}").wait(KILLED)
    pipeline.catch_up()
    assert_replicated(pg, sqlite_sink)


def test_a_running_pipeline_notices_one_filter_after_another(pg, sqlite_sink):
    pg.execute(DAYS.replace("3000", "1"))
    pipeline = Pipeline(pg.address, sqlite_sink)
    pipeline.catch_up()
    process = pipeline.start()
    for number in range(10, 13):
        pg.script(filtered(pg, f"INSERT INTO t VALUES ({number}, '2026-01-01', 'ok')"))
        # Once the slot has passed this, the next filter's trace can take the place of this one's.
        pg.as_superuser().execute("CHECKPOINT")
        eventually_replicated(process, pg, sqlite_sink)
    end = pg.value("SELECT pg_current_wal_lsn()")
    passed = f"""SELECT confirmed_flush_lsn >= '{end}' FROM pg_replication_slots
        WHERE slot_name = '{slots(pg)[0][0]}'"""
    wait_for(lambda: pg.value(passed), "the slot to advance")


def test_a_writer_that_outlasts_the_filter_is_waited_for(pg, sqlite_sink):
    pg.execute(DAYS.replace("3000", "1"))
    pipeline = Pipeline(pg.address, sqlite_sink)
    pipeline.catch_up()
    add, _, drop, _ = filtered(pg, "").split(";")
    pg.execute(add)
    with holding(pg, WRITES):
        pg.execute(drop)
        process = pipeline.start("--until", "caught-up")
        process.wait_for_log("waits for the transactions")
    process.wait()
    assert_replicated(pg, sqlite_sink)


def test_another_publications_filters_have_nothing_read(pg, sqlite_sink):
    pg.execute(DAYS)
    pipeline = Pipeline(pg.address, sqlite_sink)
    pipeline.catch_up()
    pg.script("CREATE PUBLICATION theirs FOR TABLE large WHERE (id < 0); DROP PUBLICATION theirs")
    before = rows_read(pg, "large")
    pipeline.catch_up()
    assert rows_read(pg, "large") == before
