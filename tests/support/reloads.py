"""A table `t` that DDL has read again, in any sink that holds tables."""

import contextlib
import threading

from harness import KILLED, Pipeline, assert_equal
from support.bank import assert_equal_across

# The log does not say what the values become.
RETYPE = "ALTER TABLE t MODIFY v DECIMAL(12, 2)"
SQL_TARGETS = ["mysql", "mariadb", "postgres", "sqlite"]


def open_target(request):
    """For a fixture whose parameter is one of `SQL_TARGETS`."""
    if request.param == "mariadb":
        return request.getfixturevalue("server_of")("mariadb").create_database()
    return request.getfixturevalue(f"{request.param}_sink")


def fill(source, rows, key="PRIMARY KEY"):
    source.execute(
        f"CREATE TABLE t (id INT {key}, v INT, name VARCHAR(20));"
        "CREATE TABLE u (id INT PRIMARY KEY); SET cte_max_recursion_depth = 1000000;"
        f"INSERT INTO t WITH RECURSIVE n (i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n"
        f" WHERE i < {rows}) SELECT i, i, CONCAT('name', i) FROM n"
    )


def copied(source, target, *options, rows=3, key="PRIMARY KEY"):
    fill(source, rows, key)
    pipeline = Pipeline(source, target, *options)
    pipeline.catch_up()
    return pipeline


def stop_before_swap(pipeline, *options):
    pipeline.catch_up(*options, faults="shadow.before_swap=kill@1", expect=KILLED)


def is_postgres(target):
    return hasattr(target, "as_superuser")


def is_sqlite(target):
    return hasattr(target, "path")


def shadows(target):
    if is_sqlite(target):
        names = "SELECT name FROM sqlite_schema WHERE type = 'table'"
    else:
        here = "'public'" if is_postgres(target) else "DATABASE()"
        names = f"SELECT table_name FROM information_schema.tables WHERE table_schema = {here}"
    return [name for (name,) in target.execute(names) if name.startswith("_tailrace_new")]


def assert_reloaded(source, target):
    (assert_equal_across if is_postgres(target) else assert_equal)(source, target)
    assert shadows(target) == []


@contextlib.contextmanager
def answers(target, query):
    """Gives the set of all answers, or errors, that a reader gets meanwhile."""
    seen, done = set(), threading.Event()

    def read():
        with contextlib.ExitStack() as stack:
            is_shared = not is_sqlite(target) and not is_postgres(target)
            reader = stack.enter_context(target.connect()) if is_shared else target
            while not done.wait(0.01):
                try:
                    seen.add(tuple(reader.execute(query)[0]))
                except Exception as error:
                    seen.add(repr(error))

    thread = threading.Thread(target=read)
    thread.start()
    try:
        yield seen
    finally:
        done.set()
        thread.join(60)
