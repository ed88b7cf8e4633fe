"""A pipeline never makes a PostgreSQL source refuse a write, keep a slot or wait to shut down."""

import json
import os
import signal
import subprocess

import psycopg
import pytest

from harness import STOPPED, Pipeline, free_port, wait_for
from harness.postgres import PostgresServer, postgres_tool
from harness.process import spawn
from harness.program import PROGRAM
from support.postgres_helpers import (
    ONE_TABLE,
    eventually_replicated,
    holding,
    phases,
    published,
    slots,
)
from support.postgres_judge import assert_replicated

UNFIT = {
    "no key": "CREATE TABLE u (id int)",
    "nothing": "CREATE TABLE u (id int PRIMARY KEY); ALTER TABLE u REPLICA IDENTITY NOTHING",
    "deferrable": "CREATE TABLE u (id int PRIMARY KEY DEFERRABLE)",
    "dropped index": """CREATE TABLE u (id int NOT NULL); CREATE UNIQUE INDEX i ON u (id);
        ALTER TABLE u REPLICA IDENTITY USING INDEX i; DROP INDEX i""",
    "partition": """CREATE TABLE u (id int) PARTITION BY LIST (id);
        ALTER TABLE u REPLICA IDENTITY FULL; CREATE TABLE u1 PARTITION OF u DEFAULT""",
    "virtual": """CREATE TABLE u (id int PRIMARY KEY, twice int GENERATED ALWAYS AS (2 * id));
        ALTER TABLE u REPLICA IDENTITY FULL""",
}
WRITES = "INSERT INTO u VALUES (1), (2); UPDATE u SET id = id + 10; DELETE FROM u WHERE id = 11"


def advised_sql(log):
    return log[log.rindex("run: ") + len("run: ") :].splitlines()[0]


@pytest.mark.parametrize("kind", UNFIT)
def test_a_first_run_refuses_a_table_whose_writes_would_fail(pg, sqlite_sink, kind):
    pg.execute(f"{ONE_TABLE}; {UNFIT[kind]}")
    pipeline = Pipeline(pg.address, sqlite_sink)
    assert "public.u" in pipeline.command("check", expect=1).output
    log = pipeline.catch_up(expect=2).log
    assert (slots(pg), pg.execute("SELECT 1 FROM pg_publication")) == ([], [])
    pg.execute(WRITES)
    pg.execute(advised_sql(log))
    pipeline.catch_up()
    pg.execute(WRITES.replace("(2)", "(3)"))
    pipeline.catch_up()
    assert sqlite_sink.execute("SELECT id FROM u ORDER BY id") == [(13,), (22,)]


def test_replica_identity_full_sets_it_now_and_later(pg, sqlite_sink):
    pg.execute(f"{ONE_TABLE}; {UNFIT['partition']}")
    assert (
        "refuse or full"
        in Pipeline(f"{pg.address}?replica-identity=x", sqlite_sink).catch_up(expect=2).log
    )
    pipeline = Pipeline(f"{pg.address}?replica-identity=full", sqlite_sink)
    pipeline.command("check")
    assert pg.execute("SELECT relname FROM pg_class WHERE relreplident = 'f'") == [("u",)]
    pipeline.catch_up()
    pg.execute("CREATE TABLE u2 PARTITION OF u FOR VALUES IN (1, 12); CREATE TABLE w (n int)")
    pg.execute(f"{WRITES}; INSERT INTO w VALUES (1); UPDATE w SET n = 2")
    pipeline.catch_up()
    pg.execute("UPDATE u SET id = 1; UPDATE w SET n = 3")
    pipeline.catch_up()
    assert_replicated(pg, sqlite_sink)
    assert pg.value("SELECT relreplident FROM pg_class WHERE relname = 't'") == "d"


def test_a_table_that_appears_or_changes_later_waits_unpublished(pg, sqlite_sink):
    pg.execute(f"{ONE_TABLE}; CREATE TABLE w (id int PRIMARY KEY); INSERT INTO w VALUES (1)")
    pipeline = Pipeline(pg.address, sqlite_sink)
    pipeline.catch_up()
    process = pipeline.start()
    pg.execute("CREATE TABLE u (id int); ALTER TABLE w DROP CONSTRAINT w_pkey")
    process.wait_for(lambda: published(pg) == ["t"], "w was withdrawn", timeout=20)
    pg.execute(f"{WRITES}; UPDATE w SET id = 2; UPDATE t SET v = 2")
    process.wait_for(lambda: sqlite_sink.value("SELECT v FROM t") == 2, "t went on")
    waiting = {"public.t": "streaming", "public.u": "waiting", "public.w": "waiting"}
    process.wait_for(lambda: phases(pipeline) == waiting, "status showed the waits")
    assert "ALTER TABLE" in pipeline.command("status").output
    process.stop()

    pg.execute("UPDATE t SET v = 3")
    assert "public.u has no replica identity" in pipeline.catch_up(expect=STOPPED).log
    assert sqlite_sink.execute("SELECT v, (SELECT id FROM w) FROM t") == [(3, 1)]
    assert "not being replicated" in pipeline.command("verify", expect=2, timeout=60).log
    assert pipeline.verify("--only", "t")["equal"]
    pg.execute("ALTER TABLE u REPLICA IDENTITY FULL; ALTER TABLE w ADD PRIMARY KEY (id)")
    pipeline.catch_up()
    assert_replicated(pg, sqlite_sink)
    assert set(phases(pipeline).values()) == {"streaming"}


def test_a_new_partition_with_no_identity_takes_updates_while_the_pipeline_is_down(pg, sqlite_sink):
    pg.execute(f"{UNFIT['partition']}; ALTER TABLE u1 REPLICA IDENTITY FULL")
    pipeline = Pipeline(pg.address, sqlite_sink)
    pipeline.catch_up()
    pg.execute("CREATE TABLE u2 PARTITION OF u FOR VALUES IN (1, 2, 11, 12)")
    pg.execute(WRITES)
    pg.execute(advised_sql(pipeline.catch_up(expect=STOPPED).log))
    pipeline.catch_up()
    assert_replicated(pg, sqlite_sink)


def test_a_table_that_leaves_the_selection_leaves_the_publication(pg, sqlite_sink):
    pg.execute(f"{ONE_TABLE}; CREATE TABLE scratch (id int PRIMARY KEY)")
    pipeline = Pipeline(pg.address, sqlite_sink)
    pipeline.catch_up()
    pipeline.catch_up("--exclude", "public.scratch")
    assert published(pg) == ["t"]
    pg.execute("ALTER TABLE scratch DROP CONSTRAINT scratch_pkey; UPDATE scratch SET id = 2")


def as_the_first_release_left_it(pg, sink):
    """Turns a checkpoint in SQLite, a slot and a publication into those of release 0.1."""
    entries = dict(sink.execute("SELECT name, value FROM _tailrace_checkpoint"))
    for name in entries:
        if name.startswith("source/table/"):
            entry = json.loads(entries[name])
            prefix = name.replace("table", "partition") + "/"
            heaps = {
                n.split("/")[-1]: json.loads(entries[n]) for n in entries if n.startswith(prefix)
            }
            heaps |= {name.split("/")[-1]: entry["heap"]} if "heap" in entry else {}
            old = {
                key: entry[key]
                for key in ("table", "suspended", "last_number", "edits", "membership")
            }
            old["files"] = {oid: heap["file"] for oid, heap in heaps.items()}
            update = "UPDATE _tailrace_checkpoint SET value = ? WHERE name = ?"
            sink.execute(update, (json.dumps(old), name))
    sink.execute(
        "DELETE FROM _tailrace_checkpoint"
        " WHERE name IN ('sink/seal', 'source/horizon') OR name LIKE 'source/partition/%'"
    )
    ((slot,),) = slots(pg)
    pg.execute(f"ALTER PUBLICATION {slot} SET (publish_via_partition_root)")
    wait_for(
        lambda: not pg.value("SELECT bool_or(active) FROM pg_replication_slots"), "a free slot"
    )
    with psycopg.connect(pg.address, autocommit=True, replication="database") as replication:
        replication.execute(f"ALTER_REPLICATION_SLOT {slot} (FAILOVER false)")
    return slot


def test_what_the_first_release_made_goes_on_and_is_mended(pg, sqlite_sink):
    pg.execute(
        f"""{ONE_TABLE}; CREATE TYPE mood AS ENUM ('ok');
        CREATE TABLE p (id int PRIMARY KEY, m mood) PARTITION BY RANGE (id);
        CREATE TABLE p0 PARTITION OF p FOR VALUES FROM (0) TO (10);
        CREATE TABLE p1 PARTITION OF p FOR VALUES FROM (10) TO (20);
        INSERT INTO p VALUES (1, 'ok'), (11, 'ok')"""
    )
    pipeline = Pipeline(pg.address, sqlite_sink)
    pipeline.catch_up()
    slot = as_the_first_release_left_it(pg, sqlite_sink)
    pg.execute(f"CREATE TABLE u (id int); ALTER PUBLICATION {slot} ADD TABLE u")
    pg.execute("UPDATE t SET v = 2; UPDATE p SET id = 12 WHERE id = 1; INSERT INTO p VALUES (2)")
    assert "read in full" not in pipeline.catch_up(expect=STOPPED).log
    pg.execute(f"{WRITES}; DROP TABLE u; DROP TABLE p0; UPDATE p SET m = NULL")
    assert "read in full" not in pipeline.catch_up().log
    assert_replicated(pg, sqlite_sink)
    assert pg.value(f"SELECT failover FROM pg_replication_slots WHERE slot_name = '{slot}'")


@pytest.mark.parametrize("settings", ["", "?slot=named", "?slot=theirs&publication=theirs"])
def test_a_refused_first_run_leaves_the_source_as_it_was(pg, sqlite_sink, settings):
    pg.execute(f"{ONE_TABLE}; CREATE PUBLICATION theirs FOR TABLE t")
    pg.execute("SELECT pg_create_logical_replication_slot('theirs', 'pgoutput')")
    sqlite_sink.script(
        "CREATE TABLE t (id INTEGER PRIMARY KEY, v INT); INSERT INTO t VALUES (5, 5)"
    )
    assert (
        "already holds rows" in Pipeline(pg.address + settings, sqlite_sink).catch_up(expect=2).log
    )
    assert slots(pg) == pg.execute("SELECT pubname FROM pg_publication") == [("theirs",)]


def test_a_new_slot_is_one_that_a_standby_keeps(pg, sqlite_sink):
    pg.execute(ONE_TABLE)
    Pipeline(f"{pg.address}?slot=kept", sqlite_sink).catch_up()
    assert pg.value("SELECT failover FROM pg_replication_slots WHERE slot_name = 'kept'")


def test_pipelines_with_positions_of_their_own_have_slots_of_their_own(pg):
    pg.execute(ONE_TABLE)
    east, west = Pipeline(pg.address, "-"), Pipeline(pg.address, "-")
    east.catch_up()
    pg.execute("INSERT INTO t VALUES (2, 2)")
    west.catch_up()
    assert [message["after"]["id"] for message in east.catch_up().messages] == [2]
    assert len(slots(pg)) == 2


def test_two_servers_of_one_canal_destination_have_slots_of_their_own(pg):
    pg.execute("CREATE TABLE t (id int PRIMARY KEY)")
    for _ in range(2):
        server = Pipeline(pg.address, f"canal://127.0.0.1:{free_port()}/example").start()
        server.wait_for_log("starting 1 tables")
    assert len(slots(pg)) == 2


def test_a_slot_that_another_pipeline_reads_is_not_taken_from_it(pg, sqlite_sink):
    pg.execute(ONE_TABLE)
    first = Pipeline(f"{pg.address}?slot=shared", sqlite_sink).start()
    first.wait_for_log("copy finished")
    assert "in use" in Pipeline(f"{pg.address}?slot=shared", "-").catch_up(expect=2).log
    pg.execute("UPDATE t SET v = 2")
    eventually_replicated(first, pg, sqlite_sink)
    assert "trying again" not in first.log


def test_sigterm_ends_the_wait_for_a_slot_and_leaves_none(pg, postgres_sink):
    pg.execute(ONE_TABLE)
    with holding(postgres_sink, "SELECT pg_current_xact_id()"):
        process = Pipeline(pg.address, "-").start()
        process.wait_for(lambda: slots(pg), "it began to make the slot")
        process.signal(signal.SIGTERM)
        process.wait(timeout=30)
        assert (slots(pg), pg.execute("SELECT 1 FROM pg_publication")) == ([], [])


def wait_for_standbys(server, names):
    server.execute(f"ALTER SYSTEM SET synchronous_standby_names = '{names}'")
    server.execute("SELECT pg_reload_conf()")
    wait_for(lambda: server.execute("SHOW synchronous_standby_names") == [(names,)], "the setting")


def test_no_commit_is_left_waiting_for_the_pipeline_or_behind_it(sqlite_sink):
    with PostgresServer() as server, server.database() as pg:
        pg.execute(f"{ONE_TABLE}; {UNFIT['no key']}")
        wait_for_standbys(server, "absent")
        # Its ALTER TABLE would keep u locked for as long as it waited for that standby.
        pipeline = Pipeline(f"{pg.address}?replica-identity=full", sqlite_sink)
        pipeline.catch_up(timeout=40)
        process = pipeline.start()
        streaming = "SELECT 1 FROM pg_stat_replication WHERE state = 'streaming'"
        process.wait_for(lambda: server.execute(streaming), "the stream")

        wait_for_standbys(server, "*")
        write = spawn([postgres_tool("psql"), "--command=UPDATE t SET v = 2", pg.address])
        assert "synchronous_standby_names has *" in process.wait(2, timeout=40).log
        wait_for_standbys(server, 'ANY 1 (absent, "Tailrace")')
        assert "has Tailrace" in pipeline.command("check", expect=1).output
        assert "has Tailrace" in pipeline.catch_up(expect=2).log
        wait_for_standbys(server, "")
        assert write.wait(timeout=60) == 0
        pipeline.catch_up()
        assert_replicated(pg, sqlite_sink)


def test_a_stalled_sink_does_not_keep_the_source_from_shutting_down():
    with PostgresServer() as server, server.database() as pg:
        pg.execute("CREATE TABLE t (id int PRIMARY KEY, body text)")
        pipeline = Pipeline(pg.address, "-", "--memory", "16MiB")
        pipeline.catch_up()
        pg.script("INSERT INTO t SELECT count(*), repeat('x', 100000) FROM t;\n" * 400)
        unread, output = os.pipe()
        command = [PROGRAM, "run", *map(str, pipeline.arguments())]
        process = spawn(command, stdout=output, stderr=subprocess.DEVNULL)
        try:
            blocked = "SELECT 1 FROM pg_stat_activity WHERE wait_event = 'WalSenderWriteData'"
            wait_for(lambda: server.execute(blocked), "the stream to back up")
            server.process.send_signal(signal.SIGINT)
            assert server.process.wait(timeout=30) == 0
        finally:
            process.kill()
            server.process.wait(timeout=60)
            os.close(unread)
            os.close(output)
            server.start()
