"""What only the target holds, in columns of its own or kept ones, outlasts every write."""

import json

import pytest

from harness import KILLED, STOPPED, Pipeline
from harness.logs import purge
from harness.paimon import Lake, pypaimon


class Target:
    """The table `t` in any sink that holds tables."""

    def __init__(self, request, source):
        self.kind = request.param
        self.source = source
        if self.kind == "paimon":
            self.lake = Lake()
            self.table = f"{source.name}.t"
        elif self.kind == "mariadb":
            self.database = request.getfixturevalue("server_of")("mariadb").create_database()
        else:
            self.database = request.getfixturevalue(f"{self.kind}_sink")

    def pipeline(self, *options):
        sink = self.lake.address() if self.kind == "paimon" else self.database
        return Pipeline(self.source, sink, *options)

    def execute(self, *statements):
        for statement in statements:
            self.database.execute(statement)

    def rows(self, columns, table="t"):
        if self.kind != "paimon":
            return list(self.database.execute(f"SELECT {columns} FROM {table} ORDER BY id"))
        names, rows = pypaimon("read", self.lake.catalog, self.table, {}, {})
        return sorted(tuple(row[names.index(name)] for name in columns.split(", ")) for row in rows)

    def add_note(self, values):
        """Adds the text column `note`, with these values by key."""
        if self.kind != "paimon":
            self.execute("ALTER TABLE t ADD note VARCHAR(20)")
            self.execute(*(f"UPDATE t SET note = '{v}' WHERE id = {k}" for k, v in values.items()))
            return
        schema = self.lake.schema(self.table)
        schema["id"] += 1
        schema["highestFieldId"] += 1
        schema["fields"].append({"id": schema["highestFieldId"], "name": "note", "type": "STRING"})
        path = self.lake.folder(self.table) / f"schema/schema-{schema['id']}"
        path.write_text(json.dumps(schema))
        if values:
            names, rows = pypaimon("read", self.lake.catalog, self.table, {}, {})
            held = [dict(zip(names, row, strict=True)) for row in rows]
            noted = [row | {"note": values[row["id"]]} for row in held if row["id"] in values]
            pypaimon("write", self.lake.catalog, self.table, noted)


@pytest.fixture(params=["mysql", "postgres", "sqlite", "paimon"])
def target(request, source):
    return Target(request, source)


sql_targets = pytest.mark.parametrize(
    "target", ["mysql", "mariadb", "postgres", "sqlite"], indirect=True
)


def copy(source, target, *options):
    source.execute(
        "CREATE TABLE t (id INT PRIMARY KEY, u INT UNIQUE, v INT, old INT);"
        "INSERT INTO t VALUES (1, 10, 0, 101), (2, 20, 0, 102), (3, 30, 0, 103)"
    )
    pipeline = target.pipeline(*options)
    pipeline.catch_up()
    if target.kind == "sqlite":  # Its tables are made with no second unique index.
        target.execute("CREATE UNIQUE INDEX one_u ON t (u)")
    return pipeline


def unlogged(source, statements):
    source.execute(f"SET sql_log_bin = 0; {statements}; SET sql_log_bin = 1")


# The first two rows swap their unique values, and the third gets another key.
MOVES = """
    BEGIN; UPDATE t SET u = 0 WHERE id = 1; UPDATE t SET u = 10 WHERE id = 2;
    UPDATE t SET u = 20 WHERE id = 1; COMMIT; UPDATE t SET id = 4, v = 1 WHERE id = 3"""
NOTES = {1: "one", 2: "two", 3: "three"}


def test_a_new_column_does_not_displace_the_targets_own_values(source, target):
    pipeline = copy(source, target)
    target.add_note({2: "mine"})
    source.execute("UPDATE t SET v = 1; ALTER TABLE t DROP old, ADD note INT DEFAULT 7")
    log = pipeline.catch_up(expect=3).log
    assert "has a column note of its own" in log
    assert "--rename-column" in log
    assert target.rows("id, v, old, note") == [
        (1, 1, 101, None),
        (2, 1, 102, "mine"),
        (3, 1, 103, None),
    ]
    pipeline.catch_up("--rename-column", "t.note=theirs")
    assert target.rows("id, note, theirs") == [(1, None, 7), (2, "mine", 7), (3, None, 7)]


@sql_targets
def test_a_column_is_judged_before_the_table_is_emptied_and_can_be_renamed(source, target):
    pipeline = copy(source, target)
    target.execute("ALTER TABLE t ADD note VARCHAR(9) DEFAULT 'a'", "UPDATE t SET note = 'A'")
    source.execute("ALTER TABLE t ADD note INT AS (id * 2)")
    assert "has a column note of its own" in pipeline.catch_up(expect=3).log
    assert target.rows("id, note") == [(1, "A"), (2, "A"), (3, "A")]
    target.execute("ALTER TABLE t RENAME COLUMN note TO mine")
    pipeline.catch_up()
    assert target.rows("id, note") == [(1, 2), (2, 4), (3, 6)]


def test_a_column_that_was_added_ahead_of_the_source_gives_way(source, target):
    pipeline = copy(source, target)
    target.add_note({})
    if target.kind != "paimon":
        target.execute("ALTER TABLE t ADD n DECIMAL(5, 2) DEFAULT 1.5")
    source.execute("ALTER TABLE t ADD note VARCHAR(20) DEFAULT 'new', ADD n INT DEFAULT 2")
    # Once the column is the source's, its values must not be taken for the user's.
    point = "sink.before_alter_commit" if target.kind == "postgres" else "sink.after_ddl"
    pipeline.catch_up(faults=f"{point}=kill", expect=KILLED)
    pipeline.catch_up()
    assert target.rows("id, note, n") == [(key, "new", 2) for key in (1, 2, 3)]


@pytest.mark.parametrize("tolerant", [False, True])
def test_own_columns_outlast_new_keys_and_unique_values(source, target, tolerant):
    pipeline = copy(source, target, "--on-ddl", "ignore")
    target.add_note(NOTES)
    if tolerant:  # Once a target keeps rows, every change to it is applied as during a repair.
        source.execute("ALTER TABLE t ADD unseen INT AS (id)")
    source.execute(MOVES)
    pipeline.catch_up()
    assert target.rows("id, u, v, note") == [
        (1, 20, 0, "one"),
        (2, 10, 0, "two"),
        (4, 30, 1, "three"),
    ]


def test_own_columns_outlast_a_backfill_and_a_repair(source, target):
    pipeline = copy(source, target)
    target.add_note(NOTES)
    unlogged(source, "DELETE FROM t WHERE id = 3; UPDATE t SET u = 30, v = 1 WHERE id = 1")
    pipeline.command("backfill")
    assert target.rows("id, u, v, note") == [(1, 30, 1, "one"), (2, 20, 0, "two")]
    unlogged(source, "UPDATE t SET v = 2 WHERE id = 2; INSERT INTO t VALUES (5, 50, 0, 0)")
    assert pipeline.verify("--repair", expect=None)["repaired"] == 2
    assert target.rows("id, v, note") == [(1, 1, "one"), (2, 2, "two"), (5, 0, None)]


def test_own_columns_outlast_a_reload_and_the_table_then_follows_in_full(source, target):
    pipeline = copy(source, target)
    target.add_note(NOTES)
    source.execute(
        "ALTER TABLE t DROP old, MODIFY v SMALLINT NOT NULL, ADD twice INT AS (id * 2);"
        "DELETE FROM t WHERE id = 3"
    )
    pipeline.catch_up(faults="copy.after_read=kill", expect=KILLED)
    pipeline.catch_up()
    assert target.rows("id, twice, note") == [(1, 2, "one"), (2, 4, "two")]
    # The dropped column is gone from the target, and its name is free.
    source.execute("ALTER TABLE t ADD old INT DEFAULT 7")
    pipeline.catch_up()
    assert target.rows("id, old, note") == [(1, 7, "one"), (2, 7, "two")]
    pipeline.verify()


def test_own_columns_outlast_a_full_recovery(source, sqlite_sink):
    source.execute(
        "CREATE TABLE t (id INT PRIMARY KEY, v INT); INSERT INTO t VALUES (1, 0), (2, 0)"
    )
    pipeline = Pipeline(source, sqlite_sink)
    pipeline.catch_up()
    sqlite_sink.script("ALTER TABLE t ADD note TEXT; UPDATE t SET note = 'mine'")
    source.execute("UPDATE t SET v = 1; DELETE FROM t WHERE id = 2")
    purge(source.server)
    pipeline.command("recover", "--strategy", "full")
    assert sqlite_sink.execute("SELECT id, v, note FROM t") == [(1, 1, "mine")]


@pytest.mark.parametrize(("key", "command", "change"), [
    ("PRIMARY KEY", "run", "ALTER TABLE t DROP PRIMARY KEY, ADD n INT AS (id) STORED UNIQUE"),
    ("", "run", "ALTER TABLE t ADD n INT AS (id)"),
    ("", "backfill", "DO 0"),
])  # fmt: skip
def test_a_table_that_must_be_emptied_stops_before_its_own_values_go(
    source, sqlite_sink, key, command, change
):
    source.execute(f"CREATE TABLE t (id INT {key}); INSERT INTO t VALUES (1)")
    pipeline = Pipeline(source, sqlite_sink)
    pipeline.catch_up()
    sqlite_sink.script("ALTER TABLE t ADD note TEXT; UPDATE t SET note = 'mine'")
    source.execute(change)
    until = ["--until", "caught-up"] if command == "run" else []
    log = pipeline.command(command, *until, expect=STOPPED).log
    assert "has a column note of its own" in log
    assert "--delete-kept" in log
    assert sqlite_sink.execute("SELECT id, note FROM t") == [(1, "mine")]
    pipeline.catch_up("--delete-kept")
    assert sqlite_sink.execute("SELECT id, note FROM t") == [(1, None)]


@pytest.mark.parametrize("target", ["mysql", "postgres", "sqlite"], indirect=True)
def test_rows_that_swapped_unique_values_unseen_keep_their_own_values(source, target):
    source.execute(
        "CREATE TABLE t (id INT PRIMARY KEY, a INT UNIQUE, b INT NOT NULL UNIQUE,"
        " c VARCHAR(5) NOT NULL UNIQUE);"
        "INSERT INTO t VALUES (1, 1, 1, '1'), (2, 2, 2, '2'), (3, 3, 3, '3')"
    )
    pipeline = target.pipeline()
    pipeline.catch_up()
    if target.kind == "sqlite":
        target.execute(*(f"CREATE UNIQUE INDEX one_{name} ON t ({name})" for name in "abc"))
    target.add_note(NOTES)
    rows = "(1, 2, 3, '2'), (2, 1, 2, '3'), (3, 3, 1, '1')"
    unlogged(source, f"DELETE FROM t; INSERT INTO t VALUES {rows}")
    # The other two rows are not asked for, but are in the way.
    pipeline.command("backfill", "--where", "id = 1")
    assert target.rows("id, a, b, c, note") == [
        (1, 2, 3, "2", "one"),
        (2, 1, 2, "3", "two"),
        (3, 3, 1, "1", "three"),
    ]


@sql_targets
def test_a_repair_past_a_conflict_keeps_the_own_values_of_the_row_in_the_way(source, target):
    pipeline = copy(source, target)
    target.add_note(NOTES)
    unlogged(source, "UPDATE t SET u = 11 WHERE id = 1; DELETE FROM t WHERE id = 2")
    source.execute("INSERT INTO t VALUES (4, 10, 0, 104), (5, 20, 0, 105)")
    pipeline.catch_up(expect=STOPPED)
    pipeline.command("verify", "--repair")
    expected = [(1, 11, "one"), (3, 30, "three"), (4, 10, None), (5, 20, None)]
    assert target.rows("id, u, note") == expected


def copy_with_an_index(source, mysql_sink, column, index):
    source.execute(
        f"CREATE TABLE t (id INT PRIMARY KEY, u {column}, UNIQUE ({index}));"
        "INSERT INTO t VALUES (1, 'one'), (2, 'two'), (3, 'three')"
    )
    pipeline = Pipeline(source, mysql_sink)
    pipeline.catch_up()
    mysql_sink.execute("ALTER TABLE t ADD note INT; UPDATE t SET note = id")
    return pipeline


@pytest.mark.parametrize("column", ["TEXT", "VARCHAR(20) NOT NULL"])
def test_rows_that_collide_only_in_a_prefix_keep_their_own_values(source, mysql_sink, column):
    pipeline = copy_with_an_index(source, mysql_sink, column, "u(2)")
    unlogged(source, "DELETE FROM t; INSERT INTO t VALUES (1, 'TWin'), (2, 'thaw'), (3, 'only')")
    pipeline.command("backfill")
    expected = [(1, "TWin", 1), (2, "thaw", 2), (3, "only", 3)]
    assert mysql_sink.execute("SELECT * FROM t ORDER BY id") == expected


def test_a_repair_past_a_conflict_in_a_prefix_keeps_the_own_values(source, mysql_sink):
    pipeline = copy_with_an_index(source, mysql_sink, "TEXT", "u(2)")
    unlogged(source, "UPDATE t SET u = 'first' WHERE id = 1")
    source.execute("INSERT INTO t VALUES (4, 'only')")
    pipeline.catch_up(expect=STOPPED)
    pipeline.command("verify", "--repair")
    expected = [(1, "first", 1), (2, "two", 2), (3, "three", 3), (4, "only", None)]
    assert mysql_sink.execute("SELECT * FROM t ORDER BY id") == expected


def test_no_row_is_displaced_through_an_index_on_an_expression(source, mysql_sink):
    pipeline = copy_with_an_index(source, mysql_sink, "VARCHAR(20)", "(LEFT(u, 2))")
    mysql_sink.execute("ALTER TABLE t ADD UNIQUE ((LEFT(u, 2)))")
    unlogged(source, "UPDATE t SET u = ELT(id, 'twin', 'second', u) ORDER BY id DESC")
    assert "Another row is in the way" in pipeline.command("backfill", expect=STOPPED).log
    assert mysql_sink.execute("SELECT note FROM t ORDER BY id") == [(1,), (2,), (3,)]


def test_a_part_of_a_unique_value_displaces_no_own_values(source, sqlite_sink):
    source.execute(
        "CREATE TABLE t (id INT PRIMARY KEY, a INT, b INT, UNIQUE (a, b));"
        "INSERT INTO t VALUES (1, 0, 1), (2, 0, 2)"
    )
    pipeline = Pipeline(source, sqlite_sink)
    pipeline.catch_up()
    sqlite_sink.script(
        "CREATE UNIQUE INDEX one ON t (a, b); ALTER TABLE t ADD note INT; UPDATE t SET note = id"
    )
    unlogged(source, "UPDATE t SET b = 5 WHERE id = 1")
    source.execute("SET binlog_row_image = MINIMAL; UPDATE t SET b = 1 WHERE id = 2")
    pipeline.catch_up("--on-conflict", "repair", expect=STOPPED)
    assert sqlite_sink.execute("SELECT id, note FROM t ORDER BY id") == [(1, 1), (2, 2)]


def test_adopted_rows_keep_their_own_values_while_older_changes_are_replayed(source, mysql_sink):
    source.execute("CREATE TABLE t (id INT PRIMARY KEY, u INT UNIQUE); INSERT INTO t VALUES (1, 1)")
    start = source.value("SELECT @@gtid_executed")
    source.execute("INSERT INTO t VALUES (2, 2); DELETE FROM t WHERE id = 2; UPDATE t SET u = 2")
    mysql_sink.execute(
        "CREATE TABLE t (id INT PRIMARY KEY, u INT UNIQUE, note INT);INSERT INTO t VALUES (1, 2, 7)"
    )
    # In one commit, the insert and the delete would fold to nothing.
    Pipeline(source, mysql_sink, "--from", start, "--existing", "adopt").catch_up("--batch-rows", 1)
    assert mysql_sink.execute("SELECT * FROM t") == [(1, 2, 7)]


ONLINE_SCHEMA_CHANGE = """
    CREATE TABLE _t_gho (id INT PRIMARY KEY, n INT); INSERT INTO _t_gho VALUES (1, 7);
    RENAME TABLE t TO _t_del, _t_gho TO t; DROP TABLE _t_del"""


def copy_with_a_note(source, sqlite_sink, *options):
    source.execute("CREATE TABLE t (id INT PRIMARY KEY); INSERT INTO t VALUES (1)")
    pipeline = Pipeline(source, sqlite_sink, *options)
    pipeline.catch_up()
    sqlite_sink.script("ALTER TABLE t ADD note TEXT; UPDATE t SET note = 'mine'")
    return pipeline


def test_own_values_outlast_the_swap_of_a_copy_that_is_not_selected(source, sqlite_sink):
    pipeline = copy_with_a_note(source, sqlite_sink, "--tables", "t")
    source.execute(ONLINE_SCHEMA_CHANGE)
    pipeline.catch_up()
    assert sqlite_sink.execute("SELECT id, n, note FROM t") == [(1, 7, "mine")]


@pytest.mark.parametrize(
    ("selection", "change", "tables"),
    [
        ("*", ONLINE_SCHEMA_CHANGE, [("t",)]),
        ("*", ONLINE_SCHEMA_CHANGE.replace("_t_del,", "_t_del; RENAME TABLE"), [("t",)]),
        ("t", "RENAME TABLE t TO elsewhere", []),
    ],
    ids=["swap", "swap in two steps", "out of the selection"],
)
def test_a_rename_stops_before_it_costs_own_values(source, sqlite_sink, selection, change, tables):
    pipeline = copy_with_a_note(source, sqlite_sink, "--tables", selection)
    source.execute(change)
    assert "has a column note of its own" in pipeline.catch_up(expect=STOPPED).log
    assert sqlite_sink.execute("SELECT * FROM t") == [(1, "mine")]
    pipeline.catch_up("--delete-kept")
    named_t = "SELECT name FROM sqlite_schema WHERE name = 't' AND sql NOT LIKE '%note%'"
    assert sqlite_sink.execute(named_t) == tables


def test_a_stale_row_that_cannot_be_moved_aside_stops_a_repair(source, mysql_sink):
    source.execute(
        "CREATE TABLE t (id INT PRIMARY KEY, day DATE NOT NULL UNIQUE);"
        "INSERT INTO t VALUES (1, '2026-01-01'), (2, '2026-01-02')"
    )
    pipeline = Pipeline(source, mysql_sink)
    pipeline.catch_up()
    mysql_sink.execute("ALTER TABLE t ADD note INT; UPDATE t SET note = id")
    unlogged(source, "UPDATE t SET day = day + INTERVAL 1 DAY ORDER BY id DESC")
    assert "another's unique value" in pipeline.command("backfill", expect=STOPPED).log
    assert mysql_sink.execute("SELECT note FROM t ORDER BY id") == [(1,), (2,)]
    pipeline.catch_up("--delete-kept")
    assert mysql_sink.execute("SELECT DAY(day) FROM t ORDER BY id") == [(2,), (3,)]


def test_a_first_copy_keeps_the_own_values_of_a_row_that_the_stream_wrote(source, mysql_sink):
    source.execute("CREATE TABLE t (id INT PRIMARY KEY, u INT UNIQUE); INSERT INTO t VALUES (1, 1)")
    pipeline = Pipeline(source, mysql_sink)
    pipeline.catch_up(faults="copy.after_read=kill", expect=KILLED)
    # The target is as if the stream had been ahead of the copy.
    mysql_sink.execute("ALTER TABLE t ADD note INT; INSERT INTO t VALUES (1, 1, 7)")
    pipeline.catch_up()
    assert mysql_sink.execute("SELECT * FROM t") == [(1, 1, 7)]


@sql_targets
def test_a_unique_index_of_the_targets_own_displaces_nothing(source, target):
    pipeline = copy(source, target)
    target.add_note(NOTES)
    target.execute("CREATE UNIQUE INDEX one_old ON t (old)")
    unlogged(source, "UPDATE t SET v = 1")
    pipeline.command("backfill")
    expected = [(1, 1, "one"), (2, 1, "two"), (3, 1, "three")]
    assert target.rows("id, v, note") == expected
    unlogged(source, "INSERT INTO t VALUES (4, 40, 0, 101)")
    assert "Another row is in the way" in pipeline.command("backfill", expect=3).log
    assert target.rows("id, v, note") == expected


def test_a_stale_row_gives_way_through_a_prefix_and_documents_stay(source, mysql_sink):
    source.execute(
        "CREATE TABLE t (id VARCHAR(9) PRIMARY KEY, u TEXT, j JSON, old JSON, UNIQUE (u(3)));"
        "INSERT INTO t VALUES ('a', 'one', '[1]', '[2]'), ('b', 'two', '[1]', '[3]')"
    )
    pipeline = Pipeline(source, mysql_sink, "--on-ddl", "ignore")
    pipeline.catch_up()
    source.execute("ALTER TABLE t DROP old")
    pipeline.catch_up()
    unlogged(source, "DELETE FROM t WHERE id = 'b'; UPDATE t SET id = 'A', u = 'TWOS', j = '[1.0]'")
    pipeline.command("backfill")
    assert mysql_sink.execute("SELECT id, u, j, old FROM t") == [("A", "TWOS", "[1.0]", "[2]")]


@pytest.mark.parametrize("policy", ["additive", "ignore"])
def test_kept_columns_outlast_moves_repairs_and_a_second_copy(source, target, policy):
    pipeline = copy(source, target, "--on-ddl", policy)
    source.execute(f"ALTER TABLE t DROP old; {MOVES}; UPDATE t SET v = 2 WHERE id = 1")
    pipeline.catch_up()
    assert target.rows("id, u, v, old") == [(1, 20, 2, 101), (2, 10, 0, 102), (4, 30, 1, 103)]
    unlogged(source, "UPDATE t SET v = 3; INSERT INTO t VALUES (5, 50, 3)")
    pipeline.command("backfill")
    assert target.rows("id, v, old") == [(1, 3, 101), (2, 3, 102), (4, 3, 103), (5, 3, None)]
    # The log does not tell this column's values, so the table is read again.
    source.execute("ALTER TABLE t ADD twice INT AS (id * 2)")
    pipeline.catch_up()
    source.execute("UPDATE t SET v = 4; UPDATE t SET id = 3, u = 0 WHERE id = 4")
    pipeline.catch_up()
    assert target.rows("id, v, old") == [(1, 4, 101), (2, 4, 102), (3, 4, 103), (5, 4, None)]
    pipeline.verify()


def test_a_column_that_an_online_schema_change_drops_is_kept(source, sqlite_sink):
    source.execute("CREATE TABLE t (id INT PRIMARY KEY, old INT); INSERT INTO t VALUES (1, 101)")
    pipeline = Pipeline(source, sqlite_sink, "--on-ddl", "additive", "--tables", "t")
    pipeline.catch_up()
    source.execute(
        "CREATE TABLE _t_gho (id INT PRIMARY KEY); INSERT INTO _t_gho VALUES (1), (2);"
        "RENAME TABLE t TO _t_del, _t_gho TO t"
    )
    pipeline.catch_up()
    assert sqlite_sink.execute("SELECT id, old FROM t ORDER BY id") == [(1, 101), (2, None)]


def test_a_new_column_is_not_written_over_a_kept_one(source, target):
    pipeline = copy(source, target, "--on-ddl", "additive")
    source.execute("ALTER TABLE t DROP old; ALTER TABLE t ADD old INT DEFAULT 7")
    assert "has kept an earlier column old" in pipeline.catch_up(expect=3).log
    if target.kind == "sqlite":
        target.execute("UPDATE t SET old = NULL")
        pipeline.catch_up()
        assert target.rows("id, old") == [(1, 7), (2, 7), (3, 7)]
    else:
        pipeline.catch_up("--rename-column", "t.old=new")
        assert target.rows("id, old, new") == [(1, 101, 7), (2, 102, 7), (3, 103, 7)]


@pytest.mark.parametrize("joint", [",", "; RENAME TABLE"])
def test_a_swapped_in_table_is_not_written_over_a_kept_column(source, sqlite_sink, joint):
    source.execute("CREATE TABLE t (id INT PRIMARY KEY, old INT); INSERT INTO t VALUES (1, 101)")
    pipeline = Pipeline(source, sqlite_sink, "--on-ddl", "additive", "--tables", "t")
    pipeline.catch_up()
    source.execute(
        "ALTER TABLE t DROP old;"
        "CREATE TABLE b (id INT PRIMARY KEY, old INT); INSERT INTO b VALUES (1, 7);"
        f"RENAME TABLE t TO x{joint} b TO t"
    )
    assert "has kept an earlier column old" in pipeline.catch_up(expect=STOPPED).log
    pipeline.catch_up("--rename-column", "t.old=new")
    assert sqlite_sink.execute("SELECT id, old, new FROM t") == [(1, 101, 7)]


def test_memory_of_a_cascade_that_goes_on_through_many_rows(source, sqlite_sink):
    rows = 30_000
    wide = "".join(f"c{i} BOOL, " for i in range(400))
    source.execute(
        "CREATE TABLE p (id INT PRIMARY KEY); INSERT INTO p VALUES (1), (2);"
        "CREATE TABLE c (id INT PRIMARY KEY, p INT,"
        " FOREIGN KEY (p) REFERENCES p (id) ON DELETE CASCADE);"
        f"CREATE TABLE g ({wide} id INT PRIMARY KEY,"
        " FOREIGN KEY (id) REFERENCES c (id) ON DELETE CASCADE);"
        f"SET cte_max_recursion_depth = {rows}; INSERT INTO c WITH RECURSIVE n (i) AS"
        f" (SELECT 1 UNION ALL SELECT i + 1 FROM n WHERE i < {rows})"
        " SELECT i, 1 + (i = 500) FROM n;"
        "INSERT INTO g (id) SELECT id FROM c WHERE id % 100 = 0"
    )
    pipeline = Pipeline(source, sqlite_sink, "--memory", "32MiB")
    pipeline.catch_up()
    source.execute("DELETE FROM p WHERE id = 1")
    process = pipeline.start()
    process.wait_for(lambda: sqlite_sink.value("SELECT count(*) FROM p") == 1, "the delete")
    # No repair has been needed: the whole cascade came in the parent's commit.
    assert sqlite_sink.execute("SELECT id FROM c UNION ALL SELECT id FROM g") == [(500,), (500,)]
    assert process.peak_megabytes() <= 32 + 100
