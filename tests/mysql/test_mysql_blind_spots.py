"""What MySQL's and MariaDB's logs leave out or misstate gives the right rows, or a stop."""

import contextlib

import pytest

from harness import Pipeline
from harness.logs import purge


def test_a_log_filter_stops_a_running_pipeline_unless_it_is_accepted(new_server, sqlite_sink):
    server = new_server(version="mariadb")
    source = server.create_database("shop")
    server.create_database("scratch")
    source.execute("CREATE TABLE t (id INT PRIMARY KEY); INSERT INTO t VALUES (1)")
    pipeline = Pipeline(source, sqlite_sink)
    pipeline.catch_up()
    source.close()
    server.stop()
    server.start("--binlog-ignore-db=scratch")
    source.execute("USE scratch; TRUNCATE shop.t; USE shop; INSERT INTO t VALUES (2)")
    assert "accept=log-filters" in pipeline.catch_up(expect=2).log
    assert "accept=log-filters" in Pipeline(source, "-").catch_up(expect=2).log
    assert sqlite_sink.execute("SELECT id FROM t") == [(1,)]

    accepting = Pipeline(source.source_address + "?accept=log-filters", sqlite_sink)
    assert "default database" in accepting.command("check").output
    accepting.catch_up()
    assert sqlite_sink.execute("SELECT id FROM t") == [(1,), (2,)]
    mistyped = Pipeline(source.source_address + "?accept=filters", sqlite_sink)
    assert "'filters' is not a risk" in mistyped.catch_up(expect=2).log


def test_a_log_with_no_checksums_is_read_only_if_that_is_accepted(source, sqlite_sink):
    source.execute("CREATE TABLE t (id INT PRIMARY KEY)")
    pipeline = Pipeline(source, sqlite_sink)
    pipeline.catch_up()
    try:
        source.execute("INSERT INTO t VALUES (1); SET GLOBAL binlog_checksum = NONE")
        source.execute("INSERT INTO t VALUES (2)")
        assert "accept=no-checksums" in pipeline.command("check", expect=1).output
        assert "accept=no-checksums" in Pipeline(source, "-").catch_up(expect=2).log
        # The server's setting no longer shows how that file was written.
        source.execute("SET GLOBAL binlog_checksum = CRC32")
        assert "was written with no checksums" in pipeline.catch_up(expect=2).log
        assert sqlite_sink.execute("SELECT id FROM t") == [(1,)]
        Pipeline(source.source_address + "?accept=no-checksums", sqlite_sink).catch_up()
        source.execute("INSERT INTO t VALUES (3)")
        pipeline.catch_up()
        pipeline.assert_equal()
    finally:
        source.execute("SET GLOBAL binlog_checksum = CRC32")
        purge(source.server)


@pytest.fixture(params=["8.4", "mariadb"])
def shop(request, server_of):
    source = server_of(request.param).create_database()
    source.execute("CREATE TABLE t (id INT PRIMARY KEY); INSERT INTO t VALUES (1)")
    return source


@pytest.fixture
def tools(shop):
    """Another database, with tables that are older than any pipeline."""
    database = shop.server.create_database()
    database.execute(
        f"""CREATE TABLE sums (n INT); CREATE TABLE inbox (n INT);
        CREATE TRIGGER onward AFTER INSERT ON inbox FOR EACH ROW
          INSERT INTO {shop.name}.t VALUES (NEW.n)"""
    )
    return database


@contextlib.contextmanager
def seeing_triggers(database):
    database.execute(f"GRANT TRIGGER ON {database.name}.* TO reader")
    try:
        yield
    finally:
        database.execute(f"REVOKE TRIGGER ON {database.name}.* FROM reader")


def test_a_statement_that_sets_off_a_hidden_trigger_stops(shop, tools, sqlite_sink):
    pipeline = Pipeline(shop, sqlite_sink)
    pipeline.catch_up()
    tools.execute("SET binlog_format = STATEMENT; INSERT INTO inbox VALUES (2)")
    assert "cannot see whether that has a trigger" in pipeline.catch_up(expect=3).log
    with seeing_triggers(tools):
        assert "and that has a trigger" in pipeline.catch_up(expect=3).log
        tools.execute("DROP TRIGGER onward")
        assert "a trigger which is gone now" in pipeline.catch_up(expect=3).log
    pipeline.command("position set", "--to", "latest")
    pipeline.catch_up()
    pipeline.assert_equal()


@pytest.mark.parametrize("way_on", ["grant", "accept"])
def test_a_checksum_tool_can_be_let_through(shop, tools, sqlite_sink, way_on):
    pipeline = Pipeline(shop, sqlite_sink)
    pipeline.catch_up()
    tools.execute(
        f"""SET binlog_format = STATEMENT; CREATE TABLE IF NOT EXISTS sums (n INT);
        REPLACE INTO sums SELECT COUNT(*) FROM {shop.name}.t; UPDATE sums AS s SET s.n = 0"""
    )
    shop.execute("INSERT INTO t VALUES (2)")
    assert f"GRANT TRIGGER ON `{tools.name}`.`sums`" in pipeline.catch_up(expect=3).log
    if way_on == "grant":
        with seeing_triggers(tools):
            pipeline.catch_up()
    else:
        Pipeline(shop.source_address + "?accept=hidden-triggers", sqlite_sink).catch_up()
    pipeline.assert_equal()


def test_a_statement_that_mysql_shows_to_stay_elsewhere_is_passed_over(source, sqlite_sink):
    other = source.server.create_database()
    other.execute("CREATE TABLE heartbeat (n INT)")
    source.execute("CREATE TABLE t (id INT PRIMARY KEY)")
    pipeline = Pipeline(source, sqlite_sink)
    pipeline.catch_up()
    other.execute("SET binlog_format = STATEMENT; INSERT INTO heartbeat VALUES (1)")
    source.execute("INSERT INTO t VALUES (1)")
    assert "passing over" not in pipeline.catch_up().log
    pipeline.assert_equal()


FAMILY = """CREATE TABLE p (id INT PRIMARY KEY); CREATE TABLE c (id INT PRIMARY KEY, p INT{key});
    INSERT INTO p VALUES (1), (2); INSERT INTO c VALUES (1, 1), (2, 2);"""
KEY = "FOREIGN KEY (p) REFERENCES p (id) ON DELETE CASCADE"
MYISAM = "SET default_storage_engine = MyISAM;"
MARIADB_STATEMENTS = {
    "temporary-rename": "CREATE TEMPORARY TABLE t (z INT); RENAME TABLE t TO other",
    "temporary-swap": """CREATE TEMPORARY TABLE t (z INT); CREATE TEMPORARY TABLE u (z INT);
        RENAME TABLE t TO spare, u TO t, spare TO u""",
    "session-engine": MYISAM + FAMILY.format(key=", " + KEY) + "DELETE FROM p WHERE id = 1",
    "session-engine-later-key": MYISAM
    + FAMILY.format(key="")
    + f"ALTER TABLE c ADD {KEY}; DELETE FROM p WHERE id = 1",
    "session-engine-converted": MYISAM
    + FAMILY.format(key=", " + KEY)
    + "ALTER TABLE p ENGINE = InnoDB; ALTER TABLE c ENGINE = InnoDB; DELETE FROM p WHERE id = 1",
    # Only a write to a table with no transactions makes the server log the rollback.
    "savepoint-accents": """BEGIN; INSERT INTO t VALUES (10); SAVEPOINT `é`;
        INSERT INTO t VALUES (11); SAVEPOINT e; INSERT INTO t VALUES (12);
        INSERT INTO isam VALUES (1); ROLLBACK TO `é`; COMMIT""",
    "savepoint-case": """BEGIN; INSERT INTO t VALUES (10); SAVEPOINT `шаг`;
        INSERT INTO t VALUES (11); INSERT INTO isam VALUES (1); ROLLBACK TO `ШАГ`; COMMIT""",
}


@pytest.mark.parametrize("name", MARIADB_STATEMENTS)
def test_what_mariadb_logs_ambiguously_ends_equal(server_of, sqlite_sink, name):
    source = server_of("mariadb").create_database()
    source.execute(
        """CREATE TABLE t (id INT PRIMARY KEY); CREATE TABLE u LIKE t;
        CREATE TABLE isam (id INT) ENGINE = MyISAM;
        INSERT INTO t VALUES (1); INSERT INTO u VALUES (2)"""
    )
    pipeline = Pipeline(source, sqlite_sink)
    pipeline.catch_up()
    with source.connect() as session:
        session.execute(MARIADB_STATEMENTS[name])
    pipeline.catch_up()
    pipeline.assert_equal()


def test_mariadb_ddl_that_the_catalog_confirms_needs_no_read(server_of):
    source = server_of("mariadb").create_database()
    source.execute("CREATE TABLE t (id INT PRIMARY KEY); INSERT INTO t VALUES (1)")
    pipeline = Pipeline(source, "-", "--position-store", "file")
    pipeline.catch_up()
    source.execute(FAMILY.format(key=", " + KEY) + "RENAME TABLE t TO u; INSERT INTO u VALUES (2)")
    operations = [message["op"] for message in pipeline.catch_up().messages]
    assert (operations.count("insert"), operations.count("read")) == (5, 0)


def test_a_csv_tables_floats_arrive_as_it_keeps_them(shop, sqlite_sink):
    shop.execute("CREATE TABLE c (f FLOAT NOT NULL, g FLOAT(12, 4) NOT NULL) ENGINE = CSV")
    pipeline = Pipeline(shop, sqlite_sink)
    pipeline.catch_up()
    shop.execute(
        """INSERT INTO c VALUES (1.2345678, 12345.6789), (-1234565, 1), (1234575, 2),
          (3.4028e38, 3), (1.1754944e-38, 4), (0.00012345678, 5), (0, 6), (9999999, 7)"""
    )
    pipeline.catch_up()
    pipeline.assert_equal()
    pipeline.verify()
    shop.execute("DELETE FROM c WHERE g > 100")
    pipeline.catch_up()
    pipeline.assert_equal()


@pytest.mark.parametrize(
    ("first", "later"),
    [("p", ""), ("t", ""), ("p,c", "RENAME TABLE c TO away; RENAME TABLE away TO kid, p TO q")],
    ids=["child-joins", "family-joins", "child-is-renamed"],
)
def test_a_foreign_key_that_is_out_of_action_stays_in_doubt(source, sqlite_sink, first, later):
    source.execute(FAMILY.format(key=", " + KEY) + "CREATE TABLE t (id INT PRIMARY KEY)")
    pipeline = Pipeline(source, sqlite_sink)
    pipeline.catch_up("--tables", first)
    source.execute(f"ALTER TABLE p RENAME COLUMN id TO n, FORCE; {later}".rstrip("; "))
    pipeline.catch_up("--tables", first)
    pipeline.catch_up()
    source.execute(f"DELETE FROM {'q' if later else 'p'} WHERE n = 1")
    assert "may be out of action" in pipeline.catch_up().log
    pipeline.assert_equal()


def test_a_label_that_ends_in_half_a_character_stops_until_it_is_mended(source, sqlite_sink):
    source.execute(
        """CREATE TABLE t (id INT PRIMARY KEY, e ENUM('espresso', 'café')) CHARSET latin1;
        INSERT INTO t VALUES (1, 'café')"""
    )
    pipeline = Pipeline(source, sqlite_sink)
    pipeline.catch_up()
    source.execute("ALTER TABLE t CONVERT TO CHARACTER SET utf8mb4")
    assert "t.e is not text in utf8mb4" in pipeline.catch_up(expect=2).log
    assert sqlite_sink.execute("SELECT e FROM t") == [("café",)]
    source.execute(
        """ALTER TABLE t ADD sound ENUM('espresso', 'café'); UPDATE t SET sound = e + 0;
        ALTER TABLE t DROP e, RENAME COLUMN sound TO e"""
    )
    pipeline.catch_up()
    pipeline.assert_equal()
