"""No repair deletes the rows that --existing merge or --on-ddl has kept, unless it is told to."""

import json

import pytest

from harness import KILLED, STOPPED, Pipeline
from harness.logs import purge

TABLE = "CREATE TABLE t (id INT PRIMARY KEY, v VARCHAR(20))"
OTHER = "CREATE TABLE other (id INT PRIMARY KEY, n INT); INSERT INTO other VALUES (1, 1)"
KEPT = "INSERT INTO t VALUES (1, 'longer than ten'), (2, 'b')"
LIVE = "INSERT INTO t VALUES (3, 'c'), (4, 'd')"
MANY = 3000  # More kept rows than the checkpoint lists.

both_policies = pytest.mark.parametrize("policy", ["merge", "additive"])


def keep_rows(source, sink, policy, *options, kept=KEPT):
    """Gives a pipeline whose target has the kept rows, and the source's rows 3 and 4."""
    source.execute(f"{TABLE}; {OTHER}")
    if policy == "merge":
        sink.script(f"{TABLE}; {kept}")
        pipeline = Pipeline(source, sink, "--existing", "merge", *options)
    else:
        source.execute(kept)
        pipeline = Pipeline(source, sink, "--on-ddl", policy, *options)
        pipeline.catch_up()
        source.execute("TRUNCATE t")
    source.execute(LIVE)
    pipeline.catch_up()
    return pipeline


def ids(sink):
    return [row[0] for row in sink.execute("SELECT id FROM t WHERE id < 100 ORDER BY id")]


def counts(report):
    return [report[name] for name in ("missing", "extra", "differing", "repaired", "kept")]


def lose(source, sql):
    source.execute(sql)
    purge(source.server)


@pytest.mark.parametrize(
    ("policy", "sink"), [("merge", "mysql"), ("ignore", "sqlite")], indirect=["sink"]
)
def test_verify_and_backfill_spare_kept_rows_and_delete_other_extra_ones(source, sink, policy):
    pipeline = keep_rows(source, sink, policy)
    # With nothing to repair, the option that a pipeline file may hold changes nothing.
    assert counts(pipeline.verify("--delete-kept")) == [0, 0, 0, 0, 2]
    assert "Equal: 2 tables, 3 rows, 2 kept." in pipeline.command("verify").output

    sink.execute("INSERT INTO t VALUES (9, 'stray')")
    assert counts(pipeline.verify("--repair")) == [0, 1, 0, 1, 2]
    assert ids(sink) == [1, 2, 3, 4]
    sink.execute("INSERT INTO t VALUES (9, 'stray')")
    assert "Kept: 2 rows" in pipeline.command("backfill").output
    assert ids(sink) == [1, 2, 3, 4]

    assert counts(pipeline.verify("--repair", "--delete-kept", "--dry-run", expect=1)) == [
        0,
        2,
        0,
        0,
        0,
    ]
    assert counts(pipeline.verify("--repair", "--delete-kept")) == [0, 2, 0, 2, 0]
    pipeline.assert_equal()
    sink.execute("INSERT INTO t VALUES (1, 'stray')")
    assert counts(pipeline.verify("--repair")) == [0, 1, 0, 1, 0]


@both_policies
def test_the_repair_of_a_conflict_spares_kept_rows(source, sqlite_sink, policy):
    pipeline = keep_rows(source, sqlite_sink, policy)
    sqlite_sink.execute("DELETE FROM other")
    source.execute("BEGIN; UPDATE other SET n = 2; UPDATE t SET v = 'x' WHERE id = 3; COMMIT")
    pipeline.catch_up("--on-conflict", "repair")
    assert ids(sqlite_sink) == [1, 2, 3, 4]
    pipeline.assert_equal(["other"])


recoveries = pytest.mark.parametrize(
    "command",
    [["run", "--until", "caught-up", "--on-gap", "recover"], ["recover", "--strategy", "full"]],
)


@recoveries
def test_a_recovery_spares_kept_rows_and_removes_those_deleted_in_the_gap(
    source, sqlite_sink, command
):
    pipeline = keep_rows(source, sqlite_sink, "merge")
    # The source's row replaces the kept one, and is then as any other.
    source.execute("INSERT INTO t VALUES (2, 'mine now')")
    pipeline.catch_up()
    lose(source, "DELETE FROM t WHERE id IN (2, 3); INSERT INTO t VALUES (5, 'e')")
    pipeline.command(*command)
    assert ids(sqlite_sink) == [1, 4, 5]
    assert counts(pipeline.verify()) == [0, 0, 0, 0, 1]

    lose(source, "INSERT INTO t VALUES (6, 'f')")
    pipeline.command(*command, "--delete-kept")
    pipeline.assert_equal()


@recoveries
@pytest.mark.parametrize(
    ("policy", "ddl"), [("additive", "TRUNCATE t"), ("ignore", f"DROP TABLE t; {TABLE}")]
)
def test_rows_that_ddl_took_in_a_gap_are_kept(source, sqlite_sink, command, policy, ddl):
    source.execute(f"{TABLE}; {OTHER}; {KEPT}")
    pipeline = Pipeline(source, sqlite_sink, "--on-ddl", policy)
    pipeline.catch_up()
    lose(source, f"{ddl}; {LIVE}; UPDATE other SET n = 2")
    assert "cannot be told from those kept" in pipeline.command(*command).log
    assert ids(sqlite_sink) == [1, 2, 3, 4]
    # A table that lacks no row at the source is in no doubt.
    pipeline.verify("--only", "other")
    assert counts(pipeline.verify(expect=1)) == [0, 0, 0, 0, 2]
    pipeline.verify("--repair", "--delete-kept")
    pipeline.assert_equal()


def keep_children(source, sink, action, kept):
    """Parent 1 has the kept children from 100 on and the live child 1, and parent 2 has child 2."""
    source.execute(
        "CREATE TABLE p (id INT PRIMARY KEY); INSERT INTO p VALUES (1), (2);"
        "CREATE TABLE t (id INT PRIMARY KEY, p INT,"
        f" FOREIGN KEY (p) REFERENCES p (id) ON DELETE {action});"
        "INSERT INTO t VALUES " + ",".join(f"({100 + i}, 1)" for i in range(kept))
    )
    pipeline = Pipeline(source, sink, "--on-ddl", "additive")
    pipeline.catch_up()
    source.execute("TRUNCATE t; INSERT INTO t VALUES (1, 1), (2, 2); DELETE FROM p WHERE id = 2")
    pipeline.catch_up()
    source.execute("DELETE FROM p")
    return pipeline


@pytest.mark.parametrize(("action", "live"), [("CASCADE", []), ("SET NULL", [1, 2])])
def test_a_foreign_keys_action_does_not_reach_kept_rows(source, sqlite_sink, action, live):
    pipeline = keep_children(source, sqlite_sink, action, 1)
    pipeline.catch_up()
    rows = sqlite_sink.execute("SELECT id, p FROM t ORDER BY id")
    assert rows == [*((key, None) for key in live), (100, 1)]
    assert counts(pipeline.verify()) == [0, 0, 0, 0, 1]


def test_a_cascade_among_unlisted_kept_rows_puts_them_in_doubt(source, sqlite_sink):
    pipeline = keep_children(source, sqlite_sink, "CASCADE", MANY)
    pipeline.catch_up()
    assert counts(pipeline.verify(expect=1)) == [0, 0, 0, 0, MANY + 2]


CHILD = "(id INT PRIMARY KEY, p INT, FOREIGN KEY (p) REFERENCES p (id) ON DELETE CASCADE)"


def make_family(source):
    source.execute(
        "CREATE TABLE p (id INT PRIMARY KEY); INSERT INTO p VALUES (1), (2);"
        f"CREATE TABLE t {CHILD}; INSERT INTO t VALUES (1, 1), (2, 2)"
    )


@pytest.mark.parametrize("older_rows", ["merged", "of a replaced table"])
def test_a_cascade_into_older_rows_stops_their_copy(source, sqlite_sink, older_rows):
    make_family(source)
    if older_rows == "merged":
        sqlite_sink.script(
            "CREATE TABLE t (id INT PRIMARY KEY, p INT); INSERT INTO t VALUES (8, 1), (9, 2)"
        )
        pipeline = Pipeline(source, sqlite_sink, "--existing", "merge")
    else:
        source.execute("INSERT INTO t VALUES (8, 1), (9, 2)")
        pipeline = Pipeline(source, sqlite_sink, "--on-ddl", "additive", "--tables", "p,t")
        pipeline.catch_up()
        source.execute(
            f"CREATE TABLE next {CHILD}; INSERT INTO next VALUES (1, 1), (2, 2);"
            "DROP TABLE t; RENAME TABLE next TO t"
        )
    pipeline.catch_up(faults="copy.after_read=kill", expect=KILLED)
    source.execute("DELETE FROM p WHERE id = 1")
    assert "copied over older rows" in pipeline.catch_up(expect=STOPPED).log
    assert ids(sqlite_sink)[-2:] == [8, 9]
    pipeline.catch_up("--delete-kept")
    assert ids(sqlite_sink) == [2, 9]


def test_a_cascade_is_applied_while_a_table_is_copied_over_its_own_rows(source, sqlite_sink):
    make_family(source)
    pipeline = Pipeline(source, sqlite_sink, "--on-ddl", "additive")
    pipeline.catch_up()
    source.execute("ALTER TABLE t ADD twice INT AS (id * 2); DELETE FROM p WHERE id = 1")
    pipeline.catch_up()
    pipeline.assert_equal()


def test_a_cascade_may_be_allowed_to_delete_kept_rows(source, sqlite_sink):
    pipeline = keep_children(source, sqlite_sink, "CASCADE", 1)
    pipeline.catch_up("--delete-kept")
    pipeline.assert_equal()


@pytest.mark.parametrize(
    ("policy", "sink"), [("merge", "mysql"), ("additive", "sqlite")], indirect=["sink"]
)
def test_reading_a_table_again_spares_kept_rows(source, sink, policy):
    pipeline = keep_rows(source, sink, policy)
    source.execute("ALTER TABLE t MODIFY v VARCHAR(10); DELETE FROM t WHERE id = 3")
    pipeline.catch_up()
    source.execute("ALTER TABLE t ADD n INT")
    pipeline.catch_up()
    assert sink.execute("SELECT id, v FROM t ORDER BY id") == [
        (1, "longer than ten"),
        (2, "b"),
        (4, "d"),
    ]
    assert counts(pipeline.verify()) == [0, 0, 0, 0, 2]


def test_rows_that_a_dropped_partition_took_are_not_mistaken_for_merged_ones(source, sqlite_sink):
    pipeline = keep_rows(source, sqlite_sink, "merge")
    source.execute(
        "ALTER TABLE t PARTITION BY RANGE (id)"
        " (PARTITION low VALUES LESS THAN (4), PARTITION high VALUES LESS THAN MAXVALUE);"
        "ALTER TABLE t DROP PARTITION low"
    )
    pipeline.catch_up()
    assert ids(sqlite_sink) == [1, 2, 4]


@pytest.mark.parametrize("choice", [["--accept-kept"], ["--repair", "--delete-kept"]])
def test_deleted_rows_that_cannot_be_told_from_kept_ones_are_reported(source, sqlite_sink, choice):
    many = "INSERT INTO t (id) VALUES " + ",".join(f"({100 + i})" for i in range(MANY))
    pipeline = keep_rows(source, sqlite_sink, "merge", kept=many)
    assert counts(pipeline.verify()) == [0, 0, 0, 0, MANY]
    lose(source, "DELETE FROM t WHERE id = 3")
    recovery = pipeline.command("recover", "--json")
    assert json.loads(recovery.output)["kept_in_doubt"] == [f"{source.name}.t"]
    assert "cannot be told from those kept" in recovery.log
    assert "may be among the kept rows" in pipeline.command("status").output

    report = pipeline.verify("--repair", expect=1)
    assert counts(report) == [0, 0, 0, 0, MANY + 1]
    assert {"id": 3} in [row["key"] for row in report["differences"] if row["kind"] == "kept"]
    pipeline.verify(*choice)
    left = MANY + 1 if choice == ["--accept-kept"] else 0
    assert counts(pipeline.verify()) == [0, 0, 0, 0, left]
    assert sqlite_sink.value("SELECT COUNT(*) FROM t") == left + 1


def test_a_merge_that_kept_nothing_is_repaired_in_full(source, sqlite_sink):
    pipeline = keep_rows(source, sqlite_sink, "merge", kept="INSERT INTO t VALUES (3, 'old')")
    lose(source, "DELETE FROM t WHERE id = 3")
    assert "Kept" not in pipeline.command("recover").output
    pipeline.assert_equal()
    assert counts(pipeline.verify()) == [0, 0, 0, 0, 0]


def test_an_empty_source_table_is_no_loss_if_its_target_has_only_kept_rows(source, sqlite_sink):
    source.execute(f"{TABLE}; {KEPT}")
    pipeline = Pipeline(source, sqlite_sink, "--on-ddl", "additive")
    pipeline.catch_up()
    source.execute("TRUNCATE t")
    pipeline.catch_up()
    lose(source, f"{LIVE}; DELETE FROM t")
    pipeline.command("recover")
    assert ids(sqlite_sink) == [1, 2]

    source.execute(LIVE)
    pipeline.catch_up()
    lose(source, "DELETE FROM t")
    assert "the last copy" in pipeline.command("recover", expect=STOPPED).log
    assert ids(sqlite_sink) == [1, 2, 3, 4]


def test_a_missed_delete_is_reported_where_a_merge_has_widened_the_key(source, sqlite_sink):
    source.execute(
        "CREATE TABLE t1 (id INT UNSIGNED PRIMARY KEY); CREATE TABLE t2 LIKE t1;"
        "INSERT INTO t1 VALUES (1)"
    )
    pipeline = Pipeline(source, sqlite_sink, "--on-ddl", "additive", "--route", "t?=t")
    pipeline.catch_up()
    source.execute("TRUNCATE t1; INSERT INTO t1 VALUES (2), (3); ALTER TABLE t2 MODIFY id BIGINT")
    pipeline.catch_up()
    lose(source, "DELETE FROM t1 WHERE id = 2")
    recovery = json.loads(pipeline.command("recover", "--json").output)
    assert f"{source.name}.t1" in recovery["kept_in_doubt"]
    pipeline.verify(expect=1)
    assert ids(sqlite_sink) == [1, 2, 3]


def test_a_table_with_no_key_stops_a_repair_before_its_kept_rows_go(source, sqlite_sink):
    source.execute("CREATE TABLE t (id INT); INSERT INTO t VALUES (1), (1)")
    pipeline = Pipeline(source, sqlite_sink, "--on-ddl", "additive")
    pipeline.catch_up()
    source.execute("TRUNCATE t; INSERT INTO t VALUES (3)")
    assert counts(pipeline.verify("--repair")) == [0, 0, 0, 0, 2]
    assert "--delete-kept" in pipeline.command("backfill", expect=2).log
    lose(source, "INSERT INTO t VALUES (4)")
    assert "--delete-kept" in pipeline.command("recover", expect=STOPPED).log
    assert ids(sqlite_sink) == [1, 1, 3]
    pipeline.command("recover", "--delete-kept")
    pipeline.assert_equal()


def test_kept_rows_with_a_masked_key_are_spared(source, sqlite_sink):
    source.execute("CREATE TABLE t (k VARCHAR(80) PRIMARY KEY); INSERT INTO t VALUES ('secret')")
    pipeline = Pipeline(source, sqlite_sink, "--on-ddl", "additive", "--mask", "t.k=hmac:pepper")
    pipeline.catch_up()
    source.execute("TRUNCATE t; INSERT INTO t VALUES ('other')")
    pipeline.command("backfill")
    assert sqlite_sink.value("SELECT COUNT(*) FROM t") == 2
    assert counts(pipeline.verify("--repair")) == [0, 0, 0, 0, 1]


@both_policies
def test_rows_that_the_first_release_kept_are_spared(source, sqlite_sink, policy):
    pipeline = keep_rows(source, sqlite_sink, policy)
    # Its table entries are today's without this member.
    sqlite_sink.script(
        "UPDATE _tailrace_checkpoint SET value = json_remove(value, '$.kept')"
        " WHERE name LIKE 'table/%'; DELETE FROM _tailrace_checkpoint WHERE name = 'sink/seal'"
    )
    sqlite_sink.execute("INSERT INTO other VALUES (9, 9)")
    assert counts(pipeline.verify("--repair")) == [0, 1, 0, 1, 2]
    assert ids(sqlite_sink) == [1, 2, 3, 4]


def test_rows_that_postgres_truncated_are_spared(postgres_server, sqlite_sink):
    with postgres_server.database() as source:
        source.execute(f"{TABLE}; {KEPT}")
        pipeline = Pipeline(source.address, sqlite_sink, "--on-ddl", "additive")
        pipeline.catch_up()
        source.execute("INSERT INTO t VALUES (5, 'e')")
        source.execute(f"TRUNCATE t; {LIVE}")
        assert counts(pipeline.verify("--repair")) == [0, 0, 0, 0, 3]
        assert ids(sqlite_sink) == [1, 2, 3, 4, 5]
