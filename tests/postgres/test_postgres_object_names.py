"""Values of regclass and its like follow the names of their objects."""

import pytest

from harness import Pipeline
from support.postgres_helpers import eventually_replicated, holding
from support.postgres_judge import assert_replicated

OBJECTS = """CREATE SCHEMA s; CREATE VIEW a AS SELECT; CREATE VIEW s.b AS SELECT; CREATE SEQUENCE q;
    CREATE FUNCTION f(a) RETURNS int RETURN 1; CREATE TEXT SEARCH CONFIGURATION c (COPY = simple);
    CREATE DOMAIN relation AS regclass; CREATE TYPE pair AS (note text, r relation[]);
    CREATE TABLE plain (id int PRIMARY KEY); INSERT INTO plain VALUES (1)"""
RENAME = "ALTER VIEW a RENAME TO z"
# A column's type, a value of it, and what gives that value another text.
RESPELLINGS = {
    "class": ("regclass", "a", RENAME),
    "dropped": ("regclass", "q", "DROP SEQUENCE q"),
    "its schema": ("regclass", "s.b", "ALTER SCHEMA s RENAME TO z"),
    "nested": ("pair[]", '{"(x,{a})"}', RENAME),
    "type": ("regtype[]", "{a,int4}", RENAME),
    "argument": ("regprocedure", "f(a)", RENAME),
    "overloaded": ("regproc", "f", "CREATE FUNCTION f() RETURNS int RETURN 1"),
    "namespace": ("regnamespace", "s", "ALTER SCHEMA s RENAME TO z"),
    "configuration": ("regconfig", "c", "ALTER TEXT SEARCH CONFIGURATION c RENAME TO z"),
}


def start_with(pg, sink, columns, row):
    pg.execute(f"{OBJECTS}; CREATE TABLE t ({columns}); INSERT INTO t VALUES ({row})")
    pipeline = Pipeline(f"{pg.address}?replica-identity=full", sink)
    pipeline.catch_up()
    return pipeline


@pytest.mark.parametrize("case", RESPELLINGS)
def test_only_the_table_that_has_such_values_is_read_again(pg, sqlite_sink, case):
    kind, value, edit = RESPELLINGS[case]
    pipeline = start_with(pg, sqlite_sink, f"id int PRIMARY KEY, v {kind}", f"1, '{value}'")
    pg.execute(edit)
    assert "public.plain" not in pipeline.catch_up().log
    assert_replicated(pg, sqlite_sink)


def test_roles_are_followed_in_privileges_too(pg, sqlite_sink):
    role = f"{pg.name}_reader"
    pg.server.execute(f"CREATE ROLE {role}")
    pg.execute(f"CREATE TABLE u (id int PRIMARY KEY, v aclitem[] DEFAULT '{{{role}=r/cdc}}')")
    pg.execute("INSERT INTO u VALUES (1)")
    pipeline = start_with(pg, sqlite_sink, "id int PRIMARY KEY, v regrole", f"1, '{role}'")
    pg.server.execute(f"ALTER ROLE {role} RENAME TO {role}_renamed")
    pipeline.catch_up()
    assert_replicated(pg, sqlite_sink)
    pg.server.execute(f"DROP ROLE {role}_renamed")


# Each leaves the objects that the pipeline knows with the names that they had.
HISTORIES = {
    "new and dropped": "CREATE VIEW n AS SELECT; INSERT INTO t VALUES (2, {n}); DROP VIEW n",
    "new and replaced": """CREATE VIEW n AS SELECT; INSERT INTO t VALUES (2, {n});
        ALTER VIEW n RENAME TO z; CREATE VIEW n AS SELECT""",
    "there and back": """ALTER SEQUENCE q RENAME TO n; INSERT INTO t VALUES (2, {n});
        DELETE FROM t WHERE id = 1; ALTER SEQUENCE n RENAME TO q""",
}
COLUMNS = {
    "bare": ("v regclass, PRIMARY KEY (id)", "'{}'"),
    "nested": ("v pair[], PRIMARY KEY (id)", """ARRAY[('a, "b"', '{{a,{}}}')::pair]"""),
    "no key": ("v regclass", "'{}'"),
}


@pytest.mark.parametrize("history", HISTORIES)
@pytest.mark.parametrize("column", COLUMNS)
def test_a_name_that_no_look_at_the_catalog_saw_does_not_stay(pg, sqlite_sink, history, column):
    definition, value = COLUMNS[column]
    pipeline = start_with(pg, sqlite_sink, f"id int, {definition}", f"1, {value.format('q')}")
    pg.script(HISTORIES[history].format(n=value.format("n")))
    pipeline.catch_up()
    assert_replicated(pg, sqlite_sink)


def test_routine_work_has_nothing_read_again(pg, sqlite_sink):
    pipeline = start_with(pg, sqlite_sink, "r regclass, p pair[]", "'plain', NULL")
    pg.script(
        """CREATE VIEW n AS SELECT; CREATE TEMP TABLE brief (); GRANT SELECT ON plain, a TO PUBLIC;
        VACUUM FULL plain; TRUNCATE plain; ANALYZE; REINDEX TABLE plain; DELETE FROM t;
        INSERT INTO t VALUES ('s.b', ARRAY[('n, "(', '[0:1]={s.b,NULL}')::pair, NULL]);
        INSERT INTO t VALUES ('-', '{}')"""
    )
    assert "copy finished" not in pipeline.catch_up().log
    assert_replicated(pg, sqlite_sink)


def test_a_key_of_names_is_followed_through_a_swap(pg, sqlite_sink):
    pipeline = start_with(pg, sqlite_sink, "r regclass PRIMARY KEY, v int", "'a', 1")
    process = pipeline.start()
    pg.execute("INSERT INTO t VALUES ('q', 2)")
    eventually_replicated(process, pg, sqlite_sink)
    pg.script(f"{RENAME}; CREATE VIEW a AS SELECT; DELETE FROM t WHERE v = 1")
    pg.execute("INSERT INTO t VALUES ('a', 3)")
    eventually_replicated(process, pg, sqlite_sink)
    process.stop()
    assert pipeline.verify()["equal"]


OPEN_WRITES = {
    "object": ("v regclass", "a", f"{RENAME}; CREATE VIEW a AS SELECT"),
    "label": ("v mood", "ok", "ALTER TYPE mood RENAME VALUE 'ok' TO 'fine'"),
}


@pytest.mark.parametrize("case", OPEN_WRITES)
def test_a_transaction_that_is_open_across_a_rename_leaves_no_old_name(pg, sqlite_sink, case):
    column, value, rename = OPEN_WRITES[case]
    pg.execute("CREATE TYPE mood AS ENUM ('ok')")
    pipeline = start_with(pg, sqlite_sink, f"id int PRIMARY KEY, {column}", f"1, '{value}'")
    with holding(pg, f"INSERT INTO t VALUES (2, '{value}')"):
        pg.execute(rename)
        process = pipeline.start()
        process.wait_for(
            lambda: "waits for the" in process.log or "copy finished" in process.log, "its look"
        )
    eventually_replicated(process, pg, sqlite_sink)
