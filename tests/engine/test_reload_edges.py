"""Reloads at their edges: sources with no tables, kept rows, odd targets and odd values."""

import json

import pytest

from harness import KILLED, STOPPED, Pipeline
from harness.jsonl import read_folder
from harness.kafka import Record
from harness.logs import purge
from harness.postgres import assert_same
from harness.redo import Column, RedoDatabase
from support.oracle_history import ID, stored
from support.reloads import (
    RETYPE,
    assert_reloaded,
    copied,
    is_postgres,
    is_sqlite,
    open_target,
    shadows,
    stop_before_swap,
)

RELOAD = "--on-rule-change", "reload"
MASK = "--mask", "t.name=null"
ADDITIVE = "--on-ddl", "additive"
REFUSED = 2


@pytest.fixture(params=["mysql", "mariadb"])
def target(request):
    return open_target(request)


def definition(target, table="t"):
    return target.execute(f"SHOW CREATE TABLE {table}")[0][1]


def documented_account(database):
    database.server.execute(
        "CREATE USER IF NOT EXISTS documented IDENTIFIED BY 'secret';"
        "GRANT SELECT, INSERT, UPDATE, DELETE, CREATE, ALTER, DROP, TRIGGER"
        f" ON `{database.name}`.* TO documented"
    )
    return f"mysql://documented:secret@127.0.0.1:{database.server.port}/{database.name}"


@pytest.mark.parametrize("rule", [("--mask", "T.V=null"), ("--route", "T=other")])
def test_a_source_with_no_tables_to_read_refuses_a_reload(tmp_path, sqlite_sink, rule):
    oracle = RedoDatabase(tmp_path)
    table = oracle.create("T", ID, Column("V", length=20))
    oracle.export()
    transaction = oracle.begin(slot=9)
    transaction.insert(table, stored((1, "one")))
    transaction.commit()
    oracle.logs.switch()
    pipeline = Pipeline(oracle.address + "&gap-wait=0", sqlite_sink, "--from", "earliest")
    pipeline.catch_up()
    pipeline.command("check")
    run = pipeline.catch_up(*rule, *RELOAD, expect=None, timeout=15)
    after = pipeline.catch_up(expect=None, timeout=15)
    assert (run.status, after.status) == (REFUSED, 0), run.log + after.log
    assert sqlite_sink.execute("SELECT * FROM T") == [(1, "one")]


@pytest.mark.parametrize(
    "ddl",
    [
        "TRUNCATE t",
        "ALTER TABLE t DROP v",
        "DROP TABLE t; CREATE TABLE t (id INT PRIMARY KEY, v INT, name VARCHAR(20))",
    ],
)
def test_what_additive_would_keep_is_not_lost_to_a_reload_under_way(source, sqlite_sink, ddl):
    pipeline = copied(source, sqlite_sink, *ADDITIVE, *RELOAD)
    source.execute(ddl)
    assert "--delete-kept" in pipeline.catch_up(*MASK, expect=STOPPED).log
    assert sqlite_sink.value("SELECT COUNT(v) FROM t") == 3
    pipeline.catch_up(*MASK, "--delete-kept")
    assert sqlite_sink.value("SELECT COUNT(name) FROM t") == 0


def test_a_table_that_additive_keeps_after_a_drop_does_not_silently_stay_unmasked(
    source, sqlite_sink
):
    pipeline = copied(source, sqlite_sink, *ADDITIVE, *RELOAD)
    source.execute("DROP TABLE t")
    assert "--delete-kept" in pipeline.catch_up("--drop-column", "t.name", expect=STOPPED).log


@pytest.mark.parametrize("consent", [(), ("--delete-kept",)])
def test_a_new_mask_does_not_pass_over_the_kept_rows_of_a_dropped_shard(
    source, sqlite_sink, consent
):
    for shard in "s_1", "s_2":
        source.execute(f"CREATE TABLE {shard} (id INT PRIMARY KEY, v INT)")
        source.execute(f"INSERT INTO {shard} VALUES (1, 1)")
    pipeline = Pipeline(source, sqlite_sink, "--route", "s_*=s", *ADDITIVE, *RELOAD)
    pipeline.catch_up()
    source.execute("DROP TABLE s_2")
    pipeline.catch_up()
    run = pipeline.catch_up("--mask", "s_*.v=null", *consent, expect=None)
    assert run.status == (0 if consent else REFUSED), run.log
    assert sqlite_sink.value("SELECT COUNT(v) FROM s") == (0 if consent else 2)


def test_consumers_lose_stale_rows_when_a_route_comes_back(source, tmp_path):
    pipeline = copied(source, f"jsonl:{tmp_path}/out", *RELOAD)
    pipeline.catch_up("--route", "t=other")
    source.execute("DELETE FROM t WHERE id = 1")
    pipeline.catch_up("--route", "t=other")
    earlier = len(read_folder(tmp_path / "out"))
    pipeline.catch_up()
    assert "truncate" in [m["op"] for m in read_folder(tmp_path / "out")[earlier:]]


def test_a_foreign_key_that_the_account_cannot_see_still_refers_to_the_table(source, target):
    pipeline = copied(source, documented_account(target))
    other = target.server.create_database()
    other.execute(f"CREATE TABLE child (id INT, FOREIGN KEY (id) REFERENCES {target.name}.t (id))")
    source.execute(RETYPE)
    pipeline.catch_up()
    assert "_tailrace_new" not in definition(other, "child")
    other.execute("INSERT INTO child VALUES (1)")


def test_odd_values_outlast_the_copy_from_the_shadow(source, target):
    source.execute(
        "SET sql_mode = 'ALLOW_INVALID_DATES,NO_AUTO_VALUE_ON_ZERO';"
        "CREATE TABLE t (id INT AUTO_INCREMENT PRIMARY KEY, v INT, e ENUM('a', ''),"
        " twin ENUM('x', 'X'), d DATE, s TIMESTAMP NULL, g INT AS (h + 1), h INT INVISIBLE);"
        "INSERT INTO t (id, v, e, twin, d, s, h) VALUES (0, 1, 'bad', 2, '2020-02-31', 0, 1),"
        " (1, 1, '', 1, 0, NULL, 2); SET sql_mode = DEFAULT"
    )
    pipeline = Pipeline(source, target)
    pipeline.catch_up()
    target.execute("CREATE TRIGGER mine BEFORE INSERT ON t FOR EACH ROW SET @seen = 1")
    source.execute(f"SET sql_mode = 'ALLOW_INVALID_DATES,NO_AUTO_VALUE_ON_ZERO'; {RETYPE}")
    source.execute("SET sql_mode = DEFAULT")
    assert "copying the new rows" in pipeline.catch_up().log
    assert target.value("SELECT twin + 0 FROM t WHERE id = 0") == 2
    assert pipeline.verify()["equal"]


@pytest.mark.parametrize("target", ["mysql"], indirect=True)
@pytest.mark.parametrize(
    ("change", "trace"),
    [
        ("ADD INDEX late ((id + 1))", "late"),
        ("PARTITION BY HASH (id) PARTITIONS 2", "PARTITION"),
        ("DROP INDEX mine, ADD UNIQUE mine (name)", "UNIQUE"),
    ],
)
def test_mysql_keeps_what_the_user_changes_during_a_reload(source, target, change, trace):
    pipeline = copied(source, target)
    target.execute("ALTER TABLE t ADD INDEX mine (name)")
    source.execute(RETYPE)
    stop_before_swap(pipeline)
    target.execute(f"ALTER TABLE t {change}")
    pipeline.catch_up()
    assert trace in definition(target)


def test_a_table_with_a_long_name_and_a_check_is_reloaded(source, mysql_sink):
    name = "n" * 60
    pipeline = copied(source, mysql_sink, "--route", f"t={name}")
    mysql_sink.execute(f"ALTER TABLE {name} ADD CONSTRAINT positive CHECK (id > 0)")
    source.execute(RETYPE)
    pipeline.catch_up()
    assert "positive" in definition(mysql_sink, name)


@pytest.mark.parametrize("target", ["mariadb"], indirect=True)
def test_the_history_of_a_versioned_table_outlasts_a_reload(source, target):
    pipeline = copied(source, target)
    target.execute("ALTER TABLE t ADD SYSTEM VERSIONING")
    source.execute("DELETE FROM t WHERE id = 1")
    pipeline.catch_up()
    assert "SYSTEM VERSIONING" in pipeline.catch_up(*MASK, *RELOAD, expect=STOPPED).log
    assert target.value("SELECT COUNT(*) FROM t FOR SYSTEM_TIME ALL WHERE id = 1") == 1


def test_sqlite_reloads_a_table_whose_check_names_it(source, sqlite_sink):
    sqlite_sink.script(
        "CREATE TABLE t (id INTEGER PRIMARY KEY, v INTEGER, name TEXT, CHECK (t.id > 0))"
    )
    pipeline = copied(source, sqlite_sink, *RELOAD)
    pipeline.catch_up("--filter", "t=v > 2")
    assert sqlite_sink.execute("SELECT id FROM t") == [(3,)]
    assert "CHECK" in sqlite_sink.value("SELECT sql FROM sqlite_schema WHERE name = 't'")


@pytest.mark.parametrize("target", ["mysql", "postgres", "sqlite"], indirect=True)
def test_an_index_of_the_user_follows_a_column_that_a_new_rule_renames(source, target):
    pipeline = copied(source, target, *RELOAD)
    target.execute("CREATE INDEX by_name ON t (name)")
    pipeline.catch_up("--rename-column", "t.name=title")
    is_mysql = not is_postgres(target) and not is_sqlite(target)
    target.execute("DROP INDEX by_name" + (" ON t" if is_mysql else ""))


@pytest.mark.parametrize("target", ["postgres", "sqlite"], indirect=True)
def test_an_odd_name_with_indexes_is_reloaded_twice(source, target):
    name = "`é (x) USING \"'%s`"
    source.execute(f"CREATE TABLE {name} (id INT PRIMARY KEY, v INT, w INT, KEY (v), UNIQUE (w))")
    source.execute(f"INSERT INTO {name} VALUES (1, 1, 1)")
    pipeline = Pipeline(source, target)
    pipeline.catch_up()
    for scale in 2, 3:
        source.execute(f"ALTER TABLE {name} MODIFY v DECIMAL(12, {scale})")
        assert "is reloaded" in pipeline.catch_up().log
    source.execute(f"ALTER TABLE {name} DROP INDEX v, DROP v")
    pipeline.catch_up()
    assert pipeline.verify()["equal"]
    assert shadows(target) == []


def test_an_unlogged_table_stays_unlogged(source, postgres_sink):
    pipeline = copied(source, postgres_sink)
    postgres_sink.execute("ALTER TABLE t SET UNLOGGED")
    source.execute(RETYPE)
    pipeline.catch_up()
    assert postgres_sink.value("SELECT relpersistence FROM pg_class WHERE relname = 't'") == "u"


@pytest.mark.parametrize("ddl", [RETYPE, "TRUNCATE t"])
def test_emptying_a_table_deletes_no_row_of_one_that_refers_to_it(source, postgres_sink, ddl):
    pipeline = copied(source, postgres_sink)
    postgres_sink.execute(
        "CREATE TABLE notes (id INT REFERENCES t ON DELETE CASCADE); INSERT INTO notes VALUES (1)"
    )
    source.execute(ddl)
    assert "part of a foreign key" in pipeline.catch_up(expect=STOPPED).log
    assert postgres_sink.value("SELECT COUNT(*) FROM notes") == 1


def test_values_written_during_a_reload_stop_a_rename_out_of_the_selection(source, sqlite_sink):
    pipeline = copied(source, sqlite_sink, "--exclude", "gone")
    sqlite_sink.execute("ALTER TABLE t ADD note INT")
    source.execute(RETYPE)
    pipeline.catch_up(faults="pipeline.after_alter=kill@1", expect=KILLED)
    sqlite_sink.execute("UPDATE t SET note = 5")
    source.execute("RENAME TABLE t TO gone")
    pipeline.catch_up(expect=STOPPED)
    assert sqlite_sink.value("SELECT COUNT(note) FROM t") == 3


def test_a_postgres_source_passes_check_and_takes_new_rules(pg, postgres_sink):
    pg.execute("CREATE TABLE t (id INT PRIMARY KEY, v INT, name TEXT)")
    pg.execute("INSERT INTO t VALUES (1, 1, 'a'), (2, 2, 'b')")
    rules = "--filter", "t=name <> 'a'", "--mask", "t.v=null"
    pipeline = Pipeline(pg.address, postgres_sink.address)
    pipeline.catch_up(*rules)
    assert "rules" not in pipeline.command("check", *rules).output
    pg.execute("ALTER TABLE t ADD w INT; INSERT INTO t VALUES (3, 3, 'c', 3)")
    pipeline.catch_up(*RELOAD)
    assert_same(pg, postgres_sink)


def test_check_foresees_that_a_reload_is_refused(source, sqlite_sink):
    pipeline = copied(source, sqlite_sink, *ADDITIVE, *RELOAD)
    source.execute("TRUNCATE t")
    pipeline.catch_up()
    pipeline.catch_up(*MASK, expect=REFUSED)
    pipeline.command("check", *MASK, expect=1)


def test_the_advice_for_a_parked_table_with_a_new_rule_brings_it_back(source, postgres_sink):
    pipeline = copied(source, postgres_sink, "--on-table-error", "park", *RELOAD)
    source.execute("UPDATE t SET name = 'a\\0b' WHERE id = 2")
    pipeline.catch_up(expect=STOPPED)
    assert "--exclude" in pipeline.catch_up("--drop-column", "t.name", expect=REFUSED).log
    pipeline.catch_up("--exclude", "t")
    postgres_sink.execute("DROP TABLE t")
    pipeline.catch_up("--drop-column", "t.name")
    assert postgres_sink.value("SELECT COUNT(*) FROM t") == 3


@pytest.mark.parametrize("key", ["PRIMARY KEY", ""])
@pytest.mark.parametrize("event", ["park", "gap"])
def test_a_filled_shadow_is_repaired_after_missed_changes(source, sqlite_sink, key, event):
    pipeline = copied(source, sqlite_sink, key=key)
    source.execute(RETYPE)
    stop_before_swap(pipeline)
    source.execute("DELETE FROM t WHERE id = 1; UPDATE t SET v = 7 WHERE id = 2")
    if event == "park":
        pipeline.command("park", "--only", "t", timeout=20)
        pipeline.catch_up(expect=STOPPED, timeout=20)
        pipeline.command("unpark", timeout=20)
    else:
        purge(source.server)
        pipeline.command("recover", timeout=20)
    pipeline.catch_up(timeout=20)
    assert_reloaded(source, sqlite_sink)


@pytest.mark.parametrize("key", ["PRIMARY KEY", ""])
@pytest.mark.parametrize("fault", ["pipeline.after_alter", "shadow.before_swap"])
def test_cascades_reach_a_shadow(source, sqlite_sink, key, fault):
    source.execute(
        "CREATE TABLE p (k VARCHAR(5) PRIMARY KEY); INSERT INTO p VALUES ('a'), ('b'), ('c');"
        f"CREATE TABLE t (id INT {key}, v INT, k VARCHAR(5), FOREIGN KEY (k) REFERENCES p (k)"
        " ON DELETE SET NULL ON UPDATE CASCADE);"
        "INSERT INTO t VALUES (1, 1, 'A'), (2, 2, 'B'), (3, 3, 'c')"
    )
    pipeline = Pipeline(source, sqlite_sink)
    pipeline.catch_up()
    source.execute(RETYPE)
    pipeline.catch_up(faults=f"{fault}=kill@1", expect=KILLED)
    source.execute("DELETE FROM p WHERE k = 'a'; UPDATE p SET k = 'z' WHERE k = 'b'")
    pipeline.catch_up(timeout=20)
    assert_reloaded(source, sqlite_sink)


def test_a_kafka_source_passes_check_and_refuses_a_reload(sqlite_sink, broker, prefix):
    topic = f"{prefix}.shop.t"
    broker.create_topic(topic)
    origin = {"connector": "mysql", "db": "shop", "table": "t"}
    value = {"op": "c", "after": {"id": 1, "v": 1, "name": "a"}, "source": origin}
    broker.send([Record(topic, b'{"id":1}', json.dumps(value).encode())])
    pipeline = Pipeline(broker.address(prefix), sqlite_sink, "--drop-column", "t.v")
    pipeline.catch_up()
    pipeline.command("check")
    run = pipeline.catch_up(*MASK, *RELOAD, expect=None, timeout=20)
    after = pipeline.catch_up(expect=None, timeout=20)
    assert (run.status, after.status) == (REFUSED, 0), run.log + after.log
    assert sqlite_sink.execute("SELECT * FROM t") == [(1, "a")]


def test_ignore_keeps_a_new_column_out_through_a_reload(source, sqlite_sink):
    pipeline = copied(source, sqlite_sink, "--on-ddl", "ignore", *RELOAD)
    source.execute("ALTER TABLE t ADD secret INT DEFAULT 7")
    pipeline.catch_up()
    pipeline.catch_up("--filter", "t=v > 1")
    assert sqlite_sink.execute("SELECT * FROM t") == [(2, 2, "name2"), (3, 3, "name3")]
