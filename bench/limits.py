"""What must not grow with the rows, the backlog or the tables: memory, and the time for each."""

from collections.abc import Callable

from bench import measure, mysql
from bench.report import MIB, Effort, Figures, judge
from harness import GTIDS, Database, MysqlDatabase, Pipeline, Server, SqliteDatabase
from harness.estate import create_tables
from harness.process import scratch_directory

MANY_ROWS = 10_000_000
LONG_BACKLOG = 100_000
MANY_TABLES = 5000
FEW_TABLES = 5
COMMITS = 500
MOST_GROWTH = 1.2


def many_rows(effort: Effort) -> None:
    """One round, as each takes minutes."""
    few = effort.scaled(MANY_ROWS // 10)
    kinds = "one transaction", "a first copy"
    figures = Figures("Many rows, to MySQL")
    with Server(*GTIDS) as server, Server(durable=True) as target_server:
        for rows in few, 10 * few:
            source = server.create_database()
            streamed, copied = target_server.create_database(), target_server.create_database()
            source.execute("CREATE TABLE t (id INT PRIMARY KEY, body VARCHAR(40))")
            follower = Pipeline(source, streamed)
            follower.catch_up()
            source.execute(
                f"SET cte_max_recursion_depth = {rows}; INSERT INTO t WITH RECURSIVE s (n) AS"
                f" (SELECT 1 UNION ALL SELECT n + 1 FROM s WHERE n < {rows})"
                " SELECT n, SHA1(n) FROM s"
            )
            for kind, pipeline in zip(kinds, (follower, Pipeline(source, copied)), strict=True):
                figures.add(f"{kind} of {rows:,}", measure.catch_up(pipeline))
            mysql.assert_same(source, streamed, copied)
    figures.show(mysql.EQUAL)
    for kind in kinds:
        small, large = f"{kind} of {few:,}", f"{kind} of {10 * few:,}"
        judge(f"MiB for {large}", figures.memory(large) / MIB, at_most=256)
        judge_growth(figures, small, large)


def long_backlog(effort: Effort) -> None:
    few = effort.scaled(LONG_BACKLOG // 10)
    figures = Figures("A backlog of transactions that each insert a row, to MySQL")
    with Server(*GTIDS) as server, Server(durable=True) as target_server:
        for count in few, 10 * few:
            source = server.create_database()
            mysql.create_table(source)
            targets = [target_server.create_database() for _ in range(effort.rounds)]
            pipelines = [Pipeline(source, target) for target in targets]
            for pipeline in pipelines:
                pipeline.catch_up()
            mysql.repeat(source, count, "INSERT INTO t VALUES (n, n, SHA2(n, 384), SHA1(n))")
            for pipeline in pipelines:
                figures.add(f"{count:,} transactions", measure.catch_up(pipeline))
            mysql.assert_same(source, *targets)
    figures.show(mysql.EQUAL)
    judge_growth(figures, f"{few:,} transactions", f"{10 * few:,} transactions")


def many_tables(effort: Effort) -> None:
    some, commits = effort.scaled(MANY_TABLES // 10, 2 * FEW_TABLES), effort.scaled(COMMITS, 20)
    figures = {name: Figures(f"Many tables, to {name}") for name in ("MySQL", "SQLite")}
    with Server(*GTIDS) as server, Server(durable=True) as target_server:
        sinks: dict[str, Callable[[], Database]] = {
            "MySQL": target_server.create_database,
            "SQLite": lambda: SqliteDatabase(scratch_directory(on_disk=True) / "target.db"),
        }
        for count in FEW_TABLES, some, 10 * some:
            source = server.create_database()
            create_tables(source, count)
            for name, create_sink in sinks.items():
                for _ in range(effort.rounds):
                    pipeline = Pipeline(source, create_sink())
                    figures[name].add(f"{count:,}: the first run", measure.catch_up(pipeline))
                    pipeline.assert_equal()
                for _ in range(effort.rounds):
                    figures[name].add(f"{count:,}: a restart", measure.catch_up(pipeline))
                    update_first_tables(source, commits)
                    busy = measure.catch_up(pipeline, "--batch-rows", 1)
                    figures[name].add(f"{count:,}: a restart and {commits:,} commits", busy)
                pipeline.assert_equal()
    for each in figures.values():
        each.show("Every target equals its source.")
        judge_growth(each, f"{some:,}: the first run", f"{10 * some:,}: the first run")
        for count in FEW_TABLES, 10 * some:
            seconds = each.seconds(f"{count:,}: a restart and {commits:,} commits")
            seconds -= each.seconds(f"{count:,}: a restart")
            judge(f"Milliseconds a commit, with {count:,} tables", seconds / commits * 1000)


def update_first_tables(source: MysqlDatabase, commits: int) -> None:
    for number in range(commits):
        source.execute(f"UPDATE t{number % FEW_TABLES} SET v = v + 1")


def judge_growth(figures: Figures, small: str, ten_times: str) -> None:
    growth = figures.seconds(ten_times) / figures.seconds(small) / 10
    judge(f"Time a row, {ten_times} beside a tenth", growth, at_most=MOST_GROWTH)
