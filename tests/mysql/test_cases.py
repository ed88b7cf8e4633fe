"""Each file in cases/ ends with both SQL sinks equal to the source.

A case is set-up SQL, which is copied, then a line `-- stream` and the SQL that is streamed. In a
case marked `-- expect: stop`, the pipeline must apply all before the line `-- stop`, and no more.
"""

import re

import pytest

from harness import GTIDS, ROOT, STOPPED, Pipeline, assert_equal, contents
from harness.postgres import assert_same

CASES = sorted((ROOT / "tests/cases/mysql").glob("*.sql"))
MARIADB_CASES = sorted((ROOT / "tests/cases/mariadb").glob("*.sql"))
SOAK = pytest.mark.soak

# For each other server, what marks a case whose SQL it does not take.
UNFIT = {
    "8.0": "gtid_next",
    "9": r"gtid_next|SHA[12]\(|'óne'",
    "9-native-keys": r"\A(?![\s\S]*REFERENCES)",
    "full-metadata": "gtid_next",
    "mariadb": "gtid_next|binlog_transaction_compression|PARTIAL_JSON|generate_invisible|_0900_|"
    "SRID|cte_max_recursion_depth|AS JSON|gb18030|HISTOGRAM|by_lower|XA START|VALUES ROW|"
    r"ARCHIVE|WITHOUT VALIDATION|LOCK TABLES|/\*!50700|'raw', 0x|\+14:00",
}


def split_at(line, sql):
    parts = re.split(rf"^-- {line}\n", sql, flags=re.MULTILINE)
    assert len(parts) == 2, f"the case needs exactly one line `-- {line}`"
    return parts


@pytest.mark.parametrize("running", [True, False], ids=["running", "stopped"])
@pytest.mark.parametrize("case", CASES, ids=lambda case: case.stem)
def test_case(source_server, shared_server, mysql_sink, sqlite_sink, case, running):
    # Chosen GTIDs stay in a server's history for good.
    chooses_gtids = "gtid_next" in case.read_text()
    server = shared_server(*GTIDS, zone="+09:00") if chooses_gtids else source_server
    run_case(case, server, [mysql_sink, sqlite_sink], running)


@pytest.mark.parametrize(
    "running", [pytest.param(True, marks=SOAK), False], ids=["running", "stopped"]
)
@pytest.mark.parametrize("case", MARIADB_CASES, ids=lambda case: case.stem)
def test_mariadb_case(server_of, mysql_sink, sqlite_sink, case, running):
    server = server_of("mariadb")
    run_case(case, server, [server.create_database(), mysql_sink, sqlite_sink], running)


def cases_for_other_servers():
    for version, unfit in UNFIT.items():
        for case in CASES:
            if not re.search(unfit, case.read_text()):
                # From 9.6 on, MySQL runs foreign-key actions above InnoDB, and logs their rows.
                brief = version == "9" and case.stem.startswith("foreign-key")
                name = f"{case.stem}-{version}"
                yield pytest.param(case, version, id=name, marks=[] if brief else SOAK)


@pytest.mark.parametrize(("case", "version"), list(cases_for_other_servers()))
def test_case_on_another_server(server_of, shared_server, sqlite_sink, case, version):
    if version == "full-metadata":
        server = shared_server("--binlog-row-metadata=FULL", "--binlog-checksum=NONE")
    elif version == "9-native-keys":
        server = shared_server("--innodb-native-foreign-keys=ON", version="9")
    else:
        server = server_of(version)
    run_case(case, server, [server.create_database(), sqlite_sink], running=False)


# The cases with a value that PostgreSQL cannot hold: in which part, and how the stop names it.
STOPS_IN_POSTGRES = {
    "binary-padding-changes": ("copy", "column s of public.k holds a NUL character"),
    "charset-changes": ("copy", "column k of public.odd holds 0x8790"),
    "ddl-add-column-computed": ("stream", 'column d of public.u holds "0000-00-00"'),
    "ddl-rewrites-values": ("copy", 'column d of public.invalid holds "2021-02-30"'),
    "enum-set-limits": ("copy", "column e of public.k holds ENUM's error value"),
    "temporal-limits": ("copy", 'column d of public.k holds "0000-00-00"'),
    "zero-dates": ("copy", 'column a of public.d holds "0000-00-00"'),
}


@pytest.mark.parametrize(
    "case",
    [
        pytest.param(case, id=case.stem, marks=SOAK if case.stem.startswith("large") else [])
        for case in CASES
        if not re.search("gtid_next|-- expect: stop", case.read_text())
    ],
)
def test_case_into_postgres(source, postgres_sink, case):
    stops_in, message = STOPS_IN_POSTGRES.get(case.stem, (None, None))
    # Several tables may hold such a value. One worker meets them in the order of their names.
    pipeline = Pipeline(source, postgres_sink, *(("--copy-workers", 1) if stops_in else ()))
    for part, sql in zip(("copy", "stream"), split_at("stream", case.read_text()), strict=True):
        source.script(sql)
        if part == stops_in:
            assert message in pipeline.catch_up(expect=STOPPED).log
            return
        pipeline.catch_up()
    assert_same(postgres_sink, source)


def run_case(case, server, sinks, running):
    sql = case.read_text()
    setup, stream = split_at("stream", sql)
    source = server.create_database()
    # Builds of MySQL differ in their default, so each of the two gets a turn.
    server.execute(f"ALTER DATABASE {source.name} CHARSET {'utf8mb4' if running else 'utf8mb3'}")
    source.script(setup)
    if source.value("SELECT @@binlog_checksum") == "NONE":
        source.source_address += "?accept=no-checksums"

    pipelines = [Pipeline(source, sink) for sink in sinks]
    for pipeline in pipelines:
        pipeline.start() if running else pipeline.catch_up()
    if running:
        for pipeline in pipelines:
            pipeline.wait_until_streaming()

    if "\n-- expect: stop\n" in sql:
        check_that_they_stop(source, stream, pipelines)
        return
    source.script(stream)
    expected = contents(source)
    for pipeline in pipelines:
        if running:
            pipeline.wait_until_equal()
            pipeline.process.stop()
        # After a live run, this shows that nothing wrong was still to come.
        pipeline.catch_up()
        assert_equal(expected, pipeline.sink)


def check_that_they_stop(source, stream, pipelines):
    good, bad = split_at("stop", stream)
    source.script(good)
    expected = contents(source)
    source.script(bad)
    for pipeline in pipelines:
        first = pipeline.process.wait(3) if pipeline.process else pipeline.catch_up(expect=3)
        restarted = pipeline.catch_up(expect=3)
        status = pipeline.status()
        assert status["phase"] == "stopped"
        incident = status["incidents"][-1]
        assert incident["advice"]
        assert incident["message"] in first.log
        assert incident["message"] in restarted.log
        assert_equal(expected, pipeline.sink)
